#include "sched/queue/claimant.h"

#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/queue/ledger.h"
#include "sched/queue/limits.h"
#include "sched/queue/line.h"
#include "sched/queue/peer.h"
#include "sched/queue/stand_in.h"
#include "sched/queue/tiers.h"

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
            a = a->account.parent;
        else
            b = b->account.parent;
    return a;
}

static const struct queue *meeting_point(struct job *job, task_id victim)
{
    return common_ancestor(job->account.parent, share_job_of(job->share, victim)->account.parent);
}

static int64_t priority_at(const struct queue *top, const struct queue *queue, int64_t priority)
{
    for (; queue != top; queue = queue->account.parent)
        priority = queue->def.priority + (queue->def.hides_priority ? 0 : priority);
    return priority;
}

/* `is_first` is false for a member that only follows its gang. */
static bool may_reclaim(const struct claimant *c, task_id victim, bool is_first)
{
    struct share *share = c->job->share;
    const struct queue *own = c->job->account.parent, *top = meeting_point(c->job, victim);
    const struct queue *other = share_job_of(share, victim)->account.parent;
    const struct spec *spec = task_spec(share->cluster, victim);
    if (top == other || !(c->entitled & BIT(top->depth)))
        return false;
    if (share->policy.reclaim_spares_higher &&
        priority_at(top, other, spec->priority) > priority_at(top, own, c->spec->priority))
        return false;
    for (const struct queue *queue = other; queue != top; queue = queue->account.parent)
        if (queue->def.is_shielded || (is_first && !limits_is_beyond(queue, spec->requests)))
            return false;
    return true;
}

double claimant_share_when_placed(const struct claimant *c)
{
    const struct cluster *cluster = c->job->share->cluster;
    double most = account_dominant_share(c->job->share, &c->job->account);
    EACH_VALUE (i, c->spec->requests) {
        const struct amount *request = &c->spec->requests[i];
        wide whole = cluster->resources.at[request->resource]->total_capacity;
        wide used = stake_staying(stake_of(&c->job->account, request->resource)) + request->value;
        double part = whole ? (double)used / (double)whole : 1;
        most = part > most ? part : most;
    }
    return most;
}

bool claimant_meets_nominee(const struct job *job, task_id asker, node_id node)
{
    const struct cluster *cluster = job->share->cluster;
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (task_is_nominee(cluster, task_at(cluster, id)) && id != asker &&
            !(share_job_of(job->share, id) == job && job_is_forming(job)))
            return true;
    return false;
}

static enum ground ground_for(const struct claimant *c, task_id victim, bool is_first)
{
    struct share *share = c->job->share;
    const struct task *task = task_at(share->cluster, victim);
    const struct job *job = share_job_of(share, victim);
    int64_t priority = task->group->spec->priority;
    bool is_mate = job == c->job && job != &share->loose;
    if (c->only_waits) /* not where it would make a nominee's evictions useless */
        return (is_mate && !task->leaving && job_is_forming(job)) || task->traits & TRAIT_PINNED ||
                       (task->traits & TRAIT_LASTING && !task->leaving) ||
                       claimant_meets_nominee(c->job, NO_TASK, task->node)
                   ? NO_GROUND
                   : GROUND_WAITING;
    bool is_near = job->account.parent == c->job->account.parent;
    bool is_outranked = c->by_priority && priority < c->spec->priority &&
                        (is_near || share->policy.preemption == PREEMPT_ANYWHERE);
    if (task->leaving)
        return is_outranked || share->policy.preemption != PREEMPT_ANYWHERE ? GROUND_LEAVING
                                                                            : NO_GROUND;
    if (is_mate || task->traits & TRAIT_PROTECTED)
        return NO_GROUND;
    if (c->entitled && may_reclaim(c, victim, is_first))
        return GROUND_RECLAIM;
    if (is_outranked)
        return GROUND_PRIORITY;
    return c->by_share && is_near && priority <= c->spec->priority &&
                   account_dominant_share(share, &job->account) > claimant_share_when_placed(c)
               ? GROUND_SHARE
               : NO_GROUND;
}

