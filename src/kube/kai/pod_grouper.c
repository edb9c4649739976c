/* The pod grouper reads a pod's top owner, and has a plugin for each kind. Each pod of a Deployment
 * or a Job is a group of its own. Training jobs, JobSets and the replicas of a LeaderWorkerSet are
 * gangs. Any other owner's pods are one group with a minimum of 1. */
#include "kube/kai/pod_grouper.h"

#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/objects/pod_set.h"

#define REPLICA_TYPE "training.kubeflow.org/replica-type"
#define RAY_GROUP "ray.io/group"
#define REPLICATED_JOB "jobset.sigs.k8s.io/replicatedjob-name"

struct grouping {
    struct kai_state *kai;
    struct kube *kube;
    const struct pod *pod;
    label_list settings; /* of the top owner */
    const char *default_priority_class;
    struct kai_group group;
    struct kai_membership membership;
};

static const char *text_of(const struct grouping *g, const char *text)
{
    return atom_text(g->kube->atoms, text);
}

static void name_after(struct grouping *g, enum kind kind, const char *key)
{
    g->membership.kind = kind;
    g->membership.key = key;
}

static void add_subgroup(struct grouping *g, const char *name, int64_t min_members,
                         const struct kai_constraint *constraint)
{
    struct atoms *atoms = g->kube->atoms;
    g->group.subgroups =
        list_join(atoms, g->group.subgroups,
                  list_of_one(atoms, ATOM(atoms, struct kai_subgroup, text_of(g, name), NULL,
                                          constraint, min_members)));
}

/* Returns `fallback` unless the field is a count. The operator's row reports other values. */
static int64_t count_in(const struct doc *parent, const char *key, int64_t fallback)
{
    const struct doc *value = doc_get(parent, key);
    long long count;
    return value && value->type == DOC_NUMBER && text_to_integer(value->text, &count) &&
                   count >= 0 && count <= INT32_MAX
               ? count
               : fallback;
}

static void group_training_job(struct grouping *g, const char *kind, const struct doc *spec)
{
    const struct doc *roles = NULL;
    for (const struct doc *field = spec && spec->type == DOC_MAP ? spec->first : NULL; field;
         field = field->next)
        roles = field->type == DOC_MAP && text_ends(field->key, "ReplicaSpecs") ? field : roles;
    int64_t all = 0;
    for (const struct doc *role = roles ? roles->first : NULL; role; role = role->next)
        all += count_in(role, "replicas", 0);
    const struct doc *policy = doc_get(doc_get(spec, "runPolicy"), "schedulingPolicy");
    for (const struct doc *role = roles ? roles->first : NULL; role; role = role->next)
        if (!count_in(role, "replicas", 0) && !doc_get(policy, "minAvailable"))
            g->group.unmodelled = text_of(g, "a role that states no replicas");
    int64_t least = count_in(policy, "minAvailable",
                             count_in(doc_get(spec, "elasticPolicy"), "minReplicas", all));
    if (text_is(doc_text(spec, "launcherCreationPolicy"), "WaitForWorkersReady"))
        least -= count_in(doc_get(roles, "Launcher"), "replicas", 0);
    g->group.min_members = least;
    if (!text_is(kind, "PyTorchJob"))
        return;
    int64_t masters = count_in(doc_get(roles, "Master"), "replicas", 0);
    if (masters)
        add_subgroup(g, "master", masters, NULL);
    if (doc_get(roles, "Worker"))
        add_subgroup(g, "worker", least - masters, NULL);
    g->group.subgroup_label = text_of(g, REPLICA_TYPE);
}

static const struct kai_constraint *constraint_in(const struct grouping *g, label_list settings)
{
    return kai_constraint_make(g->kube->atoms, kube_label(settings, KAI_TOPOLOGY),
                               kube_label(settings, KAI_REQUIRED_LEVEL),
                               kube_label(settings, KAI_PREFERRED_LEVEL));
}

static label_list settings_of(const struct grouping *g, const struct doc *object)
{
    return read_kai_settings(&(struct reader){g->kube, g->kube->atoms}, object);
}

static void add_ray_group(struct grouping *g, const char *name, int64_t min_members,
                          const struct doc *spec)
{
    label_list settings = settings_of(g, doc_get(spec, "template"));
    bool has_level =
        kube_label(settings, KAI_REQUIRED_LEVEL) || kube_label(settings, KAI_PREFERRED_LEVEL);
    if (has_level && !kube_label(settings, KAI_TOPOLOGY))
        g->group.unmodelled = text_of(g, "a level without a Topology");
    add_subgroup(g, name, min_members, has_level ? constraint_in(g, settings) : NULL);
}

