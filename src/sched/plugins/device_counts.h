/* Counts devices without allocating them, for explanations and for the choice of new nodes. When
 * memory runs out, these functions invalidate the cache. */
#ifndef SCHED_PLUGINS_DEVICE_COUNTS_H
#define SCHED_PLUGINS_DEVICE_COUNTS_H

#include "sched/plugins/device_claims.h"

/* Returns what a spec asks of device_claims_plugin, or NULL. */
const struct device_needs *device_needs_of(struct cluster *cluster, const struct spec *spec);

/* Returns whether the selectors accept the device, or might. */
bool device_may_be_selected(struct cluster *cluster, LIST(struct device_selector) selectors,
                            const struct device *device);

/* Returns how many more free devices the spec's requests would need on the node, if each request
 * were alone and had no constraint. */
int64_t device_shortfall(struct cluster *cluster, const struct spec *spec, node_id node);

/* Returns an upper bound, of at most `most`, on the tasks of this spec that the node's devices
 * could serve if none were in use. It is 0 if the search proves that they cannot serve one. */
int64_t device_copies_if_unused(struct cluster *cluster, const struct spec *spec, node_id node,
                                int64_t most);

#endif
