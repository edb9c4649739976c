/* KAI searches further than the queue tree does: it moves running pods to other nodes, both to
 * consolidate and while it reclaims or preempts. Each such action has a set of pods that it may
 * unbind. A failure stands unless the job fits once all of those are gone, and the idle amounts and
 * those of the pods that could stay evicted add up to what it needs. */
#include "kube/kai/doubts.h"
#include "kube/kai/evictions.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"

enum action {
    CONSOLIDATE,
    RECLAIM,
    PREEMPT,
    ACTION_COUNT
};

struct failure {
    struct kai_state *kai;
    struct job *job;
    task_id task;
    const struct amount *need;
};

/* Returns a lower bound on what the members that must be placed together ask for. */
static const struct amount *least_need(const struct kai_state *kai, const struct attempt *a)
{
    struct amount need[KAI_RESOURCES];
    wide count = wide_max((wide)a->job->def.min_members - a->job->staying, 1);
    for (size_t i = 0; i < KAI_RESOURCES; i++) {
        wide sum = 0, least = INT64_MAX;
        EACH_IN (m, &a->members) {
            int64_t own = amounts_value(
                task_spec(a->tree->cluster, a->members.at[m].task)->requests, kai->resources[i]);
            sum += own;
            least = wide_min(least, own);
        }
        sum = count < (wide)a->members.count ? count * least : sum;
        need[i] = (struct amount){kai->resources[i], (int64_t)wide_min(sum, INT64_MAX)};
    }
    return amounts_make(kai->kube->atoms, need, KAI_RESOURCES);
}

/* Returns whether the input leaves the queues' shares open. */
static bool are_shares_unknown(const struct kai_state *kai)
{
    return kai_queues_are_unlisted(kai->kube) || kai->has_uncounted_gpus ||
           kai->batch->config.kai.evicts_otherwise;
}

static bool is_open(const struct failure *f, enum action action)
{
    const struct queue_tree_policy *policy = &f->job->tree->policy;
    if (action == CONSOLIDATE)
        return f->kai->batch->config.kai.consolidates && batch_job_of(f->job)->is_preemptible;
    if (action == PREEMPT)
        return policy->preemption == PREEMPT_IN_QUEUE &&
               kai_queue_of(f->job)->lowest_priority < f->job->def.priority;
    return policy->reclaims &&
           (are_shares_unknown(f->kai) || kai_can_reclaim(f->kai, f->job, f->need));
}

static bool may_unbind(const struct failure *f, enum action action, const struct job *other)
{
    bool is_same_queue = other->entity.parent == f->job->entity.parent;
    return other->staying && kai_is_movable_for(f->job, other) &&
           (action == CONSOLIDATE ||
            (action == RECLAIM ? !is_same_queue
                               : is_same_queue && other->def.priority < f->job->def.priority));
}

static bool may_stay_evicted(const struct failure *f, enum action action, const struct job *other)
{
    return action != CONSOLIDATE &&
           (are_shares_unknown(f->kai) ||
            kai_eviction_rules.reason_for(f->kai->batch, f->job, f->need, other, true));
}

static bool do_amounts_add_up(const struct failure *f, enum action action)
{
    const struct cluster *cluster = f->job->tree->cluster;
    wide freed[KAI_RESOURCES] = {0};
    bool has_any = false;
    EACH_BATCH_JOB (other, f->kai->batch) {
        if (!may_unbind(f, action, other->job))
            continue;
        has_any = true;
        if (!may_stay_evicted(f, action, other->job))
            continue;
        for (size_t i = 0; i < KAI_RESOURCES; i++)
            freed[i] += entity_sum(&other->job->entity, f->kai->resources[i], USAGE_ALLOCATED);
    }
    for (size_t i = 0; has_any && i < KAI_RESOURCES; i++) {
        const struct resource *resource = cluster->resources.at[f->kai->resources[i]];
        wide room = freed[i];
        for (node_id node = 0; node < cluster_slot_count(cluster); node++)
            if (cluster->nodes[node].def)
                room += wide_max(resource->capacity[node] - resource->used[node], 0);
        if (room < amounts_value(f->need, resource->number) &&
            !(i == KAI_GPU && f->kai->has_uncounted_gpus))
            return false;
    }
    return has_any;
}

