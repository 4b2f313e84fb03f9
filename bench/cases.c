/* The work that bench_measure can time. speed.py has NumPy's side of each case under the same name. */
#include "fashion_mnist/model.h"
#include "measure.h"

enum { FEW = 8 };

static tn_value random_tensor(const Case *self, uint64_t seed) {
    tn_ints dims = self->rows ? TN_DIMS(self->rows, self->columns) : TN_DIMS(self->columns);
    return tn_random_uniform(tn_key(seed), self->dtype, dims, -1, 1);
}

static Operands two_tensors(const Case *self) { return (Operands){random_tensor(self, 1), random_tensor(self, 2)}; }

/* ---- The machine ---- */

/* `rows` times `columns` operations for each thread. */
static tn_status run_peak(const Case *self, Operands operands) {
    (void)operands;
    return multiply_add(self->dtype, self->rows * self->columns * tn_threads(), tn_threads());
}

/* Ones, since untouched pages of zeros may all be one page. */
static Operands filled_memory(const Case *self) {
    return (Operands){tn_ones(self->dtype, TN_DIMS(self->rows, self->columns))};
}

static tn_status run_read(const Case *self, Operands operands) {
    const void *bytes;
    tn_status status = tn_data(operands.first, &bytes);
    return status ? status : read_memory(bytes, self->rows * self->columns, tn_threads());
}

/* ---- Eager operations. Freeing the result is part of the work, as it is in NumPy. ---- */

static tn_status check_and_release(tn_value result) {
    tn_status status = tn_check(result);
    tn_release(result);
    return status;
}

static tn_status run_eager(const Case *self, Operands operands) {
    return check_and_release(self->operation(operands.first, operands.second));
}

#define OF_FIRST(name, expression)                                                                                     \
    static tn_value name(tn_value x, tn_value unused) { return (void)unused, expression; }
OF_FIRST(exp_of_first, tn_exp(x))
OF_FIRST(tanh_of_first, tn_tanh(x))
OF_FIRST(softmax_of_first, tn_softmax(x, -1))
OF_FIRST(sum_of_first, tn_sum(x, TN_ALL_AXES))

/* ---- Calls ---- */

static tn_status run_call(const Case *self, Operands operands) {
    (void)self;
    return check_and_release(tn_call((tn_function){operands.first}, operands.second));
}

static const tn_jit_options native = {sizeof native, .backend = TN_BACKEND_NATIVE};

static tn_value add_members(tn_value args, void *unused) {
    (void)unused;
    return tn_add(tn_at(args, 0), tn_at(args, 1));
}

static tn_value two_in_a_list(const Case *self) { return TN_LIST(random_tensor(self, 1), random_tensor(self, 2)); }

static Operands jitted_add(const Case *self) {
    return (Operands){tn_jit(tn_fn(add_members, NULL), &native).handle, two_in_a_list(self)};
}

static _Alignas(64) char workspace[4096];

static Operands compiled_add(const Case *self) {
    tn_executable executable = tn_compile(tn_fn(add_members, NULL), two_in_a_list(self), &native);
    tn_executable_info info = {sizeof info};
    if (tn_executable_info_of(executable, &info) == TN_OK && info.workspace_bytes > sizeof workspace)
        executable.handle = tn_error("the addition needs more workspace than the benchmark has");
    return (Operands){executable.handle};
}

static tn_status run_execute(const Case *self, Operands operands) {
    (void)self;
    static float x[FEW], y[FEW], sum[FEW];
    return tn_execute((tn_executable){operands.first}, (const void *[]){x, y}, (void *[]){sum}, workspace);
}

/* ---- The demo's training step, on made-up images ---- */

static Operands eager_step(const Case *self) {
    static int64_t total_steps = 1000;
    tn_value images = tn_random_bits(tn_key(1), TN_U8, TN_DIMS(self->rows, self->columns, self->columns));
    tn_value labels = tn_random_int(tn_key(2), TN_I32, TN_DIMS(self->rows), 0, 10);
    tn_value args = TN_LIST(model_init(tn_key(3)), TN_GROUP({"images", images}, {"labels", labels}), tn_key(4));
    return (Operands){tn_fn(model_train_step, &total_steps).handle, args};
}

static Operands compiled_step(const Case *self) {
    Operands eager = eager_step(self);
    return (Operands){tn_jit((tn_function){eager.first}, &native).handle, eager.second};
}

const Case cases[] = {
    {"peak_f32", NULL, run_peak, TN_F32, 1 << 15, 1 << 15},
    {"peak_f64", NULL, run_peak, TN_F64, 1 << 15, 1 << 15},
    {"read", filled_memory, run_read, TN_U8, 1 << 15, 1 << 14},
    {"matmul_f32", two_tensors, run_eager, TN_F32, 1024, 1024, tn_matmul},
    {"matmul_f64", two_tensors, run_eager, TN_F64, 1024, 1024, tn_matmul},
    {"matmul_small", two_tensors, run_eager, TN_F32, 100, 100, tn_matmul},
    {"add_few", two_tensors, run_eager, TN_F32, 0, FEW, tn_add},
    {"add", two_tensors, run_eager, TN_F32, 2000, 2000, tn_add},
    {"exp", two_tensors, run_eager, TN_F32, 2000, 2000, exp_of_first},
    {"tanh", two_tensors, run_eager, TN_F32, 2000, 2000, tanh_of_first},
    {"sum", two_tensors, run_eager, TN_F32, 2000, 2000, sum_of_first},
    {"softmax", two_tensors, run_eager, TN_F32, 1000, 1000, softmax_of_first},
    {"call", jitted_add, run_call, TN_F32, 0, FEW},
    {"execute", compiled_add, run_execute, TN_F32, 0, FEW},
    {"step_eager", eager_step, run_call, TN_F32, 64, 28},
    {"step_compiled", compiled_step, run_call, TN_F32, 64, 28},
    {0},
};
