/* The one table of the fields that stowplan reads from a cluster's objects.
 *
 * A dump is parsed through this table, and a snapshot is trimmed to it, so a reader sees the same
 * fields in both. A field that a reader needs must be added to the table, or the reader never sees
 * it. */
#ifndef KUBE_OBJECTS_FIELD_TABLE_H
#define KUBE_OBJECTS_FIELD_TABLE_H

#include "base/parse/doc.h"

/* The filter for objects of every kind. There is only one because an object's "kind" may come after
 * its other fields. It keeps pod templates whole, so that their fingerprints can be computed. */
extern const struct doc_filter kube_fields;
/* The filter for a pod, or for a template whose fingerprint has been computed. */
extern const struct doc_filter kube_pod_fields;
/* The filter for the template of a NodePool, or of a group of machines. */
extern const struct doc_filter kube_node_template_fields;

/* The names of all the fields of a PodSpec and of a Container, separated by spaces. */
extern const char pod_spec_fields[], container_fields[];

/* The ConfigMap keys that hold a batch scheduler's configuration, and the names of those
 * ConfigMaps. */
#define VOLCANO_CONFIG_KEY "volcano-scheduler.conf"
#define YUNIKORN_CONFIG_KEY "queues.yaml"
#define KAI_CONFIG_KEY "config.yaml"
#define KAI_CONFIG_MAP "kai-scheduler-default"
#define SHARE_RECORD_NAME "stowplan-fair-share"
#define SHARE_RECORD_KEY "recent-use.json"
#define AUTOSCALER_STATUS_MAP "cluster-autoscaler-status"
#define AUTOSCALER_STATUS_KEY "status"
#define SCHEDULER_CONFIG_MAPS                                                                      \
    "volcano-scheduler-configmap yunikorn-configs yunikorn-defaults " KAI_CONFIG_MAP               \
    " " SHARE_RECORD_NAME " " AUTOSCALER_STATUS_MAP

#endif
