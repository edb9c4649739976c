#include "kube/scheduler/daemon.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/objects/kinds.h"
#include "kube/scheduler/server.h"

#include <signal.h>
#include <stowplan/stowplan.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define CACHE_BYTES ((size_t)32 << 20)

/* The longest that each step of stopping may take. */
static const double stopping_seconds[] = {[DAEMON_FINISHING_BINDS] = 10,
                                          [DAEMON_FINISHING_CHORES] = 2,
                                          [DAEMON_RELEASING] = 2,
                                          [DAEMON_STOPPED] = 0};

static void on_pod_changes(void *context, struct pod *old, struct pod *fresh)
{
    struct daemon *d = context;
    if (d->settings.is_shadow)
        shadow_pod_changes(&d->shadow, old, fresh);
    else
        scheduler_pod_changes(&d->scheduler, old, fresh);
}

static void on_pod_refreshed(void *context, struct pod *pod)
{
    backlog_pod_refreshed(&((struct daemon *)context)->backlog, pod);
}

static void on_unreadable(void *context, const struct object *object, const char *cause)
{
    ((struct daemon *)context)->unreadable++;
    LOG(LEVEL_ERROR, "cannot read an object", "kind", kind_label(object->kind), "object",
        object->key, "error", cause);
}

static void on_mark(void *context)
{
    const struct daemon *d = context;
    backlog_mark(&d->backlog);
    atom_mark(d->mirror.gauge.settings);
    if (d->settings.is_shadow)
        shadow_mark(&d->shadow);
    else
        scheduler_mark(&d->scheduler);
}

static int on_request(void *context, const char *path, struct text *body)
{
    const struct daemon *d = context;
    if (text_is(path, "/metrics")) {
        daemon_write_metrics(d, body);
        return 200;
    }
    if (!text_among(path, "/healthz /livez /readyz")) {
        text_add(body, "there is only /healthz, /livez, /readyz and /metrics\n");
        return 404;
    }
    const char *trouble = !text_is(path, "/readyz")    ? NULL
                          : d->state != DAEMON_RUNNING ? "stopping"
                          : !d->mirror.is_current      ? "not in step with the cluster"
                          : d->lead.lease.is_forbidden ? "not allowed to use the lease"
                                                       : NULL;
    text_add(body, "%s\n", trouble ? trouble : "ok");
    return trouble ? 503 : 200;
}

static void enter(struct daemon *d, enum daemon_state state)
{
    d->state = state;
    d->state_ends_at = d->client->loop->now + stopping_seconds[state];
    loop_wake_by(d->client->loop, 0);
}

static void on_signal(struct listener *listener, int fd, uint32_t events)
{
    (void)events;
    struct daemon *d = OWNER_OF(listener, struct daemon, signals);
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGHUP) {
        d->reload.is_asked = true;
        return;
    }
    LOG(LEVEL_INFO, "stopping", "signal", info.ssi_signo == SIGINT ? "SIGINT" : "SIGTERM");
    d->scheduler.is_stopping = true;
    enter(d, d->state == DAEMON_RUNNING && !d->settings.is_shadow ? DAEMON_FINISHING_BINDS
                                                                  : DAEMON_STOPPED);
}

static void go_on_stopping(struct daemon *d)
{
    const struct scheduler *s = &d->scheduler;
    bool is_late = loop_is_due(d->client->loop, d->state_ends_at);
    if (d->state == DAEMON_FINISHING_BINDS) {
        if (!scheduler_has_open_binds(s)) {
            enter(d, DAEMON_FINISHING_CHORES);
        } else if (is_late || !s->is_leading) {
            LOG(LEVEL_WARNING, "some binds are not confirmed, so the lease is left to run out");
            enter(d, DAEMON_STOPPED);
        }
    } else if (d->state == DAEMON_FINISHING_CHORES) {
        if (!is_late && s->is_leading && scheduler_has_chores(s))
            return;
        if (d->lead.is_elected)
            lease_release(&d->lead.lease);
        enter(d, DAEMON_RELEASING);
    } else if (is_late || lease_is_idle(&d->lead.lease)) {
        enter(d, DAEMON_STOPPED);
    }
}

static void step(struct daemon *d)
{
    credentials_step(&d->client->credentials);
    reload_step(&d->reload, &d->mirror.follower, d->client->loop);
    mirror_step(&d->mirror);
    if (d->settings.is_shadow) {
        shadow_step(&d->shadow);
        return;
    }
    bool campaigns =
        d->state == DAEMON_RUNNING || (d->state < DAEMON_RELEASING && d->scheduler.is_leading);
    lead_step(&d->lead, campaigns, d->backlog.tickets.count > 0);
    scheduler_step(&d->scheduler, &d->lead);
    if (d->state != DAEMON_RUNNING)
        go_on_stopping(d);
}

static void say_started(const struct daemon *d, const struct server *server)
{
    json_writer *json = log_begin(LEVEL_INFO, "starting");
    json_text(json, "version", STOW_VERSION);
    json_text(json, "server", d->client->config.server);
    json_texts(json, "scheduler_names", d->settings.names, list_count(d->settings.names));
    json_bool(json, "shadow", d->settings.is_shadow);
    json_text(json, "listen", server->address);
    log_end(json);
    if (d->client->config.skips_verifying)
        LOG(LEVEL_WARNING, "the kubeconfig turns off the check of the server's certificate");
}

static void open_parts(struct daemon *d, struct kube *kube)
{
    kube->cluster->cache.budget_bytes = CACHE_BYTES;
    reload_open(&d->reload, d->settings.config);
    mirror_open(&d->mirror, d->client, kube,
                (struct follow_hooks){on_pod_changes, on_pod_refreshed, on_unreadable, on_mark, d});
    d->backlog = (struct backlog){&d->mirror.follower, d->client->loop, d->settings.names};
    if (d->settings.is_shadow) {
        shadow_open(&d->shadow, &d->mirror, &d->backlog);
    } else {
        lead_open(&d->lead, d->client, &d->mirror, d->settings.election);
        scheduler_open(&d->scheduler, d->client, &d->mirror, &d->backlog);
        groups_open(&d->scheduler, d->settings.gang_seconds);
    }
}

static void close_parts(struct daemon *d)
{
    if (d->settings.is_shadow)
        shadow_close(&d->shadow);
    LOG(LEVEL_INFO, "stopped");
    log_set_level(LEVEL_ERROR); /* a request that is cut short now is no news */
    if (!d->settings.is_shadow) {
        scheduler_close(&d->scheduler);
        lead_close(&d->lead);
    }
    backlog_free(&d->backlog);
    mirror_close(&d->mirror);
}

static int catch_signals(struct daemon *d)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    loop_listen(d->client->loop, fd, EPOLLIN, &d->signals);
    return fd;
}

stow_status daemon_run(struct kube *kube, struct client *client, struct daemon_settings settings,
                       stow_error *err)
{
    struct daemon d = {settings, client, .signals = {on_signal}, .started_micros = time_micros()};
    struct server server = {.loop = client->loop, .on_request = on_request, .context = &d};
    TRY(server_open(&server, settings.listen, err));
    int signals = catch_signals(&d);
    say_started(&d, &server);
    open_parts(&d, kube);
    while (d.state != DAEMON_STOPPED) {
        step(&d);
        server_step(&server);
        loop_wait(client->loop);
    }
    server_close(&server);
    close_parts(&d);
    close(signals);
    return STOW_OK;
}
