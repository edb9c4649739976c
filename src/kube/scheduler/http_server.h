/* Serves probes and metrics over plain HTTP. It runs on the main loop, so an answer shows that the
 * loop is alive. */
#ifndef KUBE_SCHEDULER_HTTP_SERVER_H
#define KUBE_SCHEDULER_HTTP_SERVER_H

#include "base/util/text.h"
#include "kube/client/loop.h"

#define DEFAULT_LISTEN "127.0.0.1:10269"

/* Set `loop`, `on_request` and `context`, and zero the rest. */
struct http_server {
    struct loop *loop;
    int (*on_request)(void *context, const char *path, struct text *body); /* returns the status */
    void *context;

    char address[80]; /* where it listens */
    struct MHD_Daemon *http;
    struct listener listener;
    /* When the HTTP library must run next. */
    double due_at;
    bool had_deadline;
};

/* Starts listening. With a NULL `address` it uses the default, or any free loopback port if that is
 * taken. `server` must stay at the same address. */
stow_status http_server_open(struct http_server *server, const char *address, stow_error *err);
void http_server_close(struct http_server *server);
void http_server_step(struct http_server *server);

#endif
