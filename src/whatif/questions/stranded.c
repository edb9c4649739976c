/* Implements stranded.h. A running task's static filters suggest that it is stranded, and
 * its replacement confirms that. Other tasks cannot change what static filters allow, so the
 * replacement has no node in the whole removal either. */
#include "whatif/questions/stranded.h"

#include "whatif/questions/feasibility.h"
#include "whatif/questions/order_proofs.h"
#include "whatif/questions/removal.h"

enum {
    MAX_REPLACEMENTS_TRIED = 4
};

static bool may_use_an_enabled_node(struct simulation *sim, task_id task)
{
    struct cluster *cluster = sim->cluster;
    const struct task_class *class = simulation_task_class(sim, task);
    for (node_id block = 0; block < cluster->block_count; block++)
        if (statically_allowed_nodes(cluster, class, block) & ~cluster->disabled[block])
            return true;
    return false;
}

/* Displaces just this task, and returns whether its replacement fits no node even if it is
 * empty. */
static bool is_stranded(struct simulation *sim, task_id task, enum removal_mode how)
{
    struct outcome outcome = {0};
    struct trial trial = trial_begin(sim);
    sim->ops->run->resume(sim, false);
    sim->ops->removal->displace(sim, task, how);
    sim->ops->removal->place_replacements(sim, false, &outcome);
    bool is_proven = outcome.unplaced.count == 1 && !outcome.placed.count && !outcome.departures &&
                     outcome_fails_on_empty_nodes(sim, &outcome);
    trial_undo(sim, trial);
    outcome_free(&outcome);
    return is_proven;
}

/* Returns the node's first task that is replaced and seems stranded, or NO_TASK. `seen` is the set
 * of the replica groups that have been looked at. */
static task_id find_candidate(struct simulation *sim, node_id node, enum removal_mode how,
                              struct map *seen)
{
    EACH_TASK_ON (task, sim->cluster, node)
        if (!must_slot(seen, task_at(sim->cluster, task)->group)->number++ &&
            sim->ops->removal->impact_on(sim, task, how).kind == IMPACT_REPLACED &&
            !may_use_an_enabled_node(sim, task))
            return task;
    return NO_TASK;
}

bool removal_strands_a_task(struct simulation *sim, const struct node_list *nodes,
                            enum removal_mode how)
{
    /* The loss of one node is as quick to simulate. */
    if (how == DRAINED || nodes->count < 2 || sim->adds_nodes)
        return false;
    struct trial trial = trial_begin(sim);
    EACH_IN (i, nodes)
        must_succeed(node_set_disabled(sim->cluster, nodes->at[i], true));
    struct map seen = {0};
    bool is_proven = false;
    for (size_t i = 0, tried = 0; !is_proven && i < nodes->count && tried < MAX_REPLACEMENTS_TRIED;
         i++) {
        task_id task = find_candidate(sim, nodes->at[i], how, &seen);
        tried += task != NO_TASK;
        is_proven = task != NO_TASK && is_stranded(sim, task, how);
    }
    map_free(&seen);
    removal_undo_case(sim, trial);
    return is_proven;
}
