/* Implements kueue.h: resets the state to the dump, lets the jobs arrive, and writes each decision
 * into the job's pods. */
#include "kube/kueue/kueue.h"

#include "kube/admission/quota.h"
#include "kube/kueue/cycles.h"
#include "kube/kueue/domain_counts.h"
#include "kube/kueue/dumped_jobs.h"
#include "kube/kueue/fair_sharing.h"
#include "kube/kueue/flavors.h"
#include "kube/kueue/new_jobs.h"
#include "kube/kueue/preemption.h"
#include "kube/kueue/queues.h"
#include "kube/kueue/usage.h"
#include "kube/objects/kinds.h"
#include "kube/translate/tasks.h"

#include <inttypes.h>

/* Kueue reads a job's template, which has the defaults of LimitRanges but no injected sidecars. */
static quantities requests_of(struct atoms *atoms, const struct kueue_set *set)
{
    struct pod_spec spec = *set->spec;
    size_t begin = list_begin(atoms);
    EACH (i, spec.containers)
        if (!set->template || containers_find(set->template->containers, spec.containers[i]->name))
            list_add(atoms, spec.containers[i]);
    spec.containers = list_end(atoms, begin);
    return pod_spec_total(atoms, &spec, false, NULL);
}

static void reset_job(struct kueue *kueue, struct kueue_job *job)
{
    job->uses.count = job->node_uses.count = job->evictions = 0;
    job->refusal = job->fixed_refusal;
    job->doubt = job->fixed_doubt;
    job->preemptor = NULL;
    job->is_contended = job->lacks_nodes = false;
    job->is_admitted = kueue_job_was_admitted(job) && job->queue;
    job->is_leaving = job->is_admitted && job->workload->is_evicted;
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
        set->spec = set->pods.count ? set->pods.at[0]->spec : set->template;
        set->requests = requests_of(kueue->kube->atoms, set);
        set->count = set->size;
        set->shares.count = 0;
        memset((void *)set->flavors, 0, sizeof set->flavors);
        if (!job->is_admitted && (set->spec->device_claims || set->spec->card_annotations))
            job->doubt = queues_not_modelled(kueue->kube, "quota for claims or shared GPUs");
    }
    if (!job->is_admitted)
        return;
    dumped_jobs_restore_usage(kueue, job);
    EACH_OF (const struct kueue_use, use, job->uses.at, job->uses.count)
        quota_add_use(job->queue->quota, use->column, use->amount);
    job->reserved_at = job->workload->reserved_at;
    must_push(&job->queue->admitted, job);
}

void kueue_reset(struct kueue *kueue)
{
    vec_free(&kueue->decided_for);
    domain_counts_forget(kueue);
    usage_forget_nodes(kueue);
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count) {
        node->admitted.count = node->active.count = node->parked.count = 0;
        node->is_contended = false;
        node->run_doubt = NULL;
        fair_sharing_reset(kueue, node);
        for (size_t column = 0; column < kueue->column_count; column++)
            node->quota->accounts[column].used = 0;
    }
    EACH_IN (i, &kueue->jobs)
        reset_job(kueue, kueue->jobs.at[i]);
    EACH_OF (struct kueue_node, queue, kueue->nodes, kueue->queue_count)
        vec_sort(&queue->admitted, preemption_compare_victims);
}

struct kueue *kueue_create(struct kube *kube, const struct workload_change_list *changes)
{
    size_t objects = 0;
    EACH_KIND_WITH (kind, KIND_IS_OF_KUEUE)
        objects += kube->store.kinds[kind].by_key.count;
    if (!objects)
        return NULL;
    struct kueue *kueue = must_new(struct kueue);
    kueue->kube = kube;
    queues_build(kueue);
    dumped_jobs_add(kueue);
    new_jobs_add(kueue, changes);
    kueue_reset(kueue);
    return kueue;
}

void kueue_free(struct kueue *kueue)
{
    if (!kueue)
        return;
    EACH_IN (i, &kueue->jobs) {
        struct kueue_job *job = kueue->jobs.at[i];
        EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
            vec_free(&set->pods);
            vec_free(&set->shares);
        }
        vec_free(&job->sets);
        vec_free(&job->running);
        vec_free(&job->uses);
        vec_free(&job->node_uses);
    }
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count) {
        vec_free(&node->admitted);
        vec_free(&node->active);
        vec_free(&node->parked);
    }
    domain_counts_forget(kueue);
    usage_forget_nodes(kueue);
    map_free(&kueue->queue_by_name);
    map_free(&kueue->columns);
    map_free(&kueue->job_by_pod);
    vec_free(&kueue->decided_for);
    vec_free(&kueue->jobs);
    free(kueue->nodes);
    arena_free(&kueue->arena);
    free(kueue);
}

