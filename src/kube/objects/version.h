/* The cluster's version of Kubernetes, and the feature gates that change our answers.
 *
 * The version may come from the last object of a dump, and changes when a live cluster is upgraded.
 * Readers of objects therefore never ask for a gate: they keep all that any version needs. A gate
 * may be asked from kube_build() on, and a live cluster is translated again when one changes.
 *
 * To follow a new release, raise NEWEST_MINOR, and bring the table in version.c up to date. */
#ifndef KUBE_OBJECTS_VERSION_H
#define KUBE_OBJECTS_VERSION_H

#include "base/core/error.h"
#include "base/util/text.h"

/* A version is its minor number: 34 stands for 1.34. These are the ends of the table. */
enum {
    OLDEST_MINOR = 33,
    NEWEST_MINOR = 37,
};

enum gate {
    GATE_DRA,
    GATE_DRA_ADMIN_ACCESS,
    GATE_DRA_BINDING_CONDITIONS,
    GATE_DRA_CONSUMABLE_CAPACITY,
    GATE_DRA_DEVICE_TAINTS,
    GATE_DRA_DEVICE_TAINT_RULES,
    GATE_DRA_EXTENDED_RESOURCE,
    GATE_DRA_PARTITIONABLE_DEVICES,
    GATE_DRA_PRIORITIZED_LIST,
    GATE_DECLARED_FEATURES,
    GATE_EVICTION_REQUESTS,
    GATE_GENERIC_WORKLOAD,
    GATE_POD_LEVEL_RESOURCES,
    GATE_STATEFUL_SET_MAX_UNAVAILABLE,
    GATE_STATEFUL_SET_RECREATE,
    GATE_STORAGE_CAPACITY_SCORING,
    GATE_TOLERATION_COMPARISONS,
    GATE_VOLUME_LIMIT_SCALING,
    GATE_COUNT
};

/* The gates that differ from the defaults, with a bit for each enum gate. */
struct gate_changes {
    uint32_t on, off;
};

/* Where the version came from. A later source outranks an earlier one. */
enum version_source {
    VERSION_IS_UNKNOWN,
    VERSION_FROM_KUBELETS,
    VERSION_FROM_SERVER,
    VERSION_FROM_USER,
    VERSION_SOURCE_COUNT
};

struct kube_version {
    int shown[VERSION_SOURCE_COUNT]; /* what each source says, or 0 */
    struct gate_changes of_user;
    /* The gates whose fields some dumped object has. The API server stores those only with the gate
     * on, which outweighs a version's defaults, but not what the user says. */
    uint32_t seen_gates;

    /* version_settle() derives the rest. */
    enum version_source source;
    int minor; /* it may lie outside the table */
    uint32_t gates;
    uint32_t denied_gates; /* those that we were told are off, and did not just infer */
};

/* Returns the minor version in a text such as "1.34" or "v1.34.1-eks-113cf36", or 0. */
int version_parse(const char *text);
const char *gate_name(enum gate gate);
/* Returns whether the gate is surely off, and not just off by default as far as the input shows. */
bool version_rules_out(const struct kube_version *version, enum gate gate);

/* Takes the values of --kubernetes-version and --feature-gates. Either may be NULL. */
stow_status version_set_by_user(struct kube_version *version, const char *number, const char *list,
                                stow_error *err);
/* Chooses the version and its gates, and returns whether they have changed. */
bool version_settle(struct kube_version *version);

#endif
