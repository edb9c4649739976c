/* Keeps tasks off the devices that others are bound to, such as those of one model, as far as they
 * are running out. The pressure on such a pool is the part of the forecast that is bound to it,
 * over its part of all free devices: from 1 up, it will run out before the cluster does. */
#include "rules/outlook.h"
#include "rules/rules.h"

#include <math.h>

enum {
    MAX_POOLS = 16 /* those that the most is bound to */
};

/* A thousandth costs this much of one, times the cube of the pressure. See docs/pack.md. */
static const double cost = 0.5, most_pressure = 2;

struct pool_demand {
    const uint64_t *nodes;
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

static void add_demand(struct pools *pools, const uint64_t *nodes, double demand)
{
    struct pool_demand *least = pools->at;
    for (struct pool_demand *pool = pools->at; pool < pools->at + pools->count; pool++) {
        if (memcmp(pool->nodes, nodes, pools->cluster->block_count * sizeof *nodes) == 0) {
            pool->demand += demand;
            return;
        }
        least = pool->demand < least->demand ? pool : least;
    }
    if (pools->count < MAX_POOLS)
        pools->at[pools->count++] = (struct pool_demand){nodes, demand};
    else if (demand > least->demand)
        *least = (struct pool_demand){nodes, demand};
}

static bool find_pools(struct pools *pools)
{
    struct cluster *cluster = pools->cluster;
    double all = 0;
    EACH (i, cluster->forecast) {
        const struct demand *each = cluster->forecast[i];
        double milli =
            (double)each->count * (double)size_of_spec(&pools->devices, each->spec).milli;
        const uint64_t *nodes = milli > 0 ? spec_nodes(cluster, each->spec) : cluster->present;
        if (!nodes)
            return false;
        if (nodes != cluster->present)
            add_demand(pools, nodes, milli);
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
    for (node_id node = 0; from_nothing && node < cluster_span(pools->cluster); node++)
        note_node(pools, node);
    for (uint64_t at = pools->position; !from_nothing && at < journal->head; at++)
        note_node(pools, journal_node(journal, at));
    pools->position = journal_bookmark(journal);
}

static bool fill_in(struct preparation *p, struct pools *pools)
{
    size_t span = cluster_span(p->cluster);
    *pools = (struct pools){p->cluster, devices_find(p->cluster, p->use->settings)};
    if (!find_pools(pools))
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

static bool score_field(const struct score *score, const struct field *field, double *totals)
{
    const struct scarcity *scarcity = score->state;
    struct pools *pools = scarcity->pools;
    double pressures[MAX_POOLS];
    catch_up(pools, false);
    for (size_t i = 0; i < pools->count; i++)
        pressures[i] = pools->at[i].demand * (double)pools->free / (double)(pools->at[i].free + 1);
    for (size_t i = 0; i < field->count; i++) {
        double pressure = 0;
        EACH_BIT (pool, (uint64_t)pools->members.of[field->nodes[i]])
            pressure += pressures[pool];
        pressure = fmin(pressure, most_pressure);
        totals[i] +=
            score->weight * outlook_rate(-cost * pressure * pressure * pressure * scarcity->milli);
    }
    return true;
}

static void prepare(struct preparation *p)
{
    struct map *entries = &p->cluster->cache.entries;
    const void *key = cache_key(&p->cluster->atoms, p->use->rule, p->use->settings);
    struct pools *pools = key ? map_get(entries, key) : NULL;
    if (!pools && !(key && (pools = prepare_array(p, 1, sizeof *pools)) && fill_in(p, pools) &&
                    map_put(entries, key, pools))) {
        prepare_checked(p, NULL);
        return;
    }
    int64_t milli = size_of_spec(&pools->devices, p->spec).milli;
    struct scarcity *scarcity =
        pools->count && milli ? prepare_array(p, 1, sizeof *scarcity) : NULL;
    if (!scarcity)
        return;
    *scarcity = (struct scarcity){pools, (double)milli};
    reads_values(p, &pools->members);
    add_score(p, (struct score){.relative = score_field, .state = scarcity});
}

const struct rule scarcity_score_rule = {prepare};
