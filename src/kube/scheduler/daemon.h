/* The live scheduler behind `stowplan run`. Its one thread waits for sockets and then calls each
 * part's step function. Replies and watch events only change state; requests are sent from the
 * steps.
 *
 *   API server -> informers -> scheduling queue -> scheduler -> writer -> API server
 *                                               -> shadow (instead of the scheduler)
 *
 *   daemon.h            the main loop, signals and shutdown
 *   scheduling_queue.h  the pods that are ours to schedule, and which is next
 *   scheduler.h         chooses nodes, binds and preempts; it lists its own files
 *   shadow.h            compares another scheduler's binds with our choices
 *   writer.h            sends every write, within the lease
 *   event_recorder.h    queues and sends Events
 *   reload.h            reloads the configuration
 *   http_server.h       serves the probes and /metrics, which metrics.c writes
 *   timer_heap.h        a heap ordered by deadline
 *   histogram.h         Prometheus histograms
 *
 * `struct daemon` owns all of these parts. The kube and the client belong to the caller. */
#ifndef KUBE_SCHEDULER_DAEMON_H
#define KUBE_SCHEDULER_DAEMON_H

#include "kube/scheduler/reload.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/shadow.h"

struct daemon_settings {
    LIST(char) scheduler_names;         /* pods with these schedulerNames are ours */
    const struct lease_settings *lease; /* NULL for no leader election */
    const char *listen;                 /* "host:port"; NULL for the default */
    struct config_request config;       /* how the configuration was loaded, for reloads */
    /* How long a gang may stay partly bound before its bound pods are evicted. */
    double gang_timeout_seconds;
    const char *namespace; /* of the ConfigMap that has the queues' recent use */
    bool is_shadow;
};

/* After SIGTERM or SIGINT the daemon goes through these states in order, each with a time limit. It
 * skips to DAEMON_STOPPED on a second signal, in shadow mode, or if binds stay unconfirmed. */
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
    struct leader_election election; /* unused in shadow mode */
    struct scheduler scheduler;      /* unused in shadow mode */
    struct shadow shadow;            /* used only in shadow mode */

    struct reload reload;
    struct listener signals;
    enum daemon_state state;
    double state_ends_at;
    int64_t started_micros;
    uint64_t unreadable; /* how many versions of objects could not be read */
};

/* Runs until SIGTERM or SIGINT. It can fail only before it has sent anything. `kube` must have its
 * configuration, and no objects. */
stow_status daemon_run(struct kube *kube, struct client *client, struct daemon_settings settings,
                       stow_error *err);

/* Appends the metrics in Prometheus's text format. */
void daemon_write_metrics(const struct daemon *daemon, struct text *out);

#endif