/* The dump's jobs wait already. The proposed ones arrive one by one, as `kubectl apply` sends them.
 */
static void run_jobs(struct kueue *kueue)
{
    EACH_IN (i, &kueue->jobs)
        if (kueue->jobs.at[i]->workload && kueue_job_waits(kueue->jobs.at[i]))
            cycles_enqueue(kueue->jobs.at[i]);
    cycles_run(kueue);
    EACH_IN (i, &kueue->jobs) {
        if (kueue->jobs.at[i]->workload || !kueue_job_waits(kueue->jobs.at[i]))
            continue;
        cycles_enqueue(kueue->jobs.at[i]);
        cycles_run(kueue);
    }
    cycles_explain_blocked(kueue);
}

static bool awaits_checks(const struct kueue_job *job)
{
    const struct kueue_queue *def = job->queue->def;
    if (!def->admission_check || !(job->is_admitted || job->lacks_nodes))
        return false;
    bool is_checked = !def->checked_flavors;
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count)
        for (size_t g = 0; g < KUEUE_MAX_GROUPS; g++)
            is_checked |=
                set->flavors[g] && list_has(def->checked_flavors, set->flavors[g]->object.key);
    return is_checked;
}

/* Notes the doubts that spread from one job to the others of its tree of cohorts. */
static void spread_doubts(struct kueue *kueue, struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    bool was_admitted = kueue_job_was_admitted(job);
    if (!job->queue)
        return;
    if (was_admitted && job->evictions && job->is_admitted)
        job->doubt = queues_not_modelled(
            kube, atom_format(kube->atoms, "how %s restarts after it is preempted", job->name));
    if (was_admitted && job->workload->is_evicted && job->is_admitted)
        job->queue->root->run_doubt = queues_not_modelled(
            kube, atom_format(kube->atoms, "when the evicted job %s stops", job->name));
    if (was_admitted && job->preemptor && job->doubt)
        job->preemptor->doubt = job->doubt;
    if (job->doubt && (!was_admitted || job->evictions))
        job->queue->root->run_doubt = job->doubt;
}

static const char *doubt_of(struct kueue *kueue, const struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    if (kueue_job_was_admitted(job))
        return queues_not_modelled(kube, "admission checks");
    if (kueue->doubt || job->doubt || job->fixed_refusal)
        return job->doubt ? job->doubt : kueue->doubt;
    const struct kueue_node *root = job->queue->root;
    if (awaits_checks(job))
        return queues_not_modelled(kube, atom_format(kube->atoms, "the admission check %s",
                                                     job->queue->def->admission_check));
    if (job->lacks_nodes && !job->is_admitted && kueue->stops_pods)
        return queues_not_modelled(kube, "the room that the proposal frees");
    if (kueue->domain_doubt && (job->lacks_nodes || job->node_uses.count))
        return kueue->domain_doubt;
    if (!root->is_contended || !(job->is_admitted || job->is_contended))
        return NULL;
    return root->fair_sharing.is_on && root->fair_sharing.could_differ
               ? queues_not_modelled(kube, "fair sharing")
               : root->run_doubt;
}

/* Returns the spec with the labels and tolerations of the set's flavors, and in its domain. */
static const struct pod_spec *spec_as_admitted(struct kube *kube, const struct kueue_job *job,
                                               const struct kueue_set *set,
                                               const struct pod_spec *stated,
                                               const struct kueue_share *share)
{
    struct atoms *atoms = kube->atoms;
    struct pod_spec spec = *stated;
    selector domain = share ? share->nodes : NULL;
    if (share && share->doubt && !spec.unmodelled) {
        spec.unmodelled = share->doubt;
        spec.assumption = ASSUME_RACKS;
    }
    for (size_t g = 0; (job->is_admitted || job->lacks_nodes) && g < KUEUE_MAX_GROUPS; g++)
        if (set->flavors[g])
            flavor_add_to_spec(atoms, set->flavors[g], &spec);
    size_t begin = list_begin(atoms);
    list_add_all(atoms, spec.node_selector);
    list_add_all(atoms, domain);
    spec.node_selector = list_end_distinct(atoms, begin);
    spec.gates = dumped_jobs_other_gates(atoms, spec.gates);
    return dumped_jobs_doubt_spec(kube, pod_spec_make(atoms, &spec),
                                  stated->kueue && stated->kueue->queue ? NULL
                                                                        : stated->unmodelled_add_on,
                                  domain                   ? DOUBT_OF_LOST_DOMAIN
                                  : job->replaces_each_pod ? DOUBT_OF_NEW_WORKLOAD
                                                           : NULL);
}

