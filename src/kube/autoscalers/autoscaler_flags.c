/* Implements autoscaler_flags.h. */
#include "kube/autoscalers/autoscaler_flags.h"

#include "kube/objects/autoscaler_objects.h"

#include <inttypes.h>

enum {
    DEFAULT_PRIORITY_CUTOFF = -10
};

/* Reads "FLAG=NUMBER", or the second number of "FLAG=MIN:MAX". */
static void read_flag(const char *digest, const char *flag, int64_t *out)
{
    const char *at = strstr(digest, flag);
    if (!at)
        return;
    at += strlen(flag);
    size_t first = strcspn(at, ": ");
    *out = strtoll(at[first] == ':' ? at + first + 1 : at, NULL, 10);
}

struct autoscaler_flags autoscaler_flags_read(struct kube *kube)
{
    struct autoscaler_flags flags = {.lowest_priority = DEFAULT_PRIORITY_CUTOFF};
    EACH_OBJECT (struct object, deployment, &kube->store, KIND_DEPLOYMENT) {
        const char *digest = kube_label(deployment->annotations, SAVED_AUTOSCALER_FLAGS);
        if (!digest)
            continue;
        read_flag(digest, "--max-nodes-total=", &flags.max_nodes);
        read_flag(digest, "--cores-total=", &flags.max_cores);
        read_flag(digest, "--memory-total=", &flags.max_memory_gib);
        read_flag(digest, "--expendable-pods-priority-cutoff=", &flags.lowest_priority);
    }
    return flags;
}

struct objection autoscaler_flags_object_to_task(struct kube *kube,
                                                 const struct autoscaler_flags *flags, task_id task)
{
    if (task_spec(kube->cluster, task)->priority >= flags->lowest_priority)
        return (struct objection){0};
    return (struct objection){atom_format(kube->atoms, "adds no node for a priority below %" PRId64,
                                          flags->lowest_priority)};
}

/* Returns the capacity of all the nodes, in thousandths. */
static millis total_capacity(struct kube *kube, const struct simulation *sim, const char *name)
{
    const struct map_slot *resource = map_find(&kube->cluster->resource_by_name, MAP_KEY(name));
    millis total = 0;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        if (node_find(kube->cluster, node->object.key) != NO_NODE)
            total += quantity_millis(quantities_find(node->cpu_and_memory, name));
    for (size_t i = 0; resource && i < sim->added.count; i++)
        total += amount_in_millis(name,
                                  amounts_value(sim->added.at[i].type->capacity, resource->number));
    return total;
}

const char *autoscaler_flags_object_to_node(struct kube *kube, const struct simulation *sim,
                                            const struct autoscaler_flags *flags)
{
    const char *start = "would exceed cluster-autoscaler's";
    if (flags->max_nodes > 0 && kube->cluster->node_count > flags->max_nodes)
        return atom_format(kube->atoms, "%s --max-nodes-total of %" PRId64, start,
                           flags->max_nodes);
    if (flags->max_cores > 0 &&
        total_capacity(kube, sim, kube->names.cpu) > (millis)flags->max_cores * 1000)
        return atom_format(kube->atoms, "%s --cores-total of %" PRId64, start, flags->max_cores);
    if (flags->max_memory_gib > 0 &&
        total_capacity(kube, sim, kube->names.memory) > (millis)flags->max_memory_gib * 1000 << 30)
        return atom_format(kube->atoms, "%s --memory-total of %" PRId64 " GiB", start,
                           flags->max_memory_gib);
    return NULL;
}
