/* Gather and scatter against StableHLO's formulas, on random dimension numbers. */
#include "support/naive.h"

typedef struct {
    Axes operand, index_dims, window_axes, collapsed, operand_batch, index_batch, map, sizes;
    int64_t index_axis;
    tn_value indices;
} Case;

static void choose_indices(uint64_t *seed, Case *test) {
    int batch_rank = test->operand_batch.count + (int)random_below(seed, 3);
    bool implicit = test->map.count == 1 && random_below(seed, 2);
    test->index_axis = implicit ? batch_rank : random_in(seed, 0, batch_rank);
    test->index_dims = random_ints(seed, batch_rank + !implicit, 1, 3);
    if (batch_rank == 1 && random_below(seed, 8) == 0) test->index_dims.at[!test->index_axis] = 260;
    test->index_dims.at[test->index_axis] = test->map.count;
    Axes order = random_permutation(seed, batch_rank);
    for (int i = 0; i < test->operand_batch.count; i++) {
        axes_add(&test->index_batch, order.at[i] + (order.at[i] >= test->index_axis));
        test->index_dims.at[test->index_batch.at[i]] = test->operand.at[test->operand_batch.at[i]];
    }
    test->indices = random_whole_tensor(seed, random_dtype(seed, CLASS_INTEGER), axes_ints(&test->index_dims), -2, 5);
    int window_rank = test->operand.count - test->collapsed.count - test->operand_batch.count;
    Axes places = random_permutation(seed, batch_rank + window_rank);
    test->window_axes = axes_except(places.count, (tn_ints){batch_rank, places.at}, TN_INTS());
}

static Case random_case(uint64_t *seed) {
    Case test = {.operand = random_ints(seed, (int)random_below(seed, 4), 1, 5)};
    Axes order = random_permutation(seed, test.operand.count);
    for (int axis = 0; axis < test.operand.count; axis++) {
        int64_t role = random_below(seed, 4);
        if (role < 2) axes_add(role ? &test.collapsed : &test.operand_batch, axis);
        axes_add(&test.sizes, role < 2 ? 1 : random_in(seed, 1, test.operand.at[axis]));
    }
    for (int i = 0; i < order.count; i++)
        if (!ints_contain(axes_ints(&test.operand_batch), order.at[i]) && random_below(seed, 4))
            axes_add(&test.map, order.at[i]);
    choose_indices(seed, &test);
    return test;
}

static Op op_of(const Case *test, Prim prim) {
    return (Op){.prim = prim,
                .indexing = {axes_ints(&test->window_axes), axes_ints(&test->collapsed),
                             axes_ints(&test->operand_batch), axes_ints(&test->index_batch), axes_ints(&test->map),
                             prim == PRIM_GATHER ? axes_ints(&test->sizes) : ints_zeros(0), test->index_axis}};
}

/* Where in the operand an element of the gathered result, or of the updates, belongs. */
static Axes operand_index(const Case *test, const Axes *index, bool clamp) {
    Axes batch_axes = axes_except(index->count, axes_ints(&test->window_axes), TN_INTS());
    Axes at = {.count = test->index_dims.count}, place = {.count = test->operand.count};
    for (int i = 0; i < batch_axes.count; i++) at.at[i + (i >= test->index_axis)] = index->at[batch_axes.at[i]];
    for (int i = 0; i < test->map.count; i++) {
        int64_t axis = test->map.at[i];
        at.at[test->index_axis] = i;
        int64_t start = (int64_t)element_value(test->indices, &at);
        place.at[axis] = clamp ? min_of(max_of(start, 0), test->operand.at[axis] - test->sizes.at[axis]) : start;
    }
    for (int i = 0; i < test->operand_batch.count; i++)
        place.at[test->operand_batch.at[i]] = at.at[test->index_batch.at[i]];
    Axes kept = axes_except(place.count, axes_ints(&test->collapsed), axes_ints(&test->operand_batch));
    for (int i = 0; i < kept.count; i++) place.at[kept.at[i]] += index->at[test->window_axes.at[i]];
    return place;
}

