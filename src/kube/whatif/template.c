/* Implements the lookups in a template. The API server merges matchLabelKeys into a pod's
 * selectors, so spread constraints and affinity terms are matched by their other fields. */
#include "kube/whatif/template.h"

#include "kube/controllers/ownership.h"
#include "kube/objects/kinds.h"

struct object template_owner(struct kube *kube, const struct pod *pod)
{
    enum kind kind;
    const char *key = pod_top_owner(kube, pod, &kind);
    if (key && kind_is_workload(kind))
        return (struct object){key, pod->object.namespace, .kind = (uint8_t)kind,
                               .proposed = pod->origin.source != NULL};
    return pod->object;
}

const struct pod_spec *template_of(struct kube *kube, const struct pod *pod)
{
    if (pod->origin.source && pod->origin.source->is_pod_set)
        return ((const struct workload *)pod->origin.source)->spec;
    struct object owner = template_owner(kube, pod);
    const struct workload *workload = owner.kind == KIND_POD ? NULL
                                      : pod->origin.source
                                          ? (const struct workload *)pod->origin.source
                                          : store_get(&kube->store, owner.kind, owner.key);
    return workload ? workload->spec : NULL;
}

const struct container *template_container(const struct pod_spec *template,
                                           const struct container *container)
{
    if (!template)
        return container;
    EACH (i, template->containers)
        if (template->containers[i]->name == container->name)
            return template->containers[i];
    return NULL;
}

bool template_has_selector(const struct pod_spec *template, const struct requirement *wanted)
{
    return !template || list_has(template->node_selector, wanted);
}

bool template_has_requirement(const struct pod_spec *template, size_t term,
                              const struct requirement *wanted)
{
    return !template || (term < list_count(template->required_nodes) &&
                         list_has(template->required_nodes[term], wanted));
}

bool template_has_spread(const struct pod_spec *template, const struct pod_spread *spread)
{
    for (size_t i = 0; template && i < list_count(template->spreads); i++)
        if (template->spreads[i]->topology == spread->topology &&
            template->spreads[i]->max_skew == spread->max_skew)
            return true;
    return !template;
}

bool template_has_term(const struct pod_spec *template, const struct pod_term *term)
{
    for (size_t i = 0; template && i < list_count(template->terms); i++)
        if (template->terms[i]->topology == term->topology &&
            template->terms[i]->kind == term->kind)
            return true;
    return !template;
}
