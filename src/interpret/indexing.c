/* Gather and scatter. Gather moves a window that reaches outside the operand back in; scatter drops the elements that
 * fall outside. */
#include <string.h>

#include "interpret/fold.h"
#include "interpret/row_function.h"
#include "interpret/strided.h"
#include "ir/accumulation.h"

/* The windows' array is gather's result, or scatter's updates. */
enum { IN_WINDOWS = TO, IN_OPERAND = FROM, IN_INDICES = THIRD };

typedef struct {
    tn_ints index_map;
    const Tensor *indices;
    int64_t component_stride; /* between the parts of one index */
    Space rows;               /* a position for each index, less the innermost axis */
    SpaceAxis row;
    Shape operand;
    /* By the operand's axes: a window's sizes, and the strides in the operand and in the windows' array. */
    int64_t sizes[TN_MAX_RANK], operand_strides[TN_MAX_RANK], window_strides[TN_MAX_RANK];
} Layout;

static void lay_out(Layout *layout, const struct Indexing *numbers, const Shape *operand, const Tensor *indices,
                    const Shape *windows) {
    int64_t index_strides[TN_MAX_RANK], strides[TN_MAX_RANK];
    shape_copy(&layout->operand, operand);
    shape_strides(operand, layout->operand_strides);
    shape_strides(&indices->shape, index_strides);
    shape_strides(windows, strides);
    layout->index_map = numbers->index_map;
    layout->indices = indices;
    layout->component_stride = numbers->index_axis < indices->shape.rank ? index_strides[numbers->index_axis] : 0;
    for (int axis = 0, next = 0; axis < operand->rank; axis++) {
        bool dropped = ints_contain(numbers->collapsed_axes, axis) || ints_contain(numbers->operand_batch_axes, axis);
        layout->sizes[axis] = dropped ? 1 : windows->dims[numbers->window_axes.at[next]];
        layout->window_strides[axis] = dropped ? 0 : strides[numbers->window_axes.at[next++]];
    }
    layout->rows.rank = 0;
    for (int axis = 0, index_axis = 0; axis < windows->rank; axis++) {
        if (ints_contain(numbers->window_axes, axis)) continue;
        index_axis += index_axis == numbers->index_axis;
        int paired = ints_find(numbers->index_batch_axes, index_axis);
        int64_t in_operand = paired < 0 ? 0 : layout->operand_strides[numbers->operand_batch_axes.at[paired]];
        space_add(&layout->rows,
                  (SpaceAxis){windows->dims[axis], {strides[axis], in_operand, index_strides[index_axis++]}});
    }
    layout->row = space_take_row(&layout->rows);
}

static void window_space(const Layout *layout, const int64_t *sizes, Space *space) {
    space_of(space, (tn_ints){layout->operand.rank, sizes}, layout->window_strides, layout->operand_strides);
}

/* Windows are placed a block at a time, so that each loop is short and has one job. */
enum { BLOCK_WINDOWS = 256, OUTSIDE = -1 };

typedef struct {
    int64_t count, offsets[SPACE_ARRAYS]; /* of the first window, before its index is applied */
    int64_t places[BLOCK_WINDOWS];        /* where each window starts in the operand */
} Block;

static int64_t index_component(const Layout *layout, int64_t index_offset, int component) {
    return tensor_int(layout->indices, index_offset + component * layout->component_stride);
}

static void read_starts(const Layout *layout, const Block *block, int component, int64_t *starts) {
    int64_t first = block->offsets[IN_INDICES], stride = layout->row.strides[IN_INDICES], count = block->count;
    const void *data = element_at(layout->indices, first + component * layout->component_stride);
    tn_dtype dtype = layout->indices->shape.dtype;
    if (dtype == TN_I32)
        for (int64_t i = 0; i < count; i++) starts[i] = ((const int32_t *)data)[i * stride];
    else if (dtype == TN_I64)
        for (int64_t i = 0; i < count; i++) starts[i] = ((const int64_t *)data)[i * stride];
    else
        for (int64_t i = 0; i < count; i++) starts[i] = index_component(layout, first + i * stride, component);
}

