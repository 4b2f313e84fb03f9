/* cmocka, with the headers that it needs first. */
#ifndef TENON_TESTS_TEST_H
#define TENON_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The library has a `fail` of its own, so cmocka's gives way. */
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

/* Whether the test runs under qemu-user, which ignores limits on memory, and aborts if the child of a process with
 * threads starts one. */
bool is_emulated(void);

/* A seeded generator for property tests. Any seed will do. */
uint64_t random_bits(uint64_t *seed);
/* From 0 to `limit` - 1. */
int64_t random_below(uint64_t *seed, int64_t limit);
double random_between(uint64_t *seed, double low, double high);

#endif
