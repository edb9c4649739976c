/* Answers in the form in which they are printed. A frontend fills a view, and the commands print it
 * without knowing the frontend. All texts are atoms, and a zeroed view is empty. */
#ifndef WHATIF_ANSWER_VIEW_H
#define WHATIF_ANSWER_VIEW_H

#include "base/core/vec.h"
#include "whatif/answer/answer.h"

/* A task that is placed, stopped or updated. */
struct task_row {
    const char *task, *node;
    const char *workload; /* the name under which the task is grouped with its replicas */
    const void *source;   /* the frontend's own record of the task */
    const char *from;     /* the node that the task had to leave, or NULL */
    /* Optional: the proposed object that creates the task. Workloads of two kinds may have one
     * name, and then so do their tasks. */
    const char *creator;
};

/* A task that gets no node, or cannot start on the node that it gets. */
struct unplaced_row {
    const char *task, *workload;
    struct refusal refusal;
    bool affects_verdict;
    bool is_pinned;      /* the task can run on only one node, which is part of its name */
    bool is_doubted;     /* the failure is in doubt, so it gives "cannot tell" and not a no */
    const char *creator; /* as in struct task_row */
};

/* A victim of preemption. */
struct evicted_row {
    const char *task, *node, *preemptor, *moved_to;
    const char *why_not_moved; /* used if `moved_to` is NULL */
    bool affects_verdict;
    const char *creator; /* of the preemptor, as in struct task_row */
};

/* A rollout that cannot finish. */
struct stall {
    const char *object; /* the proposed object or workload, as manifests.h names it */
    const char *sentence;
};

struct task_rows {
    struct task_row *at;
    size_t count, capacity;
};

/* A node that an autoscaler adds. Its type and location are older than any worker process. */
struct added_row {
    const char *node, *group;
    const struct node_type *type;
    LIST(struct label) location;
};

struct added_rows {
    struct added_row *at;
    size_t count, capacity;
};

void added_rows_transfer(struct transfer *t, struct added_rows *rows);

/* The result of a run or of a removal. */
struct plan_view {
    enum verdict verdict;
    /* The plan works in some orders of scheduling, and fails in others. */
    bool is_order_dependent;
    struct task_rows placed, stopped, updated; /* `updated` tasks change in place */
    VEC(struct unplaced_row) unplaced;
    VEC(struct evicted_row) evicted;
    VEC(struct stall) stalled;
    struct added_rows added;    /* by the run too, if this is of a removal */
    VEC(const void *) failures; /* the frontend's own records of the failures */
};

/* Refuses a view that points to the frontend's own records. */
void plan_view_transfer(struct transfer *t, struct plan_view *view);
void plan_view_free(struct plan_view *view);

/* What a task's claims for devices lack on one node. */
struct device_shortage {
    const char *text;                         /* NULL if they lack nothing */
    const char *claim, *request, *constraint; /* each may be NULL */
    /* If a request fails on its own: how many devices it wants, how many match it, how many of
     * those have no taint that it minds, and how many of those are free. Otherwise all are 0. */
    int64_t wanted, selected, tolerated, free;
    LIST(char) holders; /* of the devices that it could use, or of the claim */
};

/* How one node suits the task that `why` explains. */
struct node_row {
    const char *node;
    LIST(char) reasons; /* why the task does not fit; NULL if it fits */
    LIST(char) victims; /* the tasks whose eviction would let it fit, or NULL */
    /* One score for each of the view's `score_names`, or NAN where a score does not apply. It is
     * set only if the task fits or there are victims. */
    const double *scores;
    double total;
    struct device_shortage devices;
};

/* The answer of `why`. */
struct why_view {
    const char *task;
    enum verdict verdict;
    struct refusal refusal;            /* its message is NULL if the task can be placed */
    const char *job, *queue, *blocker; /* each may be NULL */
    const char *current_state;         /* a sentence on where the task is now, or NULL */
    LIST(char) score_names;
    VEC(struct node_row) nodes; /* the feasible nodes come first, from the best */
    /* How many of `nodes` are feasible. */
    size_t feasible;
    const char *preempts_on; /* the node where it would preempt `victims`, or NULL */
    LIST(char) victims;
    const void *failure; /* the frontend's own record of the failure */
    struct added_rows added;
    struct arena arena; /* holds the scores */
};

void why_view_free(struct why_view *view);

#endif
