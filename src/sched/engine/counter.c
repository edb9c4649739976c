/* Creates counters, and keeps them up to date as tasks are bound and unbound. */
#include "sched/engine/counter.h"

#include "base/core/bits.h"
#include "sched/engine/nodeset.h"

enum {
    /* A counter becomes an array once it would have at most DENSE_RATIO entries for each domain
     * that has tasks, plus DENSE_ANYWAY. */
    DENSE_RATIO = 32,
    DENSE_ANYWAY = 256,
};

static size_t counter_bytes(const struct counter *counter)
{
    return (counter->sparse.capacity + counter->lone_nodes.words.capacity) *
               sizeof(struct map_slot) +
           counter->dense_count * sizeof *counter->dense;
}

static bool make_dense(struct counter *counter)
{
    size_t count = counter->topology->domains.count;
    if (!array_extend(&counter->dense, counter->dense_count, count, sizeof *counter->dense))
        return false;
    counter->dense_count = (uint32_t)count;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&counter->sparse, &cursor));)
        counter->dense[slot->key] = (int32_t)slot->number;
    map_free(&counter->sparse);
    return true;
}

/* Changes a domain's count, and returns the new count. Returns -1 when memory runs out. */
static int32_t add_to_count(struct counter *counter, uint32_t domain, int sign)
{
    if (domain >= counter->dense_count &&
        counter->topology->domains.count - counter->dense_count <=
            counter->sparse.count * DENSE_RATIO + DENSE_ANYWAY &&
        !make_dense(counter))
        return -1;
    if (domain < counter->dense_count)
        return counter->dense[domain] += sign;
    struct map_slot *slot = map_slot(&counter->sparse, domain);
    int32_t count = slot ? (int32_t)(slot->number += sign) : -1;
    if (!count)
        map_remove(&counter->sparse, domain);
    return count;
}

/* Records that the node's domain got its first task (+1), or lost its last (-1). */
static bool change_occupied(struct counter *counter, node_id node, int sign)
{
    const struct topology *topology = counter->topology;
    counter->occupied += (uint32_t)sign;
    if (topology->shared_domains &&
        topology->domains.at[counter_domain(counter, node)].node_count > 1)
        return true;
    if (sign > 0)
        return sparse_nodeset_add(&counter->lone_nodes, node);
    sparse_nodeset_remove(&counter->lone_nodes, node);
    return true;
}

static bool move_in_histogram(struct counter *counter, int32_t from, int32_t to)
{
    if ((size_t)to == counter->histogram.count && !vec_push(&counter->histogram, 0))
        return false;
    counter->histogram.at[from]--;
    counter->histogram.at[to]++;
    if (to < counter->min_count || (from == counter->min_count && !counter->histogram.at[from]))
        counter->min_count = to;
    return true;
}

static void add(struct cache *cache, struct counter *counter, const struct replica_group *group,
                node_id node, int sign)
{
    uint32_t domain = counter_domain(counter, node);
    if (domain == NO_DOMAIN || !bits_has(counter->scope, node) || cache->is_invalid)
        return;
    counter->total += sign;
    counter->changes++;
    if (counter->lowest_priority > group->spec->priority)
        counter->lowest_priority = group->spec->priority;
    cache->counter_bytes -= counter_bytes(counter);
    int32_t count = add_to_count(counter, domain, sign);
    cache->is_invalid = count < 0 ||
                        (count == (sign > 0) && !change_occupied(counter, node, sign)) ||
                        (counter->tracks_min && !move_in_histogram(counter, count - sign, count));
    cache->counter_bytes += counter_bytes(counter);
}

int32_t counter_next(const struct counter *counter, size_t *cursor, uint32_t *domain)
{
    while (*cursor < counter->dense_count) {
        *domain = (uint32_t)(*cursor)++;
        if (counter->dense[*domain])
            return counter->dense[*domain];
    }
    size_t position = *cursor - counter->dense_count;
    const struct map_slot *slot = map_next(&counter->sparse, &position);
    *cursor = counter->dense_count + position;
    *domain = slot ? (uint32_t)slot->key : NO_DOMAIN;
    return slot ? (int32_t)slot->number : 0;
}

