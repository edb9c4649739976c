/* Implements kueue_replace_pod().
 *
 * A job keeps its quota when it loses a pod, unless that pod was the whole job. If its domains are
 * hosts, Kueue finds other hosts for the pods of one failed node, inside the domain that the job
 * requires (findReplacementAssignment). After a second node it evicts the job. */
#include "kube/kueue/domains.h"
#include "kube/kueue/dumped_jobs.h"
#include "kube/kueue/kueue.h"
#include "kube/translate/translate.h"
#include "sched/queue/job_topology.h"

static bool has_rivals(const struct kueue *kueue, const struct kueue_job *job)
{
    EACH_IN (i, &kueue->jobs) {
        const struct kueue_job *other = kueue->jobs.at[i];
        if (kueue_job_waits(other) && other->queue->root == job->queue->root)
            return true;
    }
    return false;
}

/* Returns whether a new job like this one is sure to get the quota that this one frees. */
static bool gets_same_quota(const struct kueue *kueue, const struct kueue_job *job,
                            const struct kueue_pod_set *set)
{
    const struct kueue_queue *def = job->queue->def;
    if (kueue->doubt || kueue->changes_queues || job->fixed_doubt || job->fixed_refusal ||
        def->admission_check || set->has_domains || job->queue->has_only_topology_flavors)
        return false;
    EACH (g, def->groups) {
        EACH (r, def->groups[g]->resources) {
            const char *flavor = labels_value(set->flavors, def->groups[g]->resources[r]);
            if (flavor && flavor != def->groups[g]->flavors[0]->flavor)
                return false;
        }
    }
    EACH_OF (const struct kueue_use, use, job->uses.at, job->uses.count)
        if (quota_is_overdrawn(job->queue->quota, use->column))
            return false;
    return !has_rivals(kueue, job);
}

static const struct kueue_pod_set *set_of(const struct kueue_job *job, const struct pod *pod)
{
    LIST(struct kueue_pod_set) sets = job->workload->pod_sets;
    EACH (i, sets)
        if (list_count(sets) == 1 ||
            sets[i]->name == kube_label(pod->labels, KUEUE_PREFIX "podset"))
            return sets[i];
    return NULL;
}

static const struct kueue_topology *topology_of(const struct kueue *kueue,
                                                const struct kueue_pod_set *set)
{
    struct kueue_set flavors = {0};
    for (size_t i = 0; i < list_count(set->flavors) && i < KUEUE_MAX_GROUPS; i++)
        flavors.flavors[i] =
            store_get(&kueue->kube->store, KIND_KUEUE_FLAVOR, set->flavors[i]->value);
    return domains_topology_of(kueue, &flavors);
}

/* Returns whether any host that Kueue's counts allow would also pass the scheduler's filters. A pod
 * that tolerates a cordon is sent to the same host again. */
static bool is_judged_by_counts(const struct pod *old, const struct pod_spec *spec)
{
    const void *const *clauses = old->engine.translation->spec->clauses;
    EACH (i, spec->terms)
        if (spec->terms[i]->kind != TERM_PREFERRED)
            return false;
    EACH (i, spec->tolerations)
        if (!spec->tolerations[i]->key || text_is(spec->tolerations[i]->key, TAINT_UNSCHEDULABLE))
            return false;
    return !spec->ports && !spec->device_claims && !spec->card_annotations &&
           !clauses[CLAUSE_HARD_SPREAD] && !clauses[CLAUSE_DISKS] &&
           !clauses[CLAUSE_VOLUME_AFFINITY] && !clauses[CLAUSE_VOLUME_ZONE] &&
           !clauses[CLAUSE_UNBOUND_CLAIMS];
}

/* Returns the tier of the lost node's domain that its pods must stay in, or ROOT_TIER. Returns 0 if
 * they must share some domain, but are free to choose it. */
