/* Kubernetes's answers, as the views that the commands print. */
#include "ask/why.h"
#include "cli/top_queues.h"
#include "kube/lineage.h"

#include <math.h>

static const char *family_of(struct kube *kube, const struct pod *pod)
{
    enum kind kind;
    const char *owner = lineage_top_owner(kube, pod, &kind);
    return owner && !pod->is_mirror ? owner : pod->object.key;
}

static void view_answer(struct kube *kube, const struct answer *answer, struct plan_view *out)
{
    out->verdict = answer->verdict;
    EACH_IN (i, &answer->placed) {
        const struct pod *pod = answer->placed.at[i].pod;
        must_push(&out->placed, (struct task_row){pod->object.key,
                                                  world_node_name(kube, answer->placed.at[i].node),
                                                  family_of(kube, pod)});
    }
    EACH_IN (i, &answer->unplaced) {
        const struct unplaced *unplaced = &answer->unplaced.at[i];
        const struct pod *pod = unplaced->pod;
        must_push(&out->unplaced, (struct unplaced_row){pod->object.key, family_of(kube, pod),
                                                        unplaced->refusal, unplaced->counts,
                                                        pod->object.owner_kind == KIND_DAEMON_SET});
    }
    EACH_IN (i, &answer->evicted) {
        const struct evicted *evicted = &answer->evicted.at[i];
        const struct pod *pod = evicted->pod;
        const char *end = pod->object.terminating || pod->stopped ? "leaving anyway"
                          : pod->object.owner                     ? "fits nowhere"
                                                                  : "no controller";
        must_push(&out->evicted,
                  (struct evicted_row){pod->object.key, world_node_name(kube, evicted->from),
                                       evicted->preemptor->object.key,
                                       world_node_name(kube, evicted->moved_to),
                                       atom_text(kube->atoms, end), evicted->counts});
    }
    EACH_IN (i, &answer->stopped)
        must_push(&out->stopped, (struct task_row){answer->stopped.at[i]->object.key,
                                                   answer->stopped.at[i]->node});
    EACH_IN (i, &answer->stalled)
        must_push(&out->stalled, answer->stalled.at[i]);
}

static stow_status place(struct offline *offline, struct plan_view *out, stow_error *err)
{
    struct answer answer;
    stow_status status = ask_place(offline->kube, &answer, err);
    offline_stop_clock(offline);
    if (status == STOW_OK)
        view_answer(offline->kube, &answer, out);
    answer_free(&answer);
    return status;
}

static const char *standing_of(struct kube *kube, const struct pod *pod)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}};
    if (pod->node)
        return atom_format(kube->atoms, "It runs on %s, and is judged as if it were pending.",
                           pod->node);
    int64_t seconds = pod->object.created ? kube->cluster->now - pod->object.created : 0;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (seconds >= 2 * units[i].seconds)
            return atom_format(kube->atoms, "It has waited %lld %s.",
                               (long long)(seconds / units[i].seconds), units[i].name);
    return NULL;
}

static void view_judgement(struct kube *kube, const struct judgement *j, struct why_view *out)
{
    *out = (struct why_view){j->pod->object.key,
                             j->verdict,
                             j->refusal,
                             j->job,
                             j->queue,
                             j->blocker,
                             standing_of(kube, j->pod),
                             .feasible = j->card.node_count,
                             .preempts_on = world_node_name(kube, j->preemption.node)};
    size_t begin = list_begin(kube->atoms), count = out->feasible ? j->shape->score_count : 0;
    for (size_t i = 0; i < count; i++)
        list_add(kube->atoms, j->shape->scores[i].use->name);
    out->score_names = list_end(kube->atoms, begin);
    EACH_IN (i, &j->preemption.victims)
        list_add(kube->atoms, task_at(kube->cluster, j->preemption.victims.at[i])->name);
    out->victims = list_end(kube->atoms, begin);
    EACH_IN (i, &j->nodes) {
        const struct node_judgement *node = &j->nodes.at[i];
        double *scores =
            node->reasons ? NULL : must(arena_array(&out->arena, count + 1, sizeof *scores));
        for (size_t s = 0; scores && s < count; s++)
            scores[s] = j->card.applies[s] ? judgement_score(j, node, s) : NAN;
        must_push(&out->nodes, (struct node_row){world_node_name(kube, node->node), node->reasons,
                                                 NULL, scores, node->total});
    }
}

