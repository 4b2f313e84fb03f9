/* Scaled dot-product attention: over all keys at once, or through a cache in blocks with a running softmax.
 *
 * The weight of a hidden key is 0, but 0 times NaN is NaN, so hidden values must also be kept out of the product. */
#include <math.h>
#include <tenon/control.h>
#include <tenon/nn.h>
#include <tenon/ops.h>
#include <tenon/transform.h>

#include "ir/float_format.h"
#include "nn/range.h"

/* A step through a cache wastes half a block on average, and pays a few kernels' starts for each. */
enum { KEY_BLOCK = 64 };

/* The query is scaled. `visible` and `bias` are none, or have two axes or more, of which the last is the keys'. */
typedef struct {
    tn_value query, key, value, visible, bias;
} Operands;

static tn_value operands_list(Operands of) { return TN_LIST(of.query, of.key, of.value, of.visible, of.bias); }

static Operands operands_from(tn_value list) {
    return (Operands){tn_at(list, 0), tn_at(list, 1), tn_at(list, 2), tn_at(list, 3), tn_at(list, 4)};
}

static bool is_given(tn_value x) { return x.bits && tn_kind_of(x) != TN_KIND_NONE; }

/* The size of an axis that counts from the end, as broadcasting sees it. */
static int64_t size_along(tn_value x, int axis) { return -axis <= tn_rank(x) ? tn_dim(x, axis) : 1; }

static tn_value mix(tn_value weights, tn_value value) {
    return tn_einsum("...qk,...kd->...qd", TN_LIST(weights, value));
}

/* ---- Hiding ---- */

/* The axes of the mask along which the queries that share `rows`, the keys or the values, may see different ones. */
static Axes differing_axes(tn_value visible, tn_value rows) {
    Axes axes = {0};
    for (int axis = -tn_rank(visible); axis < -1; axis++)
        if (tn_dim(visible, axis) != 1 && (axis == -2 || size_along(rows, axis) == 1))
            axes_add(&axes, axis + tn_rank(visible));
    return axes;
}

/* Zeroes the keys or values that no query sees. */
static tn_value without_unseen(tn_value rows, tn_value visible) {
    Axes axes = differing_axes(visible, rows);
    tn_value unseen = tn_not(axes.count ? reduce_keeping(PRIM_OR, visible, axes_ints(&axes)) : visible);
    return may_hold(unseen) ? tn_where(tn_swap_axes(unseen, -1, -2), tn_int(0), rows) : rows;
}

static tn_value causal_mask(int64_t queries, int64_t keys) {
    return tn_tril(tn_ones(TN_BOOL, TN_DIMS(queries, keys)), keys - queries);
}

/* From (visible, values) to each query's sum of the NaNs and infinities that it sees. The static number of queries
 * stands for a causal mask, since a branch's operands are stored whole. */
static tn_value sum_of_non_finite(tn_value args, void *data) {
    (void)data;
    tn_value value = tn_at(args, 1), visible = tn_at(args, 0), sum = tn_int(0);
    if (tn_kind_of(visible) == TN_KIND_STATIC_INT)
        visible = causal_mask(tn_static_int_of(visible, 0), tn_dim(value, -2));
    visible = op_convert(visible, tn_dtype_of(value));
    for (int sign = -1; sign <= 1; sign += 2) { /* a NaN counts as both infinities */
        tn_value infinity = tn_scalar(copysign(INFINITY, sign)),
                 marks = tn_or(tn_is_nan(value), tn_eq(value, infinity));
        tn_value counts = mix(visible, op_convert(marks, tn_dtype_of(value)));
        sum = tn_add(sum, tn_where(tn_gt(counts, tn_int(0)), infinity, counts));
    }
    return sum;
}

static tn_value zeros_for(tn_value args, void *data) {
    return tn_zeros_like(tn_eval_shape(tn_fn(sum_of_non_finite, data), args));
}

