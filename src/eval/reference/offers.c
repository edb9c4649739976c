/* Builds a plain tree of the roles and clients for each cycle, and sorts it again for each
 * agent. */
#include "eval/reference/offers.h"

#include "base/util/text.h"
#include "lib/mesos/cycle.h"

/* A node of the sorter's tree: a role, the group of a role's own clients (`is_own`), or a
 * client. */
struct entry {
    const char *name;
    struct entry *parent;
    VEC(struct entry *) children;
    const struct offer_role *role;     /* for a role, or the group of its clients */
    const struct offer_client *client; /* for a client */
    bool is_own, wants;
    int64_t allocation_count, *held, *consumed; /* `held` and `consumed` are by resource */
    double weight, key;
};

struct run {
    stow_allocator *allocator;
    int64_t now;
    size_t resources;
    struct arena arena;
    struct entry root;
    struct map entries; /* role or client -> its entry */
    VEC(struct entry *) all, leaves, tops;
    resource_set *free; /* by node */
    int64_t *totals, *available, *required;
    struct reference_offers offers;
    enum stage stage;
    uint64_t seed;
    node_id node;
};

static int64_t *by_resource(struct run *run)
{
    return must(arena_array(&run->arena, run->resources + 1, sizeof(int64_t)));
}

static struct entry *add_entry(struct run *run, struct entry made)
{
    struct entry *entry = must(arena_take(&run->arena, sizeof *entry));
    *entry = made;
    entry->held = by_resource(run);
    entry->consumed = by_resource(run);
    must_push(&entry->parent->children, entry);
    must_push(&run->all, entry);
    return entry;
}

static struct entry *entry_of(struct run *run, const struct offer_role *role)
{
    struct entry *entry = map_get(&run->entries, role);
    if (entry)
        return entry;
    entry = add_entry(
        run, (struct entry){role->name, role->parent ? entry_of(run, role->parent) : &run->root,
                            .role = role, .allocation_count = role->queue->entity.allocation_count,
                            .weight = role->queue->def.weight});
    must_slot(&run->entries, role)->pointer = entry;
    if (!role->parent)
        must_push(&run->tops, entry);
    struct entry *own = add_entry(
        run, (struct entry){arena_format(&run->arena, "%s/.", role->name), entry, .role = role,
                            .is_own = true, .allocation_count = role->client_allocation_count,
                            .weight = 1});
    EACH_IN (i, &role->clients) {
        const struct offer_client *client = role->clients.at[i];
        struct entry *leaf =
            add_entry(run, (struct entry){client->framework->id, own, .client = client,
                                          .allocation_count = client->job->entity.allocation_count,
                                          .weight = 1});
        must_slot(&run->entries, client)->pointer = leaf;
        for (; leaf && client->is_subscribed && !client->is_suppressed &&
               client->framework->is_active;
             leaf = leaf->parent)
            leaf->wants = true;
    }
    return entry;
}

static void charge(struct entry *client, resource_set held)
{
    for (struct entry *entry = client; entry->parent; entry = entry->parent) {
        EACH (i, held) {
            entry->held[held[i]->resource] += resource_is_scalar(held[i]) ? held[i]->quantity : 0;
            entry->consumed[held[i]->resource] +=
                resource_is_scalar(held[i]) && resource_is_plain(held[i]) ? held[i]->quantity : 0;
        }
    }
}

static void count_available(struct run *run, resource_set free, int sign)
{
    EACH (i, free)
        run->available[free[i]->resource] +=
            resource_is_scalar(free[i]) && resource_is_plain(free[i]) ? sign * free[i]->quantity
                                                                      : 0;
}

/* Charges what is held on the agent to its clients, and adds the agent to the cluster's sums. */
static void count_agent(struct run *run, node_id node)
{
    stow_allocator *a = run->allocator;
    const struct offer_agent *agent = &a->agents.at[node];
    run->free[node] = agent->total;
    resource_set all = NULL;
    EACH_IN (i, &agent->allocations) {
        resource_set held = resources_add(a->atoms, agent->allocations.at[i].offered,
                                          agent->allocations.at[i].used);
        charge(map_get(&run->entries, agent->allocations.at[i].client), held);
        all = resources_add(a->atoms, all, held);
    }
    run->free[node] = resources_remaining(a->atoms, run->free[node], all);
    count_available(run, run->free[node], 1);
    EACH (i, agent->total) {
        const struct offer_resource *item = agent->total[i];
        const struct offer_role *role = map_get(&a->roles, item->view.role);
        run->totals[item->resource] += resource_is_scalar(item) ? item->quantity : 0;
        if (role && resource_is_scalar(item))
            entry_of(run, role->top)->consumed[item->resource] += item->quantity;
    }
}

