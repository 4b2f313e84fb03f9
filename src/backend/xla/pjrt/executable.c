/* Has the plugin compile StableHLO text, and runs what it made. */
#include "backend/xla/pjrt/executable.h"

#include <compile_options.pb-c.h>
#include <pthread.h>
#include <string.h>

#include "backend/xla/pjrt/buffer.h"
#include "interpret/interpret.h"

static int device_of_partition(const XlaExecutable *executable, int partition) {
    return (executable->device + partition) % plugin.devices.count;
}

/* With these on, a maximum can lose a NaN, and a conversion to a narrower type and back can be left out. */
static const char *const flags_turned_off[] = {"xla_cpu_enable_fast_min_max", "xla_gpu_enable_fast_min_max",
                                               "xla_allow_excess_precision"};

/* A device takes at most 14 bytes of it. */
typedef struct {
    uint8_t bytes[256 + 16 * TN_MAX_DEVICES + sizeof(PluginPath)];
    size_t length;
} PackedOptions;

static void pack_options(const XlaExecutable *executable, PackedOptions *packed) {
    int count = executable->partition_count;
    Pjrt__Partition partitions[TN_MAX_DEVICES], *pointers[TN_MAX_DEVICES];
    for (int i = 0; i < count; i++) {
        pjrt__partition__init(pointers[i] = &partitions[i]);
        partitions[i].n_device_ids = 1;
        partitions[i].device_ids = &plugin.ids[device_of_partition(executable, i)];
    }
    Pjrt__Assignment assignment = PJRT__ASSIGNMENT__INIT;
    assignment.replica_count = 1;
    assignment.partition_count = count;
    assignment.n_partitions = (size_t)count;
    assignment.partitions = pointers;
    Pjrt__BuildOptions build = PJRT__BUILD_OPTIONS__INIT;
    build.device_ordinal = -1;
    build.replica_count = 1;
    build.partition_count = count;
    build.use_spmd = count > 1;
    build.assignment = &assignment;
    Pjrt__CompileOptions options = PJRT__COMPILE_OPTIONS__INIT;
    options.build = &build;
    Pjrt__FlagValue off = PJRT__FLAG_VALUE__INIT;
    off.kind_case = PJRT__FLAG_VALUE__KIND_BOOLEAN;
    Pjrt__FlagValue cuda = PJRT__FLAG_VALUE__INIT;
    cuda.kind_case = PJRT__FLAG_VALUE__KIND_TEXT;
    cuda.text = plugin.cuda_folder.text;
    enum { OFF_COUNT = COUNT_OF(flags_turned_off) };
    Pjrt__Flag flags[OFF_COUNT + 1], *flag_pointers[OFF_COUNT + 1];
    for (int i = 0; i < COUNT_OF(flags); i++) {
        pjrt__flag__init(flag_pointers[i] = &flags[i]);
        flags[i].name = (char *)(i < OFF_COUNT ? flags_turned_off[i] : "xla_gpu_cuda_data_dir");
        flags[i].value = i < OFF_COUNT ? &off : &cuda;
    }
    options.n_flags = OFF_COUNT + (*cuda.text != '\0');
    options.flags = flag_pointers;
    packed->length = pjrt__compile_options__pack(&options, packed->bytes);
}

static void destroy(Object *object) {
    PJRT_LoadedExecutable *loaded = ((XlaExecutable *)object)->loaded;
    if (loaded && !plugin_is_inherited()) PJRT_FREE(PJRT_LoadedExecutable_Destroy, .executable = loaded);
    memory_free(object);
}

XlaExecutable *xla_executable_new(const Text *module, int device, int partition_count) {
    if (partition_count > plugin.devices.count) {
        failure_record(TN_ERROR_DEVICE,
                       "xla: the function's tiles need %d devices, and the plugin has %d; use fewer tiles, or on the "
                       "CPU ask for more devices with TENON_CPU_DEVICES or tn_load_plugin_with",
                       partition_count, plugin.devices.count);
        return NULL;
    }
    XlaExecutable *executable = object_new(sizeof *executable, OBJECT_OTHER, destroy);
    if (!executable) return NULL;
    executable->device = device;
    executable->partition_count = partition_count;
    PackedOptions options;
    pack_options(executable, &options);
    PJRT_Client_Compile_Args *compile =
        PJRT_ARGS(PJRT_Client_Compile, .client = plugin.client,
                  .program = PJRT_STRUCT(PJRT_Program, .code = module->bytes, .code_size = module->length,
                                         .format = "mlir", .format_size = strlen("mlir")),
                  .compile_options = (const char *)options.bytes, .compile_options_size = options.length);
    if (!PJRT_CALL("compiling", PJRT_Client_Compile, compile)) {
        release(executable);
        return NULL;
    }
    executable->loaded = compile->executable;
    return executable;
}

