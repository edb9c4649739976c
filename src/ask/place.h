/* Where does everything pending, and everything proposed, go? */
#ifndef ASK_PLACE_H
#define ASK_PLACE_H

#include "kube/message.h"

struct placement {
    const struct pod *pod;
    node_id node;
};

struct unplaced {
    const struct pod *pod;
    struct refusal refusal;
    bool counts; /* toward the verdict */
};

struct evicted {
    const struct pod *pod, *preemptor;
    node_id from, moved_to;
    bool counts;
};

/* With `kube->notes`. Pods come in the order in which they were submitted. */
struct answer {
    enum verdict verdict;
    VEC(struct placement) placed;
    VEC(struct unplaced) unplaced;
    VEC(struct evicted) evicted;
    struct pod_list stopped;
    VEC(const char *) stalled; /* a sentence for each rollout that cannot finish */
};

/* Call once, after world_build(). The engine is left as the answer describes. */
stow_status ask_place(struct kube *kube, struct answer *out, stow_error *err);
void answer_free(struct answer *answer);

/* In place of ask_place(): counts the pending pods in their queues, and places none. */
stow_status ask_demand(struct kube *kube, stow_error *err);

/* Records what is unsure or assumed about a pod in the engine, given whether it has a node. */
enum doubt ask_note_doubts(struct kube *kube, const struct pod *pod, bool fits);

#endif
