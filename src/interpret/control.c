/* Calls, branches and loops. A loop's state is handed from step to step, so a body can update it in place. */
#include <string.h>

#include "base/interrupt.h"
#include "interpret/frame.h"
#include "interpret/placement.h"

static bool run_region(const Call *call, int region, int first_operand) {
    Frame frame;
    if (!frame_open(&frame, call->op->regions[region], call->placed)) return false;
    for (int i = first_operand; i < call->count; i++) frame.values[i - first_operand] = call_take(call, i);
    bool ran = frame_run(&frame, call->results);
    frame_close(&frame);
    return ran;
}

bool interpret_call(const Call *call) { return run_region(call, 0, 0); }

bool interpret_case(const Call *call) {
    if (!tensors_move(1, call->operands, DEVICE_CPU)) return false;
    int64_t branch = tensor_int(call->operands[0], 0);
    return run_region(call, branch >= 0 && branch < call->op->region_count ? (int)branch : call->op->region_count - 1,
                      1);
}

/* Passes the constants and the state, which lives in the call's results. */
static void pass_state(const Call *call, Frame *frame, int constants, int state, bool hand_over) {
    for (int i = 0; i < constants; i++) frame->values[i] = retain(call->operands[i]);
    for (int i = 0; i < state; i++) {
        frame->values[constants + i] = hand_over ? call->results[i] : retain(call->results[i]);
        if (hand_over) call->results[i] = NULL;
    }
}

static bool iterate(const Call *call, Frame *condition, Frame *body) {
    int constants = (int)call->op->constant_count;
    for (int i = 0; i < call->result_count; i++) call->results[i] = call_take(call, constants + i);
    for (;;) {
        Tensor *verdict = NULL;
        pass_state(call, condition, constants, call->result_count, false);
        if (!frame_run(condition, &verdict)) return false;
        bool is_read = tensors_move(1, &verdict, DEVICE_CPU), goes_on = is_read && tensor_int(verdict, 0);
        release(verdict);
        if (!goes_on) return is_read;
        if (!interrupt_poll()) return false;
        pass_state(call, body, constants, call->result_count, true);
        if (!frame_run(body, call->results)) return false;
    }
}

bool interpret_while(const Call *call) {
    Frame condition = {0}, body = {0};
    bool ran = frame_open(&condition, call->op->regions[0], call->placed) &&
               frame_open(&body, call->op->regions[1], call->placed) && iterate(call, &condition, &body);
    frame_close(&condition);
    frame_close(&body);
    return ran;
}

/* `given` has room for the region's results. */
static bool scan_step(const Call *call, Frame *frame, int64_t step, Tensor **given) {
    int constants = (int)call->op->scan.constant_count, carries = (int)call->op->scan.carry_count;
    pass_state(call, frame, constants, carries, true);
    for (int i = constants + carries; i < call->count; i++) {
        const Shape *shape = &frame->graph->parameters.at[i]->shape;
        frame->values[i] =
            tensor_view(shape, element_at(call->operands[i], step * shape_count(shape)), call->operands[i]);
        if (!frame->values[i]) return false;
    }
    if (!frame_run(frame, given)) return false;
    for (int i = 0; i < carries; i++) call->results[i] = given[i];
    bool moved = tensors_move(call->result_count - carries, given + carries, DEVICE_CPU);
    for (int i = carries; moved && i < call->result_count; i++) {
        const Shape *shape = &given[i]->shape;
        memcpy(element_at(call->results[i], step * shape_count(shape)), given[i]->data, shape_bytes(shape));
    }
    release_tensors(call->result_count - carries, given + carries);
    return moved;
}

bool interpret_scan(const Call *call) {
    int64_t length = call->op->scan.length;
    int first_sequence = (int)(call->op->scan.constant_count + call->op->scan.carry_count);
    if (!tensors_move(call->count - first_sequence, call->operands + first_sequence, DEVICE_CPU)) return false;
    for (int i = 0; i < call->result_count; i++) {
        bool is_carry = i < call->op->scan.carry_count;
        call->results[i] =
            is_carry ? call_take(call, (int)call->op->scan.constant_count + i) : tensor_new(call_shape(call, i));
        if (!call->results[i]) return false;
    }
    Frame frame = {0};
    Tensor **given = NEW_ARRAY(Tensor *, call->result_count);
    bool ran = given && frame_open(&frame, call->op->regions[0], call->placed);
    for (int64_t step = 0; ran && step < length; step++)
        ran = interrupt_poll() && scan_step(call, &frame, call->op->scan.reverse ? length - 1 - step : step, given);
    frame_close(&frame);
    memory_free(given);
    return ran;
}
