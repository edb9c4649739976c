/* The parts of struct fix_ops that concern moving running pods out of the targets' way. */
#ifndef KUBE_WHATIF_FIX_MOVES_H
#define KUBE_WHATIF_FIX_MOVES_H

#include "kube/whatif/simulation.h"

bool fix_moves_can_move(struct simulation *sim, task_id id);
task_id fix_moves_start(struct simulation *sim, task_id task);
void fix_moves_finish(struct simulation *sim, task_id task, node_id node);
struct move_commands fix_moves_commands(struct simulation *sim, const struct relocation_list *moves,
                                        const struct node_list *cordoned);

#endif
