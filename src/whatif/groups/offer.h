/* An offer is one node that a group could add. These are the tests of an offer that scale_up.c and
 * no_growth.c share. */
#ifndef WHATIF_GROUPS_OFFER_H
#define WHATIF_GROUPS_OFFER_H

#include "whatif/groups/scaling_group.h"

enum {
    MAX_ADDED_NODES = 10000
};

#define CLOUD_PICKS_NODE "has nodes of several zones or types, and may add one that does not fit"

struct offer {
    const struct scaling_group *group;
    const struct group_type *type;
    label_list location;
};

/* Returns why the group adds no node as the cluster is now, for any task. */
struct objection group_objection(struct simulation *sim, const struct scaling_group *group);

/* Returns a key that is equal for tasks that the autoscalers treat alike. */
static inline const void *kind_of_task(struct simulation *sim, task_id id)
{
    const struct task *task = task_at(sim->cluster, id);
    const void *both[] = {task->group, task->owner};
    return task->owner ? atom_bytes(sim->atoms, both, sizeof both) : task->group;
}

/* Returns whether the offer exists, and the loss in effect has not taken it away. */
bool offer_is_available(struct simulation *sim, struct offer offer);
/* Returns false if the offer's labels fail the matcher. With `is_open`, it is enough that the group
 * may have other labels that meet it, and the type must have those of a node that was added. */
bool offer_may_match(const struct simulation *sim, struct offer offer, matcher wanted,
                     bool is_open);
/* Returns whether the offer's type is from a catalogue that does not say if it has the label. */
bool offer_is_unlisted_key(const struct simulation *sim, struct offer offer, const char *key);
/* Returns the matchers of the task's own selectors. Unlike node_needs_of(), it keeps those that all
 * the present nodes meet. */
const matcher *task_selectors(struct simulation *sim, task_id task);
/* Returns an unlisted key, if it decides whether the offer meets the matchers, or else NULL. */
const char *offer_find_unlisted_key(const struct simulation *sim, struct offer offer,
                                    const matcher *matchers);
/* Adds the node, and lists it in the simulation's `added`. `doubt` is one that the user has
 * accepted, or NULL. */
node_id offer_add(struct simulation *sim, struct offer offer, const char *doubt);

#endif