/* weights @ values, to which only the visible values contribute. */
static tn_value mix_visible(tn_value weights, tn_value value, tn_value visible, bool is_causal) {
    if (!value_object(weights) || !value_object(value) || !value_object(visible)) return value_failed();
    if (!is_given(visible) || !dtype_is(tn_dtype_of(value), CLASS_FLOAT)) return mix(weights, value);
    value = op_convert(value, working_dtype(tn_dtype_of(value)));
    if (!differing_axes(visible, value).count) return mix(weights, without_unseen(value, visible));
    tn_value is_odd = tn_not(tn_is_finite(value));
    if (!may_hold(is_odd)) return mix(weights, value);
    tn_value odd_part =
        tn_cond(tn_any(is_odd, TN_ALL_AXES), tn_fn(sum_of_non_finite, NULL), tn_fn(zeros_for, NULL),
                TN_LIST(is_causal ? tn_static_int(tn_dim(visible, -2)) : visible, op_unary(PRIM_STOP_GRADIENT, value)));
    return tn_add(mix(weights, tn_where(is_odd, tn_int(0), value)), odd_part);
}

static tn_value scores_of(Operands of) {
    tn_value scores = tn_einsum("...qd,...kd->...qk", TN_LIST(of.query, of.key));
    if (is_given(of.bias)) scores = tn_add(scores, of.bias);
    return is_given(of.visible) ? tn_where(of.visible, scores, tn_scalar(-INFINITY)) : scores;
}

/* ---- All keys at once ---- */

static tn_value attend(Operands of, bool is_causal) {
    return mix_visible(tn_softmax(scores_of(of), -1), of.value, of.visible, is_causal);
}

/* The scores hide a key from the result, but its NaN would still reach the query's derivative. */
static tn_value attend_under_mask(tn_value operands, void *data) {
    (void)data;
    Operands of = operands_from(operands);
    if (!value_object(operands_list(of))) return value_failed();
    of.key = without_unseen(of.key, of.visible);
    return attend(of, false);
}

/* ---- Through a cache ---- */

static tn_value keys_along(tn_value x, int axis, tn_value first, int64_t count) {
    if (!is_given(x) || !value_peek(x)) return x;
    if (!value_peek(first)) return first;
    Shape part = *shape_of(x);
    tn_value starts[TN_MAX_RANK];
    for (int i = 0; i < part.rank; i++) starts[i] = i == part.rank + axis ? first : op_integer(tn_dtype_of(first), 0);
    part.dims[part.rank + axis] = count;
    return tn_dynamic_slice(x, tn_list(part.rank, starts), shape_dims(&part));
}

static Operands some_keys(Operands of, tn_value first, int64_t count) {
    return (Operands){of.query, keys_along(of.key, -2, first, count), keys_along(of.value, -2, first, count),
                      keys_along(of.visible, -1, first, count), keys_along(of.bias, -1, first, count)};
}

/* The list of the first key that some query sees and the one after the last; with none, (keys, 0). */
static tn_value seen_range(tn_value visible) {
    if (!value_peek(visible)) return visible;
    int64_t keys = tn_dim(visible, -1);
    tn_value positions = tn_iota(position_dtype(keys), tn_dims_of(visible), -1);
    return TN_LIST(tn_reduce_min(tn_where(visible, positions, tn_int(keys)), TN_ALL_AXES),
                   tn_reduce_max(tn_where(visible, tn_add(positions, tn_int(1)), tn_int(0)), TN_ALL_AXES));
}

/* e^(x - largest), in which infinity less itself is 0, as in tn_softmax. */
static tn_value weight_below(tn_value x, tn_value largest) {
    return tn_exp(tn_where(tn_eq(x, largest), tn_int(0), tn_sub(x, largest)));
}

/* The state is the first key of the next block, and for the keys so far each query's largest score, the total of its
 * weights, and its result. That stays normalised, so it overflows no sooner than the values do. */
