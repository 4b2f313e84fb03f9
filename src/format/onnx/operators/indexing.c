/* Gathers and scatters. An index out of range reads the nearest end, or writes nothing. */
#include <tenon/reduce.h>

#include "format/onnx/call.h"

RULE(Gather) {
    const Tensor *index = (const Tensor *)value_peek(call->inputs[1]);
    int axis = call_axis(call, 0);
    if (index->object.kind == OBJECT_TENSOR && index->literal && !index->shape.rank)
        return tn_index(call->inputs[0], tensor_int(index, 0), axis);
    return tn_take(call->inputs[0], call->inputs[1], axis);
}

/* On the other axes the indices may be shorter than the data. */
RULE(GatherElements) {
    tn_value x = call->inputs[0], indices = call->inputs[1];
    int axis = call_axis(call, 0);
    if (!call_check_rank(call, 1, tn_rank(x), tn_rank(x))) return call->error;
    Axes limits = axes_from(tn_dims_of(indices));
    limits.at[axis] = tn_dim(x, axis);
    return tn_take_along_axis(tn_strided_slice(x, ints_zeros(limits.count), axes_ints(&limits), TN_INTS()), indices,
                              axis);
}

/* One more digit of a position in row-major order. One that is out of range makes the position negative for good. */
static tn_value add_digit(tn_value position, tn_value index, int64_t size, bool clamps) {
    index = tn_convert(index, TN_I64);
    index = tn_where(tn_lt(index, tn_int(0)), tn_add(index, onnx_i64(size)), index);
    tn_value clamped = tn_clamp(index, tn_int(0), onnx_i64(size - 1));
    position = tn_add(tn_mul(position, onnx_i64(size)), clamped);
    return clamps ? position : tn_where(tn_eq(index, clamped), position, onnx_i64(-1));
}

/* The data as a matrix, with a row for each tuple of indices, and the rows that the tuples name. */
typedef struct {
    tn_value matrix, rows;
    Axes dims; /* of what they select */
} Addressing;

static bool address_by_tuples(Call *call, int64_t batch_rank, bool clamps, Addressing *addressing) {
    tn_value indices = call->inputs[1];
    tn_ints dims = tn_dims_of(call->inputs[0]), places = tn_dims_of(indices);
    places.count--;
    if (places.count < batch_rank || tn_dim(indices, -1) > dims.count - batch_rank ||
        !ints_equal((tn_ints){(int)batch_rank, dims.at}, (tn_ints){(int)batch_rank, places.at})) {
        call_refuse(call, "the indices %s do not fit %s", SHAPE_TEXT(shape_of(indices)),
                    SHAPE_TEXT(shape_of(call->inputs[0])));
        return false;
    }
    int addressed = (int)(batch_rank + tn_dim(indices, -1));
    tn_value rows = tn_zeros(TN_I64, places);
    for (int axis = 0; axis < addressed; axis++) {
        tn_value index = axis < batch_rank ? tn_iota(TN_I64, places, axis) : tn_index(indices, axis - batch_rank, -1);
        rows = add_digit(rows, index, dims.at[axis], clamps);
    }
    tn_ints rest = {dims.count - addressed, dims.at + addressed};
    *addressing = (Addressing){
        tn_reshape(call->inputs[0], TN_DIMS(ints_product((tn_ints){addressed, dims.at}), ints_product(rest))), rows,
        axes_from(places)};
    axes_extend(&addressing->dims, rest);
    return true;
}

RULE(GatherND) {
    Addressing addressing;
    if (!address_by_tuples(call, call_count(call, "batch_dims", 0, 0), true, &addressing)) return call->error;
    return tn_reshape(tn_take(addressing.matrix, addressing.rows, 0), axes_ints(&addressing.dims));
}

static tn_value combine(tn_value pair, void *data) {
    Prim prim = *(const Prim *)data;
    return prim == ONNX_REPLACE ? tn_at(pair, 1) : op_binary(prim, tn_at(pair, 0), tn_at(pair, 1));
}

tn_function onnx_combiner(const Prim *prim) { return tn_fn(combine, (void *)prim); }

tn_value onnx_scatter_rows(tn_value x, tn_value indices, tn_value updates, Prim prim) {
    if (!value_object(x) || !value_object(indices)) return value_failed();
    indices = tn_reshape(indices, TN_DIMS(tn_size(indices)));
    Axes dims = axes_from(tn_dims_of(x));
    dims.at[0] = tn_size(indices);
    updates = tn_reshape(updates, axes_ints(&dims));
    if (!value_peek(updates) || !tn_size(updates) || !tn_size(x)) return value_peek(updates) ? x : updates;
    tn_indexing indexing = {sizeof indexing, ints_range(1, dims.count - 1), ints_range(0, 1), ints_range(0, 1), 1};
    return tn_scatter(onnx_combiner(&prim), x, indices, updates, &indexing);
}

