/* Elements of every type as long doubles, coded without the library's conversions, and a way to run one primitive. */
#ifndef TENON_TESTS_ELEMENTS_H
#define TENON_TESTS_ELEMENTS_H

#include "interpret/elementwise_loops.h"

#define FOR_EACH_ISA(isa) for (Isa isa = ISA_BASELINE; (isa) <= cpu_isa(); (isa)++)

typedef struct {
    const char *name;
    int size;
    char kind;                    /* b, i, u, f or c */
    int precision, most_exponent; /* of a float or a complex part: significant bits, and FLT_MAX_EXP's like */
} ElementFormat;

extern const ElementFormat element_formats[TN_C128 + 1];

/* The nearest value that a float type holds, ties to even. */
long double nearest_element(tn_dtype dtype, long double value);
/* Of a complex element, the real part. Storing rounds a float, and needs an integer to be in range. */
long double load_element(tn_dtype dtype, const void *data, int64_t index);
void store_element(tn_dtype dtype, void *data, int64_t index, long double value);
/* Equal with the same sign, or both NaN. */
bool same_element(long double a, long double b);

/* `b` is ignored by a primitive of one operand. */
void run_primitive(Isa isa, Prim prim, tn_dtype from, const void *a, const void *b, tn_dtype to, void *result,
                   int64_t count);

#endif
