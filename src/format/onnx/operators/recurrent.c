/* RNN, GRU and LSTM, as scans. The inputs of all steps are projected first, in one product. */
#include <tenon/control.h>
#include <tenon/nn.h>

#include "format/onnx/call.h"

enum { X, W, R, B, LENGTHS, FIRST_STATE, PEEPHOLES = 7 };

typedef enum { SIGMOID, TANH, RELU, SOFTSIGN, SOFTPLUS, LEAKY, THRESHOLDED, ELU, AFFINE, SCALED_TANH, HARD } Curve;

typedef struct {
    Curve curve;
    double alpha, beta;
} Activation;

typedef struct Cell Cell;

typedef struct {
    int gate_count, state_count, activation_count;
    Curve defaults[3];
    /* The next list of states, the hidden one first. */
    tn_value (*step)(const Cell *cell, tn_value states, tn_value projected);
} CellKind;

/* One direction of a layer. */
struct Cell {
    const CellKind *kind;
    const Activation *activations;
    int64_t size;
    double clip;
    bool resets_after_product, couples_gates;
    tn_value weights, bias, peepholes, lengths; /* of the hidden state; the last three may be none */
};

static tn_value activate(const Cell *cell, int number, tn_value x) {
    const Activation *activation = &cell->activations[number];
    tn_value alpha = tn_scalar(activation->alpha), beta = tn_scalar(activation->beta);
    if (cell->clip > 0 && number < 2) x = tn_clamp(x, tn_scalar(-cell->clip), tn_scalar(cell->clip));
    switch (activation->curve) {
    case SIGMOID: return tn_logistic(x);
    case TANH: return tn_tanh(x);
    case RELU: return tn_relu(x);
    case SOFTSIGN: return tn_div(x, tn_add(tn_abs(x), tn_int(1)));
    case SOFTPLUS: return tn_softplus(x);
    case LEAKY: return tn_leaky_relu(x, activation->alpha);
    case THRESHOLDED: return tn_where(tn_gt(x, alpha), x, tn_int(0));
    case ELU: return tn_where(tn_gt(x, tn_int(0)), x, tn_mul(tn_elu(x), alpha));
    case AFFINE: return tn_add(tn_mul(x, alpha), beta);
    case SCALED_TANH: return tn_mul(tn_tanh(tn_mul(x, beta)), alpha);
    default: return tn_clamp(tn_add(tn_mul(x, alpha), beta), tn_int(0), tn_int(1));
    }
}

static bool is_none(tn_value value) { return tn_kind_of(value) == TN_KIND_NONE; }

static tn_value gates_of(const Cell *cell, tn_value all, int first, int count, int axis) {
    return is_none(all) ? all : tn_slice_in_dim(all, first * cell->size, (first + count) * cell->size, 1, axis);
}

static tn_value gate_of(const Cell *cell, tn_value all, int gate) { return gates_of(cell, all, gate, 1, -1); }

static tn_value project(tn_value x, tn_value weights, tn_value bias) {
    x = tn_tensordot(x, weights, TN_AXES(-1), TN_AXES(1));
    return is_none(bias) ? x : tn_add(x, bias);
}

static tn_value rnn_step(const Cell *cell, tn_value states, tn_value projected) {
    return TN_LIST(activate(cell, 0, tn_add(projected, project(tn_at(states, 0), cell->weights, cell->bias))));
}

static tn_value project_gates(const Cell *cell, tn_value hidden, int first, int count) {
    return project(hidden, gates_of(cell, cell->weights, first, count, 0), gates_of(cell, cell->bias, first, count, 0));
}

/* The gates are update, reset and candidate. */
static tn_value gru_step(const Cell *cell, tn_value states, tn_value projected) {
    tn_value hidden = tn_at(states, 0), recurrent = project_gates(cell, hidden, 0, cell->resets_after_product ? 3 : 2);
    tn_value update = activate(cell, 0, tn_add(gate_of(cell, projected, 0), gate_of(cell, recurrent, 0)));
    tn_value reset = activate(cell, 0, tn_add(gate_of(cell, projected, 1), gate_of(cell, recurrent, 1)));
    tn_value recalled = cell->resets_after_product ? tn_mul(reset, gate_of(cell, recurrent, 2))
                                                   : project_gates(cell, tn_mul(reset, hidden), 2, 1);
    tn_value candidate = activate(cell, 1, tn_add(gate_of(cell, projected, 2), recalled));
    return TN_LIST(tn_add(candidate, tn_mul(update, tn_sub(hidden, candidate))));
}

static tn_value lstm_gate(const Cell *cell, tn_value gates, int gate, tn_value memory) {
    tn_value x = gate_of(cell, gates, gate);
    return activate(cell, 0,
                    is_none(cell->peepholes) ? x : tn_add(x, tn_mul(gate_of(cell, cell->peepholes, gate), memory)));
}

/* The gates are input, output, forget and candidate. */
static tn_value lstm_step(const Cell *cell, tn_value states, tn_value projected) {
    tn_value gates = tn_add(projected, project(tn_at(states, 0), cell->weights, cell->bias)), memory = tn_at(states, 1);
    tn_value input = lstm_gate(cell, gates, 0, memory);
    tn_value forget = cell->couples_gates ? tn_sub(tn_int(1), input) : lstm_gate(cell, gates, 2, memory);
    memory = tn_add(tn_mul(forget, memory), tn_mul(input, activate(cell, 1, gate_of(cell, gates, 3))));
    return TN_LIST(tn_mul(lstm_gate(cell, gates, 1, memory), activate(cell, 2, memory)), memory);
}

