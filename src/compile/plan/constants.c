/* A packed constant is shared by all the programs that want it, so a model holds one copy however many shapes it is
 * compiled for. */
#include "compile/plan/constants.h"

#include <string.h>

#include "base/lock.h"
#include "base/pool.h"
#include "compile/loop/tiling.h"

enum { BUCKETS = 256, MIN_SHARED_BYTES = 256 << 10 };

/* Sizes and strides count elements of the source. It has no padding, so that it can be compared. */
typedef struct {
    const char *first;
    int64_t from, flipped, to, group, lanes, columns, column_stride, terms, depth;
    struct {
        int64_t extent, stride;
    } loops[MAX_LOOPS];
} Layout;

typedef struct Packed {
    Object object;
    Layout layout;
    const Tensor *source;
    Tensor *words;
    struct Packed *next;
} Packed;

static Packed *buckets[BUCKETS];

static Packed **bucket_of(const Layout *layout) {
    return &buckets[hash_int(0, (int64_t)(uintptr_t)layout->first) % BUCKETS];
}

static void destroy(Object *object) {
    Packed *packed = (Packed *)object;
    lock_take(LOCK_PACKED_CONSTANTS);
    Packed **link = bucket_of(&packed->layout);
    while (*link && *link != packed) link = &(*link)->next;
    if (*link) *link = packed->next;
    lock_drop(LOCK_PACKED_CONSTANTS);
    release(packed->source);
    release(packed->words);
    memory_free(packed);
}

/* One with no references is on its way out. */
static bool try_retaining(Packed *packed) {
    long count = atomic_load(&packed->object.references);
    while (count && !atomic_compare_exchange_weak(&packed->object.references, &count, count + 1)) continue;
    return count != 0;
}

static Packed *find(const Layout *layout) {
    lock_take(LOCK_PACKED_CONSTANTS);
    Packed *packed = *bucket_of(layout);
    while (packed && (memcmp(&packed->layout, layout, sizeof *layout) != 0 || !try_retaining(packed)))
        packed = packed->next;
    lock_drop(LOCK_PACKED_CONSTANTS);
    return packed;
}

static int64_t offset_of_term(const Layout *layout, int64_t term) {
    int64_t offset = 0;
    for (int64_t i = layout->depth - 1; i > 0; term /= layout->loops[i--].extent)
        offset += term % layout->loops[i].extent * layout->loops[i].stride;
    return offset + term * layout->loops[0].stride;
}

/* One term of `count` columns, into lanes of `lane_bytes`. */
static void pack_lanes(const Layout *layout, char *to, const char *from, int64_t count, int64_t lane_bytes) {
    int64_t bytes = dtypes[layout->from].bytes, step = layout->column_stride * bytes;
    bool is_signed = dtype_is((tn_dtype)layout->from, CLASS_SIGNED);
    if (lane_bytes == 8)
        for (; count--; to += 8, from += step) memcpy(to, from, 8);
    else if (layout->group == 1)
        for (; count--; to += 4, from += step) memcpy(to, from, 4);
    else if (layout->group == 4)
        for (; count--; to += 4, from += step) *to = (char)(*from ^ layout->flipped);
    else if (bytes == 2)
        for (; count--; to += 4, from += step) memcpy(to, from, 2);
    else
        for (; count--; to += 4, from += step) {
            to[0] = (char)(*from ^ layout->flipped);
            to[1] = (char)(is_signed && to[0] & 0x80 ? 0xFF : 0);
        }
}

static void pack_vector(void *context, int64_t vector, int worker) {
    (void)worker;
    const Packed *packed = context;
    const Layout *layout = &packed->layout;
    int64_t bytes = dtypes[layout->from].bytes, lane_bytes = dtypes[dtypes[layout->to].real].bytes;
    int64_t word_bytes = layout->lanes * dtypes[layout->to].bytes,
            run_bytes = layout->terms / layout->group * word_bytes;
    int64_t count = min_of(layout->lanes, layout->columns - vector * layout->lanes);
    char *run = (char *)packed->words->data + vector * run_bytes;
    const char *first = layout->first + vector * layout->lanes * layout->column_stride * bytes;
    if (count < layout->lanes) memset(run, 0, (size_t)run_bytes);
    for (int64_t term = 0; term < layout->terms; term++) {
        char *to = run + term / layout->group * word_bytes + term % layout->group * (4 / layout->group);
        const char *from = first + offset_of_term(layout, term) * bytes;
        for (int part = 0; part < element_part_count((tn_dtype)layout->to); part++)
            pack_lanes(layout, to + part * layout->lanes * lane_bytes, from + part * lane_bytes, count, lane_bytes);
    }
}

static Packed *make(const Layout *layout, const Tensor *source, int64_t bytes, int threads) {
    Packed *packed = object_new(sizeof *packed, OBJECT_OTHER, destroy);
    if (!packed) return NULL;
    packed->layout = *layout;
    packed->source = retain(source);
    if (!(packed->words = tensor_new(&(Shape){.dtype = TN_U8, .rank = 1, .dims = {bytes}}))) {
        release(packed);
        return NULL;
    }
    tnk_parallel(threads > 1 && bytes >= MIN_SHARED_BYTES ? pool_workers(threads) : NULL,
                 divide_up(layout->columns, layout->lanes), pack_vector, packed);
    lock_take(LOCK_PACKED_CONSTANTS);
    packed->next = *bucket_of(layout);
    *bucket_of(layout) = packed;
    lock_drop(LOCK_PACKED_CONSTANTS);
    return packed;
}

static void describe(Layout *layout, const Nest *nest, const Tensor *source) {
    const Tiling *tiling = nest->tiling;
    const Expr *load = tiling->b_load, *index = load->args[0];
    StoredFactor stored = stored_factor(tiling->b, tiling->group);
    *layout = (Layout){(const char *)source->data + index->number * dtypes[load->dtype].bytes,
                       stored.dtype,
                       stored.flipped,
                       tiling->b->dtype,
                       tiling->group,
                       tiling->lanes,
                       nest->loops[tiling->n_loop].extent,
                       index_stride(index, tiling->n_loop),
                       tiling->terms,
                       nest->depth - nest->parallel_depth};
    for (int i = 0; i < layout->depth; i++) {
        int loop = nest->order[nest->parallel_depth + i];
        layout->loops[i].extent = nest->loops[loop].extent;
        layout->loops[i].stride = index_stride(index, loop);
    }
}

bool pack_constant(Plan *plan, Step *step) {
    const Nest *nest = step->kernel->nests.at[0];
    const Tiling *tiling = nest->tiling;
    const Tensor *source = plan->buffers.at[tiling->b_load->number].literal;
    int64_t bytes = tiling->vectors * tiling->b_run_bytes;
    Layout layout;
    describe(&layout, nest, source);
    Packed *packed = find(&layout);
    if (!packed && !(packed = make(&layout, source, bytes, plan->target.threads))) return false;
    if (!APPEND(&plan->arena, plan->packed, &packed->object)) {
        release(packed);
        return false;
    }
    int buffer = plan_add_constant(plan, TN_U8, packed->words);
    if (!step_add_operand(plan, step, (Operand){buffer, .reads = true})) return false;
    plan->buffers.at[buffer].is_read = true;
    tiling->b_load->number = buffer;
    return true;
}
