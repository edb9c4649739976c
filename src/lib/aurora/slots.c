/* Aurora's preemption: searching for slots, claiming them, and reserving the claimed hosts. The
 * victims on each host are chosen by a victim strategy (sched/preempt/victims.h). */
#include "lib/aurora/state.h"
#include "sched/preempt/candidates.h"

#include <string.h>

enum {
    /* A search takes the groups in rotation, and finds slots for this many tasks at a time. */
    TASKS_PER_PASS = 5
};

struct slot_strategy {
    struct victim_strategy base;
    const stow_aurora *aurora;
    const struct aurora_config *config;
    const struct aurora_slot *slot; /* optional: only this slot's victims are candidates */
};

/* Orders the victims so that the largest is evicted first. Revocable resources do not count,
 * because evicting a task does not free them. */
static bool is_smaller(const struct victim *a, const struct victim *b)
{
    const int64_t *x = ((const struct aurora_config *)a->strategy_data)->needs,
                  *y = ((const struct aurora_config *)b->strategy_data)->needs;
    for (size_t i = 0; i < DIMENSION_REVOCABLE_CPU; i++)
        if (x[i] != y[i])
            return x[i] < y[i];
    return a->arrival > b->arrival;
}

/* Returns whether the pending task may preempt the victim, by their tiers, roles and priorities. */
static bool may_preempt(const struct victim_search *search, struct victim *victim)
{
    const struct slot_strategy *strategy = (const struct slot_strategy *)search->strategy;
    const struct aurora_task *task = &strategy->aurora->tasks.at[victim->task];
    const struct aurora_config *own = strategy->config,
                               *other = victim->strategy_data = task->group->config;
    bool is_listed = !strategy->slot;
    for (size_t i = 0; !is_listed && i < strategy->slot->victims.count; i++)
        is_listed = aurora_task_from_handle(strategy->aurora, strategy->slot->victims.at[i]) ==
                    victim->task;
    if (!is_listed || task->is_preempting)
        return false;
    if ((own->tier == STOW_AURORA_TIER_PREFERRED) != (other->tier == STOW_AURORA_TIER_PREFERRED))
        return own->tier == STOW_AURORA_TIER_PREFERRED;
    return own->role == other->role && own->priority > other->priority;
}

static bool frees_enough(const struct slot_strategy *strategy, node_id node,
                         const struct victim *victims, size_t count)
{
    for (size_t d = 0; d < DIMENSION_COUNT; d++) {
        int64_t missing = strategy->config->needs[d];
        if (d < DIMENSION_REVOCABLE_CPU) {
            missing -= strategy->aurora->hosts.at[node].offer[d];
            for (size_t i = 0; missing > 0 && i < count; i++)
                missing -= ((const struct aurora_config *)victims[i].strategy_data)->needs[d];
        }
        if (missing > 0)
            return false;
    }
    return true;
}

/* Takes candidates, the largest first, until they and the host's offer are enough. The caller has
 * already checked the host's constraints. It sets no cost, because Aurora takes the first host that
 * works. */
static stow_status select_victims(struct victim_search *search, node_id node,
                                  enum victim_outcome *out)
{
    const struct slot_strategy *strategy = (const struct slot_strategy *)search->strategy;
    TRY(candidates_list(search, node, may_preempt, is_smaller));
    size_t all = search->victims.count, count = 1;
    while (count <= all && !frees_enough(strategy, node, search->victims.at + all - count, count))
        count++;
    *out = !all ? VICTIMS_NONE : count > all ? VICTIMS_NOT_ENOUGH : VICTIMS_FOUND;
    if (*out == VICTIMS_FOUND) {
        memmove(search->victims.at, search->victims.at + all - count,
                count * sizeof *search->victims.at);
        search->victims.count = count;
    }
    return STOW_OK;
}

struct slot_finder {
    struct slot_strategy strategy;
    struct victim_search search;
};

static stow_status finder_set_task(struct slot_finder *finder, stow_aurora *a, task_id id)
{
    struct task_class *class;
    TRY(task_class_of(a->cluster, id, &class));
    finder->strategy =
        (struct slot_strategy){{select_victims, 1}, a, a->tasks.at[id].group->config};
    finder->search.cluster = a->cluster;
    finder->search.class = class;
    finder->search.task = id;
    finder->search.strategy = &finder->strategy.base;
    return STOW_OK;
}

