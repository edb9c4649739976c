/* The public calls on tasks, and the groups in which pending tasks wait. */
#include "lib/aurora/state.h"

#include <inttypes.h>

stow_status aurora_find_task(const stow_aurora *a, stow_aurora_task handle, bool must_be_pending,
                             task_id *out, stow_error *err)
{
    *out = aurora_task_from_handle(a, handle);
    if (*out == NO_TASK)
        return error_set(err, STOW_ENOENT, "there is no task %" PRIu64, handle);
    if (must_be_pending && task_at(a->cluster, *out)->node != NO_NODE)
        return error_set(err, STOW_EINVAL, "the task %" PRIu64 " is not pending", handle);
    return STOW_OK;
}

void aurora_group_free(struct aurora_group *group)
{
    EACH_IN (i, &group->slots)
        vec_free(&group->slots.at[i].victims);
    vec_free(&group->slots);
    free(group);
}

static void free_group_if_empty(stow_aurora *a, struct aurora_group *group)
{
    if (group->members)
        return;
    aurora_end_reservation(a, group);
    map_remove(&a->groups, MAP_KEY(group->config));
    aurora_group_free(group);
}

/* Returns the group for a configuration, creating it if needed, or NULL when memory runs out. */
static struct aurora_group *group_for(stow_aurora *a, const struct aurora_config *config)
{
    struct aurora_group *group = map_get(&a->groups, config);
    size_t count = a->groups.count + 1;
    if (group || !vec_reserve(&a->due, count) || !vec_reserve(&a->reservations, count) ||
        !(group = malloc(sizeof *group)))
        return group;
    a->group_serial = a->group_serial % (UINT32_MAX - 1) + 1;
    *group = (struct aurora_group){config, .serial = a->group_serial, .first_pending = NO_TASK,
                                   .last_pending = NO_TASK};
    if (aurora_make_spec(a, group) == STOW_OK && map_put(&a->groups, config, group))
        return group;
    free(group);
    return NULL;
}

static void join_pending(stow_aurora *a, struct aurora_group *group, task_id id, int64_t now)
{
    a->tasks.at[id] = (struct aurora_task){group, now, group->last_pending, NO_TASK};
    *(group->last_pending == NO_TASK ? &group->first_pending
                                     : &a->tasks.at[group->last_pending].next) = id;
    group->last_pending = id;
    group->members++;
    if (group->due.heap)
        return;
    group->penalty = 0;
    heap_add(&a->due, &group->due, now + 1, ++a->draws);
}

static void leave_pending(stow_aurora *a, task_id id)
{
    const struct aurora_task *task = &a->tasks.at[id];
    struct aurora_group *group = task->group;
    *(task->previous == NO_TASK ? &group->first_pending : &a->tasks.at[task->previous].next) =
        task->next;
    *(task->next == NO_TASK ? &group->last_pending : &a->tasks.at[task->next].previous) =
        task->previous;
    if (group->first_pending == NO_TASK)
        heap_remove(&group->due);
}

static stow_status add_tasks(stow_aurora *a, const stow_aurora_config *wanted, size_t count,
                             int64_t now, stow_aurora_task *out, stow_error *err)
{
    const struct aurora_config *config;
    TRY(aurora_check_time(now, err));
    TRY(aurora_read_config(a, wanted, &config, err));
    if (count >= NO_TASK - a->cluster->tasks.count)
        return error_set(err, STOW_ERANGE, "there cannot be more than 2^32 - 2 tasks");
    struct aurora_group *group =
        vec_reserve(&a->tasks, a->cluster->tasks.count + count) ? group_for(a, config) : NULL;
    if (!group)
        return STOW_ENOMEM;
    stow_status status = STOW_OK;
    size_t added = 0;
    for (task_id id;
         added < count &&
         !(status =
               task_add(a->cluster, &(struct task_def){.spec = group->spec, group->labels}, &id));
         added++) {
        join_pending(a, group, id, now);
        if (out)
            out[added] = aurora_task_handle(a, id);
    }
    for (; status != STOW_OK && added; added--, group->members--) {
        task_id id = group->last_pending;
        leave_pending(a, id);
        task_remove(a->cluster, id); /* this cannot fail outside a transaction */
    }
    free_group_if_empty(a, group);
    return status;
}

stow_status stow_aurora_tasks_add(stow_aurora *a, const stow_aurora_config *config, size_t count,
                                  int64_t now_ms, stow_aurora_task *out, stow_error *err)
{
    return aurora_leave(a, add_tasks(aurora_enter(a), config, count, now_ms, out, err), err);
}

stow_status aurora_assign(stow_aurora *a, task_id id, node_id host)
{
    struct aurora_group *group = a->tasks.at[id].group;
    TRY(task_bind(a->cluster, id, host, NULL));
    leave_pending(a, id);
    if (group->reservation.heap && group->reserved_host == host)
        aurora_end_reservation(a, group);
    return STOW_OK;
}

static stow_status assign(stow_aurora *a, stow_aurora_task handle, const char *host,
                          stow_error *err)
{
    task_id id;
    node_id node;
    TRY(aurora_find_task(a, handle, true, &id, err));
    TRY(aurora_find_host(a, host, &node, err));
    return aurora_assign(a, id, node);
}

stow_status stow_aurora_task_bind(stow_aurora *a, stow_aurora_task task, const char *host,
                                  stow_error *err)
{
    return aurora_leave(a, assign(aurora_enter(a), task, host, err), err);
}

stow_status stow_aurora_task_remove(stow_aurora *a, stow_aurora_task handle, stow_error *err)
{
    task_id id;
    TRY(aurora_find_task(a, handle, false, &id, err));
    bool was_pending = task_at(a->cluster, id)->node == NO_NODE;
    TRY(aurora_leave(a, task_remove(a->cluster, id), err));
    if (was_pending)
        leave_pending(a, id);
    a->tasks.at[id].group->members--;
    free_group_if_empty(a, a->tasks.at[id].group);
    return STOW_OK;
}
