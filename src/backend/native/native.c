#include "backend/native/native.h"

#include <dlfcn.h>
#include <string.h>
#include <time.h>

#include "base/cpu.h"
#include "base/interrupt.h"
#include "base/lock.h"
#include "base/pool.h"
#include "compile/load/cache.h"

typedef struct {
    const tnk_runtime *run;
    tnk_kernel *kernel;
    tnk_strip *strip;
    void *const *arrays;
} Work;

static void run_part(void *context, int64_t part, int worker) {
    const Work *work = context;
    work->kernel(work->arrays, part, part + 1, worker);
}

static void run_strip(void *context, int64_t strip, int worker) {
    const Work *work = context;
    work->strip(work->run, work->arrays, strip, worker);
}

typedef struct {
    char *to;
    const char *from;
    int64_t bytes, part_bytes;
} Copy;

static void copy_part(void *context, int64_t part, int worker) {
    (void)worker;
    const Copy *work = context;
    int64_t start = part * work->part_bytes;
    memcpy(work->to + start, work->from + start, (size_t)min_of(work->part_bytes, work->bytes - start));
}

static void copy(const tnk_runtime *run, void *to, const void *from, int64_t bytes) {
    enum { PARTS = 8 };
    Copy work = {to, from, bytes, round_up(divide_up(bytes, PARTS), BUFFER_ALIGNMENT)};
    tnk_parallel(((const NativeRun *)run)->workers, divide_up(bytes, work.part_bytes), copy_part, &work);
}

static void share(const tnk_runtime *run, tnk_kernel *kernel, void *const *arrays, int64_t parts) {
    const tnk_workers *workers = ((const NativeRun *)run)->workers;
    if (workers) tnk_parallel(workers, parts, run_part, &(Work){.kernel = kernel, .arrays = arrays});
    else kernel(arrays, 0, parts, 0);
}

static void share_strips(const tnk_runtime *run, tnk_strip *strip, void *const *arrays, int64_t count) {
    const NativeRun *native = (const NativeRun *)run;
    tnk_parallel(native->code->seconds ? NULL : native->workers, count, run_strip,
                 &(Work){run, .strip = strip, .arrays = arrays});
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void mark(const tnk_runtime *run, int step) {
    NativeRun *native = (NativeRun *)run;
    double now = seconds_now();
    native->code->seconds[step] += now - native->last_mark;
    native->last_mark = now;
}

static bool run_program(const Program *program, const void *const *inputs, void *const *outputs, void *workspace) {
    const NativeCode *code = (const NativeCode *)program->code;
    const Plan *plan = code->plan;
    NativeRun run = {{(void *const *)inputs, outputs, (void *const *)plan->constants.at, workspace, copy, share,
                      share_strips, native_call, mark, interrupt_poll},
                     code,
                     plan->target.threads > 1 ? pool_workers(plan->target.threads) : NULL,
                     code->seconds ? seconds_now() : 0};
    return code->entry(&run.runtime);
}

static void destroy(Object *object) {
    NativeCode *code = (NativeCode *)object;
    code_pages_free(&code->pages);
    library_close(code->library);
    release(code->plan);
    memory_free(code->seconds);
    memory_free(code);
}

bool native_is_available(const tn_jit_options *options) {
    return image_is_possible(cpu_isa()) || toolchain_is_named(options->compiler) || toolchain_is_installed();
}

Target native_target(const Program *program, const tn_jit_options *options) {
    return (Target){(int)min_of(options->threads ? options->threads : pool_threads(), POOL_MAX_THREADS),
                    isa_info(cpu_isa())->vector_bytes,
                    program->donors,
                    program->captures,
                    interrupt_is_possible(),
                    .is_host = true};
}

static bool load_machine_code(NativeCode *code, const Emitted *emitted) {
    Image image = {0};
    bool loaded = image_assemble(&image, &emitted->module) && code_pages_map(&code->pages, &image, &emitted->module);
    if (loaded) *(void **)&code->entry = code->pages.at + image.functions[emitted->entry].start;
    image_free(&image);
    return loaded;
}

static bool load_printed_c(Program *program, const Emitted *emitted, const tn_jit_options *options) {
    NativeCode *code = (NativeCode *)program->code;
    Toolchain toolchain;
    if (!toolchain_find(&toolchain, options->compiler) ||
        !(code->library = cache_load(&toolchain, emitted, options, &program->from_cache)))
        return false;
    *(void **)&code->entry = dlsym(code->library, "tnk_main");
    return code->entry || fail(TN_ERROR_COMPILER, "the library that %s built has no entry point", toolchain.path);
}

bool native_compile(Program *program, const Graph *graph, const tn_jit_options *options, bool profiles) {
    Target target = native_target(program, options);
    NativeCode *code = object_new(sizeof *code, OBJECT_OTHER, destroy);
    program->code = (Object *)code;
    if (!code || !(code->plan = pipeline_plan(graph, &target)) ||
        (profiles && !(code->seconds = NEW_ARRAY(double, code->plan->all_steps.count))))
        return false;
    Emitted emitted;
    bool loaded = emit_program(&emitted, code->plan, profiles) &&
                  (toolchain_is_named(options->compiler) || !image_is_possible(emitted.module.isa)
                       ? load_printed_c(program, &emitted, options)
                       : load_machine_code(code, &emitted));
    vir_module_free(&emitted.module);
    if (!loaded) return false;
    program->backend = TN_BACKEND_NATIVE;
    program->workspace_bytes = (size_t)code->plan->workspace_bytes;
    program->kernel_count = plan_kernel_count(code->plan);
    program->run = run_program;
    if (!profiles) plan_free_kernels(code->plan);
    return true;
}
