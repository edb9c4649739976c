/* The dialects of kube-scheduler, Volcano and YuniKorn. */
#include "kube/batch/dialect.h"

#include "kube/batch/yunikorn.h"
#include "kube/objects/annotations.h"

static bool is_critical(const struct pod *pod)
{
    return text_is(pod->object.namespace, "kube-system") ||
           text_is_one_of(pod->spec->priority_class,
                          "system-cluster-critical system-node-critical");
}

static uint8_t volcano_traits(const struct batch_state *b, const struct pod *pod)
{
    const char *preemptable = kube_label(pod->object.annotations, VOLCANO_PREEMPTABLE);
    preemptable = preemptable ? preemptable : kube_label(pod->labels, VOLCANO_PREEMPTABLE);
    return text_is_one_of(preemptable, "false False FALSE f F 0") ||
                   (b->config.protects_critical && is_critical(pod))
               ? TRAIT_PROTECTED
               : 0;
}

static uint8_t yunikorn_traits(const struct batch_state *b, const struct pod *pod)
{
    if (volcano_traits(b, pod) || pod->is_mirror || pod->object.owner_kind == KIND_DAEMON_SET)
        return TRAIT_PROTECTED;
    const struct object *class =
        store_get(&b->kube->store, KIND_PRIORITY_CLASS, pod->spec->priority_class);
    return class && text_is(kube_label(class->annotations, YUNIKORN_PREEMPTION), "false")
               ? TRAIT_EVICT_LAST
               : 0;
}

static uint8_t kubernetes_traits(const struct batch_state *b, const struct pod *pod)
{
    return pod->batch.role ? volcano_traits(b, pod) : 0;
}

static void kubernetes_config_read(struct reader *r, const struct doc *doc,
                                   struct batch_config *out)
{
    (void)out;
    scheduler_config_read(r, doc);
}

/* Volcano's Queues and PodGroups also apply without its configuration. */
const struct batch_dialect kubernetes_dialect = {.name = "kubernetes",
                                                 .read_config = kubernetes_config_read,
                                                 .define_queues = volcano_define_queues,
                                                 .traits_of = kubernetes_traits,
                                                 .counts_finished_pods = true};

const struct batch_dialect volcano_dialect = {.name = "volcano",
                                              .read_config = volcano_config_read,
                                              .define_queues = volcano_define_queues,
                                              .traits_of = volcano_traits,
                                              .counts_finished_pods = true};

/* YuniKorn enforces a gang only when it starts. */
const struct batch_dialect yunikorn_dialect = {.name = "yunikorn",
                                               .read_config = yunikorn_config_read,
                                               .define_queues = yunikorn_define_queues,
                                               .traits_of = yunikorn_traits};
