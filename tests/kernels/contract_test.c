/* The contraction against a naive sum, with each instruction set that this CPU runs. */
#include "support/test.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/kernels.h"
#include "base/pool.h"

typedef struct {
    tnk_element element;
    unsigned flags;
    int counts[TNK_AXIS_KINDS];
    tnk_axis axes[16];
} Problem;

/* Exactly as large as the strides reach, so that a sanitizer sees any access beyond them. */
typedef struct {
    tnk_element element;
    int64_t count, origin;
    char *data;
} Array;

static int axis_count(const Problem *problem) {
    return problem->counts[0] + problem->counts[1] + problem->counts[2] + problem->counts[3];
}

static int64_t *stride_in(tnk_axis *axis, int array) {
    return array == 0 ? &axis->a : array == 1 ? &axis->b : &axis->c;
}

static int kind_of(const Problem *problem, int axis) {
    int kind = 0;
    while (axis >= problem->counts[kind]) axis -= problem->counts[kind++];
    return kind;
}

static bool has_axis(const Problem *problem, int array, int axis) {
    static const int lacks[] = {TNK_N, TNK_M, TNK_K};
    return kind_of(problem, axis) != lacks[array];
}

static double element_at(const Array *array, int64_t offset) {
    offset += array->origin;
    return array->element == TNK_F32 ? ((float *)array->data)[offset] : ((double *)array->data)[offset];
}

static size_t array_bytes(const Array *array) { return array->count * tnk_element_bytes(array->element); }
static void *origin_of(const Array *array) { return array->data + array->origin * tnk_element_bytes(array->element); }
static void *allocate(int64_t bytes) { return aligned_alloc(64, tnk_larger(bytes, 64)); }

static Array random_array(Problem *problem, int which, uint64_t seed) {
    Array array = {.element = problem->element, .count = 1};
    for (int axis = 0; axis < axis_count(problem); axis++) {
        int64_t reach = tnk_larger(problem->axes[axis].size - 1, 0) * *stride_in(&problem->axes[axis], which);
        array.count += llabs(reach);
        if (reach < 0) array.origin -= reach;
    }
    array.data = malloc(array_bytes(&array));
    for (int64_t index = 0; index < array.count; index++) {
        double value = random_between(&seed, -1, 1);
        if (array.element == TNK_F32) ((float *)array.data)[index] = (float)value;
        else ((double *)array.data)[index] = value;
    }
    return array;
}

static void sum_naively(const Problem *problem, int axis, tnk_axis at, const Array operands[2], long double *sums,
                        double *magnitudes) {
    if (axis == axis_count(problem)) {
        long double product = (long double)element_at(&operands[0], at.a) * element_at(&operands[1], at.b);
        sums[at.c] += problem->flags & TNK_SUBTRACT ? -product : product;
        magnitudes[at.c] += fabs((double)product);
        return;
    }
    const tnk_axis *step = &problem->axes[axis];
    if (axis == axis_count(problem) - problem->counts[TNK_K] && !(problem->flags & (TNK_ACCUMULATE | TNK_SUBTRACT)))
        sums[at.c] = 0;
    for (int64_t index = 0; index < step->size; index++, at.a += step->a, at.b += step->b, at.c += step->c)
        sum_naively(problem, axis + 1, at, operands, sums, magnitudes);
}

static Array contract(Problem *problem, const Array operands[2], Isa isa, int threads) {
    tnk_contraction plan;
    assert_true(tnk_contract_plan(&plan, problem->element, problem->axes, problem->counts, threads, problem->flags));
    if (plan.k.total < 2048) assert_true(plan.scratch_bytes <= threads * TNK_MAX_WORKER_BYTES);
    Array c = random_array(problem, 2, 3);
    void *scratch = allocate(plan.scratch_bytes);
    const void *sources[2] = {origin_of(&operands[0]), origin_of(&operands[1])};
    tnk_contract_using(microkernels_for(isa), &plan, sources[0], sources[1], origin_of(&c), scratch,
                       pool_workers(threads));
    free(scratch);
    return c;
}

