/* Score: prefers nodes with fewer PreferNoSchedule taints that the task does not tolerate. */
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"

struct subject {
    const char *key;
    LIST(struct toleration) tolerations;
};
ATOM_LAYOUT(struct subject, LINKS(key, tolerations));

static bool fill(struct cluster *cluster, const void *atom, int32_t *values)
{
    const struct subject *subject = atom;
    const struct topology *lists = topology_get(cluster, subject->key);
    int32_t *by_list = lists ? calloc(lists->domains.count, sizeof *by_list) : NULL;
    if (!by_list)
        return false;
    EACH_IN (d, &lists->domains) {
        LIST(struct taint) taints = lists->domains.at[d].value;
        EACH (i, taints)
            by_list[d] += taints[i]->soft && !taint_is_tolerated(taints[i], subject->tolerations);
    }
    for (node_id node = 0, end = cluster_slot_count(cluster); node < end; node++)
        values[node] = by_list[lists->domain_of[node]];
    free(by_list);
    return true;
}

static void prepare(struct preparation *p)
{
    const void *subject = ATOM(&p->cluster->atoms, struct subject, p->config->settings, p->clause);
    add_normalized_score(p, prepare_values(p, subject, fill), true);
}

const struct plugin taint_score_plugin = {prepare};
