/* Replicas: copies of one program, on the devices of a process or in several processes, and the collective operations
 * between them.
 *
 * A collective is an effect (see effects.h). Every replica must run the same ones, in the same order and on the same
 * shapes. If one does anything else, fails or ends, the others get a TN_ERROR_DEVICE error that says so, from that
 * collective and from every later one. Outside tn_replicate and tn_join_replicas there is one replica. */
#ifndef TENON_REPLICAS_H
#define TENON_REPLICAS_H

#include <tenon/jit.h>
#include <tenon/transform.h>

/* Set `size` to sizeof(tn_replicate_options). A field left at zero has its default. */
typedef struct tn_replicate_options {
    size_t size;
    /* As in tn_vmap_options, with a replica for each example. A result that is TN_NOT_MAPPED is replica 0's. */
    tn_ints in_axes, out_axes;
    /* How many replicas there are. By default, the size of the mapped axes, or with none the number of CPU devices. */
    int count;
    /* The names of `count` devices. By default "cpu:0", "cpu:1"..., or a plugin's in a scope of one of its devices. */
    const char *const *devices;
    const tn_jit_options *jit; /* without `donate` */
    bool share_devices;        /* puts several replicas on each default device, if those are too few */
} tn_replicate_options;

/* A function that runs `function` on several devices at once, as one replica on each. Replica i gets element i along
 * the first axis of each argument, and the results are stacked. It traces and compiles on the calling thread, as tn_jit
 * does, and each device runs the code on a thread of its own. Host callbacks, custom calls and the debug sink still run
 * on the calling thread, one at a time. Derivatives are taken inside `function`, not of the replicated one. */
TN_API tn_function tn_replicate(tn_function function);
TN_API tn_function tn_replicate_with(tn_function function, const tn_replicate_options *options);

/* How many replicas there are. It can be read while tracing, and each new count causes a new trace. */
TN_API int tn_replica_count(void);
/* This replica's number, from 0, as an i32 scalar. In a trace it is not known until the program runs. */
TN_API tn_value tn_replica_id(void);

/* Set `size` to sizeof(tn_collective_options). By default all replicas form one group. */
typedef struct tn_collective_options {
    size_t size;
    /* How many replicas a group has. Give it without `groups` to a builder whose computation is for more replicas than
     * there are now. */
    int group_size;
    /* Each replica's number once, group after group, for at most TN_MAX_RANK replicas. Each group works by itself. */
    tn_ints groups;
} tn_collective_options;

/* The sum of each tensor of `value` over the replicas, with the same bits on all of them. Tensors of one type share
 * their messages, so pass all gradients at once. */
TN_API tn_value tn_cross_replica_sum(tn_value value);
TN_API tn_value tn_cross_replica_sum_with(tn_value value, const tn_collective_options *options);

/* That sum, divided by the number of replicas in it. */
TN_API tn_value tn_cross_replica_mean(tn_value value);
TN_API tn_value tn_cross_replica_mean_with(tn_value value, const tn_collective_options *options);

/* Combines the replicas' elements from the first to the last with `reducer`, which maps a list of two scalars to one.
 * Applies member by member. */
TN_API tn_value tn_all_reduce(tn_function reducer, tn_value value);
TN_API tn_value tn_all_reduce_with(tn_function reducer, tn_value value, const tn_collective_options *options);

/* The replicas' tensors, concatenated in order along the axis. Applies member by member. */
TN_API tn_value tn_all_gather(tn_value value, int axis);
TN_API tn_value tn_all_gather_with(tn_value value, int axis, const tn_collective_options *options);

/* Cuts each tensor along `split_axis` into a part for each replica, and sends it there. Gives the parts that arrive,
 * concatenated in order along `concat_axis`. Applies member by member. */
TN_API tn_value tn_all_to_all(tn_value value, int split_axis, int concat_axis);
TN_API tn_value tn_all_to_all_with(tn_value value, int split_axis, int concat_axis,
                                   const tn_collective_options *options);

/* Each replica among `sources` sends `value` to its counterpart in `targets`. Gives what arrives, or zeros on a replica
 * that is no target. Neither list names a replica twice, or more than TN_MAX_RANK. */
TN_API tn_value tn_collective_permute(tn_value value, tn_ints sources, tn_ints targets);

/* What `value` is on the first replica of this one's group. The groups may leave out replicas, which get zeros. With
 * NULL options, all get replica 0's. */
TN_API tn_value tn_collective_broadcast(tn_value value, const tn_collective_options *options);

/* What `value` is on the replica numbered `source`. */
TN_API tn_value tn_from_replica(tn_value value, int source);

/* Bytes to send to a replica, or room for what it sends. */
typedef struct tn_transport_message {
    int peer;
    void *data;
    size_t bytes;
} tn_transport_message;

/* How replicas in several processes reach each other; <tenon/mpi.h> provides one. Set `size` to sizeof(tn_transport).
 */
typedef struct tn_transport {
    size_t size;
    int id, count; /* this replica's number, and how many there are */
    /* Sends and receives all the messages at once, and returns NULL when they are done, or a text that says why they
     * cannot be. Every replica calls it equally often. In each call, the nth message to a peer has the size of the nth
     * that the peer receives from here. None is empty, or to the replica itself. */
    const char *(*exchange)(int send_count, const tn_transport_message *sends, int receive_count,
                            const tn_transport_message *receives, void *data);
    void (*destroy)(void *data); /* called once the replica has left, or on failure; may be NULL */
    void *data;
} tn_transport;

/* Makes this thread one of the replicas, until tn_leave_replicas, or until the innermost scope closes, which leaves. */
TN_API tn_status tn_join_replicas(const tn_transport *transport);
/* Tells the others that this replica has ended, and waits until they have ended too or have been told. An error if
 * they expected more of it. Does nothing on a thread that has not joined. */
TN_API tn_status tn_leave_replicas(void);

#endif
