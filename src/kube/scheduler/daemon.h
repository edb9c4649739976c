/* `stowplan run`: one thread, which waits for its sockets and then gives each part a step.
 *
 *   API server -> mirror -> backlog -> scheduler -> writer -> API server
 *                                   -> shadow
 *
 * Replies and events only change state; requests are sent from the steps. */
#ifndef KUBE_SCHEDULER_DAEMON_H
#define KUBE_SCHEDULER_DAEMON_H

#include "kube/scheduler/reload.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/shadow.h"

struct daemon_settings {
    LIST(char) scheduler_names;         /* of the schedulers whose pods are ours */
    const struct lease_settings *lease; /* NULL for none */
    const char *listen;                 /* "host:port"; NULL for the default */
    struct config_request config;       /* as it has been loaded */
    double gang_timeout_seconds;
    bool is_shadow;
};

enum daemon_state {
    DAEMON_RUNNING,
    DAEMON_FINISHING_BINDS,
    DAEMON_FINISHING_BACKGROUND,
    DAEMON_RELEASING,
    DAEMON_STOPPED,
};

struct daemon {
    struct daemon_settings settings;
    struct client *client;
    struct informers informers;
    struct scheduling_queue queue;
    struct leader_election election; /* unless it is a shadow */
    struct scheduler scheduler;      /* the same */
    struct shadow shadow;            /* only then */

    struct reload reload;
    struct listener signals;
    enum daemon_state state;
    double state_ends_at;
    int64_t started_micros;
    uint64_t unreadable;
};

/* Returns after SIGTERM or SIGINT. It fails only before it has sent anything. `kube` has its
 * configuration and no objects. */
stow_status daemon_run(struct kube *kube, struct client *client, struct daemon_settings settings,
                       stow_error *err);

/* In Prometheus's text format. */
void daemon_write_metrics(const struct daemon *daemon, struct text *out);

#endif
