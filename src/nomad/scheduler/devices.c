/* The plugins for devices, such as GPUs. Each request takes free, healthy instances from one device
 * group. Among the groups that meet the request's constraints, its affinities choose the best.
 *
 * The engine's inventory knows which instances are free. The choice is not that of
 * device_claims_plugin, because Nomad never goes back on an earlier request's group, and so refuses
 * some nodes that a search would accept. */
#include "nomad/scheduler/profile.h"

#include "sched/engine/device_inventory.h"

#define IDS "${device.ids}"

/* Returns whether the group matches a name of the form "type", "vendor/type" or
 * "vendor/type/model". */
static bool has_name(const struct device_group *group, const char *name)
{
    const char *slash = strchr(name, '/');
    if (!slash || strchr(slash + 1, '/'))
        return name == (slash ? group->name : group->type);
    return strncmp(name, group->name, (size_t)(slash + 1 - name)) == 0 &&
           text_is(slash + 1, group->type);
}

static struct device_attribute resolve(const struct device_group *group, const char *operand)
{
    if (!operand_is_target(operand))
        return device_attribute_parse(operand);
    const char *text = text_is(operand, "${device.vendor}")  ? group->vendor
                       : text_is(operand, "${device.type}")  ? group->type
                       : text_is(operand, "${device.model}") ? group->model
                       : text_is(operand, IDS)               ? group->all_ids
                                                             : NULL;
    const struct device_attribute *attribute = labels_value(group->attributes, operand);
    return attribute ? *attribute
                     : (struct device_attribute){text, text ? ATTRIBUTE_TEXT : ATTRIBUTE_MISSING};
}

static bool holds_for(const struct nomad_constraint *c, const struct device_group *group)
{
    return constraint_holds_for_attributes(c, resolve(group, c->left), resolve(group, c->right));
}

static bool meets_constraints(const struct device_group *group,
                              const struct device_request *request)
{
    EACH (i, request->constraints)
        if (!holds_for(request->constraints[i], group))
            return false;
    return true;
}

/* Returns whether an instance meets the request's constraints on device IDs. */
static bool meets_id_constraints(const struct device_group *group,
                                 const struct device_request *request, const char *id)
{
    EACH (i, request->constraints) {
        const struct nomad_constraint *c = request->constraints[i];
        const char *other = text_is(c->left, IDS)    ? c->right
                            : text_is(c->right, IDS) ? c->left
                                                     : NULL;
        if (other && !constraint_holds_for_attributes(
                         c, resolve(group, other), (struct device_attribute){id, ATTRIBUTE_TEXT}))
            return false;
    }
    return true;
}

static int64_t affinity_of(const struct device_group *group, const struct device_request *request)
{
    int64_t sum = 0;
    EACH (i, request->affinities)
        sum += holds_for(request->affinities[i], group) ? request->affinities[i]->weight : 0;
    return sum;
}

/* Assigns the devices of one node. Instances are numbered consecutively through all the groups. */
struct device_allocator {
    LIST(struct device_group) groups;
    struct cluster *grants_to; /* if not NULL, each instance that is taken becomes a grant */
    /* Whether constraints on IDs select individual instances. */
    bool picks_ids;
    int64_t affinity;
    uint64_t taken[MAX_HOST_DEVICES / 64];
};

static void grant(struct cluster *cluster, const struct device_group *group, const char *id)
{
    struct amount one = {map_find(&cluster->resource_by_name, MAP_KEY(group->name))->number, 1};
    assigned_item_grant(&cluster->atoms, (struct assigned_item){group->name, id, ITEM_DEVICE}, &one,
                        1);
}

/* Returns whether the group has enough free instances, and marks them as taken if `takes` is set.
 * `first` is the number of its first instance. */
static bool take_instances(struct device_allocator *allocator, const struct device_group *group,
                           size_t first, const struct device_request *request, bool takes)
{
    int64_t missing = request->count;
    for (size_t i = 0; missing && i < list_count(group->healthy); i++) {
        if (bits_has(allocator->taken, first + i) ||
            (allocator->picks_ids && !meets_id_constraints(group, request, group->healthy[i])))
            continue;
        missing--;
        if (takes)
            bits_add(allocator->taken, first + i);
        if (takes && allocator->grants_to)
            grant(allocator->grants_to, group, group->healthy[i]);
    }
    return !missing;
}

static bool assign_request(struct device_allocator *allocator, const struct device_request *request)
{
    const struct device_group *best = NULL;
    size_t first = 0, best_first = 0;
    int64_t best_affinity = 0;
    EACH (i, allocator->groups) {
        const struct device_group *group = allocator->groups[i];
        if (has_name(group, request->name) &&
            take_instances(allocator, group, first, request, false) &&
            meets_constraints(group, request) &&
            (!best || affinity_of(group, request) > best_affinity)) {
            best = group;
            best_first = first;
            best_affinity = affinity_of(group, request);
        }
        first += list_count(group->healthy);
    }
    allocator->affinity += best_affinity;
    return best && take_instances(allocator, best, best_first, request, true);
}

static bool assign_requests(struct device_allocator *allocator,
                            LIST(struct device_request) requests)
{
    EACH (i, requests)
        if (!assign_request(allocator, requests[i]))
            return false;
    return true;
}

bool devices_suffice(const struct hardware *hardware, LIST(struct device_request) requests)
{
    return hardware->devices &&
           assign_requests(&(struct device_allocator){hardware->devices}, requests);
}

