/* Reads a profile's `pluginConfig`: the arguments of each plugin. */
#ifndef KUBE_CONFIG_PLUGIN_ARGS_H
#define KUBE_CONFIG_PLUGIN_ARGS_H

#include "kube/config/scheduler_config.h"
#include "kube/objects/field.h"
#include "sched/plugins/profiles.h"

/* Applies the arguments in `doc`, which is a profile or NULL. Plugins without arguments get the
 * defaults. */
void plugin_args_read(struct reader *r, const struct doc *doc, struct kube_profile *profile,
                      struct profile_table *table);

#endif
