/* Implements each bucket of a ranking as a tournament tree, whose leaves are blocks of nodes.
 *
 * A changed node is scored again and compared with the leader (the best node) of its block. The
 * block is searched only if the changed node was its leader. So a change costs at most O(log n),
 * and a bucket takes less than one byte for each node. */
#include "sched/engine/ranking.h"

#include "sched/engine/bucket_key.h"
#include "sched/engine/workspace.h"

#include <math.h>

enum {
    NO_BUCKET = UINT16_MAX,
    MAX_BUCKETS = 1024,
};

/* The best node of a subtree. */
struct leader {
    int64_t rank; /* the score, as an integer with the same order, to compare without branches */
    node_id node;
};

struct bucket {
    struct leader root; /* a copy of tree[1], so that finding candidates reads no tree */
    uint32_t size;
    uint64_t *members;   /* a node set */
    struct leader *tree; /* entry 1 is the root; the leaves begin at `leaf_count` */
};

struct ranking {
    struct cache_table table;
    struct cluster *cluster;
    uint64_t position; /* how far the journal has been applied */
    size_t leaf_count;
    double *scores;      /* indexed by node: the sum of the local scores */
    uint16_t *bucket_of; /* indexed by node */
    VEC(struct bucket) buckets;
    struct map bucket_by_key;
    /* Set if the class needs too many buckets, or its inputs do not fit in a key. */
    bool overflowed;
    struct key_layout layout;
};

static const struct leader no_leader = {INT64_MIN, NO_NODE};

static inline struct leader leader_of(double score, node_id node)
{
    int64_t bits;
    memcpy(&bits, &score, sizeof bits);
    return (struct leader){bits < 0 ? -(bits & INT64_MAX) : bits, node};
}

static inline double score_of(struct leader leader)
{
    int64_t bits = leader.rank < 0 ? -leader.rank | INT64_MIN : leader.rank;
    double score;
    memcpy(&score, &bits, sizeof score);
    return score;
}

static void ranking_free(struct cache_table *table)
{
    struct ranking *ranking = (struct ranking *)table;
    EACH_IN (i, &ranking->buckets)
        free(ranking->buckets.at[i].members);
    vec_free(&ranking->buckets);
    map_free(&ranking->bucket_by_key);
    free(ranking->scores);
    free(ranking->bucket_of);
    free(ranking);
}

static size_t bucket_bytes(const struct ranking *ranking)
{
    return ranking->leaf_count * (sizeof(uint64_t) + 2 * sizeof(struct leader));
}

static size_t ranking_bytes(const struct ranking *ranking)
{
    size_t node_bytes = sizeof *ranking->scores + sizeof *ranking->bucket_of;
    return sizeof *ranking + cluster_slot_count(ranking->cluster) * node_bytes +
           ranking->buckets.count * bucket_bytes(ranking);
}

static uint16_t add_bucket(struct ranking *ranking, uint64_t key)
{
    size_t count = ranking->buckets.count;
    ranking->overflowed = count == MAX_BUCKETS || count > ranking->cluster->node_count / 4 + 16;
    if (ranking->overflowed || !vec_reserve(&ranking->buckets, count + 1) ||
        !map_reserve(&ranking->bucket_by_key, 1))
        return NO_BUCKET;
    struct bucket bucket = {.members = malloc(bucket_bytes(ranking))};
    if (!bucket.members)
        return NO_BUCKET;
    memset(bucket.members, 0, ranking->leaf_count * sizeof *bucket.members);
    bucket.tree = (struct leader *)(bucket.members + ranking->leaf_count);
    for (size_t i = 0; i < 2 * ranking->leaf_count; i++)
        bucket.tree[i] = no_leader;
    vec_put(&ranking->buckets, bucket);
    map_slot(&ranking->bucket_by_key, key)->number = (int64_t)count;
    return (uint16_t)count;
}

static inline uint16_t bucket_for(struct ranking *ranking, uint64_t key)
{
    const struct map_slot *slot = map_find(&ranking->bucket_by_key, key);
    return slot ? (uint16_t)slot->number : add_bucket(ranking, key);
}

/* Returns whether the sibling of the entry `at` beats `own`. The left entry has the lower ids, so
 * it wins a tie. */
static inline bool sibling_wins(const struct leader *tree, size_t at, struct leader own)
{
    return tree[at ^ 1].rank + (int64_t)(at & 1) > own.rank;
}

static struct leader find_block_leader(const struct ranking *ranking, const struct bucket *bucket,
                                       size_t block_index)
{
    uint64_t members = bucket->members[block_index];
    if (!members)
        return no_leader;
    const double *scores = ranking->scores + block_index * BLOCK_NODES;
    unsigned lane = members & (members - 1)
                        ? ranking->cluster->kernels->best(scores, members, -INFINITY)
                        : (unsigned)__builtin_ctzll(members);
    return leader_of(scores[lane], (node_id)(block_index * BLOCK_NODES + lane));
}

