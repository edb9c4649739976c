/* Keeps the engine in step with a cluster that changes, one object at a time.
 *
 * A pod's task depends on other objects: its claims, its node, the namespaces. `pod->reads` names
 * them, and a change to one makes the pod stale until live_cache_refresh(). So objects may come in
 * any order, and the engine ends as kube_build() would leave it.
 *
 * A pod with no node is a task only after live_cache_claim_pod(). That, a place in the line, a hold
 * and an order to leave last while the pod's UID does. An assumption lasts for one version of the
 * pod.
 *
 * Nothing here fails. What cannot be read or counted is kept so that it takes all the room that it
 * might: a pod fills its node, and a node has no room. */
#ifndef KUBE_INFORMER_LIVE_CACHE_H
#define KUBE_INFORMER_LIVE_CACHE_H

#include "base/parse/doc.h"
#include "kube/objects/kinds.h"
#include "kube/translate/build.h"

/* Each is optional. */
struct live_cache_hooks {
    /* Just before a change. One of the two is NULL unless they have the same UID. */
    void (*pod_changes)(void *context, struct pod *old, struct pod *fresh);
    /* Something that a waiting pod reads has changed, and its task is up to date again. */
    void (*pod_refreshed)(void *context, struct pod *pod);
    void (*unreadable)(void *context, const struct object *object, const char *cause);
    /* Marks the caller's own atoms, for a collection. */
    void (*mark)(void *context);
    void *context;
};

struct live_cache {
    struct kube *kube;
    struct live_cache_hooks hooks;
    struct map readers; /* key -> a struct map, the set of the keys of pods that read it */
    struct map changed; /* a set of the keys in `readers` whose objects have changed */
    struct map stale_pdb_namespaces; /* a set of namespaces */
    struct map namespaces;           /* each of `kube->namespaces` -> how many pods it has */
    uint64_t generation;             /* grows whenever a waiting pod's chances may have changed */
    size_t collect_at;               /* a number of atoms */
};

/* `kube` has its configuration and no objects. */
void live_cache_init(struct live_cache *f, struct kube *kube, struct live_cache_hooks hooks);
void live_cache_free(struct live_cache *f);

/* An object as the API server sends it. Returns its resourceVersion. */
uint64_t live_cache_apply(struct live_cache *f, enum kind kind, const struct doc *doc,
                          bool deleted);
/* Around a full list of a kind: what was not taken in between is gone. */
void live_cache_begin_list(struct live_cache *f, enum kind kind);
void live_cache_end_list(struct live_cache *f, enum kind kind);

/* Call before asking the engine anything. */
void live_cache_refresh(struct live_cache *f);
/* And this before preempting; it may give bound tasks new ids. Returns whether it had work. */
bool live_cache_refresh_pdbs(struct live_cache *f);
/* Makes the engine agree with one pod, and with all that it reads. */
void live_cache_sync_pod(struct live_cache *f, struct pod *pod);
void live_cache_sync_node(struct live_cache *f, const char *name);
/* Every node and pod, after a change to the configuration. */
void live_cache_sync_all(struct live_cache *f);

/* From the hook `pod_changes`: the pod is ours to place, and holds the node of its nomination. */
void live_cache_claim_pod(struct pod *pod);
/* Puts a waiting pod into the line of sched/queue/pending.h. */
void live_cache_enqueue(struct live_cache *f, struct pod *pod);
/* Keeps room for a waiting pod on the named node, or with NULL on none. */
void live_cache_nominate(struct live_cache *f, struct pod *pod, const char *node);
/* The same, for a hold that a turn has made. Returns whether that is news for a pod that waits. */
bool live_cache_note_nominated(struct live_cache *f, struct pod *pod, const char *node);
/* Takes the pod out of the line and off any node where it is assumed, and then holds `node`. */
void live_cache_reset_pod(struct live_cache *f, struct pod *pod, const char *node);
void live_cache_set_evicting(struct live_cache *f, struct pod *pod, bool is_told);

/* Counts a waiting pod on a node where it fits, with the volumes that it would get there. */
void live_cache_assume(struct live_cache *f, struct pod *pod, node_id node);
/* The same, for one whose task a turn has bound. */
void live_cache_note_assumed(struct live_cache *f, struct pod *pod, node_id node);
void live_cache_forget_assumed(struct live_cache *f, struct pod *pod);

/* Frees the atoms that nothing uses any more. It is due once they have grown by half. */
void live_cache_collect(struct live_cache *f);

static inline bool live_cache_collection_is_due(const struct live_cache *f)
{
    return f->kube->atoms->count >= f->collect_at;
}

/* Between the files of this module. */
void live_cache_note_change(struct live_cache *f, const char *key);
void live_cache_drop_pod(struct live_cache *f, struct pod *pod);
void live_cache_mark_unreadable(struct live_cache *f, struct object *object, const char *cause);

#endif
