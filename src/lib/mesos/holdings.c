/* What clients hold on agents: giving it, and the public calls that give it back. */
#include "lib/mesos/state.h"
#include "sched/queue/ledger.h"

#define YEAR_MS (INT64_C(365) * 86400 * 1000)

struct offer_holding *holding_find(const struct offer_agent *agent,
                                   const struct offer_client *client)
{
    EACH_IN (i, &agent->holdings)
        if (agent->holdings.at[i].client == client)
            return &agent->holdings.at[i];
    return NULL;
}

static inline bool is_shared(const stow_allocator *a, const struct portion *portion)
{
    return portion_is_scalar(portion) && !bits_has(a->unshared, (size_t)portion->resource);
}

static void charge(stow_allocator *a, node_id node, struct offer_client *client, bundle held,
                   int sign)
{
    EACH (i, held) {
        struct amount amount = {held[i]->resource, sign * held[i]->quantity};
        if (!portion_is_scalar(held[i]))
            continue;
        node_lend(a->cluster, node, amount);
        if (is_shared(a, held[i]))
            job_lend(client->job, amount);
        if (portion_is_plain(held[i]))
            role_consume(a, client->role->top, amount);
    }
    if (sign > 0)
        return;
    role_judge_cap(a, client->role->top);
    agent_wake(a, node);
    a->wakes_all |= a->quotas > 0;
}

static bool is_haunted(const struct offer_agent *agent, const struct offer_client *client)
{
    EACH_IN (i, &agent->refusals)
        if (client_set_has(&agent->refusals.at[i]->clients, client->slot))
            return true;
    return holding_find(agent, client);
}

/* Makes room for one more. If most are stale, it first forgets those. */
static bool make_room_to_haunt(stow_allocator *a, struct offer_client *client)
{
    if (client->haunts.count < client->haunts.room ||
        client->haunts.count <= 2 * (client->holdings + a->slots.at[client->slot].filters))
        return vec_reserve(&client->haunts, client->haunts.count + 1);
    size_t kept = 0;
    uint64_t moment = ++a->moment;
    EACH_IN (i, &client->haunts) {
        struct offer_agent *agent = &a->agents.at[client->haunts.at[i]];
        if (agent->seen_at != moment && is_haunted(agent, client))
            client->haunts.at[kept++] = client->haunts.at[i];
        agent->seen_at = moment;
    }
    client->haunts.count = kept;
    return vec_reserve(&client->haunts, kept + 1);
}

static bool make_room(stow_allocator *a, struct offer_agent *agent, struct offer_client *client,
                      bundle given, bool is_new)
{
    EACH (i, given)
        if (is_shared(a, given[i]) &&
            !ledger_ensure(&a->share, &client->job->account, given[i]->resource))
            return false;
    return role_cover(a, client->role->top) &&
           (!is_new || (vec_reserve(&agent->holdings, agent->holdings.count + 1) &&
                        make_room_to_haunt(a, client)));
}

struct offer_holding *holding_extend(stow_allocator *a, node_id node, struct offer_client *client,
                                     bundle given, bool as_offer)
{
    struct offer_agent *agent = &a->agents.at[node];
    struct offer_holding *holding = holding_find(agent, client);
    bundle free = bundle_subtract(a->atoms, agent->free, given);
    bundle sum = bundle_add(a->atoms,
                            !holding   ? NULL
                            : as_offer ? holding->offered
                                       : holding->used,
                            given);
    if (a->atoms->failed || !make_room(a, agent, client, given, !holding))
        return NULL;
    if (!holding) {
        holding = &agent->holdings.at[agent->holdings.count++];
        *holding = (struct offer_holding){client};
        vec_put(&client->haunts, node);
        client->holdings++;
    }
    *(as_offer ? &holding->offered : &holding->used) = sum;
    agent_set_free(a, node, free);
    charge(a, node, client, given, 1);
    return holding;
}

void holding_count_grant(stow_allocator *a, struct offer_client *client)
{
    client->role->own_grants++;
    order_touch(&a->share, &client->job->account);
    for (struct account *account = &client->job->account; account->parent;
         account = &account->parent->account)
        account->grants++;
    role_judge_cap(a, client->role->top);
}

static void forget_if_empty(stow_allocator *a, struct offer_agent *agent,
                            struct offer_holding *holding)
{
    struct offer_client *client = holding->client;
    if (holding->offered || holding->used)
        return;
    *holding = agent->holdings.at[--agent->holdings.count];
    client->holdings--;
    client_tidy(a, client);
}

void holding_drop(stow_allocator *a, node_id node, struct offer_holding *holding)
{
    charge(a, node, holding->client, holding->offered, -1);
    charge(a, node, holding->client, holding->used, -1);
    holding->offered = holding->used = NULL;
    a->has_dropped = true;
    forget_if_empty(a, &a->agents.at[node], holding);
}

struct place {
    struct offer_framework *framework;
    const char *role;
    node_id node;
    struct offer_holding *holding; /* NULL if there is none */
    bundle named;
};

