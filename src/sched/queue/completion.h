/* Completes partly running gangs together, so that one does not take the room that another needs
 * when it could have gone elsewhere. A change of leader or a lost node leaves several such gangs.
 *
 * The answer is exact for members of one size that only their topologies constrain, within the
 * limits below. Nothing is remembered: each gang's cycle plans again for those that are left. */
#ifndef SCHED_QUEUE_COMPLETION_H
#define SCHED_QUEUE_COMPLETION_H

#include "sched/queue/attempt.h"

enum {
    MAX_COMPLETED_TOGETHER = 32,
    COMPLETION_STEPS = 20000, /* in one cycle; a step tries one part in one domain */
};

/* Works like attempt_run(). If the job is partly running and fits without evicting, it leaves room
 * for the other such gangs: for all if it can, and otherwise by priority and age. */
stow_status completion_run(struct attempt *a, enum attempt_mode mode);

#endif
