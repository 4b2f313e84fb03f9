/* ONNX models, whose tensors go by name and whose sizes may be symbols. */
#ifndef TENON_CLI_ONNX_H
#define TENON_CLI_ONNX_H

#include "program.h"

/* By its name, or else by its first byte. */
bool is_onnx_file(const char *path);
/* Sets the program's function, and its arguments from --inputs, or else to specs from --sizes. */
ExitCode onnx_open(const Invocation *invocation, const char *path, MissingInputs missing, Program *program);
/* Lists the model's inputs, outputs and operators. */
ExitCode onnx_inspect(const char *path);

#endif
