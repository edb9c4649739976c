/* Implements struct replica_ops for Kubernetes: lists the workloads that could have more pods, adds
 * one replica, and counts how many would fit. */
#include "kube/whatif/simulation.h"

#include "base/util/list_map.h"
#include "kube/admission/quota.h"
#include "kube/batch/explain.h"
#include "kube/controllers/exclusive_topology.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/multi_template_job.h"
#include "kube/controllers/ownership.h"
#include "kube/kueue/kueue.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/index.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/replacement.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"
#include "whatif/questions/copies.h"

#include <inttypes.h>

/* What a workload's next replica is copied from. */
struct replica_model {
    const struct pod *sample;
    const char *refusal; /* why admission rejects the template, or NULL */
    enum kind kind;
    /* For a LeaderWorkerSet, the other pods of the sample's replica. */
    const struct pod *const *group;
    size_t group_size;
};

struct lister {
    struct kube *kube;
    struct scalable_list *out;
    struct pod_list workers; /* the worker pods of all LeaderWorkerSets */
    /* For each kind, the key of a controller at any level -> its index in `out`, plus one. */
    struct map by_owner[KIND_COUNT + 1];
    struct map stand_ins; /* a dumped pod that a stand-in keeps -> that stand-in */
};

static struct scalable_workload *row_of(struct lister *l, enum kind kind, const char *key,
                                        bool creates)
{
    struct map_slot *slot = must_slot(&l->by_owner[kind], key);
    if (!slot->number && creates) {
        struct replica_model *model = must(arena_array(&l->kube->arena, 1, sizeof *model));
        model->kind = kind;
        must_push(l->out, (struct scalable_workload){
                              key, kind == KIND_OTHER ? "controller" : kind_info(kind)->name, 0, -1,
                              model});
        slot->number = (int64_t)l->out->count;
    }
    return slot->number ? &l->out->at[slot->number - 1] : NULL;
}

/* Returns the key of the pod's LeaderWorkerSet, or NULL if it has none. A replica of such a set is
 * a group of pods, which is counted by its leader. */
static const char *set_of(struct kube *kube, const struct pod *pod)
{
    const char *name = kube_label(pod->labels, LWS_LABEL("name"));
    return name ? kube_key(kube, pod->object.namespace, name) : NULL;
}

static void gather_group(struct lister *l, const struct scalable_workload *row)
{
    struct replica_model *model = (struct replica_model *)row->frontend_data;
    const struct pod **group =
        must(arena_array(&l->kube->arena, l->workers.count + 1, sizeof(struct pod *)));
    const char *index = kube_label(model->sample->labels, LWS_LABEL("group-index"));
    EACH_IN (i, &l->workers)
        if (kube_label(l->workers.at[i]->labels, LWS_LABEL("group-index")) == index &&
            set_of(l->kube, l->workers.at[i]) == row->name)
            group[model->group_size++] = l->workers.at[i];
    model->group = group;
}

/* Records the custom object that `link`, which may be NULL, belongs to. If the row is no built-in
 * workload, it takes that object's kind. */
static void name_custom_owner(struct lister *l, struct scalable_workload *row,
                              const struct object *link, bool takes_kind)
{
    if (!link)
        return;
    row->owner = link->owner;
    row->owner_kind = kind_of_type(l->kube->atoms, link->owner_type);
    row->kind = takes_kind ? row->owner_kind : row->kind;
}

/* Lists a workload that an operator would create. An autoscaler of its owner then finds it. */
static void add_pod_set(struct lister *l, const struct workload_change *change)
{
    const struct object *object = change->object;
    const struct pod_set *set = pod_set_of(object);
    if (!set || !kind_is_scalable(object->kind))
        return;
    struct scalable_workload *row = row_of(l, object->kind, object->key, true);
    name_custom_owner(l, row, object, set->is_stand_in);
    if (set->max_replicas >= 0)
        row->max_replicas = set->max_replicas;
    if (set->is_scalable)
        must_slot(&l->by_owner[KIND_OTHER], object->owner)->number = row - l->out->at + 1;
    for (size_t i = 0; set->is_stand_in && i < set->pod_count; i++)
        must_have_memory(map_put(&l->stand_ins, set->pods[i], object));
}

/* Counts a pod for its workload. The newest pod becomes the sample, since it best shows what the
 * next pod would be. */
