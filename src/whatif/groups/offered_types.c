/* A catalogue only estimates what a node has for tasks. Where a group runs a type, its nodes are
 * believed instead, and what they lack against the estimate is taken from the other types too. */
#include "whatif/groups/offered_types.h"

#include "whatif/groups/offer.h"
#include "whatif/groups/type_amounts.h"
#include "whatif/questions/catalogue.h"
#include "whatif/questions/pools.h"
#include "whatif/questions/trial.h"

static struct group_type *find_type(const struct scaling_group *group, const char *name)
{
    EACH_IN (i, &group->types)
        if (group->types.at[i]->node.name == name)
            return group->types.at[i];
    return NULL;
}

static struct shortfall find_shortfall(struct simulation *sim, const struct scaling_group *group,
                                       const struct node_type_list *types)
{
    struct shortfall out = NO_SHORTFALL;
    EACH_OF (const struct node_type, type, types->at, types->count) {
        const struct group_type *seen = type->instance ? find_type(group, type->name) : NULL;
        if (seen)
            shortfall_add_node(sim, &out, type->resources, seen->allocatable);
    }
    return out;
}

/* Returns the types that the group can launch, as its settings make them. `model` is one of the
 * types that it runs, or NULL. */
static struct node_type_list configure(struct simulation *sim, const struct scaling_group *group,
                                       const struct group_type *model,
                                       const struct node_type_list *types)
{
    struct node_type_list own = {0};
    EACH_IN (i, types) {
        struct node_type type = types->at[i];
        const char *pool = node_type_identify(sim, &type).pool;
        if (pool && pool != group->name)
            continue;
        if (model && type.instance)
            type = sim->ops->new_nodes->type_of_instance(sim, type.instance, model->node.like);
        type.price = types->at[i].price;
        if (!type.instance || sim->groups->ops->configure_type(sim, group, &type))
            must_push(&own, type);
    }
    return own;
}

static struct group_type type_for_group(struct simulation *sim, const struct group_type *model,
                                        const struct shortfall *shortfall, struct node_type type)
{
    if (type.instance)
        type.resources = shortfall_subtract(sim, shortfall, type.resources);
    else if (type.like == NO_NODE && model)
        type.like = model->node.like;
    type.omitted_keys = model ? model->node.omitted_keys : NULL;
    type.has_taints = false;
    const struct node_def *like = node_type_model(sim, &type);
    const struct amount *allocatable =
        amounts_overridden(sim->atoms, like ? like->capacity : NULL, type.resources);
    return (struct group_type){type, allocatable, amounts_charged(sim, type.instance, allocatable),
                               type.instance && type.instance->gpus > 0};
}

/* Returns whether the group's requirements name a label that the catalogue lacks for the type. If
 * the others allow the type, the group is left with that label as its `unlisted_key`. */
static bool is_undecided(struct simulation *sim, struct scaling_group *group,
                         const struct node_type *type)
{
    struct offer offer = {group, &(struct group_type){*type}, group->locations.at[0]};
    const char *key = NULL;
    bool may_allow = true;
    EACH (i, group->requirements) {
        const struct requirement *wanted = group->requirements[i];
        const char *value = labels_value(offer.location, wanted->key);
        value = value ? value : labels_value(type->labels, wanted->key);
        if (offer_is_unlisted_key(sim, offer, wanted->key))
            key = wanted->key;
        else if (value)
            may_allow &= requirement_accepts(wanted, value);
    }
    if (key && may_allow)
        group->unlisted_key = key;
    return key;
}

/* The frontend remembers a node that is copied, which a removal may later delete. */
static void remember_model(struct simulation *sim, struct scaling_group *group, const char *name)
{
    struct trial trial = trial_begin(sim);
    offer_add(sim, (struct offer){group, find_type(group, name), group->locations.at[0]}, NULL);
    trial_undo(sim, trial);
}

static void offer_to_group(struct simulation *sim, struct scaling_group *group,
                           const struct node_type_list *types)
{
    const struct group_type *model = group->types.count ? group->types.at[0] : NULL;
    struct node_type_list usable = configure(sim, group, model, types);
    struct shortfall shortfall = find_shortfall(sim, group, &usable);
    group->was_offered_types = true;
    bool had_all_types = group->has_all_types;
    EACH_OF (const struct node_type, type, usable.at, usable.count) {
        const struct group_type *seen = type->instance ? find_type(group, type->name) : NULL;
        if (!seen && is_undecided(sim, group, type))
            continue;
        struct group_type own = seen ? *seen : type_for_group(sim, model, &shortfall, *type);
        own.node.price = type->price;
        bool is_allowed = scaling_group_add_type(sim, group, own);
        group->has_all_types |= is_allowed;
        if (is_allowed && !type->instance && type->like != NO_NODE)
            remember_model(sim, group, type->name);
    }
    group->has_all_types &= had_all_types || !group->unlisted_key;
    vec_free(&usable);
}

void scaling_groups_offer_types(struct simulation *sim, const struct node_type_list *types)
{
    struct scaling_groups *groups = scaling_groups_of(sim);
    EACH_IN (i, &groups->all)
        if (groups->all.at[i]->picks_nodes && groups->all.at[i]->locations.count)
            offer_to_group(sim, groups->all.at[i], types);
}
