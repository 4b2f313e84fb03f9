/* The pieces of a model after its first. Their sizes may differ at each call, so they are recorded at each call, and
 * the recorded graph is the key to its compiled code. */
#include <string.h>

#include "base/lock.h"
#include "format/onnx/run.h"
#include "op/function/graph_function.h"

enum { MAX_PIECES = 256 };

typedef struct {
    const Graph *graph;
    const Object *jitted;
} Piece;

struct Pieces {
    Object object;
    const tn_jit_options *options;
    int count;
    Piece at[MAX_PIECES]; /* the most recently used first */
};

static void release_piece(Piece piece) {
    release(piece.graph);
    release(piece.jitted);
}

static void destroy_pieces(Object *object) {
    Pieces *pieces = (Pieces *)object;
    for (int i = 0; i < pieces->count; i++) release_piece(pieces->at[i]);
    memory_free(pieces);
}

Pieces *onnx_pieces_new(const tn_jit_options *options) {
    Pieces *pieces = object_new(sizeof *pieces, OBJECT_OTHER, destroy_pieces);
    if (pieces) pieces->options = options;
    return pieces;
}

/* Puts the piece in front of those before `position`, which move up over that place. */
static void put_first(Pieces *pieces, int position, Piece piece) {
    memmove(pieces->at + 1, pieces->at, (size_t)position * sizeof piece);
    pieces->at[0] = piece;
}

static tn_function jitted_piece(Pieces *pieces, const Graph *graph) {
    const Object *found = NULL;
    lock_take(LOCK_FIRST_JIT);
    for (int i = 0; !found && i < pieces->count; i++) {
        if (!graph_equal(pieces->at[i].graph, graph)) continue;
        found = retain(pieces->at[i].jitted);
        put_first(pieces, i, pieces->at[i]);
    }
    lock_drop(LOCK_FIRST_JIT);
    if (found) return (tn_function){value_take(found)};

    tn_function jitted = tn_jit(function_from_graph(graph), pieces->options);
    if (!value_peek(jitted.handle)) return jitted;
    Piece piece = {retain(graph), retain(value_peek(jitted.handle))}, evicted = {0};
    lock_take(LOCK_FIRST_JIT);
    if (pieces->count == MAX_PIECES) evicted = pieces->at[--pieces->count];
    put_first(pieces, pieces->count++, piece);
    lock_drop(LOCK_FIRST_JIT);
    release_piece(evicted);
    return jitted;
}

/* The stage has no parameters: each tensor that is no literal becomes a capture. */
bool onnx_start_recording(Run *run) {
    run->evaluated = 0;
    if (!stage_begin(&run->stage, NULL, true)) return false;
    run->is_recording = onnx_folder_push(&run->folder);
    if (!run->is_recording) stage_abandon(&run->stage);
    return run->is_recording;
}

void onnx_stop_recording(Run *run) {
    if (run->is_recording) stage_abandon(&run->stage);
    run->is_recording = false;
}

typedef struct {
    tn_value list;
    int taken;
} Exchange;

static bool is_traced(tn_value leaf) { return value_peek(leaf) && value_peek(leaf)->kind == OBJECT_TRACER; }

static tn_value collect(const tn_value *leaf, void *data) {
    Exchange *exchange = data;
    return !is_traced(*leaf) || !tn_update(&exchange->list, tn_append(exchange->list, *leaf)) ? *leaf : value_failed();
}

static tn_value replace(const tn_value *leaf, void *data) {
    Exchange *exchange = data;
    return is_traced(*leaf) ? tn_at(exchange->list, exchange->taken++) : *leaf;
}

static bool map_values(Run *run, tn_leaf_callback *callback, Exchange *exchange) {
    for (Frame *frame = run->innermost; frame; frame = frame->outer)
        for (int slot = 0; slot < frame->function->slots.count; slot++) {
            if (!frame->values[slot] || frame->values[slot]->kind == OBJECT_TENSOR) continue;
            tn_value value = onnx_frame_get(frame, slot);
            if (!onnx_frame_set(frame, slot, tn_map_leaves(1, &value, callback, exchange))) return false;
        }
    return true;
}

static bool cut(Run *run) {
    Exchange exchange = {TN_LIST()};
    if (!value_object(exchange.list) || !map_values(run, collect, &exchange)) return false;
    run->is_recording = false;
    trace_pop(&run->folder);
    const Staged *staged = stage_end(&run->stage, exchange.list);
    if (!staged) return false;
    if (tn_length(exchange.list))
        exchange.list = tn_call(jitted_piece(run->pieces, staged->graph), value_share(staged->captures));
    return value_object(exchange.list) && map_values(run, replace, &exchange) && onnx_start_recording(run);
}

bool onnx_cut(Run *run) {
    tn_scope scope = tn_open();
    bool is_cut = cut(run);
    tn_close(scope);
    return is_cut;
}

tn_value onnx_cut_with(Run *run, tn_value value) {
    Frame frame;
    OnnxFunction holder = {.slots = {&(Slot){0}, 1}};
    if (!onnx_frame_open(&frame, run, &holder, NULL)) return value_failed();
    value = onnx_frame_set(&frame, 0, value) && onnx_cut(run) ? onnx_frame_get(&frame, 0) : value_failed();
    onnx_frame_close(&frame);
    return value;
}
