/* Finds the kinds of large task in the forecast, and computes what their slots are worth. */
#include "sched/plugins/large_task_slots.h"

/* Returns how many tasks of `size` fit in `all`. */
static int64_t count_fitting(struct resource_vector size, struct resource_vector all)
{
    int64_t count = all.milli / size.milli;
    count = size.cpu && all.cpu / size.cpu < count ? all.cpu / size.cpu : count;
    return size.memory && all.memory / size.memory < count ? all.memory / size.memory : count;
}

/* Adds a kind, or merges it with an equal kind. When the list is full, the kind with the least
 * demand is dropped. Until compute_worth() runs, `worth` is the kind's fraction of all demand. */
static void add_kind(struct large_task_slots *slots, struct large_task_kind added)
{
    struct large_task_kind *least = &added;
    EACH_OF (struct large_task_kind, k, slots->kinds, slots->count) {
        if (k->nodes == added.nodes && memcmp(&k->size, &added.size, sizeof added.size) == 0) {
            k->worth += added.worth;
            return;
        }
        least = k->worth < least->worth ? k : least;
    }
    *(slots->count < MAX_LARGE_KINDS ? &slots->kinds[slots->count++] : least) = added;
}

/* Computes a kind's worth from its demand and its supply. The supply is the fraction of all devices
 * that the kind could fill if every node were empty. */
static void compute_worth(struct large_task_kind *kind, const struct cluster *cluster,
                          const struct devices *devices)
{
    double count = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        if (bits_has(kind->nodes, node))
            count += (double)count_fitting(kind->size, size_of_node(devices, node));
    double supply = count * (double)kind->size.milli / devices_total_milli(devices);
    double need = supply > kind->worth ? kind->worth / supply : 1;
    kind->worth = need * (1 - supply) * (1 - supply);
}

bool large_task_slots_find(struct large_task_slots *out, struct cluster *cluster,
                           const struct devices *devices, double milli)
{
    EACH (i, cluster->forecast) {
        const struct forecast_entry *each = cluster->forecast[i];
        struct resource_vector size = size_of_spec(devices, each->spec);
        if (size.milli <= DEVICE_MILLI)
            continue;
        const uint64_t *nodes = spec_allowed_nodes(cluster, each->spec);
        if (!nodes)
            return false;
        add_kind(out, (struct large_task_kind){size, nodes,
                                               (double)each->count * (double)size.milli / milli});
    }
    for (size_t i = 0; i < out->count; i++)
        compute_worth(&out->kinds[i], cluster, devices);
    return true;
}

double large_task_slots_value(const struct large_task_slots *slots, node_id node,
                              const struct free_resources *available)
{
    struct resource_vector all = {available->cpu, available->memory,
                                  available->whole_devices * DEVICE_MILLI};
    double sum = 0;
    for (const struct large_task_kind *k = slots->kinds;
         available->whole_devices > 1 && k < slots->kinds + slots->count; k++)
        if (k->size.milli <= all.milli && k->size.cpu <= all.cpu && bits_has(k->nodes, node))
            sum += k->worth * (double)(k->size.milli * count_fitting(k->size, all));
    return sum;
}
