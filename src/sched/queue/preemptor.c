#include "sched/queue/preemptor.h"

#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/preempt/candidates.h"
#include "sched/preempt/trial.h"
#include "sched/queue/emulation.h"
#include "sched/queue/limits.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/tiers.h"
#include "sched/queue/usage.h"

/* Those that are leaving go first, then what close relatives have borrowed, then distant ones. */
enum standing {
    STANDING_RECLAIMED = 1,
    STANDING_STRAYED = STANDING_RECLAIMED + MAX_QUEUE_DEPTH, /* not on what we chiefly need */
    STANDING_OUTRANKED = STANDING_STRAYED + MAX_QUEUE_DEPTH,
    STANDING_RELUCTANT = 2 * STANDING_OUTRANKED,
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

static const struct queue *meeting_point(struct job *job, task_id victim)
{
    return common_ancestor(job->entity.parent, queue_tree_job_of(job->tree, victim)->entity.parent);
}

static int64_t priority_at(const struct queue *top, const struct queue *queue, int64_t priority)
{
    for (; queue != top; queue = queue->entity.parent)
        priority = queue->def.priority + (queue->def.fences_priority ? 0 : priority);
    return priority;
}

/* `is_first` is false for a member that only follows its gang. */
static bool may_reclaim(const struct preemptor *p, task_id victim, bool is_first)
{
    struct queue_tree *tree = p->job->tree;
    const struct queue *own = p->job->entity.parent, *top = meeting_point(p->job, victim);
    const struct queue *other = queue_tree_job_of(tree, victim)->entity.parent;
    const struct spec *spec = task_spec(tree->cluster, victim);
    if (top == other || !(p->reclaim_depths & BIT(top->depth)))
        return false;
    if (tree->policy.reclaim_respects_priority &&
        priority_at(top, other, spec->priority) > priority_at(top, own, p->spec->priority))
        return false;
    for (const struct queue *queue = other; queue != top; queue = queue->entity.parent)
        if (queue->def.is_unreclaimable || (is_first && !queue_is_overused(queue, spec->requests)))
            return false;
    return true;
}

bool node_has_other_nominee(const struct job *job, task_id asker, node_id node)
{
    const struct cluster *cluster = job->tree->cluster;
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (task_is_nominee(cluster, task_at(cluster, id)) && id != asker &&
            !(queue_tree_job_of(job->tree, id) == job && job_is_forming(job)))
            return true;
    return false;
}

static enum evict_reason ground_for(const struct preemptor *p, task_id victim, bool is_first)
{
    struct queue_tree *tree = p->job->tree;
    const struct task *task = task_at(tree->cluster, victim);
    const struct job *job = queue_tree_job_of(tree, victim);
    int64_t priority = task->group->spec->priority;
    bool is_mate = job == p->job && job != &tree->default_job;
    if (p->only_waits) /* not where it would make a nominee's evictions useless */
        return (is_mate && !task->leaving && job_is_forming(job)) || task->traits & TRAIT_PINNED ||
                       (task->traits & TRAIT_LONG_RUNNING && !task->leaving) ||
                       node_has_other_nominee(p->job, NO_TASK, task->node)
                   ? EVICT_NOT_ALLOWED
                   : EVICT_ONLY_WAITING;
    bool is_near = job->entity.parent == p->job->entity.parent;
    bool is_outranked = p->by_priority && priority < p->spec->priority &&
                        (is_near || tree->policy.preemption == PREEMPT_ANYWHERE);
    if (task->leaving)
        return is_outranked || tree->policy.preemption != PREEMPT_ANYWHERE ? EVICT_ALREADY_LEAVING
                                                                           : EVICT_NOT_ALLOWED;
    if (is_mate || task->traits & TRAIT_PROTECTED)
        return EVICT_NOT_ALLOWED;
    if (p->reclaim_depths && may_reclaim(p, victim, is_first))
        return EVICT_TO_RECLAIM;
    if (is_outranked)
        return EVICT_BY_PRIORITY;
    return p->by_share && is_near && priority <= p->spec->priority &&
                   entity_dominant_share(tree, &job->entity) >
                       job_share_with(p->job, p->spec->requests)
               ? EVICT_BY_SHARE
               : EVICT_NOT_ALLOWED;
}

enum evict_reason preemptor_reason_for(const struct preemptor *p, task_id victim)
{
    return ground_for(p, victim, true);
}

/* Whether its gang would be left short. */
static bool is_vital(const struct task *victim)
{
    const struct role *role = task_role(victim);
    if (!role || victim->leaving || !job_is_gang(role->job))
        return false;
    return role->staying + role->finished <= role->min_members ||
           role->job->staying + role->job->finished <= role->job->def.min_members ||
           job_is_below_minimum(role->job);
}

bool victim_breaks_gang(const struct task *victim)
{
    if (!is_vital(victim))
        return false;
    const struct emulation *emulation = job_emulation(task_role(victim)->job);
    return !emulation || emulation->evicts_whole_gangs;
}

/* Whether the victim's queue is beyond what it deserves of the claimant's dominant resource. */
static bool has_borrowed_our_need(const struct preemptor *p, task_id victim)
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
    } else if (reason != EVICT_NOT_ALLOWED && reason != EVICT_ALREADY_LEAVING) {
        uint32_t distance =
            p->job->entity.parent->depth - meeting_point(p->job, victim->task)->depth;
        victim->protection =
            (reason != EVICT_TO_RECLAIM               ? STANDING_OUTRANKED
             : has_borrowed_our_need(p, victim->task) ? STANDING_RECLAIMED + distance
                                                      : STANDING_STRAYED + distance) +
            (task->traits & TRAIT_EVICT_LAST ? STANDING_RELUCTANT : 0);
        victim->breaks_gang = is_vital(task);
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

static bool breaks_guarantee(const struct preemptor *p, task_id victim)
{
    struct queue_tree *tree = p->job->tree;
    const struct amount *requests = task_spec(tree->cluster, victim)->requests;
    const struct queue *top = meeting_point(p->job, victim);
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

/* By the last of those that are pretended gone. */
static bool breaks_budget(const struct preemptor *p)
{
    const struct cluster *cluster = p->job->tree->cluster;
    LIST(char) budgets =
        task_at(cluster, p->counted_as_leaving.at[p->counted_as_leaving.count - 1])->group->budgets;
    EACH (b, budgets) {
        int64_t left = budget_left(cluster, budgets[b]);
        EACH_IN (i, &p->counted_as_leaving)
            left -=
                list_has(task_at(cluster, p->counted_as_leaving.at[i])->group->budgets, budgets[b]);
        if (left < 0)
            return true;
    }
    return false;
}

enum entry {
    BROKEN_BUDGETS,
    TOP_STANDING,
    TOP_PRIORITY,
    PRIORITY_SUM,
    VICTIM_COUNT,
    START,
};

/* Counts a task as gone, and adds it to the price. Returns whether it may go. */
static bool pretend_gone(struct preemptor *p, task_id id, bool is_first, struct eviction_cost *cost)
{
    const struct queue_tree *tree = p->job->tree;
    const struct task *task = task_at(tree->cluster, id);
    int64_t priority = task->group->spec->priority;
    enum evict_reason reason = ground_for(p, id, is_first);
    if (reason == EVICT_NOT_ALLOWED)
        return false;
    usage_count_as_leaving(task, 1);
    vec_put(&p->counted_as_leaving, id);
    bool breaks = breaks_budget(p);
    cost->entries[BROKEN_BUDGETS] += breaks;
    if (cost->entries[TOP_PRIORITY] < priority)
        cost->entries[TOP_PRIORITY] = priority;
    cost->entries[PRIORITY_SUM] += priority + (INT64_C(1) << 31);
    cost->entries[VICTIM_COUNT]++;
    if (reason == EVICT_BY_SHARE && entity_dominant_share(tree, &task_role(task)->job->entity) <
                                        job_share_with(p->job, p->spec->requests))
        return false;
    return !(breaks && tree->policy.budgets_are_hard) && !breaks_guarantee(p, id);
}

static bool was_pretended(const struct preemptor *p, size_t before, task_id id)
{
    for (size_t i = 0; i < before; i++)
        if (p->counted_as_leaving.at[i] == id)
            return true;
    return false;
}

static bool pretend_evicted(struct preemptor *p, task_id victim, struct eviction_cost *cost)
{
    const struct cluster *cluster = p->job->tree->cluster;
    struct job *job = queue_tree_job_of(p->job->tree, victim);
    if (task_at(cluster, victim)->leaving || job->is_evicted_whole)
        return true;
    bool breaks = victim_breaks_gang(task_at(cluster, victim));
    if (!pretend_gone(p, victim, true, cost))
        return false;
    if (!breaks)
        return true;
    job->is_evicted_whole = true;
    size_t before = p->counted_as_leaving.count;
    EACH_MEMBER (id, job) {
        const struct task *task = task_at(cluster, id);
        if (task->node != NO_NODE && !task->leaving && !was_pretended(p, before, id) &&
            !pretend_gone(p, id, false, cost))
            return false;
    }
    return true;
}

/* Waiting is for the fewest tasks, and the oldest, so that a node that drains stays the choice. */
static struct eviction_cost price_of_waiting(const struct victim *victims, size_t count)
{
    struct eviction_cost cost = {{[VICTIM_COUNT] = (int64_t)count, [START] = INT64_MIN}};
    for (size_t i = 0; i < count; i++)
        if (cost.entries[START] < victims[i].started)
            cost.entries[START] = victims[i].started;
    return cost;
}

size_t preemptor_find_veto(struct preemptor *p, const struct victim *victims, size_t count,
                           struct eviction_cost *cost)
{
    struct queue_tree *tree = p->job->tree;
    if (p->only_waits) {
        *cost = price_of_waiting(victims, count);
        return count;
    }
    *cost = (struct eviction_cost){{[TOP_STANDING] = victims[0].protection,
                                    [TOP_PRIORITY] = INT64_MIN,
                                    [START] = ~victims[0].started}};
    size_t left = count;
    while (left && pretend_evicted(p, victims[left - 1].task, cost))
        left--;
    while (p->counted_as_leaving.count) {
        task_id id = p->counted_as_leaving.at[--p->counted_as_leaving.count];
        usage_count_as_leaving(task_at(tree->cluster, id), -1);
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
        TRY(trial_keep_needed_victims(search, node, out));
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

static bool is_any_beyond(const struct queue *parent, const struct queue *own)
{
    EACH_CHILD (child, parent) {
        const struct queue *queue = (const struct queue *)child;
        if (child->is_job || queue == own || !queue->running || queue->def.is_unreclaimable)
            continue;
        bool deserves_all = true;
        EACH_IN (i, &child->usages) {
            const struct resource_usage *usage = &child->usages.at[i];
            deserves_all &= usage_staying(usage) <= wide_max(usage->deserved, 0);
        }
        if (!deserves_all)
            return true;
    }
    return false;
}

static uint64_t useful_entitlement(const struct job *job, const struct spec *spec)
{
    uint64_t depths = limits_within_deserved(job, spec->requests, 1);
    for (const struct queue *own = job->entity.parent; own->entity.parent; own = own->entity.parent)
        if (depths & BIT(own->depth - 1) && !is_any_beyond(own->entity.parent, own))
            depths &= ~BIT(own->depth - 1);
    return depths;
}

static bool peer_evicts_for(const struct job *job)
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
    const struct task *asker = task_at(cluster, task);
    const struct spec *spec = asker->group->spec;
    struct job *job = queue_tree_job_of(tree, task);
    const struct queue *queue = job->entity.parent;
    if (!vec_reserve(&p->counted_as_leaving, cluster->tasks.count))
        return STOW_ENOMEM;
    *p = (struct preemptor){{select_victims, serial},
                            job,
                            spec,
                            .only_waits = only_waits,
                            .counted_as_leaving = p->counted_as_leaving,
                            .vetoed = p->vetoed};
    *may_succeed = only_waits;
    if (only_waits || !spec->may_preempt || !spec->profile->eviction || !peer_evicts_for(job))
        return STOW_OK;
    bool is_loose = job == &tree->default_job,
         is_bold = !is_loose && !pending_was_evicted(tree, task);
    bool is_narrow = policy->preemption == PREEMPT_IN_QUEUE && !is_loose;
    p->by_priority =
        policy->preemption != PREEMPT_NOWHERE &&
        (is_narrow ? queue->lowest_priority : cluster->lowest_priority) < spec->priority;
    p->by_share =
        is_bold && policy->preempts_by_share && queue->running > (job->placed_or_holding > 0);
    p->reclaim_depths = is_bold && policy->reclaims ? useful_entitlement(job, spec) : 0;
    p->dominant = dominant_resource(cluster, spec->requests);
    *may_succeed = p->by_priority || p->by_share || p->reclaim_depths;
    int64_t since = asker->created               ? asker->created
                    : task_is_placeholder(asker) ? job->def.created
                                                 : 0;
    if (*may_succeed && since && since + queue->def.preempt_delay > cluster->now &&
        queue->def.preempt_delay) {
        queue_tree_wake_by(tree, since + queue->def.preempt_delay);
        p->by_priority = p->by_share = *may_succeed = false;
        p->reclaim_depths = 0;
    }
    /* Its victims may be on their way out. */
    *may_succeed |= task_is_nominee(cluster, asker);
    return STOW_OK;
}

void preemptor_free(struct preemptor *p)
{
    vec_free(&p->counted_as_leaving);
    vec_free(&p->vetoed);
}

bool evict_reason_still_holds(struct job *job, const struct spec *placed, task_id victim,
                              enum evict_reason reason)
{
    if (reason == EVICT_TO_RECLAIM)
        return limits_within_deserved(job, placed->requests, 0) &
               BIT(meeting_point(job, victim)->depth);
    /* It would only be reclaimed again, and its victims would reclaim in turn, for ever. */
    if (reason != EVICT_ALREADY_LEAVING && job->progress.was_reclaimed &&
        queue_is_overused(job->entity.parent, placed->requests))
        return false;
    return reason != EVICT_BY_SHARE ||
           entity_dominant_share(job->tree, &job->entity) <=
               entity_dominant_share(job->tree, &queue_tree_job_of(job->tree, victim)->entity);
}
