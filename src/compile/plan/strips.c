/* Strip mining: keeps a few rows in cache through a run of steps: a product, then a softmax, then the next product,
 * say. Each thread takes one strip of rows through all of them, and what only they use shrinks to a strip's size.
 *
 * Strips are chosen by shape alone, so that results do not depend on the number of threads. */
#include <string.h>

#include "compile/plan/rows.h"

enum {
    MIN_LINK_BYTES = 256 << 10,      /* smaller arrays stay in cache anyway */
    STRIP_BYTES = 64 << 10,          /* of the widest link, */
    PRODUCT_STRIP_BYTES = 256 << 10, /* and where a product needs enough rows to run well */
    MAX_ROW_BYTES = 1 << 20,
    MAX_SHARED_ELEMENTS = 80 << 10,
    MAX_THIN_SIDE = 256,
    MIN_ROW_ELEMENTS = 32,
    MIN_PRODUCT_ROWS = 96, /* twice that for weights, which would otherwise be staged just once */
    MIN_STRIPS = 16,
    WINDOW = 48
};

typedef enum { GOES_BEFORE, GOES_INSIDE, GOES_AFTER } Placement;

/* What the steps inside and after a run do to a buffer. Valid for one attempt only. */
typedef struct {
    int attempt;
    bool written[3], read[3]; /* by Placement */
    bool follows_rows;
    int reads_inside;
} Use;

typedef struct {
    int64_t rows, group_rows, strip_rows, least_rows, row_bytes, saved_bytes;
    bool has_product;
    int length; /* of the stretch of the block that it rearranges */
    Placement placements[WINDOW];
    RowMap maps[WINDOW];
} Run;

typedef struct {
    Plan *plan;
    Use *uses;
    int *reader_counts;
    int attempt;
    Run *trial;
} StripMining;

static Use *use_of(StripMining *mining, int buffer) {
    if (mining->uses[buffer].attempt != mining->attempt) mining->uses[buffer] = (Use){mining->attempt};
    return &mining->uses[buffer];
}

static bool must_follow(StripMining *mining, const Step *step, Placement placement) {
    for (int i = 0; i < step->operands.count; i++) {
        const Use *use = use_of(mining, step->operands.at[i].buffer);
        if (use->written[placement] || (use->read[placement] && step->operands.at[i].writes)) return true;
    }
    return false;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) { return b ? greatest_common_divisor(b, a % b) : a; }

static int64_t choose_strip_rows(const Run *run) {
    int64_t strip_rows = run->group_rows;
    while (strip_rows > 1 && divide_up(strip_rows, 2) >= run->least_rows &&
           (strip_rows * run->row_bytes > (run->has_product ? PRODUCT_STRIP_BYTES : STRIP_BYTES) ||
            run->rows / run->group_rows * divide_up(run->group_rows, strip_rows) < MIN_STRIPS))
        strip_rows = divide_up(strip_rows, 2);
    return divide_up(run->group_rows, divide_up(run->group_rows, strip_rows));
}

/* Each strip fetches the other matrix again. One that is not in cache pays only where the product is so thin that its
 * time goes to the rows, as in attention. */
static bool admit_product(Run *run, const Nest *nest, const RowLoops *loops) {
    ProductRows rows = product_rows(nest, loops);
    int64_t group_rows = greatest_common_divisor(run->group_rows, rows.group_rows);
    int64_t least_rows =
        max_of(run->least_rows, rows.is_batch ? 1 : divide_up(MIN_PRODUCT_ROWS << !rows.has_batch, rows.free_rows));
    bool is_far = !rows.is_batch && rows.columns > MAX_SHARED_ELEMENTS / rows.terms;
    if (rows.splits_matrices || rows.columns == 1 || (is_far && min_of(rows.columns, rows.terms) > MAX_THIN_SIDE) ||
        group_rows < least_rows || run->rows / least_rows < MIN_STRIPS / 2)
        return false;
    run->group_rows = group_rows;
    run->least_rows = least_rows;
    run->has_product = true;
    return true;
}

/* The rows cannot fill vector lanes, so each must have enough of its own, or next to nothing. */
static bool suits_rows(const Kernel *kernel, int64_t rows) {
    int64_t turns = 0;
    for (int n = 0; n < kernel->nests.count; n++) {
        int64_t product = 1;
        for (int loop = 0; loop < kernel->nests.at[n]->loop_count; loop++)
            product *= kernel->nests.at[n]->loops[loop].extent;
        turns += product;
    }
    return turns >= MIN_ROW_ELEMENTS / 2 * rows || (turns == rows && kernel_size(kernel) < MIN_ROW_ELEMENTS);
}

