/* Finds the ready pods behind a webhook's Service, and remembers them for each Service. */
#include "kube/admission/webhook_backends.h"

#include "kube/admission/admission_state.h"
#include "kube/objects/kinds.h"

/* Returns the keys of up to two pods or proposed workloads behind the Service. Two are enough to
 * tell whether it survives the loss of one. */
static LIST(char) find_backends(struct kube *kube, const struct service *service)
{
    size_t begin = list_begin(kube->atoms), count = 0;
    EACH_IN (i, &kube->proposal.objects) {
        const struct workload *workload = (const struct workload *)kube->proposal.objects.at[i];
        if (!kube->proposal.is_before_release && kind_is_workload(workload->object.kind) &&
            workload->object.namespace == service->object.namespace &&
            selector_matches(service->pods, workload->labels) && count++ < 2)
            list_add(kube->atoms, workload->object.key);
    }
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == service->object.namespace && pod->node && !pod->unready &&
            !pod->finished && !pod->object.terminating &&
            selector_matches(service->pods, pod->labels) && count++ < 2)
            list_add(kube->atoms, pod->object.key);
    return list_end(kube->atoms, begin);
}

static bool is_served(struct kube *kube, const struct service *service, const struct pod *gone)
{
    if (!map_find(&kube->admission->webhook_backends, MAP_KEY(service->object.key)))
        must_have_memory(map_put(&kube->admission->webhook_backends, service->object.key,
                                 find_backends(kube, service)));
    LIST(char) backends = map_get(&kube->admission->webhook_backends, service->object.key);
    return list_count(backends) > (size_t)(gone && list_has(backends, gone->object.key));
}

/* A missing Service counts as absent only if the dump has default/kubernetes, which shows that the
 * Services of all namespaces were dumped. */
const char *webhook_backends_check(struct kube *kube, LIST(struct webhook) webhooks,
                                   const struct pod *gone)
{
    EACH (i, webhooks) {
        const char *key = webhooks[i]->required_service;
        const struct service *service = store_get(&kube->store, KIND_SERVICE, key);
        bool is_down = service ? service->pods && store_was_listed(&kube->store, KIND_POD) &&
                                     !is_served(kube, service, gone)
                               : key && store_get(&kube->store, KIND_SERVICE,
                                                  kube_key(kube, "default", "kubernetes"));
        if (is_down)
            return atom_format(kube->atoms, "failed calling webhook \"%s\": its Service %s %s",
                               webhooks[i]->name, key,
                               service ? "has no pod that is ready" : "does not exist");
    }
    return NULL;
}
