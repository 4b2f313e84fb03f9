#include "base/table.h"

#include <xxhash.h>

#include "base/memory.h"

struct TableEntry {
    uint64_t hash;
    int item_plus_one;
};

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length) {
    return XXH3_64bits_withSeed(bytes, length, seed);
}

static void place(Table *table, struct TableEntry entry) {
    size_t at = entry.hash;
    while (table->entries[at & (table->capacity - 1)].item_plus_one) at++;
    table->entries[at & (table->capacity - 1)] = entry;
    table->count++;
}

bool table_add(Table *table, uint64_t hash, int item) {
    if (2 * (table->count + 1) > table->capacity) {
        Table larger = {.capacity = table->capacity ? 2 * table->capacity : 64};
        larger.entries = NEW_ARRAY(struct TableEntry, larger.capacity);
        if (!larger.entries) return false;
        for (size_t i = 0; i < table->capacity; i++)
            if (table->entries[i].item_plus_one) place(&larger, table->entries[i]);
        memory_free(table->entries);
        *table = larger;
    }
    place(table, (struct TableEntry){hash, item + 1});
    return true;
}

int table_next(const Table *table, uint64_t hash, size_t *cursor) {
    while (table->capacity) {
        const struct TableEntry *entry = &table->entries[(hash + (*cursor)++) & (table->capacity - 1)];
        if (!entry->item_plus_one) break;
        if (entry->hash == hash) return entry->item_plus_one - 1;
    }
    return -1;
}

void table_free(Table *table) {
    memory_free(table->entries);
    *table = (Table){0};
}
