/* Implements backlog.h from what each filter promises about itself (see struct filter). */
#include "sched/backlog/backlog.h"

#include "base/core/mix.h"
#include "base/util/must.h"
#include "sched/engine/task_class.h"

enum {
    WORK_PER_TASK_AND_SET = 30000
};

static void *backlog_array(struct backlog *b, size_t count, size_t item_size)
{
    return must(arena_array(&b->arena, count + 1, item_size));
}

/* Returns the counter of the tasks that the filter keeps off the task's own node, or NULL. */
static const struct counter *conflict_counter(const struct cluster *cluster, const struct filter *f)
{
    struct copy_limit limit = {0};
    return !f->relative && f->limit_copies && f->limit_copies(f, cluster, &limit) && limit.most == 1
               ? limit.counter
               : NULL;
}

/* Lists the counters that a class's filters read, other than for conflicts on one node. */
static void add_read_counters(const struct cluster *cluster, struct task_set *set)
{
    const struct task_class *class = set->class;
    EACH_OF (const struct node_input, input, class->inputs, class->filter_input_count)
        if (input->counter)
            must_push(&set->counters, input->counter);
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (!f->relative && f->counter && !conflict_counter(cluster, f))
            must_push(&set->counters, f->counter);
}

static const struct counter_list *counters_of_set(struct cluster *cluster,
                                                  const struct task_set *set)
{
    return counters_of_group(cluster, task_at(cluster, set->tasks.at[0].task)->group);
}

/* Gives each set the counters that it reads, and those that count it and that any set reads. */
static void find_counters(struct backlog *b)
{
    struct map read = {0};
    EACH_OF (struct task_set, set, b->sets.at, b->sets.count) {
        add_read_counters(b->cluster, set);
        EACH_IN (i, &set->counters)
            must_slot(&read, set->counters.at[i]);
    }
    EACH_OF (struct task_set, set, b->sets.at, read.count ? b->sets.count : 0) {
        const struct counter_list *counting = counters_of_set(b->cluster, set);
        EACH_IN (i, counting)
            if (map_find(&read, MAP_KEY(counting->at[i])))
                must_push(&set->counters, counting->at[i]);
    }
    map_free(&read);
}

/* Returns a hash that two nodes share if a move between them changes none of the set's counts. */
static uint64_t domains_of(const struct task_set *set, node_id node)
{
    uint64_t hash = 0;
    EACH_IN (i, &set->counters) {
        const struct counter *counter = set->counters.at[i];
        hash = mix(hash, node == NO_NODE ? UINT64_MAX
                                         : 2 * (uint64_t)counter_domain(counter, node) +
                                               bits_has(counter->scope, node));
    }
    return hash;
}

static bool counts_by_node(const struct task_set *set)
{
    EACH_IN (i, &set->counters)
        if (!set->counters.at[i]->topology->shared_domains)
            return true;
    return false;
}

static const struct task_class *class_of(struct cluster *cluster, task_id task)
{
    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    return class;
}

/* Makes one set of each task class. Returns false if the cache could not hold all the classes. */
static bool sort_by_class(struct backlog *b, const struct backlog_tasks *tasks)
{
    struct cluster *cluster = b->cluster;
    struct map rows = {0};
    /* One task's selectors can split another's class, so all are prepared before any is kept. */
    EACH_OF (const struct backlog_task, t, tasks->at, tasks->count)
        if (t == tasks->at ||
            task_at(cluster, t->task)->group != task_at(cluster, t[-1].task)->group)
            class_of(cluster, t->task);
    uint64_t generation = cluster->cache.generation;
    size_t row = 0;
    EACH_OF (const struct backlog_task, t, tasks->at, tasks->count) {
        if (t == tasks->at ||
            task_at(cluster, t->task)->group != task_at(cluster, t[-1].task)->group) {
            const struct task_class *class = class_of(cluster, t->task);
            row = must_row(&rows, class, &b->sets, (struct task_set){.class = class});
        }
        must_push(&b->sets.at[row].tasks, *t);
    }
    map_free(&rows);
    return generation == cluster->cache.generation;
}

