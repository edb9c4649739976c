/* Questions about an object that are answered from other objects in the store. */
#ifndef KUBE_OBJECTS_LOOKUPS_H
#define KUBE_OBJECTS_LOOKUPS_H

#include "kube/objects/kube.h"

/* Returns the pod's direct controller, or NULL if the input does not have it. */
const struct workload *pod_controller(const struct kube *kube, const struct pod *pod);
/* Returns whether losing the pod fails its Job, which then does not replace it. */
bool pod_loss_fails_job(const struct kube *kube, const struct pod *pod);
/* Returns false if the Job's owner would, or might, restart it. */
bool job_failure_is_final(const struct workload *job);
/* Follows the object's owners as far as the dump has them, and returns the last. If that has an
 * owner too, it is a custom object or is missing from the dump. */
const struct object *object_top_known_owner(const struct kube *kube, const struct object *object);
bool pod_is_on_unreachable_node(const struct kube *kube, const struct pod *pod);
/* Returns why a dumped pod would stay Terminating once it is deleted, or NULL. */
const char *pod_why_stuck_terminating(struct kube *kube, const struct pod *pod);
/* Returns the claim that the pod's volume at index `volume` names. Returns NULL if that volume
 * names no claim, or the claim does not exist. */
const struct claim *pod_volume_claim(struct kube *kube, const struct pod *pod, size_t volume);

/* Returns the claim's StorageClass, or NULL if it names none or the class does not exist. */
const struct storage_class *storage_class_of(const struct kube *kube, const struct claim *claim);

/* Settles `kube->version` with what the nodes show, and returns whether it has changed. */
bool kube_settle_version(struct kube *kube);

/* The private keys of node labels that list names. */
#define KEY_FEATURES "declared features"
#define KEY_DRIVERS "CSI drivers"

/* Returns a private label whose value is a list of names, which may be empty. */
const struct label *kube_list_label(struct kube *kube, const char *key, LIST(char) names);
/* Matches the nodes whose label of that sort lists `name`, and those that lack the label. */
matcher kube_nodes_listing(struct kube *kube, const char *key, const char *name);

#endif
