/* Runs a scheduling cycle in a transaction, describes the obstacle that it meets, and rolls
 * back. */
#include "kube/batch/explain.h"

#include "base/util/timestamp.h"
#include "kube/batch/predict.h"
#include "kube/batch/volcano_topology.h"
#include "kube/batch/yunikorn.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/reservation.h"
#include "sched/queue/scheduling_cycle.h"

#include <assert.h>

struct explainer {
    struct batch_state *b;
    const struct pod *pod;
    const struct attempt *attempt;
    const struct obstacle *obstacle;
    const char *job; /* the job's name in messages; NULL for the default job */
    struct text text;
    struct explanation *out;
};

bool pod_needs_queue_tree(const struct kube *kube, const struct pod *pod)
{
    if (!pod->batch.role && kube->queue_tree.default_job.def.uses_kube_scheduler)
        return kube->cluster->holders.count;
    return pod->batch.role ||
           scheduling_cycle_is_needed(&kube->queue_tree, pod->engine.translation->spec);
}

static const char *resource_name(const struct explainer *e)
{
    return e->b->kube->cluster->resources.at[e->obstacle->resource]->name;
}

static const char *amount(const struct explainer *e, wide value)
{
    return atom_text(e->b->kube->atoms, amount_format(resource_name(e), value).text);
}

static const char *queue_name(struct explainer *e)
{
    const struct queue *queue = e->obstacle->queue;
    struct kube *kube = e->b->kube;
    return e->out->blocker = queue == &kube->queue_tree.root ? atom_text(kube->atoms, "the cluster")
                             : queue->entity.parent
                                 ? atom_format(kube->atoms, "queue %s", queue->entity.name)
                                 : queue->entity.name;
}

/* Returns the words between a queue's name and the amount that bounds it, such as "has a limit
 * of". */
static const char *describe_bound(const struct explainer *e)
{
    const struct obstacle *o = e->obstacle;
    if (o->queue == &e->b->kube->queue_tree.root)
        return o->kind == OBSTACLE_ADMISSION ? "can admit up to" : "has";
    EACH_AMOUNT (i, o->queue->def.limit)
        if (o->queue->def.limit[i].resource == o->resource &&
            o->queue->def.limit[i].value == o->limit)
            return "has a limit of";
    e->out->more_nodes_would_help = true;
    if (o->kind == OBSTACLE_ADMISSION &&
        o->limit == e->b->kube->cluster->resources.at[o->resource]->total_capacity)
        return "can admit up to";
    return o->limit == entity_usage(&o->queue->entity, o->resource)->ceiling
               ? "may use, after other queues' guarantees,"
               : "has a fair share of";
}

/* Adds the bound, the use and the need. `placed` is how much of the use this attempt has added. */
static void add_amounts(struct explainer *e, const char *requester, wide placed)
{
    const struct obstacle *o = e->obstacle;
    text_add(&e->text, "%s %s %s %s, with %s in use", queue_name(e), describe_bound(e),
             amount(e, o->limit), resource_name(e), amount(e, o->have - placed));
    if (o->held)
        text_add(&e->text, " and %s held for %s", amount(e, o->held),
                 o->holder ? batch_job_describe(e->b, batch_job_of(o->holder)) : "other pods");
    text_add(&e->text, ", and %s needs %s.", requester, amount(e, o->need + placed));
    e->out->more_nodes_would_help |= o->queue == &e->b->kube->queue_tree.root;
}

static void add_limit(struct explainer *e)
{
    const struct attempt *a = e->attempt;
    const struct cluster *cluster = e->b->kube->cluster;
    wide placed = 0;
    EACH_IN (i, &a->placed)
        placed += amounts_value(task_spec(cluster, a->placed.at[i].task)->requests,
                                e->obstacle->resource);
    /* The members that the attempt did not reach also count towards the need. */
    struct obstacle whole = *e->obstacle;
    const struct job *job = a->job;
    if (a->is_gang && job->def.min_members > job->staying + job->finished)
        whole.need *= job->def.min_members - job->staying - job->finished;
    bool is_uniform = true;
    EACH_IN (i, &a->members)
        is_uniform &= amounts_value(task_spec(cluster, a->members.at[i].task)->requests,
                                    whole.resource) == e->obstacle->need;
    const struct obstacle *own = e->obstacle;
    e->obstacle = is_uniform ? &whole : own;
    add_amounts(e,
                !a->is_gang  ? "this pod"
                : is_uniform ? e->job
                             : atom_format(e->b->kube->atoms, "a part of %s", e->job),
                placed);
    e->obstacle = own;
}

