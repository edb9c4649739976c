#include "sched/queue/stand_in.h"

#include "base/core/error.h"
#include "sched/queue/line.h"

/* The role's stand-ins beyond the first `kept` go. Returns how many are left in `*count`. */
static stow_status keep_at_most(struct role *role, size_t kept, size_t *count)
{
    struct cluster *cluster = role->job->share->cluster;
    *count = 0;
    for (task_id id = role->owner.first_task, next; id != NO_TASK; id = next) {
        const struct task *task = task_at(cluster, id);
        next = task->of_owner.next;
        if (!task_is_stand_in(task) || task->removed)
            continue;
        if (*count < kept)
            ++*count;
        else
            TRY(task_remove(cluster, id));
    }
    return STOW_OK;
}

stow_status stand_ins_make_up(struct job *job)
{
    struct cluster *cluster = job->share->cluster;
    EACH_IN (i, &job->roles) {
        struct role *role = job->roles.at[i];
        if (!role->stand_in)
            continue;
        size_t members = role->staying + role->finished, count;
        EACH_TASK_OF (id, cluster, &role->owner)
            members += line_has(job->share, id);
        size_t missing = members < role->min_members ? role->min_members - members : 0;
        TRY(keep_at_most(role, missing, &count));
        TRY(job_expect(job, role->stand_in->requests));
        struct task_def def = {role->name,
                               role->stand_in,
                               role->stand_in_labels,
                               .started = NEVER,
                               .traits = TRAIT_STAND_IN,
                               .owner = &role->owner,
                               .precedence = INT64_MAX};
        for (task_id added; count < missing; count++)
            TRY(task_add(cluster, &def, &added));
    }
    return STOW_OK;
}

stow_status stand_in_relieve(struct share *share, task_id task)
{
    struct cluster *cluster = share->cluster;
    const struct role *role = task_role(task_at(cluster, task));
    if (!role || !role->stand_in || task_at(cluster, task)->held_node != NO_NODE)
        return STOW_OK;
    EACH_TASK_OF (id, cluster, &role->owner) {
        node_id node = task_at(cluster, id)->held_node;
        if (task_is_stand_in(task_at(cluster, id)) && node != NO_NODE) {
            TRY(task_remove(cluster, id));
            return task_hold(cluster, task, node, NEVER);
        }
    }
    return STOW_OK;
}

stow_status stand_ins_dismiss(struct job *job)
{
    size_t left;
    EACH_IN (i, &job->roles)
        TRY(keep_at_most(job->roles.at[i], 0, &left));
    return STOW_OK;
}
