/* A depth-first search that gives each member a node, or leaves it pending. Members that are
 * interchangeable take nodes in rising order, so each set of nodes is tried once. */
#include "sched/queue/backtrack.h"

#include "base/core/error.h"

#include "sched/engine/hold.h"
#include "sched/queue/member.h"

struct backtrack {
    struct parts *parts;
    const struct tree_domain *domain;
    uint32_t *steps_left;
    bool is_solved;
};

static bool is_complete(const struct parts *parts)
{
    EACH_IN (i, &parts->all)
        if (parts->all.at[i].bound > parts->all.at[i].was_bound && part_need(parts, (uint32_t)i))
            return false;
    return parts->attempt->placed.count;
}

/* Returns whether the members that are still to be decided, from `first` on, could complete the
 * parts that have been begun. */
static bool can_complete(const struct parts *parts, uint32_t first)
{
    if (part_need(parts, WHOLE_JOB) > parts->members.count - first)
        return false;
    for (uint32_t id = 1; id < parts->all.count; id++) {
        const struct part *part = &parts->all.at[id];
        uint32_t left = 0;
        if (part->bound == part->was_bound || part->subgroup->subgroups)
            continue;
        EACH_OWN_MEMBER (member, parts, id)
            left += member >= first;
        if (part_need(parts, id) > left)
            return false;
    }
    return true;
}

static stow_status is_like_next(const struct parts *parts, uint32_t member, bool *out)
{
    const struct attempt *a = parts->attempt;
    struct cluster *cluster = a->tree->cluster;
    *out = false;
    if (member + 1 == a->members.count ||
        parts->members.at[member].part != parts->members.at[member + 1].part)
        return STOW_OK;
    task_id task = a->members.at[member].task, next = a->members.at[member + 1].task;
    return task_at(cluster, task)->owner == task_at(cluster, next)->owner
               ? tasks_schedule_alike(cluster, task, next, out)
               : STOW_OK;
}

static stow_status decide(struct backtrack *b, uint32_t member, uint32_t first_position);

/* Binds the member to the node at `position` if it fits, and decides on the later members. */
static stow_status try_node(struct backtrack *b, uint32_t member, uint32_t position,
                            uint32_t next_position)
{
    struct attempt *a = b->parts->attempt;
    struct cluster *cluster = a->tree->cluster;
    task_id task = a->members.at[member].task;
    node_id node = b->parts->domains->nodes.at[position];
    struct task_class *class;
    bool fits;
    if (!parts_allow_domain(b->parts, b->parts->members.at[member].part,
                            b->parts->domains->domain_of.at[node]))
        return STOW_OK;
    TRY(task_class_of(cluster, task, &class));
    TRY(fits_with_holds(cluster, class, task, node, &fits));
    if (!fits)
        return cache_status(cluster);
    struct parts_mark mark = parts_begin(b->parts);
    stow_status status = member_assign(a, task, node);
    if (status == STOW_OK)
        status = parts_note_placed(b->parts, member);
    if (status == STOW_OK)
        status = decide(b, member + 1, next_position);
    if (status == STOW_OK && b->is_solved)
        transaction_commit(cluster);
    else
        parts_roll_back(b->parts, mark);
    return status;
}

static stow_status decide(struct backtrack *b, uint32_t member, uint32_t first_position)
{
    struct attempt *a = b->parts->attempt;
    b->is_solved = is_complete(b->parts);
    if (b->is_solved || member == a->members.count || !can_complete(b->parts, member))
        return STOW_OK;
    struct obstacle obstacle;
    bool is_alike;
    TRY(is_like_next(b->parts, member, &is_alike));
    if (limits_block_task(a->tree, a->members.at[member].task, COUNT_ALL, &obstacle))
        first_position = b->domain->node_end;
    for (uint32_t at = first_position; at < b->domain->node_end && *b->steps_left; at++) {
        --*b->steps_left;
        TRY(try_node(b, member, at, is_alike ? at : b->domain->first_node));
        if (b->is_solved)
            return STOW_OK;
    }
    return *b->steps_left
               ? decide(b, member + 1, is_alike ? b->domain->node_end : b->domain->first_node)
               : STOW_OK;
}

stow_status backtrack_in_domain(struct parts *parts, uint32_t domain, uint32_t *steps_left,
                                bool *placed)
{
    struct backtrack b = {parts, &parts->domains->domains.at[domain], steps_left};
    stow_status status = decide(&b, 0, b.domain->first_node);
    *placed = b.is_solved;
    return status;
}
