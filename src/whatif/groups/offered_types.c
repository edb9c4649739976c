/* A catalogue only estimates what a node has for tasks. Where a group runs a type, its nodes are
 * believed instead, and what they lack against the estimate is taken from the other types too. */
#include "whatif/groups/offered_types.h"

#include "whatif/groups/offer.h"
#include "whatif/questions/catalogue.h"
#include "whatif/questions/pools.h"
#include "whatif/questions/trial.h"

#include <math.h>

struct amounts {
    struct amount *at;
    size_t count, capacity;
};

static int64_t *amount_in(struct amounts *amounts, int64_t resource)
{
    size_t i = 0;
    while (i < amounts->count && amounts->at[i].resource != resource)
        i++;
    if (i == amounts->count)
        must_push(amounts, (struct amount){resource});
    return &amounts->at[i].value;
}

static void set_all(struct amounts *amounts, const struct amount *values)
{
    EACH_AMOUNT (i, values)
        *amount_in(amounts, values[i].resource) = values[i].value;
}

static const struct amount *finish(struct atoms *atoms, struct amounts *amounts)
{
    const struct amount *made = amounts_make(atoms, amounts->at, amounts->count);
    vec_free(amounts);
    return made;
}

const struct amount *amounts_overridden(struct atoms *atoms, const struct amount *base,
                                        const struct amount *changes)
{
    struct amounts all = {0};
    set_all(&all, base);
    set_all(&all, changes);
    return finish(atoms, &all);
}

static struct group_type *find_type(const struct scaling_group *group, const char *name)
{
    EACH_IN (i, &group->types)
        if (group->types.at[i]->node.name == name)
            return group->types.at[i];
    return NULL;
}

/* How the group's nodes fall short of the estimates for their types. */
struct shortfall {
    struct amounts lacking; /* the most, of CPU and of memory */
    /* A node that takes fewer pods may have a fixed number, or only a share of its type's. */
    double pod_share;
    int64_t most_pods; /* of such a node, or 0 if there is none */
};

static struct shortfall find_shortfall(struct simulation *sim, const struct scaling_group *group,
                                       const struct node_type_list *types)
{
    struct shortfall out = {.pod_share = 1};
    EACH_OF (const struct node_type, type, types->at, types->count) {
        const struct group_type *seen = type->instance ? find_type(group, type->name) : NULL;
        EACH_AMOUNT (i, seen ? type->resources : NULL) {
            struct amount estimate = type->resources[i];
            const char *name = sim->cluster->resources.at[estimate.resource]->name;
            int64_t real = amounts_value(seen->allocatable, estimate.resource);
            if (text_is_one_of(name, "cpu memory") &&
                estimate.value - real > *amount_in(&out.lacking, estimate.resource))
                *amount_in(&out.lacking, estimate.resource) = estimate.value - real;
            if (text_is(name, "pods") && real < estimate.value) {
                out.pod_share = fmin(out.pod_share, (double)real / (double)estimate.value);
                out.most_pods = real > out.most_pods ? real : out.most_pods;
            }
        }
    }
    return out;
}

static const struct amount *less_shortfall(struct simulation *sim, const struct amount *estimate,
                                           struct shortfall *shortfall)
{
    struct amounts own = {0};
    set_all(&own, estimate);
    EACH_OF (struct amount, amount, own.at, own.count) {
        int64_t lacking = *amount_in(&shortfall->lacking, amount->resource);
        amount->value = amount->value > lacking ? amount->value - lacking : 0;
        if (shortfall->most_pods &&
            text_is(sim->cluster->resources.at[amount->resource]->name, "pods"))
            amount->value = (int64_t)fmin((double)shortfall->most_pods,
                                          shortfall->pod_share * (double)amount->value);
    }
    return finish(sim->atoms, &own);
}

/* The limits are charged for whole cores, and for memory at most what is sold. */
static const struct amount *capacity_of(struct simulation *sim,
                                        const struct instance_type *instance,
                                        const struct amount *allocatable)
{
    struct amounts all = {0};
    set_all(&all, allocatable);
    EACH_IN (i, &all) {
        const char *name = sim->cluster->resources.at[all.at[i].resource]->name;
        if (instance && text_is(name, "cpu"))
            all.at[i].value = instance->vcpus * 1000;
        else if (instance && text_is(name, "memory"))
            all.at[i].value = instance->memory_mib << 20;
    }
    return finish(sim->atoms, &all);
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
                                        struct shortfall *shortfall, struct node_type type)
{
    if (type.instance)
        type.resources = less_shortfall(sim, type.resources, shortfall);
    else if (type.like == NO_NODE && model)
        type.like = model->node.like;
    type.omitted_keys = model ? model->node.omitted_keys : NULL;
    type.has_taints = false;
    const struct node_def *like = node_type_model(sim, &type);
    const struct amount *allocatable =
        amounts_overridden(sim->atoms, like ? like->capacity : NULL, type.resources);
    return (struct group_type){type, allocatable, capacity_of(sim, type.instance, allocatable),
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
    vec_free(&shortfall.lacking);
    vec_free(&usable);
}

void scaling_groups_offer_types(struct simulation *sim, const struct node_type_list *types)
{
    struct scaling_groups *groups = scaling_groups_of(sim);
    EACH_IN (i, &groups->all)
        if (groups->all.at[i]->picks_nodes && groups->all.at[i]->locations.count)
            offer_to_group(sim, groups->all.at[i], types);
}
