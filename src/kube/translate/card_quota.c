/* Follows HAMi's QuotaManager, which ignores a quota's scopes. Usage is added up from the grants
 * on each call, and only in a namespace that has such a quota. */
#include "kube/translate/card_quota.h"

#include "kube/translate/card_assignments.h"
#include "kube/translate/tasks.h"

#include <inttypes.h>

static bool has_hami_cards(const struct cluster *cluster, node_id node)
{
    LIST(struct device) cards = cluster->nodes[node].def ? cards_on(cluster, node) : NULL;
    return cards && card_of_device(cards[0])->system == CARDS_HAMI;
}

static void add_grant(struct card_totals *totals, const struct grant *grant)
{
    EACH (d, grant ? grant->devices->devices : NULL) {
        LIST(struct device_amount) amounts = grant->devices->devices[d]->consumed;
        EACH (i, amounts) {
            if (text_is(amounts[i]->name, CARD_MEMORY))
                totals->memory += (millis)amounts[i]->value * 1000;
            else if (text_is(amounts[i]->name, CARD_CORES))
                totals->cores += (millis)amounts[i]->value * 1000;
        }
    }
}

static struct card_totals usage_with(struct kube *kube, const struct pod *pod)
{
    struct cluster *cluster = kube->cluster;
    struct card_totals totals = {0};
    if (pod_node_id(kube, pod) == NO_NODE)
        totals = card_needs_least_totals(kube, pod->engine.translation->cards);
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        if (!has_hami_cards(cluster, node))
            continue;
        EACH_TASK_ON (task, cluster, node) {
            const struct pod *other = kube_pod_of_task(kube, task);
            if (other && other->object.namespace == pod->object.namespace)
                add_grant(&totals, card_grant_of(cluster, task));
        }
    }
    return totals;
}

/* Returns whether the pod may go to GPUs that HAMi does not manage, and so does not count. */
static bool may_use_plain_gpus(struct kube *kube, const struct pod *pod)
{
    if (!pod->engine.translation->cards->is_plain || text_is(pod->spec->scheduler, HAMI_SCHEDULER))
        return false;
    struct cluster *cluster = kube->cluster;
    int64_t plain;
    must_succeed(cluster_resource(cluster, atom_private(kube->atoms, RESOURCE_PLAIN_GPUS), &plain));
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        if (cluster->nodes[node].def && amounts_value(cluster->nodes[node].def->capacity, plain))
            return true;
    return false;
}

const char *card_quota_exceeded(struct kube *kube, const struct pod *pod)
{
    const struct card_needs *needs = pod->engine.translation->cards;
    if (!needs || needs->system != CARDS_HAMI)
        return NULL;
    node_id node = pod_node_id(kube, pod);
    if (node != NO_NODE && !has_hami_cards(kube->cluster, node))
        return NULL;
    struct card_totals totals = {0};
    bool is_counted = false;
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA) {
        EACH (i, quota->object.namespace == pod->object.namespace ? quota->hard : NULL) {
            const struct quantity *limit = quota->hard[i];
            bool is_memory = text_is(limit->name, QUOTA_OF_HAMI_MEMORY);
            if (!is_memory && !text_is(limit->name, QUOTA_OF_HAMI_CORES))
                continue;
            if (!is_counted && node == NO_NODE && may_use_plain_gpus(kube, pod))
                return NULL;
            if (!is_counted)
                totals = usage_with(kube, pod);
            is_counted = true;
            if ((is_memory ? totals.memory : totals.cores) > quantity_millis(limit))
                return atom_format(kube->atoms, "the quota %s, which sets %s to %" PRId64,
                                   object_name(&quota->object), limit->name, limit->units);
        }
    }
    return NULL;
}
