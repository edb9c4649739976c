/* Each member's victims are the fewest for it alone. But a later member's may free room for an
 * earlier one, and so may a gang that goes whole. So with all members in place, each victim is put
 * back if they all still fit. */
#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/attempt.h"

static stow_status still_fits(struct cluster *cluster, const struct move *member, node_id changed,
                              bool *out)
{
    struct shape *shape;
    TRY(shape_of(cluster, member->task, &shape));
    if (member->node != changed && !shape->has_relative_filter && !shape->reads_everything)
        return STOW_OK;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = task_unbind(cluster, member->task);
    if (status == STOW_OK)
        status = holds_admit(cluster, shape, member->task, member->node, out);
    transaction_rollback(cluster, trial);
    return status == STOW_OK ? shape_check(cluster) : status;
}

static stow_status check_members(struct attempt *a, node_id changed, bool *fit)
{
    struct cluster *cluster = a->share->cluster;
    const struct spec *checked = NULL;
    *fit = true;
    for (size_t i = 0; *fit && i < a->placed.count; i++) {
        const struct move *member = &a->placed.at[i];
        struct obstacle obstacle;
        TRY(still_fits(cluster, member, changed, fit));
        if (task_spec(cluster, member->task) != checked)
            *fit &= !limits_bar_task(a->share, member->task, COUNT_AS_PLACED, &obstacle);
        checked = task_spec(cluster, member->task);
    }
    return STOW_OK;
}

/* A member that has been handed a part of the node might fit there only with another part. */
static bool is_handed_out(const struct attempt *a, node_id node)
{
    EACH_IN (i, &a->placed) {
        LIST(struct grant) grants = task_at(a->share->cluster, a->placed.at[i].task)->grants;
        for (size_t g = 0; a->placed.at[i].node == node && g < list_count(grants); g++)
            if (!grants[g]->purpose)
                return true;
    }
    return false;
}

static stow_status put_back(struct attempt *a, const struct move *victim)
{
    struct cluster *cluster = a->share->cluster;
    bool fit = false;
    if (is_handed_out(a, victim->node))
        return STOW_OK;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = task_bind(cluster, victim->task, victim->node, victim->grants);
    if (status == STOW_OK)
        status = check_members(a, victim->node, &fit);
    if (status == STOW_OK && fit)
        return transaction_end(cluster, trial, attempt_spend_budgets(cluster, victim->task, -1));
    transaction_rollback(cluster, trial);
    return status;
}

/* It comes back only with its minimum. Once tried, its members are not tried again. */
static stow_status put_back_gang(struct attempt *a, const struct job *gang)
{
    struct cluster *cluster = a->share->cluster;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = STOW_OK;
    size_t back = 0, all = 0;
    for (size_t i = a->evicted.count; status == STOW_OK && i--;) {
        struct move *victim = &a->evicted.at[i];
        if (!victim->goes_with_gang || share_job_of(a->share, victim->task) != gang)
            continue;
        victim->is_settled = true;
        status = put_back(a, victim);
        back += task_at(cluster, victim->task)->node != NO_NODE;
        all++;
    }
    if (status == STOW_OK && (back == all || !job_is_short(gang)))
        transaction_commit(cluster);
    else
        transaction_rollback(cluster, trial);
    return status;
}

stow_status spare_needless(struct attempt *a)
{
    const struct cluster *cluster = a->share->cluster;
    for (size_t i = a->evicted.count; i--;) {
        const struct move *victim = &a->evicted.at[i];
        if (victim->is_settled || victim->ground == GROUND_LEAVING)
            continue;
        TRY(victim->goes_with_gang ? put_back_gang(a, share_job_of(a->share, victim->task))
                                   : put_back(a, victim));
    }
    EACH_IN (i, &a->evicted)
        if (a->evicted.at[i].ground == GROUND_LEAVING)
            TRY(put_back(a, &a->evicted.at[i]));
    size_t kept = 0;
    EACH_IN (i, &a->evicted)
        if (task_at(cluster, a->evicted.at[i].task)->node == NO_NODE)
            a->evicted.at[kept++] = a->evicted.at[i];
    a->evicted.count = kept;
    return STOW_OK;
}
