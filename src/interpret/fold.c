/* Finds the loops for a reducer. */
#include "interpret/fold.h"

const Fold *fold_for(const Graph *reducer) {
    static const Prim prim_of[FOLD_KINDS] = {PRIM_ADD, PRIM_MUL, PRIM_MAX, PRIM_MIN, PRIM_AND, PRIM_OR};
    Prim prim = graph_binary_prim(reducer);
    tn_dtype dtype = reducer->results.at[0]->shape.dtype;
    if (dtype != TN_BOOL) dtype = dtypes[dtype].compute;
    for (int kind = 0; kind < FOLD_KINDS; kind++)
        if (prim_of[kind] == prim) return ISA_PICK(cpu_isa(), fold_loops)->folds[dtype][kind];
    return NULL;
}
