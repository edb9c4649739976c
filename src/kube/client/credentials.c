/* Reads secrets from files and from an exec plugin, without blocking the event loop on the
 * plugin. */
#include "kube/client/credentials.h"

#include "base/core/heap.h"
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/client/exec_plugin.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REREAD_SECONDS = 60,
    PLUGIN_TIMEOUT_SECONDS = 60, /* does not apply to an interactive plugin */
    MAX_SECRET_BYTES = 4 << 20,
};

/* Stores `text` without its surrounding white space, and counts a new generation if it differs. */
static void set_secret(struct credentials *c, struct text *secret, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (secret == &c->token && strcspn(text, "\r\n") < length) /* a header is one line */
        length = strcspn(text, "\r\n");
    if (length == secret->count && memcmp(text, text_view(secret), length) == 0)
        return;
    secret->count = 0;
    text_append(secret, text, length);
    c->generation++;
}

/* Appends what can be read now to `text`. Returns the result of the last read(). */
static ssize_t read_more(int fd, struct text *text)
{
    char chunk[4096];
    ssize_t count = 0;
    while (text->count < MAX_SECRET_BYTES && (count = read(fd, chunk, sizeof chunk)) > 0)
        text_append(text, chunk, (size_t)count);
    return count;
}

static stow_status load_secret(struct credentials *c, struct text_or_file source,
                               struct text *secret)
{
    if (source.text && !secret->count)
        set_secret(c, secret, source.text);
    if (!source.path)
        return STOW_OK;
    struct text text = {0};
    int fd = open(source.path, O_RDONLY | O_CLOEXEC);
    const char *error = fd < 0 || read_more(fd, &text) < 0 ? strerror(errno)
                        : !text.count                      ? "the file is empty"
                        : text.count >= MAX_SECRET_BYTES   ? "the file is larger than 4 MiB"
                                                           : NULL;
    if (!error)
        set_secret(c, secret, text_view(&text));
    if (fd >= 0)
        close(fd);
    vec_free(&text);
    return error && !source.text ? error_set(&c->error, STOW_ENOENT, "%s: %s", source.path, error)
                                 : STOW_OK;
}

static void close_pipe(struct credentials *c)
{
    if (c->plugin_pipe < 0)
        return;
    loop_unlisten(c->loop, c->plugin_pipe);
    close(c->plugin_pipe);
    c->plugin_pipe = -1;
}

static void on_output(struct listener *listener, int fd, uint32_t events)
{
    (void)events;
    struct credentials *c = CONTAINER_OF(listener, struct credentials, listener);
    if (read_more(fd, &c->plugin_output) >= 0 || errno != EAGAIN)
        close_pipe(c);
}

static stow_status start_plugin(struct credentials *c)
{
    const struct exec_plugin *plugin = &c->config->exec;
    int ends[2], error = pipe(ends) == 0 ? 0 : errno;
    if (!error) {
        c->plugin_pipe = ends[0];
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        fcntl(ends[0], F_SETFD, FD_CLOEXEC);
        fcntl(ends[1], F_SETFD, FD_CLOEXEC);
        error = exec_plugin_spawn(plugin, &c->certificate_authority, ends[1], &c->plugin_pid);
        close(ends[1]);
    }
    if (error) {
        c->plugin_pid = 0;
        close_pipe(c);
        /* The authority is passed in base64 in one variable, which Linux limits to 128 KiB. */
        const char *hint = error == E2BIG && plugin->cluster
                               ? "provideClusterInfo cannot pass a certificate-authority of 96 KiB"
                                 " or more, so leave only this cluster's in it"
                               : plugin->install_hint;
        return error_set(&c->error, STOW_ENOENT, "cannot run the credential plugin %s: %s%s%s",
                         plugin->argv.at[0], strerror(error), hint ? "; " : "", hint ? hint : "");
    }
    c->plugin_output.count = 0;
    loop_listen(c->loop, c->plugin_pipe, EPOLLIN, &c->listener);
    return STOW_OK;
}

