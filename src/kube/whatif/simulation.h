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
struct daemon {
    const struct pod *sample; /* pinned to no node */
    matcher wanted;
    bool is_guessed; /* from a pod, for lack of its template */
};

struct kube_sim {
    struct simulation sim;
    struct kube *kube;
    struct kube_run run;

    struct map families; /* a memo */
    struct pod_list
        finalized; /* of those that the last move waits to see gone, those with a finalizer */

    struct pod_list rivals; /* what the last play left without a node; the first are wakeful */
    size_t wakeful;
    struct replacement_list replacements;
    struct pdb_set pdbs;
    struct pdb_state *last_spent;
    struct attempt attempt;
    VEC(struct daemon) daemons;
    bool knows_daemons;
    bool has_moved; /* since the last play */
    label_list usual_labels;

    const struct pod *focus;           /* of `why` */
    const struct pod_spec *first_spec; /* its own, before any remedy */
    const struct change *focus_change;
    struct pod_list subjects;
};

/* Call after kube_build(), and again for each variant. Check the scene's status. */
struct simulation *kube_sim_open(struct kube *kube, stow_error *err);

static inline struct kube_sim *kube_sim_of(struct simulation *sim)
{
    return (struct kube_sim *)sim;
}

/* The rest is between the files above. Those with no comment are in struct sim_ops. */

/* Keeps the first failure. */
bool kube_sim_check(struct kube_sim *ks, stow_status status);
/* A new pod like this one, in no engine yet. It lasts until the trial is undone. */
struct pod *kube_sim_copy(struct kube_sim *ks, const struct pod *pod);
/* Such a copy, as its controller would make it, after admission and the quotas. Sets `*refusal` to
 * why it would not be created, or NULL. */
struct pod *kube_sim_successor(struct kube_sim *ks, const struct pod *pod, const char **refusal);
/* Adds the victims of the plan. */
void kube_sim_tally_victims(struct kube_sim *ks, bool is_to_blame, struct outcome *out);
void kube_sim_tally(struct kube_sim *ks, const struct pod *pod, bool is_asked, struct outcome *out);
/* Gives a node these taints, and a cordon or none. */
void kube_sim_retaint(struct kube_sim *ks, node_id node, LIST(struct taint) taints,
                      bool is_cordoned);

/* Notes what the last move waits for, and might not get: finalizers, and pods to be ready. */
void kube_note_waits(struct kube_sim *ks);

void kube_expect(struct simulation *sim, enum removal_mode how);
void kube_close(struct simulation *sim, node_id node, enum removal_mode how);
bool kube_minds_closing(struct simulation *sim);
struct task_impact kube_tenant(struct simulation *sim, task_id id, enum removal_mode how);
void kube_begin_move(struct simulation *sim, bool wakes_all);
const char *kube_permit(struct simulation *sim, task_id task, bool *is_contended);
void kube_displace(struct simulation *sim, task_id task, enum removal_mode how);
void kube_settle(struct simulation *sim, struct outcome *out);

const char *kube_check_type(struct simulation *sim, const struct node_type *type);
node_id kube_add_node(struct simulation *sim, const struct new_node *node);

void kube_list_scalables(struct simulation *sim, struct scalable_list *out);
task_id kube_add_replica(struct simulation *sim, const struct scalable_workload *scalable,
                         int64_t serial, struct refusal *why_not);

LIST(char) kube_subjects(struct simulation *sim);
void kube_list_remedies(struct simulation *sim, struct fix_change_list *out);
bool kube_apply(struct simulation *sim, const struct fix_change *change);
struct change_text kube_word(struct simulation *sim, const struct fix_change *change);
/* The spec with a remedy applied to it. */
const struct pod_spec *kube_remedied(struct kube *kube, const struct pod_spec *old,
                                     const struct fix_change *change);
task_id kube_probe(struct simulation *sim);
bool kube_is_cordoned(struct simulation *sim, node_id node);
const char *kube_uncordon(struct simulation *sim, node_id node);
bool kube_can_move(struct simulation *sim, task_id task);
task_id kube_lift(struct simulation *sim, task_id task);

enum {
    OF_NODE_SELECTOR = -1, /* as the index of a FIX_SELECTOR, which is else a term's */
    OF_RUNNING_JOBS = -1,  /* and of a FIX_LIMIT, which is else a resource's */
};

#endif
