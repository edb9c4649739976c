/* Packs a shape's inputs at one node into a word. Nodes with equal words are alike to every
 * relative step, now and after any change that does not touch them.
 *
 * A domain that several nodes share goes in by its id, so that a change to its count moves no
 * node. A domain of one node goes in by its count, so that a host name makes few buckets. */
#ifndef SCHED_ENGINE_BUCKET_KEY_H
#define SCHED_ENGINE_BUCKET_KEY_H

#include "sched/engine/task_class.h"

enum {
    MAX_KEY_PARTS = 32
};

struct key_layout {
    size_t count;
    struct key_part {
        enum {
            PART_SET,
            PART_VALUE,
            PART_SHARED_DOMAIN,
            PART_LONE_COUNT,
        } kind;
        unsigned shift;
        const struct node_input *input;
    } parts[MAX_KEY_PARTS];
};

/* False if the inputs take more than a word. */
bool key_layout_make(struct key_layout *layout, const struct task_class *class);
/* Writes a non-zero key for each lane. False if a count is too large for its part. */
bool key_layout_apply(const struct key_layout *layout, const struct node_block *batch,
                      uint64_t *keys);

#endif
