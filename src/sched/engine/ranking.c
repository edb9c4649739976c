/* Each bucket is a tournament whose leaves are blocks of nodes. A changed node is scored again
 * and compared with its block's leader; only when it was that leader is the block searched. So a
 * change costs O(log n) at most, and a bucket takes under a byte for each node. */
#include "sched/engine/ranking.h"

#include "sched/engine/bucket_key.h"
#include "sched/engine/workspace.h"

#include <math.h>

enum {
    NO_BUCKET = UINT16_MAX,
    MAX_BUCKETS = 1024,
};

struct leader {
    int64_t rank; /* the score as an integer that orders alike, so that a match needs no branch */
    node_id node;
};

struct bucket {
    struct leader root; /* a copy, so that nominating reads no tree */
    uint32_t size;
    uint64_t *members;   /* by block */
    struct leader *tree; /* entry 1 is the root; the leaves begin at `leaf_count` */
};

struct ranking {
    struct cache_table table;
    struct cluster *cluster;
    uint64_t position; /* in the journal */
    size_t leaf_count;
    double *scores;      /* by node: the sum of the local scores */
    uint16_t *bucket_of; /* by node */
    VEC(struct bucket) buckets;
    struct map bucket_by_key;
    bool overflowed;
    struct key_layout layout;
};

static const struct leader nobody = {INT64_MIN, NO_NODE};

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
        bucket.tree[i] = nobody;
    vec_put(&ranking->buckets, bucket);
    map_slot(&ranking->bucket_by_key, key)->number = (int64_t)count;
    return (uint16_t)count;
}

static inline uint16_t bucket_for(struct ranking *ranking, uint64_t key)
{
    const struct map_slot *slot = map_find(&ranking->bucket_by_key, key);
    return slot ? (uint16_t)slot->number : add_bucket(ranking, key);
}

/* Whether the sibling of the entry `at` beats `own`. The left holds the lower ids, and wins a tie.
 */
static inline bool sibling_wins(const struct leader *tree, size_t at, struct leader own)
{
    return tree[at ^ 1].rank + (int64_t)(at & 1) > own.rank;
}

static struct leader lead_block(const struct ranking *ranking, const struct bucket *bucket,
                                size_t block)
{
    uint64_t members = bucket->members[block];
    if (!members)
        return nobody;
    const double *scores = ranking->scores + block * BLOCK_NODES;
    unsigned lane = members & (members - 1)
                        ? ranking->cluster->kernels->best(scores, members, -INFINITY)
                        : (unsigned)__builtin_ctzll(members);
    return leader_of(scores[lane], (node_id)(block * BLOCK_NODES + lane));
}

static void set_leaf(const struct ranking *ranking, struct bucket *bucket, size_t block,
                     struct leader leader)
{
    struct leader *tree = bucket->tree;
    for (size_t at = ranking->leaf_count + block; at; at /= 2) {
        tree[at] = leader;
        int64_t swap = -(int64_t)sibling_wins(tree, at, leader);
        leader.rank ^= (leader.rank ^ tree[at ^ 1].rank) & swap;
        leader.node ^= (leader.node ^ tree[at ^ 1].node) & (node_id)swap;
    }
    bucket->root = tree[1];
}

static void leave(struct ranking *ranking, node_id node)
{
    if (ranking->bucket_of[node] == NO_BUCKET)
        return;
    struct bucket *bucket = &ranking->buckets.at[ranking->bucket_of[node]];
    size_t block = node / BLOCK_NODES;
    ranking->bucket_of[node] = NO_BUCKET;
    bits_remove(bucket->members, node);
    bucket->size--;
    if (bucket->tree[ranking->leaf_count + block].node == node)
        set_leaf(ranking, bucket, block, lead_block(ranking, bucket, block));
}

static void enter(struct ranking *ranking, node_id node, uint16_t index, double score)
{
    struct bucket *bucket = &ranking->buckets.at[index];
    if (ranking->bucket_of[node] != index) {
        leave(ranking, node);
        ranking->bucket_of[node] = index;
        bits_add(bucket->members, node);
        bucket->size++;
    }
    size_t block = node / BLOCK_NODES;
    struct leader leader = bucket->tree[ranking->leaf_count + block];
    ranking->scores[node] = score;
    struct leader own = leader_of(score, node);
    if (own.rank + (node < leader.node) > leader.rank)
        set_leaf(ranking, bucket, block, own);
    else if (node == leader.node && own.rank != leader.rank)
        set_leaf(ranking, bucket, block, lead_block(ranking, bucket, block));
}

