/* Finds the doubts that an attempt raises. Either the input does not determine whether the emulated
 * scheduler would do what our rules did, or it lacks an object that the attempt depends on. Each
 * check returns the reason, or NULL.
 *
 * A doubt is stored in the pod's translation until the trial is undone, so it affects only the
 * answers that depend on that pod. */
#include "kube/batch/predict.h"

#include "kube/batch/dialect.h"
#include "kube/batch/volcano_topology.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"

static bool is_real_victim(const struct move *victim)
{
    return victim->reason != EVICT_ALREADY_TERMINATING;
}

static bool fits_on(struct cluster *cluster, task_id task, node_id node)
{
    struct task_class *class;
    bool fits;
    must_succeed(task_class_of(cluster, task, &class));
    must_succeed(fits_with_holds(cluster, class, task, node, &fits));
    return fits;
}

static const char *check_member_order(struct batch_state *b, const struct attempt *a)
{
    (void)b;
    if (a->was_gathered)
        return "its gang does not fit in the domain where its scheduler would put the first "
               "member, "
               "which the others' affinity then holds them to; " STOWPLAN_DOES_BETTER
               "tries every domain";
    return a->was_reordered
               ? "its gang does not fit with the members in their own order, and its "
                 "scheduler may try no other; " STOWPLAN_DOES_BETTER
                 "also tries the roles that lack members first, and the largest pods first"
               : NULL;
}

static const char *check_backfill(struct batch_state *b, const struct attempt *a)
{
    for (size_t i = 0; !b->config.backfills && i < a->placed.count; i++) {
        const struct pod *pod = kube_pod_of_task(b->kube, a->placed.at[i].task);
        if (!translate_bounds(b->kube, pod_spec_total(b->kube->atoms, pod->spec, false, NULL)))
            return "has no requests, and Volcano leaves such a pod to the action backfill, which "
                   "is not configured; " STOWPLAN_DOES_BETTER "places such pods anyway";
    }
    return NULL;
}

static const char *check_actions(struct batch_state *b, const struct attempt *a)
{
    (void)b;
    bool reclaims = false, preempts = false;
    EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count) {
        reclaims |= victim->reason == EVICT_TO_RECLAIM;
        preempts |= victim->reason != EVICT_TO_RECLAIM && is_real_victim(victim);
    }
    if (a->job->def.topology && a->job->def.topology->layout && (reclaims || preempts))
        return "needs evictions within one HyperNode, and Volcano may choose its victims "
               "elsewhere; " STOWPLAN_DOES_BETTER "frees one HyperNode";
    if (reclaims && preempts)
        return "needs victims both in its own queue and in another, and Volcano seeks only one "
               "kind at a time; " STOWPLAN_DOES_BETTER "evicts both kinds at once";
    return reclaims && a->voters & VOTER_QUEUE_ORDER
               ? "needs to reclaim, which Volcano's hierarchical drf allows only if its queue "
                 "still comes first afterwards; " STOWPLAN_DOES_BETTER
                 "reclaims by the shares that the weights give"
               : NULL;
}

/* Checks that the victims are on the nodes where the pods go, as Volcano requires. The caller has
 * unbound the placed members. */
static const char *check_victims_nodes(const struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    node_id first = a->evicted.at[0].node;
    bool are_together = true, are_where_used = true;
    EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count) {
        bool is_used = victim->goes_with_gang || !is_real_victim(victim);
        EACH_IN (i, &a->placed)
            is_used |=
                a->placed.at[i].task == victim->preemptor && a->placed.at[i].node == victim->node;
        are_where_used &= is_used;
        are_together &= victim->node == first;
    }
    if (are_where_used ||
        (are_together && a->placed.count == 1 && fits_on(cluster, a->placed.at[0].task, first)))
        return NULL;
    return "needs room in its queue from victims on other nodes than its own, and Volcano evicts "
           "only where it places the pod; " STOWPLAN_DOES_BETTER "evicts on any node";
}

/* Returns the ancestor of `queue` (or `queue` itself) that is a child of the lowest common ancestor
 * of the two queues. */
static const struct queue *branch_towards(const struct queue *queue, const struct queue *other)
{
    for (; queue->entity.parent; queue = queue->entity.parent)
        for (const struct queue *above = other; above; above = above->entity.parent)
            if (above == queue->entity.parent)
                return queue;
    return queue;
}

/* Returns whether a victim's replacement, in a queue of higher priority, could borrow the room
 * again. */
