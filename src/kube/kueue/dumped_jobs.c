/* Implements dumped_jobs.h, and kueue_prepare_dump(). */
#include "kube/kueue/dumped_jobs.h"

#include "kube/admission/admission.h"
#include "kube/admission/quota.h"
#include "kube/controllers/expand.h"
#include "kube/kueue/kueue.h"
#include "kube/kueue/queues.h"
#include "kube/kueue/usage.h"
#include "kube/objects/kinds.h"
#include "kube/translate/tasks.h"

#include <inttypes.h>

const struct pod_spec *dumped_jobs_doubt_spec(struct kube *kube, const struct pod_spec *spec,
                                              const char *doubt, const char *of_replacement)
{
    struct pod_spec draft = *spec;
    struct kueue_request request = spec->kueue ? *spec->kueue : (struct kueue_request){0};
    request.replacement_doubt = of_replacement ? atom_text(kube->atoms, of_replacement) : NULL;
    draft.kueue = ATOM_OF(kube->atoms, struct kueue_request, &request);
    draft.unmodelled_add_on = doubt;
    return pod_spec_make(kube->atoms, &draft);
}

static bool is_live(const struct kueue_workload *workload)
{
    return !workload->is_finished && workload->is_active && !workload->object.proposed;
}

static bool has_no_pods_yet(const struct kueue_workload *workload)
{
    return is_live(workload) && !workload->pods && !workload->object.terminating &&
           (!workload->cluster_queue || workload->awaits_checks);
}

static int64_t size_of(const struct kueue_pod_set *set)
{
    return set->count > set->reclaimable ? set->count - set->reclaimable : 0;
}

/* Adds the pods of one set, of the Workload or Job `from`. They take the owner of `like`. */
static void add_pods(struct kube *kube, const struct object *from, const struct object *like,
                     const char *stem, const struct kueue_pod_set *set)
{
    for (int64_t number = 0, added = 0; added < size_of(set); number++) {
        const char *key = atom_format(kube->atoms, "%s-%" PRId64, stem, number);
        if (store_get(&kube->store, KIND_POD, key))
            continue;
        struct pod *pod = must_new(struct pod);
        *pod = (struct pod){{key, like->namespace, like->owner, like->owner_type, set->annotations,
                             like->file, .created = like->created, .line = like->line,
                             .kind = KIND_POD, .owner_kind = like->owner_kind},
                            set->spec,
                            labels_with_value(kube, set->labels, KUEUE_PREFIX "podset", set->name),
                            .started = INT64_MAX,
                            .engine.task = NO_TASK,
                            .origin = {.stated_spec = set->spec, .suspended_workload = from->key},
                            .whatif.kueue_refusal =
                                atom_text(kube->atoms, "waits for Kueue to admit it")};
        store_put(&kube->store, &pod->object);
        must_push(&kube->build->pending, pod);
        added++;
    }
}

/* Returns false, and notes a doubt, if there would be too many pods. */
static bool may_add(struct kube *kube, const struct object *from, const struct kueue_pod_set *set)
{
    if (set->spec && (int64_t)kube->build->pending.count + size_of(set) <= MAX_PROPOSED_PODS)
        return true;
    kube_doubt(kube, ASSUME_ADD_ONS, kube_describe(kube, from),
               atom_text(kube->atoms, set->spec
                                          ? "waits for Kueue with too many pods to simulate"
                                          : "waits for Kueue, and its template cannot be read"));
    return false;
}

static void add_pods_of_workload(struct kube *kube, const struct kueue_workload *workload)
{
    const struct object *object = &workload->object;
    const char *stem = object->owner ? object->owner : object->key;
    EACH (i, workload->pod_sets) {
        const struct kueue_pod_set *set = workload->pod_sets[i];
        if (may_add(kube, object, set))
            add_pods(kube, object, object,
                     object->owner_kind == KIND_JOB
                         ? stem
                         : atom_format(kube->atoms, "%s-%s", stem, set->name),
                     set);
    }
}

static void add_pods_of_job(struct kube *kube, const struct workload *job)
{
    size_t first = kube->build->pending.count;
    struct object like = job->object;
    like.owner = like.key;
    like.owner_kind = KIND_JOB;
    like.owner_type = NULL;
    const struct kueue_pod_set set = {atom_text(kube->atoms, "main"), job->spec, job->labels,
                                      job->pod_annotations, .count = job->replicas};
    if (may_add(kube, &job->object, &set))
        add_pods(kube, &job->object, &like, like.key, &set);
    /* No job decides about these pods, so the doubt in their template stands. */
    bool is_accepted = notes_is_accepted(&kube->notes, ASSUME_ADD_ONS);
    for (size_t i = first; is_accepted && i < kube->build->pending.count; i++)
        kube->build->pending.at[i]->whatif.kueue_refusal = NULL;
}

