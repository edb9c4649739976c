#include "sched/preempt/vigil.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/preempt/preempt.h"

enum {
    MOST_NODES_TO_TRY = 32 /* one by one; beyond that a search of all is no slower */
};

static bool is_local(const struct shape *shape)
{
    return !shape->has_relative_filter && !shape->reads_everything;
}

stow_status vigil_begin(struct vigil *vigil, struct cluster *cluster, task_id task)
{
    struct shape *shape = NULL;
    if (cluster->node_count)
        TRY(shape_of(cluster, task, &shape));
    *vigil = (struct vigil){journal_bookmark(&cluster->journal), !shape || is_local(shape)};
    return STOW_OK;
}

static stow_status try_changed_nodes(struct victim_search *search, uint64_t from, bool *helped)
{
    struct cluster *cluster = search->cluster;
    bool may_preempt = preempt_is_possible(cluster, search->shape->spec);
    for (uint64_t end = cluster->journal.head; from < end && !*helped; from++) {
        node_id node = journal_node(&cluster->journal, from);
        enum victim_outcome outcome = VICTIMS_NONE;
        if (!cluster->nodes[node].def)
            continue;
        TRY(holds_admit(cluster, search->shape, search->task, node, helped));
        if (!*helped && may_preempt)
            TRY(victims_find(search, node, &outcome));
        *helped |= outcome == VICTIMS_FOUND;
    }
    return shape_check(cluster);
}

static stow_status try_all_nodes(struct cluster *cluster, task_id task, bool *helped)
{
    struct decision decision = {0};
    stow_status status = decide(cluster, task, &decision);
    *helped = decision.node != task_at(cluster, task)->held_node ||
              (decision.node != NO_NODE && !decision.victims.count);
    EACH_IN (i, &decision.victims)
        *helped |= !task_at(cluster, decision.victims.at[i])->leaving;
    decision_free(&decision);
    return status;
}

stow_status vigil_check(struct vigil *vigil, struct cluster *cluster, task_id task, bool *helped)
{
    const struct journal *journal = &cluster->journal;
    *helped = false;
    if (journal->head == vigil->position || !cluster->node_count)
        return STOW_OK;
    struct shape *shape;
    TRY(shape_of(cluster, task, &shape));
    /* Trials write to the journal, so it must reach back far enough with room to spare. */
    if (vigil->is_local && is_local(shape) && task_at(cluster, task)->held_node == NO_NODE &&
        journal->head - vigil->position <= MOST_NODES_TO_TRY &&
        journal->high_mark - vigil->position <= JOURNAL_LENGTH / 2) {
        struct victim_search search = {.cluster = cluster, .shape = shape, .task = task};
        stow_status status = try_changed_nodes(&search, vigil->position, helped);
        victim_search_free(&search);
        TRY(status);
    } else {
        TRY(try_all_nodes(cluster, task, helped));
    }
    return *helped ? STOW_OK : vigil_begin(vigil, cluster, task);
}