/* Elements between those of C have no magnitude, so they must be left exactly as they were. */
static void check(Problem problem) {
    Array operands[2] = {random_array(&problem, 0, 1), random_array(&problem, 1, 2)};
    Array before = random_array(&problem, 2, 3);
    long double *sums = calloc(before.count, sizeof *sums);
    double *magnitudes = calloc(before.count, sizeof *magnitudes);
    for (int64_t index = 0; index < before.count; index++) sums[index] = element_at(&before, index - before.origin);
    sum_naively(&problem, 0, (tnk_axis){.c = before.origin}, operands, sums, magnitudes);
    double tolerance = 4 * (problem.element == TNK_F32 ? FLT_EPSILON : DBL_EPSILON);
    for (Isa isa = ISA_BASELINE; isa <= cpu_isa(); isa++) {
        Array c = contract(&problem, operands, isa, 1), again = contract(&problem, operands, isa, 3);
        for (int64_t index = 0; index < c.count; index++) {
            double scale = magnitudes[index] > 0 ? magnitudes[index] + fabs((double)sums[index]) : 0;
            if (!(fabsl(element_at(&c, index - c.origin) - sums[index]) <= tolerance * scale))
                fail_msg("element %ld is %g, not %Lg", (long)index, element_at(&c, index - c.origin), sums[index]);
        }
        assert_true(memcmp(c.data, again.data, array_bytes(&c)) == 0);
        free(c.data);
        free(again.data);
    }
    void *owned[] = {operands[0].data, operands[1].data, before.data, sums, magnitudes};
    for (int index = 0; index < 5; index++) free(owned[index]);
}

