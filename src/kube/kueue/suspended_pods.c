/* Implements kueue_prepare_dump(). The pods of a suspended job do not exist yet, so they are made
 * from its Workload, and added to the dump's pending pods. So are those of a job that has only just
 * been admitted.
 *
 * A Workload's template lacks what the job's operator adds. The Jobs of the dump supply that for a
 * Job and for a JobSet, which creates its Jobs even while it is suspended. */
#include "base/util/list_map.h"
#include "kube/admission/admission.h"
#include "kube/admission/quota.h"
#include "kube/controllers/exclusive_topology.h"
#include "kube/controllers/expand.h"
#include "kube/kueue/dumped_jobs.h"
#include "kube/kueue/flavors.h"
#include "kube/kueue/kueue.h"
#include "kube/kueue/pod_owners.h"
#include "kube/objects/kinds.h"
#include "kube/translate/tasks.h"

#include <inttypes.h>

#define REPLICATED_JOB "jobset.sigs.k8s.io/replicatedjob-name"

static bool has_no_pods_yet(const struct kueue_workload *workload, const struct map *unstarted)
{
    return dumped_jobs_is_live(workload) && !workload->pods && !workload->object.terminating &&
           (!workload->cluster_queue || workload->awaits_checks ||
            map_find(unstarted, MAP_KEY(workload)));
}

/* Gives a pod of an admitted set the labels and tolerations of the set's flavors. */
static void admit_pod(struct kube *kube, const struct kueue_pod_set *set, struct pod *pod)
{
    struct pod_spec spec = *pod->spec;
    EACH (i, set->flavors) {
        const struct kueue_flavor *flavor =
            store_get(&kube->store, KIND_KUEUE_FLAVOR, set->flavors[i]->value);
        if (flavor)
            flavor_add_to_spec(kube->atoms, flavor, &spec);
    }
    pod->spec = pod->origin.stated_spec = pod_spec_make(kube->atoms, &spec);
    pod->whatif.kueue_refusal = NULL;
}

