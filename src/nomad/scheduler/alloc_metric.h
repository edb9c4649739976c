/* Explains why a group cannot be placed, as Nomad's AllocMetric and in Nomad's words. */
#ifndef NOMAD_SCHEDULER_ALLOC_METRIC_H
#define NOMAD_SCHEDULER_ALLOC_METRIC_H

#include "nomad/scheduler/translate.h"

struct named_count {
    const char *name;
    int64_t count;
};
ATOM_LAYOUT(struct named_count, LINKS(name), NUMBERS(count));

/* The maps of counts in an AllocMetric. */
enum metric_table {
    NODES_AVAILABLE, /* by datacenter */
    CLASS_FILTERED,
    CONSTRAINT_FILTERED,
    CLASS_EXHAUSTED,
    DIMENSION_EXHAUSTED,
    METRIC_COUNT
};

/* Why one group failed. It corresponds to an entry of an evaluation's FailedTGAllocs. */
struct alloc_metric {
    const struct nomad_group *group;
    int64_t unplaced, in_pool, evaluated, filtered, exhausted;
    LIST(struct named_count) metrics[METRIC_COUNT]; /* each sorted by name */
    bool lacks_cpu, lacks_memory;
    struct refusal refusal;
};

/* Counts the reasons why nodes refuse a group. To start, set the first two members and zero the
 * rest. */
struct metric_builder {
    struct nomad *nomad;
    const struct nomad_group *group;
    struct alloc_metric sums;
    /* Each maps a name to a count. `reasons` has each filtered node's real reason, and `outside`
     * has the nodes that were not evaluated. */
    struct map metrics[METRIC_COUNT], reasons, outside;
    /* The computed classes that have been filtered. */
    struct map refused_classes;
    /* A node where stowplan could preempt but Nomad would not, or NULL. */
    const char *our_preemption_node;
    /* Among the nodes that lack a resource, the one that has the most of it free. */
    struct most_free {
        node_id node;
        int64_t free, asked; /* `asked` is 0 if no node ran out */
    } most_free[3];          /* for CPU, memory and disk */
};

/* Counts one node. `refusing` is the first filter that refuses it, or NULL. */
void metric_builder_add(struct metric_builder *builder, const struct filter *refusing,
                        node_id node);
/* Counts every node. The allocation must have a pending task. */
void metric_builder_add_all(struct metric_builder *builder, const struct nomad_alloc *alloc);
/* Returns the finished metric, and frees the builder's maps. */
struct alloc_metric *metric_builder_finish(struct metric_builder *builder, int64_t unplaced);

/* Returns the filter that Nomad would report for the node, or NULL if the task class fits. */
const struct filter *nomad_first_refusal(struct cluster *cluster, const struct task_class *class,
                                         node_id node);
/* Returns a filter's refusal as a phrase, such as `Dimension "cpu" exhausted`. */
const char *nomad_refusal_text(struct nomad *nomad, const struct filter *filter, node_id node);

#endif
