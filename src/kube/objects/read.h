/* The readers of each kind (see struct kind_info), and the parts that several share. */
#ifndef KUBE_OBJECTS_READ_H
#define KUBE_OBJECTS_READ_H

#include "kube/objects/field.h"
#include "kube/objects/field_table.h"

/* The caller's to free, and whole only if the reader has not failed. `namespace` is for an object
 * that names none; NULL is "default". */
struct object *read_object(struct reader *r, const struct doc *doc, enum kind kind,
                           const char *namespace, bool proposed);

typedef void object_reader(struct reader *r, const struct doc *doc, void *into);

object_reader read_pod, read_node;
object_reader read_deployment, read_replica_set, read_stateful_set, read_daemon_set, read_job,
    read_cron_job, read_autoscaler;
object_reader read_namespace, read_service, read_priority_class, read_runtime_class,
    read_disruption_budget, read_limit_range, read_resource_quota, read_config_map;
object_reader read_webhooks, read_vertical_autoscaler;
object_reader read_claim, read_volume, read_storage_class, read_csi_node, read_csi_driver,
    read_storage_capacity, read_volume_attachment;
object_reader read_pod_group, read_queue, read_volcano_job, read_leader_worker_set;

/* Adds the labels of `metadata` to the open list. */
void add_labels(struct reader *r, const struct doc *metadata);
label_list read_labels(struct reader *r, const struct doc *metadata);
/* Those of annotations.h. */
label_list read_annotations(struct reader *r, const struct doc *metadata);
/* Why a hard network topology in `spec` cannot be judged, or NULL if there is none. */
const char *read_network_topology(struct reader *r, const struct doc *spec);
/* A pod's or template's, with the namespace. */
label_list read_pod_labels(struct reader *r, const struct doc *metadata, const struct object *of);

struct count_or_percent read_count(struct reader *r, const struct doc *parent, const char *key,
                                   struct count_or_percent fallback);
/* A map of labels that must all be present. */
selector read_label_map(struct reader *r, const struct doc *parent, const char *key);
/* A LabelSelector. Absent, it matches nothing; empty, it is NULL and matches everything. */
selector read_selector(struct reader *r, const struct doc *parent, const char *key);
/* A NodeSelectorTerm. An empty or malformed one matches nothing. */
selector read_node_term(struct reader *r, const struct doc *term);
/* A NodeSelector. Absent, it is NULL and matches everything. */
matcher read_node_selector(struct reader *r, const struct doc *parent, const char *key);
/* The `preferredDuringSchedulingIgnoredDuringExecution` of a NodeAffinity. */
LIST(struct preference) read_preferences(struct reader *r, const struct doc *node_affinity);
LIST(struct toleration) read_tolerations(struct reader *r, const struct doc *parent);
LIST(struct pod_term) read_pod_terms(struct reader *r, const struct doc *affinity);
LIST(struct pod_spread) read_spreads(struct reader *r, const struct doc *parent, const char *key);

/* With the API server's defaults. `holder` is a pod or a template; `status` may be NULL. */
struct pod_spec read_pod_spec(struct reader *r, const struct doc *holder, const struct doc *status);
/* Adds what matters only of a pod that is yet to be made. `maker` is the object that it is in. */
void read_new_pod_fields(struct reader *r, const struct doc *maker, const struct doc *holder,
                         struct pod_spec *spec);
/* Each is a set of enum security_fact. */
int64_t read_container_security(struct reader *r, const struct doc *container);
int64_t read_pod_security(struct reader *r, const struct doc *holder);
/* Those annotations that opt_in.h keeps. */
label_list read_opt_ins(struct reader *r, const struct doc *metadata);
/* The key and the kind of the workload that an autoscaler refers to. */
const char *read_autoscaler_target(struct reader *r, const struct doc *spec, const char *key,
                                   const struct object *autoscaler, enum kind *kind);
LIST(struct pod_volume) read_pod_volumes(struct reader *r, const struct doc *spec);
/* `holder` is a claim or a template for one. */
const struct claim_spec *read_claim_spec(struct reader *r, const struct doc *holder);

/* Equal for two templates that differ only in what the API server fills in. */
uint64_t template_fingerprint(const struct doc *template);

/* The CSI driver that has taken over an in-tree provisioner, or the name itself. */
const char *csi_driver_of(struct atoms *atoms, const char *provisioner);

#define APPARMOR_PREFIX "container.apparmor.security.beta.kubernetes.io/"
#define RESTARTED_AT "kubectl.kubernetes.io/restartedAt"
/* On a template or a class's parameters that a snapshot has cut down: its fingerprint when it was
 * whole, in hexadecimal. */
#define SAVED_FINGERPRINT "stowplan.io/fingerprint"
#define METADATA_FIELDS                                                                            \
    "name generateName namespace selfLink uid resourceVersion generation creationTimestamp "       \
    "deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers "  \
    "managedFields"
#define REQUIRED_AFFINITY "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED_AFFINITY "preferredDuringSchedulingIgnoredDuringExecution"

#endif
