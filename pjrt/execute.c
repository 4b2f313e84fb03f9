/* Runs an executable, on the calling thread and to its end. A hand-over to another thread would cost more than most
 * programs take. */
#include <stdlib.h>
#include <tenon/tenon.h>

#include "buffer.h"
#include "event.h"
#include "executable.h"
#include "python.h"
#include "types.h"

/* A list of up to this many arguments is on the stack. */
enum { FEW_ARGUMENTS = 256 };

typedef struct {
    Header header;
    void *sends, *receives;
    size_t send_count, receive_count;
    int launch_id;
    const int64_t *spared; /* arguments that may not be donated this time */
    size_t spared_count;
} ExecuteOptions;

/* The lists are by device. */
struct LoadedExecutable_Execute {
    Header header;
    Executable *executable;
    const ExecuteOptions *options;
    Buffer *const *const *arguments;
    size_t device_count, argument_count;
    Buffer **const *outputs;
    Event **events; /* may be NULL */
};

static Error *check_call(const struct LoadedExecutable_Execute *args) {
    if (args->executable->is_deleted) return error_new(CODE_INVALID_ARGUMENT, "the executable has been deleted");
    if (args->device_count != 1)
        return error_new(CODE_UNIMPLEMENTED, "Tenon has one device, so it cannot run on %zu", args->device_count);
    if (args->options->send_count || args->options->receive_count)
        return error_new(CODE_UNIMPLEMENTED, "Tenon does not support callbacks through send and recv");
    if (args->argument_count == args->executable->parameter_count) return NULL;
    return error_new(CODE_INVALID_ARGUMENT, "the program takes %zu arguments, but got %zu",
                     args->executable->parameter_count, args->argument_count);
}

static bool is_spared(const ExecuteOptions *options, size_t argument) {
    for (size_t i = 0; i < options->spared_count; i++)
        if (options->spared[i] == (int64_t)argument) return true;
    return false;
}

/* The list of the tensors among arguments that are held. */
static tn_value pass_arguments(const struct LoadedExecutable_Execute *args) {
    tn_value few[FEW_ARGUMENTS];
    tn_value *tensors = args->argument_count <= FEW_ARGUMENTS ? few : malloc(args->argument_count * sizeof *tensors);
    if (!tensors) return tn_error("out of memory for the list of arguments");
    int count = 0;
    for (size_t i = 0; i < args->argument_count; i++) {
        Buffer *buffer = args->arguments[0][i];
        ParameterKind kind = args->executable->parameters[i];
        bool needs_copy = kind == PARAMETER_DONATED && (is_spared(args->options, i) || !buffer_donate(buffer));
        if (kind != PARAMETER_TOKEN) tensors[count++] = needs_copy ? buffer_duplicate(buffer) : buffer->tensor;
    }
    tn_value list = tn_list(count, count ? tensors : NULL);
    if (tensors != few) free(tensors);
    return list;
}

static Error *give_outputs(const Executable *executable, tn_value results, bool are_unfilled, Buffer **outputs) {
    for (int i = 0, position = 0; i < (int)executable->output_count; i++) {
        bool is_token = executable->types[i] == TYPE_TOKEN;
        Error *error =
            buffer_new(is_token ? tn_none() : tn_at(results, position++), executable->memories[i], &outputs[i]);
        if (error) {
            while (i) buffer_free(outputs[--i]);
            return error;
        }
        outputs[i]->is_unfilled = are_unfilled && !is_token;
    }
    return NULL;
}

/* An error from here would reach Python as JAX's own exception. So an interrupted call seems to succeed, and Python
 * then raises KeyboardInterrupt before anything can use its results. */
static Error *run(const struct LoadedExecutable_Execute *args) {
    const Executable *executable = args->executable;
    tn_value results = tn_call(executable->function, pass_arguments(args));
    if (tn_kind_of(results) != TN_KIND_ERROR) return give_outputs(executable, results, false, args->outputs[0]);
    if (python_raise_later())
        return give_outputs(executable, tn_executable_result(executable->compiled), true, args->outputs[0]);
    Error *error = python_take_error();
    return error ? error : error_from_tenon(tn_check(results));
}

Error *execute(struct LoadedExecutable_Execute *args) {
    Error *error = check_call(args);
    size_t held = 0;
    while (!error && held < args->argument_count && !(error = buffer_hold(args->arguments[0][held]))) held++;
    if (!error) {
        tn_scope scope = tn_open();
        error = run(args);
        tn_close(scope);
    }
    while (held) buffer_drop(args->arguments[0][--held]);
    if (!error && args->events) args->events[0] = &event_done;
    return error;
}
