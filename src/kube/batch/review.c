/* The doubts that an attempt raises: the input does not settle whether the peer would do what our
 * rules have done, or it lacks something that the attempt rests on. Each check returns why, or
 * NULL.
 *
 * A doubt becomes a part of the pod's translation until the trial is undone, so it clouds only the
 * answers that rest on that pod. */
#include "kube/batch/predict.h"

#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/line.h"

static bool is_real_victim(const struct move *victim)
{
    return victim->ground != GROUND_LEAVING;
}

static bool fits_on(struct cluster *cluster, task_id task, node_id node)
{
    struct shape *shape;
    bool fits;
    must_succeed(shape_of(cluster, task, &shape));
    must_succeed(holds_admit(cluster, shape, task, node, &fits));
    return fits;
}

static const char *check_member_order(struct batcher *b, const struct attempt *a)
{
    (void)b;
    return a->was_reordered ? "its gang does not fit with the members in their own order, and its "
                              "scheduler may try no other; " DOES_BETTER
                              "also tries the roles that are short, and the largest, first"
                            : NULL;
}

static const char *check_backfill(struct batcher *b, const struct attempt *a)
{
    for (size_t i = 0; !b->config.backfills && i < a->placed.count; i++) {
        const struct pod *pod = world_pod(b->kube, a->placed.at[i].task);
        if (!translate_bounds(b->kube, pod_spec_total(b->kube->atoms, pod->spec, false, NULL)))
            return "has no requests, and Volcano leaves such a pod to the action backfill, which "
                   "is not configured; " DOES_BETTER "places it all the same";
    }
    return NULL;
}

static const char *check_actions(struct batcher *b, const struct attempt *a)
{
    (void)b;
    bool reclaims = false, preempts = false;
    EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count) {
        reclaims |= victim->ground == GROUND_RECLAIM;
        preempts |= victim->ground != GROUND_RECLAIM && is_real_victim(victim);
    }
    if (reclaims && preempts)
        return "needs victims both in its own queue and in another, and Volcano seeks only one "
               "kind at a time; " DOES_BETTER "takes both at once";
    return reclaims && a->voters & VOTER_QUEUE_ORDER
               ? "needs to reclaim, which Volcano's hierarchical drf allows only if its queue "
                 "still comes first afterwards; " DOES_BETTER "goes by what the weights give"
               : NULL;
}

/* Volcano evicts only on the node where it places a pod. The members are unbound. */
static const char *check_victims_nodes(const struct attempt *a)
{
    struct cluster *cluster = a->share->cluster;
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
           "only where it places the pod; " DOES_BETTER "evicts on any node";
}

static const struct queue *branch_towards(const struct queue *queue, const struct queue *other)
{
    for (; queue->account.parent; queue = queue->account.parent)
        for (const struct queue *above = other; above; above = above->account.parent)
            if (above == queue->account.parent)
                return queue;
    return queue;
}

/* Whether a victim's replacement, in a queue that goes first, could borrow the room again. */
static bool comes_back_first(const struct attempt *a, const struct move *victim)
{
    const struct queue *own = a->job->account.parent;
    const struct queue *other = share_job_of(a->share, victim->task)->account.parent;
    return victim->ground == GROUND_RECLAIM && !a->share->policy.deserved_is_limit &&
           task_at(a->share->cluster, victim->task)->replaceable &&
           branch_towards(other, own)->def.priority > branch_towards(own, other)->def.priority;
}

/* A task that has had its turn before this one, and could use the victims' room; or NO_TASK. */
static task_id rival_for_room(const struct attempt *a)
{
    struct share *share = a->share;
    EACH_IN (i, &share->parked) {
        struct job *job = OWNER_OF(share->parked.at[i], struct job, parking);
        const struct waiter *waiter = job->parked.count ? job->parked.at : line_first(job);
        struct obstacle obstacle;
        if (job == a->job || !waiter || !line_has(share, waiter->task) ||
            (!job->progress.is_admitted && job != &share->loose) || job->def.is_barred ||
            job->def.min_members > job->staying + job->finished + a->placed.count ||
            limits_bar_task(share, waiter->task, COUNT_ALL, &obstacle))
            continue;
        EACH_IN (v, &a->evicted)
            if (fits_on(share->cluster, waiter->task, a->evicted.at[v].node))
                return waiter->task;
    }
    return NO_TASK;
}

static const char *check_freed_room(struct batcher *b, const struct attempt *a)
{
    struct cluster *cluster = b->kube->cluster;
    if (!a->evicted.count)
        return NULL;
    struct transaction trial = transaction_begin(cluster);
    EACH_IN (i, &a->placed)
        must_succeed(task_unbind(cluster, a->placed.at[i].task));
    const char *reason = check_victims_nodes(a);
    task_id rival = rival_for_room(a);
    transaction_rollback(cluster, trial);
    EACH_IN (i, &a->evicted)
        rival = comes_back_first(a, &a->evicted.at[i]) ? a->evicted.at[i].task : rival;
    if (reason || rival == NO_TASK)
        return reason;
    return atom_format(b->kube->atoms,
                       "needs evictions, and Volcano may give the freed room to %s, which comes "
                       "first; " DOES_BETTER "holds that room",
                       task_at(cluster, rival)->name);
}

