#include "format/onnx/operator.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define IN(number) (1 << (number))
#define OPERATOR(name, ...) {#name, onnx_##name, __VA_ARGS__},
#define CONTRIBUTED(name, ...) {("com.microsoft." #name), onnx_##name, __VA_ARGS__},
static const Operator operators[] = {
#include "format/onnx/operators.def"
};

static int compare_name(const void *name, const void *row) { return strcmp(name, ((const Operator *)row)->name); }

const Operator *onnx_operator(const char *name) {
    return bsearch(name, operators, COUNT_OF(operators), sizeof *operators, compare_name);
}
