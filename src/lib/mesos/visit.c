/* The order stands still during a visit, and what is free only shrinks. So a client that is
 * skipped once stays skipped, and there are two ways to find the next that is not.
 *
 * Usually it is at the front, so we walk the tree's heaps from their tops. Where filters,
 * reservations or capabilities rule out most clients, we work out the set of the others, a word at
 * a time, and sort only those. */
#include "lib/mesos/cycle.h"
#include "sched/queue/order.h"

#include <string.h>

enum {
    PATIENCE = 6,    /* clients that a walk skips before it gives way to the set, without filters */
    SKIP_COST = 120, /* in members of the set */
    FEW = 3,         /* candidates that are picked one by one before the rest are sorted */
};

bool visit_can_offer_more(struct offer_cycle *cycle)
{
    return cycle->agent->free && (cycle->allocator->class_sizes[CLIENTS_WITH_MINIMUM] ||
                                  offer_could_suffice(cycle, false));
}

static stow_status try_client(struct offer_cycle *cycle, struct offer_client *client, bool *took)
{
    resource_set offer = client->visited_at == cycle->visit ? NULL : offer_for(cycle, client);
    client->visited_at = cycle->visit;
    *took = offer;
    return offer                             ? offer_make(cycle, client, offer)
           : cycle->allocator->atoms->failed ? STOW_ENOMEM
                                             : STOW_OK;
}

struct walk {
    struct offer_cycle *cycle;
    size_t patience;
    bool is_cut_short;
};

/* The frontier above `base` has the entries whose parents in the heap have been taken. */
static const struct heap_entry *take_next(struct offer_cycle *cycle, size_t base)
{
    const struct heap_entry **at = cycle->frontier.at;
    size_t best = base;
    for (size_t i = base + 1; i < cycle->frontier.count; i++)
        best = order_precedes(at[i], at[best]) ? i : best;
    const struct heap_entry *next = at[best];
    at[best] = at[--cycle->frontier.count];
    for (size_t child = 2 * next->index + 1;
         child <= 2 * next->index + 2 && child < next->heap->count; child++)
        vec_put(&cycle->frontier, next->heap->at[child]);
    return next;
}

static stow_status walk_queue(struct walk *walk, const struct queue *queue)
{
    struct offer_cycle *cycle = walk->cycle;
    size_t base = cycle->frontier.count;
    if (queue->ready.count)
        vec_put(&cycle->frontier, heap_first(&queue->ready));
    while (cycle->frontier.count > base && !walk->is_cut_short) {
        const struct sched_entity *entity =
            CONTAINER_OF(take_next(cycle, base), struct sched_entity, in_ready);
        bool took;
        if (!entity->is_job) {
            TRY(walk_queue(walk, (const struct queue *)entity));
            continue;
        }
        TRY(try_client(cycle, ((const struct job *)entity)->context, &took));
        walk->is_cut_short =
            took ? !cycle->agent->free || !offer_could_suffice(cycle, true) : !--walk->patience;
    }
    cycle->frontier.count = base;
    return STOW_OK;
}

/* A draw is 0 under a sorter that makes none. */
static bool role_precedes(const struct offer_role *one, const struct offer_role *other)
{
    if (one->draw != other->draw)
        return one->draw < other->draw;
    const struct queue *a = one->client_queue, *b = other->client_queue;
    while (a->entity.parent != b->entity.parent) {
        uint32_t depth = a->depth;
        a = depth >= b->depth ? a->entity.parent : a;
        b = b->depth >= depth ? b->entity.parent : b;
    }
    return a->entity.share != b->entity.share ? a->entity.share < b->entity.share
                                              : tie_break(&a->entity) < tie_break(&b->entity);
}

static inline bool precedes(const struct standing *a, const struct standing *b)
{
    return a->role == b->role ? a->key < b->key : role_precedes(a->role, b->role);
}

static int in_order(const void *a, const void *b)
{
    return precedes(*(struct standing *const *)a, *(struct standing *const *)b) ? -1 : 1;
}

static void add_class(struct offer_cycle *cycle, enum client_class class)
{
    const stow_allocator *a = cycle->allocator;
    for (size_t i = 0; a->class_sizes[class] && i < cycle->mask.count; i++)
        cycle->mask.at[i] |= a->classes[class].at[i];
}

static void add_clients_under(struct offer_cycle *cycle, const struct queue *queue)
{
    EACH_CHILD (child, queue) {
        const struct offer_client *client =
            child->is_job ? ((const struct job *)child)->context : NULL;
        if (!client)
            add_clients_under(cycle, (const struct queue *)child);
        else if (client->is_active)
            bits_add(cycle->mask.at, client->slot);
    }
}

/* Whether it has more to give than limits count, so that a role at its limit may want it. */
static bool is_unusual(const stow_allocator *a, resource_set free)
{
    EACH (i, free) {
        if (!resource_is_plain(free[i]))
            return true;
        for (size_t m = 0; !resource_is_scalar(free[i]) && m < list_count(a->minimum); m++)
            if (amounts_value(a->minimum[m], free[i]->resource))
                return true;
    }
    return false;
}

