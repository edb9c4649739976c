/* What admission remembers about a cluster. It is reached as `kube->admission`. */
#ifndef KUBE_ADMISSION_ADMISSION_STATE_H
#define KUBE_ADMISSION_ADMISSION_STATE_H

#include "kube/objects/kube.h"

/* The number of variants that one cause has, and which of them is being simulated. The cause is
 * either webhooks or a StorageClass; see kube/translate/variants.h. */
struct variant_choice {
    size_t chosen, count;
    const char *cause; /* names the webhooks or the class that had several variants, or NULL */
};

struct admission_state {
    /* kube_describe() of a proposed object -> struct admission_result, from a server-side dry run.
     */
    struct map dry_runs;
    struct map refused_proposals;  /* a proposed pod or workload -> why it is refused */
    struct map quota_usage;        /* namespace -> the usage of its quotas, in the kube's arena */
    struct map quota_usage_before; /* the same before the release, if that changes the quotas */
    /* A pending pod's key -> why the claims that it lacks are refused, or NULL if they were
     * charged. */
    struct map missing_claims;
    struct map webhook_observations; /* what webhooks did to running pods; see webhooks.c */
    struct map webhook_backends;     /* memo: a Service's key -> the keys of its backends */
    struct variant_choice webhook_variant;
    /* Whether ExtendedResourceToleration is on: 1 if so, -1 if not, and 0 until that is needed. */
    int device_toleration;
};

static inline void admission_state_free(struct admission_state *state)
{
    map_free(&state->dry_runs);
    map_free(&state->refused_proposals);
    map_free(&state->quota_usage);
    map_free(&state->quota_usage_before);
    map_free(&state->missing_claims);
    map_free(&state->webhook_observations);
    map_free(&state->webhook_backends);
    free(state);
}

#endif
