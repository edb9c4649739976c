/* The connection to the cluster that a live benchmark runs on. Its calls block until they finish. A
 * call that returns false has set `error`. */
#ifndef EVAL_LIVE_TEST_CLUSTER_H
#define EVAL_LIVE_TEST_CLUSTER_H

#include "eval/live/live_bench.h"
#include "kube/client/channel.h"

/* Every object that a benchmark creates has this label, with the benchmark's id as its value. */
#define BENCH_LABEL "stowplan.io/bench"

/* Do not copy or move this struct once it is open. */
struct test_cluster {
    struct perf_config *config;
    const struct live_bench_options *options;
    struct client client;
    struct channel calls, watch;
    /* A random id, which tells this benchmark's objects from those of any other. */
    char bench_id[16];
    /* How many runs have started. */
    unsigned run_count;
    bool is_cleaning_up; /* while this is set, the first Ctrl-C is ignored */
    stow_error error;    /* why the last call failed */
};

/* Connects to the cluster. From then on, the first Ctrl-C only sets a flag. Call
 * test_cluster_close() even after an error. */
stow_status test_cluster_open(struct test_cluster *cluster, stow_error *err);
void test_cluster_close(struct test_cluster *cluster);
/* Sets `error`, and returns false. */
bool test_cluster_fail(struct test_cluster *cluster, const char *format, ...) PRINTF_LIKE(2, 3);
bool test_cluster_is_interrupted(void);
/* Handles network events for at most 0.2 seconds. Returns false after Ctrl-C. */
bool test_cluster_poll(struct test_cluster *cluster);
/* Handles network events for the given time. Returns false after Ctrl-C. */
bool test_cluster_wait(struct test_cluster *cluster, double seconds);
/* Prints a line on standard error. */
void log_progress(const char *format, ...) PRINTF_LIKE(1, 2);

/* A number of requests with one method. `write` fills in the path and body of each, which start
 * empty. */
struct request_batch {
    const char *method, *what; /* `what` is for error messages, such as "create pods" */
    size_t count;
    void (*write)(void *context, size_t index, struct text *path, struct text *body);
    void *context;
};
/* Sends the requests, several at a time, with retries. None is in flight when it returns. */
bool test_cluster_send(struct test_cluster *cluster, struct request_batch batch);
/* Sends one request in the same way. */
bool test_cluster_call(struct test_cluster *cluster, const char *method, const char *path,
                       const struct text *body, const char *what);

struct list_request {
    const char *path;
    const char *selector; /* a label selector, or NULL */
    /* Called for each item. If this is NULL, the list stops at the first page with an item. */
    void (*take)(void *context, const struct doc *item);
    void *context;
    size_t count;     /* output: the number of items */
    char version[32]; /* output: the list's resourceVersion */
};
bool test_cluster_list(struct test_cluster *cluster, struct list_request *listing);
/* Returns the API path of "nodes", or of a resource such as "pods" in the configured namespace. The
 * configuration owns the string. */
const char *test_cluster_path(struct test_cluster *cluster, const char *plural);

#endif
