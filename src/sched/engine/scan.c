/* Sorts the nodes of a block into buckets by comparing whole columns of inputs at once. A node that
 * fits no bucket becomes a candidate by itself, which is always right and only slower. */
#include "sched/engine/scan.h"

#include "base/core/mix.h"
#include "sched/engine/workspace.h"

#include <math.h>

#define NO_CANDIDATE SIZE_MAX

/* The most that is added at random to break a tie. It is far below any real difference between
 * scores, and far above the rounding error of a total. */
#define TIE_BREAK 0x1p-24
/* Adding the relative scores may round two totals this close to the same number. */
#define ROUNDING 0x1p-30

enum {
    /* Beyond this, storing every score slows a scan, so it is done only for a class that repeats.
     */
    MAX_BLOCKS_IN_CPU_CACHE = 256,
    MAX_PREFETCHED_SLOTS = 128,
};

static bool add_part(struct scan *scan, struct scan_part part)
{
    EACH_OF (const struct scan_part, known, scan->parts, scan->part_count)
        if (known->set == part.set && known->column == part.column)
            return true;
    if (scan->part_count == MAX_SCAN_INPUTS)
        return false;
    scan->parts[scan->part_count++] = part;
    return true;
}

/* Among thousands of classes, a counter is seldom still in the processor's cache. */
static void prefetch_small_map(const struct map *map)
{
    for (size_t i = 0; map->capacity <= MAX_PREFETCHED_SLOTS && i < map->capacity; i += 4)
        __builtin_prefetch(&map->slots[i]);
}

/* Returns false if buckets are not worth making with this input. */
static bool add_input(struct scan *scan, const struct node_input *input)
{
    if (input->set)
        return add_part(scan, (struct scan_part){.set = input->set});
    if (input->values)
        return add_part(scan, (struct scan_part){.column = (const uint32_t *)input->values->of});
    const struct topology *topology = input->counter->topology;
    if (topology->shared_domains)
        return topology->shared_domains + topology->lone_domains <= MAX_SCAN_BUCKETS &&
               add_part(scan, (struct scan_part){.column = topology->domain_of});
    if (input->counter->total) {
        if (scan->counted_count == MAX_SCAN_INPUTS)
            return false;
        scan->counted[scan->counted_count++] = &input->counter->lone_nodes;
        prefetch_small_map(&input->counter->lone_nodes.words);
        prefetch_small_map(&input->counter->sparse);
    }
    return topology->lone_domains == scan->cluster->node_count ||
           add_part(scan,
                    (struct scan_part){.column = topology->domain_of, .only_zero_matters = true});
}

/* Forgets the local results that are for another class, or for blocks that have changed. */
static void forget_outdated(struct cluster *cluster, const struct task_class *class)
{
    struct workspace *workspace = cluster->cache.workspace;
    struct journal *journal = &cluster->journal;
    uint64_t from = journal->scanned_up_to;
    if (workspace->scanned_class != class || from > journal->head ||
        journal->head - from > cluster->block_count || !journal_reaches(journal, from))
        memset(workspace->scanned_blocks, 0,
               cluster->block_count * sizeof *workspace->scanned_blocks);
    else
        for (; from < journal->head; from++)
            workspace->scanned_blocks[journal_node(journal, from) / BLOCK_NODES] =
                (struct scanned_block){0};
    workspace->scanned_class = class;
    journal->scanned_up_to = journal->head;
}

void scan_begin(struct scan *scan, struct cluster *cluster, const struct task_class *class,
                enum scan_keeps keeps, uint64_t tie_seed)
{
    scan->stores_scores = cluster->block_count <= MAX_BLOCKS_IN_CPU_CACHE ||
                          cluster->cache.workspace->scanned_class == class;
    forget_outdated(cluster, class);
    cluster->cache.workspace->count = 0;
    scan->cluster = cluster;
    scan->class = class;
    scan->keeps = keeps;
    scan->tie_seed = tie_seed;
    scan->feasible_count = scan->part_count = scan->counted_count = scan->bucket_count = 0;
    scan->max_buckets = keeps == KEEP_ALL || class->reads_each_node ? 0 : MAX_SCAN_BUCKETS;
    for (size_t i = 0; scan->max_buckets && i < class->input_count; i++)
        if (!add_input(scan, &class->inputs[i]))
            scan->max_buckets = 0;
}

/* Returns the lanes that have the bucket's inputs. */
static uint64_t members_of(const struct scan *scan, const struct scan_bucket *bucket, node_id first,
                           uint64_t lanes)
{
    const struct kernels *kernels = scan->cluster->kernels;
    for (size_t i = 0; lanes && i < scan->part_count; i++) {
        const struct scan_part *part = &scan->parts[i];
        uint32_t input = bucket->inputs[i];
        if (part->set)
            lanes &= input ? part->set[first / BLOCK_NODES] : ~part->set[first / BLOCK_NODES];
        else if (part->only_zero_matters && input)
            lanes &= ~kernels->equal(part->column + first, 0);
        else
            lanes &= kernels->equal(part->column + first, input);
    }
    return lanes;
}

