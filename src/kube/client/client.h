/* All that a program needs to talk to one API server. Requests go through channels (channel.h). */
#ifndef KUBE_CLIENT_CLIENT_H
#define KUBE_CLIENT_CLIENT_H

#include "kube/client/credentials.h"

#include <curl/curl.h>

enum body_type {
    BODY_JSON,
    BODY_MERGE_PATCH,
    BODY_STRATEGIC_PATCH,
    BODY_TYPE_COUNT
};

enum {
    STATUS_COUNT = 600
};

struct client {
    struct loop *loop; /* its own, or that of the client that it is beside */
    struct loop own_loop;
    struct kubeconfig config;
    struct credentials credentials;
    uint64_t reply_counts[STATUS_COUNT]; /* by HTTP status; 0 for requests that got none */
    void (*old_sigpipe)(int);
};

/* Arguments as for kubeconfig_load(). Sends nothing. `client` must not move, and is to be closed
 * even after an error. */
stow_status client_open(struct client *client, const char *kubeconfig, const char *context,
                        stow_error *err);
/* For another server, on the loop of `first`. The caller has zeroed `client` and filled in its
 * `config`. Fails if that would send credentials in the clear. */
stow_status client_open_secondary(struct client *client, struct client *first, stow_error *err);
void client_close(struct client *client);

/* Sets all that says where the server is, whom to trust and who we are, but for the headers.
 * Returns a list for the caller to free after `easy`. */
struct curl_slist *client_configure(const struct client *client, CURL *easy);
/* The caller's to free. */
struct curl_slist *client_headers(const struct client *client, enum body_type type);

#endif
