/* A Kubernetes cluster: its objects, its scheduler's configuration, and the engine's view of it.
 *
 *   load.h      files -> objects in the store
 *   world.h     objects -> the engine's nodes and tasks
 *   follow.h    the same, change by change, for a live cluster
 *   reconcile.h a proposed workload -> pods to stop and to create
 *   batch_hooks.h what kube/batch adds: queues, gangs and measured load
 *   message.h   the engine's verdicts -> kube-scheduler's words
 *
 * Running out of memory ends the program here; only the library returns that as an error. */
#ifndef KUBE_OBJECTS_KUBE_H
#define KUBE_OBJECTS_KUBE_H

#include "base/util/undo_log.h"
#include "kube/objects/store.h"
#include "sched/queue/tree.h"
#include "whatif/answer/answer.h"

struct pod_list {
    struct pod **at;
    size_t count, capacity;
};

/* The one that questions are now asked of; see variants.h. */
struct variant {
    size_t of_webhooks, of_zones, webhook_count, zone_count;
    const char *webhooks_met, *class_met; /* something that has had several, or NULL */
};

struct kube {
    struct cluster *cluster;
    struct atoms *atoms; /* the cluster's */
    struct store store;
    size_t documents; /* read so far */
    struct queue_tree share;
    struct batch_hooks *extension;       /* optional */
    struct object_list proposals;        /* in the order given, until they are applied */
    struct object_list proposed_budgets; /* which only a drain heeds */
    VEC(const struct other_object *) other_proposals;
    struct map others;   /* the dump's objects of kinds that we do not read; see kube_other_key() */
    int64_t taken_at;    /* of a snapshot; 0 if it is not known */
    bool is_snapshot_v1; /* of a snapshot, which then lacks security contexts and classes'
                             parameters */
    bool has_proposals;  /* some were asked about, of whatever kind */
    bool has_unreachable_node;
    bool is_applied; /* the proposal is in place */
    /* For `why`: the name whose missing pods are to be made, "" for all, or NULL. */
    const char *explained_name;
    bool has_now;                      /* the cluster's clock is set, and is not to be inferred */
    bool leader_worker_sets_are_gangs; /* a LeaderWorkerSet's groups are gangs, whatever its
                                          scheduler */
    struct profile_list {
        struct kube_profile *at;
        size_t count, capacity;
    } profiles;
    struct map loads;       /* node name -> struct node_load */
    const char *load_label; /* in Prometheus's series, the label that names the node */

    struct {
        const char *cpu, *memory, *pods, *hostname, *zone;
        const char *nonzero_cpu,
            *nonzero_memory;       /* resources: requests with the score's defaults */
        const char *shared_device; /* a resource that pods may ask for a part of; NULL if none */
        const char *namespace, *terminating, *name, *taints, *cordon; /* private label keys */
    } names;
    const struct amount *device_shares; /* with a shared device: see struct device_settings */
    selector match_nothing;
    quantities score_defaults; /* what a container that asks for nothing counts as, in scores */

    struct selector_index services, budgets;
    VEC(const char *) namespaces; /* all that hold pods or would, sorted */
    VEC(selector) unsure_terms;   /* pods that anti-affinity may repel, by namespaces not dumped */
    struct map limited_drivers;   /* the CSI drivers that some node has a limit for */
    struct map reserved_volumes;  /* claim key -> the struct volume that is reserved for it */
    struct map attachments_by_node,
        attachments_by_volume;       /* name -> keys of VolumeAttachments, as a list */
    struct map translations, stocks; /* memos */
    struct map observations;         /* see webhooks.c */
    struct map backends, short_sets; /* memos of webhook_backends.h and shortfall.h */
    struct map
        dry_runs; /* kube_describe() of a proposal -> what the server's admission made of its pod */
    struct map refusals; /* a proposed workload -> why the server would not take it */
    struct variant variant;
    int device_toleration;    /* whether admission adds one: 1 or -1, or 0 until it matters */
    struct map quota_ledgers; /* in `arena` */
    struct pod_list pod_of_task, pending, finished_with_finalizers;
    struct arena arena;

    struct notes notes;
    struct undo_log undo_log;
};

/* Has the default profile. */
struct kube *kube_create(const struct kernels *kernels);
void kube_free(struct kube *kube);

/* Whether the engine counts this resource in thousandths. */
static inline bool kube_counts_millis(const struct kube *kube, const char *name)
{
    return name == kube->names.cpu || name == kube->names.nonzero_cpu ||
           name == kube->names.shared_device;
}

static inline void kube_note_unknown(struct kube *kube, const char *object, const char *reason)
{
    notes_add_unknown(&kube->notes, kube->atoms, object, reason);
}

/* Returns whether the doubt stands. */
static inline bool kube_doubt(struct kube *kube, enum assumption assumption, const char *object,
                              const char *reason)
{
    return notes_doubt(&kube->notes, kube->atoms, assumption, object, reason);
}

static inline void kube_assume(struct kube *kube, const char *text)
{
    notes_assume(&kube->notes, text);
}

#define ASSUME(kube, ...) kube_assume(kube, atom_format((kube)->atoms, __VA_ARGS__))

/* For an object whose amounts the engine refused. Returns STOW_ERANGE. */
stow_status kube_fail_too_large(struct kube *kube, const struct object *object, stow_error *err);
/* Puts words to the status of placing pods, which fails only if a sum overflows. */
stow_status kube_check_sums(stow_status status, stow_error *err);

const char *kube_key(struct kube *kube, const char *namespace, const char *name);
/* Tells apart the objects of all kinds. `resource` is as kind_resource() gives it, and `name` is a
 * key, or a namespace to stand for all in it. */
const void *kube_other_key(struct kube *kube, const char *resource, const char *name);
/* Stands for every object of a kind, and equals no key. */
const char *kube_any_key(struct kube *kube, enum kind kind);
/* The value of a label or an annotation, by a key that need not be an atom; NULL if it has none. */
const char *kube_label(label_list labels, const char *key);
/* With no value. */
const struct taint *kube_taint(struct kube *kube, const char *key, const char *effect);
/* The label of a node that is cordoned. */
const struct label *kube_cordon_label(struct kube *kube);
/* "Deployment shop/web" */
const char *kube_describe(struct kube *kube, const struct object *object);
/* "add the output of: kubectl get ..." */
const char *kube_how_to_add(struct kube *kube, enum kind kind);
/* The same for a kind that may have no objects. Only the server's own list then names the kind. */
const char *kube_how_to_list(struct kube *kube, enum kind kind);

#endif
