/* Keeps each task on the platform that it runs on. A task's rules need not say that its image is
 * built for one system, that its model needs one kind of GPU, or that it must not be interrupted.
 */
#include "whatif/fleet/optimizer.h"

#include "sched/plugins/clauses.h"

static bool is_at_odds(const char *needed, const char *offered)
{
    return needed && offered && needed != offered;
}

bool platform_suits(const void *of_task, const void *of_node)
{
    const struct platform *needed = of_task, *offered = of_node;
    bool accepts_spot = needed->capacity_type == CAPACITY_SPOT ||
                        (needed->picking_pool && needed->picking_pool == offered->picking_pool);
    return !is_at_odds(needed->system, offered->system) &&
           !is_at_odds(needed->architecture, offered->architecture) &&
           !is_at_odds(needed->gpu_model, offered->gpu_model) &&
           (offered->capacity_type != CAPACITY_SPOT || accepts_spot);
}

static bool uses_gpu(const struct cluster *cluster, task_id task, node_id node)
{
    const struct amount *capacity = cluster->nodes[node].def->capacity;
    EACH_AMOUNT (r, capacity) {
        const char *name = cluster->resources.at[capacity[r].resource]->name;
        if ((strstr(name, "gpu") || text_begins(name, "nvidia.com/")) &&
            task_amount(cluster, task, capacity[r].resource) > 0)
            return true;
    }
    return spec_clause(task_spec(cluster, task), CLAUSE_DEVICES) != NULL;
}

const struct platform *optimizer_platform_of_task(struct optimizer *o, task_id task, node_id node)
{
    struct platform needed = *o->nodes[node].platform;
    if (!needed.gpu_model || uses_gpu(o->sim->cluster, task, node))
        return o->nodes[node].platform;
    needed.gpu_model = NULL;
    return ATOM_OF(o->sim->atoms, struct platform, &needed);
}

struct node_offer optimizer_offer_of_sample(struct optimizer *o, size_t offer, node_id sample)
{
    const struct node_type *type = o->offers.at[offer].node.type;
    if (o->offers.at[offer].pool)
        return (struct node_offer){sample, type->price, true, o->nodes[type->like].platform};
    /* The user vouches for the GPUs of a type that is stated. */
    struct platform stated = o->sim->ops->fleet->platform_of(o->sim, sample);
    stated.gpu_model = NULL;
    return (struct node_offer){sample, type->price, true,
                               ATOM_OF(o->sim->atoms, struct platform, &stated)};
}
