/* Keeps the store and the engine up to date with a changing cluster, one object at a time. It plays
 * the part of kube-scheduler's cache.
 *
 * A pod's task depends on other objects, such as its claims, its node and the namespaces. The pod's
 * `dependencies` name them, and a change to one leaves the pod stale until live_cache_refresh(). So
 * objects may arrive in any order, and the engine ends up as kube_build() would have built it.
 *
 * A pod with no node has a task only if it is ours to schedule. Such a pod goes through these
 * states:
 *
 *   pending (may be nominated to a node, or in the queue tree's pending queue)
 *       -> assumed on a node -> bound (the watch shows its nodeName)
 *                            -> pending (forgotten, or the watch shows another unbound version)
 *
 * Being assumed lasts for one resourceVersion of the pod. Being ours, queued, nominated or under
 * eviction lasts as long as the pod keeps its UID.
 *
 * The store owns every object, and frees the old version when a new one arrives. A caller that
 * keeps a pointer to a pod must replace it in the `pod_changes` hook.
 *
 * Nothing here fails. An object that cannot be read or counted is treated in the safest way: a pod
 * fills its whole node, and a node has no capacity. */
#ifndef KUBE_INFORMER_LIVE_CACHE_H
#define KUBE_INFORMER_LIVE_CACHE_H

#include "base/parse/doc.h"
#include "kube/objects/kinds.h"
#include "kube/translate/build.h"

/* Callbacks to the cache's owner. Each may be NULL. */
struct live_cache_hooks {
    /* Runs just before a pod is added (`old` is NULL), updated or removed (`fresh` is NULL). A pod
     * whose UID has changed is removed and then added. */
    void (*pod_changes)(void *context, struct pod *old, struct pod *fresh);
    /* Runs after a dependency of one of our pending pods has changed, and its task is updated. */
    void (*pod_refreshed)(void *context, struct pod *pod);
    void (*unreadable)(void *context, const struct object *object, const char *cause);
    /* Marks the owner's atoms, so that the collector keeps them. */
    void (*mark)(void *context);
    void *context;
};

struct live_cache {
    struct kube *kube;
    struct live_cache_hooks hooks;
    struct map dependents; /* an object's key -> the set of keys of the pods that need it */
    struct map changed;    /* the set of keys in `dependents` whose objects have changed */
    struct map stale_pdb_namespaces; /* a set; their pods must be matched to PDBs again */
    struct map namespaces;           /* a namespace's name -> how many pods it has */
    uint64_t generation;             /* increases with each change that may help a pending pod */
    bool has_hami_nodes;             /* as of the last refresh */
    uint32_t seen_gates; /* the gates that objects had shown to be on at the last refresh */
    size_t collect_at;   /* the number of atoms at which the next collection is due */

    /* For live_cache_devices.h: */
    struct map assumed_allocations; /* a claim's key -> its grant */
    struct map unused_claims;       /* the set of keys of the reserved claims that no task has */
    struct map changed_pools;       /* the set of the pools' names, without their drivers */
};

/* Starts an empty cache. `kube` must have its configuration, and no objects. */
void live_cache_init(struct live_cache *cache, struct kube *kube, struct live_cache_hooks hooks);
void live_cache_free(struct live_cache *cache);

/* Adds, updates or deletes an object as the API server sent it. Returns its resourceVersion. */
uint64_t live_cache_apply(struct live_cache *cache, enum kind kind, const struct doc *doc,
                          bool deleted);
/* These two calls enclose a full list of a kind. Objects that were not applied between them are
 * deleted. */
void live_cache_begin_list(struct live_cache *cache, enum kind kind);
void live_cache_end_list(struct live_cache *cache, enum kind kind);

/* Updates the devices of nodes, and the tasks of pods whose dependencies have changed. Call it
 * before using the engine. */
void live_cache_refresh(struct live_cache *cache);
/* Matches bound pods to the PDBs that have changed, which may give their tasks new ids. Call it
 * before preempting. Returns whether any PDB had changed. */
bool live_cache_refresh_pdbs(struct live_cache *cache);
/* Makes the pods that depend on `key` stale. */
static inline void live_cache_note_change(struct live_cache *cache, const char *key)
{
    if (map_get(&cache->dependents, key))
        must_slot(&cache->changed, key);
}

/* Updates one pod's task from the pod and its dependencies. */
void live_cache_sync_pod(struct live_cache *cache, struct pod *pod);
/* Adds, updates or removes the engine's node of this name, to match the store. */
void live_cache_sync_node(struct live_cache *cache, const char *name);
/* Updates every node and pod. Call it after the configuration has changed. */
void live_cache_sync_all(struct live_cache *cache);

/* Marks a pod as ours to schedule, and keeps its nominated node. Call it from `pod_changes`. */
void live_cache_mark_ours(struct pod *pod);
/* Puts a pending pod into the queue tree's pending queue (sched/queue/pending.h). */
void live_cache_enqueue(struct live_cache *cache, struct pod *pod);
/* Holds room for a pending pod on the named node. A NULL `node` releases the hold. */
void live_cache_nominate(struct live_cache *cache, struct pod *pod, const char *node);
/* Records a hold that a scheduling cycle has already made in the engine. Returns whether the pod is
 * still pending and its nominated node has changed. */
bool live_cache_note_nominated(struct live_cache *cache, struct pod *pod, const char *node);
/* Takes the pod out of the pending queue, forgets it if it is assumed, and nominates `node`. */
void live_cache_reset_pod(struct live_cache *cache, struct pod *pod, const char *node);
/* Sets whether we are evicting the pod. If so, its task counts as terminating. */
void live_cache_set_evicting(struct live_cache *cache, struct pod *pod, bool is_evicting);

/* Assumes a pending pod on a node where it fits, with the grants that it would get there. */
void live_cache_assume(struct live_cache *cache, struct pod *pod, node_id node);
/* Records that a scheduling cycle has already bound the pod's task in the engine. */
void live_cache_note_assumed(struct live_cache *cache, struct pod *pod, node_id node);
/* Makes an assumed pod pending again, like kube-scheduler's ForgetPod(). */
void live_cache_forget_assumed(struct live_cache *cache, struct pod *pod);

/* Frees the atoms that nothing uses any more. It is due when the atom table has grown by half. */
void live_cache_collect(struct live_cache *cache);

static inline bool live_cache_collection_is_due(const struct live_cache *cache)
{
    return cache->kube->atoms->count >= cache->collect_at;
}

/* The rest is shared between the files of the live cache. */

/* Updates the tasks of the stale pods. */
void live_cache_refresh_pods(struct live_cache *cache);
/* Removes a pod's task and its entries in `dependents`. */
void live_cache_drop_pod(struct live_cache *cache, struct pod *pod);
/* Flags the object and tells the owner. A pod's spec is replaced by one that fills its node. */
void live_cache_mark_unreadable(struct live_cache *cache, struct object *object, const char *cause);

#endif
