/* The workloads that decide the verdict, as `--only` names them. The tasks of other workloads are
 * scheduled as usual, and take room. */
#ifndef WHATIF_QUESTIONS_SELECTION_H
#define WHATIF_QUESTIONS_SELECTION_H

#include "whatif/questions/workloads.h"

/* A zeroed selection has every workload. */
struct selection {
    bool is_given;
    struct map names; /* a set. If `--only` is not given, it may have the proposed workloads. */
};

static inline bool selection_has(const struct selection *selection, const char *workload)
{
    return !selection->is_given || map_find(&selection->names, MAP_KEY(workload));
}

/* Returns whether the user asks about this very workload: `--only` names it, or else it is
 * proposed. Only questions that require availability may call this. */
static inline bool selection_singles_out(const struct selection *selection, const char *workload)
{
    return map_find(&selection->names, MAP_KEY(workload));
}

/* Returns whether the task's workload is in the simulation's selection. */
bool selection_has_task(struct simulation *sim, task_id task);

/* Fills the simulation's selection from the values of `--only`. Each is "proposal", "ns/NAMESPACE"
 * or "NAMESPACE/WORKLOAD". It refuses a value that names nothing, since a mistyped name would
 * otherwise give a yes. */
stow_status selection_read(struct simulation *sim, const char *const *values, size_t count,
                           stow_error *err);

#endif
