/* Implements the queue tree's victim strategy: the reason for each victim, the order of victims,
 * and the checks on a set of victims together. */
#include "sched/queue/preemptor.h"

#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/preempt/candidates.h"
#include "sched/preempt/dry_run.h"
#include "sched/queue/emulation.h"
#include "sched/queue/limits.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/tiers.h"
#include "sched/queue/usage.h"

/* A victim's protection; the lowest is evicted first. Terminating tasks have 0. Reclaimed tasks
 * come next, with their distance in the tree added, so that nearby queues give back first.
 * Preempted tasks follow, and PROTECTION_EVICT_LAST is added for tasks with TRAIT_EVICT_LAST. */
enum protection {
    PROTECTION_RECLAIM = 1,
    /* The victim's queue is overused, but not in the preemptor's dominant resource. */
    PROTECTION_RECLAIM_OTHER = PROTECTION_RECLAIM + MAX_QUEUE_DEPTH,
    PROTECTION_PREEMPT = PROTECTION_RECLAIM_OTHER + MAX_QUEUE_DEPTH,
    PROTECTION_EVICT_LAST = 2 * PROTECTION_PREEMPT,
};

static const struct queue *common_ancestor(const struct queue *a, const struct queue *b)
{
    while (a != b)
        if (a->depth > b->depth)
            a = a->entity.parent;
        else
            b = b->entity.parent;
    return a;
}

/* Returns the lowest queue that is above both the job and the victim. */
static const struct queue *common_queue(struct job *job, task_id victim)
{
    return common_ancestor(job->entity.parent, queue_tree_job_of(job->tree, victim)->entity.parent);
}

/* Returns the priority that a task in `queue` has as seen from its ancestor `top`. */
static int64_t priority_at(const struct queue *top, const struct queue *queue, int64_t priority)
{
    for (; queue != top; queue = queue->entity.parent)
        priority = queue->def.priority + (queue->def.fences_priority ? 0 : priority);
    return priority;
}

/* Returns whether the preemptor may reclaim the victim. `is_first` is false for a task that is only
 * evicted along with its gang; its queue need not be overused. */
static bool may_reclaim(const struct preemptor *p, task_id victim, bool is_chosen_victim)
{
    struct queue_tree *tree = p->job->tree;
    const struct queue *own = p->job->entity.parent, *top = common_queue(p->job, victim);
    const struct queue *other = queue_tree_job_of(tree, victim)->entity.parent;
    const struct spec *spec = task_spec(tree->cluster, victim);
    if (top == other || !(p->reclaim_depths & BIT(top->depth)))
        return false;
    if (tree->policy.reclaim_respects_priority &&
        priority_at(top, other, spec->priority) > priority_at(top, own, p->spec->priority))
        return false;
    for (const struct queue *queue = other; queue != top; queue = queue->entity.parent)
        if (queue->def.is_unreclaimable ||
            (is_chosen_victim && !queue_is_overused(queue, spec->requests)))
            return false;
    return true;
}

bool node_has_other_nomination(const struct job *job, task_id preempting, node_id node)
{
    const struct cluster *cluster = job->tree->cluster;
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (task_is_nominated(cluster, task_at(cluster, id)) && id != preempting &&
            !(queue_tree_job_of(job->tree, id) == job && job_is_forming(job)))
            return true;
    return false;
}

static enum evict_reason reason_by_own_rules(const struct preemptor *p, const struct job *victim,
                                             bool is_chosen_victim)
{
    const struct emulation *emulation = job_emulation(p->job);
    enum evict_reason reason = emulation->eviction_rules->reason_for(
        emulation->context, p->job, p->spec->requests, victim, is_chosen_victim);
    return reason == EVICT_TO_RECLAIM && !p->reclaim_depths ? EVICT_NOT_ALLOWED : reason;
}

static int64_t victim_priority(const struct preemptor *p, const struct task *victim)
{
    return job_eviction_rules(p->job) && victim->owner ? task_role(victim)->job->def.priority
                                                       : victim->group->spec->priority;
}

