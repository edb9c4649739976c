/* Implements top_quotas.h, by converting Kueue's quantities to the engine's units. */
#include "kube/frontend/top_quotas.h"

#include "kube/kueue/kueue.h"
#include "kube/whatif/simulation.h"

static int64_t quota_amount(const char *resource, millis value)
{
    return (int64_t)wide_min(quantity_in_engine_units(resource, value), INT64_MAX);
}

void kube_top_add_quotas(struct simulation *sim, struct top_view *out)
{
    struct kube *kube = kube_sim_of(sim)->kube;
    struct kueue *kueue = kube_sim_of(sim)->run.kueue;
    if (!kueue)
        return;
    struct kueue_quota_list quotas = {0};
    kueue_list_quotas(kueue, &quotas);
    struct quota_row *rows = must(arena_array(&kube->arena, quotas.count + 1, sizeof *rows));
    EACH_IN (i, &quotas) {
        const struct kueue_quota *quota = &quotas.at[i];
        rows[i] = (struct quota_row){quota->queue,
                                     quota->cohort,
                                     quota->flavor,
                                     quota->resource,
                                     quota_amount(quota->resource, quota->used),
                                     quota_amount(quota->resource, quota->nominal),
                                     quota_amount(quota->resource, quota->available),
                                     quota->waiting_jobs};
    }
    out->quotas = rows;
    out->quota_count = quotas.count;
    vec_free(&quotas);
}