static bool rescore(struct ranking *ranking, const struct task_class *class, const node_id *nodes,
                    size_t count)
{
    struct node_block batch = {ranking->cluster, nodes, 0, count};
    double scores[BLOCK_NODES];
    uint64_t keys[BLOCK_NODES];
    uint64_t feasible = task_class_filter(class, LOCAL_FILTERS, &batch, bits_first(count));
    if (feasible) {
        task_class_score(class, &batch, scores);
        if (!key_layout_apply(&ranking->layout, &batch, keys))
            return false;
    }
    EACH_BIT (lane, bits_first(count) & ~feasible)
        leave(ranking, nodes[lane]);
    EACH_BIT (lane, feasible) {
        uint16_t index = bucket_for(ranking, keys[lane]);
        if (index == NO_BUCKET)
            return false;
        enter(ranking, nodes[lane], index, scores[lane]);
    }
    return true;
}

/* The journal names a node again for each task that comes or goes there. */
static bool rescore_each_once(struct ranking *ranking, const struct task_class *class)
{
    const struct cluster *cluster = ranking->cluster;
    uint64_t *changed = calloc(cluster->block_count, sizeof *changed);
    node_id nodes[BLOCK_NODES];
    size_t count = 0;
    bool is_sound = changed != NULL;
    for (; is_sound && ranking->position < cluster->journal.head; ranking->position++) {
        node_id node = journal_node(&cluster->journal, ranking->position);
        __builtin_prefetch(&ranking->bucket_of[node]);
        __builtin_prefetch(&ranking->scores[node]);
        nodes[count] = node;
        count += !bits_has(changed, node);
        bits_add(changed, node);
        if (count == BLOCK_NODES || (count && ranking->position + 1 == cluster->journal.head)) {
            is_sound = rescore(ranking, class, nodes, count);
            count = 0;
        }
    }
    free(changed);
    return is_sound;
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

static bool fill_block(struct ranking *ranking, const struct task_class *class, node_id block)
{
    struct node_block batch = {ranking->cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    uint64_t keys[BLOCK_NODES];
    uint64_t feasible =
        task_class_filter(class, LOCAL_FILTERS, &batch, ranking->cluster->present[block]);
    task_class_score(class, &batch, ranking->scores + batch.first);
    ranking->overflowed = !key_layout_apply(&ranking->layout, &batch, keys);
    if (ranking->overflowed)
        return false;
    EACH_BIT (lane, feasible) {
        uint16_t index = bucket_for(ranking, keys[lane]);
        if (index == NO_BUCKET)
            return false;
        ranking->bucket_of[batch.first + lane] = index;
        ranking->buckets.at[index].members[block] |= BIT(lane);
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
    for (node_id block = 0; block < cluster->block_count; block++)
        if (!fill_block(ranking, class, block))
            return false;
    EACH_IN (i, &ranking->buckets) {
        struct bucket *bucket = &ranking->buckets.at[i];
        for (size_t block = 0; block < cluster->block_count; block++)
            bucket->tree[ranking->leaf_count + block] = lead_block(ranking, bucket, block);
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

static void nominate(const struct ranking *ranking, const struct task_class *class)
{
    struct workspace *work = ranking->cluster->cache.workspace;
    struct workspace own = *work; /* no store can alias a copy */
    own.count = 0;
    const struct bucket *buckets = ranking->buckets.at;
    size_t bucket_count = ranking->buckets.count;
    EACH_OF (const struct bucket, bucket, buckets, bucket_count)
        if (bucket->size)
            workspace_add(&own, bucket->root.node, bucket->size, score_of(bucket->root));
    work->count = own.count;
    if (!class->has_relative_filter)
        return;
    size_t count = work->count;
    work->count = 0;
    for (size_t first = 0; first < count; first += BLOCK_NODES) {
        size_t lanes = count - first < BLOCK_NODES ? count - first : BLOCK_NODES;
        struct node_block batch = {ranking->cluster, work->nodes + first, 0, lanes};
        EACH_BIT (lane, task_class_filter(class, RELATIVE_FILTERS, &batch, bits_first(lanes)))
            workspace_add(work, work->nodes[first + lane], work->bucket_sizes[first + lane],
                          work->totals[first + lane]);
    }
}

bool ranking_find_candidates(struct cluster *cluster, struct task_class *class,
                             const node_id *barred, size_t barred_count)
{
    struct ranking *ranking = (struct ranking *)class->ranking;
    if (ranking && !catch_up(ranking, class))
        cache_drop_table(&cluster->cache, class->ranking);
    if (!class->ranking && !(ranking = build(cluster, class)))
        return false;
    ranking->position = journal_bookmark(&cluster->journal);
    cache_touch_table(&cluster->cache, &ranking->table, ranking_bytes(ranking));

    for (size_t i = 0; i < barred_count; i++)
        leave(ranking, barred[i]);
    nominate(ranking, class);
    for (size_t i = 0; i < barred_count && class->ranking; i++)
        if (!rescore(ranking, class, &barred[i], 1))
            cache_drop_table(&cluster->cache, class->ranking);
    return true;
}
