/* Turns one parsed document into one object. This header declares the reader of each kind, and the
 * parts that several readers share.
 *
 * A reader reports an error through its struct reader and carries on, so only the caller of
 * read_object() checks for failure. */
#ifndef KUBE_OBJECTS_READ_H
#define KUBE_OBJECTS_READ_H

#include "kube/objects/field.h"
#include "kube/objects/field_table.h"
#include "kube/objects/replica_memo.h"

/* Returns a new object, which the caller must free. It is complete only if the reader has not
 * failed. `namespace` is for an object that names none; NULL means "default". `memo` makes the
 * replicas in a dump faster to read. It may be NULL, and must be for a proposed object. */
struct object *read_object(struct reader *r, const struct doc *doc, enum kind kind,
                           const char *namespace, bool proposed, struct replica_memo *memo);

/* Fills in the struct at `into`, whose struct object has been read already. */
typedef void object_reader(struct reader *r, const struct doc *doc, void *into);

void read_pod(struct reader *r, const struct doc *doc, struct pod *pod, struct replica_memo *memo);
object_reader read_node;
object_reader read_deployment, read_replica_set, read_stateful_set, read_daemon_set, read_job,
    read_cron_job, read_autoscaler;
object_reader read_namespace, read_service, read_priority_class, read_runtime_class,
    read_disruption_budget, read_limit_range, read_resource_quota, read_config_map;
object_reader read_webhooks, read_vertical_autoscaler;
object_reader read_claim, read_volume, read_storage_class, read_csi_node, read_csi_driver,
    read_storage_capacity, read_volume_attachment;
object_reader read_device_object, read_hyper_node;
object_reader read_kueue_object;
object_reader read_node_pool, read_node_claim, read_node_class, read_machine_group;
object_reader read_pod_group, read_native_pod_group, read_queue, read_volcano_job,
    read_leader_worker_set;

/* Adds the labels of `metadata` to the list of atoms that is being built. */
void add_labels(struct reader *r, const struct doc *metadata);
label_list read_labels(struct reader *r, const struct doc *metadata);
/* Reads only the annotations that annotations.h lists. An empty one counts as absent. */
label_list read_annotations(struct reader *r, const struct doc *metadata);
label_list read_listed_annotations(struct reader *r, const struct doc *metadata,
                                   const struct doc_filter *kept, size_t count, bool keeps_empty);
/* These three are in read_cards.c, and fill in `kube->input.cards`. The first returns the node's
 * label KEY_CARDS, or NULL. */
const struct label *read_node_cards(struct reader *r, const struct doc *doc, quantities allocatable,
                                    quantities capacity);
void read_card_annotations(struct reader *r, const struct doc *holder, struct pod_spec *spec);
void read_bound_pod_evidence(struct reader *r, const struct pod *pod);
object_reader read_kai_queue, read_kai_pod_group, read_kai_topology;
/* Reads the labels of a pod or a template, and adds the private labels for the object `of`. */
label_list read_pod_labels(struct reader *r, const struct doc *metadata, const struct object *of);

/* Reads a number or a percentage. Returns `fallback` if the field is absent. */
struct count_or_percent read_count(struct reader *r, const struct doc *parent, const char *key,
                                   struct count_or_percent fallback);
/* Reads a map of labels that must all be present, such as a `nodeSelector`. */
selector read_label_map(struct reader *r, const struct doc *parent, const char *key);
/* Reads a LabelSelector. An absent one matches nothing. An empty one is NULL, and matches
 * everything. */
selector read_selector(struct reader *r, const struct doc *parent, const char *key);
/* Reads one of a term's `matchExpressions`, as a test of `key`. */
const struct requirement *read_node_expression(struct reader *r, const struct doc *expression,
                                               const char *key);
