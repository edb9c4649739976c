/* Making, moving and freeing queues and jobs. All that can fail happens here, so that the sums and
 * the order can follow the engine without failing. */
#include "base/core/error.h"
#include "sched/queue/ledger.h"

static bool make_room_under(struct share *share, struct queue *parent,
                            const struct account *account)
{
    EACH_IN (i, &account->stakes)
        if (!ledger_ensure(share, &parent->account, account->stakes.at[i].resource))
            return false;
    return vec_reserve(&parent->ready, parent->child_count + 1) &&
           vec_reserve(&parent->ready_by_share, parent->child_count + 1);
}

static void attach(struct share *share, struct account *account, struct queue *parent)
{
    account->parent = parent;
    account->previous_sibling = NULL;
    account->next_sibling = parent->first_child;
    if (parent->first_child)
        parent->first_child->previous_sibling = account;
    parent->first_child = account;
    parent->child_count++;
    parent->queue_count += !account->is_job;
    ledger_shift(account, 1);
    order_touch(share, account);
}

static void detach(struct share *share, struct account *account)
{
    struct queue *parent = account->parent;
    if (!parent)
        return;
    order_withdraw(share, account);
    order_touch(share, &parent->account);
    ledger_shift(account, -1);
    *(account->previous_sibling ? &account->previous_sibling->next_sibling : &parent->first_child) =
        account->next_sibling;
    if (account->next_sibling)
        account->next_sibling->previous_sibling = account->previous_sibling;
    parent->child_count--;
    parent->queue_count -= !account->is_job;
    account->parent = NULL;
    share->are_amounts_stale |= share->policy.derives_deserved;
}

static bool ensure_all(struct share *share, struct account *account, const struct amount *amounts)
{
    EACH_VALUE (i, amounts)
        if (!ledger_ensure(share, account, amounts[i].resource))
            return false;
    return true;
}

static void queue_init(struct share *share, struct queue *queue, const char *name)
{
    *queue = (struct queue){.account = {.name = name, .serial = ++share->serial},
                            .def = {.weight = 1, .order = {BY_PRIORITY}},
                            .ready.precedes = order_precedes,
                            .lowest_priority = INT64_MAX};
}

static void job_init(struct share *share, struct job *job, const char *name)
{
    *job = (struct job){.account = {.name = name, .is_job = true, .serial = ++share->serial},
                        .share = share,
                        .lowest_priority = INT64_MAX};
}

stow_status share_open(struct share *share, struct cluster *cluster)
{
    *share = (struct share){.cluster = cluster,
                            .policy = {.overcommit = 1, .reserve_after = NEVER},
                            .wake_at = NEVER,
                            .version = 1};
    cluster->on_owned = ledger_follow;
    queue_init(share, &share->root, NULL);
    job_init(share, &share->loose, NULL);
    share->loose.progress.is_admitted = true;
    if (!vec_reserve(&share->parked, 1))
        return STOW_ENOMEM;
    return job_define(&share->loose, (struct job_def){&share->root});
}

static void free_account(struct share *share, struct account *account)
{
    if (account->is_job) {
        struct job *job = (struct job *)account;
        EACH_IN (i, &job->roles)
            free(job->roles.at[i]);
        vec_free(&job->roles);
        vec_free(&job->waiting);
        vec_free(&job->parked);
    } else {
        struct queue *queue = (struct queue *)account;
        for (struct account *child; (child = queue->first_child);) {
            queue->first_child = child->next_sibling;
            free_account(share, child);
        }
        vec_free(&queue->ready);
        vec_free(&queue->ready_by_share);
    }
    vec_free(&account->stakes);
    if (account != &share->root.account && account != &share->loose.account)
        free(account);
}

void share_close(struct share *share)
{
    free_account(share, &share->root.account);
    vec_free(&share->listed);
    vec_free(&share->parked);
    vec_free(&share->holding);
    map_free(&share->habits);
    share->first_stale = NULL;
}

void share_set_policy(struct share *share, struct share_policy policy)
{
    share->policy = policy;
    share->loose.def.is_outsider = policy.loose_is_outsider;
    share->node_changes = share->cluster->node_changes - 1; /* which outdates everything */
}

void queue_mark(const struct queue *queue)
{
    const void *const atoms[] = {queue->account.name, queue->def.limit, queue->def.deserved,
                                 queue->def.guarantee};
    for (size_t i = 0; i < COUNT_OF(atoms); i++)
        atom_mark(atoms[i]);
    EACH_CHILD (child, queue) {
        if (!child->is_job) {
            queue_mark((const struct queue *)child);
            continue;
        }
        const struct job *job = (const struct job *)child;
        atom_mark(child->name);
        atom_mark(job->def.caps);
        atom_mark(job->def.minimum);
        EACH_IN (i, &job->roles) {
            atom_mark(job->roles.at[i]->name);
            atom_mark(job->roles.at[i]->stand_in);
            atom_mark(job->roles.at[i]->stand_in_labels);
        }
    }
}

struct queue *queue_create(struct share *share, const char *name)
{
    struct queue *queue = malloc(sizeof *queue);
    if (queue)
        queue_init(share, queue, name);
    return queue;
}

