/* Finding a shape's best node in the atlas, without a look at most of the others. */
#ifndef SCHED_ENGINE_SEARCH_H
#define SCHED_ENGINE_SEARCH_H

#include "sched/engine/task_class.h"

/* Writes what a pass would, which may be NO_NODE. Returns false, and leaves the choice to a pass or
 * a ranking, if the shape has a score with no bound, or if searching has not been paying. */
bool search_best(struct cluster *cluster, struct task_class *class, node_id *out);
/* Both take NULL. The first is for when shapes and sets end. */
void search_forget_classes(struct search *search);
void search_free(struct search *search);

#endif
