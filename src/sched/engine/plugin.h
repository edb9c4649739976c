/* What a rule is, and what it has to work with.
 *
 * A rule runs once for each shape, and adds filters and scores to it. Those come in two kinds:
 *
 *  - Local ones depend on nothing but the node: its definition and the tasks on it. A ranking
 *    keeps their results until the journal names that node.
 *  - Relative ones also depend on other nodes, through a domain's count or through normalising.
 *    They declare all they read of a node as inputs. Nodes that agree on every input share a
 *    bucket, and relative steps then see only the best node of each.
 *
 * So a step is written once, and the same code serves the pass, the rankings and explanations. */
#ifndef SCHED_ENGINE_PLUGIN_H
#define SCHED_ENGINE_PLUGIN_H

#include "base/core/bits.h"
#include "sched/engine/counter.h"

/* Up to BLOCK_NODES nodes, one in each lane: a block of the columns, or any listed nodes. */
struct node_block {
    struct cluster *cluster;
    const node_id *listed; /* NULL for a block */
    node_id first;
    size_t lanes;
};

static inline node_id block_node(const struct node_block *batch, size_t lane)
{
    return batch->listed ? batch->listed[lane] : batch->first + (node_id)lane;
}

/* Room for the columns of one resource, gathered from listed nodes. */
struct gathered_columns {
    int64_t capacity[BLOCK_NODES], used[BLOCK_NODES];
};

/* `whole`, which points at entire columns, narrowed to the lanes of the batch. */
static inline struct usage_columns block_usage(const struct node_block *batch,
                                               struct usage_columns whole,
                                               struct gathered_columns *room)
{
    if (!batch->listed)
        return (struct usage_columns){whole.capacity + batch->first, whole.used + batch->first,
                                      whole.request, whole.weight};
    size_t i = 0;
    for (; i < batch->lanes; i++) {
        room->capacity[i] = whole.capacity[batch->listed[i]];
        room->used[i] = whole.used[batch->listed[i]];
    }
    for (; i % LANE_GROUP; i++)
        room->capacity[i] = room->used[i] = 1;
    return (struct usage_columns){room->capacity, room->used, whole.request, whole.weight};
}

struct filter;
/* Returns the lanes of `live` that pass. */
typedef uint64_t block_filter(const struct filter *filter, const struct node_block *batch,
                              uint64_t live);

struct filter {
    block_filter *test;
    const void *state;
    /* Why it refuses: a code, and what the code is about. The dialect finds the words. */
    int64_t reason;
    const void *subject;
    int64_t amount;
    bool resolvable;             /* by evicting tasks from the node */
    block_filter *resolvable_on; /* optional: the lanes where `resolvable` holds */
    bool reports_with_previous;  /* reports together with the filter before it, not only if that
                                    passes */
    bool relative;
    bool is_request; /* it checks that `amount` of the resource `subject` fits, and no more */
    bool is_set;     /* set by add_set_filter() */
    /* Optional: adds the grants for `node` to the open list of the cluster's atoms. */
    void (*assign)(const struct filter *filter, struct cluster *cluster, node_id node);
    /* Optional, where those are parts of the node that holds may name: whether they are free. */
    bool (*grants_are_free)(const struct filter *filter, node_id node, LIST(struct grant) grants);
    const struct plugin_config *config; /* set by the engine */
};

/* The feasible nodes, or one from each bucket of them. */
struct field {
    size_t count;
    const node_id *nodes;
    const uint32_t *bucket_sizes; /* how many nodes each stands for */
    double *scratch;              /* `count` entries for a score's own use */
    const struct cluster *cluster;
    double *score_counts; /* under a profile that averages, a score adds one wherever it is not 0 */
};

enum {
    INDEX_FANOUT = 32,
    MAX_AXES = 4,
    MAX_BOUNDED_WEIGHT = 1000,
};

/* For some sets of nodes, one in each lane: the range of the share of each axis that would be in
 * use with the task, up to 1. It is wide enough to cover the rounding of a few steps in floats. */
struct usage_ranges {
    float low[MAX_AXES][INDEX_FANOUT], high[MAX_AXES][INDEX_FANOUT];
};

/* Each adds its weighted score to `totals`. With neither, the score is `constant` everywhere. */
struct score {
    void (*local)(const struct score *score, const struct node_block *batch, double *totals);
    /* Returns false if it has nothing to say, which explanations leave out. */
    bool (*relative)(const struct score *score, const struct field *field, double *totals);
    /* Optional, for a local score in whole numbers up to 100: adds at least what any node of each
     * lane would get. A shape whose scores all have this needs no pass. */
    void (*bound)(const struct score *score, const struct usage_ranges *spans, int32_t *totals);
    bool is_slow; /* local, and it takes many times as long as a kernel would */
    double constant;
    const void *state;
    double weight;                      /* set by the engine */
    const struct plugin_config *config; /* set by the engine */
};

/* A number for each node that depends on its definition alone. Lives in the cache. */
struct node_values {
    int32_t *of; /* NULL if all are 0 */
    int32_t lowest, highest;
};

/* A rule's view of the shape being prepared. When memory runs out, the calls below note it and
 * return NULL or do nothing; the rule need only avoid following NULL. */
struct preparation {
    struct cluster *cluster;
    const struct spec *spec;
    label_list labels;                /* to be read only through the spec's `self_tests` */
    LIST(struct affinity_term) terms; /* of all tasks, those that bear on this one */
    const struct plugin_config *config;
    const void *clause;
    struct task_class_draft *draft;
};

struct plugin {
    void (*prepare)(struct preparation *p);
};

/* Zeroed memory that lasts as long as the shape. */
void *prepare_array(struct preparation *p, size_t count, size_t item_size);
const uint64_t *prepare_nodes(struct preparation *p, matcher wanted);
const struct counter *prepare_counter(struct preparation *p, struct counter_def def);
/* Passes on `made`, noting a failure if it is NULL. */
const void *prepare_checked(struct preparation *p, const void *made);

/* Values cached under `subject` for this rule. `fill` adds to zeroed values, and returns false
 * when memory runs out. */
typedef bool values_filler(struct cluster *cluster, const void *subject, int32_t *values);
const struct node_values *prepare_values(struct preparation *p, const void *subject,
                                         values_filler *fill);

/* State that all shapes share under this rule and its settings, for as long as the cache lasts.
 * `fill` gets zeroed memory, and returns false when memory runs out. */
void *prepare_shared(struct preparation *p, size_t size,
                     bool (*fill)(struct preparation *p, void *state));

void add_filter(struct preparation *p, struct filter filter);
/* A filter that passes the nodes of a set. Leave `test` and `state` unset. */
void add_set_filter(struct preparation *p, const uint64_t *nodes, struct filter filter);
void add_score(struct preparation *p, struct score score);

/* Makes the share in use of whole columns an axis for bounds. Returns its number, or MAX_AXES.
 * Nodes with none of it need no thought: while there is one, no bound is asked for. */
size_t add_axis(struct preparation *p, struct usage_columns usage);

/* The inputs of relative steps. Reading a counter covers its count and its domain. */
void reads_set(struct preparation *p, const uint64_t *nodes);
void reads_values(struct preparation *p, const struct node_values *values);
void reads_counter(struct preparation *p, const struct counter *counter);
/* For a filter that reads what no input describes. Its shape always takes the whole pass. */
void reads_everything(struct preparation *p);

/* How many domains of `topology` the field's nodes in `among` are in, counting those that lack
 * the key as one more. */
uint32_t feasible_count_domains(const struct field *field, const struct topology *topology,
                                const uint64_t *among);

#endif
