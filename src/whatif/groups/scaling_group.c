/* Keeps the groups with their members and types, and charges their limits. */
#include "whatif/groups/scaling_group.h"

#include <inttypes.h>
#include <math.h>

static int gravity(const struct simulation *sim, struct objection objection)
{
    return (objection.text != NULL) + objection_holds(sim, objection) +
           (objection.text && !(objection.is_doubt && objection.assumption)) +
           (objection.text && !objection.is_doubt);
}

struct objection objection_graver(const struct simulation *sim, struct objection first,
                                  struct objection second)
{
    return gravity(sim, second) > gravity(sim, first) ? second : first;
}

static const struct group_type *first_type(const struct scaling_group *group)
{
    return group->types.count ? group->types.at[0] : NULL;
}

static int cheapest_first(const struct group_type *a, const struct group_type *b)
{
    return a->has_accelerators != b->has_accelerators
               ? ORDER(a->has_accelerators, b->has_accelerators)
           : (a->node.price < 0) != (b->node.price < 0)
               ? ORDER(a->node.price < 0, b->node.price < 0)
           : a->node.price != b->node.price ? ORDER(a->node.price, b->node.price)
                                            : ORDER(a->size, b->size);
}

/* Karpenter takes the name that sorts last among equal weights. cluster-autoscaler takes the group
 * that wastes least, which for one task is that of the smallest nodes. */
static int in_order_of_use(const void *left, const void *right)
{
    const struct scaling_group *a = *(struct scaling_group *const *)left,
                               *b = *(struct scaling_group *const *)right;
    if (a->picks_nodes != b->picks_nodes || a->weight != b->weight)
        return a->picks_nodes != b->picks_nodes ? ORDER(b->picks_nodes, a->picks_nodes)
                                                : ORDER(b->weight, a->weight);
    int order = a->picks_nodes                   ? 0
                : first_type(a) && first_type(b) ? cheapest_first(first_type(a), first_type(b))
                                                 : ORDER(!first_type(a), !first_type(b));
    return order ? order : strcmp(b->name, a->name);
}

struct scaling_groups *scaling_groups_of(struct simulation *sim)
{
    static struct scaling_groups none;
    if (!sim->ops->new_nodes->read_groups)
        return &none;
    if (sim->groups)
        return sim->groups;
    sim->groups = must_new(struct scaling_groups);
    sim->groups->unknown_value = atom_text(sim->atoms, "(another)");
    sim->ops->new_nodes->read_groups(sim);
    vec_sort(&sim->groups->all, in_order_of_use);
    return sim->groups;
}

void scaling_groups_free(struct scaling_groups *groups)
{
    if (!groups)
        return;
    EACH_IN (i, &groups->all) {
        vec_free(&groups->all.at[i]->members);
        vec_free(&groups->all.at[i]->types);
        vec_free(&groups->all.at[i]->locations);
        vec_free(&groups->all.at[i]->possible_locations);
    }
    vec_free(&groups->all);
    map_free(&groups->by_node);
    arena_free(&groups->arena);
    free(groups);
}

struct scaling_group *scaling_group_of_node(struct simulation *sim, node_id node)
{
    const struct map_slot *slot =
        map_find(&scaling_groups_of(sim)->by_node, MAP_KEY(sim->ops->node_name(sim, node)));
    return slot ? slot->pointer : NULL;
}

struct scaling_group *scaling_group_create(struct scaling_groups *groups, const char *name,
                                           const char *title)
{
    struct scaling_group *group = must(arena_array(&groups->arena, 1, sizeof *group));
    *group = (struct scaling_group){name, title, .max_nodes = NO_MAXIMUM};
    must_push(&groups->all, group);
    return group;
}

void scaling_group_add_member(struct scaling_groups *groups, struct scaling_group *group,
                              struct group_member member)
{
    must_push(&group->members, member);
    if (member.name)
        must_slot(&groups->by_node, member.name)->pointer = group;
}

/* The labels of a type's new nodes, in the order in which add_node() lets them override. */
static label_list labels_of(struct simulation *sim, const struct scaling_group *group,
                            const struct node_type *type)
{
    const struct node_def *model = node_type_model(sim, type);
    size_t begin = list_begin(sim->atoms);
    EACH (i, type->labels)
        if (!labels_value(group->locations.at[0], type->labels[i]->key))
            list_add(sim->atoms, type->labels[i]);
    EACH (i, model ? model->labels : NULL) {
        const struct label *label = model->labels[i];
        if (label->value != model->name && !list_has(type->omitted_keys, label->key) &&
            !(type->instance && strstr(label->key, "/instance-")) &&
            !labels_value(type->labels, label->key) &&
            !labels_value(group->locations.at[0], label->key))
            list_add(sim->atoms, label);
    }
    return list_end(sim->atoms, begin);
}