static enum evict_reason reason_for(const struct preemptor *p, task_id victim,
                                    bool is_chosen_victim)
{
    struct queue_tree *tree = p->job->tree;
    const struct task *task = task_at(tree->cluster, victim);
    const struct job *job = queue_tree_job_of(tree, victim);
    int64_t priority = task->group->spec->priority;
    bool is_same_job = job == p->job && job != &tree->default_job;
    /* A reservation waits only for tasks that will finish, and never on a node where it would make
     * a nominated task's evictions useless. */
    if (p->only_waits)
        return (is_same_job && !task->terminating && job_is_forming(job)) ||
                       task->traits & TRAIT_PINNED ||
                       (task->traits & TRAIT_LONG_RUNNING && !task->terminating) ||
                       node_has_other_nomination(p->job, NO_TASK, task->node)
                   ? EVICT_NOT_ALLOWED
                   : EVICT_ONLY_WAITING;
    bool is_same_queue = job->entity.parent == p->job->entity.parent;
    bool has_lower_priority = p->by_priority && priority < p->spec->priority &&
                              (is_same_queue || tree->policy.preemption == PREEMPT_ANYWHERE);
    if (task->terminating)
        return has_lower_priority || tree->policy.preemption != PREEMPT_ANYWHERE
                   ? EVICT_ALREADY_TERMINATING
                   : EVICT_NOT_ALLOWED;
    if (is_same_job || task->traits & TRAIT_PROTECTED)
        return EVICT_NOT_ALLOWED;
    if (job_eviction_rules(p->job))
        return reason_by_own_rules(p, job, is_chosen_victim);
    if (p->reclaim_depths && may_reclaim(p, victim, is_chosen_victim))
        return EVICT_TO_RECLAIM;
    if (has_lower_priority)
        return EVICT_BY_PRIORITY;
    return p->by_share && is_same_queue && priority <= p->spec->priority &&
                   entity_dominant_share(tree, &job->entity) >
                       job_share_with(p->job, p->spec->requests)
               ? EVICT_BY_SHARE
               : EVICT_NOT_ALLOWED;
}

enum evict_reason preemptor_reason_for(const struct preemptor *p, task_id victim)
{
    return reason_for(p, victim, true);
}

/* Returns whether the victim's gang would be below its minimum without it. */
static bool is_needed_for_minimum(const struct task *victim)
{
    const struct role *role = task_role(victim);
    if (!role || victim->terminating || !job_is_gang(role->job))
        return false;
    return role->job->def.is_evicted_whole || role->staying + role->finished <= role->min_members ||
           role->job->staying + role->job->finished <= role->job->def.min_members ||
           job_is_below_minimum(role->job);
}

bool victim_takes_whole_gang(const struct task *victim)
{
    if (!is_needed_for_minimum(victim))
        return false;
    const struct emulation *emulation = job_emulation(task_role(victim)->job);
    return !emulation || emulation->evicts_whole_gangs;
}

/* Returns whether the victim's queue uses more than it deserves of the preemptor's dominant
 * resource. */
static bool overuses_dominant_resource(const struct preemptor *p, task_id victim)
{
    const struct queue *queue = queue_tree_job_of(p->job->tree, victim)->entity.parent;
    const struct resource_usage *usage = entity_usage(&queue->entity, p->dominant);
    return usage && usage_staying(usage) > wide_max(usage->deserved, 0);
}

static int64_t dominant_resource(const struct cluster *cluster, const struct amount *requests)
{
    int64_t found = 0;
    double most = 0;
    EACH_AMOUNT (i, requests) {
        wide whole = cluster->resources.at[requests[i].resource]->total_capacity;
        if (whole && (double)requests[i].value / (double)whole > most) {
            most = (double)requests[i].value / (double)whole;
            found = requests[i].resource;
        }
    }
    return found;
}

bool preemptor_may_evict(const struct preemptor *p, struct victim *victim)
{
    const struct task *task = task_at(p->job->tree->cluster, victim->task);
    enum evict_reason reason = preemptor_reason_for(p, victim->task);
    if (reason == EVICT_ONLY_WAITING) {
        victim->priority = 0;
    } else if (reason != EVICT_NOT_ALLOWED && reason != EVICT_ALREADY_TERMINATING) {
        uint32_t distance =
            p->job->entity.parent->depth - common_queue(p->job, victim->task)->depth;
        victim->protection =
            (reason != EVICT_TO_RECLAIM                    ? PROTECTION_PREEMPT
             : overuses_dominant_resource(p, victim->task) ? PROTECTION_RECLAIM + distance
                                                           : PROTECTION_RECLAIM_OTHER + distance) +
            (task->traits & TRAIT_EVICT_LAST ? PROTECTION_EVICT_LAST : 0);
        victim->priority = victim_priority(p, task);
        victim->breaks_gang = is_needed_for_minimum(task);
    }
    return reason != EVICT_NOT_ALLOWED;
}

