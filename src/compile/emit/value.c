/* Constants, indices, loads and stores as C. */
#include "compile/emit/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "compile/loop/math_source.h"

void emit_line(Emitter *emitter, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_printf(emitter->text, "\n%*s%s", 2 * emitter->indent, "", line);
}

const char *memory_type(tn_dtype dtype) {
    static const char *const names[DTYPE_COUNT] = {
        [TN_BOOL] = "uint8_t",     [TN_I8] = "int8_t",        [TN_I16] = "tnk_i16_cell",  [TN_I32] = "tnk_i32_cell",
        [TN_I64] = "tnk_i64_cell", [TN_U8] = "uint8_t",       [TN_U16] = "tnk_u16_cell",  [TN_U32] = "tnk_u32_cell",
        [TN_U64] = "tnk_u64_cell", [TN_F16] = "tnk_u16_cell", [TN_BF16] = "tnk_u16_cell", [TN_F32] = "tnk_f32_cell",
        [TN_F64] = "tnk_f64_cell", [TN_C64] = "tnk_c64",      [TN_C128] = "tnk_c128"};
    return names[dtype];
}

static Phrase real_constant(tn_dtype dtype, uint64_t bits) {
    Tensor tensor = {.shape = {.dtype = dtype}, .data = &bits};
    if (dtype == TN_F32 || dtype == TN_F64) {
        double value = tensor_double(&tensor, 0);
        if (isfinite(value)) return phrase_of("(%a%s)", value, dtype == TN_F32 ? "f" : "");
        return phrase_of("tnk_%s_of_bits(%#" PRIx64 "u)", dtypes[dtype].name, bits);
    }
    if (!dtype_is(dtype, CLASS_SIGNED | CLASS_BOOL))
        return phrase_of("(tnk_%s)%" PRIu64 "u", register_name(dtype), bits);
    int64_t value = tensor_int(&tensor, 0);
    return value == INT64_MIN ? phrase_of("INT64_MIN")
                              : phrase_of("(tnk_%s)(%" PRId64 ")", register_name(dtype), value);
}

static Phrase constant_text(const Expr *expr) {
    uint64_t bits = (uint64_t)expr->number;
    if (expr->dtype == TN_C64)
        return phrase_of("((tnk_c64){%s, %s})", real_constant(TN_F32, bits & UINT32_MAX).text,
                         real_constant(TN_F32, bits >> 32).text);
    if (expr->dtype == TN_C128)
        return phrase_of("((tnk_c128){%s, %s})", real_constant(TN_F64, bits).text,
                         real_constant(TN_F64, (uint64_t)expr->extra).text);
    return real_constant(expr->dtype, bits);
}

Phrase value_text(const Emitter *emitter, const Expr *expr, bool as_vector) {
    if (is_vector(emitter, expr))
        return phrase_of(as_vector                ? "v%d_%d"
                         : expr->dtype == TN_BOOL ? "(v%d_%d[l] & 1)"
                                                  : "v%d_%d[l]",
                         expr->id, emitter->copy);
    Phrase scalar = expr->kind == EXPR_CONSTANT ? constant_text(expr) : phrase_of("v%d", expr->id);
    return as_vector ? phrase_of("tnk_splat_%sv(%s%s)", register_name(expr->dtype), expr->dtype == TN_BOOL ? "-" : "",
                                 scalar.text)
                     : scalar;
}

static void emit_term(Emitter *emitter, const Term *term, const char *lane) {
    const Expr *atom = term->atom;
    if (atom->kind == EXPR_LOOP) text_printf(emitter->text, " + i%d", (int)atom->number);
    else if (is_vector(emitter, atom)) text_printf(emitter->text, " + v%d_%d[%s]", atom->id, emitter->copy, lane);
    else text_printf(emitter->text, " + v%d", atom->id);
    if (term->scale != 1) text_printf(emitter->text, " * %" PRId64, term->scale);
}

/* Terms of outer loops come first, so that the C compiler can hoist their sum. */
void emit_index(Emitter *emitter, const Expr *index, const char *lane) {
    const Nest *nest = emitter->nest;
    int64_t stride = nest->vector_loop < 0 ? 0 : index_stride(index, nest->vector_loop);
    text_add(emitter->text, "(int64_t)0");
    for (int level = 0; level <= nest->depth; level++)
        for (int i = 0; i < index->term_count; i++)
            if (nest_level(nest, index->terms[i].atom) == level) emit_term(emitter, &index->terms[i], lane);
    int64_t constant = index->number + stride * emitter->copy * nest->lanes;
    if (constant) text_printf(emitter->text, " + %" PRId64, constant);
    if (stride && strcmp(lane, "0") != 0) text_printf(emitter->text, " + (int64_t)%s * %" PRId64, lane, stride);
}

