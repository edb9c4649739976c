/* Implements switchover.h. It follows setPrimaryOnSchedulableNode in CloudNativePG's
 * internal/controller/replicas.go, which waits until all instances are ready, and then needs a
 * replica on a node that is not cordoned. The drain moves any replica that is in its way. */
#include "kube/whatif/switchover.h"

#include "kube/controllers/expand.h"
#include "kube/translate/build.h"

struct database {
    struct pod *primary;
    int64_t ready;
    bool has_unready, has_candidate;
};

/* Returns the rule whose role label the PDB selects by, or NULL, and sets `*role` to that test. */
static const struct switchover_rule *
rule_of_budget(const struct kube *kube, const struct disruption_budget *budget, size_t *role)
{
    for (const struct switchover_rule *rule = kube->input.switchovers; rule; rule = rule->next)
        for (*role = 0; *role < list_count(budget->pods); ++*role)
            if (budget->pods[*role]->key == rule->role_label)
                return rule;
    return NULL;
}

bool switchover_is_primary_budget(const struct kube *kube, const struct disruption_budget *budget)
{
    size_t role;
    const struct switchover_rule *rule = rule_of_budget(kube, budget, &role);
    return rule && text_ends(budget->object.key, rule->budget_suffix);
}

label_list switchover_labels_as(struct kube *kube, label_list labels, bool is_primary)
{
    const struct switchover_rule *rule = switchover_rule_of(kube, labels);
    return rule ? labels_with_value(kube, labels, rule->role_label,
                                    is_primary ? rule->primary : rule->replica)
                : labels;
}

bool switchover_is_replica_budget(struct kube *kube, const struct disruption_budget *budget)
{
    size_t role;
    const struct switchover_rule *rule = rule_of_budget(kube, budget, &role);
    return rule &&
           !selector_matches(list_of_one(kube->atoms, budget->pods[role]),
                             labels_with_value(kube, NULL, rule->role_label, rule->primary));
}

static void count_instance(struct kube *kube, const struct switchover_rule *rule,
                           struct database *database, struct pod *pod, node_id node)
{
    if (node == NO_NODE || pod->unready || pod->is_phase_pending) {
        database->has_unready = true;
        return;
    }
    database->ready++;
    if (labels_value(pod->labels, rule->role_label) == rule->primary)
        database->primary = pod;
    else if (!labels_value(kube->cluster->nodes[node].def->labels, kube->names.cordon))
        database->has_candidate = true;
}

/* Returns whether the input has the Cluster, and it asks for instances that do not exist. */
static bool lacks_instances(struct kube *kube, const struct database *database)
{
    const struct object *pod = &database->primary->object;
    const char *owner = pod->owner_type ? kube_other_key(kube, pod->owner_type, pod->owner) : NULL;
    const struct map_slot *wanted =
        owner ? map_find(&kube->input.owner_scales, MAP_KEY(owner)) : NULL;
    return wanted && wanted->number > database->ready;
}

void switchover_list_primaries(struct kube *kube, struct pod_list *out)
{
    struct map by_key = {0};
    EACH_IN (id, &kube->cluster->tasks) {
        const struct task *task = &kube->cluster->tasks.at[id];
        struct pod *pod = task->group && !task->removed && !task->terminating
                              ? kube_pod_of_task(kube, (task_id)id)
                              : NULL;
        const struct switchover_rule *rule = pod ? switchover_rule_of(kube, pod->labels) : NULL;
        const char *name = rule ? labels_value(pod->labels, rule->cluster_label) : NULL;
        if (!name)
            continue;
        struct map_slot *slot = must_slot(&by_key, kube_key(kube, pod->object.namespace, name));
        slot->pointer = slot->pointer ? slot->pointer : must_new(struct database);
        count_instance(kube, rule, slot->pointer, pod, task->node);
    }
    struct database *database;
    for (size_t cursor = 0; (database = map_next_pointer(&by_key, &cursor));) {
        if (database->primary && database->has_candidate && !database->has_unready &&
            !lacks_instances(kube, database))
            must_push(out, database->primary);
        free(database);
    }
    map_free(&by_key);
}
