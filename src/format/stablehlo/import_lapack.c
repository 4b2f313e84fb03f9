/* The custom calls to LAPACK that JAX emits for the CPU. A failure shows as NaN, so `info` is zero unless JAX reads
 * more from it. */
#include <string.h>
#include <tenon/tenon.h>

#include "array/matrices.h"
#include "format/stablehlo/import.h"
#include "transform/lists.h"

typedef struct Routine Routine;
typedef struct {
    const Site *site;
    const Routine *routine;
    bool is_old;
    const tn_value *arrays;
} LapackCall;

/* Releases up to 0.4.31 have no _ffi in the name, pass options as leading operands, and add workspaces as results. */
struct Routine {
    const char *names;
    Values (*rule)(const LapackCall *call); /* results that are absent or left out are zeros */
    int array_count;
    const char *old_scalars;    /* each - or NAME, and if it is a number, :LETTERS for it to pick from */
    const char *old_results[2]; /* for real and complex: the place of each in the rule's list, or - */
};

/* LAPACK's options are letters. `otherwise` is 0 for one that is required. */
static int64_t option(const LapackCall *call, const char *name, int64_t otherwise) {
    const Site *site = call->site;
    if (!call->is_old)
        return otherwise ? site_integer(site, name, otherwise) : attribute_integer(site_required(site, name), 0);
    for (int i = 0; site->operands + i < call->arrays; i++) {
        Phrase word = word_at(call->routine->old_scalars, i);
        char *letters = strchr(word.text, ':');
        if (letters) *letters++ = 0;
        if (strcmp(word.text, name) != 0) continue;
        double value;
        if (known_constant(site->operands[i], &value) && value >= 0 &&
            value < (letters ? (double)strlen(letters) : 128))
            return letters ? letters[(int)value] : (int)value;
        site_refuse(site, TN_ERROR_FORMAT, "operand %d is no constant that `%s` can be", i, name);
    }
    return otherwise;
}

static Values refuse_call(const LapackCall *call, const char *why) {
    site_refuse(call->site, TN_ERROR_UNSUPPORTED, "%s", why);
    return FAILED_VALUES;
}

static Values bind_arrays(const LapackCall *call, Op op) {
    return bind_all(&op, call->routine->array_count, call->arrays);
}

/* The position, from 1, of each matrix's first diagonal element that is `marked`, or 0. */
static tn_value first_marked(tn_value marked) {
    tn_value diagonal = tn_diagonal(marked, 0);
    if (!value_object(diagonal)) return diagonal;
    int axis = tn_rank(diagonal) - 1;
    tn_value positions = op_iota(TN_I32, tn_dims_of(diagonal), axis), none = op_full_like(positions, INT32_MAX);
    tn_value first = op_reduce(PRIM_MIN, op_select(diagonal, positions, none), TN_AXES(axis));
    return op_select(op_binary(PRIM_EQ, first, op_full_like(first, INT32_MAX)), op_full_like(first, 0),
                     op_binary(PRIM_ADD, first, op_full_like(first, 1)));
}

static tn_value from_one(tn_value indices) { return op_binary(PRIM_ADD, indices, op_full_like(indices, 1)); }

static Values potrf(const LapackCall *call) {
    bool lower = option(call, "uplo", 0) == 'L';
    tn_value factor = values_at(bind_arrays(call, (Op){.prim = PRIM_CHOLESKY, .lower = lower}), 0);
    if (!value_object(factor)) return FAILED_VALUES;
    tn_value is_written = places(lower ? PRIM_GE : PRIM_LE, factor);
    return VALUES(op_select(is_written, factor, call->arrays[0]), first_marked(op_binary(PRIM_NE, factor, factor)));
}

static Values getrf(const LapackCall *call) {
    Values parts = bind_arrays(call, (Op){.prim = PRIM_LU});
    if (!parts.at) return parts;
    return VALUES(parts.at[0], from_one(parts.at[1]),
                  first_marked(op_binary(PRIM_EQ, parts.at[0], op_full_like(parts.at[0], 0))));
}

