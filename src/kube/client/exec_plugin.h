/* Starts a credential plugin as client-go's exec provider does. */
#ifndef KUBE_CLIENT_EXEC_PLUGIN_H
#define KUBE_CLIENT_EXEC_PLUGIN_H

#include "kube/client/kubeconfig.h"

#include <sys/types.h>

/* Starts the plugin with the descriptor `output` as its standard output. `authority` is PEM, and
 * may be empty. Returns 0, or an errno value. */
int exec_plugin_spawn(const struct exec_plugin *plugin, const struct text *authority, int output,
                      pid_t *out);

#endif
