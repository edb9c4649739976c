/* Implements primary_instance.h. */
#include "kube/controllers/primary_instance.h"

#include "kube/controllers/expand.h"

#define ROLE_LABEL "cnpg.io/instanceRole"

static bool has_role(const struct pod *pod, const char *role)
{
    return pod && text_is(kube_label(pod->labels, ROLE_LABEL), role);
}

void primary_instance_choose(struct kube *kube, struct workload_change *change)
{
    struct pod *chosen = change->new_pods.count ? change->new_pods.at[0] : NULL;
    if (!has_role(chosen, "replica"))
        return;
    EACH_IN (i, &change->kept)
        if (has_role(change->kept.at[i], "primary"))
            return;
    EACH_IN (i, &change->new_pods)
        if (has_role(change->old_pods.at[i], "primary"))
            chosen = change->new_pods.at[i];
    chosen->labels =
        labels_with_value(kube, chosen->labels, ROLE_LABEL, atom_text(kube->atoms, "primary"));
}
