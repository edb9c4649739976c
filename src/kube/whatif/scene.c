#include "kube/whatif/scene.h"

#include "kube/controllers/lineage.h"
#include "kube/translate/quota.h"
#include "kube/whatif/successor.h"
#include "sched/engine/choose.h"
#include "whatif/questions/trial.h"

bool kube_scene_check(struct kube_scene *ks, stow_status status)
{
    ks->scene.status = ks->scene.status == STOW_OK ? status : ks->scene.status;
    return status == STOW_OK;
}

struct pod *kube_scene_copy(struct kube_scene *ks, const struct pod *pod)
{
    struct pod fresh = {pod->object,
                        pod->spec,
                        pod->labels,
                        .started = INT64_MAX,
                        .task = NO_TASK,
                        .is_mirror = pod->is_mirror,
                        .source = pod->source,
                        .siblings = pod->siblings,
                        .new_name = pod->new_name};
    fresh.object.proposed = true;
    fresh.object.created = ks->kube->cluster->now;
    return trail_copy(&ks->kube->trail, &fresh, sizeof fresh);
}

struct pod *kube_scene_successor(struct kube_scene *ks, const struct pod *pod, const char **refusal)
{
    struct pod *copy = kube_scene_copy(ks, pod);
    const struct admitted *admitted = successor_of(&ks->play.stage, pod);
    copy->spec = admitted->spec;
    *refusal = admitted->refusal ? admitted->refusal : quota_admit_pod(ks->kube, copy);
    return copy;
}

void kube_scene_retaint(struct kube_scene *ks, node_id node, LIST(struct taint) taints,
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
        list_add(atoms, kube_cordon(kube));
    def.labels = list_end(atoms, begin);
    must_succeed(node_put(kube->cluster, ATOM_OF(atoms, struct node_def, &def), NULL));
}

void kube_scene_tally(struct kube_scene *ks, const struct pod *pod, bool is_asked,
                      struct outcome *out)
{
    struct stage *stage = &ks->play.stage;
    bool has_node = world_node_of(ks->kube, pod) != NO_NODE;

    if (has_node && (pod->node ? successor_failure(stage, pod) : stage_hindrance(stage, pod)))
        must_push(&out->missed, (struct miss){pod->object.key, NO_TASK, is_asked});
    else if (has_node)
        must_push(&out->placed, pod->task);
    else if (pod->task == NO_TASK || !world_is_gated(pod))
        must_push(&out->missed, (struct miss){pod->object.key, pod->task, is_asked});
    out->confined += has_node && stage_may_hinder(stage, pod);
}

void kube_scene_tally_victims(struct kube_scene *ks, bool is_to_blame, struct outcome *out)
{
    const struct plan *plan = &ks->play.stage.plan;
    out->departures += plan->evictions.count;
    EACH_IN (i, &plan->evictions) {
        const struct pod *victim = world_pod(ks->kube, plan->evictions.at[i].task);
        if (ask_is_lost(ks->kube, victim, is_to_blame))
            kube_scene_tally(ks, victim, ks->has_moved || !victim->was_stuck, out);
    }
}

static void play(struct scene *scene, struct outcome *out)
{
    struct kube_scene *ks = kube_scene_of(scene);
    struct kube *kube = ks->kube;
    outcome_clear(out);
    ks->rivals.count = 0;
    ks->has_moved = false;
    if (!kube_scene_check(ks, play_run(&ks->play)))
        return;
    out->departures = ks->play.stage.stopped.count;
    EACH_IN (i, &kube->pending) {
        const struct pod *pod = kube->pending.at[i];
        if (!pod->stopped)
            kube_scene_tally(ks, pod, !kube->has_proposals || pod->is_kept, out);
    }
    EACH_IN (i, &ks->play.rollouts) {
        const struct rollout *rollout = &ks->play.rollouts.at[i];
        const struct pod *blocker = rollout_blocker(rollout);
        size_t count =
            blocker && world_is_gated(blocker) ? rollout->created : rollout->change->fresh.count;
        for (size_t n = 0; n < count; n++)
            kube_scene_tally(ks, rollout->change->fresh.at[n], true, out);
    }
    kube_scene_tally_victims(ks, kube->has_proposals, out);
    EACH_IN (i, &out->missed) {
        task_id task = out->missed.at[i].id;
        if (task != NO_TASK &&
            (!world_pod(kube, task)->node || task_at(kube->cluster, task)->replaceable))
            must_push(&ks->rivals, world_pod(kube, task));
    }
}

static void view_evictions(struct kube *kube, const struct answer *answer, struct plan_view *out)
{
    EACH_IN (i, &answer->evicted) {
        const struct evicted *evicted = &answer->evicted.at[i];
        const struct pod *pod = evicted->pod;
        const char *end = pod->object.terminating || pod->stopped ? "leaving anyway"
                          : evicted->failure                      ? evicted->failure
                          : ask_is_lost(kube, pod, false)         ? "fits nowhere"
                          : pod->object.owner                     ? "is not replaced"
                                                                  : "no controller";
        must_push(&out->evicted,
                  (struct evicted_row){pod->object.key, world_node_name(kube, evicted->from),
                                       evicted->preemptor->object.key,
                                       world_node_name(kube, evicted->moved_to),
                                       atom_text(kube->atoms, end), evicted->counts});
    }
}