static uint64_t *relatively_passing_nodes(struct backlog *b, const struct task_class *class)
{
    uint64_t *passing = backlog_array(b, b->cluster->block_count, sizeof *passing);
    for (node_id i = 0; i < b->cluster->block_count; i++) {
        struct node_block block = {b->cluster, NULL, i * BLOCK_NODES, BLOCK_NODES};
        passing[i] = task_class_filter(class, RELATIVE_FILTERS, &block, b->cluster->present[i]);
    }
    return passing;
}

/* Appends the tasks of `whole` that can move or are pending, as one set for each domain and tag. */
static void split_by_domain(struct backlog *b, const struct task_set *whole)
{
    struct map rows = {0};
    bool is_fixed = whole->class->reads_everything || counts_by_node(whole);
    EACH_OF (const struct backlog_task, t, whole->tasks.at, whole->tasks.count) {
        const struct task *task = task_at(b->cluster, t->task);
        if (t->stays || task->traits & (TRAIT_PINNED | TRAIT_PLACEHOLDER) ||
            (t->node != NO_NODE && (is_fixed || task->has_grants || task->terminating)))
            continue;
        uint64_t key = mix(domains_of(whole, t->node), MAP_KEY(t->tag));
        struct map_slot *row = must(map_slot(&rows, key | 1));
        if (!row->number) {
            struct task_set set = {.class = whole->class};
            EACH_IN (i, &whole->counters)
                must_push(&set.counters, whole->counters.at[i]);
            if (t->node == NO_NODE && set.class->has_relative_filter)
                set.passing = relatively_passing_nodes(b, set.class);
            must_push(&b->sets, set);
            row->number = (int64_t)b->sets.count;
        }
        must_push(&b->sets.at[row->number - 1].tasks, *t);
        b->lifted_count += t->node != NO_NODE;
    }
    map_free(&rows);
}

bool backlog_lift(struct backlog *b, const struct backlog_tasks *tasks)
{
    struct backlog whole = {b->cluster};
    bool is_sorted = sort_by_class(&whole, tasks);
    if (is_sorted)
        find_counters(&whole);
    EACH_OF (const struct task_set, set, whole.sets.at, is_sorted ? whole.sets.count : 0)
        split_by_domain(b, set);
    backlog_free(&whole);
    EACH_OF (const struct task_set, set, b->sets.at, b->sets.count)
        EACH_IN (i, &set->tasks)
            if (set->tasks.at[i].node != NO_NODE)
                must_succeed(task_unbind(b->cluster, set->tasks.at[i].task));
    must_succeed(cache_status(b->cluster));
    return is_sorted;
}

static size_t words_for_sets(const struct backlog *b)
{
    return b->sets.count / 64 + 1;
}

static void add_conflict(struct backlog *b, uint64_t **conflicts, size_t set, size_t other)
{
    if (!conflicts[set])
        conflicts[set] = backlog_array(b, words_for_sets(b), sizeof(uint64_t));
    bits_add(conflicts[set], other);
}

static void describe_conflicts(struct backlog *b, struct item_class *classes)
{
    struct avoiders {
        VEC(size_t) sets;
    };
    VEC(struct avoiders) avoiders = {0}; /* for each counter, the sets that avoid what it counts */
    struct map rows = {0};
    uint64_t **conflicts = backlog_array(b, b->sets.count, sizeof *conflicts);
    EACH_IN (s, &b->sets) {
        const struct task_class *class = b->sets.at[s].class;
        EACH_OF (const struct filter, f, class->filters, class->filter_count) {
            const struct counter *counter = conflict_counter(b->cluster, f);
            if (!counter)
                continue;
            size_t row = must_row(&rows, counter, &avoiders, (struct avoiders){0});
            must_push(&avoiders.at[row].sets, s);
        }
    }
    for (size_t s = 0; avoiders.count && s < b->sets.count; s++) {
        const struct counter_list *counting = counters_of_set(b->cluster, &b->sets.at[s]);
        EACH_IN (i, counting) {
            const struct map_slot *row = map_find(&rows, MAP_KEY(counting->at[i]));
            for (size_t n = 0; row && n < avoiders.at[row->number - 1].sets.count; n++) {
                size_t other = avoiders.at[row->number - 1].sets.at[n];
                if (other == s) {
                    classes[s].most_per_bin = 1;
                } else {
                    add_conflict(b, conflicts, s, other);
                    add_conflict(b, conflicts, other, s);
                }
            }
        }
    }
    EACH_IN (s, &b->sets)
        classes[s].conflicts = conflicts[s];
    EACH_IN (i, &avoiders)
        vec_free(&avoiders.at[i].sets);
    vec_free(&avoiders);
    map_free(&rows);
}

