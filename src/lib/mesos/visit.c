/* A visit offers one agent to the clients in order. The order does not change during a visit, and
 * the free resources only shrink, so a client that is skipped once stays skipped. There are two
 * ways to find the next client that takes something.
 *
 * Usually that client is near the front, so a walk descends the tree's heaps from their tops. Where
 * filters, reservations or capabilities rule out most clients, it is faster to compute a bit mask
 * of the remaining clients and to sort only those. */
#include "lib/mesos/cycle.h"
#include "sched/queue/order.h"

#include <string.h>

enum {
    MAX_SKIPS = 6,   /* clients that a walk may skip, plus an allowance for filters */
    SKIP_COST = 120, /* one skip costs as much as this many clients in the mask */
    PICKED_BEFORE_SORTING =
        3, /* candidates that are picked one by one before the rest are sorted */
};

bool visit_can_offer_more(struct offer_cycle *cycle)
{
    return cycle->agent->free && (cycle->allocator->class_sizes[CLIENTS_WITH_MINIMUM] ||
                                  offer_could_suffice(cycle, false));
}

/* Makes the client an offer, unless it was already tried in this visit or can take nothing. */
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
    size_t skips_left;
    bool is_cut_short;
};

/* Returns the next entry of a heap in sorted order, without changing the heap. The frontier from
 * `base` on holds the entries whose parents in the heap have been taken. */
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
            took ? !cycle->agent->free || !offer_could_suffice(cycle, true) : !--walk->skips_left;
    }
    cycle->frontier.count = base;
    return STOW_OK;
}

/* Returns whether the clients of role `one` go before those of `other`. Each `random_key` is 0
 * unless the role sorter is random. */
static bool role_precedes(const struct offer_role *one, const struct offer_role *other)
{
    if (one->random_key != other->random_key)
        return one->random_key < other->random_key;
    const struct queue *a = one->client_queue, *b = other->client_queue;
    while (a->entity.parent != b->entity.parent) {
        uint32_t depth = a->depth;
        a = depth >= b->depth ? a->entity.parent : a;
        b = b->depth >= depth ? b->entity.parent : b;
    }
    return a->entity.share != b->entity.share ? a->entity.share < b->entity.share
                                              : tie_break(&a->entity) < tie_break(&b->entity);
}

static inline bool precedes(const struct client_rank *a, const struct client_rank *b)
{
    return a->role == b->role ? a->key < b->key : role_precedes(a->role, b->role);
}

