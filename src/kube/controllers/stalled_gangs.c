/* Implements stalled_gangs.h. */
#include "kube/controllers/stalled_gangs.h"

#include "kube/controllers/exclusive_topology.h"
#include "kube/objects/pod_group_name.h"

static const struct pod_group *group_of(struct kube *kube, const struct pod *pod)
{
    enum kind kind;
    const char *key = pod_group_key_of(kube, pod, &kind);
    return key ? store_get(&kube->store, kind, key) : NULL;
}

static void count_member(struct kube *kube, struct map *members, const struct pod *pod)
{
    const struct pod_group *group = pod_spec_follows_leader(pod->spec) ? NULL : group_of(kube, pod);
    if (group)
        must_slot(members, group)->number++;
}

/* Returns, for each PodGroup, how many members it has that wait for no leader. */
static struct map count_members(struct kube *kube, const struct workload_change_list *changes)
{
    struct map members = {0};
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        count_member(kube, &members, pod);
    EACH_OF (const struct workload_change, change, changes->at, changes->count)
        EACH_IN (i, &change->new_pods)
            count_member(kube, &members, change->new_pods.at[i]);
    return members;
}

void stalled_gangs_refuse(struct kube *kube, struct workload_change_list *changes)
{
    struct map members = {0};
    EACH_OF (struct workload_change, change, changes->at, changes->count) {
        for (size_t i = 0; i < change->new_pods.count && !change->refusal; i++) {
            const struct pod *pod = change->new_pods.at[i];
            const struct pod_group *group =
                pod_spec_follows_leader(pod->spec) ? group_of(kube, pod) : NULL;
            if (group && !members.count)
                members = count_members(kube, changes);
            if (group && must_slot(&members, group)->number < group->min_members)
                change->refusal =
                    atom_format(kube->atoms,
                                "with an exclusive topology, the other pods are created only once "
                                "the first has "
                                "a node, but that pod waits for them in the PodGroup %s",
                                group->object.key);
        }
    }
    map_free(&members);
}
