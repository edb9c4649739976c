/* What the input leaves open about one pod in the engine. */
#ifndef KUBE_WHATIF_DOUBTS_H
#define KUBE_WHATIF_DOUBTS_H

#include "kube/translate/translate.h"

/* How far an answer about the pod can be trusted, and why. It notes nothing. */
enum doubt doubts_of_pod(struct kube *kube, const struct pod *pod, const char **reason);
/* Records what is unsure or assumed about the pod, given whether it has a node. Returns the doubt
 * that bears on that result. */
enum doubt doubts_note(struct kube *kube, const struct pod *pod, bool fits);
/* For a kind that bears on the answer. Returns whether the server refused to list it. */
bool doubts_note_list_refused(struct kube *kube, enum kind kind);
void doubts_note_gates(struct kube *kube, const struct pod *pod);
/* Then the input is probably not the cluster at all. */
void doubts_note_if_no_nodes(struct kube *kube);

#endif
