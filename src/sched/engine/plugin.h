/* How to write a plugin, which is a filter or a score, as in kube-scheduler.
 *
 * A plugin is one function, `prepare`. The engine calls it once for each task class (a set of tasks
 * that schedule alike, such as the replicas of a Deployment), not once for each task or node.
 * `prepare` reads the task's spec, does any slow work, and registers callbacks with add_filter()
 * and add_score(). If the plugin does not apply to the task, it registers nothing. The engine then
 * runs the callbacks on blocks of up to 64 nodes. The same callbacks serve every command, both to
 * choose a node and to explain the choice.
 *
 * To add a plugin:
 *
 *  1. Write one file in src/sched/plugins, which the build finds by itself. Start from taint.c for
 *     a filter on node labels, domain_limit.c for a filter that counts tasks, or
 *     utilization_score.c for a score. CONTRIBUTING.md has a complete example.
 *  2. Declare it in sched/plugins/plugins.h, and add a row to the profile in kubernetes_profile.c,
 *     which the library, Volcano and YuniKorn also start from. A row without a weight is a filter.
 *     Its name is what a KubeSchedulerConfiguration enables or disables, and it is on by default.
 *  3. If it reads a new field, keep that field in kube/objects/field_table.c, since dumps and
 *     snapshots drop all others.
 *     For a node's field, read it in read_node.c, and make it a label in kube/translate/nodes.c.
 *     For a pod's field, add it to struct pod_spec and its ATOM_LAYOUT(), and read it in
 *     read_pod.c. Add a clause (a plugin's input) to sched/plugins/clauses.h, set `.clause` to it
 *     in the profile's row, and fill it in kube/translate/translate.c. Compare the field in
 *     asks_for_more() of kube/whatif/replacement.c and pod_looks_like() of
 *     kube/controllers/ownership.c. Otherwise a template that gains it can give a wrong yes.
 *  4. For a filter, add a reason code in clauses.h, and its text in kube/translate/message.c. Set
 *     `resolvable` if an eviction could make a node pass, or preemption will not try. To have `why`
 *     offer a fix, add one to kube/whatif/fix_changes.c.
 *  5. Add a slow, obvious version to the table in eval/reference/filter.c or score.c, and use the
 *     plugin in tests/sched/engine/random_cluster.c. The tests then compare the two versions.
 *
 * Nomad has its own files for steps 2 to 4, in nomad/scheduler: profile.c has the rows, profile.h
 * the clauses and reasons, translate.c fills in the clauses, and alloc_metric.c has the texts.
 *
 * Each filter and score must be declared as one of two kinds. The engine caches results by kind, so
 * the wrong kind gives wrong answers.
 *
 *  - A local filter or score depends only on the node itself: its definition and the tasks bound to
 *    it. The engine may reuse the result until that node changes.
 *  - A relative filter or score also depends on other nodes, for example on the number of tasks in
 *    a zone, or on the highest score among all nodes. It runs for every choice. The plugin must
 *    declare all that it reads about a node with the reads_*() functions below. Nodes that agree on
 *    all declared inputs form a bucket, and the callback may be shown only the node of each bucket
 *    that has the best local score.
 *
 * A task class outlives changes to nodes. What the prepare_*() functions return is kept up to date,
 * but a `prepare` that reads labels or capacity in any other way must call
 * reads_node_definitions(). That does not cover images: a score that reads them sets `is_current`.
 *
 * Callbacks must not change the cluster, allocate memory or fail, but `assign` may make atoms. One
 * that has to allocate sets the cache's `is_invalid` when memory runs out. */
#ifndef SCHED_ENGINE_PLUGIN_H
#define SCHED_ENGINE_PLUGIN_H

#include "base/core/bits.h"
#include "sched/engine/counter.h"
#include "sched/engine/node_values.h"

/* Up to BLOCK_NODES nodes that a callback handles in one call. A node's position in the block is
 * its lane, and a set of lanes is a 64-bit mask. Use block_node() to get the node in a lane.
 *
 * The nodes are either listed, or have consecutive ids from `first`. Consecutive ids can include
 * vacant slots, whose `def` is NULL. Those are never a filter's candidates, but a local score is
 * called on them too. */
struct node_block {
    struct cluster *cluster;
    const node_id *listed; /* NULL if the ids are consecutive */
    node_id first;
    size_t lanes;
};

