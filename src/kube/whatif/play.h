/* Placing all that is pending, and rolling out all that is proposed. */
#ifndef KUBE_WHATIF_PLAY_H
#define KUBE_WHATIF_PLAY_H

#include "kube/whatif/rollout.h"

struct play {
    struct stage stage;
    struct change_list changes;
    VEC(struct rollout) rollouts;
};

/* Call after world_build(), and again for each variant. Release it with play_free(), whatever this
 * returns. */
stow_status play_prepare(struct play *play, struct kube *kube, stow_error *err);
/* Call it inside a transaction, which keeps the ids of stopped pods from being used again. Once
 * that and the kube's trail are undone, it can run again. */
stow_status play_run(struct play *play);
stow_status play_settle(struct play *play);
/* In place of play_run(): counts the pending pods in their queues, and places none. */
stow_status play_demand(struct play *play);
void play_free(struct play *play);

#endif