static int64_t pinned_tier(const struct kueue_job *job, const struct kueue_pod_set *set,
                           const struct kueue_topology *topology, const char *node)
{
    const struct kueue_topology_request *asked = set->topology;
    int64_t lost = 0;
    EACH_OF (struct pod *, pod, job->running.at, job->running.count)
        lost += (*pod)->node == node && set_of(job, *pod) == set;
    if (asked && asked->slice_level && asked->slice_size > 1)
        return lost < asked->slice_size ? domains_tier_of(topology, asked->slice_level) : 0;
    if (!asked || asked->mode != KUEUE_REQUIRED || set->admitted_count == 1)
        return ROOT_TIER;
    return lost < set->admitted_count ? domains_tier_of(topology, asked->level) : 0;
}

/* Replaces the host in the spec's node selector with the domain that the pod must stay in. Returns
 * false if Kueue's choice cannot be predicted. */
static bool free_from_host(struct kueue *kueue, struct kueue_job *job, const struct pod *old,
                           const struct kueue_topology *topology, struct pod_spec *spec)
{
    struct kube *kube = kueue->kube;
    const struct kube_node *node = old->node ? store_get(&kube->store, KIND_NODE, old->node) : NULL;
    if (!node || (job->lost_node && job->lost_node != old->node))
        return false;
    UNDO_SAVE(&kube->undo_log, job->lost_node);
    job->lost_node = old->node;
    int64_t tier = pinned_tier(job, set_of(job, old), topology, old->node);
    if (!tier || kueue->domain_doubt || !is_judged_by_counts(old, spec))
        return false;
    size_t begin = list_begin(kube->atoms), depth = list_count(topology->levels);
    EACH (i, spec->node_selector)
        if (spec->node_selector[i]->key != kube->names.hostname)
            list_add(kube->atoms, spec->node_selector[i]);
    EACH (i, topology->levels) {
        const char *key = topology->levels[i], *value = labels_value(node->labels, key);
        list_add(kube->atoms, value && (int64_t)(depth - i) >= tier
                                  ? require_value(kube->atoms, key, value)
                                  : require_test(kube->atoms, key, TEST_ANY, NULL, NULL));
    }
    spec->node_selector = list_end_distinct(kube->atoms, begin);
    spec->never_preempts = true;
    return true;
}

static bool selects_host(const struct kube *kube, const struct pod_spec *template)
{
    EACH (i, template ? template->node_selector : NULL)
        if (template->node_selector[i]->key == kube->names.hostname)
            return true;
    return !template;
}

/* Gives the spec what Kueue would, and returns false if that cannot be predicted. */
static bool predict(struct kueue *kueue, struct kueue_job *job, const struct pod *old,
                    struct pod_spec *spec)
{
    const struct kueue_pod_set *set = set_of(job, old);
    if (job->replaces_each_pod && old->object.owner_kind != KIND_STATEFUL_SET)
        return set && gets_same_quota(kueue, job, set);
    bool has_domains = false;
    EACH (i, job->workload->pod_sets)
        has_domains |= job->workload->pod_sets[i]->has_domains;
    if (!(set ? set->has_domains : has_domains))
        return true;
    const struct kueue_topology *topology = set ? topology_of(kueue, set) : NULL;
    if (!topology)
        return false;
    if (!list_has(topology->levels, kueue->kube->names.hostname))
        return true;
    return !selects_host(kueue->kube, set->spec) && free_from_host(kueue, job, old, topology, spec);
}

const struct pod_spec *kueue_replace_pod(struct kueue *kueue, const struct pod *old,
                                         const struct pod_spec *next)
{
    struct kueue_job *job = kueue ? map_get(&kueue->job_by_pod, old->object.key) : NULL;
    if (!job || !job->queue || !job->is_admitted || job->preemptor || job->workload->is_evicted ||
        job->workload->unmodelled)
        return next;
    struct kube *kube = kueue->kube;
    struct pod_spec spec = *next;
    if (!predict(kueue, job, old, &spec))
        return next;
    spec.gates = dumped_jobs_other_gates(kube->atoms, spec.gates);
    if (next->kueue && next->unmodelled_add_on == next->kueue->replacement_doubt)
        spec.unmodelled_add_on = old->spec->unmodelled_add_on;
    return pod_spec_make(kube->atoms, &spec);
}