static stow_status find_place(stow_allocator *a, stow_offer_holder holder, const char *text,
                              struct place *out, stow_error *err)
{
    TRY(framework_find(a, holder.framework, &out->framework, err));
    TRY(agent_find(a, holder.agent, &out->node, err));
    out->role = atom_text(a->atoms, holder.role);
    const struct offer_client *client = client_find(out->framework, out->role);
    if (!client)
        TRY(role_name_check(holder.role, err));
    out->holding = holding_find(&a->agents.at[out->node], client);
    return bundle_parse(a->cluster, text, "the resources", &out->named, err);
}

static stow_status fail_as_more(stow_offer_holder holder, const char *text, const char *than,
                                stow_error *err)
{
    return error_set(
        err, STOW_EINVAL,
        "\"%.200s\" is more than %s the framework %.200s in the role %.200s on the agent %.200s",
        text, than, holder.framework, holder.role, holder.agent);
}

/* `after` is the holding without `returned`. With `expires`, the holder also refuses that. */
static stow_status give_back(stow_allocator *a, const struct place *place,
                             struct offer_holding after, bundle returned, const int64_t *expires)
{
    struct offer_agent *agent = &a->agents.at[place->node];
    struct offer_holding *holding = place->holding, before = *holding;
    *holding = after;
    bundle free = agent->is_overdrawn ? agent_free_without(a, agent, agent->total, NULL)
                                      : bundle_add(a->atoms, agent->free, returned);
    if (a->atoms->failed ||
        (expires && returned &&
         filters_add(a, place->node, holding->client, returned, *expires) != STOW_OK)) {
        *holding = before;
        return STOW_ENOMEM;
    }
    agent_set_free(a, place->node, free);
    charge(a, place->node, holding->client, returned, -1);
    forget_if_empty(a, agent, holding);
    return STOW_OK;
}

static stow_status answer(stow_allocator *a, stow_offer_holder holder, const char *used,
                          int64_t now, int64_t refuse, stow_error *err)
{
    struct place place;
    TRY(find_place(a, holder, used, &place, err));
    if (!place.holding || !place.holding->offered)
        return error_set(err, STOW_ENOENT,
                         "the framework %.200s has no offer in the role %.200s on the agent %.200s",
                         holder.framework, holder.role, holder.agent);
    struct offer_holding after = *place.holding;
    if (!bundle_contains(after.offered, place.named))
        return fail_as_more(holder, used, "is on offer to", err);
    bundle returned = bundle_subtract(a->atoms, after.offered, place.named);
    after.used = bundle_add(a->atoms, after.used, place.named);
    after.offered = NULL;
    int64_t lasts = refuse < 0 ? 5000 : refuse < YEAR_MS ? refuse : YEAR_MS, expires;
    if (__builtin_add_overflow(now, lasts > a->options.interval_ms ? lasts : a->options.interval_ms,
                               &expires))
        expires = INT64_MAX;
    return give_back(a, &place, after, returned, refuse ? &expires : NULL);
}

stow_status stow_offer_answer(stow_allocator *a, stow_offer_holder holder, const char *used,
                              int64_t now_ms, int64_t refuse_ms, stow_error *err)
{
    return allocator_leave(a, answer(allocator_enter(a), holder, used, now_ms, refuse_ms, err),
                           err);
}

static stow_status release(stow_allocator *a, stow_offer_holder holder, const char *text,
                           stow_error *err)
{
    struct place place;
    TRY(find_place(a, holder, text, &place, err));
    if (!place.named)
        return STOW_OK;
    if (!place.holding || !bundle_contains(place.holding->used, place.named))
        return fail_as_more(holder, text, "is in use by", err);
    struct offer_holding after = *place.holding;
    after.used = bundle_subtract(a->atoms, after.used, place.named);
    return give_back(a, &place, after, place.named, NULL);
}

stow_status stow_allocator_release(stow_allocator *a, stow_offer_holder holder,
                                   const char *resources, stow_error *err)
{
    return allocator_leave(a, release(allocator_enter(a), holder, resources, err), err);
}

static stow_status claim(stow_allocator *a, stow_offer_holder holder, const char *text,
                         stow_error *err)
{
    struct place place;
    TRY(find_place(a, holder, text, &place, err));
    if (!place.named)
        return STOW_OK;
    struct offer_client *client = client_ensure(a, place.framework, place.role);
    if (!client)
        return STOW_ENOMEM;
    bool is_free = bundle_contains(a->agents.at[place.node].free, place.named);
    EACH (i, place.named)
        is_free &=
            !place.named[i]->shown.role || role_is_within(client->role, place.named[i]->shown.role);
    stow_status status = !is_free ? fail_as_more(holder, text, "is free for", err)
                         : holding_extend(a, place.node, client, place.named, false) ? STOW_OK
                                                                                     : STOW_ENOMEM;
    if (status == STOW_OK)
        holding_count_grant(a, client);
    client_tidy(a, client);
    return status;
}

stow_status stow_allocator_claim(stow_allocator *a, stow_offer_holder holder, const char *resources,
                                 stow_error *err)
{
    return allocator_leave(a, claim(allocator_enter(a), holder, resources, err), err);
}
