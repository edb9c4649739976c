/* The secrets in use, kept fresh: files are read again every minute, a plugin is run again before
 * its answer expires, and both happen when the server says 401. A renewal that fails is logged, and
 * the old secrets stay. */
#ifndef KUBE_CLIENT_CREDENTIALS_H
#define KUBE_CLIENT_CREDENTIALS_H

#include "kube/client/kubeconfig.h"
#include "kube/client/loop.h"

#include <sys/types.h>

struct credentials {
    const struct kubeconfig *config;
    struct loop *loop;
    struct text certificate_authority, certificate, key; /* PEM; each may be empty */
    struct text token;
    unsigned generation; /* grows when any of those changes */

    double renewed_at, renew_at;
    unsigned failures;
    stow_error error; /* of the last renewal; its message is empty if there was none */

    struct listener listener; /* for the plugin's output */
    struct text plugin_output;
    pid_t plugin_pid; /* 0 unless it is running */
    int plugin_pipe;  /* -1 once it has been read to its end */
};

/* Returns once there are secrets, or an error. Call credentials_close() in either case. */
stow_status credentials_open(struct credentials *c, const struct kubeconfig *config,
                             struct loop *loop, stow_error *err);
void credentials_close(struct credentials *c);
void credentials_step(struct credentials *c);
void credentials_note_unauthorized(struct credentials *c);

#endif
