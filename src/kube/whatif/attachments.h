/* Finds pods that get a node but cannot start there because of a volume. A ReadWriteOnce disk
 * attaches to one node at a time, and every volume needs its CSI driver on the node. kube-scheduler
 * checks neither. */
#ifndef KUBE_WHATIF_ATTACHMENTS_H
#define KUBE_WHATIF_ATTACHMENTS_H

#include "kube/objects/kube.h"

/* Which pods use each ReadWriteOnce disk, and how common each driver is. A zeroed struct is
 * empty. */
struct attachments {
    struct map users;              /* a claim's key -> the head of its list of struct disk_user */
    struct map driver_node_counts; /* a driver -> how many nodes have it, plus one */
    /* The dump's pods have been added to `users`, which happens on first use. */
    bool knows_dumped_users;
};

/* Records the disks of a pod that is added to the engine. The undo log reverses it. */
void attachments_add(struct attachments *attachments, struct kube *kube, const struct pod *pod);
/* Returns why a bound pod cannot start on its node, or NULL. */
const char *attachments_conflict(struct attachments *attachments, struct kube *kube,
                                 const struct pod *pod);
/* Returns whether the pod could start on only some of the nodes that the scheduler might give
 * it. */
bool attachments_limit_nodes(struct attachments *attachments, struct kube *kube,
                             const struct pod *pod);
/* Notes a doubt if the pod shares a disk that is not provisioned yet, or that no running pod has
 * attached. */
void attachments_note_doubts(struct attachments *attachments, struct kube *kube,
                             const struct pod *pod);
void attachments_free(struct attachments *attachments);

#endif
