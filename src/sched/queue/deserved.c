/* Divides the cluster among the queues from the root down, one resource at a time.
 *
 * Deserved amounts are derived by water-filling: each queue gets its weight times a common level,
 * less its recent use, within its guarantee and its demand. A binary search finds the highest level
 * that the parent's amount can pay for. */
#include "sched/queue/deserved.h"

#include "sched/queue/emulation.h"
#include "sched/queue/order.h"
#include "sched/queue/share_history.h"

#include <math.h>

/* A level is a fixed-point number with this many fractional bits, so that the smallest step gives
 * no queue more than one more unit. */
#define LEVEL_BITS 16

#define EACH_CHILD_USAGE(queue, usage, parent, resource)                                           \
    EACH_CHILD (queue##_entity, parent)                                                            \
        for (struct queue *queue = queue##_entity->is_job ? NULL : (struct queue *)queue##_entity; \
             queue; (queue) = NULL)                                                                \
            for (struct resource_usage *usage = entity_usage(queue##_entity, resource); usage;     \
                 (usage) = NULL)

/* Returns the configured amount of a resource, or UNSET. */
static wide configured_amount(const struct amount *amounts, int64_t resource)
{
    EACH_AMOUNT (i, amounts)
        if (amounts[i].resource == resource)
            return amounts[i].value;
    return UNSET;
}

/* Returns what a queue gets when each unit of weight is worth `level`. */
static wide amount_at_level(const struct queue *queue, const struct resource_usage *usage,
                            wide level)
{
    wide most = wide_min(usage->ceiling, usage->sum[USAGE_DEMAND]);
    wide fair =
        wide_min(((level * (int64_t)queue->def.weight) >> LEVEL_BITS) - usage->recent, most);
    return usage->sum[USAGE_DEMAND] ? wide_max(fair, usage->guarantee) : 0;
}

static wide total_at_level(const struct queue *parent, int64_t resource, wide level)
{
    wide all = 0;
    EACH_CHILD_USAGE (queue, usage, parent, resource)
        all += amount_at_level(queue, usage, level);
    return all;
}

/* Divides `available` among the parent's child queues by weighted max-min fairness. What rounding
 * leaves over goes to the newest queues, one unit each. */
static void divide(const struct queue *parent, int64_t resource, wide available)
{
    wide low = 0, high = available;
    EACH_CHILD_USAGE (queue, usage, parent, resource)
        high = wide_max(high, available + usage->recent);
    high <<= LEVEL_BITS;
    if (total_at_level(parent, resource, high) <= available)
        low = high;
    while (high - low > 1) {
        wide middle = low + (high - low) / 2;
        *(total_at_level(parent, resource, middle) <= available ? &low : &high) = middle;
    }
    wide left = available - total_at_level(parent, resource, low);
    EACH_CHILD_USAGE (queue, usage, parent, resource) {
        wide least = amount_at_level(queue, usage, low);
        usage->deserved = left > 0 ? amount_at_level(queue, usage, high) : least;
        left -= usage->deserved - least;
    }
}

static double emulated_amount_at_level(const struct queue *queue,
                                       const struct resource_usage *usage, double level)
{
    double most = wide_to_double(wide_min(usage->ceiling, usage->sum[USAGE_EMULATED_DEMAND]));
    double fair = level * queue->def.weight < most ? level * queue->def.weight : most;
    double least = usage->sum[USAGE_EMULATED_DEMAND] ? (double)usage->guarantee : 0;
    return fair > least ? fair : least;
}

/* Divides `available` as Volcano's proportion plugin does. The requests of jobs that can never run
 * count too, and fractions of a unit are lost. */
static void divide_as_volcano(const struct queue *parent, int64_t resource, wide available)
{
    const double rounding = 1 + 1e-12;
    double low = 0, high = wide_to_double(available);
    for (int step = 0; step < 64; step++) {
        double middle = (low + high) / 2, all = 0;
        EACH_CHILD_USAGE (queue, usage, parent, resource)
            all += emulated_amount_at_level(queue, usage, middle);
        *(all <= wide_to_double(available) ? &low : &high) = middle;
    }
    EACH_CHILD_USAGE (queue, usage, parent, resource) {
        wide most =
            wide_max(wide_min(usage->ceiling, usage->sum[USAGE_EMULATED_DEMAND]), usage->guarantee);
        usage->deserved =
            wide_min((wide)(emulated_amount_at_level(queue, usage, high) * rounding), most);
    }
}

/* Computes the amounts of the queues below `parent`, given the parent's ceiling and deserved
 * amount. */
static void update_children(struct queue_tree *tree, const struct queue *parent, int64_t resource,
                            wide ceiling, wide deserved)
{
    const struct queue_tree_policy *policy = &tree->policy;
    wide guaranteed = 0, available = queue_tree_capacity(tree, resource);
    EACH_CHILD_USAGE (queue, usage, parent, resource)
        guaranteed += usage->guarantee = amounts_value(queue->def.guarantee, resource);
    EACH_CHILD_USAGE (queue, usage, parent, resource) {
        wide limit = configured_amount(queue->def.limit, resource),
             own = configured_amount(queue->def.deserved, resource);
        usage->recent = share_history_applies(tree)
                            ? (int64_t)fmin(share_history_use(tree, queue, resource) + 0.5, 0x1p62)
                            : 0;
        usage->ceiling = limit == UNSET ? ceiling : wide_min(limit, ceiling);
        if (policy->keeps_guarantees_free)
            usage->ceiling =
                wide_min(usage->ceiling, wide_max(ceiling - guaranteed, 0) + usage->guarantee);
        usage->deserved = wide_max(wide_min(own, usage->ceiling),
                                   configured_amount(queue->def.guarantee, resource));
    }
    if (policy->derives_deserved)
        (queue_tree_emulation(tree) ? divide_as_volcano : divide)(parent, resource, deserved);
    EACH_CHILD_USAGE (queue, usage, parent, resource) {
        if (queue->queue_count)
            update_children(tree, queue, resource, usage->ceiling, usage->deserved);
        usage->limit = usage->ceiling;
        if (policy->deserved_is_limit && usage->deserved != UNSET)
            usage->limit = wide_min(usage->limit, usage->deserved);
        /* A bound as large as all that the queues share is dropped unless it was configured. The
         * nodes already enforce it, except where they are over capacity. */
        wide limit = configured_amount(queue->def.limit, resource);
        if (usage->limit >= available)
            usage->limit = limit;
        if (usage->ceiling >= available)
            usage->ceiling = limit;
        order_mark_stale(tree, &queue->entity);
    }
}

void deserved_update_all(struct queue_tree *tree)
{
    const struct emulation *emulation = queue_tree_emulation(tree);
    if (emulation && emulation->divide) {
        emulation->divide(emulation->context, tree);
        tree->are_queues_stale = true;
        return;
    }
    EACH_IN (i, &tree->root.entity.usages) {
        int64_t resource = tree->root.entity.usages.at[i].resource;
        wide available = queue_tree_capacity(tree, resource);
        update_children(tree, &tree->root, resource, available, available);
    }
}
