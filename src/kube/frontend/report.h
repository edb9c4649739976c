/* Supplies what a report shows of Kubernetes: the manifest that each pod comes from, and the use of
 * quotas. */
#ifndef KUBE_FRONTEND_REPORT_H
#define KUBE_FRONTEND_REPORT_H

#include "whatif/frontend/frontend.h"

/* Adds the pods of each proposed workload to the frontend's manifests. */
void kube_report_add_pods(struct frontend *frontend, struct simulation *sim);
void kube_report_quota_changes(struct frontend *frontend, struct quota_changes *out);

#endif
