/* A judgement, in the form that every dialect's is printed from. */
#include "kube/whatif/why.h"

#include <math.h>

static const char *standing_of(struct kube *kube, const struct pod *pod)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}};
    if (pod->node)
        return atom_format(kube->atoms, "It %s %s, and is judged as if it were pending.",
                           pod->is_phase_pending ? "is bound to" : "runs on", pod->node);
    int64_t seconds = pod->object.created ? kube->cluster->now - pod->object.created : 0;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (seconds >= 2 * units[i].seconds)
            return atom_format(kube->atoms, "It has waited %lld %s.",
                               (long long)(seconds / units[i].seconds), units[i].name);
    return NULL;
}

void why_report_view(struct kube *kube, const struct why_report *j, struct why_view *out)
{
    *out = (struct why_view){j->pod->object.key,
                             j->verdict,
                             j->refusal,
                             j->job,
                             j->queue,
                             j->blocker,
                             standing_of(kube, j->pod),
                             .feasible = j->card.node_count,
                             .preempts_on = kube_node_name(kube, j->preemption.node)};
    size_t begin = list_begin(kube->atoms), count = out->feasible ? j->class->score_count : 0;
    for (size_t i = 0; i < count; i++)
        list_add(kube->atoms, j->class->scores[i].config->name);
    out->score_names = list_end(kube->atoms, begin);
    EACH_IN (i, &j->preemption.victims)
        list_add(kube->atoms, task_at(kube->cluster, j->preemption.victims.at[i])->name);
    out->victims = list_end(kube->atoms, begin);
    EACH_IN (i, &j->nodes) {
        const struct why_node *node = &j->nodes.at[i];
        double *scores =
            node->reasons ? NULL : must(arena_array(&out->arena, count + 1, sizeof *scores));
        for (size_t s = 0; scores && s < count; s++)
            scores[s] = j->card.applies[s] ? why_report_score(j, node, s) : NAN;
        must_push(&out->nodes, (struct node_row){kube_node_name(kube, node->node), node->reasons,
                                                 NULL, scores, node->total});
    }
}