static bool replacement_could_retake_room(const struct attempt *a, const struct move *victim)
{
    const struct queue *own = a->job->entity.parent;
    const struct queue *other = queue_tree_job_of(a->tree, victim->task)->entity.parent;
    return victim->reason == EVICT_TO_RECLAIM && !a->tree->policy.deserved_is_limit &&
           task_at(a->tree->cluster, victim->task)->replaceable &&
           branch_towards(other, own)->def.priority > branch_towards(own, other)->def.priority;
}

/* Returns a task that was tried before this attempt and could use the victims' room, or NO_TASK. */
static task_id competitor_for_room(const struct attempt *a)
{
    struct queue_tree *tree = a->tree;
    EACH_IN (i, &tree->parked) {
        struct job *job = CONTAINER_OF(tree->parked.at[i], struct job, in_parked);
        const struct pending_task *pending =
            job->parked.count ? job->parked.at : pending_first(job);
        struct obstacle obstacle;
        if (job == a->job || !pending || !pending_contains(tree, pending->task) ||
            (!job->progress.is_admitted && job != &tree->default_job) || job->def.is_rejected ||
            job->def.min_members > job->staying + job->finished + a->placed.count ||
            limits_block_task(tree, pending->task, COUNT_ALL, &obstacle))
            continue;
        EACH_IN (v, &a->evicted)
            if (fits_on(tree->cluster, pending->task, a->evicted.at[v].node))
                return pending->task;
    }
    return NO_TASK;
}

static const char *check_freed_room(struct batch_state *b, const struct attempt *a)
{
    struct cluster *cluster = b->kube->cluster;
    if (!a->evicted.count)
        return NULL;
    struct transaction trial = transaction_begin(cluster);
    EACH_IN (i, &a->placed)
        must_succeed(task_unbind(cluster, a->placed.at[i].task));
    const char *reason = check_victims_nodes(a);
    task_id competitor = competitor_for_room(a);
    transaction_rollback(cluster, trial);
    EACH_IN (i, &a->evicted)
        competitor = replacement_could_retake_room(a, &a->evicted.at[i]) ? a->evicted.at[i].task
                                                                         : competitor;
    if (reason || competitor == NO_TASK)
        return reason;
    return atom_format(b->kube->atoms,
                       "needs evictions, and Volcano may give the freed room to %s, which comes "
                       "first; " STOWPLAN_DOES_BETTER "holds that room",
                       task_at(cluster, competitor)->name);
}

static wide freed_for(const struct attempt *a, task_id member, int64_t resource)
{
    wide sum = 0;
    EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count)
        if (victim->preemptor == member && is_real_victim(victim))
            sum += amounts_value(task_spec(a->tree->cluster, victim->task)->requests, resource);
    return sum;
}

/* In YuniKorn's TryPreemption(), the victims must add up to the request however much is already
 * free, and must fit in what is left of the preemptor's guarantee. */
static const char *check_victims_sizes(struct batch_state *b, const struct attempt *a)
{
    for (size_t m = 0; a->evicted.count && m < a->placed.count; m++) {
        task_id member = a->placed.at[m].task;
        const struct amount *requests = task_spec(b->kube->cluster, member)->requests;
        bool is_any_less = false, is_any_more = false, exceeds_guarantee = false;
        EACH_AMOUNT (i, requests) {
            const struct resource_usage *usage =
                entity_usage(&a->job->entity.parent->entity, requests[i].resource);
            wide freed = freed_for(a, member, requests[i].resource);
            is_any_less |= freed && freed < requests[i].value;
            is_any_more |= freed > requests[i].value;
            exceeds_guarantee |=
                usage->guarantee &&
                usage_staying(usage) - requests[i].value + freed > usage->guarantee;
        }
        if (exceeds_guarantee || (is_any_less && !is_any_more))
            return "needs victims that are smaller than it is, or larger than what is left of its "
                   "queue's guarantee, and YuniKorn may evict none; " STOWPLAN_DOES_BETTER
                   "evicts any victims that make room";
    }
    return NULL;
}

static wide missing_from(const struct job *gang, int64_t resource)
{
    wide sum = 0;
    EACH_IN (i, &gang->roles) {
        const struct role *role = gang->roles.at[i];
        if (role->placeholder && role->staying < role->min_members)
            sum += (wide)(role->min_members - role->staying) *
                   amounts_value(role->placeholder->requests, resource);
    }
    return sum;
}

/* YuniKorn alternates between queues, so it interleaves the placeholders of gangs in different
 * queues. */
