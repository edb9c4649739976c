/* Repacks one part of the cluster. A task leaves a node only if that node is removed, which the
 * solver cannot be told. So the solver first packs all the tasks afresh, and that shows which nodes
 * are not worth their price. It then packs only the tasks of those nodes, into the free room of the
 * others and into new nodes. Each node that it fills becomes a step. */
#include "whatif/fleet/optimizer.h"

#include "base/core/bits.h"
#include "whatif/fleet/steps.h"
#include "whatif/questions/drainer.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/weighted_id.h"

enum {
    /* How often a choice of nodes is packed again without those whose tasks were left out. */
    MAX_RETRIES = 3,
    /* In a part with so few nodes, each one is also tried on its own. */
    FEW_CANDIDATES = 8,
};

struct repacker {
    struct optimizer *o;
    const struct fleet_part *part;
    struct node_offers samples;
    struct map offer_of_sample; /* a sample's id plus one -> its index in the optimizer's offers */
};

/* One call of the solver. The tasks are off their nodes until it ends. */
struct packing {
    struct trial trial;
    struct backlog backlog;
    struct map origins; /* a task's id plus one -> its node */
    struct binpack_result result;
};

static int64_t cpu_of(const struct cluster *cluster, node_id node)
{
    EACH_IN (r, &cluster->resources)
        if (text_is(cluster->resources.at[r]->name, "cpu"))
            return cluster->resources.at[r]->capacity[node];
    return 0;
}

/* A task that waits today would take such a node's room as soon as it opens. */
static bool attracts_waiting_task(struct optimizer *o, node_id node)
{
    EACH_OF (const struct unplaced_task, task, o->run.unplaced.at, o->run.unplaced.count)
        if (task->id != NO_TASK && task_fits_node(o->sim, task->id, node))
            return true;
    return false;
}

/* Adds a sample of each offer for the part's pools and zones. If a loss must be survived, no new
 * node is larger than the largest that there is. */
static void add_samples(struct repacker *k)
{
    struct optimizer *o = k->o;
    struct cluster *cluster = o->sim->cluster;
    struct map places = {0};
    struct node_offers all = {0};
    int64_t most_cpu = o->goal->survival ? 0 : INT64_MAX;
    EACH_OF (const node_id, node, k->part->nodes.at, k->part->nodes.count) {
        must_slot(&places, o->nodes[*node].pool);
        if (o->nodes[*node].zone)
            must_slot(&places, o->nodes[*node].zone);
        most_cpu = (int64_t)wide_max(most_cpu, cpu_of(cluster, *node));
    }
    EACH_IN (i, &o->offers) {
        const struct fleet_offer *offer = &o->offers.at[i];
        bool is_here = (!offer->pool || map_find(&places, MAP_KEY(offer->pool))) &&
                       (!offer->zone || map_find(&places, MAP_KEY(offer->zone)));
        node_id node = is_here ? optimizer_add_sample(o, i) : NO_NODE;
        if (node == NO_NODE)
            continue;
        must_push(&all, optimizer_offer_of_sample(o, i, node));
        ((struct map_slot *)must(map_slot(&k->offer_of_sample, node + 1U)))->number = (int64_t)i;
    }
    EACH_OF (const struct node_offer, sample, all.at, all.count)
        if (cpu_of(cluster, sample->node) <= most_cpu && !attracts_waiting_task(o, sample->node))
            must_push(&k->samples, *sample);
    vec_free(&all);
    map_free(&places);
}

/* Takes the tasks off their nodes. The backlog would leave some where they are, such as those with
 * volumes. It is given those as pending, since their replacements will be. */
static bool lift(struct repacker *k, struct packing *p, struct backlog_tasks *tasks)
{
    struct simulation *sim = k->o->sim;
    struct cluster *cluster = sim->cluster;
    struct trial trial = trial_begin(sim);
    bool is_lifted = backlog_lift(&p->backlog, tasks), is_whole = true;
    EACH_OF (struct backlog_task, t, tasks->at, is_lifted ? tasks->count : 0) {
        bool is_bound = task_at(cluster, t->task)->node != NO_NODE;
        t->node = is_bound ? NO_NODE : t->node;
        is_whole &= !is_bound;
    }
    if (is_whole) {
        trial_keep(sim);
        return is_lifted;
    }
    trial_undo(sim, trial);
    backlog_free(&p->backlog);
    p->backlog = (struct backlog){cluster};
    EACH_OF (const struct backlog_task, t, tasks->at, tasks->count)
        if (t->node == NO_NODE)
            must_succeed(task_unbind(cluster, t->task));
    return backlog_lift(&p->backlog, tasks);
}

