/* Implements the checks on volumes, by working out which pod holds each ReadWriteOnce disk. */
#include "kube/whatif/attachments.h"

#include "kube/translate/build.h"
#include "kube/translate/storage.h"

struct disk_user {
    const struct pod *pod;
    const struct disk_user *next;
};

/* Returns the pod's next claim whose disk attaches to only one node, starting at the volume
 * `*cursor`, or NULL. */
static const struct claim *next_disk(struct kube *kube, const struct pod *pod, size_t *cursor)
{
    while (*cursor < list_count(pod->spec->volumes)) {
        const struct claim *claim = pod_volume_claim(kube, pod, (*cursor)++);
        if (claim && storage_is_single_attach(kube, claim))
            return claim;
    }
    return NULL;
}

/* Returns the claim's driver if some nodes have it and others do not, or else NULL. */
static const char *partly_installed_driver(struct attachments *attachments, struct kube *kube,
                                           const struct claim *claim)
{
    const char *driver = claim ? storage_driver_of(kube, claim) : NULL;
    struct map_slot *slot = driver ? must_slot(&attachments->driver_node_counts, driver) : NULL;
    if (slot && !slot->number) {
        slot->number = 1;
        EACH_OBJECT (struct csi_node, node, &kube->store, KIND_CSI_NODE)
            slot->number += list_has(node->drivers, driver);
    }
    size_t count = slot ? (size_t)slot->number - 1 : 0;
    return count && count < store_list(&kube->store, KIND_CSI_NODE)->count ? driver : NULL;
}

