/* Pods that lose their nodes, and the copies that their controllers make of them. */
#include "kube/whatif/scene.h"

#include "kube/batch/batcher.h"
#include "kube/controllers/expand.h"
#include "kube/translate/quota.h"
#include "kube/translate/storage.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/successor.h"
#include "whatif/questions/trial.h"

/* A departure frees room in a queue, and changes counts across nodes. It frees none on an open
 * node.
 */
static bool is_wakeful(struct kube_scene *ks, const struct pod *pod)
{
    const struct shape *shape = scene_shape(&ks->scene, pod->task);
    return pod->enrolment.role || shape->has_relative_filter || shape->reads_everything;
}

/* A drain also waits for the pods that have finished. Those that may hold it up become tasks that
 * take no room. */
static void add_finished_pods(struct kube *kube)
{
    const struct spec *nothing =
        spec_make(kube->atoms, &(struct spec_draft){.profile = kube->profiles.at[0].engine});
    EACH_IN (i, &kube->finished_with_finalizers) {
        struct pod *pod = kube->finished_with_finalizers.at[i];
        node_id node = node_find(kube->cluster, pod->node);
        if (node == NO_NODE || pod->task != NO_TASK)
            continue;
        world_add_task(kube, pod, &(struct task_def){pod->object.key, nothing, .leaving = true});
        must_succeed(task_bind(kube->cluster, pod->task, node, NULL));
    }
}

void kube_expect(struct scene *scene, enum leaving how)
{
    struct kube_scene *ks = kube_scene_of(scene);
    cluster_allow_shutting(scene->cluster, how == DRAINED ? REASON_CORDONED : REASON_TAINT);

    ks->wakeful = 0;
    EACH_IN (i, &ks->rivals) {
        struct pod *pod = ks->rivals.at[i];
        if (!is_wakeful(ks, pod))
            continue;
        ks->rivals.at[i] = ks->rivals.at[ks->wakeful];
        ks->rivals.at[ks->wakeful++] = pod;
    }
    if (how != DRAINED)
        return;
    add_finished_pods(ks->kube);
    guards_count(&ks->guards, &ks->play);
    if (!store_shows(&ks->kube->store, KIND_DISRUPTION_BUDGET) &&
        !doubts_note_refusal(ks->kube, KIND_DISRUPTION_BUDGET))
        ASSUME(ks->kube, "the dump holds no PodDisruptionBudgets, so none "
                         "of the cluster's is taken to apply");
}

void kube_close(struct scene *scene, node_id node, enum leaving how)
{
    struct kube *kube = kube_scene_of(scene)->kube;
    label_list labels = scene->cluster->nodes[node].def->labels;
    size_t begin = list_begin(kube->atoms);
    list_add_all(kube->atoms, labels_value(labels, kube->names.taints));
    list_add_once(
        kube->atoms, begin,
        kube_taint(kube, how == DRAINED ? TAINT_UNSCHEDULABLE : TAINT_UNREACHABLE, "NoSchedule"));
    if (how == UNREACHABLE)
        list_add_once(kube->atoms, begin, kube_taint(kube, TAINT_UNREACHABLE, "NoExecute"));
    kube_scene_retaint(kube_scene_of(scene), node, list_end(kube->atoms, begin),
                       how == DRAINED || labels_value(labels, kube->names.cordon));
}

static bool spreads_by_taints(const struct pod *pod)
{
    LIST(struct pod_spread) spreads =
        pod->spec->spreads ? pod->spec->spreads : pod->translation->profile->default_spreads;
    EACH (i, spreads)
        if (spreads[i]->is_hard && spreads[i]->honors_taints)
            return true;
    return false;
}

bool kube_minds_closing(struct scene *scene)
{
    struct kube_scene *ks = kube_scene_of(scene);
    EACH_IN (i, &ks->movers)
        if (!ks->movers.at[i].refusal && spreads_by_taints(ks->movers.at[i].pod))
            return true;
    const struct plan *plan = &ks->play.stage.plan;
    EACH_IN (i, &plan->evictions)
        if (spreads_by_taints(world_pod(ks->kube, plan->evictions.at[i].task)))
            return true;
    return false;
}

static bool tolerates(const struct pod *pod, const char *key, const char *effect)
{
    EACH (i, pod->spec->tolerations) {
        const struct toleration *own = pod->spec->tolerations[i];
        if ((!own->effect || text_is(own->effect, effect)) && (!own->key || text_is(own->key, key)))
            return true;
    }
    return false;
}

/* Whether its controller replaces it only once it is gone for good. */
static bool is_awaited(struct kube *kube, const struct pod *pod)
{
    const struct workload *job =
        pod->object.owner_kind == KIND_JOB ? world_maker_of(kube, pod) : NULL;
    return pod->object.owner_kind == KIND_STATEFUL_SET || (job && job->waits_for_failure);
}

