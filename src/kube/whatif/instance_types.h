/* Turns an instance type from a catalogue into a type of node, as Karpenter's provider for AWS
 * does with its default settings. */
#ifndef KUBE_WHATIF_INSTANCE_TYPES_H
#define KUBE_WHATIF_INSTANCE_TYPES_H

#include "whatif/questions/catalogue.h"

/* Implements `type_of_instance` of struct new_node_ops. */
struct node_type kube_type_of_instance(struct simulation *sim, const struct instance_type *instance,
                                       node_id like);

#endif
