/* Gives every buffer its memory. Buffers that are never live together merge, which removes copies and makes updates
 * and elementwise kernels work in place; what remains is packed into one workspace.
 *
 * Steps are numbered in order, the ones inside loops too. A buffer is live over a few spans of those positions. */
#include <string.h>

#include "compile/plan/pack.h"
#include "compile/plan/plan.h"

enum { LOCAL_BYTES = 32, MIN_SWAPPED_BYTES = 2048, MIN_REUSED_BYTES = 1024, MAX_SPANS = 32 };

/* `opener` is written at `first` and `closer` is read at `last`; they differ once spans have joined. */
typedef struct {
    int first, last, opener, closer;
} Span;

typedef VECTOR(Span) Spans;

typedef struct {
    Spans spans; /* in order */
    bool in_loop, escapes, is_swapped;
} LiveRange;

typedef struct {
    Plan *plan;
    Arena arena;
    LiveRange *ranges;    /* by buffer; after merging, by owner */
    VECTOR(Step *) steps; /* by position; NULL where a block ends */
    const Step *loops[TN_MAX_NESTING + 1];
    int depth;
} Planner;

static bool number_steps(Planner *planner, const Block *block) {
    for (int i = 0; i < block->steps.count; i++) {
        Step *step = block->steps.at[i];
        step->first = planner->steps.count;
        if (!APPEND(&planner->arena, planner->steps, step)) return false;
        for (int b = 0; b < step->block_count; b++)
            if (!number_steps(planner, &step->blocks[b]) || !APPEND(&planner->arena, planner->steps, (Step *)NULL))
                return false;
        step->last = planner->steps.count - 1;
    }
    return true;
}

static Span *latest_span(const LiveRange *range) { return &range->spans.at[range->spans.count - 1]; }

static bool note_write(Planner *planner, int buffer, int position) {
    return APPEND(&planner->arena, planner->ranges[buffer].spans, (Span){position, position, buffer, buffer});
}

/* What a loop reads but does not make, it reads in every turn. */
static bool note_read(Planner *planner, int buffer, int position) {
    if (!planner->ranges[buffer].spans.count && !note_write(planner, buffer, -1)) return false;
    Span *span = latest_span(&planner->ranges[buffer]);
    for (int i = planner->depth - 1; i >= 0; i--) {
        const Step *loop = planner->loops[i];
        if (loop->first > span->first && loop != planner->plan->buffers.at[buffer].state_of) position = loop->last;
    }
    span->last = (int)max_of(span->last, position);
    return true;
}

static bool note_reads(Planner *planner, const Step *step, int first_operand, int position) {
    for (int i = first_operand; i < step->operands.count; i++)
        if (step->operands.at[i].reads && !note_read(planner, step->operands.at[i].buffer, position)) return false;
    return true;
}

static bool note_block(Planner *planner, const Block *block);

static int end_of(const Block *block, int start) {
    return (block->steps.count ? block->steps.at[block->steps.count - 1]->last : start) + 1;
}

static bool note_control(Planner *planner, const Step *step) {
    int selector = step->operands.at[0].buffer;
    planner->ranges[selector].escapes |=
        planner->plan->buffers.at[selector].dtype != (step->kind == STEP_CASE ? TN_I32 : TN_BOOL);
    if (step->kind == STEP_CASE && !note_read(planner, step->operands.at[0].buffer, step->first)) return false;
    if (step->kind != STEP_CASE) planner->loops[planner->depth++] = step;
    for (int b = 0, position = step->first; b < step->block_count; b++) {
        position = end_of(&step->blocks[b], position);
        if (!note_block(planner, &step->blocks[b]) ||
            !note_reads(planner, step, step->kind == STEP_CASE || b, position))
            return false;
    }
    if (step->kind != STEP_CASE) planner->depth--;
    return true;
}

