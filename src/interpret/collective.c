/* The collectives, as rounds of messages between the replicas of a group.
 *
 * To be reduced, a small array goes whole to every member. A large one is cut into a part for each member, who
 * reduces that part and sends the result back. Either way the members' elements are combined from the first member to
 * the last, so everyone has the same bits. */
#include "interpret/collective.h"

#include <stdio.h>
#include <string.h>

#include "base/table.h"
#include "comm/replica.h"
#include "interpret/elementwise.h"
#include "interpret/rules.h"

/* Smaller arrays are packed together, and are not worth a second round. */
enum { LARGE_BYTES = 64 * 1024 };

typedef struct {
    const Shape *shape;
    char *input, *output;
} Operand;

/* What travels as one array. */
typedef struct {
    char *input, *output;
    char *received; /* this member's part from each of the others */
    int64_t count;
    bool is_cut;
} Bundle;

typedef struct {
    const Op *op;
    int count;
    Operand *operands;
    Replica *replica;
    tn_ints groups;
    int size, first, position; /* of the group, its start in the list of groups, and this replica in it */
    Prim reducer;              /* PRIM_COUNT for a computation that is more than one primitive */
    int64_t element_bytes;
    Arena arena;
    tn_transport_message *sends, *receives;
    int send_count, receive_count;
} Collective;

static const char *name_of(const Collective *self) { return prims[self->op->prim].name; }

static bool check_replicas_exist(const Collective *self, tn_ints replicas) {
    int count = self->replica->transport.count;
    for (int i = 0; i < replicas.count; i++)
        if (replicas.at[i] >= count)
            return fail(TN_ERROR_DEVICE, "%s: there is no replica %lld among %d", name_of(self),
                        (long long)replicas.at[i], count);
    return true;
}

/* A replica that a broadcast's groups leave out has a negative position. */
static bool find_group(Collective *self) {
    const struct Collective *given = &self->op->collective;
    const tn_transport *transport = &self->replica->transport;
    bool may_leave_out = self->op->prim == PRIM_COLLECTIVE_BROADCAST && given->groups.count;
    int expected = given->groups.count ? given->groups.count : (int)given->group_size;
    if (expected && expected != transport->count && !may_leave_out)
        return fail(TN_ERROR_DEVICE,
                    "%s: it was made for %d replica%s, but runs on %d; trace it where it runs, or give its group_size",
                    name_of(self), expected, expected == 1 ? "" : "s", transport->count);
    int place = given->groups.count ? ints_find(given->groups, transport->id) : transport->id;
    self->groups = given->groups;
    self->size = given->groups.count ? (int)given->group_size : transport->count;
    self->position = place < 0 ? -1 : place % self->size;
    self->first = place - self->position;
    return check_replicas_exist(self, given->groups);
}

/* One group of all replicas is the same whether or not its size is given. */
static uint64_t hash_intent(const Collective *self) {
    const Op *op = self->op;
    uint64_t hash = hash_int(hash_int(op->prim, self->size), self->reducer);
    if (op->prim == PRIM_COLLECTIVE_PERMUTE) hash = hash_int(hash, (int64_t)op_hash(op));
    else hash = hash_int(hash_int(hash, op->collective.axis), op->collective.split_axis);
    hash = hash_bytes(hash, self->groups.at, self->groups.count * sizeof *self->groups.at);
    if (self->reducer == PRIM_COUNT) hash = hash_int(hash, (int64_t)op->regions[0]->hash);
    for (int i = 0; i < self->count; i++) {
        const Shape *shape = self->operands[i].shape;
        hash = hash_bytes(hash_int(hash, shape->dtype), shape->dims, shape->rank * sizeof *shape->dims);
    }
    return hash;
}

