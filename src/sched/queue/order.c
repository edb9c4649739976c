/* Each queue keeps the children that have something to try in a heap. A change makes one account
 * stale, and mending it moves one entry at each level: O(depth x log width).
 *
 * Under HIERARCHICAL (Bhattacharya et al., SoCC 2013) a queue's use is that of its blocked children
 * as it is, plus that of each other child scaled to the smallest share among those; and resources
 * that are used up do not count. So each child gives its parent a part of one of two sums: its use
 * if it is blocked, or else its use divided by its share. The parts are integers, so that taking
 * one back is exact. */
#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/queue/ledger.h"
#include "sched/queue/line.h"

enum part {
    BLOCKED,
    OPEN
};

/* The whole cluster, in the units of a part. Times a weight and a million children, it fits. */
static const double whole_part = (double)(1 << 26);

bool order_precedes(const struct heap_entry *a, const struct heap_entry *b)
{
    const struct account *x = OWNER_OF(a, struct account, turn),
                         *y = OWNER_OF(b, struct account, turn);
    for (size_t i = 0; i < COUNT_OF(x->key); i++)
        if (x->key[i] != y->key[i])
            return x->key[i] < y->key[i];
    return x->serial < y->serial;
}

/* Numbers that are not negative have the order of their bits. */
static int64_t bits_of(double number)
{
    int64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static double fraction(wide part, wide whole)
{
    return whole > 0 ? (double)part / (double)whole : part > 0;
}

static wide capacity_of(const struct share *share, const struct stake *stake)
{
    return share->cluster->resources.at[stake->resource]->total_capacity;
}

static wide nearest_bound(const struct share *share, const struct queue *queue,
                          const struct stake *stake)
{
    if (stake->guarantee)
        return stake->guarantee;
    for (; queue; queue = queue->account.parent)
        if (stake_of(&queue->account, stake->resource)->ceiling != UNSET)
            return stake_of(&queue->account, stake->resource)->ceiling;
    return capacity_of(share, stake);
}

/* Of the cluster. */
static double hierarchical_use(const struct share *share, const struct account *account,
                               const struct stake *stake)
{
    if (account->is_job) {
        double part = fraction(stake_staying(stake), capacity_of(share, stake));
        return part < 1 ? part : 1;
    }
    const struct heap_entry *least = heap_first(&((const struct queue *)account)->ready_by_share);
    double level = least ? OWNER_OF(least, struct account, by_share)->share : 0;
    return ((double)stake->children[BLOCKED] + level * (double)stake->children[OPEN]) / whole_part;
}

static double queue_share(const struct share *share, const struct queue *queue)
{
    enum measure measure = share->policy.measure;
    if (measure == OF_CLUSTER)
        return account_dominant_share(share, &queue->account) / queue->def.weight;
    double most = -1;
    EACH_IN (i, &queue->account.stakes) {
        const struct stake *stake = &queue->account.stakes.at[i];
        double part = -1;
        if (measure == HIERARCHICAL)
            part = hierarchical_use(share, &queue->account, stake) / queue->def.weight;
        else if (measure == OF_GUARANTEE)
            part = fraction(stake_staying(stake), nearest_bound(share, queue, stake));
        else if (stake->deserved != UNSET)
            part = fraction(stake_staying(stake), stake->deserved);
        if (part > most && !bits_has(share->exhausted, (size_t)stake->resource))
            most = part;
    }
    /* One that deserves nothing loses the tie with one that has all that it deserves. */
    return most >= 0 ? most : measure == OF_DESERVED ? 1 + 1e-9 : 0;
}

static void give(struct account *account, struct stake *stake, enum part part, int64_t value)
{
    stake_of(&account->parent->account, stake->resource)->children[part] +=
        value - stake->given[part];
    stake->given[part] = value;
}

static void give_parts(const struct share *share, struct account *account, bool is_open)
{
    EACH_IN (i, &account->stakes) {
        struct stake *stake = &account->stakes.at[i];
        double use = hierarchical_use(share, account, stake) * whole_part;
        double scaled = account->share > 0 ? use / account->share : 0;
        scaled = scaled < whole_part * MAX_QUEUE_WEIGHT ? scaled : whole_part * MAX_QUEUE_WEIGHT;
        give(account, stake, BLOCKED, is_open ? 0 : (int64_t)(use + 0.5));
        give(account, stake, OPEN, is_open ? (int64_t)(scaled + 0.5) : 0);
    }
}

void order_withdraw(struct share *share, struct account *account)
{
    heap_remove(&account->turn);
    heap_remove(&account->by_share);
    for (size_t i = 0; share->gives_parts && i < account->stakes.count; i++) {
        give(account, &account->stakes.at[i], BLOCKED, 0);
        give(account, &account->stakes.at[i], OPEN, 0);
    }
}

/* Each of these two returns whether the account has something to try. */
static bool describe_job(struct job *job)
{
    struct account *account = &job->account;
    const struct waiter *first = line_first(job);
    account->priority = first ? first->priority : job->def.priority;
    account->precedence = job->share->policy.favours_short ? line_precedence(job) : 0;
    account->age = job->def.created;
    if (first && job == &job->share->loose)
        account->age = task_at(job->share->cluster, first->task)->created;
    account->share = account_dominant_share(job->share, account);
    /* A gang that is half bound wastes what it has until it gets the rest. */
    account->is_urgent = job->staying && job_is_forming(job);
    return !job->is_parked && line_has_business(job);
}

static bool describe_queue(const struct share *share, struct queue *queue)
{
    struct account *account = &queue->account;
    const struct heap_entry *entry = heap_first(&queue->ready);
    const struct account *first = entry ? OWNER_OF(entry, struct account, turn) : NULL;
    account->priority =
        queue->def.priority + (first && !queue->def.hides_priority ? first->priority : 0);
    account->age = first ? first->age : 0;
    account->precedence = first ? first->precedence : 0;
    account->share = queue_share(share, queue);
    account->is_urgent = first && first->is_urgent;
    return first != NULL;
}

static double unmet_share(const struct share *share, const struct account *account)
{
    double most = 0;
    EACH_IN (i, &account->stakes) {
        const struct stake *stake = &account->stakes.at[i];
        double part = fraction(stake->of[ASKED] - stake_staying(stake), capacity_of(share, stake));
        most = part > most ? part : most;
    }
    return most;
}

static int64_t key_under(const struct share *share, const struct account *account,
                         enum order_by criterion)
{
    const struct job *job = account->is_job ? (const struct job *)account : NULL;
    switch (criterion) {
    case BY_PRIORITY:
        return -account->priority;
    case BY_SHARE:
        return bits_of(account->share);
    case BY_FORMING:
        return job && !job_is_short(job);
    case BY_DEADLINE:
        return job && job->def.deadline ? job->def.deadline : NEVER;
    case BY_DEMAND:
        return -bits_of(unmet_share(share, account));
    case BY_GRANTS:
        return account->grants;
    case BY_PRECEDENCE:
        return account->precedence;
    default:
        return 0;
    }
}

static bool overwrite(int64_t *word, int64_t value)
{
    bool differs = *word != value;
    *word = value;
    return differs;
}

/* Returns whether it has changed. */
static bool write_key(const struct share *share, struct account *account)
{
    const enum order_by *order = account->parent->def.order;
    bool changed = overwrite(&account->key[0], !account->is_urgent);
    for (size_t i = 0; i < MAX_CRITERIA; i++)
        changed |= overwrite(&account->key[i + 1], key_under(share, account, order[i]));
    changed |= overwrite(&account->key[MAX_CRITERIA + 1], account->age ? account->age : NEVER);
    return changed;
}

static void reorder(struct share *share, struct account *account)
{
    struct queue *parent = account->parent;
    if (share->gives_parts)
        order_withdraw(share, account);
    bool is_open = account->is_job ? describe_job((struct job *)account)
                                   : describe_queue(share, (struct queue *)account);
    if (share->policy.measure == HIERARCHICAL)
        give_parts(share, account, is_open);
    if (!is_open) {
        heap_remove(&account->turn);
        return;
    }
    bool has_moved = write_key(share, account);
    /* The heaps have room for every child. */
    if (!account->turn.heap)
        heap_add(&parent->ready, &account->turn, 0, 0);
    else if (has_moved)
        heap_mend(&account->turn);
    if (share->policy.measure == HIERARCHICAL)
        heap_add(&parent->ready_by_share, &account->by_share, bits_of(account->share),
                 account->serial);
}

static void touch_below(struct share *share, struct queue *queue, bool jobs_too)
{
    EACH_CHILD (child, queue) {
        if (!child->is_job)
            touch_below(share, (struct queue *)child, jobs_too);
        else if (jobs_too)
            ((struct job *)child)->progress.is_hopeless = false;
        if (!child->is_job || jobs_too)
            order_touch(share, child);
    }
}

static void note_exhausted(struct share *share)
{
    EACH_IN (i, &share->root.account.stakes) {
        size_t number = (size_t)share->root.account.stakes.at[i].resource;
        const struct resource *resource = share->cluster->resources.at[number];
        bool is_exhausted = share->policy.measure == HIERARCHICAL &&
                            resource->total_used >= resource->total_capacity;
        share->are_queues_stale |= is_exhausted != bits_has(share->exhausted, number);
        (is_exhausted ? bits_add : bits_remove)(share->exhausted, number);
    }
}

void share_refresh(struct share *share)
{
    if (share->node_changes != share->cluster->node_changes) {
        share->node_changes = share->cluster->node_changes;
        share->are_amounts_stale = true;
        share->gives_parts |= share->policy.measure == HIERARCHICAL;
        note_exhausted(share);
        touch_below(share, &share->root, true);
    }
    for (struct account *account = share->first_stale; account; account = account->next_stale) {
        if (!account->is_job || account == &share->loose.account || share->policy.only_orders)
            continue;
        ledger_settle((struct job *)account);
        if (share->on_job_change)
            share->on_job_change(share->context, (struct job *)account);
    }
    if (share->policy.measure == HIERARCHICAL)
        note_exhausted(share);
    if (share->are_amounts_stale && !share->policy.only_orders)
        deserve_all(share);
    if (share->are_queues_stale)
        touch_below(share, &share->root, false);
    share->are_amounts_stale = share->are_queues_stale = false;
    /* In waves, so that one mending of a parent serves many children. */
    for (struct account *account; (account = share->first_stale);) {
        share->first_stale = NULL;
        for (struct account *next; account; account = next) {
            next = account->next_stale;
            account->is_stale = false;
            if (!account->parent)
                continue;
            reorder(share, account);
            if (share->on_reorder && account->is_job)
                share->on_reorder(share->context, (struct job *)account);
            order_touch(share, &account->parent->account);
        }
    }
}
