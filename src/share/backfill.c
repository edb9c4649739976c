#include "share/backfill.h"

#include "base/error.h"
#include "engine/hold.h"
#include "engine/transaction.h"
#include "share/brevity.h"

enum {
    TRIES_IN_A_ROUND = 32 /* each costs a walk over the running tasks */
};

/* The running tasks that have allowances, the first to end first. An entry's order is its task. */
struct endings {
    VEC(struct heap_entry) entries;
    struct heap heap;
};

stow_status backfill_begin_round(struct share *share)
{
    struct cluster *cluster = share->cluster;
    share->bookings_left = share->policy.blocking == BOOKS_FIRST_BLOCKED ? TRIES_IN_A_ROUND : 0;
    for (size_t i = cluster->holders.count; i--;)
        if (task_booked_from(cluster, task_at(cluster, cluster->holders.at[i])) != NEVER)
            TRY(task_hold(cluster, cluster->holders.at[i], NO_NODE, 0));
    return STOW_OK;
}

static stow_status list_endings(const struct cluster *cluster, struct endings *out)
{
    const struct group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&cluster->groups.by_key, &cursor));)
        for (task_id id = group->allowance ? group->first_bound : NO_TASK; id != NO_TASK;
             id = task_at(cluster, id)->in_group.next)
            if (!vec_push(&out->entries,
                          (struct heap_entry){task_ends_at(cluster, task_at(cluster, id)), id}))
                return STOW_ENOMEM;
    for (struct heap_entry *e = out->entries.at; e && e < out->entries.at + out->entries.count; e++)
        if (!heap_add(&out->heap, e, e->rank, e->order))
            return STOW_ENOMEM;
    return STOW_OK;
}

static stow_status pass_time(struct cluster *cluster, struct heap *endings, int64_t until)
{
    for (struct heap_entry *first; (first = heap_first(endings)) && first->rank <= until;) {
        heap_remove(first);
        TRY(task_unbind(cluster, (task_id)first->order));
    }
    return STOW_OK;
}

/* Leaves the members where they would be at `*time`, or none placed. */
static stow_status look_ahead(struct attempt *a, struct heap *endings, int64_t *time)
{
    while (endings->count && !a->placed.count) {
        *time = heap_first(endings)->rank > *time ? heap_first(endings)->rank : *time;
        TRY(pass_time(a->share->cluster, endings, *time));
        TRY(attempt_run(a, AS_IT_IS));
    }
    return STOW_OK;
}

stow_status backfill_book(struct attempt *a, bool *booked)
{
    struct share *share = a->share;
    struct cluster *cluster = share->cluster;
    *booked = false;
    if (!share->bookings_left || a->obstacle.kind != OBSTACLE_NODES)
        return STOW_OK;
    const struct obstacle obstacle = a->obstacle;
    size_t fitted = a->fitted;
    int64_t time = brevity_due_at(share, a->members.at[0].task);
    struct endings endings = {0};
    struct transaction future = transaction_begin(cluster);
    stow_status status = list_endings(cluster, &endings);
    if (status == STOW_OK)
        status = look_ahead(a, &endings.heap, &time);
    transaction_rollback(cluster, future);
    *booked = a->placed.count;
    share->bookings_left = *booked || !endings.entries.count ? 0 : share->bookings_left - 1;
    share->version += *booked;
    for (size_t i = 0; status == STOW_OK && i < a->placed.count; i++)
        status = task_hold(cluster, a->placed.at[i].task, a->placed.at[i].node, BOOKED_FROM(time));
    a->obstacle = obstacle;
    a->fitted = fitted;
    a->placed.count = 0;
    vec_free(&endings.entries);
    vec_free(&endings.heap);
    return status;
}
