/* Prices the nodes of the input, and finds those that may not be drained. */
#include "whatif/fleet/optimizer.h"

#include "base/core/bits.h"
#include "whatif/questions/catalogue.h"
#include "whatif/questions/pools.h"

#include <math.h>

double optimizer_price_like(struct optimizer *o, const struct instance_type *instance, node_id like)
{
    return o->plan->has_prices
               ? instance_type_price(o->sim, instance,
                                     o->nodes[like].platform->capacity_type == CAPACITY_SPOT)
               : 1;
}

/* Returns the type that is named as the node's instance type, or else one that copies a node of
 * its pool and its size. Returns NULL if there is none. */
static const struct node_type *type_of(struct optimizer *o, const struct map *by_name, node_id node)
{
    const struct node *nodes = o->sim->cluster->nodes;
    const char *name = node_identify(o->sim, node).instance_type;
    const struct node_type *named = name ? map_get(by_name, name) : NULL;
    const struct node_type_list *types = &o->goal->types;
    EACH_OF (const struct node_type, type, types->at, named ? 0 : types->count)
        if (type->like != NO_NODE && !type->resources &&
            node_pool_name(o->sim, type->like) == o->nodes[node].pool &&
            (name ? node_identify(o->sim, type->like).instance_type == name
                  : nodes[type->like].def->capacity == nodes[node].def->capacity))
            return type;
    return named;
}

static double fill_of(const struct cluster *cluster, node_id node)
{
    const struct amount *capacity = cluster->nodes[node].def->capacity;
    double fill = 0;
    EACH_AMOUNT (r, capacity)
        if (capacity[r].value > 0)
            fill = fmax(fill, (double)cluster->resources.at[capacity[r].resource]->used[node] /
                                  (double)capacity[r].value);
    return fill;
}

/* Returns why a task cannot leave its node even if it is the only one to, or NULL. */
static const char *obstacle_of_task(struct simulation *sim, task_id task)
{
    const struct removal_ops *ops = sim->ops->removal;
    struct task_impact impact = ops->impact_on(sim, task, DRAINED);
    const char *name = sim->ops->task_name(sim, task);
    if (impact.kind == IMPACT_PINNED)
        return NULL;
    if (impact.kind == IMPACT_LOST)
        return atom_format(sim->atoms, "nothing would replace %s", name);
    if (impact.warnings & BIT(WARNING_MAY_RETURN))
        return atom_format(sim->atoms, "%s tolerates a cordon, and may return to it", name);
    struct trial trial = trial_begin(sim);
    bool is_contended = false;
    const char *refusal =
        ops->permit_eviction ? ops->permit_eviction(sim, task, &is_contended) : NULL;
    trial_undo(sim, trial);
    return refusal ? atom_format(sim->atoms, "%s cannot be evicted: %s", name, refusal) : NULL;
}

static const char *obstacle_of(struct simulation *sim, node_id node)
{
    const char *obstacle = removal_why_node_is_kept(sim, node);
    sim->ops->run->resume(sim, false);
    EACH_TASK_ON (task, sim->cluster, node)
        obstacle = obstacle ? obstacle : obstacle_of_task(sim, task);
    return obstacle;
}

/* Returns the first doubt that moving the task would raise, or NULL. */
static const struct finding *doubt_of_task(struct simulation *sim, struct backlog_task t)
{
    struct notes *notes = sim->notes;
    struct notes_mark mark = notes_mark(notes);
    struct map only = {0};
    struct outcome outcome = {0};
    struct removal_result report = {.how = DRAINED};
    must_slot(&only, sim->ops->task_name(sim, t.task));
    struct trial trial = trial_begin(sim);
    removal_evict_some(sim, &(struct node_list){&t.node, 1}, &only, 0, &outcome, &report);
    removal_undo_case(sim, trial);
    const struct finding *doubt =
        notes->doubts.count > mark.doubts
            ? ATOM_OF(sim->atoms, struct finding, &notes->doubts.at[mark.doubts])
            : NULL;
    notes_discard(notes, sim->atoms, mark);
    removal_result_free(&report);
    outcome_free(&outcome);
    map_free(&only);
    return doubt;
}

