/* Decline filters. Those of one agent that refuse the same resources share a set of clients, so a
 * visit skips all of them in a few words.
 *
 * Ending a client's filters early only takes it out of the sets. Its entries stay, known by their
 * moments to be void, until the next sifting. */
#include "lib/mesos/state.h"

#include <string.h>

static void release(struct offer_refusal *refusal)
{
    heap_remove(&refusal->expiry);
    vec_free(&refusal->clients);
    vec_free(&refusal->filters);
    free(refusal);
}

static void drop(stow_allocator *a, struct offer_refusal *refusal)
{
    struct offer_agent *agent = &a->agents.at[refusal->agent];
    EACH_IN (i, &agent->refusals)
        if (agent->refusals.at[i] == refusal)
            agent->refusals.at[i] = agent->refusals.at[--agent->refusals.count];
    release(refusal);
}

static void admit(struct offer_refusal *refusal, uint32_t slot)
{
    refusal->client_count += !bits_has(refusal->clients.at, slot);
    bits_add(refusal->clients.at, slot);
}

static bool is_void(const stow_allocator *a, struct offer_filter filter)
{
    return filter.moment < a->slots.at[filter.slot].cleared_at;
}

/* Drops the void filters, and those that are over by `now`. Returns when to look again. */
static int64_t sift(stow_allocator *a, struct offer_refusal *refusal, int64_t now)
{
    size_t kept = 0;
    int64_t next = INT64_MAX;
    memset(refusal->clients.at, 0, refusal->clients.count * sizeof *refusal->clients.at);
    refusal->client_count = 0;
    EACH_IN (i, &refusal->filters) {
        struct offer_filter filter = refusal->filters.at[i];
        if (is_void(a, filter))
            continue;
        if (filter.expires <= now && filter.moment < a->last_cycle_at) {
            a->slots.at[filter.slot].filters--;
            continue;
        }
        refusal->filters.at[kept++] = filter;
        admit(refusal, filter.slot);
        next = filter.expires < next ? filter.expires : next;
    }
    refusal->filters.count = kept;
    return next;
}

static struct offer_refusal *refusal_for(stow_allocator *a, node_id node, bundle refused)
{
    struct offer_agent *agent = &a->agents.at[node];
    EACH_IN (i, &agent->refusals)
        if (agent->refusals.at[i]->refused == refused)
            return agent->refusals.at[i];
    struct offer_refusal *refusal =
        vec_reserve(&agent->refusals, agent->refusals.count + 1) ? malloc(sizeof *refusal) : NULL;
    if (refusal) {
        *refusal = (struct offer_refusal){refused, .agent = node};
        vec_put(&agent->refusals, refusal);
    }
    return refusal;
}

stow_status filters_add(stow_allocator *a, node_id node, const struct offer_client *client,
                        bundle refused, int64_t expires)
{
    struct offer_refusal *refusal =
        vec_reserve(&a->expiries, a->expiries.count + 1) ? refusal_for(a, node, refused) : NULL;
    if (!refusal)
        return STOW_ENOMEM;
    if (refusal->filters.count > 2 * refusal->client_count + 16 &&
        refusal->filters.count == refusal->filters.room)
        sift(a, refusal, INT64_MIN);
    struct offer_filter filter = {expires, ++a->filter_moment & 0xffffffffff,
                                  client->slot & 0xffffff};
    if (!client_set_cover(&refusal->clients, client->slot) ||
        !vec_push(&refusal->filters, filter)) {
        if (!refusal->client_count)
            drop(a, refusal);
        return STOW_ENOMEM;
    }
    admit(refusal, client->slot);
    a->slots.at[client->slot].filters++;
    if (!refusal->expiry.heap || expires < refusal->expiry.rank) {
        heap_remove(&refusal->expiry);
        heap_add(&a->expiries, &refusal->expiry, expires, 0);
    }
    return STOW_OK;
}

void filters_end_of_client(stow_allocator *a, struct offer_client *client)
{
    a->slots.at[client->slot].cleared_at = ++a->filter_moment;
    a->slots.at[client->slot].filters = 0;
    EACH_IN (i, &client->haunts) {
        struct offer_agent *agent = &a->agents.at[client->haunts.at[i]];
        for (size_t r = agent->refusals.count; r--;) {
            struct offer_refusal *refusal = agent->refusals.at[r];
            if (!client_set_has(&refusal->clients, client->slot))
                continue;
            bits_remove(refusal->clients.at, client->slot);
            if (!--refusal->client_count)
                drop(a, refusal);
        }
    }
}

void filters_end_on_agent(stow_allocator *a, struct offer_agent *agent)
{
    EACH_IN (r, &agent->refusals) {
        struct offer_refusal *refusal = agent->refusals.at[r];
        EACH_IN (i, &refusal->filters)
            a->slots.at[refusal->filters.at[i].slot].filters -= !is_void(a, refusal->filters.at[i]);
        release(refusal);
    }
    vec_free(&agent->refusals);
}

void filters_expire(stow_allocator *a, int64_t now)
{
    struct offer_refusal *spared = NULL; /* kept out meanwhile, since some may be overdue */
    for (struct heap_entry *first; (first = heap_first(&a->expiries)) && first->rank <= now;) {
        struct offer_refusal *refusal = OWNER_OF(first, struct offer_refusal, expiry);
        heap_remove(first);
        first->rank = sift(a, refusal, now);
        agent_wake(a, refusal->agent);
        if (refusal->client_count) {
            refusal->next = spared;
            spared = refusal;
        } else {
            drop(a, refusal);
        }
    }
    for (; spared; spared = spared->next)
        heap_add(&a->expiries, &spared->expiry, spared->expiry.rank, 0);
}
