/* Filter: a node's measured load must not be above a threshold. A node whose load is unknown
 * passes. Preemption cannot help, because the measurement does not say which tasks cause the
 * load. */
#include "sched/plugins/plugins.h"

static void prepare(struct preparation *p)
{
    static const enum reason reasons[LOAD_KINDS] = {REASON_CPU_LOAD, REASON_MEMORY_LOAD};
    const struct load_settings *settings = p->config->settings;
    const struct cluster *cluster = p->cluster;
    reads_node_definitions(p);
    for (size_t kind = 0; kind < LOAD_KINDS; kind++) {
        const int64_t *measured = cluster->resources.at[settings->metrics[kind].measured]->capacity;
        int64_t most = settings->metrics[kind].threshold + 1;
        uint64_t *passing = prepare_array(p, cluster->block_count, sizeof *passing);
        for (node_id node = 0; passing && node < cluster_slot_count(cluster); node++)
            passing[node / BLOCK_NODES] |= (uint64_t)(measured[node] <= most) << node % BLOCK_NODES;
        add_set_filter(p, passing, (struct filter){.reason = reasons[kind]});
    }
}

const struct plugin load_plugin = {prepare};
