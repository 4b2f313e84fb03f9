/* Gather and scatter. Gather moves a window that reaches outside the operand back in; scatter drops the elements that
 * fall outside. */
#include <string.h>

#include "interpret/fold.h"
#include "interpret/row_function.h"
#include "interpret/strided.h"

/* The windows' array is gather's result, or scatter's updates. */
enum { IN_WINDOWS = TO, IN_OPERAND = FROM, IN_INDICES = THIRD };

typedef struct {
    tn_ints index_map;
    const Tensor *indices;
    int64_t component_stride; /* between the parts of one index */
    Space batch;              /* a position for each index */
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
    layout->batch.rank = 0;
    for (int axis = 0, index_axis = 0; axis < windows->rank; axis++) {
        if (ints_contain(numbers->window_axes, axis)) continue;
        index_axis += index_axis == numbers->index_axis;
        int paired = ints_find(numbers->index_batch_axes, index_axis);
        int64_t in_operand = paired < 0 ? 0 : layout->operand_strides[numbers->operand_batch_axes.at[paired]];
        space_add(&layout->batch,
                  (SpaceAxis){windows->dims[axis], {strides[axis], in_operand, index_strides[index_axis++]}});
    }
}

static void window_space(const Layout *layout, const int64_t *sizes, Space *space) {
    space_of(space, (tn_ints){layout->operand.rank, sizes}, layout->window_strides, layout->operand_strides);
}

static inline int64_t index_component(const Layout *layout, int64_t index_offset, int component) {
    int64_t offset = index_offset + component * layout->component_stride;
    const Tensor *indices = layout->indices;
    return indices->shape.dtype == TN_I32 ? ((const int32_t *)indices->data)[offset] : tensor_int(indices, offset);
}

static inline void copy_bytes(void *to, const void *from, int64_t bytes) {
    if (bytes == 4) memcpy(to, from, 4);
    else memcpy(to, from, bytes);
}

typedef struct {
    Layout layout;
    const Tensor *operand, *result;
    Copy window;
    int64_t run_bytes; /* of a window that is one run in both arrays, else 0 */
} Gather;

static void gather_windows(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const Gather *gather = context;
    const Layout *layout = &gather->layout;
    int bytes = element_bytes(gather->result);
    Cursor cursor;
    cursor_start(&cursor, &layout->batch, first);
    for (int64_t item = first; item < end; item++, cursor_next(&cursor, &layout->batch)) {
        int64_t offset = cursor.offsets[IN_OPERAND];
        for (int i = 0; i < layout->index_map.count; i++) {
            int64_t axis = layout->index_map.at[i], last_start = layout->operand.dims[axis] - layout->sizes[axis];
            int64_t start = index_component(layout, cursor.offsets[IN_INDICES], i);
            offset += max_of(0, min_of(start, last_start)) * layout->operand_strides[axis];
        }
        char *to = (char *)gather->result->data + cursor.offsets[IN_WINDOWS] * bytes;
        const char *from = (const char *)gather->operand->data + offset * bytes;
        if (gather->run_bytes) copy_bytes(to, from, gather->run_bytes);
        else copy_run(&gather->window, to, from);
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
    run_ranges(team_for((int64_t)shape_bytes(&gather.result->shape)), space_count(&gather.layout.batch), gather_windows,
               &gather);
    return true;
}

typedef struct {
    Layout layout;
    int count;
    Tensor *const *results, *const *updates;
    bool replaces;    /* the region gives its updates */
    const Fold *fold; /* else, if the region has loops in the operand's own type */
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
    for (int i = 0; i < scatter->count; i++) {
        char *old = element_at(scatter->results[i], in_operand), *update = element_at(scatter->updates[i], in_updates);
        if (scatter->replaces) copy_bytes(old, update, length * element_bytes(scatter->results[i]));
        else if (scatter->fold) fold_into(scatter->fold, old, update, 1, length);
        else row_function_aim(&scatter->combiner, i, old, update);
    }
    return scatter->replaces || scatter->fold || row_function_run(&scatter->combiner, length);
}

static bool update_runs(Scatter *scatter, const Runs *runs, int64_t in_operand, int64_t in_updates) {
    Cursor cursor;
    cursor_start(&cursor, &runs->starts, 0);
    for (int64_t run = 0; run < runs->count; run++, cursor_next(&cursor, &runs->starts))
        if (!update_run(scatter, in_operand + cursor.offsets[IN_OPERAND], in_updates + cursor.offsets[IN_WINDOWS],
                        runs->length))
            return false;
    return true;
}

static bool update_clipped_window(Scatter *scatter, const Cursor *cursor) {
    const Layout *layout = &scatter->layout;
    int64_t in_operand = cursor->offsets[IN_OPERAND], in_updates = cursor->offsets[IN_WINDOWS], sizes[TN_MAX_RANK];
    memcpy(sizes, layout->sizes, (size_t)layout->operand.rank * sizeof *sizes);
    for (int i = 0; i < layout->index_map.count; i++) {
        int64_t axis = layout->index_map.at[i], start = index_component(layout, cursor->offsets[IN_INDICES], i);
        if (start <= -sizes[axis] || start >= layout->operand.dims[axis]) return true;
        int64_t first = max_of(start, 0);
        sizes[axis] = min_of(start + sizes[axis], layout->operand.dims[axis]) - first;
        in_operand += first * layout->operand_strides[axis];
        in_updates += (first - start) * layout->window_strides[axis];
    }
    Runs runs;
    plan_runs(layout, sizes, &runs);
    return update_runs(scatter, &runs, in_operand, in_updates);
}

static inline bool update_window(Scatter *scatter, const Runs *whole, const Cursor *cursor) {
    const Layout *layout = &scatter->layout;
    int64_t in_operand = cursor->offsets[IN_OPERAND], in_updates = cursor->offsets[IN_WINDOWS];
    for (int i = 0; i < layout->index_map.count; i++) {
        int64_t axis = layout->index_map.at[i], start = index_component(layout, cursor->offsets[IN_INDICES], i);
        if (start < 0 || start > layout->operand.dims[axis] - layout->sizes[axis])
            return update_clipped_window(scatter, cursor);
        in_operand += start * layout->operand_strides[axis];
    }
    return whole->count == 1 ? update_run(scatter, in_operand, in_updates, whole->length)
                             : update_runs(scatter, whole, in_operand, in_updates);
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
    if (scatter.fold && scatter.fold->dtype != operand->dtype) scatter.fold = NULL;
    scatter.combiner = (RowFunction){0};
    bool ran =
        scatter.replaces || scatter.fold || row_function_open(&scatter.combiner, region, (RowOptions){whole.length});
    const Space *batch = &scatter.layout.batch;
    Cursor cursor;
    cursor_start(&cursor, batch, 0);
    for (int64_t left = space_count(batch); ran && left > 0; left--, cursor_next(&cursor, batch))
        ran = update_window(&scatter, &whole, &cursor);
    row_function_close(&scatter.combiner);
    return ran;
}
