/* The state of one task class's search: a frontier for each bucket (see plugin.h).
 *
 * A workload's tasks are on few nodes, so nearly all nodes of a cell are in one bucket, which takes
 * the cell's whole tree. The exceptions are the nodes that have a count of their own, as under a
 * host name. Counters list those, and each is put in its bucket's frontier by itself.
 *
 * The index is not updated during a search. Instead, each node in the journal is scored again and
 * put in its bucket's frontier. So every node that passes the local filters has an item in the
 * right frontier, with at least its rank. Other items may be out of date, so a node is checked when
 * it reaches the top. */
#ifndef SCHED_ENGINE_SEARCH_BUCKETS_H
#define SCHED_ENGINE_SEARCH_BUCKETS_H

#include "sched/engine/bucket_key.h"
#include "sched/engine/frontier.h"
#include "sched/engine/index_query.h"

enum {
    MAX_SEARCH_BUCKETS = 256
};

/* Costs are in units of the time that a full scan spends on one node. */
enum {
    BEGIN_COST = 200,
    PAGE_COST = 32,
    NODE_COST = 24,       /* for a node that is checked by itself */
    LISTED_NODE_COST = 8, /* for one of many */
    BUCKET_COST = 4,      /* for each bucket in each choice */
};

struct search_bucket {
    uint64_t key;
    rank best; /* the bucket's best node, if it is known, which is then not in the frontier */
    struct frontier frontier;
    /* The bucket that these nodes would be in if they had no counts of their own, which may be this
     * bucket itself. Only such a base bucket uses the two ranges, which include its exceptions. */
    size_t base;
    /* How many nodes passed the local filters when the search began, and how many more do now. */
    struct count_range counted, gained;
};

struct search_buckets {
    struct cluster *cluster;
    const struct task_class *class;
    struct key_layout layout;
    /* Set if the buckets ignore the relative filters, which must then be run node by node. */
    bool filters_each_node;
    struct frontier_pages pages;
    size_t count;
    struct search_bucket at[MAX_SEARCH_BUCKETS];
    /* The cells in which the class can place, each with the indexes of its plan and its bucket. */
    size_t cell_count;
    struct searched_cell {
        uint8_t cell, plan, bucket;
    } cells[MAX_CELLS];
    /* The nodes that a hold or a relative filter rejects for now. Their ranks have the bucket's
     * index in the highest byte. */
    VEC(rank) parked;
    uint64_t journal_position; /* how far the journal has been read */
    uint64_t cost;             /* the work done for the current choice */
};

/* Returns how many nodes, at most, have counts of their own. */
uint64_t search_buckets_exceptions(const struct task_class *class);
/* Starts a search of an index that is up to date. `keyed` tells whether to divide the nodes by the
 * class's inputs. This function and the next ones record a failure in `pages.failed`. */
void search_buckets_begin(struct search_buckets *buckets, const struct index_query *query,
                          bool keyed);
/* Takes in all changes since the previous choice. */
void search_buckets_resume(struct search_buckets *buckets);
/* Takes one step towards the best node of a bucket. That node must be unknown, and the frontier
 * must not be empty. */
void search_buckets_step(struct search_buckets *buckets, struct search_bucket *bucket);
/* Prefetches what the bucket's next step will read, and what a bind would read. */
void search_buckets_prefetch(const struct search_buckets *buckets,
                             const struct search_bucket *bucket);
void search_buckets_free(struct search_buckets *buckets);

#endif
