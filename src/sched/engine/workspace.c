/* Allocates the workspace, and performs the last step of a choice on its candidates. */
#include "sched/engine/workspace.h"

#include <math.h>

stow_status workspace_ensure(struct cluster *cluster)
{
    if (cluster->cache.workspace)
        return STOW_OK;
    struct arena *arena = &cluster->cache.arena;
    size_t slots = cluster_slot_count(cluster), before = arena->bytes;
    struct workspace *workspace = arena_array(arena, 1, sizeof *workspace);
    if (!workspace)
        return STOW_ENOMEM;
    /* Most choices use only the first few entries, so these arrays are not zeroed. */
    workspace->nodes = arena_take(arena, slots * sizeof *workspace->nodes);
    workspace->bucket_sizes = arena_take(arena, slots * sizeof *workspace->bucket_sizes);
    workspace->totals = arena_take(arena, slots * sizeof *workspace->totals);
    workspace->scratch = arena_take(arena, slots * sizeof *workspace->scratch);
    workspace->means = arena_take(arena, slots * sizeof *workspace->means);
    workspace->score_counts = arena_take(arena, slots * sizeof *workspace->score_counts);
    workspace->blocked = arena_array(arena, cluster->block_count, sizeof *workspace->blocked);
    workspace->seen = arena_array(arena, slots + 1, sizeof *workspace->seen);
    workspace->scanned_blocks =
        arena_array(arena, cluster->block_count, sizeof *workspace->scanned_blocks);
    /* These are aligned, so that no vector straddles two cache lines. */
    char *scores = arena_take(arena, slots * sizeof *workspace->scanned_scores + 64);
    workspace->scanned_scores = scores ? (void *)(scores + -(uintptr_t)scores % 64) : NULL;
    if (!workspace->scanned_blocks || !workspace->scanned_scores || !workspace->nodes ||
        !workspace->bucket_sizes || !workspace->totals || !workspace->scratch ||
        !workspace->means || !workspace->score_counts || !workspace->blocked || !workspace->seen)
        return STOW_ENOMEM;
    cluster->cache.workspace = workspace;
    cluster->cache.workspace_bytes = arena->bytes - before;
    return STOW_OK;
}

/* Returns the candidate with the highest mean score. Ties go to the higher local total, because
 * rounding can make two means equal that a ranking has told apart by their local totals. */
static node_id highest_mean(const struct cluster *cluster, const struct task_class *class,
                            size_t score_count)
{
    struct workspace *workspace = cluster->cache.workspace;
    struct feasible_nodes feasible = workspace_feasible_nodes(cluster);
    for (size_t i = 0; i < class->score_count; i++)
        score_count += !class->scores[i].relative;
    memcpy(workspace->means, workspace->totals, feasible.count * sizeof *workspace->means);
    for (size_t i = 0; i < feasible.count; i += LANE_GROUP)
        for (size_t lane = 0; lane < LANE_GROUP; lane++)
            feasible.score_counts[i + lane] = (double)score_count;
    for (size_t i = 0; i < class->score_count; i++)
        if (class->scores[i].relative)
            class->scores[i].relative(&class->scores[i], &feasible, workspace->means);
    return cluster->kernels->highest_mean(workspace->means, feasible.score_counts,
                                          workspace->totals, workspace->nodes, feasible.count);
}

node_id workspace_best_node(const struct cluster *cluster, const struct task_class *class,
                            size_t extra_scores)
{
    struct workspace *workspace = cluster->cache.workspace;
    if (workspace->count <= 1)
        return workspace->count ? workspace->nodes[0] : NO_NODE;
    if (class->spec->profile->averages_scores)
        return highest_mean(cluster, class, extra_scores);
    struct feasible_nodes feasible = workspace_feasible_nodes(cluster);
    for (size_t i = 0; i < class->score_count; i++)
        if (class->scores[i].relative)
            class->scores[i].relative(&class->scores[i], &feasible, workspace->totals);
    double top = workspace->totals[0];
    for (size_t i = 1; i < workspace->count; i++)
        top = workspace->totals[i] > top ? workspace->totals[i] : top;
    node_id winner = NO_NODE;
    for (size_t i = 0; i < workspace->count; i++) {
        node_id contender = workspace->totals[i] == top ? workspace->nodes[i] : NO_NODE;
        winner = contender < winner ? contender : winner;
    }
    return winner;
}

uint32_t feasible_count_domains(const struct feasible_nodes *feasible,
                                const struct topology *topology, const uint64_t *among)
{
    uint8_t *seen = feasible->cluster->cache.workspace->seen;
    uint32_t count = 0;
    if (topology->lone_domains == feasible->cluster->node_count &&
        among == feasible->cluster->present) {
        for (size_t i = 0; i < feasible->count; i++)
            count += feasible->bucket_sizes[i];
        return count;
    }
    for (size_t i = 0; i < feasible->count; i++) {
        uint32_t domain = topology->domain_of[feasible->nodes[i]];
        if (seen[domain] || !bits_has(among, feasible->nodes[i]))
            continue;
        /* Either all nodes of a bucket are in one domain, or each is the only node of its
         * domain. */
        count += topology->domains.at[domain].node_count == 1 ? feasible->bucket_sizes[i] : 1;
        seen[domain] = 1;
    }
    if (topology->domains.count <= feasible->count)
        memset(seen, 0, topology->domains.count);
    else
        for (size_t i = 0; i < feasible->count; i++)
            seen[topology->domain_of[feasible->nodes[i]]] = 0;
    return count;
}