/* Marks the reserve as used on the offers' nodes if `sign` is 1, or frees it if `sign` is -1. */
static void hold_reserve(const struct optimizer *o, const struct node_offers *offers, int sign)
{
    struct cluster *cluster = o->sim->cluster;
    for (size_t r = 0; o->reserve > 0 && r < cluster->resources.count; r++) {
        const struct resource *resource = cluster->resources.at[r];
        if (!text_is_one_of(resource->name, "cpu memory pods"))
            continue;
        EACH_OF (const struct node_offer, offer, offers->at, offers->count) {
            int64_t amount = (int64_t)(o->reserve * (double)resource->capacity[offer->node]);
            node_add_usage(cluster, offer->node, (struct amount){(int64_t)r, sign * amount});
        }
    }
}

/* Packs the tasks of `sources`, which are in the order of the part's nodes. With `may_keep`, those
 * nodes are on offer too. Returns false if the tasks are too varied to describe. */
static bool packing_begin(struct repacker *k, const struct node_list *sources, bool may_keep,
                          struct packing *p)
{
    struct optimizer *o = k->o;
    struct backlog_tasks tasks = {0};
    struct node_offers offers = {0};
    *p = (struct packing){trial_begin(o->sim), {o->sim->cluster}};
    size_t next = 0;
    EACH_OF (const node_id, node, k->part->nodes.at, k->part->nodes.count) {
        bool is_source = next < sources->count && sources->at[next] == *node;
        next += is_source;
        if (is_source)
            optimizer_add_tasks(o, *node, &tasks);
        if (!is_source || may_keep)
            must_push(&offers,
                      (struct node_offer){
                          *node, is_source ? o->nodes[*node].price * (1 - LEAST_SAVING) : 0,
                          .tag = o->nodes[*node].platform});
    }
    EACH_IN (i, &k->samples)
        must_push(&offers, k->samples.at[i]);
    EACH_OF (const struct backlog_task, t, tasks.at, tasks.count)
        ((struct map_slot *)must(map_slot(&p->origins, t->task + 1U)))->number = t->node;
    bool is_lifted = lift(k, p, &tasks);
    if (is_lifted) {
        hold_reserve(o, &offers, 1);
        p->backlog.tags_agree = platform_suits;
        backlog_describe(&p->backlog, &offers);
        hold_reserve(o, &offers, -1);
        p->backlog.problem.work = backlog_work(&p->backlog, o->work);
        must_succeed(binpack_solve(&p->backlog.problem, &p->result));
    }
    vec_free(&tasks);
    vec_free(&offers);
    return is_lifted;
}

static void packing_end(struct repacker *k, struct packing *p)
{
    trial_undo(k->o->sim, p->trial);
    backlog_free(&p->backlog);
    map_free(&p->origins);
    binpack_result_free(&p->result);
}

/* Returns the candidates that a fresh packing does without. Of equal nodes, it keeps the fullest.
 */
static struct node_list find_spare_nodes(struct repacker *k, const struct node_list *candidates)
{
    struct node_list spare = {0};
    struct packing p;
    bool is_packed = packing_begin(k, candidates, true, &p);
    size_t *used = must_array(p.backlog.offers.count, size_t);
    EACH_IN (i, &p.result.bins)
        used[p.result.bins.at[i].type]++;
    for (size_t type = 0; is_packed && type < p.backlog.offers.count; type++) {
        const struct node_offers *equal = &p.backlog.offers.at[type];
        VEC(struct weighted_id) ranked = {0};
        EACH_OF (const struct node_offer, offer, equal->at, equal->count)
            if (!offer->is_sample && offer->price > 0)
                must_push(&ranked,
                          (struct weighted_id){-k->o->nodes[offer->node].fill, offer->node});
        vec_sort(&ranked, lightest_first);
        for (size_t i = used[type]; i < ranked.count; i++)
            must_push(&spare, ranked.at[i].id);
        vec_free(&ranked);
    }
    free(used);
    packing_end(k, &p);
    node_list_sort_by_id(&spare);
    return spare;
}

static int by_origin(const void *left, const void *right)
{
    const struct planned_move *a = left, *b = right;
    return a->from != b->from ? ORDER(a->from, b->from) : strcmp(a->task, b->task);
}

static struct planned_move move_of(struct repacker *k, const struct packing *p, task_id task)
{
    return (struct planned_move){k->o->sim->ops->task_name(k->o->sim, task),
                                 (node_id)map_find(&p->origins, task + 1U)->number};
}