static inline node_id block_node(const struct node_block *block, size_t lane)
{
    return block->listed ? block->listed[lane] : block->first + (node_id)lane;
}

/* Returns the lanes of `candidates` whose nodes are in the set. */
static inline uint64_t block_lanes_in(const struct node_block *block,
                                      const struct sparse_nodeset *set, uint64_t candidates)
{
    if (!block->listed)
        return candidates & sparse_nodeset_word(set, block->first / BLOCK_NODES);
    uint64_t members = 0;
    EACH_BIT (lane, candidates)
        members |= (uint64_t)sparse_nodeset_has(set, block->listed[lane]) << lane;
    return members;
}

/* Returns the lanes of `candidates` whose domains have a count of at least `count`, which must be
 * above 0. */
static inline uint64_t block_lanes_with_count(const struct node_block *block,
                                              const struct counter *counter, int64_t count,
                                              uint64_t candidates)
{
    if (counter->total < count)
        return 0;
    if (!counter->topology->shared_domains) {
        candidates = block_lanes_in(block, &counter->lone_nodes, candidates);
        if (count == 1)
            return candidates;
    }
    uint64_t found = 0;
    EACH_BIT (lane, candidates)
        found |= (uint64_t)(counter_at_node(counter, block_node(block, lane)) >= count) << lane;
    return found;
}

/* A buffer for block_usage(). */
struct gathered_columns {
    int64_t capacity[BLOCK_NODES], used[BLOCK_NODES];
};

/* Returns the columns of a resource indexed by lane, for the kernels of kernels.h. `whole` has the
 * columns for all nodes. The values of listed nodes are copied into `buffer`. */
static inline struct usage_columns block_usage(const struct node_block *block,
                                               struct usage_columns whole,
                                               struct gathered_columns *buffer)
{
    if (!block->listed)
        return (struct usage_columns){whole.capacity + block->first, whole.used + block->first,
                                      whole.request, whole.weight};
    size_t i = 0;
    for (; i < block->lanes; i++) {
        buffer->capacity[i] = whole.capacity[block->listed[i]];
        buffer->used[i] = whole.used[block->listed[i]];
    }
    for (; i % LANE_GROUP; i++)
        buffer->capacity[i] = buffer->used[i] = 1;
    return (struct usage_columns){buffer->capacity, buffer->used, whole.request, whole.weight};
}

struct filter;
/* Returns the lanes of `candidates` whose nodes pass. Loop over them with EACH_BIT(). */
typedef uint64_t block_filter(const struct filter *filter, const struct node_block *block,
                              uint64_t candidates);

/* How a filter limits the copies of a task that are bound one after another. Each copy has new
 * claims and volumes of its own. A zeroed limit says that the copies do not change the filter's
 * results. */
struct copy_limit {
    /* The filter passes exactly the nodes whose domain has a count below `most`. With
     * `is_above_lowest`, the counter's lowest count is added to `most`. */
    const struct counter *counter;
    int64_t most;
    bool is_above_lowest;
    /* Returns how many copies the filter would let onto a node that it passes now, up to `most`. */
    int64_t (*on_node)(const struct filter *filter, const struct cluster *cluster, node_id node,
                       int64_t most);
};

/* One test that a node must pass. Most filters set only `test`, `state`, `reason` and
 * `resolvable`. */
