/* Implements survival.h. The drained nodes are deleted first, since a cordoned node would still
 * count in a topology spread. */
#include "whatif/questions/survival.h"

#include "base/core/bits.h"
#include "whatif/questions/availability.h"
#include "whatif/questions/removal_each.h"
#include "whatif/questions/removal_proof.h"

/* The cluster without the drained nodes. */
struct remainder {
    struct trial trial;
    struct node_group_list groups;
};

/* Takes the disabled nodes out of the groups, and drops the groups that are then empty. */
static void drop_disabled(const struct cluster *cluster, struct node_group_list *groups)
{
    size_t kept_groups = 0;
    EACH_IN (g, groups) {
        struct node_group group = groups->at[g];
        size_t kept = 0;
        EACH_IN (i, &group.nodes)
            if (!bits_has(cluster->disabled, group.nodes.at[i]))
                group.nodes.at[kept++] = group.nodes.at[i];
        group.nodes.count = kept;
        if (kept)
            groups->at[kept_groups++] = group;
        else
            vec_free(&group.nodes);
    }
    groups->count = kept_groups;
}

static struct remainder remainder_begin(struct simulation *sim, const struct survival *survival,
                                        const struct node_list *drained)
{
    struct remainder remainder = {trial_begin(sim)};
    removal_delete_nodes(sim, drained);
    sim->ops->removal->prepare(sim, survival->how);
    remainder.groups = nodes_group(sim, survival->grouping);
    drop_disabled(sim->cluster, &remainder.groups);
    return remainder;
}

static void remainder_end(struct simulation *sim, struct remainder *remainder)
{
    node_group_list_free(&remainder->groups);
    removal_undo_case(sim, remainder->trial);
    census_discard(&sim->census);
}

struct removal_result_list survival_simulate(struct simulation *sim,
                                             const struct survival *survival,
                                             const struct node_list *drained)
{
    struct remainder remainder = remainder_begin(sim, survival, drained);
    struct removal_result_list results =
        removal_simulate_each(sim, &remainder.groups, survival->how);
    remainder_end(sim, &remainder);
    return results;
}

bool survival_holds(struct simulation *sim, struct survival *survival,
                    const struct node_list *drained)
{
    struct notes_mark notes = notes_mark(sim->notes);
    struct removal_result_list results = survival_simulate(sim, survival, drained);
    bool holds = true;
    for (size_t i = 0; holds && i < results.count; i++) {
        const struct plan_view *view = &results.at[i].view;
        holds =
            view->verdict != VERDICT_NO && !(view->is_order_dependent && search_needs_reruns(sim));
        survival->last_failed = holds ? survival->last_failed : results.at[i].name;
    }
    removal_result_list_free(&results);
    notes_discard(sim->notes, sim->atoms, notes);
    return holds;
}

static bool survives(struct removal_prover *prover, const struct node_list *nodes, size_t rerun,
                     struct outcome *outcome)
{
    struct simulation *sim = prover->sim;
    if (availability_decides(sim) && removal_surely_fails_workloads(sim, nodes, prover->how, NULL))
        return false;
    if (removal_always_succeeds(prover, nodes))
        return true;
    struct trial trial = trial_begin(sim);
    struct removal_counts counts = removal_count_failures(sim, nodes, prover->how, rerun, outcome);
    removal_undo_case(sim, trial);
    return !counts.failures && !counts.lost;
}

bool survival_holds_in(struct simulation *sim, struct survival *survival,
                       const struct node_list *drained, size_t rerun)
{
    struct notes_mark notes = notes_mark(sim->notes);
    struct remainder remainder = remainder_begin(sim, survival, drained);
    const struct node_group_list *groups = &remainder.groups;
    struct removal_prover prover = removal_prover_begin(sim, survival->how);
    struct outcome outcome = {0};
    size_t first = 0;
    EACH_IN (i, groups)
        first = groups->at[i].name == survival->last_failed ? i : first;
    bool holds = true;
    for (size_t i = 0; holds && i < groups->count; i++) {
        const struct node_group *group = &groups->at[(first + i) % groups->count];
        holds = survives(&prover, &group->nodes, rerun, &outcome);
        survival->last_failed = holds ? survival->last_failed : group->name;
    }
    outcome_free(&outcome);
    removal_prover_free(&prover);
    remainder_end(sim, &remainder);
    notes_discard(sim->notes, sim->atoms, notes);
    return holds;
}
