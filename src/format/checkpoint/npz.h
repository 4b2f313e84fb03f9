/* NumPy's .npz: a zip archive with an .npy member for each tensor. Metadata is JSON in the archive's comment, where
 * NumPy does not see it, or in a member of its own if it is too long for that. */
#ifndef TENON_FORMAT_CHECKPOINT_NPZ_H
#define TENON_FORMAT_CHECKPOINT_NPZ_H

#include <zip.h>

#include "format/checkpoint/archive.h"

#define NPZ_METADATA_MEMBER "__metadata__.json"
#define NPZ_COMMENT_START "{\"__metadata__\":"

/* Records a failure of libzip's, with that status unless memory ran out. libzip often misreports that, so errno
 * decides, and must have been cleared before. False. */
bool fail_zip(zip_error_t *error, tn_status status, const char *meaning);

#endif
