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

/* Returns how many domains have a node in the counter's scope, or -1 when memory runs out. */
static int64_t domains_in_scope(struct cluster *cluster, const struct counter *counter)
{
    const struct topology *topology = counter->topology;
    if (counter->scope == cluster->present)
        return topology->lone_domains + topology->shared_domains;
    const void *key = cache_key(&cluster->atoms, counter->scope, topology->key);
    const struct map_slot *known = map_find(&cluster->cache.entries, MAP_KEY(key));
    if (known)
        return known->number;
    uint8_t *seen = key ? calloc(topology->domains.count, 1) : NULL;
    if (!seen)
        return -1;
    for (size_t block = 0; block < cluster->block_count; block++)
        EACH_BIT (i, counter->scope[block])
            seen[topology->domain_of[block * BLOCK_NODES + i]] = 1;
    int64_t count = 0;
    for (size_t domain = NO_DOMAIN + 1; domain < topology->domains.count; domain++)
        count += seen[domain];
    free(seen);
    struct map_slot *slot = map_slot(&cluster->cache.entries, MAP_KEY(key));
    return slot ? slot->number = count : -1;
}

static bool count_domains(struct cluster *cluster, struct counter *counter)
{
    int64_t count = domains_in_scope(cluster, counter);
    counter->domain_count = (uint32_t)count;
    return count >= 0 && vec_push(&counter->histogram, counter->domain_count);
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
    static const char creator;
    struct cache *cache = &cluster->cache;
    const void *key =
        cache_key(&cluster->atoms, &creator, ATOM_OF(&cluster->atoms, struct counter_def, &def));
    if (cluster->atoms.failed)
        return NULL;
    struct counter *counter = map_get(&cache->entries, key);
    if (counter || !(counter = arena_array(&cache->arena, 1, sizeof *counter)))
        return counter;
    counter->older = cache->newest_counter;
    cache->newest_counter = counter;
    counter->lowest_priority = INT64_MAX;
    counter->tracks_min = def.tracks_min;
    counter->topology = topology_get(cluster, def.topology);
    counter->scope = nodeset_of_all(cluster, def.scope);
    if (!counter->topology || !counter->scope ||
        (counter->tracks_min && !count_domains(cluster, counter)))
        return NULL;
    replica_groups_visit(&cluster->groups, def.selector, count_group,
                         &(struct initial_count){cluster, counter});
    bool ok = !cache->is_invalid && selector_index_add(&cache->counters, def.selector, counter) &&
              map_put(&cache->entries, key, counter);
    cache->is_invalid |= !ok; /* only some groups know of the counter */
    return ok ? counter : NULL;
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

void counters_free(struct cache *cache)
{
    for (struct counter *counter = cache->newest_counter; counter; counter = counter->older) {
        free(counter->dense);
        map_free(&counter->sparse);
        sparse_nodeset_free(&counter->lone_nodes);
        vec_free(&counter->histogram);
    }
    selector_index_free(&cache->counters);
    cache->newest_counter = NULL;
    cache->counter_bytes = 0;
}
