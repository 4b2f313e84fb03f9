/* Runs a planned contraction: cuts it into tasks and boxes, lists each box's offsets and calls the microkernels. */
#include "kernels/contract/micro.h"

typedef struct {
    int64_t first, end;
} tnk_range;

typedef struct {
    const tnk_contraction *plan;
    tnk_microkernels microkernels;
    tnk_scratch_layout layout;
    int64_t bytes;
    const char *a, *b;
    char *c, *scratch;
} tnk_contract_job;

typedef struct {
    tnk_range batch, m, n, k;
    char *c, *scratch;
} tnk_contract_share;

/* Part `index` of `parts`, cut at multiples of `unit`. */
static tnk_range tnk_part(int64_t total, int64_t parts, int64_t index, int64_t unit) {
    if (parts == 1) return (tnk_range){0, total};
    int64_t units = tnk_divide_up(total, unit);
    return (tnk_range){units * index / parts * unit, tnk_smaller(units * (index + 1) / parts * unit, total)};
}

/* Divides `number` by `base` and returns the remainder. Small calls rarely need the slow division. */
static inline int64_t tnk_take_digit(int64_t *number, int64_t base) {
    int64_t rest = *number < base ? 0 : *number / base, digit = *number - rest * base;
    *number = rest;
    return digit;
}

/* The offsets of one position in a list. `size` is its place along the innermost axis. */
static inline tnk_axis tnk_locate(const tnk_axes *list, int64_t position) {
    tnk_axis at = {0, 0, 0, 0};
    for (int64_t index = 0; position > 0; index++) {
        const tnk_axis *axis = &list->axes[index];
        int64_t place = tnk_take_digit(&position, axis->size);
        if (index == 0) at.size = place;
        at.a += place * axis->a;
        at.b += place * axis->b;
        at.c += place * axis->c;
    }
    return at;
}

/* Lists `count` offsets into the first array that the kind has, then as many into the second. */
static inline void tnk_list_offsets(const tnk_axes *list, int kind, int64_t first, int64_t count, int64_t *table) {
    const tnk_axis *inner = &list->axes[0];
    int64_t step = kind == TNK_N ? inner->b : inner->a, second_step = kind == TNK_K ? inner->b : inner->c;
    for (int64_t done = 0; done < count;) {
        tnk_axis at = tnk_locate(list, first + done);
        int64_t offset = kind == TNK_N ? at.b : at.a, second = kind == TNK_K ? at.b : at.c;
        int64_t end = tnk_smaller(count, done + inner->size - at.size);
        _Pragma("GCC unroll 4") for (; done < end; done++, offset += step, second += second_step) {
            table[done] = offset;
            table[count + done] = second;
        }
    }
}

static void tnk_set_rows(tnk_box *box, const tnk_axes *m, int64_t first, int64_t count, void *table) {
    tnk_list_offsets(m, TNK_M, first, count, table);
    box->rows = count;
    box->a_rows = table;
    box->c_rows = box->a_rows + count;
}

static void tnk_set_columns(tnk_box *box, const tnk_axes *n, int64_t first, int64_t count, void *table) {
    tnk_list_offsets(n, TNK_N, first, count, table);
    box->columns = count;
    box->b_columns = table;
    box->c_columns = box->b_columns + count;
    box->dense_in_c = n->count == 1 && n->axes[0].c == 1;
}

static void tnk_set_depths(tnk_box *box, const tnk_axes *k, int64_t first, int64_t count, void *table) {
    tnk_list_offsets(k, TNK_K, first, count, table);
    box->depth = count;
    box->a_depths = table;
    box->b_depths = box->a_depths + count;
    box->a_in_fours = k->axes[0].a == 1 && (k->count == 1 || (k->axes[0].size | first) % 4 == 0);
}

