/* An HTTP client for one Kubernetes API server. Everything here runs on one thread.
 *
 *   client.h            the server's address, its credentials and the event loop, together
 *   channel.h           concurrent requests and their replies
 *   loop.h              the event loop, which waits for sockets and deadlines
 *   kubeconfig.h        the settings of one kubeconfig context, or of the pod's service account
 *   kubeconfig_files.h  finds and merges the kubeconfig files
 *   credentials.h       keeps tokens and certificates fresh
 *   exec_plugin.h       starts an exec credential plugin */
#ifndef KUBE_CLIENT_CLIENT_H
#define KUBE_CLIENT_CLIENT_H

#include "kube/client/credentials.h"

#include <curl/curl.h>

/* The Content-Type of a request. */
enum body_type {
    BODY_JSON,
    BODY_MERGE_PATCH,
    BODY_STRATEGIC_PATCH,
    BODY_APPLY_PATCH,
    BODY_PROTOBUF,
    BODY_WANTS_PROTOBUF, /* the request has no body, and the reply is to be in protobuf */
    BODY_TYPE_COUNT
};

enum {
    STATUS_COUNT = 600
};

struct client {
    struct loop *loop; /* `own_loop`, or the primary client's loop */
    struct loop own_loop;
    struct kubeconfig config;
    struct credentials credentials;
    uint64_t reply_counts[STATUS_COUNT]; /* by HTTP status; index 0 counts those with no reply */
    void (*old_sigpipe)(int);
};

/* Loads the kubeconfig, as kubeconfig_load() does, and the credentials. It sends no request.
 * `client` must stay at the same address, and must be closed even after an error. */
stow_status client_open(struct client *client, const char *kubeconfig, const char *context,
                        stow_error *err);
/* Opens a client for another server, such as Prometheus, on the loop of `primary`. The caller has
 * zeroed `client` and filled in its `config`. Fails if credentials would be sent unencrypted. */
stow_status client_open_secondary(struct client *client, struct client *primary, stow_error *err);
void client_close(struct client *client);

/* Sets a libcurl handle's options for TLS, the proxy and authentication, but not its headers.
 * Returns a list that the caller frees after `easy`. */
struct curl_slist *client_configure(const struct client *client, CURL *easy);
/* Returns the headers for a request. The caller frees the list. */
struct curl_slist *client_headers(const struct client *client, enum body_type type);

#endif