static Phrase operands_phrase(const Collective *self) {
    long long elements = 0;
    for (int i = 0; i < self->count; i++) elements += shape_count(self->operands[i].shape);
    Phrase first = shape_phrase(self->operands->shape);
    return self->count == 1 ? first
                            : phrase_of("%.80s and %d more (%lld elements)", first.text, self->count - 1, elements);
}

static Phrase way_phrase(const Collective *self) {
    const Op *op = self->op;
    switch (op->prim) {
    case PRIM_ALL_GATHER: return phrase_of("along axis %d", (int)op->collective.axis);
    case PRIM_ALL_TO_ALL:
        return phrase_of("from axis %d to %d", (int)op->collective.split_axis, (int)op->collective.axis);
    case PRIM_COLLECTIVE_BROADCAST: return phrase_of("from the first");
    case PRIM_COLLECTIVE_PERMUTE:
        return phrase_of("%s to %s", INTS_TEXT(op->permute.sources), INTS_TEXT(op->permute.targets));
    default: return phrase_of("with %s", self->reducer < PRIM_COUNT ? prims[self->reducer].name : "a function");
    }
}

static bool agree(const Collective *self) {
    tn_ints groups = self->groups;
    Phrase way = way_phrase(self);
    Intent intent = {hash_intent(self)};
    snprintf(intent.words, sizeof intent.words, "is at %s of %.130s %.30s%s%.50s", name_of(self),
             operands_phrase(self).text, way.text, groups.count ? " in groups " : "",
             groups.count ? INTS_TEXT(groups) : "");
    return replica_agree(self->replica, name_of(self), &intent);
}

static bool make_room_for_messages(Collective *self, int arrays) {
    self->sends = ARENA_ARRAY(&self->arena, tn_transport_message, (size_t)arrays * self->size);
    self->receives = ARENA_ARRAY(&self->arena, tn_transport_message, (size_t)arrays * self->size);
    return self->sends && self->receives;
}

/* Adds a message each way to the coming round. */
static void trade(Collective *self, int member, char *sent, int64_t sent_count, char *room, int64_t room_count) {
    int peer = self->groups.count ? (int)self->groups.at[self->first + member] : member;
    if (member == self->position) return;
    if (sent_count)
        self->sends[self->send_count++] = (tn_transport_message){peer, sent, sent_count * self->element_bytes};
    if (room_count)
        self->receives[self->receive_count++] = (tn_transport_message){peer, room, room_count * self->element_bytes};
}

static bool run_round(Collective *self) {
    bool ran = replica_exchange(self->replica, name_of(self), self->send_count, self->sends, self->receive_count,
                                self->receives);
    self->send_count = self->receive_count = 0;
    return ran;
}

typedef struct {
    int64_t offset; /* in bytes */
    int64_t count;
} Part;

static Part part_of(const Collective *self, const Bundle *bundle, int member) {
    if (!bundle->is_cut) return (Part){0, bundle->count};
    int64_t share = divide_up(bundle->count, self->size), start = min_of(member * share, bundle->count);
    return (Part){start * self->element_bytes, min_of(share, bundle->count - start)};
}

/* Where a member's elements for this replica's part are. */
static char *contribution(const Collective *self, const Bundle *bundle, int member) {
    Part own = part_of(self, bundle, self->position);
    if (member == self->position) return bundle->input + own.offset;
    return bundle->received + (member - (member > self->position)) * own.count * self->element_bytes;
}

static void combine(Prim prim, tn_dtype dtype, void *result, const void *x, const void *y, int64_t count) {
    interpret_elementwise(&(Op){.prim = prim}, (ElementwiseOperand[]){{x, dtype}, {y, dtype}}, dtype, result, count);
}