/* Reads a NodeSelectorTerm. An empty or malformed one matches nothing. */
selector read_node_term(struct reader *r, const struct doc *term);
/* Reads a NodeSelector. An absent one is NULL, and matches everything. */
matcher read_node_selector(struct reader *r, const struct doc *parent, const char *key);
/* Reads the `preferredDuringSchedulingIgnoredDuringExecution` of a NodeAffinity. */
LIST(struct preference) read_preferences(struct reader *r, const struct doc *node_affinity);
LIST(struct taint) read_taints(struct reader *r, const struct doc *parent, const char *key);
LIST(struct toleration) read_tolerations(struct reader *r, const struct doc *parent);
LIST(struct pod_term) read_pod_terms(struct reader *r, const struct doc *affinity);
LIST(struct pod_spread) read_spreads(struct reader *r, const struct doc *parent, const char *key);

/* Reads the spec of `holder`, a pod or a template, and applies the API server's defaults. `status`
 * may be NULL. */
struct pod_spec read_pod_spec(struct reader *r, const struct doc *holder, const struct doc *status);
/* Adds the fields that matter only for a pod that is yet to be created. `holder` is the pod or
 * template, and `owner` is the whole object that contains it. */
void read_new_pod_fields(struct reader *r, const struct doc *owner, const struct doc *holder,
                         struct pod_spec *spec);
/* Is a part of that. Returns NULL if the pod asks nothing of Kueue. */
const struct kueue_request *read_kueue_request(struct reader *r, const struct doc *owner,
                                               const struct doc *holder);
/* These three are parts of read_pod_spec(). `doc` is the PodSpec, and `status` that of its pod. */
void read_gated_fields(struct reader *r, const struct doc *doc, struct pod_spec *spec);
void read_held_resources(struct reader *r, const struct doc *doc, const struct doc *status,
                         struct pod_spec *spec);
quantities read_resized_requests(struct reader *r, const struct container *container,
                                 const struct doc *status);
/* Each returns a set of enum security_fact. */
int64_t read_container_security(struct reader *r, const struct doc *container);
int64_t read_pod_security(struct reader *r, const struct doc *holder);
/* Reads the annotations that may be opt-ins; see opt_in.h. */
label_list read_opt_ins(struct reader *r, const struct doc *metadata);
/* Returns the key of the workload that an autoscaler refers to, and sets `*kind` to its kind. */
const char *read_autoscaler_target(struct reader *r, const struct doc *spec, const char *key,
                                   const struct object *autoscaler, enum kind *kind);
/* Reads only the volumes that affect scheduling. */
LIST(struct pod_volume) read_pod_volumes(struct reader *r, const struct doc *spec);
LIST(struct pod_claim) read_pod_claims(struct reader *r, const struct doc *spec);
/* Reads the `generated_claims` of struct pod. */
label_list read_generated_claims(struct reader *r, const struct doc *status);
/* Reads the spec of `holder`, a claim or a claim template. */
const struct claim_spec *read_claim_spec(struct reader *r, const struct doc *holder);

/* Returns a hash, never 0, that is equal for templates that differ only in what the API server
 * fills in. */
uint64_t template_fingerprint(const struct doc *template);

/* Returns that hash of the field `parameters`, or the one that a snapshot saved in its place. */
uint64_t read_parameters_hash(struct reader *r, const struct doc *parent);

/* Returns the CSI driver that has replaced an in-tree provisioner, or else `provisioner` itself. */
const char *csi_driver_of(struct atoms *atoms, const char *provisioner);

#define APPARMOR_PREFIX "container.apparmor.security.beta.kubernetes.io/"
#define RESTARTED_AT "kubectl.kubernetes.io/restartedAt"
/* A snapshot trims templates and StorageClass parameters. Under this key it saves the fingerprint
 * of the original, in hexadecimal. */
#define SAVED_FINGERPRINT "stowplan.io/fingerprint"
#define METADATA_FIELDS                                                                            \
    "name generateName namespace selfLink uid resourceVersion generation creationTimestamp "       \
    "deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers "  \
    "managedFields"
#define REQUIRED_AFFINITY "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED_AFFINITY "preferredDuringSchedulingIgnoredDuringExecution"

#endif