static void count_pod(struct lister *l, struct pod *pod, bool has_node)
{
    enum kind kind = pod->object.owner_kind;
    const char *set =
        kind == KIND_STATEFUL_SET || kind == KIND_LEADER_WORKER_SET ? set_of(l->kube, pod) : NULL;
    struct scalable_workload *row = set ? row_of(l, KIND_LEADER_WORKER_SET, set, true)
                                        : row_of(l, kind, pod->object.owner, false);
    const struct object *stand_in = map_get(&l->stand_ins, pod);
    row = stand_in ? row_of(l, stand_in->kind, stand_in->key, true) : row;
    if (set && !text_is(kube_label(pod->labels, LWS_LABEL("worker-index")), "0")) {
        must_push(&l->workers, pod);
        return;
    }
    if (!row) {
        const char *top = pod_top_owner(l->kube, pod, &kind);
        if (kind == KIND_CRON_JOB)
            return;
        row = row_of(l, kind, top, true);
        name_custom_owner(l, row, pod_link_to_operator(l->kube, pod), kind == KIND_OTHER);
        must_slot(&l->by_owner[pod->object.owner_kind], pod->object.owner)->number =
            row - l->out->at + 1;
    }
    struct replica_model *model = (struct replica_model *)row->frontend_data;
    const struct pod *old = model->sample;
    row->replicas += has_node;
    if (!old ||
        (!old->origin.source && (pod->origin.source || pod->object.created > old->object.created)))
        model->sample = pod;
}

/* Lists a workload. If it has no pods, the sample is made from its template. */
static void add_template(struct lister *l, const struct workload *workload)
{
    enum kind kind = workload->object.kind;
    if (!kind_is_scalable(kind) || !workload->spec ||
        (kind == KIND_REPLICA_SET && workload->object.owner) ||
        kube_label(workload->labels, LWS_LABEL("name")))
        return;
    struct replica_model *model =
        (struct replica_model *)row_of(l, kind, workload->object.key, true)->frontend_data;
    if (model->sample)
        return;
    struct pod_template template =
        pod_template_make(l->kube, workload, expand_admit(l->kube, workload), NULL);
    model->refusal = template.admitted.refusal;
    model->sample = kind == KIND_STATEFUL_SET ? expand_ordinal(l->kube, &template, 0)
                                              : expand_replica(l->kube, &template);
}

static void list_workloads(struct simulation *sim, struct scalable_list *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    struct lister l = {kube, out};
    EACH_IN (i, &ks->run.changes)
        add_pod_set(&l, &ks->run.changes.at[i]);
    EACH_IN (id, &kube->cluster->tasks) {
        const struct task *task = &kube->cluster->tasks.at[id];
        if (task->group && !task->removed && !task->terminating && task->replaceable &&
            !(task->traits & (TRAIT_PINNED | TRAIT_PLACEHOLDER)))
            count_pod(&l, kube_pod_of_task(kube, (task_id)id), task->node != NO_NODE);
    }
    EACH_IN (i, &ks->run.changes)
        if (kind_is_workload(ks->run.changes.at[i].object->kind))
            add_template(&l, (const struct workload *)ks->run.changes.at[i].object);
    EACH_KIND_WITH (kind, KIND_IS_SCALABLE)
        EACH_OBJECT (struct workload, workload, &kube->store, kind)
            add_template(&l, workload);
    EACH_OBJECT (struct autoscaler, autoscaler, &kube->store, KIND_AUTOSCALER) {
        struct scalable_workload *row =
            row_of(&l, autoscaler->target_kind, autoscaler->target, true);
        if (row)
            row->max_replicas = autoscaler->max_replicas;
    }
    EACH_IN (i, out) {
        const struct replica_model *model = out->at[i].frontend_data;
        if (model->kind == KIND_LEADER_WORKER_SET && model->sample)
            gather_group(&l, &out->at[i]);
    }
    vec_free(&l.workers);
    map_free(&l.stand_ins);
    for (size_t kind = 0; kind < COUNT_OF(l.by_owner); kind++)
        map_free(&l.by_owner[kind]);
}

static const char *claim_stem_of(struct kube *kube, const struct scalable_workload *scalable,
                                 int64_t serial)
{
    return atom_format(kube->atoms, "%s-%" PRId64, strchr(scalable->name, '/') + 1,
                       scalable->replicas + serial);
}

static bool may_have_own_claims(const struct pod *pod)
{
    return pod->object.owner_kind == KIND_STATEFUL_SET || pod->object.owner_type;
}

/* Returns the name of the claim that a new replica has for one of the sample's volumes, or NULL if
 * all replicas share the volume. The claims that a StatefulSet or an operator makes for each pod
 * are recognized by their names, which have the pod's name in them. */
