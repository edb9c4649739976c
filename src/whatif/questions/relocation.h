/* Finds the fewest moves of running tasks that make room for the targets of a fix, and for the rest
 * of their gang.
 *
 * Nobody can tell a scheduler where to put an evicted task. So a move is: cordon the nodes that are
 * to be freed, evict, let the scheduler place the replacements elsewhere, and uncordon. Each
 * replacement goes to room that is free already, so no move waits for another.
 *
 *   relocation_bound.h    a lower bound on the moves, from the requests alone
 *   relocation_search.h   branch and bound over the nodes of one domain
 *   relocation_landing.h  whether the scheduler finds nodes for the replacements */
#ifndef WHATIF_QUESTIONS_RELOCATION_H
#define WHATIF_QUESTIONS_RELOCATION_H

#include "whatif/questions/trial.h"

/* A zeroed struct has no moves. */
struct relocations {
    struct relocation_list moves; /* in the order of eviction */
    struct node_list cordoned;
    size_t at_least; /* no fewer moves can make the room */
};

/* Finds the moves for `targets` tasks. Call it before a run; it changes nothing. It returns no
 * moves if none are needed, or none were found that help. */
struct relocations relocations_find(struct simulation *sim, size_t targets);
/* Makes the moves. Returns false if a task does not fit on its new node. */
bool relocations_apply(struct simulation *sim, const struct relocations *found);

static inline void relocations_free(struct relocations *found)
{
    vec_free(&found->moves);
    vec_free(&found->cordoned);
}

#endif
