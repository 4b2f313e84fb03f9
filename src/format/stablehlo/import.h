/* Builds graphs from a module's syntax tree, by binding each operation under a stage. Tuples are flattened, so an
 * operation sees only tensors. */
#ifndef TENON_FORMAT_STABLEHLO_IMPORT_H
#define TENON_FORMAT_STABLEHLO_IMPORT_H

#include "format/stablehlo/spelling.h"
#include "format/stablehlo/syntax.h"
#include "op/op.h"

typedef struct {
    Module *module;
    int platform;             /* the position among an Exported's platforms of the one to build for, or -1 */
    FunctionSyntax *function; /* the one being built */
    int depth;                /* of regions and calls together */
    bool inlines_calls;       /* set in regions over scalars, where passes look for plain patterns */
    int mark;
    int64_t inlined_count, value_count;
} Importer;

/* One operation to import. */
typedef struct {
    Importer *importer;
    Source *source;
    const Operation *operation;
    Prim prim; /* from its row */
    int count;
    tn_value *operands;
    const Attribute *attributes;
} Site;

/* Gives a tensor or a list of them. Fails with an error value, or by failing the source. */
typedef tn_value ImportRule(const Site *site);

enum { ANY_COUNT = -1 };
typedef struct {
    const char *name;
    ImportRule *rule;
    int operand_count, region_count;
    Prim prim;
} ImportRow;
/* Each ends with a row that has no name. */
extern const ImportRow tensor_rows[], contraction_rows[], region_rows[], collective_rows[];
ImportRule import_custom_call, import_python_callback, import_call, import_composite, import_manual_computation;
/* For the target of a custom call. The second takes the call's options for the site's attributes. */
bool is_lapack_call(const Site *site, Span target);
tn_value import_lapack_call(const Site *site, Span target);

/* The function's graph, which the module owns. `at` is the place to blame. */
Graph *import_function(Importer *importer, Span name, const char *at);
/* Binds the region's operations to `arguments`, and gives the list of its results. */
tn_value import_region(Importer *importer, const Region *region, const tn_value *arguments);
/* The graph of a region over scalars, which the innermost scope owns. With `carried_as`, its parameters have that type.
 */
Graph *import_scalar_region(const Site *site, const Region *region, tn_dtype carried_as);
/* Binds a PRIM_CASE. If all its branches but one fail, that one goes in line, after a check of the index. */
tn_value bind_case_or_check(const Op *op, int count, const tn_value *operands);
/* Counts operands, results or parameters towards the limit on them all, and fails the source at `at` past that. */
bool count_values(Importer *importer, int64_t count, const char *at);
/* The tensor types among the definitions as shapes, in memory of the innermost scope. */
const Shape **definition_shapes(const Definition *definitions, int *count);

/* Fails the source at the operation, naming it. The value returned is no tensor. */
PRINTF_LIKE(3) tn_value site_refuse(const Site *site, tn_status status, const char *format, ...);
Scanner site_attribute(const Site *site, const char *names);
/* These fail the source if the attribute is absent. */
Scanner site_required(const Site *site, const char *names);
/* The pretty form gives some attributes by position. */
Scanner site_named_or_positional(const Site *site, const char *name, int position);
tn_ints site_required_ints(const Site *site, const char *names);
/* The position of the attribute's word among `words`. */
int site_choice(const Site *site, Scanner attribute, const char *words);
tn_ints site_ints(const Site *site, const char *names, tn_ints otherwise);
int64_t site_integer(const Site *site, const char *names, int64_t otherwise);
/* Splits a list of (low, high) pairs, which is zeros if absent. */
void site_padding(const Site *site, const char *names, int rank, tn_ints *low, tn_ints *high);
/* An operation of site->prim with the attributes that its Spelling lists. */
Op site_spelled_op(const Site *site);
/* The declared type of a result; one with no dtype if there is none. */
const Type *site_result(const Site *site, int index);
static inline tn_value site_bind(const Site *site, const Op *op) {
    return site->source->failed ? (tn_value){0} : bind_op(op, site->count, site->operands);
}
static inline tn_value site_operand_list(const Site *site) { return tn_list(site->count, site->operands); }

#endif
