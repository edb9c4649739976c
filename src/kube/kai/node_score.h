/* KAI's plugins nodeplacement and resourcetype, as one score. */
#ifndef KUBE_KAI_NODE_SCORE_H
#define KUBE_KAI_NODE_SCORE_H

#include "sched/engine/plugin.h"

struct kai_placement {
    int64_t gpu, cpu; /* the engine's numbers for those resources */
    int64_t spreads_gpus, spreads_cpu;
};
ATOM_LAYOUT(struct kai_placement, NUMBERS(gpu, cpu, spreads_gpus, spreads_cpu));

/* Its settings are a struct kai_placement. */
extern const struct plugin kai_node_score_plugin;

#endif
