/* Opens and closes a client, and turns its kubeconfig and credentials into libcurl options. */
#include "kube/client/client.h"

#include <signal.h>
#include <stowplan/stowplan.h>

stow_status client_open(struct client *client, const char *kubeconfig, const char *context,
                        stow_error *err)
{
    *client = (struct client){&client->own_loop, .old_sigpipe = signal(SIGPIPE, SIG_IGN)};
    must_have_memory(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    TRY(loop_open(client->loop, err));
    TRY(kubeconfig_load(&client->config, kubeconfig, context, err));
    return credentials_open(&client->credentials, &client->config, client->loop, err);
}

stow_status client_open_secondary(struct client *client, struct client *primary, stow_error *err)
{
    const struct kubeconfig *config = &client->config;
    if (!config->is_secure && (config->token.text || config->token.path || config->username))
        return error_set(err, STOW_EINVAL,
                         "%s would get the credentials in the clear; use https, or remove them",
                         config->server);
    client->loop = primary->loop;
    return credentials_open(&client->credentials, &client->config, client->loop, err);
}

void client_close(struct client *client)
{
    credentials_close(&client->credentials);
    kubeconfig_free(&client->config);
    if (client->loop != &client->own_loop)
        return;
    loop_close(client->loop);
    curl_global_cleanup();
    (void)signal(SIGPIPE, client->old_sigpipe);
}

static void set_pem(CURL *easy, CURLoption option, const struct text *pem)
{
    struct curl_blob blob = {pem->at, pem->count, CURL_BLOB_COPY};
    if (pem->count)
        must_have_memory(curl_easy_setopt(easy, option, &blob) == CURLE_OK);
}

struct curl_slist *client_configure(const struct client *client, CURL *easy)
{
    const struct kubeconfig *config = &client->config;
    const struct credentials *secrets = &client->credentials;
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "stowplan/" STOW_VERSION);
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L); /* a redirect could leak the credentials */
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, config->skips_tls_verify ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, config->skips_tls_verify ? 0L : 2L);
    if (secrets->certificate_authority.count) { /* it replaces the system's authorities */
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_pem(easy, CURLOPT_CAINFO_BLOB, &secrets->certificate_authority);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, &secrets->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, &secrets->key);
    if (config->username && !secrets->token.count) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, config->username);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, config->password);
    }
    curl_easy_setopt(easy, CURLOPT_PROXY, config->proxy);
    if (config->proxy) /* $NO_PROXY does not override a kubeconfig */
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    struct curl_slist *connect_to =
        config->connect_to ? must(curl_slist_append(NULL, config->connect_to)) : NULL;
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, connect_to);
    return connect_to;
}

struct curl_slist *client_headers(const struct client *client, enum body_type type)
{
    static const char *const types[BODY_TYPE_COUNT] = {
        "Content-Type: application/json",
        "Content-Type: application/merge-patch+json",
        "Content-Type: application/strategic-merge-patch+json",
        "Content-Type: application/apply-patch+yaml",
        "Content-Type: application/vnd.kubernetes.protobuf",
        "Accept: application/vnd.kubernetes.protobuf"};
    struct curl_slist *headers = must(curl_slist_append(NULL, types[type]));
    if (type != BODY_WANTS_PROTOBUF)
        must(curl_slist_append(headers, "Accept: application/json"));
    EACH_IN (i, &client->config.headers)
        must(curl_slist_append(headers, client->config.headers.at[i]));
    if (client->credentials.token.count) {
        struct text line = {0};
        text_add(&line, "Authorization: Bearer %s", client->credentials.token.at);
        must(curl_slist_append(headers, line.at));
        vec_free(&line);
    }
    return headers;
}
