/* Checks every host against each of Aurora's vetoes in turn, with no caching. */
#include "eval/reference/aurora.h"

#include "base/util/text.h"

struct query {
    const stow_aurora *aurora;
    const struct aurora_group *group;
    struct map siblings; /* label -> the job's tasks on hosts with it */
};

static const struct aurora_config *config_of(const stow_aurora *a, task_id id)
{
    return a->tasks.at[id].group->config;
}

static struct query make_query(const stow_aurora *a, task_id task)
{
    struct query q = {a, a->tasks.at[task].group};
    for (task_id id = 0; q.group->config->limits && id < a->cluster->tasks.count; id++) {
        node_id node = task_at(a->cluster, id)->node;
        label_list labels = node != NO_NODE && config_of(a, id)->job == q.group->config->job
                                ? a->cluster->nodes[node].def->labels
                                : NULL;
        EACH (i, labels)
            must_slot(&q.siblings, labels[i])->number++;
    }
    return q;
}

static bool is_vetoed(const struct query *q, node_id node, const int64_t *resources)
{
    const struct aurora_config *config = q->group->config;
    label_list labels = q->aurora->cluster->nodes[node].def->labels;
    bool is_dedicated = false;
    EACH (i, config->values)
        is_dedicated |= text_is(config->values[i]->key, "dedicated");
    if ((labels_value(labels, q->aurora->dedicated) && !is_dedicated) ||
        q->aurora->hosts.at[node].mode >= STOW_AURORA_MODE_DRAINING ||
        !selector_matches(config->values, labels))
        return true;
    EACH (l, config->limits) {
        if (!labels_value(labels, config->limits[l]->attribute))
            return true;
        EACH (i, labels) {
            const struct map_slot *count = map_find(&q->siblings, MAP_KEY(labels[i]));
            if (labels[i]->key == config->limits[l]->attribute &&
                (count ? count->number : 0) >= config->limits[l]->max_tasks)
                return true;
        }
    }
    for (size_t i = 0; i < DIMENSION_COUNT; i++)
        if (resources[i] < config->needs[i])
            return true;
    return false;
}

static bool comes_before(const stow_aurora *a, node_id one, node_id other)
{
    const struct aurora_host *x = &a->hosts.at[one], *y = &a->hosts.at[other];
    stow_aurora_order order = a->options.offer_order;
    size_t key =
        order == STOW_AURORA_BY_REVOCABLE_CPU ? DIMENSION_REVOCABLE_CPU : (size_t)order - 1;
    return x->mode != y->mode ? x->mode < y->mode
                              : order != STOW_AURORA_BY_HOST && x->offer[key] < y->offer[key];
}

node_id reference_first_fit(const stow_aurora *a, task_id task)
{
    struct query q = make_query(a, task);
    node_id best = NO_NODE;
    for (node_id node = 0; node < cluster_slot_count(a->cluster); node++) {
        const struct aurora_host *host = &a->hosts.at[node];
        if (bits_has(a->offered.at, node) &&
            (!host->reserved_for || host->reserved_for == q.group->serial) &&
            (best == NO_NODE || comes_before(a, node, best)) && !is_vetoed(&q, node, host->offer))
            best = node;
    }
    map_free(&q.siblings);
    return best;
}

static int largest_first(const void *left, const void *right)
{
    const int64_t *a = *(const int64_t *const *)left, *b = *(const int64_t *const *)right;
    size_t i = 0;
    while (i < DIMENSION_GPUS && a[i] == b[i])
        i++;
    return ORDER(b[i], a[i]);
}

static bool may_evict(const struct aurora_config *own, const struct aurora_config *other)
{
    bool is_preemptible = own->tier != STOW_AURORA_TIER_PREFERRED,
         other_is = other->tier != STOW_AURORA_TIER_PREFERRED;
    return (!is_preemptible && other_is) ||
           (is_preemptible == other_is && own->role == other->role &&
            own->priority > other->priority);
}

/* Returns how many tasks must be evicted from the host, or 0 if it has no slot. */
static size_t victims_needed(const struct query *q, node_id node)
{
    const stow_aurora *a = q->aurora;
    VEC(const int64_t *) sizes = {0};
    EACH_TASK_ON (id, a->cluster, node)
        if (!a->tasks.at[id].is_preempting && may_evict(q->group->config, config_of(a, id)))
            must_push(&sizes, config_of(a, id)->needs);
    vec_sort(&sizes, largest_first);
    int64_t resources[DIMENSION_COUNT] = {0};
    memcpy(resources, a->hosts.at[node].offer, DIMENSION_REVOCABLE_CPU * sizeof *resources);
    size_t needed = 0;
    for (size_t v = 0; !needed && v < sizes.count; v++) {
        for (size_t i = 0; i < DIMENSION_REVOCABLE_CPU; i++)
            resources[i] += sizes.at[v][i];
        needed = is_vetoed(q, node, resources) ? 0 : v + 1;
    }
    vec_free(&sizes);
    return needed;
}

node_id reference_first_slot(const stow_aurora *a, task_id task, const uint64_t *taken,
                             size_t *victims)
{
    struct query q = make_query(a, task);
    node_id node = 0;
    while (node < cluster_slot_count(a->cluster) &&
           !(a->cluster->nodes[node].def && !(taken && bits_has(taken, node)) &&
             !a->hosts.at[node].reserved_for && (*victims = victims_needed(&q, node))))
        node++;
    map_free(&q.siblings);
    return node < cluster_slot_count(a->cluster) ? node : NO_NODE;
}
