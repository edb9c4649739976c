/* The twin's copy of the cluster, and counting in it. */
#include "eval/reference/naive.h"

struct naive naive_create(const struct cluster *cluster, task_id task)
{
    struct naive naive = {cluster, task, must_array(cluster->tasks.count, node_id),
                          must_array(cluster_span(cluster), struct task_ids)};
    for (task_id id = 0; id < cluster->tasks.count; id++) {
        naive.node_of[id] = task_at(cluster, id)->node;
        if (naive.node_of[id] != NO_NODE)
            must_push(&naive.on_node[naive.node_of[id]], id);
    }
    return naive;
}

static void forget(struct naive *naive)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&naive->counts, &cursor));) {
        map_free(&((struct naive_counts *)slot->pointer)->by_value);
        free(slot->pointer);
    }
    map_free(&naive->counts);
    vec_free(&naive->terms);
    naive->has_terms = false;
}

void naive_free(struct naive *naive)
{
    forget(naive);
    for (node_id node = 0; node < cluster_span(naive->cluster); node++)
        vec_free(&naive->on_node[node]);
    free(naive->on_node);
    free(naive->node_of);
}

void naive_move(struct naive *naive, task_id task, node_id to)
{
    forget(naive);
    if (naive->node_of[task] != NO_NODE) {
        struct task_ids *list = &naive->on_node[naive->node_of[task]];
        EACH_IN (i, list)
            if (list->at[i] == task)
                list->at[i] = list->at[--list->count];
    }
    naive->node_of[task] = to;
    if (to != NO_NODE)
        must_push(&naive->on_node[to], task);
}

label_list naive_labels(const struct naive *naive, node_id node)
{
    return naive->cluster->nodes[node].def->labels;
}

int64_t naive_used(const struct naive *naive, node_id node, int64_t resource)
{
    int64_t used = 0;
    EACH_IN (i, &naive->on_node[node]) {
        const struct spec *spec = task_spec(naive->cluster, naive->on_node[node].at[i]);
        used += amounts_value(spec->requests, resource) + amounts_value(spec->charges, resource);
        LIST(struct grant) grants = task_at(naive->cluster, naive->on_node[node].at[i])->grants;
        EACH (j, grants)
            used += amounts_value(grants[j]->charges, resource);
    }
    return used;
}

static const void *value_at(const struct naive *naive, const char *key, node_id node)
{
    return key ? labels_value(naive_labels(naive, node), key) : naive;
}

static void count_node(const struct naive *naive, struct naive_question question, node_id node,
                       struct naive_counts *counts)
{
    const void *value = value_at(naive, question.key, node);
    EACH (i, question.scope)
        if (!matcher_matches(question.scope[i], naive_labels(naive, node)))
            return;
    if (!value)
        return;
    struct map_slot *slot = must_slot(&counts->by_value, value);
    EACH_IN (i, &naive->on_node[node]) {
        const struct group *group = task_at(naive->cluster, naive->on_node[node].at[i])->group;
        bool counted = question.term ? list_has(group->spec->terms, question.term)
                                     : selector_matches(question.tasks, group->labels);
        slot->number += counted;
        counts->total += counted;
    }
}

const struct naive_counts *naive_count(struct naive *naive, struct naive_question question)
{
    struct naive_counts *counts = map_get(&naive->counts, question.name);
    if (counts)
        return counts;
    counts = must_array(1, struct naive_counts);
    must_slot(&naive->counts, question.name)->pointer = counts;
    for (node_id node = 0; node < cluster_span(naive->cluster); node++)
        if (naive->cluster->nodes[node].def)
            count_node(naive, question, node, counts);
    counts->least = INT64_MAX;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&counts->by_value, &cursor));)
        counts->least = slot->number < counts->least ? slot->number : counts->least;
    return counts;
}

int64_t naive_count_at(struct naive *naive, struct naive_question question, node_id node)
{
    const struct map_slot *slot = map_find(&naive_count(naive, question)->by_value,
                                           MAP_KEY(value_at(naive, question.key, node)));
    return slot ? slot->number : 0;
}

const struct naive_terms *naive_terms_about(struct naive *naive)
{
    label_list labels = task_at(naive->cluster, naive->task)->group->labels;
    for (task_id id = 0; !naive->has_terms && id < naive->cluster->tasks.count; id++) {
        LIST(struct term) terms =
            naive->node_of[id] == NO_NODE ? NULL : task_spec(naive->cluster, id)->terms;
        EACH (i, terms) {
            bool known = false;
            EACH_IN (j, &naive->terms)
                known |= naive->terms.at[j] == terms[i];
            if (!known && selector_matches(terms[i]->selector, labels))
                must_push(&naive->terms, terms[i]);
        }
    }
    naive->has_terms = true;
    return &naive->terms;
}

node_id naive_find_overfilled(const struct cluster *cluster)
{
    struct naive naive = naive_create(cluster, NO_TASK);
    node_id found = NO_NODE;
    for (node_id node = 0; found == NO_NODE && node < cluster_span(cluster); node++) {
        uint64_t judged[MAX_RESOURCES / 64] = {0};
        EACH_IN (t, &naive.on_node[node]) {
            const struct amount *requests = task_spec(cluster, naive.on_node[node].at[t])->requests;
            EACH_VALUE (i, requests) {
                int64_t resource = requests[i].resource;
                if (!bits_has(judged, (size_t)resource) &&
                    naive_used(&naive, node, resource) >
                        amounts_value(cluster->nodes[node].def->capacity, resource))
                    found = node;
                bits_add(judged, (size_t)resource);
            }
        }
    }
    naive_free(&naive);
    return found;
}