static wide freed_for(const struct attempt *a, task_id member, int64_t resource)
{
    wide sum = 0;
    EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count)
        if (victim->preemptor == member && is_real_victim(victim))
            sum += amounts_value(task_spec(a->share->cluster, victim->task)->requests, resource);
    return sum;
}

/* In TryPreemption(), the victims must add up to the request, whatever is free already, and must
 * fit in what is left of the asker's guarantee. */
static const char *check_victims_sizes(struct batcher *b, const struct attempt *a)
{
    for (size_t m = 0; a->evicted.count && m < a->placed.count; m++) {
        task_id member = a->placed.at[m].task;
        const struct amount *requests = task_spec(b->kube->cluster, member)->requests;
        bool is_any_less = false, is_any_more = false, passes_guarantee = false;
        EACH_VALUE (i, requests) {
            const struct stake *stake =
                stake_of(&a->job->account.parent->account, requests[i].resource);
            wide freed = freed_for(a, member, requests[i].resource);
            is_any_less |= freed && freed < requests[i].value;
            is_any_more |= freed > requests[i].value;
            passes_guarantee |= stake->guarantee &&
                                stake_staying(stake) - requests[i].value + freed > stake->guarantee;
        }
        if (passes_guarantee || (is_any_less && !is_any_more))
            return "needs victims that are smaller than it is, or larger than what is left of its "
                   "queue's guarantee, and YuniKorn may take none; " DOES_BETTER
                   "takes those that make room";
    }
    return NULL;
}

static wide missing_from(const struct job *gang, int64_t resource)
{
    wide sum = 0;
    EACH_IN (i, &gang->roles) {
        const struct role *role = gang->roles.at[i];
        if (role->stand_in && role->staying < role->min_members)
            sum += (wide)(role->min_members - role->staying) *
                   amounts_value(role->stand_in->requests, resource);
    }
    return sum;
}

/* Queues take turns, so the placeholders of gangs in two of them come in mixed order. */
static const char *check_rival_gangs(struct batcher *b, const struct attempt *a)
{
    if (!a->is_gang)
        return NULL;
    EACH_BATCH_JOB (other, b) {
        const struct job *gang = other->job;
        if (!gang->def.has_stand_ins || !gang->members || gang->def.is_barred ||
            !job_is_forming(gang) || gang->account.parent == a->job->account.parent)
            continue;
        EACH_IN (i, &a->job->account.stakes) {
            const struct resource *resource =
                b->kube->cluster->resources.at[a->job->account.stakes.at[i].resource];
            if (missing_from(gang, resource->number) >
                wide_max(resource->total_capacity - resource->total_used, 0))
                return atom_text(b->kube->atoms,
                                 "competes with another queue's gang, and YuniKorn may give each "
                                 "a part of its placeholders; " DOES_BETTER
                                 "gives a gang all of its room or none");
        }
    }
    return NULL;
}

/* YuniKorn names them "tg-APPLICATION-GROUP-SUFFIX". */
static bool is_placeholder(const struct pod *pod)
{
    return pod && text_begins(object_name(&pod->object), "tg-");
}

static const char *check_own_placeholders(struct batcher *b, const struct attempt *a)
{
    if (a->is_gang || !a->job->def.has_stand_ins ||
        is_placeholder(world_pod(b->kube, a->placed.at[0].task)))
        return NULL;
    EACH_MEMBER (id, a->job) {
        const struct task *task = task_at(b->kube->cluster, id);
        if (task->node == NO_NODE && task->held_node == NO_NODE &&
            is_placeholder(world_pod(b->kube, id)))
            return "has placeholders that find no room, and YuniKorn starts no pod of it until "
                   "they do, or time out; " DOES_BETTER "needs no placeholders";
    }
    return NULL;
}

static bool is_ahead(const struct task *a, const struct task *b)
{
    int64_t own = a->group->spec->priority, other = b->group->spec->priority;
    return own != other               ? own > other
           : a->created != b->created ? a->created < b->created
                                      : strcmp(a->name, b->name) < 0;
}

/* After a pause, YuniKorn begins again with the same pods. */
static const char *check_backoff(struct batcher *b, const struct attempt *a)
{
    struct cluster *cluster = b->kube->cluster;
    uint32_t left = batch_job_of(a->job)->backoff;
    if (!left)
        return NULL;
    EACH_MEMBER (id, a->job) {
        node_id node;
        if (!line_has(a->share, id) ||
            !is_ahead(task_at(cluster, id), task_at(cluster, a->placed.at[0].task)))
            continue;
        must_succeed(choose_node(cluster, id, &node));
        if (node == NO_NODE && !--left)
            return "comes after pods of its application that fit nowhere, and YuniKorn may never "
                   "get past those; " DOES_BETTER "ignores application.unschedasks.backoff";
    }
    return NULL;
}