/* Older exports have a factor for the right-hand side, before the arrays or after them. */
static Values trsm(const LapackCall *call) {
    tn_value right = call->arrays[1];
    if (call->site->count > 2)
        right = op_binary(PRIM_MUL, right, op_fill(call->arrays[call->is_old ? -1 : 2], tn_dims_of(right)));
    int64_t transpose = option(call, "trans_x", 0);
    Op op = {.prim = PRIM_TRIANGULAR_SOLVE};
    op.solve.left = option(call, "side", 0) == 'L';
    op.solve.lower = option(call, "uplo", 0) == 'L';
    op.solve.unit_diagonal = option(call, "diag", 0) == 'U';
    op.solve.transpose = transpose == 'N' ? SOLVE_PLAIN : transpose == 'T' ? SOLVE_TRANSPOSED : SOLVE_ADJOINT;
    return VALUES(BIND(&op, call->arrays[0], right));
}

/* JAX reads none of the factors. */
static Values gtsv(const LapackCall *call) {
    return VALUES(ABSENT, ABSENT, ABSENT, values_at(bind_arrays(call, (Op){.prim = PRIM_TRIDIAGONAL_SOLVE}), 0));
}

static Values perturbed_gtsv(const LapackCall *call) {
    return bind_arrays(call, (Op){.prim = PRIM_TRIDIAGONAL_SOLVE, .perturbed = true});
}

static Values geqrf(const LapackCall *call) { return bind_arrays(call, (Op){.prim = PRIM_QR_REFLECTORS}); }

static tn_value pivot_freely(tn_value args, void *data) {
    (void)data;
    return tn_qr_reflectors(tn_at(args, 0), true);
}

static tn_value take_columns(tn_value a, tn_value order) { return tn_take_along_axis(a, as_row(order), -1); }

/* The columns that are held come first. The others follow as pivoting orders what the held ones leave of them. */
static tn_value pivot_after_held(tn_value args, void *data) {
    (void)data;
    tn_value is_free = tn_not(tn_at(args, 1)), order = tn_argsort(is_free, -1), a = take_columns(tn_at(args, 0), order);
    is_free = tn_take_along_axis(is_free, order, -1);
    tn_value held = tn_qr_reflectors(tn_where(as_row(is_free), tn_int(0), a), false);
    tn_value rest = tn_apply_reflectors(tn_at(held, 0), tn_at(held, 1), a, true);
    tn_value is_held_row = as_column(resize_end(tn_not(is_free), -1, row_count(a)));
    rest = tn_where(tn_and(as_row(is_free), tn_not(is_held_row)), rest, tn_int(0));
    tn_value turns = tn_argsort(tn_at(tn_qr_reflectors(rest, true), 2), -1);
    tn_value pivots = tn_argsort(tn_where(is_free, turns, tn_int(-1)), -1);
    tn_value parts = tn_qr_reflectors(take_columns(a, pivots), false);
    return TN_LIST(tn_at(parts, 0), tn_at(parts, 1), tn_take_along_axis(order, pivots, -1));
}

/* The second operand marks the columns to hold. JAX passes zeros, but outside jit they are an argument. */
static Values geqp3(const LapackCall *call) {
    double mark;
    tn_value marks = call->arrays[1], args = TN_LIST(call->arrays[0], op_convert(marks, TN_BOOL));
    bool holds_none = !tn_size(call->arrays[0]) || (known_constant(marks, &mark) && mark == 0);
    Values parts =
        values_of("geqp3", holds_none ? pivot_freely(args, NULL)
                                      : tn_cond(tn_any(marks, ints_range(0, (int)max_of(tn_rank(marks), 0))),
                                                tn_fn(pivot_after_held, NULL), tn_fn(pivot_freely, NULL), args));
    return parts.at ? VALUES(parts.at[0], from_one(parts.at[2]), parts.at[1]) : parts;
}

static Values orgqr(const LapackCall *call) {
    return VALUES(tn_householder_product(call->arrays[0], call->arrays[1], tn_dim(call->arrays[0], -1)));
}

