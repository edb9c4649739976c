/* Adds, removes and binds tasks, and records their holds.
 *
 * Binding is the hot path. It touches the node's columns, two linked lists, the matching counters
 * and the journal, and allocates nothing itself. */
#include "base/core/error.h"
#include "sched/engine/counter.h"
#include "sched/engine/device_grants.h"
#include "sched/engine/undo.h"

#include <assert.h>

/* These select one of the three linked lists that a task can be in. */
#define ON_NODE offsetof(struct task, on_node)
#define IN_GROUP offsetof(struct task, in_group)
#define OF_OWNER SIZE_MAX /* its links are in struct task_queueing */

static struct task_links *links_of(struct cluster *cluster, task_id id, size_t list)
{
    if (list == OF_OWNER)
        return &cluster->queueing.at[id].of_owner;
    return (struct task_links *)(void *)((char *)&cluster->tasks.at[id] + list);
}

static void link_task(struct cluster *cluster, task_id *first, task_id id, size_t list)
{
    *links_of(cluster, id, list) = (struct task_links){NO_TASK, *first};
    if (*first != NO_TASK)
        links_of(cluster, *first, list)->previous = id;
    *first = id;
}

static void unlink_task(struct cluster *cluster, task_id *first, task_id id, size_t list)
{
    struct task_links links = *links_of(cluster, id, list);
    if (links.previous == NO_TASK)
        *first = links.next;
    else
        links_of(cluster, links.previous, list)->next = links.next;
    if (links.next != NO_TASK)
        links_of(cluster, links.next, list)->previous = links.previous;
}

static void notify_owner(const struct cluster *cluster, const struct task *task,
                         enum task_state state, int sign)
{
    if (task->owner)
        cluster->on_owned_task(task, state, sign);
}

bool reserve_queueing(struct cluster *cluster, task_id id)
{
    if (!vec_reserve(&cluster->queueing, (size_t)id + 1))
        return false;
    while (cluster->queueing.count <= id)
        vec_put(&cluster->queueing, (struct task_queueing){0});
    return true;
}

stow_status task_add(struct cluster *cluster, const struct task_def *def, task_id *out)
{
    bool reuse = cluster->first_vacant_task != NO_TASK;
    if (!reuse && cluster->tasks.count == NO_TASK)
        return STOW_ERANGE;
    task_id id = reuse ? cluster->first_vacant_task : (task_id)cluster->tasks.count;
    struct task_queueing queueing = {def->created, cluster->perturbation.order
                                                       ? perturbation_precedence(cluster, def)
                                                       : def->precedence};
    if (!undo_reserve(cluster, 1) ||
        ((def->owner || queueing.created || queueing.precedence) &&
         !reserve_queueing(cluster, id)) ||
        (!reuse && !vec_reserve(&cluster->tasks, cluster->tasks.count + 1)))
        return STOW_ENOMEM;
    struct replica_group *group = replica_group_join(&cluster->groups, &cluster->atoms, def);
    if (!group)
        return STOW_ENOMEM;
    cluster->tasks.count += !reuse;
    if (id < cluster->queueing.count)
        cluster->queueing.at[id] = queueing;
    if (reuse)
        cluster->first_vacant_task = cluster->tasks.at[id].on_node.next;
    cluster->tasks.at[id] = (struct task){
        .name = def->name,
        .group = group,
        .owner = def->owner,
        .started = def->started,
        .traits = def->traits & 31U,
        .arrival = cluster->arrivals++ & (UINT64_MAX >> (64 - ARRIVAL_BITS)),
        .node = NO_NODE,
        .held_node = NO_NODE,
        .terminating = def->terminating,
        .replaceable = def->replaceable,
    };
    if (def->owner)
        link_task(cluster, &def->owner->first_task, id, OF_OWNER);
    notify_owner(cluster, task_at(cluster, id), TASK_EXISTS, 1);
    undo_record(cluster, (struct undo){.kind = UNDO_ADD, .task = id});
    *out = id;
    return STOW_OK;
}

void apply_removed(struct cluster *cluster, task_id id, bool removed)
{
    cluster->tasks.at[id].removed = removed;
    notify_owner(cluster, task_at(cluster, id), TASK_EXISTS, removed ? -1 : 1);
}

void apply_release(struct cluster *cluster, task_id id)
{
    struct task *task = &cluster->tasks.at[id];
    if (task->owner)
        unlink_task(cluster, &task->owner->first_task, id, OF_OWNER);
    replica_group_leave(&cluster->groups, task->group);
    *task = (struct task){.node = NO_NODE, .on_node.next = cluster->first_vacant_task};
    cluster->first_vacant_task = id;
}

stow_status task_remove(struct cluster *cluster, task_id id)
{
    if (!undo_reserve(cluster, 3))
        return STOW_ENOMEM;
    /* The next two calls cannot fail, since their undo entries are reserved. */
    if (cluster->tasks.at[id].node != NO_NODE)
        TRY(task_unbind(cluster, id));
    TRY(task_hold(cluster, id, NO_NODE, 0));
    undo_record(cluster, (struct undo){.kind = UNDO_REMOVE, .task = id});
    apply_removed(cluster, id, true);
    if (!cluster->transaction_depth)
        apply_release(cluster, id);
    return STOW_OK;
}