bool scaling_group_add_type(struct simulation *sim, struct scaling_group *group,
                            struct group_type type)
{
    if (!group->locations.count)
        return false;
    size_t begin = list_begin(sim->atoms);
    list_add_all(sim->atoms, type.node.labels);
    EACH (i, group->labels)
        if (!labels_value(type.node.labels, group->labels[i]->key))
            list_add(sim->atoms, group->labels[i]);
    type.node.labels = list_end(sim->atoms, begin);
    type.node.taints = type.node.has_taints ? type.node.taints : group->taints;
    type.node.has_taints = true;
    type.node.like_def = node_type_model(sim, &type.node);
    type.labels = labels_of(sim, group, &type.node);
    if (!selector_matches(group->requirements,
                          list_join(sim->atoms, group->locations.at[0], type.labels)))
        return false;
    type.size = 0;
    EACH_AMOUNT (i, type.allocatable)
        if (text_is_one_of(sim->cluster->resources.at[type.allocatable[i].resource]->name,
                           "cpu memory"))
            type.size += log1p((double)type.allocatable[i].value);

    struct group_type *copy = must(arena_array(&sim->groups->arena, 1, sizeof *copy));
    *copy = type;
    size_t kept = 0;
    EACH_IN (i, &group->types)
        if (group->types.at[i]->node.name != type.node.name)
            group->types.at[kept++] = group->types.at[i];
    group->types.count = kept;
    must_push(&group->types, copy);
    for (; kept && cheapest_first(copy, group->types.at[kept - 1]) < 0; kept--)
        group->types.at[kept] = group->types.at[kept - 1];
    group->types.at[kept] = copy;
    return true;
}

bool group_type_is_in(const struct simulation *sim, const struct group_type *type,
                      label_list location)
{
    return !type->node.zones || list_has(type->node.zones, labels_value(location, sim->zone_key));
}

bool group_type_covers(const struct group_type *type, const struct amount *amounts)
{
    EACH_AMOUNT (i, amounts)
        if (amounts[i].value > amounts_value(type->allocatable, amounts[i].resource))
            return false;
    return true;
}

bool selector_accepts(selector requirements, const char *key, const void *value)
{
    EACH (i, requirements)
        if (requirements[i]->key == key && !requirement_accepts(requirements[i], value))
            return false;
    return true;
}

const struct requirement *selector_find_values(selector requirements, const char *key)
{
    EACH (i, requirements)
        if (requirements[i]->key == key && requirements[i]->test == TEST_IN)
            return requirements[i];
    return NULL;
}

bool key_matches(const char *key, const char *pattern)
{
    return text_ends(pattern, "*") ? !strncmp(key, pattern, strlen(pattern) - 1)
                                   : text_is(key, pattern);
}

void group_usage_add(struct group_usage *usage, const struct scaling_group *group,
                     const struct amount *capacity, int64_t count)
{
    usage->nodes += count;
    EACH_AMOUNT (i, group->limits)
        usage->used[i] += (wide)count * amounts_value(capacity, group->limits[i].resource);
}

struct group_usage scaling_group_usage(struct simulation *sim, const struct scaling_group *group)
{
    struct group_usage usage = {0};
    EACH_OF (const struct group_member, member, group->members.at, group->members.count)
        if (!member->name || node_find(sim->cluster, member->name) != NO_NODE)
            group_usage_add(&usage, group, member->capacity, 1);
    EACH_OF (const struct added_node, added, sim->added.at, sim->added.count)
        if (added->group == group && node_find(sim->cluster, added->name) != NO_NODE)
            group_usage_add(&usage, group, added->type->capacity, 1);
    return usage;
}

/* Returns the index of the first limit that one more node would exceed, or their count. */
static size_t first_exceeded(const struct group_usage *usage, const struct scaling_group *group,
                             const struct amount *capacity)
{
    EACH_AMOUNT (i, group->limits)
        if (usage->used[i] + amounts_value(capacity, group->limits[i].resource) >
            group->limits[i].value)
            return i;
    return amounts_count(group->limits);
}

bool group_usage_allows(const struct group_usage *usage, const struct scaling_group *group,
                        const struct amount *capacity)
{
    return usage->nodes < group->max_nodes &&
           first_exceeded(usage, group, capacity) == amounts_count(group->limits);
}

const char *group_usage_describe_limit(struct simulation *sim, const struct group_usage *usage,
                                       const struct scaling_group *group,
                                       const struct amount *capacity)
{
    if (usage->nodes >= group->max_nodes)
        return atom_format(sim->atoms, "is at its maximum of %" PRId64 " node%s", group->max_nodes,
                           plural((size_t)group->max_nodes));
    size_t i = first_exceeded(usage, group, capacity);
    if (i == amounts_count(group->limits))
        return NULL;
    struct amount limit = group->limits[i],
                  used = {limit.resource, (int64_t)wide_min(usage->used[i], INT64_MAX)};
    return atom_format(sim->atoms, "would exceed its limit of %s %s, of which its nodes have %s",
                       sim->ops->amount_text(sim, limit),
                       sim->cluster->resources.at[limit.resource]->name,
                       sim->ops->amount_text(sim, used));
}
