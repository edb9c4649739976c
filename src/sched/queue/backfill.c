/* Finds a booking by simulating the future in a transaction: running tasks end in the order of
 * their time limits until the attempt succeeds. */
#include "sched/queue/backfill.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/sjf.h"

enum {
    TRIES_PER_ROUND = 32 /* each try scans the running tasks */
};

struct ending {
    struct heap_entry entry;
    task_id task;
};

/* The running tasks that have time limits, ordered by their end and then by arrival. */
struct endings {
    VEC(struct ending) entries;
    struct heap heap;
    struct move_list ended;
};

stow_status backfill_begin_round(struct queue_tree *tree)
{
    struct cluster *cluster = tree->cluster;
    tree->bookings_left = tree->policy.blocking == BACKFILLS_AROUND_BLOCKED ? TRIES_PER_ROUND : 0;
    for (size_t i = cluster->holders.count; i--;)
        if (task_booked_from(cluster, task_at(cluster, cluster->holders.at[i])) != NEVER)
            TRY(task_hold(cluster, cluster->holders.at[i], NO_NODE, 0));
    return STOW_OK;
}

static stow_status list_endings(const struct cluster *cluster, struct endings *out)
{
    const struct replica_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&cluster->groups.by_key, &cursor));)
        for (task_id id = group->time_limit ? group->first_bound : NO_TASK; id != NO_TASK;
             id = task_at(cluster, id)->in_group.next)
            if (!vec_push(&out->entries, (struct ending){.task = id}))
                return STOW_ENOMEM;
    EACH_IN (i, &out->entries) {
        const struct task *task = task_at(cluster, out->entries.at[i].task);
        if (!heap_add(&out->heap, &out->entries.at[i].entry, task_ends_at(cluster, task),
                      task->arrival))
            return STOW_ENOMEM;
    }
    return STOW_OK;
}

/* Unbinds the tasks that will have ended by `until`. */
static stow_status pass_time(struct cluster *cluster, struct endings *endings, int64_t until)
{
    for (struct heap_entry *first; (first = heap_first(&endings->heap)) && first->rank <= until;) {
        task_id task = CONTAINER_OF(first, struct ending, entry)->task;
        heap_remove(first);
        if (!vec_push(&endings->ended, (struct move){task, task_at(cluster, task)->node}))
            return STOW_ENOMEM;
        TRY(task_unbind(cluster, task));
    }
    return STOW_OK;
}

/* Moves members to the nodes of the tasks that end last, and the remaining members to wherever they
 * then fit. Room that is free already thus stays free for others. `ended` is in order of ending. */
static stow_status shift_members(struct attempt *a, const struct move_list *ended)
{
    struct cluster *cluster = a->tree->cluster;
    EACH_IN (i, &a->placed)
        TRY(task_unbind(cluster, a->placed.at[i].task));
    size_t left = ended->count;
    bool all_fit = true;
    for (size_t i = 0; all_fit && i < a->placed.count; i++) {
        task_id task = a->placed.at[i].task;
        struct task_class *class;
        node_id node = NO_NODE;
        bool fits = false;
        TRY(task_class_of(cluster, task, &class));
        while (!fits && left)
            TRY(fits_with_holds(cluster, class, task, node = ended->at[--left].node, &fits));
        if (!fits)
            TRY(choose_node(cluster, task, &node));
        if ((all_fit = node != NO_NODE))
            TRY(task_assign(cluster, task, node));
    }
    for (size_t i = 0; all_fit && i < a->placed.count; i++) {
        task_id task = a->placed.at[i].task;
        a->placed.at[i] =
            (struct move){task, task_at(cluster, task)->node, task_grants(cluster, task)};
    }
    return STOW_OK;
}

/* Returns false if the whole cluster has too little free for a gang of equal members. That avoids a
 * try that would place most of them and then fail. */
static bool has_enough_in_total(const struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    const struct amount *requests = task_spec(cluster, a->members.at[0].task)->requests;
    wide count =
        a->is_gang ? (wide)a->job->def.min_members - a->job->staying - a->job->finished : 0;
    bool has_enough = true;
    EACH_AMOUNT (i, requests) {
        const struct resource *resource = cluster->resources.at[requests[i].resource];
        has_enough &= count <= 1 ||
                      count * requests[i].value <= resource->total_capacity - resource->total_used;
    }
    for (size_t i = 1; !has_enough && i < a->members.count; i++)
        has_enough = task_spec(cluster, a->members.at[i].task)->requests != requests;
    return has_enough;
}

/* Advances `*time` until the members fit, and leaves them placed. If they never fit, none is
 * placed. */
static stow_status look_ahead(struct attempt *a, struct endings *endings, int64_t *time)
{
    TRY(list_endings(a->tree->cluster, endings));
    for (struct heap_entry *first; !a->placed.count && (first = heap_first(&endings->heap));) {
        *time = first->rank > *time ? first->rank : *time;
        TRY(pass_time(a->tree->cluster, endings, *time));
        if (has_enough_in_total(a))
            TRY(attempt_run(a, ATTEMPT_WITHOUT_EVICTING));
    }
    return a->placed.count > 1 && !a->job->def.topology ? shift_members(a, &endings->ended)
                                                        : STOW_OK;
}

stow_status backfill_book(struct attempt *a, bool *booked)
{
    struct queue_tree *tree = a->tree;
    struct cluster *cluster = tree->cluster;
    *booked = false;
    if (!tree->bookings_left || a->obstacle.kind != OBSTACLE_NODES)
        return STOW_OK;
    const struct obstacle obstacle = a->obstacle;
    size_t fitted = a->fitted;
    int64_t time = sjf_due_at(tree, a->members.at[0].task);
    struct endings endings = {0};
    struct transaction future = transaction_begin(cluster);
    stow_status status = look_ahead(a, &endings, &time);
    transaction_rollback(cluster, future);
    *booked = a->placed.count;
    tree->bookings_left = *booked || !endings.entries.count ? 0 : tree->bookings_left - 1;
    tree->version += *booked;
    for (size_t i = 0; status == STOW_OK && i < a->placed.count; i++)
        status = move_hold_node(cluster, &a->placed.at[i], BOOKED_FROM(time));
    a->obstacle = obstacle;
    a->fitted = fitted;
    a->placed.count = 0;
    vec_free(&endings.entries);
    vec_free(&endings.heap);
    vec_free(&endings.ended);
    return status;
}
