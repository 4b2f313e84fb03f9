#include "program.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "onnx.h"

const Option entry_option = {"entry", "NAME", "the function to use (default: main)"};
const Option inputs_option = {"inputs", "FILE", "a checkpoint with a model's inputs by name, or arg0, arg1 and so on"};
const Option sizes_option = {"sizes", "NAME=N,...", "the values of an ONNX model's symbolic sizes, without --inputs"};
const Option weights_option = {"weights", "FILE",
                               "a checkpoint to build in: a model's weights, or some of arg0, arg1..."};
const Option backend_option = {"backend", "NAME", "native, interpreter or xla (default: native)"};
const Option device_option = {"device", "NAME", "where to run; 'tenon devices' lists them (default: cpu)"};
const Option threads_option = {"threads", "N", "how many threads to use (default: all cores)"};

static const char *const backend_names[] = {[TN_BACKEND_DEFAULT] = "default",
                                            [TN_BACKEND_NATIVE] = "native",
                                            [TN_BACKEND_INTERPRETER] = "interpreter",
                                            [TN_BACKEND_XLA] = "xla"};

const char *backend_name(tn_backend backend) { return backend_names[backend]; }

static ExitCode choose_backend(const char *name, tn_backend *backend) {
    for (size_t i = 0; name && i < sizeof backend_names / sizeof *backend_names; i++) {
        *backend = (tn_backend)i;
        if (strcmp(name, backend_names[i]) == 0) return EXIT_OK;
    }
    return name ? complain(EXIT_USAGE, "there is no back end '%s'; choose %s", name, backend_option.help) : EXIT_OK;
}

/* A member's own name, or in a list "PREFIX0" and so on. It belongs to the innermost scope. */
static const char *member_name(tn_value group, const char *prefix, int index) {
    if (tn_kind_of(group) == TN_KIND_NAMED && index < tn_length(group)) return tn_name_at(group, index);
    char name[16];
    snprintf(name, sizeof name, "%s%d", prefix, index);
    const char *kept = tn_static_text_of(tn_static_text(name));
    return kept ? kept : "";
}

static const char *argument_name(tn_value arguments, int index) { return member_name(arguments, "arg", index); }

static const char *shape_text(tn_value tensor) { return tn_format(tn_spec_of(tensor)); }

static bool is_tensor(tn_value list, int index) { return tn_kind_of(tn_at(list, index)) == TN_KIND_TENSOR; }

/* Whether the file's tensors would fit the program's last parameters, with some left before them. */
static bool fits_last_parameters(tn_value file, tn_value specs) {
    int count = 0, total = (int)tn_length(specs);
    while (count < total && tn_has(file, argument_name(specs, count))) count++;
    for (int i = 0; i < count && count < total; i++)
        if (strcmp(shape_text(tn_get(file, argument_name(specs, i))), shape_text(tn_at(specs, total - count + i))) != 0)
            return false;
    return count && count < total;
}

/* Names every tensor that is misshapen, or missing if the file must have all. */
static ExitCode check_inputs(const char *path, tn_value file, tn_value specs, bool needs_all) {
    ExitCode code = EXIT_OK;
    for (int i = 0; i < tn_length(specs); i++) {
        if (!is_tensor(specs, i)) continue;
        const char *name = argument_name(specs, i);
        const char *wanted = shape_text(tn_at(specs, i));
        const char *given = tn_has(file, name) ? shape_text(tn_get(file, name)) : "missing";
        if (strcmp(given, wanted) != 0 && (needs_all || tn_has(file, name)))
            code = complain(EXIT_BAD_FILE, "%s: %s is %s, but the program takes %s", path, name, given, wanted);
    }
    if (code && fits_last_parameters(file, specs))
        complain(code, "the tensors fit the last parameters; if the first are marked jax.const, print the program with "
                       "jax.export, which keeps its constants");
    return code;
}

typedef struct {
    tn_value file, specs;
    int next;
} InputCursor;

static tn_value next_input(const tn_value *spec, void *data) {
    InputCursor *cursor = data;
    while (cursor->next < tn_length(cursor->specs) && !is_tensor(cursor->specs, cursor->next)) cursor->next++;
    const char *name = argument_name(cursor->specs, cursor->next++);
    return tn_has(cursor->file, name) ? tn_get(cursor->file, name) : *spec;
}

/* ml_dtypes saves most of its types as raw bytes, which only a template can name. This is the template of the arguments
 * that the file has, if it lists one of them as a text; else nothing. */
