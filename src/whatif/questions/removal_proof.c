/* Implements removal_proof.h.
 *
 * A local filter reads only one node, so each removed node and each replacement takes at most one
 * node from a task. A task whose local filters pass more nodes than that keeps one in any order. A
 * hard topology spread always passes its emptiest domain, whichever that is by then. So a task with
 * one such spread keeps a node if it has that many in every domain. */
#include "whatif/questions/removal_proof.h"

#include "whatif/questions/availability.h"
#include "whatif/questions/feasibility.h"

enum {
    MAX_DOMAINS = 64,
    /* Nodes are counted at least this far, so that one count serves the removal of any one node. */
    MIN_COUNT = 128,
};

struct removal_prover removal_prover_begin(struct simulation *sim, enum removal_mode how)
{
    struct removal_prover prover = {sim, how};
    /* A drain also depends on its disruption budgets. */
    if (how == DRAINED || !sim->ops->removal->is_replaced_alike || sim->cluster->holders.count)
        return prover;
    /* Removing no node shows whether other pending tasks would compete with the replacements. */
    struct outcome outcome = {0};
    struct trial trial = trial_begin(sim);
    removal_count_failures(sim, &(struct node_list){0}, how, 0, &outcome);
    prover.applies = !outcome.competitors && sim->status == STOW_OK;
    removal_undo_case(sim, trial);
    outcome_free(&outcome);
    return prover;
}

void removal_prover_free(struct removal_prover *prover)
{
    map_free(&prover->counts);
}

/* Returns whether the class has no relative filter, or only one spread. `*spread` is set to that
 * spread's counter, or to NULL. */
static bool find_spread(const struct cluster *cluster, const struct task_class *class,
                        const struct counter **spread)
{
    *spread = NULL;
    EACH_OF (const struct filter, filter, class->filters, class->filter_count) {
        struct copy_limit limit = {0};
        if (!filter->relative)
            continue;
        if (*spread || !filter->limit_copies || !filter->limit_copies(filter, cluster, &limit) ||
            !limit.is_above_lowest || limit.most < 1 ||
            limit.counter->topology->domains.count > MAX_DOMAINS)
            return false;
        *spread = limit.counter;
    }
    return !class->reads_everything;
}

/* Returns how many nodes pass the class's local filters, up to `most`. With a spread, it returns
 * the lowest such number among the spread's domains. */
static size_t count_nodes(struct cluster *cluster, const struct task_class *class, size_t most)
{
    const struct counter *spread;
    if (!find_spread(cluster, class, &spread))
        return 0;
    if (!spread) {
        size_t count = count_fitting_nodes(cluster, class, most);
        return count < most ? count : most;
    }
    size_t counts[MAX_DOMAINS] = {0}, reached = 0, full = 0, lowest = most;
    for (node_id block = 0; block < cluster->block_count && full < spread->domain_count; block++) {
        struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t candidates = cluster->present[block] & spread->scope[block];
        EACH_BIT (lane, task_class_filter(class, LOCAL_FILTERS, &nodes, candidates)) {
            size_t count = ++counts[counter_domain(spread, block_node(&nodes, lane))];
            reached += count == 1;
            full += count == most;
        }
    }
    for (size_t domain = 0; domain < MAX_DOMAINS; domain++)
        lowest = counts[domain] && counts[domain] < lowest ? counts[domain] : lowest;
    return reached && reached == spread->domain_count && !counts[NO_DOMAIN] ? lowest : 0;
}

/* For each replica group, `counts` holds what count_nodes() returned, times two. It holds one more
 * if that was all the nodes, and not just the `most` that was asked for. */
static bool has_enough_nodes(struct removal_prover *prover, task_id task, size_t enough)
{
    struct simulation *sim = prover->sim;
    struct map_slot *known = must_slot(&prover->counts, task_at(sim->cluster, task)->group);
    if ((size_t)known->number / 2 < enough && known->number % 2 == 0) {
        size_t most = enough > MIN_COUNT ? enough : MIN_COUNT;
        size_t count = count_nodes(sim->cluster, simulation_task_class(sim, task), most);
        known->number = (int64_t)(2 * count + (count < most));
    }
    return (size_t)known->number / 2 >= enough;
}

bool removal_always_succeeds(struct removal_prover *prover, const struct node_list *nodes)
{
    struct simulation *sim = prover->sim;
    const struct removal_ops *ops = sim->ops->removal;
    size_t enough = nodes->count + nodes_count_tasks(sim->cluster, nodes);
    if (!prover->applies || enough > sim->cluster->node_count)
        return false;
    EACH_IN (i, nodes) {
        EACH_TASK_ON (task, sim->cluster, nodes->at[i]) {
            struct task_impact impact = ops->impact_on(sim, task, prover->how);
            if ((impact.kind == IMPACT_LOST && !availability_decides(sim)) ||
                (impact.kind == IMPACT_REPLACED &&
                 !(has_enough_nodes(prover, task, enough) && ops->is_replaced_alike(sim, task))))
                return false;
        }
    }
    return true;
}
