/* Computes the key that decides which bucket of a ranking (ranking.h) a node belongs to.
 *
 * The key packs all of a task class's declared inputs for one node into 64 bits. Relative filters
 * and scores treat nodes with equal keys alike, now and after any change to other nodes.
 *
 * A domain with several nodes, such as a zone, is represented by its id, so that a change to its
 * count moves no node to another bucket. A domain with one node, such as a host name, is
 * represented by its count, so that it does not need a bucket for every node. */
#ifndef SCHED_ENGINE_BUCKET_KEY_H
#define SCHED_ENGINE_BUCKET_KEY_H

#include "sched/engine/task_class.h"

enum {
    MAX_KEY_PARTS = 32
};

/* Which bits of a key hold which input. */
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

/* Lays out the key for a task class. Returns false if its inputs need more than 64 bits. */
bool key_layout_make(struct key_layout *layout, const struct task_class *class);
/* Writes a non-zero key for each node of the block. Returns false if a count is too large for its
 * bits. */
bool key_layout_apply(const struct key_layout *layout, const struct node_block *block,
                      uint64_t *keys);
/* Returns the key that a node would have if the domains that it is alone in had counts of 0. */
uint64_t key_layout_without_counts(const struct key_layout *layout, uint64_t key);

#endif
