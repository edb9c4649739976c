/* Where a cluster's API server is and how to prove who we are, as kubectl would find them. */
#ifndef KUBE_CLIENT_KUBECONFIG_H
#define KUBE_CLIENT_KUBECONFIG_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* Given in place, or in a file that may be replaced while we run. Either or both may be NULL. */
struct text_or_file {
    const char *text, *path;
};

/* A program that prints an ExecCredential. Its lists end with NULL. */
struct exec_plugin {
    const char *api_version, *install_hint;
    VEC(const char *) argv;    /* the command and its arguments; empty if there is no plugin */
    VEC(const char *) env;     /* "NAME=value" */
    const struct doc *cluster; /* its entry in the kubeconfig, if the plugin is to see that */
    bool is_interactive;
};

struct kubeconfig {
    struct arena arena;     /* holds every text here */
    const char *server;     /* a URL with no user and no final slash: fit for a log */
    const char *base_url;   /* the same, with the name to expect on the server's certificate */
    const char *connect_to; /* if those differ, for CURLOPT_CONNECT_TO */
    const char *proxy;      /* NULL: as the environment says; "": none */
    const char *namespace;
    bool skips_tls_verify;
    bool is_secure; /* requests are encrypted, or never leave this machine */
    struct text_or_file certificate_authority, certificate, key, token;
    const char *username, *password;
    struct exec_plugin exec;
    VEC(const char *) headers;
};

/* With no `path`: the files in $KUBECONFIG, or ~/.kube/config, or the pod's service account. With
 * no `context`, the current one. No error quotes a secret. Free `out` even after one. */
stow_status kubeconfig_load(struct kubeconfig *out, const char *path, const char *context,
                            stow_error *err);
/* For a server that no kubeconfig describes. `config` is all zeros. False if it is no URL. */
bool kubeconfig_set_server(struct kubeconfig *config, const char *url);
void kubeconfig_free(struct kubeconfig *config);

#endif
