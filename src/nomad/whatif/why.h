/* Why does this allocation fit, or not, on each node? It is judged against those that run. */
#ifndef NOMAD_WHATIF_WHY_H
#define NOMAD_WHATIF_WHY_H

#include "nomad/objects/nomad.h"
#include "whatif/answer/view.h"

/* Call it in a trial, after nomad_build(). `name` is a job, a job.group or a job.group[index], with
 * or without its namespace, or the ID of an allocation. `namespace` may be NULL for any. The view's
 * failure is a shortfall. */
stow_status nomad_why(struct nomad *nomad, const char *name, const char *namespace,
                      struct why_view *out, struct nomad_alloc *judged, stow_error *err);

#endif