/* Returns the greatest depth at or below it. */
static uint32_t set_depths(struct queue *queue, uint32_t depth)
{
    uint32_t deepest = queue->depth = depth;
    EACH_CHILD (child, queue) {
        uint32_t below = child->is_job ? 0 : set_depths((struct queue *)child, depth + 1);
        deepest = below > deepest ? below : deepest;
    }
    return deepest;
}

static stow_status move_queue(struct share *share, struct queue *queue, struct queue *parent)
{
    for (const struct queue *above = parent; above; above = above->account.parent)
        if (above == queue)
            return STOW_ERANGE;
    if (!make_room_under(share, parent, &queue->account))
        return STOW_ENOMEM;
    uint32_t depth = queue->depth;
    if (set_depths(queue, parent->depth + 1) >= MAX_QUEUE_DEPTH) {
        set_depths(queue, depth);
        return STOW_ERANGE;
    }
    detach(share, &queue->account);
    attach(share, &queue->account, parent);
    return STOW_OK;
}

stow_status queue_define(struct share *share, struct queue *queue, struct queue_def def)
{
    struct account *account = &queue->account;
    if (!ensure_all(share, account, def.limit) || !ensure_all(share, account, def.deserved) ||
        !ensure_all(share, account, def.guarantee))
        return STOW_ENOMEM;
    if (def.parent && def.parent != account->parent)
        TRY(move_queue(share, queue, def.parent));
    if (memcmp(def.order, queue->def.order, sizeof def.order) != 0)
        EACH_CHILD (child, queue)
            order_touch(share, child);
    if (def.limit != queue->def.limit) /* hopeless jobs must look again */
        share_set_policy(share, share->policy);
    queue->def = def;
    if (!def.parent) { /* a cap's limits depend on nothing else */
        EACH_IN (i, &account->stakes)
            account->stakes.at[i].limit = UNSET;
        EACH_VALUE (i, def.limit)
            stake_of(account, def.limit[i].resource)->limit = def.limit[i].value;
    }
    share->are_amounts_stale = share->are_queues_stale = true;
    return STOW_OK;
}

/* The list of stale accounts has no way to lose one. */
static void remove_account(struct share *share, struct account *account)
{
    if (account->is_stale)
        share_refresh(share);
    detach(share, account);
}

void queue_free(struct share *share, struct queue *queue)
{
    remove_account(share, &queue->account);
    share->are_amounts_stale = true;
    free_account(share, &queue->account);
}

static void count_job(struct job *job, int sign)
{
    job->share->gang_count += job_def_is_gang(&job->def) ? (size_t)sign : 0;
    EACH (i, job->def.caps)
        job->def.caps[i]->user_count += (size_t)sign;
}

static bool ensure_in_caps(struct job *job, struct queue *const *caps)
{
    EACH (i, caps)
        EACH_IN (j, &job->account.stakes)
            if (!ledger_ensure(job->share, &caps[i]->account, job->account.stakes.at[j].resource))
                return false;
    return true;
}

stow_status job_define(struct job *job, struct job_def def)
{
    struct share *share = job->share;
    TRY(job_expect(job, def.minimum));
    if (!make_room_under(share, def.queue, &job->account) || !ensure_in_caps(job, def.caps))
        return STOW_ENOMEM;
    detach(share, &job->account);
    count_job(job, -1);
    job->progress.has_had_minimum &= def.minimum == job->def.minimum || !job->def.minimum;
    job->def = def;
    count_job(job, 1);
    attach(share, &job->account, def.queue);
    job_wake(job);
    return STOW_OK;
}

struct job *job_create(struct share *share, const char *name, struct job_def def)
{
    if (!vec_reserve(&share->parked, share->job_count + 2) ||
        !vec_reserve(&share->holding, share->job_count + 1))
        return NULL;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    job_init(share, job, name);
    if (job_define(job, def) != STOW_OK) {
        free_account(share, &job->account);
        return NULL;
    }
    share->job_count++;
    return job;
}

struct role *job_role(struct job *job, const char *name)
{
    EACH_IN (i, &job->roles)
        if (job->roles.at[i]->name == name)
            return job->roles.at[i];
    struct role *role =
        vec_reserve(&job->roles, job->roles.count + 1) ? malloc(sizeof *role) : NULL;
    if (role) {
        *role = (struct role){{NO_TASK}, job, name};
        vec_put(&job->roles, role);
    }
    return role;
}

stow_status job_expect(struct job *job, const struct amount *requests)
{
    return ensure_all(job->share, &job->account, requests) && ensure_in_caps(job, job->def.caps)
               ? STOW_OK
               : STOW_ENOMEM;
}

void job_wake(struct job *job)
{
    job->is_parked = job->progress.is_hopeless = false;
    order_touch(job->share, &job->account);
}

bool job_is_empty(const struct job *job)
{
    EACH_IN (i, &job->roles)
        if (job->roles.at[i]->owner.first_task != NO_TASK)
            return false;
    return true;
}

bool job_is_short(const struct job *job)
{
    EACH_IN (i, &job->roles)
        if (role_is_short(job->roles.at[i]))
            return true;
    return job->staying + job->finished < job->def.min_members;
}

void job_free(struct job *job)
{
    struct share *share = job->share;
    remove_account(share, &job->account);
    heap_remove(&job->parking);
    heap_remove(&job->holding);
    count_job(job, -1);
    share->job_count--;
    free_account(share, &job->account);
}