static const char *check_competing_gangs(struct batch_state *b, const struct attempt *a)
{
    if (!a->is_gang)
        return NULL;
    EACH_BATCH_JOB (other, b) {
        const struct job *gang = other->job;
        if (!gang->def.has_placeholders || !gang->members || gang->def.is_rejected ||
            !job_is_forming(gang) || gang->entity.parent == a->job->entity.parent)
            continue;
        EACH_IN (i, &a->job->entity.usages) {
            const struct resource *resource =
                b->kube->cluster->resources.at[a->job->entity.usages.at[i].resource];
            if (missing_from(gang, resource->number) >
                wide_max(resource->total_capacity - resource->total_used, 0))
                return atom_text(b->kube->atoms,
                                 "competes with another queue's gang, and YuniKorn may give each "
                                 "a part of its placeholders; " STOWPLAN_DOES_BETTER
                                 "gives a gang all of its room or none");
        }
    }
    return NULL;
}

/* YuniKorn names its placeholder pods "tg-APPLICATION-GROUP-SUFFIX". */
static bool is_placeholder(const struct pod *pod)
{
    return pod && text_begins(object_name(&pod->object), "tg-");
}

static const char *check_own_placeholders(struct batch_state *b, const struct attempt *a)
{
    if (a->is_gang || !a->job->def.has_placeholders ||
        is_placeholder(kube_pod_of_task(b->kube, a->placed.at[0].task)))
        return NULL;
    EACH_MEMBER (id, a->job) {
        const struct task *task = task_at(b->kube->cluster, id);
        if (task->node == NO_NODE && task->held_node == NO_NODE &&
            is_placeholder(kube_pod_of_task(b->kube, id)))
            return "is in an application whose placeholders do not fit, and YuniKorn starts none "
                   "of its pods until they fit or time out; " STOWPLAN_DOES_BETTER
                   "needs no placeholders";
    }
    return NULL;
}

static bool is_ahead(const struct cluster *cluster, const struct task *a, const struct task *b)
{
    int64_t own = a->group->spec->priority, other = b->group->spec->priority;
    return own != other ? own > other
           : task_created(cluster, a) != task_created(cluster, b)
               ? task_created(cluster, a) < task_created(cluster, b)
               : strcmp(a->name, b->name) < 0;
}

/* After backing off from an application, YuniKorn starts again with the same pods. */
static const char *check_backoff(struct batch_state *b, const struct attempt *a)
{
    struct cluster *cluster = b->kube->cluster;
    uint32_t left = batch_job_of(a->job)->max_unschedulable_asks;
    if (!left)
        return NULL;
    EACH_MEMBER (id, a->job) {
        node_id node;
        if (!pending_contains(a->tree, id) ||
            !is_ahead(cluster, task_at(cluster, id), task_at(cluster, a->placed.at[0].task)))
            continue;
        must_succeed(choose_node(cluster, id, &node));
        if (node == NO_NODE && !--left)
            return "comes after pods of its application that fit nowhere, and YuniKorn may never "
                   "get past those; " STOWPLAN_DOES_BETTER
                   "ignores application.unschedasks.backoff";
    }
    return NULL;
}

static const char *check_emulation(struct batch_state *b, const struct attempt *a)
{
    static const struct {
        enum scheduler_type scheduler_type; /* SCHEDULER_KUBERNETES for every emulation */
        const char *(*run)(struct batch_state *b, const struct attempt *a);
    } checks[] = {
        {SCHEDULER_KUBERNETES, check_member_order},   {SCHEDULER_VOLCANO, check_backfill},
        {SCHEDULER_VOLCANO, check_actions},           {SCHEDULER_VOLCANO, check_freed_room},
        {SCHEDULER_YUNIKORN, check_victims_sizes},    {SCHEDULER_YUNIKORN, check_competing_gangs},
        {SCHEDULER_YUNIKORN, check_own_placeholders}, {SCHEDULER_YUNIKORN, check_backoff},
    };
    bool is_configured = a->job->def.emulation == &b->config.emulation;
    const char *reason = NULL;
    for (size_t i = 0; !reason && a->job->def.emulation && i < COUNT_OF(checks); i++)
        if (!checks[i].scheduler_type ||
            (is_configured && checks[i].scheduler_type == b->config.scheduler))
            reason = checks[i].run(b, a);
    return reason || !a->job->def.emulation ? reason : volcano_network_doubt(b, a->job);
}

