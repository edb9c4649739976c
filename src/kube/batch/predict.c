/* Installs the emulation of the configured scheduler, and compares its outcome with that of our own
 * rules. */
#include "kube/batch/predict.h"

#include "kube/batch/dialect.h"
#include "kube/batch/yunikorn.h"
#include "kube/objects/annotations.h"
#include "sched/engine/transaction.h"
#include "sched/queue/scheduling_cycle.h"

void predict_install(struct batch_state *b)
{
    struct batch_config *config = &b->config;
    b->kube->queue_tree.on_attempt = config->is_offline ? predict_add_doubts : NULL;
    b->kube->queue_tree.context = config->is_offline ? b : b->kube->queue_tree.context;
    config->emulation.context = b;
    if (config->scheduler == SCHEDULER_YUNIKORN) {
        config->emulation.rebuild_holds = yunikorn_rebuild_holds;
        config->emulation.prepare = yunikorn_apply_holds;
    }
    /* `run` cannot stand in for KAI, so there are no rules of our own to assume in its place. */
    if (config->scheduler == SCHEDULER_KAI ||
        (config->predicts && config->scheduler != SCHEDULER_KUBERNETES))
        config->policy.emulation = &config->emulation;
}

const struct emulation *predict_emulation_of(const struct batch_state *b,
                                             const struct batch_job *job)
{
    if (b->config.policy.emulation &&
        (!b->config.dialect->jobs || job->origin == JOB_FROM_DIALECT) &&
        !(b->config.scheduler_name && is_for_kube_scheduler(job->kind)))
        return b->config.policy.emulation;
    return b->config.predicts && job->kind == KIND_COSCHEDULING_GROUP ? &b->coscheduling : NULL;
}

/* Returns what would stop the pod's next scheduling cycle, with evictions allowed. */
static struct obstacle dry_run(struct kube *kube, const struct pod *pod, bool by_our_rules,
                               bool *evicts)
{
    struct attempt attempt = {&kube->queue_tree};
    queue_tree_ignore_emulation(&kube->queue_tree, by_our_rules);
    struct transaction trial = transaction_begin(kube->cluster);
    must_have_memory(scheduling_cycle_dry_run(&attempt, pod->engine.task, true) != STOW_ENOMEM);
    transaction_rollback(kube->cluster, trial);
    queue_tree_ignore_emulation(&kube->queue_tree, false);
    struct obstacle obstacle = attempt.obstacle;
    *evicts |= attempt.evicted.count > 0;
    attempt_free(&attempt);
    return obstacle;
}

/* Returns whether the pod names another namespace, queue or user than its application's first pod,
 * whose queue YuniKorn uses for all. */
static bool has_other_submission(const struct batch_job *job, const struct pod *pod)
{
    const struct representative_pod *representative = &job->representative;
    return job->origin == JOB_FROM_APPLICATION &&
           (representative->namespace != pod->object.namespace ||
            yunikorn_queue_of(representative->labels, representative->annotations) !=
                yunikorn_queue_of(pod->labels, pod->object.annotations) ||
            kube_label(representative->annotations, YUNIKORN_USER) !=
                kube_label(pod->object.annotations, YUNIKORN_USER));
}

static const char *describe_difference(const struct batch_state *b, const struct job *job,
                                       enum obstacle_kind kind, bool evicts)
{
    if (kind == OBSTACLE_ADMISSION)
        return "admits a group if evictions could make room, or if the admitted groups in its way "
               "cannot start";
    if (b->config.scheduler == SCHEDULER_YUNIKORN)
        return "reserves only what a pod asks for, and gives a gang all of its room or none";
    if (job->def.topology)
        return evicts ? "also preempts for a job with a network topology"
                      : "needs room in a HyperNode only for the job's minimum";
    if (!evicts)
        return "lets a queue's only job exceed its fair share, and gives no share to jobs that can "
               "never run";
    if (job->def.emulation->evicts_for != EVICTS_FOR_ANY_TASK && !job_is_below_minimum(job))
        return "also evicts for the pods beyond a job's minMember";
    return "evicts pods that Volcano's plugins do not allow as victims, such as a whole gang";
}

const char *predict_improvement(struct batch_state *b, const struct pod *pod)
{
    struct kube *kube = b->kube;
    const struct job *job = queue_tree_job_of(&kube->queue_tree, pod->engine.task);
    if (!job->def.emulation || job_eviction_rules(job))
        return NULL;
    bool evicts = false, unused = false;
    struct obstacle ours = dry_run(kube, pod, true, &evicts);
    if (ours.kind && ours.kind != OBSTACLE_NODES && has_other_submission(batch_job_of(job), pod))
        return atom_format(
            kube->atoms,
            "YuniKorn puts it in the application and queue of %s; " STOWPLAN_DOES_BETTER
            "keeps namespaces apart, and splits pods with no application id by queue and user",
            batch_job_of(job)->representative.key);
    if (ours.kind == OBSTACLE_MEMBERS && job->def.emulation == &b->coscheduling &&
        ours.have + batch_job_of(job)->finished - batch_job_of(job)->failed >= ours.need)
        return atom_text(kube->atoms,
                         STOWPLAN_DOES_BETTER "counts the members that have succeeded");
    if (ours.kind)
        return NULL;
    struct obstacle theirs = dry_run(kube, pod, false, &unused);
    return theirs.kind ? atom_format(kube->atoms, STOWPLAN_DOES_BETTER "%s",
                                     describe_difference(b, job, theirs.kind, evicts))
                       : NULL;
}
