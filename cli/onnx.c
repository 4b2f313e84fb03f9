#include "onnx.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Writers put the field with the format's version first. Other formats may start so too, but have a name's ending. */
bool is_onnx_file(const char *path) {
    enum { VERSION_KEY = 8 };
    const char *ending = strrchr(path, '.');
    if (ending && !strchr(ending, '/')) return strcasecmp(ending, ".onnx") == 0;
    char start[8];
    return read_start(path, start, sizeof start) && start[0] == VERSION_KEY && memcmp(start + 4, "\0\0\0\0", 4) != 0;
}

/* "batch=1,length=16". A symbol may hold spaces and signs, as in "past + 1". */
static ExitCode read_sizes(const char *list, tn_value *sizes) {
    *sizes = tn_group(0, NULL);
    for (const char *next = list; next && *next;) {
        next += strspn(next, " ");
        size_t length = strcspn(next, "=");
        char *end = NULL;
        long long size = next[length] ? strtoll(next + length + 1, &end, 10) : -1;
        if (size < 0 || end == next + length + 1 || !strchr(",", end[strspn(end, " ")]))
            return complain(EXIT_USAGE, "--sizes needs symbols and sizes such as batch=1,length=16, not '%s'", list);
        while (length && next[length - 1] == ' ') length--;
        char *symbol = strndup(next, length);
        if (!symbol) return complain(EXIT_FAILED, "out of memory");
        *sizes = tn_set(*sizes, symbol, tn_static_int(size));
        free(symbol);
        next = end + strspn(end, " ,");
    }
    return report(tn_check(*sizes));
}

/* In the order of the model's inputs. Whatever else the file has comes after them, for the model to take or refuse. */
static tn_value load_named_inputs(const char *path, tn_value declared) {
    tn_value file = tn_load(path), inputs = tn_group(0, NULL);
    if (tn_kind_of(file) == TN_KIND_TENSOR && tn_length(declared)) return TN_GROUP({tn_name_at(declared, 0), file});
    if (tn_kind_of(file) != TN_KIND_NAMED) return file;
    for (int i = 0; i < tn_length(declared); i++)
        if (tn_has(file, tn_name_at(declared, i)))
            inputs = tn_set(inputs, tn_name_at(declared, i), tn_get(file, tn_name_at(declared, i)));
    for (int i = 0; i < tn_length(file); i++) inputs = tn_set(inputs, tn_name_at(file, i), tn_at(file, i));
    return inputs;
}

static ExitCode choose_arguments(const Invocation *invocation, MissingInputs missing, Program *program) {
    const char *inputs = option_text(invocation, &inputs_option), *list = option_text(invocation, &sizes_option);
    tn_value declared = tn_get(tn_onnx_describe(program->function), "inputs"), sizes;
    if (inputs && list) return complain(EXIT_USAGE, "--inputs sets the sizes, so leave out --sizes");
    if (inputs) return report(tn_check(program->arguments = load_named_inputs(inputs, declared)));
    if (tn_length(declared) > 0 && missing == INPUTS_REQUIRED)
        return complain(EXIT_USAGE, "%s takes %d inputs; give them with --inputs FILE, under their names in the model",
                        invocation->operands[0], tn_length(declared));
    ExitCode code = read_sizes(list, &sizes);
    if (code) return code;
    tn_status status = tn_check(program->arguments = tn_onnx_input_specs(program->function, sizes));
    if (status != TN_ERROR_ARGUMENT) return report(status);
    return complain(EXIT_USAGE, "%s; give sizes with --sizes NAME=N,...", tn_last_error());
}

ExitCode onnx_open(const Invocation *invocation, const char *path, MissingInputs missing, Program *program) {
    if (option_text(invocation, &entry_option)) return complain(EXIT_USAGE, "--entry: an ONNX model has one function");
    const char *weights = option_text(invocation, &weights_option);
    program->is_onnx = true;
    program->function = tn_onnx_load_with(path, TN_OPTIONS(tn_onnx_options, .jit = &program->options));
    if (weights && !tn_check(program->function.handle))
        program->function =
            tn_onnx_with_weights(program->function, tn_load_with(weights, TN_OPTIONS(tn_load_options, .flat = true)));
    ExitCode code = program_report(program, tn_check(program->function.handle));
    if (!code) code = choose_arguments(invocation, missing, program);
    if (code || missing == INPUTS_REQUIRED) return code;
    tn_status status = tn_check(tn_eval_shape(program->function, program->arguments));
    program->is_in_pieces = status == TN_ERROR_TRACE;
    if (!program->is_in_pieces) return program_report(program, status);
    if (command_has_option(invocation->command, &backend_option)) return EXIT_OK;
    return complain(EXIT_UNSUPPORTED, "%s: only run and bench take a model whose sizes depend on its data (%s)", path,
                    tn_last_error());
}

static void print_members(const char *label, tn_value group) {
    enum { VALUE_COLUMNS = 40 };
    for (int i = 0; i < tn_length(group); i++) {
        const char *text = tn_static_text_of(tn_at(group, i));
        printf("%-9s", label);
        int width = put_printable(stdout, tn_name_at(group, i));
        printf("%*s ", width < VALUE_COLUMNS ? VALUE_COLUMNS - width : 0, "");
        put_printable(stdout, text ? text : tn_format(tn_at(group, i)));
        putchar('\n');
    }
}

ExitCode onnx_inspect(const char *path) {
    tn_function model = tn_onnx_load_with(path, TN_OPTIONS(tn_onnx_options, .allow_missing = true));
    tn_value about = tn_onnx_describe(model), weights = tn_onnx_weights(model);
    if (tn_check(TN_LIST(about, weights))) return report(tn_check(TN_LIST(about, weights)));
    print_members("input", tn_get(about, "inputs"));
    print_members("output", tn_get(about, "outputs"));
    print_members("operator", tn_get(about, "operators"));
    print_members("missing", tn_get(about, "missing"));
    print_members("metadata", tn_get(about, "metadata"));
    int64_t elements = 0;
    for (int i = 0; i < tn_length(weights); i++) elements += tn_size(tn_at(weights, i));
    printf("opset %" PRId64 ", %d trainable tensors, %" PRId64 " elements, made by \"",
           tn_static_int_of(tn_get(about, "opset"), 0), tn_length(weights), elements);
    put_printable(stdout, tn_static_text_of(tn_get(about, "producer")));
    puts("\"");
    return EXIT_OK;
}
