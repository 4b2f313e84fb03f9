/* The table of cases.def, and operands for its cases. */
#ifndef TENON_TESTS_CASES_H
#define TENON_TESTS_CASES_H

#include <stdlib.h>
#include <string.h>

#include "ir/shape.h"
#include "transform/case_parts.h"
#include "value/handle.h"

#define CASE(name, variants, operands, ...)                                                                            \
    static tn_value case_##name(tn_value args, void *data) {                                                           \
        tn_value x = tn_at(args, 0), y = tn_at(args, tn_length(args) > 1), z = tn_at(args, -1);                        \
        int variant = *(int *)data;                                                                                    \
        (void)y, (void)z, (void)variant;                                                                               \
        return __VA_ARGS__;                                                                                            \
    }
#include "transform/cases.def"

typedef struct {
    const char *name;
    tn_callback *callback;
    int variants;
    const char *operands;
} Case;

static const Case cases[] = {
#define CASE(name, variants, operands, ...) {#name, case_##name, variants, operands},
#include "transform/cases.def"
};

static tn_value random_tensor(uint64_t *seed, char kind, tn_ints dims) {
    int64_t count = ints_product(dims) * (kind == 'c' ? 2 : 1);
    double *numbers = SCOPE_ARRAY(double, count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = kind == 'i' ? (double)random_below(seed, 8) - 2
                                 : random_between(seed, kind == 'p' ? 0.2 : -1, kind == 'p' ? 0.8 : 1);
    tn_value tensor = tn_tensor(kind == 'c' ? TN_C128 : TN_F64, dims, numbers);
    return kind == 'i' ? tn_convert(tensor, TN_I32) : tensor;
}

static tn_value random_operands(uint64_t *seed, const char *text) {
    tn_value list = TN_LIST();
    while (*text) {
        char kind = *text++;
        Axes dims = {0};
        while (*text && *text != ' ') axes_add(&dims, strtol(text + (*text == ','), (char **)&text, 10));
        text += *text == ' ';
        list = tn_append(list, random_tensor(seed, kind, axes_ints(&dims)));
    }
    return list;
}

static void ignore_trace(const char *tag, tn_value value, void *data) { (void)tag, (void)value, (void)data; }

#endif