enum ground claimant_ground(const struct claimant *claim, task_id victim)
{
    return ground_for(claim, victim, true);
}

/* Whether its gang would be left short. */
static bool is_vital(const struct task *victim)
{
    const struct role *role = task_role(victim);
    if (!role || victim->leaving || !job_is_gang(role->job))
        return false;
    return role->staying + role->finished <= role->min_members ||
           role->job->staying + role->job->finished <= role->job->def.min_members ||
           job_is_short(role->job);
}

bool victim_breaks_gang(const struct task *victim)
{
    if (!is_vital(victim))
        return false;
    const struct peer *peer = job_peer(task_role(victim)->job);
    return !peer || peer->evicts_whole_gangs;
}

/* Whether the victim's queue is beyond what it deserves of the claimant's dominant resource. */
static bool has_borrowed_our_need(const struct claimant *c, task_id victim)
{
    const struct queue *queue = share_job_of(c->job->share, victim)->account.parent;
    const struct stake *stake = stake_of(&queue->account, c->dominant);
    return stake && stake_staying(stake) > wide_max(stake->deserved, 0);
}

static int64_t dominant_resource(const struct cluster *cluster, const struct amount *requests)
{
    int64_t found = 0;
    double most = 0;
    EACH_VALUE (i, requests) {
        wide whole = cluster->resources.at[requests[i].resource]->total_capacity;
        if (whole && (double)requests[i].value / (double)whole > most) {
            most = (double)requests[i].value / (double)whole;
            found = requests[i].resource;
        }
    }
    return found;
}

static bool consider(struct victim_judge *judge, struct victim *victim)
{
    const struct claimant *c = (const struct claimant *)judge;
    const struct task *task = task_at(c->job->share->cluster, victim->task);
    enum ground ground = claimant_ground(c, victim->task);
    if (ground == GROUND_WAITING) {
        victim->priority = 0;
    } else if (ground != NO_GROUND && ground != GROUND_LEAVING) {
        uint32_t distance =
            c->job->account.parent->depth - meeting_point(c->job, victim->task)->depth;
        victim->standing =
            (ground != GROUND_RECLAIM                 ? STANDING_OUTRANKED
             : has_borrowed_our_need(c, victim->task) ? STANDING_RECLAIMED + distance
                                                      : STANDING_STRAYED + distance) +
            (task->traits & TRAIT_RELUCTANT ? STANDING_RELUCTANT : 0);
        victim->is_vital = is_vital(task);
    }
    return ground != NO_GROUND;
}

static bool outranks(const struct victim *a, const struct victim *b)
{
    if (a->standing != b->standing)
        return a->standing > b->standing;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->is_vital != b->is_vital)
        return a->is_vital;
    return a->started != b->started ? a->started < b->started : a->arrival < b->arrival;
}

static bool breaks_guarantee(const struct claimant *c, task_id victim)
{
    struct share *share = c->job->share;
    const struct amount *requests = task_spec(share->cluster, victim)->requests;
    const struct queue *top = meeting_point(c->job, victim);
    for (const struct queue *queue = share_job_of(share, victim)->account.parent; queue != top;
         queue = queue->account.parent) {
        EACH_VALUE (i, requests) {
            const struct stake *stake = stake_of(&queue->account, requests[i].resource);
            if (stake_staying(stake) < stake->guarantee)
                return true;
        }
    }
    return false;
}