static void set_pod(struct kube *kube, struct pod *pod, const struct pod_spec *spec,
                    const char *refusal, enum kueue_wait wait)
{
    UNDO_SAVE(&kube->undo_log, pod->spec);
    UNDO_SAVE(&kube->undo_log, pod->whatif.kueue_refusal);
    UNDO_SAVE(&kube->undo_log, pod->whatif.kueue_wait);
    pod->spec = spec;
    pod->whatif.kueue_refusal = refusal;
    pod->whatif.kueue_wait = (uint8_t)wait;
}

static const char *refusal_of(struct kube *kube, const struct kueue_job *job,
                              const struct kueue_set *set)
{
    if (job->is_admitted)
        return atom_format(kube->atoms,
                           "Kueue admits the job with %" PRId64 " of its %" PRId64 " pods",
                           set->count, set->size);
    return job->preemptor
               ? atom_format(kube->atoms, "Kueue preempts it for %s", job->preemptor->name)
               : atom_format(kube->atoms, "Kueue does not admit it: %s", job->refusal);
}

static void decide_pods(struct kube *kube, const struct kueue_job *job, const struct kueue_set *set)
{
    int64_t admitted = job->is_admitted ? set->count : 0, in_share = 0;
    const char *refusal = admitted < set->size ? refusal_of(kube, job, set) : NULL;
    enum kueue_wait wait = job->is_admitted   ? KUEUE_LEFT_OUT
                           : job->lacks_nodes ? KUEUE_WAITS_FOR_NODES
                                              : KUEUE_WAITS_FOR_QUEUE;
    size_t share = 0;
    const struct pod_spec *last = NULL, *spec = NULL;
    const struct kueue_share *last_domain = NULL;
    EACH_IN (i, &set->pods) {
        struct pod *pod = set->pods.at[i];
        const struct kueue_share *domain = NULL;
        if ((int64_t)i < admitted && share < set->shares.count) {
            domain = &set->shares.at[share];
            in_share = (in_share + 1) % set->shares.at[share].count;
            share += !in_share;
        }
        if (!spec || pod->spec != last || domain != last_domain)
            spec = spec_as_admitted(kube, job, set, pod->spec, domain);
        last = pod->spec;
        last_domain = domain;
        set_pod(kube, pod, spec, (int64_t)i < admitted ? NULL : refusal, wait);
    }
}

void kueue_decide_pods(struct kueue *kueue, const struct kueue_job *job)
{
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count)
        decide_pods(kueue->kube, job, set);
}

static void decide_job(struct kueue *kueue, const struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    const char *doubt = job->sets.count && !job->running.count ? doubt_of(kueue, job) : NULL;
    bool is_accepted = notes_is_accepted(&kube->notes, ASSUME_ADD_ONS);
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count) {
        if (!doubt || (is_accepted && job->is_admitted)) {
            decide_pods(kube, job, set);
            continue;
        }
        const struct pod_spec *last = NULL, *spec = NULL;
        EACH_OF (struct pod *, pod, set->pods.at, set->pods.count) {
            if (!spec || (*pod)->spec != last)
                spec = dumped_jobs_doubt_spec(kube, (*pod)->spec, doubt, doubt);
            last = (*pod)->spec;
            set_pod(kube, *pod, spec, is_accepted ? NULL : (*pod)->whatif.kueue_refusal,
                    KUEUE_WAITS_FOR_QUEUE);
        }
    }
}

/* Returns the first pod of the job that preempts a running job, or NULL. */
static const struct pod *preempting_pod(const struct kueue_job *job)
{
    const struct kueue_job *by = job->preemptor;
    return by && by->sets.count && by->sets.at[0].pods.count ? by->sets.at[0].pods.at[0] : NULL;
}

static void stop_preempted_pods(struct kueue *kueue, const struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    EACH_OF (struct pod *, at, job->running.at, job->running.count) {
        struct pod *pod = *at;
        set_pod(kube, pod, pod->spec, atom_text(kube->atoms, "waits in Kueue's queue again"),
                KUEUE_WAITS_FOR_QUEUE);
        if (pod_node_id(kube, pod) == NO_NODE)
            continue;
        quota_release_pod(kube, pod);
        must_succeed(task_unbind(kube->cluster, pod->engine.task));
    }
}

static void append_word(struct text *out, int64_t word)
{
    text_append(out, (const char *)&word, sizeof word);
}

