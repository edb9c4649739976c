/* More nodes are taken never to do harm, so each count is found by halving. Each type in turn is
 * the last to be cut down; the cheapest result is then improved by trading one node for others. */
#include "future/size.h"

#include <math.h>

enum {
    MAX_PLACES = 64,
    MAX_TRADE_ROUNDS = 8,
    AMPLE_NODES =
        1000,      /* for tasks that wait for more than their own room, such as a job's minimum */
    FEW_NODES = 8, /* each count up to this is tried, since on so few one more can do harm */
};

/* How many of each type. */
struct order {
    size_t of[MAX_NODE_TYPES];
};

struct sizer {
    struct scene *scene;
    struct size_goal *goal;
    size_t type_count;
    LIST(void) places[MAX_NODE_TYPES]; /* label lists, the emptiest first; NULL for anywhere */
    double costs[MAX_NODE_TYPES];
    size_t counts[MAX_NODE_TYPES][MAX_PLACES];
    size_t floor;          /* the fewest failures that can be had */
    struct wishes *wishes; /* to be told of each failure, or NULL */
    struct new_node_list nodes;
    struct outcome outcome;
};

static int smallest_first(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return a->nodes.count != b->nodes.count ? ORDER(a->nodes.count, b->nodes.count)
                                            : strcmp(a->name, b->name);
}

/* New nodes go round the regions that must be survived, unless those are single machines. */
static struct region_list regions_to_fill(struct sizer *s, const char **key)
{
    struct scene *scene = s->scene;
    *key = s->goal->survives ? s->goal->division.key : NULL;
    struct region_list regions =
        *key ? nodes_divide(scene, s->goal->division) : (struct region_list){0};
    if (!regions.count || regions.count > MAX_PLACES ||
        regions.at[0].name == scene->ops->node_name(scene, regions.at[0].nodes.at[0])) {
        region_list_free(&regions);
        regions = nodes_divide(scene, (struct division){ *key = scene->zone_key});
    }
    vec_sort(&regions, smallest_first);
    return regions;
}

static LIST(void) places_of(struct sizer *s, const struct node_type *type,
                            const struct region_list *regions, const char *key)
{
    struct scene *scene = s->scene;
    struct atoms *atoms = scene->atoms;
    const char *own_zone = labels_value(type->labels, scene->zone_key);
    LIST(char) zones = own_zone ? list_of_one(atoms, own_zone) : type->zones;
    LIST(char) seen = NULL;
    size_t begin = list_begin(atoms);
    EACH_IN (i, regions) {
        const struct node_def *sample = scene->cluster->nodes[regions->at[i].nodes.at[0]].def;
        const char *zone = labels_value(sample->labels, scene->zone_key);
        if (zones && !list_has(zones, zone))
            continue;
        label_list place = list_of_one(atoms, label_make(atoms, key, regions->at[i].name));
        if (zone && key != scene->zone_key)
            place = list_join(atoms, place,
                              list_of_one(atoms, label_make(atoms, scene->zone_key, zone)));
        seen = zones ? list_join(atoms, seen, list_of_one(atoms, zone)) : NULL;
        list_add(atoms, place);
    }
    LIST(void) known = list_end(atoms, begin);
    EACH (i, zones)
        if (!list_has(seen, zones[i]))
            list_add(atoms, list_of_one(atoms, label_make(atoms, scene->zone_key, zones[i])));
    list_add_all(atoms, known);
    return list_end(atoms, begin);
}

static size_t place_count(const struct sizer *s, size_t type)
{
    size_t count = list_count(s->places[type]);
    return !count ? 1 : count < MAX_PLACES ? count : MAX_PLACES;
}

/* Without prices every node costs 1, and the smaller of two wins a tie. Never 0. */
static double cost_of(const struct cluster *cluster, const struct node_type *type)
{
    double size = 0;
    EACH_IN (r, &cluster->resources) {
        int64_t stated = amounts_value(type->resources, (int64_t)r);
        size += log1p((double)(stated || type->like == NO_NODE
                                   ? stated
                                   : cluster->resources.at[r]->capacity[type->like]));
    }
    return (type->price < 0 ? 1 : type->price) + (1 + size) * 1e-12;
}

static void prepare_types(struct sizer *s)
{
    const char *key;
    struct region_list regions = regions_to_fill(s, &key);
    s->type_count = s->goal->types.count;
    for (size_t t = 0; t < s->type_count; t++) {
        s->places[t] = places_of(s, &s->goal->types.at[t], &regions, key);
        s->costs[t] = cost_of(s->scene->cluster, &s->goal->types.at[t]);
    }
    region_list_free(&regions);
}

/* Deals the nodes out to the places, each type going on where the last left off. */
static void deal(struct sizer *s, const struct order *order)
{
    for (size_t t = 0, dealt = 0; t < s->type_count; dealt += order->of[t++]) {
        size_t places = place_count(s, t);
        for (size_t i = 0; i < places; i++)
            s->counts[t][(dealt + i) % places] = (order->of[t] + places - 1 - i) / places;
    }
}

