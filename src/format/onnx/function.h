/* The function that a loaded model is. */
#ifndef TENON_FORMAT_ONNX_FUNCTION_H
#define TENON_FORMAT_ONNX_FUNCTION_H

#include <tenon/jit.h>

#include "format/onnx/model.h"
#include "value/group.h"

/* Borrowed. Fails, naming `operation`, for any other function. */
const OnnxModel *onnx_model_of(const char *operation, tn_function function);

#endif