static double share_of(const struct run *run, const struct entry *entry)
{
    double most = 0;
    for (size_t i = 0; i < run->resources; i++)
        if (run->totals[i] && !bits_has(run->allocator->unshared, i))
            most = fmax(most, (double)entry->held[i] / (double)run->totals[i]);
    return most / entry->weight;
}

static int in_order(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    return a->key != b->key ? ORDER(a->key, b->key)
           : a->allocation_count != b->allocation_count
               ? ORDER(a->allocation_count, b->allocation_count)
               : strcmp(a->name, b->name);
}

/* Lists the roles' groups of clients that want offers, in sorter order, depth first. */
static void list_leaves(struct run *run, struct entry *entry, double chance)
{
    const struct offer_agent *agent = &run->allocator->agents.at[run->node];
    double weights = 0;
    if (entry->is_own) {
        if (run->allocator->options.role_sorter == STOW_SORT_RANDOM)
            entry->key = cycle_random_key(run->seed, agent, entry->role->serial, chance);
        must_push(&run->leaves, entry);
        return;
    }
    EACH_IN (i, &entry->children) {
        entry->children.at[i]->key = share_of(run, entry->children.at[i]);
        weights += entry->children.at[i]->wants ? entry->children.at[i]->weight : 0;
    }
    vec_sort(&entry->children, in_order);
    EACH_IN (i, &entry->children)
        if (entry->children.at[i]->wants)
            list_leaves(run, entry->children.at[i],
                        chance * entry->children.at[i]->weight / weights);
}

/* Returns how much of the role's guarantee of a resource it has not yet consumed. */
static int64_t unmet(const struct entry *role, int64_t resource)
{
    int64_t lack = amounts_value(role->role->guarantee, resource) - role->consumed[resource];
    return lack > 0 ? lack : 0;
}

/* Returns `value`, but at most `most` and never negative. */
static int64_t clamp(int64_t value, int64_t most)
{
    return value < most ? value : most > 0 ? most : 0;
}

/* Adds a top-level role's unmet guarantees to the headroom that the cycle must keep free, or
 * subtracts them if `sign` is -1. */
static void count_required(struct run *run, const struct entry *top, int sign)
{
    EACH_AMOUNT (i, top->role->guarantee) {
        int64_t resource = top->role->guarantee[i].resource;
        run->required[resource] += sign * unmet(top, resource);
    }
}

static bool is_at_or_below(const char *role, const char *ancestor)
{
    return text_begins(role, ancestor) &&
           (!role[strlen(ancestor)] || role[strlen(ancestor)] == '/');
}

/* Returns what the client could be offered on the current agent in this stage, or NULL. */
static resource_set possible_offer(struct run *run, const struct entry *role,
                                   const struct offer_client *client)
{
    struct atoms *atoms = run->allocator->atoms;
    resource_set free = run->free[run->node];
    bool has_guaranteed = false;
    size_t begin = list_begin(atoms);
    EACH (i, free) {
        const struct offer_resource *item = free[i];
        int64_t resource = item->resource;
        if ((item->view.role && !is_at_or_below(role->name, item->view.role)) ||
            (is_revocable(&item->view) &&
             !(client->framework->capabilities & STOW_FRAMEWORK_REVOCABLE)))
            continue;
        if (resource_is_scalar(item) && resource_is_plain(item)) {
            int64_t guaranteed =
                run->stage == STAGE_GUARANTEES ? clamp(item->quantity, unmet(role, resource)) : 0;
            int64_t rest = item->quantity - guaranteed;
            EACH_AMOUNT (l, role->role->limit)
                if (role->role->limit[l].resource == resource)
                    rest = clamp(rest, role->role->limit[l].value - role->consumed[resource] -
                                           guaranteed);
            has_guaranteed |= guaranteed > 0;
            rest = clamp(rest, run->available[resource] - run->required[resource]);
            item = resource_make_scalar(atoms, item, guaranteed + rest);
        }
        if (item)
            list_add(atoms, item);
    }
    resource_set offer = list_end(atoms, begin);
    return run->stage == STAGE_GUARANTEES && !has_guaranteed ? NULL : offer;
}

