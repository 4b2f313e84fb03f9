#include "compile/plan/storage.h"

#include <math.h>

#include "compile/loop/build.h"
#include "ir/accumulation.h"

enum {
    MAX_UNROLLED_WORK = 256,
    MIN_TILED_PRODUCTS = 1024,
    MIN_TILED_TERMS = 5,
    MIN_TILED_SIDE = 4,
    CHEAP_WORK = 3, /* computed again by each user */
    CHEAP_STREAMS = 2,
    SMALL_REPEAT = 4, /* a broadcast that may compute its operand this many times */
    MIN_VECTORISED_INDICES = 1024,
    MIN_WIDENED_ELEMENTS = 16384,
    MAX_WIDENING_WORK = 24,
    MIN_POSITIONAL_ELEMENTS = 256 << 10,
    MAX_POSITIONAL_WORK = 12,
    MAX_SITE_NODES = 400,
    MAX_CHAIN = 250,
    SATURATED = 1 << 20
};

/* What it takes to compute one element from memory: instructions, arrays of about its own size, nodes in a row, and the
 * bytes that it reads, on average. */
typedef struct {
    int work, streams, chain;
    float bytes;
} Cost;

typedef struct {
    StorageChoices *storage;
    const Graph *graph;
    Cost *costs;        /* by variable */
    const Node **sites; /* by variable: the one node through which all its uses go at the same index, or `many` */
    int *site_sizes;    /* by node */
    bool *is_updated;   /* by variable */
    bool *is_factor;    /* by variable: whether a product has it, perhaps through views and conversions */
} Analysis;

static const Node many;

static int64_t term_count(const Node *node) {
    Domain domain;
    domain_of_reduction(&domain, node);
    return domain_size(&domain, KINDS_REDUCED);
}

/* Tiles want a matrix on at least one side. Depthwise and tiny products do better as plain loops, whose lanes may take
 * different members of the batch. */
static bool suits_tiles(const Node *node) {
    if (dtypes[node->results->shape.dtype].bytes < 4) return false;
    Domain domain;
    domain_of_reduction(&domain, node);
    double batch = 1, rows = 1, columns = 1, terms = 1;
    for (const DomainAxis *axis = domain.at; axis < domain.at + domain.count; axis++)
        *(axis->kind == AXIS_REDUCED ? &terms : !axis->b ? &rows : !axis->a ? &columns : &batch) *= (double)axis->size;
    bool is_depthwise = node->op.prim == PRIM_CONVOLUTION && batch > 1 && fmin(rows, columns) <= 2;
    return rows * columns * terms >= MIN_TILED_PRODUCTS && terms >= MIN_TILED_TERMS && !is_depthwise &&
           fmax(rows, columns) >= (terms > MAX_NARROW_TERMS ? 2 : MIN_TILED_SIDE);
}

static Role role_of_reduction(const Analysis *analysis, const Node *node) {
    if (!node->op.region_count && suits_tiles(node)) return ROLE_PRODUCT;
    int64_t terms = term_count(node), work = node->op.region_count ? node->op.regions[0]->nodes.count : 1;
    for (int i = 0; i < node->operand_count; i++) work += analysis->costs[node->operands[i]->id].work;
    if (node->op.prim == PRIM_CUMULATIVE) return ROLE_REDUCTION;
    /* Whole vectors of terms along the last axis are better summed as vectors. */
    bool fills_vectors = terms >= 8 && shape_count(&node->results->shape) < 8;
    bool unrolls = terms <= MAX_UNROLLED_TERMS && terms * work <= MAX_UNROLLED_WORK && !fills_vectors;
    return terms <= 1 || unrolls ? ROLE_ELEMENT : ROLE_REDUCTION;
}

/* A large update at a constant place writes a new array in one pass, which lets it read the old one. */
static Role role_of_update(const Node *node) {
    for (int i = 2; i < node->operand_count; i++)
        if (!var_literal(node->operands[i])) return ROLE_UPDATE;
    int64_t whole = shape_count(&node->results->shape);
    return whole <= 4 * TINY_ELEMENTS || shape_count(&node->operands[1]->shape) >= whole / 4 ? ROLE_ELEMENT
                                                                                             : ROLE_UPDATE;
}

