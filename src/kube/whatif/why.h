/* Why does this pod fit, or not, on each node? It is judged against the bound pods alone. */
#ifndef KUBE_WHATIF_WHY_H
#define KUBE_WHATIF_WHY_H

#include "kube/whatif/place.h"
#include "sched/engine/verdict.h"
#include "sched/preempt/preempt.h"
#include "whatif/answer/view.h"

struct node_judgement {
    node_id node;
    LIST(char) reasons; /* NULL if the pod fits */
    size_t column;      /* where it fits, its place in the scorecard */
    double total;
};

struct judgement {
    const struct pod *pod;
    const struct change *change; /* that would create it, or NULL */
    enum verdict verdict;
    struct refusal refusal; /* its message is NULL if nothing stands in the way */
    const struct shape *shape;
    struct scorecard card;
    VEC(struct node_judgement) nodes;  /* feasible ones first, the best first; then by name */
    const char *job, *queue, *blocker; /* each may be NULL */
    struct decision preemption;        /* what would make room, if it fits nowhere */
};

/* In place of play_run(). `name` is "namespace/pod", or a pod in `namespace`, which may be
 * NULL for any. A workload's name stands for one of its pods, a pending one if it has any.
 * Either may follow a kind, as in "deploy/web". */
stow_status ask_why(struct play *play, const char *name, const char *namespace,
                    struct judgement *out, stow_error *err);
void judgement_view(struct kube *kube, const struct judgement *j, struct why_view *out);
void judgement_free(struct judgement *judgement);

/* Takes away what the change would stop before it creates the pod. */
void ask_make_way(struct kube *kube, const struct change *change, const struct pod *pod);

/* The weighted score of a feasible node under one of the shape's scores. */
static inline double judgement_score(const struct judgement *judgement,
                                     const struct node_judgement *node, size_t score)
{
    return judgement->card.scores[score * judgement->card.node_count + node->column];
}

#endif