static const char *own_claim_name(struct kube *kube, const struct pod *sample,
                                  const struct pod_volume *volume, const char *stem)
{
    if (!volume->claim)
        return volume->ephemeral ? atom_format(kube->atoms, "%s-%s", stem, volume->name) : NULL;
    if (!may_have_own_claims(sample))
        return NULL;
    const char *claim = atom_format(kube->atoms, "-%s-", volume->claim),
               *name = atom_format(kube->atoms, "-%s-", object_name(&sample->object)), *last = NULL;
    for (const char *at = claim; (at = strstr(at, name)); at++)
        last = at;
    return last ? atom_format(kube->atoms, "%.*s%s%s", (int)(last - claim), volume->claim, stem,
                              volume->claim + (last - claim) + strlen(object_name(&sample->object)))
                : NULL;
}

/* Gives a new replica its own claims, modelled on the sample's. */
static void give_own_claims(struct kube *kube, struct pod *pod,
                            const struct scalable_workload *scalable, int64_t serial)
{
    struct atoms *atoms = kube->atoms;
    pod->origin.claim_stem = claim_stem_of(kube, scalable, serial);
    if (may_have_own_claims(pod)) {
        struct pod_spec spec = *pod->spec;
        size_t begin = list_begin(atoms);
        EACH (i, spec.volumes) {
            struct pod_volume volume = *spec.volumes[i];
            const struct claim *old = pod_volume_claim(kube, pod, i);
            const char *own =
                volume.claim ? own_claim_name(kube, pod, &volume, pod->origin.claim_stem) : NULL;
            volume.claim = own ? own : volume.claim;
            if (own && old)
                expand_claim(kube, pod, own, old->spec);
            list_add(atoms, pod_volume_make(atoms, &volume));
        }
        spec.volumes = list_end(atoms, begin);
        pod->spec = pod_spec_make(atoms, &spec);
    }
    expand_claims(kube, pod);
}

/* An operator may make a ResourceClaim for each pod, which the pod owns or is named in. A new
 * replica gets one like it, from a made-up template. Returns why a quota refuses that claim, or
 * NULL. */
static const char *give_own_device_claims(struct kube *kube, struct pod *pod)
{
    struct pod_spec spec = *pod->spec;
    const char *namespace = pod->object.namespace, *refusal = NULL;
    EACH (i, pod->spec->device_claims) {
        const struct pod_claim *entry = pod->spec->device_claims[i];
        const struct resource_claim *claim =
            entry->claim ? store_get(&kube->store, KIND_RESOURCE_CLAIM,
                                     kube_key(kube, namespace, entry->claim))
                         : NULL;
        if (!claim || (claim->base.object.owner != pod->object.key &&
                       !strstr(entry->claim, object_name(&pod->object))))
            continue;
        const char *name = atom_format(kube->atoms, "like %s", entry->claim),
                   *key = kube_key(kube, namespace, name);
        if (!store_get(&kube->store, KIND_RESOURCE_CLAIM_TEMPLATE, key))
            kube_sim_add_claim(kube, claim, KIND_RESOURCE_CLAIM_TEMPLATE, key);
        spec.device_claims =
            list_with_item(kube->atoms, spec.device_claims, i,
                           ATOM(kube->atoms, struct pod_claim, entry->name, NULL, name));
        refusal = refusal ? refusal : quota_admit_devices(kube, claim);
    }
    pod->spec = pod_spec_make(kube->atoms, &spec);
    return refusal;
}

static bool place_without_evicting(struct kube_sim *ks, const struct pod *pod)
{
    struct cluster *cluster = ks->kube->cluster;
    node_id node;
    if (!pod_needs_queue_tree(ks->kube, pod)) {
        must_succeed(choose_node(cluster, pod->engine.task, &node));
        return node != NO_NODE && task_assign(cluster, pod->engine.task, node) == STOW_OK;
    }
    if (!pending_contains(&ks->kube->queue_tree, pod->engine.task))
        must_succeed(pending_add(&ks->kube->queue_tree, pod->engine.task, false));
    struct transaction transaction = transaction_begin(cluster);
    bool is_placed = scheduling_cycle_dry_run(&ks->attempt, pod->engine.task, false) == STOW_OK &&
                     !ks->attempt.obstacle.kind && pod_node_id(ks->kube, pod) != NO_NODE;
    transaction_end(cluster, transaction, is_placed ? STOW_OK : STOW_ENOENT);
    return is_placed;
}

