/* Every random choice derives from the step number, so a run that is resumed from its checkpoint ends with the same
 * bits as an unbroken one. */
#include "training.h"

#include <inttypes.h>
#include <time.h>

#include "dataset.h"
#include "model.h"

enum { INIT_SEED, SHUFFLE_SEED, DROPOUT_SEED };
enum { STEPS_PER_REPORT = 200, TEST_BATCH = 100 };

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

tn_function training_compiled(const Run *run, tn_function function) {
    tn_jit_options options = {sizeof options, .backend = run->settings.backend};
    return run->settings.eager ? function : tn_jit(function, &options);
}

static const char *backend_in_use(const Run *run) {
    tn_jit_stats stats = {sizeof stats};
    if (run->settings.eager || tn_jit_stats_of(run->train_step, &stats) != TN_OK) return "eager";
    return stats.backend == TN_BACKEND_NATIVE ? "native" : stats.backend == TN_BACKEND_XLA ? "xla" : "interpreter";
}

static tn_value checkpoint_of(const Run *run) {
    return tn_set(run->state, "batch", tn_static_int(run->settings.batch));
}

static tn_status read_step(Run *run, tn_value state) {
    return tn_read(tn_get(tn_get(state, "optimizer"), "step"), TN_I64, &run->step, 1);
}

static tn_status resume(Run *run) {
    tn_value saved = checkpoint_of(run);
    tn_status status = tn_restore(run->settings.checkpoint, &saved);
    if (status != TN_OK) return status;
    if (tn_static_int_of(tn_get(saved, "batch"), 0) != run->settings.batch)
        return tn_check(tn_error("the checkpoint was made with another --batch"));
    status = read_step(run, saved);
    if (status == TN_OK && run->step < 0) return tn_check(tn_error("the checkpoint's step number is negative"));
    if (status == TN_OK) printf("resuming after step %" PRId64 "\n", run->step);
    return status == TN_OK ? tn_update(&run->state, tn_remove(saved, "batch")) : status;
}

tn_status training_prepare(Run *run) {
    run->train = dataset_load(run->settings.data, "train");
    run->test = dataset_load(run->settings.data, "t10k");
    run->state = model_init(tn_key(INIT_SEED));
    tn_status status = tn_check(TN_LIST(run->train, run->test, run->state));
    if (status != TN_OK) return status;
    run->steps_per_epoch = dataset_size(run->train) / run->settings.batch;
    if (!run->steps_per_epoch) return tn_check(tn_error("--batch is larger than the training set"));
    run->total_steps = run->settings.epochs * run->steps_per_epoch;
    return run->settings.resume ? resume(run) : TN_OK;
}

/* Takes one step on the next batch of this epoch's order, and adds its loss to `*total_loss`. */
static tn_status take_step(Run *run, tn_value order, double *total_loss) {
    tn_scope scope = tn_open();
    int64_t first = run->step++ % run->steps_per_epoch * run->settings.batch;
    tn_value batch = dataset_pick(run->train, tn_slice_axis(order, first, first + run->settings.batch, 1, 0));
    tn_value result = tn_call(run->train_step, TN_LIST(run->state, batch, tn_key(DROPOUT_SEED)));
    tn_status status = tn_update(&run->state, tn_at(result, 0));
    if (status == TN_OK) *total_loss += tn_item(tn_at(result, 1));
    tn_close(scope);
    return status;
}

static tn_status train_and_report(Run *run, tn_value order, int64_t steps) {
    double start = seconds_now(), total_loss = 0;
    for (int64_t i = 0; i < steps; i++) {
        tn_status status = take_step(run, order, &total_loss);
        if (status != TN_OK) return status;
    }
    if (run->is_silent) return TN_OK;
    printf("epoch %" PRId64 "  step %5" PRId64 "/%" PRId64 "  loss %.4f  %6.0f images/s (%s)\n",
           (run->step - 1) / run->steps_per_epoch + 1, run->step, run->total_steps, total_loss / (double)steps,
           (double)(steps * run->settings.batch) / (seconds_now() - start), backend_in_use(run));
    fflush(stdout);
    return TN_OK;
}

/* Trains to the end of the present epoch, or to `last_step`, and saves a checkpoint. */
static tn_status train_epoch(Run *run, int64_t last_step) {
    tn_scope scope = tn_open();
    int64_t epoch = run->step / run->steps_per_epoch, end = smaller((epoch + 1) * run->steps_per_epoch, last_step);
    tn_value key = tn_key_fold_in(tn_key(SHUFFLE_SEED), tn_int(epoch));
    tn_value order = tn_random_permutation(key, dataset_size(run->train));
    tn_status status = TN_OK;
    while (status == TN_OK && run->step < end)
        status = train_and_report(run, order, smaller(STEPS_PER_REPORT, end - run->step));
    if (status == TN_OK && !run->is_silent) status = tn_save(run->settings.checkpoint, checkpoint_of(run));
    tn_close(scope);
    return status;
}

static tn_status report_accuracy(const Run *run) {
    tn_function count_correct = training_compiled(run, tn_fn(model_count_correct, NULL));
    int64_t size = dataset_size(run->test);
    tn_value correct = tn_int(0);
    for (int64_t first = 0; first < size; first += TEST_BATCH) {
        tn_scope scope = tn_open();
        tn_value batch = dataset_pick(run->test, tn_arange(TN_I32, first, smaller(first + TEST_BATCH, size), 1));
        tn_value count = tn_call(count_correct, TN_LIST(tn_get(run->state, "params"), batch));
        correct = tn_close_with(scope, tn_add(correct, count));
    }
    tn_status status = tn_check(correct);
    if (status == TN_OK) printf("test accuracy %.4f\n", tn_item(correct) / (double)size);
    return status;
}

tn_status training_finish(Run *run) {
    tn_status status = read_step(run, run->state);
    int64_t last_step = smaller(run->total_steps, run->settings.steps);
    double start = seconds_now();
    while (status == TN_OK && run->step < last_step) status = train_epoch(run, last_step);
    if (status != TN_OK || run->is_silent) return status;
    printf("trained for %.1f s; the checkpoint is %s\n", seconds_now() - start, run->settings.checkpoint);
    return report_accuracy(run);
}
