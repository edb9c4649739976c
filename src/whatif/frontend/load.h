/* Detects which orchestrator the input belongs to, and has that frontend load it. */
#ifndef WHATIF_FRONTEND_LOAD_H
#define WHATIF_FRONTEND_LOAD_H

#include "whatif/frontend/frontend.h"

/* Loads the request's cluster and proposals with one of `frontends`. That list ends with NULL, and
 * its first entry is the default, which also reads live clusters. It is an error if the input mixes
 * two orchestrators. `*out` is NULL after a failure. */
stow_status frontend_load(struct frontend **out, const struct frontend_ops *const *frontends,
                          const struct frontend_request *request, stow_error *err);

#endif
