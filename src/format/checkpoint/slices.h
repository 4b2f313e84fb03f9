/* TensorFlow's own operations on its checkpoints, in which a tensor may be saved a slice at a time. */
#ifndef TENON_FORMAT_CHECKPOINT_SLICES_H
#define TENON_FORMAT_CHECKPOINT_SLICES_H

#include "format/checkpoint/archive.h"

typedef struct SliceSpec {
    Shape whole;
    Box box;
    bool takes_all[TN_MAX_RANK];
} SliceSpec;

/* Reads a tensor's sizes and then a slice of it, as in "8 3 4,2:-": a start and a length for each axis, or "-". */
bool slice_spec_parse(SliceSpec *spec, const char *text, tn_dtype dtype);

/* An empty text among `slices` stands for a whole tensor. */
bool slices_save(const char *prefix, int count, const char *const *names, const char *const *slices,
                 const tn_value *tensors);
/* Finds the tensor, and the box that `slice` means. */
const Entry *slices_find(const Archive *archive, const char *name, const char *slice, Box *box);

typedef struct {
    bool removes_folders, allows_missing;
} MergeOptions;
/* Makes one checkpoint of those at the prefixes `sources`, and then removes them. */
bool bundles_merge(int count, const char *const *sources, const char *destination, MergeOptions options);

#endif
