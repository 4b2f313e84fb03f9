#include "compile/emit/memories.h"

#include <string.h>

#include "kernels/runtime.h"

enum { MAX_INLINE_COPY_BYTES = 256, MIN_SHARED_COPY_BYTES = 256 << 10 };

static int cell_count(const Buffer *local) { return (int)(local->bytes / dtypes[local->dtype].bytes); }

bool memories_start(Memories *memories, const Plan *plan) {
    *memories = (Memories){plan};
    bool started = (memories->of = ARENA_ARRAY(&memories->arena, Memory, plan->buffers.count)) &&
                   (memories->marks = ARENA_ARRAY(&memories->arena, int, plan->buffers.count));
    for (int b = 0; started && b < plan->buffers.count; b++)
        if (plan->buffers.at[b].home == HOME_LOCAL)
            started = (memories->of[b].cells =
                           ARENA_ARRAY(&memories->arena, Elements, cell_count(&plan->buffers.at[b]))) != NULL;
    return started;
}

void memories_free(Memories *memories) { arena_free(&memories->arena); }

static Inst *bytes_on(Inst *pointer, int64_t bytes) { return vir_add(pointer, vir_i64(pointer->function, bytes)); }

/* A strip's buffer is addressed as if it had all the rows, of which only the strip's own exist. */
static Inst *in_strip(const Memories *memories, const Buffer *buffer) {
    int64_t row_bytes = buffer->dtype ? buffer->bytes / memories->parent->strips.strip_rows : 0;
    return vir_pointer((VirAddress){memories->scratch, memories->begin, -row_bytes, buffer->place});
}

static Inst *pointer_to(const Memories *memories, int buffer) {
    int owner = plan_owner(memories->plan, buffer);
    const Buffer *held = &memories->plan->buffers.at[owner];
    if (held->home == HOME_STRIP) return in_strip(memories, held);
    if (memories->parent && held->home != HOME_CONSTANT)
        return vir_load_pointer(memories->arrays, step_find_operand(memories->parent, buffer));
    if (memories->of[owner].pointer) return memories->of[owner].pointer;
    switch (held->home) {
    case HOME_INPUT: return vir_load_pointer(RUNTIME_MEMBER(memories, inputs), held->place);
    case HOME_OUTPUT: return vir_load_pointer(RUNTIME_MEMBER(memories, outputs), held->place);
    case HOME_CONSTANT: return vir_load_pointer(RUNTIME_MEMBER(memories, constants), held->place);
    default: return bytes_on(RUNTIME_MEMBER(memories, workspace), held->place);
    }
}

/* NULL unless the buffer is a local. A local belongs to one function, and starts as zeros. */
static Elements *cells_of(Memories *memories, int buffer) {
    int owner = plan_owner(memories->plan, buffer);
    const Buffer *local = &memories->plan->buffers.at[owner];
    Elements *cells = memories->of[owner].cells;
    if (!cells || cells->dtype) return cells;
    for (int i = 0; i < cell_count(local); i++)
        cells[i] = element_constant(memories->run->function, local->dtype, (int64_t[2]){0}, 1);
    return cells;
}

Memory memories_find(Memories *memories, const Operand *operand) {
    Elements *cells = cells_of(memories, operand->buffer);
    return (Memory){cells ? NULL : pointer_to(memories, operand->buffer), cells};
}

static Memory find(Memories *memories, int buffer) { return memories_find(memories, &(Operand){buffer}); }

static VirAddress element_address(Memory memory, tn_dtype dtype, int index) {
    return (VirAddress){memory.pointer, .offset = (int64_t)index * dtypes[dtype].bytes};
}

static Elements read_element(Memory memory, tn_dtype dtype, int index) {
    return memory.cells ? memory.cells[index] : element_load(element_address(memory, dtype, index), dtype, 1, 1);
}

Elements memories_read(Memories *memories, int buffer, tn_dtype dtype) {
    return read_element(find(memories, buffer), dtype, 0);
}

static void copy_bytes(const Memories *memories, Inst *from, Inst *to, int64_t bytes) {
    static const VirRoutine plain = {"__builtin_memcpy", (void (*)(void))memcpy};
    static const VirSignature shared_signature = {{LANE_NONE},
                                                  4,
                                                  {{LANE_POINTER, "const tnk_runtime *"},
                                                   {LANE_POINTER, "void *"},
                                                   {LANE_POINTER, "const void *"},
                                                   {LANE_I64, "int64_t"}}};
    static const VirSignature plain_signature = {
        {LANE_NONE}, 3, {{LANE_POINTER, "void *"}, {LANE_POINTER, "const void *"}, {LANE_I64, "__SIZE_TYPE__"}}};
    VirFunction *function = from->function;
    Inst *arguments[] = {memories->run, to, from, vir_i64(function, bytes)};
    if (bytes >= MIN_SHARED_COPY_BYTES) vir_call(RUNTIME_MEMBER(memories, copy), &shared_signature, arguments);
    else if (bytes > MAX_INLINE_COPY_BYTES)
        vir_call(vir_routine_address(function, &plain), &plain_signature, arguments + 1);
    for (int64_t done = 0, piece = vir_register_bytes(function); bytes <= MAX_INLINE_COPY_BYTES && done < bytes;
         done += piece) {
        while (piece > bytes - done) piece /= 2;
        VirType type = piece > 8 ? vir_type(LANE_I32, (int)piece / 4) : vir_type(integer_lane((int)piece), 1);
        Inst *value = vir_load((VirAddress){from, .offset = done}, type, type.lanes);
        vir_store((VirAddress){to, .offset = done}, value, type.lanes);
    }
}

