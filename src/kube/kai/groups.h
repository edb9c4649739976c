/* Turns a PodGroup of KAI's into a job of the queue tree. */
#ifndef KUBE_KAI_GROUPS_H
#define KUBE_KAI_GROUPS_H

#include "kube/kai/state.h"

void kai_define_job(struct kai_state *kai, struct batch_job *job, struct job_def *def);
/* Returns the nodes that the group's topology leaves to a member of `subgroup`, or NULL for all. A
 * pod that is in none of the group's subgroups gets no node. */
const struct node_constraint *
kai_member_constraint(struct kai_state *kai, const struct kai_group *group, const char *subgroup);

#endif