struct tenant kube_tenant(struct scene *scene, task_id id, enum leaving how)
{
    const struct task *task = task_at(scene->cluster, id);
    const struct pod *pod = world_pod(kube_scene_of(scene)->kube, id);
    if (task->leaving || task->traits & TRAIT_PINNED)
        return (struct tenant){task->traits & TRAIT_PINNED ? TENURE_PINNED : TENURE_ENDING};
    uint64_t concerns = how == DRAINED && pod->spec->has_local_data ? BIT(CONCERN_LOCAL_DATA) : 0;
    concerns |= how == DRAINED && pod->spec->has_host_path ? BIT(CONCERN_HOST_DATA) : 0;
    if (world_fails_its_job(kube_scene_of(scene)->kube, pod))
        return (struct tenant){TENURE_BARE, (unsigned)(concerns | BIT(CONCERN_FAILS_JOB)),
                               CONCERN_FAILS_JOB};
    if (!task->replaceable)
        return (struct tenant){TENURE_BARE, (unsigned)(concerns | BIT(CONCERN_BARE)), CONCERN_BARE};
    enum concern stay = pod->spec->outstays ? CONCERN_OUTSTAYS : CONCERN_NEEDS_FORCE;
    if (how == UNREACHABLE && (pod->spec->outstays || is_awaited(kube_scene_of(scene)->kube, pod)))
        return (struct tenant){TENURE_BARE, (unsigned)BIT(stay), stay};
    if (how != DELETED &&
        tolerates(pod, how == DRAINED ? TAINT_UNSCHEDULABLE : TAINT_UNREACHABLE, "NoSchedule"))
        concerns |= BIT(CONCERN_RETURNS);
    return (struct tenant){TENURE_REPLACED, (unsigned)concerns};
}

void kube_begin_move(struct scene *scene, bool wakes_all)
{
    struct kube_scene *ks = kube_scene_of(scene);
    struct kube *kube = ks->kube;
    TRAIL(&kube->trail, kube->share.reservations);
    batcher_start_again(batcher_of(kube));
    plan_reset(&ks->play.stage.plan);
    ks->has_moved = true;
    ks->movers.count = ks->finalized.count = 0;
    ks->guards.move++;
    ks->guards.hoped_for = NULL;
    for (size_t i = 0; i < (wakes_all ? ks->rivals.count : ks->wakeful); i++)
        if (ks->rivals.at[i]->task != NO_TASK && world_node_of(kube, ks->rivals.at[i]) == NO_NODE)
            must_succeed(plan_add(&ks->play.stage.plan, ks->rivals.at[i]->task));
}

const char *kube_permit(struct scene *scene, task_id task, bool *is_contended)
{
    struct kube_scene *ks = kube_scene_of(scene);
    const struct pod *pod = world_pod(ks->kube, task);
    struct tenant tenant = kube_tenant(scene, task, DRAINED);
    const char *hang = pod->node ? world_why_never_ends(ks->kube, pod) : NULL;
    if (tenant.tenure == TENURE_BARE && !scene->forces)
        return atom_text(
            scene->atoms,
            tenant.cause == CONCERN_BARE
                ? "it has no controller, so it would be lost for good; --force allows that"
                : "its Job is at its backoffLimit, and would fail; --force allows that");
    if (hang)
        return atom_format(scene->atoms, "the drain would wait for it for ever: %s", hang);
    return guards_permit(&ks->guards, ks->kube, pod, &ks->last_spent, is_contended);
}

static matcher reach_of_new_volume(struct kube *kube, const struct grant *grant, node_id node)
{
    const char *zone = labels_value(kube->cluster->nodes[node].def->labels, kube->names.zone);
    const struct claim *claim = store_get(&kube->store, KIND_CLAIM, grant->purpose);
    const struct storage_class *class = claim ? storage_class_of(kube, claim) : NULL;
    enum volume_scope scope = class ? storage_scope_of(kube, class) : REACHES_ZONE;
    if (scope == REACHES_NODE)
        return grant->reach;
    return zone && scope == REACHES_ZONE
               ? list_join(
                     kube->atoms, grant->reach,
                     matcher_of(kube->atoms, require_value(kube->atoms, kube->names.zone, zone)))
               : NULL;
}

/* The volumes that the play chose or made for the pod exist by now. */
static const struct spec *tied_to_volumes(struct kube *kube, const struct spec *spec,
                                          LIST(struct grant) grants, node_id node)
{
    struct atoms *atoms = kube->atoms;
    const void *clauses[CLAUSE_COUNT];
    memcpy(clauses, spec->clauses, sizeof clauses);
    size_t begin = list_begin(atoms);
    list_add_all(atoms, clauses[CLAUSE_VOLUME_REACH]);
    EACH (i, grants) {
        matcher reach = grants[i]->reach;
        if (reach && !grants[i]->item)
            reach = reach_of_new_volume(kube, grants[i], node);
        if (reach)
            list_add_once(atoms, begin,
                          ATOM(atoms, struct condition, reach, NULL, REASON_VOLUME_REACH));
    }
    clauses[CLAUSE_VOLUME_REACH] = list_end(atoms, begin);
    struct spec tied = *spec;
    tied.clauses = atom_array(atoms, clauses, CLAUSE_COUNT);
    return ATOM_OF(atoms, struct spec, &tied);
}

