/* Score: a part of the `pack` policy that keeps tasks off scarce nodes.
 *
 * Some tasks can use only some of the nodes, because of their selectors or their size. Such a set
 * of nodes is called a pool here. The pressure on a pool is the fraction of the forecast's demand
 * that is restricted to the pool, divided by the pool's fraction of all free devices. At a pressure
 * above 1, the pool runs out of devices before the cluster does. A node scores lower the more
 * pressure its pools are under. */
#include "sched/plugins/device_fit.h"
#include "sched/plugins/plugins.h"

#include <math.h>

enum {
    MAX_POOLS = 24 /* the pools with the most demand are kept */
};

/* Taking a thousandth of a device counts as wasting `cost` thousandths, times the cube of the
 * pressure. See docs/pack.md. */
static const double cost = 0.3, max_pressure = 2;

struct pool_demand {
    uint64_t *nodes;
    double demand;
    int64_t free;
};

/* The state that all task classes share. It lives in the cache, and catches up from the journal. */
struct pools {
    struct cluster *cluster;
    struct devices devices;
    size_t count;
    struct pool_demand at[MAX_POOLS];
    struct node_values members; /* for each node, a bit for each pool that it is in */
    int64_t *free_on, free;
    uint64_t position;
};

struct scarcity {
    struct pools *pools;
    double milli;
};

/* Writes the nodes with devices that could take the task if they were empty. Returns whether that
 * leaves out some node with devices. */
static bool is_restricted(const struct pools *pools, struct resource_vector size,
                          const uint64_t *allowed, uint64_t *out)
{
    bool leaves_some_out = false;
    memset(out, 0, pools->cluster->block_count * sizeof *out);
    for (node_id node = 0; node < cluster_slot_count(pools->cluster); node++) {
        struct resource_vector all = size_of_node(&pools->devices, node);
        if (!all.milli)
            continue;
        if (bits_has(allowed, node) && all.cpu >= size.cpu && all.memory >= size.memory &&
            all.milli >= size.milli)
            bits_add(out, node);
        else
            leaves_some_out = true;
    }
    return leaves_some_out;
}

/* Adds a pool, or merges it with an equal pool. When the list is full, the pool with the least
 * demand is dropped. Returns a node set that is no longer used, or NULL. */
static uint64_t *add_demand(struct pools *pools, struct pool_demand added)
{
    struct pool_demand *least = &added;
    EACH_OF (struct pool_demand, pool, pools->at, pools->count) {
        if (memcmp(pool->nodes, added.nodes, pools->cluster->block_count * sizeof *added.nodes) ==
            0) {
            pool->demand += added.demand;
            return added.nodes;
        }
        least = pool->demand < least->demand ? pool : least;
    }
    least = pools->count < MAX_POOLS ? &pools->at[pools->count++] : least;
    uint64_t *unused = least->nodes;
    *least = added;
    return unused;
}

static bool find_pools(struct preparation *p, struct pools *pools)
{
    struct cluster *cluster = p->cluster;
    uint64_t *nodes = NULL;
    double all = 0;
    EACH (i, cluster->forecast) {
        const struct forecast_entry *each = cluster->forecast[i];
        struct resource_vector size = size_of_spec(&pools->devices, each->spec);
        if (!size.milli)
            continue;
        const uint64_t *allowed = spec_allowed_nodes(cluster, each->spec);
        if (!allowed ||
            (!nodes && !(nodes = prepare_array(p, cluster->block_count, sizeof *nodes))))
            return false;
        double milli = (double)each->count * (double)size.milli;
        if (is_restricted(pools, size, allowed, nodes))
            nodes = add_demand(pools, (struct pool_demand){nodes, milli});
        all += milli;
    }
    for (size_t i = 0; i < pools->count; i++)
        pools->at[i].demand /= all;
    return true;
}

static void update_node(struct pools *pools, node_id node)
{
    int64_t change = devices_free_on(&pools->devices, node) - pools->free_on[node];
    pools->free_on[node] += change;
    pools->free += change;
    EACH_BIT (pool, (uint64_t)pools->members.of[node])
        pools->at[pool].free += change;
}

static void catch_up(struct pools *pools, bool from_scratch)
{
    struct journal *journal = &pools->cluster->journal;
    from_scratch |= !journal_reaches(journal, pools->position);
    for (node_id node = 0; from_scratch && node < cluster_slot_count(pools->cluster); node++)
        update_node(pools, node);
    for (uint64_t at = pools->position; !from_scratch && at < journal->head; at++)
        update_node(pools, journal_node(journal, at));
    pools->position = journal_bookmark(journal);
}

static bool build_pools(struct preparation *p, void *state)
{
    struct pools *pools = state;
    size_t slots = cluster_slot_count(p->cluster);
    *pools = (struct pools){p->cluster, devices_find(p->cluster, p->config->settings)};
    if (!find_pools(p, pools))
        return false;
    if (!pools->count)
        return true;
    pools->members =
        (struct node_values){prepare_array(p, slots, sizeof(int32_t)), 0, (1 << pools->count) - 1};
    pools->free_on = prepare_array(p, slots, sizeof *pools->free_on);
    if (!pools->members.of || !pools->free_on)
        return false;
    for (node_id node = 0; node < slots; node++)
        for (size_t i = 0; i < pools->count; i++)
            pools->members.of[node] |= bits_has(pools->at[i].nodes, node) << i;
    catch_up(pools, true);
    return true;
}

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    const struct scarcity *scarcity = score->state;
    struct pools *pools = scarcity->pools;
    double pressures[MAX_POOLS];
    catch_up(pools, false);
    for (size_t i = 0; i < pools->count; i++)
        pressures[i] = pools->at[i].demand * (double)pools->free / (double)(pools->at[i].free + 1);
    for (size_t i = 0; i < feasible->count; i++) {
        double pressure = 0;
        EACH_BIT (pool, (uint64_t)pools->members.of[feasible->nodes[i]])
            pressure += pressures[pool];
        pressure = fmin(pressure, max_pressure);
        totals[i] += score->weight *
                     score_of_savings(-cost * pressure * pressure * pressure * scarcity->milli);
    }
    return true;
}

static void prepare(struct preparation *p)
{
    struct pools *pools = prepare_shared(p, sizeof *pools, build_pools);
    if (!pools)
        return;
    int64_t milli = size_of_spec(&pools->devices, p->spec).milli;
    struct scarcity *scarcity =
        pools->count && milli ? prepare_array(p, 1, sizeof *scarcity) : NULL;
    if (!scarcity)
        return;
    *scarcity = (struct scarcity){pools, (double)milli};
    reads_values(p, &pools->members);
    add_score(p, (struct score){.relative = score_feasible, .state = scarcity});
}

const struct plugin scarcity_score_plugin = {prepare};