/* Describes the items, and returns the resource of each dimension. */
static const struct resource **describe_items(struct backlog *b)
{
    const struct resource **resources =
        backlog_array(b, b->cluster->resources.count, sizeof(struct resource *));
    struct item_class *classes = backlog_array(b, b->sets.count, sizeof *classes);
    uint64_t is_listed[MAX_RESOURCES / 64] = {0};
    EACH_OF (const struct task_set, set, b->sets.at, b->sets.count) {
        EACH_OF (const struct filter, f, set->class->filters, set->class->filter_count) {
            const struct resource *resource = f->subject;
            if (!f->is_request || bits_has(is_listed, (size_t)resource->number))
                continue;
            bits_add(is_listed, (size_t)resource->number);
            resources[b->problem.dimensions++] = resource;
        }
    }
    EACH_IN (s, &b->sets) {
        const struct task_set *set = &b->sets.at[s];
        int64_t *size = backlog_array(b, b->problem.dimensions, sizeof *size);
        for (size_t d = 0; d < b->problem.dimensions; d++)
            size[d] = task_amount(b->cluster, set->tasks.at[0].task, resources[d]->number);
        classes[s] = (struct item_class){size, (uint32_t)set->tasks.count, counts_by_node(set)};
    }
    describe_conflicts(b, classes);
    b->problem.classes = classes;
    b->problem.class_count = b->sets.count;
    return resources;
}

/* Returns a bit set of the sets that each offer allows, one after another. */
static uint64_t *allowed_sets(struct backlog *b, const struct node_offers *offers)
{
    size_t words = words_for_sets(b);
    uint64_t *allowed = backlog_array(b, offers->count * words, sizeof *allowed);
    for (size_t first = 0; first < offers->count; first += BLOCK_NODES) {
        node_id nodes[BLOCK_NODES];
        struct node_block block = {b->cluster, nodes};
        for (; block.lanes < BLOCK_NODES && first + block.lanes < offers->count; block.lanes++)
            nodes[block.lanes] = offers->at[first + block.lanes].node;
        EACH_IN (s, &b->sets) {
            const struct task_set *set = &b->sets.at[s];
            node_id home = set->tasks.at[0].node;
            uint64_t domains = domains_of(set, home);
            uint64_t lanes = bits_first(block.lanes);
            for (size_t i = 0; b->tags_agree && i < block.lanes; i++)
                if (!b->tags_agree(set->tasks.at[0].tag, offers->at[first + i].tag))
                    lanes &= ~BIT(i);
            EACH_BIT (lane, task_class_filter(set->class, LOCAL_FILTERS, &block, lanes))
                if (home != NO_NODE ? domains_of(set, nodes[lane]) == domains
                                    : !set->passing || bits_has(set->passing, nodes[lane]))
                    bits_add(&allowed[(first + lane) * words], s);
        }
    }
    must_succeed(cache_status(b->cluster));
    return allowed;
}

/* Returns what each node had before the tasks were lifted, by node. */
static struct packed_bin *former_items(struct backlog *b)
{
    struct packed_bin *bins = backlog_array(b, cluster_slot_count(b->cluster), sizeof *bins);
    for (uint32_t s = 0; s < b->sets.count; s++) {
        EACH_OF (const struct backlog_task, t, b->sets.at[s].tasks.at, b->sets.at[s].tasks.count) {
            if (t->node == NO_NODE)
                continue;
            struct packed_bin *bin = &bins[t->node];
            if (!bin->items.count || bin->items.at[bin->items.count - 1].class != s)
                must_push(&bin->items, (struct item_count){s});
            bin->items.at[bin->items.count - 1].count++;
        }
    }
    return bins;
}