/* One block of B against all the share's rows, for each element of the batch. */
static void tnk_run_tiles(const tnk_contract_job *job, const tnk_contract_share *share, tnk_box *box, int64_t depth) {
    const tnk_contraction *plan = job->plan;
    tnk_set_depths(box, &plan->k, depth, box->depth, share->scratch + job->layout.depths);
    box->panels = share->scratch + job->layout.panels;
    bool in_place = plan->method == TNK_TILES_IN_PLACE;
    box->columns_in_place = in_place ? box->columns & -job->microkernels.panel_columns : 0;
    bool rows_listed = false;
    for (int64_t batch = share->batch.first; batch < share->batch.end; batch++) {
        tnk_axis at = tnk_locate(&plan->batch, batch);
        box->a = job->a + at.a * job->bytes;
        box->c = share->c + at.c * job->bytes;
        box->b = job->b + at.b * job->bytes;
        if (box->columns_in_place < box->columns) job->microkernels.pack(box);
        for (int64_t row = share->m.first; row < share->m.end; row += TNK_M_BLOCK) {
            int64_t rows = tnk_smaller(TNK_M_BLOCK, share->m.end - row);
            if (!rows_listed) tnk_set_rows(box, &plan->m, row, rows, share->scratch);
            rows_listed = share->m.end - share->m.first <= TNK_M_BLOCK;
            job->microkernels.tiles(box);
        }
    }
}

static void tnk_run_few_rows(const tnk_contract_job *job, const tnk_contract_share *share, tnk_box *box,
                             int64_t depth) {
    const tnk_contraction *plan = job->plan;
    tnk_set_rows(box, &plan->m, 0, plan->m.total, share->scratch);
    for (int64_t batch = share->batch.first; batch < share->batch.end; batch++) {
        tnk_axis at = tnk_locate(&plan->batch, batch);
        box->a = job->a + (at.a + depth * box->a_step) * job->bytes;
        box->b = job->b + (at.b + depth * box->b_step) * job->bytes;
        box->c = share->c + at.c * job->bytes;
        if (plan->method == TNK_DOTS) job->microkernels.dots(box);
        else job->microkernels.scaled_rows(box);
    }
}

/* Each lane of a dot product sums in sequence, so narrow vectors need shorter blocks to be as accurate as wide ones. */
static int64_t tnk_depth_of_box(const tnk_contract_job *job) {
    enum { TNK_TERMS_PER_LANE = 512 };
    const tnk_contraction *plan = job->plan;
    if (plan->method == TNK_DOTS) return tnk_smaller(plan->k_block, TNK_TERMS_PER_LANE * job->microkernels.lanes);
    return plan->method == TNK_SCALED_ROWS ? plan->k.total : plan->k_block;
}

static void tnk_contract_task(void *context, int64_t index, int worker) {
    const tnk_contract_job *job = context;
    const tnk_contraction *plan = job->plan;
    tnk_contract_share share = {.c = job->c, .scratch = job->scratch + worker * plan->worker_bytes};
    share.n =
        tnk_part(plan->n.total, plan->n_parts, tnk_take_digit(&index, plan->n_parts), job->microkernels.panel_columns);
    share.m = tnk_part(plan->m.total, plan->m_parts, tnk_take_digit(&index, plan->m_parts), TNK_TILE_ROWS);
    int64_t k_part = tnk_take_digit(&index, plan->k_parts);
    share.k = tnk_part(plan->k.total, plan->k_parts, k_part, 16);
    share.c += k_part * plan->batch.total * plan->m.total * plan->n.total * job->bytes;
    share.batch = tnk_part(plan->batch.total, plan->batch_parts, index, 1);
    if (share.m.first == share.m.end) return;

    tnk_box box;
    box.a_step = plan->k.axes[0].a;
    box.b_step = plan->k.axes[0].b;
    box.k_block = plan->k_block;
    box.buffer = share.scratch + job->layout.buffer;
    int64_t k_block = tnk_depth_of_box(job);
    for (int64_t column = share.n.first; column < share.n.end; column += plan->n_block) {
        int64_t columns = tnk_smaller(plan->n_block, share.n.end - column);
        tnk_set_columns(&box, &plan->n, column, columns, share.scratch + job->layout.columns);
        for (int64_t depth = share.k.first; depth < share.k.end; depth += k_block) {
            box.depth = tnk_smaller(k_block, share.k.end - depth);
            box.sign = plan->sign == 0 && depth > share.k.first ? 1 : plan->sign;
            if (plan->method >= TNK_SCALED_ROWS) tnk_run_few_rows(job, &share, &box, depth);
            else tnk_run_tiles(job, &share, &box, depth);
        }
    }
}

