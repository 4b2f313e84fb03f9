/* The sorts against qsort with an explicit tie-break. */
#include "support/test.h"

#include <stdlib.h>

#include "kernels/sort.h"

enum { MAX_COUNT = 5003 };

static uint64_t keys[MAX_COUNT];
static int32_t order[MAX_COUNT], expected[MAX_COUNT];

static int compare(const void *first, const void *second, void *descending) {
    int32_t i = *(const int32_t *)first, j = *(const int32_t *)second;
    if (keys[i] == keys[j]) return i - j;
    return (keys[i] < keys[j]) != *(bool *)descending ? -1 : 1;
}

static void sort_expected(int64_t count, bool descending) {
    for (int32_t index = 0; index < count; index++) expected[index] = index;
    qsort_r(expected, count, sizeof *expected, compare, &descending);
}

static bool key_is_less(void *context, int worker, int64_t i, int64_t j) {
    (void)worker;
    return ((uint64_t *)context)[i] < ((uint64_t *)context)[j];
}

static void check(int64_t count, bool wide) {
    static uint32_t narrow[MAX_COUNT];
    for (int64_t index = 0; index < count && !wide; index++) keys[index] = narrow[index] = (uint32_t)keys[index];
    void *scratch = aligned_alloc(64, tnk_sort_scratch_bytes(count));
    sort_expected(count, false);
    if (wide) tnk_argsort_u64(keys, count, order, scratch);
    else tnk_argsort_u32(narrow, count, order, scratch);
    assert_memory_equal(order, expected, count * sizeof *order);
    tnk_argsort_by(key_is_less, keys, 1, count, order, scratch, NULL);
    assert_memory_equal(order, expected, count * sizeof *order);

    sort_expected(count, true);
    const int64_t ks[] = {0, 1, 5, 50, count / 4, count};
    for (int index = 0; index < 6; index++) {
        int64_t k = tnk_smaller(ks[index], count);
        if (wide) tnk_top_k_u64(keys, count, k, order, scratch);
        else tnk_top_k_u32(narrow, count, k, order, scratch);
        assert_memory_equal(order, expected, k * sizeof *order);
    }
    free(scratch);
}

static void random_tied_constant_and_ascending_keys(void **state) {
    (void)state;
    static const int64_t counts[] = {0, 1, 2, 7, 40, 41, 331, 1024, MAX_COUNT};
    static const uint64_t masks[] = {UINT64_MAX, 0x8000000180000001, 0x00000001FFFFFFFF, 0x00FF000000FF0000, 0};
    uint64_t seed = 1;
    for (int size = 0; size < 9; size++)
        for (int form = 0; form < 12; form++) {
            for (int64_t index = 0; index < counts[size]; index++)
                keys[index] = form < 10 ? random_bits(&seed) & masks[form / 2] : (uint64_t)index;
            check(counts[size], form % 2);
        }
}

static bool toss_a_coin(void *seed, int worker, int64_t i, int64_t j) {
    (void)worker;
    assert_true(i >= 0 && i < MAX_COUNT && j >= 0 && j < MAX_COUNT);
    return random_below(seed, 2);
}

static void an_inconsistent_comparator_still_gives_a_permutation(void **state) {
    (void)state;
    uint64_t seed = 2;
    void *scratch = aligned_alloc(64, tnk_sort_scratch_bytes(MAX_COUNT));
    tnk_argsort_by(toss_a_coin, &seed, 1, MAX_COUNT, order, scratch, NULL);
    free(scratch);
    bool seen[MAX_COUNT] = {false};
    for (int index = 0; index < MAX_COUNT; index++) {
        assert_false(seen[order[index]]);
        seen[order[index]] = true;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_tied_constant_and_ascending_keys),
        cmocka_unit_test(an_inconsistent_comparator_still_gives_a_permutation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