static void charge(struct cluster *cluster, node_id node, const struct amount *amounts, int sign)
{
    EACH_AMOUNT (i, amounts) {
        struct resource *resource = cluster->resources.at[amounts[i].resource];
        int64_t change = sign * amounts[i].value;
        resource->used[node] += change;
        resource->total_used += change;
        if (resource->largest < resource->used[node])
            resource->largest = resource->used[node];
    }
}

int64_t task_amount(const struct cluster *cluster, task_id id, int64_t resource)
{
    const struct task *task = task_at(cluster, id);
    int64_t sum = amounts_value(task->group->spec->requests, resource) +
                  amounts_value(task->group->spec->charges, resource);
    LIST(struct grant) grants = task_grants(cluster, id);
    EACH (i, grants)
        sum += amounts_value(grants[i]->charges, resource);
    return sum;
}

static bool overflows(const struct cluster *cluster, node_id node, const struct amount *amounts)
{
    EACH_AMOUNT (i, amounts)
        if (cluster->resources.at[amounts[i].resource]->used[node] > INT64_MAX - amounts[i].value)
            return true;
    return false;
}

/* Makes sure that `cluster->grants` has an entry for `key`. An entry stays until the next garbage
 * collection even if no task uses it, so that a rollback never has to allocate one. */
static bool reserve_grant_use(struct cluster *cluster, const void *key)
{
    if (!key || map_get(&cluster->grants, key))
        return true;
    struct grant_use *use = map_reserve(&cluster->grants, 1) ? calloc(1, sizeof *use) : NULL;
    if (use)
        map_slot(&cluster->grants, MAP_KEY(key))->pointer = use;
    return use != NULL;
}

static bool reserve_claim(struct cluster *cluster, const struct grant *grant)
{
    return grant->devices ? device_grant_reserve(cluster, grant)
                          : reserve_grant_use(cluster, grant->claim) &&
                                reserve_grant_use(cluster, grant->item);
}

static void account_grants(struct cluster *cluster, const struct task *task, int sign)
{
    LIST(struct grant) grants = task_grants(cluster, (task_id)(task - cluster->tasks.at));
    EACH (i, grants) {
        charge(cluster, task->node, grants[i]->charges, sign);
        if (grants[i]->devices) {
            device_grant_account(cluster, grants[i], task->node, sign);
            continue;
        }
        const void *keys[] = {grants[i]->claim, grants[i]->item};
        for (size_t k = 0; k < COUNT_OF(keys) && keys[k]; k++) {
            struct grant_use *use = map_get(&cluster->grants, keys[k]);
            use->grant = grants[i];
            use->task_count += (size_t)sign;
            cluster->grant_changes++;
        }
    }
}

const struct grant *grant_find(const struct cluster *cluster, const void *claim_or_item)
{
    const struct grant_use *use = map_get(&cluster->grants, claim_or_item);
    return use && use->task_count ? use->grant : NULL;
}

/* Adds (+1) or removes (-1) everything that a bound task contributes to the cluster's totals. */
static void account(struct cluster *cluster, const struct task *task, int sign)
{
    charge(cluster, task->node, task->group->spec->requests, sign);
    charge(cluster, task->node, task->group->spec->charges, sign);
    account_grants(cluster, task, sign);
    cluster->nodes[task->node].task_count += (uint32_t)sign;
    counters_update(cluster, task->group, task->node, sign);
    journal_add(&cluster->journal, task->node);
    notify_owner(cluster, task, TASK_IS_BOUND, sign);
}

void apply_bind(struct cluster *cluster, task_id id, node_id node, LIST(struct grant) grants)
{
    struct task *task = &cluster->tasks.at[id];
    task->node = node;
    task->has_grants = grants != NULL;
    if (grants)
        cluster->grants_of.at[id] = grants;
    link_task(cluster, &cluster->nodes[node].first_task, id, ON_NODE);
    link_task(cluster, &task->group->first_bound, id, IN_GROUP);
    if (cluster->lowest_priority > task->group->spec->priority)
        cluster->lowest_priority = task->group->spec->priority;
    account(cluster, task, 1);
}

void apply_unbind(struct cluster *cluster, task_id id)
{
    struct task *task = &cluster->tasks.at[id];
    account(cluster, task, -1);
    unlink_task(cluster, &cluster->nodes[task->node].first_task, id, ON_NODE);
    unlink_task(cluster, &task->group->first_bound, id, IN_GROUP);
    task->node = NO_NODE;
    task->has_grants = false;
}

