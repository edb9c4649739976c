/* Notes what the input leaves open about a pod that has been added to the engine. */
#ifndef KUBE_WHATIF_DOUBTS_H
#define KUBE_WHATIF_DOUBTS_H

#include "kube/translate/translate.h"

/* Returns how far an answer about the pod can be trusted, and sets `*reason`. It records no
 * note. */
enum doubt doubts_of_pod(struct kube *kube, const struct pod *pod, const char **reason);
/* Records the doubts and assumptions about the pod, given whether it got a node. Returns the doubt
 * that affects that result. */
enum doubt doubts_note(struct kube *kube, const struct pod *pod, bool fits);
/* Notes a doubt if the API server refused to list a kind that the answer depends on, and returns
 * whether it did refuse. */
bool doubts_note_list_refused(struct kube *kube, enum kind kind);
/* Notes a doubt if the pod has scheduling gates. */
void doubts_note_gates(struct kube *kube, const struct pod *pod);
/* Notes a doubt if there are no nodes, since the input is then probably not a whole cluster. */
void doubts_note_if_no_nodes(struct kube *kube);

#endif
