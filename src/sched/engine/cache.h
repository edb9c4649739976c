/* Holds all data that is derived from a cluster and can be thrown away: task classes, node sets,
 * counters, rankings and the node index. No result depends on what is cached.
 *
 * Small objects share an arena. They are all freed together when they exceed half of
 * `budget_bytes`. The large per-node tables of task classes may use `table_budget_bytes`, and the
 * least recently used table is freed first. cache_update.h says what a change to a node does. */
#ifndef SCHED_ENGINE_CACHE_H
#define SCHED_ENGINE_CACHE_H

#include "base/core/arena.h"
#include "sched/engine/selector_index.h"

#define DEFAULT_CACHE_BYTES ((size_t)128 << 20)

/* The header of a large table that belongs to one task class, such as its ranking. */
struct cache_table {
    struct cache_table *newer, *older;
    struct cache_table **owner; /* set to NULL when the table is freed */
    size_t bytes;
    void (*release)(struct cache_table *table);
};

/* These decide when a search of the node index (search.h) is worth its cost. They affect speed
 * only, never which node is chosen. */
struct search_thresholds {
    uint32_t min_nodes;          /* smaller clusters are never searched */
    uint32_t scans_before_index; /* the index is built once it has been missed this many times */
    uint32_t max_cost_in_scans;  /* a search gives up when it has cost this many full scans */
};

/* Below 4096 nodes, a full scan is as fast as a search. */
#define DEFAULT_SEARCH_THRESHOLDS ((struct search_thresholds){4096, 48, 2})

struct cache {
    size_t budget_bytes, table_budget_bytes;
    uint64_t clears;
    /* Grows whenever what a caller has remembered about a task class may have become wrong. */
    uint64_t generation;
    /* Set when a counter ran out of memory and is now wrong. No result is valid until the cache has
     * been cleared. */
    bool is_invalid;
    struct arena arena;
    struct map entries; /* see cache_entry() */
    /* The lists of what must be updated when a node's labels change. */
    struct cached_set *newest_set;
    struct cached_values *newest_values;
    struct domain_scope *newest_scope;
    bool reads_node_definitions; /* some plugin has called reads_node_definitions() */
    /* The number of node changes so far, and its value when all classes last became out of date. */
    uint64_t node_updates, classes_outdated_at;
    size_t unused_updates; /* objects that have been updated since a class was last asked for */
    struct selector_index counters;
    struct counter *newest_counter;
    size_t counter_bytes;
    struct cache_table *newest_table, *oldest_table;
    size_t table_bytes;
    struct workspace *workspace;
    size_t workspace_bytes; /* the workspace's part of the arena, which clearing would not save */
    struct cache_table *evictable;      /* see sched/preempt/evictable.h */
    struct device_inventories *devices; /* NULL until a task asks for devices */
    struct search *search;
    struct search_thresholds search_thresholds;
};

/* Identifies a cached object. `creator` is any address that is unique to the caller, so that
 * different callers can cache different things about the same subjects. */
struct cache_key {
    const void *creator;
    const void *subjects[3];
};

/* Returns where the object with this key is kept, which holds NULL at first. The address is valid
 * until the cache is cleared. Returns NULL when memory runs out. */
void **cache_entry(struct cache *cache, struct cache_key key);

bool cache_is_over_budget(const struct cache *cache);
/* Frees everything but the node index, which is slow to build and refers to no atom. */
void cache_clear(struct cache *cache);
/* Frees everything. The cache can be used again. */
void cache_free(struct cache *cache);

/* Takes ownership of `table`, and stores a pointer to it at `owner`. */
void cache_add_table(struct cache *cache, struct cache_table *table, struct cache_table **owner);
/* Records that `table` was used and how large it now is. Frees older tables if over budget. */
void cache_touch_table(struct cache *cache, struct cache_table *table, size_t bytes);
void cache_drop_table(struct cache *cache, struct cache_table *table);

#endif