static const char *next_name(struct scene *scene, size_t *serial)
{
    const char *name;
    do
        name = atom_format(scene->atoms, "new-node-%zu", ++*serial);
    while (node_find(scene->cluster, name) != NO_NODE);
    return name;
}

static void list_nodes(struct sizer *s)
{
    size_t serial = 0;
    s->nodes.count = 0;
    for (size_t t = 0; t < s->type_count; t++)
        for (size_t p = 0; p < place_count(s, t); p++)
            for (size_t i = 0; i < s->counts[t][p]; i++)
                must_push(&s->nodes,
                          (struct new_node){&s->goal->types.at[t], next_name(s->scene, &serial),
                                            s->places[t] ? s->places[t][p] : NULL});
}

struct node_list size_add_nodes(struct scene *scene, const struct new_node_list *nodes)
{
    struct node_list ids = {0};
    EACH_IN (i, nodes)
        must_push(&ids, scene->ops->add_node(scene, &nodes->at[i]));
    return ids;
}

/* Its own tasks must fit it. */
static size_t count_overfull(const struct cluster *cluster, const struct node_list *nodes)
{
    size_t count = 0;
    EACH_IN (i, nodes) {
        const struct amount *capacity = cluster->nodes[nodes->at[i]].def->capacity;
        EACH_VALUE (r, capacity)
            count +=
                cluster->resources.at[capacity[r].resource]->used[nodes->at[i]] > capacity[r].value;
    }
    return count;
}

static size_t count_losses(struct sizer *s, size_t enough)
{
    struct scene *scene = s->scene;
    struct region_list regions = nodes_divide(scene, s->goal->division);
    size_t count = 0;
    scene->ops->expect(scene, s->goal->how);
    for (size_t i = 0; i < regions.count && count <= enough; i++) {
        struct trial trial = trial_begin(scene);
        count += (size_t)vacate_quietly(scene, &regions.at[i].nodes, s->goal->how, &s->outcome);
        if (s->wishes)
            wishes_add(s->wishes, scene, &s->outcome);
        trial_undo(scene, trial);
    }
    region_list_free(&regions);
    return count;
}

/* With the nodes of `counts`. It may stop counting beyond `enough`. */
static size_t count_failures(struct sizer *s, size_t enough)
{
    struct scene *scene = s->scene;
    list_nodes(s);
    struct trial trial = trial_begin(scene);
    struct node_list added = size_add_nodes(scene, &s->nodes);
    size_t count = count_overfull(scene->cluster, &added), kept = 0;
    scene->ops->play(scene, &s->outcome);
    EACH_IN (i, &s->outcome.missed)
        if (!s->goal->excused || !map_find(s->goal->excused, MAP_KEY(s->outcome.missed.at[i].task)))
            s->outcome.missed.at[kept++] = s->outcome.missed.at[i];
    count += s->outcome.missed.count = kept;
    if (s->wishes)
        wishes_add(s->wishes, scene, &s->outcome);
    if (s->goal->survives && count <= enough)
        count += count_losses(s, enough - count);
    trial_undo(scene, trial);
    vec_free(&added);
    return count;
}

static size_t failures_of(struct sizer *s, const struct order *order, size_t enough)
{
    deal(s, order);
    return count_failures(s, enough);
}

/* Lowers a count that suffices to the least that does. It is one of `order`, or else of `counts`.
 */
static void cut_down(struct sizer *s, struct order *order, size_t *count)
{
    size_t low = 0, high = *count; /* all below `low` fail */
    for (size_t stride = 1; low < high; stride *= low < FEW_NODES ? 1 : 2) {
        *count = low + (stride - 1 < (high - low) / 2 ? stride - 1 : (high - low) / 2);
        if (order)
            deal(s, order);
        if (count_failures(s, s->floor) <= s->floor)
            high = *count;
        else
            low = *count + 1;
    }
    *count = high;
}

static double cost(const struct sizer *s, const struct order *order)
{
    double sum = 0;
    for (size_t t = 0; t < s->type_count; t++)
        sum += (double)order->of[t] * s->costs[t];
    return sum;
}

static bool suffices(struct sizer *s, const struct order *order)
{
    return failures_of(s, order, s->floor) <= s->floor;
}

static void keep_if_cheaper(const struct sizer *s, const struct order *order, struct order *best)
{
    if (cost(s, order) < cost(s, best))
        *best = *order;
}

/* The others are cut down from the dearest. */
static struct order mix_around(struct sizer *s, struct order order, size_t last)
{
    for (uint64_t done = BIT(last); bits_count(done) < s->type_count;) {
        size_t dearest = last;
        EACH_BIT (t, bits_first(s->type_count) & ~done)
            dearest = dearest == last || s->costs[t] > s->costs[dearest] ? t : dearest;
        cut_down(s, &order, &order.of[dearest]);
        done |= BIT(dearest);
    }
    cut_down(s, &order, &order.of[last]);
    return order;
}

