/* Adds placeholders to the cluster as pending tasks, and removes them. */
#include "sched/queue/placeholder.h"

#include "base/core/error.h"
#include "sched/queue/pending.h"

/* Removes the role's placeholders beyond the first `kept`. Sets `*count` to how many are left. */
static stow_status keep_at_most(struct role *role, size_t kept, size_t *count)
{
    struct cluster *cluster = role->job->tree->cluster;
    *count = 0;
    for (task_id id = role->owner.first_task, next; id != NO_TASK; id = next) {
        const struct task *task = task_at(cluster, id);
        next = task_queueing(cluster, id).of_owner.next;
        if (!task_is_placeholder(task) || task->removed)
            continue;
        if (*count < kept)
            ++*count;
        else
            TRY(task_remove(cluster, id));
    }
    return STOW_OK;
}

stow_status placeholders_update(struct job *job)
{
    struct cluster *cluster = job->tree->cluster;
    EACH_IN (i, &job->roles) {
        struct role *role = job->roles.at[i];
        if (!role->placeholder)
            continue;
        size_t members = role->staying + role->finished, count;
        EACH_TASK_OF (id, cluster, &role->owner)
            members += pending_contains(job->tree, id);
        size_t missing = members < role->min_members ? role->min_members - members : 0;
        TRY(keep_at_most(role, missing, &count));
        TRY(job_track_resources(job, role->placeholder->requests));
        struct task_def def = {role->name,
                               role->placeholder,
                               role->placeholder_labels,
                               .started = NEVER,
                               .traits = TRAIT_PLACEHOLDER,
                               .owner = &role->owner,
                               .precedence = INT64_MAX};
        for (task_id added; count < missing; count++)
            TRY(task_add(cluster, &def, &added));
    }
    return STOW_OK;
}

stow_status placeholder_replace(struct queue_tree *tree, task_id task)
{
    struct cluster *cluster = tree->cluster;
    const struct role *role = task_role(task_at(cluster, task));
    if (!role || !role->placeholder || task_at(cluster, task)->held_node != NO_NODE)
        return STOW_OK;
    EACH_TASK_OF (id, cluster, &role->owner) {
        node_id node = task_at(cluster, id)->held_node;
        if (task_is_placeholder(task_at(cluster, id)) && node != NO_NODE) {
            TRY(task_remove(cluster, id));
            return task_hold(cluster, task, node, NEVER);
        }
    }
    return STOW_OK;
}

stow_status placeholders_remove(struct job *job)
{
    size_t left;
    EACH_IN (i, &job->roles)
        TRY(keep_at_most(job->roles.at[i], 0, &left));
    return STOW_OK;
}
