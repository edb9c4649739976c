/* Helpers that the readers of the batch schedulers' configurations share. */
#include "kube/batch/config.h"

LIST(char) config_split_commas(struct reader *r, const char *text)
{
    size_t begin = list_begin(r->atoms);
    while (text && *(text += strspn(text, ", \t\r\n"))) {
        int length = (int)strcspn(text, ", \t\r\n");
        list_add_once(r->atoms, begin, atom_format(r->atoms, "%.*s", length, text));
        text += length;
    }
    return list_end(r->atoms, begin);
}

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
