/* Says when an operator lets a drain evict a database's primary. A PDB forbids that, but once the
 * primary's node is cordoned, the operator gives the role to a replica on another node.
 * It does the same if the primary is lost. */
#ifndef KUBE_WHATIF_SWITCHOVER_H
#define KUBE_WHATIF_SWITCHOVER_H

#include "kube/objects/switchover_rule.h"
#include "kube/whatif/run.h"

/* Returns whether this is the PDB that the operator makes for a primary. */
bool switchover_is_primary_budget(const struct kube *kube, const struct disruption_budget *budget);
/* Returns the labels that an instance has as the primary or as a replica. */
label_list switchover_labels_as(struct kube *kube, label_list labels, bool is_primary);
/* Returns whether the PDB counts a database's replicas, and not its primary. */
bool switchover_is_replica_budget(struct kube *kube, const struct disruption_budget *budget);
/* Lists the primaries whose role the operator can give to a replica. */
void switchover_list_primaries(struct kube *kube, struct pod_list *out);

#endif
