/* Implements fix_moves.h. A pod may move if a drain could evict it without a warning or a doubt,
 * and an identical pod would take its place. That pod is therefore its own replacement. */
#include "kube/whatif/fix_moves.h"

#include "kube/admission/quota.h"
#include "kube/objects/annotations.h"
#include "kube/objects/kueue_request.h"
#include "kube/whatif/replacement.h"
#include "sched/engine/choose.h"
#include "sched/queue/limits.h"

/* Charges the pod's eviction to its PDB and its replacement to the quotas, as a drain would.
 * Returns whether the pod may be evicted and would be replaced by an identical pod. */
static bool charge_replacement(struct kube_sim *ks, const struct pod *pod)
{
    struct pdb_state *charged;
    bool is_contended = false;
    const char *refusal = pdb_permit_eviction(&ks->pdbs, ks->kube, pod, &charged, &is_contended);
    if (refusal)
        return false;
    quota_release_pod(ks->kube, pod);
    const struct pod_spec *spec = kube_sim_next_pod(ks, pod, &refusal)->spec;
    if (refusal || spec == pod->spec)
        return !refusal;
    /* Admission may state a priority that the dump leaves out. */
    struct pod_spec next = *spec;
    next.has_priority = pod->spec->has_priority;
    next.has_preemption_policy = pod->spec->has_preemption_policy;
    return pod_spec_make(ks->kube->atoms, &next) == pod->spec;
}

static bool replacement_is_in_doubt(struct kube_sim *ks, const struct pod *pod)
{
    const char *reason;
    /* By default, a LeaderWorkerSet restarts the whole group of a pod that it loses. */
    if (pod_doubt(ks->kube, pod, &reason) || kube_label(pod->labels, LWS_LABEL("group-key")) ||
        (pod->spec->kueue && pod->spec->kueue->replacement_doubt))
        return true;
    struct notes_mark mark = notes_mark(ks->sim.notes);
    replacement_note_doubts(&ks->run.state, pod);
    bool has_doubt = ks->sim.notes->doubts.count != mark.doubts;
    notes_rewind(ks->sim.notes, ks->sim.atoms, mark);
    return has_doubt;
}

/* Returns whether the task's job could not do without it, or its queue might not take it back. */
static bool job_keeps_in_place(struct kube *kube, task_id id)
{
    const struct role *role = task_role(task_at(kube->cluster, id));
    struct obstacle obstacle;
    return role && (job_is_gang(role->job) || role->job->def.is_rejected ||
                    limits_block_task(&kube->queue_tree, id, COUNT_AS_PLACED, &obstacle));
}

bool fix_moves_can_move(struct simulation *sim, task_id id)
{
    struct kube_sim *ks = kube_sim_of(sim);
    const struct task *task = task_at(sim->cluster, id);
    if (task->has_grants || task->traits & TRAIT_PLACEHOLDER)
        return false;
    const struct pod *pod = kube_pod_of_task(ks->kube, id);
    struct task_impact impact = kube_impact_on(sim, id, DRAINED);
    if (impact.kind != IMPACT_REPLACED || impact.warnings || job_keeps_in_place(ks->kube, id) ||
        replacement_is_in_doubt(ks, pod))
        return false;
    size_t mark = undo_log_begin(sim->undo_log);
    bool is_replaced = charge_replacement(ks, pod);
    undo_log_rollback(sim->undo_log, mark);
    return is_replaced;
}

task_id fix_moves_start(struct simulation *sim, task_id task)
{
    charge_replacement(kube_sim_of(sim), kube_pod_of_task(kube_sim_of(sim)->kube, task));
    must_succeed(task_unbind(sim->cluster, task));
    return task;
}

void fix_moves_finish(struct simulation *sim, task_id task, node_id node)
{
    must_succeed(task_assign(sim->cluster, task, node));
}

static const char *command_for_nodes(struct kube *kube, const char *verb,
                                     const struct node_list *nodes)
{
    struct text command = {0};
    text_add(&command, "kubectl %s", verb);
    EACH_IN (i, nodes) {
        text_add(&command, " ");
        text_add_word(&command, kube_node_name(kube, nodes->at[i]));
    }
    return text_finish(&command, kube->atoms);
}

/* kubectl has no verb for an eviction. `kubectl delete` would ignore the PDBs, and a Job's
 * podFailurePolicy would not see a disruption. */
static const char *eviction_command(struct kube *kube, const struct relocation_list *moves)
{
    struct text command = {0};
    text_add(&command, "for pod in");
    EACH_IN (i, moves) {
        text_add(&command, " ");
        text_add_word(&command, kube_pod_of_task(kube, moves->at[i].task)->object.key);
    }
    text_add(&command, "%s",
             "; do printf '{\"apiVersion\":\"policy/v1\",\"kind\":\"Eviction\","
             "\"metadata\":{\"name\":\"%s\"}}' \"${pod#*/}\" | kubectl create -f - --raw "
             "\"/api/v1/namespaces/${pod%/*}/pods/${pod#*/}/eviction\"; done");
    return text_finish(&command, kube->atoms);
}

struct move_commands fix_moves_commands(struct simulation *sim, const struct relocation_list *moves,
                                        const struct node_list *cordoned)
{
    struct kube *kube = kube_sim_of(sim)->kube;
    return (struct move_commands){command_for_nodes(kube, "cordon", cordoned),
                                  eviction_command(kube, moves),
                                  command_for_nodes(kube, "uncordon", cordoned)};
}
