/* Implements struct start_ops for Kubernetes. Kueue is the admission step. */
#include "kube/admission/quota.h"
#include "kube/controllers/expand.h"
#include "kube/kueue/domains.h"
#include "kube/kueue/timeline.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_lifetime.h"
#include "kube/translate/build.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/simulation.h"
#include "sched/queue/pending.h"
#include "whatif/questions/node_needs.h"
#include "whatif/questions/timed_jobs.h"

enum {
    ADMISSION_COST = 8,
    NODES_PER_COST = 8, /* for a job that needs domains */
};

struct lister {
    struct timed_jobs *jobs;
    struct kube *kube;
    const struct pod *explained;
    size_t target;     /* its job's index, plus one */
    struct map listed; /* the pods of Kueue's jobs, and the gangs */
};

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void note_doubt(struct timed_jobs *jobs, const struct pod *pod)
{
    struct kube *kube = kube_sim_of(jobs->sim)->kube;
    const char *reason;
    if (!jobs->doubt && doubts_of_pod(kube, pod, &reason) >= YES_IS_UNSURE)
        jobs->doubt = reason;
}

/* Returns whether a waiting pod might start where we find no room for it. */
static bool is_in_doubt(struct kube *kube, const struct pod *pod)
{
    const char *reason;
    return (pod->spec->unmodelled_add_on && !notes_is_accepted(&kube->notes, ASSUME_ADD_ONS)) ||
           pod_doubt(kube, pod, &reason) == ALL_IS_UNSURE;
}

/* The pods of a job end together, but a replica of a service stands alone. */
static const char *name_of(struct kube *kube, const struct pod *pod)
{
    const struct job *job = queue_tree_job_of(&kube->queue_tree, pod->engine.task);
    if (job_def_is_gang(&job->def))
        return job->entity.name;
    enum kind kind = pod->object.owner_kind;
    return pod->object.owner && (kind == KIND_JOB || kind == KIND_VOLCANO_JOB ||
                                 pod->object.on_loss == LOSS_FAILS_JOB)
               ? pod->object.owner
               : pod->object.key;
}

static struct timed_job *begin_job(struct lister *l, const char *name)
{
    must_push(&l->jobs->list, (struct timed_job){name, l->jobs->tasks.count});
    return &l->jobs->list.at[l->jobs->list.count - 1];
}

/* Adds a pod to the last job, which lasts as long as any of its pods. */
static void add_pod(struct lister *l, const struct pod *pod, struct job_deadline of_kueue)
{
    struct timed_job *job = &l->jobs->list.at[l->jobs->list.count - 1];
    struct pod_lifetime life = pod_lifetime(l->kube, pod, of_kueue);
    int64_t now = l->kube->cluster->now;
    if (pod->node)
        life.ends_at = time_sooner(life.ends_at, time_after(now, life.run_seconds));
    if (!job->needs_admission)
        life.ends_at = time_sooner(life.ends_at, time_after(now, life.job_seconds));
    job->ends_at = later(job->ends_at, life.ends_at);
    job->admitted_seconds =
        later(job->admitted_seconds, job->needs_admission ? life.job_seconds : NEVER);
    job->run_seconds = later(job->run_seconds, life.run_seconds);
    job->grace_seconds =
        later(job->grace_seconds, DEFAULT_GRACE_SECONDS + pod->spec->extra_grace_seconds);
    job->is_in_doubt = job->is_in_doubt || (!pod->node && is_in_doubt(l->kube, pod));
    job->count++;
    must_push(&l->jobs->tasks, pod->engine.task);
    if (pod != l->explained)
        return;
    l->target = l->jobs->list.count;
    l->jobs->target_task = job->needs_admission ? NO_TASK : pod->engine.task;
    if (!job->needs_admission)
        note_doubt(l->jobs, pod);
}

static void add_pods_of_kueue(struct lister *l, const struct kueue_job *job,
                              const struct pod_list *pods)
{
    EACH_OF (struct pod *, at, pods->at, pods->count) {
        const struct pod *pod = *at;
        must_slot(&l->listed, pod);
        if (pod->engine.task != NO_TASK && !(job->is_admitted && pod_is_gated(pod)))
            add_pod(l, pod,
                    job->workload ? job->workload->deadline
                                  : (struct job_deadline){
                                        pod->spec->kueue ? pod->spec->kueue->max_seconds : 0});
    }
}

