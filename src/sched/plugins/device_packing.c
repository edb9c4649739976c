/* Keeps devices, and groups of devices, whole.
 *
 * A grouping divides a node's devices by the counters that they draw on, like the partitions of
 * each GPU, or by an attribute that some of them share, like a NUMA node or an NVLink clique. A
 * request tries first the group with the fewest unused devices that still has enough. */
#include "base/core/error.h"
#include "sched/plugins/device_search.h"

enum {
    MAX_GROUPINGS = 4,
    MAX_GROUPED_DEVICES = 512, /* finding the groupings is quadratic */
    PARTS = 1000,              /* of a device */
};

/* Breaking up unused devices costs this much for each unit by which it lowers the sum of the
 * squares of the groups' sizes. The node counts as a group. */
static const double group_cost = 100;

/* A group is numbered after its first device. The groupings with the fewest groups come first. */
struct device_groups {
    uint32_t count;
    struct grouping {
        uint16_t *group_of;
        uint32_t group_count;
    } groupings[MAX_GROUPINGS];
};

/* Without an attribute, devices are in one group if they draw on a counter in common. */
static bool are_grouped(const struct device_slot *a, const struct device_slot *b,
                        const char *attribute)
{
    if (attribute)
        return labels_value(a->device->attributes, attribute) ==
               labels_value(b->device->attributes, attribute);
    EACH (i, a->device->counters)
        EACH (j, b->device->counters)
            if (a->counters[i].supply == b->counters[j].supply)
                return true;
    return false;
}

static uint32_t divide(const struct device_inventory *inventory, const char *attribute,
                       uint16_t *group_of)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < inventory->slot_count; i++) {
        uint32_t first = 0;
        while (first < i &&
               ((attribute && group_of[first] != first) ||
                !are_grouped(&inventory->slots[first], &inventory->slots[i], attribute)))
            first++;
        group_of[i] = first < i ? group_of[first] : (uint16_t)i;
        count += first == i;
    }
    return count;
}

/* Returns false when memory runs out. */
static bool add_grouping(struct arena *arena, const struct device_inventory *inventory,
                         const char *attribute, struct device_groups *groups)
{
    uint16_t group_of[MAX_GROUPED_DEVICES];
    size_t bytes = inventory->slot_count * sizeof *group_of;
    uint32_t count = divide(inventory, attribute, group_of);
    if (count < 2 || count == inventory->slot_count || groups->count == MAX_GROUPINGS)
        return true;
    EACH_OF (const struct grouping, other, groups->groupings, groups->count)
        if (memcmp(other->group_of, group_of, bytes) == 0)
            return true;
    uint16_t *kept = arena_take(arena, bytes);
    if (!kept)
        return false;
    uint32_t at = groups->count++;
    for (; at && groups->groupings[at - 1].group_count > count; at--)
        groups->groupings[at] = groups->groupings[at - 1];
    groups->groupings[at] = (struct grouping){memcpy(kept, group_of, bytes), count};
    return true;
}

/* Returns NULL if the node has no devices, or memory runs out. The attributes are those of the
 * first device of each pool. */
static const struct device_groups *groups_of(struct device_search *s)
{
    struct cache *cache = &s->cluster->cache;
    struct device_inventory *inventory = cache->devices->nodes[s->node].inventory;
    if (!inventory || inventory->groups)
        return inventory ? inventory->groups : NULL;
    struct device_groups *groups = arena_array(&cache->arena, 1, sizeof *groups);
    uint32_t count = inventory->slot_count <= MAX_GROUPED_DEVICES ? inventory->slot_count : 0;
    bool ok = groups && (!count || add_grouping(&cache->arena, inventory, NULL, groups));
    EACH_OF (const struct device_slot, slot, inventory->slots, count)
        if (slot == inventory->slots || slot[-1].pool != slot->pool)
            EACH (i, slot->device->attributes)
                ok = ok && add_grouping(&cache->arena, inventory, slot->device->attributes[i]->key,
                                        groups);
    cache->is_invalid |= !ok;
    return inventory->groups = ok ? groups : NULL;
}

/* Returns a device's group. Devices of shared pools are all in one, after the node's. */
static uint32_t group_of(const struct device_search *s, const struct grouping *grouping,
                         uint32_t device)
{
    const struct device_inventory *own = s->cluster->cache.devices->nodes[s->node].inventory;
    return s->devices[device].is_in_shared_pool
               ? own->slot_count
               : grouping->group_of[s->devices[device].slot - own->slots];
}

/* Returns the parts of a candidate that are free, as a mean over its capacities. */
static uint32_t free_parts(const struct device_search *s, const struct candidate *candidate)
{
    double sum = 0;
    EACH_OF (const struct draw, draw, candidate->draws, candidate->share_count) {
        const struct device_supply *supply = &s->supplies[draw->supply];
        sum += supply->total ? wide_to_double(supply->free) / (double)supply->total : 1;
    }
    return candidate->share_count ? (uint32_t)(PARTS * sum / candidate->share_count) : PARTS;
}

struct ranked_candidate {
    uint32_t keys[3 + 2 * MAX_GROUPINGS];
    struct candidate candidate;
};