static void emit_element(Emitter *emitter, int buffer, tn_dtype dtype, const Expr *index, const char *lane) {
    text_printf(emitter->text, "((%s *)p%d)[", memory_type(dtype), step_find_operand(emitter->step, buffer));
    emit_index(emitter, index, lane);
    text_add(emitter->text, "]");
}

static bool is_contiguous(const Emitter *emitter, const Expr *index) {
    int loop = emitter->nest->vector_loop;
    return index_stride(index, loop) == 1 && !index_is_irregular(index, loop);
}

static bool fills_vector(const Emitter *emitter, tn_dtype dtype) {
    return emitter->lanes * max_of(dtypes[dtype].bytes, 4) == emitter->vector_bytes;
}

static const char *narrow_name(tn_dtype dtype) {
    return dtypes[dtype_of_class(dtype_is(dtype, CLASS_SIGNED) ? CLASS_SIGNED : CLASS_UNSIGNED, dtypes[dtype].bytes)]
        .name;
}

/* Every other element, or a run backwards, from loads that stay between the first lane's element and the last's. */
static void emit_shuffled_load(Emitter *emitter, const Expr *load) {
    int lanes = emitter->lanes;
    bool is_backwards = index_stride(load->args[0], emitter->nest->vector_loop) < 0;
    text_add(emitter->text, "TNK_SHUFFLE_TWO(tnk_i32v");
    for (int half = 0; half < 2; half++) {
        text_add(emitter->text, ", (tnk_u32v)*(tnk_memory *)(&");
        emit_element(emitter, (int)load->number, load->dtype, load->args[0], "0");
        text_printf(emitter->text, " + %d)", is_backwards ? 1 - lanes : half * (lanes - 1));
    }
    for (int lane = 0; lane < lanes; lane++)
        text_printf(emitter->text, ", %d", is_backwards ? lanes - 1 - lane : 2 * lane + (2 * lane >= lanes));
    text_add(emitter->text, ")");
}

static void emit_vector_load(Emitter *emitter, const Expr *load) {
    Text *text = emitter->text;
    tn_dtype dtype = load->dtype;
    int bytes = dtypes[dtype].bytes;
    bool is_whole = fills_vector(emitter, dtype);
    text_printf(text, "%s(tnk_%sv)", dtype == TN_BOOL ? "-" : "", register_name(dtype));
    if (is_whole && load_is_shuffled(load, emitter->nest->vector_loop)) {
        emit_shuffled_load(emitter, load);
        return;
    }
    if (!is_contiguous(emitter, load->args[0]) || (bytes < 4 && !is_whole)) {
        for (int lane = 0; lane < emitter->lanes; lane++) {
            text_add(text, lane ? ", " : "{");
            emit_element(emitter, (int)load->number, dtype, load->args[0], phrase_of("%d", lane).text);
        }
        text_add(text, "}");
        return;
    }
    if (bytes < 4) text_printf(text, "__builtin_convertvector(*(tnk_%s_memory *)&", narrow_name(dtype));
    else text_add(text, is_whole ? "*(tnk_memory *)&" : "tnk_load_part(&");
    emit_element(emitter, (int)load->number, dtype, load->args[0], "0");
    if (bytes < 4) text_add(text, ", tnk_i32v)");
    else if (!is_whole) text_printf(text, ", %d)", emitter->lanes * bytes / 4);
}

void emit_store(Emitter *emitter, const Store *store) {
    Text *text = emitter->text;
    tn_dtype dtype = store->value->dtype;
    bool as_vector = is_vector(emitter, store->index), is_whole = fills_vector(emitter, dtype);
    int bytes = dtypes[dtype].bytes;
    Phrase value = value_text(emitter, store->value, as_vector);
    if (as_vector && dtype == TN_BOOL) value = phrase_of("(-%s)", value.text);
    if (!as_vector || !is_contiguous(emitter, store->index) || (bytes < 4 && !is_whole)) {
        for (int lane = 0; lane < (as_vector ? emitter->lanes : 1); lane++) {
            emit_line(emitter, "%s", "");
            emit_element(emitter, store->buffer, dtype, store->index, phrase_of("%d", lane).text);
            text_printf(text, " = %s%s;", value.text, as_vector ? phrase_of("[%d]", lane).text : "");
        }
        return;
    }
    if (bytes < 4) emit_line(emitter, "*(tnk_%s_memory *)&", narrow_name(dtype));
    else emit_line(emitter, "%s", is_whole ? "*(tnk_memory *)&" : "tnk_store_part(&");
    emit_element(emitter, store->buffer, dtype, store->index, "0");
    if (bytes < 4) text_printf(text, " = __builtin_convertvector(%s, tnk_%s_memory);", value.text, narrow_name(dtype));
    else if (is_whole) text_printf(text, " = (tnk_memory)%s;", value.text);
    else text_printf(text, ", (tnk_u32v)%s, %d);", value.text, emitter->lanes * bytes / 4);
}

