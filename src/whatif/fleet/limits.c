/* Keeps a plan within the minimums and the limits of the autoscalers' groups. */
#include "whatif/fleet/optimizer.h"

#include "whatif/groups/type_amounts.h"
#include "whatif/questions/weighted_id.h"

#include <inttypes.h>

void optimizer_keep_minimums(struct optimizer *o)
{
    struct simulation *sim = o->sim;
    struct scaling_groups *groups = scaling_groups_of(sim);
    EACH_IN (g, &groups->all) {
        const struct scaling_group *group = groups->all.at[g];
        VEC(struct weighted_id) ranked = {0};
        EACH_OF (const struct group_member, member, group->members.at, group->members.count) {
            node_id node = member->name ? node_find(sim->cluster, member->name) : NO_NODE;
            if (node == NO_NODE)
                continue;
            o->nodes[node].group = group;
            o->nodes[node].capacity = member->capacity;
            must_push(&ranked, (struct weighted_id){
                                   o->nodes[node].obstacle ? -1e9 : -o->nodes[node].fill, node});
        }
        vec_sort(&ranked, lightest_first);
        for (size_t i = 0; i < ranked.count && (int64_t)i < group->min_nodes; i++)
            o->nodes[ranked.at[i].id].minimum =
                atom_format(sim->atoms, "%s has a minimum of %" PRId64 " node%s", group->title,
                            group->min_nodes, plural((size_t)group->min_nodes));
        vec_free(&ranked);
    }
}

const struct scaling_group *optimizer_group_of(const struct optimizer *o,
                                               const struct node_type *type)
{
    const struct scaling_group *group = type->like == NO_NODE ? NULL : o->nodes[type->like].group;
    return group && (group->picks_nodes || !type->resources) ? group : NULL;
}

struct usages {
    VEC(struct group_usage) of;
    struct map rows; /* by group */
};

static struct group_usage *usage_of(struct simulation *sim, struct usages *usages,
                                    const struct scaling_group *group)
{
    size_t row = must_row(&usages->rows, group, &usages->of, scaling_group_usage(sim, group));
    return &usages->of.at[row];
}

/* Charges a step's new node to its group. Returns NULL, or else why it exceeds a limit. */
static const char *charge(struct optimizer *o, struct usages *usages, const struct node_type *type)
{
    const struct scaling_group *group = type ? optimizer_group_of(o, type) : NULL;
    if (!group)
        return NULL;
    struct group_usage *usage = usage_of(o->sim, usages, group);
    const struct amount *capacity = type->resources
                                        ? amounts_charged(o->sim, type->instance, type->resources)
                                        : o->nodes[type->like].capacity;
    const char *limit = group_usage_describe_limit(o->sim, usage, group, capacity);
    if (limit)
        return atom_format(o->sim->atoms, "its tasks need a new node, and %s %s", group->title,
                           limit);
    group_usage_add(usage, group, capacity, 1);
    return NULL;
}

bool optimizer_check_limits(struct optimizer *o, const struct fleet_steps *steps)
{
    struct usages usages = {0};
    bool holds = true;
    EACH_OF (const struct fleet_step, step, steps->at, steps->count) {
        const char *refusal = charge(o, &usages, step->added.type);
        for (size_t i = 0; refusal && i < step->moves.count; i++)
            o->nodes[step->moves.at[i].from].why_kept = refusal;
        holds &= !refusal;
        EACH_IN (i, &step->emptied) {
            const struct known_node *known = &o->nodes[step->emptied.at[i]];
            if (known->group && !known->why_kept)
                group_usage_add(usage_of(o->sim, &usages, known->group), known->group,
                                known->capacity, -1);
        }
    }
    vec_free(&usages.of);
    map_free(&usages.rows);
    return holds;
}
