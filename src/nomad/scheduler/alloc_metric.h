/* Why a group cannot be placed, as Nomad's metrics and in its words. */
#ifndef NOMAD_SCHEDULER_ALLOC_METRIC_H
#define NOMAD_SCHEDULER_ALLOC_METRIC_H

#include "nomad/scheduler/translate.h"

struct named_count {
    const char *name;
    int64_t count;
};
ATOM_LAYOUT(struct named_count, LINKS(name), NUMBERS(count));

enum metric {
    NODES_AVAILABLE, /* by datacenter */
    CLASS_FILTERED,
    CONSTRAINT_FILTERED,
    CLASS_EXHAUSTED,
    DIMENSION_EXHAUSTED,
    METRIC_COUNT
};

/* One entry of an evaluation's FailedTGAllocs. */
struct alloc_metric {
    const struct nomad_group *group;
    int64_t unplaced, in_pool, evaluated, filtered, exhausted;
    LIST(struct named_count) metrics[METRIC_COUNT]; /* each by name */
    bool lacks_cpu, lacks_memory;
    struct refusal refusal;
};

/* Counts nodes' refusals toward a shortfall. Set the first two and zero the rest. */
struct census {
    struct nomad *nomad;
    const struct nomad_group *group;
    struct alloc_metric sums;
    struct map metrics[METRIC_COUNT], reasons, outside; /* name -> count */
    struct map refused_classes;
    const char *better_node; /* where our own preemption would place it, or NULL */
    struct roomiest {
        node_id node;
        int64_t free, asked; /* `asked` is 0 if no node ran out */
    } roomiest[3];           /* for CPU, memory and disk */
};

/* `refusing` is the first filter to refuse there, or NULL. */
void metric_builder_add(struct census *census, const struct filter *refusing, node_id node);
/* Every node, for an allocation with a pending task. */
void metric_builder_add_all(struct census *census, const struct nomad_alloc *alloc);
/* Releases the census. */
struct alloc_metric *metric_builder_finish(struct census *census, int64_t unplaced);

/* NULL if the shape fits. */
const struct filter *nomad_first_refusal(struct cluster *cluster, const struct task_class *class,
                                         node_id node);
/* A refusal as a phrase. */
const char *nomad_refusal_text(struct nomad *nomad, const struct filter *filter, node_id node);

#endif
