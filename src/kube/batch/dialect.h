/* A batch scheduler that is modelled in a layer above this one, and only offline. The pods that
 * name it get their jobs and queues from these functions. All other pods are kube-scheduler's. */
#ifndef KUBE_BATCH_DIALECT_H
#define KUBE_BATCH_DIALECT_H

#include "kube/batch/batch_state.h"
#include "sched/queue/attempt.h"

struct batch_dialect {
    /* Returns whether a configuration with Volcano's form is this scheduler's. */
    bool (*owns_config)(struct reader *r, const struct doc *doc);
    /* A NULL `doc` gives the default configuration. */
    void (*read_config)(struct reader *r, const struct doc *doc, struct batch_config *out);
    /* Is called before any of those below, and whenever the objects have changed. */
    void (*define_queues)(struct batch_state *b);
    /* Returns the pod's role, creating its job if needed. It sets that job's `dialect_group`. */
    struct role *(*role_of)(struct batch_state *b, const struct pod *pod);
    void (*define_job)(struct batch_state *b, struct batch_job *job, struct job_def *def);
    /* Adds what the job of a pod that has its role changes in its translation. */
    void (*override)(struct batch_state *b, const struct pod *pod,
                     struct translation_overrides *overrides);
    /* Returns why the scheduler might not do what an attempt has just done, or NULL. */
    const char *(*check_success)(struct batch_state *b, const struct attempt *a);
    /* Frees the batch state's `dialect_state`. */
    void (*release)(struct batch_state *b);
};

#endif
