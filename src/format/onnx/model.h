/* A model that has been read: each node has its operator, and each value's name has become a slot. Immutable. */
#ifndef TENON_FORMAT_ONNX_MODEL_H
#define TENON_FORMAT_ONNX_MODEL_H

#include "format/onnx/index.h"
#include "format/onnx/operator.h"
#include "format/onnx/unpack.h"

enum { ONNX_OLDEST_OPSET = 7, ONNX_NEWEST_OPSET = 29 };
/* Stands for an input or an output that is left out. */
enum { NO_SLOT = -1 };

typedef struct {
    int count;
    int *at;
} Slots;

typedef struct OnnxGraph OnnxGraph;
typedef struct OnnxFunction OnnxFunction;

typedef struct {
    const Onnx__Attribute *message;
    const Tensor *tensor;
    const OnnxGraph *graph;
} OnnxAttribute;

typedef struct {
    int count;
    OnnxAttribute *at;
} OnnxAttributes;

typedef struct OnnxNode {
    const Onnx__Node *message;
    const Operator *operation; /* this, or `callee`; neither if Tenon lacks it */
    const OnnxFunction *callee;
    Slots inputs, outputs;
    OnnxAttributes attributes;
    const struct OnnxNode *dequantisers[2]; /* see TAKES_CODES; both or neither */
    int first_spent;                        /* of the slots that nothing needs after this node */
} OnnxNode;

struct OnnxGraph {
    int node_count;
    OnnxNode *nodes;
    Slots inputs, outputs;    /* an input that has an initializer is not listed */
    int first_slot, end_slot; /* its own, and its subgraphs' */
};

typedef struct {
    const char *name;
    const Tensor *initializer;
    const Onnx__Type *type; /* of an input */
    const OnnxNode *maker;
    bool is_setting; /* some node reads it as a size or a running statistic, so training leaves it alone */
    int next_spent;
    int depth, last_use, shadowed; /* while the model is read */
} Slot;

/* The main graph or one of the model's functions. Its subgraphs share its slots, and so can read its values. */
struct OnnxFunction {
    OnnxGraph body;
    int opset;
    VECTOR(Slot) slots;
    NameIndex names; /* of the body's own slots */
    OnnxAttributes defaults;
    enum { FUNCTION_UNREAD, FUNCTION_BEING_READ, FUNCTION_READ } state;
};

typedef struct {
    Object object;
    Arena arena;
    const Onnx__Model *message;
    OnnxFunction main;
    OnnxFunction *functions; /* one for each of the message's; those that nothing calls stay unread */
    VECTOR(Tensor *) tensors;
    NameIndex operators, missing; /* how many nodes each has */
} OnnxModel;

/* Fails for missing operators unless they are allowed, before any large tensor is read. */
OnnxModel *onnx_model_read(const OnnxSource *source, bool allow_missing);
/* Records the failure that lists them. */
bool onnx_refuse_missing(const OnnxModel *model);
/* "i64[batch, 128]" */
void onnx_add_type(Text *text, const Onnx__Type *type);

#endif
