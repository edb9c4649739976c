/* The structs for the objects of dynamic resource allocation, in the API group resource.k8s.io. One
 * struct serves every API version of its kind. The structs that begin with `dra_` are atoms. */
#ifndef KUBE_OBJECTS_DEVICE_OBJECTS_H
#define KUBE_OBJECTS_DEVICE_OBJECTS_H

#include "kube/objects/objects.h"
#include "kube/objects/version.h"

enum {
    MAX_CLAIM_DEVICES = 32,
    MAX_CLAIM_USERS = 256,
};

/* The parts of the API that have a feature gate. The API server drops their fields while the gate
 * is off, so a stored object that has such a field shows that the gate is on. */
enum dra_feature {
    DRA_CORE = 1 << GATE_DRA,
    DRA_PRIORITIZED_LIST = 1 << GATE_DRA_PRIORITIZED_LIST,
    DRA_ADMIN_ACCESS = 1 << GATE_DRA_ADMIN_ACCESS,
    DRA_PARTITIONABLE_DEVICES = 1 << GATE_DRA_PARTITIONABLE_DEVICES,
    DRA_CONSUMABLE_CAPACITY = 1 << GATE_DRA_CONSUMABLE_CAPACITY,
    DRA_DEVICE_TAINTS = 1 << GATE_DRA_DEVICE_TAINTS,
    DRA_DEVICE_TAINT_RULES = 1 << GATE_DRA_DEVICE_TAINT_RULES,
    DRA_EXTENDED_RESOURCE = 1 << GATE_DRA_EXTENDED_RESOURCE,
    DRA_BINDING_CONDITIONS = 1 << GATE_DRA_BINDING_CONDITIONS,
};

/* What every object of the group begins with. */
struct device_object {
    struct object object;
    const char *api_version; /* set only if it is proposed */
    /* What it has that stowplan does not model or cannot read, or NULL. */
    const char *unmodelled;
    const struct dra_live_fields *live; /* set only in the live scheduler's cache */
    uint64_t features;                  /* the set of enum dra_feature that it uses */
};

struct device_class {
    struct device_object base;
    LIST(char) selectors; /* CEL expressions */
    const char *extended_resource;
};
ATOM_HOLDER(struct device_class,
            LINKS(base.api_version, base.unmodelled, base.live, selectors, extended_resource),
            VALUES(base.object, base.features));

enum dra_attribute_type {
    DRA_INT,
    DRA_BOOL,
    DRA_STRING,
    DRA_VERSION,
    DRA_UNKNOWN_TYPE,
};

struct dra_attribute {
    const char *name; /* always with its domain */
    const char *text; /* of a string or a version */
    int64_t type, number;
};
ATOM_LAYOUT(struct dra_attribute, LINKS(name, text), NUMBERS(type, number));

/* One capacity of a device, with its `requestPolicy`. Each quantity but `value` may be NULL. */
struct dra_capacity {
    const char *name; /* as it is written, with or without a domain */
    const char *text; /* the value as it is written */
    const struct quantity *value, *default_request, *min, *max, *step;
    quantities valid_values;
};
ATOM_LAYOUT(struct dra_capacity,
            LINKS(name, text, value, default_request, min, max, step, valid_values));

/* A set of shared counters, or what a device consumes of one. */
struct dra_counters {
    const char *set;
    quantities counters;
};
ATOM_LAYOUT(struct dra_counters, LINKS(set, counters));

struct dra_device {
    const char *name;
    LIST(struct dra_attribute) attributes; /* sorted by name */
    LIST(struct dra_capacity) capacities;  /* sorted by name */
    LIST(struct dra_counters) consumes;
    LIST(struct taint) taints; /* only those that keep requests away */
    /* It is reached from the node of this name, or else from `nodes`. Both come from the slice
     * unless that has `perDeviceNodeSelection`. */
    const char *node;
    matcher nodes;
    LIST(char) binding_conditions;
    LIST(char) binding_failure_conditions;
    const char *unmodelled;
    int64_t allows_multiple_allocations, binds_to_node;
};
ATOM_LAYOUT(struct dra_device,
            LINKS(name, attributes, capacities, consumes, taints, node, nodes, binding_conditions,
                  binding_failure_conditions, unmodelled),
            NUMBERS(allows_multiple_allocations, binds_to_node));