/* Returns the number of the type that equals `type`, which it adds to `types` if there is none. */
static uint32_t find_type(struct backlog *b, struct map *known, struct bin_type *types,
                          struct bin_type type)
{
    size_t words = words_for_sets(b), dimensions = b->problem.dimensions;
    uint64_t hash = (uint64_t)(type.price > 0);
    for (size_t d = 0; d < dimensions; d++)
        hash = mix(hash, (uint64_t)type.room[d]);
    for (size_t w = 0; w < words; w++)
        hash = mix(hash, type.allows[w]);
    struct map_slot *slot = must(map_slot(known, hash | 1));
    const struct bin_type *like = &types[slot->number ? slot->number - 1 : 0];
    if (!slot->number || like->price != type.price ||
        memcmp(like->room, type.room, dimensions * sizeof *type.room) != 0 ||
        memcmp(like->allows, type.allows, words * sizeof *type.allows) != 0) {
        types[b->offers.count] = type;
        must_push(&b->offers, (struct node_offers){0});
        slot->number = (int64_t)b->offers.count;
    }
    return (uint32_t)slot->number - 1;
}

void backlog_describe(struct backlog *b, const struct node_offers *offers)
{
    const struct resource **resources = describe_items(b);
    const uint64_t *allowed = allowed_sets(b, offers);
    struct packed_bin *former = former_items(b);
    struct bin_type *types = backlog_array(b, offers->count, sizeof *types);
    uint32_t *type_of = backlog_array(b, offers->count, sizeof *type_of);
    struct map known = {0};
    EACH_IN (i, offers) {
        const struct node_offer *offer = &offers->at[i];
        int64_t *room = backlog_array(b, b->problem.dimensions, sizeof *room);
        for (size_t d = 0; d < b->problem.dimensions; d++)
            room[d] = (int64_t)wide_max(0, (wide)resources[d]->capacity[offer->node] -
                                               resources[d]->used[offer->node]);
        type_of[i] =
            find_type(b, &known, types,
                      (struct bin_type){room, offer->price, 0, &allowed[i * words_for_sets(b)]});
        uint32_t *limit = &types[type_of[i]].limit;
        *limit = offer->is_sample || *limit == ANY_NUMBER_OF_BINS ? ANY_NUMBER_OF_BINS : *limit + 1;
        if (!former[offer->node].items.count)
            continue;
        former[offer->node].type = type_of[i];
        must_push(&b->problem.start, former[offer->node]);
        must_push(&b->offers.at[type_of[i]], *offer);
        former[offer->node] = (struct packed_bin){0};
        type_of[i] = UINT32_MAX;
    }
    EACH_IN (i, offers)
        if (type_of[i] != UINT32_MAX)
            must_push(&b->offers.at[type_of[i]], offers->at[i]);
    for (node_id node = 0; node < cluster_slot_count(b->cluster); node++)
        vec_free(&former[node].items);
    map_free(&known);
    b->problem.types = types;
    b->problem.type_count = b->offers.count;
}

int64_t backlog_work(const struct backlog *b, int64_t most)
{
    wide sets = wide_min(b->sets.count, b->lifted_count + 1);
    return (int64_t)wide_min(most, sets * b->lifted_count * WORK_PER_TASK_AND_SET);
}

void backlog_free(struct backlog *b)
{
    EACH_OF (struct task_set, set, b->sets.at, b->sets.count) {
        vec_free(&set->tasks);
        vec_free(&set->counters);
    }
    EACH_IN (i, &b->offers)
        vec_free(&b->offers.at[i]);
    vec_free(&b->sets);
    vec_free(&b->offers);
    packed_bins_free(&b->problem.start);
    arena_free(&b->arena);
}
