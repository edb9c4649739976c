/* Translates ResourceSlices, with the DeviceTaintRules that apply to them, into the engine's pools.
 *
 * A change costs only the pools that it touches. Report each object that enters or leaves the store
 * with device_pools_note(), then call device_pools_refresh(), and put the nodes that it returns. */
#ifndef KUBE_TRANSLATE_DEVICE_POOLS_H
#define KUBE_TRANSLATE_DEVICE_POOLS_H

#include "kube/objects/device_objects.h"
#include "kube/objects/kube.h"
#include "sched/engine/device_model.h"

/* The `id` of a struct device. An atom. */
struct device_id {
    const char *driver, *pool, *name;
};
ATOM_LAYOUT(struct device_id, LINKS(driver, pool, name));

/* A translated pool. An atom. */
struct placed_pool {
    const struct device_pool *pool;  /* its `name` is "driver/pool" */
    const char *node;                /* the only node that reaches it, or NULL if it is shared */
    LIST(struct dra_device) sources; /* what each of the pool's devices was made from */
};
ATOM_LAYOUT(struct placed_pool, LINKS(pool, node, sources));

/* Takes an object of any kind. */
void device_pools_note(struct kube *kube, const struct object *object, bool was_added);
/* Notes every object in the store, at first or after the cluster's version has changed. */
void device_pools_note_all(struct kube *kube);
/* Translates the pools that have changed, and gives the engine the shared ones. Returns the names
 * of the nodes whose own pools have changed. Such a node need not exist. */
LIST(char) device_pools_refresh(struct kube *kube);

/* Returns the pools that only the node of this name reaches. */
LIST(struct device_pool) device_pools_of_node(struct kube *kube, const char *node);
/* Translates the slices of one pool that are not in the store, for a made-up node. They need a name
 * that no other pool has. device_pool_of() then finds the pool, but no node gets it by itself. */
const struct device_pool *device_pool_make_up(struct kube *kube,
                                              const struct resource_slice *slices, size_t count);
/* Returns NULL if the device's pool has no slices. */
const struct placed_pool *device_pool_of(struct kube *kube, const struct device_id *id);
/* Returns the position of a device in a pool, which may be NULL, or else SIZE_MAX. */
size_t device_pool_find(const struct placed_pool *placed, const struct device_id *id);

bool device_rule_selects(const struct device_taint_rule *rule, const struct device_id *id);
/* Converts to the engine's unit for capacities and counters, which is a thousandth. */
int64_t device_amount_of(const struct quantity *quantity);

/* These serve kube_mark_atoms() and kube_free(). */
void device_state_collect(struct kube *kube);
void device_state_free(struct kube *kube);

/* Returns the first by name of the `unknowns` of device_state.h, or NULL. */
const struct map_slot *device_first_unknown(const struct kube *kube);

#endif
