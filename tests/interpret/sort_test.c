/* Sort and top-k, and the recognition of comparators that compare keys. */
#include <math.h>

#include "ir/region.h"
#include "support/naive.h"

typedef enum { ASCENDING, DESCENDING, SWAPPED, BY_TOTAL_ORDER, NEGATED, FORM_COUNT } Form;

/* The last form is the only one that is not recognised. */
static tn_value compare(tn_value args, void *data) {
    tn_value a = tn_at(args, 2), b = tn_at(args, 3);
    switch (*(Form *)data) {
    case ASCENDING: return op_binary(PRIM_LT, a, b);
    case DESCENDING: return op_binary(PRIM_GT, a, b);
    case SWAPPED: return op_binary(PRIM_LT, b, a);
    case BY_TOTAL_ORDER: return op_binary(PRIM_LT, op_total_order_key(a), op_total_order_key(b));
    default: return op_unary(PRIM_NOT, op_binary(PRIM_GE, a, b));
    }
}

/* Gives the positions in sorted order, then the sorted values. */
static tn_value sort_with_positions(tn_value x, int axis, Form form) {
    tn_value position = tn_spec(TN_I32, TN_DIMS()), value = tn_spec(tn_dtype_of(x), TN_DIMS());
    Graph *region = region_like(tn_list(4, (tn_value[]){position, position, value, value}), compare, &form);
    assert_int_equal(region_sort_keys(region, &(SortKeys){0}), form != NEGATED);
    return RUN_ALL((&(Op){.prim = PRIM_SORT, .axis = axis, .region_count = 1, .regions = &region}),
                   op_iota(TN_I32, tn_dims_of(x), axis), x);
}

/* Each value is at the position given for it, and follows the one before in order or, if equal, in position. */
static void assert_ordered(tn_value x, tn_value values, tn_value positions, int axis, bool descending) {
    FOR_EACH_INDEX (index, tn_dims_of(values)) {
        Axes origin = index, before = index;
        origin.at[axis] = (int64_t)element_value(positions, &index);
        assert_same_element(values, &index, x, &origin);
        if (!before.at[axis]--) continue;
        double rise = (element_value(values, &index) - element_value(values, &before)) * (descending ? -1 : 1);
        assert_true(rise > 0 || (rise == 0 && element_value(positions, &before) < element_value(positions, &index)));
    }
}

static void sort_trial(uint64_t *seed) {
    Axes dims = random_ints(seed, (int)random_in(seed, 1, 3), 1, 3);
    int axis = (int)random_below(seed, dims.count);
    Form form = (Form)random_below(seed, FORM_COUNT);
    dims.at[axis] = random_below(seed, form != NEGATED && random_below(seed, 10) == 0 ? 3000 : 40);
    tn_value x = random_whole_tensor(seed, random_dtype(seed, CLASS_BOOL | CLASS_REAL), axes_ints(&dims), -20, 20);
    tn_value sorted = sort_with_positions(x, axis, form);
    assert_ordered(x, tn_at(sorted, 1), tn_at(sorted, 0), axis, form == DESCENDING || form == SWAPPED);
}

static void top_k_trial(uint64_t *seed) {
    int64_t length = random_below(seed, 60), k = random_in(seed, 0, length);
    tn_value x = random_whole_tensor(seed, random_dtype(seed, CLASS_BOOL | CLASS_REAL), TN_DIMS(3, length), -20, 20);
    tn_value top = RUN_ALL((&(Op){.prim = PRIM_TOP_K, .k = k}), x),
             all = RUN_ALL((&(Op){.prim = PRIM_TOP_K, .k = length}), x);
    assert_ordered(x, tn_at(all, 0), tn_at(all, 1), 1, true);
    for (int i = 0; i < 2; i++) assert_value(tn_at(top, i), op_slice_axis(tn_at(all, i), 1, 0, k), 0);
}

static void sorting_is_ordered_and_stable(void **state) {
    (void)state;
    run_trials(300, sort_trial);
    run_trials(100, top_k_trial);
}

static void zeros_and_nans_take_their_places(void **state) {
    (void)state;
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        tn_value x = op_convert(F32S(TN_DIMS(6), NAN, 0.0F, -0.0F, INFINITY, -INFINITY, -NAN), dtype);
        assert_value(tn_at(sort_with_positions(x, 0, ASCENDING), 0), I32S(TN_DIMS(6), 4, 1, 2, 3, 0, 5), 0);
        assert_value(tn_at(sort_with_positions(x, 0, BY_TOTAL_ORDER), 0), I32S(TN_DIMS(6), 5, 4, 2, 1, 3, 0), 0);
        assert_value(tn_at(RUN_ALL((&(Op){.prim = PRIM_TOP_K, .k = 6}), x), 1), I32S(TN_DIMS(6), 0, 3, 1, 2, 4, 5), 0);
    }
}

static tn_value lopsided(tn_value args, void *data) {
    tn_value a = tn_at(args, 0), b = tn_at(args, 1);
    switch (*(int *)data) {
    case 0: return op_binary(PRIM_LT, op_unary(PRIM_ABS, a), b);
    case 1:
        return op_binary(PRIM_LT, op_binary(PRIM_MUL, a, op_full_like(a, 2)),
                         op_binary(PRIM_MUL, b, op_full_like(b, 3)));
    case 2: return op_binary(PRIM_LT, op_binary(PRIM_SUB, a, b), op_binary(PRIM_SUB, b, a));
    case 3: return op_binary(PRIM_LT, a, tn_at(args, 3));
    default: return op_binary(PRIM_LT, a, a);
    }
}

static void sides_that_differ_are_no_key(void **state) {
    (void)state;
    for (int form = 0; form < 5; form++)
        assert_false(region_sort_keys(scalar_region(TN_F32, 4, lopsided, &form), &(SortKeys){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_ordered_and_stable),
        cmocka_unit_test(zeros_and_nans_take_their_places),
        cmocka_unit_test(sides_that_differ_are_no_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
