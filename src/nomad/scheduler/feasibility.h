/* Nomad's feasibility checks that do not depend on what runs on a node, expressed as the engine's
 * label matchers. */
#ifndef NOMAD_SCHEDULER_FEASIBILITY_H
#define NOMAD_SCHEDULER_FEASIBILITY_H

#include "nomad/scheduler/profile.h"

/* Returns the checks for a group, in Nomad's order. `index` is the allocation's, for per_alloc
 * volumes. */
LIST(struct node_constraint) feasibility_conditions(struct nomad *nomad,
                                                    const struct nomad_group *group, int64_t index);
/* Returns a selector of the nodes for which the constraint holds. */
selector constraint_selector(struct nomad *nomad, const struct nomad_constraint *constraint);
/* Returns a matcher of the same nodes, and also of any node whose attributes the input lacks. */
matcher constraint_matcher(struct nomad *nomad, const struct nomad_constraint *constraint);

/* Returns whether an operand reads attributes or meta, which a list of nodes leaves out. */
bool operand_is_attribute(const char *operand);
/* Returns whether a node is ready, and is in the job's node pool and datacenters. */
bool node_is_candidate(const struct node_traits *traits, const struct nomad_job *job);

#endif