/* The domains of a topology that have a node in some scope. The counters that track their lowest
 * count over those domains share it. */
struct domain_scope {
    struct domain_scope *older;
    const struct topology *topology;
    const uint64_t *nodes;
    VEC(uint32_t) node_counts; /* by domain; the entry at NO_DOMAIN is not used */
    uint32_t domain_count;
    struct counter *first_counter;
};

static bool scope_reserve(struct domain_scope *scope)
{
    while (scope->node_counts.count < scope->topology->domains.count)
        if (!vec_push(&scope->node_counts, 0))
            return false;
    return true;
}

static struct domain_scope *scope_get(struct cluster *cluster, const struct counter *counter)
{
    static const char creator;
    struct cache *cache = &cluster->cache;
    const struct topology *topology = counter->topology;
    void **entry = cache_entry(cache, (struct cache_key){&creator, {topology, counter->scope}});
    if (!entry || *entry)
        return entry ? *entry : NULL;
    struct domain_scope *scope = arena_array(&cache->arena, 1, sizeof *scope);
    if (!scope)
        return NULL;
    *scope = (struct domain_scope){NULL, topology, counter->scope};
    if (!scope_reserve(scope)) {
        vec_free(&scope->node_counts);
        return NULL;
    }
    uint32_t *counts = scope->node_counts.at;
    for (size_t block = 0; scope->nodes != cluster->present && block < cluster->block_count;
         block++)
        EACH_BIT (i, scope->nodes[block])
            counts[topology->domain_of[block * BLOCK_NODES + i]]++;
    for (size_t domain = NO_DOMAIN + 1; domain < topology->domains.count; domain++) {
        if (scope->nodes == cluster->present)
            counts[domain] = topology->domains.at[domain].node_count;
        scope->domain_count += counts[domain] > 0;
    }
    cache->counter_bytes += scope->node_counts.capacity * sizeof *counts;
    scope->older = cache->newest_scope;
    return *entry = cache->newest_scope = scope;
}

static bool join_scope(struct cluster *cluster, struct counter *counter)
{
    struct domain_scope *scope = scope_get(cluster, counter);
    if (!scope || !vec_push(&counter->histogram, scope->domain_count))
        return false;
    counter->domain_count = scope->domain_count;
    counter->next_in_scope = scope->first_counter;
    scope->first_counter = counter;
    return true;
}

/* Adds (+1) or removes (-1) a node that has no counted tasks. */
static void scope_update(struct cache *cache, struct domain_scope *scope, node_id node, int sign)
{
    uint32_t domain = scope->topology->domain_of[node];
    if (domain == NO_DOMAIN || !bits_has(scope->nodes, node) || cache->is_invalid)
        return;
    cache->is_invalid = !scope_reserve(scope);
    if (cache->is_invalid || (scope->node_counts.at[domain] += (uint32_t)sign) != (sign > 0))
        return;
    scope->domain_count += (uint32_t)sign;
    for (struct counter *counter = scope->first_counter; counter;
         counter = counter->next_in_scope) {
        counter->domain_count = scope->domain_count;
        counter->histogram.at[0] += (uint32_t)sign;
        counter->min_count = 0;
        while (counter->domain_count && !counter->histogram.at[counter->min_count])
            counter->min_count++;
        counter->changes++;
        cache->unused_updates++;
    }
}

struct initial_count {
    struct cluster *cluster;
    struct counter *counter;
};

static void count_group(const struct replica_group *group, void *context)
{
    const struct initial_count *initial = context;
    struct cache *cache = &initial->cluster->cache;
    struct counter_list *known = (struct counter_list *)&group->counters;
    if (group->counters_as_of == cache->clears + 1 && !vec_push(known, initial->counter))
        cache->is_invalid = true;
    for (task_id id = group->first_bound; id != NO_TASK;) {
        const struct task *task = task_at(initial->cluster, id);
        add(cache, initial->counter, group, task->node, 1);
        id = task->in_group.next;
    }
}