#define EACH_DISK(disk, kube, pod)                                                                 \
    size_t disk##_cursor = 0;                                                                      \
    for (const struct claim *disk; ((disk) = next_disk(kube, pod, &disk##_cursor));)

static const struct disk_user **users_of(struct attachments *attachments, struct kube *kube,
                                         const struct claim *claim)
{
    struct map_slot *slot = must_slot(&attachments->users, claim->object.key);
    if (!slot->pointer)
        slot->pointer = must(arena_array(&kube->arena, 1, sizeof(struct disk_user *)));
    return slot->pointer;
}

static void add_dumped_users(struct attachments *attachments, struct kube *kube)
{
    if (attachments->knows_dumped_users)
        return;
    attachments->knows_dumped_users = true;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        EACH_DISK (disk, kube, pod) {
            const struct disk_user **first = users_of(attachments, kube, disk);
            struct disk_user *user = must(arena_take(&kube->arena, sizeof *user));
            *user = (struct disk_user){pod, *first};
            *first = user;
        }
    }
}

void attachments_add(struct attachments *attachments, struct kube *kube, const struct pod *pod)
{
    if (!pod->object.proposed)
        return;
    EACH_DISK (disk, kube, pod) {
        add_dumped_users(attachments, kube);
        const struct disk_user **first = users_of(attachments, kube, disk);
        UNDO_SAVE(&kube->undo_log, *first);
        *first = undo_log_copy(&kube->undo_log, &(struct disk_user){pod, *first},
                               sizeof(struct disk_user));
    }
}

/* Returns the node on which a pod has the disk or wants it. A terminating pod in the dump releases
 * the disk, unless its node is unreachable. A terminating copy keeps it, since it stands for a pod
 * on a node that has just failed. */
static node_id node_of_user(struct kube *kube, const struct pod *pod)
{
    if (pod_is_on_unreachable_node(kube, pod))
        return node_find(kube->cluster, pod->node);
    return pod->object.terminating && !pod->object.proposed ? NO_NODE : pod_node_id(kube, pod);
}

/* Ranks the users of a disk. The lowest rank gets the disk: a pod that already uses it, or else the
 * pod that was created first. */
static uint64_t rank_of(struct kube *kube, const struct pod *pod, node_id node)
{
    if (pod->object.terminating || (pod->node && pod->node == kube_node_name(kube, node)))
        return pod->is_phase_pending;
    return 2 + task_at(kube->cluster, pod->engine.task)->arrival;
}

/* Returns the pod that has the disk attached, or NULL if no user has a node. */
static const struct pod *find_holder(struct attachments *attachments, struct kube *kube,
                                     const struct claim *disk)
{
    const struct pod *holder = NULL;
    uint64_t lowest = UINT64_MAX;
    add_dumped_users(attachments, kube);
    for (const struct disk_user *user = *users_of(attachments, kube, disk); user;
         user = user->next) {
        node_id node = node_of_user(kube, user->pod);
        if (node != NO_NODE && rank_of(kube, user->pod, node) < lowest) {
            holder = user->pod;
            lowest = rank_of(kube, holder, node);
        }
    }
    return holder;
}

/* Returns whether it is unknown who gets the disk. A pod in the dump that has not started may have
 * the disk, or may only be waiting for it. */
static bool is_contested(const struct pod *holder, const struct pod *pod)
{
    return holder && holder->is_phase_pending && pod->object.proposed;
}

const char *attachments_conflict(struct attachments *attachments, struct kube *kube,
                                 const struct pod *pod)
{
    const struct csi_node *host =
        store_get(&kube->store, KIND_CSI_NODE, kube_node_name(kube, pod_node_id(kube, pod)));
    EACH (i, host ? pod->spec->volumes : NULL) {
        const char *driver =
            partly_installed_driver(attachments, kube, pod_volume_claim(kube, pod, i));
        if (driver && !list_has(host->drivers, driver))
            return atom_format(kube->atoms, "the node %s lacks the CSI driver %s", host->object.key,
                               driver);
    }
    EACH_DISK (disk, kube, pod) {
        const struct pod *holder = find_holder(attachments, kube, disk);
        node_id held_on = holder ? node_of_user(kube, holder) : NO_NODE;
        if (holder && held_on != pod_node_id(kube, pod) && !is_contested(holder, pod))
            return atom_format(kube->atoms,
                               "the ReadWriteOnce disk of the claim %s is attached to %s, for %s%s",
                               disk->object.key, kube_node_name(kube, held_on), holder->object.key,
                               holder->object.terminating || holder->whatif.is_stopped
                                   ? ", which stays Terminating there"
                                   : "");
    }
    return NULL;
}

/* Returns whether another pod that uses the disk has a node. */
static bool has_other_user(struct attachments *attachments, struct kube *kube,
                           const struct claim *disk, const struct pod *pod)
{
    for (const struct disk_user *user = *users_of(attachments, kube, disk); user; user = user->next)
        if (user->pod != pod && node_of_user(kube, user->pod) != NO_NODE)
            return true;
    return false;
}

bool attachments_limit_nodes(struct attachments *attachments, struct kube *kube,
                             const struct pod *pod)
{
    EACH (i, pod->spec->volumes)
        if (partly_installed_driver(attachments, kube, pod_volume_claim(kube, pod, i)))
            return true;
    EACH_DISK (disk, kube, pod)
        if (has_other_user(attachments, kube, disk, pod))
            return true;
    return false;
}

/* The scheduler keeps the pods that share a claim on one node only until the disk is
 * provisioned. */
void attachments_note_doubts(struct attachments *attachments, struct kube *kube,
                             const struct pod *pod)
{
    EACH_DISK (disk, kube, pod) {
        const struct storage_class *class = storage_class_of(kube, disk);
        const struct pod *holder = find_holder(attachments, kube, disk);
        if (is_contested(holder, pod))
            kube_doubt(
                kube, ASSUME_VOLUMES, kube_describe(kube, &disk->object),
                atom_format(
                    kube->atoms,
                    "is ReadWriteOnce, and %s, which has not started, may attach its disk first",
                    holder->object.key));
        if (!disk->volume && class->waits_for_consumer &&
            storage_scope_of(kube, class) != VOLUME_SCOPE_NODE &&
            has_other_user(attachments, kube, disk, pod))
            kube_doubt(kube, ASSUME_VOLUMES, kube_describe(kube, &disk->object),
                       atom_text(kube->atoms,
                                 "is ReadWriteOnce, and once its disk is provisioned its pods may "
                                 "be sent to different nodes, where some could not start"));
    }
}

void attachments_free(struct attachments *attachments)
{
    map_free(&attachments->users);
    map_free(&attachments->driver_node_counts);
}