/* `key` is a buffer whose rows the step must follow. */
static bool admit(StripMining *mining, const Step *step, int key, RowMap *map) {
    const Plan *plan = mining->plan;
    Run *run = mining->trial;
    if (key < 0 || !step_has_rows(step) || !step_map_rows(plan, step, key, run->rows, map)) return false;
    int64_t saved = 0, row_bytes = run->row_bytes;
    for (int i = 0; i < step->operands.count; i++) {
        int buffer = step->operands.at[i].buffer;
        const Use *use = use_of(mining, buffer);
        if (!use->written[GOES_INSIDE]) continue;
        if (!use->follows_rows || !step_follows_rows(plan, step, buffer, map)) return false;
        saved += plan->buffers.at[buffer].bytes;
        row_bytes = max_of(row_bytes, plan->buffers.at[buffer].bytes / run->rows);
    }
    if (row_bytes > MAX_ROW_BYTES ||
        !(step->kernel->is_product ? admit_product(run, step->kernel->nests.at[0], map->nests)
                                   : suits_rows(step->kernel, run->rows)))
        return false;
    for (int i = 0; i < step->operands.count; i++) {
        int buffer = step->operands.at[i].buffer;
        if (!step->operands.at[i].writes && use_of(mining, buffer)->read[GOES_INSIDE] &&
            !use_of(mining, buffer)->written[GOES_INSIDE] && step_follows_rows(plan, step, buffer, map)) {
            saved += plan->buffers.at[buffer].bytes;
            row_bytes = max_of(row_bytes, plan->buffers.at[buffer].bytes / run->rows);
        }
    }
    run->saved_bytes += saved;
    run->row_bytes = row_bytes;
    return true;
}

static int link_of(StripMining *mining, const Step *step) {
    for (int i = 0; i < step->operands.count; i++)
        if (use_of(mining, step->operands.at[i].buffer)->written[GOES_INSIDE]) return step->operands.at[i].buffer;
    return -1;
}

static void record(StripMining *mining, const Step *step, Placement placement, const RowMap *map) {
    for (int i = 0; i < step->operands.count; i++) {
        const Operand *operand = &step->operands.at[i];
        Use *use = use_of(mining, operand->buffer);
        use->written[placement] |= operand->writes;
        use->read[placement] |= operand->reads;
        if (placement != GOES_INSIDE) continue;
        use->reads_inside += operand->reads;
        if (operand->writes)
            use->follows_rows = mining->plan->buffers.at[operand->buffer].dtype &&
                                step_follows_rows(mining->plan, step, operand->buffer, map);
    }
}

/* Grows a run from the first step. Steps in between that do not join it move before or after it. */
static void grow(StripMining *mining, Step *const *steps, int count, int key, int64_t rows) {
    Run *run = mining->trial;
    memset(run, 0, offsetof(Run, placements));
    run->rows = run->group_rows = rows;
    run->least_rows = 1;
    mining->attempt++;
    for (int i = 0; i < count && i < WINDOW; i++) {
        const Step *step = steps[i];
        if (step->block_count || step_calls(step, CALL_HOST)) break;
        bool is_free = !must_follow(mining, step, GOES_AFTER);
        Placement placement = is_free && admit(mining, step, i ? link_of(mining, step) : key, &run->maps[i])
                                  ? GOES_INSIDE
                              : is_free && !must_follow(mining, step, GOES_INSIDE) ? GOES_BEFORE
                                                                                   : GOES_AFTER;
        if (!i && placement != GOES_INSIDE) break;
        run->placements[i] = placement;
        record(mining, step, placement, &run->maps[i]);
        if (placement == GOES_INSIDE) run->length = i + 1;
    }
    run->strip_rows = choose_strip_rows(run);
}

static int largest_output(const Plan *plan, const Step *step) {
    int largest = -1;
    for (int i = 0; i < step->operands.count; i++) {
        const Buffer *buffer = &plan->buffers.at[step->operands.at[i].buffer];
        if (step->operands.at[i].writes && buffer->dtype &&
            (largest < 0 || buffer->bytes > plan->buffers.at[largest].bytes))
            largest = step->operands.at[i].buffer;
    }
    return largest;
}

static bool is_large(const Plan *plan, const Step *step) {
    for (int i = 0; i < step->operands.count; i++)
        if (plan->buffers.at[step->operands.at[i].buffer].bytes >= MIN_LINK_BYTES) return true;
    return false;
}

