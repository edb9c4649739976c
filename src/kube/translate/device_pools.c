/* Follows GatherPools() of upstream's dynamic-resource-allocation. Where a feature's gate is off,
 * the API server drops its fields from a proposed slice, and the scheduler passes over a dumped
 * device that depends on them. */
#include "kube/translate/device_pools.h"

#include "base/util/list_map.h"
#include "kube/objects/device_lookups.h"
#include "kube/translate/device_selectors.h"
#include "kube/translate/translate.h"
#include "sched/engine/device_grants.h"

/* The translation of one pool, in progress. */
struct pool_draft {
    struct kube *kube;
    struct atoms *atoms;
    VEC(const struct resource_slice *) slices; /* those of the highest generation */
    VEC(const struct device_taint_rule *) rules;
    VEC(const struct device *) devices;
    VEC(const struct dra_device *) sources;
    struct map counter_names, device_names;
    const char *node;
    bool has_counters, has_shares, has_taints, has_binding_conditions;
    bool is_invalid;
};

static const char *pool_name(struct kube *kube, const char *driver, const char *pool)
{
    return kube_key(kube, driver, pool);
}

int64_t device_amount_of(const struct quantity *quantity)
{
    return (int64_t)wide_min(quantity_millis(quantity), INT64_MAX);
}

bool device_rule_selects(const struct device_taint_rule *rule, const struct device_id *id)
{
    return rule->taint && (!rule->driver || rule->driver == id->driver) &&
           (!rule->pool || rule->pool == id->pool) &&
           (!rule->device || !id->name || rule->device == id->name);
}

/* Until 1.35 a slice has its own counters beside its devices. Since then counters have slices of
 * their own, and serve the whole pool. */
static const char *counter_name(struct pool_draft *d, const struct resource_slice *slice,
                                const struct dra_counters *set, const struct quantity *counter)
{
    return slice->devices && slice->counter_sets && d->slices.count > 1
               ? atom_format(d->atoms, "%s/%s/%s", slice->base.object.key, set->set, counter->name)
               : kube_key(d->kube, set->set, counter->name);
}

static LIST(struct device_amount) shared_counters(struct pool_draft *d)
{
    size_t begin = list_begin(d->atoms);
    EACH_IN (s, &d->slices) {
        LIST(struct dra_counters) sets = d->has_counters ? d->slices.at[s]->counter_sets : NULL;
        EACH (i, sets) {
            EACH (j, sets[i]->counters) {
                const char *name = counter_name(d, d->slices.at[s], sets[i], sets[i]->counters[j]);
                d->is_invalid |= must_slot(&d->counter_names, name)->number++ > 0;
                list_add(d->atoms, ATOM(d->atoms, struct device_amount, name,
                                        device_amount_of(sets[i]->counters[j])));
            }
        }
    }
    return list_end(d->atoms, begin);
}

static LIST(struct device_amount) consumed_counters(struct pool_draft *d,
                                                    const struct resource_slice *slice,
                                                    LIST(struct dra_counters) sets)
{
    size_t begin = list_begin(d->atoms);
    EACH (i, sets) {
        d->is_invalid |= list_find(sets, sets[i]->set) != i;
        EACH (j, sets[i]->counters) {
            const char *name = counter_name(d, slice, sets[i], sets[i]->counters[j]);
            d->is_invalid |= !map_find(&d->counter_names, MAP_KEY(name));
            list_add(d->atoms, ATOM(d->atoms, struct device_amount, name,
                                    device_amount_of(sets[i]->counters[j])));
        }
    }
    return list_end(d->atoms, begin);
}

/* Upstream's roundUpRange() counts steps in whole units. */
static int64_t in_whole_units(const struct quantity *quantity)
{
    return (int64_t)wide_min((quantity_millis(quantity) + 999) / 1000 * 1000, INT64_MAX);
}

