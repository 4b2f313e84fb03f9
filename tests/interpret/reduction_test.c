/* Reductions, prefix reductions and windows against plain loops. */
#include <math.h>

#include "support/naive.h"

/* The values are small whole numbers, so every order of reduction gives the same exact answer. */
typedef struct {
    tn_dtype dtype;
    Prim prim;
    Graph *region;
    tn_value initial;
} Reducer;

static tn_value through_a_vector(tn_value args, void *data) {
    tn_value a = op_reshape(tn_at(args, 0), TN_DIMS(1)), b = op_reshape(tn_at(args, 1), TN_DIMS(1));
    return op_reshape(op_binary(*(Prim *)data, a, b), TN_DIMS());
}

static tn_value with_a_constant(tn_value args, void *data) {
    tn_value result = op_binary(*(Prim *)data, tn_at(args, 0), tn_at(args, 1));
    return op_binary(PRIM_MUL, result, op_full_like(result, 1));
}

/* The region is one that has loops of its own, an elementwise one, or unless `large` one that is neither. */
static Reducer random_reducer(uint64_t *seed, bool large) {
    Reducer reducer = {random_dtype(seed, CLASS_BOOL | CLASS_REAL)};
    Prim choices[] = {PRIM_ADD, PRIM_MAX, PRIM_MIN, PRIM_MUL, PRIM_AND, PRIM_OR};
    reducer.prim = choices[random_below(seed, dtype_is(reducer.dtype, CLASS_BITS) ? 6 : 4)];
    int64_t form = random_below(seed, large ? 3 : 4);
    reducer.region =
        form < 2 ? op_binary_region(reducer.prim, reducer.dtype)
                 : scalar_region(reducer.dtype, 2, form == 2 ? with_a_constant : through_a_vector, &reducer.prim);
    reducer.initial = op_integer(reducer.dtype, reducer.prim == PRIM_MUL || reducer.prim == PRIM_AND ||
                                                    reducer.prim == PRIM_MIN || random_below(seed, 4) == 0);
    return reducer;
}

static tn_value reducible(uint64_t *seed, const Reducer *reducer, tn_ints dims) {
    int bound = reducer->prim == PRIM_ADD || reducer->prim == PRIM_MUL ? 1 : 100;
    tn_value x = random_whole_tensor(seed, reducer->dtype, dims, -bound, bound);
    /* Long products would all be zero. */
    return reducer->prim == PRIM_MUL ? op_select(op_convert(x, TN_BOOL), x, op_full_like(x, 1)) : x;
}

static double combine(const Reducer *reducer, double a, double b) {
    switch (reducer->prim) {
    case PRIM_ADD: return a + b;
    case PRIM_MUL: return a * b;
    case PRIM_MAX: return fmax(a, b);
    case PRIM_MIN: return fmin(a, b);
    case PRIM_AND: return (double)((int)a & (int)b);
    default: return (double)((int)a | (int)b);
    }
}

static void assert_reduced(const Reducer *reducer, tn_value y, const Axes *index, double exact) {
    /* Past this, bf16 rounds in an order of its own. */
    if (reducer->dtype == TN_BF16 && fabs(exact) > 128) return;
    assert_true(element_value(y, index) == element_value(op_integer(reducer->dtype, (int64_t)exact), &(Axes){0}));
}

static Axes random_reduced_dims(uint64_t *seed, int rank, bool large) {
    Axes dims = random_ints(seed, rank, 1, large ? 3 : 4);
    if (rank) dims.at[random_below(seed, rank)] = large ? random_in(seed, 100, 2500) : random_below(seed, 40);
    return dims;
}

