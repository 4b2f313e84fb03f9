/* Derivatives and batching. Transformations nest in any order, with each other and with tn_jit.
 *
 * Float and complex tensors have derivatives. Where an argument holds an integer or bool tensor or a static member, its
 * gradient holds tn_none(). Outside tn_jit, a differentiated callback may read its values and branch on them. */
#ifndef TENON_TRANSFORM_H
#define TENON_TRANSFORM_H

#include <tenon/function.h>

/* Set `size` to sizeof(tn_grad_options). A field left at zero has its default. */
typedef struct tn_grad_options {
    size_t size;
    /* Positions in the argument list, from the end if negative. The derivative is then a list, with a member for each.
     * By default it is that of the first member alone, or of the whole argument if that is no list. */
    tn_ints arguments;
    /* The function gives a list (result, auxiliary), of which only the result is differentiated. */
    bool has_aux;
    /* Promises that a function with a complex result is holomorphic, and asks for its complex derivative. */
    bool holomorphic;
    /* For Jacobians: a pass for each element of the arguments, in place of one for each element of the result. */
    bool forward_mode;
} tn_grad_options;

/* The gradient of a function whose result is a float scalar, in the structure of the differentiated argument. With
 * has_aux the new function gives (gradient, auxiliary). For a complex argument z = x + iy it is df/dx - i df/dy. */
TN_API tn_function tn_grad(tn_function function);
TN_API tn_function tn_grad_with(tn_function function, const tn_grad_options *options);

/* Like tn_grad, but the new function gives (result, gradient); with has_aux, ((result, auxiliary), gradient). */
TN_API tn_function tn_value_and_grad(tn_function function);
TN_API tn_function tn_value_and_grad_with(tn_function function, const tn_grad_options *options);

/* The Jacobian: the structure of the result, with that of the argument in place of each tensor. Each block has the
 * result's axes, then the argument's. With has_aux the new function gives (Jacobian, auxiliary). */
TN_API tn_function tn_jacobian(tn_function function);
TN_API tn_function tn_jacobian_with(tn_function function, const tn_grad_options *options);

/* The Jacobian of the Jacobian, by forward mode over reverse mode. */
TN_API tn_function tn_hessian(tn_function function);
TN_API tn_function tn_hessian_with(tn_function function, const tn_grad_options *options);

/* Forward mode. Gives (result, the result's tangent). `tangents` has the structure of all of `args`; tn_none() in place
 * of any member holds that member fixed. */
TN_API tn_value tn_jvp(tn_function function, tn_value args, tn_value tangents);

/* Reverse mode. Gives the function's result, and sets `*pullback` to a function from a cotangent of the result to that
 * of all of `args`. It may be called many times; tn_none() in place of any member of the cotangent stands for zeros. */
TN_API tn_value tn_vjp(tn_function function, tn_value args, tn_function *pullback);

/* The value itself, as a constant to every derivative being taken. Applies member by member. */
TN_API tn_value tn_stop_gradient(tn_value value);

/* `function`, with `rule` as its derivative in both modes. The rule gets (args, tangents) and gives (result, tangent),
 * with a tangent that is linear in `tangents`. Whatever is differentiated must be among the arguments. */
TN_API tn_function tn_custom_jvp(tn_function function, tn_function rule);

/* `function`, with a derivative in two halves. `forward` gets the arguments and gives (result, saved). `backward` gets
 * (saved, cotangent) and gives the cotangent of all the arguments, with tn_none() for any member that has none. */
TN_API tn_function tn_custom_vjp(tn_function function, tn_function forward, tn_function backward);

/* `function`, whose intermediate values reverse mode computes again instead of keeping them. */
TN_API tn_function tn_remat(tn_function function);

/* In tn_vmap_options: an argument that every example gets whole, or a result that is the same for all of them. */
#define TN_NOT_MAPPED INT64_MIN

/* Set `size` to sizeof(tn_vmap_options). Each list holds one axis for each member of the group, or a single one for all
 * of it. Axes count from the end if negative. The default is axis 0. */
typedef struct tn_vmap_options {
    size_t size;
    tn_ints in_axes;  /* the axis of the arguments along which the examples lie */
    tn_ints out_axes; /* the axis of the results along which they are stacked */
} tn_vmap_options;

/* A function that applies `function` to every example of a batch at once, as batched operations. */
TN_API tn_function tn_vmap(tn_function function);
TN_API tn_function tn_vmap_with(tn_function function, const tn_vmap_options *options);

#endif