/* The head and each group of workers are a subgroup. */
static void group_ray_cluster(struct grouping *g, const struct doc *source)
{
    const struct doc *spec = doc_get(source, "spec"), *nested = doc_get(spec, "rayClusterSpec");
    nested = nested ? nested : doc_get(spec, "rayClusterConfig");
    spec = nested ? nested : spec;
    if (!kube_label(g->pod->labels, RAY_GROUP)) {
        name_after(g, KIND_POD, g->pod->object.key);
        g->group.unmodelled = text_of(g, "a submitter of Ray that is in no subgroup");
        return;
    }
    add_ray_group(g, "headgroup", 1, doc_get(spec, "headGroupSpec"));
    const struct doc *workers = doc_get(spec, "workerGroupSpecs");
    for (const struct doc *each = workers && workers->type == DOC_LIST ? workers->first : NULL;
         each; each = each->next) {
        int64_t replicas = count_in(each, "replicas", 0), least = count_in(each, "minReplicas", 0);
        if (least > replicas)
            g->group.unmodelled = text_of(g, "a group of Ray with fewer replicas than minReplicas");
        if (replicas && doc_text(each, "groupName"))
            add_ray_group(g, doc_text(each, "groupName"),
                          (int64_t)wide_min((wide)(least ? least : replicas) *
                                                count_in(each, "numOfHosts", 1),
                                            INT32_MAX),
                          each);
    }
    g->group.subgroup_label = text_of(g, RAY_GROUP);
    const char *class =
        doc_text(doc_get(doc_get(source, "metadata"), "labels"), "ray.io/priority-class-name");
    g->group.priority_class = class ? text_of(g, class) : NULL;
}

/* Counts the pods of the Jobs of a JobSet, or of one of its replicated jobs. */
static int64_t count_jobs_pods(struct grouping *g, const struct workload *job, const char *part)
{
    struct map_slot *slot = must_slot(&g->kai->pods_of_job_set, g->membership.key);
    for (size_t i = 0, count = slot->number ? 0 : g->kube->proposal.objects.count; i < count; i++) {
        const struct object *each = g->kube->proposal.objects.at[i];
        const struct workload *other = (const struct workload *)each;
        if (each->kind == KIND_JOB && have_same_operator_owner(each, &job->object) &&
            (!part || kube_label(other->labels, REPLICATED_JOB) == part))
            slot->number += other->replicas;
    }
    return slot->number;
}

/* JobSet's webhook makes AnyOrder the default. */
static void group_job_set(struct grouping *g, const struct workload *job, const struct doc *spec)
{
    const char *order = doc_text(doc_get(spec, "startupPolicy"), "startupPolicyOrder");
    const char *part = text_is(order, "InOrder") ? kube_label(job->labels, REPLICATED_JOB) : NULL;
    if (part)
        g->membership.key = atom_format(g->kube->atoms, "%s-%s", g->membership.key, part);
    g->group.min_members = count_jobs_pods(g, job, part);
    if (kube_label(job->pod_annotations, JOB_SET_EXCLUSIVE))
        g->group.unmodelled = text_of(g, "an exclusive topology");
}

static void group_custom_object(struct grouping *g, const struct workload *set)
{
    const struct doc *source = set->set->source, *spec = doc_get(source, "spec");
    const char *kind = doc_text(source, "kind");
    g->settings = settings_of(g, source);
    name_after(g, KIND_OTHER, set->object.owner);
    if (text_is_one_of(kind, "PyTorchJob TFJob XGBoostJob JAXJob MPIJob"))
        group_training_job(g, kind, spec);
    else if (text_is_one_of(kind, "JobSet TrainJob"))
        group_job_set(g, set, spec);
    else if (text_is_one_of(kind, "RayCluster RayJob RayService"))
        group_ray_cluster(g, source);
    else if (text_is(kind, "Service"))
        g->group.unmodelled = text_of(g, "the revisions of Knative");
}

static void group_multi_template_job(struct grouping *g, const struct multi_template_job *job)
{
    g->settings = job->kai_settings;
    name_after(g, job->object.kind, job->object.key);
    if (job->object.kind != KIND_LEADER_WORKER_SET)
        return;
    g->membership.key = kube_label(g->pod->labels, LWS_LABEL("group-key"));
    g->group.min_members = job->min_members;
    if (job->exclusive_topology || job->subgroup_topology)
        g->group.unmodelled = text_of(g, "an exclusive topology");
}

/* `controller` is NULL if the input lacks it. */
static void group_built_in(struct grouping *g, const struct workload *controller)
{
    const struct object *pod = &g->pod->object, *top = controller ? &controller->object : NULL;
    enum kind kind = top && top->owner ? top->owner_kind : pod->owner_kind;
    bool is_for_deployment =
        kind == KIND_DEPLOYMENT ||
        (!top && kind == KIND_REPLICA_SET && kube_label(g->pod->labels, "pod-template-hash"));
    if (top && top->owner_kind == KIND_DEPLOYMENT)
        controller = store_get(&g->kube->store, KIND_DEPLOYMENT, top->owner);
    g->settings = controller ? controller->kai_settings : NULL;
    if (is_for_deployment)
        g->default_priority_class = "inference";
    if (!is_for_deployment && kind != KIND_JOB)
        name_after(g, pod->owner_kind, pod->owner);
    if (kind == KIND_OTHER)
        g->group.unmodelled = text_of(g, "an owner that is not in the input");
}

