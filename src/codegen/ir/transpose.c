/* Squares of vectors, transposed or summed by rounds of shuffles: first of lanes within blocks, then of blocks. */
#include "codegen/ir/builder.h"

/* In each `span` of lanes, the even or the odd pieces of `a`, and then those of `b`. A piece has `unit` lanes. */
static Inst *every_other(Inst *a, Inst *b, int unit, int span, int odd) {
    uint8_t pattern[VIR_MAX_LANES];
    for (int lane = 0; lane < a->type.lanes; lane++) {
        int from = (lane % span / unit * 2 + odd) * unit + lane % unit;
        pattern[lane] = (uint8_t)(lane - lane % span + from % span + from / span * a->type.lanes);
    }
    return vir_shuffle(a, b, pattern);
}

static int block_lanes(const Inst *vector) {
    return (int)min_of(vector->type.lanes, VIR_BLOCK_BYTES / lane_bytes(vector->type.lane));
}

/* Transposes the pieces of the rows that are `unit` apart. */
static void transpose_pieces(Inst **rows, int unit, int span) {
    Inst *before[VIR_MAX_LANES] = {0};
    int count = span / unit;
    for (int rounds = count / 2; rounds; rounds /= 2) {
        for (int row = 0, at = 0; row < count; row++, at += unit) before[row] = rows[at];
        for (int row = 0, at = 0; row < count; row++, at += unit)
            rows[at] = every_other(before[2 * row % count], before[2 * row % count + 1], unit, span, 2 * row / count);
    }
}

void vir_transpose_blocks(Inst **rows) { transpose_pieces(rows, 1, block_lanes(*rows)); }

void vir_transpose(Inst **rows) {
    int lanes = (*rows)->type.lanes, block = block_lanes(*rows);
    for (int first = 0; first < lanes; first += block) transpose_pieces(rows + first, 1, block);
    for (int first = 0; first < block; first++) transpose_pieces(rows + first, block, lanes);
}

Inst *vir_sum_rows(Inst **rows) {
    int lanes = (*rows)->type.lanes, block = block_lanes(*rows);
    for (int apart = 1; apart < lanes; apart *= 2) {
        int unit = apart < block ? 1 : block, span = apart < block ? block : lanes;
        for (int row = 0; row < lanes; row += 2 * apart) {
            Inst *even = every_other(rows[row], rows[row + apart], unit, span, 0);
            rows[row] = vir_add(even, every_other(rows[row], rows[row + apart], unit, span, 1));
        }
    }
    return *rows;
}