static tn_value add_block(tn_value state, void *operands) {
    const Operands *all = operands;
    tn_value next = tn_at(state, 0), first = tn_min(next, tn_int(tn_dim(all->key, -2) - KEY_BLOCK));
    if (!value_peek(first)) return first;
    Operands block = some_keys(*all, first, KEY_BLOCK);
    /* The last block may overlap the one before it. */
    block.visible = tn_and(block.visible, tn_ge(tn_arange(tn_dtype_of(next), 0, KEY_BLOCK, 1), tn_sub(next, first)));
    tn_value scores = scores_of(block);
    tn_value largest = tn_max(tn_at(state, 1), tn_reduce_max_with(scores, TN_AXES(-1), TN_KEEP_DIMS));
    tn_value weights = weight_below(scores, largest);
    tn_value earlier = tn_mul(tn_at(state, 2), weight_below(tn_at(state, 1), largest));
    tn_value total = tn_add(earlier, tn_sum_with(weights, TN_AXES(-1), TN_KEEP_DIMS));
    tn_value share = tn_reciprocal(tn_max(total, tn_int(1))); /* a total is 0, or has a weight of 1 in it */
    tn_value mixed = tn_add(tn_mul(tn_at(state, 3), tn_mul(earlier, share)),
                            mix_visible(tn_mul(weights, share), block.value, block.visible, false));
    return TN_LIST(tn_add(next, tn_int(KEY_BLOCK)), largest, total, mixed);
}

static tn_value has_block(tn_value state, void *end) { return tn_lt(tn_at(state, 0), *(tn_value *)end); }

static tn_value result_and_scores(tn_value operands, void *data) {
    (void)data;
    Operands of = operands_from(operands);
    tn_value scores = scores_of(of);
    return TN_LIST(mix(scores, of.value), tn_sum_with(scores, TN_AXES(-1), TN_KEEP_DIMS));
}

static tn_value attend_in_blocks(tn_value operands, void *data) {
    Operands of = operands_from(operands);
    tn_value like = tn_eval_shape(tn_fn(result_and_scores, data), operands), rows = tn_at(like, 1);
    if (!value_peek(rows)) return rows;
    tn_value range = seen_range(of.visible), end = tn_at(range, 1);
    /* Starting from a finite score gives the weight 0 to those of minus infinity. */
    tn_value start = TN_LIST(tn_at(range, 0), tn_full_like(rows, lowest_float(tn_dtype_of(rows))), tn_zeros_like(rows),
                             tn_zeros_like(tn_at(like, 0)));
    return tn_at(tn_while(tn_fn(has_block, &end), tn_fn(add_block, &of), start), 3);
}

/* Reversing a loop of unknown length costs more than the hidden keys do. */
static tn_value differentiate_at_once(tn_value operands_and_tangents, void *data) {
    return tn_jvp(tn_fn(attend_under_mask, data), tn_at(operands_and_tangents, 0), tn_at(operands_and_tangents, 1));
}

static tn_value attend_to_seen(Operands of) {
    tn_value range = seen_range(of.visible);
    const Object *known = value_object(tn_at(range, 0));
    if (!known) return value_failed();
    if (known->kind != OBJECT_TENSOR)
        return tn_call(tn_custom_jvp(tn_fn(attend_in_blocks, NULL), tn_fn(differentiate_at_once, NULL)),
                       operands_list(of));
    int64_t count;
    if (tn_read(tn_sub(tn_at(range, 1), tn_at(range, 0)), TN_I64, &count, 1) != TN_OK) return value_failed();
    return attend_under_mask(operands_list(some_keys(of, tn_at(range, 0), max_of(count, 1))), NULL);
}

/* ---- The operands ---- */

static bool read_mask(Operands *of, tn_value mask) {
    const Shape *shape = value_shape("the mask", mask);
    /* Integers could mean either, and tokenisers' masks would hide nothing if they were added. */
    if (!shape || !class_check("the mask", shape, CLASS_BOOL | CLASS_FLOAT,
                               "bools that are true where a query may look (see tn_convert), or floats to add"))
        return false;
    if (shape->weak) mask = op_convert(mask, tn_dtype_of(of->query));
    Axes dims = {0};
    for (int axis = (int)min_of(-shape->rank, -2); axis < -1; axis++) axes_add(&dims, size_along(mask, axis));
    axes_add(&dims, tn_dim(of->key, -2));
    mask = tn_broadcast_to(mask, axes_ints(&dims));
    if (shape->dtype != TN_BOOL) of->bias = mask;
    of->visible = shape->dtype == TN_BOOL ? mask : tn_ne(widen_half(mask), tn_scalar(-INFINITY));
    return value_object(of->visible);
}

