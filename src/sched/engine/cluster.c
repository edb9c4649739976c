/* Creates and frees a cluster, and collects its unused atoms. */
#include "sched/engine/cluster.h"

#include "sched/engine/device_grants.h"
#include "sched/engine/image_index.h"
#include "sched/engine/topology.h"
#include "sched/engine/undo.h"

#include <assert.h>

struct cluster *cluster_create(const struct kernels *kernels)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return NULL;
    cluster->kernels = kernels;
    cluster->first_vacant_task = NO_TASK;
    cluster->lowest_priority = INT64_MAX;
    cluster->min_nomination_priority = INT64_MIN;
    cluster->cache.budget_bytes = cluster->cache.table_budget_bytes = DEFAULT_CACHE_BYTES;
    cluster->cache.search_thresholds = DEFAULT_SEARCH_THRESHOLDS;
    cluster->groups.term_key = atom_private(&cluster->atoms, "term");
    if (!cluster->groups.term_key) {
        cluster_free(cluster);
        return NULL;
    }
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    cache_free(&cluster->cache);
    topologies_free(cluster);
    image_index_free(cluster);
    device_grants_free(cluster);
    replica_groups_free(&cluster->groups);
    cluster_forget_resources(cluster, 0);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->grants, &cursor));)
        free(slot->pointer);
    vec_free(&cluster->resources);
    vec_free(&cluster->tasks);
    vec_free(&cluster->queueing);
    vec_free(&cluster->grants_of);
    vec_free(&cluster->holders);
    map_free(&cluster->hold_expiries);
    map_free(&cluster->next_holders);
    map_free(&cluster->held_grants);
    vec_free(&cluster->undo);
    map_free(&cluster->resource_by_name);
    map_free(&cluster->node_by_name);
    map_free(&cluster->grants);
    map_free(&cluster->budgets);
    free(cluster->nodes);
    free(cluster->present);
    free(cluster->disabled);
    atoms_free(&cluster->atoms);
    free(cluster);
}

static void drop_unused_grants(struct cluster *cluster)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->grants, &cursor));) {
        struct grant_use *use = slot->pointer;
        if (use->task_count)
            continue;
        free(use);
        map_remove(&cluster->grants, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void cluster_collect(struct cluster *cluster)
{
    assert(!cluster->transaction_depth);
    cluster->collections++;
    cache_clear(&cluster->cache);
    topologies_free(cluster);
    image_index_free(cluster);
    drop_unused_grants(cluster);
    device_grants_collect(cluster);

    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        atom_mark(cluster->nodes[node].def);
    EACH_IN (i, &cluster->resources)
        atom_mark(cluster->resources.at[i]->name);
    EACH_IN (i, &cluster->tasks) {
        const struct task *task = &cluster->tasks.at[i];
        atom_mark(task->name);
        atom_mark(task_grants(cluster, (task_id)i));
    }
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->budgets, &cursor));)
        atom_mark(map_key_pointer(slot));
    for (size_t cursor = 0; (slot = map_next(&cluster->grants, &cursor));)
        atom_mark(((const struct grant_use *)slot->pointer)->grant);
    EACH_IN (i, &cluster->holders)
        atom_mark(task_held_grants(cluster, cluster->holders.at[i]));
    replica_groups_mark(&cluster->groups);
    atom_mark(cluster->forecast);
    atoms_sweep(&cluster->atoms);
}
