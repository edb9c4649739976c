/* Adds the nodes that the autoscalers would add for tasks that the scheduler has found no node for.
 * A frontend calls it whenever its scheduler can do no more, and then schedules again.
 *
 * Only a node that the input promises is added. Where an autoscaler merely might add one, the task
 * stays pending, and no_growth.h raises the doubt. */
#ifndef WHATIF_GROUPS_SCALE_UP_H
#define WHATIF_GROUPS_SCALE_UP_H

#include "whatif/groups/scaling_group.h"

/* Makes the runs and removals that follow count on the cluster's autoscalers, if it has any. Call
 * it before the first run. */
void scale_up_enable(struct simulation *sim);
/* Adds nodes for pending tasks, and returns whether it added any. The tasks stay pending. */
bool scale_up(struct simulation *sim, const task_id *tasks, size_t count);
/* Notes a doubt about `object` if its task is on a node that was added for another, and that may
 * have a label which keeps it away. */
void scale_up_doubt_placement(struct simulation *sim, task_id task, const char *object);
/* Lists the nodes that have been added, and notes the doubts about them that were accepted. */
struct added_rows scale_up_describe(struct simulation *sim, const struct added_nodes *added);

#endif
