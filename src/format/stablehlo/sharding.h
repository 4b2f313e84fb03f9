/* Shardings in StableHLO text. */
#ifndef TENON_FORMAT_STABLEHLO_SHARDING_H
#define TENON_FORMAT_STABLEHLO_SHARDING_H

#include "format/stablehlo/syntax.h"

/* The inside of the attribute's string, in a module with that many partitions. */
void write_sharding(Text *text, const Sharding *sharding, int partition_count);

/* `located`, which may be NULL, with the operation's sharding added if it is replicated or tiled. A new note belongs to
 * the innermost scope. */
const Note *sharded_note(Source *source, const Operation *operation, const Note *located);

#endif
