/* A profile's `pluginConfig`. */
#ifndef KUBE_CONFIG_PLUGIN_ARGS_H
#define KUBE_CONFIG_PLUGIN_ARGS_H

#include "kube/config/scheduler_config.h"
#include "kube/objects/field.h"
#include "sched/plugins/profiles.h"

/* Applies the arguments in `doc`, a profile, or the defaults where there are none. */
void plugin_args_read(struct reader *r, const struct doc *doc, struct kube_profile *profile,
                      struct profile_table *table);

#endif
