/* The frontend for Kubernetes (see whatif/frontend/frontend.h).
 *
 *   frontend.c  loading from files or from a live cluster, and the table of operations
 *   report.c    the manifests of pods, and the use of quotas, as reports show them
 *   top.c       nodes, resources and queues as `top` shows them */
#ifndef KUBE_FRONTEND_FRONTEND_H
#define KUBE_FRONTEND_FRONTEND_H

#include "kube/informer/dry_run.h"
#include "kube/operators/custom_objects.h"
#include "whatif/frontend/frontend.h"

struct kube_frontend {
    struct frontend frontend;
    struct kube *kube;
    struct custom_objects custom;
    struct map unknown_types; /* the set of the types in `frontend.unknown_kinds` */
    /* These are used while a live cluster is loaded. */
    struct client client;
    struct dry_run dry_run;
    bool has_client;
    stow_error custom_error; /* the first failure to list custom objects */
    const char *listed_type; /* of the custom objects that are being listed */
};

extern const struct frontend_ops kube_frontend_ops;

static inline struct kube *kube_of_frontend(const struct frontend *frontend)
{
    return ((const struct kube_frontend *)frontend)->kube;
}

#endif
