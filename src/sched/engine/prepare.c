#include "sched/engine/prepare.h"

#include "sched/engine/nodeset.h"

struct shape_draft {
    VEC(struct filter) filters;
    VEC(struct score) scores;
    VEC(struct input) inputs;
    struct usage axes[MAX_AXES];
    struct shape shape;
    bool failed;
};

const void *prepare_checked(struct preparation *p, const void *made)
{
    p->draft->failed |= !made;
    return made;
}

void *prepare_array(struct preparation *p, size_t count, size_t item_size)
{
    void *array = arena_array(&p->cluster->cache.arena, count, item_size);
    prepare_checked(p, array);
    return array;
}

const uint64_t *prepare_nodes(struct preparation *p, matcher wanted)
{
    return prepare_checked(p, p->cluster->atoms.failed ? NULL : nodeset_of(p->cluster, wanted));
}

const struct counter *prepare_counter(struct preparation *p, struct counter_def def)
{
    return prepare_checked(p, counter_get(p->cluster, def));
}

const struct node_values *prepare_values(struct preparation *p, const void *subject,
                                         values_filler *fill)
{
    struct cluster *cluster = p->cluster;
    const void *key = cache_key(&cluster->atoms, p->use->rule, subject);
    if (cluster->atoms.failed)
        return NULL;
    struct node_values *values = map_get(&cluster->cache.entries, key);
    if (values)
        return values;
    values = prepare_array(p, 1, sizeof *values);
    int32_t *of = prepare_array(p, cluster_span(cluster), sizeof *of);
    if (!values || !of || !fill(cluster, subject, of))
        return prepare_checked(p, NULL);
    int32_t lowest = 0, highest = 0;
    for (node_id node = 0, end = cluster_span(cluster); node < end; node++) {
        lowest = of[node] < lowest ? of[node] : lowest;
        highest = of[node] > highest ? of[node] : highest;
    }
    *values = (struct node_values){lowest || highest ? of : NULL, lowest, highest};
    return prepare_checked(p, map_put(&cluster->cache.entries, key, values) ? values : NULL);
}

void *prepare_shared(struct preparation *p, size_t size,
                     bool (*fill)(struct preparation *p, void *state))
{
    struct map *entries = &p->cluster->cache.entries;
    const void *key = cache_key(&p->cluster->atoms, p->use->rule, p->use->settings);
    void *state = key ? map_get(entries, key) : NULL;
    if (state || !key || !(state = prepare_array(p, 1, size)))
        return state;
    return prepare_checked(p, fill(p, state) && map_put(entries, key, state) ? state : NULL) ? state
                                                                                             : NULL;
}

static inline uint64_t lanes_in(const uint64_t *nodes, const struct batch *batch)
{
    if (!batch->listed)
        return nodes[batch->first / BLOCK_NODES];
    uint64_t members = 0;
    for (size_t lane = 0; lane < batch->lanes; lane++)
        members |= (uint64_t)bits_has(nodes, batch->listed[lane]) << lane;
    return members;
}

static uint64_t narrow_to_set(const struct filter *filter, const struct batch *batch, uint64_t live)
{
    return live & lanes_in(filter->state, batch);
}

static uint64_t narrow_to_open(const struct filter *filter, const struct batch *batch,
                               uint64_t live)
{
    (void)filter;
    return live & ~lanes_in(batch->cluster->shut, batch);
}

void add_filter(struct preparation *p, struct filter filter)
{
    struct shape_draft *draft = p->draft;
    filter.use = p->use;
    filter.joint = filter.joint && draft->filters.count &&
                   draft->filters.at[draft->filters.count - 1].use->name == p->use->name;
    draft->shape.has_relative_filter |= filter.relative;
    draft->shape.reads_tasks |= !filter.is_request && !filter.is_set;
    draft->shape.takes_parts |= filter.has_parts != NULL;
    draft->shape.has_grants |= filter.assign != NULL;
    draft->failed |= !vec_push(&draft->filters, filter);
}

void add_set_filter(struct preparation *p, const uint64_t *nodes, struct filter filter)
{
    if (!nodes || nodes == p->cluster->present)
        return;
    filter.narrow = narrow_to_set;
    filter.state = nodes;
    filter.is_set = true;
    add_filter(p, filter);
}

