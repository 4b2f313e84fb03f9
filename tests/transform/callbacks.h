/* Short ways to write the small callbacks of these tests. */
#ifndef TENON_TESTS_CALLBACKS_H
#define TENON_TESTS_CALLBACKS_H

#include <math.h>

#include "support/modes.h"

#define OPTIONS(type, ...) (&(type){sizeof(type), __VA_ARGS__})
#define FN(callback) tn_fn(callback, NULL)

/* A callback of x, and one whose first two arguments are a and b. */
#define OF_X(name, expression)                                                                                         \
    static tn_value name(tn_value x, void *data) {                                                                     \
        (void)x, (void)data;                                                                                           \
        return expression;                                                                                             \
    }
#define ON_PAIR(name, expression)                                                                                      \
    static tn_value name(tn_value args, void *data) {                                                                  \
        tn_value a = tn_at(args, 0), b = tn_at(args, 1);                                                               \
        (void)a, (void)b, (void)data;                                                                                  \
        return expression;                                                                                             \
    }

static inline tn_value scalar(double value) { return tn_constant(TN_F64, TN_DIMS(), &value); }

#endif
