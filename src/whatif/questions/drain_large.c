/* Implements drain_large.h. */
#include "whatif/questions/drain_large.h"

#include "base/core/bits.h"

enum {
    GROWTH_DIVISOR = 4, /* a limit on a pool grows by its size divided by this */
};

/* Each failure multiplies the `room` of drain_or_blame() by this, so that a batch loses few nodes
 * at first, and still needs few tries. */
#define ROOM_DECAY 0.7

/* What the search knows of one pool (see struct blame). The nodes that are in no pool count as one
 * more. A suspect is a node that has been blamed. */
struct pool_record {
    size_t max_suspects; /* the most suspects that the next wave may have */
    bool has_failed;     /* one of its nodes has been blamed since the last wave */
    size_t count;        /* a count of some nodes, for one function's use */
};

/* What is known of draining one node alone. Waves are numbered from 1. */
struct solo_record {
    size_t passed_before, failed_before; /* the last waves before which it worked, and failed */
    size_t failures;
};

struct search {
    struct cluster *cluster;
    struct drain_orders *orders;
    double first_room;
    struct blame last; /* the result of the last try */
    struct blame ever; /* all the results so far */
    VEC(struct pool_record) pools;
    struct map pool_rows; /* a pool's number plus one -> its index in `pools` plus one */

    size_t wave; /* the number of the wave that is being chosen */
    struct solo_record *solo;
};

static struct search search_begin(struct cluster *cluster, struct drain_orders *orders,
                                  double first_room)
{
    return (struct search){cluster,
                           orders,
                           first_room,
                           blame_create(cluster),
                           blame_create(cluster),
                           .solo = must_array(cluster_slot_count(cluster), struct solo_record)};
}

static void search_free(struct search *s)
{
    blame_free(&s->last);
    blame_free(&s->ever);
    vec_free(&s->pools);
    map_free(&s->pool_rows);
    free(s->solo);
}

/* Returns the record of a node's pool. The pointer is valid until the next call. */
static struct pool_record *pool_of(struct search *s, node_id node)
{
    struct map_slot *slot = must(map_slot(&s->pool_rows, s->ever.pools[node] + 1));
    if (!slot->number) {
        must_push(&s->pools, (struct pool_record){SIZE_MAX});
        slot->number = (int64_t)s->pools.count;
    }
    return &s->pools.at[slot->number - 1];
}

/* Sets each pool's `count` to how many of the nodes are in it. If `among` is not NULL, only the
 * nodes of that set count. */
static void count_by_pool(struct search *s, const struct node_list *nodes, const uint64_t *among)
{
    EACH_IN (i, &s->pools)
        s->pools.at[i].count = 0;
    EACH_IN (i, nodes)
        if (!among || bits_has(among, nodes->at[i]))
            pool_of(s, nodes->at[i])->count++;
}

static void replace_list(struct node_list *nodes, struct node_list others)
{
    vec_free(nodes);
    *nodes = others;
}

/* Takes `some` out of `nodes`. Both lists must be in the same order. */
static void take_out(struct node_list *nodes, const struct node_list *some)
{
    replace_list(nodes, node_list_all_but(nodes, some));
}

/* Takes out the nodes that the last try blamed, from the last to the first. A pool loses at most
 * half of its nodes, since all of them are blamed when none is left to take their tasks. */
static void take_out_blamed(struct search *s, struct node_list *batch)
{
    blame_merge(s->cluster, &s->ever, &s->last);
    count_by_pool(s, batch, NULL);
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count)
        pool->count = pool->count > 1 ? pool->count / 2 : pool->count;
    size_t first = batch->count;
    for (size_t i = batch->count; i-- > 0;) {
        struct pool_record *pool = pool_of(s, batch->at[i]);
        bool is_dropped = pool->count && bits_has(s->last.nodes, batch->at[i]);
        pool->count -= is_dropped;
        pool->has_failed |= is_dropped;
        if (!is_dropped)
            batch->at[--first] = batch->at[i];
    }
    batch->count -= first;
    memmove(batch->at, batch->at + first, batch->count * sizeof *batch->at);
}

/* Tries the batch, and returns whether it works. If not, it takes nodes out. */
static bool try_batch(struct search *s, struct node_list *batch, double room)
{
    if (!batch->count || drain_orders_try(s->orders, batch, room, &s->last))
        return true;
    take_out_blamed(s, batch);
    return false;
}

/* Takes nodes of one pool out of the batch, until the pool's other nodes work on their own. */
static void shrink_pool(struct search *s, struct node_list *batch, uint64_t pool)
{
    struct node_list part = {0}, kept = {0};
    EACH_IN (i, batch)
        if (s->ever.pools[batch->at[i]] == pool)
            must_push(&part, batch->at[i]);
    node_list_add_all(&kept, &part);
    double room = s->first_room;
    while (part.count < batch->count && !try_batch(s, &kept, room))
        room *= ROOM_DECAY;
    take_out(&part, &kept);
    take_out(batch, &part);
    vec_free(&part);
    vec_free(&kept);
}

/* Calls shrink_pool() for each pool that has a node of the batch in the set `among`. */
static void shrink_pools(struct search *s, struct node_list *batch, const uint64_t *among)
{
    VEC(uint64_t) pools = {0};
    count_by_pool(s, batch, NULL);
    EACH_OF (const node_id, node, batch->at, batch->count) {
        if (among[*node] && pool_of(s, *node)->count) {
            must_push(&pools, s->ever.pools[*node]);
            pool_of(s, *node)->count = 0;
        }
    }
    EACH_IN (i, &pools)
        shrink_pool(s, batch, pools.at[i]);
    vec_free(&pools);
}

