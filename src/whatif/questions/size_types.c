/* Chooses which of a long list of node types the size search tries. It adds one empty node of each
 * type in each location, to see what DaemonSets leave of it and which tasks it would accept. */
#include "whatif/questions/sizer.h"

#include "whatif/questions/catalogue.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/shortlist.h"

enum {
    WANTED_TYPES = 12,
    MAX_SAMPLED_LOCATIONS = 8,
};

struct survey {
    struct sizer *sizer;
    struct shortlist list;
    struct map rows;     /* for each spec, the index of its demand plus one */
    struct map unplaced; /* the set of the names of the tasks that get no node as things are */
    VEC(task_id) firsts; /* for each demand, one task of the run that is in effect, or NO_TASK */
};

static void note_task(struct survey *v, task_id task, double count)
{
    const struct task *state = task_at(v->sizer->sim->cluster, task);
    const struct spec *spec = task_spec(v->sizer->sim->cluster, task);
    if (state->traits & TRAIT_PINNED)
        return;
    struct map_slot *slot = must_slot(&v->rows, spec);
    if (!slot->number) {
        slot->number = (int64_t)shortlist_add_demand(&v->list, spec->requests) + 1;
        must_push(&v->firsts, task);
    }
    assert(v->firsts.at && v->list.demands.at);
    v->firsts.at[slot->number - 1] = task;
    v->list.demands.at[slot->number - 1].count += count;
}

/* A task that fits today counts for little, but it may need a new node in another order. */
static void note_pending(struct survey *v, task_id task, double weight)
{
    struct simulation *sim = v->sizer->sim;
    if (task != NO_TASK)
        note_task(v, task,
                  map_find(&v->unplaced, MAP_KEY(sim->ops->task_name(sim, task))) ? weight
                                                                                  : weight / 1000);
}

static void note_tasks(struct survey *v, const struct outcome *outcome, double weight,
                       size_t loss_groups)
{
    struct simulation *sim = v->sizer->sim;
    EACH_IN (d, &v->firsts)
        v->firsts.at[d] = NO_TASK;
    EACH_IN (i, &outcome->placed)
        note_pending(v, outcome->placed.at[i], weight);
    EACH_IN (i, &outcome->unplaced)
        note_pending(v, outcome->unplaced.at[i].id, weight);
    if (!loss_groups)
        return;
    EACH_NODE (node, sim->cluster)
        EACH_TASK_ON (task, sim->cluster, node)
            note_task(v, task, weight / (double)loss_groups);
}

static void note_samples(struct survey *v, const node_id *samples)
{
    struct simulation *sim = v->sizer->sim;
    struct cluster *cluster = sim->cluster;
    struct shortlist *list = &v->list;
    uint64_t *allowed = must_array(cluster->block_count, uint64_t);
    EACH_IN (d, &v->firsts) {
        if (v->firsts.at[d] == NO_TASK)
            continue;
        const struct task_class *class = simulation_task_class(sim, v->firsts.at[d]);
        for (node_id block = 0; block < cluster->block_count; block++)
            allowed[block] = statically_allowed_nodes(cluster, class, block);
        for (size_t t = 0; t < list->type_count; t++)
            if (samples[t] != NO_NODE && bits_has(allowed, samples[t]))
                bits_add(list->demands.at[d].types, t);
    }
    for (size_t t = 0; t < list->type_count; t++)
        for (size_t r = 0; samples[t] != NO_NODE && r < list->resource_count; r++)
            list->room[t * list->resource_count + r] =
                cluster->resources.at[r]->capacity[samples[t]] -
                node_overhead(sim, samples[t], (int64_t)r);
    free(allowed);
}

/* Returns whether any type has a location of this number. */
static bool survey_location(struct survey *v, const struct type_locations *locations, size_t number,
                            size_t loss_groups)
{
    struct simulation *sim = v->sizer->sim;
    const struct node_type_list *types = &v->sizer->goal->types;
    node_id *samples = must_array(types->count, node_id);
    struct trial trial = trial_begin(sim);
    bool has_any = false;
    EACH_IN (t, types) {
        LIST(void) own = locations->at[t];
        struct new_node node = {&types->at[t], atom_format(sim->atoms, "a sample %zu", t),
                                number < list_count(own) ? own[number] : NULL};
        samples[t] = node.location || !number ? sim->ops->new_nodes->add_node(sim, &node) : NO_NODE;
        has_any |= samples[t] != NO_NODE;
    }
    if (has_any) {
        run_in_order(sim, 0, &v->sizer->outcome);
        note_tasks(v, &v->sizer->outcome, !number, loss_groups);
        note_samples(v, samples);
    }
    run_undo(sim, trial);
    free(samples);
    return has_any;
}

/* A task that names no architecture may still have an image for only the one that the nodes have.
 */
static void mark_unusual(struct survey *v)
{
    struct simulation *sim = v->sizer->sim;
    const struct node_type_list *types = &v->sizer->goal->types;
    struct map seen = {0};
    EACH_NODE (node, sim->cluster) {
        const char *own =
            labels_value(sim->cluster->nodes[node].def->labels, sim->architecture_key);
        if (own)
            must_slot(&seen, own);
    }
    if (!seen.count)
        must_slot(&seen, atom_text(sim->atoms, "amd64"));
    EACH_IN (t, types) {
        const char *own = types->at[t].instance ? types->at[t].instance->architecture : NULL;
        v->list.is_unusual[t] = own && !map_find(&seen, MAP_KEY(own));
    }
    map_free(&seen);
}

/* Moves the picked types to the front, in their order. */
static void put_first(struct node_type_list *types, size_t *picked, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct node_type displaced = types->at[i];
        types->at[i] = types->at[picked[i]];
        types->at[picked[i]] = displaced;
        for (size_t later = i + 1; later < count; later++)
            picked[later] = picked[later] == i ? picked[i] : picked[later];
    }
}

void sizer_choose_types(struct sizer *s)
{
    struct simulation *sim = s->sim;
    struct size_goal *goal = s->goal;
    goal->types_to_try = 0;
    if (!goal->types.count || (goal->types.count <= MAX_NODE_TYPES && !goal->types.at[0].instance))
        return;
    struct survey v = {s};
    struct trial trial = trial_begin(sim);
    run_for_outcome(sim, 0, &s->outcome);
    EACH_IN (i, &s->outcome.unplaced)
        must_slot(&v.unplaced, s->outcome.unplaced.at[i].task);
    run_undo(sim, trial);
    shortlist_init(&v.list, goal->types.count, sim->cluster->resources.count);
    EACH_IN (t, &goal->types)
        v.list.costs[t] = sizer_type_cost(sim->cluster, &goal->types.at[t]);
    mark_unusual(&v);
    struct node_group_list groups =
        goal->must_survive_loss ? nodes_group(sim, goal->grouping) : (struct node_group_list){0};
    struct type_locations locations = sizer_locate_types(s, goal->types.count);
    for (size_t i = 0;
         i < MAX_SAMPLED_LOCATIONS && survey_location(&v, &locations, i, groups.count);)
        i++;
    size_t picked[MAX_NODE_TYPES],
        count = shortlist_pick(&v.list, WANTED_TYPES, MAX_NODE_TYPES, picked);
    put_first(&goal->types, picked, count);
    goal->types_to_try = count ? count : 1;
    vec_free(&locations);
    node_group_list_free(&groups);
    shortlist_free(&v.list);
    map_free(&v.rows);
    map_free(&v.unplaced);
    vec_free(&v.firsts);
}