static const struct capacity_policy *policy_of(struct atoms *atoms,
                                               const struct dra_capacity *capacity)
{
    if (!capacity->default_request && !capacity->min && !capacity->valid_values)
        return NULL;
    size_t count = list_count(capacity->valid_values);
    int64_t *values = must_array(count, int64_t);
    EACH (i, capacity->valid_values)
        values[i] = device_amount_of(capacity->valid_values[i]);
    struct capacity_policy policy = {
        .valid_values = count ? atom_bytes(atoms, values, count * sizeof *values) : NULL,
        .default_value =
            capacity->default_request ? device_amount_of(capacity->default_request) : -1,
        .min = capacity->step ? in_whole_units(capacity->min) : device_amount_of(capacity->min),
        .max = capacity->max ? device_amount_of(capacity->max) : INT64_MAX,
        .step = in_whole_units(capacity->step),
    };
    free(values);
    return ATOM_OF(atoms, struct capacity_policy, &policy);
}

static LIST(struct device_capacity) capacities_of(struct atoms *atoms,
                                                  const struct dra_device *device)
{
    size_t begin = list_begin(atoms);
    EACH (i, device->capacities) {
        const struct dra_capacity *capacity = device->capacities[i];
        list_add(atoms, ATOM(atoms, struct device_capacity, capacity->name,
                             policy_of(atoms, capacity), device_amount_of(capacity->value)));
    }
    return list_end(atoms, begin);
}

/* An attribute is its own label's value, so two match only in both type and value. */
static label_list attributes_of(struct atoms *atoms, const struct dra_device *device)
{
    size_t begin = list_begin(atoms);
    EACH (i, device->attributes)
        list_add(atoms, label_make(atoms, device->attributes[i]->name, device->attributes[i]));
    return list_end(atoms, begin);
}

static LIST(struct taint) taints_of(struct pool_draft *d, const struct dra_device *device,
                                    const struct device_id *id)
{
    size_t begin = list_begin(d->atoms);
    list_add_all(d->atoms, device->taints);
    EACH_IN (i, &d->rules)
        if (device_rule_selects(d->rules.at[i], id))
            list_add(d->atoms, d->rules.at[i]->taint);
    return list_end(d->atoms, begin);
}

static matcher reach_of(struct kube *kube, const char *node, matcher nodes)
{
    return node ? matcher_of(kube->atoms, require_value(kube->atoms, kube->names.name, node))
                : nodes;
}

static const char *why_unmodelled(struct pool_draft *d, const struct resource_slice *slice,
                                  const struct dra_device *device)
{
    const char *cause = device->unmodelled ? device->unmodelled : slice->base.unmodelled;
    EACH (i, device->capacities)
        if (!cause && device->allows_multiple_allocations &&
            device_amount_of(device->capacities[i]->value) == INT64_MAX)
            cause = "has a capacity that is too large to count";
    return cause
               ? atom_format(d->atoms, "%s %s", kube_describe(d->kube, &slice->base.object), cause)
               : NULL;
}

static void add_device(struct pool_draft *d, const struct resource_slice *slice,
                       const struct dra_device *source)
{
    struct atoms *atoms = d->atoms;
    d->is_invalid |= must_slot(&d->device_names, source->name)->number++ > 0;
    if (!slice->base.object.proposed &&
        ((source->consumes && !d->has_counters) ||
         (source->binding_conditions && !d->has_binding_conditions)))
        return;
    const struct device_id *id =
        ATOM(atoms, struct device_id, slice->driver, slice->pool, source->name);
    bool is_shareable = d->has_shares && source->allows_multiple_allocations;
    struct device device = {
        .id = id,
        .description = ATOM(atoms, struct device_description, slice->driver, source->attributes,
                            source->capacities, why_unmodelled(d, slice, source),
                            .is_shareable = is_shareable),
        .attributes = attributes_of(atoms, source),
        .capacities = capacities_of(atoms, source),
        .counters = d->has_counters ? consumed_counters(d, slice, source->consumes) : NULL,
        .taints = d->has_taints ? taints_of(d, source, id) : NULL,
        .reach = d->node ? NULL : reach_of(d->kube, source->node, source->nodes),
        .is_shareable = is_shareable,
        .is_tried_last = d->has_binding_conditions && source->binding_conditions,
        .binds_to_node =
            !d->node && (source->node || (d->has_binding_conditions && source->binds_to_node)),
    };
    must_push(&d->devices, ATOM_OF(atoms, struct device, &device));
    must_push(&d->sources, source);
}