/* Takes the secrets from the plugin's output. Returns what is wrong with the output, or NULL. */
static const char *read_exec_credential(struct credentials *c, const struct doc *answer)
{
    const struct doc *status = doc_get(answer, "status");
    const char *token = doc_text(status, "token"),
               *expiry = doc_text(status, "expirationTimestamp");
    const char *certificate = doc_text(status, "clientCertificateData"),
               *key = doc_text(status, "clientKeyData");
    int64_t expires;
    if (!text_is(doc_text(answer, "kind"), "ExecCredential"))
        return "did not print an ExecCredential";
    if (!text_is(doc_text(answer, "apiVersion"), c->config->exec.api_version))
        return "used a different apiVersion from the one in the kubeconfig";
    if (!token && !(certificate && key))
        return "gave neither a token nor a certificate with its key";
    set_secret(c, &c->token, token ? token : "");
    if (certificate && key) {
        set_secret(c, &c->certificate, certificate);
        set_secret(c, &c->key, key);
    }
    c->renew_at = INFINITY;
    if (expiry && time_parse(expiry, &expires))
        c->renew_at = c->loop->now + fmax(0.8 * ((double)expires - (double)time_micros() / 1e6), 1);
    return NULL;
}

static void note_outcome(struct credentials *c, stow_status status)
{
    c->failures = status == STOW_OK ? 0 : c->failures + 1;
    if (status != STOW_OK)
        c->renew_at = c->loop->now + 1 + backoff(c->failures, REREAD_SECONDS);
}

static void check_plugin(struct credentials *c)
{
    bool has_timed_out = !c->config->exec.is_interactive &&
                         loop_is_due(c->loop, c->renewed_at + PLUGIN_TIMEOUT_SECONDS);
    int status = 0;
    if (has_timed_out)
        kill(c->plugin_pid, SIGKILL);
    if (!waitpid(c->plugin_pid, &status, has_timed_out ? 0 : WNOHANG)) {
        loop_wake_by(c->loop, c->loop->now + (c->plugin_pipe < 0 ? 0.005 : 0.2));
        return;
    }
    c->plugin_pid = 0;
    if (c->plugin_pipe >= 0) /* a child of the plugin may keep the pipe open */
        read_more(c->plugin_pipe, &c->plugin_output);
    close_pipe(c);
    struct arena arena = {0};
    const char *error =
        has_timed_out ? "gave no answer in 60 seconds"
        : status
            ? arena_format(&arena, "failed with %s %d", WIFEXITED(status) ? "status" : "signal",
                           WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status))
            : read_exec_credential(
                  c, doc_parse(&arena, text_view(&c->plugin_output), c->plugin_output.count));
    note_outcome(c, error ? error_set(&c->error, STOW_EINVAL, "the credential plugin %s %s",
                                      c->config->exec.argv.at[0], error)
                          : STOW_OK);
    arena_free(&arena);
}

static stow_status renew(struct credentials *c)
{
    const struct kubeconfig *config = c->config;
    c->renewed_at = c->loop->now;
    c->renew_at = c->loop->now + REREAD_SECONDS;
    TRY(load_secret(c, config->token, &c->token));
    TRY(load_secret(c, config->certificate_authority, &c->certificate_authority));
    TRY(load_secret(c, config->certificate, &c->certificate));
    TRY(load_secret(c, config->key, &c->key));
    return config->exec.argv.count ? start_plugin(c) : STOW_OK;
}

static void renew_if_due(struct credentials *c)
{
    c->error.message[0] = '\0';
    if (!c->plugin_pid && loop_is_due(c->loop, c->renew_at)) {
        stow_status status = renew(c);
        if (!c->plugin_pid)
            note_outcome(c, status);
    }
    if (c->plugin_pid)
        check_plugin(c);
    if (!c->plugin_pid)
        loop_wake_by(c->loop, c->renew_at);
}

void credentials_step(struct credentials *c)
{
    renew_if_due(c);
    if (c->error.message[0])
        LOG(LEVEL_ERROR, "cannot renew the credentials", "error", c->error.message);
}

stow_status credentials_open(struct credentials *c, const struct kubeconfig *config,
                             struct loop *loop, stow_error *err)
{
    *c = (struct credentials){
        .config = config, .loop = loop, .listener = {on_output}, .plugin_pipe = -1};
    for (renew_if_due(c); c->plugin_pid; renew_if_due(c))
        loop_wait(loop);
    return c->failures ? error_set(err, STOW_EINVAL, "%s", c->error.message) : STOW_OK;
}

void credentials_note_unauthorized(struct credentials *c)
{
    if (!c->failures)
        c->renew_at = fmin(c->renew_at, c->renewed_at + 1);
    loop_wake_by(c->loop, c->renew_at);
}

void credentials_close(struct credentials *c)
{
    if (c->plugin_pid) {
        kill(c->plugin_pid, SIGKILL);
        waitpid(c->plugin_pid, NULL, 0);
    }
    if (c->loop)
        close_pipe(c);
    struct text *texts[] = {&c->certificate_authority, &c->certificate, &c->key, &c->token,
                            &c->plugin_output};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        vec_free(texts[i]);
}
