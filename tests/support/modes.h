/* Runs a callback in every way that Tenon can, and compares values. */
#ifndef TENON_TESTS_MODES_H
#define TENON_TESTS_MODES_H

#include <tenon/tenon.h>

#include "support/test.h"

/* Tensors written in place, such as F32S(TN_DIMS(2), 1, 2). */
#define TENSOR_OF(dtype, type, dims, ...)                                                                              \
    listed_tensor(dtype, dims, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}))
#define F32S(dims, ...) TENSOR_OF(TN_F32, float, dims, __VA_ARGS__)
#define F64S(dims, ...) TENSOR_OF(TN_F64, double, dims, __VA_ARGS__)
#define I32S(dims, ...) TENSOR_OF(TN_I32, int32_t, dims, __VA_ARGS__)
#define U32S(dims, ...) TENSOR_OF(TN_U32, uint32_t, dims, __VA_ARGS__)
#define U64S(dims, ...) TENSOR_OF(TN_U64, uint64_t, dims, __VA_ARGS__)
#define BOOLS(dims, ...) TENSOR_OF(TN_BOOL, bool, dims, __VA_ARGS__)
#define C64S(dims, ...) TENSOR_OF(TN_C64, float, dims, __VA_ARGS__)
tn_value listed_tensor(tn_dtype dtype, tn_ints dims, const void *data, size_t bytes);

typedef enum { MODE_EAGER, MODE_INTERPRETER, MODE_DEFAULT_BACKEND, MODE_COUNT } Mode;
/* The function itself, or jitted for that back end. */
tn_function function_in_mode(tn_function function, Mode mode);

/* The structures, types and sizes are the same. Floats differ by at most `tolerance` times the larger of 1 and the
 * expected magnitude, and NaN matches NaN. Other types are equal. */
#define assert_value(actual, expected, tolerance) check_value(actual, expected, tolerance, "", __FILE__, __LINE__)
/* callback(args, data) gives `expected` in every mode. */
#define assert_in_every_mode(callback, data, args, expected, tolerance)                                                \
    check_every_mode(tn_fn(callback, data), args, expected, tolerance, __FILE__, __LINE__)
#define assert_function_in_every_mode(function, args, expected, tolerance)                                             \
    check_every_mode(function, args, expected, tolerance, __FILE__, __LINE__)
/* The value is an error whose message holds `words`. */
#define assert_refused(value, words) check_refused(value, words, __FILE__, __LINE__)

void check_value(tn_value actual, tn_value expected, double tolerance, const char *context, const char *file, int line);
void check_every_mode(tn_function function, tn_value args, tn_value expected, double tolerance, const char *file,
                      int line);
void check_refused(tn_value value, const char *words, const char *file, int line);

#endif
