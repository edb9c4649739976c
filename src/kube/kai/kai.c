/* Implements the batch dialect, and the doubts about a pod of KAI's. */
#include "kube/kai/kai.h"

#include "kube/kai/config.h"
#include "kube/kai/doubts.h"
#include "kube/kai/groups.h"
#include "kube/kai/pod_grouper.h"
#include "kube/kai/queues.h"

static void define_queues(struct batch_state *b)
{
    struct kube *kube = b->kube;
    struct kai_state *kai = b->dialect_state = kai_of(b) ? kai_of(b) : must_new(struct kai_state);
    const char *const names[KAI_RESOURCES] = {atom_text(kube->atoms, NVIDIA_GPU), kube->names.cpu,
                                              kube->names.memory};
    kai->batch = b;
    kai->kube = kube;
    for (size_t i = 0; i < KAI_RESOURCES; i++)
        must_succeed(cluster_resource(kube->cluster, names[i], &kai->resources[i]));
    kai_define_queues(kai);
}

static struct role *role_of(struct batch_state *b, const struct pod *pod)
{
    struct kai_state *kai = kai_of(b);
    struct kai_membership membership = kai_membership_of(kai, pod);
    struct batch_job *job = jobs_find(b, JOB_FROM_DIALECT, membership.kind, membership.key, true);
    bool is_new_spec =
        job->dialect_group != membership.group && (membership.is_update || !job->dialect_group);
    if (is_new_spec)
        job->dialect_group = membership.group;
    if (is_new_spec && job->representative.key)
        jobs_define(b, job);
    jobs_note_member(b, job, pod);
    kai->has_uncounted_gpus = kai->has_uncounted_gpus || kai_has_uncounted_gpus(pod->spec);
    return must(job_role(job->job, membership.subgroup));
}

static void define_job(struct batch_state *b, struct batch_job *job, struct job_def *def)
{
    kai_define_job(kai_of(b), job, def);
}

static void override(struct batch_state *b, const struct pod *pod,
                     struct translation_overrides *overrides)
{
    const struct batch_job *job = batch_job_of(pod->batch.role->job);
    const struct kai_group *group = job->dialect_group;
    if (group && !group->unmodelled)
        overrides->nodes = kai_member_constraint(kai_of(b), group, pod->batch.role->name);
}

static const char *check_success(struct batch_state *b, const struct attempt *a)
{
    return kai_doubt_success(kai_of(b), a);
}

static void release(struct batch_state *b)
{
    struct kai_state *kai = kai_of(b);
    void *state;
    for (size_t cursor = 0; (state = map_next_pointer(&kai->queue_states, &cursor));)
        free(state);
    map_free(&kai->queue_states);
    map_free(&kai->group_of_owner);
    map_free(&kai->pods_of_job_set);
    map_free(&kai->failures);
    free(kai);
}

static const struct dialect_jobs jobs = {role_of, define_job, override, check_success};

const struct batch_dialect kai_dialect = {.name = KAI_SCHEDULER,
                                          .owns_config = kai_owns_config,
                                          .read_config = kai_config_read,
                                          .define_queues = define_queues,
                                          .jobs = &jobs,
                                          .release = release};

/* Doubts a pod of KAI's while the queue tree follows another scheduler. */
static struct kai_doubt doubt_unpredicted(struct kube *kube, const struct pod *pod)
{
    bool has_queues = kube->store.kinds[KIND_KAI_QUEUE].by_key.count ||
                      store_was_refused(&kube->store, KIND_KAI_QUEUE);
    if (!has_queues &&
        (pod_spec_has_kai_fraction(pod->spec) || !kube_label(pod->labels, KAI_QUEUE)))
        return (struct kai_doubt){0};
    return (struct kai_doubt){
        atom_text(kube->atoms,
                  "waits in KAI's queues, but stowplan predicts one batch scheduler at "
                  "a time, and here it follows another configuration"),
        ASSUME_ADD_ONS};
}

struct kai_doubt kai_doubt_of(struct kube *kube, const struct pod *pod, bool fits)
{
    const struct batch_state *b = kube->batch;
    if (!pod->spec->scheduler || !text_is(pod->spec->scheduler, KAI_SCHEDULER))
        return (struct kai_doubt){0};
    if (b->config.scheduler != SCHEDULER_KAI)
        return doubt_unpredicted(kube, pod);
    if (!fits && pod->engine.task != NO_TASK)
        return (struct kai_doubt){kai_doubt_failure(kai_of(b), pod->engine.task), ASSUME_ADD_ONS};
    if (fits && store_was_refused(&kube->store, KIND_KAI_QUEUE))
        return (struct kai_doubt){
            atom_text(kube->atoms, "waits in KAI's queues, which the API server refused to list"),
            ASSUME_UNLISTED};
    return (struct kai_doubt){0};
}
