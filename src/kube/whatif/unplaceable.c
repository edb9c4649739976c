/* Judges the remembered pods anew in each run, since a search adds nodes and changes pods. */
#include "kube/whatif/unplaceable.h"

#include "kube/translate/build.h"

/* Returns whether the failure of a submitted pod leaves no trace. In a queue it counts as demand,
 * and it may block other pods or reserve a node. */
static bool fails_without_effect(const struct kube *kube, const struct pod *pod)
{
    const struct queue_tree *tree = &kube->queue_tree;
    return !tree->job_count && !tree->policy.shortest_job_first &&
           !scheduling_cycle_is_needed(tree, pod->engine.translation->spec);
}

/* A nominated pod holds room, where a pod's volumes allow it to go depends on other pods, and a
 * rollout may wait for a pod or stop it. */
static bool is_independent(const struct unplaceable_pods *pods, const struct pod *pod)
{
    return !pod->nominated_node && !pod->spec->volumes &&
           !map_find(&pods->in_rollouts, MAP_KEY(pod));
}

static bool is_remembered(const struct unplaceable_pods *pods, size_t index, const struct pod *pod)
{
    return index < pods->remembered.count && pods->remembered.at[index].pod == pod &&
           pods->remembered.at[index].spec == pod->spec;
}

void unplaceable_note_change(struct unplaceable_pods *pods, const struct workload_change *change)
{
    const struct pod_list *lists[] = {&change->kept, &change->surplus, &change->old_pods};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        EACH_IN (i, lists[list])
            if (lists[list]->at[i] && !lists[list]->at[i]->node)
                must_slot(&pods->in_rollouts, lists[list]->at[i]);
}

void unplaceable_remember(struct unplaceable_pods *pods, struct kube *kube)
{
    const struct pod_list *pending = &kube->build->pending;
    while (pods->remembered.count < pending->count)
        must_push(&pods->remembered, (struct remembered_needs){0});
    for (size_t i = 0; kube->cluster->node_count && i < pending->count; i++) {
        const struct pod *pod = pending->at[i];
        if (pod->engine.task != NO_TASK && !is_remembered(pods, i, pod) &&
            pod_node_id(kube, pod) == NO_NODE && !pod_is_gated(pod) && is_independent(pods, pod) &&
            fails_without_effect(kube, pod))
            pods->remembered.at[i] = (struct remembered_needs){
                pod, pod->spec, node_needs_of(kube->cluster, pod->engine.task)};
    }
}

stow_status unplaceable_submit_rest(const struct unplaceable_pods *pods, struct run_state *state)
{
    struct cluster *cluster = state->kube->cluster;
    const struct pod_list *pending = kube_pending_pods(state->kube);
    struct largest_nodes largest = {0};
    stow_status status = STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < pending->count; i++) {
        if (is_remembered(pods, i, pending->at[i]) &&
            fails_without_effect(state->kube, pending->at[i]) &&
            node_needs_cannot_be_met(cluster, pods->remembered.at[i].needs, &largest))
            cluster->arrivals++; /* reruns shuffle the other pods by their arrival numbers */
        else
            status = run_state_submit(state, pending->at[i]);
    }
    largest_nodes_clear(&largest);
    return status;
}

void unplaceable_free(struct unplaceable_pods *pods)
{
    vec_free(&pods->remembered);
    map_free(&pods->in_rollouts);
}
