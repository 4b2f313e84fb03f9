/* The text of the headers that eager code is built from, for generated code to share. */
#ifndef TENON_COMPILE_LOOP_MATH_SOURCE_H
#define TENON_COMPILE_LOOP_MATH_SOURCE_H

#include "compile/loop/expr.h"

/* Adds the definitions that `code` needs, directly or through each other, and no others. */
bool math_source_add(Text *text, const char *code);

/* Whether C's own operator does the EXPR_APPLY, on scalars and vectors alike; NULL if not. */
const char *expr_operator(const Expr *expr);
/* Whether the EXPR_APPLY can be done on whole vectors, or must go lane by lane. */
bool expr_has_vector_form(const Expr *expr);

#endif
