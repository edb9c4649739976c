/* Implements dumped_jobs.h. */
#include "kube/kueue/dumped_jobs.h"

#include "kube/kueue/pod_owners.h"
#include "kube/kueue/queues.h"
#include "kube/kueue/usage.h"
#include "kube/objects/kinds.h"
#include "kube/translate/tasks.h"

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

LIST(char) dumped_jobs_other_gates(struct atoms *atoms, LIST(char) gates)
{
    size_t begin = list_begin(atoms);
    EACH (i, gates)
        if (!text_is_one_of(gates[i], KUEUE_PREFIX "admission " KUEUE_PREFIX "topology"))
            list_add(atoms, gates[i]);
    return list_end(atoms, begin);
}

/* Notes what an admitted set's usage shows of Kueue's configuration. LimitRanges and overhead can
 * explain more usage of the built-in resources, unless some other resource has been replaced. */
static void note_configuration(struct kueue *kueue, const struct kueue_pod_set *set)
{
    struct kube *kube = kueue->kube;
    quantities requests = pod_spec_total(kube->atoms, set->spec, false, NULL);
    bool leaves_some_out = false;
    EACH (i, requests) {
        const char *name = requests[i]->name;
        if (!quantity_millis(requests[i]) || labels_value(set->flavors, name))
            continue;
        leaves_some_out = true;
        if (!list_has(kueue->uncounted, name))
            kueue->uncounted =
                list_join(kube->atoms, kueue->uncounted, list_of_one(kube->atoms, name));
    }
    EACH (i, set->spec->device_claims ? NULL : set->usage) {
        const char *name = set->usage[i]->name;
        if ((strchr(name, '/') || (leaves_some_out && name != kube->names.pods)) &&
            quantity_millis(set->usage[i]) >
                quantity_millis(quantities_find(requests, name)) * set->admitted_count)
            kueue->doubt = queues_not_modelled(
                kube, atom_format(kube->atoms, "a configuration that derives %s", name));
    }
}

/* Notes a doubt if the proposal makes Kueue evict an admitted job. */
static void note_drained_queue(struct kube *kube, const struct kueue_job *job)
{
    const struct kueue_local_queue *local =
        store_get(&kube->store, KIND_KUEUE_LOCAL_QUEUE,
                  kube_key(kube, job->namespace, job->local_queue ? job->local_queue : ""));
    const struct object *drained =
        local && text_is(local->stop_policy, "HoldAndDrain") ? &local->object
        : job->queue && text_is(job->queue->def->stop_policy, "HoldAndDrain")
            ? &job->queue->def->object
            : NULL;
    if (drained && drained->proposed && !job->workload->is_evicted)
        kube_doubt(kube, ASSUME_ADD_ONS, kube_describe(kube, drained),
                   atom_text(kube->atoms, "has the stopPolicy HoldAndDrain, so Kueue evicts its "
                                          "running jobs, which stowplan does not model"));
}

static struct kueue_job *add_job(struct kueue *kueue, const struct kueue_workload *workload)
{
    struct kube *kube = kueue->kube;
    const struct object *object = &workload->object;
    struct kueue_job *job = kueue_add_job(
        kueue, (struct kueue_job){object->owner ? object->owner : object->key, object->namespace,
                                  workload, workload->queue, .priority = workload->priority,
                                  .queued_at = workload->queued_at,
                                  .replaces_each_pod = list_count(workload->pods) == 1});
    if (workload->unmodelled)
        job->fixed_doubt = queues_not_modelled(kube, workload->unmodelled);
    EACH (i, workload->pod_sets) {
        const struct kueue_pod_set *set = workload->pod_sets[i];
        if (set->spec && set->admitted_count && set->flavors)
            note_configuration(kueue, set);
        if (!set->spec || (set->min_count && list_count(workload->pod_sets) > 1))
            job->fixed_doubt = queues_not_modelled(kube, "the pod sets of its Workload");
        if (set->spec && kueue_pod_set_size(set))
            must_push(&job->sets,
                      (struct kueue_set){
                          set->name, .template = set->spec, set->topology, kueue_pod_set_size(set),
                          set->min_count < kueue_pod_set_size(set) ? set->min_count : 0});
    }
    queues_route(kueue, job);
    if (!workload->is_active)
        job->fixed_refusal = atom_text(kube->atoms, "its Workload is deactivated");
    if (workload->cluster_queue) {
        job->queue = map_get(&kueue->queue_by_name, workload->cluster_queue);
        note_drained_queue(kube, job);
    }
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

/* Marks the running pods whose replacements are more than copies of them. */
static void check_running_pods(struct kueue *kueue, struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    int64_t missing = 0;
    bool has_domains = false;
    EACH (i, job->workload->pod_sets) {
        const struct kueue_pod_set *set = job->workload->pod_sets[i];
        missing += set->admitted_count < kueue_pod_set_size(set) ? set->admitted_count
                                                                 : kueue_pod_set_size(set);
        has_domains |= set->has_domains;
    }
    const char *doubt = has_domains           ? DOUBT_OF_LOST_DOMAIN
                        : job->workload->pods ? DOUBT_OF_NEW_WORKLOAD
                                              : NULL;
    bool lacks_nodes = false;
    EACH_OF (struct pod *, pod, job->running.at, job->running.count) {
        lacks_nodes |= !(*pod)->node;
        must_have_memory(map_put(&kueue->job_by_pod, (*pod)->object.key, job));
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
        else if (!workload->is_finished &&
                 (workload->cluster_queue || dumped_jobs_is_live(workload))) {
            struct kueue_job *job = add_job(kueue, workload);
            pod_owners_index(kube, &by_owner, workload, job);
            must_have_memory(map_put(&by_key, workload->object.key, job));
        }
    }
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        struct kueue_job *job = pod->finished || !by_key.count ? NULL
                                : pod->origin.suspended_workload
                                    ? map_get(&by_key, pod->origin.suspended_workload)
                                    : pod_owners_find(kube, &by_owner, pod);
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
            if (kueue_pod_set_size(set) < set->admitted_count)
                amount = amount / set->admitted_count * kueue_pod_set_size(set);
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
