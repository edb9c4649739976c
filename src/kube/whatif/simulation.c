#include "kube/whatif/simulation.h"

#include "kube/controllers/ownership.h"
#include "kube/translate/quota.h"
#include "kube/whatif/replacement.h"
#include "sched/engine/choose.h"
#include "whatif/questions/trial.h"

bool kube_sim_check(struct kube_sim *ks, stow_status status)
{
    ks->sim.status = ks->sim.status == STOW_OK ? status : ks->sim.status;
    return status == STOW_OK;
}

struct pod *kube_sim_copy(struct kube_sim *ks, const struct pod *pod)
{
    struct pod fresh = {pod->object,
                        pod->spec,
                        pod->labels,
                        .started = INT64_MAX,
                        .task = NO_TASK,
                        .is_mirror = pod->is_mirror,
                        .source = pod->source,
                        .controller_selector = pod->controller_selector,
                        .claim_stem = pod->claim_stem};
    fresh.object.proposed = true;
    fresh.object.created = ks->kube->cluster->now;
    return undo_log_copy(&ks->kube->undo_log, &fresh, sizeof fresh);
}

struct pod *kube_sim_successor(struct kube_sim *ks, const struct pod *pod, const char **refusal)
{
    struct pod *copy = kube_sim_copy(ks, pod);
    const struct admission_result *admitted = replacement_admit(&ks->run.state, pod);
    copy->spec = admitted->spec;
    *refusal = admitted->refusal ? admitted->refusal : quota_admit_pod(ks->kube, copy);
    return copy;
}

void kube_sim_retaint(struct kube_sim *ks, node_id node, LIST(struct taint) taints,
                      bool is_cordoned)
{
    struct kube *kube = ks->kube;
    struct atoms *atoms = kube->atoms;
    struct node_def def = *kube->cluster->nodes[node].def;
    size_t begin = list_begin(atoms);
    EACH (i, def.labels)
        if (def.labels[i]->key != kube->names.taints && def.labels[i]->key != kube->names.cordon)
            list_add(atoms, def.labels[i]);
    if (taints)
        list_add(atoms, label_make(atoms, kube->names.taints, taints));
    if (is_cordoned)
        list_add(atoms, kube_cordon_label(kube));
    def.labels = list_end(atoms, begin);
    must_succeed(node_put(kube->cluster, ATOM_OF(atoms, struct node_def, &def), NULL));
}

void kube_sim_tally(struct kube_sim *ks, const struct pod *pod, bool is_asked, struct outcome *out)
{
    struct stage *state = &ks->run.state;
    bool has_node = pod_node_id(ks->kube, pod) != NO_NODE;

    if (has_node && (pod->node ? replacement_why_victim_fails(state, pod)
                               : run_state_why_cannot_start(state, pod)))
        must_push(&out->unplaced, (struct unplaced_task){pod->object.key, NO_TASK, is_asked});
    else if (has_node)
        must_push(&out->placed, pod->task);
    else if (pod->task == NO_TASK || !pod_is_gated(pod))
        must_push(&out->unplaced, (struct unplaced_task){pod->object.key, pod->task, is_asked});
    out->node_limited += has_node && run_state_limits_nodes(state, pod);
}

void kube_sim_tally_victims(struct kube_sim *ks, bool is_to_blame, struct outcome *out)
{
    const struct plan *plan = &ks->run.state.plan;
    out->departures += plan->evictions.count;
    EACH_IN (i, &plan->evictions) {
        const struct pod *victim = kube_pod_of_task(ks->kube, plan->evictions.at[i].task);
        if (victim_needs_node(ks->kube, victim, is_to_blame))
            kube_sim_tally(ks, victim, ks->has_moved || !victim->was_already_unschedulable, out);
    }
}