static bool meets_minimum(resource_set offer, offer_minimum alternatives)
{
    EACH (i, alternatives) {
        bool has_all = true;
        EACH_AMOUNT (j, alternatives[i]) {
            int64_t sum = 0;
            EACH (p, offer)
                sum += offer[p]->resource == alternatives[i][j].resource ? offer[p]->quantity : 0;
            has_all &= sum >= alternatives[i][j].value;
        }
        if (has_all)
            return true;
    }
    return !alternatives;
}

/* Returns whether the client refuses the offer. `filters` maps each client to the list of resource
 * sets that its filters on this agent refuse. */
static bool is_filtered(const struct map *filters, const struct offer_client *client,
                        resource_set offer)
{
    const resource_set *refused = map_get(filters, client);
    EACH (i, refused)
        if (resources_contain(refused[i], offer))
            return true;
    return false;
}

static struct map filters_in_force(const struct run *run, const struct offer_agent *agent)
{
    stow_allocator *a = run->allocator;
    struct map filters = {0};
    EACH_IN (r, &agent->filter_groups) {
        const void *refused = list_of_one(a->atoms, agent->filter_groups.at[r]->refused);
        EACH_IN (i, &agent->filter_groups.at[r]->filters) {
            struct offer_filter filter = agent->filter_groups.at[r]->filters.at[i];
            const struct client_slot *slot = &a->slots.at[filter.slot];
            if (filter.added_at < slot->cleared_at ||
                (filter.expires <= run->now && filter.added_at < a->last_cycle_at))
                continue;
            struct map_slot *own = must_slot(&filters, slot->client);
            own->constant = own->constant ? list_join(a->atoms, own->constant, refused) : refused;
        }
    }
    return filters;
}

/* Returns whether the agent's GPUs or the client's constraints keep the agent from the client. */
static bool is_hidden(const struct run *run, const struct offer_agent *agent,
                      const struct offer_client *client)
{
    EACH (i, agent->total)
        if (text_is(agent->total[i]->view.name, "gpus") &&
            !run->allocator->options.offers_gpus_to_all &&
            !(client->framework->capabilities & STOW_FRAMEWORK_GPUS))
            return true;
    return !matcher_matches(client->constraints, agent->attributes);
}

static void grant(struct run *run, struct entry *entry, resource_set offer)
{
    struct atoms *atoms = run->allocator->atoms;
    struct reference_offer made = {entry->name, entry->client->role->name,
                                   run->allocator->agents.at[run->node].id, offer};
    count_available(run, offer, -1);
    run->free[run->node] = resources_subtract(atoms, run->free[run->node], offer);
    const struct entry *top = entry_of(run, entry->client->role->top);
    count_required(run, top, -1);
    charge(entry, offer);
    count_required(run, top, 1);
    for (; entry; entry = entry->parent)
        entry->allocation_count++;
    must_push(&run->offers, made);
}

static void offer_agent_resources(struct run *run)
{
    const stow_allocator *a = run->allocator;
    const struct offer_agent *agent = &a->agents.at[run->node];
    struct map filters = filters_in_force(run, agent);
    run->leaves.count = 0;
    list_leaves(run, &run->root, 1);
    if (a->options.role_sorter == STOW_SORT_RANDOM)
        vec_sort(&run->leaves, in_order);
    for (size_t r = 0; r < run->leaves.count && run->free[run->node]; r++) {
        struct entry *own = run->leaves.at[r];
        if (run->stage == STAGE_GUARANTEES && !own->role->guarantee)
            continue;
        EACH_IN (i, &own->children)
            own->children.at[i]->key =
                a->options.framework_sorter == STOW_SORT_RANDOM
                    ? cycle_random_key(run->seed, agent, own->children.at[i]->client->serial, 1)
                    : share_of(run, own->children.at[i]);
        vec_sort(&own->children, in_order);
        for (size_t i = 0; i < own->children.count && run->free[run->node]; i++) {
            const struct offer_client *client = own->children.at[i]->client;
            resource_set offer = own->children.at[i]->wants && !is_hidden(run, agent, client)
                                     ? possible_offer(run, own->parent, client)
                                     : NULL;
            if (offer && meets_minimum(offer, client->minimum) &&
                !is_filtered(&filters, client, offer))
                grant(run, own->children.at[i], offer);
        }
    }
    map_free(&filters);
}

