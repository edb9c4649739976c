/* Answers `why` for Nomad: it checks one allocation against every node, with the running
 * allocations in place. */
#ifndef NOMAD_WHATIF_WHY_H
#define NOMAD_WHATIF_WHY_H

#include "nomad/objects/nomad.h"
#include "whatif/answer/view.h"

/* Call this in a trial, after nomad_build(). `name` is a job, a job.group or a job.group[index],
 * with or without its namespace, or an allocation's ID. `namespace` may be NULL for any. The view's
 * failure is a struct alloc_metric, and `judged` receives the allocation. */
stow_status nomad_why(struct nomad *nomad, const char *name, const char *namespace,
                      struct why_view *out, struct nomad_alloc *judged, stow_error *err);

#endif
