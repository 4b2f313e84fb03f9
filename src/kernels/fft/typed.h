/* Transforms a block of lines, one in each lane, by Stockham's mixed-radix steps, or by Bluestein's convolution if the
 * length has a large prime factor. isa/fft_lines.c includes this once for each precision. */

/* One real, and one complex value, of every line in the block. */
typedef TNK_SCALAR TNK_ACROSS __attribute__((vector_size(16 * TNK_FFT_PIECES)));
typedef struct {
    TNK_ACROSS re, im;
} TNK_POINT;

TNK_FFT_INLINE TNK_POINT TNK_OWN(plus)(TNK_POINT z, TNK_POINT w) { return (TNK_POINT){z.re + w.re, z.im + w.im}; }
TNK_FFT_INLINE TNK_POINT TNK_OWN(minus)(TNK_POINT z, TNK_POINT w) { return (TNK_POINT){z.re - w.re, z.im - w.im}; }
TNK_FFT_INLINE TNK_POINT TNK_OWN(plus_i)(TNK_POINT z, TNK_POINT w) { return (TNK_POINT){z.re - w.im, z.im + w.re}; }
TNK_FFT_INLINE TNK_POINT TNK_OWN(minus_i)(TNK_POINT z, TNK_POINT w) { return (TNK_POINT){z.re + w.im, z.im - w.re}; }
TNK_FFT_INLINE TNK_POINT TNK_OWN(scaled)(TNK_POINT z, TNK_SCALAR by) { return (TNK_POINT){z.re * by, z.im * by}; }
TNK_FFT_INLINE TNK_POINT TNK_OWN(conjugate)(TNK_POINT z) { return (TNK_POINT){z.re, -z.im}; }

TNK_FFT_INLINE TNK_POINT TNK_OWN(times)(TNK_POINT z, const void *table, int64_t index) {
    const TNK_SCALAR *factor = (const TNK_SCALAR *)table + 2 * index;
    return TNK_OWN(plus_i)(TNK_OWN(scaled)(z, factor[0]), TNK_OWN(scaled)(z, factor[1]));
}

