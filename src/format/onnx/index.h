/* A number for each of a set of names. */
#ifndef TENON_FORMAT_ONNX_INDEX_H
#define TENON_FORMAT_ONNX_INDEX_H

#include "base/memory.h"
#include "base/table.h"

typedef struct {
    const char *name;
    int number;
} IndexEntry;

/* Empty when zeroed. It borrows the names, and keeps them in the order in which they came. */
typedef struct {
    VECTOR(IndexEntry) entries;
    Table table;
} NameIndex;

/* -1 for a name that has no number. */
int name_index_get(const NameIndex *index, const char *name);
bool name_index_set(NameIndex *index, const char *name, int number);
void name_index_free(NameIndex *index);

#endif