static bool has_no_elements(const Node *node) {
    for (int i = 0; i < node->result_count; i++)
        if (shape_count(&node->results[i].shape)) return false;
    return !op_has_effects(&node->op);
}

static Role role_of(const Analysis *analysis, const Node *node) {
    const Op *op = &node->op;
    if (op->prim == PRIM_CONSTANT || has_no_elements(node)) return ROLE_LITERAL;
    if (op->prim == PRIM_WHILE || op->prim == PRIM_CASE) return ROLE_CONTROL;
    if (op->hook || op_has_effects(op)) return ROLE_HOST;
    if (node_reduces(node)) return role_of_reduction(analysis, node);
    switch (op->prim) {
    case PRIM_BARRIER: return ROLE_ALIAS;
    case PRIM_BITCAST: return node->results->shape.rank == node->operands[0]->shape.rank ? ROLE_ELEMENT : ROLE_ALIAS;
    case PRIM_DYNAMIC_UPDATE_SLICE: return role_of_update(node);
    case PRIM_PAD: return ints_all(op->pad.interior, 0) ? ROLE_ELEMENT : ROLE_UPDATE;
    case PRIM_SCATTER:
    case PRIM_SELECT_AND_SCATTER: return ROLE_UPDATE;
    case PRIM_SORT:
    case PRIM_TOP_K:
    case PRIM_FFT: return ROLE_ROUTINE;
    default: return prim_is_linalg(op->prim) ? ROLE_ROUTINE : ROLE_ELEMENT;
    }
}

int updated_operand_count(const Node *node) {
    return node->op.prim == PRIM_SCATTER || node->op.prim == PRIM_DYNAMIC_UPDATE_SLICE ? node->result_count : 0;
}

static bool only_moves(Prim prim) { return prim_is(prim, VIEW) || prim == PRIM_DYNAMIC_SLICE; }

static bool keeps_index(Prim prim) {
    return prim_is(prim, PER_ELEMENT) || prim == PRIM_RESHAPE || prim == PRIM_BITCAST || prim == PRIM_MAP;
}

/* Marks what the node needs whole in memory. */
static void store_operands(Analysis *analysis, const Node *node, Role role) {
    int count = role == ROLE_UPDATE                          ? updated_operand_count(node)
                : role == ROLE_ALIAS || role >= ROLE_ROUTINE ? node->operand_count
                                                             : 0;
    for (int i = 0; i < count; i++) {
        const Var *var = node->operands[i];
        while (var_made_by(var, PRIM_RESHAPE)) var = var->node->operands[0];
        analysis->storage->is_stored[var->id] = true;
        if (role == ROLE_UPDATE) analysis->is_updated[var->id] = analysis->is_updated[node->operands[i]->id] = true;
    }
}

static void find_sites(Analysis *analysis) {
    const Graph *graph = analysis->graph;
    StorageChoices *storage = analysis->storage;
    for (int i = 0; i < graph->results.count; i++)
        storage->is_stored[graph->results.at[i]->id] = storage->is_result[graph->results.at[i]->id] = true;
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = graph->nodes.at[n], *site = node;
        Role role = role_of(analysis, node);
        store_operands(analysis, node, role);
        bool passes_on = role == ROLE_ELEMENT && analysis->is_factor[node->results->id] &&
                         (prim_is(node->op.prim, VIEW) || node->op.prim == PRIM_CONVERT);
        for (int i = 0; (role == ROLE_PRODUCT || passes_on) && i < node->operand_count; i++)
            analysis->is_factor[node->operands[i]->id] = true;
        if (keeps_index(node->op.prim) && !storage->is_stored[node->results->id]) {
            const Node *own = analysis->sites[node->results->id];
            if (own && own != &many && analysis->site_sizes[own->index]++ < MAX_SITE_NODES) site = own;
            else if (own != &many) storage->is_stored[node->results->id] = true;
        }
        for (int i = 0; i < node->operand_count; i++) {
            const Var *operand = node->operands[i];
            const Node **known = &analysis->sites[operand->id];
            *known = !*known || *known == site ? site : &many;
            if (operand->uses == 1) storage->only_user[operand->id] = node;
        }
    }
}

static int64_t saturate(int64_t value) { return min_of(value, SATURATED); }

