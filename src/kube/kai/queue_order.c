/* Follows GetQueueOrderResult() of KAI's plugin proportion. Most of its rules look at a queue as it
 * would be with its next job placed. */
#include "kube/kai/queue_order.h"

#include "kube/kai/queues.h"
#include "sched/queue/order.h"
#include "sched/queue/pending.h"

enum {
    NO_SHARE_FACTOR = 1000, /* what usage is multiplied by where a queue may have nothing */
    PRIORITY_BITS = 34,
};

/* One resource of a queue. */
struct standing {
    double allocated, with_job, fair_share;
    double quota;       /* negative if it is unlimited */
    double allocatable; /* the greater of its quota and its fair share, within its limit */
    double total;       /* in the cluster */
};

/* Returns NULL if a queue below has just run out of work. This one is then ordered again. */
static struct job *next_job(const struct queue *queue)
{
    if (!queue->ready.count)
        return NULL;
    struct sched_entity *first =
        CONTAINER_OF(heap_first(&queue->ready), struct sched_entity, in_ready);
    return first->is_job ? (struct job *)first : next_job((const struct queue *)first);
}

/* Returns what the job asks for next: the members that its minimum lacks, or else one. */
static double next_request(struct job *job, int64_t resource)
{
    const struct cluster *cluster = job->tree->cluster;
    int64_t missing = (int64_t)job->def.min_members - job->staying - job->finished;
    if (missing < 2 && pending_first(job))
        return (double)amounts_value(task_spec(cluster, pending_first(job)->task)->requests,
                                     resource);
    double sum = 0;
    EACH_MEMBER (id, job)
        if (pending_contains(job->tree, id) && missing-- > 0)
            sum += (double)amounts_value(task_spec(cluster, id)->requests, resource);
    return sum;
}

static struct standing standing_of(const struct kai_state *kai, const struct queue *queue,
                                   enum kai_resource which)
{
    int64_t resource = kai->resources[which], limit = kai_limit_of(queue, resource);
    const struct resource_usage *usage = entity_usage(&queue->entity, resource);
    struct standing s = {
        .allocated = usage ? wide_to_double(usage_staying(usage)) : 0,
        .fair_share = usage ? wide_to_double(wide_max(usage->deserved, 0)) : 0,
        .quota = ((const struct kai_queue_state *)queue->context)->bounds[which].quota,
        .total = wide_to_double(queue_tree_capacity(&kai->kube->queue_tree, resource))};
    struct job *next = next_job(queue);
    s.with_job = s.allocated + (next ? next_request(next, resource) : 0);
    s.allocatable = s.quota < 0 ? s.total : s.quota > s.fair_share ? s.quota : s.fair_share;
    if (limit != UNSET && (s.quota < 0 || (double)limit < s.allocatable))
        s.allocatable = (double)limit;
    return s;
}

static void raise_share(double *share, double used, double allocatable)
{
    double own = allocatable > 0 ? used / allocatable : used * NO_SHARE_FACTOR;
    *share = own > *share ? own : *share;
}

bool kai_write_queue_key(void *context, const struct queue *queue, struct queue_key *out)
{
    const struct kai_queue_state *state = queue->context;
    if (!state)
        return false;
    bool is_over_in_all = true, exceeds_quota = false, has_no_share = false;
    double share = 0, share_with_job = 0, size = 0;
    for (enum kai_resource which = 0; which < KAI_RESOURCES; which++) {
        struct standing s = standing_of(kai_of(context), queue, which);
        is_over_in_all &= s.allocated > s.fair_share;
        exceeds_quota |= s.quota >= 0 && s.with_job > s.quota;
        has_no_share |= s.allocatable <= 0 && s.with_job > 0;
        raise_share(&share, s.allocated, s.allocatable);
        raise_share(&share_with_job, s.with_job, s.allocatable);
        size += s.total > 0 ? s.allocatable / s.total : 0;
    }
    int64_t rank = 2 * is_over_in_all + exceeds_quota;
    *out = (struct queue_key){{(rank << PRIORITY_BITS) - 2 * queue->def.priority + has_no_share,
                               order_key_of(share_with_job), order_key_of(share),
                               order_key_of(size), state->created}};
    return true;
}
