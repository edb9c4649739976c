/* A census counts the tasks of each workload and of each disruption budget, in the cluster as it is
 * before a removal. One census serves all the removals that follow a run. */
#ifndef WHATIF_QUESTIONS_CENSUS_H
#define WHATIF_QUESTIONS_CENSUS_H

#include "whatif/questions/workloads.h"

struct task_count {
    int64_t tasks; /* whether or not they have a node */
    /* For a workload, how many tasks its controller asks for. For a budget, how many must be
     * ready. */
    int64_t desired;
    int64_t ready, starting; /* see struct member; `ready` includes `starting` */
};

/* A zeroed census has not been taken. */
struct census {
    bool is_taken;
    VEC(struct task_count) counts;
    struct map numbers; /* a workload_id or a budget's name -> its index in `counts`, plus one */
};

/* Takes the simulation's census, unless it has one. Call it before a removal changes anything. */
void census_take(struct simulation *sim);
/* Returns the count of a workload_id, or of a budget's name. */
struct task_count census_count(const struct census *census, const void *key);
/* Frees the census, so that the next removal takes a new one. */
void census_discard(struct census *census);

#endif
