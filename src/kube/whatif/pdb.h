/* Applies PodDisruptionBudgets (PDBs) to a drain, as the API server's eviction handler does. */
#ifndef KUBE_WHATIF_PDB_H
#define KUBE_WHATIF_PDB_H

#include "kube/whatif/run.h"

/* What one PDB allows at this point of the simulation. */
struct pdb_state {
    const struct disruption_budget *budget;
    int64_t desired; /* how many healthy pods it asks for */
    /* How many more evictions it allows. */
    int64_t allowed;
    /* How many more it would allow if the replacements of unready pods become ready. It starts
     * below 0 by the number of healthy pods that the PDB lacks. */
    int64_t allowed_if_ready;
    /* It has enough healthy pods, so an unready pod may be evicted freely. */
    bool is_healthy;
    const char *blocked_reason; /* why it allows no eviction whatever runs, or NULL */
    const char *used_up_text;   /* a cache of the refusal when it allows no more */
    /* The last removal that charged an eviction to it, the node of that eviction, and whether that
     * removal also charged evictions from other nodes. */
    uint64_t removal_serial;
    node_id last_node;
    bool has_many_nodes;
};

/* All the PDBs. A zeroed struct is empty. */
struct pdb_set {
    struct pdb_state *at;
    size_t count;
    struct selector_index by_selector; /* each is limited to its PDB's namespace */
    VEC(struct pdb_state *) matches;   /* the PDBs that select `matched` */
    label_list matched;
    struct map by_labels;       /* a cache: a pod's labels -> the PDB that selects the pod */
    struct map names_by_labels; /* a cache for pdb_names_for() */
    uint64_t removal_serial;    /* goes up by one for each removal */
    /* A PDB whose `allowed_if_ready` this removal used, or NULL. */
    const struct pdb_state *relies_on_unready;
};

/* Works out what each PDB allows after a run. A PDB's own status is used, unless it has none or the
 * proposal changes the PDB or its pods. Each `desired` is valid only with `needs_desired`. */
void pdb_set_build(struct pdb_set *pdbs, const struct kube_run *run, bool needs_desired);
/* Returns the keys of all the PDBs that select the pod. */
LIST(char) pdb_names_for(struct pdb_set *pdbs, struct atoms *atoms, const struct pod *pod);
/* Returns the PDB that the eviction of a bound pod is sure to count for, or NULL. */
const struct pdb_state *pdb_to_charge(struct pdb_set *pdbs, const struct pod *pod);
/* Returns whether a ready pod's eviction needs only pdb_charge(), if any PDB selects it. `*number`
 * is then that PDB's index plus one, or 0. Every pdb_set_build() gives a PDB the same index. */
bool pdb_is_simple(struct pdb_set *pdbs, const struct pod *pod, uint32_t *number);
/* Charges the eviction of a ready pod from `node`, or returns why that is refused. */
const char *pdb_charge(struct pdb_set *pdbs, struct kube *kube, struct pdb_state *pdb, node_id node,
                       bool *is_contended);
/* Returns why a bound pod may not be evicted. If it may be, this charges the eviction, returns
 * NULL, and sets `*charged` to the PDB that its replacement will count for, or to NULL. */
const char *pdb_permit_eviction(struct pdb_set *pdbs, struct kube *kube, const struct pod *pod,
                                struct pdb_state **charged, bool *is_contended);
void pdb_set_free(struct pdb_set *pdbs);

#endif
