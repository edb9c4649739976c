/* Each member's victims are the fewest for that member alone. But a later member's victims may free
 * room for an earlier member, and so may a gang that is evicted whole. So once all the members are
 * placed, each victim is put back if they all still fit. */
#include "sched/queue/reprieve.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"

/* Clears `*out` if the member no longer fits on its node after a change to the node `changed`. */
static stow_status still_fits(struct cluster *cluster, const struct move *member, node_id changed,
                              bool *out)
{
    struct task_class *class;
    TRY(task_class_of(cluster, member->task, &class));
    if (member->node != changed && !class->has_relative_filter && !class->reads_everything)
        return STOW_OK;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = task_unbind(cluster, member->task);
    if (status == STOW_OK)
        status = fits_with_holds(cluster, class, member->task, member->node, out);
    transaction_rollback(cluster, transaction);
    return status == STOW_OK ? cache_status(cluster) : status;
}

/* Sets `are_independent` if the members have one spec and no grants, and if a victim can affect
 * only those on its own node. */
static stow_status find_independence(struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    a->are_independent = true;
    for (size_t i = 0; a->are_independent && i < a->placed.count; i++) {
        struct task_class *class;
        TRY(task_class_of(cluster, a->placed.at[i].task, &class));
        a->are_independent = class->spec == task_spec(cluster, a->placed.at[0].task) &&
                             !class->has_relative_filter && !class->reads_everything &&
                             !a->placed.at[i].grants;
    }
    return STOW_OK;
}

static stow_status check_members(struct attempt *a, node_id changed, bool *fit)
{
    struct cluster *cluster = a->tree->cluster;
    const struct spec *checked = NULL;
    *fit = true;
    for (size_t i = 0; *fit && i < a->placed.count; i++) {
        const struct move *member = &a->placed.at[i];
        struct obstacle obstacle;
        if (a->are_independent && i && member->node != changed)
            continue;
        TRY(still_fits(cluster, member, changed, fit));
        if (task_spec(cluster, member->task) != checked)
            *fit &= !limits_block_task(a->tree, member->task, COUNT_AS_PLACED, &obstacle);
        checked = task_spec(cluster, member->task);
    }
    return STOW_OK;
}

/* Returns whether the victim might have had what a member on `node` has been granted. */
static bool may_overlap(const struct grant *grant, node_id node, const struct move *victim)
{
    if (!grant->devices)
        return !grant->claim && node == victim->node;
    EACH (i, victim->grants)
        if (victim->grants[i]->devices &&
            (node == victim->node || grant->devices->uses_shared_pools))
            return true;
    return false;
}

/* Returns whether a member has been granted something like a port or a device of the victim's. The
 * victim cannot come back then, because the member might fit only with a different one. */
static bool has_rival_grant(const struct attempt *a, const struct move *victim)
{
    EACH_IN (i, &a->placed) {
        LIST(struct grant) grants = task_grants(a->tree->cluster, a->placed.at[i].task);
        EACH (g, grants)
            if (may_overlap(grants[g], a->placed.at[i].node, victim))
                return true;
    }
    return false;
}

static stow_status put_back(struct attempt *a, const struct move *victim)
{
    struct cluster *cluster = a->tree->cluster;
    bool fit = false;
    if (!a->are_independent && has_rival_grant(a, victim))
        return STOW_OK;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = task_bind(cluster, victim->task, victim->node, victim->grants);
    if (status == STOW_OK)
        status = check_members(a, victim->node, &fit);
    if (status == STOW_OK && fit)
        return transaction_end(cluster, transaction,
                               victim_spend_budgets(cluster, victim->task, -1));
    transaction_rollback(cluster, transaction);
    return status;
}

/* Puts back an evicted gang's members, but only if all of them fit, or enough for its minimum. They
 * are not tried again afterwards. */
static stow_status put_back_gang(struct attempt *a, const struct job *gang)
{
    struct cluster *cluster = a->tree->cluster;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = STOW_OK;
    size_t back = 0, all = 0;
    for (size_t i = a->evicted.count; status == STOW_OK && i--;) {
        struct move *victim = &a->evicted.at[i];
        if (!victim->goes_with_gang || queue_tree_job_of(a->tree, victim->task) != gang)
            continue;
        victim->was_tried_for_reprieve = true;
        status = put_back(a, victim);
        back += task_at(cluster, victim->task)->node != NO_NODE;
        all++;
    }
    if (status == STOW_OK &&
        (back == all || !(gang->def.is_evicted_whole || job_is_below_minimum(gang))))
        transaction_commit(cluster);
    else
        transaction_rollback(cluster, transaction);
    return status;
}

stow_status reprieve_needless_victims(struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    TRY(find_independence(a));
    for (size_t i = a->evicted.count; i--;) {
        const struct move *victim = &a->evicted.at[i];
        if (victim->was_tried_for_reprieve || victim->reason == EVICT_ALREADY_TERMINATING)
            continue;
        TRY(victim->goes_with_gang ? put_back_gang(a, queue_tree_job_of(a->tree, victim->task))
                                   : put_back(a, victim));
    }
    EACH_IN (i, &a->evicted)
        if (a->evicted.at[i].reason == EVICT_ALREADY_TERMINATING)
            TRY(put_back(a, &a->evicted.at[i]));
    size_t kept = 0;
    EACH_IN (i, &a->evicted)
        if (task_at(cluster, a->evicted.at[i].task)->node == NO_NODE)
            a->evicted.at[kept++] = a->evicted.at[i];
    a->evicted.count = kept;
    return STOW_OK;
}