/* 16-bit floats accumulate in f32. */
static void reduce_widely(const Collective *self, const Bundle *bundle, Part own) {
    enum { BLOCK = 1024 };
    tn_dtype dtype = self->operands->shape->dtype;
    float total[BLOCK], next[BLOCK];
    for (int64_t done = 0; done < own.count; done += BLOCK) {
        int64_t count = min_of(BLOCK, own.count - done), offset = done * self->element_bytes;
        for (int member = 0; member < self->size; member++) {
            convert_elements(member ? next : total, TN_F32, contribution(self, bundle, member) + offset, dtype, count);
            if (member) combine(self->reducer, TN_F32, total, total, next, count);
        }
        convert_elements(bundle->output + own.offset + offset, dtype, total, TN_F32, count);
    }
}

/* The elements at `total` become the region's result for them and those at `next`. */
static bool apply_region(const Collective *self, char *total, char *next, int64_t count) {
    Shape shape = {self->operands->shape->dtype, .rank = 1, .dims = {count}};
    Tensor *pair[] = {tensor_view(&shape, total, NULL), tensor_view(&shape, next, NULL)}, *result = NULL;
    Op map = {.prim = PRIM_MAP, .region_count = 1, .regions = self->op->regions};
    bool ran = pair[0] && pair[1] && interpret_op(&map, 2, pair, &shape, &result);
    if (ran) memcpy(total, result->data, shape_bytes(&shape));
    release(result);
    release_tensors(2, pair);
    return ran;
}

static bool reduce_own_part(const Collective *self, const Bundle *bundle) {
    Part own = part_of(self, bundle, self->position);
    tn_dtype dtype = self->operands->shape->dtype;
    char *result = bundle->output + own.offset, *total = contribution(self, bundle, 0);
    if (self->reducer == PRIM_COUNT || self->size == 1) {
        memcpy(result, total, own.count * self->element_bytes);
        for (int member = 1; member < self->size; member++)
            if (!apply_region(self, result, contribution(self, bundle, member), own.count)) return false;
    } else if (self->size > 2 && is_half_float(dtype)) {
        reduce_widely(self, bundle, own);
    } else {
        for (int member = 1; member < self->size; member++, total = result)
            combine(self->reducer, dtype, result, total, contribution(self, bundle, member), own.count);
    }
    return true;
}

/* A region can fail, so it gets whole arrays: nobody then depends on another's result. */
static bool reduce_bundles(Collective *self, Bundle *bundles, int count) {
    bool any_cut = false;
    for (Bundle *bundle = bundles; bundle < bundles + count; bundle++) {
        any_cut |= bundle->is_cut;
        int64_t own_count = part_of(self, bundle, self->position).count;
        for (int member = 0; member < self->size; member++) {
            Part theirs = part_of(self, bundle, member);
            trade(self, member, bundle->input + theirs.offset, theirs.count, contribution(self, bundle, member),
                  own_count);
        }
    }
    if (!agree(self) || !run_round(self)) return false;
    for (Bundle *bundle = bundles; bundle < bundles + count; bundle++) {
        Part own = part_of(self, bundle, self->position);
        if (own.count && !reduce_own_part(self, bundle)) return false;
        for (int member = 0; bundle->is_cut && member < self->size; member++) {
            Part theirs = part_of(self, bundle, member);
            trade(self, member, bundle->output + own.offset, own.count, bundle->output + theirs.offset, theirs.count);
        }
    }
    return !any_cut || run_round(self);
}

/* Copies the small operands into the bundle, or their results out of it. */
static void copy_packed(const Collective *self, const Bundle *packed, bool inward) {
    size_t offset = 0;
    for (const Operand *operand = self->operands; operand < self->operands + self->count; operand++) {
        size_t bytes = shape_bytes(operand->shape);
        if (!bytes || bytes >= LARGE_BYTES) continue;
        if (inward) memcpy(packed->input + offset, operand->input, bytes);
        else memcpy(operand->output, packed->output + offset, bytes);
        offset += bytes;
    }
}

