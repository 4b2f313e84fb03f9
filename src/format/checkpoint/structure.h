/* Between a nested value and the flat names of a file. */
#ifndef TENON_FORMAT_CHECKPOINT_STRUCTURE_H
#define TENON_FORMAT_CHECKPOINT_STRUCTURE_H

#include "format/checkpoint/archive.h"

/* The key in a file's metadata under which the structure is. */
#define STRUCTURE_KEY "tenon.structure"

/* An item for each leaf, with a name of its own, in memory of the innermost scope. NULL on failure. With `any_names`,
 * those that Tenon would not write stay as they are, to match another program's. */
Item *structure_items(tn_value value, bool any_names, int *count);
/* Whether a group of the items by name is the value itself. */
bool structure_is_flat(tn_value value, const Item *items);
/* Records everything of the value but its tensors. */
bool structure_save(tn_value value, json_t *metadata);
/* What structure_save recorded, with a stand-in for each tensor. */
tn_value structure_load(const char *recorded);
/* `like` with the static members that `saved` has in the same places. */
tn_value structure_with_statics(tn_value like, tn_value saved);

#endif