/* Places windows from number `first` on, up to `end` or the end of a row. One that reaches outside the operand is
 * clamped, or else marked OUTSIDE. */
static void place_block(const Layout *layout, int64_t first, int64_t end, bool clamps, Block *block) {
    Cursor cursor;
    cursor_start(&cursor, &layout->rows, first / layout->row.size);
    int64_t column = first % layout->row.size, starts[BLOCK_WINDOWS], *places = block->places;
    int64_t count = block->count = min_of(BLOCK_WINDOWS, min_of(end - first, layout->row.size - column));
    for (int array = 0; array < SPACE_ARRAYS; array++)
        block->offsets[array] = cursor.offsets[array] + column * layout->row.strides[array];
    int64_t origin = block->offsets[IN_OPERAND], step = layout->row.strides[IN_OPERAND];
    for (int64_t i = 0; i < count; i++) places[i] = origin + i * step;
    for (int component = 0; component < layout->index_map.count; component++) {
        int64_t axis = layout->index_map.at[component], stride = layout->operand_strides[axis];
        int64_t last_start = layout->operand.dims[axis] - layout->sizes[axis];
        read_starts(layout, block, component, starts);
        for (int64_t i = 0; i < count; i++) {
            if ((uint64_t)starts[i] <= (uint64_t)last_start && places[i] != OUTSIDE) places[i] += starts[i] * stride;
            else if (clamps) places[i] += starts[i] < 0 ? 0 : last_start * stride;
            else places[i] = OUTSIDE;
        }
    }
}

static int64_t window_count(const Layout *layout) { return space_count(&layout->rows) * layout->row.size; }

typedef struct {
    Layout layout;
    const Tensor *operand, *result;
    Copy window;
    int64_t run_bytes; /* of a window that is one run in both arrays, else 0 */
} Gather;

static inline __attribute__((always_inline)) void gather_block(const Gather *gather, const Block *block,
                                                               int64_t run_bytes) {
    int bytes = element_bytes(gather->result);
    char *to = element_at(gather->result, block->offsets[IN_WINDOWS]);
    const char *from = gather->operand->data;
    int64_t step = gather->layout.row.strides[IN_WINDOWS] * bytes;
    for (int64_t i = 0, count = block->count; i < count; i++) {
        if (run_bytes) memcpy(to + i * step, from + block->places[i] * bytes, run_bytes);
        else copy_run(&gather->window, to + i * step, from + block->places[i] * bytes);
    }
}

static void gather_windows(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const Gather *gather = context;
    for (Block block; first < end; first += block.count) {
        place_block(&gather->layout, first, end, true, &block);
        switch (gather->run_bytes) {
        case 1: gather_block(gather, &block, 1); break;
        case 2: gather_block(gather, &block, 2); break;
        case 4: gather_block(gather, &block, 4); break;
        case 8: gather_block(gather, &block, 8); break;
        case 16: gather_block(gather, &block, 16); break;
        default: gather_block(gather, &block, gather->run_bytes);
        }
    }
}

static bool is_dense(SpaceAxis axis) { return axis.strides[TO] == 1 && axis.strides[FROM] == 1; }

bool interpret_gather(const Call *call) {
    Gather gather;
    Space window;
    gather.operand = call->operands[0];
    gather.result = call->results[0];
    lay_out(&gather.layout, &call->op->indexing, &gather.operand->shape, call->operands[1], &gather.result->shape);
    window_space(&gather.layout, gather.layout.sizes, &window);
    copy_plan(&gather.window, &window, element_bytes(gather.result));
    gather.run_bytes =
        window.rank <= 1 && is_dense(gather.window.row) ? gather.window.row.size * gather.window.bytes : 0;
    run_ranges(team_for((int64_t)shape_bytes(&gather.result->shape)), window_count(&gather.layout), gather_windows,
               &gather);
    return true;
}

typedef struct {
    Layout layout;
    int count;
    Tensor *const *results, *const *updates;
    const Tensor *converted; /* if set, the elements that updates reach are converted from this instead */
    bool replaces;           /* the region gives its updates */
    const Fold *fold;        /* else, if the region has loops in the operand's own type */
    const Fold *by_parts;    /* else, for a complex sum */
    RowFunction combiner;
} Scatter;