bool victim_is_more_important(const struct victim *a, const struct victim *b)
{
    if (a->protection != b->protection)
        return a->protection > b->protection;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->breaks_gang != b->breaks_gang)
        return a->breaks_gang;
    return a->started != b->started ? a->started < b->started : a->arrival < b->arrival;
}

/* Returns whether a queue that loses the victim is now below its guarantee. The victim is already
 * counted as terminating. */
static bool breaks_guarantee(const struct preemptor *p, task_id victim)
{
    struct queue_tree *tree = p->job->tree;
    const struct amount *requests = task_spec(tree->cluster, victim)->requests;
    const struct queue *top = common_queue(p->job, victim);
    for (const struct queue *queue = queue_tree_job_of(tree, victim)->entity.parent; queue != top;
         queue = queue->entity.parent) {
        EACH_AMOUNT (i, requests) {
            const struct resource_usage *usage = entity_usage(&queue->entity, requests[i].resource);
            if (usage_staying(usage) < usage->guarantee)
                return true;
        }
    }
    return false;
}

/* Returns whether the task that was last counted as terminating violates a disruption budget. */
static bool breaks_budget(const struct preemptor *p)
{
    const struct cluster *cluster = p->job->tree->cluster;
    LIST(char) budgets =
        task_at(cluster, p->counted_as_terminating.at[p->counted_as_terminating.count - 1])
            ->group->budgets;
    EACH (b, budgets) {
        int64_t left = budget_left(cluster, budgets[b]);
        EACH_IN (i, &p->counted_as_terminating)
            left -= list_has(task_at(cluster, p->counted_as_terminating.at[i])->group->budgets,
                             budgets[b]);
        if (left < 0)
            return true;
    }
    return false;
}

/* Counts a task as terminating, and adds it to the cost. Returns whether it may be evicted. */
static bool count_task_as_terminating(struct preemptor *p, task_id id, bool is_chosen_victim,
                                      struct eviction_cost *cost)
{
    const struct queue_tree *tree = p->job->tree;
    const struct task *task = task_at(tree->cluster, id);
    int64_t priority = victim_priority(p, task);
    enum evict_reason reason = reason_for(p, id, is_chosen_victim);
    if (reason == EVICT_NOT_ALLOWED)
        return false;
    usage_count_as_terminating(task, 1);
    vec_put(&p->counted_as_terminating, id);
    bool breaks = breaks_budget(p);
    cost->entries[ENTRY_BROKEN_BUDGETS] += breaks;
    if (cost->entries[ENTRY_TOP_PRIORITY] < priority)
        cost->entries[ENTRY_TOP_PRIORITY] = priority;
    cost->entries[ENTRY_PRIORITY_SUM] += priority + PRIORITY_OFFSET;
    cost->entries[ENTRY_VICTIM_COUNT]++;
    if (reason == EVICT_BY_SHARE && entity_dominant_share(tree, &task_role(task)->job->entity) <
                                        job_share_with(p->job, p->spec->requests))
        return false;
    return !(breaks && tree->policy.budgets_are_hard) &&
           (job_eviction_rules(p->job) || !breaks_guarantee(p, id));
}

static bool was_counted(const struct preemptor *p, size_t before, task_id id)
{
    for (size_t i = 0; i < before; i++)
        if (p->counted_as_terminating.at[i] == id)
            return true;
    return false;
}

/* Counts a victim as terminating, with the rest of its gang if that must go too. Returns whether
 * all of them may be evicted. */
static bool count_victim_as_terminating(struct preemptor *p, task_id victim,
                                        struct eviction_cost *cost)
{
    const struct cluster *cluster = p->job->tree->cluster;
    struct job *job = queue_tree_job_of(p->job->tree, victim);
    if (task_at(cluster, victim)->terminating || job->is_evicted_whole)
        return true;
    bool breaks = victim_takes_whole_gang(task_at(cluster, victim));
    if (!count_task_as_terminating(p, victim, true, cost))
        return false;
    if (!breaks)
        return true;
    job->is_evicted_whole = true;
    size_t before = p->counted_as_terminating.count;
    EACH_MEMBER (id, job) {
        const struct task *task = task_at(cluster, id);
        if (task->node != NO_NODE && !task->terminating && !was_counted(p, before, id) &&
            !count_task_as_terminating(p, id, false, cost))
            return false;
    }
    return true;
}

