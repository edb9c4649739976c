/* Everything that is derived from a cluster and can be thrown away: shapes, node sets, counters
 * and rankings. No answer depends on what is here.
 *
 * Small things share an arena and go all at once, when a node changes or they pass their budget.
 * The large per-node tables of shapes have a budget of twice the size and go oldest first. */
#ifndef SCHED_ENGINE_CACHE_H
#define SCHED_ENGINE_CACHE_H

#include "base/core/arena.h"
#include "sched/engine/selector_index.h"

#define DEFAULT_CACHE_BYTES ((size_t)128 << 20)

/* The head of a large table that one shape owns. */
struct cache_table {
    struct cache_table *newer, *older;
    struct cache_table **owner; /* set to NULL when the table goes */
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
    size_t budget_bytes;
    uint64_t generation; /* grows with each clearing */
    /* A counter could not grow, and is wrong. Nothing may be answered before a clearing. */
    bool is_invalid;
    struct arena arena;
    struct map entries; /* atom -> whatever its maker stored */
    struct selector_index counters;
    struct counter *newest_counter;
    size_t counter_bytes;
    struct cache_table *newest_table, *oldest_table;
    size_t table_bytes;
    struct workspace *workspace;
    size_t workspace_bytes; /* of the arena's, which no clearing would save */
    struct search *search;
    struct search_thresholds search_thresholds;
};

/* A key for `entries`. `maker` is any address that belongs to the caller alone. */
const void *cache_key(struct atoms *atoms, const void *maker, const void *subject);

bool cache_is_over_budget(const struct cache *cache);
/* All but the atlas, which takes longer to build and holds no atom. */
void cache_clear(struct cache *cache);
/* That too, as when a node changes. The cache can be used again. */
void cache_free(struct cache *cache);

/* Takes charge of `table`, and stores it at `owner`. */
void cache_add_table(struct cache *cache, struct cache_table *table, struct cache_table **owner);
/* Notes a use and the present size, and drops older tables as the budget requires. */
void cache_touch_table(struct cache *cache, struct cache_table *table, size_t bytes);
void cache_drop_table(struct cache *cache, struct cache_table *table);

#endif
