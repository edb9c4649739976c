/* Reads the fields of resource.k8s.io that only the live scheduler needs, because it copies them
 * into an allocation or compares them before a write. Dumps are read without them. */
#ifndef KUBE_INFORMER_LIVE_DEVICE_FIELDS_H
#define KUBE_INFORMER_LIVE_DEVICE_FIELDS_H

#include "kube/objects/device_objects.h"
#include "kube/objects/field.h"

#define CLAIM_FINALIZER "resource.kubernetes.io/delete-protection"

/* One entry of the `config` of a class or a claim. */
struct dra_config {
    LIST(char) requests; /* NULL if it is for all */
    const char *opaque;  /* JSON */
};
ATOM_LAYOUT(struct dra_config, LINKS(requests, opaque));

/* The tolerations of a request or an alternative, each as JSON. */
struct dra_tolerations {
    const char *request;
    LIST(char) items;
};
ATOM_LAYOUT(struct dra_tolerations, LINKS(request, items));

/* The requirements of the node selector that applies to a device, each as JSON. */
struct dra_node_term {
    const char *device;
    LIST(char) expressions;
    LIST(char) fields;
};
ATOM_LAYOUT(struct dra_node_term, LINKS(device, expressions, fields));

struct dra_live_fields {
    LIST(struct dra_config) configs;
    LIST(struct dra_node_term) node_terms; /* of a slice; the rest is of a claim */
    LIST(struct dra_tolerations) tolerations;
    LIST(char) reserved_uids;
    int64_t has_finalizer;
    int64_t allocated_at; /* seconds since 1970, or 0 */
};
ATOM_LAYOUT(struct dra_live_fields, LINKS(configs, node_terms, tolerations, reserved_uids),
            NUMBERS(has_finalizer, allocated_at));

/* Sets `object->live`. */
void read_live_device_fields(struct reader *r, const struct doc *doc, struct device_object *object);

#endif
