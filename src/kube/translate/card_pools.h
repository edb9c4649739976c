/* Puts a node's shared cards into the engine, as a pool of shareable devices. Each has the
 * capacities below, and its description points to its struct card. */
#ifndef KUBE_TRANSLATE_CARD_POOLS_H
#define KUBE_TRANSLATE_CARD_POOLS_H

#include "kube/objects/cards.h"
#include "kube/translate/amounts.h"
#include "kube/translate/device_selectors.h"
#include "sched/plugins/device_claims.h"

#define CARD_SLOTS "slots"
#define CARD_MEMORY "memory" /* in MiB */
#define CARD_CORES "cores"
#define CARD_NUMA "numa" /* an attribute */

/* In a cluster with HAMi, the nodes with GPUs that it does not manage have this private resource.
 */
#define RESOURCE_PLAIN_GPUS "plain GPUs"

/* The private resource by which `pack` sees cards; see `claimed` in sched/plugins/devices.h. */
#define RESOURCE_CARD_MILLI "thousandths of cards"

/* Returns a list of the node's one pool of cards, or NULL. A node that is a copy of another gets
 * cards with other names. It may also append to `capacity`. */
LIST(struct device_pool) card_pools_of(struct kube *kube, const struct kube_node *node,
                                       bool is_copy, struct amount_list *capacity);
/* Returns the cards of a node of the engine, or NULL. */
LIST(struct device) cards_on(const struct cluster *cluster, node_id node);
/* Returns the `id` of the device that a card has become. */
const void *card_id(struct atoms *atoms, enum card_system system, const char *name);
const char *card_system_name(enum card_system system);

/* Returns NULL if the device is no card. */
static inline const struct card *card_of_device(const struct device *device)
{
    return ((const struct device_description *)device->description)->card;
}

#endif
