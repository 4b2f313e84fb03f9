/* Trains the demo's network on several replicas. Each finds the gradient for its rows of a batch, and all take the same
 * step down the mean of those, so the run is the demo's own, up to rounding. Checkpoints pass between the two. */
#include <string.h>

#ifdef HAS_MPI
#include <tenon/mpi.h>
#endif

#include "fashion_mnist/dataset.h"
#include "fashion_mnist/model.h"
#include "fashion_mnist/training.h"

static const char usage[] = "data_parallel devices [FLAGS]           a replica on each CPU device (TENON_CPU_DEVICES)\n"
                            "mpirun -n N data_parallel mpi [FLAGS]   a replica in each process\n\n"
                            "The flags are the demo's (add --help). The replicas share each --batch equally.\n";

/* From (params, the whole batch, key, rows) to the loss on those rows, with the dropout that they have in the whole. */
static tn_value loss_of_rows(tn_value args, void *unused) {
    (void)unused;
    tn_value params = tn_at(args, 0), batch = tn_at(args, 1), key = tn_at(args, 2), rows = tn_at(args, 3);
    tn_value own = dataset_pick(batch, rows), features = model_features(params, own);
    tn_value mask = model_dropout(key, tn_ones(TN_F32, TN_DIMS(dataset_size(batch), tn_dim(features, 1))));
    return model_loss_of_features(params, tn_mul(features, tn_take(mask, rows, 0)), own);
}

/* As model_train_step. The loss and all the gradients are averaged in one collective. */
static tn_value shared_step(tn_value args, void *total_steps) {
    tn_value state = tn_at(args, 0), batch = tn_at(args, 1), key = model_step_key(state, tn_at(args, 2));
    int64_t share = dataset_size(batch) / tn_replica_count();
    if (dataset_size(batch) % tn_replica_count())
        return tn_error("--batch must be a multiple of the number of replicas");
    tn_value rows = tn_add(tn_mul(tn_replica_id(), tn_int(share)), tn_arange(TN_I32, 0, share, 1));
    tn_function loss_and_grads = tn_value_and_grad(tn_fn(loss_of_rows, NULL));
    tn_value mean = tn_cross_replica_mean(tn_call(loss_and_grads, TN_LIST(tn_get(state, "params"), batch, key, rows)));
    return TN_LIST(model_apply_gradients(state, tn_at(mean, 1), *(int64_t *)total_steps), tn_at(mean, 0));
}

static tn_status prepare_devices(Run *run) {
    if (run->settings.eager) return tn_check(tn_error("replicas on devices are compiled; choose another --backend"));
    tn_jit_options jit = {sizeof jit, .backend = run->settings.backend};
    tn_replicate_options options = {sizeof options, .in_axes = TN_AXES(TN_NOT_MAPPED),
                                    .out_axes = TN_AXES(TN_NOT_MAPPED), .jit = &jit};
    run->train_step = tn_replicate_with(tn_fn(shared_step, &run->total_steps), &options);
    return training_prepare(run);
}

/* Rank 0 alone reads and writes the checkpoint, so the others need not share its disk. */
static tn_status prepare_rank(Run *run) {
#ifdef HAS_MPI
    tn_status status = tn_mpi_join();
#else
    tn_status status = tn_check(tn_error("this was built without MPI; install libopenmpi-dev, and build again"));
#endif
    if (status != TN_OK) return status;
    run->is_silent = tn_item(tn_replica_id()) != 0;
    run->settings.resume &= !run->is_silent;
    run->train_step = training_compiled(run, tn_fn(shared_step, &run->total_steps));
    status = training_prepare(run);
    return status == TN_OK ? tn_update(&run->state, tn_from_replica(run->state, 0)) : status;
}

int main(int count, char **arguments) {
    bool uses_mpi = count > 1 && strcmp(arguments[1], "mpi") == 0;
    if (!uses_mpi && (count < 2 || strcmp(arguments[1], "devices") != 0)) {
        fputs(usage, stderr);
        return 2;
    }
    Run run = {settings_parse(count - 1, arguments + 1)};
    tn_scope scope = tn_open();
    tn_status status = uses_mpi ? prepare_rank(&run) : prepare_devices(&run);
    if (status == TN_OK) status = training_finish(&run);
    if (status == TN_OK) status = tn_leave_replicas();
    if (status != TN_OK) fprintf(stderr, "data_parallel: %s\n", tn_last_error());
    tn_close(scope);
    return status != TN_OK;
}
