/* The entry points of preemption. */
#include "sched/preempt/preempt.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/preempt/by_priority.h"
#include "sched/preempt/cheapest_node.h"

static stow_status find_node_and_victims(struct victim_search *search, struct task_class *class,
                                         struct decision *out)
{
    enum victim_outcome outcome = VICTIMS_NONE;
    node_id node = task_at(search->cluster, search->task)->held_node;
    search->only_terminating = true;
    if (node != NO_NODE && (!search->among || bits_has(search->among, node)))
        TRY(victims_find(search, node, &outcome));
    search->only_terminating = false;
    if (outcome != VICTIMS_FOUND)
        TRY(cheapest_node_find(search, class, &node, &outcome));
    if (outcome != VICTIMS_FOUND)
        return STOW_OK;
    if (!vec_reserve(&out->victims, search->victims.count))
        return STOW_ENOMEM;
    EACH_IN (i, &search->victims)
        vec_put(&out->victims, search->victims.at[i].task);
    out->node = node;
    return STOW_OK;
}

bool preempt_is_possible(const struct cluster *cluster, const struct spec *spec)
{
    return spec->may_preempt && spec->profile->eviction &&
           cluster->lowest_priority <= max_victim_priority(spec);
}

stow_status preempt_find_among(struct cluster *cluster, task_id task,
                               struct victim_strategy *strategy, const uint64_t *among,
                               struct decision *out)
{
    out->node = NO_NODE;
    out->victims.count = 0;
    if (!cluster->node_count ||
        (!strategy && !preempt_is_possible(cluster, task_spec(cluster, task))))
        return STOW_OK;
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    struct victim_search search = {
        .cluster = cluster, .class = class, .task = task, .strategy = strategy, .among = among};
    stow_status status = find_node_and_victims(&search, class, out);
    victim_search_free(&search);
    return status;
}

stow_status preempt_find_with(struct cluster *cluster, task_id task,
                              struct victim_strategy *strategy, struct decision *out)
{
    return preempt_find_among(cluster, task, strategy, NULL, out);
}

stow_status preempt_find(struct cluster *cluster, task_id task, struct decision *out)
{
    return preempt_find_with(cluster, task, NULL, out);
}

stow_status choose_node_or_preempt(struct cluster *cluster, task_id task, struct decision *out)
{
    out->victims.count = 0;
    TRY(choose_node(cluster, task, &out->node));
    return out->node == NO_NODE ? preempt_find(cluster, task, out) : STOW_OK;
}

void decision_free(struct decision *decision)
{
    vec_free(&decision->victims);
}

task_id preempt_displaced_holder(const struct cluster *cluster, task_id task, node_id node)
{
    task_id id = cluster->nodes[node].first_holder;
    while (id != NO_TASK &&
           (task_spec(cluster, id)->priority >= task_spec(cluster, task)->priority ||
            hold_blocks(cluster, id, task)))
        id = task_next_holder(cluster, id);
    return id;
}
