/* One rank of the jobs that jobs.sh starts. It prints what it computes, or its error. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/mpi.h>
#include <tenon/tenon.h>
#include <unistd.h>

static void report(const char *label, tn_value value) {
    if (tn_check(value) == TN_OK) printf("%s %.0f\n", label, tn_item(value));
    else printf("%s: %s\n", label, tn_last_error());
    fflush(stdout);
}

/* Element i of rank r is i * (r + 1). */
static tn_value count_wrong_sums(tn_value args, void *unused) {
    (void)args, (void)unused;
    tn_value counting = tn_arange(TN_I32, 0, 100001, 1);
    tn_value sums = tn_cross_replica_sum(tn_mul(counting, tn_add(tn_replica_id(), tn_int(1))));
    return tn_sum(tn_ne(sums, tn_mul(counting, tn_int(6))), TN_ALL_AXES);
}

static void compute(void) {
    report("wrong", tn_call(tn_jit(tn_fn(count_wrong_sums, NULL), NULL), TN_LIST()));
    tn_value ids = tn_all_gather(tn_reshape(tn_replica_id(), TN_DIMS(1)), 0);
    report("digits", tn_matmul(ids, tn_tensor(TN_I32, TN_DIMS(3), (const int32_t[]){1, 10, 100})));
}

/* The program is read before the thread joins, and each rank runs it as one device of its mesh. */
static int run_shard_map(const char *path) {
    tn_function program = tn_jit(tn_stablehlo_load(path), NULL);
    if (tn_mpi_join() != TN_OK) return 1;
    tn_value counting = tn_arange(TN_I32, 0, 8, 1);
    tn_value moved = tn_at(tn_call(program, tn_reshape(counting, TN_DIMS(4, 2))), 0);
    report("weighted", tn_matmul(tn_reshape(moved, TN_DIMS(8)), counting));
    /* Each rank gives its own part of the operand, so this shows that the four worked as one. */
    tn_value ranks = tn_add(tn_zeros(TN_I32, TN_DIMS(4, 2)), tn_replica_id());
    report("together", tn_sum(tn_at(tn_call(program, ranks), 1), TN_ALL_AXES));
    return 0;
}

/* Ranks 0 and 2 form one communicator, and rank 1 another. */
static int use_own_communicator(void) {
    int rank;
    MPI_Comm half;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    if (tn_mpi_join_with(TN_OPTIONS(tn_mpi_options, .communicator = &half)) != TN_OK) return 1;
    report("half", tn_cross_replica_sum(tn_int(rank)));
    if (tn_leave_replicas() != TN_OK) return 1;
    MPI_Finalize();
    if (tn_mpi_join() != TN_OK) puts(tn_last_error());
    return 0;
}

/* One child only exits. The other first tries to act as the rank, and closes the scope in which that joined. */
static int fork_children(void) {
    tn_scope scope = tn_open();
    if (tn_mpi_join() != TN_OK) return 1;
    for (int meddles = 0; meddles < 2; meddles++) {
        pid_t child = fork();
        if (child == 0 && meddles) {
            report("child", tn_cross_replica_sum(tn_int(1)));
            tn_close(scope);
            if (tn_mpi_join() != TN_OK) puts(tn_last_error());
        }
        if (child == 0) exit(0);
        int status = -1;
        if (waitpid(child, &status, 0) != child || status != 0) return 1;
    }
    compute();
    return 0;
}

static void *join_and_count(void *label) {
    if (tn_mpi_join() == TN_OK) report(label, tn_cross_replica_sum(tn_int(1)));
    else printf("%s: %s\n", (const char *)label, tn_last_error());
    return NULL;
}

static void join_on_another_thread(const char *label) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, join_and_count, (void *)label) == 0) pthread_join(thread, NULL);
}

static int use_threads(int level) {
    MPI_Init_thread(NULL, NULL, level, &(int){0});
    join_on_another_thread("alone");
    join_and_count((void *)"main");
    join_on_another_thread("second");
    return tn_leave_replicas() != TN_OK || MPI_Finalize() != MPI_SUCCESS;
}

int main(int count, char **arguments) {
    if (count < 2) return use_own_communicator();
    if (strcmp(arguments[1], "shard_map") == 0) return run_shard_map(arguments[2]);
    if (strcmp(arguments[1], "fork") == 0) return fork_children();
    if (strcmp(arguments[1], "funneled") == 0) return use_threads(MPI_THREAD_FUNNELED);
    if (strcmp(arguments[1], "serialized") == 0) return use_threads(MPI_THREAD_SERIALIZED);
    if (strcmp(arguments[1], "multiple") == 0) return use_threads(MPI_THREAD_MULTIPLE);
    if (tn_mpi_join() != TN_OK) return 1;
    compute();
    int rank = (int)tn_item(tn_replica_id());
    if (strcmp(arguments[1], "exit") == 0 && rank == 1) exit(0);
    report("last", tn_sum(tn_cross_replica_sum(tn_ones(TN_F32, TN_DIMS(rank == 2 ? 5 : 4))), TN_ALL_AXES));
    return 0;
}
