/* Converts the report of `why` to the view that the command prints for every frontend. */
#include "kube/whatif/why.h"

#include "kube/translate/device_shortage.h"

#include <math.h>

static const char *describe_current_state(struct kube *kube, const struct pod *pod)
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

static void add_shortages(struct kube *kube, const struct why_report *report, struct why_view *out)
{
    struct device_holders holders = device_holders_find(kube);
    struct task_class *class;
    must_succeed(task_class_of(kube->cluster, report->pod->engine.task, &class));
    for (size_t i = out->feasible; i < report->nodes.count; i++)
        out->nodes.at[i].devices =
            device_shortage_on(kube, report->pod, class, report->nodes.at[i].node, &holders);
    device_holders_free(&holders);
}

void why_report_view(struct kube *kube, const struct why_report *report, struct why_view *out)
{
    *out = (struct why_view){report->pod->object.key,
                             report->verdict,
                             report->refusal,
                             report->job,
                             report->queue,
                             report->blocker,
                             report->follows_a_run
                                 ? atom_text(kube->atoms, "It comes after the replicas that fit.")
                                 : describe_current_state(kube, report->pod),
                             .feasible = report->card.node_count,
                             .preempts_on = kube_node_name(kube, report->preemption.node)};
    size_t begin = list_begin(kube->atoms), count = out->feasible ? report->class->score_count : 0;
    for (size_t i = 0; i < count; i++)
        list_add(kube->atoms, report->class->scores[i].config->name);
    out->score_names = list_end(kube->atoms, begin);
    EACH_IN (i, &report->preemption.victims)
        list_add(kube->atoms, task_at(kube->cluster, report->preemption.victims.at[i])->name);
    out->victims = list_end(kube->atoms, begin);
    EACH_IN (i, &report->nodes) {
        const struct why_node *node = &report->nodes.at[i];
        double *scores =
            node->reasons ? NULL : must(arena_array(&out->arena, count + 1, sizeof *scores));
        for (size_t s = 0; scores && s < count; s++)
            scores[s] = report->card.applies[s] ? why_report_score(report, node, s) : NAN;
        must_push(&out->nodes, (struct node_row){kube_node_name(kube, node->node), node->reasons,
                                                 NULL, scores, node->total});
    }
    if (out->feasible < out->nodes.count &&
        spec_clause(report->pod->engine.translation->spec, CLAUSE_DEVICES))
        add_shortages(kube, report, out);
}
