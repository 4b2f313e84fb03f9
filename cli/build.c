/* tenon build: saves a program, and perhaps its weights, as an executable that run and bench take. */
#include <stdlib.h>

#include "program.h"

static const Option output_option = {"output", "FILE", "where to save it (default: model.tenon)", 'o'};
static const Option donate_option = {"donate", "N,...", "the arguments that a call may overwrite with results"};

/* The program, with its own tensors for the arguments that are none. */
static tn_value call_with_weights(tn_value args, void *data) {
    const Program *program = data;
    tn_value all = program->arguments;
    for (int i = 0; i < tn_length(args); i++)
        if (tn_kind_of(tn_at(args, i)) != TN_KIND_NONE) all = tn_set_at(all, i, tn_at(args, i));
    return tn_call(program->function, all);
}

/* `positions` has room for two for each argument. */
static ExitCode save(const Invocation *invocation, Program *program, int64_t *positions) {
    const char *weights = option_text(invocation, &weights_option), *donate = option_text(invocation, &donate_option);
    const char *path = option_text(invocation, &output_option);
    tn_value arguments = program->arguments;
    int64_t *donated = positions + tn_length(arguments);
    /* The file holds no code, so none need be made. */
    tn_jit_options options = {.size = sizeof options, .backend = TN_BACKEND_INTERPRETER, .donate = {0, donated}};
    int kept = 0;
    ExitCode code =
        donate ? program_read_positions(program, &donate_option, donate, donated, &options.donate.count) : EXIT_OK;
    if (!code && weights && !program->is_onnx) code = program_load_some(program, weights, positions, &kept);
    if (code) return code;
    for (int i = 0; i < kept; i++) arguments = tn_set_at(arguments, (int)positions[i], tn_none());
    for (int i = 0; i < options.donate.count; i++)
        if (tn_kind_of(tn_at(arguments, (int)donated[i])) == TN_KIND_NONE)
            return complain(EXIT_USAGE, "--donate: argument %d is among the weights", (int)donated[i]);
    tn_executable executable = tn_compile(tn_fn(call_with_weights, program), arguments, &options);
    return report(tn_executable_save(path ? path : "model.tenon", executable));
}

static ExitCode build(const Invocation *invocation) {
    Program program;
    ExitCode code = program_open(invocation, INPUTS_SPECS, &program);
    if (code) return code;
    int64_t *positions = calloc(2 * (size_t)tn_length(program.arguments) + 1, sizeof *positions);
    code = positions ? save(invocation, &program, positions) : complain(EXIT_FAILED, "out of memory");
    free(positions);
    return code;
}

const Command build_command = {
    .name = "build",
    .summary = "Save a program and its weights as an executable for run and bench",
    .operand_names = "PROGRAM.mlir|MODEL.onnx",
    .operand_count = 1,
    .options = {&output_option, &weights_option, &donate_option, &sizes_option, &entry_option},
    .run = build,
};