static void emit_vector_position(Emitter *emitter, const Expr *position) {
    const Expr *index = position->args[0];
    text_add(emitter->text, "tnk_splat_i32v((tnk_i32)(");
    emit_index(emitter, index, "0");
    text_printf(emitter->text, ")) + TNK_LANE_NUMBERS * %" PRId64, index_stride(index, emitter->nest->vector_loop));
}

/* The right-hand side of a definition. As a scalar, that of lane `l` if the expression is a vector. */
static void emit_computation(Emitter *emitter, const Expr *expr, bool as_vector) {
    Text *text = emitter->text;
    const char *lane = is_vector(emitter, expr) ? "l" : "0";
    Phrase operands[3];
    for (int i = 0; i < 3 && (!i || expr->args[i]) && expr->args[i]->kind != EXPR_AFFINE; i++)
        operands[i] = value_text(emitter, expr->args[i], as_vector);
    if (expr->kind == EXPR_APPLY) {
        emit_operation(text, expr, as_vector, operands);
    } else if (expr->kind == EXPR_FMA) {
        text_printf(text, "tnk_fma_%s%s(%s, %s, %s)", dtypes[expr->dtype].name, as_vector ? "v" : "", operands[0].text,
                    operands[1].text, operands[2].text);
    } else if (expr->kind == EXPR_CLAMP) {
        text_printf(text, "tnk_clamp(%s%s, 0, %" PRId64 ")",
                    expr->args[0]->dtype == TN_U64 ? phrase_of("%s > INT64_MAX ? INT64_MAX : ", operands[0].text).text
                                                   : "",
                    operands[0].text, expr->number);
    } else if (as_vector) {
        (expr->kind == EXPR_LOAD ? emit_vector_load : emit_vector_position)(emitter, expr);
    } else if (expr->kind == EXPR_LOAD) {
        emit_element(emitter, (int)expr->number, expr->dtype, expr->args[0], lane);
    } else {
        text_add(text, "(uint64_t)(");
        emit_index(emitter, expr->args[0], lane);
        text_add(text, ")");
        if (expr->kind != EXPR_POSITION)
            text_printf(text, " %c %" PRId64, expr->kind == EXPR_QUOTIENT ? '/' : '%', expr->number);
    }
}

static bool goes_lane_by_lane(const Emitter *emitter, const Expr *expr) {
    if (expr->kind == EXPR_POSITION)
        return expr->dtype != TN_I32 || index_is_irregular(expr->args[0], emitter->nest->vector_loop);
    return expr->kind < EXPR_CONSTANT || (expr->kind == EXPR_APPLY && !expr_has_vector_form(expr));
}

void emit_definition(Emitter *emitter, const Expr *expr) {
    if (expr->kind == EXPR_AFFINE || expr->kind == EXPR_LOOP || expr->kind == EXPR_CONSTANT ||
        expr->kind >= EXPR_ACCUMULATOR)
        return;
    bool as_vector = is_vector(emitter, expr), is_term = expr->kind < EXPR_CONSTANT;
    const char *type = is_term ? "i64" : register_name(expr->dtype);
    if (!as_vector) {
        emit_line(emitter, "tnk_%s v%d = ", type, expr->id);
    } else if (!goes_lane_by_lane(emitter, expr)) {
        emit_line(emitter, "tnk_%sv v%d_%d = ", type, expr->id, emitter->copy);
    } else {
        emit_line(emitter, is_term ? "tnk_%s v%d_%d[TNK_LANES];" : "tnk_%sv v%d_%d = {0};", type, expr->id,
                  emitter->copy);
        emit_line(emitter, "for (int l = 0; l < %d; l++) v%d_%d[l] = %s", emitter->lanes, expr->id, emitter->copy,
                  expr->dtype == TN_BOOL ? "-" : "");
        as_vector = false;
    }
    emit_computation(emitter, expr, as_vector);
    text_add(emitter->text, ";");
}
