/* Implements drain_large.h. A wave begins as all the nodes that the disruption budgets allow,
 * within the limits that earlier failures have set for each pool, and shrinks until it works. */
#include "whatif/questions/drain_large.h"

#include "base/core/bits.h"

#include <math.h>

enum {
    GROWTH_DIVISOR = 4, /* a limit on a pool grows by its size divided by this */
    /* A pool is tried on its own if it has at most 1/MAX_POOL_PART of a batch's nodes. With at most
     * 1/SMALL_POOL_PART, it is tried in every order. */
    MAX_POOL_PART = 2,
    SMALL_POOL_PART = 8,
    /* How many tasks may be moved in each order, in tries to put nodes back into a batch. */
    MOVES_TO_GROW = 10000,
};

/* Each failure multiplies the `room` of drain_or_blame() by this. */
#define ROOM_DECAY 0.7
/* A pool that fails loses at least this fraction of its nodes, and twice as much with each further
 * failure. A batch that only just passes in some orders is likely to fail in another, and each try
 * moves all its tasks. A node that a wave loses can join the next, so waves afford more. */
#define FIRST_CUT_OF_WAVE (1.0 / 12)
#define FIRST_CUT_OF_REMOVAL (1.0 / 128)

/* How many nodes of some kind the next wave may have. */
struct limit {
    size_t most;
    bool has_failed; /* such a node has been blamed since the last wave */
    bool has_grown;  /* it grew after the last wave */
    size_t count;    /* how many such nodes the wave has */
};

/* What the search knows of one pool (see struct blame). The nodes that are in no pool count as one
 * more. */
struct pool_record {
    /* A suspect is a node that has been blamed. Suspects have their own limit, since a few large
     * tasks may be hard to move while the pool has room for the rest. */
    struct limit suspects, others;
    size_t failures; /* since the last wave */
    /* How many nodes of the batch are in the pool, are blamed, and are to be taken out besides. */
    size_t nodes, blamed, extra;
};

/* What is known of draining one node alone. Waves are numbered from 1. */
struct solo_record {
    size_t passed_before, failed_before; /* the last waves before which it worked, and failed */
    size_t failures;
};

struct search {
    struct cluster *cluster;
    struct drain_orders *orders;
    double first_cut;
    struct blame last; /* the result of the last try */
    struct blame ever; /* all the results so far */
    VEC(struct pool_record) pools;
    struct map pool_rows; /* a pool's number plus one -> its index in `pools` plus one */

    size_t wave; /* the number of the wave that is being chosen */
    struct solo_record *solo;
};

static struct search search_begin(struct cluster *cluster, struct drain_orders *orders,
                                  double first_cut)
{
    return (struct search){cluster,
                           orders,
                           first_cut,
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
        must_push(&s->pools, (struct pool_record){{SIZE_MAX}, {SIZE_MAX}});
        slot->number = (int64_t)s->pools.count;
    }
    return &s->pools.at[slot->number - 1];
}

static struct limit *limit_of(struct search *s, node_id node)
{
    struct pool_record *pool = pool_of(s, node);
    return bits_has(s->ever.nodes, node) ? &pool->suspects : &pool->others;
}

/* Sets each pool's `nodes` and `blamed`. */
static void count_by_pool(struct search *s, const struct node_list *batch)
{
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count)
        pool->nodes = pool->blamed = pool->extra = 0;
    EACH_IN (i, batch) {
        struct pool_record *pool = pool_of(s, batch->at[i]);
        pool->nodes++;
        pool->blamed += bits_has(s->last.nodes, batch->at[i]);
    }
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

/* Decides how many nodes a pool that has failed loses. That is at most half, since all of them are
 * blamed when none is left to take their tasks. */
static void plan_cut(const struct search *s, struct pool_record *pool)
{
    size_t most = pool->nodes > 1 ? pool->nodes / 2 : 1;
    double cut = fmin(0.5, s->first_cut * pow(2, (double)pool->failures++));
    size_t least = (size_t)(cut * (double)pool->nodes);
    pool->blamed = pool->blamed < most ? pool->blamed : most;
    pool->extra = least > pool->blamed ? least - pool->blamed : 0;
}

