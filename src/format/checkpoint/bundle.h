/* TensorFlow's V2 checkpoints, which it calls bundles: PREFIX.index, a sorted table of protobuf messages, and the data
 * in PREFIX.data-00000-of-00001 and so on. */
#ifndef TENON_FORMAT_CHECKPOINT_BUNDLE_H
#define TENON_FORMAT_CHECKPOINT_BUNDLE_H

#include <bundle.pb-c.h>

#include "format/checkpoint/sorted_table.h"

enum { BUNDLE_VERSION = 1, MAX_SLICES = 10000 };

const char *bundle_shard_path(const char *prefix, int shard, int shard_count);
/* How many shards the index on disk names: 0 if it is missing or damaged, and -1 on any other failure. */
int bundle_shard_count(const char *prefix);

/* bundle_records.c. What these make belongs to the innermost scope. */
void bundle_add_slice_key(Text *key, const char *name, const Bundle__Slice *slice);
bool bundle_pack(Bytes *bytes, const ProtobufCMessage *message);
void *bundle_unpack(const ProtobufCMessageDescriptor *kind, Bytes bytes);
/* The `free` of an allocator whose memory goes all at once. */
void bundle_keep_block(void *data, void *block);
/* Makes one record of those that list slices of one tensor. Any other key that comes twice is a failure. */
bool bundle_join_records(Records *records);

#define HEADER_RECORD ((Record){{(const uint8_t *)"", 0}})

/* A bundle on its way to the disk. */
typedef struct Draft Draft;
struct Draft {
    int shard_count;
    bool sync;
    json_t *metadata; /* may be NULL */
    Records records;  /* the first is HEADER_RECORD, whose value is filled in */
    /* Makes the data file of a shard at `path`. It may still add records. */
    bool (*write_shard)(Draft *self, int shard, const char *path);
    const void *source;
};
/* Makes the prefix's folder, as TensorFlow does, and takes the lock. */
bool bundle_lock(SaveLock *lock, const char *prefix);
/* Replaces the checkpoint at `prefix`, whose lock is held. */
bool bundle_commit(const char *prefix, Draft *draft);

#endif