static const char *check_peer(struct batcher *b, const struct attempt *a)
{
    static const struct {
        enum flavour flavour; /* FLAVOUR_KUBERNETES for every peer */
        const char *(*run)(struct batcher *b, const struct attempt *a);
    } checks[] = {
        {FLAVOUR_KUBERNETES, check_member_order},   {FLAVOUR_VOLCANO, check_backfill},
        {FLAVOUR_VOLCANO, check_actions},           {FLAVOUR_VOLCANO, check_freed_room},
        {FLAVOUR_YUNIKORN, check_victims_sizes},    {FLAVOUR_YUNIKORN, check_rival_gangs},
        {FLAVOUR_YUNIKORN, check_own_placeholders}, {FLAVOUR_YUNIKORN, check_backoff},
    };
    bool is_configured = a->job->def.peer == &b->config.peer;
    const char *reason = NULL;
    for (size_t i = 0; !reason && a->job->def.peer && i < COUNT_OF(checks); i++)
        if (!checks[i].flavour || (is_configured && checks[i].flavour == b->config.flavour))
            reason = checks[i].run(b, a);
    return reason;
}

/* `job` is NULL for the loose one. */
static const char *check_class(struct kube *kube, const struct batch_job *job)
{
    return job && job->unlisted_class
               ? atom_format(kube->atoms,
                             "the PriorityClass %s of PodGroup %s decides who is evicted, and is "
                             "not in the dump; %s",
                             job->unlisted_class, job->key,
                             kube_how_to_add(kube, KIND_PRIORITY_CLASS))
               : NULL;
}

static const char *check_unlisted(struct batcher *b, const struct attempt *a)
{
    struct kube *kube = b->kube;
    const struct batch_job *job = batch_job_of(a->job);
    if (job && job->unlisted_queue)
        return atom_format(kube->atoms, "its Queue %s may have a limit, and is not in the dump; %s",
                           job->unlisted_queue, kube_how_to_add(kube, KIND_QUEUE));
    if (usage_is_unlisted(b) && !a->job->def.is_outsider)
        return "the usage plugin keeps it off busy nodes, and the input has no measured load";
    const char *reason = a->evicted.count ? check_class(kube, job) : NULL;
    for (size_t i = 0; !reason && i < a->evicted.count; i++)
        reason = check_class(kube, batch_job_of(share_job_of(a->share, a->evicted.at[i].task)));
    return reason;
}

/* A stand-in has no pod. */
static void doubt_task(struct kube *kube, task_id task, enum doubt doubt,
                       enum assumption assumption, const char *reason)
{
    struct pod *pod = world_pod(kube, task);
    if (!pod || pod->translation->doubt >= doubt)
        return;
    struct translation changed = *pod->translation;
    reason = atom_text(kube->atoms, reason);
    if (notes_accept(&kube->notes, assumption)) {
        const char *note = notes_word_accepted(kube->atoms, assumption, "A pod", reason);
        if (list_has(changed.assumed, note))
            return;
        changed.assumed = list_join(kube->atoms, changed.assumed, list_of_one(kube->atoms, note));
    } else {
        changed.doubt = doubt;
        changed.doubt_reason = reason;
        changed.assumption = assumption;
    }
    TRAIL(&kube->trail, pod->translation);
    pod->translation = trail_copy(&kube->trail, &changed, sizeof changed);
}

static void doubt_placed(const struct attempt *a, struct kube *kube, enum assumption assumption,
                         const char *reason)
{
    for (size_t i = 0; reason && i < a->placed.count; i++)
        doubt_task(kube, a->placed.at[i].task, YES_IS_UNSURE, assumption, reason);
}

/* With the priority that its group really has, it might evict. */
static void review_failure(struct kube *kube, const struct attempt *a)
{
    if (a->share->policy.preemption == PREEMPT_NOWHERE)
        return;
    const char *reason = check_class(kube, batch_job_of(a->job));
    if (reason) {
        EACH_MEMBER (id, a->job)
            if (line_has(a->share, id))
                doubt_task(kube, id, ALL_IS_UNSURE, ASSUME_UNLISTED, reason);
    }
}

void review_attempt(void *context, const struct attempt *a)
{
    struct batcher *b = context;
    if (a->obstacle.kind) {
        review_failure(b->kube, a);
    } else if (a->placed.count) {
        doubt_placed(a, b->kube, ASSUME_UNLISTED, check_unlisted(b, a));
        doubt_placed(a, b->kube, ASSUME_STOWPLAN, check_peer(b, a));
    }
}
