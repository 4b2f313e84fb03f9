/* Builds the vector IR. As each instruction is asked for, it is folded, rewritten into what the instruction set has,
 * shared with an equal one, and placed outside the loops that it does not vary with. So callers state the plain
 * formula.
 *
 * A vector may be wider than a register; it then becomes several. A failed allocation sticks: callers go on, and learn
 * of it from vir_finish. */
#ifndef TENON_CODEGEN_IR_BUILD_H
#define TENON_CODEGEN_IR_BUILD_H

#include "codegen/ir/ir.h"

/* NULL on failure. Several may be under way at once. */
VirFunction *vir_start(VirModule *module, const VirSignature *signature);
/* Drops dead code and gives the function to its module, unless that has an equal one. Returns its number, or -1. */
int vir_finish(VirFunction *function);
/* For a caller that has recorded a failure of its own. */
void vir_fail(VirFunction *function);

static inline Isa vir_isa(const Inst *value) { return value->function->module->isa; }
int vir_register_bytes(const VirFunction *function);

/* Any instruction that gives a value from at most three operands; the others are NULL. */
Inst *vir_apply(Opcode opcode, VirType type, int64_t number, Inst *a, Inst *b, Inst *c);

/* Constants */

Inst *vir_constant(VirFunction *function, VirType type, uint64_t bits);
static inline Inst *vir_i64(VirFunction *function, int64_t value) {
    return vir_constant(function, vir_type(LANE_I64, 1), (uint64_t)value);
}
/* Of the type of `like`: these bits, and this real number. */
static inline Inst *vir_bits(const Inst *like, uint64_t bits) { return vir_constant(like->function, like->type, bits); }
Inst *vir_real(const Inst *like, double value);
Inst *vir_lane_numbers(VirFunction *function, VirType type);
Inst *vir_parameter(VirFunction *function, int position);
/* Scratch of at least that size. All requests share it, so it holds nothing across another user's instructions. */
Inst *vir_stack(VirFunction *function, int64_t bytes);
Inst *vir_function_address(VirFunction *function, int number);
Inst *vir_routine_address(VirFunction *function, const VirRoutine *routine);

/* Arithmetic, whose result has the first operand's type */

static inline Inst *vir_binary(Opcode opcode, Inst *a, Inst *b) { return vir_apply(opcode, a->type, 0, a, b, NULL); }
static inline Inst *vir_add(Inst *a, Inst *b) { return vir_binary(VIR_ADD, a, b); }
static inline Inst *vir_sub(Inst *a, Inst *b) { return vir_binary(VIR_SUB, a, b); }
static inline Inst *vir_mul(Inst *a, Inst *b) { return vir_binary(VIR_MUL, a, b); }
static inline Inst *vir_div(Inst *a, Inst *b) { return vir_binary(VIR_DIV, a, b); }
static inline Inst *vir_larger(Inst *a, Inst *b) { return vir_binary(VIR_LARGER, a, b); }
static inline Inst *vir_smaller(Inst *a, Inst *b) { return vir_binary(VIR_SMALLER, a, b); }
static inline Inst *vir_sqrt(Inst *a) { return vir_apply(VIR_SQRT, a->type, 0, a, NULL, NULL); }
static inline Inst *vir_fma(Inst *a, Inst *b, Inst *c) { return vir_apply(VIR_FMA, a->type, 0, a, b, c); }
static inline Inst *vir_fma_exact(Inst *a, Inst *b, Inst *c) { return vir_apply(VIR_FMA_EXACT, a->type, 0, a, b, c); }
static inline Inst *vir_round(Inst *a, VirRounding how) { return vir_apply(VIR_ROUND, a->type, how, a, NULL, NULL); }
/* A shift by a constant. */
static inline Inst *vir_shift(Opcode opcode, Inst *a, int count) {
    return vir_binary(opcode, a, vir_bits(a, (uint64_t)count));
}

/* These work on the bits of floats too, and the second operand may be of either kind. */
Inst *vir_logic(Opcode opcode, Inst *a, Inst *b);
static inline Inst *vir_and(Inst *a, Inst *b) { return vir_logic(VIR_AND, a, b); }
static inline Inst *vir_or(Inst *a, Inst *b) { return vir_logic(VIR_OR, a, b); }
static inline Inst *vir_xor(Inst *a, Inst *b) { return vir_logic(VIR_XOR, a, b); }
static inline Inst *vir_not(Inst *a) { return vir_xor(a, vir_bits(a, UINT64_MAX)); }