struct filter {
    block_filter *test;
    const void *state;
    /* Why the filter rejects a node: a reason code, and two details whose meaning depends on the
     * code (see enum reason in sched/plugins/clauses.h). The frontend turns them into a message. */
    int64_t reason;
    const void *subject;
    int64_t amount;
    /* Whether evicting tasks from a rejected node might make it pass. Preemption tries only such
     * nodes. False is like kube-scheduler's UnschedulableAndUnresolvable. */
    bool resolvable;
    /* Optional: limits `resolvable` to the lanes that this function returns. */
    block_filter *resolvable_on;
    /* Normally a node's rejection is explained by the first filter that fails, and later filters do
     * not run. If this is set, this filter also runs on the nodes that the previous filter was
     * given, and both can be reported: "Insufficient cpu, Insufficient memory". It has no effect
     * unless both filters come from profile rows of the same name. */
    bool reports_with_previous;
    /* Whether the filter is relative and not local. See the top of this file. */
    bool relative;
    /* A promise that the filter only checks that `amount` of the resource `subject` is free. It
     * lets the search and preemption take shortcuts. */
    bool is_request;
    bool is_set;     /* set by add_set_filter() */
    matcher matcher; /* set by add_matcher_filter() */
    /* The next three are optional promises that make preemption faster. The first is that the
     * filter reads nothing about tasks; add_set_filter() sets it. */
    bool is_static;
    /* This counter is all that the filter reads about tasks. */
    const struct counter *counter;
    /* Returns lanes that pass, and would pass whichever tasks were evicted. It must be local. */
    block_filter *always_passes_on;
    /* Optional: fills in a zeroed limit, or returns false if none describes the filter now. It lets
     * `headroom` count replicas without placing them. Requests and sets do not need it. */
    bool (*limit_copies)(const struct filter *filter, const struct cluster *cluster,
                         struct copy_limit *out);
    /* Optional, like kube-scheduler's Reserve: picks what the task gets on `node`, such as a
     * volume. It passes each struct grant to list_add(&cluster->atoms, ...), and may create atoms
     * to do so. */
    void (*assign)(const struct filter *filter, struct cluster *cluster, node_id node);
    /* Optional, for grants that are parts of the node, which a hold can reserve: returns whether
     * `grants` are still free on `node`. */
    bool (*grants_are_free)(const struct filter *filter, node_id node, LIST(struct grant) grants);
    /* Optional: returns whether `prepare` would still add the same filters. It is asked after nodes
     * have changed. */
    bool (*is_current)(const struct filter *filter);
    /* Set if the first task that matches this term may go to any domain, and the others must then
     * follow it. A gang tries each such domain. */
    const struct affinity_term *gathers_by;
    const struct plugin_config *config; /* set by the engine */
};

/* The nodes that a relative score is given: all nodes that passed the filters, or one node from
 * each bucket of them. */
struct feasible_nodes {
    size_t count;
    const node_id *nodes;
    const uint32_t *bucket_sizes; /* for each node, how many nodes it stands for */
    double *scratch;              /* `count` entries that the score may overwrite */
    const struct cluster *cluster;
    /* If the profile averages scores, a score must add 1 here for each node where it is not 0. */
    double *score_counts;
};

/* The formulas that the search (search.h) can find an upper bound for. Each reads the fractions of
 * some resources that would be in use with the task added, capped at 1. Each leaves out a resource
 * that the node lacks, and rounds its result down. */
enum usage_formula {
    NO_FORMULA,
    MEAN_PERCENT_FREE, /* the weighted mean of whole percentages, or 0 if there are none */
    MEAN_PERCENT_USED,
    PERCENT_BALANCED, /* 100 * (1 - the standard deviation of the fractions) */
    /* 50 + (50 + PERCENT_BALANCED - the same without the task) / 2, for at most two resources */
    BALANCE_CHANGE,
};

enum {
    /* The search is not used if a local score or one of its resources has a greater weight. */
    MAX_BOUNDED_WEIGHT = 1000
};

/* One score. Set either `local` or `relative`. With neither, every node scores `constant`.
 * Kubernetes's scores run from 0 to 100 before their weight, and higher is better. */
struct score {
    /* Adds `weight` times the node's score to totals[lane], for every lane of the block. */
    void (*local)(const struct score *score, const struct node_block *block, double *totals);
    /* Adds `weight` times the score of feasible->nodes[i] to totals[i]. Returns false if the score
     * does not apply, and explanations then leave it out. */
    bool (*relative)(const struct score *score, const struct feasible_nodes *feasible,
                     double *totals);
    /* Required for a relative score that calls feasible_count_domains(), and allowed for no other.
     * The search knows only that each bucket's size is between those in `fewest` and `most`. This
     * adds the lowest and highest values that `relative` could then add. */
    void (*relative_range)(const struct score *score, const struct feasible_nodes *fewest,
                           const struct feasible_nodes *most, double *lows, double *highs);
    /* Optional, for a local score in integers up to 100: either the formula that it computes, with
     * the columns of its resources for all nodes, or the highest score that any node has. A large
     * cluster is searched instead of scanned only if every local score has one of these. */
    enum usage_formula formula;
    const struct usage_columns *usages;
    size_t usage_count;
    double highest;
    /* A hint that a local score takes many times as long as a SIMD kernel, so that the engine works
     * harder to reuse its results. */
    bool is_slow;
    /* Optional, if `prepare` read the nodes' images: returns whether it would still give every node
     * the same score. It is asked after nodes have changed. */
    bool (*is_current)(const struct score *score, const struct cluster *cluster);
    double constant;
    const void *state;
    double weight;                      /* set by the engine, from the profile */
    const struct plugin_config *config; /* set by the engine */
};

