/* Implements census.h, with one pass over the engine's tasks. */
#include "whatif/questions/census.h"

#include "whatif/questions/simulation.h"

static struct task_count *count_for(struct census *census, const void *key)
{
    struct map_slot *slot = must_slot(&census->numbers, key);
    if (!slot->number) {
        must_push(&census->counts, (struct task_count){0});
        slot->number = (int64_t)census->counts.count;
    }
    return &census->counts.at[slot->number - 1];
}

static void add_to(struct task_count *count, const struct member *member)
{
    count->tasks++;
    count->ready += member->is_ready;
    count->starting += member->is_starting;
}

static void add_member(struct census *census, const struct member *member)
{
    struct task_count *count = count_for(census, member->workload);
    count->desired = member->replicas > count->desired ? member->replicas : count->desired;
    add_to(count, member);
    EACH (i, member->budgets)
        add_to(count_for(census, member->budgets[i]), member);
}

void census_take(struct simulation *sim)
{
    const struct workload_ops *ops = sim->ops->workloads;
    struct census *census = &sim->census;
    struct budget_goals budgets = {0};
    if (census->is_taken)
        return;
    census->is_taken = true;
    if (ops->list_budgets)
        ops->list_budgets(sim, &budgets);
    EACH_IN (i, &budgets)
        count_for(census, budgets.at[i].name)->desired = budgets.at[i].desired;
    vec_free(&budgets);
    for (task_id id = 0; id < sim->cluster->tasks.count; id++) {
        const struct task *task = task_at(sim->cluster, id);
        if (!task->group || task->removed)
            continue;
        struct member member = ops->member_of(sim, id);
        if (member.workload)
            add_member(census, &member);
    }
}

struct task_count census_count(const struct census *census, const void *key)
{
    const struct map_slot *slot = map_find(&census->numbers, MAP_KEY(key));
    return slot ? census->counts.at[slot->number - 1] : (struct task_count){0};
}

void census_discard(struct census *census)
{
    census->is_taken = false;
    vec_free(&census->counts);
    map_free(&census->numbers);
}
