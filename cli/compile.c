/* tenon compile: writes a program as C source that needs nothing of Tenon. */
#include <stdlib.h>

#include "program.h"

static const Option name_option = {"name", "NAME", "of the C function and of its two files (default: model)"};
static const Option output_option = {"output", "DIR", "the folder for NAME.c and NAME.h (default: .)", 'o'};
static const Option block_option = {"block", "FILE",
                                    "puts the weights there, not in the C, and passes them as one pointer"};
static const Option donate_option = {"donate", "N,...", "the arguments whose buffers may also be passed as outputs"};
static const Option vector_option = {"vector-bytes", "N",
                                     "the widest vectors to write loops for: 16, 32 or 64 (default)"};

/* `positions` has room for two for each argument. */
static ExitCode save(const Invocation *invocation, Program *program, int64_t *positions) {
    enum { WIDEST_VECTOR = 64 };
    const char *name = option_text(invocation, &name_option), *folder = option_text(invocation, &output_option);
    const char *weights = option_text(invocation, &weights_option), *donate = option_text(invocation, &donate_option);
    int64_t *donated = positions + tn_length(program->arguments);
    tn_standalone_options options = {.size = sizeof options, .bake = {0, positions}, .donate = {0, donated}};
    options.weights_block = option_text(invocation, &block_option);
    ExitCode code = option_count(invocation, &vector_option, WIDEST_VECTOR, &options.vector_bytes);
    if (!code && donate) code = program_read_positions(program, &donate_option, donate, donated, &options.donate.count);
    if (!code && weights && !program->is_onnx)
        code = program_load_some(program, weights, positions, &options.bake.count);
    if (code) return code;
    tn_status status = tn_standalone_save_with(folder ? folder : ".", name ? name : "model", program->function,
                                               program->arguments, &options);
    /* The program and its tensors have been checked, which leaves the options. */
    return status == TN_ERROR_ARGUMENT ? complain(EXIT_USAGE, "%s", tn_last_error()) : report(status);
}

static ExitCode compile(const Invocation *invocation) {
    Program program;
    ExitCode code = program_open(invocation, INPUTS_SPECS, &program);
    if (code) return code;
    int64_t *positions = calloc(2 * (size_t)tn_length(program.arguments) + 1, sizeof *positions);
    code = positions ? save(invocation, &program, positions) : complain(EXIT_FAILED, "out of memory");
    free(positions);
    return code;
}

const Command compile_command = {
    .name = "compile",
    .summary = "Write a program as standalone C",
    .operand_names = "PROGRAM.mlir|MODEL.onnx",
    .operand_count = 1,
    .options = {&name_option, &output_option, &weights_option, &block_option, &donate_option, &vector_option,
                &sizes_option, &entry_option},
    .run = compile,
};