/* Adds the pods of one set, of the Workload or Job `from`. They take the owner of `like`. */
static void add_pods(struct kube *kube, const struct object *from, const struct object *like,
                     const char *stem, const struct kueue_pod_set *set)
{
    for (int64_t number = 0, added = 0; added < kueue_pod_set_size(set); number++) {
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
    if (set->spec &&
        (int64_t)kube->build->pending.count + kueue_pod_set_size(set) <= MAX_PROPOSED_PODS)
        return true;
    kube_doubt(kube, ASSUME_ADD_ONS, kube_describe(kube, from),
               atom_text(kube->atoms, set->spec
                                          ? "waits for Kueue with too many pods to simulate"
                                          : "waits for Kueue, and its template cannot be read"));
    return false;
}

static bool names_operator_label(selector wanted, const struct label_keys *keys)
{
    static const char *const prefixes[] = {"training.kubeflow.org/", "ray.io/", "spark",
                                           "jobset.sigs.k8s.io/"};
    for (size_t p = 0; p < COUNT_OF(prefixes); p++) {
        EACH (i, wanted)
            if (text_begins(wanted[i]->key, prefixes[p]))
                return true;
        EACH (i, keys ? keys->match : NULL)
            if (text_begins(keys->match[i], prefixes[p]))
                return true;
        EACH (i, keys ? keys->mismatch : NULL)
            if (text_begins(keys->mismatch[i], prefixes[p]))
                return true;
    }
    return false;
}

/* Returns why the Workload's template may not show where the pods can go, or NULL. */
static const char *why_incomplete(struct kube *kube, const struct object *workload,
                                  const struct pod_spec *spec, LIST(char) jobs)
{
    bool needs_labels = false,
         may_be_exclusive =
             !jobs && workload->owner_type &&
             text_is_one_of(kind_of_type(kube->atoms, workload->owner_type), "JobSet TrainJob");
    EACH (i, jobs) {
        const struct workload *job = store_get(&kube->store, KIND_JOB, jobs[i]);
        may_be_exclusive |= kube_label(job->pod_annotations, JOB_SET_EXCLUSIVE) != NULL;
    }
    EACH (i, spec->terms)
        needs_labels |= spec->terms[i]->kind != TERM_PREFERRED &&
                        names_operator_label(spec->terms[i]->pods, spec->terms[i]->label_keys);
    EACH (i, spec->spreads)
        needs_labels |= spec->spreads[i]->is_hard &&
                        names_operator_label(spec->spreads[i]->pods, spec->spreads[i]->label_keys);
    return may_be_exclusive ? "is suspended, and the dump lacks its Jobs, which would show whether "
                              "it has an exclusive topology"
           : needs_labels   ? "is suspended, and selects pods by labels that its operator has yet "
                              "to add"
                            : NULL;
}

static const struct workload *job_of_set(struct kube *kube, const char *key,
                                         const struct kueue_pod_set *set)
{
    const struct workload *job = store_get(&kube->store, KIND_JOB, key);
    return job->spec && kube_label(job->labels, REPLICATED_JOB) == set->name ? job : NULL;
}

/* Adds a set's pods from the Jobs of a JobSet, and returns whether those account for all of them.
 */
static bool add_pods_of_job_set(struct kube *kube, const struct object *workload,
                                const struct kueue_pod_set *set, LIST(char) jobs)
{
    int64_t count = 0;
    EACH (i, jobs) {
        const struct workload *job = job_of_set(kube, jobs[i], set);
        count += job ? job->replicas : 0;
    }
    if (count != kueue_pod_set_size(set))
        return false;
    EACH (i, jobs) {
        const struct workload *job = job_of_set(kube, jobs[i], set);
        if (!job)
            continue;
        struct pod_spec spec = *set->spec;
        spec.node_selector = job->spec->node_selector;
        spec.tolerations = job->spec->tolerations;
        add_pods(kube, workload, workload, jobs[i],
                 &(struct kueue_pod_set){set->name, pod_spec_make(kube->atoms, &spec), job->labels,
                                         job->pod_annotations, .count = job->replicas});
    }
    return true;
}

static void add_pods_of_template(struct kube *kube, const struct object *workload,
                                 struct kueue_pod_set set, const struct workload *job,
                                 LIST(char) jobs)
{
    const char *stem = workload->owner ? workload->owner : workload->key;
    const char *doubt = why_incomplete(kube, workload, set.spec, jobs);
    if (doubt && !set.spec->unmodelled) {
        struct pod_spec spec = *set.spec;
        spec.unmodelled = atom_text(kube->atoms, doubt);
        spec.assumption = ASSUME_ADD_ONS;
        set.spec = pod_spec_make(kube->atoms, &spec);
    }
    set.labels = job && job->spec ? job->labels : set.labels;
    add_pods(kube, workload, workload,
             workload->owner_kind == KIND_JOB ? stem
                                              : atom_format(kube->atoms, "%s-%s", stem, set.name),
             &set);
}

/* `job` is the Job that owns the Workload, or NULL. `jobs` are those that its JobSet owns. */
static void add_pods_of_workload(struct kube *kube, const struct kueue_workload *workload,
                                 const struct workload *job, LIST(char) jobs)
{
    const struct object *object = &workload->object;
    bool is_admitted = workload->cluster_queue && !workload->awaits_checks;
    EACH (i, workload->pod_sets) {
        struct kueue_pod_set set = *workload->pod_sets[i];
        size_t first = kube->build->pending.count;
        if (is_admitted && set.admitted_count < set.count)
            set.count = set.admitted_count;
        if (may_add(kube, object, &set) && !add_pods_of_job_set(kube, object, &set, jobs))
            add_pods_of_template(kube, object, set, job, jobs);
        for (size_t p = first; is_admitted && p < kube->build->pending.count; p++)
            admit_pod(kube, &set, kube->build->pending.at[p]);
    }
}

/* Maps the key of each JobSet to those of its suspended Jobs. */
static void index_job_sets(struct kube *kube, struct map *out)
{
    struct list_map jobs = {0};
    EACH_OBJECT (struct workload, job, &kube->store, KIND_JOB)
        if (job->object.owner_type && job->is_paused && !job->is_finished &&
            kube_label(job->labels, REPLICATED_JOB))
            list_map_add(&jobs, job->object.owner, job->object.key);
    list_map_end(&jobs, kube->atoms, out);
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

/* Does what JobSet's pod webhook does. The pod leads its Job unless the one before it is alike. */
static const struct pod_spec *join_job_set(struct kube *kube, struct pod *pod,
                                           const struct pod_spec *spec, const struct pod *last)
{
    if (!kube_label(pod->labels, JOB_SET_JOB_KEY) || exclusive_is_by_node_selector(spec))
        return spec;
    pod->labels = labels_with_value(kube, pod->labels, JOB_SET_PRIORITY,
                                    atom_format(kube->atoms, "%" PRId64, spec->priority));
    const char *topology = kube_label(pod->object.annotations, JOB_SET_EXCLUSIVE);
    return topology ? exclusive_add_to_job_pod(kube->atoms, spec, topology,
                                               !last || last->labels != pod->labels)
                    : spec;
}

/* Runs the API server's admission for the pods that were added, which depends on the variant. */
static void admit_added_pods(struct kube *kube)
{
    const struct pod *last = NULL;
    EACH_IN (i, &kube->build->pending) {
        struct pod *pod = kube->build->pending.at[i];
        if (!pod->origin.suspended_workload)
            continue;
        if (!kube_label(pod->labels, JOB_SET_JOB_KEY) && last &&
            last->origin.stated_spec == pod->origin.stated_spec && last->labels == pod->labels) {
            pod->spec = last->spec;
            continue;
        }
        struct admission_result admitted =
            admission_admit_pod(kube, pod->origin.stated_spec, pod->labels, &pod->object);
        admitted.spec = join_job_set(kube, pod, admitted.spec, last);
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
    struct map has_workload = {0}, job_sets = {0}, unstarted = {0};
    pod_owners_find_unstarted(kube, &unstarted);
    if (store_list(&kube->store, KIND_KUEUE_WORKLOAD)->count)
        index_job_sets(kube, &job_sets);
    bool has_added_pods = false, lists_pods = store_was_listed(&kube->store, KIND_POD);
    EACH_IN (i, &kube->build->pending)
        has_added_pods |= kube->build->pending.at[i]->origin.suspended_workload != NULL;
    EACH_OBJECT (struct kueue_workload, workload, &kube->store, KIND_KUEUE_WORKLOAD) {
        struct workload *job = workload->object.owner_kind == KIND_JOB
                                   ? store_get(&kube->store, KIND_JOB, workload->object.owner)
                                   : NULL;
        LIST(char) jobs =
            workload->object.owner_type ? map_get(&job_sets, workload->object.owner) : NULL;
        if (job)
            must_slot(&has_workload, job);
        EACH (i, jobs)
            must_slot(&has_workload, store_get(&kube->store, KIND_JOB, jobs[i]));
        if (job && dumped_jobs_is_live(workload) && workload->cluster_queue && workload->pod_sets &&
            workload->pod_sets[0]->spec && !kube->proposal.is_applied)
            restore_template(kube, job, workload);
        if (!has_added_pods && !(job && job->is_finished) && has_no_pods_yet(workload, &unstarted))
            add_pods_of_workload(kube, workload, job, jobs);
    }
    EACH_OBJECT (struct workload, job, &kube->store, KIND_JOB)
        if (!has_added_pods && job->is_paused && !job->is_finished && job->spec &&
            job->spec->kueue && job->spec->kueue->is_of_owner &&
            !map_find(&has_workload, MAP_KEY(job)))
            add_pods_of_job(kube, job);
    map_free(&has_workload);
    map_free(&job_sets);
    map_free(&unstarted);
    kube->store.kinds[KIND_POD].was_listed = lists_pods;
    admit_added_pods(kube);
}