/* Returns all that Kueue reads and a question may change: the waiting pods' specs, and with
 * topologies the nodes and what runs on them. Reruns change none of it, and keep the decisions. */
static struct text list_inputs(const struct kueue *kueue)
{
    const struct cluster *cluster = kueue->kube->cluster;
    bool reads_nodes = kueue->kube->store.kinds[KIND_KUEUE_TOPOLOGY].by_key.count;
    struct text inputs = {0};
    append_word(&inputs, reads_nodes);
    EACH_IN (i, &kueue->jobs) {
        const struct kueue_job *job = kueue->jobs.at[i];
        EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count)
            if (set->pods.count)
                append_word(&inputs, (intptr_t)set->pods.at[0]->spec);
        EACH_OF (struct pod *, pod, job->running.at, reads_nodes ? job->running.count : 0)
            append_word(&inputs, pod_node_id(kueue->kube, *pod));
    }
    for (node_id node = 0; reads_nodes && node < cluster_slot_count(cluster); node++) {
        append_word(&inputs, (intptr_t)cluster->nodes[node].def);
        EACH_IN (r, &cluster->resources)
            append_word(&inputs, cluster->resources.at[r]->used[node]);
    }
    return inputs;
}

void kueue_admit(struct kueue *kueue)
{
    if (!kueue)
        return;
    struct text inputs = list_inputs(kueue);
    if (inputs.count == kueue->decided_for.count &&
        memcmp(inputs.at, kueue->decided_for.at, inputs.count) == 0) {
        vec_free(&inputs);
    } else {
        kueue_reset(kueue);
        run_jobs(kueue);
        EACH_IN (i, &kueue->jobs)
            spread_doubts(kueue, kueue->jobs.at[i]);
        kueue->decided_for = inputs;
    }
    EACH_IN (i, &kueue->jobs) {
        const struct kueue_job *job = kueue->jobs.at[i];
        decide_job(kueue, job);
        if (job->preemptor)
            stop_preempted_pods(kueue, job);
    }
}

void kueue_add_evictions(const struct kueue *kueue, struct plan *plan)
{
    for (size_t i = 0; kueue && i < kueue->jobs.count; i++) {
        const struct kueue_job *job = kueue->jobs.at[i];
        const struct pod *by = preempting_pod(job);
        EACH_OF (struct pod *, pod, job->running.at, job->preemptor ? job->running.count : 0) {
            task_id task = (*pod)->engine.task;
            if ((*pod)->node && task != NO_TASK)
                must_push(&plan->evictions,
                          (struct eviction){
                              task, by && by->engine.task != NO_TASK ? by->engine.task : task,
                              node_find(kueue->kube->cluster, (*pod)->node)});
        }
    }
}

const char *kueue_victim_of(const struct kueue *kueue, const struct pod *pod)
{
    for (size_t i = 0; kueue && i < kueue->jobs.count; i++) {
        const struct kueue_job *job = kueue->jobs.at[i], *by = job->preemptor;
        for (size_t s = 0; by && job->running.count && s < by->sets.count; s++)
            EACH_IN (p, &by->sets.at[s].pods)
                if (by->sets.at[s].pods.at[p] == pod)
                    return job->name;
    }
    return NULL;
}

void kueue_list_quotas(struct kueue *kueue, struct kueue_quota_list *out)
{
    size_t *waiting = must_array(kueue->queue_count, size_t);
    EACH_IN (i, &kueue->jobs)
        if (kueue->jobs.at[i]->queue && !kueue->jobs.at[i]->is_admitted)
            waiting[kueue->jobs.at[i]->queue - kueue->nodes]++;
    EACH_OF (const struct kueue_node, queue, kueue->nodes, kueue->queue_count) {
        EACH (g, queue->def->groups) {
            const struct kueue_resource_group *group = queue->def->groups[g];
            EACH (f, group->flavors) {
                EACH (r, group->resources) {
                    const char *flavor = group->flavors[f]->flavor;
                    size_t column = queues_column(kueue, flavor, group->resources[r]);
                    const struct quota_account *account = &queue->quota->accounts[column];
                    must_push(out, (struct kueue_quota){
                                       queue->name, queue->def->cohort, flavor, group->resources[r],
                                       account->used, account->nominal,
                                       queue->refusal ? 0 : quota_available(queue->quota, column),
                                       waiting[queue - kueue->nodes]});
                }
            }
        }
    }
    free(waiting);
    if (kueue->doubt)
        kube_doubt(kueue->kube, ASSUME_ADD_ONS, atom_text(kueue->kube->atoms, "Each queued job"),
                   kueue->doubt);
}