static tn_value template_for_raw_bytes(const char *path, tn_value specs) {
    tn_value contents = tn_checkpoint_contents(tn_checkpoint_open(path, TN_FILE_BY_NAME)), like = tn_group(0, NULL);
    if (tn_length(contents) == 1 && tn_has(contents, "value"))
        contents = TN_GROUP({argument_name(specs, 0), tn_at(contents, 0)});
    bool is_needed = false;
    for (int i = 0; i < tn_length(specs); i++) {
        const char *name = argument_name(specs, i);
        if (!is_tensor(specs, i) || !tn_has(contents, name)) continue;
        is_needed |= tn_kind_of(tn_get(contents, name)) == TN_KIND_STATIC_TEXT;
        like = tn_set(like, name, tn_at(specs, i));
    }
    return is_needed ? like : (tn_value){0};
}

static ExitCode load_inputs(const char *path, tn_value *arguments, bool needs_all, tn_value *file) {
    tn_load_options options = {sizeof options, .flat = true, .copy = true, .allow_extra = true};
    options.like = template_for_raw_bytes(path, *arguments);
    *file = tn_load_with(path, &options);
    if (tn_kind_of(*file) == TN_KIND_TENSOR) *file = TN_GROUP({argument_name(*arguments, 0), *file});
    ExitCode code = report(tn_check(*file));
    if (!code) code = check_inputs(path, *file, *arguments, needs_all);
    if (!code) *arguments = tn_map_leaves(1, arguments, next_input, &(InputCursor){*file, *arguments});
    return code;
}

ExitCode program_load_some(Program *program, const char *path, int64_t *positions, int *count) {
    tn_value file;
    ExitCode code = load_inputs(path, &program->arguments, false, &file);
    for (int i = 0; !code && i < tn_length(program->arguments); i++)
        if (is_tensor(program->arguments, i) && tn_has(file, argument_name(program->arguments, i)))
            positions[(*count)++] = i;
    if (code || *count) return code;
    return complain(EXIT_BAD_FILE, "%s has none of the program's arguments, which are named arg0, arg1 and so on",
                    path);
}

ExitCode program_read_positions(const Program *program, const Option *option, const char *list, int64_t *positions,
                                int *count) {
    for (const char *next = list;;) {
        next += strspn(next, " ");
        size_t digits = strspn(next, "0123456789");
        const char *end = next + digits + strspn(next + digits, " ");
        if (!digits || (*end && *end != ','))
            return complain(EXIT_USAGE, "--%s needs positions such as 0,2, not '%s'", option->name, list);
        long position = strtol(next, NULL, 10);
        if (position >= tn_length(program->arguments))
            return complain(EXIT_USAGE, "--%s: the program takes %d arguments, so it has no argument %ld", option->name,
                            tn_length(program->arguments), position);
        for (int i = 0; i < *count; i++)
            if (positions[i] == position)
                return complain(EXIT_USAGE, "--%s: argument %ld is listed twice", option->name, position);
        positions[(*count)++] = position;
        if (!*end) return EXIT_OK;
        next = end + 1;
    }
}

/* Seeded floats from 0 to 1, so that logarithms stay finite. Integers are zero, since they are often indices. */
static tn_value make_up_input(const tn_value *spec, void *seed) {
    tn_dtype dtype = tn_dtype_of(*spec);
    if (!is_inexact(dtype)) return tn_zeros(dtype, tn_dims_of(*spec));
    return tn_convert(tn_random_uniform(tn_key(++*(uint64_t *)seed), TN_F32, tn_dims_of(*spec), 0, 1), dtype);
}

double milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* It starts with the length of its header in 8 bytes, so it has zeros where no text does. */
static bool is_saved_executable(const char *path) {
    char start[8];
    return read_start(path, start, sizeof start) && memcmp(start + 4, "\0\0\0\0", 4) == 0;
}

/* A flat group, as `tenon build` makes them, stays as it is, so that the tensors keep their numbers or names. */
static tn_value flattened(tn_value value) {
    bool is_flat = tn_kind_of(value) == TN_KIND_LIST || tn_kind_of(value) == TN_KIND_NAMED;
    for (int i = 0; is_flat && i < tn_length(value); i++)
        is_flat = is_tensor(value, i) || tn_kind_of(tn_at(value, i)) == TN_KIND_NONE;
    return is_flat ? value : tn_leaves(value);
}

static tn_value saved_arguments(tn_executable saved, tn_value list) {
    return tn_rebuild(tn_executable_parameters(saved), tn_leaves(list));
}

