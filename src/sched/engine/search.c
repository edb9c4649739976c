/* Implements a best-first branch-and-bound search of the node index.
 *
 * The search finds the best node of each bucket (search_buckets.h), and the relative filters and
 * scores then see only those nodes. While the same task class keeps asking, the search resumes
 * where it stopped.
 *
 * One score also depends on how many nodes are feasible, and an exact count would take most of a
 * scan. So the index gives a range for the count, and the score gives a range for its result. The
 * count is narrowed only until one node wins wherever in the ranges the truth lies. */
#include "sched/engine/search.h"

#include "sched/engine/search_buckets.h"
#include "sched/engine/workspace.h"

enum {
    NOT_COUNTED = UINT8_MAX
};

struct search {
    struct index_needs needs;
    struct node_index *index;
    /* How many times a class needed an index that was not built. */
    uint64_t index_misses;

    /* The remaining members describe the search in progress, unless `buckets.class` is NULL. */
    struct index_query query;
    struct search_buckets buckets;
    uint64_t cost_limit;
    /* The lowest level of pages that the buckets' counts were read from, or NOT_COUNTED. */
    unsigned counted_level;
};

/* The best nodes of the buckets that pass the relative filters. They are also in the workspace. */
struct candidates {
    size_t count;
    uint8_t bases[MAX_SEARCH_BUCKETS]; /* for each candidate, the index of its base bucket */
    /* For each base bucket, whether a relative filter rejects some of its nodes. */
    bool is_partly_rejected[MAX_SEARCH_BUCKETS];
};

static bool must_stop(const struct search *s)
{
    return s->buckets.pages.failed || s->buckets.cost > s->cost_limit;
}

/* Finds the best node of a class without relative scores. It advances only the bucket that could
 * have the best node, and drops a whole bucket as soon as a relative filter rejects one node. */
static bool best_by_local_scores(struct search *s, node_id *out)
{
    struct search_buckets *b = &s->buckets;
    uint64_t rejected[MAX_SEARCH_BUCKETS / 64] = {0};
    for (*out = NO_NODE; !must_stop(s);) {
        struct search_bucket *leader = NULL;
        rank top = 0;
        for (size_t i = 0; i < b->count; i++) {
            rank own = b->at[i].best ? b->at[i].best : frontier_top(&b->at[i].frontier);
            if (own > top && !bits_has(rejected, i)) {
                top = own;
                leader = &b->at[i];
            }
        }
        b->cost += b->count / 4;
        if (!leader)
            return true;
        node_id node = rank_node(top);
        if (!leader->best) {
            search_buckets_step(b, leader);
        } else if (b->class->has_relative_filter && !b->filters_each_node &&
                   !task_class_filter(b->class, RELATIVE_FILTERS,
                                      &(struct node_block){b->cluster, &node, 0, 1}, 1)) {
            bits_add(rejected, (size_t)(leader - b->at));
        } else {
            *out = node;
            return true;
        }
    }
    return false;
}

/* Finds the best node of every bucket, and lists those that pass the relative filters. */
static bool find_candidates(struct search *s, struct candidates *out)
{
    struct search_buckets *b = &s->buckets;
    struct workspace *workspace = b->cluster->cache.workspace;
    workspace->count = 0;
    for (size_t i = 0; i < b->count; i++) {
        struct search_bucket *bucket = &b->at[i];
        while (!bucket->best && bucket->frontier.count && !must_stop(s))
            search_buckets_step(b, bucket);
        out->is_partly_rejected[i] = false;
        out->bases[workspace->count] = (uint8_t)bucket->base;
        if (bucket->best)
            workspace_add(workspace, rank_node(bucket->best), 1, (double)rank_total(bucket->best));
    }
    b->cost += BUCKET_COST * b->count;
    size_t count = out->count = workspace->count;
    if (!b->class->has_relative_filter)
        return !must_stop(s);
    workspace->count = 0;
    for (size_t first = 0; first < count; first += BLOCK_NODES) {
        size_t lanes = count - first < BLOCK_NODES ? count - first : BLOCK_NODES;
        struct node_block block = {b->cluster, workspace->nodes + first, 0, lanes};
        uint64_t passed = task_class_filter(b->class, RELATIVE_FILTERS, &block, bits_first(lanes));
        for (size_t i = first; i < first + lanes; i++) {
            out->is_partly_rejected[out->bases[i]] |= !(passed & BIT(i));
            out->bases[workspace->count] = out->bases[i];
            if (passed & BIT(i))
                workspace_add(workspace, workspace->nodes[i], 1, workspace->totals[i]);
        }
    }
    out->count = workspace->count;
    return !must_stop(s);
}

