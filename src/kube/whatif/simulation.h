/* A Kubernetes cluster as a simulation for what-if questions (whatif/questions/simulation.h).
 *
 * These files implement its operations:
 *   simulation.c        opens the simulation; names and amounts
 *   run_ops.c           makes a run, and counts and describes the result
 *   removal.c           drains and loses nodes
 *   workloads.c         tells which workloads a removal harms
 *   new_nodes.c         adds nodes, with their DaemonSet pods
 *   replicas.c          adds replicas of a workload
 *   fix_ops.c           applies fixes; fix_changes.c lists them, and fix_patches.c describes them
 *   start_ops.c         lists the jobs with their deadlines, and admits and ends them
 *   fleet_ops.c         writes the commands of `optimize`
 *   sim_objects.c       copies pods, finds their owners and taints nodes, for all of the above
 *
 * They build on these:
 *   run.h               places pending pods and rolls out proposals
 *   rollout.h           one controller's steps
 *   hook_phases.h       Helm hooks, which run before and after the other proposals
 *   run_state.h         what the rollouts share
 *   unplaceable.h       the pending pods that a search may leave out of a run
 *   replacement.h       the pod that a controller would create next
 *   plain_pods.h        the pods that a drain can move without copying them
 *   opt_outs.h          the annotations that keep a node from being removed
 *   pdb.h               PodDisruptionBudgets
 *   attachments.h       volumes that keep a bound pod from starting
 *   autoscaling.h       shows the autoscalers the pods that stay pending
 *   doubts.h            what the input leaves open about a pod
 *   placement_report.h  where each pod went, and the verdict
 *   barriers.h          the steps and stages at which an operator waits for all its pods
 *   new_devices.h       the devices of a node that is made up
 *   fix_claims.h        the fixes that change or delete ResourceClaims
 *   fix_moves.h         the fixes that move running pods
 *   fix_probes.h        copies of the pods that a fix must make room for
 *   why.h               why one pod fits on each node, or does not
 *   named_pod.h         the pod that a name on the command line means
 *   patch_path.h        where a field of a pod is in the custom object that causes it
 *   pool_labels.h       the labels that name a node's pool and instance type
 *   template.h          which parts of a pod come from its template */
#ifndef KUBE_WHATIF_SIMULATION_H
#define KUBE_WHATIF_SIMULATION_H

#include "kube/whatif/new_devices.h"
#include "kube/whatif/pdb.h"
#include "kube/whatif/placement_report.h"
#include "kube/whatif/plain_pods.h"
#include "whatif/questions/simulation.h"

/* What a DaemonSet would run on a new node. */
struct daemon_set_pod {
    const struct pod *sample; /* a pod of it that is not pinned to any node */
    /* The nodes that it runs on. */
    struct node_matchers eligible_nodes;
    bool is_guessed; /* `eligible_nodes` comes from a pod, since the dump lacks the template */
};

/* What the pods of one controller have in common. */
struct pod_owner {
    const struct workload_id *workload;
    /* What their availability is judged as, and the label of their roles or NULL. See roles.h. */
    const struct workload_id *judged;
    const char *role_label;
    bool has_failover; /* they are a database's instances; see switchover.h */
    int32_t replicas;  /* how many pods the workload asks for in the dump; 0 if that is not known */
};

struct kube_sim {
    /* This comes first, so that kube_sim_of() can cast. */
    struct simulation sim;
    struct kube *kube;
    struct kube_run run;

    struct map owners; /* a cache for kube_sim_owner_of() */
    /* The pods that the last removal deleted and waits for, which end only when their finalizers
     * are removed. */
    struct pod_list awaiting_finalizers;