/* The first bundle is of all the small operands. Returns how many there are. */
static int list_bundles(const Collective *self, Bundle *bundles) {
    int count = 1;
    for (const Operand *operand = self->operands; operand < self->operands + self->count; operand++) {
        if (shape_bytes(operand->shape) < LARGE_BYTES) bundles->count += shape_count(operand->shape);
        else bundles[count++] = (Bundle){operand->input, operand->output, .count = shape_count(operand->shape)};
    }
    for (int i = 0; i < count; i++)
        bundles[i].is_cut = self->reducer != PRIM_COUNT && bundles[i].count * self->element_bytes >= LARGE_BYTES;
    return count;
}

static int64_t received_bytes(const Collective *self, const Bundle *bundle) {
    return (self->size - 1) * part_of(self, bundle, self->position).count * self->element_bytes;
}

static bool all_reduce(Collective *self) {
    self->reducer = graph_binary_prim(self->op->regions[0]);
    Bundle *bundles = ARENA_ARRAY(&self->arena, Bundle, self->count + 1);
    if (!bundles) return false;
    int count = list_bundles(self, bundles);
    int64_t packed_bytes = bundles->count * self->element_bytes, bytes = 2 * packed_bytes;
    for (int i = 0; i < count; i++) bytes += received_bytes(self, &bundles[i]);
    char *scratch = make_room_for_messages(self, count) ? buffer_alloc(bytes) : NULL;
    if (!scratch) return false;
    bundles->input = scratch;
    bundles->output = scratch + packed_bytes;
    bundles->received = scratch + 2 * packed_bytes;
    for (int i = 1; i < count; i++)
        bundles[i].received = bundles[i - 1].received + received_bytes(self, &bundles[i - 1]);
    copy_packed(self, bundles, true);
    bool ran = reduce_bundles(self, bundles, count);
    if (ran) copy_packed(self, bundles, false);
    buffer_free(scratch, bytes);
    return ran;
}

/* An array that is cut along an axis into a part for each member. The parts travel one after another, which unless
 * there is a single row is another order than the array's. */
typedef struct {
    char *array, *parts;
    int64_t rows, part_bytes;
} Cut;

static Cut cut_along(const Collective *self, char *array, const int64_t *dims, int64_t axis, int64_t part_count) {
    int64_t rows = part_count ? ints_product((tn_ints){(int)axis, dims}) : 1, bytes = part_count * self->element_bytes;
    return (Cut){array, rows == 1 ? array : buffer_alloc(self->size * bytes), rows, bytes};
}

static void reorder(const Collective *self, const Cut *cut, bool into_parts) {
    int64_t bytes = cut->part_bytes / cut->rows;
    for (int member = 0; cut->rows > 1 && member < self->size; member++)
        for (int64_t row = 0; row < cut->rows; row++) {
            char *in_array = cut->array + (row * self->size + member) * bytes;
            char *in_part = cut->parts + member * cut->part_bytes + row * bytes;
            memcpy(into_parts ? in_part : in_array, into_parts ? in_array : in_part, bytes);
        }
}

static void free_cut(const Collective *self, const Cut *cut) {
    if (cut->rows > 1 && cut->parts) buffer_free(cut->parts, self->size * cut->part_bytes);
}

/* Sends each member an array of these sizes, `stride` bytes after the one before, and joins those that arrive. */
static bool trade_and_join(Collective *self, char *sent, int64_t stride, tn_ints dims) {
    int64_t count = ints_product(dims);
    Cut joined = cut_along(self, self->operands->output, dims.at, self->op->collective.axis, count);
    bool ran = (joined.parts || !count) && make_room_for_messages(self, 1);
    for (int member = 0; ran && count && member < self->size; member++) {
        char *own = sent + member * stride, *room = joined.parts + member * joined.part_bytes;
        if (member == self->position) memcpy(room, own, joined.part_bytes);
        trade(self, member, own, count, room, count);
    }
    ran = ran && agree(self) && run_round(self);
    if (ran) reorder(self, &joined, false);
    free_cut(self, &joined);
    return ran;
}

