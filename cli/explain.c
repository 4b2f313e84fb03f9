/* tenon explain: shows what the compiler makes of a program. */
#include <string.h>

#include "program.h"

static const Option stage_option = {
    "stage", "NAME",
    "kernels (the default), memory, vectors, c, dot, devices, profile, or a pass's name; 'passes' lists those"};

static ExitCode explain(const Invocation *invocation) {
    const char *stage = option_text(invocation, &stage_option);
    if (!stage) stage = "kernels";
    Program program;
    ExitCode code = program_open(invocation, strcmp(stage, "profile") == 0 ? INPUTS_MADE_UP : INPUTS_SPECS, &program);
    if (code) return code;
    tn_value text = tn_explain(program.function, program.arguments, stage, &program.options);
    /* The arguments have been checked, which leaves the stage's name. */
    return tn_check(text) == TN_ERROR_ARGUMENT ? complain(EXIT_USAGE, "%s", tn_last_error()) : print_text(text);
}

const Command explain_command = {
    .name = "explain",
    .summary = "Show a program's graph, kernels, memory plan, vector IR, C code or profile",
    .operand_names = "PROGRAM.mlir|MODEL.onnx",
    .operand_count = 1,
    .options = {&stage_option, &inputs_option, &threads_option, &sizes_option, &entry_option},
    .run = explain,
};
