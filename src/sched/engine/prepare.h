/* Making a shape by running its profile's rules. */
#ifndef SCHED_ENGINE_PREPARE_H
#define SCHED_ENGINE_PREPARE_H

#include "sched/engine/shape.h"

stow_status prepare_shape(struct cluster *cluster, const struct group *group,
                          LIST(struct term) terms, struct shape **out);

#endif
