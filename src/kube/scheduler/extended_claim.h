/* Makes the ResourceClaim for the extended resources that a DeviceClass serves on a pod's node, and
 * the part of the pod's status that tells the kubelet about it. */
#ifndef KUBE_SCHEDULER_EXTENDED_CLAIM_H
#define KUBE_SCHEDULER_EXTENDED_CLAIM_H

#include "base/output/json.h"
#include "kube/objects/device_objects.h"
#include "kube/objects/kube.h"
#include "sched/engine/device_model.h"

/* One request of the claim. */
struct extended_request {
    const char *name, *resource, *class_name;
    LIST(char) containers; /* those that use its devices */
    int64_t count;
};
ATOM_LAYOUT(struct extended_request, LINKS(name, resource, class_name, containers), NUMBERS(count));

/* Returns the requests that an assumed pod needs on its node, sorted by name, or NULL. */
LIST(struct extended_request) extended_requests_of(struct kube *kube, const struct pod *pod);
bool extended_claim_matches(const struct resource_claim *claim,
                            LIST(struct extended_request) requests);
/* The engine has one request for each resource. This deals its devices out to `requests`. Returns
 * NULL if there are too few. */
const struct device_allocation *extended_claim_deal(struct kube *kube, const struct pod *pod,
                                                    LIST(struct extended_request) requests,
                                                    const struct device_allocation *granted);

/* Writes the rest of a claim whose "metadata" is open. */
void extended_claim_write(json_writer *json, const struct pod *pod,
                          LIST(struct extended_request) requests, const char *api_version);
/* Writes the field "extendedResourceClaimStatus", which is null if `claim_name` is NULL. */
void extended_claim_write_status(json_writer *json, const char *claim_name,
                                 LIST(struct extended_request) requests);

#endif
