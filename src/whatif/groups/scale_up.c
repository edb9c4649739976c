/* Plans a scale-up as the autoscalers do, by packing the tasks onto new nodes, the largest first.
 * The packing is a trial, and only its nodes are kept: the scheduler need not follow it.
 *
 * As in Karpenter, a node whose type can be picked counts as the largest until the packing ends,
 * and then becomes the cheapest that holds its tasks. Near a limit, a batch so takes several calls.
 *
 * An autoscaler's choices depend on which tasks it sees together, and on chance. Reruns therefore
 * vary the types and the groups, and an answer that needs one of those choices depends on order. */
#include "whatif/groups/scale_up.h"

#include "base/core/mix.h"
#include "sched/engine/choose.h"
#include "whatif/groups/offer.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/node_needs.h"
#include "whatif/questions/trial.h"

enum {
    MAX_TYPES_TRIED = 16, /* in the engine, for one task in one location */
    MAX_LAPS = 8,
};

struct waiting_task {
    task_id id;
    bool is_new;
    int64_t cpu, memory;
    uint64_t arrival;
};

struct group_state {
    const struct scaling_group *group;
    struct objection objection;
    bool is_counted; /* the rest has been filled in */
    struct group_usage usage;
    struct map zone_sizes; /* a zone -> how many of the group's nodes are in it */
};

struct planner {
    struct simulation *sim;
    VEC(struct waiting_task) tasks;
    VEC(struct group_state) groups;
    struct map hopeless; /* the set of the kinds of task that no group serves */
    struct map choices;  /* a kind of task, a group and a location -> the type that it last got */
    uint64_t seed;       /* of the rerun, or 0 */

    /* The task that a node is sought for, as an index in `tasks`. */
    size_t current;
    struct node_needs needs;
    const matcher *selectors; /* see task_selectors() */
};

void scale_up_enable(struct simulation *sim)
{
    sim->adds_nodes = scaling_groups_of(sim)->all.count;
}

/* The tasks of the input have been seen before any that is proposed. */
static int oldest_and_largest_first(const void *left, const void *right)
{
    const struct waiting_task *a = left, *b = right;
    return a->is_new != b->is_new   ? ORDER(a->is_new, b->is_new)
           : a->cpu != b->cpu       ? ORDER(b->cpu, a->cpu)
           : a->memory != b->memory ? ORDER(b->memory, a->memory)
                                    : ORDER(a->arrival, b->arrival);
}

static int64_t resource_named(struct simulation *sim, const char *name)
{
    const struct map_slot *slot =
        map_find(&sim->cluster->resource_by_name, MAP_KEY(atom_text(sim->atoms, name)));
    return slot ? slot->number : -1;
}

static int64_t *zone_size(struct planner *p, struct group_state *state, label_list labels)
{
    const char *zone = labels_value(labels, p->sim->zone_key);
    return &must_slot(&state->zone_sizes, zone ? zone : p->sim->zone_key)->number;
}

static void count_group(struct planner *p, struct group_state *state)
{
    struct simulation *sim = p->sim;
    const struct scaling_group *group = state->group;
    if (state->is_counted)
        return;
    state->is_counted = true;
    state->usage = scaling_group_usage(sim, group);
    for (size_t i = 0; group->locations.count > 1 && i < group->members.count; i++) {
        const char *name = group->members.at[i].name;
        node_id node = name ? node_find(sim->cluster, name) : NO_NODE;
        if (node != NO_NODE)
            ++*zone_size(p, state, sim->cluster->nodes[node].def->labels);
    }
    EACH_IN (i, &sim->added)
        *zone_size(p, state, sim->added.at[i].location) += sim->added.at[i].group == group;
}

