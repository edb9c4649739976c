/* The table of the kinds that stowplan reads, and what it knows about other kinds.
 *
 * A custom kind whose operator creates pods needs no code, only a row in kinds/ (docs/kinds.md).
 *
 * To add any other kind:
 *
 *  1. Add a value to `enum kind` in objects.h. Unless an existing struct fits, add one that begins
 *     with a struct object, and follow it with an ATOM_HOLDER() (see base/core/atom_layout.h).
 *  2. Add its row to `kind_table` in kinds.c, with its flags. Code tests those flags, and never the
 *     order of the enum.
 *  3. Write its reader in a read_*.c file, such as read_workload.c or read_multi_template.c.
 *     Declare it in read.h, and add it to `readers` in read_object.c.
 *  4. Add the fields that it reads to field_table.c, which has one table for all kinds. Dumps and
 *     snapshots lose all other fields.
 *  5. If it is built into Kubernetes, add it to KUBE_DUMP_KINDS below and to the copies of that
 *     list in docs/ and tests/. If the live scheduler needs it, add it to `watched_kinds`
 *     in kinds.c and to the ClusterRole in deploy/stowplan.yaml.
 *  6. List it in docs/kubernetes.md, and test it in tests/.
 *
 * For a kind that creates pods, also:
 *
 *  7. With one pod template, use struct workload and KIND_IS_WORKLOAD, and KIND_IS_SCALABLE if
 *     it keeps `spec.replicas` pods running. Add the labels that its controller gives pods to
 *     pod_template_make() in kube/controllers/expand.c.
 *     With several templates, use struct multi_template_job, KIND_IS_MULTI_TEMPLATE and
 *     KIND_IS_PROPOSAL_ONLY. Add its pod names, labels and gang rule to
 *     kube/controllers/multi_template_job.c.
 *  8. Model its rollout in reconcile.c, and in pod_has_current_template() of ownership.c.
 *     Otherwise a new template stops all the old pods at once, as a Deployment with Recreate does.
 *     For a kind that surges, that could give a wrong yes.
 *  9. Some code treats single kinds specially, and a new kind gets its default branch. List those
 *     places with this command, and check that each default is right for the kind:
 *       grep -rnE 'KIND_(DEPLOYMENT|REPLICA_SET|STATEFUL_SET|DAEMON_SET|JOB|CRON_JOB)' src/kube
 *     They cover owners, quotas, immutable fields, the template's path, default spreading, drains,
 *     `headroom` and short names. */
#ifndef KUBE_OBJECTS_KINDS_H
#define KUBE_OBJECTS_KINDS_H

#include "kube/objects/field.h"

/* The built-in kinds of a complete dump, as an argument for `kubectl get`. */
#define KUBE_DUMP_KINDS                                                                            \
    "nodes,pods,ns,svc,rc,rs,deploy,sts,ds,jobs,cj,hpa,pc,runtimeclasses,pdb,limits,quota,"        \
    "pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,volumeattachments,sa,"                     \
    "mutatingwebhookconfigurations"
/* The kinds to add for a cluster that has dynamic resource allocation. */
#define KUBE_DEVICE_DUMP_KINDS "deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates"
/* The kinds to add for a cluster that runs Kueue. */
#define KUBE_KUEUE_DUMP_KINDS                                                                      \
    "clusterqueues,cohorts,localqueues,resourceflavors,topologies.kueue.x-k8s.io,"                 \
    "workloadpriorityclasses,workloads.kueue.x-k8s.io"

enum kind_flag {
    /* The kind creates pods from one template, and its struct is struct workload. */
    KIND_IS_WORKLOAD = 1 << 0,
    /* It is a workload that keeps `spec.replicas` pods running, and has a scale subresource. */
    KIND_IS_SCALABLE = 1 << 1,
    /* It creates pods from several templates, and its struct is struct multi_template_job. */
    KIND_IS_MULTI_TEMPLATE = 1 << 2,
    /* It declares a gang, and its struct is struct pod_group. */
    KIND_IS_POD_GROUP = 1 << 3,
    /* A cluster serves it only if a CustomResourceDefinition is installed, or a gate is on. */
    KIND_IS_CRD = 1 << 4,
    /* It is read from proposals only. In a dump it is treated as KIND_OTHER. */
    KIND_IS_PROPOSAL_ONLY = 1 << 5,
    /* It is in resource.k8s.io, which a cluster may serve in a beta version or not at all. Its
     * struct begins with a struct device_object. */
    KIND_IS_FOR_DEVICES = 1 << 6,
    /* It is one of Kueue's; see kueue_objects.h. */
    KIND_IS_OF_KUEUE = 1 << 7,
    /* It is one of Karpenter's, or is a group of machines; see autoscaler_objects.h. */
    KIND_IS_OF_KARPENTER = 1 << 8,
    KIND_IS_MACHINE_GROUP = 1 << 9,
    KIND_IS_FOR_AUTOSCALERS = KIND_IS_OF_KARPENTER | KIND_IS_MACHINE_GROUP,
};