static void gather_trial(uint64_t *seed) {
    Case test = random_case(seed);
    Op op = op_of(&test, PRIM_GATHER);
    tn_value x = random_whole_tensor(seed, random_dtype(seed, CLASS_ANY), axes_ints(&test.operand), -100, 100);
    tn_value y = RUN(&op, x, test.indices);
    FOR_EACH_INDEX (index, tn_dims_of(y)) {
        Axes place = operand_index(&test, &index, true);
        assert_same_element(y, &index, x, &place);
    }
}

static void scatter_trial(uint64_t *seed) {
    Case test = random_case(seed);
    Op gather = op_of(&test, PRIM_GATHER), op = op_of(&test, PRIM_SCATTER);
    tn_dtype dtype = (tn_dtype[]){TN_F32, TN_I64, TN_F16, TN_I16}[random_below(seed, 4)];
    tn_value x = random_whole_tensor(seed, dtype, axes_ints(&test.operand), -9, 9);
    tn_value updates = random_whole_tensor(seed, dtype, tn_dims_of(BIND(&gather, x, test.indices)), -9, 9);
    Prim prim = random_below(seed, 2) ? PRIM_ADD : PRIM_SUB;
    op.region_count = 1;
    op.regions = (Graph *[]){op_binary_region(prim, dtype)};
    tn_value y = RUN(&op, x, test.indices, updates);
    tn_value expected = random_whole_tensor(seed, TN_F64, axes_ints(&test.operand), 0, 0);
    FOR_EACH_INDEX (index, tn_dims_of(updates)) {
        Axes place = operand_index(&test, &index, false);
        if (index_is_inside(&place, tn_dims_of(x)))
            *(double *)element_address(expected, &place) +=
                element_value(updates, &index) * (prim == PRIM_ADD ? 1 : -1);
    }
    FOR_EACH_INDEX (place, tn_dims_of(x))
        assert_true(element_value(y, &place) == element_value(x, &place) + element_value(expected, &place));
}

static void gather_and_scatter_match_their_definitions(void **state) {
    (void)state;
    run_trials(600, gather_trial);
    run_trials(600, scatter_trial);
}

static tn_value second(tn_value args, void *data) {
    (void)data;
    return tn_at(args, 1);
}

static tn_value swap_in_updates(tn_value args, void *data) {
    (void)data;
    return tn_list(2, (tn_value[]){tn_at(args, 2), tn_at(args, 0)});
}

static void extreme_indices_clamp_or_drop(void **state) {
    (void)state;
    tn_value x = F32S(TN_DIMS(3), 1, 2, 3), updates = F32S(TN_DIMS(3), 7, 8, 9);
    tn_value unsigned_indices = U64S(TN_DIMS(3), UINT64_MAX, 1, (uint64_t)1 << 63);
    tn_value signed_indices = TENSOR_OF(TN_I64, int64_t, TN_DIMS(3), INT64_MIN, 1, INT64_MAX);
    Op op = {.prim = PRIM_GATHER,
             .indexing = {
                 .collapsed_axes = TN_AXES(0), .index_map = TN_AXES(0), .slice_sizes = TN_DIMS(1), .index_axis = 1}};
    assert_value(RUN(&op, x, unsigned_indices), F32S(TN_DIMS(3), 3, 2, 3), 0);
    assert_value(RUN(&op, x, signed_indices), x, 0);
    op.prim = PRIM_SCATTER;
    op.region_count = 1;
    op.regions = (Graph *[]){scalar_region(TN_F32, 2, second, NULL)};
    assert_value(RUN(&op, x, unsigned_indices, updates), F32S(TN_DIMS(3), 1, 8, 3), 0);
    assert_value(RUN(&op, x, signed_indices, updates), F32S(TN_DIMS(3), 1, 8, 3), 0);
    assert_value(x, F32S(TN_DIMS(3), 1, 2, 3), 0);

    op.regions = (Graph *[]){scalar_region(TN_F32, 4, swap_in_updates, NULL)};
    tn_value both = RUN_ALL(&op, x, updates, signed_indices, updates, x);
    assert_value(tn_at(both, 0), F32S(TN_DIMS(3), 1, 8, 3), 0);
    assert_value(tn_at(both, 1), F32S(TN_DIMS(3), 7, 2, 9), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gather_and_scatter_match_their_definitions),
        cmocka_unit_test(extreme_indices_clamp_or_drop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