/* Moves a copy of a LeaderWorkerSet's pod into a new group, if that needs a domain of its own. */
static void join_new_group(struct kube *kube, struct pod *pod, struct exclusive_member member,
                           int64_t serial)
{
    static const char *const keys[] = {LWS_GROUP_KEY, LWS_SUBGROUP_KEY};
    struct atoms *atoms = kube->atoms;
    if (!member.group_topology && !member.subgroup_topology)
        return;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *old = kube_label(pod->labels, keys[i]);
        if (old)
            pod->labels = labels_with_value(kube, pod->labels, keys[i],
                                            atom_format(atoms, "%s+%" PRId64, old, serial));
    }
    const struct pod_spec *plain = exclusive_remove_from_member(
        atoms, pod->spec, member.is_leader ? NULL : member.group_topology);
    pod->spec = pod_spec_merge_label_keys(atoms, exclusive_add_to_member(atoms, plain, member),
                                          pod->labels);
}

static task_id add_copy(struct kube_sim *ks, const struct scalable_workload *scalable,
                        const struct pod *sample, int64_t serial, struct refusal *why_not)
{
    struct kube *kube = ks->kube;
    struct run_state *state = &ks->run.state;
    const char *refusal;
    struct pod *pod = kube_sim_next_pod(ks, sample, &refusal);
    if (!refusal && pod->spec->device_claims && pod->object.owner_kind == KIND_OTHER)
        refusal = give_own_device_claims(kube, pod);
    if (refusal) {
        *why_not = message_not_created(kube, refusal);
        return NO_TASK;
    }
    const struct replica_model *model = scalable->frontend_data;
    if (model->kind == KIND_LEADER_WORKER_SET)
        join_new_group(kube, pod, exclusive_member_of(sample, model->sample), serial);
    if (pod->spec->volumes)
        give_own_claims(kube, pod, scalable, serial);
    if (!kube_sim_check(ks, replacement_translate(state, sample, pod, ks->sim.err)))
        return NO_TASK;
    struct task_def def = kube_task_def(kube, pod);
    kube_add_task(kube, pod, &def);
    attachments_add(&state->attachments, kube, pod);
    bool is_placed = place_without_evicting(ks, pod) ||
                     (autoscaling_add_for_pod(state, pod) && place_without_evicting(ks, pod));
    if (!serial) {
        doubts_note(kube, pod, is_placed);
        replacement_note_doubts(state, pod);
        if (ks->run.kueue && kueue_governs(kube, pod))
            kube_doubt(kube, ASSUME_ADD_ONS, scalable->name,
                       atom_text(kube->atoms, "needs quota from Kueue for more replicas, which "
                                              "stowplan checks only for a proposal"));
        attachments_note_doubts(&state->attachments, kube, pod);
    }
    const char *start_error = is_placed ? run_state_why_cannot_start(state, pod) : NULL;
    if (start_error) {
        *why_not = message_not_started(kube, start_error);
        return NO_TASK;
    }
    if (is_placed)
        return pod->engine.task;
    struct explanation explanation =
        pod_needs_queue_tree(kube, pod) ? explain_wait(kube, pod) : (struct explanation){0};
    map_free(&explanation.fitting);
    *why_not =
        explanation.refusal.message ? explanation.refusal : message_unschedulable(kube, pod, true);
    const struct no_growth *growth = autoscaling_explain(state, pod, NULL);
    no_growth_note_doubt(&ks->sim, growth, scalable->name);
    *why_not = no_growth_add_hints(&ks->sim, growth, *why_not);
    return NO_TASK;
}

static task_id add_replica(struct simulation *sim, const struct scalable_workload *scalable,
                           int64_t serial, struct refusal *why_not)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    const struct replica_model *model = scalable->frontend_data;
    if (!model->sample) {
        *why_not = (struct refusal){
            atom_text(kube->atoms, "the input has neither a pod nor a template of this workload")};
        kube_doubt_unassumable(kube, scalable->name, why_not->message);
        return NO_TASK;
    }
    const char *refusal = model->refusal;
    if (!refusal && !serial && model->kind == KIND_STATEFUL_SET) {
        struct pod next = *model->sample;
        next.object.key = atom_format(kube->atoms, "%s-%d", scalable->name, INT32_MAX);
        refusal = replacement_why_not_created(&ks->run.state, &next);
    }
    if (refusal) {
        *why_not = message_not_created(kube, refusal);
        return NO_TASK;
    }
    task_id leader = add_copy(ks, scalable, model->sample, serial, why_not);
    for (size_t i = 0; leader != NO_TASK && i < model->group_size; i++)
        leader =
            add_copy(ks, scalable, model->group[i], serial, why_not) == NO_TASK ? NO_TASK : leader;
    return leader;
}

