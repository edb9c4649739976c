/* Implements the check of removals against the order of the run. Each rerun of the run is followed
 * by the rerun of the removal that has the same number. */
#include "whatif/questions/removal_order.h"

#include "base/core/bits.h"
#include "whatif/questions/order_proofs.h"

enum {
    /* Up to this many groups are all tried after each run. */
    FEW_GROUPS = 64
};

static uint64_t *nodes_used(const struct cluster *cluster, const struct outcome *run)
{
    uint64_t *used = must_array(cluster->block_count, uint64_t);
    EACH_IN (i, &run->placed)
        bits_add(used, task_at(cluster, run->placed.at[i])->node);
    return used;
}

static bool has_any(const struct node_list *nodes, const uint64_t *set)
{
    EACH_IN (i, nodes)
        if (bits_has(set, nodes->at[i]))
            return true;
    return false;
}

uint64_t *removal_groups_to_check(const struct cluster *cluster, const struct outcome *run,
                                  const struct node_group_list *groups)
{
    uint64_t *used = nodes_used(cluster, run), *set = must_array(groups->count / 64 + 1, uint64_t);
    for (size_t i = 0; run->placed.count && i < groups->count; i++)
        if (groups->count <= FEW_GROUPS || has_any(&groups->at[i].nodes, used))
            bits_add(set, i);
    free(used);
    return set;
}

struct checker {
    struct simulation *sim;
    const struct node_group_list *groups;
    enum removal_mode how;
    bool stops_early;
    struct removal_order_check out;
    size_t failures; /* how many groups have failed at least once */
};

/* Tries the removal of one group. `used` is the set of the nodes on which the run placed a task. */
static void try_group(struct checker *c, struct order_check *check, size_t group,
                      const uint64_t *used)
{
    struct simulation *sim = c->sim;
    const struct node_list *nodes = &c->groups->at[group].nodes;
    struct trial trial = trial_begin(sim);
    struct removal_counts counts =
        removal_count_failures(sim, nodes, c->how, check->rerun, &check->outcome);
    if (counts.failures || counts.lost) {
        check->passes = false;
        c->failures += !bits_has(c->out.failed, group);
        bits_add(c->out.failed, group);
        c->out.fails_in_default_order |= !check->rerun;
        check->always_fails =
            check->always_fails || (!check->rerun && !has_any(nodes, used) &&
                                    (counts.lost || counts.is_always_blocked ||
                                     (check->outcome.unplaced.count &&
                                      outcome_fails_on_empty_nodes(sim, &check->outcome))));
    }
    trial_undo(sim, trial);
}

/* Tries the groups after one run. A group that has failed before is tried again only while looking
 * for a run after which every group passes. */
static void try_groups(struct order_check *check, void *context)
{
    struct checker *c = context;
    struct cluster *cluster = c->sim->cluster;
    uint64_t *used = nodes_used(cluster, &check->outcome),
             *tried = removal_groups_to_check(cluster, &check->outcome, c->groups);
    c->sim->ops->removal->prepare(c->sim, c->how);
    for (size_t i = 0; i < c->groups->count && !(c->stops_early && c->failures); i++)
        if (bits_has(c->out.failed, i) ? check->seeks_success && check->passes : bits_has(tried, i))
            try_group(c, check, i, used);
    check->always_fails |= c->stops_early;
    check->needs_no_more_failures = c->stops_early ? c->failures : c->failures == c->groups->count;
    free(used);
    free(tried);
}

static void try_after_each_rerun(struct checker *c)
{
    size_t tasks = 0;
    EACH_IN (i, c->groups)
        tasks += nodes_count_tasks(c->sim->cluster, &c->groups->at[i].nodes);
    c->out.failed = must_array(c->groups->count / 64 + 1, uint64_t);
    c->out.rerun = run_order_check(c->sim, tasks, try_groups, c);
}

struct removal_order_check removal_check_orders(struct simulation *sim,
                                                const struct node_group_list *groups,
                                                enum removal_mode how)
{
    struct checker c = {sim, groups, how};
    try_after_each_rerun(&c);
    return c.out;
}

bool removal_passes_in_all_orders(struct simulation *sim, const struct node_group_list *groups,
                                  enum removal_mode how)
{
    struct checker c = {sim, groups, how, true};
    try_after_each_rerun(&c);
    free(c.out.failed);
    return !c.failures;
}

void removal_mark_order_dependent(struct simulation *sim, const struct removal_order_check *check,
                                  struct removal_result *results, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bits_has(check->failed, i))
            view_mark_order_dependent(sim, &results[i].view);
}
