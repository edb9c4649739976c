/* The filters that clients leave when they decline resources. The filters on one agent that refuse
 * the same resources form a group with one set of clients, so a visit skips all those clients with
 * a few bitwise operations.
 *
 * Removing a client's filters early only takes the client out of the sets. Its entries stay until
 * the group is next pruned, and are recognised by being older than the slot's `cleared_at`. */
#include "lib/mesos/state.h"

#include <assert.h>
#include <string.h>

static void free_group(struct filter_group *group)
{
    heap_remove(&group->expiry);
    vec_free(&group->clients);
    vec_free(&group->filters);
    free(group);
}

static void remove_group(stow_allocator *a, struct filter_group *group)
{
    struct offer_agent *agent = &a->agents.at[group->agent];
    EACH_IN (i, &agent->filter_groups)
        if (agent->filter_groups.at[i] == group)
            agent->filter_groups.at[i] = agent->filter_groups.at[--agent->filter_groups.count];
    free_group(group);
}

static void add_client(struct filter_group *group, uint32_t slot)
{
    group->client_count += !bits_has(group->clients.at, slot);
    bits_add(group->clients.at, slot);
}

static bool was_removed_early(const stow_allocator *a, struct offer_filter filter)
{
    return filter.added_at < a->slots.at[filter.slot].cleared_at;
}

/* Drops the filters that were removed early, and those that have expired by `now` and have lasted
 * through a periodic cycle. Returns the group's next expiry. */
static int64_t prune(stow_allocator *a, struct filter_group *group, int64_t now)
{
    size_t kept = 0;
    int64_t next = INT64_MAX;
    memset(group->clients.at, 0, group->clients.count * sizeof *group->clients.at);
    group->client_count = 0;
    EACH_IN (i, &group->filters) {
        struct offer_filter filter = group->filters.at[i];
        if (was_removed_early(a, filter))
            continue;
        if (filter.expires <= now && filter.added_at < a->last_cycle_at) {
            a->slots.at[filter.slot].filters--;
            continue;
        }
        group->filters.at[kept++] = filter;
        add_client(group, filter.slot);
        next = filter.expires < next ? filter.expires : next;
    }
    group->filters.count = kept;
    return next;
}

static struct filter_group *group_for(stow_allocator *a, node_id node, resource_set refused)
{
    struct offer_agent *agent = &a->agents.at[node];
    EACH_IN (i, &agent->filter_groups)
        if (agent->filter_groups.at[i]->refused == refused)
            return agent->filter_groups.at[i];
    struct filter_group *group = vec_reserve(&agent->filter_groups, agent->filter_groups.count + 1)
                                     ? malloc(sizeof *group)
                                     : NULL;
    if (group) {
        *group = (struct filter_group){refused, .agent = node};
        vec_put(&agent->filter_groups, group);
    }
    return group;
}

stow_status filters_add(stow_allocator *a, node_id node, const struct offer_client *client,
                        resource_set refused, int64_t expires)
{
    struct filter_group *group =
        vec_reserve(&a->expiries, a->expiries.count + 1) ? group_for(a, node, refused) : NULL;
    if (!group)
        return STOW_ENOMEM;
    if (group->filters.count > 2 * group->client_count + 16 &&
        group->filters.count == group->filters.capacity)
        prune(a, group, INT64_MIN);
    struct offer_filter filter = {expires, ++a->filter_clock & 0xffffffffff,
                                  client->slot & 0xffffff};
    if (!client_set_reserve(&group->clients, client->slot) || !vec_push(&group->filters, filter)) {
        if (!group->client_count)
            remove_group(a, group);
        return STOW_ENOMEM;
    }
    add_client(group, client->slot);
    a->slots.at[client->slot].filters++;
    if (!group->expiry.heap || expires < group->expiry.rank) {
        heap_remove(&group->expiry);
        heap_add(&a->expiries, &group->expiry, expires, 0);
    }
    return STOW_OK;
}

void filters_remove_of_client(stow_allocator *a, struct offer_client *client)
{
    a->slots.at[client->slot].cleared_at = ++a->filter_clock;
    a->slots.at[client->slot].filters = 0;
    EACH_IN (i, &client->agents) {
        struct offer_agent *agent = &a->agents.at[client->agents.at[i]];
        for (size_t r = agent->filter_groups.count; r--;) {
            struct filter_group *group = agent->filter_groups.at[r];
            if (!client_set_has(&group->clients, client->slot))
                continue;
            bits_remove(group->clients.at, client->slot);
            if (!--group->client_count)
                remove_group(a, group);
        }
    }
}

void filters_remove_on_agent(stow_allocator *a, struct offer_agent *agent)
{
    EACH_IN (r, &agent->filter_groups) {
        struct filter_group *group = agent->filter_groups.at[r];
        EACH_IN (i, &group->filters)
            a->slots.at[group->filters.at[i].slot].filters -=
                !was_removed_early(a, group->filters.at[i]);
        free_group(group);
    }
    vec_free(&agent->filter_groups);
}

void filters_expire(stow_allocator *a, int64_t now)
{
    /* The groups that remain. They stay out of the heap during the loop, because some may still be
     * due. */
    struct filter_group *remaining = NULL;
    for (struct heap_entry *first; (first = heap_first(&a->expiries)) && first->rank <= now;) {
        struct filter_group *group = CONTAINER_OF(first, struct filter_group, expiry);
        heap_remove(first);
        assert(heap_first(&a->expiries) != first);
        first->rank = prune(a, group, now);
        agent_wake(a, group->agent);
        if (group->client_count) {
            group->next = remaining;
            remaining = group;
        } else {
            remove_group(a, group);
        }
    }
    for (; remaining; remaining = remaining->next)
        heap_add(&a->expiries, &remaining->expiry, remaining->expiry.rank, 0);
}
