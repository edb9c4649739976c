/* Implements report.h. */
#include "kube/frontend/report.h"

#include "kube/admission/quota.h"
#include "kube/frontend/frontend.h"
#include "kube/whatif/simulation.h"

void kube_report_add_pods(struct frontend *frontend, struct simulation *sim)
{
    const struct workload_change_list *changes = &kube_sim_of(sim)->run.changes;
    EACH_OF (const struct workload_change, change, changes->at, changes->count) {
        if (!change->object->proposed)
            continue;
        const char *object = kube_describe(kube_of_frontend(frontend), change->object);
        const struct pod_list *lists[] = {&change->kept, &change->surplus, &change->old_pods,
                                          &change->new_pods};
        manifests_add_task(&frontend->manifests, object, NULL);
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            EACH_IN (i, lists[list])
                if (lists[list]->at[i])
                    manifests_add_task(&frontend->manifests, object,
                                       lists[list]->at[i]->object.key);
    }
}

static struct quota_amount amount_of(struct kube *kube, const struct quantity *limit, millis used)
{
    const char *resource = text_ends(limit->name, ".cpu") ? "cpu"
                           : text_ends(limit->name, ".memory") || text_ends(limit->name, "storage")
                               ? "memory"
                               : limit->name;
    struct amount_text text = amount_format(resource, quantity_in_engine_units(resource, used));
    return (struct quota_amount){
        atom_text(kube->atoms, text.text),
        quantity_millis(limit) ? (double)used / (double)quantity_millis(limit) : -1};
}

void kube_report_quota_changes(struct frontend *frontend, struct quota_changes *out)
{
    struct kube *kube = kube_of_frontend(frontend);
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA) {
        struct quota_use use = quota_use_of(kube, quota);
        for (size_t i = 0; use.now && i < list_count(quota->hard); i++) {
            const struct quantity *limit = quota->hard[i];
            if (use.loaded[i] != use.now[i])
                must_push(out,
                          (struct quota_change){quota->object.key, limit->name,
                                                amount_of(kube, limit, quantity_millis(limit)).text,
                                                amount_of(kube, limit, use.loaded[i]),
                                                amount_of(kube, limit, use.now[i])});
        }
    }
}