/* Returns the nodes that reach some slice of the pool. */
static matcher reach_of_pool(struct pool_draft *d)
{
    size_t begin = list_begin(d->atoms);
    bool reaches_all = false;
    EACH_IN (s, &d->slices) {
        const struct resource_slice *slice = d->slices.at[s];
        matcher nodes = reach_of(d->kube, slice->node, slice->nodes);
        reaches_all |= !nodes;
        list_add_all(d->atoms, nodes);
        EACH (i, slice->selects_nodes_by_device ? slice->devices : NULL) {
            nodes = reach_of(d->kube, slice->devices[i]->node, slice->devices[i]->nodes);
            reaches_all |= !nodes;
            list_add_all(d->atoms, nodes);
        }
    }
    matcher any = list_end_distinct(d->atoms, begin);
    return reaches_all ? NULL : any;
}

static void consider_slice(struct pool_draft *d, const struct resource_slice *slice)
{
    if (slice->selects_nodes_by_device && !d->has_counters)
        return;
    if (d->slices.count && slice->generation > d->slices.at[0]->generation)
        d->slices.count = 0;
    if (!d->slices.count || slice->generation == d->slices.at[0]->generation)
        must_push(&d->slices, slice);
}

/* Returns the node that every slice with devices names, or NULL. */
static const char *find_only_node(const struct pool_draft *d)
{
    const struct resource_slice *first = d->slices.at[0];
    EACH_IN (i, &d->slices) {
        const struct resource_slice *slice = d->slices.at[i];
        first = first->devices ? first : slice;
        if (slice->devices && slice->node != first->node)
            return NULL;
    }
    return first->node;
}

/* Before 1.35, the scheduler counts only the slices that reach the node. */
static bool is_complete(const struct pool_draft *d)
{
    const struct resource_slice *first = d->slices.at[0];
    bool has_one_reach = true;
    EACH_IN (i, &d->slices)
        has_one_reach &=
            d->slices.at[i]->node == first->node && d->slices.at[i]->nodes == first->nodes;
    return (int64_t)d->slices.count == first->slice_count &&
           (has_one_reach || kube_is_at_least(d->kube, 35));
}

static const struct placed_pool *finish_pool(struct pool_draft *d, const char *name)
{
    const struct resource_slice *first = d->slices.at[0];
    d->node = find_only_node(d);
    if (kube_gate(d->kube, GATE_DRA_DEVICE_TAINT_RULES))
        EACH_OBJECT (struct device_taint_rule, rule, &d->kube->store, KIND_DEVICE_TAINT_RULE)
            if (device_rule_selects(rule, &(struct device_id){first->driver, first->pool}))
                must_push(&d->rules, rule);
    struct device_pool pool = {name, .counters = shared_counters(d),
                               .reach = d->node ? NULL : reach_of_pool(d)};
    EACH_IN (s, &d->slices)
        EACH (i, d->slices.at[s]->devices)
            add_device(d, d->slices.at[s], d->slices.at[s]->devices[i]);
    /* Since 1.35 the scheduler passes over such a pool, and validates only a complete one. */
    bool skips_bad_pools = kube_is_at_least(d->kube, 35);
    bool is_invalid = d->is_invalid && (is_complete(d) || !skips_bad_pools);
    pool.state = is_invalid ? POOL_INVALID : is_complete(d) ? POOL_COMPLETE : POOL_INCOMPLETE;
    size_t count = pool.state != POOL_COMPLETE && skips_bad_pools ? 0 : d->devices.count;
    pool.devices = count ? atom_array(d->atoms, d->devices.at, count) : NULL;
    return ATOM(d->atoms, struct placed_pool, ATOM_OF(d->atoms, struct device_pool, &pool), d->node,
                count ? atom_array(d->atoms, d->sources.at, count) : NULL);
}

/* Takes the stored slices of that name, and any that are made up. Returns NULL if there are none.
 */
