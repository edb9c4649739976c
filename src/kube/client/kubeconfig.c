/* Reads the cluster and user entries of a kubeconfig context, following client-go's rules. */
#include "kube/client/kubeconfig.h"

#include "kube/client/kubeconfig_files.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <openssl/evp.h>
#include <strings.h>
#include <unistd.h>

#define SERVICE_ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"

static stow_status fail_at(struct kubeconfig_entry entry, const char *key, const char *cause,
                           stow_error *err)
{
    const struct doc *at = doc_get(entry.doc, key) ? doc_get(entry.doc, key) : entry.doc;
    return error_set(err, STOW_EINVAL, "%s:%u: %s %s", entry.file, at ? at->line : 1, key, cause);
}

static bool is_set(const struct doc *map, const char *key)
{
    const struct doc *value = doc_get(map, key);
    return value && value->type == DOC_BOOL && doc_is_true(value);
}

/* Resolves a relative path against the directory of the kubeconfig file that contains it. */
static const char *resolve_path(struct kubeconfig *config, struct kubeconfig_entry entry,
                                const char *path)
{
    const char *slash = strrchr(entry.file, '/');
    if (!path || *path == '/' || !slash)
        return path;
    return arena_format(&config->arena, "%.*s/%s", (int)(slash - entry.file), entry.file, path);
}

/* Reads the base64 value of "KEY-data", or else the file name in "KEY". */
static stow_status read_text_or_file(struct kubeconfig *config, struct kubeconfig_entry entry,
                                     const char *key, struct text_or_file *out, stow_error *err)
{
    const char *data_key = arena_format(&config->arena, "%s-data", key);
    const unsigned char *encoded = (const void *)doc_text(entry.doc, data_key);
    if (!encoded) {
        out->path = resolve_path(config, entry, doc_text(entry.doc, key));
        return STOW_OK;
    }
    int length = (int)strlen((const char *)encoded), decoded;
    unsigned char *text = must(arena_array(&config->arena, (size_t)length + 1, 1));
    EVP_ENCODE_CTX *decoder = must(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(decoder);
    bool ok = EVP_DecodeUpdate(decoder, text, &decoded, encoded, length) >= 0 &&
              EVP_DecodeFinal(decoder, text + decoded, &decoded) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    out->text = (const char *)text;
    return ok ? STOW_OK : fail_at(entry, data_key, "is not base64", err);
}

static char *url_part(struct kubeconfig *config, CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = arena_format(&config->arena, "%s", text ? text : "");
    curl_free(text);
    if (part == CURLUPART_URL && text_ends(copy, "/"))
        copy[strlen(copy) - 1] = '\0';
    return copy;
}

/* Returns whether the host is this machine. libcurl has already normalised an IP address, and it
 * never looks "localhost" up in DNS. */
static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || text_is(host, "[::1]");
}

static bool set_server(struct kubeconfig *config, const char *server, const char *tls_name)
{
    CURLU *url = must(curl_url());
    bool ok = server &&
              curl_url_set(url, CURLUPART_URL, server, CURLU_DEFAULT_SCHEME) == CURLUE_OK &&
              text_is_one_of(url_part(config, url, CURLUPART_SCHEME), "http https");
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    const char *host = url_part(config, url, CURLUPART_HOST),
               *port = url_part(config, url, CURLUPART_PORT);
    config->server = config->base_url = url_part(config, url, CURLUPART_URL);
    if (!config->proxy && is_loopback(host))
        config->proxy = "";
    config->is_secure =
        text_begins(config->server, "https:") || (is_loopback(host) && text_is(config->proxy, ""));
    if (ok && tls_name) {
        ok = curl_url_set(url, CURLUPART_HOST, tls_name, 0) == CURLUE_OK;
        config->base_url = url_part(config, url, CURLUPART_URL);
        config->connect_to = arena_format(&config->arena, "::%s:%s", host, port);
        must_push(&config->headers, arena_format(&config->arena, "Host: %s:%s", host, port));
    }
    curl_url_cleanup(url);
    return ok;
}

