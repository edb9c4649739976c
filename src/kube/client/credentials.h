/* Keeps a client's tokens and certificates fresh. Files are reread every minute, an exec plugin is
 * rerun before its credential expires, and both happen when the server answers 401. If a renewal
 * fails, the error is logged and the old secrets stay in use. */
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
    unsigned generation; /* increases whenever one of the secrets above changes */

    double renewed_at, renew_at;
    unsigned failures;
    stow_error error; /* of the last renewal; the message is empty after a success */

    struct listener listener; /* for the plugin's output */
    struct text plugin_output;
    pid_t plugin_pid; /* 0 unless the plugin is running */
    int plugin_pipe;  /* -1 once the output has been read to its end */
};

/* Loads the secrets, and waits for the exec plugin if there is one. Call credentials_close() even
 * after an error. */
stow_status credentials_open(struct credentials *c, const struct kubeconfig *config,
                             struct loop *loop, stow_error *err);
void credentials_close(struct credentials *c);
/* Starts or continues a renewal if one is due. Call it after each loop_wait(). */
void credentials_step(struct credentials *c);
/* Schedules an early renewal, because the server has answered 401. */
void credentials_note_unauthorized(struct credentials *c);

#endif
