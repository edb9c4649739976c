/* Keeps tasks off the nodes that others are bound to, by their selectors or their size, as far as
 * devices are running out there. The pressure on such a pool is the part of the forecast that is
 * bound to it, over its part of all free devices: from 1 up, it runs out before the cluster does.
 */
#include "sched/plugins/device_fit.h"
#include "sched/plugins/plugins.h"

#include <math.h>

enum {
    MAX_POOLS = 24 /* those that the most is bound to */
};

/* A thousandth costs this much of one, times the cube of the pressure. See docs/pack.md. */
static const double cost = 0.3, most_pressure = 2;

struct pool_demand {
    uint64_t *nodes;
    double demand;
    int64_t free;
};

/* Lives in the cache, and follows the journal. */
struct pools {
    struct cluster *cluster;
    struct devices devices;
    size_t count;
    struct pool_demand at[MAX_POOLS];
    struct node_values members; /* by node, a bit for each pool */
    int64_t *free_on, free;
    uint64_t position;
};

struct scarcity {
    struct pools *pools;
    double milli;
};

/* Writes the nodes that could hold the task if they were empty. False if that is all with a device.
 */
static bool is_bound(const struct pools *pools, struct resource_vector size,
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

/* Returns the set that it has no more use for, if any. */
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
        if (is_bound(pools, size, allowed, nodes))
            nodes = add_demand(pools, (struct pool_demand){nodes, milli});
        all += milli;
    }
    for (size_t i = 0; i < pools->count; i++)
        pools->at[i].demand /= all;
    return true;
}

static void note_node(struct pools *pools, node_id node)
{
    int64_t change = devices_free_on(&pools->devices, node) - pools->free_on[node];
    pools->free_on[node] += change;
    pools->free += change;
    EACH_BIT (pool, (uint64_t)pools->members.of[node])
        pools->at[pool].free += change;
}

static void catch_up(struct pools *pools, bool from_nothing)
{
    struct journal *journal = &pools->cluster->journal;
    from_nothing |= !journal_reaches(journal, pools->position);
    for (node_id node = 0; from_nothing && node < cluster_slot_count(pools->cluster); node++)
        note_node(pools, node);
    for (uint64_t at = pools->position; !from_nothing && at < journal->head; at++)
        note_node(pools, journal_node(journal, at));
    pools->position = journal_bookmark(journal);
}

static bool fill_in(struct preparation *p, void *state)
{
    struct pools *pools = state;
    size_t span = cluster_slot_count(p->cluster);
    *pools = (struct pools){p->cluster, devices_find(p->cluster, p->config->settings)};
    if (!find_pools(p, pools))
        return false;
    if (!pools->count)
        return true;
    pools->members =
        (struct node_values){prepare_array(p, span, sizeof(int32_t)), 0, (1 << pools->count) - 1};
    pools->free_on = prepare_array(p, span, sizeof *pools->free_on);
    if (!pools->members.of || !pools->free_on)
        return false;
    for (node_id node = 0; node < span; node++)
        for (size_t i = 0; i < pools->count; i++)
            pools->members.of[node] |= bits_has(pools->at[i].nodes, node) << i;
    catch_up(pools, true);
    return true;
}

static bool score_field(const struct score *score, const struct feasible_nodes *feasible,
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
        pressure = fmin(pressure, most_pressure);
        totals[i] += score->weight *
                     score_of_savings(-cost * pressure * pressure * pressure * scarcity->milli);
    }
    return true;
}

static void prepare(struct preparation *p)
{
    struct pools *pools = prepare_shared(p, sizeof *pools, fill_in);
    if (!pools)
        return;
    int64_t milli = size_of_spec(&pools->devices, p->spec).milli;
    struct scarcity *scarcity =
        pools->count && milli ? prepare_array(p, 1, sizeof *scarcity) : NULL;
    if (!scarcity)
        return;
    *scarcity = (struct scarcity){pools, (double)milli};
    reads_values(p, &pools->members);
    add_score(p, (struct score){.relative = score_field, .state = scarcity});
}

const struct plugin scarcity_score_plugin = {prepare};
