/* PodDisruptionBudgets, as the API server's eviction handler applies them to a drain. */
#ifndef KUBE_WHATIF_GUARDS_H
#define KUBE_WHATIF_GUARDS_H

#include "kube/whatif/play.h"

struct guard {
    const struct disruption_budget *budget;
    struct guard *next; /* in its namespace */
    int64_t allowed;
    /* What it would allow besides, if the replacements of pods that were not ready become so. It
     * begins below 0 by what the budget lacks. */
    int64_t allowed_if_ready;
    bool is_healthy;
    const char *defect; /* why it allows nothing, whatever runs; or NULL */
    /* Who has spent of it in the move with this serial: */
    uint64_t move;
    node_id spender;
    bool has_many_spenders;
};

/* All zeros is empty. */
struct guards {
    struct guard *at;
    size_t count;
    struct map by_namespace, by_labels;
    uint64_t move;
    const struct guard *hoped_for; /* one whose `allowed_if_ready` this move has used, or NULL */
};

/* After a play. A budget's status holds unless it has none, or the proposal changes it or its pods.
 */
void guards_count(struct guards *guards, const struct play *play);
/* Returns why the bound pod may not be evicted, or else NULL and sets `*spent` to the budget that
 * its replacement counts for, or NULL. */
const char *guards_permit(struct guards *guards, struct kube *kube, const struct pod *pod,
                          struct guard **spent, bool *is_contended);
void guards_free(struct guards *guards);

#endif
