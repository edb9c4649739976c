/* Explains why one pod fits on each node, or does not. The pod is judged against the bound pods
 * only, unless its own replicas would take its room: it is then judged after a run. */
#ifndef KUBE_WHATIF_WHY_H
#define KUBE_WHATIF_WHY_H

#include "kube/whatif/placement_report.h"
#include "sched/engine/diagnosis.h"
#include "sched/preempt/preempt.h"
#include "whatif/answer/view.h"
#include "whatif/questions/simulation.h"

/* How one node suits the pod. */
struct why_node {
    node_id node;
    LIST(char) reasons; /* why the pod does not fit; NULL if it fits */
    size_t column;      /* if the pod fits, the node's index in the scorecard */
    double total;
};

struct why_report {
    const struct pod *pod;
    const struct workload_change *change; /* the change that would create the pod, or NULL */
    bool follows_a_run;
    enum verdict verdict;
    struct refusal refusal; /* its message is NULL if the pod can be placed */
    const struct task_class *class;
    struct scorecard card;
    VEC(struct why_node) nodes;        /* the feasible nodes from the best, then the others */
    const char *job, *queue, *blocker; /* each may be NULL */
    uint32_t domain; /* the one that its job's topology confines the pod to, or ROOT_DOMAIN */
    struct decision preemption; /* the evictions that would make room, if it fits nowhere */
};

/* Explains one pod. Call it in a trial, instead of a run. `name` is "namespace/pod", or the name
 * of a pod in `namespace`, which may be NULL for any namespace. A workload's name selects one of
 * its pods, a pending one if there is any. Either name may follow a kind, as in "deploy/web". */
stow_status why_report_make(struct simulation *sim, const char *name, const char *namespace,
                            struct why_report *out, stow_error *err);
/* Converts the report to the form in which it is printed. */
void why_report_view(struct kube *kube, const struct why_report *report, struct why_view *out);
void why_report_free(struct why_report *report);

/* Returns a feasible node's weighted score from one of the task class's score plugins. */
static inline double why_report_score(const struct why_report *report, const struct why_node *node,
                                      size_t score)
{
    return report->card.scores[score * report->card.node_count + node->column];
}

#endif