static int in_order(const void *a, const void *b)
{
    return precedes(*(struct client_rank *const *)a, *(struct client_rank *const *)b) ? -1 : 1;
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

/* Returns whether the agent has free resources that limits do not count, so that even a role at its
 * limit might take an offer. */
static bool has_unlimited_resources(const stow_allocator *a, resource_set free)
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

/* Sets the cycle's mask to a superset of the clients that could be offered something. */
static void make_mask(struct offer_cycle *cycle)
{
    const stow_allocator *a = cycle->allocator;
    const struct offer_agent *agent = cycle->agent;
    memset(cycle->mask.at, 0, cycle->mask.count * sizeof *cycle->mask.at);
    if (offer_could_suffice(cycle, true)) {
        add_class(cycle,
                  has_unlimited_resources(a, agent->free) ? CLIENTS_ACTIVE : CLIENTS_ELIGIBLE);
    } else {
        add_class(cycle, CLIENTS_WITH_MINIMUM);
        EACH (i, agent->free) {
            const stow_offer_resource *view = &agent->free[i]->view;
            if (view->role)
                add_clients_under(
                    cycle, ((const struct offer_role *)map_get(&a->roles, view->role))->queue);
            else if (is_revocable(view))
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

/* Gives the candidates and their roles random sort keys, for the sorters that are random. */
static void draw_random_keys(struct offer_cycle *cycle)
{
    const stow_allocator_options *options = &cycle->allocator->options;
    EACH_IN (i, &cycle->candidates) {
        struct client_rank *rank = cycle->candidates.at[i];
        struct offer_role *role = rank->role;
        if (options->framework_sorter == STOW_SORT_RANDOM && role->active_clients > 1)
            rank->key =
                rank_of(cycle_random_key(cycle->seed, cycle->agent, rank->client->serial, 1));
        if (options->role_sorter == STOW_SORT_RANDOM && role->random_key_visit != cycle->visit)
            role->random_key =
                cycle_random_key(cycle->seed, cycle->agent, role->serial, role->probability);
        role->random_key_visit = cycle->visit;
    }
}

/* Lists the candidates: the active clients of `only`, or else the clients in the mask. */
static void list_candidates(struct offer_cycle *cycle, const struct offer_role *only)
{
    struct client_rank *ranks = cycle->allocator->ranks.at, **end = cycle->candidates.at;
    if (only) {
        EACH_IN (i, &only->clients)
            if (only->clients.at[i]->is_active)
                *end++ = &ranks[only->clients.at[i]->slot];
    } else {
        make_mask(cycle);
        EACH_IN (word, &cycle->mask)
            EACH_BIT (bit, cycle->mask.at[word])
                *end++ = &ranks[word * 64 + bit];
    }
    cycle->candidates.count = (size_t)(end - cycle->candidates.at);
}

static struct offer_client *take_first(struct offer_cycle *cycle)
{
    struct client_rank **at = cycle->candidates.at, first = *at[0];
    size_t best = 0, count = cycle->candidates.count--;
    for (size_t i = 1; i < count; i++)
        if (__builtin_expect_with_probability(precedes(at[i], &first), true, 0.001))
            /* The hint makes the compiler use a branch. With a conditional move, each comparison
             * would wait for the one before. */
            first = *at[best = i];
    at[best] = at[count - 1];
    return first.client;
}

/* Tries the candidates in order. The first few usually take everything, and finding those needs no
 * sort. */
static stow_status try_candidates(struct offer_cycle *cycle)
{
    bool took;
    for (int i = 0; i < PICKED_BEFORE_SORTING && cycle->candidates.count; i++) {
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

/* Returns how many clients a walk may skip before the visit switches to the mask. Returns 0 if the
 * mask is likely to be faster, or if the heaps lack some clients that could take something. */
static size_t allowed_skips(struct offer_cycle *cycle, const struct offer_role *only)
{
    const stow_allocator *a = cycle->allocator;
    size_t eligible = a->class_sizes[CLIENTS_ELIGIBLE], filtered = 0;
    if ((eligible != a->class_sizes[CLIENTS_ACTIVE] &&
         has_unlimited_resources(a, cycle->agent->free)) ||
        !offer_could_suffice(cycle, true))
        return 0;
    EACH_IN (i, &cycle->agent->filter_groups) {
        const struct filter_group *group = cycle->agent->filter_groups.at[i];
        if (group->covers_all_free && group->client_count > filtered)
            filtered = group->client_count;
    }
    if (only || eligible <= MAX_SKIPS)
        return MAX_SKIPS;
    size_t rest = eligible > filtered ? eligible - filtered : 0, skips = filtered / (rest + 1);
    return skips * SKIP_COST > rest ? 0 : MAX_SKIPS + 3 * skips;
}

stow_status visit_clients(struct offer_cycle *cycle, const struct offer_role *only)
{
    const stow_allocator *a = cycle->allocator;
    bool is_random = a->options.framework_sorter == STOW_SORT_RANDOM ||
                     (a->options.role_sorter == STOW_SORT_RANDOM && !only);
    struct walk walk = {cycle, is_random ? 0 : allowed_skips(cycle, only)};
    if (walk.skips_left) {
        cycle->frontier.count = 0;
        TRY(walk_queue(&walk, only ? only->client_queue : &a->tree.root));
        if (!walk.is_cut_short)
            return STOW_OK;
    }
    if (!visit_can_offer_more(cycle))
        return STOW_OK;
    list_candidates(cycle, only);
    if (is_random)
        draw_random_keys(cycle);
    return try_candidates(cycle);
}
