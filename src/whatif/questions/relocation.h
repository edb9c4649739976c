/* Makes room for a task by moving a few other tasks to nodes where they fit. */
#ifndef WHATIF_QUESTIONS_RELOCATION_H
#define WHATIF_QUESTIONS_RELOCATION_H

#include "whatif/questions/trial.h"

enum {
    MAX_MOVES = 8
};

struct relocations {
    size_t count;
    struct relocation {
        task_id task;
        node_id from, to;
    } at[MAX_MOVES];
};

/* Finds the moves that make room for `probes` copies of the stuck task. Call it before a run; it
 * changes nothing. It returns no moves if none are needed or none would help. It tries only the
 * nodes that are closest to having room. */
struct relocations relocations_find(struct simulation *sim, size_t probes);
/* Makes the moves. Returns false if a task does not fit on its new node. */
bool relocations_apply(struct simulation *sim, const struct relocations *moves);

#endif
