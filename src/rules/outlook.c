#include "rules/outlook.h"

#include "engine/nodeset.h"
#include "rules/clauses.h"
#include "rules/remainders.h"

#include <math.h>

/* Some of the tasks that need no device run beside full ones, and so count for less. */
static const double weight_of_deviceless = 0.6;

const uint64_t *spec_nodes(struct cluster *cluster, const struct spec *spec)
{
    struct atoms *atoms = &cluster->atoms;
    LIST(struct condition) conditions = spec_clause(spec, CLAUSE_NODE_MATCH);
    size_t begin = list_begin(atoms);
    EACH (i, conditions)
        list_add(atoms, conditions[i]->nodes);
    const matcher *all = list_end(atoms, begin);
    return atoms->failed ? NULL : nodeset_of_all(cluster, all);
}

static double milli_on(const struct outlook *o, node_id node)
{
    return (double)o->devices.device->capacity[node] * (double)o->devices.milli_per_unit;
}

static double milli_in_all(const struct outlook *o)
{
    return (double)o->devices.device->total_capacity * (double)o->devices.milli_per_unit;
}

/* Returns the thousandths that are asked for. Where none are, the nodes give the ratios. */
static double weigh_sizes(struct outlook *o, LIST(struct demand) forecast)
{
    double asked[DEVICE_MILLI] = {0}, tasks = 0, milli = 0, cpu = 0, memory = 0;
    EACH (i, forecast)
        tasks += (double)forecast[i]->count;
    EACH (i, forecast) {
        struct size size = size_of_spec(&o->devices, forecast[i]->spec);
        double count = (double)forecast[i]->count * (size.milli ? 1 : weight_of_deviceless);
        milli += count * (double)size.milli;
        cpu += count * (double)size.cpu;
        memory += count * (double)size.memory;
        if (size_is_share(size))
            asked[size.milli] += count / tasks;
    }
    remainders_price(asked, o->remainder_waste);
    double devices = milli > 0 ? milli : milli_in_all(o);
    cpu = milli > 0 ? cpu : (double)o->devices.cpu->total_capacity;
    memory = milli > 0 ? memory : (double)o->devices.memory->total_capacity;
    o->milli_per_cpu = cpu > 0 ? devices / cpu : INFINITY;
    o->milli_per_memory = memory > 0 ? devices / memory : INFINITY;
    return milli;
}

static void add_large(struct outlook *o, struct large_kind kind)
{
    struct large_kind *least = o->large;
    for (struct large_kind *k = o->large; k < o->large + o->large_count; k++) {
        if (k->nodes == kind.nodes && memcmp(&k->size, &kind.size, sizeof kind.size) == 0) {
            k->demand += kind.demand;
            return;
        }
        least = k->demand < least->demand ? k : least;
    }
    if (o->large_count < MAX_LARGE_KINDS)
        o->large[o->large_count++] = kind;
    else if (kind.demand > least->demand)
        *least = kind;
}

static double supply_for(const struct outlook *o, const struct cluster *cluster,
                         const struct large_kind *kind)
{
    double places = 0;
    for (node_id node = 0; node < cluster_span(cluster); node++) {
        if (!bits_has(kind->nodes, node))
            continue;
        struct size all = {o->devices.cpu->capacity[node], o->devices.memory->capacity[node],
                           (int64_t)fmin(milli_on(o, node), 0x1p62)};
        places += (double)size_count_in(kind->size, all);
    }
    return fmin(places * (double)kind->size.milli / milli_in_all(o), 1);
}

static bool fill_in(struct outlook *o, struct cluster *cluster)
{
    double milli = weigh_sizes(o, cluster->forecast);
    EACH (i, cluster->forecast) {
        const struct demand *each = cluster->forecast[i];
        struct size size = size_of_spec(&o->devices, each->spec);
        if (size.milli <= DEVICE_MILLI)
            continue;
        const uint64_t *nodes = spec_nodes(cluster, each->spec);
        if (!nodes)
            return false;
        add_large(
            o, (struct large_kind){size, nodes, (double)each->count * (double)size.milli / milli});
    }
    for (struct large_kind *kind = o->large; kind < o->large + o->large_count; kind++)
        kind->supply = supply_for(o, cluster, kind);
    return true;
}

const struct outlook *prepare_outlook(struct preparation *p)
{
    struct cluster *cluster = p->cluster;
    const void *key = cache_key(&cluster->atoms, p->use->rule, p->use->settings);
    struct outlook *outlook = key ? map_get(&cluster->cache.entries, key) : NULL;
    if (outlook || !key || !(outlook = prepare_array(p, 1, sizeof *outlook)))
        return outlook;
    outlook->devices = devices_find(cluster, p->use->settings);
    bool is_made = (!outlook->devices.device || fill_in(outlook, cluster)) &&
                   map_put(&cluster->cache.entries, key, outlook);
    return prepare_checked(p, is_made ? outlook : NULL);
}