/* Adds the bucket of the node in `lane`. */
static void add_bucket(struct scan *scan, const struct node_block *block, size_t lane,
                       bool needs_filters)
{
    struct scan_bucket *bucket = &scan->buckets[scan->bucket_count++];
    node_id node = block_node(block, lane);
    for (size_t i = 0; i < scan->part_count; i++) {
        const struct scan_part *part = &scan->parts[i];
        bucket->inputs[i] = part->set ? bits_has(part->set, node) : part->column[node];
    }
    bucket->passes =
        !needs_filters || task_class_filter(scan->class, RELATIVE_FILTERS, block, BIT(lane));
    bucket->top = -INFINITY;
    bucket->candidate = NO_CANDIDATE;
}

static double with_tie_break(const struct scan *scan, node_id node, double score)
{
    return scan->tie_seed ? score + TIE_BREAK * mix_as_fraction(mix(scan->tie_seed, node)) : score;
}

/* Adds those of a bucket's nodes in one block that could still win to the workspace. */
static void keep_best(const struct scan *scan, struct scan_bucket *bucket, node_id first,
                      uint64_t members, const double *scores)
{
    const struct kernels *kernels = scan->cluster->kernels;
    struct workspace *workspace = scan->cluster->cache.workspace;
    size_t before = workspace->count;
    bool keeps_ties = scan->keeps == KEEP_TIES;
    uint64_t contenders =
        members & kernels->at_least(scores, bucket->top - (keeps_ties ? 2 * TIE_BREAK : 0));
    if (contenders & (contenders - 1)) {
        unsigned best = kernels->best(scores, contenders, -INFINITY);
        contenders &=
            keeps_ties ? kernels->at_least(scores, scores[best] - 2 * TIE_BREAK) : BIT(best);
    }
    EACH_BIT (lane, contenders) {
        double total = with_tie_break(scan, first + (node_id)lane, scores[lane]);
        if (keeps_ties ? total < bucket->top - ROUNDING : total <= bucket->top)
            continue;
        bucket->top = total > bucket->top ? total : bucket->top;
        workspace_add(workspace, first + (node_id)lane, 1, total);
    }
    if (bucket->candidate == NO_CANDIDATE)
        bucket->candidate = before;
    workspace->bucket_sizes[bucket->candidate] +=
        bits_count(members) - (uint32_t)(workspace->count - before);
}

void scan_block(struct scan *scan, node_id block_index)
{
    struct cluster *cluster = scan->cluster;
    const struct task_class *class = scan->class;
    struct workspace *workspace = cluster->cache.workspace;
    struct node_block block = {cluster, NULL, block_index * BLOCK_NODES, BLOCK_NODES};
    bool defers_filters = class->has_relative_filter && !class->reads_everything;
    struct scanned_block *known = &workspace->scanned_blocks[block_index];
    if (!known->has_passing)
        known->passing =
            task_class_filter(class, LOCAL_FILTERS, &block, cluster->present[block_index]);
    known->has_passing = true;
    uint64_t open = known->passing & ~workspace->blocked[block_index];
    if (class->reads_everything)
        open = task_class_filter(class, RELATIVE_FILTERS, &block, open);
    if (!open)
        return;

    uint64_t singles = 0, feasible = 0, members[MAX_SCAN_BUCKETS];
    for (size_t i = 0; i < scan->counted_count; i++)
        singles |= open & sparse_nodeset_word(scan->counted[i], block_index);
    open &= ~singles;
    size_t used = 0;
    for (; open && used < scan->max_buckets; used++) {
        if (used == scan->bucket_count)
            add_bucket(scan, &block, (size_t)__builtin_ctzll(open), defers_filters);
        members[used] = members_of(scan, &scan->buckets[used], block.first, open);
        open &= ~members[used];
        members[used] = scan->buckets[used].passes ? members[used] : 0;
        feasible |= members[used];
    }
    singles |= open;
    if (singles && defers_filters)
        singles = task_class_filter(class, RELATIVE_FILTERS, &block, singles);
    feasible |= singles;
    if (!feasible)
        return;

    scan->feasible_count += bits_count(feasible);
    _Alignas(64) double buffer[BLOCK_NODES];
    double *scores = scan->stores_scores ? workspace->scanned_scores + block.first : buffer;
    if (!known->has_scores)
        task_class_score(class, &block, scores);
    known->has_scores = scan->stores_scores;
    for (size_t i = 0; i < used; i++)
        if (members[i])
            keep_best(scan, &scan->buckets[i], block.first, members[i], scores);
    EACH_BIT (lane, singles)
        workspace_add(workspace, block.first + (node_id)lane, 1,
                      with_tie_break(scan, block.first + (node_id)lane, scores[lane]));
}

void scan_all_nodes(struct cluster *cluster, const struct task_class *class)
{
    struct scan scan;
    scan_begin(&scan, cluster, class, KEEP_BEST, 0);
    for (node_id block_index = 0; block_index < cluster->block_count; block_index++)
        scan_block(&scan, block_index);
}