/* The tests that need no node in the engine. */
static bool may_serve(struct planner *p, const struct group_state *state, struct offer offer)
{
    if (!group_type_covers(offer.type, p->needs.requests) ||
        !group_usage_allows(&state->usage, offer.group, offer.type->capacity))
        return false;
    EACH (i, p->needs.matchers)
        if (!offer_may_match(p->sim, offer, p->needs.matchers[i], false))
            return false;
    return !offer_find_unlisted_key(p->sim, offer, p->selectors) &&
           offer_is_available(p->sim, offer);
}

/* Adds the node, and binds the current task to it. Returns NO_NODE, and leaves the rest to the
 * caller's trial, if the scheduler or the autoscaler would not have that. */
static node_id add_for_current(struct planner *p, struct offer offer, const char *doubt)
{
    struct simulation *sim = p->sim;
    task_id task = p->tasks.at[p->current].id;
    node_id node = offer_add(sim, offer, doubt);
    return task_fits_node(sim, task, node) &&
                   !sim->groups->ops->object_to_node(sim, offer.group, task, node) &&
                   assign_if_fits(sim, task, node)
               ? node
               : NO_NODE;
}

static bool serves(struct planner *p, const struct group_state *state, struct offer offer)
{
    if (!may_serve(p, state, offer))
        return false;
    struct trial trial = trial_begin(p->sim);
    bool fits = add_for_current(p, offer, NULL) != NO_NODE;
    trial_undo(p->sim, trial);
    return fits;
}

/* Returns how much the node has in use of each of its resources. */
static const struct amount *amounts_in_use(struct cluster *cluster, node_id node)
{
    const struct amount *capacity = cluster->nodes[node].def->capacity;
    VEC(struct amount) used = {0};
    EACH_AMOUNT (i, capacity)
        must_push(&used, (struct amount){capacity[i].resource,
                                         cluster->resources.at[capacity[i].resource]->used[node]});
    const struct amount *made = amounts_make(&cluster->atoms, used.at, used.count);
    vec_free(&used);
    return made;
}

static struct map_slot *last_choice(struct planner *p, struct offer offer)
{
    const void *key[] = {kind_of_task(p->sim, p->tasks.at[p->current].id), offer.group,
                         offer.location};
    return must_slot(&p->choices, atom_bytes(p->sim->atoms, key, sizeof key));
}

/* Keeps a node with the current task on it, if that fits. */
static bool keep(struct planner *p, struct group_state *state, struct offer offer,
                 const char *doubt)
{
    struct trial trial = trial_begin(p->sim);
    if (add_for_current(p, offer, doubt) == NO_NODE) {
        trial_undo(p->sim, trial);
        return false;
    }
    trial_keep(p->sim);
    group_usage_add(&state->usage, offer.group, offer.type->capacity, 1);
    ++*zone_size(p, state, offer.location);
    last_choice(p, offer)->constant = offer.type;
    return true;
}

static bool keep_cheapest(struct planner *p, struct group_state *state, label_list location,
                          const struct amount *needed, const char *doubt)
{
    const struct scaling_group *group = state->group;
    for (size_t i = 0, tried = 0; i < group->types.count && tried < MAX_TYPES_TRIED; i++) {
        struct offer offer = {group, group->types.at[i], location};
        if (!group_type_covers(offer.type, needed) || !may_serve(p, state, offer))
            continue;
        tried++;
        if (keep(p, state, offer, doubt))
            return true;
    }
    return false;
}

/* Returns the largest type that may serve, or NULL. */
static const struct group_type *find_largest(struct planner *p, const struct group_state *state,
                                             label_list location)
{
    const struct group_type *best = NULL;
    EACH_IN (i, &state->group->types) {
        const struct group_type *type = state->group->types.at[i];
        if ((!best ||
             (type->has_accelerators == best->has_accelerators && type->size > best->size)) &&
            may_serve(p, state, (struct offer){state->group, type, location}))
            best = type;
    }
    return best;
}

/* In every other rerun the tasks come one by one, so each gets the cheapest type for itself. */
static bool are_one_batch(const struct planner *p)
{
    return p->seed % 2 == 0;
}