/* Kueue writes a flavor's labels and tolerations into the Job, and the Workload has the template as
 * it was. A manifest that was saved from the cluster has Kueue's version. */
static void restore_template(struct kube *kube, struct workload *job,
                             const struct kueue_workload *workload)
{
    const struct kueue_pod_set *set = workload->pod_sets[0];
    if (!job->spec || !job->spec->kueue || job->spec->kueue->unmodelled)
        return;
    struct pod_spec spec = *set->spec;
    spec.kueue = job->spec->kueue;
    spec.unmodelled_add_on = job->spec->unmodelled_add_on;
    job->spec = pod_spec_make(kube->atoms, &spec);
    EACH_IN (i, &kube->proposal.objects) {
        const struct workload *proposed = (const void *)kube->proposal.objects.at[i];
        if (proposed->object.kind == KIND_JOB && proposed->object.key == job->object.key &&
            proposed->fingerprint == job->fingerprint)
            return;
    }
    job->fingerprint = (uint64_t)set->fingerprint;
}

/* Runs the API server's admission for the pods that were added, which depends on the variant. */
static void admit_added_pods(struct kube *kube)
{
    const struct pod *last = NULL;
    EACH_IN (i, &kube->build->pending) {
        struct pod *pod = kube->build->pending.at[i];
        if (!pod->origin.suspended_workload)
            continue;
        if (last && last->origin.stated_spec == pod->origin.stated_spec &&
            last->labels == pod->labels) {
            pod->spec = last->spec;
            continue;
        }
        struct admission_result admitted =
            admission_admit_pod(kube, pod->origin.stated_spec, pod->labels, &pod->object);
        struct pod_spec spec = *pod_spec_merge_label_keys(kube->atoms, admitted.spec, pod->labels);
        if (admitted.refusal)
            spec.unmodelled = atom_format(kube->atoms, "may not be created: %s", admitted.refusal);
        else if (quota_exists_in(kube, pod->object.namespace) && !spec.unmodelled)
            spec.unmodelled =
                atom_text(kube->atoms, "is not created yet, and stowplan does not "
                                       "check a suspended job against a ResourceQuota");
        if (spec.unmodelled != admitted.spec->unmodelled)
            spec.assumption = ASSUME_ADD_ONS;
        pod->spec = pod_spec_make(kube->atoms, &spec);
        last = pod;
    }
}

void kueue_prepare_dump(struct kube *kube)
{
    struct map has_workload = {0};
    bool has_added_pods = false, lists_pods = store_was_listed(&kube->store, KIND_POD);
    EACH_IN (i, &kube->build->pending)
        has_added_pods |= kube->build->pending.at[i]->origin.suspended_workload != NULL;
    EACH_OBJECT (struct kueue_workload, workload, &kube->store, KIND_KUEUE_WORKLOAD) {
        struct workload *job = workload->object.owner_kind == KIND_JOB
                                   ? store_get(&kube->store, KIND_JOB, workload->object.owner)
                                   : NULL;
        if (job)
            must_slot(&has_workload, job);
        if (job && is_live(workload) && workload->cluster_queue && workload->pod_sets &&
            workload->pod_sets[0]->spec && !kube->proposal.is_applied)
            restore_template(kube, job, workload);
        if (!has_added_pods && has_no_pods_yet(workload))
            add_pods_of_workload(kube, workload);
    }
    EACH_OBJECT (struct workload, job, &kube->store, KIND_JOB)
        if (!has_added_pods && job->is_paused && !job->is_finished && job->spec &&
            job->spec->kueue && job->spec->kueue->is_of_owner &&
            !map_find(&has_workload, MAP_KEY(job)))
            add_pods_of_job(kube, job);
    map_free(&has_workload);
    kube->store.kinds[KIND_POD].was_listed = lists_pods;
    admit_added_pods(kube);
}

