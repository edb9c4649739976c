/* Bounds the price of any fleet from below, by the solver's bound for an easier problem: every task
 * that can move starts with no node, and no rule counts tasks by domain. Tasks that can share no
 * type of node, as in pools with taints, are bounded apart, and the bounds are added. */
#include "whatif/fleet/optimizer.h"

#include "base/core/bits.h"
#include "whatif/fleet/partition.h"
#include "whatif/questions/feasibility.h"

enum {
    BOUND_WORK = 20 * BINPACK_WORK_PER_MS
};

/* Takes all the tasks that can move off their nodes. A task that its own node would no longer
 * accept is not listed, since it could stay there and the solver would not allow that. */
static struct backlog_tasks unbind_all(struct optimizer *o, const struct node_offers *nodes)
{
    struct cluster *cluster = o->sim->cluster;
    struct backlog_tasks tasks = {0};
    EACH_IN (i, nodes)
        optimizer_add_tasks(o, nodes->at[i].node, &tasks);
    EACH_IN (i, &tasks)
        must_succeed(task_unbind(cluster, tasks.at[i].task));
    size_t kept = 0;
    EACH_IN (i, &tasks) {
        struct backlog_task t = tasks.at[i];
        struct node_block home = {cluster, &t.node, .lanes = 1};
        if (task_class_filter(simulation_task_class(o->sim, t.task), LOCAL_FILTERS, &home, 1))
            tasks.at[kept++] = (struct backlog_task){t.task, NO_NODE, .tag = t.tag};
    }
    tasks.count = kept;
    return tasks;
}

/* Joins the classes that one type allows. Returns the first class of each type, or else the number
 * of classes. */
static uint32_t *join_classes(const struct binpack_problem *problem, uint32_t *sets)
{
    uint32_t *firsts = must_array(problem->type_count, uint32_t);
    for (size_t t = 0; t < problem->type_count; t++) {
        firsts[t] = (uint32_t)problem->class_count;
        for (size_t w = 0; w * 64 < problem->class_count; w++) {
            EACH_BIT (bit, problem->types[t].allows[w]) {
                uint32_t class = (uint32_t)(w * 64 + bit);
                firsts[t] = firsts[t] < class ? firsts[t] : class;
                partition_join(sets, firsts[t], class);
            }
        }
    }
    return firsts;
}

static double add_up_bounds(const struct backlog *backlog)
{
    const struct binpack_problem *whole = &backlog->problem;
    uint32_t *sets = partition_create(whole->class_count + 1), *firsts = join_classes(whole, sets);
    struct item_class *classes = must_array(whole->class_count, struct item_class);
    struct bin_type *types = must_array(whole->type_count, struct bin_type);
    double sum = 0;
    for (uint32_t root = 0; root < whole->class_count; root++) {
        if (sets[root] != root)
            continue;
        struct binpack_problem part = {whole->dimensions, classes, whole->class_count, types,
                                       .work = BOUND_WORK};
        for (uint32_t c = 0; c < whole->class_count; c++) {
            classes[c] = whole->classes[c];
            classes[c].count = partition_find(sets, c) == root ? classes[c].count : 0;
            classes[c].most_per_bin =
                backlog->sets.at[c].counters.count ? 0 : classes[c].most_per_bin;
        }
        for (size_t t = 0; t < whole->type_count; t++)
            if (partition_find(sets, firsts[t]) == root)
                types[part.type_count++] = whole->types[t];
        struct binpack_result result;
        must_succeed(binpack_solve(&part, &result));
        sum += result.lower_bound;
        binpack_result_free(&result);
    }
    free(sets);
    free(firsts);
    free(classes);
    free(types);
    return sum;
}

double optimizer_lower_bound(struct optimizer *o)
{
    struct simulation *sim = o->sim;
    struct node_offers offers = {0};
    struct backlog backlog = {sim->cluster, .tags_agree = platform_suits};
    struct trial trial = trial_begin(sim);
    double bound = 0;
    EACH_NODE (node, sim->cluster) {
        const struct known_node *known = &o->nodes[node];
        bound += known->obstacle ? known->price : 0;
        must_push(&offers, (struct node_offer){node, known->obstacle ? 0 : known->price,
                                               .tag = known->platform});
    }
    struct backlog_tasks tasks = unbind_all(o, &offers);
    EACH_IN (i, &o->offers) {
        node_id node = optimizer_add_sample(o, i);
        if (node != NO_NODE)
            must_push(&offers, optimizer_offer_of_sample(o, i, node));
    }
    if (tasks.count && backlog_lift(&backlog, &tasks)) {
        EACH_IN (s, &backlog.sets)
            backlog.sets.at[s].passing = NULL;
        backlog_describe(&backlog, &offers);
        bound += add_up_bounds(&backlog);
    }
    trial_undo(sim, trial);
    backlog_free(&backlog);
    vec_free(&tasks);
    vec_free(&offers);
    return bound;
}
