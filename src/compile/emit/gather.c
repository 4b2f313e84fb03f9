/* Loads whose lanes are not neighbours in memory. */
#include <stdlib.h>
#include <string.h>

#include "compile/emit/emitter.h"

enum { MAX_BLOCK_LANES = 4 };

typedef struct {
    Access access;
    tn_dtype dtype;
    int part, end; /* lanes from `end` on are zero */
} Gather;

static VirType stored_type(const Gather *gather, int lanes) {
    return vir_type(element_stored_lane(gather->dtype), lanes);
}

/* In pieces, so that few addresses are live at once. */
static Inst *lane_by_lane(const Gather *gather, int first, int lanes) {
    if (first >= gather->end) return vir_constant(gather->access.first.base->function, stored_type(gather, lanes), 0);
    if (lanes > MAX_BLOCK_LANES) {
        Inst *low = lane_by_lane(gather, first, lanes / 2);
        return vir_join(low, lane_by_lane(gather, first + lanes / 2, lanes / 2));
    }
    Inst *scalars[MAX_BLOCK_LANES];
    int count = (int)min_of(lanes, gather->end - first);
    for (int i = 0; i < count; i++)
        scalars[i] =
            vir_load(lane_address(&gather->access, gather->dtype, gather->part, first + i), stored_type(gather, 1), 1);
    return vir_vector(lanes, count, scalars);
}

/* A short stride, or a run backwards, from whole vectors that stay between the first lane's element and the last's. */
static Inst *by_shuffles(const Gather *gather, int lanes) {
    int stride = (int)gather->access.stride, span = (lanes - 1) * abs(stride) + 1, lowest = stride < 0 ? 1 - span : 0;
    Inst *result = NULL;
    for (int done = 0; done < span; done += lanes) {
        int start = (int)min_of(done, span - lanes);
        VirAddress address = vir_offset(gather->access.first, (int64_t)(lowest + start) * dtypes[gather->dtype].bytes);
        Inst *next = element_load(address, gather->dtype, lanes, lanes).parts[0];
        uint8_t pattern[VIR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            int at = lane * stride - lowest;
            bool is_new = result && at >= done && at < done + lanes;
            pattern[lane] = (uint8_t)(is_new ? lanes + at - start : done <= lanes && at < lanes ? at : lane);
        }
        result = result || span == lanes ? vir_shuffle(result ? result : next, next, pattern) : next;
    }
    return result;
}

/* Loads of neighbouring elements, such as a point's coordinates, are made together: a block for each lane, transposed.
 */

static bool same_terms(const Expr *a, const Expr *b) {
    return a->term_count == b->term_count && !memcmp(a->terms, b->terms, (size_t)a->term_count * sizeof(Term));
}

typedef struct {
    int lanes, count;
    int first, last;                 /* of the positions that are wanted */
    const Expr *at[MAX_BLOCK_LANES]; /* by position in the block, or NULL */
    const Expr *leader;              /* the first to be defined */
} Neighbours;

static Neighbours neighbours_of(const Emitter *emitter, const Expr *load) {
    int lanes = VIR_BLOCK_BYTES / dtypes[load->dtype].bytes;
    Neighbours found = {lanes, .first = lanes};
    if (lanes > MAX_BLOCK_LANES || lanes > emitter->turn.lanes || element_part_count(load->dtype) > 1) return found;
    const Exprs *exprs = &emitter->nest->exprs;
    for (int id = 0; id < exprs->all.count; id++) {
        const Expr *other = exprs->all.at[id];
        if (other->kind != EXPR_LOAD || other->number != load->number || !is_wanted(emitter, other) || other->extra ||
            load->extra || other->dtype != load->dtype || !same_terms(other->args[0], load->args[0]))
            continue;
        int64_t position = other->args[0]->number - (load->args[0]->number & -lanes);
        if (position < 0 || position >= lanes) continue;
        if (!found.count++) found.leader = other;
        found.at[position] = other;
        found.first = (int)min_of(found.first, position);
        found.last = (int)max_of(found.last, position);
    }
    return found;
}