/* Working a family out takes longer than placing a pod. */
static const char *family_of(struct kube_scene *ks, const struct pod *pod)
{
    if (!pod->object.owner || pod->is_mirror)
        return pod->object.key;
    struct map_slot *slot = must_slot(&ks->families, pod->object.owner);
    return slot->constant ? slot->constant : (slot->constant = lineage_family(ks->kube, pod));
}

static void describe(struct scene *scene, bool in_words, struct plan_view *out)
{
    struct kube_scene *ks = kube_scene_of(scene);
    struct kube *kube = ks->kube;
    struct answer answer;
    if (ks->has_moved) {
        kube_note_waits(ks);
        ask_judge_move(&ks->play.stage, &ks->movers, in_words, &answer);
    } else {
        ask_judge_play(&ks->play, in_words, &answer);
    }
    *out = (struct plan_view){answer.verdict};
    EACH_IN (i, &answer.placed) {
        const struct pod *pod = answer.placed.at[i].pod;
        must_push(&out->placed, (struct task_row){pod->object.key,
                                                  world_node_name(kube, answer.placed.at[i].node),
                                                  family_of(ks, pod), .from = pod->came_from});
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
    answer_free(&answer);
}

static const char *node_name(struct scene *scene, node_id node)
{
    return world_node_name(kube_scene_of(scene)->kube, node);
}

static const char *task_name(struct scene *scene, task_id task)
{
    return task_at(scene->cluster, task)->name;
}

static const char *label_key(struct scene *scene, const char *typed)
{
    return atom_text(scene->atoms, typed);
}

static const char *amount_text(struct scene *scene, struct amount amount)
{
    const char *name = scene->cluster->resources.at[amount.resource]->name;
    return atom_text(scene->atoms,
                     quantity_format(name, amount_in_millis(name, amount.value)).text);
}

static bool parse_amount(struct scene *scene, const char *name, const char *text,
                         struct amount *out)
{
    struct amount_list list = {0};
    millis value;
    bool is_valid = (resource_is_tracked(name) || text_is(name, "pods")) &&
                    quantity_parse(text, &value) == STOW_OK &&
                    translate_amount(kube_scene_of(scene)->kube, name, value, &list) == STOW_OK;
    *out = is_valid ? list.at[0] : (struct amount){0};
    vec_free(&list);
    return is_valid;
}

static void land(struct scene *scene, task_id task, node_id node)
{
    must_succeed(choose_accept(scene->cluster, task, node));
}

static void release(struct scene *scene)
{
    struct kube_scene *ks = kube_scene_of(scene);
    play_free(&ks->play);
    guards_free(&ks->guards);
    attempt_free(&ks->attempt);
    map_free(&ks->families);
    vec_free(&ks->finalized);
    vec_free(&ks->rivals);
    vec_free(&ks->movers);
    vec_free(&ks->daemons);
    vec_free(&ks->subjects);
    free(ks);
}

static const struct scene_ops ops = {
    .release = release,
    .node_name = node_name,
    .task_name = task_name,
    .label_key = label_key,
    .amount_text = amount_text,
    .parse_amount = parse_amount,
    .play = play,
    .describe = describe,
    .expect = kube_expect,
    .close = kube_close,
    .minds_closing = kube_minds_closing,
    .tenant = kube_tenant,
    .begin_move = kube_begin_move,
    .permit = kube_permit,
    .displace = kube_displace,
    .settle = kube_settle,
    .concerns =
        {
            [CONCERN_BARE] = "has no controller, so it will not come back; a drain needs --force",
            [CONCERN_LOCAL_DATA] =
                "loses the data in its emptyDir; kubectl drain needs --delete-emptydir-data",
            [CONCERN_NEEDS_FORCE] =
                ("stays Terminating on the dead node, and its StatefulSet or Job makes no "
                 "replacement until the pod is forced, or the node is deleted or marked out of "
                 "service"),
            [CONCERN_OUTSTAYS] =
                ("tolerates an unreachable node for ever, so it is not replaced until someone "
                 "deletes it or the node"),
            [CONCERN_HOST_DATA] = "mounts a hostPath, whose contents stay behind",
            [CONCERN_FAILS_JOB] =
                "is of a Job that is at its backoffLimit, so the Job fails and does not replace it",
            [CONCERN_RETURNS] =
                "tolerates the node's taint, so its replacement may be sent straight back",
        },
    .check_type = kube_check_type,
    .add_node = kube_add_node,
    .list_scalables = kube_list_scalables,
    .add_replica = kube_add_replica,
    .subjects = kube_subjects,
    .list_remedies = kube_list_remedies,
    .apply = kube_apply,
    .word = kube_word,
    .probe = kube_probe,
    .is_cordoned = kube_is_cordoned,
    .uncordon = kube_uncordon,
    .can_move = kube_can_move,
    .lift = kube_lift,
    .land = land,
};

struct scene *kube_scene_open(struct kube *kube, stow_error *err)
{
    enum {
        FEWEST_COMPARED = 100 /* upstream's minFeasibleNodesToFind */
    };
    struct kube_scene *ks = must_array(0, struct kube_scene);
    ks->scene = (struct scene){&ops,
                               kube->cluster,
                               kube->atoms,
                               &kube->trail,
                               &kube->notes,
                               kube->names.zone,
                               atom_text(kube->atoms, "node-role.kubernetes.io/control-plane"),
                               FEWEST_COMPARED,
                               kube->has_proposals,
                               .err = err};
    ks->kube = kube;
    ks->attempt.share = &kube->share;
    kube_scene_check(ks, play_prepare(&ks->play, kube, err));
    return &ks->scene;
}