/* A group's position in one search. A host that has failed for the group would fail again, so the
 * group never goes back. */
struct group_cursor {
    struct aurora_group *group;
    task_id next_task;
    node_id next_host;
};

/* Finds the group's next host with a slot, or NO_NODE. `free_hosts` is the set of hosts that are
 * not reserved, and that no slot of this search uses. */
static stow_status next_slot(struct slot_finder *finder, struct group_cursor *cursor,
                             const uint64_t *free_hosts, node_id *out)
{
    struct cluster *cluster = finder->search.cluster;
    for (node_id first; cursor->next_host < cluster_slot_count(cluster);
         cursor->next_host = first + BLOCK_NODES) {
        first = cursor->next_host / BLOCK_NODES * BLOCK_NODES;
        uint64_t live = free_hosts[first / BLOCK_NODES] & ~bits_first(cursor->next_host - first);
        EACH_BIT (lane, aurora_pass_constraints(
                            finder->search.class,
                            &(struct node_block){cluster, NULL, first, BLOCK_NODES}, live)) {
            enum victim_outcome outcome;
            TRY(victims_find(&finder->search, *out = first + (node_id)lane, &outcome));
            if (outcome == VICTIMS_FOUND) {
                cursor->next_host = *out + 1;
                return cache_status(cluster);
            }
        }
    }
    *out = NO_NODE;
    return cache_status(cluster);
}

static stow_status store_slot(stow_aurora *a, const struct victim_search *search, node_id host,
                              int64_t now)
{
    struct aurora_group *group = a->tasks.at[search->task].group;
    struct aurora_slot slot = {host, now + a->options.slot_hold_ms};
    if (!vec_reserve(&a->events, a->events.count + 1) ||
        !vec_reserve(&group->slots, group->slots.count + 1) ||
        !vec_reserve(&slot.victims, search->victims.count))
        return STOW_ENOMEM;
    EACH_IN (i, &search->victims)
        vec_put(&slot.victims, aurora_task_handle(a, search->victims.at[i].task));
    vec_put(&group->slots, slot);
    vec_put(&a->events,
            (stow_aurora_event){STOW_AURORA_SLOT_FOUND, aurora_task_handle(a, search->task),
                                a->cluster->nodes[host].def->name});
    return STOW_OK;
}

/* Returns whether the task has been pending long enough to preempt. A group's tasks are in order of
 * arrival, so if this one has not, neither have the tasks after it. */
static bool has_waited(const stow_aurora *a, task_id id, int64_t now)
{
    return id != NO_TASK && now - a->tasks.at[id].pending_since >= a->options.preemption_delay_ms;
}

static stow_status find_slots_for_group(stow_aurora *a, struct slot_finder *finder,
                                        struct group_cursor *cursor, uint64_t *free_hosts,
                                        int64_t now)
{
    for (int i = 0; i < TASKS_PER_PASS && has_waited(a, cursor->next_task, now); i++) {
        node_id host;
        TRY(finder_set_task(finder, a, cursor->next_task));
        TRY(next_slot(finder, cursor, free_hosts, &host));
        cursor->next_task = host == NO_NODE ? NO_TASK : a->tasks.at[cursor->next_task].next;
        if (host == NO_NODE)
            break;
        TRY(store_slot(a, &finder->search, host, now));
        bits_remove(free_hosts, host);
    }
    return STOW_OK;
}

/* Drops the group's slots if they have expired. They all expire at the same time. */
static void drop_old_slots(struct aurora_group *group, int64_t now)
{
    while (group->slots.count && group->slots.at[0].expires <= now)
        free(group->slots.at[--group->slots.count].victims.at);
}

static int by_serial(const void *a, const void *b)
{
    return ORDER(((const struct group_cursor *)a)->group->serial,
                 ((const struct group_cursor *)b)->group->serial);
}

