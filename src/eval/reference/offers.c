#include "eval/reference/offers.h"

#include "base/util/text.h"
#include "lib/mesos/cycle.h"

/* A role, a role's own clients as a whole, or a client. */
struct party {
    const char *name;
    struct party *parent;
    VEC(struct party *) children;
    const struct offer_role *role;     /* of the first two kinds */
    const struct offer_client *client; /* of the third */
    bool is_own, wants;
    int64_t grants, *held, *consumed; /* the last two by resource */
    double weight, key;
};

struct run {
    stow_allocator *allocator;
    int64_t now;
    size_t resources;
    struct arena arena;
    struct party root;
    struct map parties; /* role or client -> party */
    VEC(struct party *) all, leaves, tops;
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

static struct party *add_party(struct run *run, struct party made)
{
    struct party *party = must(arena_take(&run->arena, sizeof *party));
    *party = made;
    party->held = by_resource(run);
    party->consumed = by_resource(run);
    must_push(&party->parent->children, party);
    must_push(&run->all, party);
    return party;
}

static struct party *party_of(struct run *run, const struct offer_role *role)
{
    struct party *party = map_get(&run->parties, role);
    if (party)
        return party;
    party = add_party(
        run, (struct party){role->name, role->parent ? party_of(run, role->parent) : &run->root,
                            .role = role, .grants = role->queue->entity.allocation_count,
                            .weight = role->queue->def.weight});
    must_slot(&run->parties, role)->pointer = party;
    if (!role->parent)
        must_push(&run->tops, party);
    struct party *own = add_party(
        run, (struct party){arena_format(&run->arena, "%s/.", role->name), party, .role = role,
                            .is_own = true, .grants = role->client_allocation_count, .weight = 1});
    EACH_IN (i, &role->clients) {
        const struct offer_client *client = role->clients.at[i];
        struct party *leaf = add_party(
            run, (struct party){client->framework->id, own, .client = client,
                                .grants = client->job->entity.allocation_count, .weight = 1});
        must_slot(&run->parties, client)->pointer = leaf;
        for (; leaf && client->is_subscribed && !client->is_suppressed &&
               client->framework->is_active;
             leaf = leaf->parent)
            leaf->wants = true;
    }
    return party;
}

static void charge(struct party *client, resource_set held)
{
    for (struct party *party = client; party->parent; party = party->parent) {
        EACH (i, held) {
            party->held[held[i]->resource] += resource_is_scalar(held[i]) ? held[i]->quantity : 0;
            party->consumed[held[i]->resource] +=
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

static void take_stock(struct run *run, node_id node)
{
    stow_allocator *a = run->allocator;
    const struct offer_agent *agent = &a->agents.at[node];
    run->free[node] = agent->total;
    resource_set all = NULL;
    EACH_IN (i, &agent->allocations) {
        resource_set held = resources_add(a->atoms, agent->allocations.at[i].offered,
                                          agent->allocations.at[i].used);
        charge(map_get(&run->parties, agent->allocations.at[i].client), held);
        all = resources_add(a->atoms, all, held);
    }
    run->free[node] = resources_remaining(a->atoms, run->free[node], all);
    count_available(run, run->free[node], 1);
    EACH (i, agent->total) {
        const struct offer_resource *portion = agent->total[i];
        const struct offer_role *role = map_get(&a->roles, portion->view.role);
        run->totals[portion->resource] += resource_is_scalar(portion) ? portion->quantity : 0;
        if (role && resource_is_scalar(portion))
            party_of(run, role->top)->consumed[portion->resource] += portion->quantity;
    }
}

static double share_of(const struct run *run, const struct party *party)
{
    double most = 0;
    for (size_t i = 0; i < run->resources; i++)
        if (run->totals[i] && !bits_has(run->allocator->unshared, i))
            most = fmax(most, (double)party->held[i] / (double)run->totals[i]);
    return most / party->weight;
}

static int in_order(const void *left, const void *right)
{
    const struct party *a = *(struct party *const *)left, *b = *(struct party *const *)right;
    return a->key != b->key         ? ORDER(a->key, b->key)
           : a->grants != b->grants ? ORDER(a->grants, b->grants)
                                    : strcmp(a->name, b->name);
}

/* Lists the roles' own clients as wholes, depth first. */
static void list_leaves(struct run *run, struct party *party, double chance)
{
    const struct offer_agent *agent = &run->allocator->agents.at[run->node];
    double weights = 0;
    if (party->is_own) {
        if (run->allocator->options.role_sorter == STOW_SORT_RANDOM)
            party->key = cycle_draw(run->seed, agent, party->role->serial, chance);
        must_push(&run->leaves, party);
        return;
    }
    EACH_IN (i, &party->children) {
        party->children.at[i]->key = share_of(run, party->children.at[i]);
        weights += party->children.at[i]->wants ? party->children.at[i]->weight : 0;
    }
    vec_sort(&party->children, in_order);
    EACH_IN (i, &party->children)
        if (party->children.at[i]->wants)
            list_leaves(run, party->children.at[i],
                        chance * party->children.at[i]->weight / weights);
}

static int64_t unmet(const struct party *role, int64_t resource)
{
    int64_t lack = amounts_value(role->role->guarantee, resource) - role->consumed[resource];
    return lack > 0 ? lack : 0;
}

static int64_t cut(int64_t value, int64_t most)
{
    return value < most ? value : most > 0 ? most : 0;
}

static void count_required(struct run *run, const struct party *top, int sign)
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

static resource_set would_be_offer(struct run *run, const struct party *role,
                                   const struct offer_client *client)
{
    struct atoms *atoms = run->allocator->atoms;
    resource_set free = run->free[run->node];
    bool has_guaranteed = false;
    size_t begin = list_begin(atoms);
    EACH (i, free) {
        const struct offer_resource *portion = free[i];
        int64_t resource = portion->resource;
        if ((portion->view.role && !is_at_or_below(role->name, portion->view.role)) ||
            (is_revocable(&portion->view) &&
             !(client->framework->capabilities & STOW_FRAMEWORK_REVOCABLE)))
            continue;
        if (resource_is_scalar(portion) && resource_is_plain(portion)) {
            int64_t guaranteed =
                run->stage == STAGE_GUARANTEES ? cut(portion->quantity, unmet(role, resource)) : 0;
            int64_t rest = portion->quantity - guaranteed;
            EACH_AMOUNT (l, role->role->limit)
                if (role->role->limit[l].resource == resource)
                    rest = cut(rest,
                               role->role->limit[l].value - role->consumed[resource] - guaranteed);
            has_guaranteed |= guaranteed > 0;
            rest = cut(rest, run->available[resource] - run->required[resource]);
            portion = resource_make_scalar(atoms, portion, guaranteed + rest);
        }
        if (portion)
            list_add(atoms, portion);
    }
    resource_set offer = list_end(atoms, begin);
    return run->stage == STAGE_GUARANTEES && !has_guaranteed ? NULL : offer;
}

static bool is_enough(resource_set offer, offer_minimum alternatives)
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

/* `filters` has those of the agent that are in force, by client, as lists of what they refuse. */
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

static void grant(struct run *run, struct party *party, resource_set offer)
{
    struct atoms *atoms = run->allocator->atoms;
    struct reference_offer made = {party->name, party->client->role->name,
                                   run->allocator->agents.at[run->node].id, offer};
    count_available(run, offer, -1);
    run->free[run->node] = resources_subtract(atoms, run->free[run->node], offer);
    const struct party *top = party_of(run, party->client->role->top);
    count_required(run, top, -1);
    charge(party, offer);
    count_required(run, top, 1);
    for (; party; party = party->parent)
        party->grants++;
    must_push(&run->offers, made);
}

static void visit(struct run *run)
{
    const stow_allocator *a = run->allocator;
    const struct offer_agent *agent = &a->agents.at[run->node];
    struct map filters = filters_in_force(run, agent);
    run->leaves.count = 0;
    list_leaves(run, &run->root, 1);
    if (a->options.role_sorter == STOW_SORT_RANDOM)
        vec_sort(&run->leaves, in_order);
    for (size_t r = 0; r < run->leaves.count && run->free[run->node]; r++) {
        struct party *own = run->leaves.at[r];
        if (run->stage == STAGE_GUARANTEES && !own->role->guarantee)
            continue;
        EACH_IN (i, &own->children)
            own->children.at[i]->key =
                a->options.framework_sorter == STOW_SORT_RANDOM
                    ? cycle_draw(run->seed, agent, own->children.at[i]->client->serial, 1)
                    : share_of(run, own->children.at[i]);
        vec_sort(&own->children, in_order);
        for (size_t i = 0; i < own->children.count && run->free[run->node]; i++) {
            const struct offer_client *client = own->children.at[i]->client;
            resource_set offer = own->children.at[i]->wants && !is_hidden(run, agent, client)
                                     ? would_be_offer(run, own->parent, client)
                                     : NULL;
            if (offer && is_enough(offer, client->minimum) && !is_filtered(&filters, client, offer))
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
        visit(run);
    }
    vec_free(&order);
}

static int by_holder(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct reference_offer, resources));
}

/* Grants for one holder merge. */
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
        party_of(&run, role);
    for (node_id node = 0; node < a->agents.count; node++)
        take_stock(&run, node);
    EACH_IN (i, &run.tops)
        count_required(&run, run.tops.at[i], 1);
    for (run.stage = a->guaranteed.count ? STAGE_GUARANTEES : STAGE_FAIR_SHARE;
         !a->is_paused && run.stage <= STAGE_FAIR_SHARE; run.stage++)
        run_stage(&run, is_periodic || a->triggers_all);
    merge(a->atoms, &run.offers);

    /* So that the next call leaves our bundles be. */
    if (a->atoms->count > 2 * a->atoms_after_collection)
        a->atoms_after_collection = a->atoms->count / 2;
    EACH_IN (i, &run.all)
        vec_free(&run.all.at[i]->children);
    vec_free(&run.root.children);
    vec_free(&run.all);
    vec_free(&run.leaves);
    vec_free(&run.tops);
    map_free(&run.parties);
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