/* The axes in a random order, some sliced or reversed, and in the operands some broadcast or overlapping. */
static void choose_strides(Problem *problem, int array, uint64_t *seed) {
    int count = axis_count(problem), order[16] = {0};
    for (int axis = 0; axis < count; axis++) {
        int other = (int)random_below(seed, axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    int64_t stride = 1;
    for (int place = 0; place < count; place++) {
        if (!has_axis(problem, array, order[place])) continue;
        tnk_axis *axis = &problem->axes[order[place]];
        int64_t oddity = random_below(seed, 20);
        if (oddity == 0) stride += 1;
        *stride_in(axis, array) = oddity == 1 ? -stride : array < 2 && oddity < 4 ? oddity - 2 : stride;
        stride *= tnk_larger(axis->size, 1);
    }
}

static void random_strides_and_awkward_sizes(void **state) {
    (void)state;
    static const int64_t sizes[] = {1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 13, 16, 17, 24, 31, 32, 67, 131, 521};
    static const unsigned flags[] = {0, 0, 0, TNK_ACCUMULATE, TNK_SUBTRACT};
    uint64_t seed = 1;
    for (int trial = 0; trial < 1500;) {
        Problem problem = {.element = trial % 2 ? TNK_F64 : TNK_F32, .flags = flags[random_below(&seed, 5)]};
        for (int kind = 0; kind < TNK_AXIS_KINDS; kind++)
            problem.counts[kind] = (kind != TNK_BATCH) + (random_below(&seed, 3) == 0) + (random_below(&seed, 9) == 0);
        double work = 1;
        for (int axis = 0; axis < axis_count(&problem); axis++) {
            int64_t size = random_below(&seed, 200) ? sizes[random_below(&seed, sizeof sizes / sizeof *sizes)] : 0;
            problem.axes[axis].size = size;
            work *= (double)tnk_larger(size, 1);
        }
        if (work > 60000) continue;
        for (int array = 0; array < 3; array++) choose_strides(&problem, array, &seed);
        check(problem);
        trial++;
    }
}

static void matrices_of_many_blocks_and_parts(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{67, 523, 139}, {2099, 11, 37}, {7, 33, 2111},  {1, 67, 4099}, {5, 4201, 35},
                                        {1, 100003, 1}, {97, 2053, 19}, {13, 131, 263}, {128, 37, 40}};
    for (size_t index = 0; index < 4 * sizeof shapes / sizeof *shapes; index++) {
        int64_t m = shapes[index / 4][0], k = shapes[index / 4][1], n = shapes[index / 4][2];
        bool a_transposed = index & 1, b_transposed = index & 2;
        check((Problem){index % 3 ? TNK_F32 : TNK_F64,
                        index % 5 ? 0 : TNK_SUBTRACT,
                        {0, 1, 1, 1},
                        {{m, a_transposed ? 1 : k, 0, n},
                         {n, 0, b_transposed ? k : 1, 1},
                         {k, a_transposed ? m : 1, b_transposed ? 1 : n, 0}}});
    }
}

/* The axes are image, row, column, output channel, window row, window column and input channel. */
static void check_convolution(const tnk_axis axes[7]) {
    Problem forward = {TNK_F32, 0, {0, 3, 1, 3}}, filter_gradient = forward;
    for (int axis = 0; axis < 7; axis++) {
        forward.axes[axis] = axes[axis];
        filter_gradient.axes[6 - axis] = (tnk_axis){axes[axis].size, axes[axis].a, axes[axis].c, axes[axis].b};
    }
    check(forward);
    check(filter_gradient);
}

static void convolutions_in_both_layouts(void **state) {
    (void)state;
    const int64_t images = 13, side = 13, out = 37;
    for (int64_t stride = 1; stride <= 2; stride++) {
        int64_t in = 2 + stride, wide = stride * side + 2, image = wide * wide * in, area = side * side;
        check_convolution((tnk_axis[]){{images, image, 0, area * out},
                                       {side, stride * wide * in, 0, side * out},
                                       {side, stride * in, 0, out},
                                       {out, 0, 1, 1},
                                       {3, wide * in, 3 * in * out},
                                       {3, in, in * out},
                                       {in, 1, out}});
        check_convolution((tnk_axis[]){{images, image, 0, area * out},
                                       {side, stride * wide, 0, side},
                                       {side, stride, 0, 1},
                                       {out, 0, 9 * in, area},
                                       {3, wide, 3},
                                       {3, 1, 1},
                                       {in, wide * wide, 9}});
    }
}

static void an_infinity_in_an_overlapped_vector_counts_once(void **state) {
    (void)state;
    float a[19], b[19], c = 0;
    for (int k = 0; k < 19; k++) a[k] = b[k] = k == 15 ? INFINITY : 1;
    tnk_contraction plan;
    assert_true(tnk_contract_plan(&plan, TNK_F32, &(tnk_axis){19, 1, 1, 0}, (int[]){0, 0, 0, 1}, 1, 0));
    void *scratch = allocate(plan.scratch_bytes);
    tnk_contract(&plan, a, b, &c, scratch, NULL);
    free(scratch);
    assert_true(c == INFINITY);
}

static void nine_axes_of_a_kind_are_refused_unless_they_merge(void **state) {
    (void)state;
    tnk_axis axes[9];
    for (int axis = 0; axis < 9; axis++) axes[axis] = (tnk_axis){2, 1 << axis, 0, 1 << axis};
    tnk_contraction plan;
    assert_true(tnk_contract_plan(&plan, TNK_F32, axes, (int[]){0, 9, 0, 0}, 1, 0));
    for (int axis = 0; axis < 9; axis++) axes[axis].a = 1;
    assert_false(tnk_contract_plan(&plan, TNK_F32, axes, (int[]){0, 9, 0, 0}, 1, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_strides_and_awkward_sizes),
        cmocka_unit_test(matrices_of_many_blocks_and_parts),
        cmocka_unit_test(convolutions_in_both_layouts),
        cmocka_unit_test(an_infinity_in_an_overlapped_vector_counts_once),
        cmocka_unit_test(nine_axes_of_a_kind_are_refused_unless_they_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