static stow_status why(struct offline *offline, struct why_view *out, stow_error *err)
{
    struct judgement judgement;
    stow_status status = ask_why(offline->kube, offline->options->arguments.at[0],
                                 offline->namespace, &judgement, err);
    offline_stop_clock(offline);
    if (status == STOW_OK)
        view_judgement(offline->kube, &judgement, out);
    judgement_free(&judgement);
    return status;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct resource *const *)a)->name,
                  (*(const struct resource *const *)b)->name);
}

/* A table leaves out the built-in resources that nothing asks for. */
static void choose_resources(const struct kube *kube, struct top_view *top, bool all)
{
    const char *const first[] = {kube->names.cpu, kube->names.memory, kube->names.pods};
    for (size_t i = 0; i < COUNT_OF(first); i++) {
        int64_t number;
        if (cluster_resource(kube->cluster, first[i], &number) == STOW_OK)
            must_push(&top->resources, top->cluster->resources.at[number]);
    }
    size_t fixed = top->resources.count;
    EACH_IN (i, &top->cluster->resources) {
        const struct resource *resource = top->cluster->resources.at[i];
        if (text_among(resource->name, "cpu memory") || !resource_is_tracked(resource->name))
            continue;
        if (resource->total_used ||
            ((all || strchr(resource->name, '/')) && resource->total_capacity))
            must_push(&top->resources, resource);
    }
    if (top->resources.count > fixed)
        qsort(top->resources.at + fixed, top->resources.count - fixed, sizeof(struct resource *),
              by_name);
}

static const char *node_name(const struct offline *offline, node_id node)
{
    return world_node_name(offline->kube, node);
}

static const void *node_label(const struct kube *kube, node_id node, const char *key)
{
    return labels_value(kube->cluster->nodes[node].def->labels, key);
}

static const char *taint_text(const struct kube *kube, const struct taint *taint)
{
    return atom_format(kube->atoms, "%s%s%s:%s", taint->key, *taint->value ? "=" : "", taint->value,
                       taint->effect);
}

static const char *node_state(const struct offline *offline, node_id node, bool in_full)
{
    const struct kube *kube = offline->kube;
    LIST(struct taint) taints = node_label(kube, node, kube->names.taints);
    struct text text = {0};
    if (node_label(kube, node, kube->names.cordon))
        text_add(&text, "cordoned");
    EACH (i, taints) {
        const char *slash = strrchr(taints[i]->key, '/');
        if (text.count && text_is(taints[i]->key, "node.kubernetes.io/unschedulable"))
            continue;
        text_separate(&text, ",");
        text_add(&text, "%s",
                 in_full ? taint_text(kube, taints[i])
                 : slash ? slash + 1
                         : taints[i]->key);
    }
    return text_finish(&text, kube->atoms);
}

static void write_node(const struct offline *offline, node_id node, json_writer *json)
{
    const struct kube *kube = offline->kube;
    LIST(struct taint) taints = node_label(kube, node, kube->names.taints);
    json_bool(json, "cordoned", node_label(kube, node, kube->names.cordon));
    json_open_list(json, "taints");
    EACH (i, taints)
        json_text(json, NULL, taint_text(kube, taints[i]));
    json_close_list(json);
}

static stow_status top(struct offline *offline, struct top_view *out, stow_error *err)
{
    struct kube *kube = offline->kube;
    *out = (struct top_view){kube->cluster,
                             .headings = "CPU\tMEMORY\tPODS",
                             .state_heading = "TAINTS",
                             .legend = "Requested/allocatable",
                             .pending = kube->pending.count,
                             node_name,
                             node_state,
                             amount_format,
                             write_node,
                             top_write_queues,
                             top_print_queues};
    if (kube->has_proposals) {
        struct answer answer;
        stow_status status = ask_place(kube, &answer, err);
        out->pending = answer.unplaced.count;
        answer_free(&answer);
        TRY(status);
    } else {
        TRY(ask_demand(kube, err));
    }
    share_refresh(&kube->share);
    if (!kube->cluster->node_count && !store_shows(&kube->store, KIND_NODE))
        kube_note_unknown(kube, atom_text(kube->atoms, "NodeList"),
                          atom_format(kube->atoms, "the dump holds no nodes; %s",
                                      kube_how_to_add(kube, KIND_NODE)));
    offline_stop_clock(offline);
    choose_resources(kube, out, offline->options->output != OUTPUT_TABLE);
    return STOW_OK;
}

const struct dialect kube_dialect = {"pod", "Gated or stuck already, and not counted:", place, why,
                                     top};