stow_status task_bind(struct cluster *cluster, task_id id, node_id node, LIST(struct grant) grants)
{
    const struct spec *spec = task_spec(cluster, id);
    assert(task_at(cluster, id)->node == NO_NODE && cluster->nodes[node].def);
    if (overflows(cluster, node, spec->requests) || overflows(cluster, node, spec->charges))
        return STOW_ERANGE;
    if (!undo_reserve(cluster, 1) || (grants && !vec_reserve(&cluster->grants_of, (size_t)id + 1)))
        return STOW_ENOMEM;
    EACH (i, grants)
        if (grants[i]->claim && !reserve_claim(cluster, grants[i]))
            return STOW_ENOMEM;
    undo_record(cluster, (struct undo){.kind = UNDO_BIND, .task = id});
    apply_bind(cluster, id, node, grants);
    return STOW_OK;
}

stow_status task_unbind(struct cluster *cluster, task_id id)
{
    const struct task *task = task_at(cluster, id);
    assert(task->node != NO_NODE);
    if (!undo_reserve(cluster, 1))
        return STOW_ENOMEM;
    undo_record(cluster, (struct undo){UNDO_UNBIND, id, task->node, task_grants(cluster, id), 0});
    apply_unbind(cluster, id);
    return STOW_OK;
}

void task_set_started(struct cluster *cluster, task_id id, int64_t time)
{
    struct task *task = &cluster->tasks.at[id];
    task->started = time;
    if (task->node == NO_NODE)
        return;
    /* The start time affects the order of victims. A rollback keeps the time, and the bookmark
     * makes it keep the journal's entry too. */
    journal_add(&cluster->journal, task->node);
    journal_bookmark(&cluster->journal);
}

/* Adds a task to `holders`, which must have room for it. */
static void insert_holder(struct cluster *cluster, task_id id)
{
    size_t i = cluster->holders.count++;
    for (; i && cluster->holders.at[i - 1] > id; i--)
        cluster->holders.at[i] = cluster->holders.at[i - 1];
    cluster->holders.at[i] = id;
}

static void drop_hold(struct cluster *cluster, task_id id, struct node *node)
{
    size_t i = 0;
    while (cluster->holders.at[i] != id)
        i++;
    memmove(&cluster->holders.at[i], &cluster->holders.at[i + 1],
            (--cluster->holders.count - i) * sizeof id);
    task_id before = node->first_holder, after = task_next_holder(cluster, id);
    while (before != id && task_next_holder(cluster, before) != id)
        before = task_next_holder(cluster, before);
    if (before == id)
        node->first_holder = after;
    else
        map_find(&cluster->next_holders, (uint64_t)before + 1)->number = after;
    map_remove(&cluster->next_holders, (uint64_t)id + 1);
    map_remove(&cluster->hold_expiries, (uint64_t)id + 1);
    map_remove(&cluster->held_grants, (uint64_t)id + 1);
    node->hold_count--;
}

void apply_hold(struct cluster *cluster, task_id id, node_id node, int64_t expires,
                LIST(struct grant) node_grants)
{
    struct task *task = &cluster->tasks.at[id];
    if (task->held_node != NO_NODE) {
        drop_hold(cluster, id, &cluster->nodes[task->held_node]);
        journal_add(&cluster->journal, task->held_node);
        notify_owner(cluster, task, TASK_HAS_HOLD, -1);
    }
    task->held_node = node;
    if (node != NO_NODE) {
        insert_holder(cluster, id);
        map_slot(&cluster->hold_expiries, (uint64_t)id + 1)->number = expires;
        map_slot(&cluster->next_holders, (uint64_t)id + 1)->number =
            cluster->nodes[node].first_holder;
        if (node_grants)
            map_slot(&cluster->held_grants, (uint64_t)id + 1)->constant = node_grants;
        cluster->nodes[node].first_holder = id;
        cluster->nodes[node].hold_count++;
        journal_add(&cluster->journal, node);
        notify_owner(cluster, task, TASK_HAS_HOLD, 1);
    }
}

stow_status task_hold_with_grants(struct cluster *cluster, task_id id, node_id node,
                                  int64_t expires, LIST(struct grant) grants)
{
    const struct task *task = task_at(cluster, id);
    if (node == NO_NODE && task->held_node == NO_NODE)
        return STOW_OK;
    LIST(struct grant) node_grants = grants;
    EACH (i, grants)
        node_grants = grants[i]->claim && !grants[i]->devices ? NULL : node_grants;
    if (!undo_reserve(cluster, 1) || (node_grants && !map_reserve(&cluster->held_grants, 1)) ||
        (node != NO_NODE &&
         !(vec_reserve(&cluster->holders, cluster->holders.count + 1) &&
           map_reserve(&cluster->hold_expiries, 1) && map_reserve(&cluster->next_holders, 1))))
        return STOW_ENOMEM;
    undo_record(cluster,
                (struct undo){UNDO_HOLD, id, task->held_node, task_held_grants(cluster, id),
                              task_hold_expiry(cluster, task)});
    apply_hold(cluster, id, node, expires, node_grants);
    return STOW_OK;
}

stow_status task_hold(struct cluster *cluster, task_id id, node_id node, int64_t expires)
{
    return task_hold_with_grants(cluster, id, node, expires, NULL);
}
