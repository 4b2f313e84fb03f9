/* Operations with effects. In compiled code too, each runs once every time that the program reaches it, in program
 * order, whether or not its result is used. The bit generator, which has none, is here beside the random numbers. */
#ifndef TENON_EFFECTS_H
#define TENON_EFFECTS_H

#include <tenon/function.h>

/* Numbers from `low` up to but excluding `high`, new on each run and for each example of a tn_vmap. The bounds are
 * scalars of one float or integer type, which the result has. */
TN_API tn_value tn_rng_uniform(tn_value low, tn_value high, tn_ints dims);
/* Normally distributed numbers, new in the same way. `mean` and `deviation` are scalars of one float type. */
TN_API tn_value tn_rng_normal(tn_value mean, tn_value deviation, tn_ints dims);

typedef enum tn_rng_algorithm {
    TN_RNG_DEFAULT = 0, /* Philox, as XLA on the CPU */
    TN_RNG_THREEFRY,    /* the state is u64[2]: key and counter */
    TN_RNG_PHILOX       /* the state is u64[2] or u64[3]: key and counter */
} tn_rng_algorithm;

/* The list of the next state and a tensor of random bits, the same as XLA's. `dtype` is an integer or float type. */
TN_API tn_value tn_rng_bit_generator(tn_rng_algorithm algorithm, tn_value state, tn_dtype dtype, tn_ints dims);

/* A row-major array that a custom call may use until it returns. An input's data is read-only. */
typedef struct tn_buffer {
    tn_dtype dtype;
    tn_ints dims;
    void *data;
} tn_buffer;

/* Fills the outputs, which start as zeros. Returns NULL, or a message that makes the call fail. */
typedef const char *tn_custom_target(int input_count, const tn_buffer *inputs, int output_count,
                                     const tn_buffer *outputs, void *data);

/* Gives a C function a name, for tn_custom_call and for StableHLO's custom_call. Names are shared by all threads, and
 * those that start with "tenon." are reserved. A second registration replaces the first for later traces only, so
 * `data` must outlive all that was traced with it. */
TN_API tn_status tn_register_custom_call(const char *name, tn_custom_target *target, void *data);
/* Likewise for a function on values, which is kept until the name is replaced or removed. */
TN_API tn_status tn_register_host_callback(const char *name, tn_function callback);
/* Removes a name, if it is registered. */
TN_API void tn_unregister(const char *name);

/* Calls the named C function on the tensors of `args`. `results` holds a spec for each output, and the result has its
 * structure. */
TN_API tn_value tn_custom_call(const char *name, tn_value args, tn_value results);
/* Calls the named callback with the data of `args`, which it may read. It must give a value like the specs `results`.
 */
TN_API tn_value tn_host_compute(const char *name, tn_value args, tn_value results);

/* Set `size` to sizeof(tn_host_compute_options). */
typedef struct tn_host_compute_options {
    size_t size;
    /* How long the callback is expected to take, or 0. Graphs and StableHLO text carry it, for whoever schedules them.
     */
    int64_t cost_estimate_ns;
} tn_host_compute_options;

/* tn_host_compute with options. */
TN_API tn_value tn_host_compute_with(const char *name, tn_value args, tn_value results,
                                     const tn_host_compute_options *options);

/* Sends the tag and the value's data to the debug sink each time it runs. Gives `value`. */
TN_API tn_value tn_debug_print(const char *tag, tn_value value);
/* Runs on the thread that runs the program, in a scope of its own. */
typedef void tn_debug_sink(const char *tag, tn_value value, void *data);
/* Sets the sink of all threads. NULL restores the default, which writes "tag: value" to stderr. */
TN_API void tn_set_debug_sink(tn_debug_sink *sink, void *data);

#endif
