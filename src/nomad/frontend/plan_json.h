/* Nomad's own keys in the JSON of a plan. Each function is an entry of struct frontend_ops. */
#ifndef NOMAD_FRONTEND_PLAN_JSON_H
#define NOMAD_FRONTEND_PLAN_JSON_H

#include "whatif/frontend/frontend.h"

/* Writes the IDs of an allocation and of its node. `source` is a struct nomad_alloc. */
void nomad_write_alloc(const struct frontend *frontend, const void *source, json_writer *json);
/* Writes a struct alloc_metric under the names of Nomad's AllocationMetric. */
void nomad_write_metric(const void *failure, json_writer *json);

#endif
