/* Sorts items, which are 32 bits of key above 32 bits of index: by rank in short rows, and by radix in long ones.
 * A 64-bit key is sorted by its high half, and only ties there look at the low half. */
#include "kernels/sort.h"

enum {
    TNK_SHORT_ROW = 96,
    TNK_LONG_ROW = 1024, /* from here three wide digits beat four narrow ones */
    TNK_WIDE_DIGIT = 11,
    TNK_COUNTER_BYTES = (3 << TNK_WIDE_DIGIT) * sizeof(uint32_t),
};

typedef struct {
    const void *keys;
    bool wide, descending;
} tnk_sort_keys;

int64_t tnk_sort_scratch_bytes(int64_t count) {
    return TNK_COUNTER_BYTES + tnk_round_up(count * (int64_t)(2 * sizeof(uint64_t) + sizeof(int32_t)), 64);
}

/* The key in the high bits of a word, so that a smaller word comes first. */
static inline uint64_t tnk_sort_key(tnk_sort_keys keys, int64_t index) {
    uint64_t key =
        keys.wide ? ((const uint64_t *)keys.keys)[index] : (uint64_t)((const uint32_t *)keys.keys)[index] << 32;
    return keys.descending ? ~key : key;
}

typedef int32_t tnk_sort_lanes __attribute__((vector_size(16)));

/* An item's place is the number of smaller keys, and of equal ones before it. There is no branch to mispredict. */
static uint64_t *tnk_sort_by_rank(const uint64_t *items, uint64_t *sorted, int64_t count) {
    int32_t keys[TNK_SHORT_ROW];
    tnk_sort_lanes repeated[TNK_SHORT_ROW], places = {0, 1, 2, 3};
    for (int64_t index = 0; index < count; index++) {
        int32_t key = keys[index] = (int32_t)(items[index] >> 32) ^ INT32_MIN;
        repeated[index] = (tnk_sort_lanes){key, key, key, key};
    }
    for (int32_t first = 0; first < count; first += 4) {
        int32_t end = (int32_t)tnk_smaller(first + 4, count), last = end - 1;
        tnk_sort_lanes own = {keys[first], keys[tnk_smaller(first + 1, last)], keys[tnk_smaller(first + 2, last)],
                              keys[last]};
        tnk_sort_lanes ranks = {first, first, first, first};
        _Pragma("GCC unroll 4") for (int32_t other = 0; other < first; other++) ranks += repeated[other] > own;
        for (int32_t other = first; other < end; other++)
            ranks -= (own > repeated[other]) | ((own == repeated[other]) & (places > other - first));
        _Pragma("GCC unroll 4") for (int32_t other = end; other < count; other++) ranks -= own > repeated[other];
        for (int32_t index = first; index < end; index++) sorted[ranks[index - first]] = items[index];
    }
    return sorted;
}

