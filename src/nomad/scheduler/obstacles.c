/* The wording of each obstacle, and the conditions under which Nomad's reconciler meets it. */
#include "nomad/scheduler/obstacles.h"

#include "nomad/objects/version.h"

static const struct obstacle
    failed_deployment = {"The deployment of this version has failed, so Nomad places nothing more "
                         "for it; change the job, or revert it",
                         true},
    no_attempts = {"It has failed with no reschedule attempt left; change its tasks, or run: nomad "
                   "job eval -force-reschedule",
                   true},
    ran_once = {"A sysbatch job runs once on each node, until the job changes", true},
    disconnected = {"Its node is disconnected, and it is not replaced until lost_after has passed",
                    true},
    counted_twice = {"A disconnected allocation and its replacement both count toward the group's "
                     "count, until lost_after has passed",
                     true},
    paused = {"its deployment is paused, and places nothing until it is resumed", false,
              ASSUME_RESUMED},
    unpromoted = {"its deployment places nothing until its canaries are promoted", false,
                  ASSUME_RESUMED},
    unknown_status = {"its deployment may have failed; give a snapshot, or add nomad job "
                      "inspect and /v1/deployments?namespace=*",
                      false, ASSUME_UNLISTED},
    rejected_plans =
        {"Nomad may not start its stop_on_client_after timer until a failed allocation "
         "of the same job, on a lost node, has been rescheduled"},
    legacy_fields = {"it has prevent_reschedule_on_lost or max_client_disconnect, which keep a "
                     "server older than 1.10 from replacing it"};

const struct deployment unknown_deployment = {"", .status = DEPLOYMENT_UNKNOWN};

static bool has_status(const struct job_record *record, enum deployment_status status)
{
    return record->deployment && record->deployment->status == status;
}

static bool is_in_current_deployment(const struct nomad_alloc *alloc)
{
    return alloc->job_record->deployment &&
           alloc->deployment_id == alloc->job_record->deployment->id;
}

bool job_awaits_promotion(const struct job_record *record, const char *group_name)
{
    return record->deployment && list_has(record->deployment->unpromoted, group_name) &&
           (!record->is_proposed || has_status(record, DEPLOYMENT_FAILED));
}

/* Only a service waits for its deployment. The system scheduler ignores the deployment's status. */
const struct obstacle *obstacle_to_updating(const struct job_record *record,
                                            const struct nomad_group *group)
{
    return group->job->type != JOB_SERVICE             ? NULL
           : has_status(record, DEPLOYMENT_FAILED)     ? &failed_deployment
           : has_status(record, DEPLOYMENT_UNKNOWN)    ? &unknown_status
           : has_status(record, DEPLOYMENT_PAUSED)     ? &paused
           : job_awaits_promotion(record, group->name) ? &unpromoted
                                                       : NULL;
}

static const struct obstacle *obstacle_if_counted_twice(const struct job_record *record,
                                                        const struct nomad_group *group)
{
    for (size_t i = 0; record->has_disconnected && i < record->allocs.count; i++) {
        const struct nomad_alloc *alloc = record->allocs.at[i];
        if (alloc->is_disconnected && alloc->has_successor && !alloc->is_stopping && alloc->group &&
            alloc->group_name == group->name && alloc->group->digest == group->digest)
            return &counted_twice;
    }
    return NULL;
}

const struct obstacle *obstacle_to_adding(const struct job_record *record,
                                          const struct nomad_group *group)
{
    const struct obstacle *found =
        job_is_system(group->job) ? NULL : obstacle_if_counted_twice(record, group);
    return found ? found : obstacle_to_updating(record, group);
}

const struct obstacle *obstacle_after_eviction(const struct nomad_alloc *victim,
                                               const struct nomad_group *group)
{
    return group->job->type == JOB_SYSBATCH ? &ran_once
                                            : obstacle_to_adding(victim->job_record, group);
}

/* Returns the group whose policies apply: that of the version that the allocation runs, if it is
 * known. */
static const struct nomad_group *governing_group(const struct nomad_alloc *alloc)
{
    return alloc->group ? alloc->group : job_group(alloc->job_record->job, alloc->group_name);
}

