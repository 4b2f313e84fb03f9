/* Matrix products, and what the LU factorisation gives. */
#include <tenon/linalg.h>

#include "array/compose.h"

static tn_ints leading_dims(const Shape *shape) { return (tn_ints){(int)max_of(shape->rank - 2, 0), shape->dims}; }

static bool join_leading_dims(const Shape *left, const Shape *right, Axes *batch) {
    *batch = axes_from(leading_dims(left));
    return dims_join(batch, leading_dims(right)) ||
           fail_argument("the leading axes of %s and %s do not broadcast", SHAPE_TEXT(left), SHAPE_TEXT(right));
}

static tn_value broadcast_matrices(tn_value x, Axes batch) {
    axes_extend(&batch, TN_DIMS(tn_dim(x, -2), tn_dim(x, -1)));
    return broadcast_trailing(x, axes_ints(&batch));
}

static tn_value matmul(tn_value x, tn_value y) {
    const Shape *left = shape_of(x), *right = shape_of(y);
    if (!left->rank || !right->rank)
        return argument_error("%s and %s must each have an axis; tn_mul scales", SHAPE_TEXT(left), SHAPE_TEXT(right));
    int64_t left_axis = left->rank - 1, right_axis = max_of(right->rank - 2, 0);
    if (left->dims[left_axis] != right->dims[right_axis])
        return argument_error("cannot multiply %s by %s: the first has %" PRId64 " columns, but the second has %" PRId64
                              " rows",
                              SHAPE_TEXT(left), SHAPE_TEXT(right), left->dims[left_axis], right->dims[right_axis]);
    tn_dtype dtype = tn_promote_types(left->dtype, right->dtype);
    x = op_convert(x, dtype);
    y = op_convert(y, dtype);
    Axes batch = {0};
    if (left->rank >= 2 && right->rank > 2) {
        if (!join_leading_dims(left, right, &batch)) return value_failed();
        x = broadcast_matrices(x, batch);
        y = broadcast_matrices(y, batch);
        left_axis = batch.count + 1;
        right_axis = batch.count;
    }
    tn_ints batch_axes = ints_range(0, batch.count);
    Op op = {.prim = PRIM_DOT, .dtype = dtype, .dot = {batch_axes, batch_axes, {1, &left_axis}, {1, &right_axis}}};
    return BIND(&op, x, y);
}

tn_value tn_matmul(tn_value x, tn_value y) { return COMPOSE(matmul(x, y), &x, &y); }

tn_value tn_outer(tn_value x, tn_value y) {
    return COMPOSE(tn_mul(op_reshape(x, TN_DIMS(tn_size(x), 1)), op_reshape(y, TN_DIMS(tn_size(y)))), &x, &y);
}

static tn_value tensordot(tn_value x, tn_value y, tn_ints x_axes, tn_ints y_axes) {
    tn_dtype dtype = tn_promote_types(tn_dtype_of(x), tn_dtype_of(y));
    return tn_dot_general(op_convert(x, dtype), op_convert(y, dtype),
                          TN_OPTIONS(tn_dot_options, .lhs_contracting = x_axes, .rhs_contracting = y_axes));
}

tn_value tn_tensordot(tn_value x, tn_value y, tn_ints x_axes, tn_ints y_axes) {
    return COMPOSE(tensordot(x, y, x_axes, y_axes), &x, &y);
}

static tn_value kron(tn_value x, tn_value y) {
    tn_value scales = x;
    for (int axis = -(int)min_of(tn_rank(x), tn_rank(y)); axis < 0; axis++)
        scales = tn_repeat(scales, tn_dim(y, axis), axis);
    return tn_mul(scales, tn_tile(y, tn_dims_of(x)));
}

tn_value tn_kron(tn_value x, tn_value y) { return COMPOSE(kron(x, y), &x, &y); }

static tn_value cross(tn_value x, tn_value y) {
    if (tn_dim(x, -1) != 3 || tn_dim(y, -1) != 3)
        return argument_error("the last axes of %s and %s must have size 3", SHAPE_TEXT(shape_of(x)),
                              SHAPE_TEXT(shape_of(y)));
    return tn_sub(tn_mul(tn_roll(x, -1, -1), tn_roll(y, 1, -1)), tn_mul(tn_roll(x, 1, -1), tn_roll(y, -1, -1)));
}

