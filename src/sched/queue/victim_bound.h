/* Lower bounds on what a preemptor must evict from a node or a domain. They read only amounts, and
 * whether each task may be evicted alone, which is judged once for all the tasks that are alike. So
 * they cost far less than a dry run, and let a search skip whatever cannot beat its best. */
#ifndef SCHED_QUEUE_VICTIM_BOUND_H
#define SCHED_QUEUE_VICTIM_BOUND_H

#include "sched/queue/preemptor.h"

struct victim_bound {
    bool is_possible; /* if false, the rest is not set */
    /* The victims are at least this many, counting the gangs that go with them. With 0, nothing
     * else is known. */
    int64_t count;
    int64_t top_protection;
    int64_t top_priority;    /* as in struct victim */
    int64_t lowest_priority; /* of any victim, in the same terms */
    int64_t lowest_spec_priority;
    bool may_reclaim;
    bool has_gangs; /* some task that may be evicted is in a gang */
    /* Some victim has started by the first time, and all those on the nodes by the second. */
    int64_t earliest_start, latest_start;
};

/* Gives the preemptor's strategy bounds on nodes. Call it after each preemptor_begin(). */
void victim_bound_attach(struct preemptor *p);
/* Bounds the victims for `copies` tasks of the preemptor's class on some nodes. */
stow_status victim_bound_find(struct preemptor *p, const struct task_class *class,
                              const node_id *nodes, size_t node_count, int64_t copies,
                              struct victim_bound *out);

#endif