void memories_copy(Memories *memories, int from, int to) {
    Memory source = find(memories, from), target = find(memories, to);
    if (!source.cells && !target.cells) {
        copy_bytes(memories, source.pointer, target.pointer, memories->plan->buffers.at[to].bytes);
        return;
    }
    const Buffer *local = &memories->plan->buffers.at[plan_owner(memories->plan, target.cells ? to : from)];
    for (int i = 0; i < cell_count(local); i++) {
        Elements value = read_element(source, local->dtype, i);
        if (target.cells) target.cells[i] = value;
        else element_store(element_address(target, local->dtype, i), value, 1);
    }
}

static Inst **swapped_pointer(const Memories *memories, int buffer) {
    return &memories->of[plan_owner(memories->plan, buffer)].pointer;
}

void memories_swap(Memories *memories, int first, int second) {
    Inst *held = *swapped_pointer(memories, first);
    *swapped_pointer(memories, first) = *swapped_pointer(memories, second);
    *swapped_pointer(memories, second) = held;
}

/* Loops and branches */

static void add_variable(Memories *memories, Variables *variables, Inst **place) {
    if (!APPEND(&memories->arena, *variables, (Variable){place, *place})) vir_fail(memories->run->function);
}

static void add_local(Memories *memories, Variables *variables, int buffer) {
    int owner = plan_owner(memories->plan, buffer);
    const Buffer *local = &memories->plan->buffers.at[owner];
    if (local->home != HOME_LOCAL || memories->marks[owner] == memories->mark) return;
    memories->marks[owner] = memories->mark;
    Elements *cells = cells_of(memories, owner);
    for (int i = 0; i < cell_count(local); i++)
        for (int part = 0; part < element_part_count(local->dtype); part++)
            add_variable(memories, variables, &cells[i].parts[part]);
}

static void add_written_locals(Memories *memories, Variables *variables, const Block *blocks, int count) {
    for (const Block *block = blocks; count--; block++) {
        for (int s = 0; s < block->steps.count; s++) {
            const Step *step = block->steps.at[s];
            add_written_locals(memories, variables, step->blocks, step->block_count);
            for (int i = 0; !step->block_count && i < step->operands.count; i++)
                if (step->operands.at[i].writes) add_local(memories, variables, step->operands.at[i].buffer);
        }
    }
}

Variables memories_enter_branch(Memories *memories, const Block *blocks, int count) {
    Variables variables = {0};
    memories->mark++;
    add_written_locals(memories, &variables, blocks, count);
    return variables;
}

void variables_merge(Variables variables) {
    for (int i = 0; i < variables.count; i++)
        *variables.at[i].place = vir_merge(*variables.at[i].place, variables.at[i].before);
}

/* The swapped pointers come last, in pairs. Their `before` is NULL unless an outer loop swaps them too. */
Variables memories_enter_loop(Memories *memories, const Step *loop) {
    Variables variables = memories_enter_branch(memories, loop->blocks, loop->block_count);
    for (int s = 0; s < loop->blocks[1].steps.count; s++) {
        const Step *swap = loop->blocks[1].steps.at[s];
        for (int i = 0; swap->kind == STEP_SWAP && i < 2; i++) {
            Inst **place = swapped_pointer(memories, swap->operands.at[i].buffer);
            add_variable(memories, &variables, place);
            *place = pointer_to(memories, swap->operands.at[i].buffer);
        }
    }
    return variables;
}

void variables_start_turn(Variables variables) {
    for (int i = 0; i < variables.count; i++)
        variables.at[i].phi = *variables.at[i].place = vir_phi(*variables.at[i].place);
}

void variables_note_exit(Variables variables) {
    for (int i = 0; i < variables.count; i++) variables.at[i].at_exit = *variables.at[i].place;
}

void variables_end_turn(Variables variables) {
    for (int i = 0; i < variables.count; i++) {
        vir_phi_next(variables.at[i].phi, *variables.at[i].place);
        *variables.at[i].place = variables.at[i].at_exit;
    }
}

/* Takes back the swapped pointers, and leaves the state in its own memory. */
void memories_leave_loop(Memories *memories, const Step *loop, Variables variables) {
    for (int s = loop->blocks[1].steps.count - 1; s >= 0 && !memories->run->function->failed; s--) {
        const Step *swap = loop->blocks[1].steps.at[s];
        if (swap->kind != STEP_SWAP) continue;
        const Variable *pair = &variables.at[variables.count -= 2];
        for (int i = 0; i < 2; i++) *pair[i].place = pair[i].before;
        int state = swap->operands.at[1].buffer;
        Inst *home = pointer_to(memories, state);
        vir_if(vir_ne(pair[1].at_exit, home), false);
        copy_bytes(memories, pair[1].at_exit, home, memories->plan->buffers.at[state].bytes);
        vir_end(home->function);
    }
}