static int by_key(const void *a, const void *b)
{
    return ORDER(((const struct shuffled_agent *)a)->key, ((const struct shuffled_agent *)b)->key);
}

static void run_stage(struct run *run, bool all)
{
    const stow_allocator *a = run->allocator;
    VEC(struct shuffled_agent) order = {0};
    run->seed = cycle_seed(a, a->cycles + 1, run->stage);
    for (node_id node = 0; node < a->agents.count; node++)
        if (a->agents.at[node].is_active && run->free[node] &&
            (all || a->agents.at[node].is_triggered))
            must_push(&order, (struct shuffled_agent){
                                  cycle_agent_key(run->seed, &a->agents.at[node]), node});
    vec_sort(&order, by_key);
    EACH_IN (i, &order) {
        run->node = order.at[i].node;
        offer_agent_resources(run);
    }
    vec_free(&order);
}

static int by_holder(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct reference_offer, resources));
}

/* Merges the offers to one framework in one role on one agent. */
static void merge(struct atoms *atoms, struct reference_offers *offers)
{
    size_t count = 0;
    vec_sort(offers, by_holder);
    EACH_IN (i, offers) {
        struct reference_offer *last = count ? &offers->at[count - 1] : NULL;
        if (last && !by_holder(last, &offers->at[i]))
            last->resources = resources_add(atoms, last->resources, offers->at[i].resources);
        else
            offers->at[count++] = offers->at[i];
    }
    offers->count = count;
}

struct reference_offers reference_cycle(stow_allocator *a, int64_t now, bool is_periodic)
{
    struct run run = {allocator_enter(a), now, a->cluster->resources.count,
                      .free = must_array(a->agents.count, resource_set)};
    run.totals = by_resource(&run);
    run.available = by_resource(&run);
    run.required = by_resource(&run);
    const struct offer_role *role;
    for (size_t cursor = 0; (role = map_next_pointer(&a->roles, &cursor));)
        entry_of(&run, role);
    for (node_id node = 0; node < a->agents.count; node++)
        count_agent(&run, node);
    EACH_IN (i, &run.tops)
        count_required(&run, run.tops.at[i], 1);
    for (run.stage = a->guaranteed.count ? STAGE_GUARANTEES : STAGE_FAIR_SHARE;
         !a->is_paused && run.stage <= STAGE_FAIR_SHARE; run.stage++)
        run_stage(&run, is_periodic || a->triggers_all);
    merge(a->atoms, &run.offers);

    /* Keep the next call from collecting atoms, which would free the resources in these offers. */
    if (a->atoms->count > 2 * a->atoms_after_collection)
        a->atoms_after_collection = a->atoms->count / 2;
    EACH_IN (i, &run.all)
        vec_free(&run.all.at[i]->children);
    vec_free(&run.root.children);
    vec_free(&run.all);
    vec_free(&run.leaves);
    vec_free(&run.tops);
    map_free(&run.entries);
    arena_free(&run.arena);
    free((void *)run.free);
    return run.offers;
}

bool reference_is_any_agent_overfilled(stow_allocator *a)
{
    EACH_IN (node, &a->agents) {
        const struct offer_agent *agent = &a->agents.at[node];
        resource_set left = agent->total;
        for (size_t i = 0; i < 2 * agent->allocations.count; i++) {
            const struct offer_allocation *allocation = &agent->allocations.at[i / 2];
            resource_set held = i % 2 ? allocation->offered : allocation->used;
            if (!resources_contain(left, held))
                return true;
            left = resources_subtract(a->atoms, left, held);
        }
    }
    return false;
}

void reference_take_offers(const char *framework, const stow_offer *const *offers, size_t count,
                           void *context)
{
    for (size_t i = 0; i < count; i++)
        must_push((struct reference_offers *)context,
                  (struct reference_offer){framework, offers[i]->role, offers[i]->agent,
                                           (resource_set)offers[i]->added});
}

bool reference_offers_equal(struct reference_offers *a, struct reference_offers *b)
{
    vec_sort(a, by_holder);
    vec_sort(b, by_holder);
    return a->count == b->count &&
           (!a->count || memcmp(a->at, b->at, a->count * sizeof *a->at) == 0);
}
