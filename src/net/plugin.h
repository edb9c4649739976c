/* Starts a credential plugin as client-go's exec provider does. */
#ifndef NET_PLUGIN_H
#define NET_PLUGIN_H

#include "net/kubeconfig.h"

#include <sys/types.h>

/* It prints to `output`. `authority` is PEM, and may be empty. Returns 0, or a value of errno. */
int plugin_spawn(const struct plugin *plugin, const struct text *authority, int output, pid_t *out);

#endif