static bool add_picked_node(struct planner *p, struct group_state *state, label_list location,
                            const char *doubt)
{
    struct offer offer = {state->group, NULL, location};
    offer.type = last_choice(p, offer)->constant;
    if (offer.type && may_serve(p, state, offer)) /* if it fails now, the location is the cause */
        return keep(p, state, offer, doubt);
    offer.type = find_largest(p, state, location);
    if (!offer.type)
        return false;
    if (are_one_batch(p))
        return keep(p, state, offer, doubt) || keep_cheapest(p, state, location, NULL, doubt);
    struct trial trial = trial_begin(p->sim);
    node_id node = add_for_current(p, offer, doubt);
    const struct amount *needed = node == NO_NODE ? NULL : amounts_in_use(p->sim->cluster, node);
    trial_undo(p->sim, trial);
    return keep_cheapest(p, state, location, needed, doubt) ||
           (node != NO_NODE && keep(p, state, offer, doubt));
}

/* Returns whether the task fits whichever node the cloud gives the group. */
static bool fits_every_offer(struct planner *p, const struct group_state *state)
{
    const struct scaling_group *group = state->group;
    if (group->types.count * group->locations.count == 1)
        return true; /* adding it is the test */
    EACH_IN (l, &group->locations) {
        EACH_IN (t, &group->types) {
            struct offer offer = {group, group->types.at[t], group->locations.at[l]};
            if (offer_is_available(p->sim, offer) && !serves(p, state, offer))
                return false;
        }
    }
    return true;
}

/* Tries the locations in the zones with the fewest nodes first, as a cloud balances a group. */
static bool add_to_group(struct planner *p, struct group_state *state, const char *doubt)
{
    const struct scaling_group *group = state->group;
    count_group(p, state);
    if (!group->picks_nodes && !fits_every_offer(p, state)) {
        if (!notes_is_accepted(p->sim->notes, ASSUME_SCALE_UP))
            return false;
        doubt = atom_text(p->sim->atoms, CLOUD_PICKS_NODE);
    }
    bool *is_tried = must_array(group->locations.count, bool), is_added = false;
    for (size_t left = group->locations.count; left && !is_added; left--) {
        size_t next = 0;
        int64_t fewest = INT64_MAX;
        EACH_IN (i, &group->locations) {
            int64_t size = is_tried[i] ? INT64_MAX : *zone_size(p, state, group->locations.at[i]);
            next = size < fewest ? i : next;
            fewest = size < fewest ? size : fewest;
        }
        is_tried[next] = true;
        is_added = group->picks_nodes
                       ? add_picked_node(p, state, group->locations.at[next], doubt)
                       : keep_cheapest(p, state, group->locations.at[next], NULL, doubt);
    }
    free(is_tried);
    return is_added;
}

/* Returns the n-th group to try. Which group cluster-autoscaler expands is its user's choice, or
 * chance, so a rerun starts those at any of them. They come last in the list. */
static struct group_state *nth_group(struct planner *p, size_t n)
{
    size_t first = 0;
    while (first < p->groups.count && p->groups.at[first].group->picks_nodes)
        first++;
    size_t count = p->groups.count - first;
    return &p->groups.at[n < first || !p->seed
                             ? n
                             : first + (n - first + mix(p->seed, count) % count) % count];
}

/* Finds the current task room in the plan, and returns whether there is any. An autoscaler adds
 * nothing for a task that would fit a node, even if the scheduler holds that task back. */
static bool plan_current(struct planner *p)
{
    struct simulation *sim = p->sim;
    task_id task = p->tasks.at[p->current].id;
    bool has_looked = false;
    EACH_IN (n, &p->groups) {
        struct group_state *state = nth_group(p, n);
        struct objection objection = objection_graver(
            sim, state->objection, sim->groups->ops->object_to_task(sim, state->group, task));
        if (objection_holds(sim, objection))
            continue;
        if (!has_looked) {
            node_id node = NO_NODE;
            if (sim->cluster->node_count)
                must_succeed(choose_node(sim->cluster, task, &node));
            if (node != NO_NODE)
                return task_assign(sim->cluster, task, node) == STOW_OK;
            p->needs = sim->cluster->node_count ? node_needs_of(sim->cluster, task)
                                                : (struct node_needs){0};
            p->selectors = task_selectors(sim, task);
        }
        has_looked = true;
        if (add_to_group(p, state, objection.text))
            return true;
    }
    return false;
}