/* How often the node reads each element of that operand, at most. */
static int64_t repeats(const Node *node, const Var *operand) {
    int64_t reads = node->result_count ? shape_count(&node->results->shape) : 0;
    if (node_reduces(node) && node->op.prim != PRIM_CUMULATIVE &&
        __builtin_mul_overflow(reads, term_count(node), &reads))
        return SATURATED;
    if (node->op.prim != PRIM_BROADCAST && node->op.prim != PRIM_GATHER && node->op.prim != PRIM_SCATTER &&
        !node_reduces(node))
        return 1;
    if (node->op.prim == PRIM_SCATTER) reads = shape_count(&node->operands[node->operand_count - 1]->shape);
    return divide_up(reads, max_of(shape_count(&operand->shape), 1));
}

static void store(Analysis *analysis, const Var *var) {
    analysis->storage->is_stored[var->id] = true;
    analysis->costs[var->id] = (Cost){0, shape_count(&var->shape) > 1, 0, (float)dtypes[var->shape.dtype].bytes};
}

/* Whether it is large and takes only a little arithmetic on positions, as a causal mask does. */
static bool is_positional(const Var *var, Cost cost) {
    return shape_count(&var->shape) >= MIN_POSITIONAL_ELEMENTS && cost.bytes == 0 && cost.work <= MAX_POSITIONAL_WORK;
}

/* Stores the operands that the node would otherwise compute many times over. Scalars are hoisted instead. */
static void store_repeated_operands(Analysis *analysis, const Node *node) {
    int64_t allowed = node->op.prim == PRIM_BROADCAST ? SMALL_REPEAT : 1;
    for (int i = 0; i < node->operand_count; i++) {
        const Var *operand = node->operands[i];
        Cost cost = analysis->costs[operand->id];
        /* A scatter visits its indices one at a time, where a kernel of their own would fill vectors. */
        bool is_scalar_work = node->op.prim == PRIM_SCATTER && shape_count(&operand->shape) >= MIN_VECTORISED_INDICES &&
                              (i == node->result_count || !node->op.indexing.window_axes.count);
        if (is_scalar_work && cost.work > CHEAP_WORK) store(analysis, operand);
        if (cost.work > (cost.streams ? 1 : CHEAP_WORK) && shape_count(&operand->shape) > 1 &&
            repeats(node, operand) > allowed && !is_positional(operand, cost))
            store(analysis, operand);
    }
}

/* Whether it is cheaply made from much less memory, as narrow weights are. */
static bool is_cheap_to_widen(const Var *var, Cost cost) {
    return cost.work <= MAX_WIDENING_WORK && cost.bytes <= 0.75 * dtypes[var->shape.dtype].bytes;
}

static bool is_widened(const Var *var, Cost cost) {
    return shape_count(&var->shape) >= MIN_WIDENED_ELEMENTS && is_cheap_to_widen(var, cost);
}

static const Var *behind_views(const Analysis *analysis, const Var *var) {
    while (!analysis->storage->is_stored[var->id] && var->node && only_moves(var->node->op.prim))
        var = var->node->operands[0];
    return var;
}

/* The tiles take narrow integers as they are. */
static bool widens_integers(const Node *node) {
    return node && node->operand_count && op_converts_narrow_integers(&node->op, node->operands[0]->shape.dtype);
}

static void store_narrow_factor(Analysis *analysis, const Node *conversion) {
    const Var *var = behind_views(analysis, conversion->operands[0]);
    Cost cost = analysis->costs[var->id];
    bool is_cheap = cost.work <= MAX_WIDENING_WORK / 4 && cost.bytes <= (float)dtypes[var->shape.dtype].bytes;
    if (!is_cheap && !is_widened(var, cost)) store(analysis, var);
    analysis->costs[conversion->operands[0]->id] = analysis->costs[var->id];
}

/* A product reads through views. It computes a factor itself if that is widened, and a cheap one that it reads once. */
static void store_factors(Analysis *analysis, const Node *product) {
    for (int i = 0; i < 2; i++) {
        const Var *var = behind_views(analysis, product->operands[i]);
        Cost cost = analysis->costs[var->id];
        bool is_larger = shape_count(&var->shape) > shape_count(&product->operands[!i]->shape);
        bool is_read_once = var == product->operands[i] && repeats(product, var) == 1 && cost.work <= CHEAP_WORK;
        if (!is_widened(var, cost) && !(is_larger && is_cheap_to_widen(var, cost)) && !is_read_once &&
            !widens_integers(var->node))
            store(analysis, var);
    }
}

