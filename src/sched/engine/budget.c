/* Disruption budgets: each is a name and the number of evictions that it still allows. */
#include "sched/engine/undo.h"

int64_t budget_left(const struct cluster *cluster, const char *name)
{
    const struct map_slot *slot = map_find(&cluster->budgets, MAP_KEY(name));
    return slot ? slot->number : 0;
}

void apply_budget(struct cluster *cluster, const char *name, int64_t allowed)
{
    /* A budget that allows nothing is not stored, so budgets that are gone take no memory. */
    if (allowed > 0)
        map_slot(&cluster->budgets, MAP_KEY(name))->number = allowed;
    else
        map_remove(&cluster->budgets, MAP_KEY(name));
    cluster->budget_changes++;
}

stow_status budget_set(struct cluster *cluster, const char *name, int64_t allowed)
{
    int64_t old = budget_left(cluster, name);
    if (old == (allowed > 0 ? allowed : 0))
        return STOW_OK;
    if (!undo_reserve(cluster, 1) || !map_reserve(&cluster->budgets, 1))
        return STOW_ENOMEM;
    undo_record(cluster, (struct undo){.kind = UNDO_BUDGET, .atom = name, .number = old});
    apply_budget(cluster, name, allowed);
    return STOW_OK;
}
