/* Compiles a StableHLO module, and answers the host's questions about the result. */
#include "executable.h"

#include <stdlib.h>
#include <tenon/tenon.h>

#include "python.h"
#include "types.h"

static void release(Executable *executable) {
    if (--executable->references) return;
    tn_release(executable->compiled.handle);
    tn_release(executable->function.handle);
    void *blocks[] = {executable->module,     executable->parameters, executable->types, executable->ranks,
                      executable->kind_sizes, executable->memories,   executable->kinds, executable->dims};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) free(blocks[i]);
    free(executable);
}

/* Never NULL for a count of zero. */
static void *new_array(size_t count, size_t item_bytes) { return calloc(count + 1, item_bytes); }

static const char *attribute_of(tn_value declaration, const char *name) {
    tn_value attributes = tn_get(declaration, "attributes");
    return tn_has(attributes, name) ? tn_static_text_of(tn_get(attributes, name)) : NULL;
}

static bool is_donated(tn_value parameter) {
    const char *donor = attribute_of(parameter, "jax.buffer_donor");
    return attribute_of(parameter, "tf.aliasing_output") || (donor && strcmp(donor, "true") == 0);
}

static Error *check_not_tuple(tn_value declaration, bool *is_token) {
    int64_t tensors = tn_static_int_of(tn_get(declaration, "tensors"), 0);
    *is_token = tensors == 0;
    return tensors > 1 ? error_new(CODE_UNIMPLEMENTED, "Tenon supports no tuple as an argument or a result") : NULL;
}

/* Lists the positions of the donated ones among the tensors in `donate`, which has room. */
static Error *read_parameters(Executable *executable, tn_value declarations, int64_t *donate, int *donated_count) {
    executable->parameters = new_array(executable->parameter_count, sizeof *executable->parameters);
    if (!executable->parameters) return error_out_of_memory();
    for (int i = 0, position = 0; i < (int)executable->parameter_count; i++) {
        bool is_token;
        tn_value parameter = tn_at(declarations, i);
        Error *error = check_not_tuple(parameter, &is_token);
        if (error) return error;
        executable->parameters[i] = is_token                ? PARAMETER_TOKEN
                                    : is_donated(parameter) ? PARAMETER_DONATED
                                                            : PARAMETER_PLAIN;
        if (executable->parameters[i] == PARAMETER_DONATED) donate[(*donated_count)++] = position;
        position += !is_token;
    }
    return NULL;
}

static bool make_room_for_outputs(Executable *executable, tn_value specs) {
    size_t count = executable->output_count, axes = 0;
    for (int i = 0; i < tn_length(specs); i++) axes += (size_t)tn_rank(tn_at(specs, i));
    return (executable->types = new_array(count, sizeof *executable->types)) &&
           (executable->ranks = new_array(count, sizeof *executable->ranks)) &&
           (executable->kind_sizes = new_array(count, sizeof *executable->kind_sizes)) &&
           (executable->memories = new_array(count, sizeof *executable->memories)) &&
           (executable->kinds = new_array(count, sizeof *executable->kinds)) &&
           (executable->dims = new_array(axes, sizeof *executable->dims));
}

static Error *read_outputs(Executable *executable, tn_value declarations, tn_value specs) {
    if (!make_room_for_outputs(executable, specs)) return error_out_of_memory();
    int64_t *dims = executable->dims;
    for (int i = 0, position = 0; i < (int)executable->output_count; i++) {
        bool is_token;
        tn_value result = tn_at(declarations, i);
        Error *error = check_not_tuple(result, &is_token);
        if (error) return error;
        const char *kind = attribute_of(result, "mhlo.memory_kind");
        if (!(executable->memories[i] = memory_of_kind(kind)))
            return error_new(CODE_UNIMPLEMENTED, "Tenon has no memory of the kind \"%s\"", kind);
        executable->kinds[i] = executable->memories[i]->kind;
        executable->kind_sizes[i] = strlen(executable->kinds[i]);
        executable->types[i] = TYPE_TOKEN;
        if (is_token) continue;
        tn_value spec = tn_at(specs, position++);
        if ((executable->types[i] = type_of_dtype(tn_dtype_of(spec))) == TYPE_INVALID)
            return error_new(CODE_UNIMPLEMENTED, "Tenon cannot return %s to PJRT", tn_dtype_name(tn_dtype_of(spec)));
        executable->ranks[i] = (size_t)tn_rank(spec);
        for (int axis = 0; axis < tn_rank(spec); axis++) *dims++ = tn_dim(spec, axis);
    }
    return NULL;
}

static Error *read_and_compile(Executable *executable) {
    tn_value signature;
    tn_function program =
        tn_stablehlo_parse_bytes(executable->module, executable->module_size,
                                 TN_OPTIONS(tn_stablehlo_options, .name = "<program>", .signature = &signature));
    Error *error = error_from_tenon(tn_check(program.handle));
    if (error) return error;
    tn_value parameters = tn_get(signature, "parameters"), results = tn_get(signature, "results");
    if (tn_check(parameters) || tn_check(results)) return error_out_of_memory();
    executable->parameter_count = (size_t)tn_length(parameters);
    executable->output_count = (size_t)tn_length(results);
    if ((error = read_outputs(executable, results, tn_computation_result(program)))) return error;

    int64_t *donate = new_array(executable->parameter_count, sizeof *donate);
    int donated_count = 0;
    error = donate ? read_parameters(executable, parameters, donate, &donated_count) : error_out_of_memory();
    if (!error) {
        tn_executable compiled = tn_compile(program, tn_computation_parameters(program),
                                            TN_OPTIONS(tn_jit_options, .donate = tn_ints_from(donated_count, donate)));
        executable->compiled.handle = tn_keep(compiled.handle);
        executable->function.handle = tn_keep(tn_executable_function(compiled).handle);
        error = error_from_tenon(tn_check(executable->function.handle));
    }
    free(donate);
    return error;
}