struct kind_info {
    const char *name, *api_version, *plural;
    bool namespaced;
    unsigned size;                    /* the size of the kind's struct */
    void (*mark)(const void *object); /* marks the atoms of the struct, apart from its metadata */
    unsigned flags;                   /* a set of enum kind_flag */
    const char *unique_name; /* set only if another API group may have a kind of the same name */
    /* NULL, or the API versions to try in turn if `api_version` is not served. The last is NULL. */
    const char *const *older_versions;
};

/* The rows of KIND_NONE and KIND_OTHER are all zeros. */
extern const struct kind_info kind_table[KIND_COUNT + 1];

static inline const struct kind_info *kind_info(enum kind kind)
{
    return &kind_table[kind];
}

/* Returns whether the kind has any of `flags`. */
static inline bool kind_has(enum kind kind, unsigned flags)
{
    return kind_table[kind].flags & flags;
}

static inline bool kind_is_workload(enum kind kind)
{
    return kind_has(kind, KIND_IS_WORKLOAD);
}

static inline bool kind_is_scalable(enum kind kind)
{
    return kind_has(kind, KIND_IS_SCALABLE);
}

static inline bool kind_is_multi_template(enum kind kind)
{
    return kind_has(kind, KIND_IS_MULTI_TEMPLATE);
}

static inline bool kind_is_crd(enum kind kind)
{
    return kind_has(kind, KIND_IS_CRD);
}

/* Returns whether objects of the kind are pods or create pods. */
static inline bool kind_runs_pods(enum kind kind)
{
    return kind == KIND_POD || kind_has(kind, KIND_IS_WORKLOAD | KIND_IS_MULTI_TEMPLATE);
}

/* Returns the next kind after `kind` that has all of `with` and none of `without`, or KIND_COUNT.
 */
static inline enum kind kind_next(enum kind kind, unsigned with, unsigned without)
{
    do
        kind++;
    while (kind != KIND_COUNT && (kind_table[kind].flags & (with | without)) != with);
    return kind;
}

#define EACH_KIND_WHERE(each, with, without)                                                       \
    for (enum kind each = kind_next(KIND_NONE, with, without); (each) != KIND_COUNT;               \
         (each) = kind_next(each, with, without))
#define EACH_KIND(each) EACH_KIND_WHERE(each, 0, 0)
#define EACH_KIND_WITH(each, flags) EACH_KIND_WHERE(each, flags, 0)
/* Loops over the kinds that a complete dump has. */
#define EACH_DUMPED_KIND(each) EACH_KIND_WHERE(each, 0, KIND_IS_PROPOSAL_ONLY)

/* The kinds that the live scheduler watches, in the order in which it starts to list them. The last
 * entry is KIND_NONE. */
extern const enum kind watched_kinds[];
/* Loops over them. `each` is a pointer. */
#define EACH_WATCHED_KIND(each) for (const enum kind *each = watched_kinds; *(each); (each)++)

/* Returns the kind's name, followed by its API group where the name alone is ambiguous. */
const char *kind_unique_name(enum kind kind);
/* Appends the path of the kind's API group and version, such as "/apis/apps/v1". */
void kind_add_api_prefix(struct text *path, enum kind kind);
/* Appends the path that lists the kind in all namespaces, such as "/apis/apps/v1/deployments". */
void kind_add_list_path(struct text *path, enum kind kind);

/* The functions below take the `kind` and `apiVersion` of a document, of any kind. */

/* Returns KIND_OTHER if the kind is not in `kind_table`. A NULL `api_version` matches every
 * group. */
enum kind kind_find(const char *name, const char *api_version);
/* Returns the atom "Kind.group/version", which is called a type. */
const char *kind_type(struct atoms *atoms, const char *name, const char *api_version);
/* Returns the name of a type's kind, as an atom. */
const char *kind_of_type(struct atoms *atoms, const char *type);
/* Returns whether the API group is neither Kubernetes's own nor that of a kind in `kind_table`. */
bool api_version_is_custom(const char *api_version);
/* Returns the kind that a mistyped name or version most likely means, or KIND_OTHER if it does not
 * look like a typo. */
enum kind kind_guess(const char *name, const char *api_version);
/* Returns the name under which a quota counts the kind, such as "replicasets.apps", as an atom. */
const char *kind_resource(struct atoms *atoms, const char *name, const char *api_version);
/* Returns the minor version of Kubernetes that stopped serving this API version, or 0. */
int kind_removed_in(const char *name, const char *api_version);
/* Returns whether a kind that is not in `kind_table` is known never to cause pods. */
bool other_kind_runs_no_pods(const char *name, const char *api_version);

#endif
