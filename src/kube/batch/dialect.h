/* What differs between the schedulers whose configuration stowplan reads. KAI is modelled in a
 * layer above this one, and only offline. */
#ifndef KUBE_BATCH_DIALECT_H
#define KUBE_BATCH_DIALECT_H

#include "kube/batch/batch_state.h"
#include "sched/queue/attempt.h"

/* The functions of a scheduler that groups its pods by rules of its own, into jobs of the origin
 * JOB_FROM_DIALECT. All other pods are then kube-scheduler's. */
struct dialect_jobs {
    /* Returns the pod's role, creating its job if needed. It sets that job's `dialect_group`. */
    struct role *(*role_of)(struct batch_state *b, const struct pod *pod);
    void (*define)(struct batch_state *b, struct batch_job *job, struct job_def *def);
    /* Adds what the job of a pod that has its role changes in its translation. */
    void (*override)(struct batch_state *b, const struct pod *pod,
                     struct translation_overrides *overrides);
    /* Returns why the scheduler might not do what an attempt has just done, or NULL. */
    const char *(*check_success)(struct batch_state *b, const struct attempt *a);
};

struct batch_dialect {
    const char *name; /* of its profile, and the schedulerName of a batch scheduler's pods */
    /* Optional. Returns whether a configuration with Volcano's form is this scheduler's. */
    bool (*owns_config)(struct reader *r, const struct doc *doc);
    /* A NULL `doc` gives the default configuration. */
    void (*read_config)(struct reader *r, const struct doc *doc, struct batch_config *out);
    /* Is called before any of those below, and whenever the objects have changed. */
    void (*define_queues)(struct batch_state *b);
    /* Optional. Returns the traits that shield a pod from eviction, once it has its role. */
    uint8_t (*traits_of)(const struct batch_state *b, const struct pod *pod);
    bool counts_finished_pods;       /* a gang's finished pods are still among its members */
    const struct dialect_jobs *jobs; /* optional */
    /* Frees the batch state's `dialect_state`, if it has set that. */
    void (*release)(struct batch_state *b);
};

extern const struct batch_dialect kubernetes_dialect, volcano_dialect, yunikorn_dialect;

#endif