static Error *executable_new(const char *module, size_t size, Executable **made) {
    Executable *executable = malloc(sizeof *executable);
    if (!executable) return error_out_of_memory();
    *executable = (Executable){.references = 1, .module = new_array(size, 1), .module_size = size};
    if (executable->module && size) memcpy(executable->module, module, size);
    tn_scope scope = tn_open();
    Error *error = executable->module ? read_and_compile(executable) : error_out_of_memory();
    tn_close(scope);
    python_raise_later(); /* in case a loop ran to fold a constant */
    if (error) release(executable);
    else *made = executable;
    return error;
}

typedef struct {
    Header header;
    const char *code;
    size_t size;
    const char *format;
    size_t format_size;
} Program;

/* The options are XLA's flags and the choice of devices, of which there is one. */
struct Client_Compile {
    Header header;
    void *client;
    const Program *program;
    const char *options;
    size_t options_size;
    Executable *executable;
};

Error *executable_compile(struct Client_Compile *args) {
    const Program *program = args->program;
    if (program->format_size != strlen("mlir") || memcmp(program->format, "mlir", program->format_size) != 0)
        return error_new(CODE_UNIMPLEMENTED, "Tenon compiles StableHLO, not programs in the format \"%.*s\"",
                         (int)program->format_size, program->format);
    return executable_new(program->code, program->size, &args->executable);
}

struct Executable_DeserializeAndLoad {
    Header header;
    void *client;
    const char *bytes;
    size_t size;
    Executable *executable;
};

/* Compiling again takes milliseconds, and suits whichever CPU and release does it. */
Error *executable_deserialize(struct Executable_DeserializeAndLoad *args) {
    return executable_new(args->bytes, args->size, &args->executable);
}

Error *executable_serialize(BytesQuery *args) {
    const Executable *executable = args->object;
    return answer_bytes(args, executable->module, executable->module_size);
}

Error *executable_share(PointerQuery *args) {
    ((Executable *)args->object)->references++;
    args->answer = args->object;
    return NULL;
}

Error *executable_destroy(Command *args) {
    if (args->object) release(args->object);
    return NULL;
}

Error *executable_delete(Command *args) {
    ((Executable *)args->object)->is_deleted = true;
    return NULL;
}
Error *executable_is_deleted(BoolQuery *args) { return answer_bool(args, ((Executable *)args->object)->is_deleted); }
Error *executable_name(ListQuery *args) { return answer_text(args, "main"); }
Error *executable_output_count(SizeQuery *args) {
    return answer_size(args, ((Executable *)args->object)->output_count);
}

/* A host would abort on an error, and 0 is what it takes for unknown. */
Error *executable_size(SizeQuery *args) { return answer_size(args, 0); }

Error *executable_output_types(ListQuery *args) {
    const Executable *executable = args->object;
    return answer_list(args, executable->types, executable->output_count);
}

static Error *answer_by_output(NestedQuery *args, const void *at, const size_t *lengths) {
    args->count = ((const Executable *)args->object)->output_count;
    args->at = at;
    args->lengths = lengths;
    return NULL;
}

Error *executable_output_dims(NestedQuery *args) {
    const Executable *executable = args->object;
    return answer_by_output(args, executable->dims, executable->ranks);
}

Error *executable_output_memories(NestedQuery *args) {
    const Executable *executable = args->object;
    return answer_by_output(args, executable->kinds, executable->kind_sizes);
}

struct Executable_GetCompiledMemoryStats {
    Header header;
    const Executable *executable;
    int64_t code, arguments, outputs, aliased, workspace;
    int64_t others[]; /* as many as the host's version has */
};

static int64_t bytes_of(tn_value spec) { return tn_size(spec) * (int64_t)tn_dtype_size(tn_dtype_of(spec)); }

Error *executable_memory_stats(struct Executable_GetCompiledMemoryStats *args) {
    const Executable *executable = args->executable;
    memset(&args->code, 0, args->header.size - offsetof(struct Executable_GetCompiledMemoryStats, code));
    tn_scope scope = tn_open();
    tn_value parameters = tn_executable_parameters(executable->compiled);
    tn_value results = tn_executable_result(executable->compiled);
    for (int i = 0, position = 0; i < (int)executable->parameter_count; i++) {
        int64_t bytes = executable->parameters[i] == PARAMETER_TOKEN ? 0 : bytes_of(tn_at(parameters, position++));
        args->arguments += bytes;
        if (executable->parameters[i] == PARAMETER_DONATED) args->aliased += bytes;
    }
    for (int i = 0; i < tn_length(results); i++) args->outputs += bytes_of(tn_at(results, i));
    tn_executable_info info = {sizeof info};
    Error *error = error_from_tenon(tn_executable_info_of(executable->compiled, &info));
    args->workspace = (int64_t)info.workspace_bytes;
    tn_close(scope);
    return error;
}
