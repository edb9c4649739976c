/* Runs a profile's plugins to build a task class, and implements the functions of plugin.h that
 * plugins call meanwhile. */
#include "sched/engine/prepare.h"

#include "sched/engine/nodeset.h"

/* A task class that plugins are still adding to. */
struct task_class_draft {
    VEC(struct filter) filters;
    VEC(struct score) scores;
    VEC(struct node_input) inputs;
    struct task_class class;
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
                                         const struct values_source *source)
{
    return prepare_checked(
        p, p->cluster->atoms.failed ? NULL : node_values_get(p->cluster, source, subject));
}

void *prepare_shared(struct preparation *p, size_t size,
                     bool (*fill)(struct preparation *p, void *state))
{
    void **entry = cache_entry(&p->cluster->cache,
                               (struct cache_key){p->config->plugin, {p->config->settings}});
    reads_node_definitions(p);
    if (entry && !*entry) {
        void *state = prepare_array(p, 1, size);
        *entry = state && fill(p, state) ? state : NULL;
    }
    void *state = entry ? *entry : NULL;
    prepare_checked(p, state);
    return state;
}

/* Returns the lanes of the block whose nodes are in the set. */
static inline uint64_t lanes_in(const uint64_t *nodes, const struct node_block *block)
{
    if (!block->listed)
        return nodes[block->first / BLOCK_NODES];
    uint64_t members = 0;
    for (size_t lane = 0; lane < block->lanes; lane++)
        members |= (uint64_t)bits_has(nodes, block->listed[lane]) << lane;
    return members;
}

static uint64_t filter_by_set(const struct filter *filter, const struct node_block *block,
                              uint64_t candidates)
{
    return candidates & lanes_in(filter->state, block);
}

static uint64_t filter_disabled(const struct filter *filter, const struct node_block *block,
                                uint64_t candidates)
{
    (void)filter;
    return candidates & ~lanes_in(block->cluster->disabled, block);
}

void add_filter(struct preparation *p, struct filter filter)
{
    struct task_class_draft *draft = p->draft;
    filter.config = p->config;
    filter.reports_with_previous =
        filter.reports_with_previous && draft->filters.count &&
        draft->filters.at[draft->filters.count - 1].config->name == p->config->name;
    draft->class.has_relative_filter |= filter.relative;
    draft->class.reads_tasks |= !filter.is_request && !filter.is_set;
    draft->class.has_node_grants |= filter.grants_are_free != NULL;
    draft->class.has_grants |= filter.assign != NULL;
    draft->failed |= !vec_push(&draft->filters, filter);
}

void add_set_filter(struct preparation *p, const uint64_t *nodes, struct filter filter)
{
    if (!nodes || nodes == p->cluster->present)
        return;
    filter.test = filter_by_set;
    filter.state = nodes;
    filter.is_set = filter.is_static = true;
    add_filter(p, filter);
}

void add_matcher_filter(struct preparation *p, matcher wanted, struct filter filter)
{
    filter.matcher = wanted;
    add_set_filter(p, prepare_nodes(p, wanted), filter);
}

size_t prepared_filter_count(const struct preparation *p)
{
    return p->draft->filters.count;
}

void add_score(struct preparation *p, struct score score)
{
    score.config = p->config;
    score.weight = (double)p->config->weight;
    p->draft->class.has_relative_score |= score.relative != NULL;
    p->draft->class.has_slow_score |= score.is_slow;
    p->draft->class.is_bounded &=
        !score.local || ((score.formula || score.highest > 0) && p->config->weight >= 0 &&
                         p->config->weight <= MAX_BOUNDED_WEIGHT);
    p->draft->failed |= !vec_push(&p->draft->scores, score);
}

static void add_input(struct preparation *p, struct node_input input)
{
    /* A repeated input only costs a little, so a very long list is not searched to its end. */
    for (size_t i = 0; i < p->draft->inputs.count && i < SHORT_LIST; i++)
        if (memcmp(&p->draft->inputs.at[i], &input, sizeof input) == 0)
            return;
    p->draft->failed |= !vec_push(&p->draft->inputs, input);
}

void reads_set(struct preparation *p, const uint64_t *nodes)
{
    if (nodes && nodes != p->cluster->present)
        add_input(p, (struct node_input){.set = nodes});
}

void reads_values(struct preparation *p, const struct node_values *values)
{
    if (values && values->of)
        add_input(p, (struct node_input){.values = values});
}

void reads_counter(struct preparation *p, const struct counter *counter)
{
    if (counter)
        add_input(p, (struct node_input){.counter = counter});
}

void reads_everything(struct preparation *p)
{
    p->draft->class.reads_everything = true;
}

void reads_each_node(struct preparation *p)
{
    p->draft->class.reads_everything = p->draft->class.reads_each_node = true;
}

void reads_node_definitions(struct preparation *p)
{
    p->cluster->cache.reads_node_definitions = true;
}

static void *copy_to_cache(struct preparation *p, const void *items, size_t count, size_t item_size)
{
    void *kept = prepare_array(p, count, item_size);
    return kept && count ? memcpy(kept, items, count * item_size) : kept;
}

stow_status prepare_task_class(struct cluster *cluster, const struct replica_group *group,
                               LIST(struct affinity_term) terms, struct task_class **out)
{
    const struct spec *spec = group->spec;
    struct task_class_draft draft = {
        .class = {spec, .is_bounded = !spec->profile->averages_scores}};
    struct preparation p = {cluster, spec, group->labels, terms, NULL, NULL, &draft};
    static const struct plugin_config no_plugin;
    if (cluster->disabled_reason)
        draft.failed = !vec_push(&draft.filters, (struct filter){.test = filter_disabled,
                                                                 .reason = cluster->disabled_reason,
                                                                 .is_static = true,
                                                                 .config = &no_plugin});
    EACH (i, spec->profile->plugins) {
        p.config = spec->profile->plugins[i];
        size_t clause = (size_t)p.config->clause;
        p.clause = clause < list_count(spec->clauses) ? spec->clauses[clause] : NULL;
        size_t filters_before = draft.filters.count;
        p.config->plugin->prepare(&p);
        if (draft.filters.count > filters_before)
            draft.class.filter_input_count = draft.inputs.count;
    }
    struct task_class *class = &draft.class;
    class->filter_count = draft.filters.count;
    class->score_count = draft.scores.count;
    class->input_count = draft.inputs.count;
    class->filters =
        copy_to_cache(&p, draft.filters.at, draft.filters.count, sizeof *class->filters);
    class->scores = copy_to_cache(&p, draft.scores.at, draft.scores.count, sizeof *class->scores);
    class->inputs = copy_to_cache(&p, draft.inputs.at, draft.inputs.count, sizeof *class->inputs);
    class->is_bounded &= !class->reads_everything;
    *out = copy_to_cache(&p, class, 1, sizeof *class);
    vec_free(&draft.filters);
    vec_free(&draft.scores);
    vec_free(&draft.inputs);
    return atoms_check(&cluster->atoms) != STOW_OK || draft.failed ? STOW_ENOMEM : STOW_OK;
}
