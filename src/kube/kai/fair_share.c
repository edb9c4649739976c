/* Each queue first gets what it asks for, up to its quota. The rest goes to the queues of the
 * highest priority first, and among those by weight, in whole units. Children divide their parent's
 * share in the same way. This follows KAI's resource_division.go. */
#include "kube/kai/fair_share.h"

#include "kube/kai/queues.h"

/* One queue's part in dividing one resource. */
struct claimant {
    const struct queue *queue;
    struct resource_usage *usage;
    double weight, wanted, share;
    double lost; /* the fraction of a unit that rounding has cost it */
};

static int by_priority(const void *left, const void *right)
{
    const struct queue *a = ((const struct claimant *)left)->queue,
                       *b = ((const struct claimant *)right)->queue;
    return a->def.priority != b->def.priority ? ORDER(b->def.priority, a->def.priority)
                                              : strcmp(a->entity.name, b->entity.name);
}

static int by_priority_and_loss(const void *left, const void *right)
{
    const struct claimant *a = left, *b = right;
    return a->queue->def.priority == b->queue->def.priority && a->lost != b->lost
               ? ORDER(b->lost, a->lost)
               : by_priority(a, b);
}

/* Divides among queues of one priority, and returns what is left. A queue that gets all that it
 * wants leaves a part for another round. */
static double divide_by_weight(struct claimant *all, size_t count, double left)
{
    for (bool again = true; again && left > 0;) {
        double weights = 0, round = left;
        EACH_OF (const struct claimant, each, all, count)
            weights += each->share < each->wanted ? each->weight : 0;
        again = false;
        EACH_OF (struct claimant, each, all, count) {
            double lacks = each->wanted - each->share;
            if (lacks <= 0 || each->weight <= 0)
                continue;
            double fair = round * (each->weight / weights);
            double given = lacks <= fair ? lacks : wide_to_double((wide)fair);
            each->lost = lacks <= fair ? 0 : fair - given;
            each->share = lacks <= fair ? each->wanted : each->share + given;
            left -= given;
            again |= lacks < fair;
        }
    }
    return left;
}

static void divide_over_quota(struct claimant *all, size_t count, double left)
{
    qsort(all, count, sizeof *all, by_priority);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].queue->def.priority == all[first].queue->def.priority)
            end++;
        left = divide_by_weight(all + first, end - first, left);
    }
    qsort(all, count, sizeof *all, by_priority_and_loss);
    EACH_OF (struct claimant, each, all, count) {
        double given = each->lost <= 0 || left <= 0 ? 0 : left < 1 ? left : 1;
        each->share += given;
        left -= given;
    }
}

static double at_most(double amount, double bound)
{
    return bound >= 0 && bound < amount ? bound : amount;
}

static void divide(const struct kai_state *kai, const struct queue *parent, enum kai_resource which,
                   double total)
{
    VEC(struct claimant) all = {0};
    double left = total;
    EACH_CHILD (child, parent) {
        const struct queue *queue = (const struct queue *)child;
        struct resource_usage *usage =
            child->is_job || !queue->context ? NULL : entity_usage(child, kai->resources[which]);
        if (!usage)
            continue;
        struct kai_bounds bounds = ((const struct kai_queue_state *)queue->context)->bounds[which];
        usage->limit = usage->ceiling = kai_limit_of(queue, usage->resource);
        double wanted = at_most(wide_to_double(usage->sum[USAGE_REQUESTED]), (double)usage->limit);
        double share = at_most(wanted, bounds.quota < 0 ? total : bounds.quota);
        must_push(&all, (struct claimant){queue, usage, bounds.weight, wanted, share});
        left -= share;
        usage->guarantee = bounds.quota < 0 ? 0 : kai_bound_amount(bounds.quota);
    }
    if (all.count && left > 0)
        divide_over_quota(all.at, all.count, left);
    EACH_OF (const struct claimant, each, all.at, all.count) {
        each->usage->deserved = (wide)each->share;
        if (each->queue->queue_count)
            divide(kai, each->queue, which, each->share);
    }
    vec_free(&all);
}

void kai_divide(void *context, struct queue_tree *tree)
{
    const struct kai_state *kai = kai_of(context);
    for (enum kai_resource which = 0; kai && which < KAI_RESOURCES; which++)
        divide(kai, &tree->root, which,
               wide_to_double(queue_tree_capacity(tree, kai->resources[which])));
}