/* Strips run in any order, so whatever they share is live throughout. */
static bool note_strips(Planner *planner, const Step *step) {
    if (!note_block(planner, step->blocks)) return false;
    for (int i = 0; i < step->operands.count; i++) {
        const Operand *operand = &step->operands.at[i];
        LiveRange *range = &planner->ranges[operand->buffer];
        if (!range->spans.count && !note_write(planner, operand->buffer, step->first)) return false;
        if (operand->writes) latest_span(range)->first = (int)min_of(latest_span(range)->first, step->first);
        if (!note_read(planner, operand->buffer, step->last)) return false;
    }
    return true;
}

/* Whether the step could do without the operand's address. */
static bool names_elements(const Plan *plan, const Step *step, const Operand *operand) {
    const Buffer *buffers = plan->buffers.at;
    if (step->kind == STEP_COPY)
        return buffers[step->operands.at[0].buffer].dtype == buffers[step->operands.at[1].buffer].dtype;
    return step->kind == STEP_KERNEL && buffers[operand->buffer].bytes <= LOCAL_BYTES &&
           kernel_names_elements(step->kernel, operand->buffer, buffers[operand->buffer].dtype);
}

static bool note_block(Planner *planner, const Block *block) {
    for (int s = 0; s < block->steps.count; s++) {
        const Step *step = block->steps.at[s];
        if (step->block_count) {
            if (!(step->kind == STEP_STRIPS ? note_strips(planner, step) : note_control(planner, step))) return false;
            continue;
        }
        if (!note_reads(planner, step, 0, step->first)) return false;
        bool is_marker = step->kind == STEP_COPY && step->operands.at[0].buffer == step->operands.at[1].buffer;
        for (int i = 0; i < step->operands.count; i++) {
            const Operand *operand = &step->operands.at[i];
            planner->ranges[operand->buffer].in_loop |= planner->depth > 0;
            planner->ranges[operand->buffer].escapes |= !names_elements(planner->plan, step, operand);
            if (operand->writes && !operand->reads && !is_marker && !note_write(planner, operand->buffer, step->first))
                return false;
        }
    }
    return true;
}

/* Whether the one span may end at the step at which the other begins. */
static bool may_touch(const Planner *planner, Span before, Span after) {
    if (before.last != after.first) return before.last < after.first;
    const Step *step = after.first >= 0 ? planner->steps.at[after.first] : NULL;
    if (!step || before.first == before.last) return false;
    return step->kind == STEP_COPY ||
           (step->kind == STEP_KERNEL && kernel_can_overwrite(step->kernel, before.closer, after.opener));
}

/* Joins two lists of spans into `joined`, which has room. Returns how many, or -1 if they clash. */
static int join_spans(const Planner *planner, Spans a, Spans b, Span *joined) {
    int count = 0;
    for (int i = 0, j = 0; i < a.count || j < b.count;) {
        bool from_a = j == b.count || (i < a.count && a.at[i].first <= b.at[j].first);
        Span next = from_a ? a.at[i++] : b.at[j++];
        if (count && !may_touch(planner, joined[count - 1], next)) return -1;
        if (count && joined[count - 1].last == next.first) {
            joined[count - 1].last = next.last;
            joined[count - 1].closer = next.closer;
        } else {
            joined[count++] = next;
        }
    }
    return count;
}

/* The spans of `all` that reach between the start of `few` and its end. */
static Spans spans_around(Spans all, Spans few) {
    if (!few.count) return (Spans){all.at};
    int first = 0;
    for (int end = all.count; first < end;) {
        int middle = (first + end) / 2;
        if (all.at[middle].last < few.at[0].first) first = middle + 1;
        else end = middle;
    }
    int end = first;
    while (end < all.count && all.at[end].first <= few.at[few.count - 1].last) end++;
    return (Spans){all.at + first, end - first};
}

/* Puts `count` spans in the place of `part`. */
static bool replace_spans(Planner *planner, Spans *all, Spans part, const Span *spans, int count) {
    if (!count) return true;
    int first = (int)(part.at - all->at), rest = all->count - first - part.count;
    while (all->capacity < first + count + rest)
        if (!arena_vector_grow(&planner->arena, &all->at, &all->capacity, sizeof(Span))) return false;
    if (count != part.count) memmove(all->at + first + count, all->at + first + part.count, rest * sizeof(Span));
    memcpy(all->at + first, spans, count * sizeof(Span));
    all->count = first + count + rest;
    return true;
}

