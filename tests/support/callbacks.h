/* Short ways to write the functions that tests pass to operations. */
#ifndef TENON_TESTS_CALLBACKS_H
#define TENON_TESTS_CALLBACKS_H

#include "support/modes.h"

/* Starts the definition of a tn_callback, in which ARG(i) is an argument. */
#define CALLBACK(name) static tn_value name(__attribute__((unused)) tn_value args, __attribute__((unused)) void *data)
#define ARG(index) tn_at(args, index)
#define FN(callback) tn_fn(callback, NULL)
/* Starts the definition of a cmocka test. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The function that applies `operation` to a list of two. */
tn_function binary_function(tn_value (*operation)(tn_value, tn_value));
/* The function that gives `*value`, as it is at the time of the call. */
tn_function constant_function(tn_value *value);
/* An f32 tensor of 0, 1, 2 and so on. */
tn_value counting_tensor(tn_ints dims);
/* How often `word` is in a static text. */
int count_in_text(tn_value text, const char *word);

#endif
