/* What a group asks of a node, whatever runs there, as matchers of the engine's. */
#ifndef NOMAD_SCHEDULER_CONDITIONS_H
#define NOMAD_SCHEDULER_CONDITIONS_H

#include "nomad/scheduler/profile.h"

/* In Nomad's order. `index` is the allocation's. */
LIST(struct condition) conditions_of_group(struct nomad *nomad, const struct nomad_group *group,
                                           int64_t index);
/* The nodes of which a criterion holds. */
selector conditions_selector(struct nomad *nomad, const struct criterion *criterion);
/* The same, and any node that lacks the attributes to tell. */
matcher conditions_matcher(struct nomad *nomad, const struct criterion *criterion);

/* Whether the side of a criterion reads what a list of nodes leaves out. */
bool side_is_attribute(const char *side);
/* Whether it is ready, and in the job's pool and datacenters. */
bool kind_serves(const struct host_kind *kind, const struct nomad_job *job);

#endif