static bool is_writable(const Buffer *buffer) { return buffer->home != HOME_CONSTANT && buffer->home != HOME_INPUT; }

/* False only on failure. */
static bool try_merging(Planner *planner, int first, int second) {
    Buffer *buffers = planner->plan->buffers.at;
    int kept = plan_owner(planner->plan, first), gone = plan_owner(planner->plan, second);
    if (buffers[kept].home == HOME_WORKSPACE) {
        int other = kept;
        kept = gone;
        gone = other;
    }
    bool homes_agree = buffers[gone].home == (buffers[kept].home == HOME_STRIP ? HOME_STRIP : HOME_WORKSPACE);
    LiveRange *range = &planner->ranges[kept], *other = &planner->ranges[gone];
    if (kept == gone || !homes_agree || !is_writable(&buffers[kept]) || buffers[kept].bytes != buffers[gone].bytes)
        return true;
    /* The result of a case has a span for each branch, so the work must go with the shorter list. */
    bool is_longer = range->spans.count >= other->spans.count;
    Spans all = (is_longer ? range : other)->spans, few = (is_longer ? other : range)->spans;
    Spans near = spans_around(all, few);
    Span *joined = NEW_ARRAY(Span, near.count + few.count);
    if (!joined) return false;
    int count = join_spans(planner, is_longer ? near : few, is_longer ? few : near, joined);
    bool merged = count >= 0 && replace_spans(planner, &all, near, joined, count);
    memory_free(joined);
    if (!merged) return count < 0;
    *range = (LiveRange){all, range->in_loop || other->in_loop, range->escapes || other->escapes};
    buffers[gone].owner = kept;
    return true;
}

/* Inner loops go first, since their copies would run most often. */
static bool remove_copies(Planner *planner, const Block *block) {
    for (int i = 0; i < block->steps.count; i++)
        for (int b = 0; b < block->steps.at[i]->block_count; b++)
            if (!remove_copies(planner, &block->steps.at[i]->blocks[b])) return false;
    for (int i = 0; i < block->steps.count; i++) {
        const Step *step = block->steps.at[i];
        if (step->kind == STEP_COPY && !try_merging(planner, step->operands.at[0].buffer, step->operands.at[1].buffer))
            return false;
    }
    return true;
}

/* Where a turn's result cannot share the state's memory, the two take turns. */
static void swap_if_possible(Planner *planner, const Step *loop, Step *copy) {
    Plan *plan = planner->plan;
    int from = plan_owner(plan, copy->operands.at[0].buffer), to = plan_owner(plan, copy->operands.at[1].buffer);
    LiveRange *range = &planner->ranges[from];
    if (from == to || plan->buffers.at[copy->operands.at[1].buffer].state_of != loop ||
        plan->buffers.at[from].home != HOME_WORKSPACE || plan->buffers.at[from].bytes < MIN_SWAPPED_BYTES ||
        range->spans.at[0].first <= loop->first || latest_span(range)->last != copy->first)
        return;
    copy->kind = STEP_SWAP;
    range->spans.at[0] = (Span){loop->first, loop->last + 1, from, from};
    range->spans.count = 1;
    range->is_swapped = planner->ranges[to].is_swapped = true;
}

/* A kernel that writes over its input keeps half as much in cache. */
static bool reuse_inputs(Planner *planner, const Step *step) {
    const Plan *plan = planner->plan;
    for (int w = 0; step->operands.count <= MAX_SPANS && w < step->operands.count; w++) {
        for (int r = 0; step->operands.at[w].writes && r < step->operands.count; r++) {
            int output = step->operands.at[w].buffer, input = step->operands.at[r].buffer;
            const LiveRange *written = &planner->ranges[plan_owner(plan, output)],
                            *read = &planner->ranges[plan_owner(plan, input)];
            if (step->operands.at[r].writes || plan->buffers.at[output].bytes < MIN_REUSED_BYTES ||
                written->is_swapped || read->is_swapped || written->spans.count + read->spans.count > MAX_SPANS ||
                latest_span(read)->last != step->first)
                continue;
            if (!try_merging(planner, input, output)) return false;
        }
    }
    return true;
}

