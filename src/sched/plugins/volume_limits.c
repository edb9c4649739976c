/* Filter: a node can have only a limited number of distinct volumes of each CSI driver attached.
 *
 * A resource column counts every use of a volume, even if several tasks share the volume. That
 * count is an upper bound, so the node's tasks are examined only if the node is close to its
 * limit. */
#include "sched/plugins/plugins.h"

struct limit_check {
    const struct attachment *wanted;
    const struct topology *limits;
    const struct resource *uses;
};

static LIST(char) volumes_of(const struct cluster *cluster, task_id task,
                             const struct filter *filter)
{
    const struct limit_check *check = filter->state;
    LIST(struct attachment) attachments =
        spec_clause(task_spec(cluster, task), filter->config->clause);
    EACH (i, attachments)
        if (attachments[i]->driver == check->wanted->driver)
            return attachments[i]->volumes;
    return NULL;
}

/* Returns how many of `volumes` no task uses, looking at the tasks from `first` to the end of their
 * node's list. */
static int64_t count_unused(const struct cluster *cluster, const struct filter *filter,
                            LIST(char) volumes, task_id first)
{
    int64_t count = 0;
    EACH (i, volumes) {
        task_id id = first;
        while (id != NO_TASK && !list_has(volumes_of(cluster, id, filter), volumes[i]))
            id = task_at(cluster, id)->on_node.next;
        count += id == NO_TASK;
    }
    return count;
}

/* Returns how many distinct volumes of the limit's driver are attached to a node. */
static int64_t count_attached(const struct cluster *cluster, const struct filter *filter,
                              node_id node, const struct attach_limit *limit)
{
    const struct limit_check *check = filter->state;
    if (!check->uses->used[node])
        return (int64_t)list_count(limit->already_attached);
    int64_t attached =
        count_unused(cluster, filter, limit->already_attached, cluster->nodes[node].first_task);
    EACH_TASK_ON (id, cluster, node)
        attached += count_unused(cluster, filter, volumes_of(cluster, id, filter),
                                 task_at(cluster, id)->on_node.next);
    return attached;
}

static bool within_limit(const struct cluster *cluster, const struct filter *filter, node_id node,
                         const struct attach_limit *limit)
{
    const struct limit_check *check = filter->state;
    /* As in upstream's CSILimits.Filter, a volume counts twice if it is already attached, no task
     * uses it, and this task wants it. */
    task_id first = cluster->nodes[node].first_task;
    int64_t added = count_unused(cluster, filter, check->wanted->volumes, first);
    return !added || count_attached(cluster, filter, node, limit) + added <= limit->limit;
}

static bool within_limits(const struct cluster *cluster, const struct filter *filter, node_id node,
                          LIST(struct attach_limit) limits)
{
    const struct limit_check *check = filter->state;
    EACH (i, limits)
        if (limits[i]->driver == check->wanted->driver &&
            !within_limit(cluster, filter, node, limits[i]))
            return false;
    return true;
}

/* Returns the most uses that a node with these limits may have, for the task to fit for sure. */
static int64_t safe_uses(const struct limit_check *check, LIST(struct attach_limit) limits)
{
    int64_t safe = INT64_MAX;
    EACH (i, limits) {
        size_t not_in_use =
            list_count(limits[i]->already_attached) + list_count(check->wanted->volumes);
        if (limits[i]->driver == check->wanted->driver &&
            limits[i]->limit - (int64_t)not_in_use < safe)
            safe = limits[i]->limit - (int64_t)not_in_use;
    }
    return safe;
}

/* Returns the lanes where the task fits even if no two uses share a volume. Evictions only lower
 * the number of uses. */
static uint64_t far_from_limits(const struct filter *filter, const struct node_block *block,
                                uint64_t candidates)
{
    const struct limit_check *check = filter->state;
    uint64_t passing = candidates;
    for (uint64_t rest = candidates; rest;) {
        /* The nodes of a block mostly have the same limits, and are far from them. */
        uint64_t alike = rest & -rest;
        uint32_t domain =
            check->limits->domain_of[block_node(block, (size_t)__builtin_ctzll(rest))];
        if (!block->listed && rest == candidates)
            alike = rest &
                    block->cluster->kernels->equal(check->limits->domain_of + block->first, domain);
        rest &= ~alike;
        int64_t safe = safe_uses(check, check->limits->domains.at[domain].value);
        if (check->uses->largest <= safe)
            continue;
        EACH_BIT (lane, alike)
            if (check->uses->used[block_node(block, lane)] > safe)
                passing &= ~BIT(lane);
    }
    return passing;
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    const struct topology *limits = ((const struct limit_check *)filter->state)->limits;
    EACH_BIT (lane, candidates & ~far_from_limits(filter, block, candidates)) {
        node_id node = block_node(block, lane);
        if (!within_limits(block->cluster, filter, node,
                           limits->domains.at[limits->domain_of[node]].value))
            candidates &= ~BIT(lane);
    }
    return candidates;
}

static int64_t copies_on_node(const struct filter *filter, const struct cluster *cluster,
                              node_id node, int64_t most)
{
    const struct limit_check *check = filter->state;
    LIST(struct attach_limit) limits =
        check->limits->domains.at[check->limits->domain_of[node]].value;
    int64_t each = (int64_t)list_count(check->wanted->volumes);
    EACH (i, limits) {
        int64_t attached_at_most =
            check->uses->used[node] + (int64_t)list_count(limits[i]->already_attached);
        if (limits[i]->driver != check->wanted->driver || !each ||
            (limits[i]->limit - attached_at_most) / each >= most)
            continue;
        int64_t copies =
            (limits[i]->limit - count_attached(cluster, filter, node, limits[i])) / each;
        most = copies < most ? copies : most;
    }
    return most;
}

static bool limit_copies(const struct filter *filter, const struct cluster *cluster,
                         struct copy_limit *out)
{
    (void)filter, (void)cluster;
    out->on_node = copies_on_node;
    return true;
}

static void prepare(struct preparation *p)
{
    LIST(struct attachment) attachments = p->clause;
    EACH (i, attachments) {
        const char *key = atom_private(&p->cluster->atoms, KEY_ATTACH_LIMITS);
        const struct topology *limits = key ? topology_get(p->cluster, key) : NULL;
        struct limit_check *check = prepare_array(p, 1, sizeof *check);
        if (!prepare_checked(p, limits) || !limits || !check || !limits->by_value.count)
            return;
        const struct resource *uses = p->cluster->resources.at[attachments[i]->resource];
        *check = (struct limit_check){attachments[i], limits, uses};
        add_filter(p, (struct filter){.test = filter_nodes,
                                      .limit_copies = limit_copies,
                                      .state = check,
                                      .reason = REASON_ATTACH_LIMIT,
                                      .subject = attachments[i]->driver,
                                      .resolvable = true,
                                      .always_passes_on = far_from_limits});
    }
}

const struct plugin volume_limits_plugin = {prepare};