/* Masks */

static inline Inst *vir_compare(VirRelation relation, Inst *a, Inst *b) {
    return vir_apply(VIR_COMPARE, vir_integer_type(a->type), relation, a, b, NULL);
}
static inline Inst *vir_eq(Inst *a, Inst *b) { return vir_compare(VIR_EQ, a, b); }
static inline Inst *vir_ne(Inst *a, Inst *b) { return vir_compare(VIR_NE, a, b); }
static inline Inst *vir_lt(Inst *a, Inst *b) { return vir_compare(VIR_LT, a, b); }
static inline Inst *vir_le(Inst *a, Inst *b) { return vir_compare(VIR_LE, a, b); }
static inline Inst *vir_gt(Inst *a, Inst *b) { return vir_compare(VIR_LT, b, a); }
static inline Inst *vir_ge(Inst *a, Inst *b) { return vir_compare(VIR_LE, b, a); }
/* The mask may have either width. */
Inst *vir_select(Inst *mask, Inst *if_set, Inst *if_clear);
Inst *vir_any(Inst *mask);

/* Conversions, which keep the number of lanes */

static inline Inst *vir_convert(Opcode opcode, Inst *a, Lane lane) {
    return vir_apply(opcode, vir_type(lane, a->type.lanes), 0, a, NULL, NULL);
}
static inline Inst *vir_bitcast(Inst *a, Lane lane) { return vir_convert(VIR_BITCAST, a, lane); }
static inline Inst *vir_as_integer(Inst *a) { return vir_bitcast(a, vir_integer_type(a->type).lane); }
/* An integer or a mask at any other width. */
Inst *vir_resize(Inst *a, Lane lane, bool is_signed);

/* Lanes */

Inst *vir_splat(Inst *scalar, int lanes);
Inst *vir_extract(Inst *vector, int lane);
/* The low or the high half, which may be a scalar; and a vector from two such halves. */
Inst *vir_half(Inst *vector, bool is_high);
Inst *vir_join(Inst *low, Inst *high);
/* A vector of `lanes` that starts with `count` scalars, and goes on with zeros. */
Inst *vir_vector(int lanes, int count, Inst *const *scalars);
Inst *vir_shuffle(Inst *a, Inst *b, const uint8_t *pattern);
/* Shuffles are cheapest within blocks of this many bytes. */
enum { VIR_BLOCK_BYTES = 16 };
/* These take vectors that fit a register, and overwrite them. The first takes as many as a block has lanes, and
 * transposes each square of blocks. The others take as many as each has lanes; one gives the sum of each in a lane. */
void vir_transpose_blocks(Inst **rows);
void vir_transpose(Inst **rows);
Inst *vir_sum_rows(Inst **rows);

/* Memory and calls */

typedef struct {
    Inst *base, *index; /* the index is an i64, or NULL */
    int64_t scale, offset;
} VirAddress;

static inline VirAddress vir_offset(VirAddress address, int64_t bytes) {
    address.offset += bytes;
    return address;
}
/* The address, `index` times `scale` bytes on. Add the indices of outer loops first, so that their sum leaves the inner
 * ones. */
VirAddress vir_indexed(VirAddress address, Inst *index, int64_t scale);
Inst *vir_pointer(VirAddress address);
/* These move the first `count` lanes, and touch no other memory. The other lanes load as zero. */
Inst *vir_load(VirAddress address, VirType type, int count);
void vir_store(VirAddress address, Inst *value, int count);
/* Asks for the address's line to be brought to the second-level cache. */
void vir_prefetch(VirAddress address);
/* Entry `position` of an array of pointers that the function never changes. */
Inst *vir_load_pointer(Inst *array, int64_t position);
Inst *vir_call(Inst *function, const VirSignature *signature, Inst *const *arguments);
/* `value` may be NULL. */
void vir_return(VirFunction *function, Inst *value);

/* Control. vir_end closes the innermost loop or `if`. */

void vir_loop(VirFunction *function);
/* A value of the innermost loop, which vir_phi_next gives its value for the following turn before the loop ends. */
Inst *vir_phi(Inst *initial);
void vir_phi_next(Inst *phi, Inst *next);
void vir_exit_unless(Inst *mask);
void vir_if(Inst *mask, bool is_rare);
void vir_end(VirFunction *function);
/* Straight after the end of an `if`. */
Inst *vir_merge(Inst *if_taken, Inst *otherwise);

#endif
