/* Implements barriers.h. The rollouts of one custom object are next to each other. */
#include "kube/whatif/barriers.h"

#include "kube/objects/pod_set.h"
#include "kube/translate/build.h"
#include "kube/translate/storage.h"
#include "whatif/questions/simulation.h"

/* The rollouts of one custom object. */
struct group {
    struct rollout *at;
    size_t count;
};

static const struct pod_set *set_of(const struct rollout *rollout)
{
    return pod_set_of(rollout->change->object);
}

static bool has_next_step(const struct rollout *rollout)
{
    return rollout->change->pace == IN_STEPS && rollout->step < set_of(rollout)->step_count;
}

static bool is_used_later(struct group group, const char *claim)
{
    EACH_OF (const struct rollout, rollout, group.at, group.count) {
        LIST(struct pod_volume) volumes =
            ((const struct workload *)rollout->change->object)->spec->volumes;
        EACH (i, rollout_awaits_stage(rollout) ? volumes : NULL)
            if (volumes[i]->claim == claim)
                return true;
    }
    return false;
}

bool barriers_volume_ties_pods(struct kube *kube, const struct claim *claim, node_id chosen)
{
    const struct storage_class *class = claim ? storage_class_of(kube, claim) : NULL;
    if (!class || claim->volume || !class->waits_for_consumer)
        return false;
    enum volume_scope scope = storage_scope_of(kube, class);
    const char *key = scope == VOLUME_SCOPE_NODE ? kube->names.name : kube->names.zone;
    const void *place = labels_value(kube->cluster->nodes[chosen].def->labels, key);
    EACH_NODE (node, kube->cluster)
        if (labels_value(kube->cluster->nodes[node].def->labels, key) != place)
            return scope != VOLUME_SCOPE_CLUSTER;
    return false;
}

/* The scheduler puts a new volume wherever its first pod goes, with no thought for later stages. */
static void note_shared_claims(struct kube *kube, struct group group, const struct pod *pod)
{
    EACH (i, pod->spec->volumes) {
        const char *name = pod->spec->volumes[i]->claim;
        if (name && is_used_later(group, name) &&
            barriers_volume_ties_pods(kube, pod_volume_claim(kube, pod, i), pod_node_id(kube, pod)))
            kube_doubt(kube, ASSUME_VOLUMES, kube_describe(kube, pod->origin.source),
                       atom_format(kube->atoms,
                                   "shares the claim %s between its stages, and the first may put "
                                   "the volume where the later ones do not fit",
                                   name));
    }
}

static void end_stage(struct run_state *state, struct group group)
{
    EACH_OF (struct rollout, rollout, group.at, group.count) {
        if (set_of(rollout)->last_stage != rollout->stage)
            continue;
        if (rollout->created)
            note_shared_claims(state->kube, group, rollout->change->new_pods.at[0]);
        rollout_end_pods(state, rollout);
    }
    EACH_OF (struct rollout, rollout, group.at, group.count)
        rollout->stage++;
}

static bool pass(struct run_state *state, struct group group)
{
    bool has_step = false, has_stage = false, is_ready = true;
    const struct pod *awaited = NULL;
    EACH_OF (struct rollout, rollout, group.at, group.count) {
        has_step |= has_next_step(rollout);
        has_stage |= rollout_awaits_stage(rollout);
    }
    EACH_OF (struct rollout, rollout, group.at, has_step || has_stage ? group.count : 0) {
        if (has_step ? !has_next_step(rollout) : rollout_awaits_stage(rollout))
            continue;
        awaited = awaited ? awaited : rollout_first_unready(state, rollout);
        is_ready &= !awaited && !rollout->refusal;
    }
    EACH_OF (struct rollout, rollout, group.at, group.count)
        rollout->awaited = has_next_step(rollout) || rollout_awaits_stage(rollout) ? awaited : NULL;
    if (!is_ready)
        return false;
    EACH_OF (struct rollout, rollout, group.at, group.count)
        if (has_next_step(rollout))
            rollout_end_step(state, rollout);
    if (has_stage && !has_step)
        end_stage(state, group);
    return has_step || has_stage;
}

bool barriers_pass(struct run_state *state, struct rollout *rollouts, size_t count)
{
    bool moved = false;
    for (size_t first = 0, end; first < count; first = end) {
        const struct object *object = rollouts[first].change->object;
        for (end = first + 1;
             end < count && have_same_operator_owner(object, rollouts[end].change->object);)
            end++;
        if (object->is_pod_set)
            moved |= pass(state, (struct group){rollouts + first, end - first});
    }
    return moved;
}
