/* A tensor with more elements than an int can count, eager and compiled. It is zeros that take no memory, with a few
 * marks on both sides of 2^31. The tests that pass over all of it run only if TENON_TEST_LARGE is set. */
#include <stdlib.h>
#include <sys/mman.h>

#include "support/callbacks.h"
#include "support/checkpoints.h"

#define EDGE ((int64_t)1 << 31)
#define COUNT (EDGE + COLUMNS)
#define ROWS (COUNT / COLUMNS)
#define I8S(dims, ...) TENSOR_OF(TN_I8, int8_t, dims, __VA_ARGS__)
#define I64S(dims, ...) TENSOR_OF(TN_I64, int64_t, dims, __VA_ARGS__)
enum { COLUMNS = 1 << 16 };

static void unmap(void *elements) { munmap(elements, COUNT); }

static tn_value marked_zeros(void) {
    int8_t *elements = mmap(NULL, COUNT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(elements != MAP_FAILED);
    madvise(elements, COUNT, MADV_HUGEPAGE);
    elements[1] = 1;
    elements[EDGE - 1] = 2;
    elements[EDGE] = 4;
    elements[EDGE + 5] = 16;
    elements[COUNT - 1] = 8;
    return tn_borrow(TN_I8, TN_DIMS(COUNT), elements, unmap, elements);
}

static tn_value marks_of(tn_value x) {
    return tn_take(tn_reshape(x, TN_DIMS(-1)), I64S(TN_DIMS(6), 0, 1, EDGE - 1, EDGE, EDGE + 5, COUNT - 1), 0);
}

static tn_value as_matrix(tn_value x) { return tn_reshape(x, TN_DIMS(ROWS, COLUMNS)); }

static void skip_unless_asked(void) {
    if (!getenv("TENON_TEST_LARGE")) skip();
}

static void check_eager_and_compiled(tn_callback *callback, tn_value (*summary)(tn_value), tn_value expected) {
    for (int compiled = 0; compiled < 2; compiled++) {
        tn_scope scope = tn_open();
        tn_function function = compiled ? tn_jit(FN(callback), NULL) : FN(callback);
        tn_value result = tn_call(function, marked_zeros());
        assert_value(summary ? summary(result) : result, expected, 0);
        tn_close(scope);
    }
}

CALLBACK(parts) {
    return TN_LIST(marks_of(args), tn_slice_axis(args, EDGE - 1, EDGE + 2, 1, 0),
                   tn_slice_axis(args, 1, COUNT, EDGE - 1, 0),
                   tn_dynamic_slice(args, I64S(TN_DIMS(1), EDGE + 4), TN_DIMS(2)),
                   tn_slice_axis(tn_take(as_matrix(args), I32S(TN_DIMS(), ROWS - 1), 0), 0, 6, 5, 0));
}

TEST(slices_and_gathers) {
    check_eager_and_compiled(parts, NULL,
                             TN_LIST(I8S(TN_DIMS(6), 0, 1, 2, 4, 16, 8), I8S(TN_DIMS(3), 2, 4, 0),
                                     I8S(TN_DIMS(2), 1, 4), I8S(TN_DIMS(2), 0, 16), I8S(TN_DIMS(2), 4, 16)));
}

CALLBACK(maxima) {
    tn_value of_rows = tn_reduce_max(as_matrix(args), TN_AXES(1));
    tn_value of_columns = tn_reduce_max(as_matrix(args), TN_AXES(0));
    return TN_LIST(tn_reduce_max(args, TN_ALL_AXES), tn_slice_axis(of_rows, ROWS - 3, ROWS, 1, 0),
                   tn_slice_axis(of_columns, 0, 3, 1, 0));
}

TEST(reductions) {
    skip_unless_asked();
    check_eager_and_compiled(maxima, NULL,
                             TN_LIST(I8S(TN_DIMS(), 16), I8S(TN_DIMS(3), 0, 2, 16), I8S(TN_DIMS(3), 4, 1, 0)));
}

CALLBACK(position_of_largest) { return tn_argmax(args, 0); }

TEST(argmax_gives_a_wide_index) {
    skip_unless_asked();
    check_eager_and_compiled(position_of_largest, NULL, I64S(TN_DIMS(), EDGE + 5));
}

CALLBACK(negated) { return tn_neg(args); }
CALLBACK(with_row_added) { return tn_add(as_matrix(args), tn_ones(TN_I8, TN_DIMS(COLUMNS))); }

TEST(elementwise) {
    skip_unless_asked();
    check_eager_and_compiled(negated, marks_of, I8S(TN_DIMS(6), 0, -1, -2, -4, -16, -8));
    check_eager_and_compiled(with_row_added, marks_of, I8S(TN_DIMS(6), 1, 2, 3, 5, 17, 9));
}

TEST(saving_and_loading) {
    skip_unless_asked();
    static const char *const names[] = {"a.safetensors", "b.npy", "c.npz", "d"};
    tn_save_options options = {sizeof options, .skip_sync = true};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        tn_scope scope = tn_open();
        assert_ok(tn_save_with(names[i], marked_zeros(), &options));
        assert_value(marks_of(tn_load(names[i])), I8S(TN_DIMS(6), 0, 1, 2, 4, 16, 8), 0);
        assert_value(tn_checkpoint_read_slice(tn_checkpoint_open(names[i], TN_FILE_BY_NAME), "value", TN_INTS(EDGE + 4),
                                              TN_INTS(EDGE + 6)),
                     I8S(TN_DIMS(2), 0, 16), 0);
        tn_close(scope);
        empty_scratch_folder();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(slices_and_gathers),        in_scratch_folder(reductions),
        in_scratch_folder(argmax_gives_a_wide_index), in_scratch_folder(elementwise),
        in_scratch_folder(saving_and_loading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