static void run(struct simulation *sim, struct outcome *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    outcome_clear(out);
    ks->rivals.count = 0;
    ks->has_moved = false;
    if (!kube_sim_check(ks, kube_run_place_all(&ks->run)))
        return;
    out->departures = ks->run.state.stopped.count;
    EACH_IN (i, &kube->pending) {
        const struct pod *pod = kube->pending.at[i];
        if (!pod->stopped)
            kube_sim_tally(ks, pod, !kube->has_proposals || pod->is_kept, out);
    }
    EACH_IN (i, &ks->run.rollouts) {
        const struct rollout *rollout = &ks->run.rollouts.at[i];
        const struct pod *blocker = rollout_blocker(rollout);
        size_t count =
            blocker && pod_is_gated(blocker) ? rollout->created : rollout->change->fresh.count;
        for (size_t n = 0; n < count; n++)
            kube_sim_tally(ks, rollout->change->fresh.at[n], true, out);
    }
    kube_sim_tally_victims(ks, kube->has_proposals, out);
    EACH_IN (i, &out->unplaced) {
        task_id task = out->unplaced.at[i].id;
        if (task != NO_TASK &&
            (!kube_pod_of_task(kube, task)->node || task_at(kube->cluster, task)->replaceable))
            must_push(&ks->rivals, kube_pod_of_task(kube, task));
    }
}

static void view_evictions(struct kube *kube, const struct answer *answer, struct plan_view *out)
{
    EACH_IN (i, &answer->evicted) {
        const struct evicted *evicted = &answer->evicted.at[i];
        const struct pod *pod = evicted->pod;
        const char *end = pod->object.terminating || pod->stopped ? "leaving anyway"
                          : evicted->failure                      ? evicted->failure
                          : victim_needs_node(kube, pod, false)   ? "fits nowhere"
                          : pod->object.owner                     ? "is not replaced"
                                                                  : "no controller";
        must_push(&out->evicted,
                  (struct evicted_row){pod->object.key, kube_node_name(kube, evicted->from),
                                       evicted->preemptor->object.key,
                                       kube_node_name(kube, evicted->moved_to),
                                       atom_text(kube->atoms, end), evicted->counts});
    }
}

/* Working a family out takes longer than placing a pod. */
static const char *family_of(struct kube_sim *ks, const struct pod *pod)
{
    if (!pod->object.owner || pod->is_mirror)
        return pod->object.key;
    struct map_slot *slot = must_slot(&ks->families, pod->object.owner);
    return slot->constant ? slot->constant : (slot->constant = pod_workload_key(ks->kube, pod));
}

static void describe(struct simulation *sim, bool in_words, struct plan_view *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    struct answer answer;
    if (ks->has_moved) {
        kube_note_waits(ks);
        placement_report_for_removal(&ks->run.state, &ks->replacements, in_words, &answer);
    } else {
        placement_report_for_run(&ks->run, in_words, &answer);
    }
    *out = (struct plan_view){answer.verdict};
    EACH_IN (i, &answer.placed) {
        const struct pod *pod = answer.placed.at[i].pod;
        must_push(&out->placed,
                  (struct task_row){pod->object.key, kube_node_name(kube, answer.placed.at[i].node),
                                    family_of(ks, pod), .from = pod->previous_node});
    }
    EACH_IN (i, &answer.unplaced) {
        const struct unplaced *unplaced = &answer.unplaced.at[i];
        const struct pod *pod = unplaced->pod;
        must_push(&out->unplaced, (struct unplaced_row){pod->object.key, family_of(ks, pod),
                                                        unplaced->refusal, unplaced->counts,
                                                        pod->object.owner_kind == KIND_DAEMON_SET});
    }
    view_evictions(kube, &answer, out);
    EACH_IN (i, &answer.stopped)
        must_push(&out->stopped,
                  (struct task_row){answer.stopped.at[i]->object.key, answer.stopped.at[i]->node});
    EACH_IN (i, &answer.stalled)
        must_push(&out->stalled, answer.stalled.at[i]);
    placement_report_free(&answer);
}

static const char *node_name(struct simulation *sim, node_id node)
{
    return kube_node_name(kube_sim_of(sim)->kube, node);
}

static const char *task_name(struct simulation *sim, task_id task)
{
    return task_at(sim->cluster, task)->name;
}

static const char *label_key(struct simulation *sim, const char *typed)
{
    return atom_text(sim->atoms, typed);
}