/* The old element counts as one of those that are averaged. */
static tn_value scatter_means(tn_value x, tn_value rows, tn_value updates) {
    tn_dtype dtype = shape_of(x)->dtype, wide = dtype_is(dtype, CLASS_INTEGER) ? TN_I64 : accumulator_dtype(dtype);
    x = tn_convert(x, wide), updates = tn_convert(updates, wide);
    tn_value counts = onnx_scatter_rows(tn_ones_like(x), rows, tn_ones_like(updates), PRIM_ADD);
    return tn_convert(
        (wide == TN_I64 ? tn_floor_divide : tn_div)(onnx_scatter_rows(x, rows, updates, PRIM_ADD), counts), dtype);
}

static tn_value scatter(Call *call, tn_value x, tn_value rows) {
    static const Prim combiners[] = {ONNX_REPLACE, PRIM_ADD, PRIM_MUL, PRIM_MAX, PRIM_MIN};
    int choice = call_choice(call, "reduction", "none add mul max min mean");
    x = choice < COUNT_OF(combiners) ? onnx_scatter_rows(x, rows, call->inputs[2], combiners[choice])
                                     : scatter_means(x, rows, call->inputs[2]);
    return tn_reshape(x, tn_dims_of(call->inputs[0]));
}

RULE(ScatterND) {
    Addressing addressing;
    if (!address_by_tuples(call, 0, false, &addressing)) return call->error;
    return scatter(call, addressing.matrix, addressing.rows);
}

RULE(ScatterElements) {
    tn_value x = call->inputs[0], indices = call->inputs[1], rows = onnx_i64(0);
    int axis = call_axis(call, 0);
    if (!call_check_rank(call, 1, tn_rank(x), tn_rank(x))) return call->error;
    for (int i = 0; i < tn_rank(x); i++)
        rows = add_digit(rows, i == axis ? indices : tn_iota(TN_I64, tn_dims_of(indices), i), tn_dim(x, i), false);
    return scatter(call, tn_reshape(x, TN_DIMS(tn_size(x))), rows);
}

RULE(Scatter) { return onnx_ScatterElements(call); }

RULE(TensorScatter) {
    tn_value cache = call->inputs[0], update = call->inputs[1];
    int axis = call_axis(call, -2), rank = tn_rank(cache);
    tn_value places = onnx_along_axis(tn_iota(TN_I64, TN_DIMS(tn_dim(update, axis)), 0), axis, rank);
    if (call_has(call, 2)) places = tn_add(places, onnx_along_axis(call->inputs[2], 0, rank));
    if (call_choice(call, "mode", "linear circular")) places = tn_mod(places, onnx_i64(tn_dim(cache, axis)));
    return tn_set_along_axis(cache, tn_broadcast_to(places, tn_dims_of(update)), update, axis);
}

RULE(ReverseSequence) {
    tn_value x = call->inputs[0];
    int rank = tn_rank(x), time = call_resolve_axis(call, call_integer(call, "time_axis", 0), rank);
    tn_value lengths =
        onnx_along_axis(call->inputs[1], call_resolve_axis(call, call_integer(call, "batch_axis", 1), rank), rank);
    tn_value steps = tn_iota(TN_I64, tn_dims_of(x), time);
    return tn_take_along_axis(x, tn_where(tn_lt(steps, lengths), tn_sub(tn_sub(lengths, steps), tn_int(1)), steps),
                              time);
}

RULE(TopK) {
    int axis = call_axis(call, -1);
    int64_t count = call_read_int(call, 1, call_integer(call, "k", 0));
    tn_value x = tn_move_axis(call->inputs[0], axis, -1), values, indices;
    if (call_integer(call, "largest", 1)) {
        tn_value both = tn_top_k(x, count);
        values = tn_at(both, 0), indices = tn_at(both, 1);
    } else {
        indices = tn_slice_in_dim(tn_argsort(x, -1), 0, count, 1, -1);
        values = tn_take_along_axis(x, indices, -1);
    }
    return TN_LIST(tn_move_axis(values, -1, axis), tn_move_axis(tn_convert(indices, TN_I64), -1, axis));
}
