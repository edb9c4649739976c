/* Keeps the reference implementation's copy of where each task is, and counts tasks in it. */
#include "eval/reference/reference.h"

struct reference reference_create(const struct cluster *cluster, task_id task)
{
    struct reference reference = {cluster, task, must_array(cluster->tasks.count, node_id),
                                  must_array(cluster_slot_count(cluster), struct task_ids)};
    for (task_id id = 0; id < cluster->tasks.count; id++) {
        reference.node_of[id] = task_at(cluster, id)->node;
        if (reference.node_of[id] != NO_NODE)
            must_push(&reference.on_node[reference.node_of[id]], id);
    }
    return reference;
}

static void clear_cached_results(struct reference *reference)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&reference->counts, &cursor));) {
        map_free(&((struct reference_counts *)slot->pointer)->by_value);
        free(slot->pointer);
    }
    map_free(&reference->counts);
    vec_free(&reference->terms);
    reference->has_terms = false;
}

void reference_free(struct reference *reference)
{
    clear_cached_results(reference);
    for (node_id node = 0; node < cluster_slot_count(reference->cluster); node++)
        vec_free(&reference->on_node[node]);
    free(reference->on_node);
    free(reference->node_of);
}

void reference_move(struct reference *reference, task_id task, node_id to)
{
    clear_cached_results(reference);
    if (reference->node_of[task] != NO_NODE) {
        struct task_ids *list = &reference->on_node[reference->node_of[task]];
        EACH_IN (i, list)
            if (list->at[i] == task)
                list->at[i] = list->at[--list->count];
    }
    reference->node_of[task] = to;
    if (to != NO_NODE)
        must_push(&reference->on_node[to], task);
}

label_list reference_labels(const struct reference *reference, node_id node)
{
    return reference->cluster->nodes[node].def->labels;
}

int64_t reference_used(const struct reference *reference, node_id node, int64_t resource)
{
    int64_t used = 0;
    EACH_IN (i, &reference->on_node[node]) {
        const struct spec *spec = task_spec(reference->cluster, reference->on_node[node].at[i]);
        used += amounts_value(spec->requests, resource) + amounts_value(spec->charges, resource);
        LIST(struct grant) grants = task_grants(reference->cluster, reference->on_node[node].at[i]);
        EACH (j, grants)
            used += amounts_value(grants[j]->charges, resource);
    }
    return used;
}

/* Returns the node's value of the label. With a NULL key, all nodes have one arbitrary value. */
static const void *value_at(const struct reference *reference, const char *key, node_id node)
{
    return key ? labels_value(reference_labels(reference, node), key) : reference;
}

static void count_node(const struct reference *reference, struct reference_count_query query,
                       node_id node, struct reference_counts *counts)
{
    const void *value = value_at(reference, query.key, node);
    EACH (i, query.scope)
        if (!matcher_matches(query.scope[i], reference_labels(reference, node)))
            return;
    if (!value)
        return;
    struct map_slot *slot = must_slot(&counts->by_value, value);
    EACH_IN (i, &reference->on_node[node]) {
        const struct replica_group *group =
            task_at(reference->cluster, reference->on_node[node].at[i])->group;
        bool counted = query.term ? list_has(group->spec->terms, query.term)
                                  : selector_matches(query.tasks, group->labels);
        slot->number += counted;
        counts->total += counted;
    }
}

const struct reference_counts *reference_count(struct reference *reference,
                                               struct reference_count_query query)
{
    struct reference_counts *counts = map_get(&reference->counts, query.cache_key);
    if (counts)
        return counts;
    counts = must_array(1, struct reference_counts);
    must_slot(&reference->counts, query.cache_key)->pointer = counts;
    for (node_id node = 0; node < cluster_slot_count(reference->cluster); node++)
        if (reference->cluster->nodes[node].def)
            count_node(reference, query, node, counts);
    counts->least = INT64_MAX;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&counts->by_value, &cursor));)
        counts->least = slot->number < counts->least ? slot->number : counts->least;
    return counts;
}

int64_t reference_count_at(struct reference *reference, struct reference_count_query query,
                           node_id node)
{
    const struct map_slot *slot = map_find(&reference_count(reference, query)->by_value,
                                           MAP_KEY(value_at(reference, query.key, node)));
    return slot ? slot->number : 0;
}

const struct reference_terms *reference_matching_terms(struct reference *reference)
{
    label_list labels = task_at(reference->cluster, reference->task)->group->labels;
    for (task_id id = 0; !reference->has_terms && id < reference->cluster->tasks.count; id++) {
        LIST(struct affinity_term) terms =
            reference->node_of[id] == NO_NODE ? NULL : task_spec(reference->cluster, id)->terms;
        EACH (i, terms) {
            bool known = false;
            EACH_IN (j, &reference->terms)
                known |= reference->terms.at[j] == terms[i];
            if (!known && selector_matches(terms[i]->selector, labels))
                must_push(&reference->terms, terms[i]);
        }
    }
    reference->has_terms = true;
    return &reference->terms;
}

node_id reference_find_overfilled(const struct cluster *cluster)
{
    struct reference reference = reference_create(cluster, NO_TASK);
    node_id found = NO_NODE;
    for (node_id node = 0; found == NO_NODE && node < cluster_slot_count(cluster); node++) {
        uint64_t checked[MAX_RESOURCES / 64] = {0};
        EACH_IN (t, &reference.on_node[node]) {
            const struct amount *requests =
                task_spec(cluster, reference.on_node[node].at[t])->requests;
            EACH_AMOUNT (i, requests) {
                int64_t resource = requests[i].resource;
                if (!bits_has(checked, (size_t)resource) &&
                    reference_used(&reference, node, resource) >
                        amounts_value(cluster->nodes[node].def->capacity, resource))
                    found = node;
                bits_add(checked, (size_t)resource);
            }
        }
    }
    reference_free(&reference);
    return found;
}
