/* Sends each proposed pod to a live cluster as a server-side dry run, to learn what admission would
 * do to it. Nothing is created. */
#ifndef KUBE_INFORMER_DRY_RUN_H
#define KUBE_INFORMER_DRY_RUN_H

#include "kube/client/client.h"
#include "kube/objects/kube.h"

struct dry_run_pod {
    struct object source;
    const struct doc *template, *claims; /* `claims` is a StatefulSet's volumeClaimTemplates */
};

/* The pods to send. A zeroed struct is empty. */
struct dry_run {
    struct arena arena;
    VEC(struct dry_run_pod) pods;
};

/* Remembers a proposed pod or a workload's template. It serves as `on_proposal` in struct
 * load_options. */
void dry_run_add(void *context, const struct object *object, const struct doc *doc);
/* Sends the dry runs and stores their results in the kube's `dry_runs`. Call it once the cluster is
 * loaded. If the server rejects a pod for a reason that the proposal could change, such as a quota,
 * that pod is left to our own model of admission. */
stow_status dry_run_send(struct dry_run *dry_run, struct client *client, struct kube *kube,
                         stow_error *err);
void dry_run_free(struct dry_run *dry_run);

#endif