static void reduce_trial(uint64_t *seed) {
    bool large = random_below(seed, 5) == 0;
    Reducer reducer = random_reducer(seed, large);
    Axes dims = random_reduced_dims(seed, (int)random_below(seed, 5), large),
         axes = random_permutation(seed, dims.count);
    axes.count = (int)random_in(seed, 0, axes.count);
    tn_value x = reducible(seed, &reducer, axes_ints(&dims));
    tn_value y =
        RUN((&(Op){.prim = PRIM_REDUCE, .axes = axes_ints(&axes), .region_count = 1, .regions = &reducer.region}), x,
            reducer.initial);
    Axes kept = axes_except(dims.count, axes_ints(&axes), TN_INTS()),
         inner = axes_pick(axes_ints(&dims), axes_ints(&axes));
    FOR_EACH_INDEX (to, tn_dims_of(y)) {
        double total = tn_item(reducer.initial);
        Axes from = dims;
        for (int i = 0; i < kept.count; i++) from.at[kept.at[i]] = to.at[i];
        FOR_EACH_INDEX (along, axes_ints(&inner)) {
            for (int i = 0; i < axes.count; i++) from.at[axes.at[i]] = along.at[i];
            total = combine(&reducer, total, element_value(x, &from));
        }
        assert_reduced(&reducer, y, &to, total);
    }
}

static void cumulative_trial(uint64_t *seed) {
    bool large = random_below(seed, 8) == 0, reverse = random_below(seed, 2);
    Reducer reducer = random_reducer(seed, large);
    Axes dims = random_reduced_dims(seed, (int)random_in(seed, 1, 3), large), lines = dims;
    int64_t axis = random_below(seed, dims.count);
    tn_value x = reducible(seed, &reducer, axes_ints(&dims));
    tn_value y = RUN(
        (&(Op){.prim = PRIM_CUMULATIVE, .cumulative = {axis, reverse}, .region_count = 1, .regions = &reducer.region}),
        x, reducer.initial);
    lines.at[axis] = 1;
    FOR_EACH_INDEX (line, axes_ints(&lines)) {
        Axes index = line;
        double total = tn_item(reducer.initial);
        for (int64_t step = 0; step < dims.at[axis]; step++) {
            index.at[axis] = reverse ? dims.at[axis] - 1 - step : step;
            total = combine(&reducer, total, element_value(x, &index));
            assert_reduced(&reducer, y, &index, total);
        }
    }
}

typedef struct {
    Axes operand, dims, strides, low, high, input_dilation, window_dilation;
} Windowing;

/* Some axes are left plain, as the batch and the features of a pooling are. */
static Windowing random_windowing(uint64_t *seed, int most_dilation) {
    int rank = (int)random_below(seed, 4);
    Windowing w = {random_ints(seed, rank, 1, 6)};
    if (rank && random_below(seed, 2)) w.operand.at[rank - 1] = random_below(seed, 24);
    for (int i = 0; i < rank; i++) {
        bool plain = random_below(seed, 3) == 0;
        axes_add(&w.dims, plain ? 1 : random_in(seed, 1, 3));
        axes_add(&w.strides, plain ? 1 : random_in(seed, 1, 3));
        axes_add(&w.low, plain ? 0 : random_in(seed, -1, 2));
        axes_add(&w.high, plain ? 0 : random_in(seed, -1, 2));
        axes_add(&w.input_dilation, plain ? 1 : random_in(seed, 1, most_dilation));
        axes_add(&w.window_dilation, plain ? 1 : random_in(seed, 1, most_dilation));
    }
    return w;
}

static Op window_op(Prim prim, const Windowing *w, int region_count, Graph *const *regions) {
    return (Op){.prim = prim,
                .region_count = region_count,
                .regions = regions,
                .window = {axes_ints(&w->dims), axes_ints(&w->strides), axes_ints(&w->low), axes_ints(&w->high),
                           axes_ints(&w->input_dilation), axes_ints(&w->window_dilation)}};
}

/* False for padding and for the gaps of a dilation. */
static bool locate(const Windowing *w, const Axes *window, const Axes *element, Axes *place) {
    *place = *window;
    for (int i = 0; i < place->count; i++) {
        int64_t at = window->at[i] * w->strides.at[i] + element->at[i] * w->window_dilation.at[i] - w->low.at[i];
        place->at[i] = at % w->input_dilation.at[i] ? -1 : at / w->input_dilation.at[i];
    }
    return index_is_inside(place, axes_ints(&w->operand));
}

