/* struct kube is one Kubernetes cluster: its objects, what is proposed for it, and the engine that
 * schedules it. kube_create() in kube/translate/build.h makes one.
 *
 * This folder reads API objects into C structs. Its files are:
 *
 *   objects.h         a struct for each kind
 *   pod_spec.h        the parts of a PodSpec
 *   device_objects.h  the kinds of dynamic resource allocation
 *   kueue_objects.h   Kueue's kinds
 *   autoscaler_objects.h  the kinds of Karpenter and Cluster API
 *   cards.h           GPUs that are shared card by card
 *   pod_set.h         what is known of a workload that an operator creates
 *   pod_state.h       the state that other layers keep in a pod
 *   security_facts.h  what Pod Security checks
 *   kinds.h           the table of kinds
 *   store.h           objects by kind and key
 *   lookups.h         following references between objects
 *   load.h            reading files into the store
 *   read.h            reading one document into one object
 *   deploy_items.h    the hooks of Helm and Argo CD
 *   references.h      the objects that pods need
 *   field_table.h     the fields that the parser keeps
 *   field.h           reading quantities, and noting unknown fields
 *   quantity.h        exact resource quantities
 *   annotations.h     the annotations that objects keep
 *   opt_in.h          the labels that ask a webhook for something
 *   fingerprint.c     hashes of pod templates
 *   snapshot.h        the format of saved clusters
 *   version.h         the version of Kubernetes, and its feature gates
 *   node_load.h       measured CPU and memory load
 *
 * Running out of memory ends the program here; only the library returns that as an error. */
#ifndef KUBE_OBJECTS_KUBE_H
#define KUBE_OBJECTS_KUBE_H

#include "base/util/undo_log.h"
#include "kube/objects/store.h"
#include "kube/objects/version.h"
#include "sched/queue/tree.h"
#include "whatif/answer/answer.h"

struct pod_list {
    struct pod **at;
    size_t count, capacity;
};

/* What the objects that have been read show of shared GPUs; see cards.h. */
struct card_evidence {
    int64_t largest_mebibytes; /* of any registered card */
    int64_t smallest_hami_mebibytes;
    bool has_hami_nodes, has_hami_pods;
    bool has_kai_pods, has_kai_fractions; /* pods or templates */
    bool is_live;                         /* the objects are those of the live scheduler's cache */
};

/* What is known about the input, apart from the objects in the store. */
struct kube_input {
    size_t documents; /* how many documents have been read */
    /* Counts of the objects whose kinds are not in `kind_table`, by kube_other_key(). The loader
     * also uses this map to skip a struct other_object that is proposed twice. */
    struct map other_objects;
    /* The replicas of the custom objects that own pods, by kube_other_key() of a type and a key. */
    struct map owner_scales;
    struct map owner_deadlines; /* likewise, for the struct job_deadline of those that have one */
    const struct switchover_rule *switchovers; /* a chain of those of the kinds that own pods */
    struct card_evidence cards;
    int64_t taken_at;       /* when the snapshot was taken; 0 if that is not known */
    bool is_snapshot_v1;    /* format 1 lacks security contexts and StorageClass parameters */
    bool has_custom_owners; /* some dumped object has an `owner_type` */
    bool has_now; /* `cluster->now` was given, and is not to be inferred from the objects */
};

struct dropped_object {
    enum kind kind;
    const char *key;
    const char *id; /* as in struct deploy_item */
};

/* The manifests that the user asks about. */
struct kube_proposal {
    /* The objects in the order given. Once applied, only pods and workloads remain here. */
    struct object_list objects;
    struct object_list budgets; /* applied PodDisruptionBudgets, which only a drain obeys */
    VEC(const struct other_object *) other_objects; /* of kinds that are not in `kind_table` */
    VEC(const struct deploy_item *) items;          /* one for each document; see deploy_items.h */
    /* The dumped objects that Helm may delete; see kube/translate/dropped.h. */
    VEC(struct dropped_object) dropped;
    bool is_whole;     /* the proposal holds whole releases, so Helm does delete them */
    bool is_from_helm; /* some document was rendered by Helm */
    size_t hook_count;
    struct hook_plan *hooks; /* see kube/translate/hooks.h; NULL if it is not needed */
    bool is_before_release;  /* the hooks that precede the release are being judged */
    bool is_given;           /* there is a proposal, of whatever kinds */
    bool is_applied;         /* proposals_apply() has run */
};

/* The settings and the memo of kube/controllers. The type is declared here because kube/batch
 * writes one of the settings, and cannot include that folder's headers. */
struct controller_state {
    /* For `why`: the name of the workload whose missing pods are to be created, "" for every
     * workload, or NULL for none. */
    const char *explained_name;
    bool leader_worker_sets_are_gangs; /* even if their pods do not name Volcano */
    struct map short_replica_sets;     /* memo: namespace -> its ReplicaSets that lack pods */
};

/* Atoms of the resource names and label keys that are compared most often. */
struct kube_names {
    const char *cpu, *memory, *pods, *hostname, *zone;
    /* Private resources that hold requests as scores count them (upstream's NonZeroRequested). */
    const char *nonzero_cpu, *nonzero_memory;
    const char *shared_device; /* a resource that pods may request a fraction of, or NULL */
    const char *namespace, *terminating;        /* private label keys on pods */
    const char *name, *taints, *cordon, *cards; /* private label keys on nodes */
};