const struct counter *counter_get(struct cluster *cluster, struct counter_def def)
{
    static const char creators[2];
    struct cache *cache = &cluster->cache;
    void **entry = cache_entry(cache, (struct cache_key){&creators[def.tracks_min],
                                                         {def.selector, def.topology, def.scope}});
    if (!entry || cluster->atoms.failed)
        return NULL;
    struct counter *counter = *entry;
    if (counter || !(counter = arena_array(&cache->arena, 1, sizeof *counter)))
        return counter;
    counter->older = cache->newest_counter;
    cache->newest_counter = counter;
    counter->lowest_priority = INT64_MAX;
    counter->tracks_min = def.tracks_min;
    counter->topology = topology_get(cluster, def.topology);
    counter->scope = nodeset_of_all(cluster, def.scope);
    if (!counter->topology || !counter->scope ||
        (counter->tracks_min && !join_scope(cluster, counter)))
        return NULL;
    ((struct topology *)counter->topology)->is_counted = true;
    replica_groups_visit(&cluster->groups, def.selector, count_group,
                         &(struct initial_count){cluster, counter});
    if (!cache->is_invalid && selector_index_add(&cache->counters, def.selector, counter))
        return *entry = counter;
    cache->is_invalid = true; /* only some groups know of the counter */
    return NULL;
}

const struct counter *counter_of_tasks_with_term(struct cluster *cluster,
                                                 const struct affinity_term *term)
{
    const struct requirement *has_term =
        require_value(&cluster->atoms, cluster->groups.term_key, term);
    return counter_get(cluster,
                       (struct counter_def){.selector = list_of_one(&cluster->atoms, has_term),
                                            .topology = term->topology});
}

struct group_lookup {
    struct cache *cache;
    struct counter_list *found;
};

static void add_found(void *counter, void *context)
{
    const struct group_lookup *lookup = context;
    lookup->cache->is_invalid |= !vec_push(lookup->found, counter);
}

const struct counter_list *counters_of_group(struct cluster *cluster, struct replica_group *group)
{
    struct cache *cache = &cluster->cache;
    if (group->counters_as_of != cache->clears + 1) {
        group->counters_as_of = cache->clears + 1;
        group->counters.count = 0;
        selector_index_visit(&cache->counters, group->labels, add_found,
                             &(struct group_lookup){cache, &group->counters});
    }
    return &group->counters;
}

void counters_update(struct cluster *cluster, struct replica_group *group, node_id node, int sign)
{
    if (!cluster->cache.newest_counter)
        return;
    const struct counter_list *counters = counters_of_group(cluster, group);
    EACH_IN (i, counters)
        add(&cluster->cache, counters->at[i], group, node, sign);
}

void counters_update_node(struct cluster *cluster, node_id node, int sign)
{
    struct cache *cache = &cluster->cache;
    for (struct domain_scope *scope = cache->newest_scope; scope && sign > 0; scope = scope->older)
        scope_update(cache, scope, node, sign);
    EACH_TASK_ON (id, cluster, node)
        counters_update(cluster, task_at(cluster, id)->group, node, sign);
    for (struct domain_scope *scope = cache->newest_scope; scope && sign < 0; scope = scope->older)
        scope_update(cache, scope, node, sign);
}

void counters_free(struct cache *cache)
{
    for (struct counter *counter = cache->newest_counter; counter; counter = counter->older) {
        free(counter->dense);
        map_free(&counter->sparse);
        sparse_nodeset_free(&counter->lone_nodes);
        vec_free(&counter->histogram);
    }
    for (; cache->newest_scope; cache->newest_scope = cache->newest_scope->older)
        vec_free(&cache->newest_scope->node_counts);
    selector_index_free(&cache->counters);
    cache->newest_counter = NULL;
    cache->counter_bytes = 0;
}
