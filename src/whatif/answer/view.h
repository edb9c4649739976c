/* Answers as they are printed, in any dialect. All texts are atoms, and all zeros is empty. */
#ifndef WHATIF_ANSWER_VIEW_H
#define WHATIF_ANSWER_VIEW_H

#include "base/core/vec.h"
#include "whatif/answer/answer.h"

struct task_row {
    const char *task, *node;
    const char *workload; /* the name under which it is folded with its replicas */
    const void *source;   /* the dialect's own record of it */
    const char *from;     /* the node that it had to leave, or NULL */
};

struct unplaced_row {
    const char *task, *workload;
    struct refusal refusal;
    bool affects_verdict; /* toward the verdict */
    bool is_pinned;       /* to one node, which its name tells */
};

struct evicted_row {
    const char *task, *node, *preemptor, *moved_to;
    const char *why_not_moved; /* if it does not move, why not */
    bool affects_verdict;
};

struct task_rows {
    struct task_row *at;
    size_t count, capacity;
};

struct plan_view {
    enum verdict verdict;
    bool is_order_dependent;
    struct task_rows placed, stopped, updated; /* the last, in place */
    VEC(struct unplaced_row) unplaced;
    VEC(struct evicted_row) evicted;
    VEC(const char *) stalled;  /* a sentence for each rollout that cannot finish */
    VEC(const void *) failures; /* the dialect's own records of them */
};

void plan_view_free(struct plan_view *view);

struct node_row {
    const char *node;
    LIST(char) reasons; /* NULL if the task fits */
    LIST(char) victims; /* optional: if it does not, those whose eviction would let it */
    /* If it fits, or has victims: one for each of the view's names, NAN where it does not apply. */
    const double *scores;
    double total;
};

struct why_view {
    const char *task;
    enum verdict verdict;
    struct refusal refusal;            /* its message is NULL if nothing stands in the way */
    const char *job, *queue, *blocker; /* each may be NULL */
    const char *current_state;         /* a sentence on where it is now, or NULL */
    LIST(char) score_names;
    VEC(struct node_row) nodes; /* the feasible ones first, the best first */
    size_t feasible;
    const char *preempts_on; /* NULL unless it fits nowhere and can make room */
    LIST(char) victims;
    const void *failure; /* the dialect's own record */
    struct arena arena;  /* of the scores */
};

void why_view_free(struct why_view *view);

#endif
