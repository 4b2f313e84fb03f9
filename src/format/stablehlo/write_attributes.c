/* Writes what is not structure: types, strings, constants, attributes and locations. */
#include <inttypes.h>
#include <math.h>

#include "format/stablehlo/spelling.h"
#include "format/stablehlo/syntax.h"
#include "format/stablehlo/write.h"

static const char hex_digits[] = "0123456789ABCDEF";

void write_type(Text *text, const Shape *shape) {
    text_add(text, "tensor<");
    for (int axis = 0; axis < shape->rank; axis++) text_printf(text, "%" PRId64 "x", shape->dims[axis]);
    text_add(text, dtypes[shape->dtype].stablehlo_name);
    text_add(text, ">");
}

void write_escaped(Text *text, const char *string) {
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') text_add_bytes(text, string, 1);
        else text_add_bytes(text, (char[]){'\\', hex_digits[byte / 16], hex_digits[byte % 16]}, 3);
    }
}

static void write_string(Text *text, const char *string, const char *suffix) {
    text_add(text, "\"");
    write_escaped(text, string);
    text_printf(text, "%s\"", suffix);
}

void write_location(Text *text, const Note *note) {
    if (!note || (!note->op_type && !note->op_name && !note->source_file)) return;
    const char *parts[] = {note->op_type, note->op_name, note->source_file};
    int open = 0;
    text_add(text, " loc");
    for (int i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i]) continue;
        text_add(text, "(");
        write_string(text, parts[i], i ? "" : ":");
        open++;
    }
    if (note->source_file) text_printf(text, ":%d:0", (int)max_of(note->source_line, 0));
    text_add_bytes(text, ")))", (size_t)open);
}

/* `numbers` is not complex. Decimals have enough digits to give the same bits again. */
static void write_number(Text *text, const Tensor *numbers, int64_t index) {
    tn_dtype dtype = numbers->shape.dtype;
    int bytes = dtypes[dtype].bytes;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)numbers->data + index * bytes, (size_t)bytes);
    if (dtype == TN_BOOL) text_add(text, bits ? "true" : "false");
    else if (dtype == TN_U64) text_printf(text, "%" PRIu64, bits);
    else if (dtype_is(dtype, CLASS_INTEGER)) text_printf(text, "%" PRId64, tensor_int(numbers, index));
    else if (isnormal(tensor_double(numbers, index)) || !bits)
        text_printf(text, "%.*e", dtype == TN_F64 ? 16 : 8, tensor_double(numbers, index));
    else text_printf(text, "0x%0*" PRIX64, 2 * bytes, bits);
}

static void write_element(Text *text, const Tensor *tensor, int64_t index) {
    if (!dtype_is(tensor->shape.dtype, CLASS_COMPLEX)) {
        write_number(text, tensor, index);
        return;
    }
    Tensor parts = {.shape = {.dtype = dtypes[tensor->shape.dtype].real}, .data = tensor->data};
    for (int part = 0; part < 2; part++) {
        text_add(text, part ? ", " : "(");
        write_number(text, &parts, 2 * index + part);
    }
    text_add(text, ")");
}

static void write_nested(Text *text, const Tensor *tensor, int axis, int64_t *next) {
    if (axis == tensor->shape.rank) {
        write_element(text, tensor, (*next)++);
        return;
    }
    for (int64_t i = 0; i < tensor->shape.dims[axis]; i++) {
        text_add(text, i ? ", " : "[");
        write_nested(text, tensor, axis + 1, next);
    }
    text_add(text, "]");
}

static void write_blob(Text *text, const Tensor *tensor) {
    const uint8_t *data = tensor->data;
    size_t bytes = shape_bytes(&tensor->shape);
    bool has_high_digit = dtypes[tensor->shape.dtype].bits > 4;
    char block[4096];
    text_add(text, "\"0x");
    for (size_t done = 0; done < bytes;) {
        size_t filled = 0;
        for (; filled < sizeof block && done < bytes; done++) {
            block[filled++] = hex_digits[has_high_digit ? data[done] / 16 : 0];
            block[filled++] = hex_digits[data[done] % 16];
        }
        text_add_bytes(text, block, filled);
    }
    text_add(text, "\"");
}

