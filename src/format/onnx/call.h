/* What an operator's rule gets: a node's inputs and attributes.
 *
 * A question about something that is wrong refuses the call and gives a harmless answer. So a rule can go on without
 * checks, as it does after an error value, and the first refusal stands for its result. */
#ifndef TENON_FORMAT_ONNX_CALL_H
#define TENON_FORMAT_ONNX_CALL_H

#include <inttypes.h>
#include <math.h>
#include <tenon/array.h>
#include <tenon/elementwise.h>
#include <tenon/ops.h>
#include <tenon/tensor.h>

#include "format/onnx/run.h"
#include "ir/accumulation.h"
#include "op/op.h"

/* Bounds on a tensor's elements and on a stride, a window, a padding or a count of parts, so that a rule can multiply
 * one by the other. */
#define ONNX_MAX_ELEMENTS ((int64_t)1 << 36)
enum { ONNX_MAX_STEP = 1 << 24 };

struct Call {
    Frame *frame;
    const OnnxNode *node;
    int opset, count;
    tn_value *inputs; /* a handle of all zeros for one that is left out */
    tn_value error;   /* the first refusal, kept */
};

/* Refuses the call as one that breaks the operator's definition, and gives the error. */
PRINTF_LIKE(2) tn_value call_refuse(Call *call, const char *format, ...);
/* Reads the inputs from the frame, again after a cut. */
void call_fetch_inputs(Call *call);

/* Lets the rule read an input that it does not always need. It may cut, so other handles of inputs are then stale. */
bool call_know(Call *call, int input);

static inline bool call_has(const Call *call, int input) { return input < call->count && call->inputs[input].bits; }
/* The input, or `otherwise` if it is left out. */
tn_value call_input_or(const Call *call, int input, tn_value otherwise);
/* The list of the inputs from `first` on. */
tn_value call_input_list(Call *call, int first);
/* Whether the node uses that output. */
bool call_wants(const Call *call, int output);
/* Whether the input has from `least` to `most` axes. */
bool call_check_rank(Call *call, int input, int least, int most);

/* The elements of an input that the table says the rule reads. One that is left out has none. */
tn_ints call_read_ints(Call *call, int input);
int64_t call_read_int(Call *call, int input, int64_t otherwise);
double call_read_real(Call *call, int input, double otherwise);
static inline const Tensor *call_tensor(const Call *call, int input) {
    return call_has(call, input) ? (const Tensor *)value_peek(call->inputs[input]) : NULL;
}
/* A tensor of what the rule has worked out from such inputs. */
tn_value call_result(const Call *call, tn_dtype dtype, tn_ints dims, const void *data);

/* Attributes. NULL, `otherwise` or an empty list stands for one that the node lacks. */
const OnnxAttribute *call_lookup(const Call *call, const char *name);
int64_t call_integer(Call *call, const char *name, int64_t otherwise);
/* The same for one that must be from `least` to ONNX_MAX_STEP. */
int64_t call_count(Call *call, const char *name, int64_t least, int64_t otherwise);
double call_real(Call *call, const char *name, double otherwise);
tn_ints call_integers(Call *call, const char *name);
const char *call_text(Call *call, const char *name, const char *otherwise);
/* The position of the text among words that are parted by spaces. The first is the default. */
int call_choice(Call *call, const char *name, const char *words);
/* The same for any text, in either case; -1, with no refusal, if it is not there. */
int onnx_find_word(const char *text, const char *words);
tn_dtype call_dtype(Call *call, const char *name, tn_dtype otherwise);
const OnnxGraph *call_graph(Call *call, const char *name);

/* A list that was an attribute and became an input in some opset. */
tn_ints call_integers_or_input(Call *call, const char *name, int input);
/* An axis counted from the start; and the attribute "axis" as one of the first input's. */
int call_resolve_axis(Call *call, int64_t axis, int rank);
int call_axis(Call *call, int64_t otherwise);
/* The same for a list of distinct axes. */
Axes call_resolve_axes(Call *call, tn_ints axes, int rank);

/* What several families of rules share. */
tn_value onnx_i64(int64_t value);
/* f32 in place of a narrower float. */
tn_value onnx_widen(tn_value x);
/* A vector, or a scalar, seen so that it broadcasts along one axis of a tensor of that rank. */
tn_value onnx_along_axis(tn_value vector, int axis, int rank);
/* The mean with the axes kept, and the softmax, in the plain formulas that define them. */
tn_value onnx_mean(tn_value x, tn_ints axes);
tn_value onnx_softmax(tn_value x, tn_ints axes, bool logarithm);
tn_value onnx_gelu(tn_value x, bool by_tanh);
/* Converts as Cast does. Unless it `saturates`, what is too large for an 8-bit float becomes infinite or NaN. */
tn_value onnx_cast(tn_value x, tn_dtype dtype, bool saturates);
/* x with each update combined into the row that its index names, by a binary primitive, or by none to replace it. */
#define ONNX_REPLACE PRIM_COUNT
tn_value onnx_scatter_rows(tn_value x, tn_value indices, tn_value updates, Prim prim);
/* A computation that applies the binary primitive at `prim`, which must outlive it. */
tn_function onnx_combiner(const Prim *prim);
/* x with one axis split in two, the first of which has `count` steps; and with an axis merged with the next. */
tn_value onnx_split_axis(tn_value x, int axis, int64_t count);
tn_value onnx_merge_axes(tn_value x, int axis);

#endif