/* C Q is the adjoint of Q' C'. */
static Values ormqr(const LapackCall *call) {
    bool left = option(call, "left", 0), conjugates = option(call, "transpose", 0);
    tn_value c = left ? call->arrays[2] : adjoint(call->arrays[2]);
    c = tn_apply_reflectors(call->arrays[0], call->arrays[1], c, conjugates == left);
    return VALUES(left ? c : adjoint(c));
}

static Values gehrd(const LapackCall *call) {
    if (!call->is_old && (option(call, "low", 0) != 1 || option(call, "high", 0) != tn_dim(call->arrays[0], -1)))
        return refuse_call(call, "`low` and `high` must span the whole matrix");
    return bind_arrays(call, (Op){.prim = PRIM_HESSENBERG_REFLECTORS});
}

/* LAPACK reduces an upper triangle as it would the lower one of the matrix read backwards. */
static Values sytrd(const LapackCall *call) {
    bool lower = option(call, "uplo", 0) == 'L';
    tn_value a = lower ? call->arrays[0] : tn_flip(call->arrays[0], TN_AXES(-2, -1));
    Values parts = bind_all(&(Op){.prim = PRIM_TRIDIAGONAL_REFLECTORS}, 1, &a);
    if (!parts.at) return parts;
    Values results =
        VALUES(parts.at[0], tn_real(tn_diagonal(parts.at[0], 0)), tn_real(tn_diagonal(parts.at[0], -1)), parts.at[1]);
    for (int i = 0; !lower && i < results.count; i++)
        results.at[i] = tn_flip(results.at[i], i ? TN_AXES(-1) : TN_AXES(-2, -1));
    return results;
}

static Values syevd(const LapackCall *call) {
    tn_value a = option(call, "uplo", 0) == 'L' ? call->arrays[0] : adjoint(call->arrays[0]);
    Values parts = bind_all(&(Op){.prim = PRIM_EIGH, .spectrum = {option(call, "mode", 'V') == 'V'}}, 1, &a);
    return parts.at ? VALUES(parts.count > 1 ? parts.at[1] : ABSENT, parts.at[0]) : parts;
}

static Values gesdd(const LapackCall *call) {
    int64_t mode = option(call, "vectors", 'V') == 'V' ? option(call, "mode", 0) : 'N';
    if (mode != 'A' && mode != 'S' && mode != 'N') return refuse_call(call, "`mode` must be A, S or N");
    Values parts = bind_arrays(call, (Op){.prim = PRIM_SVD, .spectrum = {.vectors = mode != 'N', .full = mode == 'A'}});
    if (!parts.at) return parts;
    return mode == 'N' ? VALUES(ABSENT, parts.at[0]) : VALUES(ABSENT, parts.at[1], parts.at[0], parts.at[2]);
}

/* The real routines give the parts of the eigenvalues apart. */
static Values as_lapack_values(const LapackCall *call, tn_value values) {
    return dtype_is(tn_dtype_of(call->arrays[0]), CLASS_COMPLEX) ? VALUES(values)
                                                                 : VALUES(tn_real(values), tn_imag(values));
}

static Values geev(const LapackCall *call) {
    bool left = option(call, "compute_left", 0) == 'V', right = option(call, "compute_right", 0) == 'V';
    Values parts = bind_arrays(call, (Op){.prim = PRIM_EIG, .spectrum = {.vectors = right, .left_vectors = left}});
    if (!parts.at) return parts;
    return JOIN(as_lapack_values(call, parts.at[0]),
                VALUES(left ? parts.at[1] : ABSENT, right ? parts.at[1 + left] : ABSENT));
}

