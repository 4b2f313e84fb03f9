/* Stable argsort and top-k of rows of fewer than 2^31 elements. */
#ifndef TNK_SORT_H
#define TNK_SORT_H

#include "kernels/common.h"

/* Enough for any one function here on a row of `count`. A multiple of 64. */
TNK_API int64_t tnk_sort_scratch_bytes(int64_t count);

/* Fills `order` so that keys[order[0]] <= keys[order[1]] <= ..., with the lower index first among equals. */
TNK_API void tnk_argsort_u32(const uint32_t *keys, int64_t count, int32_t *order, void *scratch);
TNK_API void tnk_argsort_u64(const uint64_t *keys, int64_t count, int32_t *order, void *scratch);

/* The indices of the k <= count largest keys, largest first, with the lower index first among equals. */
TNK_API void tnk_top_k_u32(const uint32_t *keys, int64_t count, int64_t k, int32_t *order, void *scratch);
TNK_API void tnk_top_k_u64(const uint64_t *keys, int64_t count, int64_t k, int32_t *order, void *scratch);

/* Whether element i belongs before element j. Both count through all the rows. */
typedef bool tnk_less(void *context, int worker, int64_t i, int64_t j);

/* A stable merge sort of each row, with as many bytes of scratch as `order` has. Each row of `order` is a permutation
 * even if `less` is inconsistent. `workers` may be NULL. */
TNK_API void tnk_argsort_by(tnk_less *less, void *context, int64_t rows, int64_t count, int32_t *order, void *scratch,
                            const tnk_workers *workers);

#endif
