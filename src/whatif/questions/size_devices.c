/* Implements size_devices.h. */
#include "whatif/questions/size_devices.h"

#include "sched/engine/device_inventory.h"
#include "sched/plugins/device_counts.h"

/* Returns the first selector of a request that surely takes a fixed number of devices, or NULL. */
static const struct device_selector *selector_of(const struct device_claim *claim,
                                                 const struct claim_request *request)
{
    const struct device_option *option = request->options[0];
    return !claim->name && list_count(request->options) == 1 && option->selectors &&
                   !option->is_admin && option->count != ALL_DEVICES
               ? option->selectors[0]
               : NULL;
}

static bool has_device(struct cluster *cluster, LIST(struct device_selector) column,
                       const struct device_inventory *inventory, bool must_be_shareable)
{
    for (uint32_t i = 0; inventory && i < inventory->slot_count; i++)
        if ((!must_be_shareable || inventory->slots[i].device->is_shareable) &&
            device_may_be_selected(cluster, column, inventory->slots[i].device))
            return true;
    return false;
}

static bool can_be_counted(struct cluster *cluster, LIST(struct device_selector) column)
{
    const struct device_inventories *all = must(device_inventories_get(cluster));
    EACH_NODE (node, cluster) {
        if (has_device(cluster, column, all->nodes[node].inventory, true))
            return false;
    }
    return !has_device(cluster, column, all->shared, false);
}

static bool is_on_some_node(const struct cluster *cluster, const char *resource)
{
    const struct map_slot *slot =
        resource ? map_find(&cluster->resource_by_name, MAP_KEY(resource)) : NULL;
    return slot && cluster->resources.at[slot->number]->total_capacity;
}

struct selector_use {
    const struct device_selector *selector;
    bool has_stand_in; /* on some node, a resource serves one of its requests */
};

struct device_columns device_columns_find(struct cluster *cluster)
{
    VEC(struct selector_use) uses = {0};
    struct map rows = {0}, specs = {0};
    EACH_OF (const struct task, task, cluster->tasks.at, cluster->tasks.count) {
        if (!task->group || must_slot(&specs, task->group->spec)->number++)
            continue;
        const struct device_needs *needs = device_needs_of(cluster, task->group->spec);
        EACH (c, needs ? needs->claims : NULL) {
            LIST(struct claim_request) requests = needs->claims[c]->requests;
            EACH (r, requests) {
                const struct device_selector *first = selector_of(needs->claims[c], requests[r]);
                if (!first)
                    continue;
                size_t row = must_row(&rows, first, &uses, (struct selector_use){first});
                uses.at[row].has_stand_in |= is_on_some_node(cluster, requests[r]->unless_node_has);
            }
        }
    }
    struct device_columns columns = {0};
    for (size_t i = 0; i < uses.count && columns.count < MAX_DEVICE_COLUMNS; i++) {
        LIST(struct device_selector) column = list_of_one(&cluster->atoms, uses.at[i].selector);
        if (!uses.at[i].has_stand_in && can_be_counted(cluster, column))
            columns.at[columns.count++] = column;
    }
    vec_free(&uses);
    map_free(&rows);
    map_free(&specs);
    return columns;
}

int64_t device_column_need(struct cluster *cluster, LIST(struct device_selector) column,
                           const struct spec *spec)
{
    const struct device_needs *needs = device_needs_of(cluster, spec);
    wide sum = 0;
    EACH (c, needs ? needs->claims : NULL) {
        LIST(struct claim_request) requests = needs->claims[c]->requests;
        EACH (r, requests)
            if (selector_of(needs->claims[c], requests[r]) == column[0])
                sum += requests[r]->options[0]->count;
    }
    return (int64_t)wide_min(sum, INT32_MAX);
}

static int64_t count_held(struct cluster *cluster, LIST(struct device_selector) column,
                          const struct device_inventory *inventory, task_id task)
{
    LIST(struct grant) grants = task_grants(cluster, task);
    int64_t count = 0;
    EACH (g, grants) {
        LIST(struct allocated_device) held =
            grants[g]->devices ? grants[g]->devices->devices : NULL;
        EACH (i, grants[g]->claim ? NULL : held) {
            const struct device_slot *slot = device_inventory_find(inventory, held[i]->id);
            count += slot && held[i]->access != ACCESS_ADMIN &&
                     device_may_be_selected(cluster, column, slot->device);
        }
    }
    return count;
}

int64_t device_column_room(struct cluster *cluster, LIST(struct device_selector) column,
                           node_id node, bool only_pinned)
{
    const struct device_inventories *all = must(device_inventories_get(cluster));
    const struct device_inventory *inventory = all->nodes[node].inventory;
    int64_t count = 0;
    if (!inventory)
        return 0;
    EACH_OF (const struct device_slot, slot, inventory->slots, inventory->slot_count)
        count += (only_pinned || !device_slot_is_used(slot)) &&
                 device_may_be_selected(cluster, column, slot->device);
    EACH_TASK_ON (task, cluster, node)
        if (only_pinned && task_at(cluster, task)->traits & TRAIT_PINNED)
            count -= count_held(cluster, column, inventory, task);
    return count;
}
