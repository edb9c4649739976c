/* What a group asks of a node, whatever runs there, as matchers of the engine's. */
#ifndef NOMAD_SCHEDULER_FEASIBILITY_H
#define NOMAD_SCHEDULER_FEASIBILITY_H

#include "nomad/scheduler/profile.h"

/* In Nomad's order. `index` is the allocation's. */
LIST(struct node_constraint) feasibility_conditions(struct nomad *nomad,
                                                    const struct nomad_group *group, int64_t index);
/* The nodes of which a criterion holds. */
selector constraint_selector(struct nomad *nomad, const struct nomad_constraint *constraint);
/* The same, and any node that lacks the attributes to tell. */
matcher constraint_matcher(struct nomad *nomad, const struct nomad_constraint *constraint);

/* Whether the side of a criterion reads what a list of nodes leaves out. */
bool side_is_attribute(const char *side);
/* Whether it is ready, and in the job's pool and datacenters. */
bool node_is_candidate(const struct node_traits *kind, const struct nomad_job *job);

#endif