struct resource_slice {
    struct device_object base;
    const char *driver, *pool;
    const char *node; /* as in struct dra_device */
    matcher nodes;
    LIST(struct dra_device) devices;
    LIST(struct dra_counters) counter_sets;
    int64_t generation, slice_count;
    bool selects_nodes_by_device;
};
ATOM_HOLDER(struct resource_slice,
            LINKS(base.api_version, base.unmodelled, base.live, driver, pool, node, nodes, devices,
                  counter_sets),
            VALUES(base.object, base.features, generation, slice_count, selects_nodes_by_device));

/* Devices that are all alike, as a node type of `size` states them. */
struct stated_devices {
    const char *driver;
    LIST(struct dra_attribute) attributes;
    LIST(struct dra_capacity) capacities;
    int64_t count;
};
ATOM_LAYOUT(struct stated_devices, LINKS(driver, attributes, capacities), NUMBERS(count));

struct reader;
struct doc;
/* Reads the key "devices" of a node type, and returns a list of struct stated_devices. */
const void *read_stated_devices(struct reader *r, const struct doc *type);

struct device_taint_rule {
    struct device_object base;
    const char *driver, *pool, *device; /* NULL matches any */
    const struct taint *taint;          /* NULL if the rule keeps no request away */
};
ATOM_HOLDER(struct device_taint_rule,
            LINKS(base.api_version, base.unmodelled, base.live, driver, pool, device, taint),
            VALUES(base.object, base.features));

/* The `exactly` of a request, or one entry of its `firstAvailable`. */
struct dra_alternative {
    const char *name; /* "request", or "request/alternative" */
    const char *class_name;
    LIST(char) selectors;
    LIST(struct toleration) tolerations;
    quantities capacity;
    int64_t count; /* 0 for all the devices that match */
    int64_t has_admin_access;
};
ATOM_LAYOUT(struct dra_alternative, LINKS(name, class_name, selectors, tolerations, capacity),
            NUMBERS(count, has_admin_access));

struct dra_request {
    const char *name;
    LIST(struct dra_alternative) alternatives;
    int64_t is_prioritized; /* it has `firstAvailable` */
};
ATOM_LAYOUT(struct dra_request, LINKS(name, alternatives), NUMBERS(is_prioritized));

struct dra_constraint {
    const char *attribute;
    LIST(char) requests; /* names of requests or alternatives; NULL for all */
    int64_t is_distinct;
};
ATOM_LAYOUT(struct dra_constraint, LINKS(attribute, requests), NUMBERS(is_distinct));

/* The `spec.devices` of a claim, without its `config`. */
struct dra_claim_spec {
    LIST(struct dra_request) requests;
    LIST(struct dra_constraint) constraints;
};
ATOM_LAYOUT(struct dra_claim_spec, LINKS(requests, constraints));

/* One device that a claim has been given. */
struct dra_result {
    const char *request, *driver, *pool, *device;
    quantities consumed;
    int64_t has_admin_access;
    int64_t is_share; /* it has a `shareID`, so it takes only `consumed` */
};
ATOM_LAYOUT(struct dra_result, LINKS(request, driver, pool, device, consumed),
            NUMBERS(has_admin_access, is_share));

/* How far the devices of an allocation are with their binding conditions. */
enum dra_binding {
    DRA_BINDING_IS_READY,
    DRA_BINDING_WAITS,
    DRA_BINDING_HAS_FAILED,
};

struct dra_allocation {
    LIST(struct dra_result) results;
    matcher nodes;
    int64_t binding; /* enum dra_binding */
};
ATOM_LAYOUT(struct dra_allocation, LINKS(results, nodes), NUMBERS(binding));

/* A ResourceClaim, or a ResourceClaimTemplate, which has only a spec. */
struct resource_claim {
    struct device_object base;
    const struct dra_claim_spec *spec;
    const struct dra_allocation *allocation; /* NULL until it is allocated */
    LIST(char) reserved_pods;                /* the keys of the pods in `reservedFor` */
    int64_t other_reservations;              /* the number of its other entries */
    uint64_t config;                         /* a hash of the parameters in its `config` */
};
ATOM_HOLDER(struct resource_claim,
            LINKS(base.api_version, base.unmodelled, base.live, spec, allocation, reserved_pods),
            VALUES(base.object, base.features, other_reservations, config));

#endif