/* A block of a real Schur form with b above its diagonal and c below has the imaginary parts +-sqrt(-b c). */
static Values gees(const LapackCall *call) {
    if (option(call, "sort", 0) != 'N') return refuse_call(call, "the eigenvalues cannot be sorted");
    Values parts = bind_arrays(call, (Op){.prim = PRIM_SCHUR, .spectrum = {option(call, "mode", 0) == 'V'}});
    if (!parts.at) return parts;
    tn_value t = parts.at[0], z = parts.count > 1 ? parts.at[1] : ABSENT;
    if (dtype_is(tn_dtype_of(t), CLASS_COMPLEX)) return VALUES(t, z, tn_diagonal(t, 0));
    tn_value under = tn_mul(tn_sqrt(tn_abs(tn_tril(t, -1))), tn_sqrt(tn_abs(transposed(t))));
    return VALUES(t, z, tn_diagonal(t, 0), tn_sub(tn_sum(under, TN_AXES(-2)), tn_sum(under, TN_AXES(-1))));
}

static const Routine routines[] = {
    {"potrf", potrf, 1, "uplo:UL - -"},
    {"getrf", getrf, 1, "- - -"},
    {"trsm", trsm, 2, "side:RL uplo:UL trans_x:NTC diag:NU - - - -"},
    {"gtsv", gtsv, 4},
    {"tridiagonal_solve_perturbed", perturbed_gtsv, 4},
    {"geqrf", geqrf, 1, "- - - -"},
    {"geqp3", geqp3, 2},
    {"orgqr ungqr", orgqr, 2, "- - - - -"},
    {"ormqr unmqr", ormqr, 3},
    {"gehrd", gehrd, 1, "- - - - - -"},
    {"sytrd hetrd", sytrd, 1, "- uplo:UL - - -"},
    {"syevd heevd", syevd, 1, "uplo:UL - -"},
    {"gesdd gesvd", gesdd, 1, "mode:SA vectors:NV - - - -"},
    {"geev", geev, 1, "- - compute_left compute_right", {"---0123", "--012"}},
    {"gees", gees, 1, "- - mode sort", {"0231", "0-21"}},
};

static int word_count(const char *words) {
    int count = 1;
    for (; *words; words++) count += *words == ' ';
    return count;
}

/* For a name such as lapack_spotrf_ffi. */
static bool find_routine(const Site *site, Span name, LapackCall *call) {
    *call = (LapackCall){site, .is_old = name.length < 4 || memcmp(name.at + name.length - 4, "_ffi", 4) != 0};
    if (!call->is_old) name.length -= 4;
    if (span_strip(&name, "lapack_") || span_strip(&name, "blas_")) {
        if (!name.length || !strchr("sdcz", *name.at)) return false;
        name = (Span){name.at + 1, name.length - 1};
    } else if (!span_is(name, "tridiagonal_solve_perturbed")) return false;
    for (call->routine = routines; call->routine < routines + COUNT_OF(routines); call->routine++) {
        if (span_choice(name, call->routine->names) < 0) continue;
        if (call->is_old && !call->routine->old_scalars) return false;
        int scalars = call->is_old ? word_count(call->routine->old_scalars) : 0,
            spare = site->count - scalars - call->routine->array_count;
        if (spare && !(spare == 1 && call->routine->rule == trsm && !call->is_old)) return false;
        call->arrays = site->operands + scalars;
        return true;
    }
    return false;
}

bool is_lapack_call(const Site *site, Span target) { return find_routine(site, target, &(LapackCall){0}); }

tn_value import_lapack_call(const Site *site, Span target) {
    LapackCall call;
    int count;
    const Shape **declared = definition_shapes(site->operation->results, &count);
    if (!declared || !find_routine(site, target, &call)) return value_failed();
    Values given = call.routine->rule(&call), results = values_new(count);
    if (site->source->failed) return (tn_value){0};
    if (!values_ok(given) || !results.at) return value_failed();
    const char *positions =
        call.is_old ? call.routine->old_results[dtype_is(tn_dtype_of(call.arrays[0]), CLASS_COMPLEX)] : NULL;
    for (int i = 0; i < count; i++) {
        int place = !positions                                          ? i
                    : i < (int)strlen(positions) && positions[i] != '-' ? positions[i] - '0'
                                                                        : given.count;
        results.at[i] = or_zeros(place < given.count ? given.at[place] : ABSENT, declared[i]);
    }
    return values_list(results);
}
