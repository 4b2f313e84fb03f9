/* One call of a model: its nodes are evaluated in order, by binding Tenon's operations under whatever trace is open.
 *
 * Some nodes need the elements of an input, such as Reshape's shape. Most of those come from sizes and constants, and
 * are folded as they are bound. Where one depends on data, a model that traces itself is cut: what has been recorded is
 * compiled and run as a piece, and recording starts again. */
#ifndef TENON_FORMAT_ONNX_RUN_H
#define TENON_FORMAT_ONNX_RUN_H

#include <tenon/jit.h>

#include "format/onnx/model.h"
#include "trace/stage.h"

typedef enum {
    RUN_INLINE,      /* under the caller's trace, which cannot be cut */
    RUN_FIRST_PIECE, /* under the model's own tn_jit: it stops before the first node that needs a cut */
    RUN_LATER_PIECES /* on the run's own stage */
} RunMode;

typedef struct Run Run;
typedef struct Pieces Pieces;

/* The values of one call of a function. */
typedef struct Frame {
    Run *run;
    const OnnxFunction *function;
    Object **values;    /* by slot, owned; NULL before its node, after its last use, and for an initializer */
    const Call *caller; /* NULL for the main graph */
    struct Frame *outer;
} Frame;

struct Run {
    const OnnxModel *model;
    RunMode mode;
    bool needs_cut;    /* why evaluation stopped, if it was no failure */
    int depth;         /* of subgraphs and functions */
    int open_regions;  /* subgraphs that are being traced as loops or branches, inside which there can be no cut */
    int64_t evaluated; /* nodes, since the last cut */
    Frame *innermost;
    /* For the later pieces. */
    Pieces *pieces;
    bool is_recording;
    Stage stage;
    Trace folder;
};

/* From evaluate.c. */
bool onnx_frame_open(Frame *frame, Run *run, const OnnxFunction *function, const Call *caller);
/* Follows every onnx_frame_open that succeeded. */
void onnx_frame_close(Frame *frame);
bool onnx_frame_set(Frame *frame, int slot, tn_value value);
/* A handle of all zeros if the slot has no value. */
tn_value onnx_frame_get(const Frame *frame, int slot);
/* Evaluates the graph's nodes from `*next` on, and leaves that at the first one that did not finish. */
bool onnx_evaluate_nodes(Frame *frame, const OnnxGraph *graph, int *next);
/* The list of a subgraph's outputs, given that of its inputs. */
tn_value onnx_evaluate_graph(Frame *frame, const OnnxGraph *graph, tn_value inputs);
/* The value as a tensor in host memory, if that is possible with no cut. */
tn_value onnx_known(Run *run, tn_value value);

/* From fold.c. Opens a trace that computes at once what is small and made of literals, and passes on the rest. */
bool onnx_folder_push(Trace *folder);

/* From pieces.c. Compiled pieces by their graphs, for any number of threads. The options must outlive it. */
Pieces *onnx_pieces_new(const tn_jit_options *options);
static inline bool onnx_can_cut(const Run *run) { return run->mode == RUN_LATER_PIECES && !run->open_regions; }
bool onnx_start_recording(Run *run);
void onnx_stop_recording(Run *run);
/* Replaces each traced value of every frame with a tensor. Other handles of traced values are of no use afterwards. */
bool onnx_cut(Run *run);
/* The same, and gives the tensors for a value that is in no frame. */
tn_value onnx_cut_with(Run *run, tn_value value);

#endif