/* The parts of a split k each fill a dense copy of C. */
static tnk_contraction tnk_plan_for_parts(const tnk_contraction *plan) {
    tnk_contraction dense = *plan;
    tnk_axes *lists[] = {&dense.n, &dense.m, &dense.batch};
    int64_t stride = 1;
    for (int list = 0; list < 3; list++)
        for (int64_t index = 0; index < lists[list]->count; index++) {
            lists[list]->axes[index].c = stride;
            stride *= lists[list]->axes[index].size;
        }
    dense.sign = 0;
    return dense;
}

static void tnk_sum_parts_task(void *context, int64_t index, int worker) {
    const tnk_contract_job *job = context;
    const tnk_contraction *plan = job->plan;
    int64_t m = plan->m.total, n = plan->n.total;
    char *scratch = job->scratch + worker * plan->worker_bytes;
    tnk_range share = tnk_part(m, plan->threads, index, 1);
    tnk_box box = {.depth = plan->k_parts, .a_step = n, .b_step = plan->batch.total * m * n, .sign = plan->sign};
    for (int64_t column = 0; column < n; column += plan->n_block) {
        tnk_set_columns(&box, &plan->n, column, tnk_smaller(plan->n_block, n - column), scratch + job->layout.columns);
        for (int64_t row = share.first; row < share.end; row += TNK_M_BLOCK) {
            tnk_set_rows(&box, &plan->m, row, tnk_smaller(TNK_M_BLOCK, share.end - row), scratch);
            for (int64_t batch = 0; batch < plan->batch.total; batch++) {
                box.buffer = job->scratch - plan->partial_bytes + ((batch * m + row) * n + column) * job->bytes;
                box.c = job->c + tnk_locate(&plan->batch, batch).c * job->bytes;
                job->microkernels.sum_parts(&box);
            }
        }
    }
}

static void tnk_zero_result(const tnk_contraction *plan, char *c) {
    for (int64_t batch = 0; batch < plan->batch.total && plan->n.total > 0; batch++)
        for (int64_t row = 0; row < plan->m.total; row++) {
            int64_t start = tnk_locate(&plan->batch, batch).c + tnk_locate(&plan->m, row).c;
            for (int64_t column = 0; column < plan->n.total; column++) {
                int64_t offset = start + tnk_locate(&plan->n, column).c;
                if (plan->element == TNK_F32) ((float *)c)[offset] = 0;
                else ((double *)c)[offset] = 0;
            }
        }
}

void tnk_contract_using(tnk_microkernel_source *source, const tnk_contraction *plan, const void *a, const void *b,
                        void *c, void *scratch, const tnk_workers *workers) {
    if (plan->method == TNK_NOTHING_TO_SUM) {
        if (plan->sign == 0) tnk_zero_result(plan, c);
        return;
    }
    tnk_contract_job job; /* set member by member: clearing it first would show in a small product's time */
    job.plan = plan;
    job.layout = tnk_lay_out_scratch(plan);
    job.c = c;
    source(plan->element, &job.microkernels);
    job.bytes = tnk_element_bytes((tnk_element)plan->element);
    job.a = plan->swapped ? b : a;
    job.b = plan->swapped ? a : b;
    job.scratch = (char *)scratch + plan->partial_bytes;
    int64_t tasks = plan->batch_parts * plan->k_parts * plan->m_parts * plan->n_parts;
    if (plan->k_parts == 1) {
        tnk_parallel_on(workers, plan->threads, tasks, tnk_contract_task, &job);
        return;
    }
    tnk_contraction dense = tnk_plan_for_parts(plan);
    tnk_contract_job parts = job;
    parts.plan = &dense;
    parts.c = scratch;
    tnk_parallel_on(workers, plan->threads, tasks, tnk_contract_task, &parts);
    tnk_parallel_on(workers, plan->partial_bytes > 65536 ? plan->threads : 1, plan->threads, tnk_sum_parts_task, &job);
}

void tnk_contract(const tnk_contraction *plan, const void *a, const void *b, void *c, void *scratch,
                  const tnk_workers *workers) {
    tnk_contract_using(tnk_pick_microkernels, plan, a, b, c, scratch, workers);
}
