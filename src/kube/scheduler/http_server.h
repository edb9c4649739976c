/* Plain HTTP for probes and metrics. It is served from the loop, so an answer shows that the loop
 * is turning. */
#ifndef KUBE_SCHEDULER_HTTP_SERVER_H
#define KUBE_SCHEDULER_HTTP_SERVER_H

#include "base/util/text.h"
#include "kube/client/loop.h"

#define DEFAULT_LISTEN "127.0.0.1:10269"

/* Set the first three, and zero the rest. */
struct server {
    struct loop *loop;
    int (*on_request)(void *context, const char *path, struct text *body); /* returns the status */
    void *context;

    char address[80]; /* where it listens */
    struct MHD_Daemon *http;
    struct listener listener;
    double due_at;
    bool had_deadline;
};

/* With no `address` it is the default, or any free port on loopback if that is taken. `server` must
 * not move. */
stow_status server_open(struct server *server, const char *address, stow_error *err);
void server_close(struct server *server);
void server_step(struct server *server);

#endif
