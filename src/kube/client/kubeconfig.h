/* Finds a cluster's API server and the credentials for it, in the same way as kubectl. */
#ifndef KUBE_CLIENT_KUBECONFIG_H
#define KUBE_CLIENT_KUBECONFIG_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* A secret or certificate, given inline or as a file that may be replaced while we run. Either
 * member may be NULL. */
struct text_or_file {
    const char *text, *path;
};

/* A user's "exec" entry: a program that prints an ExecCredential. */
struct exec_plugin {
    const char *api_version, *install_hint;
    VEC(const char *) argv;    /* ends with NULL; empty if there is no plugin */
    VEC(const char *) env;     /* "NAME=value" */
    const struct doc *cluster; /* the cluster's entry, if provideClusterInfo is set */
    bool is_interactive;
};

struct kubeconfig {
    struct arena arena;     /* owns every string in this struct */
    const char *server;     /* a URL with no user and no final slash, safe to log */
    const char *base_url;   /* the same URL, with tls-server-name as its host if that is set */
    const char *connect_to; /* for CURLOPT_CONNECT_TO, if the two URLs differ */
    const char *proxy;      /* NULL to follow the environment, or "" for no proxy */
    const char *namespace;
    bool skips_tls_verify;
    bool is_secure; /* requests are encrypted, or never leave this machine */
    struct text_or_file certificate_authority, certificate, key, token;
    const char *username, *password;
    struct exec_plugin exec;
    VEC(const char *) headers;
};

/* Loads one context. With a NULL `path` it tries the files in $KUBECONFIG, then ~/.kube/config,
 * then the pod's service account. With a NULL `context` it uses the current context. No error
 * message quotes a secret. Free `out` even after an error. */
stow_status kubeconfig_load(struct kubeconfig *out, const char *path, const char *context,
                            stow_error *err);
/* Points a zeroed `config` at a server that no kubeconfig describes. Returns false if `url` is not
 * valid. */
bool kubeconfig_set_server(struct kubeconfig *config, const char *url);
void kubeconfig_free(struct kubeconfig *config);

#endif
