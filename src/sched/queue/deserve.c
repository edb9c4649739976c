/* What each queue may have and what it deserves, from the root down, one resource at a time. */
#include "sched/queue/ledger.h"
#include "sched/queue/peer.h"

/* The fraction in a level, so that a step of one gives no queue more than one unit. */
#define LEVEL_BITS 16

#define EACH_CHILD_STAKE(queue, stake, parent, resource)                                           \
    EACH_CHILD (queue##_account, parent)                                                           \
        for (struct queue *queue = queue##_account->is_job ? NULL                                  \
                                                           : (struct queue *)queue##_account;      \
             queue; (queue) = NULL)                                                                \
            for (struct stake *stake = stake_of(queue##_account, resource); stake; (stake) = NULL)

static wide stated(const struct amount *amounts, int64_t resource)
{
    EACH_VALUE (i, amounts)
        if (amounts[i].resource == resource)
            return amounts[i].value;
    return UNSET;
}

/* What a queue gets when each unit of weight is worth `level`. */
static wide portion(const struct queue *queue, const struct stake *stake, wide level)
{
    wide most = wide_min(stake->ceiling, stake->of[DEMAND]);
    wide fair = wide_min((level * (int64_t)queue->def.weight) >> LEVEL_BITS, most);
    return stake->of[DEMAND] ? wide_max(fair, stake->guarantee) : 0;
}

static wide portions(const struct queue *parent, int64_t resource, wide level)
{
    wide all = 0;
    EACH_CHILD_STAKE (queue, stake, parent, resource)
        all += portion(queue, stake, level);
    return all;
}

/* Weighted max-min fairness. What rounding leaves goes to the newest queues, a unit each. */
static void divide(const struct queue *parent, int64_t resource, wide pool)
{
    wide low = 0, high = pool << LEVEL_BITS;
    if (portions(parent, resource, high) <= pool)
        low = high;
    while (high - low > 1) {
        wide middle = low + (high - low) / 2;
        *(portions(parent, resource, middle) <= pool ? &low : &high) = middle;
    }
    wide left = pool - portions(parent, resource, low);
    EACH_CHILD_STAKE (queue, stake, parent, resource) {
        wide least = portion(queue, stake, low);
        stake->deserved = left > 0 ? portion(queue, stake, high) : least;
        left -= stake->deserved - least;
    }
}

static double real_portion(const struct queue *queue, const struct stake *stake, double level)
{
    double most = wide_as_real(wide_min(stake->ceiling, stake->of[PEER_DEMAND]));
    double fair = level * queue->def.weight < most ? level * queue->def.weight : most;
    double least = stake->of[PEER_DEMAND] ? (double)stake->guarantee : 0;
    return fair > least ? fair : least;
}

/* As Volcano's proportion plugin: every request counts, and a fraction of a unit is of no use. */
static void divide_as_peer(const struct queue *parent, int64_t resource, wide pool)
{
    const double rounding = 1 + 1e-12;
    double low = 0, high = wide_as_real(pool);
    for (int step = 0; step < 64; step++) {
        double middle = (low + high) / 2, all = 0;
        EACH_CHILD_STAKE (queue, stake, parent, resource)
            all += real_portion(queue, stake, middle);
        *(all <= wide_as_real(pool) ? &low : &high) = middle;
    }
    EACH_CHILD_STAKE (queue, stake, parent, resource) {
        wide most = wide_max(wide_min(stake->ceiling, stake->of[PEER_DEMAND]), stake->guarantee);
        stake->deserved = wide_min((wide)(real_portion(queue, stake, high) * rounding), most);
    }
}

static void deserve_under(struct share *share, const struct queue *parent, int64_t resource,
                          wide ceiling, wide deserved)
{
    const struct share_policy *policy = &share->policy;
    wide guaranteed = 0, pool = share_pool(share, resource);
    EACH_CHILD_STAKE (queue, stake, parent, resource)
        guaranteed += stake->guarantee = amounts_value(queue->def.guarantee, resource);
    EACH_CHILD_STAKE (queue, stake, parent, resource) {
        wide limit = stated(queue->def.limit, resource),
             own = stated(queue->def.deserved, resource);
        stake->ceiling = limit == UNSET ? ceiling : wide_min(limit, ceiling);
        if (policy->keeps_guarantees_free)
            stake->ceiling =
                wide_min(stake->ceiling, wide_max(ceiling - guaranteed, 0) + stake->guarantee);
        stake->deserved =
            wide_max(wide_min(own, stake->ceiling), stated(queue->def.guarantee, resource));
    }
    if (policy->derives_deserved)
        (share_peer(share) ? divide_as_peer : divide)(parent, resource, deserved);
    EACH_CHILD_STAKE (queue, stake, parent, resource) {
        if (queue->queue_count)
            deserve_under(share, queue, resource, stake->ceiling, stake->deserved);
        stake->limit = stake->ceiling;
        if (policy->deserved_is_limit && stake->deserved != UNSET)
            stake->limit = wide_min(stake->limit, stake->deserved);
        /* The nodes themselves enforce the pool, unless some are over capacity. */
        wide limit = stated(queue->def.limit, resource);
        if (stake->limit >= pool)
            stake->limit = limit;
        if (stake->ceiling >= pool)
            stake->ceiling = limit;
        order_touch(share, &queue->account);
    }
}

void deserve_all(struct share *share)
{
    EACH_IN (i, &share->root.account.stakes) {
        int64_t resource = share->root.account.stakes.at[i].resource;
        wide pool = share_pool(share, resource);
        deserve_under(share, &share->root, resource, pool, pool);
    }
}
