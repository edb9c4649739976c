/* Implements card_doubts.h. */
#include "kube/whatif/card_doubts.h"

#include "kube/translate/card_assignments.h"
#include "kube/translate/card_quota.h"
#include "kube/translate/nodes.h"
#include "kube/translate/tasks.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"

struct device_doubt doubt_unless(struct kube *kube, enum assumption assumption, const char *reason)
{
    if (!reason)
        return (struct device_doubt){0};
    if (!notes_is_accepted(&kube->notes, assumption))
        return (struct device_doubt){atom_text(kube->atoms, reason), assumption};
    kube_assume(kube, notes_accepted_text(kube->atoms, assumption, "A pod", reason));
    return (struct device_doubt){0};
}

static bool is_predicted(const struct kube *kube, const struct pod *pod)
{
    return kube->translate->predicts_batch_schedulers && !text_is(pod->spec->scheduler, "stowplan");
}

/* Returns whether the node passes every filter, or with `but_devices` all but those for devices. */
static bool passes(struct cluster *cluster, task_id task, node_id node, bool but_devices)
{
    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (!(but_devices && f->reason == REASON_DEVICES) && filter_rejects_node(cluster, f, node))
            return false;
    return true;
}

/* HAMi and Volcano serve one container after another, and never take a choice back. */
static bool fits_one_by_one(struct kube *kube, const struct pod *pod, node_id node)
{
    struct cluster *cluster = kube->cluster;
    struct atoms *atoms = kube->atoms;
    const struct spec *spec = pod->engine.translation->spec;
    const struct device_claim *whole = spec_card_claim(spec);
    struct device_needs needs = *(const struct device_needs *)spec_clause(spec, CLAUSE_DEVICES);
    struct transaction trial = transaction_begin(cluster);
    must_succeed(task_unbind(cluster, pod->engine.task));
    bool fits = true;
    for (size_t i = 0; fits && i < list_count(whole->requests); i++) {
        needs.claims =
            list_of_one(atoms, ATOM(atoms, struct device_claim, NULL,
                                    list_of_one(atoms, whole->requests[i]), whole->constraints));
        struct spec_draft draft = {.profile = spec->profile};
        draft.clauses[CLAUSE_DEVICES] = ATOM_OF(atoms, struct device_needs, &needs);
        draft.clauses[CLAUSE_TOLERATIONS] = spec_clause(spec, CLAUSE_TOLERATIONS);
        task_id task;
        must_succeed(task_add(
            cluster, &(struct task_def){pod->object.key, spec_make(atoms, &draft)}, &task));
        fits = passes(cluster, task, node, false) && task_assign(cluster, task, node) == STOW_OK;
    }
    transaction_rollback(cluster, trial);
    return fits;
}

/* KAI starts a reservation pod for each card that it begins to share. */
static bool has_room_for_reservations(struct kube *kube, node_id node)
{
    int64_t pods;
    must_succeed(cluster_resource(kube->cluster, kube->names.pods, &pods));
    const struct resource *resource = kube->cluster->resources.at[pods];
    size_t begin = list_begin(kube->atoms);
    EACH_TASK_ON (task, kube->cluster, node) {
        const struct pod *pod = kube_pod_of_task(kube, task);
        const struct grant *grant = pod ? card_grant_of(kube->cluster, task) : NULL;
        if (grant && (pod->object.proposed || !pod->node) && pod_spec_has_kai_fraction(pod->spec))
            EACH (i, grant->devices->devices)
                list_add(kube->atoms, grant->devices->devices[i]->id);
    }
    return (int64_t)list_count(list_end_distinct(kube->atoms, begin)) <=
           resource->capacity[node] - resource->used[node];
}

static struct device_doubt doubt_yes(struct kube *kube, const struct pod *pod)
{
    const struct card_needs *needs = pod->engine.translation->cards;
    node_id node = pod_node_id(kube, pod);
    bool is_fraction = pod_spec_has_kai_fraction(pod->spec);
    if (is_fraction && node != NO_NODE && !has_room_for_reservations(kube, node))
        return (struct device_doubt){atom_format(
            kube->atoms, "goes to %s, which may have too many pods for KAI's reservation pods",
            kube_node_name(kube, node))};
    const char *quota = card_quota_exceeded(kube, pod);
    if (quota)
        return (struct device_doubt){atom_format(
            kube->atoms, "may stay pending, since the cards of its namespace would exceed %s",
            quota)};
    if (list_count(needs->requests) > 1 && node != NO_NODE && is_predicted(kube, pod) &&
        !fits_one_by_one(kube, pod, node))
        return doubt_unless(
            kube, ASSUME_STOWPLAN,
            "fits only if the cards of its containers are chosen together, which its "
            "scheduler does not do; stowplan run does");
    return (struct device_doubt){0};
}

static struct device_doubt doubt_node(struct kube *kube, const struct pod *pod, node_id node)
{
    const struct card_needs *needs = pod->engine.translation->cards;
    const struct node_cards *own =
        labels_value(kube->cluster->nodes[node].def->labels, kube->names.cards);
    LIST(struct device) cards = cards_on(kube->cluster, node);
    if ((own     ? own->system
         : cards ? CARDS_KAI
                 : NO_CARD_SYSTEM) != needs->system ||
        !passes(kube->cluster, pod->engine.task, node, true))
        return (struct device_doubt){0};
    const struct pod *unreadable = card_assignment_unreadable_on(kube, node);
    const char *cause =
        unreadable ? atom_format(kube->atoms, "the pod %s does not show which cards it uses",
                                 unreadable->object.key)
        : own && own->unknown ? own->unknown
        : needs->is_rounded_up && is_predicted(kube, pod)
            ? "HAMi may set less aside for its init containers than stowplan does"
            : NULL;
    return (struct device_doubt){cause ? atom_format(kube->atoms, "may fit the cards of %s, but %s",
                                                     kube_node_name(kube, node), cause)
                                       : NULL};
}

static struct device_doubt doubt_no(struct kube *kube, const struct pod *pod)
{
    struct device_doubt doubt = {0};
    for (node_id node = 0; !doubt.reason && node < cluster_slot_count(kube->cluster); node++)
        if (kube->cluster->nodes[node].def)
            doubt = doubt_node(kube, pod, node);
    return doubt;
}

struct device_doubt card_doubt_of(struct kube *kube, const struct pod *pod, bool fits)
{
    if (!spec_card_claim(pod->engine.translation->spec))
        return (struct device_doubt){0};
    return fits                          ? doubt_yes(kube, pod)
           : pod->engine.task == NO_TASK ? (struct device_doubt){0}
                                         : doubt_no(kube, pod);
}
