/* The mock plugin's device, which takes every liberty that PJRT allows and a plugin for the CPU does not. It only
 * queues work, until an event is awaited. So a transfer reads or writes host memory as late as it may, and a failure
 * comes through the events of all that depends on it. It has no layout or kind of memory to guess, and exits with an
 * error if the process ends under its work. */
#include "xla/mock_device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct PJRT_Buffer {
    PJRT_Buffer *real; /* NULL until its work is done, and if that failed */
    bool is_done, is_taken;
    char problem[200];
};

struct PJRT_Event {
    PJRT_Buffer outcome;
};

typedef struct Work Work;
struct Work {
    void (*run)(Work *self);
    Work *next;
    PJRT_Buffer *source, *result;
    void *object; /* an executable, a device, host memory, or what to free */
    size_t size, rank;
    int64_t numbers[32];
    PJRT_Client_BufferFromHostBuffer_Args upload;
    /* Of a run: the operands of each device and then its results, and an event for each device. */
    size_t device_count, input_count, output_count, kept_count;
    PJRT_Buffer **buffers;
    int64_t *kept;
    PJRT_Event *events[64];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Work *first, **end = &first;
static int pending_runs;
static pid_t owner;

#define ARGS(function, ...) (&(function##_Args){function##_Args_STRUCT_SIZE, __VA_ARGS__})
#define REAL(function, ...) mock_real->function(ARGS(function, __VA_ARGS__))

static void *zeroed(size_t count, size_t bytes) {
    void *block = calloc(count + 1, bytes);
    if (!block) abort();
    return block;
}

static void count(int *counter, int step) { __atomic_add_fetch(counter, step, __ATOMIC_RELAXED); }

static PJRT_Buffer *buffer_new(void) { return count(&mock_plugin.live_buffers, 1), zeroed(1, sizeof(PJRT_Buffer)); }

static PJRT_Event *event_new(void) { return count(&mock_plugin.live_events, 1), zeroed(1, sizeof(PJRT_Event)); }

static void enqueue(Work work) {
    Work *queued = memcpy(zeroed(1, sizeof work), &work, sizeof work);
    pthread_mutex_lock(&lock);
    *end = queued;
    end = &queued->next;
    pending_runs += work.device_count > 0;
    pthread_mutex_unlock(&lock);
}

static void drain(void) {
    for (Work *work; (work = first); free(work)) {
        work->run(work);
        first = work->next;
    }
    end = &first;
    pending_runs = 0;
}

/* Takes over the real plugin's error, which may be NULL. */
static void finish(PJRT_Buffer *outcome, PJRT_Error *error) {
    outcome->is_done = true;
    if (!error) return;
    PJRT_Error_Message_Args *text = ARGS(PJRT_Error_Message, .error = error);
    mock_real->PJRT_Error_Message(text);
    snprintf(outcome->problem, sizeof outcome->problem, "%.*s", (int)text->message_size, text->message);
    REAL(PJRT_Error_Destroy, .error = error);
}

static PJRT_Error *await_real(PJRT_Error *error, PJRT_Event *const *event) {
    if (error) return error;
    error = REAL(PJRT_Event_Await, .event = *event);
    REAL(PJRT_Event_Destroy, .event = *event);
    return error;
}

static bool inherits_problem(PJRT_Buffer *outcome, const PJRT_Buffer *source) {
    outcome->is_done = true;
    if (*source->problem) memcpy(outcome->problem, source->problem, sizeof source->problem);
    return *source->problem;
}

static bool takes_fault(bool *fault, PJRT_Buffer *outcome) {
    if (!*fault) return false;
    *fault = false;
    strcpy(outcome->problem, "Out of memory");
    return true;
}

static void pass_on_outcome(Work *work) { inherits_problem(work->result, work->source); }

static PJRT_Error *ready_event(PJRT_Buffer_ReadyEvent_Args *args) {
    args->event = event_new();
    pthread_mutex_lock(&lock);
    bool is_done = args->buffer->is_done;
    if (is_done) inherits_problem(&args->event->outcome, args->buffer);
    pthread_mutex_unlock(&lock);
    if (!is_done) enqueue((Work){pass_on_outcome, .source = args->buffer, .result = &args->event->outcome});
    return NULL;
}

static PJRT_Error *is_ready(PJRT_Event_IsReady_Args *args) {
    pthread_mutex_lock(&lock);
    args->is_ready = args->event->outcome.is_done;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static PJRT_Error *await(PJRT_Event_Await_Args *args) {
    const PJRT_Buffer *outcome = &args->event->outcome;
    pthread_mutex_lock(&lock);
    mock_plugin.waits += !outcome->is_done;
    if (!outcome->is_done) drain();
    pthread_mutex_unlock(&lock);
    return *outcome->problem ? mock_error(outcome->problem, "later") : NULL;
}

static void free_object(Work *work) {
    if (work->source && work->source->real) REAL(PJRT_Buffer_Destroy, .buffer = work->source->real);
    free(work->object);
}

static PJRT_Error *destroy_event(PJRT_Event_Destroy_Args *args) {
    count(&mock_plugin.live_events, -1);
    enqueue((Work){free_object, .object = args->event});
    return NULL;
}

static PJRT_Error *destroy_buffer(PJRT_Buffer_Destroy_Args *args) {
    count(&mock_plugin.live_buffers, -1);
    enqueue((Work){free_object, .source = args->buffer, .object = args->buffer});
    return NULL;
}

static PJRT_Error *is_deleted(PJRT_Buffer_IsDeleted_Args *args) {
    args->is_deleted = args->buffer->is_taken;
    return NULL;
}

static void free_executable(Work *work) { REAL(PJRT_LoadedExecutable_Destroy, .executable = work->object); }

void mock_device_retire(PJRT_LoadedExecutable *executable) { enqueue((Work){free_executable, .object = executable}); }

static PJRT_Error *read_host(Work *work) {
    work->upload.dims = work->numbers;
    work->upload.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall;
    PJRT_Error *error = mock_real->PJRT_Client_BufferFromHostBuffer(&work->upload);
    if (!error) work->result->real = work->upload.buffer;
    return await_real(error, &work->upload.done_with_host_buffer);
}

static void run_upload(Work *work) {
    finish(work->result, work->result->real ? NULL : read_host(work));
    finish(&work->events[0]->outcome, NULL);
}

static PJRT_Error *upload(PJRT_Client_BufferFromHostBuffer_Args *args) {
    if (!args->device || args->memory || args->device_layout)
        return mock_error("Programs take the default memory and layout", "BufferFromHostBuffer");
    Work work = {run_upload, .result = buffer_new(), .upload = *args, .events = {event_new()}};
    work.upload.struct_size = PJRT_Client_BufferFromHostBuffer_Args_STRUCT_SIZE;
    for (size_t axis = 0; axis < args->num_dims; axis++) work.numbers[axis] = args->dims[axis];
    PJRT_Error *error =
        args->host_buffer_semantics == PJRT_HostBufferSemantics_kImmutableOnlyDuringCall ? read_host(&work) : NULL;
    takes_fault(&mock_plugin.fails_upload, work.result);
    count(&mock_plugin.uploads, 1);
    args->buffer = work.result;
    args->done_with_host_buffer = work.events[0];
    enqueue(work);
    return error;
}

static void run_download(Work *work) {
    if (inherits_problem(work->result, work->source)) return;
    PJRT_Buffer_MemoryLayout layout = {
        PJRT_Buffer_MemoryLayout_STRUCT_SIZE, .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
        .tiled = {PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE, NULL, work->numbers, work->rank}};
    PJRT_Buffer_ToHostBuffer_Args *copy = ARGS(PJRT_Buffer_ToHostBuffer, .src = work->source->real,
                                               .host_layout = &layout, .dst = work->object, .dst_size = work->size);
    finish(work->result, await_real(mock_real->PJRT_Buffer_ToHostBuffer(copy), &copy->event));
}

static PJRT_Error *download(PJRT_Buffer_ToHostBuffer_Args *args) {
    const PJRT_Buffer_MemoryLayout *layout = args->host_layout;
    if (!layout || layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled)
        return mock_error("The device has an order of axes of its own", "ToHostBuffer");
    args->event = event_new();
    Work work = {run_download,        .source = args->src,    .result = &args->event->outcome,
                 .object = args->dst, .size = args->dst_size, .rank = layout->tiled.minor_to_major_size};
    for (size_t axis = 0; axis < work.rank; axis++) work.numbers[axis] = layout->tiled.minor_to_major[axis];
    memset(args->dst, 0xAB, args->dst_size);
    count(&mock_plugin.downloads, 1);
    enqueue(work);
    return NULL;
}

static void run_copy(Work *work) {
    if (inherits_problem(work->result, work->source)) return;
    PJRT_Buffer_CopyToDevice_Args *copy =
        ARGS(PJRT_Buffer_CopyToDevice, .buffer = work->source->real, .dst_device = work->object);
    finish(work->result, mock_real->PJRT_Buffer_CopyToDevice(copy));
    work->result->real = copy->dst_buffer;
}

static PJRT_Error *copy_to_device(PJRT_Buffer_CopyToDevice_Args *args) {
    args->dst_buffer = buffer_new();
    enqueue((Work){run_copy, .source = args->buffer, .result = args->dst_buffer, .object = args->dst_device});
    return NULL;
}

/* `real` is laid out as the work's buffers are. */
static PJRT_Error *execute_real(const Work *work, PJRT_Buffer **real) {
    PJRT_Buffer **inputs[64], **outputs[64];
    PJRT_Event *events[64];
    for (size_t device = 0; device < work->device_count; device++) {
        inputs[device] = real + device * (work->input_count + work->output_count);
        outputs[device] = inputs[device] + work->input_count;
    }
    PJRT_ExecuteOptions options = {PJRT_ExecuteOptions_STRUCT_SIZE, .non_donatable_input_indices = work->kept,
                                   .num_non_donatable_input_indices = work->kept_count};
    PJRT_Error *error = REAL(PJRT_LoadedExecutable_Execute, .executable = work->object, .options = &options,
                             .argument_lists = (PJRT_Buffer *const *const *)inputs, .num_devices = work->device_count,
                             .num_args = work->input_count, .output_lists = outputs, .device_complete_events = events);
    for (size_t device = 0; device < work->device_count; device++) error = await_real(error, &events[device]);
    return error;
}

static void note_donation(PJRT_Buffer *input) {
    PJRT_Buffer_IsDeleted_Args *asked = ARGS(PJRT_Buffer_IsDeleted, .buffer = input->real);
    if (!input->real || input->is_taken || mock_real->PJRT_Buffer_IsDeleted(asked) || !asked->is_deleted) return;
    input->is_taken = true;
    mock_plugin.donations++;
}

static void run_execute(Work *work) {
    size_t row = work->input_count + work->output_count, total = work->device_count * row;
    PJRT_Buffer **real = zeroed(total, sizeof(PJRT_Buffer *)), *outcome = &work->events[0]->outcome;
    for (size_t i = 0; i < total; i++)
        if (i % row < work->input_count && !inherits_problem(outcome, work->buffers[i]))
            real[i] = work->buffers[i]->real;
    finish(outcome, *outcome->problem ? NULL : execute_real(work, real));
    for (size_t i = 0; i < total; i++) {
        if (i % row < work->input_count) {
            note_donation(work->buffers[i]);
        } else {
            inherits_problem(work->buffers[i], outcome);
            work->buffers[i]->real = real[i];
        }
    }
    for (size_t device = 1; device < work->device_count; device++)
        inherits_problem(&work->events[device]->outcome, outcome);
    free(real);
    free(work->buffers);
    free(work->kept);
}

static size_t output_count_of(PJRT_LoadedExecutable *loaded) {
    PJRT_LoadedExecutable_GetExecutable_Args *got =
        ARGS(PJRT_LoadedExecutable_GetExecutable, .loaded_executable = loaded);
    mock_real->PJRT_LoadedExecutable_GetExecutable(got);
    PJRT_Executable_NumOutputs_Args *asked = ARGS(PJRT_Executable_NumOutputs, .executable = got->executable);
    mock_real->PJRT_Executable_NumOutputs(asked);
    REAL(PJRT_Executable_Destroy, .executable = got->executable);
    return asked->num_outputs;
}

static PJRT_Error *execute(PJRT_LoadedExecutable_Execute_Args *args) {
    PJRT_Buffer refusal = {0};
    if (takes_fault(&mock_plugin.refuses_run, &refusal)) return mock_error(refusal.problem, "at once");
    Work work = {run_execute,
                 .object = args->executable,
                 .device_count = args->num_devices,
                 .input_count = args->num_args,
                 .output_count = output_count_of(args->executable),
                 .kept_count = args->options->num_non_donatable_input_indices};
    work.kept = zeroed(work.kept_count, sizeof *work.kept);
    for (size_t i = 0; i < work.kept_count; i++) work.kept[i] = args->options->non_donatable_input_indices[i];
    PJRT_Buffer **next = work.buffers =
        zeroed(work.device_count * (work.input_count + work.output_count), sizeof(PJRT_Buffer *));
    for (size_t device = 0; device < work.device_count; device++) {
        for (size_t i = 0; i < work.input_count; i++) *next++ = args->argument_lists[device][i];
        for (size_t i = 0; i < work.output_count; i++) *next++ = args->output_lists[device][i] = buffer_new();
        args->device_complete_events[device] = work.events[device] = event_new();
    }
    if (work.device_count) takes_fault(&mock_plugin.fails_run, &work.events[0]->outcome);
    enqueue(work);
    return NULL;
}

__attribute__((destructor)) static void check_idle(void) {
    if (!pending_runs || getpid() != owner) return;
    fputs("mock plugin: the process ends while the device is at work\n", stderr);
    _exit(1);
}

void mock_device_install(PJRT_Api *api) {
    owner = getpid();
    api->PJRT_Event_IsReady = is_ready;
    api->PJRT_Event_Await = await;
    api->PJRT_Event_Destroy = destroy_event;
    api->PJRT_Buffer_ReadyEvent = ready_event;
    api->PJRT_Buffer_Destroy = destroy_buffer;
    api->PJRT_Buffer_IsDeleted = is_deleted;
    api->PJRT_Buffer_ToHostBuffer = download;
    api->PJRT_Buffer_CopyToDevice = copy_to_device;
    api->PJRT_Client_BufferFromHostBuffer = upload;
    api->PJRT_LoadedExecutable_Execute = execute;
}