/* Leaves the run that saves most in `trial`, and its uses in place. */
static bool find_run(StripMining *mining, Step *const *steps, int count) {
    int key = step_has_rows(steps[0]) && is_large(mining->plan, steps[0]) ? largest_output(mining->plan, steps[0]) : -1;
    int64_t counts[MAX_ROW_LOOPS], best_rows = 0, best_saved = MIN_LINK_BYTES;
    for (int i = 0, options = key < 0 ? 0 : step_row_counts(mining->plan, steps[0], key, counts); i < options; i++) {
        grow(mining, steps, count, key, counts[i]);
        const Run *run = mining->trial;
        if (run->saved_bytes < best_saved || run->row_bytes < 4 * MIN_ROW_ELEMENTS ||
            divide_up(run->rows, run->strip_rows) < MIN_STRIPS / 2)
            continue;
        best_saved = run->saved_bytes;
        best_rows = counts[i];
    }
    if (best_rows) grow(mining, steps, count, key, best_rows);
    return best_rows > 0;
}

/* Lists what a step inside shares with the rest of the program, and shrinks what it does not. */
static bool share_or_shrink(StripMining *mining, Step *parent, const Step *step) {
    Plan *plan = mining->plan;
    for (int i = 0; i < step->operands.count; i++) {
        Operand operand = step->operands.at[i];
        Buffer *buffer = &plan->buffers.at[operand.buffer];
        const Use *use = use_of(mining, operand.buffer);
        if (buffer->home == HOME_STRIP || step_find_operand(parent, operand.buffer) >= 0) continue;
        if (operand.writes && use->follows_rows && use->reads_inside == mining->reader_counts[operand.buffer]) {
            buffer->home = HOME_STRIP;
            buffer->bytes = buffer->bytes / parent->strips.rows * parent->strips.strip_rows;
        } else if (!step_add_operand(plan, parent, (Operand){operand.buffer, operand.reads, operand.writes})) {
            return false;
        }
    }
    return true;
}

/* Adds the steps before the run, and the run, to `done`. Those after it stay at the end of its stretch. */
static int apply_run(StripMining *mining, Step **steps, Block *done) {
    Plan *plan = mining->plan;
    const Run *run = mining->trial;
    Step *parent = plan_add_step(plan, NULL, STEP_STRIPS, NULL);
    if (!parent || !(parent->blocks = ARENA_ARRAY(&plan->arena, Block, 1)) || !step_add_scratch(plan, parent, 0))
        return -1;
    parent->block_count = 1;
    parent->strips = (Strips){run->rows, run->group_rows, run->strip_rows};
    for (int i = 0; i < run->length; i++)
        if (run->placements[i] != GOES_AFTER &&
            !APPEND(&plan->arena, (run->placements[i] == GOES_BEFORE ? done : parent->blocks)->steps, steps[i]))
            return -1;
    for (int i = 0; i < run->length; i++) {
        if (run->placements[i] != GOES_INSIDE) continue;
        if (!share_or_shrink(mining, parent, steps[i])) return -1;
        step_keep_to_rows(steps[i], &run->maps[i], &parent->strips);
    }
    int first_left = run->length;
    for (int i = run->length - 1; i >= 0; i--)
        if (run->placements[i] == GOES_AFTER) steps[--first_left] = steps[i];
    return APPEND(&plan->arena, done->steps, parent) ? first_left : -1;
}

static bool mine_block(StripMining *mining, Block *block) {
    Block done = {0};
    for (int i = 0; i < block->steps.count;) {
        Step *step = block->steps.at[i];
        for (int b = 0; b < step->block_count; b++)
            if (!mine_block(mining, &step->blocks[b])) return false;
        int taken = find_run(mining, block->steps.at + i, block->steps.count - i)
                        ? apply_run(mining, block->steps.at + i, &done)
                    : APPEND(&mining->plan->arena, done.steps, step) ? 1
                                                                     : -1;
        if (taken < 0) return false;
        i += taken;
    }
    *block = done;
    return true;
}

bool plan_strips(Plan *plan) {
    Arena arena = {0};
    int count = plan->buffers.count;
    StripMining mining = {plan, ARENA_ARRAY(&arena, Use, count), ARENA_ARRAY(&arena, int, count),
                          .trial = ARENA_ARRAY(&arena, Run, 1)};
    for (int s = 0; mining.reader_counts && s < plan->all_steps.count; s++)
        for (int i = 0; i < plan->all_steps.at[s]->operands.count; i++)
            mining.reader_counts[plan->all_steps.at[s]->operands.at[i].buffer] +=
                plan->all_steps.at[s]->operands.at[i].reads;
    bool mined = mining.uses && mining.reader_counts && mining.trial && mine_block(&mining, &plan->main);
    arena_free(&arena);
    return mined;
}
