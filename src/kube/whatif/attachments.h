/* A ReadWriteOnce disk is attached to one node at a time, and any volume needs its driver on the
 * node. The scheduler knows neither, so it binds a pod that then cannot start. */
#ifndef KUBE_WHATIF_ATTACHMENTS_H
#define KUBE_WHATIF_ATTACHMENTS_H

#include "kube/objects/kube.h"

/* The pods that use each such disk. All zeros is empty. */
struct attachments {
    struct map users;     /* a claim's key -> struct disk_user **, in the kube's arena */
    struct map installed; /* a driver -> how many nodes have it, plus one */
    bool knows_dumped_users;
};

/* For a pod that enters the engine. It is undone with the kube's trail. */
void attachments_add(struct attachments *attachments, struct kube *kube, const struct pod *pod);
/* Why a pod that has a node cannot start there, or NULL. */
const char *attachments_conflict(struct attachments *attachments, struct kube *kube,
                                 const struct pod *pod);
/* Whether it could start on only some of the nodes that the scheduler would give it. */
bool attachments_limit_nodes(struct attachments *attachments, struct kube *kube,
                             const struct pod *pod);
/* Notes it if the pod shares a disk that is yet to be made, or that no running pod has. */
void attachments_note_doubts(struct attachments *attachments, struct kube *kube,
                             const struct pod *pod);
void attachments_free(struct attachments *attachments);

#endif
