/* What a drain or a loss of nodes does to each workload, in the form in which it is printed. All
 * texts are atoms, and a zeroed view is empty. */
#ifndef WHATIF_ANSWER_WORKLOAD_VIEW_H
#define WHATIF_ANSWER_WORKLOAD_VIEW_H

#include "base/core/vec.h"
#include "whatif/answer/answer.h"

/* What happens to a workload, from the least serious to the most. */
enum workload_state {
    WORKLOAD_MOVES,       /* it keeps serving, and all its tasks come back */
    WORKLOAD_WAS_DOWN,    /* it had no ready task to begin with */
    WORKLOAD_UNKNOWN,     /* there is a doubt whether its tasks come back */
    WORKLOAD_DEGRADED,    /* it keeps serving, but some task does not come back */
    WORKLOAD_BLOCKS,      /* a drain cannot evict one of its tasks */
    WORKLOAD_OVER_BUDGET, /* it ends with fewer ready tasks than its disruption budget asks for */
    WORKLOAD_DOWN,        /* it stops serving, for a while or for good */
    WORKLOAD_STATE_COUNT
};

/* A workload that does more than move. */
struct workload_row {
    const char *workload, *kind;
    enum workload_state state;
    int64_t replicas;
    /* Its ready tasks: before the removal, at the worst moment, and once all that can come back has
     * come back. */
    int64_t ready_before, ready_least, ready_after;
    const char *budget;     /* the disruption budget that it breaks, or NULL */
    int64_t budget_desired; /* how many ready tasks that budget asks for */
    bool affects_verdict;
    bool is_worse; /* its state would be better without the proposal */
};

struct workload_view {
    VEC(struct workload_row) harmed; /* the most serious first, and then by name */
    VEC(const char *) moved;         /* the names of the workloads that only move */
    bool is_compared;                /* the rows' `is_worse` has been worked out */
};

/* Returns the state as JSON spells it, such as "over_budget". */
const char *workload_state_name(enum workload_state state);
/* Returns what is said of `count` workloads in the state, such as "goes down" or "go down". */
const char *workload_state_words(enum workload_state state, size_t count);
/* Returns what happens to the workload, as an atom to follow its name. */
const char *workload_row_outcome(struct atoms *atoms, const struct workload_row *row);
/* Returns a summary such as "1 workload is degraded, 3 only move", as an atom. If any workloads
 * make the verdict a no, it has just those. It is empty if the view is. */
const char *workload_view_summary(struct atoms *atoms, const struct workload_view *view);

/* Sets `is_worse` in each row whose workload is better off in `without_proposal`. */
void workload_view_mark_worse(struct workload_view *view,
                              const struct workload_view *without_proposal);
void workload_view_transfer(struct transfer *t, struct workload_view *view);
void workload_view_free(struct workload_view *view);

#endif
