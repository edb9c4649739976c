/* The parts of struct fix_ops that make probes, which are pending copies of the pods that a fix is
 * for. */
#ifndef KUBE_WHATIF_FIX_PROBES_H
#define KUBE_WHATIF_FIX_PROBES_H

#include "kube/whatif/simulation.h"

/* Lists the pods that start only together with the targets. Call it after a run. */
void fix_probes_list_companions(struct kube_sim *ks);
task_id fix_probes_add_one(struct simulation *sim);
void fix_probes_add_group(struct simulation *sim, struct probe_group *out);

#endif