/* Block b of the result holds the elements of lane `lane + b * neighbours->lanes`. */
static Inst *blocks_from(const Gather *gather, const Neighbours *neighbours, int lane, int lanes) {
    if (lane >= gather->end) return vir_constant(gather->access.first.base->function, stored_type(gather, lanes), 0);
    if (lanes == neighbours->lanes)
        return vir_load(lane_address(&gather->access, gather->dtype, 0, lane), stored_type(gather, lanes),
                        neighbours->last - neighbours->first + 1);
    Inst *low = blocks_from(gather, neighbours, lane, lanes / 2);
    return vir_join(low, blocks_from(gather, neighbours, lane + lanes / 2, lanes / 2));
}

static void define_neighbours(Emitter *emitter, Inst *pointer, const Neighbours *neighbours) {
    const Expr *first = neighbours->at[neighbours->first];
    Gather gather = {emit_access(emitter, pointer, first->args[0], first->dtype), first->dtype, 0,
                     lanes_in_use(emitter)};
    int count = neighbours->lanes;
    Inst *rows[MAX_BLOCK_LANES] = {0};
    for (int row = 0; row < count; row++) rows[row] = blocks_from(&gather, neighbours, row, emitter->turn.lanes);
    vir_transpose_blocks(rows);
    for (int at = neighbours->first; at <= neighbours->last; at++)
        if (neighbours->at[at])
            *value_of(emitter, neighbours->at[at]) = (Elements){first->dtype, {rows[at - neighbours->first]}};
}

/* Where the turns of the jammed loop are neighbours, each lane's are one vector, and a transpose gives them all. */

static bool is_square(const Emitter *emitter, const Expr *load) {
    const Nest *nest = emitter->nest;
    const Expr *index = load->args[0];
    int lanes = emitter->turn.lanes;
    return is_jammed(emitter, load) && nest->jams <= lanes && 2 * nest->jams >= lanes && lanes >= MAX_BLOCK_LANES &&
           !load->extra && index_stride(index, nest->jammed_loop) == 1 &&
           !index_is_irregular(index, nest->jammed_loop) && !load_is_shuffled(load, nest->vector_loop, lanes);
}

static void define_square(Emitter *emitter, Inst *pointer, const Expr *load) {
    Access access = emit_access(emitter, pointer, load->args[0], load->dtype);
    Inst *rows[2][VIR_MAX_LANES] = {{0}};
    Elements row = {0};
    for (int lane = 0; lane < emitter->turn.lanes; lane++) {
        if (lane < lanes_in_use(emitter))
            row = element_load(lane_address(&access, load->dtype, 0, lane), load->dtype, emitter->turn.lanes,
                               emitter->nest->jams);
        for (int part = 0; part < 2; part++) rows[part][lane] = row.parts[part];
    }
    for (int part = 0; part < element_part_count(load->dtype); part++) vir_transpose(rows[part]);
    for (; emitter->jam < emitter->nest->jams; emitter->jam++)
        *value_of(emitter, load) = (Elements){load->dtype, {rows[0][emitter->jam], rows[1][emitter->jam]}};
    emitter->jam = 0;
}

void emit_gather(Emitter *emitter, Inst *pointer, const Expr *load) {
    int lanes = emitter->turn.lanes;
    bool can_shuffle = lanes * lane_bytes(element_lane(load->dtype)) <= vir_register_bytes(emitter->function);
    if (can_shuffle && !emitter->sides && is_square(emitter, load)) {
        if (!emitter->jam) define_square(emitter, pointer, load);
        return;
    }
    bool is_shuffled =
        can_shuffle && lanes_in_use(emitter) == lanes && load_is_shuffled(load, emitter->nest->vector_loop, lanes);
    Neighbours neighbours = is_shuffled || !can_shuffle ? (Neighbours){0} : neighbours_of(emitter, load);
    if (neighbours.count > 1) {
        if (neighbours.leader == load) define_neighbours(emitter, pointer, &neighbours);
        return;
    }
    Gather gather = {emit_access(emitter, pointer, load->args[0], load->dtype), load->dtype, 0, lanes_in_use(emitter)};
    Elements loaded = {load->dtype};
    for (; gather.part < element_part_count(load->dtype); gather.part++)
        loaded.parts[gather.part] = is_shuffled ? by_shuffles(&gather, lanes)
                                                : element_from_stored(load->dtype, lane_by_lane(&gather, 0, lanes));
    *value_of(emitter, load) = loaded;
}