static const struct placed_pool *translate_pool(struct kube *kube, const char *name,
                                                const struct resource_slice *made_up, size_t count)
{
    struct pool_draft d = {
        kube,
        kube->atoms,
        .has_counters = kube_gate(kube, GATE_DRA_PARTITIONABLE_DEVICES),
        .has_shares = kube_gate(kube, GATE_DRA_CONSUMABLE_CAPACITY),
        .has_taints = kube_gate(kube, GATE_DRA_DEVICE_TAINTS),
        .has_binding_conditions = kube_gate(kube, GATE_DRA_BINDING_CONDITIONS),
    };
    LIST(char) keys = map_get(&kube->translate->devices.slices_by_pool, name);
    EACH (i, keys)
        consider_slice(&d, store_get(&kube->store, KIND_RESOURCE_SLICE, keys[i]));
    for (size_t i = 0; i < count; i++)
        consider_slice(&d, &made_up[i]);
    const struct placed_pool *placed = d.slices.count ? finish_pool(&d, name) : NULL;
    vec_free(&d.slices);
    vec_free(&d.rules);
    vec_free(&d.devices);
    vec_free(&d.sources);
    map_free(&d.counter_names);
    map_free(&d.device_names);
    return placed;
}

const struct device_pool *device_pool_make_up(struct kube *kube,
                                              const struct resource_slice *slices, size_t count)
{
    const char *name = pool_name(kube, slices->driver, slices->pool);
    const struct placed_pool *placed = translate_pool(kube, name, slices, count);
    must_have_memory(map_put(&kube->translate->devices.pools, name, placed));
    return placed->pool;
}

static void mark_pools_of_rule(struct kube *kube, const struct device_taint_rule *rule)
{
    struct device_state *state = &kube->translate->devices;
    const struct placed_pool *placed;
    for (size_t cursor = 0; (placed = map_next_pointer(&state->pools, &cursor));) {
        const struct device_id *id = placed->sources ? placed->pool->devices[0]->id : NULL;
        if (id && device_rule_selects(rule, &(struct device_id){id->driver, id->pool}))
            must_slot(&state->stale_pools, placed->pool->name);
    }
}

/* A slice or a claim that was read only in part may hide devices or their users, and a rule with an
 * unknown field may taint any device. */
static void note_unknown(struct kube *kube, const struct device_object *object, bool was_added)
{
    struct map *unknowns = &kube->translate->devices.unknowns;
    if (!object->unmodelled ||
        !(object->object.is_unreadable || object->object.kind == KIND_DEVICE_TAINT_RULE))
        return;
    const char *name = kube_describe(kube, &object->object);
    if (was_added)
        must_have_memory(map_put(unknowns, name, object->unmodelled));
    else
        map_remove(unknowns, MAP_KEY(name));
}

const struct map_slot *device_first_unknown(const struct kube *kube)
{
    const struct map_slot *first = NULL, *slot;
    for (size_t cursor = 0; (slot = map_next(&kube->translate->devices.unknowns, &cursor));)
        if (!first || strcmp(map_key_pointer(slot), map_key_pointer(first)) < 0)
            first = slot;
    return first;
}

void device_pools_note(struct kube *kube, const struct object *object, bool was_added)
{
    struct device_state *state = &kube->translate->devices;
    const struct resource_slice *slice = (const void *)object;
    if (object->kind != KIND_RESOURCE_SLICE && object->kind != KIND_DEVICE_TAINT_RULE &&
        object->kind != KIND_RESOURCE_CLAIM)
        return;
    note_unknown(kube, (const void *)object, was_added);
    if (object->kind == KIND_DEVICE_TAINT_RULE)
        mark_pools_of_rule(kube, (const void *)object);
    if (object->kind != KIND_RESOURCE_SLICE || !slice->driver || !slice->pool)
        return;
    const char *name = pool_name(kube, slice->driver, slice->pool);
    list_map_change(kube->atoms, &state->slices_by_pool, name, object->key, was_added);
    must_slot(&state->stale_pools, name);
}

void device_pools_note_all(struct kube *kube)
{
    struct device_state *state = &kube->translate->devices;
    struct list_map by_pool = {0};
    EACH_OBJECT (struct resource_slice, slice, &kube->store, KIND_RESOURCE_SLICE) {
        note_unknown(kube, &slice->base, true);
        if (!slice->driver || !slice->pool)
            continue;
        const char *name = pool_name(kube, slice->driver, slice->pool);
        list_map_add(&by_pool, name, slice->base.object.key);
        must_slot(&state->stale_pools, name);
    }
    list_map_end(&by_pool, kube->atoms, &state->slices_by_pool);
    EACH_OBJECT (struct device_object, claim, &kube->store, KIND_RESOURCE_CLAIM)
        note_unknown(kube, claim, true);
    EACH_OBJECT (struct device_object, rule, &kube->store, KIND_DEVICE_TAINT_RULE)
        note_unknown(kube, rule, true);
}