/* Bools are never a blob, since versions of MLIR differ on how it packs them. */
static void write_dense(Text *text, const Tensor *tensor) {
    enum { MOST_LISTED = 64 };
    int64_t count = shape_count(&tensor->shape);
    text_add(text, "dense<");
    if (tensor_is_splat(tensor)) write_element(text, tensor, 0);
    else if (count > MOST_LISTED && tensor->shape.dtype != TN_BOOL) write_blob(text, tensor);
    else if (count) write_nested(text, tensor, 0, &(int64_t){0});
    text_add(text, "> : ");
    write_type(text, &tensor->shape);
}

/* A list of `name = value` under construction. */
typedef struct {
    Text *text;
    const char *opener; /* written before the first entry */
    int count;
} Entries;

/* Starts an entry with the first of `names`, and gives the text for its value. */
static Text *entry(Entries *entries, const char *names) {
    text_printf(entries->text, "%s%s = ", entries->count++ ? ", " : entries->opener, word_at(names, 0).text);
    return entries->text;
}

static void add_array(Entries *entries, const char *names, tn_ints ints) {
    Text *text = entry(entries, names);
    text_add(text, "array<i64");
    for (int i = 0; i < ints.count; i++) text_printf(text, "%s%" PRId64, i ? ", " : ": ", ints.at[i]);
    text_add(text, ">");
}

static void add_integer(Entries *entries, const char *names, int64_t value, int bits) {
    text_printf(entry(entries, names), "%" PRId64 " : i%d", value, bits);
}

static void add_bool(Entries *entries, const char *name, bool value) {
    text_add(entry(entries, name), value ? "true" : "false");
}

static void add_choice(Entries *entries, const char *name, const char *kind, const char *words, int64_t choice) {
    text_printf(entry(entries, name), "#stablehlo<%s %s>", kind, word_at(words, (int)choice).text);
}

static void add_padding(Entries *entries, tn_ints low, tn_ints high) {
    int64_t pairs[TN_MAX_RANK][2];
    for (int i = 0; i < low.count; i++) {
        pairs[i][0] = low.at[i];
        pairs[i][1] = high.at[i];
    }
    Tensor padding = {.shape = {TN_I64, .rank = 2, .dims = {low.count, 2}}, .data = pairs};
    if (low.count) write_dense(entry(entries, "padding"), &padding);
}

static void add_spelled(Entries *entries, const Op *op, const Spelling *spelling) {
    Entries fields = {entries->text, "<"};
    if (spelling->group) text_add(entry(entries, spelling->group), spelling->dialect);
    for (int i = 0; i < COUNT_OF(spelling->names) && spelling->names[i]; i++) {
        if (spelling->group) text_add_ints(entry(&fields, spelling->names[i]), *op_list(op, i));
        else if (op_attribute(op, i)->is_list) add_array(entries, spelling->names[i], *op_list(op, i));
        else add_integer(entries, spelling->names[i], *op_number(op, i), 64);
    }
    bool is_indexing = op->prim == PRIM_GATHER || op->prim == PRIM_SCATTER;
    if (is_indexing) text_printf(entry(&fields, "index_vector_dim"), "%" PRId64, op->indexing.index_axis);
    if (spelling->group) text_add(entries->text, ">");
    if (is_indexing) add_bool(entries, "indices_are_sorted", op->indexing.sorted);
    if (op->prim == PRIM_GATHER) add_array(entries, "slice_sizes", op->indexing.slice_sizes);
    if (op->prim == PRIM_SCATTER) add_bool(entries, "unique_indices", op->indexing.unique);
}

static void write_layout(Text *text, const char *before, tn_ints layout, const char *letters) {
    text_add(text, before);
    for (int axis = 0; axis < layout.count; axis++) {
        int role = ints_find(layout, axis);
        text_add(text, axis ? ", " : "[");
        if (role < 2) text_add_bytes(text, letters + role, 1);
        else text_printf(text, "%d", role - 2);
    }
    text_add(text, "]");
}

static void add_convolution(Entries *entries, const struct Convolution *convolution) {
    Text *text = entry(entries, "dimension_numbers");
    write_layout(text, "#stablehlo.conv<", convolution->input_layout, "bf");
    write_layout(text, "x", convolution->kernel_layout, "oi");
    write_layout(text, "->", convolution->output_layout, "bf");
    text_add(text, ">");
    add_array(entries, "window_strides", convolution->strides);
    add_padding(entries, convolution->low, convolution->high);
    add_array(entries, "lhs_dilation", convolution->input_dilation);
    add_array(entries, "rhs_dilation", convolution->kernel_dilation);
    add_integer(entries, "feature_group_count", convolution->feature_groups, 64);
    add_integer(entries, "batch_group_count", convolution->batch_groups, 64);
}