/* Counts the nodes of each base bucket again, from one level further down the trees. Returns false
 * if that cannot narrow the ranges. */
static bool count_deeper(struct search *s)
{
    struct search_buckets *b = &s->buckets;
    if (!s->counted_level || !s->query.covers_filters)
        return false;
    if (s->counted_level == NOT_COUNTED) {
        s->counted_level = 1;
        EACH_OF (const struct searched_cell, cell, b->cells, b->cell_count)
            if (s->counted_level <= s->index->roots[cell->cell]->level)
                s->counted_level = s->index->roots[cell->cell]->level + 1U;
    }
    s->counted_level--;
    for (size_t i = 0; i < b->count; i++)
        b->at[i].counted = (struct count_range){0};
    EACH_OF (const struct searched_cell, cell, b->cells, b->cell_count)
        b->cost += PAGE_COST * index_count_fitting(s->index, &b->pages.plans.at[cell->plan],
                                                   s->index->roots[cell->cell], s->counted_level,
                                                   &b->at[cell->bucket].counted);
    return true;
}

/* Writes the fewest and the most nodes that each candidate may stand for. A score reads only the
 * sum over a base bucket and its exceptions, so the first of those candidates gets all other
 * nodes. */
static void estimate_sizes(const struct search *s, const struct candidates *candidates,
                           uint32_t *fewest, uint32_t *most)
{
    const struct search_buckets *b = &s->buckets;
    if (s->counted_level == NOT_COUNTED) {
        for (size_t i = 0; i < candidates->count; i++) {
            fewest[i] = 1;
            most[i] = b->cluster->node_count - 1;
        }
        return;
    }
    int64_t listed[MAX_SEARCH_BUCKETS];
    memset(listed, 0, b->count * sizeof *listed);
    for (size_t i = 0; i < candidates->count; i++)
        listed[candidates->bases[i]]++;
    for (size_t i = 0; i < candidates->count; i++) {
        size_t base = candidates->bases[i];
        const struct search_bucket *bucket = &b->at[base];
        /* Each hold blocks at most one node. */
        int64_t least = bucket->counted.least + bucket->gained.least - listed[base] -
                        (int64_t)b->cluster->holders.count;
        bool has_more = listed[base] && least > 0 && !candidates->is_partly_rejected[base];
        fewest[i] = 1 + (uint32_t)(has_more ? least : 0);
        most[i] =
            1 + (uint32_t)(listed[base] ? bucket->counted.most + bucket->gained.most - listed[base]
                                        : 0);
        listed[base] = 0;
    }
}

/* Returns the candidate that wins for all totals in the ranges, or NO_NODE if there is none. */
static node_id sure_winner(const node_id *nodes, size_t count, const double *lows,
                           const double *highs)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (lows[i] > lows[best] || (lows[i] == lows[best] && nodes[i] < nodes[best]))
            best = i;
    for (size_t i = 0; i < count; i++)
        if (i != best &&
            (highs[i] > lows[best] || (highs[i] == lows[best] && nodes[i] < nodes[best])))
            return NO_NODE;
    return nodes[best];
}

/* Adds the relative scores to the candidates' totals, for the sizes that are known so far. Returns
 * the winner, or NO_NODE if that depends on the exact sizes. */
static node_id score_candidates(const struct search *s, const struct candidates *candidates)
{
    const struct task_class *class = s->buckets.class;
    const double *totals = s->buckets.cluster->cache.workspace->totals;
    uint32_t fewest_sizes[MAX_SEARCH_BUCKETS], most_sizes[MAX_SEARCH_BUCKETS];
    double lows[MAX_SEARCH_BUCKETS], highs[MAX_SEARCH_BUCKETS], spare[MAX_SEARCH_BUCKETS];
    struct feasible_nodes fewest = workspace_feasible_nodes(s->buckets.cluster), most = fewest;
    size_t count = candidates->count;
    fewest.bucket_sizes = fewest_sizes;
    most.bucket_sizes = most_sizes;
    most.scratch = spare;
    estimate_sizes(s, candidates, fewest_sizes, most_sizes);
    for (size_t i = 0; i < count; i++)
        lows[i] = highs[i] = totals[i];
    EACH_OF (const struct score, score, class->scores, class->score_count) {
        if (score->relative_range) {
            score->relative_range(score, &fewest, &most, lows, highs);
        } else if (score->relative) {
            memset(spare, 0, count * sizeof *spare);
            score->relative(score, &fewest, spare);
            for (size_t i = 0; i < count; i++) {
                lows[i] += spare[i];
                highs[i] += spare[i];
            }
        }
    }
    return sure_winner(fewest.nodes, count, lows, highs);
}

