/* Why does this pod fit, or not, on each node? It is judged against the bound pods alone. */
#ifndef KUBE_WHATIF_WHY_H
#define KUBE_WHATIF_WHY_H

#include "kube/whatif/placement_report.h"
#include "sched/engine/diagnosis.h"
#include "sched/preempt/preempt.h"
#include "whatif/answer/view.h"

struct why_node {
    node_id node;
    LIST(char) reasons; /* NULL if the pod fits */
    size_t column;      /* where it fits, its place in the scorecard */
    double total;
};

struct why_report {
    const struct pod *pod;
    const struct workload_change *change; /* that would create it, or NULL */
    enum verdict verdict;
    struct refusal refusal; /* its message is NULL if nothing stands in the way */
    const struct task_class *class;
    struct scorecard card;
    VEC(struct why_node) nodes;        /* feasible ones first, the best first; then by name */
    const char *job, *queue, *blocker; /* each may be NULL */
    struct decision preemption;        /* what would make room, if it fits nowhere */
};

/* In place of kube_run_place_all(). `name` is "namespace/pod", or a pod in `namespace`, which may
 * be NULL for any. A workload's name stands for one of its pods, a pending one if it has any.
 * Either may follow a kind, as in "deploy/web". */
stow_status why_report_make(struct kube_run *run, const char *name, const char *namespace,
                            struct why_report *out, stow_error *err);
void why_report_view(struct kube *kube, const struct why_report *report, struct why_view *out);
void why_report_free(struct why_report *report);

/* The weighted score of a feasible node under one of the shape's scores. */
static inline double why_report_score(const struct why_report *report, const struct why_node *node,
                                      size_t score)
{
    return report->card.scores[score * report->card.node_count + node->column];
}

#endif
