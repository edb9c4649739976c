/* Validates proposed jobs against the cluster's state, as the server would. */
#ifndef NOMAD_SCHEDULER_CHECK_JOB_H
#define NOMAD_SCHEDULER_CHECK_JOB_H

#include "nomad/objects/nomad.h"

/* Fails if the server would reject a proposal, and records doubts about namespaces and regions.
 * Call it after the nodes are added. */
stow_status check_proposals(struct nomad *nomad, stow_error *err);

#endif
