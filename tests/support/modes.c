#include "support/modes.h"

#include <math.h>
#include <string.h>

#include "value/group.h"

tn_value listed_tensor(tn_dtype dtype, tn_ints dims, const void *data, size_t bytes) {
    assert_int_equal(bytes, (size_t)ints_product(dims) * tn_dtype_size(dtype));
    return tn_tensor(dtype, dims, data);
}

tn_function function_in_mode(tn_function function, Mode mode) {
    tn_jit_options options = {sizeof options, mode == MODE_INTERPRETER ? TN_BACKEND_INTERPRETER : TN_BACKEND_DEFAULT};
    return mode == MODE_EAGER ? function : tn_jit(function, &options);
}

static bool numbers_match(double actual, double expected, double tolerance) {
    if (!isfinite(expected)) return isnan(expected) ? isnan(actual) : actual == expected;
    return fabs(actual - expected) <= tolerance * fmax(1, fabs(expected));
}

static bool tensors_match(tn_value actual, tn_value expected, double tolerance) {
    tn_dtype dtype = tn_dtype_of(expected);
    if (tn_dtype_of(actual) != dtype || !ints_equal(tn_dims_of(actual), tn_dims_of(expected))) return false;
    int64_t count = tn_size(expected);
    bool inexact = dtype_is(dtype, CLASS_INEXACT);
    double *got = SCOPE_ARRAY(double, 2 * count), *wanted = SCOPE_ARRAY(double, 2 * count);
    if (tn_read(actual, inexact ? TN_C128 : dtype, got, count) ||
        tn_read(expected, inexact ? TN_C128 : dtype, wanted, count))
        return false;
    if (!inexact) return memcmp(got, wanted, (size_t)count * tn_dtype_size(dtype)) == 0;
    for (int64_t i = 0; i < 2 * count; i++)
        if (!numbers_match(got[i], wanted[i], tolerance)) return false;
    return true;
}

static bool values_match(tn_value actual, tn_value expected, double tolerance) {
    Values got = values_of_leaves(tree_align("compare", actual, expected)), wanted = values_of_leaves(expected);
    bool match = got.at && wanted.at;
    for (int i = 0; match && i < got.count; i++) match = tensors_match(got.at[i], wanted.at[i], tolerance);
    return match;
}

void check_value(tn_value actual, tn_value expected, double tolerance, const char *context, const char *file,
                 int line) {
    tn_scope scope = tn_open();
    bool match = values_match(actual, expected, tolerance);
    if (!match) print_error("%sgot %s\nexpected %s\n", context, tn_format(actual), tn_format(expected));
    tn_close(scope);
    if (!match) _fail(file, line);
}

void check_every_mode(tn_function function, tn_value args, tn_value expected, double tolerance, const char *file,
                      int line) {
    static const char *const names[MODE_COUNT] = {"eager: ", "interpreter: ", "default back end: "};
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_scope scope = tn_open();
        check_value(tn_call(function_in_mode(function, mode), args), expected, tolerance, names[mode], file, line);
        tn_close(scope);
    }
}

void check_refused(tn_value value, const char *words, const char *file, int line) {
    if (tn_check(value) != TN_OK && strstr(tn_last_error(), words)) return;
    print_error("expected an error with \"%s\", but got %s\n", words, tn_format(value));
    _fail(file, line);
}