void add_score(struct preparation *p, struct score score)
{
    score.use = p->use;
    score.weight = (double)p->use->weight;
    p->draft->shape.has_relative_score |= score.relative != NULL;
    p->draft->shape.has_slow_score |= score.is_slow;
    p->draft->shape.is_bounded &=
        !score.relative && (!score.local || (score.bound && p->use->weight >= 0 &&
                                             p->use->weight <= MAX_BOUNDED_WEIGHT));
    p->draft->failed |= !vec_push(&p->draft->scores, score);
}

size_t add_axis(struct preparation *p, struct usage usage)
{
    struct usage *axes = p->draft->axes;
    size_t *count = &p->draft->shape.axis_count, i = 0;
    usage.weight = 0;
    while (i < *count && memcmp(&axes[i], &usage, sizeof usage) != 0)
        i++;
    if (i == *count && i < MAX_AXES)
        axes[(*count)++] = usage;
    p->draft->shape.is_bounded &= i < MAX_AXES;
    return i;
}

static void add_input(struct preparation *p, struct input input)
{
    EACH_IN (i, &p->draft->inputs)
        if (memcmp(&p->draft->inputs.at[i], &input, sizeof input) == 0)
            return;
    p->draft->failed |= !vec_push(&p->draft->inputs, input);
}

void reads_set(struct preparation *p, const uint64_t *nodes)
{
    if (nodes && nodes != p->cluster->present)
        add_input(p, (struct input){.set = nodes});
}

void reads_values(struct preparation *p, const struct node_values *values)
{
    if (values && values->of)
        add_input(p, (struct input){.values = values});
}

void reads_counter(struct preparation *p, const struct counter *counter)
{
    if (counter)
        add_input(p, (struct input){.counter = counter});
}

void reads_everything(struct preparation *p)
{
    p->draft->shape.reads_everything = true;
}

static void *keep(struct preparation *p, const void *items, size_t count, size_t item_size)
{
    void *kept = prepare_array(p, count, item_size);
    return kept && count ? memcpy(kept, items, count * item_size) : kept;
}

stow_status prepare_shape(struct cluster *cluster, const struct group *group,
                          LIST(struct term) terms, struct shape **out)
{
    const struct spec *spec = group->spec;
    struct shape_draft draft = {.shape = {spec, .is_bounded = !spec->profile->averages}};
    struct preparation p = {cluster, spec, group->labels, terms, NULL, NULL, &draft};
    static const struct rule_use no_rule;
    if (cluster->shut_reason)
        draft.failed = !vec_push(&draft.filters, (struct filter){.narrow = narrow_to_open,
                                                                 .reason = cluster->shut_reason,
                                                                 .use = &no_rule});
    EACH (i, spec->profile->rules) {
        p.use = spec->profile->rules[i];
        size_t clause = (size_t)p.use->clause;
        p.clause = clause < list_count(spec->clauses) ? spec->clauses[clause] : NULL;
        size_t filters_before = draft.filters.count;
        p.use->rule->prepare(&p);
        if (draft.filters.count > filters_before)
            draft.shape.filter_input_count = draft.inputs.count;
    }
    struct shape *shape = &draft.shape;
    shape->filter_count = draft.filters.count;
    shape->score_count = draft.scores.count;
    shape->input_count = draft.inputs.count;
    shape->filters = keep(&p, draft.filters.at, draft.filters.count, sizeof *shape->filters);
    shape->scores = keep(&p, draft.scores.at, draft.scores.count, sizeof *shape->scores);
    shape->inputs = keep(&p, draft.inputs.at, draft.inputs.count, sizeof *shape->inputs);
    shape->axes = keep(&p, draft.axes, shape->axis_count, sizeof *shape->axes);
    shape->is_bounded &= shape->axis_count && !shape->reads_everything;
    *out = keep(&p, shape, 1, sizeof *shape);
    vec_free(&draft.filters);
    vec_free(&draft.scores);
    vec_free(&draft.inputs);
    return atoms_check(&cluster->atoms) != STOW_OK || draft.failed ? STOW_ENOMEM : STOW_OK;
}
