/* Reads HyperNodes, and the topologies and subgroups of Volcano's PodGroups and Jobs. */
#include "kube/objects/network_topology.h"

#include "base/util/regex.h"
#include "kube/objects/annotations.h"
#include "kube/objects/read.h"

static int64_t read_tier(struct reader *r, const struct doc *tier, int64_t fallback)
{
    return value_integer(r, tier, fallback, 0, INT32_MAX);
}

const struct network_topology *read_network_topology(struct reader *r, const struct doc *parent,
                                                     bool is_proposed)
{
    const struct doc *map = field_map(r, parent, "networkTopology");
    if (!map)
        return NULL;
    struct network_topology topology = {field_text(r, map, "highestTierName"),
                                        read_tier(r, doc_get(map, "highestTierAllowed"), NO_TIER),
                                        field_choice(r, map, "mode", "hard soft", 0)};
    if (is_proposed)
        field_allow_only(r, map, "mode highestTierAllowed highestTierName");
    if (is_proposed && topology.tier_name && topology.tier != NO_TIER)
        field_fail(r, map, "set only one of highestTierAllowed and highestTierName");
    return ATOM_OF(r->atoms, struct network_topology, &topology);
}

/* As in getSubJobMatchValues(), a policy with no keys takes no pod, nor does an empty value. */
static selector select_members(struct reader *r, const struct doc *policy, LIST(char) keys)
{
    if (!keys)
        return kube_of(r)->match_nothing;
    selector wanted =
        field_map(r, policy, "labelSelector") ? read_selector(r, policy, "labelSelector") : NULL;
    const void *empty = list_of_one(r->atoms, atom_text(r->atoms, ""));
    size_t begin = list_begin(r->atoms);
    list_add_all(r->atoms, wanted);
    EACH (i, keys)
        list_add(r->atoms, require_values(r->atoms, keys[i], TEST_NOT_IN, empty));
    return list_end(r->atoms, begin);
}

LIST(struct subgroup_policy)
read_subgroup_policies(struct reader *r, const struct doc *spec, bool is_proposed)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, spec, "subGroupPolicy") {
        if (is_proposed)
            field_allow_only(
                r, item,
                "name subGroupSize minSubGroups labelSelector matchLabelKeys networkTopology");
        LIST(char) keys = field_texts(r, item, "matchLabelKeys");
        list_add(r->atoms, ATOM(r->atoms, struct subgroup_policy, field_text(r, item, "name"),
                                select_members(r, item, keys), keys,
                                read_network_topology(r, item, is_proposed),
                                field_count(r, item, "subGroupSize", 1),
                                field_count(r, item, "minSubGroups", 0)));
    }
    return list_end(r->atoms, begin);
}

const struct subgroup_policy *read_partition_policy(struct reader *r, const struct doc *task,
                                                    const char *name, int64_t replicas)
{
    struct atoms *atoms = r->atoms;
    const struct doc *map = field_map(r, task, "partitionPolicy");
    if (!map)
        return NULL;
    field_allow_only(r, map, "totalPartitions partitionSize minPartitions networkTopology");
    int64_t total = value_integer(r, field_required(r, map, "totalPartitions"), 1, 1, INT32_MAX);
    int64_t size = value_integer(r, field_required(r, map, "partitionSize"), 1, 1, INT32_MAX);
    int64_t least = value_integer(r, doc_get(map, "minPartitions"), 0, 0, total);
    if (total * size != replicas)
        field_fail(r, map, "totalPartitions times partitionSize must equal the task's replicas");
    if (least && field_count(r, task, "minAvailable", least * size) != least * size)
        field_fail(r, map, "minPartitions times partitionSize must equal the task's minAvailable");
    return ATOM(atoms, struct subgroup_policy, name,
                list_of_one(atoms, require_value(atoms, atom_text(atoms, VOLCANO_ROLE), name)),
                list_of_one(atoms, atom_text(atoms, VOLCANO_PARTITION)),
                read_network_topology(r, map, true), size, least);
}

static bool matches_pattern(const void *name, const void *pattern)
{
    return regex_search(pattern, name);
}

static const char *exact_name(struct reader *r, const struct doc *map)
{
    return field_text(r, field_map(r, map, "exactMatch"), "name");
}

/* Adds the selectors of one member of type Node to the list that is being built. */
static void add_node_selectors(struct reader *r, const struct doc *map, bool is_proposed)
{
    struct atoms *atoms = r->atoms;
    const char *key = kube_of(r)->names.name, *name = exact_name(r, map);
    const struct doc *regex = field_map(r, map, "regexMatch");
    const char *pattern = field_text(r, regex, "pattern");
    selector by_labels =
        field_map(r, map, "labelMatch") ? read_selector(r, map, "labelMatch") : NULL;
    if (is_proposed && pattern && regex_check(pattern))
        field_fail(r, regex, "the pattern is not valid: %s", regex_check(pattern));
    if (name)
        list_add(atoms, list_of_one(atoms, require_value(atoms, key, name)));
    if (pattern)
        list_add(atoms,
                 list_of_one(atoms, require_test(atoms, key, TEST_ANY, matches_pattern, pattern)));
    if (by_labels) /* an empty selector matches no node */
        list_add(atoms, by_labels);
}

void read_hyper_node(struct reader *r, const struct doc *doc, void *into)
{
    struct hyper_node *hyper_node = into;
    const struct doc *spec = field_map(r, doc, "spec");
    if (hyper_node->object.proposed)
        field_allow_only(r, spec, "tier tierName members");
    hyper_node->tier = read_tier(r, doc_get(spec, "tier"), 0);
    hyper_node->tier_name = field_text(r, spec, "tierName");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (member, r, spec, "members")
        if (field_choice(r, member, "type", "Node HyperNode", 1) == 0)
            add_node_selectors(r, field_map(r, member, "selector"), hyper_node->object.proposed);
    hyper_node->nodes = list_end(r->atoms, begin);
    EACH_ITEM (member, r, spec, "members") {
        const char *name = exact_name(r, field_map(r, member, "selector"));
        if (name && text_is(field_view(r, member, "type"), "HyperNode"))
            list_add(r->atoms, name);
    }
    hyper_node->children = list_end(r->atoms, begin);
}
