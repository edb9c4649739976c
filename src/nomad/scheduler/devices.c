/* Each request in turn takes free, healthy instances of one device group: of those that meet its
 * constraints, the best by its affinities. */
#include "nomad/scheduler/profile.h"

#define IDS "${device.ids}"

/* "type", "vendor/type" or "vendor/type/model" */
static bool has_name(const struct device_group *group, const char *name)
{
    const char *slash = strchr(name, '/');
    if (!slash || strchr(slash + 1, '/'))
        return name == (slash ? group->name : group->type);
    return strncmp(name, group->name, (size_t)(slash + 1 - name)) == 0 &&
           text_is(slash + 1, group->type);
}

static struct reading resolve(const struct device_group *group, const char *side)
{
    if (!side_is_target(side))
        return device_attribute_parse(side);
    const char *text = text_is(side, "${device.vendor}")  ? group->vendor
                       : text_is(side, "${device.type}")  ? group->type
                       : text_is(side, "${device.model}") ? group->model
                       : text_is(side, IDS)               ? group->all_ids
                                                          : NULL;
    const struct reading *attribute = labels_value(group->attributes, side);
    return attribute ? *attribute
                     : (struct reading){text, text ? ATTRIBUTE_TEXT : ATTRIBUTE_MISSING};
}

static bool holds_of(const struct nomad_constraint *c, const struct device_group *group)
{
    return constraint_holds_for_attributes(c, resolve(group, c->left), resolve(group, c->right));
}

static bool is_suitable(const struct device_group *group, const struct device_request *ask)
{
    EACH (i, ask->constraints)
        if (!holds_of(ask->constraints[i], group))
            return false;
    return true;
}

/* A constraint on the IDs also picks among the instances. */
static bool is_wanted(const struct device_group *group, const struct device_request *ask,
                      const char *id)
{
    EACH (i, ask->constraints) {
        const struct nomad_constraint *c = ask->constraints[i];
        const char *other = text_is(c->left, IDS)    ? c->right
                            : text_is(c->right, IDS) ? c->left
                                                     : NULL;
        if (other && !constraint_holds_for_attributes(c, resolve(group, other),
                                                      (struct reading){id, ATTRIBUTE_TEXT}))
            return false;
    }
    return true;
}

static int64_t liking_of(const struct device_group *group, const struct device_request *ask)
{
    int64_t sum = 0;
    EACH (i, ask->affinities)
        sum += holds_of(ask->affinities[i], group) ? ask->affinities[i]->weight : 0;
    return sum;
}

/* Instances are numbered through all the host's groups. */
struct handout {
    LIST(struct device_group) groups;
    struct cluster *grants_to; /* optional */
    bool picks_ids;
    int64_t liking;
    uint64_t taken[MAX_HOST_DEVICES / 64];
};

static void grant(struct cluster *cluster, const struct device_group *group, const char *id)
{
    struct amount one = {map_find(&cluster->resource_by_name, MAP_KEY(group->name))->number, 1};
    assigned_item_grant(&cluster->atoms, (struct holding){group->name, id, ITEM_DEVICE}, &one, 1);
}

/* Whether the group, whose instances begin at `first`, has enough. */
static bool draw(struct handout *out, const struct device_group *group, size_t first,
                 const struct device_request *ask, bool takes)
{
    int64_t missing = ask->count;
    for (size_t i = 0; missing && i < list_count(group->healthy); i++) {
        if (bits_has(out->taken, first + i) ||
            (out->picks_ids && !is_wanted(group, ask, group->healthy[i])))
            continue;
        missing--;
        if (takes)
            bits_add(out->taken, first + i);
        if (takes && out->grants_to)
            grant(out->grants_to, group, group->healthy[i]);
    }
    return !missing;
}

static bool serve(struct handout *out, const struct device_request *ask)
{
    const struct device_group *best = NULL;
    size_t first = 0, best_first = 0;
    int64_t best_liking = 0;
    EACH (i, out->groups) {
        const struct device_group *group = out->groups[i];
        if (has_name(group, ask->name) && draw(out, group, first, ask, false) &&
            is_suitable(group, ask) && (!best || liking_of(group, ask) > best_liking)) {
            best = group;
            best_first = first;
            best_liking = liking_of(group, ask);
        }
        first += list_count(group->healthy);
    }
    out->liking += best_liking;
    return best && draw(out, best, best_first, ask, true);
}

static bool serve_all(struct handout *out, LIST(struct device_request) asks)
{
    EACH (i, asks)
        if (!serve(out, asks[i]))
            return false;
    return true;
}

bool devices_suffice(const struct hardware *hardware, LIST(struct device_request) asks)
{
    return hardware->devices && serve_all(&(struct handout){hardware->devices}, asks);
}

