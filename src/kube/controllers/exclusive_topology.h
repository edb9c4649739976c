/* Exclusive topologies, with which JobSet and LeaderWorkerSet give each group of pods a domain of
 * its own. Both work alike, through a pod webhook:
 *
 *  - A group's leader gets required affinity to its group's key, and anti-affinity to other keys.
 *  - The other pods, the followers, are created once the leader is bound, with a node selector for
 *    its domain. Here they exist from the start, and TERM_FOLLOWS stands for that selector.
 *  - In an exclusive subgroup of a LeaderWorkerSet, every pod gets the terms of a leader.
 *
 * Nothing checks that the followers will fit. The terms that these functions add still have their
 * label keys to merge. */
#ifndef KUBE_CONTROLLERS_EXCLUSIVE_TOPOLOGY_H
#define KUBE_CONTROLLERS_EXCLUSIVE_TOPOLOGY_H

#include "kube/objects/annotations.h"
#include "kube/objects/kube.h"
#include "sched/plugins/clauses.h"

#define LWS_GROUP_KEY LWS_LABEL("group-key")
#define LWS_SUBGROUP_KEY LWS_LABEL("subgroup-key")
#define JOB_SET_JOB_KEY "jobset.sigs.k8s.io/job-key"
#define JOB_SET_PRIORITY "jobset.sigs.k8s.io/priority"

/* A LeaderWorkerSet's pod. Each topology is a node label, or NULL if it does not apply to the pod.
 */
struct exclusive_member {
    const char *group_topology, *subgroup_topology;
    bool is_leader;
};

const struct pod_spec *exclusive_add_to_member(struct atoms *atoms, const struct pod_spec *spec,
                                               struct exclusive_member member);
/* Does the same for a pod of one of a JobSet's Jobs. */
const struct pod_spec *exclusive_add_to_job_pod(struct atoms *atoms, const struct pod_spec *spec,
                                                const char *topology, bool is_leader);

/* Returns whether a JobSet's Job has the strategy `node-selector`, which the webhook leaves alone.
 */
bool exclusive_is_by_node_selector(const struct pod_spec *spec);

/* Returns what the webhook did to a LeaderWorkerSet's pod, whose group has this leader. */
struct exclusive_member exclusive_member_of(const struct pod *pod, const struct pod *leader);
/* Returns the spec of a LeaderWorkerSet's pod, dumped or new, without what the operator added. */
const struct pod_spec *exclusive_remove_from_member(struct atoms *atoms,
                                                    const struct pod_spec *spec,
                                                    const char *group_topology);

static inline bool pod_spec_follows_leader(const struct pod_spec *spec)
{
    EACH (i, spec->terms)
        if (spec->terms[i]->kind == TERM_FOLLOWS)
            return true;
    return false;
}

#endif
