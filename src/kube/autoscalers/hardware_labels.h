/* The labels that follow from a node's hardware, and which of them a catalogue leaves open. */
#ifndef KUBE_AUTOSCALERS_HARDWARE_LABELS_H
#define KUBE_AUTOSCALERS_HARDWARE_LABELS_H

#include "whatif/questions/catalogue.h"

/* Returns whether a label describes a node's hardware, so that a node of another instance type does
 * not inherit it. */
bool kube_label_is_of_hardware(const char *key);
/* Returns whether a node of the type may have a label that the catalogue does not give it. */
bool kube_instance_may_have_label(const struct instance_type *instance, const char *key);

#endif
