/* The operators that Tenon has. operators.def is their table, and the files in operators/ hold their rules. */
#ifndef TENON_FORMAT_ONNX_OPERATOR_H
#define TENON_FORMAT_ONNX_OPERATOR_H

#include <tenon/base.h>

typedef struct Call Call;
/* Runs in a scope of its own, and gives the output. */
typedef tn_value OperatorRule(Call *call);

enum {
    MANY = 1,           /* the rule gives the list of its outputs */
    WIDE = 2,           /* it gets 16-bit floats as f32, and its outputs of floats then take the first input's type */
    CONTAINERS = 4,     /* its inputs may be sequences and optionals */
    TAKES_CODES = 8,    /* it can use what DequantizeLinear made its first two inputs from */
    HAS_STATISTICS = 16 /* its inputs from FIRST_STATISTIC on are measured, not learned */
};
enum { FIRST_STATISTIC = 3 };

typedef struct {
    const char *name;
    OperatorRule *rule;
    uint8_t required_inputs;
    uint8_t read_inputs; /* a bit for each input whose elements the rule reads, so that they must be known */
    uint8_t flags;
} Operator;

static inline bool operator_reads(const Operator *operation, int input) {
    return input < 8 && operation->read_inputs >> input & 1;
}

/* NULL if there is none. Outside the standard domain, the name is "DOMAIN.NAME". */
const Operator *onnx_operator(const char *name);

#define RULE(name) tn_value onnx_##name(Call *call)
#define OPERATOR(name, ...) RULE(name);
#define CONTRIBUTED(name, ...) RULE(name);
#include "format/onnx/operators.def"

#endif