LIST(struct device_pool) devices_as_pools(struct atoms *atoms, const struct hardware *hardware)
{
    size_t pools = list_begin(atoms);
    EACH (i, hardware->devices) {
        const struct device_group *group = hardware->devices[i];
        size_t begin = list_begin(atoms);
        EACH (j, group->healthy)
            list_add(atoms, ATOM(atoms, struct device,
                                 ATOM(atoms, struct assigned_item, group->name, group->healthy[j],
                                      ITEM_DEVICE)));
        list_add(atoms, ATOM(atoms, struct device_pool, group->name, list_end(atoms, begin)));
    }
    return list_end(atoms, pools);
}

static void mark_taken(struct device_allocator *allocator, const struct cluster *cluster,
                       node_id node)
{
    const struct device_inventory *inventory = cluster->cache.devices->nodes[node].inventory;
    LIST(struct device_pool) pools = cluster->nodes[node].def->device_pools;
    size_t number = 0;
    EACH (i, pools) {
        EACH (j, pools[i]->devices) {
            if (device_slot_is_taken(device_inventory_find(inventory, pools[i]->devices[j]->id)))
                bits_add(allocator->taken, number);
            number++;
        }
    }
}

/* Returns whether the node's free devices satisfy the requests. Unless `affinity` is NULL, it
 * receives the sum of the matching affinities' weights. */
static bool assign_on_node(struct cluster *cluster, node_id node,
                           LIST(struct device_request) requests, bool grants, int64_t *affinity)
{
    if (!cluster->nodes[node].def || !host_at(cluster, node)->hardware->devices)
        return false;
    struct device_allocator allocator = {host_at(cluster, node)->hardware->devices,
                                         grants ? cluster : NULL, true};
    mark_taken(&allocator, cluster, node);
    bool is_assigned = assign_requests(&allocator, requests);
    if (affinity)
        *affinity = allocator.affinity;
    return is_assigned;
}

static int64_t instances_held(const struct victim_candidate *candidate,
                              const struct device_group *group)
{
    int64_t count = 0;
    EACH (i, candidate->victim.grants) {
        const struct assigned_item *held = candidate->victim.grants[i]->item;
        count += held->type == ITEM_DEVICE && held->owner == group->name;
    }
    return count;
}

/* Chooses victims to free the devices of one group. It shortlists the lowest priorities that hold
 * enough, and evicts first those that hold the most. */
static bool evict_from(struct device_allocator *allocator, const struct device_group *group,
                       size_t first, struct device_request request,
                       struct victim_candidate *candidates, size_t count)
{
    struct device_request rest = request;
    size_t end = 0;
    for (; rest.count > 0 && !take_instances(allocator, group, first, &rest, false); end++) {
        if (end == count)
            return false;
        rest.count -= candidates[end].is_chosen ? 0 : instances_held(&candidates[end], group);
    }
    while (request.count > 0) {
        struct victim_candidate *best = NULL;
        EACH_OF (struct victim_candidate, c, candidates, end)
            if (!c->is_chosen &&
                instances_held(c, group) > (best ? instances_held(best, group) : 0))
                best = c;
        if (!best)
            return take_instances(allocator, group, first, &request, true);
        best->is_chosen = true;
        request.count -= instances_held(best, group);
    }
    return true;
}

/* Nomad does not let a later request use what an earlier victim frees, so a victim's instances stay
 * marked as taken. */
bool devices_choose_victims(const struct cluster *cluster, node_id node,
                            LIST(struct device_request) requests,
                            struct victim_candidate *candidates, size_t count)
{
    if (!requests)
        return true;
    struct device_allocator allocator = {host_at(cluster, node)->hardware->devices, NULL, true};
    mark_taken(&allocator, cluster, node);
    EACH (a, requests) {
        bool is_assigned = assign_request(&allocator, requests[a]);
        for (size_t i = 0, first = 0; !is_assigned && i < list_count(allocator.groups);
             first += list_count(allocator.groups[i++]->healthy))
            is_assigned =
                has_name(allocator.groups[i], requests[a]->name) &&
                meets_constraints(allocator.groups[i], requests[a]) &&
                evict_from(&allocator, allocator.groups[i], first, *requests[a], candidates, count);
        if (!is_assigned)
            return false;
    }
    return true;
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    EACH_BIT (lane, live)
        if (!assign_on_node(block->cluster, block_node(block, lane), filter->state, false, NULL))
            live &= ~BIT(lane);
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    assign_on_node(cluster, node, filter->state, true, NULL);
}

static void prepare_filter(struct preparation *p)
{
    if (p->clause && prepare_checked(p, device_inventories_get(p->cluster)))
        add_filter(p, (struct filter){.test = filter_nodes,
                                      .state = p->clause,
                                      .reason = EXHAUSTED_OF_DEVICES,
                                      .resolvable = true,
                                      .assign = assign});
}

static int64_t all_weights(LIST(struct device_request) requests)
{
    int64_t sum = 0;
    EACH (i, requests)
        EACH (j, requests[i]->affinities)
            sum += llabs(requests[i]->affinities[j]->weight);
    return sum;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    double all = (double)all_weights(score->state);
    int64_t affinity;
    for (size_t lane = 0; lane < block->lanes; lane++)
        if (assign_on_node(block->cluster, block_node(block, lane), score->state, false, &affinity))
            totals[lane] += score->weight * (double)affinity / all;
}

static void prepare_score(struct preparation *p)
{
    if (all_weights(p->clause))
        add_score(p, (struct score){.local = score_nodes, .state = p->clause});
}

const struct plugin devices_plugin = {prepare_filter}, devices_score_plugin = {prepare_score};
