/* Checks only the nodes that the journal names, where that is enough. Otherwise it searches all the
 * nodes. */
#include "sched/preempt/requeue_hint.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/preempt/preempt.h"

enum {
    MAX_NODES_TO_TRY = 32 /* with more changes, a search of all nodes is no slower */
};

static bool is_local(const struct task_class *class)
{
    return !class->has_relative_filter && !class->reads_everything;
}

stow_status requeue_hint_begin(struct requeue_hint *requeue_hint, struct cluster *cluster,
                               task_id task)
{
    struct task_class *class = NULL;
    if (cluster->node_count)
        TRY(task_class_of(cluster, task, &class));
    *requeue_hint =
        (struct requeue_hint){journal_bookmark(&cluster->journal), !class || is_local(class)};
    return STOW_OK;
}

static stow_status try_changed_nodes(struct victim_search *search, uint64_t from, bool *helped)
{
    struct cluster *cluster = search->cluster;
    bool may_preempt = preempt_is_possible(cluster, search->class->spec);
    for (uint64_t end = cluster->journal.head; from < end && !*helped; from++) {
        node_id node = journal_node(&cluster->journal, from);
        enum victim_outcome outcome = VICTIMS_NONE;
        if (!cluster->nodes[node].def)
            continue;
        TRY(fits_with_holds(cluster, search->class, search->task, node, helped));
        if (!*helped && may_preempt)
            TRY(victims_find(search, node, &outcome));
        *helped |= outcome == VICTIMS_FOUND;
    }
    return cache_status(cluster);
}

static stow_status try_all_nodes(struct cluster *cluster, task_id task, bool *helped)
{
    struct decision decision = {0};
    stow_status status = choose_node_or_preempt(cluster, task, &decision);
    *helped = decision.node != task_at(cluster, task)->held_node ||
              (decision.node != NO_NODE && !decision.victims.count);
    EACH_IN (i, &decision.victims)
        *helped |= !task_at(cluster, decision.victims.at[i])->terminating;
    decision_free(&decision);
    return status;
}

stow_status requeue_hint_check(struct requeue_hint *requeue_hint, struct cluster *cluster,
                               task_id task, bool *helped)
{
    const struct journal *journal = &cluster->journal;
    *helped = false;
    if (journal->head == requeue_hint->position || !cluster->node_count)
        return STOW_OK;
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    /* Dry runs of evictions write to the journal too, so the unread entries must not be close to
     * being overwritten. */
    if (requeue_hint->is_local && is_local(class) && task_at(cluster, task)->held_node == NO_NODE &&
        journal->head - requeue_hint->position <= MAX_NODES_TO_TRY &&
        journal->high_mark - requeue_hint->position <= JOURNAL_LENGTH / 2) {
        struct victim_search search = {.cluster = cluster, .class = class, .task = task};
        stow_status status = try_changed_nodes(&search, requeue_hint->position, helped);
        victim_search_free(&search);
        TRY(status);
    } else {
        TRY(try_all_nodes(cluster, task, helped));
    }
    return *helped ? STOW_OK : requeue_hint_begin(requeue_hint, cluster, task);
}