static tn_value call_saved(tn_value args, void *data) {
    const Program *program = data;
    return tn_leaves(tn_call(tn_executable_function(program->saved), saved_arguments(program->saved, args)));
}

static ExitCode open_saved(const Invocation *invocation, const char *path, Program *program) {
    if (option_text(invocation, &entry_option))
        return complain(EXIT_USAGE, "--entry: %s is a saved executable, which has one function", path);
    /* The commands that have no back end to choose only trace it. */
    tn_jit_options options = program->options;
    if (!command_has_option(invocation->command, &backend_option)) options.backend = TN_BACKEND_INTERPRETER;
    double start = milliseconds_now();
    program->saved = tn_executable_load(path, &options);
    program->load_milliseconds = milliseconds_now() - start;
    program->function = tn_fn(call_saved, program);
    program->arguments = flattened(tn_executable_parameters(program->saved));
    return report(tn_check(program->arguments));
}

static ExitCode open_text(const Invocation *invocation, const char *path, Program *program) {
    tn_stablehlo_options reading = {.size = sizeof reading, .entry = option_text(invocation, &entry_option)};
    program->function = tn_stablehlo_load_with(path, &reading);
    program->arguments = tn_computation_parameters(program->function);
    return report(tn_check(program->arguments));
}

ExitCode program_open(const Invocation *invocation, MissingInputs missing, Program *program) {
    enum { MOST_THREADS = 256 };
    *program = (Program){.options = {.size = sizeof(tn_jit_options)}};
    ExitCode code = choose_backend(option_text(invocation, &backend_option), &program->options.backend);
    if (!code) code = option_count(invocation, &threads_option, MOST_THREADS, &program->options.threads);
    if (code) return code;
    tn_set_threads(program->options.threads);
    const char *device = option_text(invocation, &device_option);
    if (device && (code = report(tn_set_default_device(device)))) return code;

    const char *path = invocation->operands[0], *inputs = option_text(invocation, &inputs_option);
    const char *source = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    if (is_onnx_file(source)) code = onnx_open(invocation, source, missing, program);
    else if (option_text(invocation, &sizes_option)) code = complain(EXIT_USAGE, "--sizes is for ONNX models");
    else code = (is_saved_executable(source) ? open_saved : open_text)(invocation, source, program);
    if (code || (inputs && program->is_onnx)) return code;
    if (inputs) return load_inputs(inputs, &program->arguments, true, &(tn_value){0});
    int count = tn_length(tn_leaves(program->arguments));
    if (count > 0 && missing == INPUTS_REQUIRED)
        return complain(EXIT_USAGE, "%s takes %d arguments; give them with --inputs FILE, named %s and so on", path,
                        count, argument_name(program->arguments, 0));
    if (missing == INPUTS_MADE_UP)
        program->arguments = tn_map_leaves(1, &program->arguments, make_up_input, &(uint64_t){0});
    return report(tn_check(program->arguments));
}

tn_executable program_compile(const Program *program, tn_value *arguments, double *milliseconds) {
    bool is_saved = program->saved.handle.bits != 0;
    *arguments = is_saved ? saved_arguments(program->saved, program->arguments) : program->arguments;
    double start = milliseconds_now();
    tn_executable executable = is_saved ? program->saved : tn_compile(program->function, *arguments, &program->options);
    if (milliseconds) *milliseconds = is_saved ? program->load_milliseconds : milliseconds_now() - start;
    return executable;
}

/* A model learns only as it is traced whether its inputs fit. */
ExitCode program_report(const Program *program, tn_status status) {
    return program->is_onnx && status == TN_ERROR_ARGUMENT ? complain(EXIT_BAD_FILE, "%s", tn_last_error())
                                                           : report(status);
}

ExitCode program_put_results(const Program *program, tn_value results, const char *path) {
    if (tn_check(results)) return program_report(program, tn_check(results));
    if (!program->is_onnx) results = tn_kind_of(results) == TN_KIND_NAMED ? flattened(results) : tn_leaves(results);
    tn_value named = tn_group(0, NULL);
    for (int i = 0; i < tn_length(results); i++)
        named = tn_set(named, member_name(results, "out", i), tn_at(results, i));
    if (path) return report(tn_save_with(path, named, TN_OPTIONS(tn_save_options, .skip_sync = true)));
    for (int i = 0; i < tn_length(named); i++) {
        put_printable(stdout, tn_name_at(named, i));
        printf(" = %s\n", tn_format(tn_at(named, i)));
    }
    return report(tn_check(named));
}