static void check_windows(uint64_t *seed, const Windowing *w, bool large) {
    Reducer reducer = random_reducer(seed, large);
    Op op = window_op(PRIM_REDUCE_WINDOW, w, 1, &reducer.region);
    tn_value x = reducible(seed, &reducer, axes_ints(&w->operand)), y = RUN(&op, x, reducer.initial);
    double initial = tn_item(reducer.initial);
    FOR_EACH_INDEX (window, tn_dims_of(y)) {
        double total = initial;
        Axes place;
        FOR_EACH_INDEX (element, axes_ints(&w->dims))
            total = combine(&reducer, total, locate(w, &window, &element, &place) ? element_value(x, &place) : initial);
        assert_reduced(&reducer, y, &window, total);
    }
}

static void window_trial(uint64_t *seed) {
    Windowing w = random_windowing(seed, 2);
    check_windows(seed, &w, false);
}

static void long_window_trial(uint64_t *seed) {
    Axes ones = {2, {1, 1}}, zeros = {2}, before = {2, {0, 19}};
    check_windows(seed, &(Windowing){{2, {602, 9}}, {2, {600, 1}}, ones, zeros, zeros, ones, ones}, true);
    check_windows(seed, &(Windowing){{2, {3, 20}}, {2, {1, 20}}, ones, before, zeros, ones, ones}, false);
    check_windows(seed, &(Windowing){{2, {3, 20}}, {2, {1, 20}}, ones, zeros, before, ones, ones}, false);
}

static void select_and_scatter_trial(uint64_t *seed) {
    Windowing w = random_windowing(seed, 1);
    tn_dtype dtype = (tn_dtype[]){TN_F32, TN_F64, TN_F16, TN_I32}[random_below(seed, 4)];
    Prim select = (Prim[]){PRIM_GE, PRIM_LE, PRIM_GT}[random_below(seed, 3)];
    Graph *regions[] = {op_binary_region(select, dtype), op_binary_region(PRIM_ADD, dtype)};
    Op pool = window_op(PRIM_REDUCE_WINDOW, &w, 1, regions + 1),
       op = window_op(PRIM_SELECT_AND_SCATTER, &w, 2, regions);
    tn_value x = random_whole_tensor(seed, dtype, axes_ints(&w.operand), -2, 2), initial = op_integer(dtype, 5);
    tn_value source = random_whole_tensor(seed, dtype, tn_dims_of(tn_at(BIND(&pool, x, initial), 0)), 1, 9);
    tn_value expected = random_whole_tensor(seed, TN_F64, axes_ints(&w.operand), 5, 5);
    FOR_EACH_INDEX (window, tn_dims_of(source)) {
        Axes place, chosen = {-1};
        FOR_EACH_INDEX (element, axes_ints(&w.dims)) {
            if (!locate(&w, &window, &element, &place)) continue;
            if (chosen.count < 0) chosen = place;
            double best = element_value(x, &chosen), next = element_value(x, &place);
            if (!(select == PRIM_GE ? best >= next : select == PRIM_LE ? best <= next : best > next)) chosen = place;
        }
        if (chosen.count >= 0) *(double *)element_address(expected, &chosen) += element_value(source, &window);
    }
    assert_value(RUN(&op, x, source, initial), op_convert(expected, dtype), 0);
}

static void reductions_match_their_definitions(void **state) {
    (void)state;
    run_trials(500, reduce_trial);
    run_trials(300, cumulative_trial);
}

static void windows_match_their_definitions(void **state) {
    (void)state;
    run_trials(500, window_trial);
    run_trials(30, long_window_trial);
    run_trials(500, select_and_scatter_trial);
}