static stow_status read_cluster(struct kubeconfig *config, struct kubeconfig_entry cluster,
                                stow_error *err)
{
    config->proxy = doc_text(cluster.doc, "proxy-url");
    if (text_begins(config->proxy, "socks5:")) /* in Go, the proxy always resolves the name */
        config->proxy = arena_format(&config->arena, "socks5h%s", strchr(config->proxy, ':'));
    config->skips_tls_verify = is_set(cluster.doc, "insecure-skip-tls-verify");
    if (!set_server(config, doc_text(cluster.doc, "server"),
                    doc_text(cluster.doc, "tls-server-name")))
        return fail_at(cluster, "server", "is not a URL like https://10.0.0.1:6443", err);
    TRY(read_text_or_file(config, cluster, "certificate-authority", &config->certificate_authority,
                          err));
    if (config->skips_tls_verify &&
        (config->certificate_authority.text || config->certificate_authority.path))
        return fail_at(cluster, "insecure-skip-tls-verify", "contradicts the certificate authority",
                       err);
    return STOW_OK;
}

static stow_status read_plugin(struct kubeconfig *config, struct kubeconfig_entry exec,
                               const struct doc *cluster, stow_error *err)
{
    struct exec_plugin *plugin = &config->exec;
    const char *command = doc_text(exec.doc, "command"),
               *mode = doc_text(exec.doc, "interactiveMode");
    plugin->api_version = doc_text(exec.doc, "apiVersion");
    plugin->install_hint = doc_text(exec.doc, "installHint");
    plugin->is_interactive = !text_is(mode, "Never") && isatty(STDIN_FILENO);
    if (!command)
        return fail_at(exec, "command", "is missing from exec", err);
    if (!text_is_one_of(plugin->api_version,
                        "client.authentication.k8s.io/v1 client.authentication.k8s.io/v1beta1"))
        return fail_at(exec, "apiVersion", "is not client.authentication.k8s.io/v1 or v1beta1",
                       err);
    if (text_is(mode, "Always") && !plugin->is_interactive)
        return fail_at(exec, "interactiveMode", "needs a terminal on standard input", err);
    must_push(&plugin->argv, strchr(command, '/') ? resolve_path(config, exec, command) : command);
    EACH_DOC (item, exec.doc, "args") {
        if (item->type >= DOC_LIST)
            return fail_at(exec, "args", "is not a list of strings", err);
        must_push(&plugin->argv, item->text);
    }
    must_push(&plugin->argv, NULL);
    EACH_DOC (item, exec.doc, "env") {
        const char *name = doc_text(item, "name");
        const struct doc *value = doc_get(item, "value");
        if (!name || (value && value->type >= DOC_LIST))
            return fail_at(exec, "env", "is not a list of names with values", err);
        must_push(&plugin->env, arena_format(&config->arena, "%s=%s", name,
                                             value && value->type != DOC_NULL ? value->text : ""));
    }
    plugin->cluster = is_set(exec.doc, "provideClusterInfo") ? cluster : NULL;
    return STOW_OK;
}

static void add_impersonation_header(struct kubeconfig *config, const char *name,
                                     const struct doc *value)
{
    if (value && value->type == DOC_TEXT && value->length)
        must_push(&config->headers, arena_format(&config->arena, "Impersonate-%s: %.*s", name,
                                                 (int)strcspn(value->text, "\r\n"), value->text));
}

static void read_impersonation(struct kubeconfig *config, const struct doc *user)
{
    add_impersonation_header(config, "User", doc_get(user, "as"));
    add_impersonation_header(config, "Uid", doc_get(user, "as-uid"));
    EACH_DOC (group, user, "as-groups")
        add_impersonation_header(config, "Group", group);
    const struct doc *extras = doc_get(user, "as-user-extra");
    for (const struct doc *extra = extras && extras->type == DOC_MAP ? extras->first : NULL; extra;
         extra = extra->next) {
        char *key = must(curl_easy_escape(NULL, extra->key, 0));
        EACH_DOC (value, extras, extra->key)
            add_impersonation_header(config, arena_format(&config->arena, "Extra-%s", key), value);
        curl_free(key);
    }
}