/* Past the end of its sequence, a row keeps its states and gives zeros. */
static tn_value scan_step(tn_value args, void *data) {
    const Cell *cell = data;
    tn_value states = tn_at(args, 0), step = tn_at(args, 1), next = cell->kind->step(cell, states, tn_at(step, 0));
    if (is_none(cell->lengths)) return TN_LIST(next, tn_at(next, 0));
    tn_value is_running = tn_lt(tn_at(step, 1), cell->lengths);
    return TN_LIST(tn_where(is_running, next, states), tn_where(is_running, tn_at(next, 0), tn_int(0)));
}

static double next_parameter(const OnnxAttribute *list, size_t *taken, double otherwise) {
    return list && *taken < list->message->n_reals ? list->message->reals[(*taken)++] : otherwise;
}

/* Only the activations that have an alpha or a beta take one from those lists. */
static void read_activations(Call *call, const CellKind *kind, int count, Activation *activations) {
    static const float alphas[] = {[LEAKY] = 0.01f, 1, 1, 1, 1, 0.2f}, betas[] = {[SCALED_TANH] = 1, 0.5f};
    const OnnxAttribute *names = call_lookup(call, "activations");
    size_t alphas_taken = 0, betas_taken = 0;
    for (int i = 0; i < count; i++) {
        int curve = (int)kind->defaults[i % kind->activation_count];
        if (names && (size_t)i < names->message->n_texts)
            curve = onnx_find_word(names->message->texts[i], "Sigmoid Tanh Relu Softsign Softplus LeakyRelu "
                                                             "ThresholdedRelu Elu Affine ScaledTanh HardSigmoid");
        if (curve < 0) call_refuse(call, "its activation %d is unknown", i);
        activations[i] = (Activation){(Curve)max_of(curve, 0)};
        if (curve >= LEAKY)
            activations[i].alpha = next_parameter(call_lookup(call, "activation_alpha"), &alphas_taken, alphas[curve]);
        if (curve >= AFFINE)
            activations[i].beta = next_parameter(call_lookup(call, "activation_beta"), &betas_taken, betas[curve]);
    }
}

static tn_value direction_of(const Call *call, int input, int direction, int axis) {
    return call_has(call, input) ? tn_index(call->inputs[input], direction, axis) : tn_none();
}

/* Gives the list of the last states and the hidden state of each step. x is [steps, batch, features]. */
static tn_value run_direction(Call *call, Cell cell, tn_value x, int direction, bool is_reversed, int state_axis) {
    int gates = cell.kind->gate_count;
    tn_value biases = direction_of(call, B, direction, 0), states = TN_LIST();
    cell.weights = direction_of(call, R, direction, 0);
    cell.bias = gates_of(&cell, biases, gates, gates, 0);
    cell.peepholes = direction_of(call, PEEPHOLES, direction, 0);
    for (int i = 0; i < cell.kind->state_count; i++) {
        tn_value given = direction_of(call, FIRST_STATE + i, direction, state_axis);
        states = tn_append(states, is_none(given) ? tn_zeros(tn_dtype_of(x), TN_DIMS(tn_dim(x, 1), cell.size)) : given);
    }
    tn_value projected = project(x, direction_of(call, W, direction, 0), gates_of(&cell, biases, 0, gates, 0));
    tn_value steps = TN_LIST(projected, is_none(cell.lengths) ? tn_none() : tn_iota(TN_I32, TN_DIMS(tn_dim(x, 0)), 0));
    return tn_scan_with(tn_fn(scan_step, &cell), states, steps, TN_OPTIONS(tn_scan_options, .reverse = is_reversed));
}

static tn_value run_layer(Call *call, const CellKind *kind) {
    if (!call_check_rank(call, X, 3, 3) || !call_check_rank(call, R, 3, 3)) return call->error;
    int choice = call_choice(call, "direction", "forward reverse bidirectional"), count = choice == 2 ? 2 : 1;
    int batch_first = call_integer(call, "layout", 0) != 0;
    Activation activations[6];
    read_activations(call, kind, count * kind->activation_count, activations);
    Cell cell = {kind,
                 activations,
                 tn_dim(call->inputs[R], 2),
                 call_real(call, "clip", 0),
                 call_integer(call, "linear_before_reset", 0) != 0,
                 call_integer(call, "input_forget", 0) != 0,
                 .lengths = call_has(call, LENGTHS) ? tn_expand_dims(call->inputs[LENGTHS], 1) : tn_none()};
    tn_value x = tn_swap_axes(call->inputs[X], 0, batch_first), parts[3] = {TN_LIST(), TN_LIST(), TN_LIST()};
    for (int direction = 0; direction < count; direction++, cell.activations += kind->activation_count) {
        tn_value both = run_direction(call, cell, x, direction, choice == 1 || direction, batch_first);
        parts[0] = tn_append(parts[0], tn_swap_axes(tn_at(both, 1), 0, batch_first));
        for (int i = 0; i < kind->state_count; i++) parts[1 + i] = tn_append(parts[1 + i], tn_at(tn_at(both, 0), i));
    }
    tn_value outputs = TN_LIST(tn_stack(parts[0], 1 + batch_first));
    for (int i = 0; i < kind->state_count; i++) outputs = tn_append(outputs, tn_stack(parts[1 + i], batch_first));
    return outputs;
}

RULE(RNN) { return run_layer(call, &(CellKind){1, 1, 1, {TANH}, rnn_step}); }
RULE(GRU) { return run_layer(call, &(CellKind){3, 1, 2, {SIGMOID, TANH}, gru_step}); }
RULE(LSTM) { return run_layer(call, &(CellKind){4, 2, 3, {SIGMOID, TANH, TANH}, lstm_step}); }
