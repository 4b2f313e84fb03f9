/* Prefix reductions. A common reducer runs in blocks, each offset by the total before it, so long sums stay accurate.
 */
#include <string.h>

#include "interpret/fold.h"
#include "interpret/row_function.h"
#include "interpret/strided.h"

enum { BLOCK_LENGTH = 1024, MIN_ROW = 16 /* that is worth a call of a region */ };

/* The tensors are [outer, length, inner]. */
typedef struct {
    const Fold *fold;
    const Tensor *source, *target;
    const void *initial;
    int64_t length, inner, direction;
} Prefix;

static int64_t row_offset(const Prefix *prefix, int64_t outer, int64_t step) {
    return (outer * prefix->length + (prefix->direction > 0 ? step : prefix->length - 1 - step)) * prefix->inner;
}

static void fold_line_block(const Prefix *prefix, int64_t outer, int64_t start, int64_t count) {
    int64_t first = row_offset(prefix, outer, start);
    const void *before = start ? element_at(prefix->target, first - prefix->direction) : prefix->initial;
    prefix->fold->running(element_at(prefix->target, first), before, element_at(prefix->source, first),
                          prefix->direction, count);
}

static void fold_wide_block(const Prefix *prefix, int64_t outer, int64_t start, int64_t count) {
    const void *previous = NULL;
    for (int64_t step = start; step < start + count; step++) {
        int64_t offset = row_offset(prefix, outer, step);
        const void *row = element_at(prefix->source, offset), *other = step ? previous : prefix->initial;
        Windows with = {other, (const int64_t[]){0}, other != NULL, step > 0, prefix->inner};
        prefix->fold->windows(element_at(prefix->target, offset), row, &with);
        previous = element_at(prefix->target, offset);
    }
    for (int64_t step = start; start && step < start + count; step++)
        fold_into(prefix->fold, element_at(prefix->target, row_offset(prefix, outer, step)),
                  element_at(prefix->target, row_offset(prefix, outer, start - 1)), prefix->inner);
}

static void fold_prefixes(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const Prefix *prefix = context;
    for (int64_t outer = first; outer < end; outer++)
        for (int64_t start = 0; start < prefix->length; start += BLOCK_LENGTH)
            (prefix->inner == 1 ? fold_line_block : fold_wide_block)(prefix, outer, start,
                                                                     min_of(BLOCK_LENGTH, prefix->length - start));
}

static bool accumulate_by_fold(const Call *call, Prefix prefix, int64_t outer) {
    int64_t initial;
    convert_elements(&initial, prefix.fold->dtype, prefix.initial, prefix.source->shape.dtype, 1);
    prefix.initial = &initial;
    prefix.source = tensor_converted(prefix.source, prefix.fold->dtype);
    prefix.target = prefix.source ? temporary_for(call->results[0], prefix.fold->dtype) : NULL;
    if (prefix.target) {
        run_ranges(team_for((int64_t)shape_bytes(&prefix.source->shape)), outer, fold_prefixes, &prefix);
        temporary_store(prefix.target, call->results[0]);
    }
    release(prefix.source);
    release(prefix.target);
    return prefix.target != NULL;
}

/* Takes one step along the axis for all of [outer, inner] at once. */
static bool accumulate_by_rows(const Prefix *prefix, int64_t outer, RowFunction *reducer, const Tensor *rows) {
    int64_t width = outer * prefix->inner, dense[] = {prefix->inner, 1}, spread[] = {prefix->length * prefix->inner, 1};
    int bytes = element_bytes(rows);
    Space load, store;
    space_of(&load, TN_DIMS(outer, prefix->inner), dense, spread);
    space_of(&store, TN_DIMS(outer, prefix->inner), spread, dense);
    fill_elements(rows->data, prefix->initial, bytes, width);
    row_function_aim(reducer, 0, rows->data, element_at(rows, width));
    for (int64_t step = 0; step < prefix->length; step++) {
        int64_t offset = row_offset(prefix, 0, step);
        copy_strided(&load, element_at(rows, width), element_at(prefix->source, offset), bytes);
        if (!row_function_run(reducer, width)) return false;
        copy_strided(&store, element_at(prefix->target, offset), rows->data, bytes);
    }
    return true;
}

/* For an associative reducer on a long line: in each round, every element takes in the one twice as far back. */
static bool accumulate_by_doubling(const Prefix *prefix, int64_t outer, RowFunction *reducer, const Tensor *spare) {
    int64_t count = prefix->length * prefix->inner;
    int bytes = element_bytes(spare);
    for (int64_t start = 0; start < outer * count; start += count) {
        char *line = element_at(prefix->target, start);
        fill_elements(spare->data, prefix->initial, bytes, prefix->inner);
        memcpy(line, element_at(prefix->source, start), count * bytes);
        row_function_aim(reducer, 0, element_at(prefix->target, row_offset(prefix, start / count, 0)), spare->data);
        if (!row_function_run(reducer, prefix->inner)) return false;
        for (int64_t back = prefix->inner; back < count; back *= 2) {
            char *later = line + back * bytes;
            memcpy(spare->data, prefix->direction > 0 ? line : later, (count - back) * bytes);
            row_function_aim(reducer, 0, prefix->direction > 0 ? later : line, spare->data);
            if (!row_function_run(reducer, count - back)) return false;
        }
    }
    return true;
}

bool interpret_cumulative(const Call *call) {
    int axis = (int)call->op->cumulative.axis;
    const Shape *shape = &call->operands[0]->shape;
    int64_t outer = ints_product((tn_ints){axis, shape->dims}), width = shape_count(shape) / shape->dims[axis];
    Prefix prefix = {.fold = fold_for(call->op->regions[0]),
                     .source = call->operands[0],
                     .target = call->results[0],
                     .initial = call->operands[1]->data,
                     .length = shape->dims[axis],
                     .inner = width / outer,
                     .direction = call->op->cumulative.reverse ? -1 : 1};
    if (prefix.fold) return accumulate_by_fold(call, prefix, outer);
    bool doubles = prim_commutes(graph_binary_prim(call->op->regions[0])) && width < MIN_ROW && prefix.length > MIN_ROW;
    if (doubles) width = prefix.length * prefix.inner;
    Tensor *rows = tensor_new_of(shape->dtype, TN_DIMS(doubles ? 1 : 2, width));
    if (!rows) return false;
    RowFunction reducer;
    bool ran = row_function_open(&reducer, call->op->regions[0], (RowOptions){width}) &&
               (doubles ? accumulate_by_doubling : accumulate_by_rows)(&prefix, outer, &reducer, rows);
    row_function_close(&reducer);
    release(rows);
    return ran;
}
