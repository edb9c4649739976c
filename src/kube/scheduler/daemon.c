/* Connects the daemon's parts, runs the main loop, answers the probes, and shuts down in order. */
#include "kube/scheduler/daemon.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/objects/kinds.h"
#include "kube/scheduler/http_server.h"

#include <signal.h>
#include <stowplan/stowplan.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define CACHE_BYTES ((size_t)32 << 20)

/* The time limit of each state of shutdown. */
static const double stopping_seconds[] = {[DAEMON_FINISHING_BINDS] = 10,
                                          [DAEMON_FINISHING_BACKGROUND] = 2,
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
    scheduling_queue_pod_refreshed(&((struct daemon *)context)->queue, pod);
}

static void on_unreadable(void *context, const struct object *object, const char *cause)
{
    ((struct daemon *)context)->unreadable++;
    LOG(LEVEL_ERROR, "cannot read an object", "kind", kind_unique_name(object->kind), "object",
        object->key, "error", cause);
}

static void on_mark(void *context)
{
    const struct daemon *d = context;
    scheduling_queue_mark(&d->queue);
    atom_mark(d->informers.metrics_poller.settings);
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
    if (!text_is_one_of(path, "/healthz /livez /readyz")) {
        text_add(body, "the only paths are /healthz, /livez, /readyz and /metrics\n");
        return 404;
    }
    const char *problem = !text_is(path, "/readyz")        ? NULL
                          : d->state != DAEMON_RUNNING     ? "stopping"
                          : !d->informers.is_synced        ? "not in step with the cluster"
                          : d->election.lease.is_forbidden ? "not allowed to use the lease"
                                                           : NULL;
    text_add(body, "%s\n", problem ? problem : "ok");
    return problem ? 503 : 200;
}

static void enter_state(struct daemon *d, enum daemon_state state)
{
    d->state = state;
    d->state_ends_at = d->client->loop->now + stopping_seconds[state];
    loop_wake_by(d->client->loop, 0);
}

static void on_signal(struct listener *listener, int fd, uint32_t events)
{
    (void)events;
    struct daemon *d = CONTAINER_OF(listener, struct daemon, signals);
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGHUP) {
        d->reload.is_requested = true;
        return;
    }
    LOG(LEVEL_INFO, "stopping", "signal", info.ssi_signo == SIGINT ? "SIGINT" : "SIGTERM");
    d->scheduler.is_stopping = true;
    enter_state(d, d->state == DAEMON_RUNNING && !d->settings.is_shadow ? DAEMON_FINISHING_BINDS
                                                                        : DAEMON_STOPPED);
}

static void advance_shutdown(struct daemon *d)
{
    const struct scheduler *s = &d->scheduler;
    bool has_timed_out = loop_is_due(d->client->loop, d->state_ends_at);
    if (d->state == DAEMON_FINISHING_BINDS) {
        if (!scheduler_has_unconfirmed_binds(s)) {
            enter_state(d, DAEMON_FINISHING_BACKGROUND);
        } else if (has_timed_out || !s->is_leading) {
            LOG(LEVEL_WARNING, "some binds are not confirmed, so the lease is left to expire");
            enter_state(d, DAEMON_STOPPED);
        }
    } else if (d->state == DAEMON_FINISHING_BACKGROUND) {
        if (!has_timed_out && s->is_leading && scheduler_has_background_writes(s))
            return;
        if (d->election.uses_lease)
            lease_release(&d->election.lease);
        enter_state(d, DAEMON_RELEASING);
    } else if (has_timed_out || lease_is_idle(&d->election.lease)) {
        enter_state(d, DAEMON_STOPPED);
    }
}

static void step(struct daemon *d)
{
    credentials_step(&d->client->credentials);
    reload_step(&d->reload, &d->informers.cache, d->client->loop);
    informers_step(&d->informers);
    if (d->settings.is_shadow) {
        shadow_step(&d->shadow);
        return;
    }
    bool wants_to_lead =
        d->state == DAEMON_RUNNING || (d->state < DAEMON_RELEASING && d->scheduler.is_leading);
    leader_election_step(&d->election, wants_to_lead, d->queue.pods.count > 0);
    scheduler_step(&d->scheduler, &d->election);
    if (d->state != DAEMON_RUNNING)
        advance_shutdown(d);
}

static void log_startup(const struct daemon *d, const struct http_server *server)
{
    json_writer *json = log_begin(LEVEL_INFO, "starting");
    json_text(json, "version", STOW_VERSION);
    json_text(json, "server", d->client->config.server);
    json_texts(json, "scheduler_names", d->settings.scheduler_names,
               list_count(d->settings.scheduler_names));
    json_bool(json, "shadow", d->settings.is_shadow);
    json_text(json, "listen", server->address);
    log_end(json);
    if (d->client->config.skips_tls_verify)
        LOG(LEVEL_WARNING, "the kubeconfig turns off the check of the server's certificate");
}

static void open_parts(struct daemon *d, struct kube *kube)
{
    kube->cluster->cache.budget_bytes = kube->cluster->cache.table_budget_bytes = CACHE_BYTES;
    reload_open(&d->reload, d->settings.config);
    informers_open(
        &d->informers, d->client, kube,
        (struct live_cache_hooks){on_pod_changes, on_pod_refreshed, on_unreadable, on_mark, d});
    d->queue = (struct scheduling_queue){&d->informers.cache, d->client->loop,
                                         d->settings.scheduler_names};
    if (d->settings.is_shadow) {
        shadow_open(&d->shadow, &d->informers, &d->queue);
    } else {
        leader_election_open(&d->election, d->client, &d->informers, d->settings.lease);
        scheduler_open(&d->scheduler, d->client, &d->informers, &d->queue);
        d->scheduler.share_keeper =
            (struct share_keeper){kube, &d->scheduler.writer, d->settings.namespace};
        pod_groups_open(&d->scheduler, d->settings.gang_timeout_seconds);
    }
}

static void close_parts(struct daemon *d)
{
    if (d->settings.is_shadow)
        shadow_close(&d->shadow);
    LOG(LEVEL_INFO, "stopped");
    log_set_level(LEVEL_ERROR); /* so that the requests aborted below are not logged */
    if (!d->settings.is_shadow) {
        scheduler_close(&d->scheduler);
        leader_election_close(&d->election);
    }
    scheduling_queue_free(&d->queue);
    informers_close(&d->informers);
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
    struct http_server server = {.loop = client->loop, .on_request = on_request, .context = &d};
    TRY(http_server_open(&server, settings.listen, err));
    int signals = catch_signals(&d);
    log_startup(&d, &server);
    open_parts(&d, kube);
    while (d.state != DAEMON_STOPPED) {
        step(&d);
        http_server_step(&server);
        loop_wait(client->loop);
    }
    http_server_close(&server);
    close_parts(&d);
    close(signals);
    return STOW_OK;
}
