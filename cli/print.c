/* tenon print: reads a program and writes it again, which also checks it. */
#include "program.h"

static ExitCode print(const Invocation *invocation) {
    Program program;
    ExitCode code = program_open(invocation, INPUTS_SPECS, &program);
    return code ? code : print_text(tn_stablehlo_text(program.function, program.arguments));
}

const Command print_command = {
    .name = "print",
    .summary = "Check a program and print it again as StableHLO",
    .operand_names = "PROGRAM.mlir|MODEL.onnx",
    .operand_count = 1,
    .options = {&sizes_option, &entry_option},
    .run = print,
};
