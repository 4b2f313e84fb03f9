/* The pool of values that a random program grows from, and its elementwise and control-flow steps. */
#include "support/random_graph.h"

#include <math.h>

#include "support/callbacks.h"

int64_t awkward_size(Generator *generator) {
    static const int64_t sizes[] = {1, 1,  2,  2,  3,  3,  4,  4,  5,  6,  7,  8, 8,
                                    9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 64, 67};
    return ONE_IN(60) ? 0 : sizes[ROLL(0, COUNT_OF(sizes) - 1)];
}

static tn_dtype usual_dtype(Generator *generator) {
    return generator->recipe->is_network || ONE_IN(3) ? TN_F32 : random_dtype(generator->seed, CLASS_ANY);
}

Sample fresh_sample(Generator *generator, tn_dtype dtype, tn_ints dims) {
    tn_value value = random_whole_tensor(generator->seed, dtype, dims, -3, 3);
    if (ONE_IN(8)) ((Tensor *)value_object(value))->literal = true;
    return (Sample){value, 3};
}

static Sample fresh_input(Generator *generator) {
    int64_t most = generator->recipe->most_elements;
    Axes dims;
    if (generator->recipe->is_network) {
        int64_t batch = ONE_IN(2) ? 1 : ROLL(2, 20), columns = ONE_IN(2) ? 64 : ROLL(30, 130);
        return fresh_sample(generator, TN_F32, TN_DIMS(batch, max_of(most / 2 / batch / columns, 1), columns));
    }
    do {
        dims = (Axes){0};
        for (int64_t rank = ROLL(most > 10000, 4); rank > 0; rank--) axes_add(&dims, awkward_size(generator));
        if (most > 10000)
            dims.at[ROLL(0, dims.count - 1)] *= ROLL(1, most / 4 / max_of(ints_product(axes_ints(&dims)), 1) + 1);
    } while (ints_product(axes_ints(&dims)) > most);
    return fresh_sample(generator, usual_dtype(generator), axes_ints(&dims));
}

static Sample recent_sample(Generator *generator) {
    int64_t reach = ONE_IN(4) ? generator->count : ROLL(1, min_of(generator->count, 3));
    return generator->samples[generator->count - ROLL(1, reach)];
}

static Sample converted(Sample x, tn_dtype dtype) {
    return (Sample){op_convert(x.value, dtype), tn_dtype_of(x.value) == dtype || x.bound < 100 ? x.bound : INFINITY};
}

/* Unsigned types wrap negative numbers, so only the signed ones keep a bound worth having. */
static Sample checked(Sample x) {
    tn_dtype dtype = tn_dtype_of(x.value);
    if (dtype_is(dtype, CLASS_UNSIGNED) || (x.bound > 100 && dtypes[dtype].bytes < 4)) x.bound = INFINITY;
    return x;
}

Sample sample_within(Sample x, double bound) {
    tn_dtype dtype = tn_dtype_of(x.value);
    if (x.bound <= bound || !dtype_is(dtype, CLASS_INEXACT)) return x;
    return (Sample){op_convert(tn_rem(op_convert(x.value, TN_I32), tn_int(5)), dtype), 4};
}

static Sample broadcast_sample(Generator *generator, tn_dtype dtype, tn_ints dims) {
    Axes axes = {0};
    for (int axis = 0; axis < dims.count; axis++)
        if (ONE_IN(2)) axes_add(&axes, axis);
    Axes sizes = axes_pick(dims, axes_ints(&axes));
    Sample small = sample_shaped(generator, dtype, axes_ints(&sizes));
    return (Sample){op_broadcast(small.value, dims, axes_ints(&axes)), small.bound};
}

Sample sample_shaped(Generator *generator, tn_dtype dtype, tn_ints dims) {
    int64_t count = ints_product(dims);
    for (int64_t tries = ROLL(0, 8); tries > 0; tries--) {
        Sample x = recent_sample(generator);
        if (tn_size(x.value) < count || (tn_size(x.value) > count && !ONE_IN(8))) continue;
        int64_t start = ROLL(0, tn_size(x.value) - count);
        x.value =
            op_reshape(op_slice_axis(op_reshape(x.value, TN_DIMS(tn_size(x.value))), 0, start, start + count), dims);
        return checked(converted(x, dtype));
    }
    if (dims.count && ONE_IN(3)) return broadcast_sample(generator, dtype, dims);
    if (!dims.count || !ONE_IN(8)) return fresh_sample(generator, dtype, dims);
    int axis = (int)ROLL(0, dims.count - 1);
    return checked(converted((Sample){op_iota(TN_I32, dims, axis), (double)dims.at[axis]}, dtype));
}

