/* tenon run: compiles a program and calls it once. */
#include "program.h"

static const Option outputs_option = {"outputs", "FILE",
                                      "saves the results by name, or as out0, out1 and so on (default: prints them)"};

static ExitCode run(const Invocation *invocation) {
    Program program;
    ExitCode code = program_open(invocation, INPUTS_REQUIRED, &program);
    if (code) return code;
    tn_value arguments = program.arguments;
    /* A model compiles itself, in pieces if it must. */
    tn_function function =
        program.is_onnx ? program.function : tn_executable_function(program_compile(&program, &arguments, NULL));
    return program_put_results(&program, tn_call(function, arguments), option_text(invocation, &outputs_option));
}

const Command run_command = {
    .name = "run",
    .summary = "Run a StableHLO program, an ONNX model or a saved executable",
    .operand_names = "PROGRAM.mlir|MODEL.onnx|MODEL.tenon",
    .operand_count = 1,
    .options = {&inputs_option, &outputs_option, &backend_option, &device_option, &threads_option, &entry_option},
    .run = run,
};
