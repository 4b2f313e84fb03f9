/* Choosing the instruction set, which takes a process of its own. */
#include <tenon/tenon.h>

#include "support/callbacks.h"

CALLBACK(product) { return tn_matmul(args, tn_swap_axes(args, 0, 1)); }

TEST(the_first_choice_stands) {
    assert_int_equal(tn_set_isa("sse9"), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_set_isa(NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_set_isa("baseline"), TN_OK);
    assert_string_equal(tn_isa(), "baseline");
    assert_in_every_mode(product, NULL, tn_ones(TN_F32, TN_DIMS(40, 50)), tn_full(TN_F32, TN_DIMS(40, 40), 50), 0);
    assert_int_equal(tn_set_isa("baseline"), TN_OK);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        assert_int_equal(tn_set_isa("avx2"), TN_ERROR_ARGUMENT);
#endif
    assert_string_equal(tn_isa(), "baseline");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_choice_stands)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
