/* The cluster that a race is on, and the calls between the race's files. */
#ifndef EVAL_LIVE_TEST_CLUSTER_H
#define EVAL_LIVE_TEST_CLUSTER_H

#include "eval/live/live_bench.h"
#include "kube/client/channel.h"

/* On all that we create. Its value is the run's id. */
#define RUN_LABEL "stowplan.io/bench"

/* It must not move. */
struct venue {
    struct perf_config *plan;
    const struct live_bench_options *options;
    struct client client;
    struct channel calls, watch;
    char run[16];
    unsigned heats;
    bool is_sweeping;   /* and deaf to a first Ctrl-C */
    stow_error trouble; /* why the last call that returned false did */
};

/* test_cluster.c. It is to be closed even after an error. From then on, Ctrl-C only sets a flag. */
stow_status venue_open(struct venue *venue, stow_error *err);
void venue_close(struct venue *venue);
/* Notes the trouble, and returns false. */
bool venue_fail(struct venue *venue, const char *format, ...) PRINTF_LIKE(2, 3);
bool venue_is_interrupted(void);
/* Waits a fifth of a second at most. False after Ctrl-C. */
bool venue_turn(struct venue *venue);
bool venue_pause(struct venue *venue, double seconds);
/* A line on standard error. */
void venue_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* Requests of one method, several at a time. `write` gets an empty path and body. */
struct errand {
    const char *method, *what; /* the latter for errors: "create pods" */
    size_t count;
    void (*write)(void *context, size_t index, struct text *path, struct text *body);
    void *context;
};
/* It has no request in flight when it returns. */
bool venue_send(struct venue *venue, struct errand errand);
bool venue_call(struct venue *venue, const char *method, const char *path, const struct text *body,
                const char *what);

struct listing {
    const char *path;
    const char *selector;                                /* of labels; optional */
    void (*take)(void *context, const struct doc *item); /* with none, it gets only one page */
    void *context;
    size_t count;     /* written */
    char version[32]; /* written */
};
bool venue_list(struct venue *venue, struct listing *listing);
/* In the plan's namespace, as "pods" or "deployments"; or "nodes". Lent from the plan. */
const char *venue_path(struct venue *venue, const char *plural);

/* objects.c */
struct entrant {
    const struct perf_case *of;
    const char *scheduler;
    const struct request_config *requests;
    size_t request_count;
};
/* Asks whether the server would take them, and creates nothing. */
bool objects_try(struct venue *venue, const struct entrant *entrant);
bool objects_create_deployments(struct venue *venue, const struct entrant *entrant);
bool objects_create_nodes(struct venue *venue);
/* The selector of the nodes that count, or NULL. */
const char *objects_node_selector(struct venue *venue);

/* cleanup.c. Each returns once none is left. With no `run`, those of every run. */
bool sweep_pods(struct venue *venue, const char *run, bool has_kubelets);
bool sweep_nodes(struct venue *venue, const char *run);

#endif
