/* A running pod is plain if its replacement would differ from it only in age. Most pods are. A
 * drain that is not reported moves such a pod's own task, and neither copies nor translates the
 * pod. It reads a small record instead of the pod, which is seldom in the processor's cache. */
#ifndef KUBE_WHATIF_PLAIN_PODS_H
#define KUBE_WHATIF_PLAIN_PODS_H

#include "kube/whatif/pdb.h"

struct plain_pod {
    const char *name; /* the task that this record describes; NULL if there is none */
    uint32_t pdb;     /* the index of its PDB in a pdb_set plus one, or 0 */
    uint8_t warnings; /* what a drain warns of; see struct task_impact */
    bool is_plain : 1, has_quota : 1, knows_if_plain : 1;
    bool is_replaced_alike : 1, knows_if_alike : 1;
};

/* The records of the dump's running pods, by task id. A zeroed struct is empty. */
struct plain_pods {
    struct plain_pod *at;
    size_t count, capacity;
};

/* Returns the record of a task that is known to be plain, or else NULL. */
static inline const struct plain_pod *plain_pods_find(const struct plain_pods *pods,
                                                      const struct cluster *cluster, task_id task)
{
    const struct plain_pod *pod = task < pods->count ? &pods->at[task] : NULL;
    return pod && pod->is_plain && pod->name == task_at(cluster, task)->name ? pod : NULL;
}

/* Works out the record of a task, once. A drain must replace the task, with these warnings. */
void plain_pods_learn(struct plain_pods *pods, struct run_state *state, struct pdb_set *pdbs,
                      task_id task, unsigned warnings);
/* See struct removal_ops. Unlike a plain pod, such a pod need not be in the dump, or be ready. */
bool plain_pods_is_replaced_alike(struct plain_pods *pods, struct run_state *state, task_id task);

#endif
