/* Branches and loops that can be compiled, differentiated and batched.
 *
 * Each branch and body is traced once, in eager code too, so it cannot read its arguments. It may use any tensor or
 * traced value from outside. State and operands are tensors or groups. A body must give the state back with the same
 * members (matched by name), sizes and types. A weak scalar in the first state takes the type that the body
 * gives it, for which the body is traced again. */
#ifndef TENON_CONTROL_H
#define TENON_CONTROL_H

#include <tenon/function.h>

/* on_true(operands) or on_false(operands), by a bool scalar. Only that branch runs. Their results must match. */
TN_API tn_value tn_cond(tn_value predicate, tn_function on_true, tn_function on_false, tn_value operands);
/* branches[index](operands), by an integer scalar. An index out of range, negative too, picks the last branch. */
TN_API tn_value tn_switch(tn_value index, int count, const tn_function *branches, tn_value operands);
/* tn_cond with an operand for each branch, so that the two may take different parameters. */
TN_API tn_value tn_conditional(tn_value predicate, tn_value true_operand, tn_function on_true, tn_value false_operand,
                               tn_function on_false);
/* tn_switch with an operand for each branch: branches[index](operands[index]). */
TN_API tn_value tn_indexed_conditional(tn_value index, int count, const tn_function *branches,
                                       const tn_value *operands);

/* Sets state = body(state) while condition(state), a bool scalar, is true. Gives the last state. */
TN_API tn_value tn_while(tn_function condition, tn_function body, tn_value state);
/* Sets state = body((i, state)) for each i from `lower` up to `upper`, both integer scalars. Gives the last state. The
 * gradient is cheapest when neither bound is a traced value. */
TN_API tn_value tn_fori(tn_value lower, tn_value upper, tn_function body, tn_value state);

/* Set `size` to sizeof(tn_scan_options). */
typedef struct tn_scan_options {
    size_t size;
    int64_t length; /* the number of steps, where `sequences` holds no tensor to tell it */
    bool reverse;   /* go from the last step to the first; outputs keep their places */
} tn_scan_options;

/* Sets (state, output) = body((state, step)) for each step along the first axis of `sequences`. Gives the list of the
 * last state and the outputs, stacked along a new first axis. `sequences` and `output` may be tn_none(). */
TN_API tn_value tn_scan(tn_function body, tn_value state, tn_value sequences);
TN_API tn_value tn_scan_with(tn_function body, tn_value state, tn_value sequences, const tn_scan_options *options);

/* The running combinations of the steps along the first axis of `sequences`, in a number of rounds that grows as the
 * logarithm of their count. `combine` must be associative. It maps the list (earlier, later) to a value like either,
 * and gets many steps at once along the first axis. It is called as tn_call does, twice a round. */
TN_API tn_value tn_associative_scan(tn_function combine, tn_value sequences);

/* function(args) as one call operation, which graphs show under `name`. tn_call records the function's operations in
 * line. */
TN_API tn_value tn_named_call(const char *name, tn_function function, tn_value args);

/* Whether to stop. It runs on the thread that runs a loop, between two turns, and often, so it must be quick. */
typedef bool tn_interrupt_check(void);
/* Sets the check of all threads, or with NULL removes it. When it gives true, the call that runs the loop fails with
 * TN_ERROR_USER. Code that was compiled while there was no check, and code on a plugin's device, never makes one. */
TN_API void tn_set_interrupt_check(tn_interrupt_check *check);

#endif
