/* KAI's Queues, PodGroups and Topologies, and the labels and annotations that it reads. */
#ifndef KUBE_OBJECTS_KAI_OBJECTS_H
#define KUBE_OBJECTS_KAI_OBJECTS_H

#include "kube/objects/field.h"

#define KAI_QUEUE "kai.scheduler/queue"
#define KAI_PROJECT "project"
#define KAI_NODE_POOL "kai.scheduler/node-pool"
#define KAI_PRIORITY_CLASS "priorityClassName"
#define KAI_PREEMPTIBILITY "kai.scheduler/preemptibility"
#define KAI_SUBGROUP "kai.scheduler/subgroup-name"
/* Among a workload's settings: what its PodGroups use that stowplan does not model. */
#define KAI_UNMODELLED "not modelled"

enum kai_resource {
    KAI_GPU,
    KAI_CPU,
    KAI_MEMORY_BYTES,
    KAI_RESOURCES
};

/* What a queue gets of one resource, in GPUs, millicores or bytes. A quota or a limit that is
 * negative is unlimited, and one that is left out is 0. */
struct kai_bounds {
    double quota, limit, weight;
};

struct kai_queue {
    struct object object;
    const char *parent;
    struct kai_bounds bounds[KAI_RESOURCES];
    int64_t priority;
    bool has_min_runtime;
};
ATOM_HOLDER(struct kai_queue, LINKS(parent), VALUES(object, bounds, priority, has_min_runtime));

struct kai_topology {
    struct object object;
    LIST(char) levels; /* node labels, widest first */
};
ATOM_HOLDER(struct kai_topology, LINKS(levels), VALUES(object));

/* A `topologyConstraint`. An atom. One of the levels may be NULL. */
struct kai_constraint {
    const char *topology, *required, *preferred;
};
ATOM_LAYOUT(struct kai_constraint, LINKS(topology, required, preferred));

/* An atom. Only a subgroup that is no other's parent has pods, and a minimum. */
struct kai_subgroup {
    const char *name, *parent;
    const struct kai_constraint *constraint;
    int64_t min_members;
};
ATOM_LAYOUT(struct kai_subgroup, LINKS(name, parent, constraint), NUMBERS(min_members));

/* The spec of a PodGroup, from the input or as the pod grouper would write it. An atom. */
struct kai_group {
    const char *queue, *priority_class, *preemptibility;
    const struct kai_constraint *constraint;
    LIST(struct kai_subgroup) subgroups;
    const char *unmodelled;     /* why we cannot tell whether its pods may run, or NULL */
    const char *subgroup_label; /* the label that names a pod's subgroup */
    int64_t min_members;
};
ATOM_LAYOUT(struct kai_group,
            LINKS(queue, priority_class, preemptibility, constraint, subgroups, unmodelled,
                  subgroup_label),
            NUMBERS(min_members));

struct kai_pod_group {
    struct object object;
    const struct kai_group *spec;
};
ATOM_HOLDER(struct kai_pod_group, LINKS(spec), VALUES(object));

/* Returns NULL if no topology is named, since KAI then ignores the levels. */
const struct kai_constraint *kai_constraint_make(struct atoms *atoms, const char *topology,
                                                 const char *required, const char *preferred);
/* Returns the labels and annotations of a workload that the pod grouper reads, in one list. */
label_list read_kai_settings(struct reader *r, const struct doc *workload);

#endif