/* Returns why Kueue's configuration must differ from its default, or NULL. */
static const char *why_configured(struct kube *kube, const struct kueue_pod_set *set)
{
    quantities requests = set->spec ? pod_spec_total(kube->atoms, set->spec, false, NULL) : NULL;
    EACH (i, set->admitted_count && set->flavors ? requests : NULL)
        if (quantity_millis(requests[i]) && !labels_value(set->flavors, requests[i]->name))
            return queues_not_modelled(
                kube, atom_format(kube->atoms, "a configuration that excludes or transforms %s",
                                  requests[i]->name));
    EACH (i, set->spec && !set->spec->device_claims ? set->usage : NULL)
        if (strchr(set->usage[i]->name, '/') && !quantities_find(requests, set->usage[i]->name))
            return queues_not_modelled(
                kube,
                atom_format(kube->atoms, "a configuration that derives %s", set->usage[i]->name));
    return NULL;
}

static struct kueue_job *add_job(struct kueue *kueue, const struct kueue_workload *workload)
{
    struct kube *kube = kueue->kube;
    const struct object *object = &workload->object;
    struct kueue_job *job = kueue_add_job(
        kueue, (struct kueue_job){object->owner ? object->owner : object->key, object->namespace,
                                  workload, workload->queue, .priority = workload->priority,
                                  .created = object->created,
                                  .replaces_each_pod = list_count(workload->pods) == 1});
    if (workload->unmodelled)
        job->fixed_doubt = queues_not_modelled(kube, workload->unmodelled);
    EACH (i, workload->pod_sets) {
        const struct kueue_pod_set *set = workload->pod_sets[i];
        const char *configured = why_configured(kube, set);
        kueue->doubt = configured ? configured : kueue->doubt;
        if (!set->spec || (set->min_count && list_count(workload->pod_sets) > 1))
            job->fixed_doubt = queues_not_modelled(kube, "the pod sets of its Workload");
        if (set->spec && size_of(set))
            must_push(&job->sets, (struct kueue_set){
                                      set->name, .template = set->spec, set->topology, size_of(set),
                                      set->min_count < size_of(set) ? set->min_count : 0});
    }
    queues_route(kueue, job);
    if (!workload->is_active)
        job->fixed_refusal = atom_text(kube->atoms, "its Workload is deactivated");
    if (workload->cluster_queue)
        job->queue = map_get(&kueue->queue_by_name, workload->cluster_queue);
    return job;
}

/* A pod names its set in a label, or in a group of plain pods it has the set's containers. */
static void add_waiting_pod(struct kueue_job *job, struct pod *pod)
{
    const char *name = kube_label(pod->labels, KUEUE_PREFIX "podset");
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
        if ((int64_t)set->pods.count < set->size &&
            (job->sets.count == 1 ||
             (name ? name == set->name : pod->spec->containers == set->template->containers))) {
            must_push(&set->pods, pod);
            return;
        }
    }
}

/* Looks for the pod's job under the pod itself, its controller, and that controller's owner. */
static struct kueue_job *job_of_pod(struct kube *kube, const struct map *by_owner,
                                    const struct pod *pod)
{
    const struct object *link = &pod->object;
    struct kueue_job *job =
        map_get(by_owner, kube_other_key(kube, kube_any_key(kube, KIND_POD), link->key));
    for (int depth = 0; !job && link && link->owner && depth < 2; depth++) {
        bool is_stored =
            link->owner_kind != KIND_OTHER && !kind_is_multi_template(link->owner_kind);
        job = map_get(by_owner,
                      is_stored
                          ? kube_other_key(kube, kube_any_key(kube, link->owner_kind), link->owner)
                          : link->owner);
        link = is_stored ? store_get(&kube->store, link->owner_kind, link->owner) : NULL;
    }
    return job;
}

static void index_job(struct kube *kube, struct map *by_owner, struct kueue_job *job)
{
    const struct object *object = &job->workload->object;
    EACH (i, job->workload->pods)
        must_have_memory(map_put(
            by_owner, kube_other_key(kube, kube_any_key(kube, KIND_POD), job->workload->pods[i]),
            job));
    if (object->owner && !job->workload->pods)
        must_have_memory(map_put(
            by_owner,
            object->owner_kind == KIND_OTHER
                ? object->owner
                : kube_other_key(kube, kube_any_key(kube, object->owner_kind), object->owner),
            job));
}

