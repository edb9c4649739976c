/* Checks each proposal's priority, type, node pool, region and namespace. */
#include "nomad/scheduler/check_job.h"

#include "base/util/suggestion.h"

#include <inttypes.h>

/* What the existing jobs reveal about the servers. */
struct cluster_facts {
    int64_t highest_priority;
    const char *region;    /* or NULL */
    struct map namespaces; /* the set of namespaces that have a job */
    struct map jobs;       /* job key -> its latest version, including earlier proposals */
};

static stow_status check_change(const struct nomad_job *job, const struct nomad_job *old,
                                stow_error *err)
{
    const char *immutable_change =
        !old                                             ? NULL
        : old->type != job->type                         ? "its type"
        : old->is_periodic != job->is_periodic           ? "whether it is periodic"
        : old->is_dispatched != job->is_dispatched       ? "whether it is dispatched"
        : old->is_parameterized != job->is_parameterized ? "whether it is parameterized"
                                                         : NULL;
    if (immutable_change)
        return error_set(err, STOW_EINVAL, "%s: the job %s exists, and %s cannot be changed",
                         job->origin, job->key, immutable_change);
    return STOW_OK;
}

static stow_status check_pool(struct nomad *nomad, const struct nomad_job *job, stow_error *err)
{
    if (text_is_one_of(job->pool, "default all") || map_find(&nomad->pools, MAP_KEY(job->pool)) ||
        !nomad->nodes.count)
        return STOW_OK;
    struct suggestion nearest = {.typed = job->pool};
    EACH_IN (i, &nomad->nodes)
        suggestion_consider(&nearest, nomad->nodes.at[i]->traits.pool);
    return error_set(
        err, STOW_EINVAL,
        "%s: the job %s is in the node pool \"%.80s\", which the cluster does not show%s",
        job->origin, job->key, job->pool,
        nearest.best ? atom_format(nomad->atoms, "; did you mean \"%s\"?", nearest.best) : "");
}

static bool permits(struct allow_list permissions, const char *name)
{
    return !list_has(permissions.disabled, name) &&
           (!permissions.enabled || list_has(permissions.enabled, name));
}

static stow_status check_capabilities(const struct nomad_namespace *namespace,
                                      const struct nomad_job *job, stow_error *err)
{
    EACH_OF (const struct nomad_group, group, job->groups, job->group_count) {
        EACH (i, group->drivers)
            if (!permits(namespace->drivers, group->drivers[i]))
                return error_set(err, STOW_EINVAL,
                                 "%s: the namespace %s does not allow the driver \"%.80s\"",
                                 job->origin, job->namespace, group->drivers[i]);
        if (group->has_network && !permits(namespace->network_modes, group->network_mode))
            return error_set(err, STOW_EINVAL,
                             "%s: the namespace %s does not allow the network mode \"%.80s\"",
                             job->origin, job->namespace, group->network_mode);
    }
    return STOW_OK;
}

/* Checks the job against its namespace. Nomad does not create a missing namespace, and a snapshot's
 * state does not list them, so an unknown one is a doubt. */
static stow_status check_namespace(struct nomad *nomad, const struct cluster_facts *known,
                                   const struct nomad_job *job, stow_error *err)
{
    const struct nomad_namespace *namespace = map_get(&nomad->namespaces, job->namespace);
    if (namespace && namespace->quota)
        notes_doubt_unassumable(
            &nomad->notes, nomad->atoms, job->key,
            atom_format(nomad->atoms, "its namespace has the quota %s, and quotas are not modelled",
                        namespace->quota));
    if (!namespace && !text_is(job->namespace, "default") &&
        !map_find(&known->namespaces, MAP_KEY(job->namespace)))
        notes_doubt(&nomad->notes, nomad->atoms, ASSUME_NAMESPACE, job->key,
                    atom_format(nomad->atoms,
                                "nothing in the input shows that the namespace %s exists; if it "
                                "does, add /v1/namespaces",
                                job->namespace));
    return namespace ? check_capabilities(namespace, job, err) : STOW_OK;
}

/* Notes a job that is for another region. A job for "global" runs in the region of whichever server
 * receives it. */
static void check_region(struct nomad *nomad, const struct cluster_facts *known,
                         const struct nomad_job *job)
{
    if (!job->region || text_is(job->region, "global") || job->region == known->region)
        return;
    if (known->region)
        notes_doubt_unassumable(
            &nomad->notes, nomad->atoms, job->key,
            atom_format(nomad->atoms,
                        "it is for the region %s, and the input is from the region %s", job->region,
                        known->region));
    else
        notes_assume(&nomad->notes,
                     atom_format(nomad->atoms, "this cluster is the region %s", job->region));
}

static stow_status check_proposal(struct nomad *nomad, struct cluster_facts *known,
                                  const struct nomad_job *job, stow_error *err)
{
    if (job->priority > known->highest_priority)
        return error_set(err, STOW_EINVAL,
                         "%s: the job %s has the priority %" PRId64
                         ", and no job in the cluster shows that more than %" PRId64 " is allowed",
                         job->origin, job->key, job->priority, known->highest_priority);
    TRY(check_change(job, map_get(&known->jobs, job->key), err));
    must_slot(&known->jobs, job->key)->constant = job;
    TRY(check_pool(nomad, job, err));
    check_region(nomad, known, job);
    return check_namespace(nomad, known, job, err);
}

stow_status check_proposals(struct nomad *nomad, stow_error *err)
{
    struct cluster_facts known = {100};
    for (size_t i = 0; nomad->proposals.count && i < nomad->job_records.count; i++) {
        const struct nomad_job *job = nomad->job_records.at[i]->job;
        if (!job)
            continue;
        if (job->priority > known.highest_priority)
            known.highest_priority = job->priority;
        known.region = known.region ? known.region : job->region;
        must_slot(&known.namespaces, job->namespace);
        must_slot(&known.jobs, job->key)->constant = job;
    }
    stow_status status = STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < nomad->proposals.count; i++)
        status = check_proposal(nomad, &known, nomad->proposals.at[i], err);
    map_free(&known.namespaces);
    map_free(&known.jobs);
    return status;
}