static const char *amount_text(struct simulation *sim, struct amount amount)
{
    const char *name = sim->cluster->resources.at[amount.resource]->name;
    return atom_text(sim->atoms, quantity_format(name, amount_in_millis(name, amount.value)).text);
}

static bool parse_amount(struct simulation *sim, const char *name, const char *text,
                         struct amount *out)
{
    struct amount_list list = {0};
    millis value;
    bool is_valid = (resource_is_tracked(name) || text_is(name, "pods")) &&
                    quantity_parse(text, &value) == STOW_OK &&
                    translate_amount(kube_sim_of(sim)->kube, name, value, &list) == STOW_OK;
    *out = is_valid ? list.at[0] : (struct amount){0};
    vec_free(&list);
    return is_valid;
}

static void land(struct simulation *sim, task_id task, node_id node)
{
    must_succeed(task_assign(sim->cluster, task, node));
}

static void release(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    kube_run_free(&ks->run);
    pdb_set_free(&ks->pdbs);
    attempt_free(&ks->attempt);
    map_free(&ks->families);
    vec_free(&ks->finalized);
    vec_free(&ks->rivals);
    vec_free(&ks->replacements);
    vec_free(&ks->daemons);
    vec_free(&ks->subjects);
    free(ks);
}

static const struct sim_ops ops = {
    .release = release,
    .node_name = node_name,
    .task_name = task_name,
    .label_key = label_key,
    .amount_text = amount_text,
    .parse_amount = parse_amount,
    .place_all = run,
    .describe = describe,
    .prepare = kube_expect,
    .mark_node = kube_close,
    .needs_marked_nodes = kube_minds_closing,
    .impact_on = kube_tenant,
    .resume = kube_begin_move,
    .permit_eviction = kube_permit,
    .displace = kube_displace,
    .place_replacements = kube_settle,
    .warning_texts =
        {
            [WARNING_NO_CONTROLLER] =
                "has no controller, so it will not come back; a drain needs --force",
            [WARNING_LOCAL_DATA] =
                "loses the data in its emptyDir; kubectl drain needs --delete-emptydir-data",
            [WARNING_NEEDS_FORCE] =
                ("stays Terminating on the dead node, and its StatefulSet or Job makes no "
                 "replacement until the pod is forced, or the node is deleted or marked out of "
                 "service"),
            [WARNING_STAYS_ON_DEAD_NODE] =
                ("tolerates an unreachable node for ever, so it is not replaced until someone "
                 "deletes it or the node"),
            [WARNING_HOST_DATA] = "mounts a hostPath, whose contents stay behind",
            [WARNING_FAILS_JOB] =
                "is of a Job that is at its backoffLimit, so the Job fails and does not replace it",
            [WARNING_MAY_RETURN] =
                "tolerates the node's taint, so its replacement may be sent straight back",
        },
    .check_type = kube_check_type,
    .add_node = kube_add_node,
    .list_workloads = kube_list_scalables,
    .add_replica = kube_add_replica,
    .list_targets = kube_subjects,
    .list_changes = kube_list_remedies,
    .apply_change = kube_apply,
    .describe_change = kube_word,
    .add_probe = kube_probe,
    .is_cordoned = kube_is_cordoned,
    .uncordon = kube_uncordon,
    .can_move = kube_can_move,
    .start_move = kube_lift,
    .finish_move = land,
};

struct simulation *kube_sim_open(struct kube *kube, stow_error *err)
{
    enum {
        FEWEST_COMPARED = 100 /* upstream's minFeasibleNodesToFind */
    };
    struct kube_sim *ks = must_array(0, struct kube_sim);
    ks->sim = (struct simulation){&ops,
                                  kube->cluster,
                                  kube->atoms,
                                  &kube->undo_log,
                                  &kube->notes,
                                  kube->names.zone,
                                  atom_text(kube->atoms, "node-role.kubernetes.io/control-plane"),
                                  FEWEST_COMPARED,
                                  kube->has_proposals,
                                  .err = err};
    ks->kube = kube;
    ks->attempt.tree = &kube->share;
    kube_sim_check(ks, kube_run_prepare(&ks->run, kube, err));
    return &ks->sim;
}
