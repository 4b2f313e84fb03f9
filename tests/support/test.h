/* cmocka, with the headers that it needs first. */
#ifndef TENON_TESTS_TEST_H
#define TENON_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A seeded generator for property tests. Any seed will do. */
uint64_t random_bits(uint64_t *seed);
/* From 0 to `limit` - 1. */
int64_t random_below(uint64_t *seed, int64_t limit);
double random_between(uint64_t *seed, double low, double high);

#endif
