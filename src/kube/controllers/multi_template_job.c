/* Creates the pods and PodGroups of a Volcano Job or a LeaderWorkerSet, with the names and labels
 * that their controllers give them. A Job has one replica, whose parts are its tasks. Each replica
 * of a LeaderWorkerSet has two parts, the leader and the workers. */
#include "kube/controllers/multi_template_job.h"

#include "kube/controllers/exclusive_topology.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/ownership.h"
#include "kube/objects/annotations.h"
#include "kube/objects/network_topology.h"
#include "kube/translate/batch_hooks.h"

#include <inttypes.h>

#define JOB_NAME "volcano.sh/job-name"

struct builder {
    struct kube *kube;
    const struct multi_template_job *multi_template;
    struct workload_change *change;
    const char *name;
    /* The workload is a Volcano Job, and not a LeaderWorkerSet. */
    bool is_job;
    struct map wanted; /* the set of the keys of the pods that it should have */
    /* The keys of a replica's group and subgroups: a made-up key -> the one that its pods have. */
    struct map real_keys;
};

int64_t multi_template_job_size(const struct multi_template_job *multi_template)
{
    int64_t pods = 0;
    EACH (i, multi_template->parts)
        pods += multi_template->parts[i]->replicas;
    return pods * multi_template->replicas;
}

static const char *number_text(struct builder *b, int64_t number)
{
    return atom_format(b->kube->atoms, "%" PRId64, number);
}

/* Returns the key of a pod. `index` counts within the part, and a LeaderWorkerSet's leader is part
 * 0. */
static const char *pod_key(struct builder *b, int64_t replica, size_t part, int64_t index)
{
    struct atoms *atoms = b->kube->atoms;
    const char *base = b->multi_template->object.key;
    if (b->is_job)
        return atom_format(atoms, "%s-%s-%" PRId64, base, b->multi_template->parts[part]->name,
                           index);
    return part ? atom_format(atoms, "%s-%" PRId64 "-%" PRId64, base, replica, index + 1)
                : atom_format(atoms, "%s-%" PRId64, base, replica);
}

/* Returns the subgroup of a LeaderWorkerSet's pod, or -1. This follows getSubGroupIndex(). */
static int64_t subgroup_of(const struct builder *b, size_t part, int64_t index)
{
    const struct multi_template_job *set = b->multi_template;
    if (!set->subgroup_size || !part)
        return !set->subgroup_size || set->subgroups_omit_leader ? -1 : 0;
    bool is_leader_extra = (set->parts[1]->replicas + 1) % set->subgroup_size;
    return (index + !is_leader_extra) / set->subgroup_size;
}

/* Adds the label that identifies a group or a subgroup. Its real value is a hash, so `made_up`
 * stands for it unless some pod of the dump has shown it. */
static label_list with_key(struct builder *b, label_list labels, const char *label,
                           const char *made_up, const struct pod *existing)
{
    struct map_slot *real = must_slot(&b->real_keys, made_up);
    if (existing && kube_label(existing->labels, label))
        real->constant = kube_label(existing->labels, label);
    return labels_with_value(b->kube, labels, label, real->constant ? real->constant : made_up);
}

static label_list pod_labels(struct builder *b, int64_t replica, size_t part, int64_t index)
{
    struct kube *kube = b->kube;
    const struct multi_template_part *of = b->multi_template->parts[part];
    if (b->is_job) {
        label_list labels = labels_with_value(kube, of->labels, JOB_NAME, b->name);
        labels = labels_with_value(kube, labels, VOLCANO_ROLE, of->name);
        if (of->partitions)
            labels = labels_with_value(kube, labels, VOLCANO_PARTITION,
                                       number_text(b, index / of->partitions->size));
        return labels_with_value(kube, labels, "volcano.sh/task-index", number_text(b, index));
    }
    label_list labels = labels_with_value(kube, of->labels, LWS_LABEL("name"), b->name);
    labels = labels_with_value(kube, labels, LWS_LABEL("group-index"), number_text(b, replica));
    const struct pod *existing =
        store_get(&kube->store, KIND_POD, pod_key(b, replica, part, index));
    const char *leader = pod_key(b, replica, 0, 0);
    int64_t subgroup = subgroup_of(b, part, index);
    labels = with_key(b, labels, LWS_GROUP_KEY, leader, existing);
    if (subgroup >= 0) {
        labels =
            labels_with_value(kube, labels, LWS_LABEL("subgroup-index"), number_text(b, subgroup));
        labels = with_key(b, labels, LWS_SUBGROUP_KEY,
                          atom_format(kube->atoms, "%s/%" PRId64, leader, subgroup), existing);
    }
    return labels_with_value(kube, labels, LWS_LABEL("worker-index"),
                             number_text(b, part ? index + 1 : 0));
}

static bool is_a_gang(const struct builder *b)
{
    return b->is_job || b->kube->controllers.leader_worker_sets_are_gangs ||
           text_is(b->multi_template->parts[0]->spec->scheduler, "volcano");
}

/* Adds one replica's PodGroup to the store, and returns its name. If the replica's pods exist
 * already, the name comes from their annotation. */
