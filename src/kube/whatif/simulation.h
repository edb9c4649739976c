/* A Kubernetes cluster as a scene for what-if questions (whatif/questions/simulation.h).
 *
 *   simulation.c     plays, and names            new_nodes.c  nodes to add, with their DaemonSets
 *   removal.c  moves                       replicas.c   workloads, and one more pod of one
 *   pdb.h    disruption budgets          fix_changes.c   changes to a pod; fix_patches.c words them
 *   replacement.h a controller's next pod */
#ifndef KUBE_WHATIF_SIMULATION_H
#define KUBE_WHATIF_SIMULATION_H

#include "kube/whatif/pdb.h"
#include "kube/whatif/placement_report.h"
#include "whatif/questions/simulation.h"

/* What a DaemonSet would run on a new node. */
struct daemon_set_pod {
    const struct pod *sample; /* pinned to no node */
    matcher wanted;
    bool is_guessed; /* from a pod, for lack of its template */
};

struct kube_sim {
    struct simulation sim;
    struct kube *kube;
    struct kube_run run;

    struct map workload_keys; /* a memo */
    struct pod_list
        finalized; /* of those that the last move waits to see gone, those with a finalizer */

    struct pod_list stuck; /* what the last play left without a node; the first are wakeful */
    size_t retried_count;
    struct replacement_list replacements;
    struct pdb_set pdbs;
    struct pdb_state *last_charged;
    struct attempt attempt;
    VEC(struct daemon_set_pod) daemons;
    bool knows_daemons;
    bool is_resumed; /* since the last play */
    label_list usual_labels;

    const struct pod *focus;              /* of `why` */
    const struct pod_spec *original_spec; /* its own, before any remedy */
    const struct workload_change *focus_change;
    struct pod_list targets;
};

/* Call after kube_build(), and again for each variant. Check the scene's status. */
struct simulation *kube_sim_open(struct kube *kube, stow_error *err);

static inline struct kube_sim *kube_sim_of(struct simulation *sim)
{
    return (struct kube_sim *)sim;
}

/* The rest is shared only among the files of this folder. */

extern const struct run_ops kube_run_ops;
extern const struct removal_ops kube_removal_ops;
extern const struct new_node_ops kube_new_node_ops;
extern const struct replica_ops kube_replica_ops;
extern const struct fix_ops kube_fix_ops;

/* Records `status` in the simulation, unless an earlier failure is there. Returns whether it is OK.
 */
static inline bool kube_sim_check(struct kube_sim *ks, stow_status status)
{
    ks->sim.status = ks->sim.status == STOW_OK ? status : ks->sim.status;
    return status == STOW_OK;
}

/* In sim_objects.c: */

/* Returns a new pod like `pod`, which is not in the engine yet. It lasts until the trial is undone.
 */
struct pod *kube_sim_copy(struct kube_sim *ks, const struct pod *pod);
/* Returns such a copy as the pod's controller would create it, after admission and quotas. Sets
 * `*refusal` to why it would not be created, or to NULL. */
struct pod *kube_sim_next_pod(struct kube_sim *ks, const struct pod *pod, const char **refusal);
/* Replaces a node's taints, and sets whether the node is cordoned. */
void kube_sim_set_taints(struct kube_sim *ks, node_id node, LIST(struct taint) taints,
                         bool is_cordoned);

/* In run_ops.c: */

/* Adds a pod to the outcome, as placed or unplaced. A gated pod is neither. */
void kube_sim_tally(struct kube_sim *ks, const struct pod *pod, bool is_required,
                    struct outcome *out);
/* Does the same for each victim of preemption that needs a new node; see victim_needs_node(). */
void kube_sim_tally_victims(struct kube_sim *ks, bool is_caused_by_question, struct outcome *out);

/* In removal.c; see struct removal_ops. */
struct task_impact kube_impact_on(struct simulation *sim, task_id id, enum removal_mode how);

/* In fix_changes.c and fix_patches.c; see struct fix_ops. */
void kube_list_fix_changes(struct simulation *sim, struct fix_change_list *out);
struct change_text kube_describe_fix_change(struct simulation *sim,
                                            const struct fix_change *change);
/* Returns the spec `old` with a change applied to it. */
const struct pod_spec *kube_spec_with_change(struct kube *kube, const struct pod_spec *old,
                                             const struct fix_change *change);

enum {
    INDEX_NODE_SELECTOR = -1, /* as the index of a FIX_SELECTOR, which is else a term's */
    INDEX_RUNNING_JOBS = -1,  /* and of a FIX_LIMIT, which is else a resource's */
};

#endif