/* Takes out the nodes that the last try blamed, and some others of their pools, from the last to
 * the first. */
static void take_out_blamed(struct search *s, struct node_list *batch)
{
    blame_merge_pools(s->cluster, &s->ever, &s->last);
    count_by_pool(s, batch);
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count)
        if (pool->blamed)
            plan_cut(s, pool);
    size_t first = batch->count;
    for (size_t i = batch->count; i-- > 0;) {
        node_id node = batch->at[i];
        bool is_blamed = bits_has(s->last.nodes, node);
        size_t *to_drop = is_blamed ? &pool_of(s, node)->blamed : &pool_of(s, node)->extra;
        if (!*to_drop) {
            batch->at[--first] = node;
            continue;
        }
        --*to_drop;
        if (is_blamed) {
            limit_of(s, node)->has_failed = true;
            bits_add(s->ever.nodes, node);
        }
    }
    batch->count -= first;
    memmove(batch->at, batch->at + first, batch->count * sizeof *batch->at);
}

static void record_solo(struct search *s, node_id node, bool fails)
{
    struct solo_record *record = &s->solo[node];
    *(fails ? &record->failed_before : &record->passed_before) = s->wave;
    record->failures += fails;
}

typedef bool batch_try(struct drain_orders *orders, const struct node_list *nodes, double room,
                       struct blame *out);

/* Tries the batch, and returns whether it works. If not, it takes nodes out. It takes the last node
 * out only if that has failed alone. */
static bool try_batch(struct search *s, struct node_list *batch, double room, batch_try *try)
{
    if (!batch->count || try(s->orders, batch, room, &s->last))
        return true;
    node_id first = batch->at[0];
    bool is_alone = batch->count == 1;
    take_out_blamed(s, batch);
    if (is_alone)
        record_solo(s, first, true);
    else if (!batch->count)
        must_push(batch, first);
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
    double room = 1;
    while (part.count * MAX_POOL_PART <= batch->count &&
           !try_batch(s, &kept, room,
                      kept.count * SMALL_POOL_PART <= batch->count ? drain_orders_try
                                                                   : drain_orders_try_hardest))
        room *= ROOM_DECAY;
    take_out(&part, &kept);
    take_out(batch, &part);
    vec_free(&part);
    vec_free(&kept);
}

/* Calls shrink_pool() for the pool of each of the batch's nodes that has one in `among`. */
static void shrink_pools(struct search *s, struct node_list *batch, const struct blame *among)
{
    VEC(uint64_t) pools = {0};
    count_by_pool(s, batch);
    EACH_OF (const node_id, node, batch->at, batch->count) {
        if (among->pools[*node] && pool_of(s, *node)->nodes) {
            must_push(&pools, s->ever.pools[*node]);
            pool_of(s, *node)->nodes = 0;
        }
    }
    EACH_IN (i, &pools)
        shrink_pool(s, batch, pools.at[i]);
    vec_free(&pools);
}

/* Takes nodes out of the batch until `try` works, or the batch is empty. A pool that lacks room can
 * take many tries, so those are made without the rest of the batch. */
static void shrink_until(struct search *s, struct node_list *batch, batch_try *try)
{
    double room = 1;
    while (!try_batch(s, batch, room, try)) {
        shrink_pools(s, batch, &s->last);
        room *= ROOM_DECAY;
    }
}

/* Takes nodes out of a first batch until it works in every order, including those of a plain
 * `drain`. The batch is nearly right by now, so the cuts start small again. */
static void shrink_for_plain_drain(struct search *s, struct node_list *batch)
{
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count)
        pool->failures = 0;
    for (size_t passed = SIZE_MAX; passed != batch->count;) {
        while (!try_batch(s, batch, 0, drain_orders_try_plain))
            continue;
        passed = batch->count;
        shrink_until(s, batch, drain_orders_try);
    }
}