static bool all_to_all(Collective *self) {
    int64_t axis = self->op->collective.split_axis;
    Axes part = axes_from(shape_dims(self->operands->shape));
    part.at[axis] /= self->size;
    Cut cut = cut_along(self, self->operands->input, part.at, axis, ints_product(axes_ints(&part)));
    if (cut.part_bytes && !cut.parts) return false;
    reorder(self, &cut, true);
    bool ran = trade_and_join(self, cut.parts, cut.part_bytes, axes_ints(&part));
    free_cut(self, &cut);
    return ran;
}

/* Sends the operand to the members from `first` up to `end`, and takes that of `source`, or zeros if that is negative.
 */
static bool pass_on(Collective *self, int source, int first, int end) {
    const Operand *operand = self->operands;
    int64_t count = shape_count(operand->shape);
    if (!make_room_for_messages(self, 1)) return false;
    for (int member = first; member < end; member++) trade(self, member, operand->input, count, NULL, 0);
    if (count && source < 0) memset(operand->output, 0, shape_bytes(operand->shape));
    else if (count && source == self->position) memcpy(operand->output, operand->input, shape_bytes(operand->shape));
    else if (count) trade(self, source, NULL, 0, operand->output, count);
    return agree(self) && run_round(self);
}

static bool permute(Collective *self) {
    tn_ints sources = self->op->permute.sources, targets = self->op->permute.targets;
    self->size = self->replica->transport.count;
    self->position = self->replica->transport.id;
    if (!check_replicas_exist(self, sources) || !check_replicas_exist(self, targets)) return false;
    int sent = ints_find(sources, self->position), received = ints_find(targets, self->position);
    int target = sent < 0 ? 0 : (int)targets.at[sent];
    return pass_on(self, received < 0 ? -1 : (int)sources.at[received], target, target + (sent >= 0));
}

static bool run_rounds(Collective *self) {
    if (self->op->prim == PRIM_COLLECTIVE_PERMUTE) return permute(self);
    if (!find_group(self)) return false;
    switch (self->op->prim) {
    case PRIM_ALL_REDUCE: return all_reduce(self);
    case PRIM_ALL_GATHER: return trade_and_join(self, self->operands->input, 0, shape_dims(self->operands->shape));
    case PRIM_ALL_TO_ALL: return all_to_all(self);
    default: return pass_on(self, self->position < 0 ? -1 : 0, 0, self->position ? 0 : self->size);
    }
}

/* Takes over `operands`, where NULL is a recorded failure. */
static bool run_collective(const Op *op, int count, Operand *operands) {
    if (!operands) return false;
    Collective self = {op, count, operands, replica_current(), .element_bytes = dtypes[operands->shape->dtype].bytes};
    bool ran = run_rounds(&self);
    arena_free(&self.arena);
    memory_free(operands);
    return ran;
}

bool interpret_collective_in_place(const Node *node, void *const *arrays) {
    int count = node->operand_count;
    Operand *operands = NEW_ARRAY(Operand, count);
    for (int i = 0; operands && i < count; i++)
        operands[i] = (Operand){&node->operands[i]->shape, arrays[i], arrays[count + i]};
    return run_collective(&node->op, count, operands);
}

/* Even with no elements, it must meet the other replicas. */
bool interpret_collective(const Call *call) {
    for (int i = 0; i < call->count; i++)
        if (!(call->results[i] = tensor_new(call_shape(call, i)))) return false;
    Operand *operands = NEW_ARRAY(Operand, call->count);
    for (int i = 0; operands && i < call->count; i++)
        operands[i] = (Operand){&call->operands[i]->shape, call->operands[i]->data, call->results[i]->data};
    return run_collective(call->op, call->count, operands);
}

bool interpret_replica_id(const Call *call) {
    *(uint32_t *)call->results[0]->data = (uint32_t)replica_current()->transport.id;
    return true;
}
