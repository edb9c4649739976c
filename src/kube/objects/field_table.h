/* The one table of the fields that we read from a cluster's objects.
 *
 * A dump is parsed through it, and a snapshot is cut down to it, so a reader sees the same in both.
 * A field that a reader needs must be added here, or that reader gets it from neither. */
#ifndef KUBE_OBJECTS_FIELD_TABLE_H
#define KUBE_OBJECTS_FIELD_TABLE_H

#include "base/parse/doc.h"

/* For an object of any kind, since its "kind" may come after its other fields. It keeps pod
 * templates whole, for their fingerprints. */
extern const struct doc_filter kube_fields;
/* What is read of a pod, or of a template once its fingerprint is taken. */
extern const struct doc_filter kube_pod_fields;

/* Every field that Kubernetes has there, separated by spaces. */
extern const char pod_spec_fields[], container_fields[];

/* The entries of a ConfigMap that hold a scheduler's configuration, and the ConfigMaps' names. */
#define VOLCANO_CONFIG_KEY "volcano-scheduler.conf"
#define YUNIKORN_CONFIG_KEY "queues.yaml"
#define SCHEDULER_CONFIG_MAPS "volcano-scheduler-configmap yunikorn-configs yunikorn-defaults"

#endif
