/* Turns Volcano's HyperNodes into a layout of domains, and a job's `networkTopology` and
 * `subGroupPolicy` into its topology. Volcano's tiers start at 0, so the engine's are one higher.
 */
#ifndef KUBE_BATCH_VOLCANO_TOPOLOGY_H
#define KUBE_BATCH_VOLCANO_TOPOLOGY_H

#include "kube/batch/batch_state.h"
#include "sched/queue/attempt.h"

/* Sets the batch state's `network` from the HyperNodes. */
void volcano_define_network(struct batch_state *b);
/* Sets the topology in `def`, from the job's PodGroup or else from its pods' annotations. It may
 * also set the job's refusal, doubt or note. */
void volcano_define_topology(struct batch_state *b, struct batch_job *job, struct job_def *def);

/* Returns the configuration's score for the domains of a layout, or NULL if it has none. */
const struct domain_scoring *volcano_scoring(struct batch_state *b,
                                             const struct domain_layout *layout);

/* Returns the tree of the job's topology, or NULL if it has none. */
const struct domain_tree *domains_of_job(const struct job *job);
/* Returns the node labels that make the job's domains, or NULL if HyperNodes or nothing do. */
LIST(char) levels_of_job(const struct job *job);
/* Returns why the HyperNodes that a job depends on may not be what we take them for, or NULL. */
const char *volcano_network_doubt(struct batch_state *b, const struct job *job);
/* Returns a doubt if the attempt has met a hard topology with a node that a question added as a
 * copy of another, or NULL. A copy has its model's labels, but a rack may have no free slot. */
const char *volcano_growth_doubt(struct batch_state *b, const struct attempt *a);
/* Adds the sentences that explain the shortage of an attempt that has just failed. Returns false,
 * and adds nothing, if no domain confined the members. `job` is the job's name in messages. */
bool volcano_add_shortage(struct batch_state *b, const struct attempt *a, const char *job,
                          struct text *text);

#endif
