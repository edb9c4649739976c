/* Score: prefers nodes with fewer PreferNoSchedule taints that the task does not tolerate. */
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"

struct subject {
    const char *key;
    LIST(struct toleration) tolerations;
};
ATOM_LAYOUT(struct subject, LINKS(key, tolerations));

static int32_t count_untolerated(const struct subject *subject, LIST(struct taint) taints)
{
    int32_t count = 0;
    EACH (i, taints)
        count += taints[i]->soft && !taint_is_tolerated(taints[i], subject->tolerations);
    return count;
}

static int32_t value_of(const void *atom, label_list labels)
{
    const struct subject *subject = atom;
    return count_untolerated(subject, labels_value(labels, subject->key));
}

static bool fill(struct cluster *cluster, const void *atom, int32_t *values)
{
    const struct subject *subject = atom;
    const struct topology *lists = topology_get(cluster, subject->key);
    int32_t *by_list = lists ? calloc(lists->domains.count, sizeof *by_list) : NULL;
    if (!by_list)
        return false;
    EACH_IN (d, &lists->domains)
        by_list[d] = count_untolerated(subject, lists->domains.at[d].value);
    for (node_id node = 0, end = cluster_slot_count(cluster); node < end; node++)
        values[node] = by_list[lists->domain_of[node]];
    free(by_list);
    return true;
}

static void prepare(struct preparation *p)
{
    static const struct values_source source = {fill, value_of};
    const void *subject = ATOM(&p->cluster->atoms, struct subject, p->config->settings, p->clause);
    add_normalized_score(p, prepare_values(p, subject, &source), true);
}

const struct plugin taint_score_plugin = {prepare};