/* Ephemeral volumes are made anew, and only claims from other sources tie it down. */
static LIST(struct grant) renew_ephemeral(struct kube *kube, struct pod *pod,
                                          LIST(struct grant) grants)
{
    size_t ephemeral = 0;
    EACH (i, pod->spec->volumes)
        ephemeral += pod->spec->volumes[i]->ephemeral != NULL;
    if (!ephemeral)
        return grants;
    const char *stem =
        atom_format(kube->atoms, "%s-", kube_key(kube, pod->object.namespace, pod_claim_stem(pod)));
    pod->new_name = atom_format(kube->atoms, "%s.next", pod_claim_stem(pod));
    pod->source = pod->source && pod->source->kind == KIND_STATEFUL_SET ? NULL : pod->source;
    expand_claims(kube, pod);
    size_t begin = list_begin(kube->atoms);
    EACH (i, grants)
        if (!text_begins(grants[i]->purpose, stem))
            list_add(kube->atoms, grants[i]);
    return list_end(kube->atoms, begin);
}

static void add_replacement(struct kube_scene *ks, const struct pod *old, node_id node,
                            LIST(struct grant) grants)
{
    struct kube *kube = ks->kube;
    struct mover mover = {.guard = ks->last_spent, .was_unready = old->unready || old->is_starting};
    mover.refusal = successor_withheld(&ks->play.stage, old);
    struct pod *pod = mover.pod =
        mover.refusal ? kube_scene_copy(ks, old) : kube_scene_successor(ks, old, &mover.refusal);
    pod->came_from = world_node_name(kube, node);
    if (!mover.refusal) {
        grants = renew_ephemeral(kube, pod, grants);
        if (!kube_scene_check(ks, world_translate(kube, pod, ks->scene.err)))
            return;
        struct task_def def = world_task_def(kube, pod);
        def.spec = grants ? tied_to_volumes(kube, def.spec, grants, node) : def.spec;
        world_add_task(kube, pod, &def);
        attachments_add(&ks->play.stage.attachments, kube, pod);
        if (!world_is_gated(pod))
            must_succeed(plan_add(&ks->play.stage.plan, pod->task));
    }
    must_push(&ks->movers, mover);
}

void kube_displace(struct scene *scene, task_id task, enum leaving how)
{
    struct kube_scene *ks = kube_scene_of(scene);
    struct pod *old = world_pod(ks->kube, task);
    struct tenant tenant = kube_tenant(scene, task, how);
    node_id node = task_at(scene->cluster, task)->node;
    LIST(struct grant) grants = task_at(scene->cluster, task)->grants;
    bool lingers = how == UNREACHABLE;
    if (lingers && old->spec->outstays)
        return;
    if (old->finalizer && (how == DRAINED || (how == DELETED && is_awaited(ks->kube, old))))
        must_push(&ks->finalized, old);
    TRAIL(scene->trail, old->is_deleted);
    old->is_deleted = how == DELETED;
    if (!old->finished)
        (lingers ? quota_release_lost_pod : quota_release_pod)(ks->kube, old);
    world_remove_pod(ks->kube, old);
    if (lingers) /* no kubelet confirms that it has ended */
        stage_leave_terminating(&ks->play.stage, old, node);
    if (tenant.tenure == TENURE_REPLACED)
        add_replacement(ks, old, node, grants);
    ks->last_spent = NULL;
}

void kube_settle(struct scene *scene, struct outcome *out)
{
    struct kube_scene *ks = kube_scene_of(scene);
    outcome_clear(out);
    if (!kube_scene_check(ks, play_settle(&ks->play)))
        return;
    out->rivals = ks->wakeful;
    EACH_IN (i, &ks->movers) {
        struct mover *mover = &ks->movers.at[i];
        kube_scene_tally(ks, mover->pod, true, out);
        if (mover->guard && world_node_of(ks->kube, mover->pod) != NO_NODE &&
            !stage_hindrance(&ks->play.stage, mover->pod)) {
            int64_t *credit =
                mover->was_unready ? &mover->guard->allowed_if_ready : &mover->guard->allowed;
            TRAIL(scene->trail, *credit);
            ++*credit;
            mover->guard = NULL;
        }
    }
    kube_scene_tally_victims(ks, true, out);
}

void kube_note_waits(struct kube_scene *ks)
{
    struct kube *kube = ks->kube;
    if (ks->guards.hoped_for)
        kube_doubt(kube, ASSUME_READY, kube_describe(kube, &ks->guards.hoped_for->budget->object),
                   atom_text(kube->atoms, "allows the evictions only if the replacement of a pod "
                                          "that is not ready becomes so"));
    EACH_IN (i, &ks->finalized)
        kube_doubt(
            kube, ASSUME_FINALIZERS, kube_describe(kube, &ks->finalized.at[i]->object),
            atom_format(
                kube->atoms,
                "stays until the finalizer %s is taken off, and nothing shows that it will be",
                ks->finalized.at[i]->finalizer));
}
