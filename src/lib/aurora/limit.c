/* The plugin for limit constraints, which limit a job's tasks for each value of an attribute. The
 * engine's counters use only a node's first value of a label. So if some host has several values of
 * the attribute, the tasks are counted here instead. */
#include "lib/aurora/state.h"

#include <string.h>

/* The number of a job's tasks for each value of one attribute. */
struct value_counts {
    const struct cluster *cluster;
    const struct counter *all; /* counts all the job's tasks; a change in it forces a recount */
    selector job;
    const char *attribute;
    uint64_t as_of;
    size_t count;
    const void **values; /* sorted by address */
    int64_t *tasks;
};

static int by_address(const void *a, const void *b)
{
    return ORDER(MAP_KEY(*(const void *const *)a), MAP_KEY(*(const void *const *)b));
}

/* Returns the count for the label's value, or NULL if the label is another attribute. */
static int64_t *tasks_with(const struct value_counts *counts, const struct label *label)
{
    const void **found = label->key == counts->attribute
                             ? bsearch(&label->value, counts->values, counts->count,
                                       sizeof *counts->values, by_address)
                             : NULL;
    return found ? &counts->tasks[found - counts->values] : NULL;
}

static void count_group(const struct replica_group *group, void *context)
{
    const struct value_counts *counts = context;
    for (task_id id = group->first_bound; id != NO_TASK;
         id = task_at(counts->cluster, id)->in_group.next) {
        label_list labels = counts->cluster->nodes[task_at(counts->cluster, id)->node].def->labels;
        EACH (i, labels) {
            int64_t *tasks = tasks_with(counts, labels[i]);
            if (tasks)
                ++*tasks;
        }
    }
}

static uint64_t filter_by_any_value(const struct filter *filter, const struct node_block *block,
                                    uint64_t live)
{
    struct value_counts *counts = (struct value_counts *)filter->state;
    if (counts->as_of != counts->all->changes) {
        counts->as_of = counts->all->changes;
        memset(counts->tasks, 0, counts->count * sizeof *counts->tasks);
        replica_groups_visit(&block->cluster->groups, counts->job, count_group, counts);
    }
    EACH_BIT (lane, live) {
        label_list labels = block->cluster->nodes[block_node(block, lane)].def->labels;
        EACH (i, labels) {
            const int64_t *tasks = tasks_with(counts, labels[i]);
            live &= tasks && *tasks >= filter->amount ? ~BIT(lane) : UINT64_MAX;
        }
    }
    return live;
}

/* Writes every host's values of the attribute to `out`, unless that is NULL, and returns how many
 * there are. */
static size_t list_values(const struct cluster *cluster, const char *attribute, const void **out)
{
    size_t count = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        label_list labels = cluster->nodes[node].def ? cluster->nodes[node].def->labels : NULL;
        EACH (i, labels) {
            if (labels[i]->key == attribute && out)
                out[count] = labels[i]->value;
            count += labels[i]->key == attribute;
        }
    }
    return count;
}

static void limit_many_values(struct preparation *p, selector job, const struct aurora_limit *limit)
{
    size_t count = list_values(p->cluster, limit->attribute, NULL);
    struct value_counts made = {p->cluster,
                                prepare_counter(p, (struct counter_def){job}),
                                job,
                                limit->attribute,
                                0,
                                count,
                                prepare_array(p, count + 1, sizeof *made.values),
                                prepare_array(p, count + 1, sizeof *made.tasks)};
    struct value_counts *counts = prepare_array(p, 1, sizeof *counts);
    if (!counts || !made.values)
        return;
    list_values(p->cluster, limit->attribute, made.values);
    qsort(made.values, count, sizeof *made.values, by_address);
    *counts = made;
    reads_everything(p);
    reads_node_definitions(p);
    add_filter(p, (struct filter){filter_by_any_value, counts, STOW_AURORA_VETO_LIMIT,
                                  limit->attribute, limit->max_tasks, .relative = true});
}

static void prepare(struct preparation *p)
{
    struct atoms *atoms = &p->cluster->atoms;
    const struct aurora_config *config = p->clause;
    EACH (i, config->limits) {
        const struct aurora_limit *limit = config->limits[i];
        selector job = list_of_one(atoms, require_value(atoms, p->config->settings, config->job));
        add_set_filter(
            p,
            prepare_nodes(
                p, matcher_of(atoms, require_test(atoms, limit->attribute, TEST_ANY, NULL, NULL))),
            (struct filter){.reason = STOW_AURORA_VETO_CONSTRAINT, .subject = limit->attribute});
        const struct topology *topology =
            prepare_checked(p, topology_get(p->cluster, limit->attribute));
        if (topology && topology->has_many_values)
            limit_many_values(p, job, limit);
        else
            add_domain_limit_filter(p,
                                    &(struct domain_limit){job, limit->attribute, limit->max_tasks,
                                                           STOW_AURORA_VETO_LIMIT});
    }
}

const struct plugin aurora_limit_plugin = {prepare};
