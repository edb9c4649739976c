/* Says why the autoscalers have added no node for a task, or that the input cannot tell whether
 * they would. */
#ifndef WHATIF_GROUPS_NO_GROWTH_H
#define WHATIF_GROUPS_NO_GROWTH_H

#include "whatif/groups/scaling_group.h"

/* An atom. */
struct no_growth {
    const char *doubt;  /* follows the task's name; NULL if it surely gets no node */
    LIST(char) hints;   /* a sentence for each group that comes closest to helping */
    const char *limit;  /* the first of them that is about a limit, or NULL */
    int64_t assumption; /* the enum assumption that accepts the doubt */
};
ATOM_LAYOUT(struct no_growth, LINKS(doubt, hints, limit), NUMBERS(assumption));

/* Explains a task that scale_up() has left pending. Returns NULL if no autoscaler is counted on.
 * `memo` may be NULL, or else is a map that the caller frees before the cluster changes. Pointers
 * to task classes do not outlive the call. */
const struct no_growth *no_growth_explain(struct simulation *sim, task_id task, struct map *memo);

/* These take a result of no_growth_explain(). The first records its doubt about `object`, and
 * returns whether there is one. */
bool no_growth_note_doubt(struct simulation *sim, const struct no_growth *why, const char *object);
struct refusal no_growth_add_hints(struct simulation *sim, const struct no_growth *why,
                                   struct refusal refusal);

#endif
