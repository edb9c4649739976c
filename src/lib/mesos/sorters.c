/* Prepares what Mesos's sorters need besides shares: the order by name, which breaks the last ties,
 * and the probabilities for the random sorter. */
#include "lib/mesos/cycle.h"
#include "sched/queue/order.h"

#include <string.h>

struct entity_list {
    struct sched_entity **at;
    size_t count, capacity;
};

static void list_under(const struct queue *queue, struct entity_list *out)
{
    EACH_CHILD (child, queue) {
        if (child->name)
            vec_put(out, child);
        if (!child->is_job)
            list_under((const struct queue *)child, out);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct sched_entity *const *)a)->name,
                  (*(struct sched_entity *const *)b)->name);
}

/* Renumbers the entities in order of name. The queue tree breaks its last ties by serial, and Mesos
 * breaks them by name. */
static stow_status number_by_name(stow_allocator *a)
{
    struct entity_list all = {0};
    if (!vec_reserve(&all, a->slots.count + 2 * a->roles.count) || !all.at)
        return STOW_ENOMEM;
    list_under(&a->tree.root, &all);
    vec_sort(&all, by_name);
    EACH_IN (i, &all) {
        order_remove(&a->tree, all.at[i]);
        order_mark_stale(&a->tree, all.at[i]);
    }
    EACH_IN (i, &all)
        all.at[i]->serial = i;
    vec_free(&all);
    a->are_names_stale = false;
    return STOW_OK;
}

/* Returns the role's fraction of its siblings' total weight, times its parent's probability. Only
 * roles with active clients count. */
static double probability_of(const struct offer_role *role, double top_weights)
{
    double own = role->queue->def.weight;
    return role->parent
               ? probability_of(role->parent, top_weights) * (own / role->parent->child_weights)
               : own / top_weights;
}

/* Returns the total weight of the queue's child roles that have active clients, and sets each one's
 * `child_weights`. It adds in the tree's order, which unlike the map's is the same in every run. */
static double sum_weights(const struct queue *queue)
{
    double sum = 0;
    EACH_CHILD (child, queue) {
        struct offer_role *role = child->is_job ? NULL : ((const struct queue *)child)->context;
        if (!role || !role->active_clients_below)
            continue;
        sum += role->queue->def.weight;
        role->child_weights =
            (role->active_clients > 0) + (role->children ? sum_weights(role->queue) : 0);
    }
    return sum;
}

stow_status sorters_prepare(stow_allocator *a)
{
    if (a->are_names_stale)
        TRY(number_by_name(a));
    if (a->options.role_sorter != STOW_SORT_RANDOM)
        return STOW_OK;
    double top_weights = sum_weights(&a->tree.root);
    struct offer_role *role;
    for (size_t cursor = 0; (role = map_next_pointer(&a->roles, &cursor));)
        if (role->active_clients)
            role->probability = probability_of(role, top_weights) / role->child_weights;
    return STOW_OK;
}