static stow_status read_user(struct kubeconfig *config, struct kubeconfig_entry user,
                             const struct doc *cluster, stow_error *err)
{
    const struct doc *exec = doc_get(user.doc, "exec"),
                     *provider = doc_get(user.doc, "auth-provider");
    if (provider && provider->type == DOC_MAP)
        return fail_at(user, "auth-provider",
                       "is not supported; use an exec plugin, such as kubelogin", err);
    TRY(read_text_or_file(config, user, "client-certificate", &config->certificate, err));
    TRY(read_text_or_file(config, user, "client-key", &config->key, err));
    if ((config->certificate.text || config->certificate.path) && !config->key.text &&
        !config->key.path)
        return fail_at(user, "client-key", "is missing, and the client certificate needs it", err);
    config->token = (struct text_or_file){
        doc_text(user.doc, "token"), resolve_path(config, user, doc_text(user.doc, "tokenFile"))};
    config->username = doc_text(user.doc, "username");
    config->password = doc_text(user.doc, "password");
    read_impersonation(config, user.doc);
    bool has_credential = config->token.text || config->token.path || config->username ||
                          config->certificate.text || config->certificate.path;
    if (exec && exec->type == DOC_MAP && !has_credential)
        TRY(read_plugin(config, (struct kubeconfig_entry){user.file, exec}, cluster, err));
    return STOW_OK;
}

static stow_status read_context(struct kubeconfig *config, const struct kubeconfig_files *files,
                                const char *name, stow_error *err)
{
    struct kubeconfig_entry context, cluster, user;
    TRY(kubeconfig_files_find(files, "context", name, &context, err));
    config->namespace = doc_text(context.doc, "namespace");
    if (!doc_text(context.doc, "cluster"))
        return fail_at(context, "cluster", "is missing from the context", err);
    TRY(kubeconfig_files_find(files, "cluster", doc_text(context.doc, "cluster"), &cluster, err));
    TRY(read_cluster(config, cluster, err));
    /* Like kubectl, we send credentials only over HTTPS. */
    if (!doc_text(context.doc, "user") || !text_begins(config->server, "https:"))
        return STOW_OK;
    TRY(kubeconfig_files_find(files, "user", doc_text(context.doc, "user"), &user, err));
    return read_user(config, user, cluster.doc, err);
}

static stow_status use_service_account(struct kubeconfig *config, const char *host,
                                       const char *port, stow_error *err)
{
    const char *folder = getenv("STOWPLAN_SERVICE_ACCOUNT");
    folder = folder && *folder ? folder : SERVICE_ACCOUNT_FOLDER;
    config->certificate_authority.path = arena_format(&config->arena, "%s/ca.crt", folder);
    config->token.path = arena_format(&config->arena, "%s/token", folder);
    if (strchr(host, ':'))
        host = arena_format(&config->arena, "[%s]", host);
    if (set_server(config, arena_format(&config->arena, "https://%s:%s", host, port), NULL))
        return STOW_OK;
    return error_set(err, STOW_EINVAL, "KUBERNETES_SERVICE_HOST and _PORT give no address: %s:%s",
                     host, port);
}

stow_status kubeconfig_load(struct kubeconfig *out, const char *path, const char *context,
                            stow_error *err)
{
    *out = (struct kubeconfig){0};
    struct kubeconfig_files files = {&out->arena};
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    stow_status status = kubeconfig_files_read(&files, path, err);
    if (status == STOW_OK && files.files.count)
        status = read_context(out, &files, context, err);
    else if (status == STOW_OK && path)
        status = error_set(err, STOW_EINVAL, "%s: the file holds no kubeconfig", path);
    else if (status == STOW_OK && !context && host && *host && port)
        status = use_service_account(out, host, port, err);
    else if (status == STOW_OK)
        status = error_set(err, STOW_ENOENT,
                           "there is no kubeconfig; name one with --kubeconfig or $KUBECONFIG");
    vec_free(&files.files);
    return status;
}

bool kubeconfig_set_server(struct kubeconfig *config, const char *url)
{
    return set_server(config, url, NULL);
}

void kubeconfig_free(struct kubeconfig *config)
{
    vec_free(&config->exec.argv);
    vec_free(&config->exec.env);
    vec_free(&config->headers);
    arena_free(&config->arena);
}