/* Makes a step of each bin. Lists in `stuck` the nodes of the tasks that were left out. */
static void make_steps(struct repacker *k, const struct packing *p, struct fleet_steps *steps,
                       struct node_list *stuck)
{
    struct optimizer *o = k->o;
    const struct backlog *backlog = &p->backlog;
    size_t *nodes_taken = must_array(backlog->offers.count, size_t),
           *tasks_taken = must_array(backlog->sets.count, size_t);
    EACH_OF (const struct packed_bin, bin, p->result.bins.at, p->result.bins.count) {
        const struct node_offer *offer = &backlog->offers.at[bin->type].at[nodes_taken[bin->type]];
        struct fleet_step step = {.uncordoned = offer->is_sample ? NO_NODE : offer->node};
        if (offer->is_sample)
            step.added = o->offers.at[map_find(&k->offer_of_sample, offer->node + 1U)->number].node;
        nodes_taken[bin->type] += !offer->is_sample;
        EACH_OF (const struct item_count, item, bin->items.at, bin->items.count) {
            const struct backlog_tasks *tasks = &backlog->sets.at[item->class].tasks;
            for (uint32_t i = 0; i < item->count; i++)
                must_push(&step.moves, move_of(k, p, tasks->at[tasks_taken[item->class]++].task));
        }
        vec_sort(&step.moves, by_origin);
        must_push(steps, step);
    }
    EACH_IN (s, &backlog->sets) {
        for (size_t i = tasks_taken[s]; i < backlog->sets.at[s].tasks.count; i++) {
            struct planned_move move = move_of(k, p, backlog->sets.at[s].tasks.at[i].task);
            must_push(stuck, move.from);
            o->nodes[move.from].hint =
                atom_format(o->sim->atoms, "no other node was found for %s", move.task);
        }
    }
    free(nodes_taken);
    free(tasks_taken);
}

/* Drops the nodes of `dropped`, which may have repeats, from a list that is sorted by id. */
static void drop_nodes(struct node_list *nodes, struct node_list *dropped)
{
    size_t kept = 0, next = 0;
    node_list_sort_by_id(dropped);
    EACH_IN (i, nodes) {
        while (next < dropped->count && dropped->at[next] < nodes->at[i])
            next++;
        if (next == dropped->count || dropped->at[next] != nodes->at[i])
            nodes->at[kept++] = nodes->at[i];
    }
    nodes->count = kept;
}

static double saving_of(const struct optimizer *o, const struct fleet_part *part)
{
    double saving = -steps_added_price(&part->steps);
    EACH_IN (i, &part->removed)
        saving += o->nodes[part->removed.at[i]].price * (1 - LEAST_SAVING);
    return saving;
}

/* Finds steps that remove as many of the nodes as can be, and keeps them if they beat `best`. */
static void try_removing(struct repacker *k, const struct node_list *nodes, struct fleet_part *best)
{
    struct fleet_part tried = {0};
    bool is_packed = false;
    node_list_add_all(&tried.removed, nodes);
    for (int retry = 0; !is_packed && tried.removed.count && retry <= MAX_RETRIES; retry++) {
        struct packing p;
        struct node_list stuck = {0};
        steps_free(&tried.steps);
        if (packing_begin(k, &tried.removed, false, &p))
            make_steps(k, &p, &tried.steps, &stuck);
        else
            node_list_add_all(&stuck, &tried.removed);
        packing_end(k, &p);
        drop_nodes(&tried.removed, &stuck);
        is_packed = !stuck.count;
        vec_free(&stuck);
    }
    part_prune(k->o, &tried);
    if (saving_of(k->o, &tried) > saving_of(k->o, best)) {
        part_clear(best);
        best->removed = tried.removed;
        best->steps = tried.steps;
    } else {
        part_clear(&tried);
    }
}

void part_repack(struct optimizer *o, struct fleet_part *part)
{
    struct repacker k = {o, part};
    struct node_list candidates = {0};
    part_clear(part);
    part->is_packed = true;
    EACH_IN (i, &part->nodes)
        if (optimizer_may_remove(o, part->nodes.at[i]))
            must_push(&candidates, part->nodes.at[i]);
    if (!candidates.count)
        return;
    struct trial trial = trial_begin(o->sim);
    add_samples(&k);
    struct node_list spare = find_spare_nodes(&k, &candidates);
    try_removing(&k, &spare, part);
    if (spare.count < candidates.count && k.samples.count)
        try_removing(&k, &candidates, part);
    for (size_t i = 0; candidates.count <= FEW_CANDIDATES && i < candidates.count; i++)
        try_removing(&k, &(struct node_list){&candidates.at[i], 1}, part);
    trial_undo(o->sim, trial);
    vec_free(&spare);
    vec_free(&candidates);
    vec_free(&k.samples);
    map_free(&k.offer_of_sample);
}
