/* The part of PJRT's C interface that this plugin speaks, as of version 0.81. Only the layouts and the numbers are
 * XLA's.
 *
 * Each function takes one struct, which starts with a Header and holds both what is given and what is answered. Most
 * ask one thing about one object, and so share the few layouts here. The others are beside their functions. */
#ifndef TENON_PJRT_ABI_H
#define TENON_PJRT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { PJRT_MAJOR = 0, PJRT_MINOR = 81 };

typedef struct {
    size_t size; /* of the whole struct in the caller's version */
    void *extensions;
} Header;

typedef struct {
    Header header;
    void *object;
} Command;

typedef struct {
    Header header;
    void *object;
    bool answer;
} BoolQuery;

typedef struct {
    Header header;
    void *object;
    int answer;
} IntQuery;

typedef struct {
    Header header;
    void *object;
    size_t answer;
} SizeQuery;

typedef struct {
    Header header;
    void *object;
    const void *answer;
} PointerQuery;

/* For a text too. The answer stays the object's. */
typedef struct {
    Header header;
    void *object;
    const void *at;
    size_t count;
} ListQuery;

/* A list of lists: all their members in a row, or a pointer to each, and their lengths. */
typedef struct {
    Header header;
    void *object;
    size_t count;
    const void *at;
    const size_t *lengths;
} NestedQuery;

/* The caller passes `owner` to `release` once it has read the bytes. */
typedef struct {
    Header header;
    void *object;
    const void *at;
    size_t size;
    void *owner;
    void (*release)(void *owner);
} BytesQuery;

typedef struct Error Error;

/* These end a function that has succeeded. */

static inline Error *answer_bool(BoolQuery *query, bool answer) {
    query->answer = answer;
    return NULL;
}

static inline Error *answer_int(IntQuery *query, int answer) {
    query->answer = answer;
    return NULL;
}

static inline Error *answer_size(SizeQuery *query, size_t answer) {
    query->answer = answer;
    return NULL;
}

static inline Error *answer_pointer(PointerQuery *query, const void *answer) {
    query->answer = answer;
    return NULL;
}

static inline Error *answer_list(ListQuery *query, const void *at, size_t count) {
    query->at = at;
    query->count = count;
    return NULL;
}

static inline Error *answer_text(ListQuery *query, const char *text) { return answer_list(query, text, strlen(text)); }

static inline void release_nothing(void *owner) { (void)owner; }

/* For bytes that outlast the caller's use of them. */
static inline Error *answer_bytes(BytesQuery *query, const void *at, size_t size) {
    *query = (BytesQuery){query->header, query->object, at, size, NULL, release_nothing};
    return NULL;
}

#define SERVED(name, function, Arguments) Error *function(Arguments *args);
#define SERVED_APART(name, function)                                                                                   \
    struct name;                                                                                                       \
    Error *function(struct name *args);
#include "functions.def"

#endif