static void add_kueue_job(struct lister *l, struct kueue *kueue, struct kueue_job *job)
{
    struct timed_job *timed = begin_job(l, job->name);
    timed->needs_admission = !job->is_admitted;
    timed->quota = job->queue->root;
    timed->frontend_data = job;
    if (timed->needs_admission) {
        timed->asks = timeline_asks(kueue, job);
        timed->place = (struct queue_place){job->queue, job->priority, job->queued_at,
                                            job->queue->def->is_strict_fifo};
        timed->may_preempt_for_quota = job->queue->def->within_queue != KUEUE_NEVER ||
                                       job->queue->def->within_cohort != KUEUE_NEVER;
        timed->admission_cost =
            ADMISSION_COST +
            (domains_are_needed_by(job) ? l->kube->cluster->node_count / NODES_PER_COST : 0);
    }
    add_pods_of_kueue(l, job, &job->running);
    EACH_IN (i, &job->sets)
        add_pods_of_kueue(l, job, &job->sets.at[i].pods);
    if (!timed->count) {
        struct job_deadline deadline =
            job->workload ? job->workload->deadline : (struct job_deadline){0};
        timed->ends_at =
            deadline.seconds && deadline.from ? deadline.from + deadline.seconds : NEVER;
        timed->admitted_seconds = timed->run_seconds = NEVER;
    }
    if (l->target != l->jobs->list.count || !timed->needs_admission)
        return;
    if (!notes_is_accepted(&l->kube->notes, ASSUME_ADD_ONS))
        l->jobs->doubt = timeline_doubt(kueue, job);
    if (timeline_may_get_full_flavor(job))
        l->jobs->proviso = atom_text(l->kube->atoms, "every flavor has the nodes for its quota");
}

/* Returns false if the explained pod's job would not be admitted even into empty queues. */
static bool add_kueue_jobs(struct lister *l, struct kueue *kueue)
{
    EACH_OF (struct kueue_job *, job, kueue->jobs.at, kueue->jobs.count) {
        if (timeline_includes(kueue, *job)) {
            add_kueue_job(l, kueue, *job);
            continue;
        }
        EACH_OF (const struct kueue_set, set, (*job)->sets.at, (*job)->sets.count) {
            EACH_OF (struct pod *, pod, set->pods.at, set->pods.count) {
                must_slot(&l->listed, *pod);
                if (*pod == l->explained && !(*job)->fixed_refusal)
                    add_kueue_job(l, kueue, *job);
                else if (*pod == l->explained)
                    return false;
            }
        }
    }
    return true;
}

static void add_waiting_pod(struct lister *l, const struct pod *pod)
{
    struct kube *kube = l->kube;
    if (pod->engine.task == NO_TASK || pod_is_gated(pod) || map_find(&l->listed, MAP_KEY(pod)))
        return;
    struct job *job = queue_tree_job_of(&kube->queue_tree, pod->engine.task);
    if (!job_is_forming(job)) {
        begin_job(l, name_of(kube, pod));
        add_pod(l, pod, (struct job_deadline){0});
    } else if (!must_slot(&l->listed, job)->number++) {
        begin_job(l, name_of(kube, pod));
        EACH_MEMBER (id, job)
            if (pending_contains(&kube->queue_tree, id) &&
                !map_find(&l->listed, MAP_KEY(kube_pod_of_task(kube, id))))
                add_pod(l, kube_pod_of_task(kube, id), (struct job_deadline){0});
    }
}

/* The explained pod's own gang must keep its running members. */
static void add_running_pods(struct lister *l)
{
    struct kube *kube = l->kube;
    const struct job *own = queue_tree_job_of(&kube->queue_tree, l->explained->engine.task);
    EACH_OBJECT (const struct pod, pod, &kube->store, KIND_POD) {
        if (pod_node_id(kube, pod) == NO_NODE || map_find(&l->listed, MAP_KEY(pod)) ||
            (task_at(kube->cluster, pod->engine.task)->traits & TRAIT_PINNED) ||
            (job_is_forming(own) && queue_tree_job_of(&kube->queue_tree, pod->engine.task) == own))
            continue;
        begin_job(l, name_of(kube, pod));
        add_pod(l, pod, (struct job_deadline){0});
    }
}

/* Adds the proposed pods that would be created. Those that Kueue queues do not join a queue yet. */
static void submit_proposed(struct kube_sim *ks)
{
    struct kube *kube = ks->kube;
    struct map queued = {0};
    for (size_t i = 0; ks->run.kueue && i < ks->run.kueue->jobs.count; i++)
        EACH_OF (const struct kueue_set, set, ks->run.kueue->jobs.at[i]->sets.at,
                 ks->run.kueue->jobs.at[i]->sets.count)
            EACH_IN (p, &set->pods)
                must_slot(&queued, set->pods.at[p]);
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count) {
        EACH_OF (struct pod *, pod, change->new_pods.at,
                 change->refusal ? 0 : change->new_pods.count) {
            if (quota_admit_pod(kube, *pod))
                continue;
            expand_claims(kube, *pod);
            kube_sim_check(ks, map_find(&queued, MAP_KEY(*pod))
                                   ? kube_add_pod(kube, *pod, ks->sim.err)
                                   : run_state_submit(&ks->run.state, *pod));
        }
    }
    map_free(&queued);
}

/* A rollout or a hook creates its pods in steps, which is not played. */
static bool is_created_at_once(const struct kube_sim *ks)
{
    const struct workload_change *change = ks->explained_change;
    return !ks->kube->proposal.hooks &&
           (!change || (change->pace == AT_ONCE && !change->surplus.count));
}

