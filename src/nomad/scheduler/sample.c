/* Draws the sample one node block at a time, starting from a random block. */
#include "nomad/scheduler/sample.h"

#include "base/core/mix.h"
#include "nomad/scheduler/feasibility.h"
#include "nomad/scheduler/translate.h"
#include "sched/engine/workspace.h"

enum {
    MIN_SAMPLE = 2,
    MAX_SAMPLE = 32, /* at least the logarithm of any number of nodes */
};

/* The size of the random term that breaks ties. It is far below any real difference in score. */
#define TIE_BREAK 0x1p-24

struct sample {
    size_t count;
    struct {
        node_id node;
        double total;
    } at[MAX_SAMPLE];
};

/* Returns whether Nomad's spread scores may differ from ours, so that it may choose another node.
 * Its even spread differs only where the values are used unevenly, which a new job never causes. */
static bool spread_may_differ(const struct nomad_alloc *alloc)
{
    const struct nomad_group *group = alloc->group;
    const struct job_record *record = alloc->job_record;
    bool has_run = record->allocs.count && record->allocs.at[0]->id;
    EACH (i, group->spreads)
        if (group->spreads[i]->targets ? group->job->group_count > 1 : has_run)
            return true;
    return false;
}

size_t sample_size(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    const struct nomad_group *group = alloc->group;
    if (group->affinities || group->spreads)
        return nomad->cluster->perturbation.shuffle_seed % 4 < 2 && spread_may_differ(alloc) &&
                       !notes_is_accepted(&nomad->notes, ASSUME_STOWPLAN)
                   ? MIN_SAMPLE
                   : 0;
    const struct topology *by_traits = topology_get(nomad->cluster, nomad->keys.traits);
    must_have_memory(by_traits);
    size_t candidates = 0;
    EACH_OF (const struct domain, traits, by_traits->domains.at, by_traits->domains.count)
        candidates +=
            traits->value && node_is_candidate(traits->value, group->job) ? traits->node_count : 0;
    /* A drain or a loss is assumed to have removed one of the candidates. */
    candidates -= candidates && nomad->disabled_node_state;
    return group->job->type == JOB_BATCH || candidates <= 4 ? MIN_SAMPLE
                                                            : bits_needed(candidates - 1);
}

static size_t draw_lane(uint64_t lanes, uint64_t draw)
{
    for (uint64_t skipped = draw % bits_count(lanes); skipped; skipped--)
        lanes &= lanes - 1;
    return (size_t)__builtin_ctzll(lanes);
}

static void draw_from_block(struct victim_search *search, node_id block, uint64_t draw, size_t size,
                            struct sample *out)
{
    struct node_block batch = {search->cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    _Alignas(64) double scores[BLOCK_NODES];
    uint64_t lanes = search->cluster->present[block];
    if (!search->strategy && (lanes = task_class_filter(search->class, ALL_FILTERS, &batch, lanes)))
        task_class_score(search->class, &batch, scores);
    while (lanes && out->count < size) {
        size_t lane = draw_lane(lanes, mix(draw, lanes));
        node_id node = block_node(&batch, lane);
        enum victim_outcome outcome = VICTIMS_FOUND;
        lanes &= ~BIT(lane);
        if (search->strategy)
            must_succeed(victims_find(search, node, &outcome));
        if (outcome != VICTIMS_FOUND)
            continue;
        out->at[out->count].node = node;
        out->at[out->count++].total =
            (search->strategy ? cost_as_score(&search->cost) : scores[lane]) +
            TIE_BREAK * mix_as_fraction(mix(~draw, node));
    }
}

node_id sample_choose(struct nomad *nomad, const struct nomad_alloc *alloc, size_t size,
                      struct nomad_strategy *strategy)
{
    struct cluster *cluster = nomad->cluster;
    if (!cluster->node_count)
        return NO_NODE;
    struct victim_search search = {cluster, translate_task_class(nomad, alloc), alloc->task,
                                   .strategy = strategy ? &strategy->base : NULL};
    struct sample sample = {0};
    uint64_t draw =
        mix(cluster->perturbation.shuffle_seed, perturbation_task_key(cluster, alloc->task));
    for (node_id i = 0; i < cluster->block_count && sample.count < size; i++)
        draw_from_block(&search,
                        (node_id)((draw % cluster->block_count + i) % cluster->block_count), draw,
                        size, &sample);
    struct workspace *work = cluster->cache.workspace;
    work->count = 0;
    EACH_IN (i, &sample)
        workspace_add(work, sample.at[i].node, 1, sample.at[i].total);
    node_id best = workspace_best_node(cluster, search.class, strategy != NULL);
    victim_search_free(&search);
    return best;
}
