/* Helpers that the readers of Volcano's and YuniKorn's configurations share. */
#include "kube/batch/config.h"

bool switch_is_on(struct reader *r, const struct doc *parent, const char *name)
{
    return !field_of_type(r, parent, name, DOC_BOOL) || field_bool(r, parent, name);
}

int64_t config_resource(struct reader *r, const struct doc *at, const char *name)
{
    int64_t number = 0;
    if (cluster_resource(kube_of(r)->cluster, name, &number) != STOW_OK)
        field_fail(r, at, "there are more than %d kinds of resource", MAX_RESOURCES);
    return number;
}

void batch_config_install(struct kube *kube, struct kube_profile profile,
                          struct profile_table *table, const struct queue_tree_policy *policy)
{
    if (policy->preemption == PREEMPT_NOWHERE && !policy->reclaims && !policy->preempts_by_share)
        table->eviction = NULL;
    profile.engine = profile_make(kube->atoms, table);
    kube->profiles->count = 0;
    must_push(kube->profiles, profile);
}
