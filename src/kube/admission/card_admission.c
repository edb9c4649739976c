/* Follows HAMi's webhook.go and MutateAdmission, with the defaults of its Helm chart. */
#include "kube/admission/card_admission.h"

#include "kube/objects/security_facts.h"

static bool is_ignored_by_hami(struct kube *kube, const char *namespace, label_list labels)
{
    const struct kube_namespace *ns = store_get(&kube->store, KIND_NAMESPACE, namespace);
    return text_is(kube_label(labels, "hami.io/webhook"), "ignore") ||
           (ns && text_is(kube_label(ns->labels, "hami.io/webhook"), "ignore"));
}

/* A container that asks only for memory or cores gets one card. */
static const struct container *with_card_count(struct atoms *atoms, const struct container *stated)
{
    if (!container_asks_for_hami_share(stated))
        return stated;
    struct container container = *stated;
    quantities one = list_of_one(atoms, quantity_make(atoms, atom_text(atoms, NVIDIA_GPU), 1000));
    container.requests = quantities_merge(atoms, container.requests, one, KEEP_FIRST);
    container.limits = quantities_merge(atoms, container.limits, one, KEEP_FIRST);
    return container_make(atoms, &container);
}

static const char *admit_to_hami(struct atoms *atoms, struct pod_spec *spec)
{
    const char *privileged = NULL, *too_large = NULL;
    bool has_gpu = false;
    size_t begin = list_begin(atoms);
    EACH (i, spec->containers) {
        const struct container *container = with_card_count(atoms, spec->containers[i]);
        has_gpu |= container_card_amount(container, NVIDIA_GPU) >= 0;
        if (!privileged && container->security >> IS_PRIVILEGED & 1)
            privileged = container->name;
        if (container_card_amount(container, HAMI_PERCENTAGE) > 100)
            too_large = container->name;
        list_add(atoms, container);
    }
    spec->containers = list_end(atoms, begin);
    if (!has_gpu)
        return NULL;
    spec->scheduler = atom_text(atoms, HAMI_SCHEDULER);
    return too_large
               ? atom_format(atoms, "container %s has a " HAMI_PERCENTAGE " above 100", too_large)
           : privileged      ? atom_format(atoms, "container %s is privileged", privileged)
           : spec->node_name ? "pod has node assigned"
                             : NULL;
}

const char *card_admission_admit(struct kube *kube, struct pod_spec *spec, const char *namespace,
                                 label_list labels)
{
    const char *webhook = "KAI", *denial = NULL;
    if (pod_spec_has_kai_fraction(spec)) {
        denial = card_needs_of(kube, spec)->invalid;
    } else if (kube->input.cards.has_hami_nodes && !is_ignored_by_hami(kube, namespace, labels) &&
               (!spec->scheduler ||
                text_is_one_of(spec->scheduler, "default-scheduler " HAMI_SCHEDULER))) {
        webhook = "HAMi";
        denial = admit_to_hami(kube->atoms, spec);
    }
    return denial ? atom_format(kube->atoms, "%s's webhook denies the pod: %s", webhook, denial)
                  : NULL;
}

quantities card_admission_quota_charge(struct kube *kube, const struct pod_spec *spec)
{
    struct atoms *atoms = kube->atoms;
    const struct card_needs *needs =
        text_is(spec->scheduler, HAMI_SCHEDULER) ? card_needs_of(kube, spec) : NULL;
    if (!needs || needs->system != CARDS_HAMI)
        return NULL;
    struct card_totals least = card_needs_least_totals(kube, needs);
    return list_join(atoms,
                     list_of_one(atoms, quantity_make(atoms, atom_text(atoms, QUOTA_OF_HAMI_CORES),
                                                      least.cores)),
                     list_of_one(atoms, quantity_make(atoms, atom_text(atoms, QUOTA_OF_HAMI_MEMORY),
                                                      least.memory)));
}