tn_value random_indices(Generator *generator, tn_ints dims, int64_t size) {
    tn_dtype dtype = size > 100 || ONE_IN(2) ? TN_I32 : random_dtype(generator->seed, CLASS_INTEGER);
    if (ONE_IN(3)) return sample_shaped(generator, dtype, dims).value;
    tn_value indices = random_whole_tensor(generator->seed, dtype, dims, -1, (int)size);
    ((Tensor *)value_object(indices))->literal = ONE_IN(3);
    return indices;
}

static Prim random_elementwise_prim(Generator *generator, tn_dtype dtype) {
    static const Prim common[] = {PRIM_ADD, PRIM_SUB, PRIM_MUL, PRIM_MAX, PRIM_MIN, PRIM_NEG};
    bool is_slow = generator->recipe->most_elements > 10000;
    for (;;) {
        Prim prim = ONE_IN(3) ? (Prim)ROLL(0, PRIM_GE) : common[ROLL(0, COUNT_OF(common) - 1)];
        bool is_series = prim == PRIM_ZETA || prim == PRIM_POLYGAMMA;
        if (dtype_is(dtype, prims[prim].operand_classes) && !(is_slow && is_series)) return prim;
    }
}

static Sample step_elementwise(Generator *generator, Sample x) {
    tn_dtype dtype = tn_dtype_of(x.value);
    Prim prim = random_elementwise_prim(generator, dtype);
    if (prims[prim].arity == 1) return (Sample){op_unary(prim, x.value), prim == PRIM_NEG ? x.bound : INFINITY};
    Sample y = sample_shaped(generator, dtype, tn_dims_of(x.value));
    tn_value result = op_binary(prim, x.value, y.value);
    if (prims[prim].result == RESULT_BOOL && !ONE_IN(4))
        return (Sample){op_select(result, x.value, y.value), fmax(x.bound, y.bound)};
    bool adds = prim == PRIM_ADD || prim == PRIM_SUB || prim == PRIM_MAX || prim == PRIM_MIN;
    return (Sample){result, adds ? x.bound + y.bound : prim == PRIM_MUL ? 2 * (x.bound + 1) * (y.bound + 1) : INFINITY};
}

static Sample step_retype(Generator *generator, Sample x) {
    tn_dtype dtype = usual_dtype(generator);
    if (!ONE_IN(3)) return converted(x, dtype);
    if (ONE_IN(3)) return (Sample){tn_reduce_precision(x.value, (int)ROLL(2, 9), 3), INFINITY};
    /* Which NaN an operation gives is unspecified, so none may be seen as bits. */
    return (Sample){tn_bitcast(sample_within(x, 1e6).value, dtype), INFINITY};
}

static void grow(Generator *generator, int steps);

/* What a body gives in place of `old`: an update of it, another member of the state, or anything. */
static tn_value next_state(Generator *generator, tn_value old, tn_value state) {
    int64_t way = ROLL(0, 5);
    if (way == 0) return old;
    if (way == 1) return step_update(generator, (Sample){old, INFINITY}).value;
    tn_value other = way == 2 ? tn_at(state, (int)ROLL(0, tn_length(state) - 1)) : old;
    if (way == 2 && tn_dtype_of(other) == tn_dtype_of(old) && ints_equal(tn_dims_of(other), tn_dims_of(old)))
        return other;
    other = way == 3 && tn_rank(old) ? tn_roll(old, 1, 0)
                                     : sample_shaped(generator, tn_dtype_of(old), tn_dims_of(old)).value;
    return way == 5 ? other : op_binary(PRIM_ADD, old, other);
}

static Generator *enter_region(const Generator *outer, tn_value args) {
    Generator *generator = SCOPE_ARRAY(Generator, 1);
    *generator = *outer;
    generator->depth++;
    Values leaves = values_of_leaves(args);
    for (int i = 0; i < leaves.count; i++) generator->samples[generator->count++] = (Sample){leaves.at[i], INFINITY};
    grow(generator, (int)ROLL(0, 4));
    return generator;
}

static tn_value next_states(Generator *generator, tn_value state) {
    tn_value next = TN_LIST();
    for (int i = 0; i < tn_length(state); i++) next = tn_append(next, next_state(generator, tn_at(state, i), state));
    return next;
}

CALLBACK(branch_body) { return next_states(enter_region(data, args), args); }
CALLBACK(counted_body) { return next_states(enter_region(data, args), ARG(1)); }
CALLBACK(scan_body) {
    Generator *generator = enter_region(data, args);
    tn_value output = recent_sample(generator).value;
    bool is_small = tn_size(output) <= generator->recipe->most_elements / 4;
    return TN_LIST(next_states(generator, ARG(0)), is_small ? output : ARG(1));
}