/* Takes nodes out of the batch until it works in every order, or is empty. */
static void shrink(struct search *s, struct node_list *batch, bool is_first)
{
    shrink_pools(s, batch, &s->ever);
    shrink_until(s, batch, is_first ? drain_orders_try_hardest : drain_orders_try);
    if (is_first)
        shrink_for_plain_drain(s, batch);
}

/* Tries to add each of the nodes to the batch, for as long as that is cheap. */
static void grow(struct search *s, struct node_list *batch, const struct node_list *nodes)
{
    size_t moves = 0, per_try = drain_orders_count_tasks(s->orders, batch);
    for (size_t i = 0; i < nodes->count && (moves += per_try) <= MOVES_TO_GROW; i++) {
        must_push(batch, nodes->at[i]);
        if (!drain_orders_try(s->orders, batch, 0, &s->last) ||
            !drain_orders_try_plain(s->orders, batch, 0, &s->last))
            batch->count--;
    }
}

void drain_large_shrink(struct simulation *sim, struct drain_orders *orders,
                        struct node_list *batch)
{
    struct search s = search_begin(sim->cluster, orders, FIRST_CUT_OF_REMOVAL);
    struct node_list dropped = {0};
    node_list_add_all(&dropped, batch);
    shrink(&s, batch, true);
    take_out(&dropped, batch);
    grow(&s, batch, &dropped);
    vec_free(&dropped);
    search_free(&s);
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

static void clear_counts(struct search *s)
{
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count)
        pool->suspects.count = pool->others.count = 0;
}

static bool takes_node(void *context, node_id node)
{
    struct limit *limit = limit_of(context, node);
    return limit->count++ < limit->most;
}

/* Returns the next wave, which has just worked in every order, or no nodes. */
static struct node_list choose_wave(struct search *s, const struct node_list *left, bool is_stuck)
{
    struct node_list chosen = {0}, due = due_nodes(s, left, is_stuck);
    for (size_t spares = 1; due.count; replace_list(&due, due_nodes(s, left, is_stuck))) {
        clear_counts(s);
        replace_list(&chosen, drain_orders_within_budgets(s->orders, &due, takes_node, s));
        if (!suspects_pass(s, &chosen, SIZE_MAX)) {
            /* The suspects that would take their places may fail too. */
            suspects_pass(s, &due, spares);
            spares = 2 * spares < due.count ? 2 * spares : due.count;
            chosen.count = 0;
            continue;
        }
        shrink(s, &chosen, s->wave == 1);
        if (chosen.count)
            break;
    }
    vec_free(&due);
    return chosen;
}

/* A limit that has failed becomes what the wave has. One that the wave has reached grows, and
 * faster if it did so the last time too. */
static void adjust_limit(struct limit *limit)
{
    bool grows = !limit->has_failed && limit->count == limit->most;
    if (limit->has_failed)
        limit->most = limit->count ? limit->count : 1;
    else if (grows)
        limit->most += 1 + limit->count / (limit->has_grown ? 2 : GROWTH_DIVISOR);
    limit->has_grown = grows;
    limit->has_failed = false;
}

static void learn_from_wave(struct search *s, const struct node_list *wave)
{
    clear_counts(s);
    EACH_IN (i, wave)
        limit_of(s, wave->at[i])->count++;
    EACH_OF (struct pool_record, pool, s->pools.at, s->pools.count) {
        adjust_limit(&pool->suspects);
        adjust_limit(&pool->others);
        pool->failures = 0;
    }
}

void drain_large_waves(struct simulation *sim, struct drain_orders *orders, struct node_list *left,
                       const struct node_list *suspects, struct node_group_list *waves)
{
    struct search s = search_begin(sim->cluster, orders, FIRST_CUT_OF_WAVE);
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
        learn_from_wave(&s, &wave);
        take_out(left, &wave);
        must_push(waves, (struct node_group){NULL, wave});
    }
    search_free(&s);
}
