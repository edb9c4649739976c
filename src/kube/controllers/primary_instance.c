/* Implements primary_instance.h. */
#include "kube/controllers/primary_instance.h"

#include "kube/controllers/expand.h"
#include "kube/objects/switchover_rule.h"

static bool is_primary(const struct switchover_rule *rule, const struct pod *pod)
{
    return pod && labels_value(pod->labels, rule->role_label) == rule->primary;
}

void primary_instance_choose(struct kube *kube, struct workload_change *change)
{
    struct pod *chosen = change->new_pods.count ? change->new_pods.at[0] : NULL;
    const struct switchover_rule *rule = chosen ? switchover_rule_of(kube, chosen->labels) : NULL;
    if (!rule || labels_value(chosen->labels, rule->role_label) != rule->replica)
        return;
    EACH_IN (i, &change->kept)
        if (is_primary(rule, change->kept.at[i]))
            return;
    EACH_IN (i, &change->new_pods)
        if (is_primary(rule, change->old_pods.at[i]))
            chosen = change->new_pods.at[i];
    chosen->labels = labels_with_value(kube, chosen->labels, rule->role_label, rule->primary);
}