stow_status aurora_search_slots(stow_aurora *a, int64_t now)
{
    VEC(struct group_cursor) cursors = {0};
    struct slot_finder finder = {0};
    size_t set_bytes = a->cluster->block_count * sizeof(uint64_t);
    uint64_t *free_hosts = malloc(set_bytes + 1);
    stow_status status = free_hosts && vec_reserve(&cursors, a->due.count) ? STOW_OK : STOW_ENOMEM;
    for (size_t i = 0; status == STOW_OK && a->cluster->node_count && i < a->due.count; i++) {
        struct aurora_group *group = CONTAINER_OF(a->due.at[i], struct aurora_group, due);
        drop_old_slots(group, now);
        if (!group->slots.count)
            vec_put(&cursors, (struct group_cursor){group, group->first_pending});
    }
    vec_sort(&cursors, by_serial);
    if (cursors.count)
        memcpy(free_hosts, a->cluster->present, set_bytes);
    for (size_t i = 0; cursors.count && i < a->reservations.count; i++)
        bits_remove(
            free_hosts,
            CONTAINER_OF(a->reservations.at[i], struct aurora_group, reservation)->reserved_host);
    while (status == STOW_OK && cursors.count) {
        size_t left = 0;
        for (size_t i = 0; status == STOW_OK && i < cursors.count; i++) {
            status = find_slots_for_group(a, &finder, &cursors.at[i], free_hosts, now);
            if (has_waited(a, cursors.at[i].next_task, now))
                cursors.at[left++] = cursors.at[i];
        }
        cursors.count = left;
    }
    victim_search_free(&finder.search);
    vec_free(&cursors);
    free(free_hosts);
    return status;
}

void aurora_end_reservation(stow_aurora *a, struct aurora_group *group)
{
    if (!group->reservation.heap)
        return;
    heap_remove(&group->reservation);
    a->hosts.at[group->reserved_host].reserved_for = 0;
    node_touch(a->cluster, group->reserved_host);
}

void aurora_end_reservation_of_host(stow_aurora *a, node_id host)
{
    for (size_t i = 0; a->hosts.at[host].reserved_for; i++) {
        struct aurora_group *group =
            CONTAINER_OF(a->reservations.at[i], struct aurora_group, reservation);
        if (group->reserved_host == host)
            aurora_end_reservation(a, group);
    }
}

/* Checks that the slot still works. If so, it preempts the victims and reserves the host. */
static stow_status try_slot(stow_aurora *a, struct slot_finder *finder,
                            const struct aurora_slot *slot, int64_t now)
{
    struct aurora_group *group = a->tasks.at[finder->search.task].group;
    enum victim_outcome outcome = VICTIMS_NONE;
    finder->strategy.slot = slot;
    if (a->cluster->nodes[slot->host].def && !a->hosts.at[slot->host].reserved_for &&
        aurora_pass_constraints(finder->search.class,
                                &(struct node_block){a->cluster, &slot->host, 0, 1}, 1))
        TRY(victims_find(&finder->search, slot->host, &outcome));
    if (outcome != VICTIMS_FOUND)
        return STOW_OK;
    if (!vec_reserve(&a->events, a->events.count + finder->search.victims.count))
        return STOW_ENOMEM;
    for (size_t i = finder->search.victims.count; i--;) {
        task_id victim = finder->search.victims.at[i].task;
        a->tasks.at[victim].is_preempting = true;
        vec_put(&a->events, (stow_aurora_event){STOW_AURORA_PREEMPT, aurora_task_handle(a, victim),
                                                a->cluster->nodes[slot->host].def->name,
                                                aurora_task_handle(a, finder->search.task)});
    }
    a->hosts.at[group->reserved_host = slot->host].reserved_for = group->serial;
    heap_add(&a->reservations, &group->reservation, now + a->options.reservation_ms, group->serial);
    node_touch(a->cluster, slot->host);
    return STOW_OK;
}

stow_status aurora_claim_slot(stow_aurora *a, task_id id, int64_t now)
{
    struct aurora_group *group = a->tasks.at[id].group;
    drop_old_slots(group, now);
    if (!group->slots.count || group->reservation.heap || !a->cluster->node_count)
        return STOW_OK;
    struct slot_finder finder = {0};
    stow_status status = finder_set_task(&finder, a, id);
    while (status == STOW_OK && group->slots.count && !group->reservation.heap) {
        struct aurora_slot *slot = &group->slots.at[group->slots.count - 1];
        if ((status = try_slot(a, &finder, slot, now)) == STOW_OK)
            free(group->slots.at[--group->slots.count].victims.at);
    }
    victim_search_free(&finder.search);
    return status;
}