static Cost cost_of(const Analysis *analysis, const Node *node) {
    Prim prim = node->op.prim;
    int64_t work = only_moves(prim) ? 0 : prim == PRIM_GATHER ? 4 : prim_cost(prim), streams = 0, chain = 0;
    double bytes = 0, count = (double)shape_count(&node->results->shape);
    if (node->op.region_count) work = node->op.regions[0]->nodes.count;
    for (int i = 0; i < node->operand_count; i++) {
        const Var *operand = node->operands[i];
        Cost cost = analysis->costs[operand->id];
        chain = max_of(chain, cost.chain);
        if ((i && operand == node->operands[i - 1]) ||
            (shape_count(&operand->shape) == 1 && shape_count(&node->results->shape) > TINY_ELEMENTS && cost.work < 30))
            continue;
        double share = (double)shape_count(&operand->shape) / count;
        work += cost.work;
        bytes += cost.bytes * (share < 1 ? share : 1);
        streams += repeats(node, operand) > SMALL_REPEAT ? 0 : cost.streams;
    }
    int64_t terms = node_reduces(node) ? term_count(node) : 1;
    return (Cost){(int)saturate(work * terms), (int)saturate(streams * terms), (int)chain + 1,
                  (float)fmin(bytes * (double)terms, SATURATED)};
}

static bool should_store(const Analysis *analysis, const Node *node, const Var *var, Cost cost) {
    if (analysis->storage->is_stored[var->id] || cost.chain > MAX_CHAIN) return true;
    /* A small read of a buffer must happen before the update, so that the update needs no copy. */
    if (node->operand_count && analysis->is_updated[node->operands[0]->id] &&
        shape_count(&var->shape) <= shape_count(&node->operands[0]->shape) / 4)
        return true;
    bool is_shared = analysis->sites[var->id] == &many || (node->result_count > 1 && node->results[!var->index].uses);
    return is_shared && node->op.prim != PRIM_BROADCAST && !is_positional(var, cost) &&
           !(analysis->is_factor[var->id] && (is_widened(var, cost) || widens_integers(node))) &&
           (cost.work > CHEAP_WORK || cost.streams > CHEAP_STREAMS);
}

static void weigh_nodes(Analysis *analysis) {
    const Graph *graph = analysis->graph;
    for (int i = 0; i < graph->parameters.count; i++) store(analysis, graph->parameters.at[i]);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.at[n];
        if (widens_integers(node) && analysis->is_factor[node->results->id]) store_narrow_factor(analysis, node);
        else if (role_of(analysis, node) == ROLE_PRODUCT) store_factors(analysis, node);
        else if (!has_no_elements(node)) store_repeated_operands(analysis, node);
        Role role = analysis->storage->roles[n] = role_of(analysis, node);
        Cost cost = role == ROLE_ELEMENT ? cost_of(analysis, node) : (Cost){0};
        for (int i = 0; i < node->result_count; i++) {
            const Var *var = &node->results[i];
            analysis->costs[var->id] = cost;
            if (role != ROLE_ELEMENT || (var->uses && should_store(analysis, node, var, cost))) store(analysis, var);
        }
    }
}

bool storage_decide(StorageChoices *storage, const Graph *graph, Arena *arena) {
    int nodes = graph->nodes.count, vars = graph->var_count;
    *storage = (StorageChoices){ARENA_ARRAY(arena, Role, nodes), ARENA_ARRAY(arena, bool, vars),
                                ARENA_ARRAY(arena, bool, vars), ARENA_ARRAY(arena, const Node *, vars)};
    Analysis analysis = {storage,
                         graph,
                         ARENA_ARRAY(arena, Cost, vars),
                         ARENA_ARRAY(arena, const Node *, vars),
                         ARENA_ARRAY(arena, int, nodes),
                         ARENA_ARRAY(arena, bool, vars),
                         ARENA_ARRAY(arena, bool, vars)};
    if (!storage->roles || !storage->is_stored || !storage->is_result || !storage->only_user || !analysis.costs ||
        !analysis.sites || !analysis.site_sizes || !analysis.is_updated || !analysis.is_factor)
        return false;
    find_sites(&analysis);
    weigh_nodes(&analysis);
    return true;
}
