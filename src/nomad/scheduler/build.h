/* The objects that were read, as the engine's nodes and bound tasks. */
#ifndef NOMAD_SCHEDULER_BUILD_H
#define NOMAD_SCHEDULER_BUILD_H

#include "nomad/objects/nomad.h"

/* Call once, when all is loaded. It fails for a proposal that the servers would refuse. Nodes get
 * their ids in the order of their names, which breaks ties. */
stow_status nomad_build(struct nomad *nomad, stow_error *err);

/* Adds or replaces it in the engine. It fails if there are too many models of device. */
stow_status nomad_put_node(struct nomad *nomad, struct nomad_node *node);

/* Indexes the nodes by what every job asks of them. nomad_build() does this. */
void nomad_index_nodes(struct nomad *nomad);

#endif
