/* When will a waiting job start? The answer comes from the deadlines of the other jobs.
 *
 *   timed_jobs.h     the jobs and their deadlines, which a frontend lists
 *   start_play.h     plays the queue forward, with every job running to its deadline
 *   start_bound.h    proves a time that holds even if jobs end early; job_shapes.h measures for it
 *   start_endings.h  finds jobs that must end, if the deadlines are not enough */
#ifndef WHATIF_QUESTIONS_START_H
#define WHATIF_QUESTIONS_START_H

#include "whatif/questions/simulation.h"

enum start_kind {
    START_IS_NOT_ASKED, /* the task does not wait for room or quota */
    START_FOLLOWS_DEADLINES,
    START_NEEDS_ENDINGS, /* some jobs that have no deadline must end */
    START_IS_IMPOSSIBLE, /* it would not start even if every other job ended */
    START_IS_UNKNOWN,
};

struct awaited_job {
    const char *name;
    int64_t ends_at; /* NEVER if it has no deadline */
    bool is_waiting; /* it has yet to start itself */
};

/* Times are on the cluster's clock, and texts are atoms. */
struct start_answer {
    enum start_kind kind;
    int64_t now;
    int64_t at_deadlines;  /* the start if every job runs to its deadline, or NEVER */
    bool is_approximate;   /* that time comes from ending jobs in batches */
    int64_t latest;        /* the start however early jobs end, or NEVER if none is proved */
    int64_t expires_at;    /* the job's own deadline if that may pass before it starts, or NEVER */
    size_t starting_first; /* how many waiting jobs start before it, at the deadlines */
    /* The jobs whose room it gets, the last to end first; or those that must end. */
    VEC(struct awaited_job) awaited;
    bool awaits_deadlines_too; /* those that must end are enough only after other jobs' deadlines */
    const char *behind;  /* a waiting job that keeps it from starting, and that `awaited` is for */
    const char *reason;  /* why there is no `latest`, or why the kind is unknown */
    const char *proviso; /* what `latest` also depends on, or NULL */
};

/* Answers for the task that `why` last explained. It leaves the simulation as it was. */
struct start_answer start_find(struct simulation *sim);
void start_answer_free(struct start_answer *answer);

#endif
