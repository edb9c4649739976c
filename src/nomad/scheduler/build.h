/* Builds the engine's cluster from the objects that were read. */
#ifndef NOMAD_SCHEDULER_BUILD_H
#define NOMAD_SCHEDULER_BUILD_H

#include "nomad/objects/nomad.h"

/* Adds the nodes and binds the running allocations. Call it once, after everything is loaded. It
 * fails if the servers would reject a proposal. Nodes get their ids in the order of their names,
 * and the lowest id wins a tie. */
stow_status nomad_build(struct nomad *nomad, stow_error *err);

/* Adds a node to the engine, or replaces it. Fails if there are too many device models. */
stow_status nomad_put_node(struct nomad *nomad, struct nomad_node *node);

/* Indexes the nodes by the two labels that every job reads. nomad_build() calls this. */
void nomad_index_nodes(struct nomad *nomad);

#endif