/* By the last of those that are pretended gone. */
static bool breaks_budget(const struct claimant *c)
{
    const struct cluster *cluster = c->job->share->cluster;
    LIST(char) budgets = task_at(cluster, c->pretended.at[c->pretended.count - 1])->group->budgets;
    EACH (b, budgets) {
        int64_t left = budget_left(cluster, budgets[b]);
        EACH_IN (i, &c->pretended)
            left -= list_has(task_at(cluster, c->pretended.at[i])->group->budgets, budgets[b]);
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
static bool pretend_gone(struct claimant *c, task_id id, bool is_first, struct price *price)
{
    const struct share *share = c->job->share;
    const struct task *task = task_at(share->cluster, id);
    int64_t priority = task->group->spec->priority;
    enum ground ground = ground_for(c, id, is_first);
    if (ground == NO_GROUND)
        return false;
    ledger_pretend(task, 1);
    vec_put(&c->pretended, id);
    bool breaks = breaks_budget(c);
    price->entries[BROKEN_BUDGETS] += breaks;
    if (price->entries[TOP_PRIORITY] < priority)
        price->entries[TOP_PRIORITY] = priority;
    price->entries[PRIORITY_SUM] += priority + (INT64_C(1) << 31);
    price->entries[VICTIM_COUNT]++;
    if (ground == GROUND_SHARE && account_dominant_share(share, &task_role(task)->job->account) <
                                      claimant_share_when_placed(c))
        return false;
    return !(breaks && share->policy.budgets_are_hard) && !breaks_guarantee(c, id);
}

static bool was_pretended(const struct claimant *c, size_t before, task_id id)
{
    for (size_t i = 0; i < before; i++)
        if (c->pretended.at[i] == id)
            return true;
    return false;
}

static bool pretend_evicted(struct claimant *c, task_id victim, struct price *price)
{
    const struct cluster *cluster = c->job->share->cluster;
    struct job *job = share_job_of(c->job->share, victim);
    if (task_at(cluster, victim)->leaving || job->is_doomed)
        return true;
    bool breaks = victim_breaks_gang(task_at(cluster, victim));
    if (!pretend_gone(c, victim, true, price))
        return false;
    if (!breaks)
        return true;
    job->is_doomed = true;
    size_t before = c->pretended.count;
    EACH_MEMBER (id, job) {
        const struct task *task = task_at(cluster, id);
        if (task->node != NO_NODE && !task->leaving && !was_pretended(c, before, id) &&
            !pretend_gone(c, id, false, price))
            return false;
    }
    return true;
}

/* Waiting is for the fewest tasks, and the oldest, so that a node that drains stays the choice. */
static struct price price_of_waiting(const struct victim *victims, size_t count)
{
    struct price price = {{[VICTIM_COUNT] = (int64_t)count, [START] = INT64_MIN}};
    for (size_t i = 0; i < count; i++)
        if (price.entries[START] < victims[i].started)
            price.entries[START] = victims[i].started;
    return price;
}

static size_t object(struct victim_judge *judge, const struct victim *victims, size_t count,
                     struct price *price)
{
    struct claimant *c = (struct claimant *)judge;
    struct share *share = c->job->share;
    if (c->only_waits) {
        *price = price_of_waiting(victims, count);
        return count;
    }
    *price = (struct price){{[TOP_STANDING] = victims[0].standing,
                             [TOP_PRIORITY] = INT64_MIN,
                             [START] = ~victims[0].started}};
    size_t left = count;
    while (left && pretend_evicted(c, victims[left - 1].task, price))
        left--;
    while (c->pretended.count) {
        task_id id = c->pretended.at[--c->pretended.count];
        ledger_pretend(task_at(share->cluster, id), -1);
        share_job_of(share, id)->is_doomed = false;
    }
    const struct peer *peer = job_peer(c->job);
    return left ? left - 1 : peer ? tiers_object(c, peer, victims, count) : count;
}

static bool is_any_beyond(const struct queue *parent, const struct queue *own)
{
    EACH_CHILD (child, parent) {
        const struct queue *queue = (const struct queue *)child;
        if (child->is_job || queue == own || !queue->running || queue->def.is_shielded)
            continue;
        bool deserves_all = true;
        EACH_IN (i, &child->stakes) {
            const struct stake *stake = &child->stakes.at[i];
            deserves_all &= stake_staying(stake) <= wide_max(stake->deserved, 0);
        }
        if (!deserves_all)
            return true;
    }
    return false;
}

static uint64_t useful_entitlement(const struct job *job, const struct spec *spec)
{
    uint64_t depths = limits_entitlement(job, spec->requests, 1);
    for (const struct queue *own = job->account.parent; own->account.parent;
         own = own->account.parent)
        if (depths & BIT(own->depth - 1) && !is_any_beyond(own->account.parent, own))
            depths &= ~BIT(own->depth - 1);
    return depths;
}

static bool peer_evicts_for(const struct job *job)
{
    const struct peer *peer = job_peer(job);
    return !peer || peer->evicts_for == EVICTS_FOR_ANY_TASK ||
           (peer->evicts_for == EVICTS_FOR_MINIMUM && job_is_short(job));
}

stow_status claimant_begin(struct claimant *claim, struct share *share, task_id task,
                           bool only_waits, uint64_t serial, bool *has_hope)
{
    const struct cluster *cluster = share->cluster;
    const struct share_policy *policy = &share->policy;
    const struct task *asker = task_at(cluster, task);
    const struct spec *spec = asker->group->spec;
    struct job *job = share_job_of(share, task);
    const struct queue *queue = job->account.parent;
    if (!vec_reserve(&claim->pretended, cluster->tasks.count))
        return STOW_ENOMEM;
    *claim = (struct claimant){{{.outranks = outranks}, serial, consider, object},
                               job,
                               spec,
                               .only_waits = only_waits,
                               .pretended = claim->pretended};
    *has_hope = only_waits;
    if (only_waits || !spec->may_preempt || !spec->profile->eviction || !peer_evicts_for(job))
        return STOW_OK;
    bool is_loose = job == &share->loose, is_bold = !is_loose && !line_is_meek(share, task);
    bool is_narrow = policy->preemption == PREEMPT_IN_QUEUE && !is_loose;
    claim->by_priority =
        policy->preemption != PREEMPT_NOWHERE &&
        (is_narrow ? queue->lowest_priority : cluster->lowest_priority) < spec->priority;
    claim->by_share = is_bold && policy->evens_jobs && queue->running > (job->present > 0);
    claim->entitled = is_bold && policy->reclaims ? useful_entitlement(job, spec) : 0;
    claim->dominant = dominant_resource(cluster, spec->requests);
    *has_hope = claim->by_priority || claim->by_share || claim->entitled;
    int64_t since = asker->created            ? asker->created
                    : task_is_stand_in(asker) ? job->def.created
                                              : 0;
    if (*has_hope && since && since + queue->def.preempt_delay > cluster->now &&
        queue->def.preempt_delay) {
        line_wake_by(share, since + queue->def.preempt_delay);
        claim->by_priority = claim->by_share = *has_hope = false;
        claim->entitled = 0;
    }
    /* Its victims may be on their way out. */
    *has_hope |= task_is_nominee(cluster, asker);
    return STOW_OK;
}

void claimant_free(struct claimant *claim)
{
    vec_free(&claim->pretended);
}

bool ground_is_upheld(struct job *job, const struct spec *placed, task_id victim,
                      enum ground ground)
{
    if (ground == GROUND_RECLAIM)
        return limits_entitlement(job, placed->requests, 0) &
               BIT(meeting_point(job, victim)->depth);
    /* It would only be reclaimed again, and its victims would reclaim in turn, for ever. */
    if (ground != GROUND_LEAVING && job->progress.was_reclaimed &&
        limits_is_beyond(job->account.parent, placed->requests))
        return false;
    return ground != GROUND_SHARE ||
           account_dominant_share(job->share, &job->account) <=
               account_dominant_share(job->share, &share_job_of(job->share, victim)->account);
}