static bool needs_place(const Planner *planner, int buffer, Home home) {
    return planner->plan->buffers.at[buffer].home == home && plan_owner(planner->plan, buffer) == buffer &&
           planner->ranges[buffer].spans.count;
}

static Allocation allocation_of(const Planner *planner, int buffer) {
    const LiveRange *range = &planner->ranges[buffer];
    Buffer *home = &planner->plan->buffers.at[buffer];
    return (Allocation){range->spans.at[0].first, latest_span(range)->last, home->bytes, &home->place};
}

static bool pack_strips(Planner *planner, Step *parent, Allocation *allocations) {
    int count = 0;
    for (int s = 0; s < parent->blocks->steps.count; s++) {
        const Step *step = parent->blocks->steps.at[s];
        for (int i = 0; i < step->operands.count; i++)
            if (step->operands.at[i].writes && !step->operands.at[i].reads &&
                needs_place(planner, step->operands.at[i].buffer, HOME_STRIP))
                allocations[count++] = allocation_of(planner, step->operands.at[i].buffer);
    }
    int64_t bytes = parent->strips.worker_bytes = pack_allocations(allocations, count);
    planner->plan->buffers.at[parent->operands.at[0].buffer].bytes = bytes * planner->plan->target.threads;
    return bytes >= 0;
}

static bool place_buffers(Planner *planner) {
    Plan *plan = planner->plan;
    Allocation *allocations = ARENA_ARRAY(&planner->arena, Allocation, plan->buffers.count);
    if (!allocations) return false;
    for (int i = 0; i < plan->all_steps.count; i++)
        if (plan->all_steps.at[i]->kind == STEP_STRIPS && !pack_strips(planner, plan->all_steps.at[i], allocations))
            return false;
    double demand = 0;
    int count = 0;
    for (int b = 0; b < plan->buffers.count; b++) {
        if (!needs_place(planner, b, HOME_WORKSPACE)) continue;
        Buffer *buffer = &plan->buffers.at[b];
        const LiveRange *range = &planner->ranges[b];
        demand += (double)buffer->bytes;
        if (range->in_loop && !range->escapes && buffer->bytes && buffer->bytes <= LOCAL_BYTES) {
            buffer->home = HOME_LOCAL;
            buffer->first_use = (int)max_of(range->spans.at[0].first, 0);
            buffer->last_use = latest_span(range)->last;
        } else {
            allocations[count++] = allocation_of(planner, b);
        }
    }
    if (demand > 0x1p62) return fail(TN_ERROR_MEMORY, "compile: the program's arrays take %.3g bytes", demand);
    return (plan->workspace_bytes = pack_allocations(allocations, count)) >= 0;
}

static bool plan_all(Planner *planner) {
    Plan *plan = planner->plan;
    planner->ranges = ARENA_ARRAY(&planner->arena, LiveRange, plan->buffers.count);
    if (!planner->ranges || !number_steps(planner, &plan->main) || !note_block(planner, &plan->main)) return false;
    for (int b = 0; b < plan->buffers.count; b++)
        if (plan->buffers.at[b].home == HOME_OUTPUT && !note_read(planner, b, planner->steps.count)) return false;
    if (!remove_copies(planner, &plan->main)) return false;
    for (int position = 0; position < planner->steps.count; position++) {
        const Step *loop = planner->steps.at[position];
        for (int i = 0; loop && loop->kind == STEP_LOOP && i < loop->blocks[1].steps.count; i++)
            if (loop->blocks[1].steps.at[i]->kind == STEP_COPY)
                swap_if_possible(planner, loop, loop->blocks[1].steps.at[i]);
    }
    for (int position = 0; position < planner->steps.count; position++) {
        const Step *step = planner->steps.at[position];
        if (step && step->kind == STEP_KERNEL && !reuse_inputs(planner, step)) return false;
    }
    return place_buffers(planner);
}

bool plan_memory(Plan *plan) {
    Planner planner = {plan};
    bool planned = plan_all(&planner);
    arena_free(&planner.arena);
    return planned;
}
