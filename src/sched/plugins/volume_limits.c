/* A node can have only so many distinct volumes of each driver attached.
 *
 * A resource column counts every use, shared or not. That is an upper bound, so only a node close
 * to its limit has its tasks looked at. */
#include "sched/plugins/plugins.h"

struct limit_check {
    const struct attachment *wanted;
    const struct topology *pools;
    const int64_t *uses;
};

static LIST(char) units_of(const struct cluster *cluster, task_id task, const struct filter *filter)
{
    const struct limit_check *check = filter->state;
    LIST(struct attachment) attachments =
        spec_clause(task_spec(cluster, task), filter->config->clause);
    EACH (i, attachments)
        if (attachments[i]->driver == check->wanted->driver)
            return attachments[i]->volumes;
    return NULL;
}

/* How many of `volumes` no task uses, from `first` to the end of its node's list. */
static int64_t count_unused(const struct cluster *cluster, const struct filter *filter,
                            LIST(char) units, task_id first)
{
    int64_t count = 0;
    EACH (i, units) {
        task_id id = first;
        while (id != NO_TASK && !list_has(units_of(cluster, id, filter), units[i]))
            id = task_at(cluster, id)->on_node.next;
        count += id == NO_TASK;
    }
    return count;
}

static bool within_limit(const struct cluster *cluster, const struct filter *filter, node_id node,
                         const struct attach_limit *pool)
{
    const struct limit_check *check = filter->state;
    size_t not_in_use = list_count(pool->already_attached) + list_count(check->wanted->volumes);
    if (check->uses[node] + (int64_t)not_in_use <= pool->limit)
        return true;
    /* As in upstream's CSILimits.Filter, a standing unit that the task wants counts twice. */
    task_id first = cluster->nodes[node].first_task;
    int64_t added = count_unused(cluster, filter, check->wanted->volumes, first);
    int64_t attached = count_unused(cluster, filter, pool->already_attached, first);
    EACH_TASK_ON (id, cluster, node)
        attached += count_unused(cluster, filter, units_of(cluster, id, filter),
                                 task_at(cluster, id)->on_node.next);
    return !added || attached + added <= pool->limit;
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    const struct limit_check *check = filter->state;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        LIST(struct attach_limit) pools =
            check->pools->domains.at[check->pools->domain_of[node]].value;
        if (!pools)
            continue;
        EACH (i, pools)
            if (pools[i]->driver == check->wanted->driver &&
                !within_limit(block->cluster, filter, node, pools[i]))
                live &= ~BIT(lane);
    }
    return live;
}

static void prepare(struct preparation *p)
{
    LIST(struct attachment) attachments = p->clause;
    EACH (i, attachments) {
        const char *key = atom_private(&p->cluster->atoms, KEY_ATTACH_LIMITS);
        const struct topology *pools = key ? topology_get(p->cluster, key) : NULL;
        struct limit_check *check = prepare_array(p, 1, sizeof *check);
        if (!prepare_checked(p, pools) || !pools || !check || !pools->by_value.count)
            return;
        const struct resource *uses = p->cluster->resources.at[attachments[i]->resource];
        *check = (struct limit_check){attachments[i], pools, uses->used};
        add_filter(p, (struct filter){.test = filter_nodes,
                                      .state = check,
                                      .reason = REASON_ATTACH_LIMIT,
                                      .subject = attachments[i]->driver,
                                      .resolvable = true});
    }
}

const struct plugin volume_limits_plugin = {prepare};