static bool best_by_all_scores(struct search *s, node_id *out)
{
    struct candidates candidates;
    if (!find_candidates(s, &candidates))
        return false;
    if (candidates.count <= 1) {
        *out = candidates.count ? s->buckets.cluster->cache.workspace->nodes[0] : NO_NODE;
        return true;
    }
    do
        *out = score_candidates(s, &candidates);
    while (*out == NO_NODE && count_deeper(s));
    return *out != NO_NODE;
}

static bool index_covers_query(const struct search *s)
{
    return s->index && s->index->layout.count >= s->query.row_count &&
           s->index->cell_count >= s->query.cell_count;
}

static bool begin(struct search *s, struct cluster *cluster, const struct task_class *class)
{
    s->buckets.class = NULL;
    /* A class that keeps being scanned will get a ranking, so it is no reason to build an index. */
    bool is_miss = !class->close_scans || class->too_many_buckets;
    /* Making cells costs a few scans, and is wasted if a node changes before the index is built. */
    if (!s->index && s->index_misses < cluster->cache.search_thresholds.scans_before_index / 4) {
        s->index_misses += is_miss;
        return false;
    }
    bool has_few_exceptions =
        LISTED_NODE_COST * search_buckets_exceptions(class) <= s->cost_limit / 2;
    if ((class->has_relative_score && !has_few_exceptions) ||
        !index_query_make(&s->query, &s->needs, cluster, class))
        return false;
    if (index_covers_query(s)
            ? !node_index_catch_up(cluster, s->index)
            : (s->index_misses += is_miss) >= cluster->cache.search_thresholds.scans_before_index) {
        s->index_misses = 0;
        node_index_free(s->index);
        s->index = node_index_build(cluster, &s->needs.layout, &s->needs.cells);
    }
    if (!index_covers_query(s))
        return false;
    s->buckets.cluster = cluster;
    s->buckets.class = class;
    s->buckets.pages.index = s->index;
    s->buckets.cost = BEGIN_COST;
    s->counted_level = NOT_COUNTED;
    search_buckets_begin(&s->buckets, &s->query, s->query.covers_inputs && has_few_exceptions);
    return true;
}

static bool can_resume(const struct search *s, const struct cluster *cluster,
                       const struct task_class *class)
{
    return s->buckets.class == class &&
           cluster->journal.high_mark - s->index->position < JOURNAL_LENGTH / 2;
}

static struct search *search_create(const struct cluster *cluster)
{
    struct search *s = calloc(1, sizeof *s);
    if (s && cells_init(&s->needs.cells, cluster))
        return s;
    free(s);
    return NULL;
}

void search_forget_classes(struct search *search)
{
    if (!search)
        return;
    search->buckets.class = NULL;
    cells_forget_properties(&search->needs.cells);
}

void search_free(struct search *search)
{
    if (!search)
        return;
    node_index_free(search->index);
    cells_free(&search->needs.cells);
    vec_free(&search->query.sets);
    search_buckets_free(&search->buckets);
    free(search);
}

bool search_best(struct cluster *cluster, struct task_class *class, node_id *out)
{
    struct cache *cache = &cluster->cache;
    const struct search_thresholds *thresholds = &cache->search_thresholds;
    uint64_t limit = (uint64_t)thresholds->max_cost_in_scans * cluster->node_count;
    if (!class->is_bounded || cluster->node_count < thresholds->min_nodes)
        return false;
    struct search *s = cache->search = cache->search ? cache->search : search_create(cluster);
    if (!s)
        return false;
    s->cost_limit = limit;
    s->buckets.cost = 0;
    if (can_resume(s, cluster, class))
        search_buckets_resume(&s->buckets);
    else if (!begin(s, cluster, class))
        return false;
    bool is_found =
        class->has_relative_score ? best_by_all_scores(s, out) : best_by_local_scores(s, out);
    class->search_debt += s->buckets.cost + (is_found ? 0 : cluster->node_count);
    if (must_stop(s))
        s->buckets.class = NULL;
    return is_found;
}