/* How many heads of keys and values the query's heads are grouped by; 0 where they simply broadcast. */
static int64_t count_groups(Operands of) {
    int64_t heads = size_along(of.query, -3), groups = max_of(size_along(of.key, -3), size_along(of.value, -3));
    return groups > 1 && heads > groups && heads % groups == 0 ? groups : 0;
}

/* Splits the heads into [groups, heads of a group], so that the groups broadcast. */
static tn_value split_heads(tn_value x, int64_t groups) {
    if (!is_given(x) || tn_rank(x) < 3) return x;
    int axis = tn_rank(x) - 3;
    int64_t heads = tn_dim(x, axis);
    Axes dims = dims_inserting(tn_dims_of(x), axis, heads == 1 ? 1 : groups);
    dims.at[axis + 1] = heads / dims.at[axis];
    return tn_reshape(x, axes_ints(&dims));
}

static bool check_shapes(tn_value query, tn_value key, tn_value value) {
    return (tn_rank(query) >= 2 && tn_rank(key) >= 2 && tn_dim(query, -1) == tn_dim(key, -1) &&
            tn_dim(key, -2) == tn_dim(value, -2)) ||
           fail_argument(
               "expected [..., queries, depth], [..., keys, depth] and [..., keys, outputs], but got %s, %s and %s",
               SHAPE_TEXT(shape_of(query)), SHAPE_TEXT(shape_of(key)), SHAPE_TEXT(shape_of(value)));
}

static tn_value attention(tn_value query, tn_value key, tn_value value, const tn_attention_options *given) {
    tn_attention_options options;
    if (!options_read("options", &options, sizeof options, given) || !check_shapes(query, key, value))
        return value_failed();
    double scale = options.scale != 0 ? options.scale : 1 / sqrt((double)tn_dim(query, -1));
    tn_dtype dtype = inexact_dtype(tn_promote_types(tn_dtype_of(query), tn_dtype_of(key)));
    int64_t queries = tn_dim(query, -2), keys = tn_dim(key, -2);
    Operands of = {tn_mul(op_convert(query, working_dtype(dtype)), tn_scalar(scale)), key, value, tn_none(), tn_none()};
    bool is_masked = is_given(options.mask);
    if (is_masked && !read_mask(&of, options.mask)) return value_failed();
    if (options.causal) {
        tn_value earlier = causal_mask(queries, keys);
        of.visible = is_masked ? tn_and(of.visible, earlier) : earlier;
    }
    if (!value_object(operands_list(of))) return value_failed();
    int64_t groups = count_groups(of);
    if (groups && size_along(of.visible, -3) != 1 && size_along(of.visible, -3) != tn_dim(query, -3))
        return argument_error("the mask, %s, must have one head or those of the query",
                              SHAPE_TEXT(shape_of(options.mask)));
    if (groups)
        of = (Operands){split_heads(of.query, groups), split_heads(key, groups), split_heads(value, groups),
                        split_heads(of.visible, groups), split_heads(of.bias, groups)};
    if (!value_object(operands_list(of))) return value_failed();
    bool may_be_cache = is_masked && queries < keys && keys > KEY_BLOCK && tn_size(of.visible);
    tn_value mixed = may_be_cache ? attend_to_seen(of)
                     : is_masked  ? attend_under_mask(operands_list(of), NULL)
                                  : attend(of, options.causal);
    if (groups) mixed = tn_collapse(mixed, TN_AXES(-4, -3));
    return op_convert(mixed, tn_promote_types(dtype, tn_dtype_of(value)));
}

tn_value tn_attention(tn_value query, tn_value key, tn_value value) {
    return COMPOSE(attention(query, key, value, NULL), &query, &key, &value);
}

tn_value tn_attention_with(tn_value query, tn_value key, tn_value value, const tn_attention_options *options) {
    return COMPOSE(attention(query, key, value, options), &query, &key, &value);
}