static inline __attribute__((always_inline)) uint64_t *
tnk_sort_by_digits(uint64_t *items, uint64_t *spare, int64_t count, uint32_t *counters, int bits, int digits) {
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    __builtin_memset(counters, 0, (digits << bits) * sizeof *counters);
    for (int64_t index = 0; index < count; index++) {
        _Pragma("GCC unroll 4") for (int digit = 0; digit < digits; digit++)
            counters[(digit << bits) + (items[index] >> (32 + digit * bits) & mask)]++;
    }
    for (int shift = 32; shift < 64; shift += bits, counters += mask + 1) {
        if (counters[items[0] >> shift & mask] == count) continue;
        for (uint32_t value = 0, start = 0; value <= mask; value++) {
            uint32_t occurrences = counters[value];
            counters[value] = start;
            start += occurrences;
        }
        for (int64_t index = 0; index < count; index++) spare[counters[items[index] >> shift & mask]++] = items[index];
        uint64_t *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

/* Returns whichever of the two arrays holds the result. */
static uint64_t *tnk_sort_items(uint64_t *items, uint64_t *spare, int64_t count, uint32_t *counters) {
    if (count <= TNK_SHORT_ROW) return tnk_sort_by_rank(items, spare, count);
    if (count < TNK_LONG_ROW) return tnk_sort_by_digits(items, spare, count, counters, 8, 4);
    return tnk_sort_by_digits(items, spare, count, counters, TNK_WIDE_DIGIT, 3);
}

/* Sorts indices by key. Those with equal keys must come in ascending order, and stay so. */
static inline __attribute__((always_inline)) void tnk_sort_indices(tnk_sort_keys keys, int32_t *order, int64_t count,
                                                                   void *scratch) {
    uint64_t *items = (uint64_t *)((char *)scratch + TNK_COUNTER_BYTES), *spare = items + count;
    for (int64_t index = 0; index < count; index++)
        items[index] = tnk_sort_key(keys, order[index]) >> 32 << 32 | (uint32_t)order[index];
    uint64_t *sorted = tnk_sort_items(items, spare, count, scratch);
    if (sorted == spare) spare = items;
    for (int64_t index = 0; index < count; index++) order[index] = (int32_t)(sorted[index] & INT32_MAX);
    for (int64_t first = 0, end = 1; keys.wide && first < count; first = end++) {
        while (end < count && sorted[end] >> 32 == sorted[first] >> 32) end++;
        if (end - first == 1) continue;
        for (int64_t index = first; index < end; index++)
            sorted[index] = tnk_sort_key(keys, order[index]) << 32 | (uint32_t)order[index];
        const uint64_t *ties = tnk_sort_items(sorted + first, spare, end - first, scratch);
        for (int64_t index = first; index < end; index++) order[index] = (int32_t)(ties[index - first] & INT32_MAX);
    }
}

static void tnk_identity_order(int32_t *order, int64_t count) {
    for (int64_t index = 0; index < count; index++) order[index] = (int32_t)index;
}

void tnk_argsort_u32(const uint32_t *keys, int64_t count, int32_t *order, void *scratch) {
    tnk_identity_order(order, count);
    tnk_sort_indices((tnk_sort_keys){keys, false, false}, order, count, scratch);
}

void tnk_argsort_u64(const uint64_t *keys, int64_t count, int32_t *order, void *scratch) {
    tnk_identity_order(order, count);
    tnk_sort_indices((tnk_sort_keys){keys, true, false}, order, count, scratch);
}

/* Collects keys that beat the k-th best so far, and sorts them in with the best whenever there are enough. */
static inline __attribute__((always_inline)) void tnk_top_k(tnk_sort_keys keys, int64_t count, int64_t k,
                                                            int32_t *order, void *scratch) {
    if (k == 0) return;
    int64_t capacity = tnk_smaller(count, k <= 8 ? 2 * k + 4 : 3 * k), held = capacity;
    int32_t *best = (int32_t *)((char *)scratch + TNK_COUNTER_BYTES + 2 * capacity * sizeof(uint64_t));
    tnk_identity_order(best, capacity);
    for (int64_t next = capacity;;) {
        tnk_sort_indices(keys, best, held, scratch);
        if (next == count) break;
        uint64_t bar = tnk_sort_key(keys, best[k - 1]);
        for (held = k; next < count; next++) {
            if (tnk_sort_key(keys, next) >= bar) continue;
            if (held == capacity) break;
            best[held++] = (int32_t)next;
        }
    }
    __builtin_memcpy(order, best, k * sizeof *order);
}

void tnk_top_k_u32(const uint32_t *keys, int64_t count, int64_t k, int32_t *order, void *scratch) {
    tnk_top_k((tnk_sort_keys){keys, false, true}, count, k, order, scratch);
}

void tnk_top_k_u64(const uint64_t *keys, int64_t count, int64_t k, int32_t *order, void *scratch) {
    tnk_top_k((tnk_sort_keys){keys, true, true}, count, k, order, scratch);
}

/* One round of merging: each task takes a span of a row from runs of `width` to a single run. */
typedef struct {
    tnk_less *less;
    void *context;
    int64_t count, width, span;
    int32_t *order, *spare;
} tnk_merging;

static void tnk_merge_span(void *context, int64_t task, int worker) {
    const tnk_merging *round = context;
    int64_t spans = tnk_divide_up(round->count, round->span), row = task / spans * round->count;
    int64_t start = task % spans * round->span, count = tnk_smaller(round->span, round->count - start);
    int32_t *order = round->order + row + start, *from = order, *to = round->spare + row + start;
    for (int64_t width = round->width; width < count; width *= 2) {
        for (int64_t first = 0; first < count; first += 2 * width) {
            int64_t middle = tnk_smaller(first + width, count), end = tnk_smaller(middle + width, count);
            for (int64_t place = first, left = first, right = middle; place < end; place++) {
                bool takes_right = left == middle || (right < end && round->less(round->context, worker,
                                                                                 row + from[right], row + from[left]));
                to[place] = from[takes_right ? right++ : left++];
            }
        }
        int32_t *merged = to;
        to = from;
        from = merged;
    }
    if (from != order) __builtin_memcpy(order, from, count * sizeof *order);
}

void tnk_argsort_by(tnk_less *less, void *context, int64_t rows, int64_t count, int32_t *order, void *scratch,
                    const tnk_workers *workers) {
    enum { FIRST_SPAN = 1024 };
    for (int64_t row = 0; row < rows; row++) tnk_identity_order(order + row * count, count);
    tnk_merging round = {less, context, count, 1, FIRST_SPAN, order, scratch};
    for (; round.width < count; round.width = round.span, round.span *= 2)
        tnk_parallel(rows * count > FIRST_SPAN ? workers : 0, rows * tnk_divide_up(count, round.span), tnk_merge_span,
                     &round);
}