/* Sets a block's leader, and replays the matches from that leaf up to the root. */
static void set_leaf(const struct ranking *ranking, struct bucket *bucket, size_t block_index,
                     struct leader leader)
{
    struct leader *tree = bucket->tree;
    for (size_t at = ranking->leaf_count + block_index; at; at /= 2) {
        tree[at] = leader;
        int64_t swap = -(int64_t)sibling_wins(tree, at, leader);
        leader.rank ^= (leader.rank ^ tree[at ^ 1].rank) & swap;
        leader.node ^= (leader.node ^ tree[at ^ 1].node) & (node_id)swap;
    }
    bucket->root = tree[1];
}

static void remove_node(struct ranking *ranking, node_id node)
{
    if (ranking->bucket_of[node] == NO_BUCKET)
        return;
    struct bucket *bucket = &ranking->buckets.at[ranking->bucket_of[node]];
    size_t block_index = node / BLOCK_NODES;
    ranking->bucket_of[node] = NO_BUCKET;
    bits_remove(bucket->members, node);
    bucket->size--;
    if (bucket->tree[ranking->leaf_count + block_index].node == node)
        set_leaf(ranking, bucket, block_index, find_block_leader(ranking, bucket, block_index));
}

static void put_node(struct ranking *ranking, node_id node, uint16_t index, double score)
{
    struct bucket *bucket = &ranking->buckets.at[index];
    if (ranking->bucket_of[node] != index) {
        remove_node(ranking, node);
        ranking->bucket_of[node] = index;
        bits_add(bucket->members, node);
        bucket->size++;
    }
    size_t block_index = node / BLOCK_NODES;
    struct leader leader = bucket->tree[ranking->leaf_count + block_index];
    ranking->scores[node] = score;
    struct leader own = leader_of(score, node);
    if (own.rank + (node < leader.node) > leader.rank)
        set_leaf(ranking, bucket, block_index, own);
    else if (node == leader.node && own.rank != leader.rank)
        set_leaf(ranking, bucket, block_index, find_block_leader(ranking, bucket, block_index));
}

/* Filters and scores the listed nodes again. Returns false if the ranking must be dropped. */
static bool rescore(struct ranking *ranking, const struct task_class *class, const node_id *nodes,
                    size_t count)
{
    struct node_block block = {ranking->cluster, nodes, 0, count};
    double scores[BLOCK_NODES];
    uint64_t keys[BLOCK_NODES];
    uint64_t present = 0;
    for (size_t lane = 0; lane < count; lane++)
        present |= (uint64_t)bits_has(ranking->cluster->present, nodes[lane]) << lane;
    uint64_t feasible = task_class_filter(class, LOCAL_FILTERS, &block, present);
    if (feasible) {
        task_class_score(class, &block, scores);
        if (!key_layout_apply(&ranking->layout, &block, keys))
            return false;
    }
    EACH_BIT (lane, bits_first(count) & ~feasible)
        remove_node(ranking, nodes[lane]);
    EACH_BIT (lane, feasible) {
        uint16_t index = bucket_for(ranking, keys[lane]);
        if (index == NO_BUCKET)
            return false;
        put_node(ranking, nodes[lane], index, scores[lane]);
    }
    return true;
}

/* Catches up like catch_up(), but rescores each node only once, although the journal lists a node
 * for every task that comes or goes there. This is worth its cost when a score is slow. */
static bool rescore_each_once(struct ranking *ranking, const struct task_class *class)
{
    const struct cluster *cluster = ranking->cluster;
    uint64_t *changed = calloc(cluster->block_count, sizeof *changed);
    node_id nodes[BLOCK_NODES];
    size_t count = 0;
    bool ok = changed != NULL;
    for (; ok && ranking->position < cluster->journal.head; ranking->position++) {
        node_id node = journal_node(&cluster->journal, ranking->position);
        __builtin_prefetch(&ranking->bucket_of[node]);
        __builtin_prefetch(&ranking->scores[node]);
        if (!bits_has(changed, node))
            nodes[count++] = node;
        bits_add(changed, node);
        if (count == BLOCK_NODES || (count && ranking->position + 1 == cluster->journal.head)) {
            ok = rescore(ranking, class, nodes, count);
            count = 0;
        }
    }
    free(changed);
    return ok;
}

static bool catch_up(struct ranking *ranking, const struct task_class *class)
{
    const struct journal *journal = &ranking->cluster->journal;
    if (!journal_reaches(journal, ranking->position) ||
        journal->head - ranking->position > ranking_max_lag(ranking->cluster, class))
        return false;
    if (class->has_slow_score &&
        journal->head - ranking->position > ranking->cluster->block_count / 16)
        return rescore_each_once(ranking, class);
    while (ranking->position < journal->head) {
        node_id nodes[BLOCK_NODES];
        size_t count = journal_read(journal, &ranking->position, nodes, BLOCK_NODES);
        if (!rescore(ranking, class, nodes, count))
            return false;
    }
    return true;
}

