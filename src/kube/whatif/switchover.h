/* Says when CloudNativePG lets a drain evict a database's primary. A PDB forbids that, but once the
 * primary's node is cordoned, the operator gives the role to a replica on another node. */
#ifndef KUBE_WHATIF_SWITCHOVER_H
#define KUBE_WHATIF_SWITCHOVER_H

#include "kube/whatif/run.h"

/* Returns whether this is the PDB that the operator makes for a primary. */
bool switchover_is_primary_budget(const struct disruption_budget *budget);
/* Lists the primaries whose role the operator can give to a replica. */
void switchover_list_primaries(struct kube *kube, struct pod_list *out);

#endif
