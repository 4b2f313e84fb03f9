/* Reads Fashion-MNIST, or any data set in the same IDX files. */
#ifndef FASHION_MNIST_DATASET_H
#define FASHION_MNIST_DATASET_H

#include <tenon/tenon.h>

#define DATASET_DEFAULT_FOLDER "/usr/share/datasets/fashion-mnist"
enum { IMAGE_SIDE = 28, CLASS_COUNT = 10 };

/* The group {"images": u8[count, 28, 28], "labels": u8[count]}, or an error. `part` is "train" or "t10k". The files
 * may be gzipped. */
tn_value dataset_load(const char *folder, const char *part);

/* How many examples a data set or a batch holds. */
int64_t dataset_size(tn_value dataset);
/* The examples at these positions, as a group of the same form. */
tn_value dataset_pick(tn_value dataset, tn_value positions);

#endif