/* What a plugin's `prepare` function is given.
 *
 * When memory runs out, the functions below record the failure and return NULL or do nothing. The
 * engine then discards the task class, so a plugin only has to avoid dereferencing NULL. */
struct preparation {
    struct cluster *cluster;
    const struct spec *spec;
    /* The task's labels. Match them only against the spec's `self_selectors`, because the tasks of
     * one class may differ in any other way. */
    label_list labels;
    LIST(struct affinity_term) terms; /* the affinity terms, of any task, that match this task */
    const struct plugin_config *config;
    /* The spec's clause that the profile names for this plugin, or NULL if the task has none. */
    const void *clause;
    /* Private to the engine. */
    struct task_class_draft *draft;
};

struct plugin {
    void (*prepare)(struct preparation *p);
};

/* Returns zeroed memory that lasts as long as the task class. Use it for a callback's `state`. */
void *prepare_array(struct preparation *p, size_t count, size_t item_size);
/* Returns the set of nodes whose labels match, with one bit for each node. Test it with
 * bits_has(). */
const uint64_t *prepare_nodes(struct preparation *p, matcher wanted);
/* Returns a counter of matching tasks in each topology domain, which the engine keeps up to
 * date. */
const struct counter *prepare_counter(struct preparation *p, struct counter_def def);
/* Returns `made`, and records that memory ran out if it is NULL. Use it around other calls that
 * allocate. */
const void *prepare_checked(struct preparation *p, const void *made);

/* Returns a number for each node. `source` computes the numbers once for each `subject`, and all
 * task classes then share them. */
const struct node_values *prepare_values(struct preparation *p, const void *subject,
                                         const struct values_source *source);

/* Returns state that all task classes share for this plugin and its settings, until the cache is
 * cleared. `fill` initializes the state from zeroed memory, and returns false when memory runs
 * out. It may read the nodes' labels and capacity, as after reads_node_definitions(), but not their
 * images or tasks. */
void *prepare_shared(struct preparation *p, size_t size,
                     bool (*fill)(struct preparation *p, void *state));

/* Adds a filter to the task class. Filters run in the order in which they were added. */
void add_filter(struct preparation *p, struct filter filter);
/* Adds a filter that passes the nodes of a set, usually from prepare_nodes(). This is the fastest
 * kind of filter. Leave `test` and `state` unset. */
void add_set_filter(struct preparation *p, const uint64_t *nodes, struct filter filter);
/* Adds a set filter for the nodes whose labels meet `wanted`. */
void add_matcher_filter(struct preparation *p, matcher wanted, struct filter filter);
/* Returns how many filters the task class has so far. */
size_t prepared_filter_count(const struct preparation *p);
/* Adds a score to the task class. */
void add_score(struct preparation *p, struct score score);

/* These declare what a relative filter or score reads about a node: whether the node is in a set,
 * its value, or its domain and that domain's count. Each accepts NULL. */
void reads_set(struct preparation *p, const uint64_t *nodes);
void reads_values(struct preparation *p, const struct node_values *values);
void reads_counter(struct preparation *p, const struct counter *counter);
/* Declares that a filter reads something that the functions above cannot describe. The task class
 * then needs a full scan of the nodes for every choice. */
void reads_everything(struct preparation *p);
/* Declares the same for a score, which is then shown every feasible node. */
void reads_each_node(struct preparation *p);
/* Declares that `prepare` itself has read the nodes' labels or capacity. Any change to those then
 * clears the whole cache. */
void reads_node_definitions(struct preparation *p);

/* Returns how many domains of `topology` have a feasible node that is in the set `among`. Nodes
 * that lack the topology's key count as one more domain. */
uint32_t feasible_count_domains(const struct feasible_nodes *feasible,
                                const struct topology *topology, const uint64_t *among);

#endif
