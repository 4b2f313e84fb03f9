/* Sort and top-k. Where the order is that of keys, keys become unsigned integers for the radix routines. */
#include "kernels/sort.h"

#include <string.h>

#include "interpret/row_function.h"
#include "interpret/strided.h"
#include "ir/region.h"

/* Made into u32 or u64 from values that are laid out as the operands are. */
typedef struct {
    const Tensor *values;
    bool descending;
} Key;

typedef struct {
    const Call *call;
    int64_t length, inner; /* the operands are [outer, length, inner] */
    int64_t kept;          /* how many of a row the results get */
    int key_count;
    Key keys[MAX_SORT_KEYS];
    /* With no keys, the comparator decides. */
    RowFunction comparator;
    int64_t row_start;
    bool failed;
    char *scratch;
    int64_t worker_bytes;
} Sorting;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
/* Top-k uses the total order of floats. A comparator takes both zeros as equal, and NaNs go last. The words are in the
 * given order, if there is one. */
#define DEFINE_KEYS(name, Word, infinity)                                                                              \
    static void name(const Sorting *sorting, const Key *key, int64_t start, const int32_t *order, Word *words) {       \
        const Word *values = (const Word *)key->values->data + start, sign = ~(~(Word)0 >> 1);                         \
        DtypeClass kind = dtypes[key->values->shape.dtype].kind;                                                       \
        Word flip = (key->descending ? ~(Word)0 : 0) ^ (kind == CLASS_UNSIGNED ? 0 : sign);                            \
        Word negative_flip = kind == CLASS_FLOAT ? ~sign : 0;                                                          \
        bool merges = kind == CLASS_FLOAT && sorting->call->op->prim == PRIM_SORT;                                     \
        for (int64_t i = 0, length = sorting->length, stride = sorting->inner; i < length; i++) {                      \
            Word bits = values[(order ? order[i] : i) * stride];                                                       \
            if (merges) bits = bits == sign ? 0 : (bits & ~sign) > infinity ? ~sign : bits;                            \
            words[i] = bits ^ flip ^ (negative_flip & -(Word)(bits >= sign));                                          \
        }                                                                                                              \
    }
DEFINE_KEYS(make_u32_keys, uint32_t, 0x7f800000U)
DEFINE_KEYS(make_u64_keys, uint64_t, 0x7ff0000000000000U)
// NOLINTEND(bugprone-macro-parentheses)

/* `order` counts among the elements as `earlier` lists them. */
static void order_by_key(const Sorting *sorting, const Key *key, int64_t start, const int32_t *earlier, void *words,
                         int32_t *order, void *scratch) {
    bool sorts = sorting->call->op->prim == PRIM_SORT;
    if (element_bytes(key->values) == 4) {
        make_u32_keys(sorting, key, start, earlier, words);
        if (sorts) tnk_argsort_u32(words, sorting->length, order, scratch);
        else tnk_top_k_u32(words, sorting->length, sorting->kept, order, scratch);
    } else {
        make_u64_keys(sorting, key, start, earlier, words);
        if (sorts) tnk_argsort_u64(words, sorting->length, order, scratch);
        else tnk_top_k_u64(words, sorting->length, sorting->kept, order, scratch);
    }
}

/* Sorts stably by each key, from the last. `orders` has room for two, and the first gets the result. */
static void order_by_keys(const Sorting *sorting, int64_t start, void *words, int32_t *orders, void *scratch) {
    const int32_t *earlier = NULL;
    for (int i = sorting->key_count - 1; i >= 0; i--) {
        int32_t *order = orders + i % 2 * sorting->length;
        order_by_key(sorting, &sorting->keys[i], start, earlier, words, order, scratch);
        for (int64_t at = 0; earlier && at < sorting->length; at++) order[at] = earlier[order[at]];
        earlier = order;
    }
}

static bool comes_before(void *context, int worker, int64_t i, int64_t j) {
    (void)worker;
    Sorting *sorting = context;
    for (int side = 0; side < 2 * sorting->call->count; side++)
        sorting->comparator.arguments[side] =
            element_at(sorting->call->operands[side / 2], sorting->row_start + (side % 2 ? j : i) * sorting->inner);
    char verdict = 0;
    sorting->comparator.results[0] = &verdict;
    sorting->failed = sorting->failed || !row_function_run(&sorting->comparator, 1);
    return verdict;
}

static inline __attribute__((always_inline)) void permute_sized(char *to, const char *from, const int32_t *order,
                                                                int64_t count, int64_t stride, int bytes) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * stride * bytes, from + order[i] * stride * bytes, bytes);
}

static void permute(char *to, const char *from, const int32_t *order, int64_t count, int64_t stride, int bytes) {
    if (bytes == 4) permute_sized(to, from, order, count, stride, 4);
    else if (bytes == 8) permute_sized(to, from, order, count, stride, 8);
    else permute_sized(to, from, order, count, stride, bytes);
}

