/* tenon inspect: lists what a checkpoint or an ONNX model holds, or prints one of a checkpoint's tensors. */
#include <inttypes.h>
#include <string.h>

#include "onnx.h"

static const Option tensor_option = {"tensor", "NAME", "prints that tensor's elements"};
static const Option verify_option = {"verify", NULL, "reads every tensor, and so checks the checksums"};

static void print_tensor_line(const char *name, tn_value member) {
    enum { TYPE_COLUMNS = 24 };
    const char *foreign = tn_static_text_of(member);
    int width = put_printable(stdout, foreign ? foreign : tn_format(member));
    printf("%*s ", width < TYPE_COLUMNS ? TYPE_COLUMNS - width : 0, "");
    put_printable(stdout, name);
    puts(foreign ? "  (Tenon has no such type)" : "");
}

/* A long array, such as the vocabulary in a GGUF file, is cut after a comma. */
static void print_value(const char *text) {
    char start[200];
    bool is_long = snprintf(start, sizeof start, "%s", text) >= (int)sizeof start;
    char *comma = is_long && *text == '[' ? strrchr(start, ',') : NULL;
    if (comma) comma[1] = '\0';
    put_printable(stdout, comma ? start : text);
    if (comma) fputs(" ...]", stdout);
}

static void print_metadata(tn_value metadata) {
    for (int i = 0; i < tn_length(metadata); i++) {
        fputs("metadata ", stdout);
        put_printable(stdout, tn_name_at(metadata, i));
        fputs(": ", stdout);
        print_value(tn_static_text_of(tn_at(metadata, i)));
        putchar('\n');
    }
}

static ExitCode inspect(const Invocation *invocation) {
    const char *path = invocation->operands[0], *wanted = option_text(invocation, &tensor_option);
    if (is_onnx_file(path)) return wanted ? complain(EXIT_USAGE, "--tensor is for checkpoints") : onnx_inspect(path);
    tn_checkpoint file = tn_checkpoint_open(path, TN_FILE_BY_NAME);
    if (wanted) {
        tn_value tensor = tn_checkpoint_read(file, wanted);
        return report(tn_check(tensor) ? tn_check(tensor) : tn_print(stdout, tensor));
    }
    tn_value contents = tn_checkpoint_contents(file), metadata = tn_checkpoint_metadata(file);
    tn_status status = tn_check(TN_LIST(contents, metadata));
    uint64_t elements = 0, bytes = 0;
    for (int i = 0; !status && i < tn_length(contents); i++) {
        tn_scope scope = tn_open();
        tn_value member = tn_at(contents, i);
        print_tensor_line(tn_name_at(contents, i), member);
        if (tn_kind_of(member) == TN_KIND_TENSOR) {
            elements += (uint64_t)tn_size(member);
            bytes += (uint64_t)tn_size(member) * tn_dtype_size(tn_dtype_of(member));
            if (option_text(invocation, &verify_option))
                status = tn_check(tn_checkpoint_read(file, tn_name_at(contents, i)));
        }
        tn_close(scope);
    }
    if (status) return report(status);
    print_metadata(metadata);
    printf("%d tensor%s, %" PRIu64 " elements, %" PRIu64 " bytes\n", tn_length(contents),
           tn_length(contents) == 1 ? "" : "s", elements, bytes);
    return EXIT_OK;
}

const Command inspect_command = {
    .name = "inspect",
    .summary = "List the tensors in a checkpoint, or a model's inputs, outputs and operators",
    .operand_names = "FILE",
    .operand_count = 1,
    .options = {&tensor_option, &verify_option},
    .run = inspect,
};