/* `job` is NULL for the default job. */
static const char *check_priority_class(struct kube *kube, const struct batch_job *job)
{
    return job && job->unlisted_priority_class
               ? atom_format(kube->atoms,
                             "the PriorityClass %s of PodGroup %s decides who is evicted, and is "
                             "not in the dump; %s",
                             job->unlisted_priority_class, job->key,
                             kube_how_to_add(kube, KIND_PRIORITY_CLASS))
               : NULL;
}

static const char *check_unlisted(struct batch_state *b, const struct attempt *a)
{
    struct kube *kube = b->kube;
    const struct batch_job *job = batch_job_of(a->job);
    if (job && job->unlisted_queue)
        return atom_format(kube->atoms, "its Queue %s may have a limit, and is not in the dump; %s",
                           job->unlisted_queue, kube_how_to_add(kube, KIND_QUEUE));
    if (usage_is_unlisted(b) && !a->job->def.uses_kube_scheduler)
        return "the usage plugin keeps it off busy nodes, and the input has no measured load";
    const char *reason = a->evicted.count ? check_priority_class(kube, job) : NULL;
    for (size_t i = 0; !reason && i < a->evicted.count; i++)
        reason = check_priority_class(
            kube, batch_job_of(queue_tree_job_of(a->tree, a->evicted.at[i].task)));
    return reason;
}

/* Adds a doubt to the task's pod, or a note if --assume accepts it. A placeholder has no pod, and
 * is skipped. */
static void doubt_task(struct kube *kube, task_id task, enum doubt doubt,
                       enum assumption assumption, const char *reason)
{
    struct pod *pod = kube_pod_of_task(kube, task);
    if (!pod || pod->engine.translation->doubt >= doubt)
        return;
    struct translation changed = *pod->engine.translation;
    reason = atom_text(kube->atoms, reason);
    if (notes_is_accepted(&kube->notes, assumption)) {
        const char *note = notes_accepted_text(kube->atoms, assumption, "A pod", reason);
        if (list_has(changed.assumed, note))
            return;
        changed.assumed = list_join(kube->atoms, changed.assumed, list_of_one(kube->atoms, note));
    } else {
        changed.doubt = doubt;
        changed.doubt_reason = reason;
        changed.assumption = assumption;
    }
    UNDO_SAVE(&kube->undo_log, pod->engine.translation);
    pod->engine.translation = undo_log_copy(&kube->undo_log, &changed, sizeof changed);
}

static void doubt_placed(const struct attempt *a, struct kube *kube, enum assumption assumption,
                         const char *reason)
{
    for (size_t i = 0; reason && i < a->placed.count; i++)
        doubt_task(kube, a->placed.at[i].task, YES_IS_UNSURE, assumption, reason);
}

static void doubt_pending(const struct attempt *a, struct kube *kube, enum assumption assumption,
                          const char *reason)
{
    if (!reason)
        return;
    EACH_MEMBER (id, a->job)
        if (pending_contains(a->tree, id))
            doubt_task(kube, id, ALL_IS_UNSURE, assumption, reason);
}

/* Doubts a failed attempt if its job's PriorityClass is unknown, since with its real priority the
 * job might preempt, if its HyperNodes may be larger than we take them to be, or if the search gave
 * up. */
static void doubt_failure(struct kube *kube, const struct attempt *a)
{
    if (a->tree->policy.preemption != PREEMPT_NOWHERE)
        doubt_pending(a, kube, ASSUME_UNLISTED, check_priority_class(kube, batch_job_of(a->job)));
    doubt_pending(a, kube, ASSUME_STOWPLAN, volcano_network_doubt(kube->batch, a->job));
    if (a->is_undecided)
        doubt_pending(a, kube, NOT_ASSUMABLE,
                      "its gang has unlike members or subgroups, and the search for room gave up "
                      "before it had tried every arrangement");
}

void predict_add_doubts(void *context, const struct attempt *a)
{
    struct batch_state *b = context;
    if (a->obstacle.kind) {
        doubt_failure(b->kube, a);
    } else if (a->placed.count) {
        doubt_placed(a, b->kube, ASSUME_UNLISTED, check_unlisted(b, a));
        if (batch_job_of(a->job) && batch_job_of(a->job)->origin == JOB_FROM_DIALECT)
            doubt_placed(a, b->kube, ASSUME_ADD_ONS, b->config.dialect->jobs->check_success(b, a));
        else
            doubt_placed(a, b->kube, ASSUME_STOWPLAN, check_emulation(b, a));
        doubt_placed(a, b->kube, ASSUME_RACKS, volcano_growth_doubt(b, a));
    }
}