static void sort_rows(void *context, int64_t first, int64_t end, int worker) {
    Sorting *sorting = context;
    const Call *call = sorting->call;
    char *scratch = sorting->scratch + worker * sorting->worker_bytes;
    uint64_t *keys = (uint64_t *)(scratch + tnk_sort_scratch_bytes(sorting->length));
    int32_t *order = (int32_t *)(keys + sorting->length);
    for (int64_t row = first; row < end; row++) {
        int64_t outer = row / sorting->inner, column = row % sorting->inner;
        int64_t from = outer * sorting->length * sorting->inner + column;
        int64_t to = outer * sorting->kept * sorting->inner + column;
        if (sorting->key_count) {
            order_by_keys(sorting, from, keys, order, scratch);
        } else {
            sorting->row_start = from;
            tnk_argsort_by(comes_before, sorting, 1, sorting->length, order, scratch, NULL);
        }
        for (int i = 0; i < call->count; i++)
            permute(element_at(call->results[i], to), element_at(call->operands[i], from), order, sorting->kept,
                    sorting->inner, element_bytes(call->results[i]));
        if (call->op->prim == PRIM_TOP_K)
            memcpy(element_at(call->results[1], to), order, sorting->kept * sizeof *order);
    }
}

static bool sort_along(Sorting *sorting, int axis) {
    enum { BYTES_MOVED_FOR_AN_ELEMENT = 64 };
    const Shape *shape = &sorting->call->operands[0]->shape;
    sorting->length = shape->dims[axis];
    sorting->kept = sorting->call->results[0]->shape.dims[axis];
    sorting->inner = ints_product((tn_ints){shape->rank - axis - 1, shape->dims + axis + 1});
    sorting->worker_bytes =
        tnk_sort_scratch_bytes(sorting->length) +
        round_up(sorting->length * (int64_t)(sizeof(uint64_t) + 2 * sizeof(int32_t)), BUFFER_ALIGNMENT);
    int64_t rows = shape_count(shape) / sorting->length;
    const tnk_workers *team =
        sorting->key_count && rows > 1 ? team_for(shape_count(shape) * BYTES_MOVED_FOR_AN_ELEMENT) : NULL;
    if (team && team->count > rows) team = pool_workers((int)rows);
    size_t scratch_bytes = (size_t)(team_size(team) * sorting->worker_bytes);
    sorting->scratch = buffer_alloc(scratch_bytes);
    if (!sorting->scratch) return false;
    run_ranges(team, rows, sort_rows, sorting);
    buffer_free(sorting->scratch, scratch_bytes);
    return !sorting->failed;
}

/* Takes over the values, which may be NULL for a recorded failure. */
static bool add_key(Sorting *sorting, const Tensor *values, bool descending) {
    const Tensor *wide = values ? tensor_converted(values, dtypes[values->shape.dtype].compute) : NULL;
    release(values);
    if (wide) sorting->keys[sorting->key_count++] = (Key){wide, descending};
    return wide != NULL;
}

static Tensor *key_values(const Call *call, const Var *key) {
    if (!key->node) return retain(call->operands[key->index / 2]);
    const Shape *shape = &call->operands[0]->shape;
    Tensor *values = tensor_new_of(key->shape.dtype, shape_dims(shape));
    if (!values) return NULL;
    int64_t count = shape_count(shape);
    RowFunction function;
    bool ran = row_function_open(&function, call->op->regions[0], (RowOptions){count, .output = key});
    if (ran) {
        for (int i = 0; i < 2 * call->count; i++) function.arguments[i] = call->operands[i / 2]->data;
        function.results[0] = values->data;
        ran = row_function_run(&function, count);
    }
    row_function_close(&function);
    if (!ran) release_tensors(1, &values);
    return values;
}

static bool sort_if_ready(Sorting *sorting, bool is_ready, int axis) {
    bool ran = is_ready && sort_along(sorting, axis);
    for (int i = 0; i < sorting->key_count; i++) release(sorting->keys[i].values);
    row_function_close(&sorting->comparator);
    return ran;
}

bool interpret_sort(const Call *call) {
    Sorting sorting = {call};
    SortKeys keys;
    bool has_keys = region_sort_keys(call->op->regions[0], &keys);
    bool is_ready = has_keys || row_function_open(&sorting.comparator, call->op->regions[0], (RowOptions){1});
    for (int i = 0; has_keys && is_ready && i < keys.count; i++)
        is_ready = add_key(&sorting, key_values(call, keys.at[i].value), keys.at[i].descending);
    return sort_if_ready(&sorting, is_ready, (int)call->op->axis);
}

bool interpret_top_k(const Call *call) {
    Sorting sorting = {call};
    return sort_if_ready(&sorting, add_key(&sorting, retain(call->operands[0]), false),
                         call->operands[0]->shape.rank - 1);
}