static int by_keys(const void *a, const void *b)
{
    const struct ranked_candidate *x = a, *y = b;
    for (size_t i = 0; i < COUNT_OF(x->keys); i++)
        if (x->keys[i] != y->keys[i])
            return ORDER(x->keys[i], y->keys[i]);
    return ORDER(x->candidate.device, y->candidate.device);
}

/* Groups that have enough candidates come first, the smallest first. Then come the largest. */
static bool rank_by_groups(struct device_search *s, const struct search_option *option,
                           struct ranked_candidate *ranked)
{
    const struct device_groups *groups = groups_of(s);
    for (uint32_t g = 0; groups && g < groups->count; g++) {
        const struct grouping *grouping = &groups->groupings[g];
        uint32_t *sizes = search_array(s, s->device_count + 1, sizeof *sizes);
        if (!sizes)
            return false;
        EACH_OF (const struct candidate, c, option->candidates, option->candidate_count)
            sizes[group_of(s, grouping, c->device)] += candidate_has_room(s, c);
        EACH_OF (struct ranked_candidate, r, ranked, option->candidate_count) {
            uint32_t group = group_of(s, grouping, r->candidate.device), size = sizes[group];
            r->keys[3 + 2 * g] = size >= option->wanted ? size : UINT32_MAX - size;
            r->keys[4 + 2 * g] = group;
        }
    }
    return true;
}

static bool order_option(struct device_search *s, struct search_option *option,
                         enum device_order order)
{
    struct ranked_candidate *ranked = search_array(s, option->candidate_count, sizeof *ranked);
    if (!ranked)
        return false;
    for (uint32_t i = 0; i < option->candidate_count; i++) {
        const struct candidate *candidate = &option->candidates[i];
        const struct search_device *device = &s->devices[candidate->device];
        uint32_t parts = free_parts(s, candidate);
        ranked[i] = (struct ranked_candidate){
            {device->slot->device->is_tried_last != 0, device->is_in_shared_pool,
             order == DEVICES_FULLEST_FIRST ? parts : PARTS - parts},
            *candidate};
    }
    if (order == DEVICES_FULLEST_FIRST && !rank_by_groups(s, option, ranked))
        return false;
    qsort(ranked, option->candidate_count, sizeof *ranked, by_keys);
    for (uint32_t i = 0; i < option->candidate_count; i++)
        option->candidates[i] = ranked[i].candidate;
    return true;
}

/* Whether a search stops depends on the order, so one that may stop keeps the listed order. */
bool device_search_order(struct device_search *s, enum device_order order)
{
    EACH_OF (const struct search_request, request, s->requests, s->request_count)
        order = request->may_stop ? DEVICES_AS_LISTED : order;
    EACH_OF (struct search_request, request, s->requests, order ? s->request_count : 0)
        EACH_OF (struct search_option, option, request->options, request->option_count)
            if (option->candidate_count > 1 && option->def->count != ALL_DEVICES &&
                !order_option(s, option, order))
                return false;
    return true;
}

/* The devices of a group that nothing uses, before and after a solution. */
struct unused_devices {
    double before, after;
};

/* Returns how much of a device is unused. A partition counts as the smallest part that it takes of
 * a counter, and as used once it no longer fits. */
static struct unused_devices unused_part(const struct device_search *s, uint32_t index)
{
    const struct search_device *device = &s->devices[index];
    const struct device_slot *slot = device->slot;
    const struct device_inventory *own = s->cluster->cache.devices->nodes[s->node].inventory;
    if (device->is_in_shared_pool || device_slot_is_used(slot))
        return (struct unused_devices){0};
    struct unused_devices unused = {1, !device->picks};
    EACH_OF (const struct counter_draw, draw, slot->counters, list_count(slot->device->counters)) {
        const struct device_supply *supply = &own->supplies[draw->supply];
        double part = supply->total ? (double)draw->amount / (double)supply->total : 1;
        unused.before = supply->free < draw->amount ? 0
                        : part < unused.before      ? part
                                                    : unused.before;
        unused.after = s->supplies[draw->supply].free < draw->amount ? 0 : unused.after;
    }
    unused.after = unused.after > 0 ? unused.before : 0;
    return unused;
}

static double squares_lost(struct unused_devices unused)
{
    return unused.before * unused.before - unused.after * unused.after;
}

double device_search_breakage(struct device_search *s)
{
    const struct device_groups *groups = groups_of(s);
    size_t count = groups ? groups->count : 0, row = s->device_count + 1;
    struct unused_devices node = {0}, *of_group = search_array(s, count * row, sizeof *of_group);
    if (!of_group)
        return 0;
    for (uint32_t i = 0; i < s->device_count; i++) {
        struct unused_devices own = unused_part(s, i);
        node.before += own.before;
        node.after += own.after;
        for (size_t g = 0; g < count; g++) {
            struct unused_devices *sum = &of_group[g * row + group_of(s, &groups->groupings[g], i)];
            sum->before += own.before;
            sum->after += own.after;
        }
    }
    double lost = 0, left_over = 0;
    EACH_OF (const struct unused_devices, group, of_group, count * row)
        lost += squares_lost(*group);
    lost = squares_lost(node) + (count ? lost / (double)count : squares_lost(node));
    EACH_OF (const struct device_pick, pick, s->picks, s->pick_count)
        left_over += pick->candidate->share_count ? free_parts(s, pick->candidate) : 0;
    return PARTS * (node.before - node.after) + group_cost * lost + left_over;
}