/* Keeps a node whose drain would be in doubt, so that the rest of the plan is not. `known` has the
 * result for each group of identical tasks. */
static const char *doubt_as_obstacle(struct optimizer *o, const struct backlog_tasks *tasks,
                                     struct map *known)
{
    struct simulation *sim = o->sim;
    EACH_OF (const struct backlog_task, t, tasks->at, tasks->count) {
        const struct replica_group *group = task_at(sim->cluster, t->task)->group;
        const struct map_slot *slot = map_find(known, MAP_KEY(group));
        const struct finding *doubt = slot ? slot->constant : doubt_of_task(sim, *t);
        must_slot(known, group)->constant = doubt;
        if (!doubt)
            continue;
        const char *name = assumption_name(sim->atoms, (enum assumption)doubt->assumption);
        o->plan->doubt = o->plan->doubt ? o->plan->doubt : doubt;
        return atom_format(sim->atoms, "its drain is in doubt%s%s: %s: %s",
                           name ? " without --assume " : "", name ? name : "", doubt->object,
                           doubt->reason);
    }
    return NULL;
}

void optimizer_add_tasks(struct optimizer *o, node_id node, struct backlog_tasks *tasks)
{
    EACH_TASK_ON (task, o->sim->cluster, node)
        if (o->sim->ops->removal->impact_on(o->sim, task, DRAINED).kind == IMPACT_REPLACED)
            must_push(tasks, (struct backlog_task){
                                 task, node, .tag = optimizer_platform_of_task(o, task, node)});
}

/* Where no label names a node's GPU, the family of its instance type stands for it. */
static const struct platform *platform_of(struct simulation *sim, node_id node)
{
    struct platform platform = sim->ops->fleet->platform_of(sim, node);
    const char *type = node_identify(sim, node).instance_type;
    if (!platform.gpu_model && type)
        platform.gpu_model = atom_format(sim->atoms, "%.*s", (int)strcspn(type, "."), type);
    return ATOM_OF(sim->atoms, struct platform, &platform);
}

void optimizer_study_nodes(struct optimizer *o)
{
    struct simulation *sim = o->sim;
    struct map by_name = {0}, doubts = {0};
    struct backlog_tasks tasks = {0};
    EACH_OF (const struct node_type, type, o->goal->types.at, o->goal->types.count)
        must_slot(&by_name, type->name)->constant = type;
    const char **losses = must_array(o->node_slots, const char *);
    sim->ops->fleet->find_losses(sim, losses);
    EACH_NODE (node, sim->cluster) {
        struct known_node *known = &o->nodes[node];
        known->platform = platform_of(sim, node);
        tasks.count = 0;
        optimizer_add_tasks(o, node, &tasks);
        *known = (struct known_node){.fill = fill_of(sim->cluster, node),
                                     .moves = tasks.count,
                                     .pool = node_pool_name(sim, node),
                                     .zone = node_identify(sim, node).zone,
                                     .platform = known->platform,
                                     .obstacle = obstacle_of(sim, node)};
        known->obstacle = known->obstacle ? known->obstacle : losses[node];
        if (!known->obstacle && known->platform->capacity_type == CAPACITY_RESERVED)
            known->obstacle =
                atom_text(sim->atoms, "its capacity is reserved, and would still be paid for");
        known->obstacle = known->obstacle ? known->obstacle : doubt_as_obstacle(o, &tasks, &doubts);
        const struct node_type *type = type_of(o, &by_name, node);
        known->instance = type ? type->instance : NULL;
        known->price = !o->plan->has_prices ? 1
                       : known->instance    ? optimizer_price_like(o, known->instance, node)
                       : type               ? type->price
                                            : 0;
        if (known->price <= 0 && !known->obstacle)
            known->obstacle = atom_text(sim->atoms, "the node types give no price for it");
    }
    free(losses);
    vec_free(&tasks);
    map_free(&by_name);
    map_free(&doubts);
}