/* A window as runs that are dense in both arrays. */
typedef struct {
    Space starts;
    int64_t count, length;
} Runs;

static void plan_runs(const Layout *layout, const int64_t *sizes, Runs *runs) {
    Space *starts = &runs->starts;
    window_space(layout, sizes, starts);
    runs->length = starts->rank && is_dense(starts->axes[starts->rank - 1]) ? space_take_row(starts).size : 1;
    runs->count = space_count(starts);
}

static inline bool update_run(Scatter *scatter, int64_t in_operand, int64_t in_updates, int64_t length) {
    if (scatter->converted) {
        convert_elements(element_at(scatter->results[0], in_operand), scatter->results[0]->shape.dtype,
                         element_at(scatter->converted, in_operand), scatter->converted->shape.dtype, length);
        return true;
    }
    for (int i = 0; i < scatter->count; i++) {
        char *old = element_at(scatter->results[i], in_operand), *update = element_at(scatter->updates[i], in_updates);
        if (scatter->replaces) memcpy(old, update, length * element_bytes(scatter->results[i]));
        else if (scatter->fold) fold_into(scatter->fold, old, update, length);
        else if (scatter->by_parts) fold_into(scatter->by_parts, old, update, 2 * length);
        else row_function_aim(&scatter->combiner, i, old, update);
    }
    return scatter->replaces || scatter->fold || scatter->by_parts || row_function_run(&scatter->combiner, length);
}

static bool update_runs(Scatter *scatter, const Runs *runs, int64_t in_operand, int64_t in_updates) {
    if (runs->count == 1) return update_run(scatter, in_operand, in_updates, runs->length);
    Cursor cursor;
    cursor_start(&cursor, &runs->starts, 0);
    for (int64_t run = 0; run < runs->count; run++, cursor_next(&cursor, &runs->starts))
        if (!update_run(scatter, in_operand + cursor.offsets[IN_OPERAND], in_updates + cursor.offsets[IN_WINDOWS],
                        runs->length))
            return false;
    return true;
}

static bool update_clipped_window(Scatter *scatter, const Block *block, int64_t window) {
    const Layout *layout = &scatter->layout;
    int64_t offsets[SPACE_ARRAYS], sizes[TN_MAX_RANK];
    for (int array = 0; array < SPACE_ARRAYS; array++)
        offsets[array] = block->offsets[array] + window * layout->row.strides[array];
    memcpy(sizes, layout->sizes, (size_t)layout->operand.rank * sizeof *sizes);
    for (int i = 0; i < layout->index_map.count; i++) {
        int64_t axis = layout->index_map.at[i], start = index_component(layout, offsets[IN_INDICES], i);
        if (start <= -sizes[axis] || start >= layout->operand.dims[axis]) return true;
        int64_t first = max_of(start, 0);
        sizes[axis] = min_of(start + sizes[axis], layout->operand.dims[axis]) - first;
        offsets[IN_OPERAND] += first * layout->operand_strides[axis];
        offsets[IN_WINDOWS] += (first - start) * layout->window_strides[axis];
    }
    Runs runs;
    plan_runs(layout, sizes, &runs);
    return update_runs(scatter, &runs, offsets[IN_OPERAND], offsets[IN_WINDOWS]);
}

static bool update_block(Scatter *scatter, const Runs *whole, const Block *block) {
    int64_t first = block->offsets[IN_WINDOWS], step = scatter->layout.row.strides[IN_WINDOWS];
    if (scatter->fold && !scatter->converted && whole->count * whole->length == 1) {
        scatter->fold->scatter(scatter->results[0]->data, block->places, element_at(scatter->updates[0], first), step,
                               block->count);
        return true;
    }
    for (int64_t i = 0; i < block->count; i++)
        if (!(block->places[i] == OUTSIDE ? update_clipped_window(scatter, block, i)
                                          : update_runs(scatter, whole, block->places[i], first + i * step)))
            return false;
    return true;
}

