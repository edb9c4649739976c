/* Turns CEL expressions into the engine's device selectors, and judges devices for the engine. */
#ifndef KUBE_TRANSLATE_DEVICE_SELECTORS_H
#define KUBE_TRANSLATE_DEVICE_SELECTORS_H

#include "kube/objects/device_objects.h"
#include "kube/objects/kube.h"
#include "sched/engine/device_model.h"

/* All that a selector can see of a device: the `description` of a struct device. An atom. */
struct device_description {
    const char *driver;
    LIST(struct dra_attribute) attributes;
    LIST(struct dra_capacity) capacities;
    const char *unmodelled;  /* why no request for the device can be judged, or NULL */
    const struct card *card; /* set for a shared GPU, which no claim can have; see card_pools.h */
    int64_t is_shareable;
};
ATOM_LAYOUT(struct device_description, LINKS(driver, attributes, capacities, unmodelled, card),
            NUMBERS(is_shareable));

/* The selector's `operand` is the expression. */
const struct device_selector *device_selector_of(struct kube *kube, const char *expression);
/* Returns the selector that ends every request's list. It has no operand, and accepts each device
 * that stowplan can model. A device that it cannot model is thus in doubt only if it is wanted. */
const struct device_selector *device_selector_of_modelled(struct kube *kube);

/* Returns why the selector's verdict on a device is SELECTOR_ERROR or SELECTOR_UNKNOWN. */
const char *device_selector_explain(const struct device_selector *test,
                                    const struct device_description *device);
/* Returns why the selector could not be evaluated for some device so far, or NULL. */
const char *device_selector_why_unsupported(const struct device_selector *test);

/* Frees the compiled expressions. They are compiled again when they are needed. */
void device_selectors_forget(struct kube *kube);

#endif
