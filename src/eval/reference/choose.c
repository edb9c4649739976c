/* Reference implementations of choosing a node and of preemption. They try every node from scratch
 * each time. */
#include "eval/reference/reference.h"

/* Moves to `to` the pending tasks whose holds on the node count against the task being placed. */
static void move_holders(struct reference *reference, node_id node, node_id to)
{
    const struct cluster *cluster = reference->cluster;
    EACH_IN (i, &cluster->holders) {
        task_id id = cluster->holders.at[i];
        const struct task *holder = task_at(cluster, id);
        if (id != reference->task && holder->held_node == node && holder->node == NO_NODE &&
            task_hold_expiry(cluster, holder) > cluster->now &&
            task_spec(cluster, id)->priority >= task_spec(cluster, reference->task)->priority)
            reference_move(reference, id, to);
    }
}

/* Runs the filters with and without the tasks that hold the node, as kube-scheduler does for
 * nominated pods. Both runs must pass. */
static enum reference_fit filter_with_holds(struct reference *reference, node_id node)
{
    if (!reference->cluster->nodes[node].def)
        return REFERENCE_UNRESOLVABLE;
    move_holders(reference, node, node);
    enum reference_fit with = reference_filter(reference, node);
    move_holders(reference, node, NO_NODE);
    return with != REFERENCE_FITS ? with : reference_filter(reference, node);
}

node_id reference_choose(const struct cluster *cluster, task_id task)
{
    struct reference reference = reference_create(cluster, task);
    node_id *nodes = must_array(cluster_slot_count(cluster), node_id), best = NO_NODE;
    int64_t *totals = must_array(cluster_slot_count(cluster), int64_t), top = INT64_MIN;
    size_t count = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        if (filter_with_holds(&reference, node) == REFERENCE_FITS)
            nodes[count++] = node;
    reference_score(&reference, nodes, count, totals);
    for (size_t i = 0; i < count; i++) {
        int64_t total = nodes[i] == task_at(cluster, task)->held_node ? INT64_MAX : totals[i];
        if (total > top) {
            top = total;
            best = nodes[i];
        }
    }
    free(nodes);
    free(totals);
    reference_free(&reference);
    return best;
}

struct victim_list {
    struct victim *at;
    size_t count, capacity;
};

/* Follows upstream's MoreImportantPod, with ties going to the task that was added first. */
static bool is_more_important(const struct victim *a, const struct victim *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->started != b->started ? a->started < b->started : a->arrival < b->arrival;
}

/* Lists the criteria of upstream's pickOneNodeForPreemption in order. Lower is better. */
static struct eviction_cost cost_of(struct victim_list victims)
{
    int64_t broken = 0, sum = 0;
    EACH_IN (i, &victims) {
        broken += victims.at[i].breaks_budget;
        sum += victims.at[i].priority + (INT64_C(1) << 31);
    }
    return (struct eviction_cost){
        {broken, victims.at[0].priority, sum, (int64_t)victims.count, ~victims.at[0].started}};
}

static struct victim_list candidates_on(const struct reference *reference, node_id node,
                                        bool only_terminating)
{
    const struct cluster *cluster = reference->cluster;
    const struct spec *spec = task_spec(cluster, reference->task);
    const struct eviction_policy *policy = spec->profile->eviction;
    struct victim_list list = {0};
    EACH_IN (i, &reference->on_node[node]) {
        task_id id = reference->on_node[node].at[i];
        const struct task *task = task_at(cluster, id);
        int64_t priority = task->group->spec->priority;
        if (priority + policy->priority_gap <= spec->priority &&
            (task->terminating || !only_terminating))
            must_push(&list, (struct victim){id, false, priority, task->started, task->arrival});
    }
    struct map spent = {0};
    EACH_IN (i, &list) {
        for (size_t j = i + 1; j < list.count; j++) {
            struct victim earlier = list.at[i];
            if (is_more_important(&list.at[j], &earlier)) {
                list.at[i] = list.at[j];
                list.at[j] = earlier;
            }
        }
        LIST(char) budgets = task_at(cluster, list.at[i].task)->group->budgets;
        EACH (b, budgets) {
            struct map_slot *slot = must_slot(&spent, budgets[b]);
            list.at[i].breaks_budget |= ++slot->number > budget_left(cluster, budgets[b]);
        }
    }
    map_free(&spent);
    return list;
}

/* Returns the tasks to evict from a node, or an empty list if evictions cannot help there. */
static struct victim_list victims_on(struct reference *reference, node_id node,
                                     bool only_terminating)
{
    struct victim_list victims = {0};
    if (filter_with_holds(reference, node) != REFERENCE_RESOLVABLE)
        return victims;
    struct victim_list candidates = candidates_on(reference, node, only_terminating);
    EACH_IN (i, &candidates)
        reference_move(reference, candidates.at[i].task, NO_NODE);
    bool helps = filter_with_holds(reference, node) == REFERENCE_FITS;
    for (int breaks_budget = 1; breaks_budget >= 0; breaks_budget--) {
        EACH_IN (i, &candidates) {
            if (candidates.at[i].breaks_budget != breaks_budget)
                continue;
            reference_move(reference, candidates.at[i].task, node);
            if (helps && filter_with_holds(reference, node) != REFERENCE_FITS)
                reference_move(reference, candidates.at[i].task, NO_NODE);
        }
    }
    EACH_IN (i, &candidates) {
        if (reference->node_of[candidates.at[i].task] == NO_NODE) {
            must_push(&victims, candidates.at[i]);
            reference_move(reference, candidates.at[i].task, node);
        }
    }
    vec_free(&candidates);
    return victims;
}

static bool is_cheaper(struct eviction_cost a, struct eviction_cost b)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(a.entries) && a.entries[i] == b.entries[i])
        i++;
    return a.entries[i] < b.entries[i];
}

node_id reference_preempt(const struct cluster *cluster, task_id task, struct task_ids *out)
{
    const struct spec *spec = task_spec(cluster, task);
    const struct eviction_policy *policy = spec->profile->eviction;
    *out = (struct task_ids){0};
    if (!policy || !spec->may_preempt)
        return NO_NODE;
    struct reference reference = reference_create(cluster, task);
    node_id best = task_at(cluster, task)->held_node;
    struct victim_list cheapest = {0};
    if (best != NO_NODE)
        cheapest = victims_on(&reference, best, true);
    bool is_settled = cheapest.count > 0;
    for (node_id node = 0; !is_settled && node < cluster_slot_count(cluster); node++) {
        struct victim_list victims = victims_on(&reference, node, false);
        if (victims.count && (!cheapest.count || is_cheaper(cost_of(victims), cost_of(cheapest)))) {
            vec_free(&cheapest);
            cheapest = victims;
            best = node;
        } else {
            vec_free(&victims);
        }
    }
    EACH_IN (i, &cheapest)
        must_push(out, cheapest.at[i].task);
    vec_free(&cheapest);
    reference_free(&reference);
    return out->count ? best : NO_NODE;
}