static bool update_all(Scatter *scatter, const Runs *whole) {
    Block block;
    for (int64_t first = 0, end = window_count(&scatter->layout); first < end; first += block.count) {
        place_block(&scatter->layout, first, end, false, &block);
        if (!update_block(scatter, whole, &block)) return false;
    }
    return true;
}

enum { ELEMENTS_FOR_A_RUN = 64 }; /* that take as long to convert as a run takes to start */

/* Converts at least the elements that the updates reach, and no others if those are few. */
static void convert_reached(Scatter scatter, const Runs *whole, const Tensor *from, Tensor *to) {
    int64_t runs = window_count(&scatter.layout) * whole->count;
    scatter.converted = from;
    scatter.results = &to;
    if (runs < shape_count(&to->shape) / (whole->length + ELEMENTS_FOR_A_RUN)) update_all(&scatter, whole);
    else temporary_store(from, to);
}

/* In the type of the fold. A subtraction has none, and adds the negated updates in f32. */
static bool update_widened(Scatter scatter, const Runs *whole, Prim prim) {
    if (!scatter.fold) scatter.fold = ISA_PICK(cpu_isa(), fold_loops)->folds[TN_F32][FOLD_ADD];
    Tensor *result = scatter.results[0], *updates = tensor_converted(scatter.updates[0], scatter.fold->dtype);
    Tensor *totals = updates ? temporary_for(result, scatter.fold->dtype) : NULL;
    if (totals) {
        float *terms = updates->data;
        for (int64_t i = prim == PRIM_SUB ? shape_count(&updates->shape) : 0; i-- > 0;) terms[i] = -terms[i];
        scatter.results = &totals;
        scatter.updates = &updates;
        convert_reached(scatter, whole, result, totals);
        update_all(&scatter, whole);
        convert_reached(scatter, whole, totals, result);
    }
    release(updates);
    release(totals);
    return totals != NULL;
}

static bool gives_updates(const Graph *region) {
    for (int i = 0; i < region->results.count; i++)
        if (region->results.at[i] != region->parameters.at[region->results.count + i]) return false;
    return !region->has_effects;
}

bool interpret_scatter(const Call *call) {
    const Graph *region = call->op->regions[0];
    Scatter scatter;
    scatter.count = call->result_count;
    scatter.results = call->results;
    scatter.updates = call->operands + scatter.count + 1;
    for (int i = 0; i < scatter.count; i++) {
        call->results[i] = call_take_writable(call, i);
        if (!call->results[i]) return false;
    }
    const Shape *operand = &call->results[0]->shape, *updates = &scatter.updates[0]->shape;
    if (!shape_count(operand) || !shape_count(updates)) return true;
    lay_out(&scatter.layout, &call->op->indexing, operand, call->operands[scatter.count], updates);
    Runs whole;
    plan_runs(&scatter.layout, scatter.layout.sizes, &whole);
    scatter.replaces = gives_updates(region);
    scatter.fold = fold_for(region);
    bool is_complex_sum = dtype_is(operand->dtype, CLASS_COMPLEX) && graph_binary_prim(region) == PRIM_ADD;
    scatter.by_parts =
        is_complex_sum ? ISA_PICK(cpu_isa(), fold_loops)->folds[dtypes[operand->dtype].real][FOLD_ADD] : NULL;
    scatter.converted = NULL;
    scatter.combiner = (RowFunction){0};
    /* Without a fold, each run is a call of the region. */
    bool is_narrow = scatter.fold && scatter.fold->dtype != operand->dtype;
    bool has_short_runs = whole.length < ELEMENTS_FOR_A_RUN && dtype_is(operand->dtype, CLASS_INTEGER);
    if (scatter_widens(call->op, &scatter.layout.indices->shape) || (is_narrow && has_short_runs))
        return update_widened(scatter, &whole, graph_binary_prim(region));
    if (is_narrow) scatter.fold = NULL;
    bool ran =
        scatter.replaces || scatter.fold || row_function_open(&scatter.combiner, region, (RowOptions){whole.length});
    ran = ran && update_all(&scatter, &whole);
    row_function_close(&scatter.combiner);
    return ran;
}