/* Marks the running pods whose replacements are more than copies of them. */
static void check_running_pods(struct kueue *kueue, struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    int64_t missing = 0;
    bool has_domains = false;
    EACH (i, job->workload->pod_sets) {
        const struct kueue_pod_set *set = job->workload->pod_sets[i];
        missing += set->admitted_count < size_of(set) ? set->admitted_count : size_of(set);
        has_domains |= set->has_domains;
    }
    const char *doubt = has_domains           ? DOUBT_OF_LOST_DOMAIN
                        : job->workload->pods ? DOUBT_OF_NEW_WORKLOAD
                                              : NULL;
    bool lacks_nodes = false;
    EACH_OF (struct pod *, pod, job->running.at, job->running.count) {
        lacks_nodes |= !(*pod)->node;
        (*pod)->spec =
            dumped_jobs_doubt_spec(kube, (*pod)->spec, (*pod)->spec->unmodelled_add_on, doubt);
    }
    missing -= (int64_t)job->running.count;
    const char *unseen =
        atom_format(kube->atoms, "pods of the admitted job %s that are not running", job->name);
    if (missing > 0 && !job->workload->is_evicted)
        job->fixed_doubt = queues_not_modelled(kube, unseen);
    if (has_domains && (missing > 0 || lacks_nodes))
        kueue->domain_doubt = queues_not_modelled(kube, unseen);
}

/* Without Workloads, the use of the queues is known only if nothing shows that there is any. */
static bool shows_unlisted_workloads(struct kueue *kueue)
{
    struct kube *kube = kueue->kube;
    if (store_was_listed(&kube->store, KIND_KUEUE_WORKLOAD))
        return false;
    EACH_OBJECT (struct kueue_queue, queue, &kube->store, KIND_KUEUE_CLUSTER_QUEUE)
        if (queue->has_workloads)
            return true;
    EACH_OBJECT (struct workload, job, &kube->store, KIND_JOB)
        if (!job->is_finished && job->spec && job->spec->kueue && job->spec->kueue->queue)
            return true;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        EACH (i, pod->finished ? NULL : pod->labels)
            if (text_begins(pod->labels[i]->key, KUEUE_PREFIX))
                return true;
    return false;
}

void dumped_jobs_add(struct kueue *kueue)
{
    struct kube *kube = kueue->kube;
    struct map by_owner = {0}, by_key = {0};
    if (shows_unlisted_workloads(kueue))
        kueue->doubt = queues_needs_objects(kube, "the Workloads that use the queues");
    EACH_OBJECT (struct kueue_workload, workload, &kube->store, KIND_KUEUE_WORKLOAD) {
        if (workload->object.proposed)
            kube_doubt(kube, ASSUME_ADD_ONS, kube_describe(kube, &workload->object),
                       atom_text(kube->atoms, "is made by hand, which stowplan does not model"));
        else if (!workload->is_finished && (workload->cluster_queue || is_live(workload))) {
            struct kueue_job *job = add_job(kueue, workload);
            index_job(kube, &by_owner, job);
            must_have_memory(map_put(&by_key, workload->object.key, job));
        }
    }
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        struct kueue_job *job = pod->finished || !by_key.count ? NULL
                                : pod->origin.suspended_workload
                                    ? map_get(&by_key, pod->origin.suspended_workload)
                                    : job_of_pod(kube, &by_owner, pod);
        if (job && kueue_job_was_admitted(job) && !job->workload->awaits_checks)
            must_push(&job->running, pod);
        else if (job && !pod->node && !pod->object.terminating)
            add_waiting_pod(job, pod);
    }
    EACH_IN (i, &kueue->jobs)
        if (kueue_job_was_admitted(kueue->jobs.at[i]))
            check_running_pods(kueue, kueue->jobs.at[i]);
    map_free(&by_owner);
    map_free(&by_key);
}

void dumped_jobs_restore_usage(struct kueue *kueue, struct kueue_job *job)
{
    bool has_domains = false;
    EACH (s, job->workload->pod_sets) {
        const struct kueue_pod_set *set = job->workload->pod_sets[s];
        has_domains |= set->has_domains;
        EACH (i, set->usage) {
            const char *resource = set->usage[i]->name,
                       *flavor = labels_value(set->flavors, resource);
            size_t column = flavor ? queues_column(kueue, flavor, resource) : NO_COLUMN;
            millis amount = quantity_millis(set->usage[i]);
            if (size_of(set) < set->admitted_count)
                amount = amount / set->admitted_count * size_of(set);
            if (column != NO_COLUMN)
                usage_entry(&job->uses, column)->amount += amount;
        }
    }
    EACH_OF (struct pod *, pod, job->running.at, has_domains ? job->running.count : 0) {
        node_id node = pod_node_id(kueue->kube, *pod);
        const struct amount *requests =
            node == NO_NODE ? NULL : task_spec(kueue->kube->cluster, (*pod)->engine.task)->requests;
        EACH_AMOUNT (i, requests)
            must_push(&job->node_uses, (struct kueue_node_use){node, requests[i]});
    }
}