typedef struct {
    const XlaExecutable *executable;
    const Graph *graph;
    Arena arena;
    PJRT_Buffer **inputs[TN_MAX_DEVICES], **outputs[TN_MAX_DEVICES]; /* by partition */
    int64_t *kept; /* the arguments that the module would overwrite, but may not */
    size_t kept_count;
} Launch;

static bool list_buffers(Launch *launch, Tensor *const *arguments) {
    for (int partition = 0; partition < launch->executable->partition_count; partition++) {
        int device = device_of_partition(launch->executable, partition);
        launch->inputs[partition] = ARENA_ARRAY(&launch->arena, PJRT_Buffer *, launch->graph->parameters.count);
        launch->outputs[partition] = ARENA_ARRAY(&launch->arena, PJRT_Buffer *, launch->graph->results.count);
        if (!launch->inputs[partition] || !launch->outputs[partition]) return false;
        for (int i = 0; i < launch->graph->parameters.count; i++)
            if (!(launch->inputs[partition][i] = buffer_on(arguments[i], device))) return false;
    }
    return true;
}

static bool is_passed_twice(const Launch *launch, int argument) {
    for (int i = 0; i < launch->graph->parameters.count; i++)
        if (i != argument && launch->inputs[0][i] == launch->inputs[0][argument]) return true;
    return false;
}

static bool settle_donations(Launch *launch, const int *donors, Tensor *const *arguments) {
    if (!(launch->kept = ARENA_ARRAY(&launch->arena, int64_t, launch->graph->results.count))) return false;
    for (int i = 0; i < launch->graph->results.count; i++) {
        int donor = donors[i];
        if (donor < 0) continue;
        if (buffer_can_be_donated(arguments[donor]) && !is_passed_twice(launch, donor))
            buffer_mark_donated(arguments[donor]);
        else launch->kept[launch->kept_count++] = donor;
    }
    return true;
}

static bool start(Launch *launch, Tensor **results) {
    int count = launch->executable->partition_count;
    PJRT_Event *events[TN_MAX_DEVICES];
    PJRT_LoadedExecutable_Execute_Args *execute =
        PJRT_ARGS(PJRT_LoadedExecutable_Execute, .executable = launch->executable->loaded,
                  .options = PJRT_STRUCT(PJRT_ExecuteOptions, .non_donatable_input_indices = launch->kept,
                                         .num_non_donatable_input_indices = launch->kept_count),
                  .argument_lists = (PJRT_Buffer *const *const *)launch->inputs, .num_devices = (size_t)count,
                  .num_args = (size_t)launch->graph->parameters.count, .output_lists = launch->outputs,
                  .device_complete_events = events);
    if (!PJRT_CALL("running", PJRT_LoadedExecutable_Execute, execute)) return false;
    for (int partition = 0; partition < count; partition++) {
        int device = device_of_partition(launch->executable, partition);
        /* A failure reaches the results too. */
        if (count > 1) PJRT_FREE(PJRT_Event_Await, .event = events[partition]);
        plugin_note_work(device, events[partition]);
        for (int i = 0; i < launch->graph->results.count; i++)
            buffer_adopt(results[i], device, launch->outputs[partition][i]);
    }
    return true;
}

static bool launch_in_turn(Launch *launch, Tensor **results) {
    /* Two partitioned programs that reached the devices in different orders would wait for each other for ever. A
     * plugin need not run its queues in the order of the calls, so each also finishes within its turn. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (launch->executable->partition_count == 1) return start(launch, results);
    pthread_mutex_lock(&turn);
    bool succeeded = start(launch, results);
    pthread_mutex_unlock(&turn);
    return succeeded;
}

bool xla_executable_run(const XlaExecutable *executable, const Graph *graph, const int *donors,
                        Tensor *const *arguments, Tensor **results) {
    if (!plugin_ready()) return false;
    Launch launch = {executable, graph};
    int made = 0;
    while (made < graph->results.count &&
           (results[made] = buffer_tensor_new(&graph->results.at[made]->shape, executable->device)))
        made++;
    if (executable->partition_count > 1) donors = NULL;
    bool is_set = made == graph->results.count && list_buffers(&launch, arguments) &&
                  (!donors || settle_donations(&launch, donors, arguments));
    bool ran = is_set && launch_in_turn(&launch, results);
    for (int i = 0; is_set && !ran && donors && i < made; i++)
        if (donors[i] >= 0) buffer_reclaim(arguments[donors[i]]);
    arena_free(&launch.arena);
    if (!ran) release_tensors(made, results);
    return ran;
}
