/* PodDisruptionBudgets, as the API server's eviction handler applies them to a drain. */
#ifndef KUBE_WHATIF_PDB_H
#define KUBE_WHATIF_PDB_H

#include "kube/whatif/run.h"

struct pdb_state {
    const struct disruption_budget *budget;
    struct pdb_state *next; /* in its namespace */
    int64_t allowed;
    /* What it would allow besides, if the replacements of pods that were not ready become so. It
     * begins below 0 by what the budget lacks. */
    int64_t allowed_if_ready;
    bool is_healthy;
    const char *blocked_reason; /* why it allows nothing, whatever runs; or NULL */
    /* Who has spent of it in the move with this serial: */
    uint64_t removal_serial;
    node_id last_node;
    bool has_many_nodes;
};

/* All zeros is empty. */
struct pdb_set {
    struct pdb_state *at;
    size_t count;
    struct map by_namespace, by_labels;
    uint64_t removal_serial;
    const struct pdb_state
        *relies_on_unready; /* one whose `allowed_if_ready` this move has used, or NULL */
};

/* After a play. A budget's status holds unless it has none, or the proposal changes it or its pods.
 */
void pdb_set_build(struct pdb_set *pdbs, const struct kube_run *run);
/* Returns why the bound pod may not be evicted, or else NULL and sets `*spent` to the budget that
 * its replacement counts for, or NULL. */
const char *pdb_permit_eviction(struct pdb_set *pdbs, struct kube *kube, const struct pod *pod,
                                struct pdb_state **charged, bool *is_contended);
void pdb_set_free(struct pdb_set *pdbs);

#endif
