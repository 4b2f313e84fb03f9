#include "format/onnx/index.h"

#include <string.h>

static uint64_t hash_name(const char *name) { return hash_bytes(0, name, strlen(name)); }

static IndexEntry *find(const NameIndex *index, const char *name) {
    uint64_t hash = hash_name(name);
    size_t cursor = 0;
    for (int i; (i = table_next(&index->table, hash, &cursor)) >= 0;)
        if (strcmp(index->entries.at[i].name, name) == 0) return &index->entries.at[i];
    return NULL;
}

int name_index_get(const NameIndex *index, const char *name) {
    const IndexEntry *entry = find(index, name);
    return entry ? entry->number : -1;
}

bool name_index_set(NameIndex *index, const char *name, int number) {
    IndexEntry *entry = find(index, name);
    if (entry) entry->number = number;
    return entry || (PUSH(index->entries, (IndexEntry){name, number}) &&
                     table_add(&index->table, hash_name(name), index->entries.count - 1));
}

void name_index_free(NameIndex *index) {
    memory_free(index->entries.at);
    table_free(&index->table);
}