/* Takes nodes out of the batch until it works in every order, or is empty. A pool that lacks room
 * can take many tries, so those are made without the rest of the batch. */
static void shrink(struct search *s, struct node_list *batch)
{
    double room = s->first_room;
    shrink_pools(s, batch, s->ever.pools);
    while (!try_batch(s, batch, room)) {
        shrink_pools(s, batch, s->last.pools);
        room *= ROOM_DECAY;
    }
}

void drain_large_shrink(struct simulation *sim, struct drain_orders *orders,
                        struct node_list *batch)
{
    struct search s = search_begin(sim->cluster, orders, 1);
    shrink(&s, batch);
    search_free(&s);
}

static void record_solo(struct search *s, node_id node, bool fails)
{
    struct solo_record *record = &s->solo[node];
    *(fails ? &record->failed_before : &record->passed_before) = s->wave;
    record->failures += fails;
}

/* Returns the nodes that may be tried for this wave. After each failure of its own, a node sits out
 * twice as many waves, unless the search `is_stuck` without it. */
static struct node_list due_nodes(const struct search *s, const struct node_list *left,
                                  bool is_stuck)
{
    struct node_list due = {0};
    EACH_OF (const node_id, node, left->at, left->count) {
        const struct solo_record *record = &s->solo[*node];
        size_t waited = s->wave - record->failed_before;
        if (!record->failures || bits_needed(waited) >= (is_stuck ? 1 : record->failures))
            must_push(&due, *node);
    }
    return due;
}

static bool needs_solo_try(const struct search *s, node_id node)
{
    return bits_has(s->ever.nodes, node) && s->solo[node].passed_before != s->wave &&
           s->solo[node].failed_before != s->wave;
}

/* Tries up to `most` of the suspects among the nodes alone, and returns whether all of those
 * work. */
static bool suspects_pass(struct search *s, const struct node_list *nodes, size_t most)
{
    struct node_list suspects = {0};
    bool all_pass = true;
    for (size_t i = 0; i < nodes->count && suspects.count < most; i++)
        if (needs_solo_try(s, nodes->at[i]))
            must_push(&suspects, nodes->at[i]);
    if (suspects.count)
        drain_orders_try_each(s->orders, &suspects, &s->last);
    EACH_OF (const node_id, node, suspects.at, suspects.count) {
        record_solo(s, *node, bits_has(s->last.nodes, *node));
        all_pass &= !bits_has(s->last.nodes, *node);
    }
    vec_free(&suspects);
    return all_pass;
}

static bool takes_node(void *context, node_id node)
{
    struct search *s = context;
    struct pool_record *pool = pool_of(s, node);
    return !bits_has(s->ever.nodes, node) || pool->count++ < pool->max_suspects;
}

/* Returns the next wave, which has just worked in every order, or no nodes. */
static struct node_list choose_wave(struct search *s, const struct node_list *left, bool is_stuck)
{
    struct node_list chosen = {0}, due = due_nodes(s, left, is_stuck);
    for (size_t spares = 1; due.count; replace_list(&due, due_nodes(s, left, is_stuck))) {
        count_by_pool(s, &(struct node_list){0}, NULL);
        replace_list(&chosen, drain_orders_within_budgets(s->orders, &due, takes_node, s));
        if (!suspects_pass(s, &chosen, SIZE_MAX)) {
            /* The suspects that would take their places may fail too. */
            suspects_pass(s, &due, spares);
            spares = 2 * spares < due.count ? 2 * spares : due.count;
            chosen.count = 0;
            continue;
        }
        node_id first = chosen.at[0];
        shrink(s, &chosen);
        if (chosen.count)
            break;
        record_solo(s, first, true); /* the next attempt must begin with another node */
    }
    vec_free(&due);
    return chosen;
}

/* Limits each pool that has failed to the suspects that it has in this wave, and lets the others
 * grow. */
static void adjust_limits(struct search *s, const struct node_list *wave)
{
    count_by_pool(s, wave, s->ever.nodes);
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count) {
        if (pool->has_failed)
            pool->max_suspects = pool->count ? pool->count : 1;
        else if (pool->count == pool->max_suspects)
            pool->max_suspects += 1 + pool->count / GROWTH_DIVISOR;
        pool->has_failed = false;
    }
}

void drain_large_waves(struct simulation *sim, struct drain_orders *orders, struct node_list *left,
                       const struct node_list *suspects, struct node_group_list *waves)
{
    struct search s = search_begin(sim->cluster, orders, 1);
    EACH_IN (i, suspects)
        bits_add(s.ever.nodes, suspects->at[i]);
    for (s.wave = 1; left->count; s.wave++) {
        struct node_list wave = choose_wave(&s, left, false);
        if (!wave.count)
            replace_list(&wave, choose_wave(&s, left, true));
        if (!wave.count) {
            vec_free(&wave);
            break;
        }
        drain_orders_keep(orders);
        adjust_limits(&s, &wave);
        take_out(left, &wave);
        must_push(waves, (struct node_group){NULL, wave});
    }
    search_free(&s);
}
