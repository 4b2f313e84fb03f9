/* What jax.export's Exported.serialize() writes: a flatbuffer with a module's bytecode and the way to call it. */
#ifndef TENON_FORMAT_STABLEHLO_EXPORTED_H
#define TENON_FORMAT_STABLEHLO_EXPORTED_H

#include "format/stablehlo/scanner.h"
#include "ir/graph.h"

typedef struct {
    Source *source;
    Span bytes, module;
    int64_t root;
    bool takes_platform; /* as its first parameter */
    int platform;        /* the one to take */
} Exported;

/* A flatbuffer has no magic number, so this tells from the first bytes only whether they may start one. */
bool may_be_exported(Span start);
bool exported_open(Exported *exported, Source *source, Span bytes);
/* The graph that takes the exported function's own arguments and calls `main`. It belongs to the innermost scope. */
const Graph *exported_graph(const Exported *exported, const Graph *main);

#endif
