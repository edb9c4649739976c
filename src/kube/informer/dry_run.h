/* Asks a live cluster's admission what it would make of each proposed pod. Nothing is created. */
#ifndef KUBE_INFORMER_DRY_RUN_H
#define KUBE_INFORMER_DRY_RUN_H

#include "kube/client/client.h"
#include "kube/objects/kube.h"

struct dry_run_pod {
    struct object source;
    const struct doc *template, *claims; /* the second are a StatefulSet's claim templates */
};

/* All zeros is empty. */
struct dry_run {
    struct arena arena;
    VEC(struct dry_run_pod) pods;
};

/* As `on_proposal` of struct load_options. */
void dry_run_add(void *context, const struct object *object, const struct doc *doc);
/* Fills in `kube->dry_runs`, once the cluster is loaded. A pod that the server refuses for a reason
 * that the proposal could change, such as a quota, is left to our own admission. */
stow_status dry_run_send(struct dry_run *dry_run, struct client *client, struct kube *kube,
                         stow_error *err);
void dry_run_free(struct dry_run *dry_run);

#endif
