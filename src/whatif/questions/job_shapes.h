/* Groups waiting jobs that are placed alike, and measures how much room there is for each group.
 *
 * The measure is a weight for each other job. While a job fits alone, it can be kept from fitting
 * only by other jobs whose weights add up to at least 1. That stays true as more room is freed. */
#ifndef WHATIF_QUESTIONS_JOB_SHAPES_H
#define WHATIF_QUESTIONS_JOB_SHAPES_H

#include "whatif/questions/timed_jobs.h"

/* Some waiting tasks of one job that have the same requests. */
struct task_run {
    const struct amount *requests;
    int64_t count;
};

struct job_shape {
    struct timed_job *job; /* the first that has this shape */
    const struct job *of_tree;
    VEC(struct task_run) runs;
    uint64_t *nodes;        /* where its tasks might run */
    bool is_hopeless;       /* it would not start even on the empty cluster */
    bool reaches_far;       /* it depends on tasks on other nodes than its own, or they on it */
    bool needs_other_tasks; /* it may fit less well once another job has ended */
    bool has_fitted;
};

struct job_shapes {
    struct timed_jobs *jobs;
    VEC(struct job_shape) list;
    struct map by_key, by_group;
    int64_t *units; /* by resource: what every waiting task's request is a multiple of */
};

/* A limit on what some jobs may use together. */
struct spare_quota {
    const void *quota;         /* of the admission step, or NULL */
    const struct queue *queue; /* or else this */
    int64_t resource;          /* negative for a limit on the number of jobs */
    wide spare;                /* what is left beside the measured job */
};

/* The room for one shape at one time. */
struct shape_room {
    bool fits;
    const struct amount *requests; /* of each task; NULL if the places were not counted */
    int64_t surplus;               /* how many places must be lost before the job does not fit */
    int64_t most_on_node;          /* the most places that a node has */
    VEC(struct spare_quota) quotas;
};

/* Returns the index of a waiting job's shape. Set `jobs` and zero the rest before the first. */
size_t job_shapes_add(struct job_shapes *shapes, struct timed_job *job);
void job_shapes_free(struct job_shapes *shapes);

/* Measures the cluster as it is. Later calls for a shape must find no less room. */
struct shape_room job_shape_measure(struct job_shapes *shapes, struct job_shape *shape);
/* Returns the weight of one job of the shape `other`, from 0 to 1. */
double job_shape_weight(const struct job_shapes *shapes, const struct job_shape *shape,
                        const struct shape_room *room, const struct job_shape *other);

#endif