static const char *setting(const struct grouping *g, const char *key)
{
    const char *of_owner = kube_label(g->settings, key);
    return of_owner ? of_owner : kube_label(g->pod->labels, key);
}

static const char *priority_class_of(const struct grouping *g)
{
    const struct store *store = &g->kube->store;
    const char *name = setting(g, KAI_PRIORITY_CLASS);
    name = name ? name : g->pod->spec->priority_class;
    return name && (store_get(store, KIND_PRIORITY_CLASS, name) ||
                    !store_was_listed(store, KIND_PRIORITY_CLASS))
               ? name
               : text_of(g, g->default_priority_class);
}

/* Fills in what the default plugin does for every kind. */
static void apply_settings(struct grouping *g)
{
    struct kai_group *group = &g->group;
    const char *queue = setting(g, KAI_QUEUE), *project = setting(g, KAI_PROJECT);
    group->queue = queue ? queue : project ? project : text_of(g, "default-queue");
    group->priority_class = group->priority_class ? group->priority_class : priority_class_of(g);
    group->preemptibility = setting(g, KAI_PREEMPTIBILITY);
    group->constraint = constraint_in(g, g->settings);
    if (kube_label(g->settings, KAI_UNMODELLED))
        group->unmodelled = kube_label(g->settings, KAI_UNMODELLED);
    if (setting(g, KAI_NODE_POOL))
        group->unmodelled = text_of(g, "a node pool");
    if (kube_label(g->settings, KAI_SEGMENT_LEVEL) ||
        kube_label(g->pod->object.annotations, KAI_SEGMENT_LEVEL))
        group->unmodelled = text_of(g, "segments that require a level");
}

static void run_plugin(struct grouping *g)
{
    const struct pod *pod = g->pod;
    const struct object *source = pod->origin.source;
    name_after(g, KIND_POD, pod->object.key);
    if (!pod->object.owner || (source && source->kind == KIND_POD))
        g->settings = pod->object.annotations;
    else if (source && source->is_pod_set)
        group_custom_object(g, (const struct workload *)source);
    else if (source && kind_is_multi_template(source->kind))
        group_multi_template_job(g, (const struct multi_template_job *)source);
    else
        group_built_in(g, source ? (const struct workload *)source : pod_controller(g->kube, pod));
    apply_settings(g);
}

/* Returns the PodGroup of the dumped pods that a new pod joins, or NULL. */
static const struct kai_pod_group *group_of_siblings(const struct grouping *g)
{
    const struct object *source = g->pod->origin.source;
    const struct map *known = &g->kai->group_of_owner;
    if (!source || g->membership.kind == KIND_POD)
        return NULL;
    const char *key = map_get(known, source->key);
    key = key ? key : map_get(known, g->membership.key);
    return store_get(&g->kube->store, KIND_KAI_GROUP, key);
}

struct kai_membership kai_membership_of(struct kai_state *kai, const struct pod *pod)
{
    struct kube *kube = kai->kube;
    const struct object *source = pod->origin.source;
    bool is_bare = !pod->object.owner || (source && source->kind == KIND_POD);
    /* The pod grouper overwrites the annotation of a new pod that has an owner. */
    const char *name =
        is_bare || !source ? kube_label(pod->object.annotations, KAI_GROUP_NAME) : NULL;
    const char *key = name ? kube_key(kube, pod->object.namespace, name) : NULL;
    const struct kai_pod_group *named = store_get(&kube->store, KIND_KAI_GROUP, key);
    if (named && !is_bare)
        must_have_memory(map_put(&kai->group_of_owner, pod->object.owner, key));
    if (named || (name && is_bare))
        return (struct kai_membership){KIND_KAI_GROUP, key, named ? named->spec : NULL,
                                       kube_label(pod->labels, KAI_SUBGROUP)};
    struct grouping g = {kai, kube, pod, .default_priority_class = "train", .group.min_members = 1};
    run_plugin(&g);
    if (name && pod->node && g.group.unmodelled && !setting(&g, KAI_QUEUE))
        kai->pod_without_queue = pod->object.key;
    const struct kai_pod_group *joined = group_of_siblings(&g);
    if (joined) {
        name_after(&g, KIND_KAI_GROUP, joined->object.key);
        g.group.queue = joined->spec->queue; /* the pod grouper never changes it */
    }
    g.membership.group = ATOM_OF(kube->atoms, struct kai_group, &g.group);
    if (g.group.subgroup_label)
        g.membership.subgroup = kube_label(pod->labels, g.group.subgroup_label);
    g.membership.is_update = source != NULL;
    return g.membership;
}