struct kube {
    struct cluster *cluster; /* the engine */
    struct atoms *atoms;     /* the engine's table of atoms */
    struct queue_tree queue_tree;
    struct store store;
    struct kube_input input;
    struct kube_proposal proposal;
    struct kube_version version;

    struct kube_names names;
    selector match_nothing; /* a selector that no labels match */

    struct arena arena;       /* for data that lives as long as this struct */
    struct notes notes;       /* the doubts, assumptions and rejected objects of an answer */
    struct undo_log undo_log; /* rolls back changes to our own records when a trial ends */

    /* Each layer's own state. The type is declared in the header named. */
    struct node_loads *loads;          /* kube/objects/node_load.h */
    struct profile_list *profiles;     /* kube/config/scheduler_config.h */
    struct admission_state *admission; /* kube/admission/admission_state.h */
    struct kube_index *index;          /* kube/translate/index.h */
    struct translate_state *translate; /* kube/translate/translate.h */
    struct build_state *build;         /* kube/translate/tasks.h */
    struct controller_state controllers;
    struct batch_state *batch;             /* in kube/batch; NULL until that layer is set up */
    const struct batch_hooks *batch_hooks; /* kube/translate/batch_hooks.h; set with `batch` */
};

/* Returns whether a feature gate is on. version.h says when that may be asked. */
static inline bool kube_gate(const struct kube *kube, enum gate gate)
{
    return kube->version.gates >> gate & 1;
}

/* Does the same where a dumped object has a field that the API server stores only with the gate on.
 * That outweighs a version's defaults, but not what the user or kube-scheduler's flags say. */
static inline bool kube_gate_in_use(const struct kube *kube, enum gate gate)
{
    return !(kube->version.denied_gates >> gate & 1);
}

/* Returns whether the cluster runs 1.`minor` or later, for the changes that have no gate. */
static inline bool kube_is_at_least(const struct kube *kube, int minor)
{
    return kube->version.minor >= minor;
}

/* Returns whether the engine counts this resource in thousandths, and not in whole units. */
static inline bool kube_counts_millis(const struct kube *kube, const char *name)
{
    return name == kube->names.cpu || name == kube->names.nonzero_cpu ||
           name == kube->names.shared_device;
}

/* Notes a doubt about `object` that no assumption can accept, so the verdict is "cannot tell". */
static inline void kube_doubt_unassumable(struct kube *kube, const char *object, const char *reason)
{
    notes_doubt_unassumable(&kube->notes, kube->atoms, object, reason);
}

/* Notes a doubt about `object`. Returns false if the user has accepted it with `assumption`. */
static inline bool kube_doubt(struct kube *kube, enum assumption assumption, const char *object,
                              const char *reason)
{
    return notes_doubt(&kube->notes, kube->atoms, assumption, object, reason);
}

/* Notes an assumption that is printed with the answer. ASSUME() does so with a format. */
static inline void kube_assume(struct kube *kube, const char *text)
{
    notes_assume(&kube->notes, text);
}

#define ASSUME(kube, ...) kube_assume(kube, atom_format((kube)->atoms, __VA_ARGS__))

/* Sets the error for an object whose amounts the engine refused, and returns STOW_ERANGE. */
stow_status kube_fail_too_large(struct kube *kube, const struct object *object, stow_error *err);
/* Takes the status of placing pods, and sets `err` if it is a failure. The only possible failure is
 * that a sum of requests overflows. */
stow_status kube_check_sums(stow_status status, stow_error *err);

/* Returns the atom "namespace/name", or just the name if `namespace` is NULL. */
const char *kube_key(struct kube *kube, const char *namespace, const char *name);
/* Returns a key that is unique across kinds. `resource` comes from kind_resource(). `name` is an
 * object's key, or a namespace to stand for all its objects of that kind. */
const void *kube_other_key(struct kube *kube, const char *resource, const char *name);
/* Returns a key that stands for every object of a kind, and equals no object's key. */
const char *kube_any_key(struct kube *kube, enum kind kind);
/* Returns the value of a label or annotation, or NULL. `key` need not be an atom. */
const char *kube_label(label_list labels, const char *key);
/* Returns a taint that has an empty value. */
const struct taint *kube_taint(struct kube *kube, const char *key, const char *effect);
/* Returns the private label that marks a node as cordoned. */
const struct label *kube_cordon_label(struct kube *kube);
/* Returns the object's kind and key, such as "Deployment shop/web". For what an operator would
 * create, it returns those of the user's custom object. */
const char *kube_describe(struct kube *kube, const struct object *object);
/* Does the same for a custom object. `type` is from kind_type(). */
const char *kube_describe_custom(struct kube *kube, const char *type, const char *key);
/* Returns a hint on how to add a kind to the dump: "add the output of: kubectl get ...". */
const char *kube_how_to_add(struct kube *kube, enum kind kind);
/* Returns such a hint for a kind that may have no objects. It uses `kubectl get --raw`, because
 * kubectl's own empty list does not name the kind. */
const char *kube_how_to_list(struct kube *kube, enum kind kind);

#endif
