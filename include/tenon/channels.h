/* Feeds, which carry values between a host thread and a running program, and channels, which carry them from one
 * computation to another in the same process.
 *
 * Both are queues, first in, first out. tn_infeed, tn_outfeed, tn_send and tn_recv are effects (see effects.h), and no
 * derivative flows through them. A closed queue takes nothing more, gives what it still holds, and then gives a
 * TN_ERROR_DEVICE error that says why it was closed, to those that were waiting too. Besides the ways below, a queue
 * closes when a program that uses it fails, when it is given an error value, and when its next value has other shapes
 * than the receiver expects. */
#ifndef TENON_CHANNELS_H
#define TENON_CHANNELS_H

#include <tenon/base.h>

/* Set `size` to sizeof(tn_queue_options). A field left at zero has its default. */
typedef struct tn_queue_options {
    size_t size;
    int capacity;           /* how many values can wait before the sender does; no limit */
    double timeout_seconds; /* after which a wait is an error; no limit */
} tn_queue_options;

/* An infeed queue and an outfeed queue for each replica of the process. Owned as a value is, through `handle`, so pass
 * another thread one from tn_keep. It closes when its last handle goes. */
typedef struct tn_feed {
    tn_value handle;
} tn_feed;

/* Opens a feed. Programs refer to it by its name, which no other open feed may have; StableHLO's default is "". NULL
 * makes one up. */
TN_API tn_feed tn_feed_open(const char *name);
TN_API tn_feed tn_feed_open_with(const char *name, const tn_queue_options *options);
/* Closes the feed's queues, from any thread. `reason` goes into the errors, and may be NULL. */
TN_API tn_status tn_feed_close(tn_feed feed, const char *reason);
/* Closes them when the innermost scope closes or this thread ends, so that nobody waits for a thread that has gone. */
TN_API tn_status tn_feed_tie_to_scope(tn_feed feed);

/* In a program: waits for the next value that the host has put, which must be like the specs `like`. */
TN_API tn_value tn_infeed(tn_feed feed, tn_value like);
/* In a program: queues the value for the host to take. Gives `value`. */
TN_API tn_value tn_outfeed(tn_feed feed, tn_value value);

/* Set `size` to sizeof(tn_transfer_options). A field left at zero has its default. */
typedef struct tn_transfer_options {
    size_t size;
    /* The host's order of the program's axes, from the outermost in memory to the innermost: the host's tensor is the
     * program's after tn_transpose by these. For a group, the orders of its tensors one after another. */
    tn_ints order;
    int replica; /* whose queue, among the replicas of this process */
} tn_transfer_options;

/* On the host: queues a value for tn_infeed. */
TN_API tn_status tn_feed_put(tn_feed feed, tn_value value);
TN_API tn_status tn_feed_put_with(tn_feed feed, tn_value value, const tn_transfer_options *options);
/* On the host: waits for the next value from tn_outfeed. `like` holds the specs that the program's value must have, or
 * is tn_none() for any. */
TN_API tn_value tn_feed_take(tn_feed feed, tn_value like);
TN_API tn_value tn_feed_take_with(tn_feed feed, tn_value like, const tn_transfer_options *options);

/* One queue that all replicas and threads share. Owned as a feed is. */
typedef struct tn_channel {
    tn_value handle;
} tn_channel;

/* Opens a channel. Programs refer to it by its positive number, which no other open channel may have. 0 makes one up.
 */
TN_API tn_channel tn_channel_open(int64_t number);
TN_API tn_channel tn_channel_open_with(int64_t number, const tn_queue_options *options);
/* As for a feed. */
TN_API tn_status tn_channel_close(tn_channel channel, const char *reason);
TN_API tn_status tn_channel_tie_to_scope(tn_channel channel);

/* Queues the value, and gives it. */
TN_API tn_value tn_send(tn_channel channel, tn_value value);
/* Waits for the next value, which must be like the specs `like`. */
TN_API tn_value tn_recv(tn_channel channel, tn_value like);

#endif
