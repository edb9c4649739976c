/* The amounts of a new node, where a catalogue only estimates them. */
#ifndef WHATIF_GROUPS_TYPE_AMOUNTS_H
#define WHATIF_GROUPS_TYPE_AMOUNTS_H

#include "whatif/questions/node_types.h"

/* How real nodes fall short of the estimates for their types. */
struct shortfall {
    int64_t cpu, memory; /* the most that one lacks */
    /* A node that takes fewer pods may have a fixed number, or only a share of its type's. */
    double pod_share;
    int64_t most_pods; /* of such a node, or 0 if there is none */
};
#define NO_SHORTFALL ((struct shortfall){.pod_share = 1})

void shortfall_add_node(struct simulation *sim, struct shortfall *shortfall,
                        const struct amount *estimate, const struct amount *real);
const struct amount *shortfall_subtract(struct simulation *sim, const struct shortfall *shortfall,
                                        const struct amount *estimate);

/* Returns what a group's limits are charged for a node: whole cores, and for memory at most what is
 * sold. `instance` may be NULL. */
const struct amount *amounts_charged(struct simulation *sim, const struct instance_type *instance,
                                     const struct amount *allocatable);
/* Returns `base` with the values of `changes` in place of its own. */
const struct amount *amounts_overridden(struct atoms *atoms, const struct amount *base,
                                        const struct amount *changes);

#endif
