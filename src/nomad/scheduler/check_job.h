/* What the server refuses in a proposed job because of what the cluster holds. */
#ifndef NOMAD_SCHEDULER_CHECK_JOB_H
#define NOMAD_SCHEDULER_CHECK_JOB_H

#include "nomad/objects/nomad.h"

/* Call once the nodes are added. It also notes the doubts about their namespaces and regions. */
stow_status check_proposals(struct nomad *nomad, stow_error *err);

#endif
