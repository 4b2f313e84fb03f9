/* tenon grad: writes the program that gives another's first result and its gradients. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

static const Option wrt_option = {"wrt", "N,...", "the arguments to differentiate, counted from 0 (default: 0)"};
static const Option output_option = {"output", "FILE", "where to write the program (default: standard output)", 'o'};

static bool is_float(tn_dtype dtype) { return is_inexact(dtype) && dtype != TN_C64 && dtype != TN_C128; }

static ExitCode check_differentiable(tn_value arguments, tn_ints positions) {
    for (int i = 0; i < positions.count; i++) {
        tn_value argument = tn_at(arguments, (int)positions.at[i]);
        if (!is_inexact(tn_dtype_of(argument)))
            return complain(EXIT_USAGE, "--wrt: argument %d is %s, which has no gradient", (int)positions.at[i],
                            tn_format(argument));
    }
    return EXIT_OK;
}

static ExitCode check_first_result(const char *path, const Program *program) {
    tn_value results = tn_leaves(tn_eval_shape(program->function, program->arguments));
    if (tn_check(results)) return report(tn_check(results));
    if (!tn_length(results)) return complain(EXIT_BAD_FILE, "%s has no result to differentiate", path);
    tn_value first = tn_at(results, 0);
    if (tn_rank(first) == 0 && is_float(tn_dtype_of(first))) return EXIT_OK;
    return complain(EXIT_BAD_FILE, "%s: the first result must be a float scalar, but is %s", path, tn_format(first));
}

static tn_value first_result(tn_value args, void *program) {
    return tn_at(tn_leaves(tn_call(*(tn_function *)program, args)), 0);
}

static ExitCode write_text(tn_value text, const char *path) {
    if (tn_check(text) || !path || strcmp(path, "-") == 0) return print_text(text);
    FILE *file = fopen(path, "w");
    bool written = file && fputs(tn_static_text_of(text), file) >= 0;
    if (file && fclose(file) != 0) written = false;
    return written ? EXIT_OK : complain(EXIT_BAD_FILE, "cannot write %s: %s", path, strerror(errno));
}

static ExitCode grad(const Invocation *invocation) {
    Program program;
    ExitCode code = program_open(invocation, INPUTS_SPECS, &program);
    if (!code) code = check_first_result(invocation->operands[0], &program);
    if (code) return code;
    const char *list = option_text(invocation, &wrt_option);
    int64_t *positions = calloc((size_t)tn_length(program.arguments) + 1, sizeof *positions);
    if (!positions) return complain(EXIT_FAILED, "out of memory");
    tn_grad_options options = {.size = sizeof options, .arguments = {0, positions}};
    code = program_read_positions(&program, &wrt_option, list ? list : "0", positions, &options.arguments.count);
    if (!code) code = check_differentiable(program.arguments, options.arguments);
    if (!code) {
        tn_function gradient = tn_value_and_grad_with(tn_fn(first_result, &program.function), &options);
        code = write_text(tn_stablehlo_text(gradient, program.arguments), option_text(invocation, &output_option));
    }
    free(positions);
    return code;
}

const Command grad_command = {
    .name = "grad",
    .summary = "Differentiate a program whose first result is a scalar",
    .operand_names = "PROGRAM.mlir",
    .operand_count = 1,
    .options = {&wrt_option, &output_option, &sizes_option, &entry_option},
    .run = grad,
};
