/* From a job and its allocations to what must stop, change and be placed. */
#ifndef NOMAD_RECONCILE_H
#define NOMAD_RECONCILE_H

#include "nomad/plan.h"

/* Stops and updates at once, and writes the rest on the roster's agenda. A job that is not proposed
 * only gets what it lacks. */
void nomad_reconcile(struct nomad_plan *plan, struct roster *roster);

/* Whether it runs or is about to, and is meant to go on. */
static inline bool alloc_is_live(const struct nomad_alloc *alloc)
{
    return alloc->fate <= FATE_UPDATED && alloc->status == CLIENT_ACTIVE && !alloc->is_leaving;
}

#endif