    /* Pods still pending after the last run. The first `retried_count` of them could be helped by a
     * removal, so every removal retries them. */
    struct pod_list stuck;
    size_t retried_count;
    struct pod_list retried; /* those that the last removal did retry */
    /* The new pods of the last removal. */
    struct replacement_list replacements;
    /* The PDBs that a drain charges, and those of the census, which a loss needs too. */
    struct pdb_set pdbs, counted_pdbs;
    struct plain_pods plain_pods;
    /* The PDB that permitted the eviction in progress, or NULL. */
    struct pdb_state *last_charged;
    /* Working space for placing a replica through its queue. */
    struct attempt attempt;
    VEC(struct daemon_set_pod) daemons;
    struct map pinned_pods;    /* a node that is copied -> its mirror pods and DaemonSet pods */
    size_t nodes_added_before; /* by autoscalers, when the last removal began */
    /* Whether some pod has a hard spread that honors taints, and whether that has been checked. */
    bool has_taint_spreads, knows_taint_spreads;
    bool knows_daemons; /* `daemons` has been filled in */
    bool is_resumed;    /* resume() has been called since the last run */
    /* The labels of a new node whose type copies no existing node. */
    label_list usual_labels;
    struct new_devices new_devices;

    const struct pod *explained_pod;      /* the pod that `why` explained */
    const struct pod_spec *original_spec; /* its spec before any fix */
    /* The change that would create that pod, or NULL if it exists. */
    const struct workload_change *explained_change;
    /* The pods that a fix changes, and the other pods that start only together with them. */
    struct pod_list targets, companions;
};

/* Opens a simulation. Call it after kube_build(), and again for each variant of the input. A
 * failure is reported in the simulation's `status`. */
struct simulation *kube_sim_open(struct kube *kube, stow_error *err);

static inline struct kube_sim *kube_sim_of(struct simulation *sim)
{
    return (struct kube_sim *)sim;
}

/* The rest is shared only among the files of this folder. */

extern const struct run_ops kube_run_ops;
extern const struct removal_ops kube_removal_ops;
extern const struct workload_ops kube_workload_ops;
extern const struct fleet_ops kube_fleet_ops;
extern const struct new_node_ops kube_new_node_ops;
extern const struct replica_ops kube_replica_ops;
extern const struct fix_ops kube_fix_ops;
extern const struct start_ops kube_start_ops;

/* Records `status` unless the simulation has failed already. Returns whether `status` is
 * STOW_OK. */
static inline bool kube_sim_check(struct kube_sim *ks, stow_status status)
{
    ks->sim.status = ks->sim.status == STOW_OK ? status : ks->sim.status;
    return status == STOW_OK;
}

/* In sim_objects.c: */

/* Returns a copy of `pod` that has no node, and is not in the engine yet. The copy is freed when
 * the trial is undone. */
struct pod *kube_sim_copy_pod(struct kube_sim *ks, const struct pod *pod);
/* Returns such a copy as the pod's controller would create it, after admission and quotas. Sets
 * `*refusal` to why it would not be created, or to NULL. */
struct pod *kube_sim_next_pod(struct kube_sim *ks, const struct pod *pod, const char **refusal);
/* Puts a copy of a claim or a template into the store until the trial is undone. The copy is of
 * this kind, and is not allocated. */
void kube_sim_add_claim(struct kube *kube, const struct resource_claim *model, enum kind kind,
                        const char *key);
/* Returns the record of the pod's controller, or NULL if it has none. */
const struct pod_owner *kube_sim_owner_of(struct kube_sim *ks, const struct pod *pod);
/* Returns the pod's workload, which is the pod itself if it has no controller. */
const struct workload_id *kube_sim_workload_of(struct kube_sim *ks, const struct pod *pod);
/* Replaces a node's taints, and sets whether the node is cordoned. */
void kube_sim_set_taints(struct kube_sim *ks, node_id node, LIST(struct taint) taints,
                         bool is_cordoned);

/* In run_ops.c: */

/* Adds a pod to the outcome, as placed or unplaced. A gated pod is neither. */
void kube_sim_add_to_outcome(struct kube_sim *ks, const struct pod *pod, bool is_required,
                             struct outcome *out);
/* Does the same for each victim of preemption that needs a new node; see victim_needs_node(). */
void kube_sim_add_victims_to_outcome(struct kube_sim *ks, bool is_caused_by_question,
                                     struct outcome *out);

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
    INDEX_NODE_SELECTOR = -1, /* the `index` of a FIX_SELECTOR that changes the nodeSelector */
    INDEX_RUNNING_JOBS = -1,  /* the `index` of a FIX_LIMIT on the number of running jobs */
};

#endif
