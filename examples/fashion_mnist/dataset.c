/* An IDX file holds two zero bytes, a type code, the number of axes, each size as a big-endian u32, then the data. */
#include "dataset.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { IDX_UNSIGNED_BYTE = 8, MAX_EXAMPLES = 1 << 21 };

static tn_value file_error(const char *path, const char *problem) {
    char message[PATH_MAX + 256];
    snprintf(message, sizeof message, "%s: %s", path, problem);
    return tn_error(message);
}

static bool read_exactly(gzFile file, void *bytes, int64_t count) {
    return gzread(file, bytes, (unsigned)count) == count;
}

/* Gives what is wrong with the header, or NULL. */
static const char *read_sizes(gzFile file, int rank, int64_t *dims) {
    uint8_t word[4];
    if (!read_exactly(file, word, 4) || memcmp(word, (uint8_t[]){0, 0, IDX_UNSIGNED_BYTE, (uint8_t)rank}, 4) != 0)
        return rank == 1 ? "not an IDX file of labels" : "not an IDX file of images";
    for (int axis = 0; axis < rank; axis++) {
        if (!read_exactly(file, word, 4)) return "the header is cut short";
        dims[axis] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
        if (axis && dims[axis] != IMAGE_SIDE) return "the images must be 28 by 28";
    }
    return dims[0] < 1 || dims[0] > MAX_EXAMPLES ? "there must be from 1 to 2,097,152 examples" : NULL;
}

/* Reading past the data makes zlib verify its checksum. */
static bool ends_cleanly(gzFile file) {
    int status;
    bool ended = gzgetc(file) < 0;
    gzerror(file, &status);
    return ended && status == Z_OK;
}

static tn_value read_tensor(gzFile file, const char *path, int rank) {
    int64_t dims[3] = {1, 1, 1};
    const char *problem = read_sizes(file, rank, dims);
    if (problem) return file_error(path, problem);
    int64_t count = dims[0] * dims[1] * dims[2];
    uint8_t *bytes = malloc((size_t)count);
    if (!bytes) return file_error(path, "out of memory");
    if (read_exactly(file, bytes, count) && ends_cleanly(file))
        return tn_borrow(TN_U8, tn_ints_from(rank, dims), bytes, free, bytes);
    free(bytes);
    return file_error(path, "the data is damaged, or not as long as the header says");
}

static tn_value read_file(const char *folder, const char *part, const char *contents, int rank) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", folder, part, contents, rank);
    if (length >= PATH_MAX) return tn_error("the data folder's name is too long");
    if (access(path, F_OK) != 0) path[length - strlen(".gz")] = '\0';
    gzFile file = gzopen(path, "rb");
    if (!file)
        return file_error(path, errno != ENOENT ? strerror(errno)
                                                : "not found, with or without .gz. Install Debian's "
                                                  "dataset-fashion-mnist, or name the folder with --data");
    tn_value tensor = read_tensor(file, path, rank);
    gzclose(file);
    return tensor;
}

tn_value dataset_load(const char *folder, const char *part) {
    tn_value images = read_file(folder, part, "images", 3), labels = read_file(folder, part, "labels", 1);
    tn_value dataset = TN_GROUP({"images", images}, {"labels", labels});
    if (tn_check(dataset) != TN_OK) return dataset;
    if (tn_dim(images, 0) != tn_dim(labels, 0)) return file_error(folder, "the counts of images and labels differ");
    if (tn_item(tn_reduce_max(labels, TN_ALL_AXES)) >= CLASS_COUNT) return file_error(folder, "a label is above 9");
    return dataset;
}

int64_t dataset_size(tn_value dataset) { return tn_dim(tn_get(dataset, "labels"), 0); }

static tn_value pick_rows(const tn_value *leaves, void *data) {
    (void)data;
    return tn_take(leaves[0], leaves[1], 0);
}

tn_value dataset_pick(tn_value dataset, tn_value positions) {
    return tn_map_leaves(2, (tn_value[]){dataset, positions}, pick_rows, NULL);
}