tn_value tn_cross(tn_value x, tn_value y) { return COMPOSE(cross(x, y), &x, &y); }

tn_value tn_trace(tn_value x) { return COMPOSE(tn_sum(tn_diagonal(x, 0), TN_AXES(-1)), &x); }

static bool check_square(const Shape *shape) {
    return (shape->rank >= 2 && shape->dims[shape->rank - 1] == shape->dims[shape->rank - 2]) ||
           fail_argument("%s is not a square matrix or a stack of them", SHAPE_TEXT(shape));
}

static tn_value solve_factored(tn_value lu, tn_value b, Axes batch) {
    tn_value factors = broadcast_matrices(tn_at(lu, 0), batch);
    tn_value order = broadcast_matrices(tn_expand_dims(tn_at(lu, 2), -1), batch);
    tn_value permuted = tn_take_along_axis(broadcast_matrices(b, batch), order, -2);
    tn_triangular_options lower = {sizeof lower, .unit_diagonal = true}, upper = {sizeof upper, .upper = true};
    return tn_triangular_solve(factors, tn_triangular_solve(factors, permuted, &lower), &upper);
}

static tn_value solve(tn_value matrix, tn_value b) {
    const Shape *left = shape_of(matrix), *right = shape_of(b);
    Axes batch;
    if (!check_square(left) || !join_leading_dims(left, right, &batch)) return value_failed();
    bool is_vector = right->rank == 1;
    if (tn_dim(b, is_vector ? 0 : -2) != tn_dim(matrix, -1))
        return argument_error("%s must have as many rows as %s", SHAPE_TEXT(right), SHAPE_TEXT(left));
    tn_dtype dtype = inexact_dtype(tn_promote_types(left->dtype, right->dtype)), working = working_dtype(dtype);
    tn_value columns = op_convert(is_vector ? tn_expand_dims(b, 1) : b, working);
    tn_value solution = op_convert(solve_factored(tn_lu(op_convert(matrix, working)), columns, batch), dtype);
    return is_vector ? tn_squeeze(solution, TN_AXES(-1)) : solution;
}

tn_value tn_solve(tn_value matrix, tn_value b) { return COMPOSE(solve(matrix, b), &matrix, &b); }

static tn_value inverse(tn_value matrix) {
    if (!check_square(shape_of(matrix))) return value_failed();
    tn_value identity = tn_eye(TN_BOOL, tn_dim(matrix, -1), tn_dim(matrix, -1));
    return value_peek(identity) ? solve(matrix, identity) : identity;
}

tn_value tn_inv(tn_value matrix) { return COMPOSE(inverse(matrix), &matrix); }

/* The numbers whose product is the determinant, in the working type: U's diagonal, negated where rows were swapped. */
static tn_value signed_pivots(tn_value matrix) {
    if (!check_square(shape_of(matrix))) return value_failed();
    tn_value lu = tn_lu(op_convert(matrix, working_dtype(tn_dtype_of(matrix))));
    tn_value diagonal = tn_diagonal(tn_at(lu, 0), 0);
    tn_value swapped = tn_ne(tn_at(lu, 1), op_iota(TN_I32, TN_DIMS(tn_dim(matrix, -1)), 0));
    return tn_where(swapped, tn_neg(diagonal), diagonal);
}

tn_value tn_det(tn_value matrix) {
    return COMPOSE(op_convert(tn_prod(signed_pivots(matrix), TN_AXES(-1)), inexact_dtype(tn_dtype_of(matrix))),
                   &matrix);
}

static tn_value sign_and_logarithm(tn_value matrix) {
    tn_dtype dtype = inexact_dtype(tn_dtype_of(matrix));
    tn_value pivots = signed_pivots(matrix);
    return TN_LIST(op_convert(tn_prod(tn_sign(pivots), TN_AXES(-1)), dtype),
                   op_convert(tn_sum(tn_log(tn_abs(pivots)), TN_AXES(-1)), dtypes[dtype].real));
}

tn_value tn_slogdet(tn_value matrix) { return COMPOSE(sign_and_logarithm(matrix), &matrix); }