/* Returns whether the tasks of a planned node would fit another type in its place. The location is
 * the same, so only the filters that read the node itself could differ. */
static bool holds_tasks_of(struct simulation *sim, struct offer offer, node_id planned)
{
    struct cluster *cluster = sim->cluster;
    struct trial trial = trial_begin(sim);
    node_id node = offer_add(sim, offer, NULL);
    bool fits = true;
    for (task_id task = cluster->nodes[planned].first_task, next; fits && task != NO_TASK;
         task = next) {
        next = task_at(cluster, task)->on_node.next;
        if (task_at(cluster, task)->traits & TRAIT_PINNED)
            continue;
        must_succeed(task_unbind(cluster, task));
        fits = task_class_filter(simulation_task_class(sim, task), LOCAL_FILTERS,
                                 &(struct node_block){cluster, &node, 0, 1}, 1) &&
               task_assign(cluster, task, node) == STOW_OK;
    }
    trial_undo(sim, trial);
    return fits;
}

static const matcher *needed_matchers(struct simulation *sim, task_id task)
{
    return node_needs_of(sim->cluster, task).matchers;
}

static const matcher *matchers_of_tasks(struct simulation *sim, node_id node,
                                        const matcher *of_task(struct simulation *, task_id))
{
    size_t begin = list_begin(sim->atoms);
    const struct replica_group *last = NULL;
    EACH_TASK_ON (task, sim->cluster, node) {
        const struct task *own = task_at(sim->cluster, task);
        if (own->group != last && !(own->traits & TRAIT_PINNED))
            list_add_all(sim->atoms, of_task(sim, task));
        last = own->group;
    }
    return list_end_distinct(sim->atoms, begin);
}

/* Gives a planned node the cheapest type that holds its tasks. In some reruns the cloud picks a
 * spot type by its stock, with twice the cores that are needed. */
static void shrink(struct planner *p, struct group_state *state, size_t index)
{
    struct simulation *sim = p->sim;
    const struct scaling_group *group = state->group;
    struct added_node planned = sim->added.at[index];
    node_id node = node_find(sim->cluster, planned.name);
    const struct amount *needed = amounts_in_use(sim->cluster, node);
    int64_t cpu = resource_named(sim, "cpu"),
            least_cpu =
                group->may_get_larger_type && p->seed % 4 == 2 ? amounts_value(needed, cpu) : 0;
    p->needs = (struct node_needs){matchers_of_tasks(sim, node, needed_matchers), needed};
    p->selectors = matchers_of_tasks(sim, node, task_selectors);
    group_usage_add(&state->usage, group, planned.type->capacity, -1);
    for (size_t i = 0, tried = 0; group->types.at[i] != planned.type && tried < MAX_TYPES_TRIED;
         i++) {
        struct offer offer = {group, group->types.at[i], planned.location};
        if (amounts_value(offer.type->allocatable, cpu) / 2 < least_cpu ||
            !may_serve(p, state, offer))
            continue;
        tried++;
        if (holds_tasks_of(sim, offer, node)) {
            sim->added.at[index].type = offer.type;
            break;
        }
    }
    group_usage_add(&state->usage, group, sim->added.at[index].type->capacity, 1);
}

