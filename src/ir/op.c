#include "ir/op.h"

#include <stdio.h>
#include <string.h>

#include "base/table.h"
#include "ir/graph.h"

const PrimInfo prims[PRIM_COUNT] = {
#define ELEMENTWISE(id, name, stablehlo, arity, classes, result)                                                       \
    {#name, stablehlo, "", "", PER_ELEMENT, arity, CLASS_##classes, RESULT_##result},
#define PRIMITIVE(id, name, stablehlo, flags, lists, numbers) {#name, stablehlo, lists, numbers, flags},
#include "ir/primitives.def"
};

static int word_count(const char *words) {
    int count = *words != '\0';
    for (; *words; words++) count += *words == ' ';
    return count;
}

int op_list_count(Prim prim) { return word_count(prims[prim].list_names); }

int op_number_count(Prim prim) { return word_count(prims[prim].number_names); }

tn_ints *op_list(const Op *op, int index) { return (tn_ints *)((char *)op + offsetof(Op, dims)) + index; }

int64_t *op_number(const Op *op, int index) { return (int64_t *)op_list(op, op_list_count(op->prim)) + index; }

Phrase op_attribute_name(const char *names, int index) {
    for (; index > 0; index--) names += strcspn(names, " ") + 1;
    Phrase name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(names, " "), names);
    return name;
}

bool op_copy(Op *to, const Op *from, Arena *arena) {
    *to = *from;
    for (int i = 0, count = op_list_count(from->prim); i < count; i++) {
        tn_ints *list = op_list(to, i);
        list->at = arena_copy(arena, list->at, (size_t)list->count, sizeof(int64_t));
        if (!list->at) return false;
    }
    to->regions = arena_copy(arena, from->regions, (size_t)from->region_count, sizeof(Graph *));
    to->result_shapes = arena_copy(arena, from->result_shapes, (size_t)from->result_shape_count, sizeof(Shape));
    to->name = from->name ? arena_copy_text(arena, from->name) : NULL;
    if (!to->regions || !to->result_shapes || (from->name && !to->name)) return false;
    for (int i = 0; i < to->region_count; i++) retain(to->regions[i]);
    retain(to->literal);
    retain(to->hook);
    return true;
}

void op_release(const Op *op) {
    for (int i = 0; i < op->region_count; i++) release(op->regions[i]);
    release(op->literal);
    release(op->hook);
}

bool op_has_effects(const Op *op) {
    for (int i = 0; i < op->region_count; i++)
        if (op->regions[i]->has_effects) return true;
    return prim_is(op->prim, EFFECT);
}

static bool literals_equal(const Tensor *a, const Tensor *b) {
    return a == b || (a && b && shape_equal(&a->shape, &b->shape) && a->shape.weak == b->shape.weak &&
                      memcmp(a->data, b->data, shape_bytes(&a->shape)) == 0);
}

bool op_equal(const Op *a, const Op *b) {
    if (a->prim != b->prim || a->dtype != b->dtype || a->hook != b->hook || a->region_count != b->region_count ||
        a->result_shape_count != b->result_shape_count)
        return false;
    for (int i = 0, count = op_list_count(a->prim); i < count; i++)
        if (!ints_equal(*op_list(a, i), *op_list(b, i))) return false;
    for (int i = 0, count = op_number_count(a->prim); i < count; i++)
        if (*op_number(a, i) != *op_number(b, i)) return false;
    for (int i = 0; i < a->region_count; i++)
        if (!graph_equal(a->regions[i], b->regions[i])) return false;
    for (int i = 0; i < a->result_shape_count; i++)
        if (!shape_equal(&a->result_shapes[i], &b->result_shapes[i])) return false;
    return strcmp(a->name ? a->name : "", b->name ? b->name : "") == 0 && literals_equal(a->literal, b->literal);
}

uint64_t op_hash(const Op *op) {
    enum { LITERAL_BYTES_HASHED = 4096 };
    uint64_t hash = hash_int(op->prim, op->dtype);
    for (int i = 0, count = op_list_count(op->prim); i < count; i++)
        hash = hash_bytes(hash, op_list(op, i)->at, (size_t)op_list(op, i)->count * sizeof(int64_t));
    hash = hash_bytes(hash, op_number(op, 0), (size_t)op_number_count(op->prim) * sizeof(int64_t));
    for (int i = 0; i < op->region_count; i++) hash = hash_int(hash, (int64_t)op->regions[i]->hash);
    if (!op->literal) return hash;
    const Shape *shape = &op->literal->shape;
    size_t bytes = (size_t)min_of((int64_t)shape_bytes(shape), LITERAL_BYTES_HASHED);
    return hash_bytes(hash_int(hash + shape->dtype, shape_count(shape)), op->literal->data, bytes);
}