static void mark_taken(struct handout *out, const struct holding *held)
{
    size_t first = 0;
    EACH (i, out->groups) {
        LIST(char) ids = out->groups[i]->healthy;
        for (size_t j = 0; out->groups[i]->name == held->of && j < list_count(ids); j++)
            if (ids[j] == held->name)
                bits_add(out->taken, first + j);
        first += list_count(ids);
    }
}

/* `liking` may be NULL. */
static bool solve(struct cluster *cluster, node_id node, LIST(struct device_request) asks,
                  bool grants, int64_t *liking)
{
    if (!cluster->nodes[node].def || !host_at(cluster, node)->hardware->devices)
        return false;
    struct handout out = {host_at(cluster, node)->hardware->devices, grants ? cluster : NULL, true};
    EACH_HOLDING (held, cluster, node)
        if (held->type == ITEM_DEVICE)
            mark_taken(&out, held);
    bool is_served = serve_all(&out, asks);
    if (liking)
        *liking = out.liking;
    return is_served;
}

static int64_t instances_held(const struct candidate *candidate, const struct device_group *group)
{
    int64_t count = 0;
    EACH (i, candidate->victim.grants) {
        const struct holding *held = candidate->victim.grants[i]->item;
        count += held->type == ITEM_DEVICE && held->of == group->name;
    }
    return count;
}

/* The holders of the lowest priorities are enough; of those, the ones that hold most go. */
static bool evict_from(struct handout *out, const struct device_group *group, size_t first,
                       struct device_request ask, struct candidate *candidates, size_t count)
{
    struct device_request rest = ask;
    size_t end = 0;
    for (; rest.count > 0 && !draw(out, group, first, &rest, false); end++) {
        if (end == count)
            return false;
        rest.count -= candidates[end].goes ? 0 : instances_held(&candidates[end], group);
    }
    while (ask.count > 0) {
        struct candidate *best = NULL;
        EACH_OF (struct candidate, c, candidates, end)
            if (!c->goes && instances_held(c, group) > (best ? instances_held(best, group) : 0))
                best = c;
        if (!best)
            return draw(out, group, first, &ask, true);
        best->goes = true;
        ask.count -= instances_held(best, group);
    }
    return true;
}

/* Nomad does not credit a later request with what an earlier victim frees, so instances stay taken
 * here when their holder goes. */
bool devices_choose_victims(const struct cluster *cluster, node_id node,
                            LIST(struct device_request) asks, struct candidate *candidates,
                            size_t count)
{
    if (!asks)
        return true;
    struct handout out = {host_at(cluster, node)->hardware->devices, NULL, true};
    EACH_HOLDING (held, cluster, node)
        if (held->type == ITEM_DEVICE)
            mark_taken(&out, held);
    EACH (a, asks) {
        bool is_served = serve(&out, asks[a]);
        for (size_t i = 0, first = 0; !is_served && i < list_count(out.groups);
             first += list_count(out.groups[i++]->healthy))
            is_served = has_name(out.groups[i], asks[a]->name) &&
                        is_suitable(out.groups[i], asks[a]) &&
                        evict_from(&out, out.groups[i], first, *asks[a], candidates, count);
        if (!is_served)
            return false;
    }
    return true;
}

static uint64_t narrow(const struct filter *filter, const struct node_block *block, uint64_t live)
{
    EACH_BIT (lane, live)
        if (!solve(block->cluster, block_node(block, lane), filter->state, false, NULL))
            live &= ~BIT(lane);
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    solve(cluster, node, filter->state, true, NULL);
}

static void prepare_filter(struct preparation *p)
{
    if (p->clause)
        add_filter(p, (struct filter){.test = narrow,
                                      .state = p->clause,
                                      .reason = EXHAUSTED_OF_DEVICES,
                                      .resolvable = true,
                                      .assign = assign});
}

static int64_t all_weights(LIST(struct device_request) asks)
{
    int64_t sum = 0;
    EACH (i, asks)
        EACH (j, asks[i]->affinities)
            sum += llabs(asks[i]->affinities[j]->weight);
    return sum;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    double all = (double)all_weights(score->state);
    int64_t liking;
    for (size_t lane = 0; lane < block->lanes; lane++)
        if (solve(block->cluster, block_node(block, lane), score->state, false, &liking))
            totals[lane] += score->weight * (double)liking / all;
}

static void prepare_term(struct preparation *p)
{
    if (all_weights(p->clause))
        add_score(p, (struct score){.local = score_nodes, .state = p->clause});
}

const struct plugin devices_plugin = {prepare_filter}, devices_score_plugin = {prepare_term};
