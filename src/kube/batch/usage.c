/* Turns measured load into the engine's amounts (see struct load_settings). A node counts its
 * newest sample until that expires, plus an estimate for each pod that is too new to show in the
 * sample. */
#include "kube/batch/batch_state.h"
#include "kube/objects/node_load.h"

#include <math.h>

static const char *resource_of(const struct kube *kube, size_t kind)
{
    return kind == LOAD_CPU ? kube->names.cpu : kube->names.memory;
}

/* Converts thousandths of a core or of a byte to the engine's units. */
static int64_t in_units(size_t kind, double thousandths)
{
    return (int64_t)fmin(kind == LOAD_CPU ? thousandths : thousandths / 1000, 0x1p50);
}

void usage_add_capacity(struct batch_state *b, const struct kube_node *node,
                        struct amount_list *capacity)
{
    const struct node_load *load = node_load_find(b->kube, node->object.key);
    for (size_t kind = 0; kind < LOAD_KINDS; kind++) {
        const struct load_metric *part = &b->config.load->metrics[kind];
        const struct load_sample *sample = load ? &load->of[kind] : NULL;
        double size = (double)quantity_millis(
            quantities_find(node->cpu_and_memory, resource_of(b->kube, kind)));
        must_push(capacity, (struct amount){part->estimate, in_units(kind, size)});
        if (!sample || !sample->taken ||
            b->kube->cluster->now - sample->taken > LOAD_LIFE_SECONDS ||
            (sample->is_amount && size <= 0))
            continue;
        double percent = sample->is_amount ? 100 * sample->value / size : sample->value;
        percent = fmin(fmax(percent, 0), 100);
        must_push(capacity,
                  (struct amount){part->measured, llround(percent * (double)LOAD_PERCENT) + 1});
    }
}

bool usage_is_unlisted(const struct batch_state *b)
{
    return b->config.filters_by_load && b->config.metrics->source != NO_LOAD_SOURCE &&
           !b->kube->loads->by_node.count;
}

void usage_note_gaps(struct batch_state *b)
{
    struct kube *kube = b->kube;
    size_t unmeasured = 0, stale = 0;
    if (!kube->loads->by_node.count) {
        if (!usage_is_unlisted(b)) /* otherwise each placed pod gets a doubt instead */
            ASSUME(kube, "the input has no measured load, so the usage "
                         "plugin passes every node and scores it 0");
        return;
    }
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const struct node_load *load = node_load_find(kube, node->object.key);
        unmeasured += !load;
        stale += load && kube->cluster->now - LOAD_LIFE_SECONDS >
                             wide_min(load->of[LOAD_CPU].taken, load->of[LOAD_MEMORY].taken);
    }
    if (unmeasured)
        ASSUME(kube,
               "no load sample matches %zu of the nodes, so the usage plugin lets them pass; "
               "for Prometheus, the name is taken from the label %s (prometheus.nodeLabel)",
               unmeasured, kube->loads->node_label);
    if (stale)
        ASSUME(kube,
               "the CPU or memory load of %zu of the nodes is missing or over "
               "five minutes old, so the usage plugin does not count it",
               stale);
}

bool usage_omits_pod(const struct batch_state *b, const struct pod *pod)
{
    const struct node_load *load = node_load_find(b->kube, pod->node);
    if (!pod->node || !pod->is_running)
        return true;
    return load && pod->started != INT64_MAX &&
           pod->started > load->of[LOAD_CPU].taken - b->config.metrics->interval;
}

const struct amount *usage_estimate(struct batch_state *b, const struct pod *pod)
{
    struct kube *kube = b->kube;
    const struct estimator *estimator = &b->config.estimator;
    quantities requests = pod_spec_total(kube->atoms, pod->spec, false, NULL);
    quantities limits = pod_spec_total(kube->atoms, pod->spec, true, NULL);
    bool is_best_effort = !quantity_millis(quantities_find(requests, kube->names.cpu)) &&
                          !quantity_millis(quantities_find(requests, kube->names.memory));
    struct amount charges[2 * LOAD_KINDS];
    for (size_t kind = 0; kind < LOAD_KINDS; kind++) {
        double request =
            (double)quantity_millis(quantities_find(requests, resource_of(kube, kind)));
        double limit = fmax(
            (double)quantity_millis(quantities_find(limits, resource_of(kube, kind))), request);
        double usual =
            request * estimator->request_ratio + (limit - request) * estimator->burst_ratio;
        if (is_best_effort) {
            usual = (double)estimator->best_effort[kind];
            limit = INFINITY;
        }
        const struct load_metric *part = &b->config.load->metrics[kind];
        charges[2 * kind] = (struct amount){part->estimate, in_units(kind, usual + 0.5)};
        charges[2 * kind + 1] = (struct amount){
            part->busy_estimate, in_units(kind, fmin(usual * estimator->risk_factor, limit) + 0.5)};
    }
    return amounts_make(kube->atoms, charges, COUNT_OF(charges));
}
