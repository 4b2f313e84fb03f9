/* One expression or store of a loop nest as vector IR. */
#include "compile/emit/emitter.h"

Elements emit_operand(Emitter *emitter, const Expr *expr, int lanes) {
    if (expr->kind == EXPR_CONSTANT)
        return element_constant(emitter->function, expr->dtype, (int64_t[]){expr->number, expr->extra}, lanes);
    Elements value = *value_of(emitter, expr);
    for (int part = 0; !is_vector(emitter, expr) && part < element_part_count(expr->dtype); part++)
        value.parts[part] = vir_splat(value.parts[part], lanes);
    return value;
}

static bool is_contiguous(const Emitter *emitter, const Expr *index) {
    int loop = emitter->nest->vector_loop;
    return !is_vector(emitter, index) || (index_stride(index, loop) == 1 && !index_is_irregular(index, loop));
}

static const Memory *memory_of(const Emitter *emitter, int buffer) {
    return &emitter->operands[step_find_operand(emitter->step, buffer)];
}

Inst *emit_pointer(const Emitter *emitter, int buffer) { return memory_of(emitter, buffer)->pointer; }

Elements first_lanes_of(Elements first, int count, Elements others) {
    for (int part = 0; count < first.parts[0]->type.lanes && part < element_part_count(first.dtype); part++) {
        Inst *numbers = vir_lane_numbers(first.parts[part]->function, vir_integer_type(first.parts[part]->type));
        Inst *in_use = vir_lt(numbers, vir_bits(numbers, (uint64_t)count));
        first.parts[part] = vir_select(in_use, first.parts[part], others.parts[part]);
    }
    return first;
}

static void emit_load(Emitter *emitter, const Expr *load) {
    const Memory *memory = memory_of(emitter, (int)load->number);
    const Expr *index = load->args[0];
    if (!is_contiguous(emitter, index)) {
        emit_gather(emitter, memory->pointer, load);
        return;
    }
    int lanes = lanes_of(emitter, load);
    *value_of(emitter, load) = memory->cells
                                   ? memory->cells[index->number]
                                   : element_load(emit_access(emitter, memory->pointer, index, load->dtype).first,
                                                  load->dtype, lanes, lanes > 1 ? lanes_in_use(emitter) : 1);
}

static void store_elements(Emitter *emitter, const Store *store, const Expr *expr) {
    const Memory *memory = memory_of(emitter, store->buffer);
    int lanes = lanes_of(emitter, store->index), count = lanes > 1 ? lanes_in_use(emitter) : 1;
    Elements value = emit_operand(emitter, expr, lanes);
    if (memory->cells) {
        memory->cells[store->index->number] = value;
        return;
    }
    Access access = emit_access(emitter, memory->pointer, store->index, value.dtype);
    if (is_contiguous(emitter, store->index)) {
        element_store(access.first, value, count);
        return;
    }
    for (int lane = 0; lane < count; lane++)
        for (int part = 0; part < element_part_count(value.dtype); part++)
            vir_store(lane_address(&access, value.dtype, part, lane),
                      vir_extract(element_to_stored(value.dtype, value.parts[part]), lane), 1);
}

/* Whether the store puts back what is there unless a condition holds that is the same for all lanes, as a scatter does
 * out of range. A branch then keeps that choice out of the chain of updates to one element. */
static bool is_conditional(const Emitter *emitter, const Store *store) {
    const Nest *nest = emitter->nest;
    const Expr *value = store->value, *old = value->args[2];
    if (value->kind != EXPR_APPLY || value->prim != PRIM_SELECT || !nest->depth || nest->stores.count > 1) return false;
    int innermost = nest->order[nest->depth - 1];
    bool is_long_row = innermost == nest->vector_loop && nest->loops[innermost].extent > nest->lanes;
    return !is_long_row && !is_vector(emitter, value->args[0]) && old->kind == EXPR_LOAD && old->extra &&
           old->number == store->buffer && old->args[0] == store->index;
}

void emit_store(Emitter *emitter, const Store *store) {
    if (!is_conditional(emitter, store)) {
        store_elements(emitter, store, store->value);
        return;
    }
    vir_if(emit_operand(emitter, store->value->args[0], 1).parts[0], false);
    store_elements(emitter, store, store->value->args[1]);
    vir_end(emitter->function);
}

static Elements emit_operation(Emitter *emitter, const Expr *expr) {
    int lanes = lanes_of(emitter, expr);
    Elements operands[3] = {{0}};
    for (int i = 0; i < 3 && expr->args[i]; i++) operands[i] = emit_operand(emitter, expr->args[i], lanes);
    if (expr->kind == EXPR_FMA) return element_fma(operands[0], operands[1], operands[2]);
    for (int i = 1; expr->prim == PRIM_REDUCE_PRECISION && i < 3; i++) {
        int32_t bits = (int32_t)min_of(i == 1 ? expr->number : expr->extra, 64);
        operands[i] = element_constant(emitter->function, TN_I32, &bits, lanes);
    }
    return element_apply(expr->prim, expr->dtype, operands);
}

void emit_definition(Emitter *emitter, const Expr *expr) {
    switch (expr->kind) {
    case EXPR_QUOTIENT:
    case EXPR_REMAINDER:
    case EXPR_CLAMP:
    case EXPR_POSITION: *value_of(emitter, expr) = emit_index_value(emitter, expr); break;
    case EXPR_LOAD: emit_load(emitter, expr); break;
    case EXPR_APPLY:
    case EXPR_FMA: *value_of(emitter, expr) = emit_operation(emitter, expr); break;
    default: break; /* made where it is used, or by the loops */
    }
}