/* Returns the cost of waiting for these tasks to finish. It prefers the fewest and the oldest
 * tasks, so that a node remains the choice while it empties. */
static struct eviction_cost cost_of_waiting(const struct victim *victims, size_t count)
{
    struct eviction_cost cost = {
        {[ENTRY_VICTIM_COUNT] = (int64_t)count, [ENTRY_START_TIME] = INT64_MIN}};
    for (size_t i = 0; i < count; i++)
        if (cost.entries[ENTRY_START_TIME] < victims[i].started)
            cost.entries[ENTRY_START_TIME] = victims[i].started;
    return cost;
}

size_t preemptor_find_veto(struct preemptor *p, const struct victim *victims, size_t count,
                           struct eviction_cost *cost)
{
    struct queue_tree *tree = p->job->tree;
    if (p->only_waits) {
        *cost = cost_of_waiting(victims, count);
        return count;
    }
    *cost = (struct eviction_cost){{[ENTRY_TOP_PROTECTION] = victims[0].protection,
                                    [ENTRY_TOP_PRIORITY] = INT64_MIN,
                                    [ENTRY_START_TIME] = ~victims[0].started}};
    size_t left = count;
    while (left && count_victim_as_terminating(p, victims[left - 1].task, cost))
        left--;
    while (p->counted_as_terminating.count) {
        task_id id = p->counted_as_terminating.at[--p->counted_as_terminating.count];
        usage_count_as_terminating(task_at(tree->cluster, id), -1);
        queue_tree_job_of(tree, id)->is_evicted_whole = false;
    }
    const struct emulation *emulation = job_emulation(p->job);
    return left ? left - 1 : emulation ? tiers_find_veto(p, emulation, victims, count) : count;
}

static bool is_candidate(const struct victim_search *search, struct victim *victim)
{
    const struct preemptor *p = (const struct preemptor *)search->strategy;
    EACH_IN (i, &p->vetoed)
        if (p->vetoed.at[i] == victim->task)
            return false;
    return preemptor_may_evict(p, victim);
}

/* Chooses victims as kube-scheduler does. If one of them cannot be evicted together with the
 * others, it starts again without that candidate. */
static stow_status select_victims(struct victim_search *search, node_id node,
                                  enum victim_outcome *out)
{
    struct preemptor *p = (struct preemptor *)search->strategy;
    bool could_help;
    TRY(evictions_could_help(search, node, &could_help));
    if (!could_help)
        return STOW_OK;
    for (p->vetoed.count = 0;;) {
        TRY(candidates_list(search, node, is_candidate, victim_is_more_important));
        TRY(dry_run_keep_needed_victims(search, node, out));
        if (*out != VICTIMS_FOUND)
            return STOW_OK;
        size_t veto =
            preemptor_find_veto(p, search->victims.at, search->victims.count, &search->cost);
        if (veto == search->victims.count)
            return STOW_OK;
        if (!vec_push(&p->vetoed, search->victims.at[veto].task))
            return STOW_ENOMEM;
    }
}

bool queue_has_overused_sibling(const struct queue *own)
{
    EACH_CHILD (child, own->entity.parent) {
        const struct queue *queue = (const struct queue *)child;
        if (child->is_job || queue == own || !queue->running || queue->def.is_unreclaimable)
            continue;
        bool is_within_deserved = true;
        EACH_IN (i, &child->usages) {
            const struct resource_usage *usage = &child->usages.at[i];
            is_within_deserved &= usage_staying(usage) <= wide_max(usage->deserved, 0);
        }
        if (!is_within_deserved)
            return true;
    }
    return false;
}

/* Returns limits_within_deserved(), without the depths at which there is nothing to reclaim. */
static uint64_t find_reclaim_depths(const struct job *job, const struct spec *spec)
{
    uint64_t depths = limits_within_deserved(job, spec->requests, 1);
    for (const struct queue *own = job->entity.parent; own->entity.parent; own = own->entity.parent)
        if (depths & BIT(own->depth - 1) && !queue_has_overused_sibling(own))
            depths &= ~BIT(own->depth - 1);
    return depths;
}