static bool fill_block(struct ranking *ranking, const struct task_class *class, node_id block_index)
{
    struct node_block block = {ranking->cluster, NULL, block_index * BLOCK_NODES, BLOCK_NODES};
    uint64_t keys[BLOCK_NODES];
    uint64_t feasible =
        task_class_filter(class, LOCAL_FILTERS, &block, ranking->cluster->present[block_index]);
    task_class_score(class, &block, ranking->scores + block.first);
    ranking->overflowed = !key_layout_apply(&ranking->layout, &block, keys);
    if (ranking->overflowed)
        return false;
    EACH_BIT (lane, feasible) {
        uint16_t index = bucket_for(ranking, keys[lane]);
        if (index == NO_BUCKET)
            return false;
        ranking->bucket_of[block.first + lane] = index;
        ranking->buckets.at[index].members[block_index] |= BIT(lane);
        ranking->buckets.at[index].size++;
    }
    return true;
}

static bool fill(struct ranking *ranking, const struct task_class *class)
{
    const struct cluster *cluster = ranking->cluster;
    ranking->overflowed = !key_layout_make(&ranking->layout, class);
    ranking->scores = malloc(cluster_slot_count(cluster) * sizeof *ranking->scores);
    ranking->bucket_of = malloc(cluster_slot_count(cluster) * sizeof *ranking->bucket_of);
    if (ranking->overflowed || !ranking->scores || !ranking->bucket_of)
        return false;
    memset(ranking->bucket_of, 0xff, cluster_slot_count(cluster) * sizeof *ranking->bucket_of);
    for (node_id block_index = 0; block_index < cluster->block_count; block_index++)
        if (!fill_block(ranking, class, block_index))
            return false;
    EACH_IN (i, &ranking->buckets) {
        struct bucket *bucket = &ranking->buckets.at[i];
        for (size_t block_index = 0; block_index < cluster->block_count; block_index++)
            bucket->tree[ranking->leaf_count + block_index] =
                find_block_leader(ranking, bucket, block_index);
        for (size_t at = ranking->leaf_count - 1; at; at--)
            bucket->tree[at] =
                bucket->tree[2 * at + sibling_wins(bucket->tree, 2 * at, bucket->tree[2 * at])];
        bucket->root = bucket->tree[1];
    }
    return true;
}

static struct ranking *build(struct cluster *cluster, struct task_class *class)
{
    struct ranking *ranking = calloc(1, sizeof *ranking);
    if (!ranking)
        return NULL;
    ranking->table.release = ranking_free;
    ranking->cluster = cluster;
    ranking->leaf_count = (size_t)1 << bits_needed(cluster->block_count - 1);
    if (!fill(ranking, class)) {
        class->too_many_buckets = ranking->overflowed;
        ranking_free(&ranking->table);
        return NULL;
    }
    cache_add_table(&cluster->cache, &ranking->table, &class->ranking);
    return ranking;
}

static void collect_candidates(const struct ranking *ranking, const struct task_class *class)
{
    struct workspace *workspace = ranking->cluster->cache.workspace;
    struct workspace own = *workspace; /* the compiler knows that no store aliases a copy */
    own.count = 0;
    const struct bucket *buckets = ranking->buckets.at;
    size_t bucket_count = ranking->buckets.count;
    EACH_OF (const struct bucket, bucket, buckets, bucket_count)
        if (bucket->size)
            workspace_add(&own, bucket->root.node, bucket->size, score_of(bucket->root));
    workspace->count = own.count;
    if (!class->has_relative_filter)
        return;
    size_t count = workspace->count;
    workspace->count = 0;
    for (size_t first = 0; first < count; first += BLOCK_NODES) {
        size_t lanes = count - first < BLOCK_NODES ? count - first : BLOCK_NODES;
        struct node_block block = {ranking->cluster, workspace->nodes + first, 0, lanes};
        EACH_BIT (lane, task_class_filter(class, RELATIVE_FILTERS, &block, bits_first(lanes)))
            workspace_add(workspace, workspace->nodes[first + lane],
                          workspace->bucket_sizes[first + lane], workspace->totals[first + lane]);
    }
}

bool ranking_find_candidates(struct cluster *cluster, struct task_class *class,
                             const node_id *blocked, size_t blocked_count)
{
    struct ranking *ranking = (struct ranking *)class->ranking;
    if (ranking && !catch_up(ranking, class))
        cache_drop_table(&cluster->cache, class->ranking);
    if (!class->ranking && !(ranking = build(cluster, class)))
        return false;
    ranking->position = journal_bookmark(&cluster->journal);
    cache_touch_table(&cluster->cache, &ranking->table, ranking_bytes(ranking));

    for (size_t i = 0; i < blocked_count; i++)
        remove_node(ranking, blocked[i]);
    collect_candidates(ranking, class);
    for (size_t i = 0; i < blocked_count && class->ranking; i++)
        if (!rescore(ranking, class, &blocked[i], 1))
            cache_drop_table(&cluster->cache, class->ranking);
    return true;
}
