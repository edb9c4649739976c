#include "engine/workspace.h"

stow_status workspace_ensure(struct cluster *cluster)
{
    if (cluster->cache.workspace)
        return STOW_OK;
    struct arena *arena = &cluster->cache.arena;
    size_t span = cluster_span(cluster);
    struct workspace *work = arena_array(arena, 1, sizeof *work);
    if (!work)
        return STOW_ENOMEM;
    /* Most choices use the first few entries, so the rest are left untouched. */
    work->nodes = arena_take(arena, span * sizeof *work->nodes);
    work->sizes = arena_take(arena, span * sizeof *work->sizes);
    work->totals = arena_take(arena, span * sizeof *work->totals);
    work->raw = arena_take(arena, span * sizeof *work->raw);
    work->barred = arena_array(arena, cluster->block_count, sizeof *work->barred);
    work->seen = arena_array(arena, span + 1, sizeof *work->seen);
    if (!work->nodes || !work->sizes || !work->totals || !work->raw || !work->barred || !work->seen)
        return STOW_ENOMEM;
    cluster->cache.workspace = work;
    return STOW_OK;
}

node_id workspace_winner(const struct cluster *cluster, const struct shape *shape)
{
    struct workspace *work = cluster->cache.workspace;
    if (work->count <= 1)
        return work->count ? work->nodes[0] : NO_NODE;
    struct field field = workspace_field(cluster);
    for (size_t i = 0; i < shape->score_count; i++)
        if (shape->scores[i].relative)
            shape->scores[i].relative(&shape->scores[i], &field, work->totals);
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

uint32_t field_count_domains(const struct field *field, const struct topology *topology,
                             const uint64_t *among)
{
    uint8_t *seen = field->cluster->cache.workspace->seen;
    uint32_t count = 0;
    if (topology->lone_domains == field->cluster->node_count && among == field->cluster->present) {
        for (size_t i = 0; i < field->count; i++)
            count += field->sizes[i];
        return count;
    }
    for (size_t i = 0; i < field->count; i++) {
        uint32_t domain = topology->domain_of[field->nodes[i]];
        if (seen[domain] || !bits_has(among, field->nodes[i]))
            continue;
        /* A bucket's nodes are all in one domain, or each is alone in its own. */
        count += topology->domains.at[domain].node_count == 1 ? field->sizes[i] : 1;
        seen[domain] = 1;
    }
    if (topology->domains.count <= field->count)
        memset(seen, 0, topology->domains.count);
    else
        for (size_t i = 0; i < field->count; i++)
            seen[topology->domain_of[field->nodes[i]]] = 0;
    return count;
}
