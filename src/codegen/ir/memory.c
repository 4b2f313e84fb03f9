/* The builder's loads and stores. A part of a vector moves as a half, a quarter and so on: masked moves are slow on
 * some processors, and a masked load waits for the stores before it to reach the cache. */
#include "codegen/ir/builder.h"

/* Leaves room for what an output adds to an offset. */
enum { MAX_OFFSET = 1 << 30 };

/* The same address with a scale and an offset that an instruction can hold. */
static VirAddress encodable(VirAddress address) {
    VirFunction *function = address.base->function;
    if (address.index && is_constant(address.index)) {
        address.offset += address.index->number * address.scale;
        address.index = NULL;
    }
    if (address.index && address.scale) {
        int64_t scale = min_of(address.scale & -address.scale, 8);
        address.index = vir_mul(address.index, vir_i64(function, address.scale / scale));
        address.scale = scale;
    } else {
        address.index = NULL;
        address.scale = 0;
    }
    const Inst *base = address.base;
    if (base->opcode == VIR_ADD && is_constant(base->args[1])) {
        address.offset += base->args[1]->number;
        address.base = base->args[0];
    }
    int64_t far = address.offset - address.offset % MAX_OFFSET;
    address.base = vir_add(address.base, vir_i64(function, far));
    address.offset -= far;
    return address;
}

Inst *vir_pointer(VirAddress address) {
    VirFunction *function = address.base->function;
    if (address.index) address.base = vir_add(address.base, vir_mul(address.index, vir_i64(function, address.scale)));
    return vir_add(address.base, vir_i64(function, address.offset));
}

VirAddress vir_indexed(VirAddress address, Inst *index, int64_t scale) {
    if (is_constant(index)) return vir_offset(address, index->number * scale);
    if (index->opcode == VIR_ADD && is_constant(index->args[1]))
        return vir_indexed(vir_offset(address, index->args[1]->number * scale), index->args[0], scale);
    return (VirAddress){vir_pointer(vir_offset(address, -address.offset)), index, scale, address.offset};
}

static Inst *add_access(Opcode opcode, VirAddress address, VirType type, Inst *value) {
    address = encodable(address);
    Inst *args[] = {value, address.base, address.index};
    Inst fields = {.opcode = (uint8_t)opcode,
                   .count = (uint8_t)(1 + (value != NULL) + (address.index != NULL)),
                   .scale = (uint8_t)address.scale,
                   .type = type,
                   .number = address.offset};
    return vir_place(address.base->function, &fields, args + !value);
}

Inst *vir_load(VirAddress address, VirType type, int count) {
    VirFunction *function = address.base->function;
    if (count <= 0) return vir_constant(function, type, 0);
    if (count == type.lanes && !is_oversize(function, type)) return add_access(VIR_LOAD, address, type, NULL);
    int64_t bytes = lane_bytes(type.lane);
    if (count % 2 && vir_bytes(type) <= 16) {
        Inst *before = vir_load(address, type, count - 1);
        Inst *last = vir_load(vir_offset(address, (count - 1) * bytes), vir_type(type.lane, 1), 1);
        return vir_apply(VIR_INSERT, type, count - 1, before, last, NULL);
    }
    VirType half = vir_type(type.lane, type.lanes / 2);
    Inst *low = vir_load(address, half, (int)min_of(count, half.lanes));
    return vir_join(low, vir_load(vir_offset(address, vir_bytes(half)), half, count - half.lanes));
}

void vir_store(VirAddress address, Inst *value, int count) {
    VirType type = value->type;
    if (count <= 0 || value->function->failed) return;
    if (count == 1) value = vir_extract(value, 0);
    if (count == value->type.lanes && !is_oversize(value->function, value->type)) {
        add_access(VIR_STORE, address, (VirType){0}, value);
        return;
    }
    int half = type.lanes / 2;
    vir_store(address, vir_half(value, false), (int)min_of(count, half));
    if (count > half) vir_store(vir_offset(address, vir_bytes(type) / 2), vir_half(value, true), count - half);
}

void vir_prefetch(VirAddress address) { add_access(VIR_PREFETCH, address, (VirType){0}, NULL); }

Inst *vir_load_pointer(Inst *array, int64_t position) {
    return add_access(VIR_LOAD_INVARIANT, (VirAddress){array, .offset = position * VIR_POINTER_BYTES},
                      vir_type(LANE_POINTER, 1), NULL);
}