static const char *put_group(struct builder *b, int64_t replica)
{
    struct kube *kube = b->kube;
    const struct multi_template_job *multi_template = b->multi_template;
    const char *name = NULL, *queue = kube_label(multi_template->object.annotations, VOLCANO_QUEUE);
    size_t begin = list_begin(kube->atoms);
    EACH (i, multi_template->parts) {
        const struct multi_template_part *part = multi_template->parts[i];
        const struct pod *first = store_get(&kube->store, KIND_POD, pod_key(b, replica, i, 0));
        name = name || !first ? name : kube_label(first->object.annotations, GROUP_NAME);
        queue = queue ? queue : kube_label(part->annotations, VOLCANO_QUEUE);
        if (b->is_job)
            list_add(kube->atoms,
                     ATOM(kube->atoms, struct role_minimum, part->name, part->min_members));
    }
    if (!name)
        name = b->is_job ? b->name : atom_format(kube->atoms, "%s-%" PRId64, b->name, replica);
    struct pod_group *group = must_array(1, struct pod_group);
    *group = (struct pod_group){
        multi_template->object, multi_template->queue ? multi_template->queue : queue,
        multi_template->priority_class, .roles = list_end(kube->atoms, begin),
        .min_members = multi_template->min_members};
    group->topology = multi_template->topology;
    EACH (i, multi_template->parts)
        if (multi_template->parts[i]->partitions)
            list_add(kube->atoms, multi_template->parts[i]->partitions);
    group->subgroups = list_end(kube->atoms, begin);
    group->object.kind = KIND_VOLCANO_GROUP;
    group->object.key = kube_key(kube, multi_template->object.namespace, name);
    store_put(&kube->store, &group->object);
    batch_hooks_object_changed(kube, KIND_VOLCANO_GROUP, group->object.key);
    return name;
}

/* Returns whether a pod was made from this spec, apart from the terms of exclusive topologies. */
static bool is_made_from(struct builder *b, const struct pod *existing, const struct pod_spec *spec)
{
    struct atoms *atoms = b->kube->atoms;
    const char *topology = b->multi_template->exclusive_topology;
    if (!topology && !b->multi_template->subgroup_topology)
        return pod_looks_like(b->kube, existing, spec, NULL);
    struct pod plain = *existing;
    plain.spec = exclusive_remove_from_member(atoms, existing->spec, topology);
    spec = pod_spec_merge_label_keys(atoms, spec, existing->labels);
    return list_count(existing->spec->terms) + pod_spec_follows_leader(spec) ==
               list_count(spec->terms) &&
           pod_looks_like(b->kube, &plain, exclusive_remove_from_member(atoms, spec, topology),
                          NULL);
}

/* Keeps the existing pod with this key if it matches the spec, and otherwise adds a new pod. */
static void want_pod(struct builder *b, const char *key, const struct pod_spec *spec,
                     label_list labels, label_list annotations)
{
    struct kube *kube = b->kube;
    struct pod *existing = store_get(&kube->store, KIND_POD, key);
    bool is_live = existing && !existing->finished && !existing->object.terminating;
    must_have_memory(map_put(&b->wanted, key, key));
    if (existing && existing->finished && !existing->has_failed && b->is_job)
        return;
    if (is_live && is_made_from(b, existing, spec)) {
        must_push(&b->change->kept, existing);
        return;
    }
    if (is_live) {
        must_push(&b->change->surplus, existing);
        kube_doubt_unassumable(kube, kube_describe(kube, &b->multi_template->object),
                               atom_text(kube->atoms,
                                         "changes the template of pods that exist, and "
                                         "stowplan does not model its rollout"));
    }
    struct pod *pod = expand_named(kube, &b->multi_template->object, key, spec, labels);
    pod->object.annotations = annotations;
    must_push(&b->change->new_pods, pod);
}

static void add_replica(struct builder *b, int64_t replica)
{
    struct kube *kube = b->kube;
    const char *group = is_a_gang(b) ? put_group(b, replica) : NULL;
    /* A missing pod may come before the one that shows its subgroup's key. */
    for (int64_t i = 0;
         b->multi_template->subgroup_size && i < b->multi_template->parts[1]->replicas; i++)
        pod_labels(b, replica, 1, i);
    EACH (i, b->multi_template->parts) {
        const struct multi_template_part *part = b->multi_template->parts[i];
        struct exclusive_member member = {
            b->multi_template->exclusive_topology,
            subgroup_of(b, i, 0) < 0 ? NULL : b->multi_template->subgroup_topology, !i};
        struct admission_result admitted =
            admission_admit_pod(kube, exclusive_add_to_member(kube->atoms, part->spec, member),
                                pod_labels(b, replica, i, 0), &b->multi_template->object);
        label_list annotations = part->annotations;
        annotations = group ? labels_with_value(kube, annotations, GROUP_NAME, group) : annotations;
        if (b->is_job)
            annotations = labels_with_value(kube, annotations, VOLCANO_ROLE, part->name);
        if (admitted.refusal && part->replicas)
            b->change->refusal = admitted.refusal;
        for (int64_t index = 0; index < part->replicas; index++)
            want_pod(b, pod_key(b, replica, i, index), admitted.spec,
                     pod_labels(b, replica, i, index), annotations);
    }
}

void multi_template_job_reconcile(struct kube *kube,
                                  const struct multi_template_job *multi_template,
                                  struct workload_change *change)
{
    struct builder b = {kube, multi_template, change,
                        atom_text(kube->atoms, object_name(&multi_template->object)),
                        multi_template->object.kind == KIND_VOLCANO_JOB};
    for (int64_t replica = 0; replica < multi_template->replicas; replica++)
        add_replica(&b, replica);
    const char *label = atom_text(kube->atoms, b.is_job ? JOB_NAME : LWS_LABEL("name"));
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == multi_template->object.namespace && !pod->finished &&
            !pod->object.terminating && labels_value(pod->labels, label) == b.name &&
            !map_get(&b.wanted, pod->object.key))
            must_push(&change->surplus, pod);
    map_free(&b.wanted);
    map_free(&b.real_keys);
}
