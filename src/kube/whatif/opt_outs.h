/* The annotations with which a node or a pod opts out of being removed to save money. Karpenter and
 * cluster-autoscaler each have their own, and both are honoured whichever runs. */
#ifndef KUBE_WHATIF_OPT_OUTS_H
#define KUBE_WHATIF_OPT_OUTS_H

#include "whatif/questions/simulation.h"

/* Implements `opt_out_of` of struct removal_ops. */
const char *kube_opt_out_of(struct simulation *sim, node_id node);

#endif