TNK_FFT_INLINE TNK_POINT TNK_OWN(product)(TNK_POINT z, TNK_POINT w) {
    return (TNK_POINT){z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

TNK_FFT_INLINE TNK_POINT TNK_OWN(times_root)(TNK_POINT z, const tnk_roots *roots, int64_t turn) {
    tnk_number root = tnk_root(roots, turn);
    return TNK_OWN(times)(z, (TNK_SCALAR[2]){(TNK_SCALAR)root[0], (TNK_SCALAR)root[1]}, 0);
}

/* Where a block's lines start in an array. Spare lanes repeat the last line. */
typedef struct {
    int64_t starts[TNK_FFT_LANES], pair;
    bool side_by_side, dense;
} TNK_OWN(block);

static TNK_OWN(block) TNK_OWN(locate)(const tnk_fft_pass *pass, tnk_fft_strides strides, int64_t first, int64_t count) {
    TNK_OWN(block) block = {.pair = strides.pair, .side_by_side = true, .dense = strides.pair == 2};
    int64_t group = first / pass->lines_per_group, line = first % pass->lines_per_group;
    for (int64_t lane = 0; lane < TNK_FFT_LANES; lane++) {
        block.starts[lane] = group * strides.group + line * strides.line;
        block.side_by_side &= block.starts[lane] == block.starts[0] + 2 * lane && !block.dense;
        if (lane + 1 < count && ++line == pass->lines_per_group) line = 0, group++;
    }
    return block;
}

/* Transposes the square that lies in each piece of TNK_PIECE_LANES vectors. */
TNK_FFT_INLINE void TNK_OWN(transpose)(TNK_ACROSS *rows) {
    TNK_FFT_UNROLLED for (int64_t round = 1; round < TNK_PIECE_LANES; round *= 2) {
        TNK_ACROSS zipped[TNK_PIECE_LANES];
        TNK_FFT_UNROLLED for (int64_t row = 0; row < TNK_PIECE_LANES / 2; row++) {
            zipped[2 * row] = TNK_FFT_SHUFFLE(TNK_ZIP_LOW, rows[row], rows[row + TNK_PIECE_LANES / 2]);
            zipped[2 * row + 1] = TNK_FFT_SHUFFLE(TNK_ZIP_HIGH, rows[row], rows[row + TNK_PIECE_LANES / 2]);
        }
        TNK_FFT_UNROLLED for (int64_t row = 0; row < TNK_PIECE_LANES; row++) rows[row] = zipped[row];
    }
}

/* The bytes from the line in a lane of the first piece to that in the same lane of the last. */
TNK_FFT_INLINE int64_t TNK_OWN(distance)(const TNK_OWN(block) * block, int64_t lane) {
    return (block->starts[lane + TNK_FFT_LANES - TNK_PIECE_LANES] - block->starts[lane]) * (int64_t)sizeof(TNK_SCALAR);
}

/* Neighbouring complex values, one to a lane. */
TNK_FFT_INLINE TNK_POINT TNK_OWN(load_pairs)(const TNK_SCALAR *pairs) {
    TNK_ACROSS low = (TNK_ACROSS)tnk_load_pieces(pairs, 32);
    TNK_ACROSS high = (TNK_ACROSS)tnk_load_pieces(pairs + TNK_PIECE_LANES, 32);
    return (TNK_POINT){TNK_FFT_SHUFFLE(TNK_EVENS, low, high), TNK_FFT_SHUFFLE(TNK_ODDS, low, high)};
}

TNK_FFT_INLINE void TNK_OWN(store_pairs)(TNK_SCALAR *pairs, TNK_POINT z) {
    tnk_store_pieces(pairs, 32, (tnk_fft_pieces)TNK_FFT_SHUFFLE(TNK_ZIP_LOW, z.re, z.im));
    tnk_store_pieces(pairs + TNK_PIECE_LANES, 32, (tnk_fft_pieces)TNK_FFT_SHUFFLE(TNK_ZIP_HIGH, z.re, z.im));
}

static void TNK_OWN(load)(TNK_OWN(block) block, const TNK_SCALAR *array, int64_t reals, TNK_ACROSS *values) {
    int64_t index = 0;
    for (; block.side_by_side && index < reals; index += 2) {
        const TNK_SCALAR *pairs = array + block.starts[0] + index / 2 * block.pair;
        TNK_POINT value = TNK_OWN(load_pairs)(pairs);
        values[index] = value.re;
        values[index + 1] = value.im;
        __builtin_prefetch(pairs + 2 * TNK_FFT_LANES, 0, 2); /* for the next block */
    }
    for (; block.dense && index + TNK_PIECE_LANES <= reals; index += TNK_PIECE_LANES) {
        TNK_ACROSS rows[TNK_PIECE_LANES];
        TNK_FFT_UNROLLED for (int64_t row = 0; row < TNK_PIECE_LANES; row++) {
            rows[row] = (TNK_ACROSS)tnk_load_pieces(array + block.starts[row] + index, TNK_OWN(distance)(&block, row));
        }
        TNK_OWN(transpose)(rows);
        TNK_FFT_UNROLLED for (int64_t row = 0; row < TNK_PIECE_LANES; row++) values[index + row] = rows[row];
    }
    for (; index < reals; index++) {
        const TNK_SCALAR *part = array + index / 2 * block.pair + index % 2;
        TNK_SCALAR *lanes = (TNK_SCALAR *)&values[index];
        TNK_FFT_UNROLLED for (int64_t lane = 0; lane < TNK_FFT_LANES; lane++) lanes[lane] = part[block.starts[lane]];
    }
}

/* Spare lanes hold the last line's results, so writing them does no harm. */
static void TNK_OWN(store)(TNK_OWN(block) block, TNK_SCALAR *array, int64_t reals, const TNK_ACROSS *values) {
    int64_t index = 0;
    for (; block.side_by_side && index < reals; index += 2) {
        TNK_SCALAR *pairs = array + block.starts[0] + index / 2 * block.pair;
        TNK_OWN(store_pairs)(pairs, (TNK_POINT){values[index], values[index + 1]});
        __builtin_prefetch(pairs + 2 * TNK_FFT_LANES, 1, 2); /* for the next block */
    }
    for (; block.dense && index + TNK_PIECE_LANES <= reals; index += TNK_PIECE_LANES) {
        TNK_ACROSS rows[TNK_PIECE_LANES];
        TNK_FFT_UNROLLED for (int64_t row = 0; row < TNK_PIECE_LANES; row++) rows[row] = values[index + row];
        TNK_OWN(transpose)(rows);
        TNK_FFT_UNROLLED for (int64_t row = 0; row < TNK_PIECE_LANES; row++) {
            tnk_store_pieces(array + block.starts[row] + index, TNK_OWN(distance)(&block, row),
                             (tnk_fft_pieces)rows[row]);
        }
    }
    for (; index < reals; index++) {
        TNK_SCALAR *part = array + index / 2 * block.pair + index % 2;
        const TNK_SCALAR *lanes = (const TNK_SCALAR *)&values[index];
        TNK_FFT_UNROLLED for (int64_t lane = 0; lane < TNK_FFT_LANES; lane++) part[block.starts[lane]] = lanes[lane];
    }
}

/* One butterfly of a step: its inputs, and the radix's own roots, lie `step` apart, and its outputs `span` apart. */
typedef struct {
    const TNK_POINT *x;
    TNK_POINT *y;
    const TNK_SCALAR *roots;
    int64_t step, span, turn;
} TNK_OWN(butterfly);

TNK_FFT_INLINE void TNK_OWN(emit)(TNK_OWN(butterfly) at, int64_t k, TNK_POINT value) {
    if (k > 0 && at.turn > 0) value = TNK_OWN(times)(value, at.roots, at.turn * k);
    at.y[k * at.span].re = value.re;
    at.y[k * at.span].im = value.im;
}

TNK_FFT_INLINE void TNK_OWN(radix_2)(TNK_OWN(butterfly) at) {
    TNK_POINT even = at.x[0], odd = at.x[at.step];
    TNK_OWN(emit)(at, 0, TNK_OWN(plus)(even, odd));
    TNK_OWN(emit)(at, 1, TNK_OWN(minus)(even, odd));
}

TNK_FFT_INLINE void TNK_OWN(radix_4)(TNK_OWN(butterfly) at) {
    TNK_POINT x0 = at.x[0], x1 = at.x[at.step], x2 = at.x[2 * at.step], x3 = at.x[3 * at.step];
    TNK_POINT even_sum = TNK_OWN(plus)(x0, x2), even_difference = TNK_OWN(minus)(x0, x2);
    TNK_POINT odd_sum = TNK_OWN(plus)(x1, x3), odd_difference = TNK_OWN(minus)(x1, x3);
    TNK_OWN(emit)(at, 0, TNK_OWN(plus)(even_sum, odd_sum));
    TNK_OWN(emit)(at, 1, TNK_OWN(minus_i)(even_difference, odd_difference));
    TNK_OWN(emit)(at, 2, TNK_OWN(minus)(even_sum, odd_sum));
    TNK_OWN(emit)(at, 3, TNK_OWN(plus_i)(even_difference, odd_difference));
}

TNK_FFT_INLINE void TNK_OWN(odd_radix)(TNK_OWN(butterfly) at, int64_t radix) {
    TNK_POINT first = at.x[0], total = first;
    _Pragma("GCC unroll 2") for (int64_t k = 1; 2 * k < radix; k++) {
        TNK_POINT cosines = first, sines = {{0}, {0}};
        _Pragma("GCC unroll 2") for (int64_t j = 1, turn = k; 2 * j < radix; j++) {
            TNK_POINT value = at.x[j * at.step], mirror = at.x[(radix - j) * at.step];
            const TNK_SCALAR *root = at.roots + 2 * turn * at.step;
            TNK_POINT sine = TNK_OWN(scaled)(TNK_OWN(minus)(value, mirror), root[1]);
            cosines = TNK_OWN(plus)(cosines, TNK_OWN(scaled)(TNK_OWN(plus)(value, mirror), root[0]));
            sines = j == 1 ? sine : TNK_OWN(plus)(sines, sine);
            turn += turn + k < radix ? k : k - radix;
        }
        total = TNK_OWN(plus)(total, TNK_OWN(plus)(at.x[k * at.step], at.x[(radix - k) * at.step]));
        TNK_OWN(emit)(at, k, TNK_OWN(plus_i)(cosines, sines));
        TNK_OWN(emit)(at, radix - k, TNK_OWN(minus_i)(cosines, sines));
    }
    TNK_OWN(emit)(at, 0, total);
}

/* Turns `span` interleaved transforms into `radix` times as many, each that much shorter. */
TNK_FFT_INLINE void TNK_OWN(step)(const tnk_fft_pass *pass, int64_t radix, int64_t span, const TNK_POINT *restrict from,
                                  TNK_POINT *restrict to) {
    const TNK_SCALAR *roots = pass->roots;
    for (int64_t turn = 0, step = pass->padded / radix; turn < step; turn += span)
        for (int64_t index = 0; index < span; index++) {
            TNK_OWN(butterfly) at = {from + turn + index, to + turn * radix + index, roots, step, span, turn};
            if (radix == 4) TNK_OWN(radix_4)(at);
            else if (radix == 2) TNK_OWN(radix_2)(at);
            else TNK_OWN(odd_radix)(at, radix);
        }
}

/* The work has two halves. These functions take the one that holds the lines, and return that which holds the result.
 */
static TNK_POINT *TNK_OWN(mixed_radix)(const tnk_fft_pass *pass, TNK_POINT *work, TNK_POINT *line) {
    for (int64_t span = 1, radix; span < pass->padded; span *= radix) {
        TNK_POINT *result = line == work ? work + pass->padded + 1 : work;
        radix = tnk_next_radix(pass->padded / span);
        if (radix == 4) TNK_OWN(step)(pass, 4, span, line, result);
        else if (radix == 2) TNK_OWN(step)(pass, 2, span, line, result);
        else if (radix == 3) TNK_OWN(step)(pass, 3, span, line, result);
        else if (radix == 5) TNK_OWN(step)(pass, 5, span, line, result);
        else if (radix > 5) TNK_OWN(step)(pass, radix, span, line, result);
        else break;
        line = result;
    }
    return line;
}

static TNK_POINT *TNK_OWN(bluestein)(const tnk_fft_pass *pass, TNK_POINT *work, TNK_POINT *line) {
    int64_t size = pass->size, padded = pass->padded;
    for (int64_t index = 0; index < size; index++) line[index] = TNK_OWN(times)(line[index], pass->chirp, index);
    __builtin_memset(line + size, 0, (padded - size) * sizeof *line);
    line = TNK_OWN(mixed_radix)(pass, work, line);
    for (int64_t index = 0; index < padded; index++)
        line[index] = TNK_OWN(conjugate)(TNK_OWN(times)(line[index], pass->chirp_spectrum, index));
    line = TNK_OWN(mixed_radix)(pass, work, line);
    for (int64_t index = 0; index < size; index++)
        line[index] = TNK_OWN(times)(TNK_OWN(conjugate)(line[index]), pass->chirp, index);
    return line;
}

/* Goes either way between the spectrum of a real line and that of its pairs read as complex numbers. */
static void TNK_OWN(untangle)(const tnk_fft_pass *pass, TNK_POINT *line, TNK_SCALAR scale) {
    for (int64_t k = 0, size = pass->size; 2 * k <= size; k++) {
        TNK_POINT value = TNK_OWN(scaled)(line[k], scale);
        TNK_POINT mirror = TNK_OWN(scaled)(TNK_OWN(conjugate)(line[size - k]), scale);
        TNK_POINT even = TNK_OWN(plus)(value, mirror);
        TNK_POINT odd = TNK_OWN(times)(TNK_OWN(minus)(value, mirror), pass->real_roots, k);
        line[size - k] = TNK_OWN(conjugate)(TNK_OWN(plus_i)(even, odd));
        line[k] = TNK_OWN(minus_i)(even, odd);
    }
}

static void TNK_OWN(twist)(const tnk_fft_pass *pass, TNK_POINT *line, int64_t first, int64_t count) {
    const TNK_SCALAR *table = pass->lane_twists;
    for (int64_t k = 0; k < pass->size; k++, table += 2 * (int64_t)TNK_FFT_MOST_LANES) {
        TNK_POINT twist = {*(const TNK_ACROSS *)table, *(const TNK_ACROSS *)(table + TNK_FFT_MOST_LANES)};
        line[k] = TNK_OWN(product)(line[k], TNK_OWN(times_root)(twist, pass->twists, first * k));
    }
    for (int64_t lane = count; lane < TNK_FFT_LANES; lane++)
        for (int64_t index = 0; index < 2 * pass->size; index++) {
            TNK_SCALAR *lanes = (TNK_SCALAR *)line + index * TNK_FFT_LANES;
            lanes[lane] = lanes[count - 1];
        }
}

/* Reads a block as the input of a forward complex transform of pass->size points. */
static void TNK_OWN(read)(const tnk_fft_pass *pass, TNK_OWN(block) block, TNK_POINT *line) {
    int64_t length = pass->length, size = pass->size, points = pass->kind == TNK_IRFFT ? length / 2 + 1 : size;
    TNK_ACROSS *values = (TNK_ACROSS *)line, zero = {0};
    TNK_OWN(load)(block, pass->input, pass->kind == TNK_RFFT ? length : 2 * points, values);
    if (pass->conjugate_input)
        for (int64_t index = 0; index < points; index++) line[index].im = -line[index].im;
    if (pass->kind == TNK_RFFT && size == length) {
        for (int64_t index = size - 1; index >= 0; index--) line[index] = (TNK_POINT){values[index], zero};
    } else if (pass->kind == TNK_IRFFT && size == length) {
        line[0].im = zero;
        for (int64_t k = 1; k < points; k++) line[size - k] = TNK_OWN(conjugate)(line[k]);
    } else if (pass->kind == TNK_IRFFT) {
        line[0].im = line[size].im = zero;
        TNK_OWN(untangle)(pass, line, 1);
    }
}

static void TNK_OWN(write)(const tnk_fft_pass *pass, TNK_OWN(block) block, TNK_POINT *line) {
    int64_t length = pass->length, size = pass->size, points = pass->kind == TNK_RFFT ? length / 2 + 1 : size;
    TNK_ACROSS *values = (TNK_ACROSS *)line, zero = {0};
    TNK_SCALAR scale = (TNK_SCALAR)pass->scale;
    if (pass->conjugate_output)
        for (int64_t index = 0; index < size; index++)
            line[index] = (TNK_POINT){line[index].re * scale, (zero - line[index].im) * scale};
    if (pass->kind == TNK_IRFFT && size == length) {
        for (int64_t index = 0; index < size; index++) values[index] = line[index].re;
    } else if (pass->kind == TNK_RFFT) {
        line[size] = line[0];
        if (size < length) TNK_OWN(untangle)(pass, line, (TNK_SCALAR)0.5);
        line[0].im = line[size].im = zero;
    }
    TNK_OWN(store)(block, pass->output, pass->kind == TNK_IRFFT ? length : 2 * points, values);
}

static void TNK_OWN(blocks)(const tnk_fft_pass *pass, int64_t first, int64_t end, TNK_POINT *work) {
    for (; first < end; first += TNK_FFT_LANES) {
        int64_t count = tnk_smaller(end - first, TNK_FFT_LANES);
        TNK_OWN(read)(pass, TNK_OWN(locate)(pass, pass->from, first, count), work);
        TNK_POINT *line =
            pass->padded > pass->size ? TNK_OWN(bluestein)(pass, work, work) : TNK_OWN(mixed_radix)(pass, work, work);
        if (pass->twists) TNK_OWN(twist)(pass, line, first, count);
        TNK_OWN(write)(pass, TNK_OWN(locate)(pass, pass->to, first, count), line);
    }
}

static void TNK_OWN(sweep_product)(const tnk_fft_pass *pass, int64_t first, int64_t end) {
    const TNK_SCALAR *input = pass->input, *factors = pass->chirp;
    TNK_SCALAR *output = pass->output, sign = pass->conjugate_input ? -1 : 1;
    TNK_SCALAR scale = pass->conjugate_output ? (TNK_SCALAR)pass->scale : 1;
    TNK_SCALAR imaginary_scale = pass->conjugate_output ? -scale : 1;
    for (int64_t index = 2 * first; index < 2 * end; index += 2 * TNK_FFT_LANES) {
        TNK_POINT value = TNK_OWN(load_pairs)(input + index);
        value = TNK_OWN(product)((TNK_POINT){value.re, value.im * sign}, TNK_OWN(load_pairs)(factors + index));
        TNK_OWN(store_pairs)(output + index, (TNK_POINT){value.re * scale, value.im * imaginary_scale});
    }
}

static void TNK_OWN(sweep_untangle)(const tnk_fft_pass *pass, int64_t first, int64_t end) {
    const TNK_SCALAR *input = pass->input;
    TNK_SCALAR *output = pass->output, roots[2 * TNK_FFT_LANES];
    TNK_SCALAR scale = pass->kind == TNK_RFFT ? (TNK_SCALAR)0.5 : 1,
               imaginary_scale = pass->kind == TNK_RFFT ? scale : -1;
    for (int64_t lane = 0; lane < TNK_FFT_LANES; lane++) {
        tnk_number root = tnk_root(pass->twists, lane);
        roots[2 * lane] = (TNK_SCALAR)root[0];
        roots[2 * lane + 1] = (TNK_SCALAR)root[1];
    }
    TNK_POINT lane_roots = TNK_OWN(load_pairs)(roots);
    for (int64_t k = first; k < end; k += TNK_FFT_LANES) {
        TNK_POINT value = TNK_OWN(load_pairs)(input + 2 * k);
        TNK_POINT mirror = TNK_OWN(load_pairs)(input + 2 * (pass->size - k - TNK_FFT_LANES + 1));
        value = (TNK_POINT){value.re * scale, value.im * imaginary_scale};
        mirror = (TNK_POINT){TNK_FFT_SHUFFLE(TNK_REVERSE, mirror.re, mirror.re) * scale,
                             TNK_FFT_SHUFFLE(TNK_REVERSE, mirror.im, mirror.im) * -imaginary_scale};
        TNK_POINT odd =
            TNK_OWN(product)(TNK_OWN(minus)(value, mirror), TNK_OWN(times_root)(lane_roots, pass->twists, k));
        TNK_OWN(store_pairs)(output + 2 * k, TNK_OWN(minus_i)(TNK_OWN(plus)(value, mirror), odd));
    }
}

static void TNK_OWN(run)(const tnk_fft_pass *pass, int64_t first, int64_t end, TNK_POINT *work) {
    if (pass->action == TNK_TRANSFORM_LINES) TNK_OWN(blocks)(pass, first, end, work);
    else if (pass->action == TNK_SWEEP_PRODUCT) TNK_OWN(sweep_product)(pass, first, end);
    else TNK_OWN(sweep_untangle)(pass, first, end);
}