static void trade(struct sizer *s, struct order *best, const struct order *plenty, size_t from,
                  size_t to)
{
    struct order order = *best;
    double affordable = ceil(s->costs[from] / s->costs[to]) - 1;
    order.of[from]--;
    order.of[to] += affordable < (double)plenty->of[to] ? (size_t)affordable : plenty->of[to];
    if (affordable > 0 && suffices(s, &order)) {
        cut_down(s, &order, &order.of[to]);
        keep_if_cheaper(s, &order, best);
    }
    order = *best;
    affordable = floor(s->costs[to] / s->costs[from]) + 1;
    if (affordable > (double)order.of[from])
        return;
    order.of[to]++;
    order.of[from] -= (size_t)affordable;
    if (suffices(s, &order)) {
        cut_down(s, &order, &order.of[from]);
        keep_if_cheaper(s, &order, best);
    }
}

static void improve(struct sizer *s, struct order *best, const struct order *plenty)
{
    double before = INFINITY;
    for (int round = 0; round < MAX_TRADE_ROUNDS && cost(s, best) < before; round++) {
        before = cost(s, best);
        for (size_t from = 0; from < s->type_count; from++)
            for (size_t to = 0; to < s->type_count; to++)
                if (from != to && best->of[from] && plenty->of[to])
                    trade(s, best, plenty, from, to);
    }
}

/* Sets the floor. A type that does harm gets none in `plenty`. */
static struct order find_order(struct sizer *s, size_t failures, struct order *plenty)
{
    size_t alone[MAX_NODE_TYPES];
    s->floor = failures;
    for (size_t t = 0; t < s->type_count; t++) {
        struct order only = {0};
        size_t count = failures * place_count(s, t) * (1U + s->goal->survives);
        only.of[t] = count < MAX_NEW_NODES ? count : MAX_NEW_NODES;
        alone[t] = failures_of(s, &only, failures);
        struct order more = {0};
        more.of[t] = AMPLE_NODES;
        size_t with_more =
            alone[t] && count < AMPLE_NODES ? failures_of(s, &more, alone[t]) : SIZE_MAX;
        only = with_more < alone[t] ? more : only;
        alone[t] = with_more < alone[t] ? with_more : alone[t];
        plenty->of[t] = alone[t] <= failures ? only.of[t] : 0;
        s->floor = alone[t] < s->floor ? alone[t] : s->floor;
    }
    size_t together = s->floor && s->type_count > 1 ? failures_of(s, plenty, s->floor) : SIZE_MAX;
    bool needs_a_mix = together < s->floor;
    s->floor = needs_a_mix ? together : s->floor;
    struct order best = s->floor < failures ? *plenty : (struct order){0};
    for (size_t t = 0, found = 0; s->floor < failures && t < s->type_count; t++) {
        struct order order = {0};
        if (!plenty->of[t] || (!needs_a_mix && alone[t] > s->floor))
            continue;
        order.of[t] = plenty->of[t];
        if (needs_a_mix)
            order = mix_around(s, *plenty, t);
        else
            cut_down(s, &order, &order.of[t]);
        if (!found++)
            best = order;
        keep_if_cheaper(s, &order, &best);
    }
    /* A type that is not enough alone may still do a part for less. */
    for (size_t t = 0; !needs_a_mix && s->floor < failures && t < s->type_count; t++) {
        struct order order = best;
        order.of[t] = plenty->of[t];
        if (alone[t] > s->floor && alone[t] < failures && suffices(s, &order)) {
            order = mix_around(s, order, t);
            keep_if_cheaper(s, &order, &best);
        }
    }
    return best;
}

struct sizing size_search(struct scene *scene, struct size_goal *goal)
{
    struct sizer *s = must_array(0, struct sizer);
    struct wishes wishes = {0};
    *s = (struct sizer){scene, goal, .wishes = goal->types.count ? NULL : &wishes};
    size_t failures = count_failures(s, SIZE_MAX);
    if (s->wishes)
        node_types_infer(scene, &wishes, goal->most_types, goal->enlarges, &goal->types);
    wishes_free(&wishes);
    s->wishes = NULL;
    prepare_types(s);
    struct order plenty = {0}, best = failures ? find_order(s, failures, &plenty) : plenty;
    improve(s, &best, &plenty);
    deal(s, &best);
    /* Balance gives way where a zone's nodes would be of no use. */
    for (size_t t = 0; t < s->type_count; t++)
        for (size_t p = place_count(s, t); best.of[t] > 1 && p--;)
            cut_down(s, NULL, &s->counts[t][p]);
    list_nodes(s);
    struct sizing out = {s->nodes, s->floor};
    outcome_free(&s->outcome);
    free(s);
    return out;
}