/* Composes the maps x -> a x + b, which is associative but does not commute. */
static tn_value compose_lines(tn_value args, void *data) {
    (void)data;
    tn_value slope = op_binary(PRIM_MUL, tn_at(args, 0), tn_at(args, 2));
    tn_value offset = op_binary(PRIM_ADD, op_binary(PRIM_MUL, tn_at(args, 1), tn_at(args, 2)), tn_at(args, 3));
    return tn_list(2, (tn_value[]){slope, offset});
}

static void a_tree_keeps_its_operands_in_order(void **state) {
    (void)state;
    enum { COUNT = 41 * 53 };
    uint32_t slopes[COUNT], offsets[COUNT], slope = 3, offset = 4;
    uint64_t seed = 1;
    for (int i = 0; i < COUNT; i++) {
        slopes[i] = (uint32_t)random_bits(&seed) | 1;
        offsets[i] = (uint32_t)random_bits(&seed);
        slope *= slopes[i];
        offset = offset * slopes[i] + offsets[i];
    }
    Graph *region = scalar_region(TN_U32, 4, compose_lines, NULL);
    tn_value results =
        RUN_ALL((&(Op){.prim = PRIM_REDUCE, .axes = TN_AXES(1, 0), .region_count = 1, .regions = &region}),
                tn_tensor(TN_U32, TN_DIMS(41, 53), slopes), tn_tensor(TN_U32, TN_DIMS(41, 53), offsets),
                U32S(TN_DIMS(), 3), U32S(TN_DIMS(), 4));
    assert_value(results, tn_list(2, (tn_value[]){U32S(TN_DIMS(), slope), U32S(TN_DIMS(), offset)}), 0);
}

static void long_sums_stay_accurate_on_any_number_of_threads(void **state) {
    (void)state;
    enum { COUNT = 1 << 21 };
    tn_value tenths = op_fill(op_scalar(TN_F32, 0.1), TN_DIMS(COUNT, 2));
    assert_value(op_reduce(PRIM_ADD, tenths, TN_AXES(0, 1)), F32S(TN_DIMS(), 0.2F * COUNT), 3e-6);
    assert_value(op_reduce(PRIM_ADD, tenths, TN_AXES(0)), F32S(TN_DIMS(2), 0.1F * COUNT, 0.1F * COUNT), 3e-6);
    assert_true(tn_item(op_reduce(PRIM_ADD, op_fill(op_scalar(TN_F16, 1), TN_DIMS(20000)), TN_AXES(0))) == 20000);

    tn_value wavy = op_unary(PRIM_SIN, op_iota(TN_F32, TN_DIMS(COUNT / 2), 0)), sums[2][2];
    for (int run = 0; run < 2; run++) {
        tn_set_threads(1 + 2 * run);
        for (int axis = 0; axis < 2; axis++)
            sums[run][axis] = op_reduce(PRIM_ADD, op_reshape(wavy, TN_DIMS(256, COUNT / 512)), TN_AXES(axis));
    }
    tn_set_threads(0);
    assert_value(tn_list(2, sums[0]), tn_list(2, sums[1]), 0);
}

static void a_nan_anywhere_is_the_extreme(void **state) {
    (void)state;
    for (int place = 0; place < 100; place++) {
        float values[100] = {0};
        values[place] = NAN;
        assert_true(isnan(tn_item(op_reduce(PRIM_MAX, tn_tensor(TN_F32, TN_DIMS(100), values), TN_AXES(0)))));
        assert_true(isnan(tn_item(op_reduce(PRIM_MIN, tn_tensor(TN_F32, TN_DIMS(100), values), TN_AXES(0)))));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reductions_match_their_definitions),
        cmocka_unit_test(windows_match_their_definitions),
        cmocka_unit_test(a_tree_keeps_its_operands_in_order),
        cmocka_unit_test(long_sums_stay_accurate_on_any_number_of_threads),
        cmocka_unit_test(a_nan_anywhere_is_the_extreme),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