static tn_value run_control(Generator *generator, tn_value state) {
    tn_function branch = tn_fn(branch_body, generator);
    int64_t turns = ROLL(0, generator->recipe->most_elements > 10000 || generator->depth ? 3 : 11);
    switch (ROLL(0, 5)) {
    case 0:
        return tn_switch(random_indices(generator, TN_DIMS(), 2), 3, (tn_function[]){branch, branch, branch}, state);
    case 1: return tn_fori(tn_int(0), tn_int(turns), tn_fn(counted_body, generator), state);
    case 2: return tn_fori(tn_int(0), tn_abs(I32S(TN_DIMS(), (int32_t)turns)), tn_fn(counted_body, generator), state);
    case 3: return ONE_IN(2) ? tn_named_call("part", branch, state) : tn_optimization_barrier(state);
    default: break;
    }
    tn_scan_options options = {sizeof options, .reverse = ONE_IN(2)};
    tn_value sequence = sample_shaped(generator, usual_dtype(generator), TN_DIMS(turns, 5)).value;
    return tn_leaves(tn_scan_with(tn_fn(scan_body, generator), state, sequence, &options));
}

static Sample step_control(Generator *generator, Sample x) {
    if (generator->depth == 2 || generator->count > MOST_SAMPLES - 50) return x;
    tn_value state = TN_LIST(x.value);
    for (int64_t more = ROLL(0, 3); more > 0; more--)
        state = tn_append(state, ONE_IN(3) ? recent_sample(generator).value
                                           : sample_shaped(generator, tn_dtype_of(x.value), tn_dims_of(x.value)).value);
    tn_value results = run_control(generator, state);
    if (tn_check(results)) fail_msg("%s", tn_last_error());
    for (int i = 1; i < tn_length(results); i++)
        generator->samples[generator->count++] = (Sample){tn_at(results, i), INFINITY};
    return (Sample){tn_at(results, 0), INFINITY};
}

CALLBACK(larger_plus_first) { return tn_add(tn_max(ARG(0), ARG(1)), ARG(0)); }

static Sample step_map(Generator *generator, Sample x) {
    Sample y = sample_shaped(generator, tn_dtype_of(x.value), tn_dims_of(x.value));
    return (Sample){tn_map(FN(larger_plus_first), TN_LIST(x.value, y.value)), 2 * x.bound + y.bound};
}

/* A step that does not suit its operand gives an error, and is tried again with another. */
static void grow(Generator *generator, int steps) {
    static GraphStep *const kinds[] = {step_elementwise, step_elementwise, step_elementwise, step_elementwise,
                                       step_elementwise, step_retype,      step_move,        step_move,
                                       step_move,        step_move,        step_index,       step_update,
                                       step_reduce,      step_reduce,      step_reduce,      step_contract,
                                       step_contract,    step_control,     step_map};
    while (steps > 0 && generator->count < MOST_SAMPLES - 30) {
        Sample x = ONE_IN(12) ? fresh_input(generator) : recent_sample(generator);
        static GraphStep *const layers[] = {step_elementwise, step_reduce, step_contract};
        bool is_layer = generator->recipe->is_network && !ONE_IN(4);
        Sample result = (is_layer ? layers[ROLL(0, 2)] : kinds[ROLL(0, COUNT_OF(kinds) - 1)])(generator, x);
        int64_t size = tn_size(result.value);
        if (size < 0 || size > generator->recipe->most_elements || tn_rank(result.value) > 5 || (!size && !ONE_IN(3)))
            continue;
        generator->samples[generator->count++] = checked(result);
        steps--;
    }
}

static Generator *start_generator(const GraphRecipe *recipe, uint64_t *seed) {
    Generator *generator = SCOPE_ARRAY(Generator, 1);
    generator->recipe = recipe;
    generator->seed = seed;
    return generator;
}

tn_value random_graph_arguments(const GraphRecipe *recipe) {
    Generator *generator = start_generator(recipe, &(uint64_t){~recipe->seed});
    tn_value other = fresh_input(generator).value, first = fresh_input(generator).value;
    return TN_LIST(other, first, fresh_sample(generator, tn_dtype_of(first), tn_dims_of(first)).value);
}

tn_value random_graph(tn_value args, void *data) {
    const GraphRecipe *recipe = data;
    Generator *generator = start_generator(recipe, &(uint64_t){recipe->seed});
    for (int i = 0; i < tn_length(args); i++) generator->samples[generator->count++] = (Sample){ARG(i), 3};
    grow(generator, recipe->steps);
    tn_value results = next_states(generator, args);
    for (int i = generator->count - 1; i >= 0; i -= (int)ROLL(ONE_IN(20) ? 0 : 1, 6))
        results = tn_append(results, generator->samples[i].value);
    return recipe->only_result ? TN_LIST(tn_at(results, recipe->only_result - 1)) : results;
}