static bool fits_no_node(struct kube *kube, const struct pod *pod)
{
    struct largest_nodes largest = {0};
    bool fits_none = !pod->spec->kueue && !pod_is_gated(pod) &&
                     node_needs_cannot_be_met(
                         kube->cluster, node_needs_of(kube->cluster, pod->engine.task), &largest);
    largest_nodes_clear(&largest);
    return fits_none;
}

static void add_jobs(struct lister *l, struct kube_sim *ks)
{
    struct kube *kube = l->kube;
    if (!ks->run.kueue && fits_no_node(kube, l->explained)) { /* no other job matters */
        add_waiting_pod(l, l->explained);
        pending_clear_all(&kube->queue_tree);
        return;
    }
    EACH_OBJECT (const struct pod, pod, &kube->store, KIND_POD)
        if (!kube->input.has_now && pod->started != INT64_MAX)
            kube->cluster->now = later(kube->cluster->now, pod->started);
    if (ks->run.kueue && !add_kueue_jobs(l, ks->run.kueue))
        return;
    EACH_IN (i, &kube->build->pending)
        add_waiting_pod(l, kube->build->pending.at[i]);
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count)
        EACH_IN (i, &change->new_pods)
            add_waiting_pod(l, change->new_pods.at[i]);
    add_running_pods(l);
}

static void list(struct timed_jobs *jobs)
{
    struct kube_sim *ks = kube_sim_of(jobs->sim);
    struct lister l = {jobs, ks->kube, ks->explained_pod};
    jobs->tree = &ks->kube->queue_tree;
    if (!l.explained || l.explained->node || !is_created_at_once(ks))
        return;
    if (ks->run.kueue)
        timeline_begin(ks->run.kueue);
    if (!kube_sim_check(ks, kube_run_submit_pending(&ks->run)))
        return;
    submit_proposed(ks);
    if (l.explained->engine.task != NO_TASK && ks->sim.status == STOW_OK)
        add_jobs(&l, ks);
    jobs->target = l.target ? &jobs->list.at[l.target - 1] : NULL;
    map_free(&l.listed);
}

/* Gives the pods of an admitted job new tasks, since Kueue has changed their specs. */
static void renew_tasks(struct timed_jobs *jobs, const struct timed_job *job)
{
    struct kube_sim *ks = kube_sim_of(jobs->sim);
    struct kube *kube = ks->kube;
    EACH_TIMED_TASK (id, jobs, job) {
        struct pod *pod = kube_pod_of_task(kube, *id);
        kube_remove_pod(kube, pod);
        if (!pod->whatif.kueue_refusal &&
            kube_sim_check(ks, kube_add_pod(kube, pod, ks->sim.err)) && !pod_is_gated(pod))
            must_succeed(pending_add(jobs->tree, pod->engine.task, false));
        UNDO_SAVE(&kube->undo_log, *id);
        *id = pod->engine.task;
        if (job == jobs->target && *id != NO_TASK)
            note_doubt(jobs, pod);
    }
}

static void admit(struct timed_jobs *jobs)
{
    struct kueue *kueue = kube_sim_of(jobs->sim)->run.kueue;
    if (!kueue)
        return;
    timeline_run(kueue);
    EACH_OF (struct timed_job, timed, jobs->list.at, jobs->list.count) {
        const struct kueue_job *job = timed->frontend_data;
        if (!job || timed->has_ended)
            continue;
        if (timed->needs_admission && job->is_admitted) {
            kueue_decide_pods(kueue, job);
            renew_tasks(jobs, timed);
            timed->needs_admission = false;
        } else {
            timed->is_preempted = !timed->needs_admission && job->evictions;
        }
    }
}

static bool admit_alone(struct timed_jobs *jobs, struct timed_job *timed,
                        struct admission_room *out)
{
    struct kueue *kueue = kube_sim_of(jobs->sim)->run.kueue;
    struct kueue_job *job = timed->frontend_data;
    if (!timeline_admit_alone(kueue, job))
        return false;
    renew_tasks(jobs, timed);
    *out = (struct admission_room){timeline_spare_quota(kueue, job), timeline_topology(kueue, job)};
    out->has_other_topology = !out->topology && domains_are_needed_by(job);
    return true;
}

static void end(struct timed_jobs *jobs, struct timed_job *job)
{
    struct kube_sim *ks = kube_sim_of(jobs->sim);
    EACH_TIMED_TASK (id, jobs, job) {
        kube_remove_pod(ks->kube, kube_pod_of_task(ks->kube, *id));
        UNDO_SAVE(&ks->kube->undo_log, *id);
        *id = NO_TASK;
    }
    if (job->frontend_data)
        timeline_end(ks->run.kueue, job->frontend_data);
}

static void check_target(struct timed_jobs *jobs)
{
    struct kube *kube = kube_sim_of(jobs->sim)->kube;
    EACH_TIMED_TASK (id, jobs, jobs->target)
        if (task_at(kube->cluster, *id)->node != NO_NODE)
            note_doubt(jobs, kube_pod_of_task(kube, *id));
}

const struct start_ops kube_start_ops = {list, admit, admit_alone, end, check_target};