static void add_members(struct explainer *e)
{
    const struct obstacle *o = e->obstacle;
    text_add(&e->text, "%s has %d of the %d members", e->job, (int)o->have, (int)o->need);
    if (o->role)
        text_add(&e->text, " in the role %s", o->role->name);
    text_add(&e->text, " that it needs; %d %s missing, gated or refused.", (int)(o->need - o->have),
             o->need - o->have == 1 ? "is" : "are");
}

static const char *name_of_task(struct kube *kube, task_id task)
{
    return kube_pod_of_task(kube, task) ? task_at(kube->cluster, task)->name
                                        : atom_format(kube->atoms, "a member of the task group %s",
                                                      task_at(kube->cluster, task)->name);
}

/* Returns a hint about a hold that alone keeps the task off a node, or NULL. */
static const char *find_hold(struct kube *kube, task_id task)
{
    struct cluster *cluster = kube->cluster;
    struct task_class *class;
    if (cluster->holders.count)
        must_succeed(task_class_of(cluster, task, &class));
    EACH_IN (i, &cluster->holders) {
        const struct task *holder = task_at(cluster, cluster->holders.at[i]);
        int64_t booked_from = task_booked_from(cluster, holder);
        if (!hold_blocks(cluster, cluster->holders.at[i], task) ||
            !task_class_fits(cluster, class, holder->held_node))
            continue;
        const char *yunikorn_hold = yunikorn_describe_hold(kube->batch, cluster->holders.at[i]);
        return yunikorn_hold
                   ? yunikorn_hold
                   : atom_format(kube->atoms, "the room on %s is %s for %s%s",
                                 kube_node_name(kube, holder->held_node),
                                 task_is_reserving(kube->cluster, holder) ? "reserved" : "held",
                                 kube_pod_of_task(kube, cluster->holders.at[i])
                                     ? holder->name
                                     : batch_job_describe(kube->batch,
                                                          batch_job_of(task_role(holder)->job)),
                                 booked_from == NEVER
                                     ? ""
                                     : atom_format(kube->atoms,
                                                   " from %.19sZ; a pod whose "
                                                   "activeDeadlineSeconds end by then may use it",
                                                   time_format(booked_from * 1000000).text));
    }
    return NULL;
}

static void add_nodes(struct explainer *e, task_id task)
{
    struct kube *kube = e->b->kube;
    assert(e->pod); /* a job with no pod is only ever stopped before it tries nodes */
    /* A placeholder has no pod, so the pod that is being explained stands in for it. */
    const struct pod *own = kube_pod_of_task(kube, task);
    struct pod failing = own ? *own : *e->pod;
    failing.engine.task = task;
    bool is_plain = !e->job &&
                    (e->b->config.scheduler == SCHEDULER_KUBERNETES ||
                     e->attempt->job->def.uses_kube_scheduler) &&
                    task_at(kube->cluster, task)->held_node == NO_NODE;
    struct refusal refusal = message_unschedulable(kube, &failing, !is_plain);
    const char *hold = e->out->hold = find_hold(kube, task);
    text_add(&e->text, "%s", refusal.message);
    e->out->refusal.hints = hold ? list_of_one(kube->atoms, hold) : refusal.hints;
    e->out->refusal.cause =
        hold ? atom_text(kube->atoms, "room is held for other pods") : refusal.cause;
    e->out->more_nodes_would_help = true;
}

static void add_gang_shortfall(struct explainer *e)
{
    const struct job *job = e->attempt->job;
    text_add(&e->text, " There is room for %u of the %u members that %s needs, and none for %s.",
             job->staying + job->finished, job->def.min_members, e->job,
             name_of_task(e->b->kube, e->obstacle->task));
    e->out->blocker = e->job;
}

static bool fits_some_node(struct kube *kube, task_id task)
{
    node_id node;
    must_succeed(choose_node(kube->cluster, task, &node));
    return node != NO_NODE;
}