static bool emulation_evicts_for(const struct job *job)
{
    const struct emulation *emulation = job_emulation(job);
    return !emulation || emulation->evicts_for == EVICTS_FOR_ANY_TASK ||
           (emulation->evicts_for == EVICTS_FOR_MINIMUM && job_is_below_minimum(job));
}

stow_status preemptor_begin(struct preemptor *p, struct queue_tree *tree, task_id task,
                            bool only_waits, uint64_t serial, bool *may_succeed)
{
    const struct cluster *cluster = tree->cluster;
    const struct queue_tree_policy *policy = &tree->policy;
    const struct task *preempting = task_at(cluster, task);
    const struct spec *spec = preempting->group->spec;
    struct job *job = queue_tree_job_of(tree, task);
    const struct queue *queue = job->entity.parent;
    if (!vec_reserve(&p->counted_as_terminating, cluster->tasks.count))
        return STOW_ENOMEM;
    *p = (struct preemptor){{select_victims, serial},
                            job,
                            spec,
                            .only_waits = only_waits,
                            .counted_as_terminating = p->counted_as_terminating,
                            .vetoed = p->vetoed};
    *may_succeed = only_waits;
    if (only_waits || !spec->may_preempt || !spec->profile->eviction || !emulation_evicts_for(job))
        return STOW_OK;
    bool is_default_job = job == &tree->default_job,
         may_use_fairness = !is_default_job && !pending_was_evicted(tree, task);
    if (job_eviction_rules(job)) {
        p->reclaim_depths = may_use_fairness ? UINT64_MAX : 0;
        p->dominant = dominant_resource(cluster, spec->requests);
        *may_succeed =
            job_eviction_rules(job)->may_evict(job_emulation(job)->context, job, spec->requests);
        return STOW_OK;
    }
    bool stays_in_queue = policy->preemption == PREEMPT_IN_QUEUE && !is_default_job;
    p->by_priority =
        policy->preemption != PREEMPT_NOWHERE &&
        (stays_in_queue ? queue->lowest_priority : cluster->lowest_priority) < spec->priority;
    p->by_share = may_use_fairness && policy->preempts_by_share &&
                  queue->running > (job->placed_or_holding > 0);
    if (job->def.topology && job_emulation(job) && job_emulation(job)->topology_stops_preemption)
        p->by_priority = p->by_share = false;
    p->reclaim_depths = may_use_fairness && policy->reclaims ? find_reclaim_depths(job, spec) : 0;
    p->dominant = dominant_resource(cluster, spec->requests);
    *may_succeed = p->by_priority || p->by_share || p->reclaim_depths;
    int64_t since = task_created(cluster, preempting);
    if (!since && task_is_placeholder(preempting))
        since = job->def.created;
    if (*may_succeed && since && since + queue->def.preempt_delay > cluster->now &&
        queue->def.preempt_delay) {
        queue_tree_wake_by(tree, since + queue->def.preempt_delay);
        p->by_priority = p->by_share = *may_succeed = false;
        p->reclaim_depths = 0;
    }
    /* A nominated task's earlier victims may still be terminating. */
    *may_succeed |= task_is_nominated(cluster, preempting);
    return STOW_OK;
}

void preemptor_free(struct preemptor *p)
{
    vec_free(&p->counted_as_terminating);
    vec_free(&p->vetoed);
}

bool evict_reason_still_holds(struct job *job, const struct spec *placed, task_id victim,
                              enum evict_reason reason)
{
    if (job_eviction_rules(job))
        return reason != EVICT_TO_RECLAIM || job_eviction_rules(job)->may_have_reclaimed(
                                                 job_emulation(job)->context, job, victim);
    if (reason == EVICT_TO_RECLAIM)
        return limits_within_deserved(job, placed->requests, 0) &
               BIT(common_queue(job, victim)->depth);
    /* A job that has lost tasks to a reclaim may not evict to become overused again. It would be
     * reclaimed again, and the evictions would never end. */
    if (reason != EVICT_ALREADY_TERMINATING && job->progress.was_reclaimed &&
        queue_is_overused(job->entity.parent, placed->requests))
        return false;
    return reason != EVICT_BY_SHARE ||
           entity_dominant_share(job->tree, &job->entity) <=
               entity_dominant_share(job->tree, &queue_tree_job_of(job->tree, victim)->entity);
}
