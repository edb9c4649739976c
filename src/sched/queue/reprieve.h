/* Spares the victims that an attempt turns out not to need once all its members are placed. */
#ifndef SCHED_QUEUE_REPRIEVE_H
#define SCHED_QUEUE_REPRIEVE_H

#include "sched/queue/attempt.h"

/* Binds each victim back to its node if all the placed members still fit, and removes it from the
 * attempt's `evicted`. */
stow_status reprieve_needless_victims(struct attempt *a);

#endif
