/* Predicts the domains that Kueue's topology-aware scheduling gives to a job's pods.
 *
 * From the counts of domain_counts.h, Kueue takes the tightest domain that holds them all, and
 * fills the roomiest domains inside it. */
#ifndef KUBE_KUEUE_DOMAINS_H
#define KUBE_KUEUE_DOMAINS_H

#include "kube/kueue/state.h"

/* Returns whether the set's pods must get domains in this queue. */
static inline bool domains_are_needed(const struct kueue_node *queue, const struct kueue_set *set)
{
    return set->topology || queue->has_only_topology_flavors;
}

static inline bool domains_are_needed_by(const struct kueue_job *job)
{
    EACH_IN (i, &job->sets)
        if (domains_are_needed(job->queue, &job->sets.at[i]))
            return true;
    return false;
}

/* Returns the Topology of the set's flavors, or NULL. */
const struct kueue_topology *domains_topology_of(const struct kueue *kueue,
                                                 const struct kueue_set *set);
/* Returns the engine's tier for a level: 1 for the narrowest, and 0 for a label that is none. */
int64_t domains_tier_of(const struct kueue_topology *topology, const char *level);
/* Returns whether the flavor's Topology has the levels that the request names. */
bool domains_have_levels(const struct kueue *kueue, const struct kueue_flavor *flavor,
                         const struct kueue_topology_request *request);
/* Sets the `shares` and `node_uses` of a job that has flavors and is not admitted. Returns why some
 * set does not fit, or NULL. It takes no room. */
const char *domains_assign(struct kueue *kueue, struct kueue_job *job);
/* Returns whether domains_assign() would succeed, and is much faster. It may change the same. */
bool domains_have_room(struct kueue *kueue, struct kueue_job *job);

#endif
