/* Score: prefers nodes that already have the task's images. An image counts as its size times the
 * fraction of nodes that have it, so that a rare image does not draw every task to one node. */
#include "sched/engine/image_index.h"
#include "sched/plugins/plugins.h"

#define MIB (INT64_C(1) << 20)
#define MIN_THRESHOLD (23 * MIB)
#define MAX_THRESHOLD_PER_CONTAINER (1000 * MIB)

/* Returns the image's size, as reported by the node with the lowest id that has it. */
static int64_t size_of(const struct cluster *cluster, const struct image_nodes *nodes,
                       const char *name)
{
    node_id first = NO_NODE;
    EACH_IN (i, nodes)
        first = nodes->at[i] < first ? nodes->at[i] : first;
    LIST(struct image) images = cluster->nodes[first].def->images;
    size_t i = 0;
    while (images[i]->name != name)
        i++;
    return images[i]->bytes;
}

static bool fill(struct cluster *cluster, const void *subject, int32_t *values)
{
    LIST(char) names = subject;
    int64_t most = MAX_THRESHOLD_PER_CONTAINER * (int64_t)list_count(names);
    int64_t *bytes = calloc(cluster_slot_count(cluster), sizeof *bytes);
    if (!bytes)
        return false;
    EACH (i, names) {
        const struct image_nodes *nodes = map_get(&cluster->images->by_name, names[i]);
        if (!nodes || !nodes->count)
            continue;
        double fraction = (double)nodes->count / cluster->node_count;
        double scaled = (double)size_of(cluster, nodes, names[i]) * fraction;
        EACH_IN (j, nodes)
            bytes[nodes->at[j]] += scaled < (double)most ? (int64_t)scaled : most;
    }
    for (node_id node = 0, end = cluster_slot_count(cluster); node < end; node++)
        if (bytes[node] > MIN_THRESHOLD)
            values[node] =
                (int32_t)(100 * ((bytes[node] < most ? bytes[node] : most) - MIN_THRESHOLD) /
                          (most - MIN_THRESHOLD));
    free(bytes);
    return true;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const int32_t *values = score->state;
    double weight = score->weight;
    if (block->listed)
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] += weight * values[block->listed[lane]];
    else
        for (size_t lane = 0; lane < BLOCK_NODES; lane++)
            totals[lane] += weight * values[block->first + lane];
}

static void prepare(struct preparation *p)
{
    LIST(char) names = p->clause;
    const struct image_index *index = prepare_checked(p, image_index_get(p->cluster));
    bool anywhere = false;
    EACH (i, names)
        anywhere |= index && map_get(&index->by_name, names[i]);
    const struct node_values *values = anywhere ? prepare_values(p, names, fill) : NULL;
    if (values && values->of)
        add_score(p, (struct score){.local = score_nodes, .state = values->of});
    else
        add_score(p, (struct score){.constant = 0});
}

const struct plugin image_locality_score_plugin = {prepare};
