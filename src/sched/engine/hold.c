#include "sched/engine/hold.h"

#include "base/core/error.h"
#include "sched/engine/transaction.h"

bool hold_outranks(const struct cluster *cluster, task_id owner, int64_t priority)
{
    const struct task *task = task_at(cluster, owner);
    return task->group->spec->priority >= priority ||
           (task->owner && task_is_nominee(cluster, task) && cluster->nominee_priority >= priority);
}

bool hold_blocks(const struct cluster *cluster, task_id owner, task_id asker)
{
    const struct task *task = task_at(cluster, owner);
    int64_t booked_from = task_booked_from(cluster, task);
    return owner != asker && task->node == NO_NODE &&
           task_hold_expiry(cluster, task) > cluster->now &&
           hold_outranks(cluster, owner, task_spec(cluster, asker)->priority) &&
           (booked_from == NEVER || task_ends_at(cluster, task_at(cluster, asker)) > booked_from);
}

/* The time from which all the holds that bind the asker there count; NEVER if one counts now. */
static int64_t first_booked(const struct cluster *cluster, task_id asker, node_id node)
{
    int64_t first = NEVER;
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id)) {
        if (!hold_blocks(cluster, id, asker))
            continue;
        int64_t time = task_booked_from(cluster, task_at(cluster, id));
        if (time == NEVER)
            return NEVER;
        first = time < first ? time : first;
    }
    return first;
}

stow_status holds_apply(struct cluster *cluster, task_id asker, node_id node)
{
    int64_t time = first_booked(cluster, asker, node);
    for (task_id id = cluster->nodes[node].first_task, next; time != NEVER && id != NO_TASK;
         id = next) {
        next = task_at(cluster, id)->on_node.next;
        /* An owner that a trial has bound must stay, or it would bind the asker again. */
        if (task_ends_at(cluster, task_at(cluster, id)) <= time &&
            task_at(cluster, id)->held_node == NO_NODE)
            TRY(task_unbind(cluster, id));
    }
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (hold_blocks(cluster, id, asker))
            TRY(task_bind(cluster, id, node, task_held_grants(cluster, id)));
    return STOW_OK;
}

static bool has_parts(const struct task_class *class, node_id node, LIST(struct grant) grants)
{
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (f->grants_are_free && !f->grants_are_free(f, node, grants))
            return false;
    return true;
}

/* Tries what the asker would get as things are, and what it would get with the holds imposed. */
static stow_status find_parts(struct cluster *cluster, const struct task_class *class,
                              task_id asker, node_id node, LIST(struct grant) *out, bool *found)
{
    LIST(struct grant) with_holds = NULL;
    TRY(task_class_grants(cluster, class, node, out));
    struct transaction trial = transaction_begin(cluster);
    stow_status status = holds_apply(cluster, asker, node);
    *found = has_parts(class, node, *out);
    if (status == STOW_OK && !*found && task_class_fits(cluster, class, node))
        status = task_class_grants(cluster, class, node, &with_holds);
    transaction_rollback(cluster, trial);
    if (with_holds && (*found = has_parts(class, node, with_holds)))
        *out = with_holds;
    return status;
}

stow_status fits_with_holds(struct cluster *cluster, const struct task_class *class, task_id asker,
                            node_id node, bool *out)
{
    LIST(struct grant) parts;
    *out = task_class_fits(cluster, class, node);
    if (!*out || !cluster->nodes[node].hold_count)
        return STOW_OK;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = holds_apply(cluster, asker, node);
    *out = task_class_fits(cluster, class, node);
    transaction_rollback(cluster, trial);
    TRY(status);
    return *out && class->has_node_grants ? find_parts(cluster, class, asker, node, &parts, out)
                                          : STOW_OK;
}

stow_status grants_with_holds(struct cluster *cluster, const struct task_class *class,
                              task_id asker, node_id node, LIST(struct grant) *out)
{
    bool found;
    return class->has_node_grants && cluster->nodes[node].hold_count
               ? find_parts(cluster, class, asker, node, out, &found)
               : task_class_grants(cluster, class, node, out);
}
