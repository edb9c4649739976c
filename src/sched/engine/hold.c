/* Checks a task against holds by binding the holders in a transaction that is then rolled back. */
#include "sched/engine/hold.h"

#include "base/core/error.h"
#include "sched/engine/device_inventory.h"
#include "sched/engine/transaction.h"

bool hold_outranks(const struct cluster *cluster, task_id holder, int64_t priority)
{
    const struct task *task = task_at(cluster, holder);
    return task->group->spec->priority >= priority ||
           (task->owner && task_is_nominated(cluster, task) &&
            cluster->min_nomination_priority >= priority) ||
           (task->owner && priority <= HIGHEST_USER_PRIORITY && task_hold_is_firm(cluster, task));
}

bool hold_blocks(const struct cluster *cluster, task_id holder, task_id incoming)
{
    const struct task *task = task_at(cluster, holder);
    int64_t booked_from = task_booked_from(cluster, task);
    return holder != incoming && task->node == NO_NODE &&
           task_hold_expiry(cluster, task) > cluster->now &&
           hold_outranks(cluster, holder, task_spec(cluster, incoming)->priority) &&
           (booked_from == NEVER ||
            task_ends_at(cluster, task_at(cluster, incoming)) > booked_from);
}

/* Returns when the first booking on `node` that blocks `incoming` begins. Returns NEVER if there is
 * no such booking, or if an ordinary hold blocks `incoming` too. */
static int64_t first_booking(const struct cluster *cluster, task_id incoming, node_id node)
{
    int64_t first = NEVER;
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id)) {
        if (!hold_blocks(cluster, id, incoming))
            continue;
        int64_t time = task_booked_from(cluster, task_at(cluster, id));
        if (time == NEVER)
            return NEVER;
        first = time < first ? time : first;
    }
    return first;
}

/* Devices matter only once some task class asks for them, and the cache then has inventories. */
static stow_status bind_holder(struct cluster *cluster, task_id holder, node_id node)
{
    LIST(struct grant) grants = task_held_grants(cluster, holder);
    const struct device_inventories *devices = cluster->cache.devices;
    if (!grants && devices && devices->choose_for_holder)
        TRY(devices->choose_for_holder(cluster, holder, node, &grants));
    return task_bind(cluster, holder, node, grants);
}

stow_status holds_apply(struct cluster *cluster, task_id incoming, node_id node)
{
    int64_t time = first_booking(cluster, incoming, node);
    for (task_id id = cluster->nodes[node].first_task, next; time != NEVER && id != NO_TASK;
         id = next) {
        next = task_at(cluster, id)->on_node.next;
        /* A holder that is bound only for a dry run must stay, or its hold would block again. */
        if (task_ends_at(cluster, task_at(cluster, id)) <= time &&
            task_at(cluster, id)->held_node == NO_NODE)
            TRY(task_unbind(cluster, id));
    }
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (hold_blocks(cluster, id, incoming))
            TRY(bind_holder(cluster, id, node));
    return STOW_OK;
}

static bool grants_are_free(const struct task_class *class, node_id node, LIST(struct grant) grants)
{
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (f->grants_are_free && !f->grants_are_free(f, node, grants))
            return false;
    return true;
}

/* Looks for grants that are free both with and without the holds. Tries the grants that `incoming`
 * would get without the holds, and then the grants that it would get with them. */
static stow_status find_free_grants(struct cluster *cluster, const struct task_class *class,
                                    task_id incoming, node_id node, LIST(struct grant) *out,
                                    bool *found)
{
    LIST(struct grant) with_holds = NULL;
    TRY(task_class_grants(cluster, class, node, out));
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = holds_apply(cluster, incoming, node);
    *found = grants_are_free(class, node, *out);
    if (status == STOW_OK && !*found && task_class_fits(cluster, class, node))
        status = task_class_grants(cluster, class, node, &with_holds);
    transaction_rollback(cluster, transaction);
    if (with_holds && (*found = grants_are_free(class, node, with_holds)))
        *out = with_holds;
    return status;
}

stow_status fits_with_holds(struct cluster *cluster, const struct task_class *class,
                            task_id incoming, node_id node, bool *out)
{
    LIST(struct grant) grants;
    *out = task_class_fits(cluster, class, node);
    if (!*out || !cluster->nodes[node].hold_count)
        return STOW_OK;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = holds_apply(cluster, incoming, node);
    *out = task_class_fits(cluster, class, node);
    transaction_rollback(cluster, transaction);
    TRY(status);
    return *out && class->has_node_grants
               ? find_free_grants(cluster, class, incoming, node, &grants, out)
               : STOW_OK;
}

stow_status grants_with_holds(struct cluster *cluster, const struct task_class *class,
                              task_id incoming, node_id node, LIST(struct grant) *out)
{
    bool found;
    return class->has_node_grants && cluster->nodes[node].hold_count
               ? find_free_grants(cluster, class, incoming, node, out, &found)
               : task_class_grants(cluster, class, node, out);
}
