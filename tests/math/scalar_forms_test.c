/* Generated code mixes the scalar and vector forms of a function, so they must agree to the bit. */
#include "support/test.h"

#include <math.h>

#include "kernels/math/transcendental.h"
#include "support/elements.h"

enum { COUNT = 4096 };

#define DTYPE_f32 TN_F32
#define DTYPE_f64 TN_F64
#define DTYPE_i32 TN_I32
#define DTYPE_u32 TN_U32
#define DTYPE_i64 TN_I64
#define DTYPE_u64 TN_U64

static void fill_randomly(tn_dtype dtype, void *data, uint64_t seed) {
    static const double edges[] = {0,    -0.0,     0.5,      -0.5,      1,  -1, 2.5, 0x1.fffffep-2,
                                   1e30, 0x1p-140, INFINITY, -INFINITY, NAN};
    const ElementFormat *format = &element_formats[dtype];
    for (int index = 0; index < COUNT; index++) {
        long double value =
            index % 2 ? random_between(&seed, -9, 9) : edges[random_below(&seed, sizeof edges / sizeof *edges)];
        if (!format->precision)
            value = (long double)((int64_t)random_bits(&seed) >> (index % 2 ? 57 : 64 - 8 * format->size));
        store_element(dtype, data, index, value);
    }
}

typedef long double ScalarForm(const void *const *sources, int index, LoopOptions settings);

static void compare_forms(Prim prim, tn_dtype dtype, ScalarForm *scalar_form) {
    static uint64_t a[COUNT], b[COUNT], vector_results[COUNT];
    tn_dtype result_dtype = prims[prim].result == RESULT_BOOL ? TN_BOOL : dtype;
    fill_randomly(dtype, a, 1);
    fill_randomly(dtype, b, 2);
    run_primitive(ISA_BASELINE, prim, dtype, a, b, result_dtype, vector_results, COUNT);
    for (int index = 0; index < COUNT; index++) {
        long double scalar =
            scalar_form((const void *[]){a, b}, index, (LoopOptions){.bits = 8 * element_formats[dtype].size});
        if (!same_element(scalar, load_element(result_dtype, vector_results, index)))
            fail_msg("%s %s differs at %Lg", element_formats[dtype].name, prims[prim].name,
                     load_element(dtype, a, index));
    }
}

/* Rows that are C operators have no scalar function to compare. */
#define IF_UNARY(...) __VA_ARGS__
#define IF_BINARY(...) __VA_ARGS__
#define IF_BINARY_OF_WIDTH(...) __VA_ARGS__
#define IF_PREFIX(...)
#define IF_INFIX(...)
#define IF_WRAPPING(...)

#define OPERAND(T, position) ((const tnk_##T *)sources[position])[index]
#define DEFINE(T, id, FORM, function)                                                                                  \
    static long double id##_##T(const void *const *sources, int index, LoopOptions settings) {                         \
        (void)settings;                                                                                                \
        return FORM(T, function);                                                                                      \
    }
#define VECTORS(id, TYPES, FORM, function) IF_##FORM(TYPES(DEFINE, id, FORM, function))
#define SCALARS(...)
#include "interpret/elementwise_loops.def"

static void scalar_forms_give_the_bits_of_vector_forms(void **state) {
    (void)state;
#define COMPARE(T, id) compare_forms(PRIM_##id, DTYPE_##T, id##_##T);
#define VECTORS(id, TYPES, FORM, function) IF_##FORM(TYPES(COMPARE, id))
#define SCALARS(...)
#include "interpret/elementwise_loops.def" // NOLINT(readability-duplicate-include)
}

static void scalar_conversions_give_the_bits_of_vector_forms(void **state) {
    (void)state;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 0x4000) {
        tnk_f32 x = tnk_f32_of_bits((tnk_u32)bits);
        assert_int_equal(tnk_f32_to_i32(x), tnk_f32_to_i32v(tnk_splat_f32v(x))[0]);
        assert_int_equal(tnk_f32_to_bf16(x), tnk_f32_to_bf16v(tnk_splat_f32v(x))[0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalar_forms_give_the_bits_of_vector_forms),
        cmocka_unit_test(scalar_conversions_give_the_bits_of_vector_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
