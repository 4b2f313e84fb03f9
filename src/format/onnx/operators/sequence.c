/* Sequences, which are lists, and optionals, which are their element or none. Both exist only while tracing. */
#include "format/onnx/call.h"

static int length_of(Call *call) {
    if (tn_kind_of(call->inputs[0]) == TN_KIND_LIST) return tn_length(call->inputs[0]);
    call_refuse(call, "input 0 is no sequence");
    return 0;
}

/* The position that an input gives, from 0 to `last`, which is also the default. */
static int position_of(Call *call, int input, int last) {
    int64_t given = call_read_int(call, input, last), position = given < 0 ? given + length_of(call) : given;
    if (position >= 0 && position <= last) return (int)position;
    call_refuse(call, "a sequence of %d has no position %" PRId64, length_of(call), given);
    return 0;
}

RULE(SequenceEmpty) { return call_input_list(call, 0); }
RULE(SequenceConstruct) { return call_input_list(call, 0); }
RULE(SequenceLength) { return onnx_i64(length_of(call)); }
RULE(SequenceAt) { return tn_at(call->inputs[0], position_of(call, 1, length_of(call) - 1)); }

RULE(SequenceInsert) {
    int length = length_of(call), position = position_of(call, 2, length);
    tn_value list = tn_append(call->inputs[0], call->inputs[1]);
    for (int i = position; i < length; i++) list = tn_set_at(list, i + 1, tn_at(call->inputs[0], i));
    return tn_set_at(list, position, call->inputs[1]);
}

RULE(SequenceErase) {
    int length = length_of(call), position = position_of(call, 1, length - 1);
    tn_value list = TN_LIST();
    for (int i = 0; i < length; i++)
        if (i != position) list = tn_append(list, tn_at(call->inputs[0], i));
    return list;
}

RULE(ConcatFromSequence) {
    if (!length_of(call)) return call_refuse(call, "the sequence is empty");
    bool stacks = call_integer(call, "new_axis", 0) != 0;
    int axis =
        call_resolve_axis(call, call_integer(call, "axis", 0), shape_of(tn_at(call->inputs[0], 0))->rank + stacks);
    return (stacks ? tn_stack : tn_concatenate)(call->inputs[0], axis);
}

RULE(Optional) { return call_input_or(call, 0, tn_none()); }
RULE(OptionalHasElement) { return tn_bool(tn_kind_of(onnx_Optional(call)) != TN_KIND_NONE); }

RULE(OptionalGetElement) {
    return tn_kind_of(call->inputs[0]) == TN_KIND_NONE ? call_refuse(call, "the optional is empty") : call->inputs[0];
}