static void describe_obstacle(struct explainer *e)
{
    const struct obstacle *o = e->obstacle;
    const struct batch_job *job = batch_job_of(e->attempt->job);
    switch (o->kind) {
    case OBSTACLE_REJECTED:
        text_add(&e->text, "%s cannot run: %s.", e->out->blocker = e->job,
                 job->refusal ? job->refusal
                 : job->unmodelled
                     ? job->unmodelled
                     : "ResourceReservationTimeout: its task groups did not all get room in time");
        break;
    case OBSTACLE_ADMISSION:
        text_add(&e->text, "%s is not admitted: ", e->job);
        add_amounts(e, "its minResources", 0);
        break;
    case OBSTACLE_MEMBERS:
        e->out->blocker = e->job;
        add_members(e);
        break;
    case OBSTACLE_RUNNING:
        text_add(&e->text, "%s may run %d application%s at once, and runs %d.", queue_name(e),
                 (int)o->limit, plural((size_t)o->limit), (int)o->have);
        break;
    case OBSTACLE_LIMIT:
        if (e->pod && !fits_some_node(e->b->kube, o->task))
            add_nodes(e, o->task);
        text_separate(&e->text, " Also, ");
        e->out->more_nodes_would_help = false;
        add_limit(e);
        break;
    default:
        if (volcano_add_shortage(e->b, e->attempt, e->job, &e->text)) {
            e->out->blocker = e->job;
            e->out->refusal.cause =
                atom_text(e->b->kube->atoms, levels_of_job(e->attempt->job)
                                                 ? "no domain has room for its gang"
                                                 : "no HyperNode has room for its gang");
            e->out->more_nodes_would_help = true;
            break;
        }
        add_nodes(e, o->task);
        if (e->attempt->is_gang)
            add_gang_shortfall(e);
    }
}

static const char *cause_of(const struct explainer *e)
{
    struct atoms *atoms = e->b->kube->atoms;
    switch (e->obstacle->kind) {
    case OBSTACLE_MEMBERS:
        return atom_text(atoms, "its gang lacks members");
    case OBSTACLE_ADMISSION:
    case OBSTACLE_LIMIT:
        return atom_format(atoms, "no more %s in %s", resource_name(e), e->out->blocker);
    default:
        return e->out->refusal.cause;
    }
}

/* Explains `pod`, or the job `whole` if `pod` is NULL. */
static struct explanation explain(struct kube *kube, const struct pod *pod, struct job *whole)
{
    struct attempt attempt = {&kube->queue_tree, whole};
    struct explanation out = {0};
    struct transaction trial = transaction_begin(kube->cluster);
    must_have_memory(scheduling_cycle_dry_run(&attempt, pod ? pod->engine.task : NO_TASK, false) !=
                     STOW_ENOMEM);
    const struct batch_job *job = batch_job_of(attempt.job);
    struct explainer e = {kube->batch,
                          pod,
                          &attempt,
                          &attempt.obstacle,
                          job ? batch_job_describe(kube->batch, job) : NULL,
                          .out = &out};
    out.kind = attempt.obstacle.kind;
    out.applies_to_whole_job =
        attempt.is_gang || (out.kind != OBSTACLE_NODES && out.kind != OBSTACLE_LIMIT);
    if (out.kind) {
        describe_obstacle(&e);
        out.refusal.message = text_finish(&e.text, kube->atoms);
        out.refusal.cause = cause_of(&e);
    }
    for (size_t i = 0; out.kind && i < attempt.placed.count; i++)
        if (kube_pod_of_task(kube, attempt.placed.at[i].task))
            must_have_memory(map_put(
                &out.fitting, task_at(kube->cluster, attempt.placed.at[i].task)->name, kube));
    transaction_rollback(kube->cluster, trial);
    attempt_free(&attempt);
    return out;
}

struct explanation explain_wait(struct kube *kube, const struct pod *pod)
{
    struct explanation out = explain(kube, pod, NULL);
    const char *better = out.kind ? predict_improvement(kube->batch, pod) : NULL;
    if (better)
        out.refusal.hints =
            list_join(kube->atoms, out.refusal.hints, list_of_one(kube->atoms, better));
    return out;
}

const char *explain_job(struct kube *kube, struct job *job)
{
    return explain(kube, NULL, job).refusal.message;
}