/* At least every client that could be offered something. */
static void make_mask(struct offer_cycle *cycle)
{
    const stow_allocator *a = cycle->allocator;
    const struct offer_agent *agent = cycle->agent;
    memset(cycle->mask.at, 0, cycle->mask.count * sizeof *cycle->mask.at);
    if (offer_could_suffice(cycle, true)) {
        add_class(cycle, is_unusual(a, agent->free) ? CLIENTS_ACTIVE : CLIENTS_ELIGIBLE);
    } else {
        add_class(cycle, CLIENTS_WITH_MINIMUM);
        EACH (i, agent->free) {
            const stow_offer_resource *shown = &agent->free[i]->view;
            if (shown->role)
                add_clients_under(
                    cycle, ((const struct offer_role *)map_get(&a->roles, shown->role))->queue);
            else if (is_revocable(shown))
                add_class(cycle, CLIENTS_FOR_REVOCABLE);
        }
    }
    for (size_t i = 0; agent->has_gpus && !a->options.offers_gpus_to_all && i < cycle->mask.count;
         i++)
        cycle->mask.at[i] &= a->classes[CLIENTS_FOR_GPUS].at[i];
    EACH_IN (r, &agent->filter_groups) {
        const struct filter_group *group = agent->filter_groups.at[r];
        for (size_t i = 0; group->covers_all_free && i < group->clients.count; i++)
            cycle->mask.at[i] &= ~group->clients.at[i];
    }
}

static void draw_lots(struct offer_cycle *cycle)
{
    const stow_allocator_options *options = &cycle->allocator->options;
    EACH_IN (i, &cycle->candidates) {
        struct standing *standing = cycle->candidates.at[i];
        struct offer_role *role = standing->role;
        if (options->framework_sorter == STOW_SORT_RANDOM && role->active_clients > 1)
            standing->key =
                rank_of(cycle_draw(cycle->seed, cycle->agent, standing->client->serial, 1));
        if (options->role_sorter == STOW_SORT_RANDOM && role->drawn_at != cycle->visit)
            role->draw = cycle_draw(cycle->seed, cycle->agent, role->serial, role->chance);
        role->drawn_at = cycle->visit;
    }
}

static void gather(struct offer_cycle *cycle, const struct offer_role *only)
{
    struct standing *standings = cycle->allocator->ranks.at, **end = cycle->candidates.at;
    if (only) {
        EACH_IN (i, &only->clients)
            if (only->clients.at[i]->is_active)
                *end++ = &standings[only->clients.at[i]->slot];
    } else {
        make_mask(cycle);
        EACH_IN (word, &cycle->mask)
            EACH_BIT (bit, cycle->mask.at[word])
                *end++ = &standings[word * 64 + bit];
    }
    cycle->candidates.count = (size_t)(end - cycle->candidates.at);
}

static struct offer_client *take_first(struct offer_cycle *cycle)
{
    struct standing **at = cycle->candidates.at, first = *at[0];
    size_t best = 0, count = cycle->candidates.count--;
    for (size_t i = 1; i < count; i++)
        if (__builtin_expect_with_probability(precedes(at[i], &first), true, 0.001))
            first = *at[best = i]; /* as a branch, so that no comparison waits for the last */
    at[best] = at[count - 1];
    return first.client;
}

/* The first few mostly take it all, and finding those needs no sort. */
static stow_status try_candidates(struct offer_cycle *cycle)
{
    bool took;
    for (int i = 0; i < FEW && cycle->candidates.count; i++) {
        TRY(try_client(cycle, take_first(cycle), &took));
        if (took && !visit_can_offer_more(cycle))
            return STOW_OK;
    }
    size_t kept = 0;
    EACH_IN (i, &cycle->candidates)
        if (offer_for(cycle, cycle->candidates.at[i]->client))
            cycle->candidates.at[kept++] = cycle->candidates.at[i];
    cycle->candidates.count = kept;
    vec_sort(&cycle->candidates, in_order);
    for (size_t i = 0; i < kept && visit_can_offer_more(cycle); i++)
        TRY(try_client(cycle, cycle->candidates.at[i]->client, &took));
    return cycle->allocator->atoms->failed ? STOW_ENOMEM : STOW_OK;
}

/* How many clients a walk may skip. 0 if the set is likely to be quicker, or the heaps lack some
 * who could take something. */
static size_t patience_for(struct offer_cycle *cycle, const struct offer_role *only)
{
    const stow_allocator *a = cycle->allocator;
    size_t bidding = a->class_sizes[CLIENTS_ELIGIBLE], filtered = 0;
    if ((bidding != a->class_sizes[CLIENTS_ACTIVE] && is_unusual(a, cycle->agent->free)) ||
        !offer_could_suffice(cycle, true))
        return 0;
    EACH_IN (i, &cycle->agent->filter_groups) {
        const struct filter_group *group = cycle->agent->filter_groups.at[i];
        if (group->covers_all_free && group->client_count > filtered)
            filtered = group->client_count;
    }
    if (only || bidding <= PATIENCE)
        return PATIENCE;
    size_t rest = bidding > filtered ? bidding - filtered : 0, skips = filtered / (rest + 1);
    return skips * SKIP_COST > rest ? 0 : PATIENCE + 3 * skips;
}

stow_status visit_clients(struct offer_cycle *cycle, const struct offer_role *only)
{
    const stow_allocator *a = cycle->allocator;
    bool is_random = a->options.framework_sorter == STOW_SORT_RANDOM ||
                     (a->options.role_sorter == STOW_SORT_RANDOM && !only);
    struct walk walk = {cycle, is_random ? 0 : patience_for(cycle, only)};
    if (walk.patience) {
        cycle->frontier.count = 0;
        TRY(walk_queue(&walk, only ? only->client_queue : &a->tree.root));
        if (!walk.is_cut_short)
            return STOW_OK;
    }
    if (!visit_can_offer_more(cycle))
        return STOW_OK;
    gather(cycle, only);
    if (is_random)
        draw_lots(cycle);
    return try_candidates(cycle);
}
