/* Shadow mode watches another scheduler and writes nothing. It reports the binds that our plugins
 * would have rejected, how far each chosen node scores below the best, and the pending pods that we
 * could place.
 *
 *   a bind is seen -> feasible
 *                  -> unjudged (the cache is not synced, or the pod is in doubt or gone)
 *                  -> suspect (it does not fit) -> feasible | unjudged | infeasible
 *
 * The shadow owns its list of suspects. It borrows the informers and the scheduling queue. */
#ifndef KUBE_SCHEDULER_SHADOW_H
#define KUBE_SCHEDULER_SHADOW_H

#include "kube/informer/informers.h"
#include "kube/scheduler/histogram.h"
#include "kube/scheduler/scheduling_queue.h"

/* A bind that did not fit when we first saw it. The strings are atoms. */
struct suspect_bind {
    const char *key, *uid;
    double seen_at;
};

struct shadow {
    struct kube *kube;
    struct informers *informers;
    struct scheduling_queue *queue;
    VEC(struct suspect_bind) suspects;
    double next_check_at, next_summary_at;
    uint64_t findings_at_last_summary;

    uint64_t feasible, infeasible, unjudged; /* numbers of binds */
    uint64_t placeable;                      /* pending pods that we could place */
    uint64_t on_best_node;                   /* binds to a node with the highest score */
    struct histogram score_gaps;
};

void shadow_open(struct shadow *shadow, struct informers *informers,
                 struct scheduling_queue *queue);
/* Logs a last summary. */
void shadow_close(struct shadow *shadow);
void shadow_mark(const struct shadow *shadow);
/* Serves the live cache's hook `pod_changes`, and passes the change on to the scheduling queue. */
void shadow_pod_changes(struct shadow *shadow, struct pod *old, struct pod *fresh);
void shadow_step(struct shadow *shadow);

#endif
