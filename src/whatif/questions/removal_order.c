/* Each rerun of the play is followed by the same rerun of the move. */
#include "whatif/questions/removal_order.h"

#include "whatif/questions/order_proofs.h"

enum {
    FEW_REGIONS = 64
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
        if (groups->count <= FEW_REGIONS || has_any(&groups->at[i].nodes, used))
            bits_add(set, i);
    free(used);
    return set;
}

struct trying {
    struct simulation *sim;
    const struct node_group_list *groups;
    enum removal_mode how;
    bool stops_early;
    struct removal_order_check out;
    size_t failures; /* of the regions, each once */
};

/* `used` are the nodes where the play has put something. */
static void try_region(struct trying *t, struct order_check *survey, size_t group,
                       const uint64_t *used)
{
    struct simulation *sim = t->sim;
    const struct node_list *nodes = &t->groups->at[group].nodes;
    struct trial trial = trial_begin(sim);
    struct vacated own =
        removal_count_failures(sim, nodes, t->how, survey->rerun, &survey->outcome);
    if (own.failures || own.lost) {
        survey->passes = false;
        t->failures += !bits_has(t->out.failed, group);
        bits_add(t->out.failed, group);
        t->out.fails_in_default_order |= !survey->rerun;
        survey->always_fails =
            survey->always_fails || (!survey->rerun && !has_any(nodes, used) &&
                                     (own.lost || own.is_always_blocked ||
                                      (survey->outcome.unplaced.count &&
                                       outcome_fails_on_empty_nodes(sim, &survey->outcome))));
    }
    trial_undo(sim, trial);
}

/* One that has failed before is tried again only in search of a play after which all hold. */
static void try_regions(struct order_check *survey, void *context)
{
    struct trying *t = context;
    struct cluster *cluster = t->sim->cluster;
    uint64_t *used = nodes_used(cluster, &survey->outcome),
             *tried = removal_groups_to_check(cluster, &survey->outcome, t->groups);
    t->sim->ops->removal->prepare(t->sim, t->how);
    for (size_t i = 0; i < t->groups->count && !(t->stops_early && t->failures); i++)
        if (bits_has(t->out.failed, i) ? survey->seeks_success && survey->passes
                                       : bits_has(tried, i))
            try_region(t, survey, i, used);
    survey->always_fails |= t->stops_early;
    survey->has_seen_all = t->stops_early ? t->failures : t->failures == t->groups->count;
    free(used);
    free(tried);
}

static void try_after_each_play(struct trying *t)
{
    size_t tasks = 0;
    EACH_IN (i, t->groups)
        tasks += nodes_count_tasks(t->sim->cluster, &t->groups->at[i].nodes);
    t->out.failed = must_array(t->groups->count / 64 + 1, uint64_t);
    t->out.rerun = run_order_check(t->sim, tasks, try_regions, t);
}

struct removal_order_check removal_check_orders(struct simulation *sim,
                                                const struct node_group_list *groups,
                                                enum removal_mode how)
{
    struct trying t = {sim, groups, how};
    try_after_each_play(&t);
    return t.out;
}

bool removal_passes_in_all_orders(struct simulation *sim, const struct node_group_list *groups,
                                  enum removal_mode how)
{
    struct trying t = {sim, groups, how, true};
    try_after_each_play(&t);
    free(t.out.failed);
    return !t.failures;
}

void removal_mark_order_dependent(struct simulation *sim, const struct removal_order_check *sequels,
                                  struct removal_result *futures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bits_has(sequels->failed, i))
            view_mark_order_dependent(sim, &futures[i].view);
}
