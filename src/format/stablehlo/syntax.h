/* The tree of a StableHLO module, the same for the pretty and the generic form. Uses of values are resolved while
 * parsing. An attribute is only a place in the text, read when asked for, so unknown ones cost nothing. */
#ifndef TENON_FORMAT_STABLEHLO_SYNTAX_H
#define TENON_FORMAT_STABLEHLO_SYNTAX_H

#include "format/stablehlo/scanner.h"
#include "ir/graph.h"
#include "value/group.h"

/* A tensor type, or with no dtype a tuple. A token is a tuple of nothing. */
typedef struct Type Type;
struct Type {
    tn_dtype dtype;
    int leaf_count; /* the tensors in it */
    tn_ints dims;
    Type *members;
    Type *next;             /* in a list of types */
    const char *attributes; /* the dictionary after a parameter's or a result's type, or NULL */
};

typedef struct Attribute Attribute;
struct Attribute {
    Span name; /* empty for what the pretty form gives without a name */
    const char *value;
    Attribute *next;
};

/* An operation's result, or a region's parameter. */
typedef struct Definition Definition;
struct Definition {
    const Type *type;
    int depth;        /* of the region that defines it */
    Definition *next; /* among the results or parameters */
    /* The rest is the importer's. */
    Values values;    /* its tensors; for a splat constant, the one scalar that it repeats */
    bool is_constant; /* so that regions need not capture it */
    int mark;
};

typedef struct Operation Operation;
typedef struct Region Region;

struct Operation {
    Span name;
    const char *location; /* the text inside loc(), or NULL */
    int depth, operand_count, region_count;
    Definition **operands, *results;
    const Type *operand_types; /* NULL where the form leaves them out */
    Attribute *attributes;
    Region *regions;
    Operation *next;
};

struct Region {
    Definition *parameters;
    Operation *operations; /* ends with the one that returns */
    Region *next;
};

typedef struct {
    Span name;
    Region *body; /* NULL if it is only declared */
    const Type *result_types;
    const Attribute *attributes; /* in the generic form */
    bool is_private;
    bool takes_constants; /* JAX has made large constants its first parameters */
    bool takes_platform;  /* its first parameter tells which of an Exported's platforms it runs on */
    /* The rest is the importer's. */
    Graph *graph;
    bool in_progress;
    int64_t size; /* in operations, with its calls expanded */
} FunctionSyntax;

typedef struct {
    const char *value;
    const Note *note; /* the importer's */
} Alias;

typedef struct {
    Source source;
    Symbols functions, aliases;
    Symbols meshes;         /* where the axes of each are in the text */
    int mesh_size;          /* the importer's: how many devices its manual computations have, if there are any */
    int64_t location_bytes; /* read so far for notes */
} Module;

/* Parses module->source. */
bool module_parse(Module *module);
void module_free(Module *module);

/* type.c */
tn_dtype scan_element_type(Scanner *scanner);
Type *scan_type(Scanner *scanner);
/* Notes and skips the dictionary that may follow a type, which is NULL after a failure. */
void scan_type_attributes(Scanner *scanner, Type *type);
/* Types in parentheses, where each may have attributes and a location, or a single type. NULL for none. */
Type *scan_result_types(Scanner *scanner);
/* The shape of a tensor type. */
Shape type_shape(const Type *type);

/* literal.c */
/* Reads `dense<...> : type` or a dense_resource into a literal tensor of the innermost scope, which for a splat is a
 * scalar. */
tn_value scan_dense(Scanner *scanner, const Type **type);
/* Reads one element into a scalar literal. */
tn_value scan_scalar(Scanner *scanner, tn_dtype dtype);

/* attribute.c. An absent attribute is a Scanner whose `at` is NULL. */
/* Parses the `name = value` entries from an opening brace or angle bracket to its closer, and adds them to `list`. */
void scan_attributes(Scanner *scanner, Attribute **list);
/* The same from after the opener. */
void scan_entries(Scanner *scanner, Attribute **list, const char *closer);
bool attribute_add(Source *source, Attribute **list, Span name, const char *value);
/* The attribute with any of the names, which are separated by spaces. */
Scanner attribute_find(Source *source, const Attribute *list, const char *names);
/* The nameless attribute at that position. */
Scanner attribute_positional(Source *source, const Attribute *list, int position);
/* The entries of {a = 1} or of #dialect.name<a = 1>. */
Attribute *attribute_entries(Scanner attribute);
/* An integer, or a bool as 0 or 1. */
int64_t attribute_integer(Scanner attribute, int64_t otherwise);
/* Integers or bools from [...], array<...> or dense<...>, with nested lists flattened. Moves past a [...]. */
tn_ints attribute_ints(Scanner *attribute, tn_ints otherwise);
/* The word in LT, "LT", @LT or #stablehlo<comparison_direction LT>. */
Span attribute_word(Scanner attribute);

/* signature.c */
/* As tn_stablehlo_options describes it. Fails the source if it is an error. */
tn_value function_signature(Source *source, const FunctionSyntax *function);

/* location.c */
/* The operation's location as a note that the module or the innermost scope owns, or NULL. */
const Note *location_note(Module *module, const Operation *operation);

#endif
