/* What would be destroyed with a node, although a drain of it would succeed. */
#ifndef KUBE_WHATIF_NODE_CONTENTS_H
#define KUBE_WHATIF_NODE_CONTENTS_H

#include "whatif/questions/simulation.h"

/* Implements `find_losses` of struct fleet_ops. */
void kube_find_losses(struct simulation *sim, const char **by_node);

#endif
