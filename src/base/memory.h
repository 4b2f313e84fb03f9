/* All of the library's allocation. A failure is recorded as TN_ERROR_MEMORY and gives NULL. Zero bytes is no failure.
 */
#ifndef TENON_BASE_MEMORY_H
#define TENON_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t min_of(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_of(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

void *memory_alloc(size_t bytes);
void *memory_zeroed(size_t count, size_t item_bytes);
/* On failure the old block stays as it is. */
void *memory_resize(void *block, size_t bytes);
char *memory_copy_text(const char *text);
void memory_free(void *block);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((size_t)(count), sizeof(type)))

/* Tensor data and workspaces: aligned to 64, not cleared. Large ones are reused, since fresh pages fault. */
enum { BUFFER_ALIGNMENT = 64 };
void *buffer_alloc(size_t bytes);
void buffer_free(void *buffer, size_t bytes);

/* A growing array, empty when zeroed. Free it with memory_free(vector.at). */
#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        type *at; /* NOLINT(bugprone-macro-parentheses) */                                                             \
        int count, capacity;                                                                                           \
    }
bool vector_grow(void *items_pointer, int *capacity, size_t item_bytes);
/* False if there is no memory. The item must not be read from the vector itself. */
#define PUSH(vector, ...)                                                                                              \
    (((vector).count < (vector).capacity || vector_grow(&(vector).at, &(vector).capacity, sizeof *(vector).at)) &&     \
     ((vector).at[(vector).count++] = (__VA_ARGS__), true))

/* Many small blocks that are freed together. Empty when zeroed. */
typedef struct {
    struct ArenaChunk *chunk;
    size_t used;
} Arena;
/* Zeroed, and aligned to 16. */
void *arena_alloc(Arena *arena, size_t count, size_t item_bytes);
void *arena_copy(Arena *arena, const void *items, size_t count, size_t item_bytes);
char *arena_copy_text(Arena *arena, const char *text);
void arena_free(Arena *arena);
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))

/* For tests, set while no other thread runs: counts allocations, and fails the one numbered `fail_at` (from 1). */
typedef struct {
    _Atomic int64_t attempts, live_blocks;
    int64_t fail_at;
} MemoryWatch;
extern MemoryWatch *memory_watch;

#endif
