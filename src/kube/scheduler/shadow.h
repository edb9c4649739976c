/* Following another scheduler without a write: where do we disagree with it, and by how much? */
#ifndef KUBE_SCHEDULER_SHADOW_H
#define KUBE_SCHEDULER_SHADOW_H

#include "kube/informer/informers.h"
#include "kube/scheduler/histogram.h"
#include "kube/scheduler/scheduling_queue.h"

/* A bind that did not fit when we saw it. Its texts are atoms. */
struct suspect {
    const char *key, *uid;
    double seen_at;
};

struct shadow {
    struct kube *kube;
    struct informers *informers;
    struct scheduling_queue *queue;
    VEC(struct suspect) suspects;
    double next_look_at, next_summary_at;
    uint64_t summarised;

    uint64_t feasible, infeasible, unjudged; /* binds */
    uint64_t placeable;                      /* pods */
    uint64_t best;                           /* binds to a node with the highest score */
    struct histogram score_gaps;
};

void shadow_open(struct shadow *shadow, struct informers *informers,
                 struct scheduling_queue *queue);
/* Logs a last summary. */
void shadow_close(struct shadow *shadow);
void shadow_mark(const struct shadow *shadow);
/* For the follower's hook; it tells the backlog. */
void shadow_pod_changes(struct shadow *shadow, struct pod *old, struct pod *fresh);
void shadow_step(struct shadow *shadow);

#endif
