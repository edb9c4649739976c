#include "sched/engine/workspace.h"

#include <math.h>

stow_status workspace_ensure(struct cluster *cluster)
{
    if (cluster->cache.workspace)
        return STOW_OK;
    struct arena *arena = &cluster->cache.arena;
    size_t span = cluster_slot_count(cluster), before = arena->bytes;
    struct workspace *work = arena_array(arena, 1, sizeof *work);
    if (!work)
        return STOW_ENOMEM;
    /* Most choices use the first few entries, so the rest are left untouched. */
    work->nodes = arena_take(arena, span * sizeof *work->nodes);
    work->bucket_sizes = arena_take(arena, span * sizeof *work->bucket_sizes);
    work->totals = arena_take(arena, span * sizeof *work->totals);
    work->scratch = arena_take(arena, span * sizeof *work->scratch);
    work->means = arena_take(arena, span * sizeof *work->means);
    work->score_counts = arena_take(arena, span * sizeof *work->score_counts);
    work->blocked = arena_array(arena, cluster->block_count, sizeof *work->blocked);
    work->seen = arena_array(arena, span + 1, sizeof *work->seen);
    if (!work->nodes || !work->bucket_sizes || !work->totals || !work->scratch || !work->means ||
        !work->score_counts || !work->blocked || !work->seen)
        return STOW_ENOMEM;
    cluster->cache.workspace = work;
    cluster->cache.workspace_bytes = arena->bytes - before;
    return STOW_OK;
}

/* Rounding can level two means that a ranking has told apart by their local totals. */
static node_id highest_mean(const struct cluster *cluster, const struct task_class *class,
                            size_t terms)
{
    struct workspace *work = cluster->cache.workspace;
    struct field field = workspace_feasible_nodes(cluster);
    for (size_t i = 0; i < class->score_count; i++)
        terms += !class->scores[i].relative;
    memcpy(work->means, work->totals, field.count * sizeof *work->means);
    for (size_t i = 0; i < field.count; i += LANE_GROUP)
        for (size_t lane = 0; lane < LANE_GROUP; lane++)
            field.score_counts[i + lane] = (double)terms;
    for (size_t i = 0; i < class->score_count; i++)
        if (class->scores[i].relative)
            class->scores[i].relative(&class->scores[i], &field, work->means);
    return cluster->kernels->highest_mean(work->means, field.score_counts, work->totals,
                                          work->nodes, field.count);
}

node_id workspace_best_node(const struct cluster *cluster, const struct task_class *class,
                            size_t more_terms)
{
    struct workspace *work = cluster->cache.workspace;
    if (work->count <= 1)
        return work->count ? work->nodes[0] : NO_NODE;
    if (class->spec->profile->averages_scores)
        return highest_mean(cluster, class, more_terms);
    struct field field = workspace_feasible_nodes(cluster);
    for (size_t i = 0; i < class->score_count; i++)
        if (class->scores[i].relative)
            class->scores[i].relative(&class->scores[i], &field, work->totals);
    double top = work->totals[0];
    for (size_t i = 1; i < work->count; i++)
        top = work->totals[i] > top ? work->totals[i] : top;
    node_id winner = NO_NODE;
    for (size_t i = 0; i < work->count; i++) {
        node_id contender = work->totals[i] == top ? work->nodes[i] : NO_NODE;
        winner = contender < winner ? contender : winner;
    }
    return winner;
}

uint32_t feasible_count_domains(const struct field *field, const struct topology *topology,
                                const uint64_t *among)
{
    uint8_t *seen = field->cluster->cache.workspace->seen;
    uint32_t count = 0;
    if (topology->lone_domains == field->cluster->node_count && among == field->cluster->present) {
        for (size_t i = 0; i < field->count; i++)
            count += field->bucket_sizes[i];
        return count;
    }
    for (size_t i = 0; i < field->count; i++) {
        uint32_t domain = topology->domain_of[field->nodes[i]];
        if (seen[domain] || !bits_has(among, field->nodes[i]))
            continue;
        /* A bucket's nodes are all in one domain, or each is alone in its own. */
        count += topology->domains.at[domain].node_count == 1 ? field->bucket_sizes[i] : 1;
        seen[domain] = 1;
    }
    if (topology->domains.count <= field->count)
        memset(seen, 0, topology->domains.count);
    else
        for (size_t i = 0; i < field->count; i++)
            seen[topology->domain_of[field->nodes[i]]] = 0;
    return count;
}