static bool has_attempt_left(const struct nomad_alloc *alloc, const struct group_policies *policies,
                             int64_t time)
{
    if (policies->reschedules == INT64_MAX)
        return true;
    /* Nomad treats a reschedule tracker with no events as having used every attempt. */
    if (alloc->found_no_node && !alloc->rescheduled_at)
        return false;
    int64_t left = policies->reschedules;
    EACH (i, alloc->rescheduled_at)
        left -= time - *alloc->rescheduled_at[i] < policies->reschedule_interval;
    return left > 0;
}

const struct obstacle *obstacle_after_failure(const struct nomad_alloc *alloc)
{
    const struct job_record *record = alloc->job_record;
    const struct nomad_group *group = governing_group(alloc);
    if (!group || job_is_system(group->job))
        return group && group->job->type == JOB_SYSBATCH ? &ran_once : NULL;
    return !has_attempt_left(alloc, &group->policies, alloc->modified_at) ? &no_attempts
           : has_status(record, DEPLOYMENT_FAILED) && is_in_current_deployment(alloc)
               ? &failed_deployment
           : has_status(record, DEPLOYMENT_UNKNOWN) ? &unknown_status
                                                    : NULL;
}

/* The replacement is a reschedule, and an unfinished deployment does not reschedule its own
 * allocations. */
const struct obstacle *obstacle_while_disconnected(const struct nomad *nomad,
                                                   const struct nomad_alloc *alloc)
{
    const struct nomad_group *group = governing_group(alloc);
    if (!group || !group->policies.has_lost_after || alloc->is_pending)
        return NULL;
    bool is_deploying =
        is_in_current_deployment(alloc) &&
        !(alloc->job_record->is_proposed && has_status(alloc->job_record, DEPLOYMENT_RUNNING));
    return !group->policies.replaces_disconnected || is_deploying ||
                   !has_attempt_left(alloc, &group->policies, nomad->now)
               ? &disconnected
               : NULL;
}

/* Returns whether the servers run 1.10 or later. Servers are upgraded before their clients, so one
 * such client shows it. */
static bool ignores_legacy_fields(const struct nomad *nomad)
{
    const char *key = atom_text(nomad->atoms, "${attr.nomad.version}");
    EACH_IN (i, &nomad->nodes) {
        const char *version = labels_value(nomad->nodes.at[i]->attributes, key);
        if (version && version_meets(version, ">= 1.10.0-0", true))
            return true;
    }
    return false;
}

/* Returns whether the leader may reject the plan that marks an allocation as lost. A reschedule
 * that finds no node is recorded on the failed allocation. If that allocation's node is lost, the
 * leader rejects the record, and everything else that the plan does on that node. */
static bool may_have_plan_rejected(const struct nomad *nomad, const struct nomad_alloc *lost)
{
    for (size_t i = 0; lost->job_record->has_failed && i < lost->job_record->allocs.count; i++) {
        const struct nomad_alloc *alloc = lost->job_record->allocs.at[i];
        if (alloc->status == CLIENT_FAILED && !alloc->is_stopping && !alloc->has_successor &&
            alloc->node != NO_NODE && !obstacle_after_failure(alloc) &&
            (alloc->node == lost->node || node_is_lost(nomad->nodes.at[alloc->node])))
            return true;
    }
    return false;
}

const struct obstacle *obstacle_after_loss(const struct nomad *nomad,
                                           const struct nomad_alloc *alloc,
                                           const struct nomad_group *group, bool is_purged)
{
    const struct nomad_group *own = governing_group(alloc);
    if (own && own->has_legacy_disconnect && !is_purged && !ignores_legacy_fields(nomad))
        return &legacy_fields;
    if (own && own->policies.has_lost_after && !alloc->is_pending && !is_purged)
        return has_status(alloc->job_record, DEPLOYMENT_UNKNOWN) ? &unknown_status : NULL;
    /* Once stop_on_client_after has passed, the allocation is simply missing from its job. */
    if (own && own->policies.has_stop_after) {
        const struct obstacle *found = obstacle_to_adding(alloc->job_record, group);
        return !found && may_have_plan_rejected(nomad, alloc) ? &rejected_plans : found;
    }
    return alloc->is_canary && has_status(alloc->job_record, DEPLOYMENT_PAUSED)
               ? &paused
               : obstacle_if_counted_twice(alloc->job_record, group);
}