static LIST(char) sorted_keys(struct atoms *atoms, const struct map *set)
{
    size_t begin = list_begin(atoms);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(set, &cursor));)
        list_add(atoms, map_key_pointer(slot));
    return list_end_sorted(atoms, begin, text_order);
}

static LIST(struct device_pool) pools_named(struct kube *kube, LIST(char) names)
{
    size_t begin = list_begin(kube->atoms);
    EACH (i, names) {
        const struct placed_pool *placed = map_get(&kube->translate->devices.pools, names[i]);
        list_add(kube->atoms, placed->pool);
    }
    return list_end(kube->atoms, begin);
}

/* Enters a pool in the indexes, or takes it out. `nodes` is a set that receives its node. */
static void place_pool(struct kube *kube, const struct placed_pool *placed, bool adds,
                       struct map *nodes)
{
    struct device_state *state = &kube->translate->devices;
    const char *name = placed->pool->name;
    if (adds)
        must_have_memory(map_put(&state->pools, name, placed));
    else
        map_remove(&state->pools, MAP_KEY(name));
    if (placed->node) {
        list_map_change(kube->atoms, &state->pools_by_node, placed->node, name, adds);
        must_slot(nodes, placed->node);
    } else if (adds) {
        must_slot(&state->shared_pools, name);
    } else {
        map_remove(&state->shared_pools, MAP_KEY(name));
    }
}

LIST(char) device_pools_refresh(struct kube *kube)
{
    struct device_state *state = &kube->translate->devices;
    struct map nodes = {0};
    bool has_shared_change = false;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&state->stale_pools, &cursor));) {
        const struct placed_pool *old = map_get(&state->pools, map_key_pointer(slot));
        const struct placed_pool *fresh = translate_pool(kube, map_key_pointer(slot), NULL, 0);
        if (old == fresh)
            continue;
        if (old)
            place_pool(kube, old, false, &nodes);
        if (fresh)
            place_pool(kube, fresh, true, &nodes);
        has_shared_change |= (old && !old->node) || (fresh && !fresh->node);
    }
    map_free(&state->stale_pools);
    if (has_shared_change)
        must_succeed(cluster_set_shared_pools(
            kube->cluster, pools_named(kube, sorted_keys(kube->atoms, &state->shared_pools))));
    LIST(char) changed = sorted_keys(kube->atoms, &nodes);
    map_free(&nodes);
    return changed;
}

LIST(struct device_pool) device_pools_of_node(struct kube *kube, const char *node)
{
    LIST(char) names = map_get(&kube->translate->devices.pools_by_node, node);
    return names ? pools_named(kube, names) : NULL;
}

const struct placed_pool *device_pool_of(struct kube *kube, const struct device_id *id)
{
    return map_get(&kube->translate->devices.pools, pool_name(kube, id->driver, id->pool));
}

size_t device_pool_find(const struct placed_pool *placed, const struct device_id *id)
{
    size_t position = placed ? list_find(placed->sources, id->name) : 0;
    return placed && position < list_count(placed->sources) ? position : SIZE_MAX;
}

#define MAPS_OF_ATOMS(state)                                                                       \
    {                                                                                              \
        &(state)->slices_by_pool, &(state)->pools, &(state)->pools_by_node,                        \
            &(state)->shared_pools, &(state)->stale_pools, &(state)->unknowns                      \
    }

void device_state_collect(struct kube *kube)
{
    const struct map *const maps[] = MAPS_OF_ATOMS(&kube->translate->devices);
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        const struct map_slot *slot;
        for (size_t cursor = 0; (slot = map_next(maps[i], &cursor));) {
            atom_mark(map_key_pointer(slot));
            atom_mark(slot->constant);
        }
    }
    device_selectors_forget(kube);
}

void device_state_free(struct kube *kube)
{
    struct map *const maps[] = MAPS_OF_ATOMS(&kube->translate->devices);
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    device_selectors_forget(kube);
}