static void add_window(Entries *entries, const Op *op) {
    add_array(entries, "window_dimensions", op->window.dims);
    add_array(entries, "window_strides", op->window.strides);
    add_padding(entries, op->window.low, op->window.high);
    if (op->prim == PRIM_SELECT_AND_SCATTER) return;
    add_array(entries, "base_dilations", op->window.input_dilation);
    add_array(entries, "window_dilations", op->window.window_dilation);
}

/* The type is optional, but without it XLA folds a comparison of signed constants as if they were unsigned. */
static void add_comparison(Entries *entries, Prim prim, tn_dtype dtype) {
    int kind = dtype_is(dtype, CLASS_INEXACT) ? 0 : dtype_is(dtype, CLASS_SIGNED) ? 1 : 2;
    add_choice(entries, "comparison_direction", "comparison_direction", COMPARISON_WORDS, prim - PRIM_EQ);
    add_choice(entries, "compare_type", "comparison_type", "FLOAT SIGNED UNSIGNED", kind);
}

static void add_attributes(Entries *entries, const Node *node) {
    const Op *op = &node->op;
    if (spelling_of(op->prim)) add_spelled(entries, op, spelling_of(op->prim));
    if (op->prim >= PRIM_EQ && op->prim <= PRIM_GE) add_comparison(entries, op->prim, node->operands[0]->shape.dtype);
    switch (op->prim) {
    case PRIM_CONSTANT: write_dense(entry(entries, "value"), op->literal); break;
    case PRIM_IOTA: add_integer(entries, "iota_dimension", op->iota.axis, 64); break;
    case PRIM_BROADCAST: add_array(entries, "broadcast_dimensions", op->broadcast.axes); break;
    case PRIM_CHOLESKY: add_bool(entries, "lower", op->lower); break;
    case PRIM_MAP: add_array(entries, "dimensions", ints_range(0, node->results->shape.rank)); break;
    case PRIM_CONVOLUTION: add_convolution(entries, &op->convolution); break;
    case PRIM_REDUCE_WINDOW:
    case PRIM_SELECT_AND_SCATTER: add_window(entries, op); break;
    case PRIM_REDUCE_PRECISION:
        add_integer(entries, "exponent_bits", min_of(op->precision.exponent_bits, INT32_MAX), 32);
        add_integer(entries, "mantissa_bits", min_of(op->precision.mantissa_bits, INT32_MAX), 32);
        break;
    case PRIM_FFT:
        add_array(entries, "fft_length", op->fft.lengths);
        add_choice(entries, "fft_type", "fft_type", FFT_WORDS, op->fft.kind);
        break;
    case PRIM_TRIANGULAR_SOLVE:
        add_bool(entries, "left_side", op->solve.left);
        add_bool(entries, "lower", op->solve.lower);
        add_bool(entries, "unit_diagonal", op->solve.unit_diagonal);
        add_choice(entries, "transpose_a", "transpose", TRANSPOSE_WORDS, op->solve.transpose);
        break;
    case PRIM_SORT:
        add_integer(entries, "dimension", op->axis, 64);
        add_bool(entries, "is_stable", true);
        break;
    case PRIM_FAIL:
        write_string(entry(entries, "call_target_name"), FAIL_TARGET, "");
        write_string(entry(entries, "backend_config"), op->name, "");
        add_bool(entries, "has_side_effect", true);
        break;
    case PRIM_HOST_CALL:
        write_string(entry(entries, "call_target_name"), op->name, "");
        if (is_lapack_target(op)) write_lapack_attributes(entry(entries, "backend_config"), node);
        else add_bool(entries, "has_side_effect", true);
        break;
    default: break;
    }
    /* Accelerators would otherwise round the operands to fewer bits. */
    if (op->prim == PRIM_DOT || op->prim == PRIM_CONVOLUTION)
        text_add(entry(entries, "precision_config"), "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]");
}

void write_attributes(Text *text, const Node *node) {
    Entries entries = {text, " <{"};
    add_attributes(&entries, node);
    if (entries.count) text_add(text, "}>");
    if (node->op.prim == PRIM_HOST_CALL && node->op.cost_estimate_ns)
        text_printf(text, " {tenon.cost_estimate_ns = %lld : i64}", (long long)node->op.cost_estimate_ns);
}