static void list_tasks(struct planner *p, const task_id *tasks, size_t count)
{
    const struct cluster *cluster = p->sim->cluster;
    int64_t cpu = resource_named(p->sim, "cpu"), memory = resource_named(p->sim, "memory");
    for (size_t i = 0; i < count; i++) {
        const struct task *task = task_at(cluster, tasks[i]);
        const struct amount *requests = task->group->spec->requests;
        if (!(task->traits & TRAIT_PINNED))
            must_push(&p->tasks,
                      (struct waiting_task){tasks[i], !task_created(cluster, task),
                                            amounts_value(requests, cpu),
                                            amounts_value(requests, memory), task->arrival});
    }
    vec_sort(&p->tasks, oldest_and_largest_first);
}

/* Tries each task that has no room yet. Returns whether another lap might help: a task may need one
 * that came after it, as by an affinity. */
static bool plan_lap(struct planner *p)
{
    struct simulation *sim = p->sim;
    bool has_planned = false;
    for (p->current = 0; p->current < p->tasks.count && sim->added.count < MAX_ADDED_NODES;
         p->current++) {
        task_id task = p->tasks.at[p->current].id;
        const void *kind = kind_of_task(sim, task);
        if (task_at(sim->cluster, task)->node != NO_NODE || map_find(&p->hopeless, MAP_KEY(kind)))
            continue;
        if (plan_current(p))
            has_planned = true;
        else
            must_slot(&p->hopeless, kind);
    }
    return has_planned && p->hopeless.count;
}

bool scale_up(struct simulation *sim, const task_id *tasks, size_t count)
{
    struct planner p = {sim, .seed = sim->cluster->perturbation.tie_seed};
    EACH_IN (i, &sim->groups->all) {
        const struct scaling_group *group = sim->groups->all.at[i];
        if (group->types.count)
            must_push(&p.groups, (struct group_state){group, group_objection(sim, group)});
    }
    list_tasks(&p, tasks, count);
    size_t before = sim->added.count;
    struct trial trial = trial_begin(sim);
    for (size_t lap = 0; lap < MAX_LAPS && plan_lap(&p); lap++)
        map_free(&p.hopeless);
    size_t planned = sim->added.count;
    EACH_OF (struct group_state, state, p.groups.at, p.groups.count)
        for (size_t i = before; i < planned && state->group->picks_nodes && are_one_batch(&p); i++)
            if (sim->added.at[i].group == state->group)
                shrink(&p, state, i);
    trial_undo(sim, trial);
    /* The undone entries are still there, and each is written over by its own copy. */
    for (size_t i = before; i < planned; i++) {
        struct added_node node = sim->added.at[i];
        offer_add(sim, (struct offer){node.group, node.type, node.location}, node.doubt);
    }
    EACH_IN (i, &p.groups)
        map_free(&p.groups.at[i].zone_sizes);
    vec_free(&p.groups);
    vec_free(&p.tasks);
    map_free(&p.choices);
    map_free(&p.hopeless);
    return planned > before;
}

void scale_up_doubt_placement(struct simulation *sim, task_id task, const char *object)
{
    const char *name = sim->cluster->nodes[task_at(sim->cluster, task)->node].def->name;
    EACH_OF (const struct added_node, node, sim->added.at, sim->added.count) {
        const char *key = node->name != name
                              ? NULL
                              : offer_find_unlisted_key(
                                    sim, (struct offer){node->group, node->type, node->location},
                                    task_selectors(sim, task));
        if (key)
            notes_doubt(
                sim->notes, sim->atoms, NOT_ASSUMABLE, object,
                atom_format(sim->atoms,
                            "would run on a new node, and selects by %s, which the catalogue lacks",
                            key));
    }
}

struct added_rows scale_up_describe(struct simulation *sim, const struct added_nodes *added)
{
    struct added_rows rows = {0};
    EACH_OF (const struct added_node, node, added->at, added->count) {
        must_push(&rows, (struct added_row){node->name, node->group->title, &node->type->node,
                                            node->location});
        if (node->doubt)
            notes_doubt(sim->notes, sim->atoms, ASSUME_SCALE_UP, node->group->title, node->doubt);
    }
    return rows;
}
