/* Making room for a task by moving a few others to where they fit. */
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

/* For so many of the dialect's probes, before a play. It changes nothing, and finds no moves if
 * none are needed or none would do. It tries only the nodes that are nearest to having room. */
struct relocations relocations_find(struct simulation *sim, size_t probes);
/* False if a task does not fit where it is to go. */
bool relocations_apply(struct simulation *sim, const struct relocations *moves);

#endif
