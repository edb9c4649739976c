/* Simulates the removal of some nodes, by a drain or a failure, and finds where their tasks go.
 * Call these functions after a run, and after the frontend's prepare(). */
#ifndef WHATIF_QUESTIONS_REMOVAL_H
#define WHATIF_QUESTIONS_REMOVAL_H

#include "whatif/answer/workload_view.h"
#include "whatif/questions/nodes.h"
#include "whatif/questions/rerun.h"

enum {
    /* Above this many tasks, a search samples nodes, because comparing all of them at each step is
     * too slow. */
    MANY_TASKS = 2000
};

/* A line of the answer about one task on a removed node. */
struct task_note {
    const char *task, *node;
    const char *message; /* why its eviction is refused, or NULL */
    enum removal_warning warning;
    bool is_loss; /* the warning says why nothing would replace the task */
};

struct task_note_list {
    struct task_note *at;
    size_t count, capacity;
};

/* The answer for one removal. A zeroed struct is empty. */
struct removal_result {
    const char *name; /* the name of the node or group that is removed */
    LIST(char) nodes;
    enum removal_mode how;
    size_t displaced, unreplaced; /* `unreplaced` counts the displaced tasks that leave for good */
    size_t rounds;     /* rounds of evictions; each waits for the replacements of the one before */
    bool is_contended; /* two of the nodes compete for one disruption budget */
    struct plan_view view;
    struct workload_view workloads;
    /* The tasks that stay on a drained node, that have a warning, and that cannot be evicted. */
    struct task_note_list staying, warnings, blocked;
};

struct removal_result_list {
    struct removal_result *at;
    size_t count, capacity;
};

/* Removes the nodes, and checks the verdict with reruns. If the default order fails and a rerun
 * succeeds, the result is that rerun's. The removal is left in effect, for the caller to undo or
 * keep. */
struct removal_result removal_simulate(struct simulation *sim, const struct node_list *nodes,
                                       enum removal_mode how);
/* Does the same for a drain. With more than MANY_TASKS, each task chooses among a sample of the
 * nodes that it fits. `out` gets the outcome of the drain that is in effect. */
struct removal_result removal_simulate_batch(struct simulation *sim, const struct node_list *nodes,
                                             struct outcome *out);
/* Does the same, and undoes the removal. This function and removal_count_failures() first make a
 * quick attempt, in which the nodes are only disabled and each task chooses among a sample of
 * nodes. If that leaves a task unplaced or evicts one, the removal is repeated exactly. */
struct removal_result removal_simulate_and_undo(struct simulation *sim,
                                                const struct node_list *nodes,
                                                enum removal_mode how);

/* The result of a removal, in numbers only. */
struct removal_counts {
    /* Tasks that cannot be placed or evicted. If workloads decide the verdict (availability.h), it
     * counts the blocked evictions, and how far those workloads fall short. */
    size_t failures;
    /* How many tasks are lost with a failed node, since nothing would replace them. If workloads
     * decide the verdict, it counts the part of `failures` that no placement could avoid. */
    size_t lost;
    bool is_always_blocked; /* some eviction is refused in every order */
    bool is_contended;      /* two of the nodes compete for one disruption budget */
    bool may_return;        /* a replacement may be sent back to a removed node */
};

/* Removes the nodes in the order of one rerun, without making any messages. The removal is left in
 * effect. */
struct removal_counts removal_count_failures(struct simulation *sim, const struct node_list *nodes,
                                             enum removal_mode how, size_t rerun,
                                             struct outcome *out);

/* Does the same for a drain of only some tasks of the nodes. `tasks` is the set of their names.
 * Unless `report` is NULL, the drain is also described there, with no reruns. */
struct removal_counts removal_evict_some(struct simulation *sim, const struct node_list *nodes,
                                         const struct map *tasks, size_t rerun, struct outcome *out,
                                         struct removal_result *report);

/* Returns why a search must not remove a node for good, whatever its tasks could do, or NULL. */
const char *removal_why_node_is_kept(struct simulation *sim, node_id node);

/* Returns whether the removal of the nodes fails the workloads that decide the verdict, even if
 * every replacement runs. It changes nothing. See availability_count_sure_failures() for `failing`.
 */
bool removal_surely_fails_workloads(struct simulation *sim, const struct node_list *nodes,
                                    enum removal_mode how, struct map *failing);

/* Deletes drained nodes, and the tasks that stayed on them. If the frontend cannot mark nodes, they
 * only stay disabled. */
void removal_delete_nodes(struct simulation *sim, const struct node_list *nodes);

/* See struct removal_ops. */
static inline bool removal_schedules_by_priority(struct simulation *sim)
{
    return sim->ops->removal->schedules_by_priority &&
           sim->ops->removal->schedules_by_priority(sim);
}

/* Undoes a trial that holds a removal, and also resets the count of arrivals, which the shuffles of
 * the next removal depend on. That is safe because a removal first empties the pending queues. */
void removal_undo_case(struct simulation *sim, struct trial trial);

void removal_result_free(struct removal_result *result);
void removal_result_list_free(struct removal_result_list *list);

#endif
