/* Predicts the domains that Kueue's topology-aware scheduling gives to a job's pods.
 *
 * Kueue counts how many pods each node could take, by requests, taints and node selectors alone. It
 * then takes the tightest domain that holds them all, and fills the roomiest domains inside it. */
#ifndef KUBE_KUEUE_DOMAINS_H
#define KUBE_KUEUE_DOMAINS_H

#include "kube/kueue/state.h"

/* Returns whether the set's pods must get domains in this queue. */
static inline bool domains_are_needed(const struct kueue_node *queue, const struct kueue_set *set)
{
    return set->topology || queue->has_only_topology_flavors;
}

/* Returns whether the flavor's Topology has the levels that the request names. */
bool domains_have_levels(const struct kueue *kueue, const struct kueue_flavor *flavor,
                         const struct kueue_topology_request *request);
/* Sets the `shares` and `node_uses` of a job that has flavors and is not admitted. Returns why some
 * set does not fit, or NULL. It takes no room. */
const char *domains_assign(struct kueue *kueue, struct kueue_job *job);
/* Forgets what is known of the nodes. */
void domains_forget(struct kueue *kueue);

#endif