/* Returns whether the job's queues would take it. Pods that only move free nothing there. */
static bool is_within_limits(const struct failure *f)
{
    EACH_QUEUE_ABOVE(queue, f->job)
    EACH_AMOUNT (i, queue->def.limit) {
        struct amount limit = queue->def.limit[i];
        const struct resource_usage *usage = entity_usage(&queue->entity, limit.resource);
        int64_t need = amounts_value(f->need, limit.resource);
        if (need && usage_staying(usage) + need > limit.value)
            return false;
    }
    return true;
}

static bool fits_without_them(const struct failure *f, enum action action)
{
    struct cluster *cluster = f->job->tree->cluster;
    struct attempt attempt = {f->job->tree};
    struct transaction trial = transaction_begin(cluster);
    EACH_BATCH_JOB (other, f->kai->batch) {
        if (!may_unbind(f, action, other->job))
            continue;
        EACH_MEMBER (id, other->job)
            if (task_at(cluster, id)->node != NO_NODE)
                must_succeed(task_unbind(cluster, id));
    }
    must_succeed(attempt_prepare(&attempt, f->job, f->task));
    must_succeed(attempt_run(&attempt, ATTEMPT_WITHOUT_EVICTING));
    bool fits = !attempt.obstacle.kind;
    transaction_rollback(cluster, trial);
    attempt_free(&attempt);
    return fits;
}

static const char *search(struct failure *f)
{
    static const char *const reasons[ACTION_COUNT] = {
        "may fit if KAI moves running pods to consolidate them, which stowplan does not model",
        "may fit if KAI reclaims from other queues, or moves their pods, in a way not tried",
        "may fit if KAI preempts or moves pods of its queue in a way that stowplan has not found"};
    struct attempt attempt = {f->job->tree};
    queue_tree_refresh(f->job->tree);
    must_succeed(attempt_prepare(&attempt, f->job, f->task));
    bool lacks_members = attempt.obstacle.kind;
    f->need = least_need(f->kai, &attempt);
    attempt_free(&attempt);
    for (enum action action = 0; !lacks_members && action < ACTION_COUNT; action++)
        if (is_open(f, action) && (action != CONSOLIDATE || is_within_limits(f)) &&
            do_amounts_add_up(f, action) && fits_without_them(f, action))
            return atom_text(f->kai->kube->atoms, reasons[action]);
    return NULL;
}

const char *kai_doubt_failure(struct kai_state *kai, task_id task)
{
    struct queue_tree *tree = &kai->kube->queue_tree;
    struct job *job = queue_tree_job_of(tree, task);
    if (job->def.is_rejected || !kai_queue_of(job) || !pending_contains(tree, task))
        return NULL;
    if (kai->failures_version != tree->version)
        map_free(&kai->failures);
    kai->failures_version = tree->version;
    /* Lone pods that are alike fail alike, and so do the members of one gang. */
    const struct spec *spec = task_spec(tree->cluster, task);
    bool is_alone = job->members == 1 && !spec->terms;
    const void *key[] = {batch_job_of(job)->dialect_group, is_alone ? NULL : job,
                         !is_alone && job_is_forming(job) ? NULL : spec};
    const void *id = atom_bytes(kai->kube->atoms, key, sizeof key);
    if (!map_find(&kai->failures, MAP_KEY(id))) {
        const char *reason = search(&(struct failure){kai, job, task});
        must_slot(&kai->failures, id)->constant = reason;
    }
    return map_get(&kai->failures, id);
}