/* Returns the key of a new replica's own claim for a volume, or NULL. */
static const char *own_claim_key(struct kube *kube, const struct pod *sample,
                                 const struct pod_volume *volume, const char *stem)
{
    const char *name = own_claim_name(kube, sample, volume, stem);
    return name ? kube_key(kube, sample->object.namespace, name) : NULL;
}

/* Returns whether each of a new replica's volumes would get a claim that the dump knows nothing
 * of. */
static bool gets_new_claims(struct kube *kube, const struct scalable_workload *scalable,
                            LIST(struct pod_volume) volumes, int64_t serial)
{
    const struct replica_model *model = scalable->frontend_data;
    const char *stem = claim_stem_of(kube, scalable, serial);
    EACH (i, volumes) {
        const char *key = own_claim_key(kube, model->sample, volumes[i], stem);
        if (!key || store_get(&kube->store, KIND_CLAIM, key) ||
            map_get(&kube->index->reserved_volumes, key))
            return false;
    }
    return true;
}

/* Returns whether nothing depends on the names of the first replica's claims. Something does if a
 * volume is made before its pod is placed, if the claim admits only one pod, or if a quota counts
 * claims. */
static bool claims_are_alike(struct kube *kube, const struct scalable_workload *scalable,
                             LIST(struct pod_volume) volumes)
{
    const struct pod *sample = ((const struct replica_model *)scalable->frontend_data)->sample;
    EACH (i, volumes) {
        const struct claim *claim =
            store_get(&kube->store, KIND_CLAIM,
                      own_claim_key(kube, sample, volumes[i], claim_stem_of(kube, scalable, 0)));
        const struct storage_class *class = claim ? storage_class_of(kube, claim) : NULL;
        if (!class || !class->waits_for_consumer || claim->spec->access_modes & READ_WRITE_ONCE_POD)
            return false;
    }
    return !volumes || !quota_exists_in(kube, sample->object.namespace);
}

/* Returns whether more than nodes and their holds may decide where a pod goes. Outside all queues,
 * that is room that a gang keeps without having nodes, or holds that change with each attempt. */
static bool may_meet_queue_limit(const struct kube *kube, const struct pod *pod)
{
    const struct queue_tree *tree = &kube->queue_tree;
    return pod_needs_queue_tree(kube, pod) &&
           (pod->batch.role || (tree->policy.emulation && tree->policy.emulation->prepare) ||
            (tree->holding.count && !tree->default_job.def.uses_kube_scheduler));
}

static bool may_fail_to_start(struct simulation *sim, task_id replica)
{
    struct kube_sim *ks = kube_sim_of(sim);
    return run_state_may_fail_to_start(&ks->run.state, kube_pod_of_task(ks->kube, replica));
}

/* The engine's arithmetic holds for replicas that are single pods outside all queues, that start on
 * any node, and that differ only in the names of new claims. */
static int64_t count_replicas(struct simulation *sim, const struct scalable_workload *scalable,
                              int64_t most)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    const struct replica_model *model = scalable->frontend_data;
    if (!model->sample || model->refusal || model->kind == KIND_LEADER_WORKER_SET)
        return COUNT_UNKNOWN;
    LIST(struct pod_volume) volumes =
        replacement_admit(&ks->run.state, model->sample)->spec->volumes;
    if (volumes && !gets_new_claims(kube, scalable, volumes, 0))
        return COUNT_UNKNOWN;
    struct refusal unused;
    task_id first = add_replica(sim, scalable, 0, &unused);
    const struct pod *pod = first == NO_TASK ? NULL : kube_pod_of_task(kube, first);
    if (!pod || may_meet_queue_limit(kube, pod) || may_fail_to_start(sim, first) ||
        !claims_are_alike(kube, scalable, volumes))
        return COUNT_UNKNOWN;
    int64_t count = copies_count(kube->cluster, first, most, true);
    for (int64_t serial = 1; volumes && serial <= count && serial < most; serial++)
        if (!gets_new_claims(kube, scalable, volumes, serial))
            return COUNT_UNKNOWN;
    bool has_quota = quota_exists_in(kube, pod->object.namespace);
    for (int64_t serial = 1; has_quota && serial < count; serial++)
        if (quota_admit_pod(kube, pod))
            return serial;
    return count;
}

const struct replica_ops kube_replica_ops = {
    .list_workloads = list_workloads,
    .add_replica = add_replica,
    .count_replicas = count_replicas,
    .may_fail_to_start = may_fail_to_start,
};
