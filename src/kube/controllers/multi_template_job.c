/* Creates the pods and PodGroups of a Volcano Job or a LeaderWorkerSet, with the names and labels
 * that their controllers give them. A Job has one replica, whose parts are its tasks. Each replica
 * of a LeaderWorkerSet has two parts, the leader and the workers. */
#include "kube/controllers/multi_template_job.h"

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
    labels = labels_with_value(kube, labels, LWS_LABEL("group-key"), pod_key(b, replica, 0, 0));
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
    if (is_live && pod_looks_like(kube, existing, spec, NULL)) {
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

/* Returns a part's spec under an exclusive topology. The webhook's SetExclusiveAffinities() gives
 * the leader its two terms. The workers are created once it is bound, with a selector for its
 * domain, which comes to the same as affinity to it. */
static const struct pod_spec *exclusive_spec(struct builder *b, size_t part)
{
    struct atoms *atoms = b->kube->atoms;
    struct pod_spec spec = *b->multi_template->parts[part]->spec;
    const char *topology = b->multi_template->exclusive_topology;
    LIST(char) key = list_of_one(atoms, atom_text(atoms, LWS_LABEL("group-key")));
    bool is_modelled = !is_a_gang(b);
    EACH (i, spec.terms)
        is_modelled &= spec.terms[i]->kind != TERM_REQUIRED_AFFINITY;
    if (!is_modelled) {
        spec.unmodelled = atom_text(atoms, "has an exclusive topology beside a gang or pod "
                                           "affinity, which stowplan does not model");
        return pod_spec_make(atoms, &spec);
    }
    const struct requirement *is_leader =
        require_value(atoms, atom_text(atoms, LWS_LABEL("worker-index")), number_text(b, 0));
    size_t begin = list_begin(atoms);
    list_add(atoms, ATOM(atoms, struct pod_term, part ? list_of_one(atoms, is_leader) : NULL,
                         .topology = topology, .label_keys = ATOM(atoms, struct label_keys, key),
                         .kind = TERM_REQUIRED_AFFINITY));
    list_add_all(atoms, spec.terms);
    if (!part)
        list_add(atoms, ATOM(atoms, struct pod_term,
                             list_of_one(atoms, require_test(atoms, key[0], TEST_ANY, NULL, NULL)),
                             .topology = topology,
                             .label_keys = ATOM(atoms, struct label_keys, .mismatch = key),
                             .kind = TERM_REQUIRED_ANTI_AFFINITY));
    spec.terms = list_end(atoms, begin);
    return pod_spec_make(atoms, &spec);
}

static void add_replica(struct builder *b, int64_t replica)
{
    struct kube *kube = b->kube;
    const char *group = is_a_gang(b) ? put_group(b, replica) : NULL;
    EACH (i, b->multi_template->parts) {
        const struct multi_template_part *part = b->multi_template->parts[i];
        struct admission_result admitted = admission_admit_pod(
            kube, b->multi_template->exclusive_topology ? exclusive_spec(b, i) : part->spec,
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
}
