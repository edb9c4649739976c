/* More nodes are taken never to do harm, so each count is found by halving. Each type in turn is
 * the last to be cut down; the cheapest result is then improved by trading one node for others. All
 * that is in our own order. If a rerun breaks the result, nodes are added until none does. */
#include "whatif/questions/size.h"

#include "base/util/clock.h"
#include "whatif/questions/order_proofs.h"
#include "whatif/questions/removal_order.h"

#include <math.h>

enum {
    MAX_PLACES = 64,
    MAX_TRADE_ROUNDS = 8,
    AMPLE_NODES =
        1000,   /* for tasks that wait for more than their own room, such as a job's minimum */
    GROWTH = 4, /* of the margin, from one try to the next */
    MARGIN_GRAIN = 32, /* a large order is found to within this part of itself */
    USELESS_PART = 4,  /* a place is cut down under the reruns only if it can spare this part */
    FEW_NODES = 8,     /* each count up to this is tried, since on so few one more can do harm */
};

/* How many of each type. */
struct order {
    size_t of[MAX_NODE_TYPES];
};

struct sizer {
    struct simulation *sim;
    struct size_goal *goal;
    size_t type_count;
    LIST(void) places[MAX_NODE_TYPES]; /* label lists, the emptiest first; NULL for anywhere */
    double costs[MAX_NODE_TYPES];
    size_t counts[MAX_NODE_TYPES][MAX_PLACES];
    size_t floor;               /* the fewest failures that can be had */
    struct stuck_specs *wishes; /* to be told of each failure, or NULL */
    struct new_node_list nodes;
    struct outcome outcome;

    bool checks_reruns;
    size_t last_to_fail; /* a rerun, which is tried first */
    size_t most_tasks;   /* in one play or one loss */
    bool loses_tasks;    /* that nothing would replace */
};

/* What our own order leaves for the reruns to check. */
struct doubts {
    size_t missed;
    size_t tasks;
    bool has_play, has_losses;
    uint64_t *uncertain, *failed; /* sets of regions */
};

static int smallest_first(const void *left, const void *right)
{
    const struct node_group *a = left, *b = right;
    return a->nodes.count != b->nodes.count ? ORDER(a->nodes.count, b->nodes.count)
                                            : strcmp(a->name, b->name);
}

/* New nodes go round the regions that must be survived, unless those are single machines. */
static struct node_group_list regions_to_fill(struct sizer *s, const char **key)
{
    struct simulation *sim = s->sim;
    *key = s->goal->must_survive_loss ? s->goal->grouping.key : NULL;
    struct node_group_list groups =
        *key ? nodes_group(sim, s->goal->grouping) : (struct node_group_list){0};
    if (!groups.count || groups.count > MAX_PLACES ||
        groups.at[0].name == sim->ops->node_name(sim, groups.at[0].nodes.at[0])) {
        node_group_list_free(&groups);
        groups = nodes_group(sim, (struct node_grouping){ *key = sim->zone_key});
    }
    vec_sort(&groups, smallest_first);
    return groups;
}

static LIST(void) places_of(struct sizer *s, const struct node_type *type,
                            const struct node_group_list *groups, const char *key)
{
    struct simulation *sim = s->sim;
    struct atoms *atoms = sim->atoms;
    const char *own_zone = labels_value(type->labels, sim->zone_key);
    LIST(char) zones = own_zone ? list_of_one(atoms, own_zone) : type->zones;
    LIST(char) seen = NULL;
    size_t begin = list_begin(atoms);
    EACH_IN (i, groups) {
        const struct node_def *sample = sim->cluster->nodes[groups->at[i].nodes.at[0]].def;
        const char *zone = labels_value(sample->labels, sim->zone_key);
        if (zones && !list_has(zones, zone))
            continue;
        label_list place = list_of_one(atoms, label_make(atoms, key, groups->at[i].name));
        if (zone && key != sim->zone_key)
            place =
                list_join(atoms, place, list_of_one(atoms, label_make(atoms, sim->zone_key, zone)));
        seen = zones ? list_join(atoms, seen, list_of_one(atoms, zone)) : NULL;
        list_add(atoms, place);
    }
    LIST(void) known = list_end(atoms, begin);
    EACH (i, zones)
        if (!list_has(seen, zones[i]))
            list_add(atoms, list_of_one(atoms, label_make(atoms, sim->zone_key, zones[i])));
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
    struct node_group_list groups = regions_to_fill(s, &key);
    s->type_count = s->goal->types.count;
    for (size_t t = 0; t < s->type_count; t++) {
        s->places[t] = places_of(s, &s->goal->types.at[t], &groups, key);
        s->costs[t] = cost_of(s->sim->cluster, &s->goal->types.at[t]);
    }
    node_group_list_free(&groups);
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

static const char *next_name(struct simulation *sim, size_t *serial)
{
    const char *name;
    do
        name = atom_format(sim->atoms, "new-node-%zu", ++*serial);
    while (node_find(sim->cluster, name) != NO_NODE);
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
                          (struct new_node){&s->goal->types.at[t], next_name(s->sim, &serial),
                                            s->places[t] ? s->places[t][p] : NULL});
}

struct node_list size_add_nodes(struct simulation *sim, const struct new_node_list *nodes)
{
    struct node_list ids = {0};
    EACH_IN (i, nodes)
        must_push(&ids, sim->ops->new_nodes->add_node(sim, &nodes->at[i]));
    return ids;
}

/* Its own tasks must fit it. */
static size_t count_overfull(const struct cluster *cluster, const struct node_list *nodes)
{
    size_t count = 0;
    EACH_IN (i, nodes) {
        const struct amount *capacity = cluster->nodes[nodes->at[i]].def->capacity;
        EACH_AMOUNT(r, capacity)
        count +=
            cluster->resources.at[capacity[r].resource]->used[nodes->at[i]] > capacity[r].value;
    }
    return count;
}

static size_t count_losses(struct sizer *s, const struct node_group_list *groups, size_t enough,
                           struct doubts *doubts)
{
    struct simulation *sim = s->sim;
    size_t count = 0;
    sim->ops->removal->prepare(sim, s->goal->how);
    for (size_t i = 0; i < groups->count && count <= enough; i++) {
        struct trial trial = trial_begin(sim);
        struct vacated own =
            removal_count_failures(sim, &groups->at[i].nodes, s->goal->how, 0, &s->outcome);
        size_t tasks = outcome_tasks(&s->outcome);
        count += own.failures;
        s->loses_tasks |= own.lost > 0;
        s->most_tasks = tasks > s->most_tasks ? tasks : s->most_tasks;
        doubts->tasks += tasks;
        if (own.failures) {
            bits_add(doubts->failed, i);
        } else if (s->checks_reruns && !outcome_always_succeeds(sim, &s->outcome)) {
            bits_add(doubts->uncertain, i);
            doubts->has_losses = true;
        }
        if (s->wishes)
            stuck_specs_add(s->wishes, sim, &s->outcome);
        trial_undo(sim, trial);
    }
    return count;
}

/* Takes the excused out of the outcome. */
static size_t count_misses(struct sizer *s)
{
    size_t kept = 0;
    EACH_IN (i, &s->outcome.unplaced)
        if (!s->goal->ignored_tasks ||
            !map_find(s->goal->ignored_tasks, MAP_KEY(s->outcome.unplaced.at[i].task)))
            s->outcome.unplaced.at[kept++] = s->outcome.unplaced.at[i];
    return s->outcome.unplaced.count = kept;
}

static bool does_as_well(struct sizer *s, size_t rerun, const struct node_group_list *groups,
                         const struct doubts *doubts)
{
    struct simulation *sim = s->sim;
    struct trial played = trial_begin(sim);
    run_in_order(sim, rerun, &s->outcome);
    bool holds = count_misses(s) <= doubts->missed;
    if (!holds && s->wishes)
        stuck_specs_add(s->wishes, sim, &s->outcome);
    uint64_t *touched = removal_groups_to_check(sim->cluster, &s->outcome, groups);
    if (groups->count)
        sim->ops->removal->prepare(sim, s->goal->how);
    for (size_t i = 0; holds && i < groups->count; i++) {
        if (bits_has(doubts->failed, i) ||
            !(bits_has(touched, i) || bits_has(doubts->uncertain, i)))
            continue;
        struct trial trial = trial_begin(sim);
        holds = !removal_count_failures(sim, &groups->at[i].nodes, s->goal->how, rerun, &s->outcome)
                     .failures;
        if (!holds && s->wishes)
            stuck_specs_add(s->wishes, sim, &s->outcome);
        trial_undo(sim, trial);
    }
    run_undo(sim, played);
    free(touched);
    return holds;
}

static bool holds_in_reruns(struct sizer *s, const struct node_group_list *groups,
                            const struct doubts *doubts)
{
    struct simulation *sim = s->sim;
    double start = clock_seconds();
    size_t count = doubts->has_losses ? rerun_count(sim, doubts->tasks, RERUNS_FOR_SEARCH)
                   : doubts->has_play ? run_rerun_count(sim, doubts->tasks, RERUNS_FOR_SEARCH)
                                      : 0;
    size_t first = s->last_to_fail <= count ? s->last_to_fail : HARDEST_RERUN;
    bool holds = true;
    for (size_t i = 1; holds && i <= count; i++) {
        size_t rerun = i == 1 ? first : i == first ? 1 : i;
        holds = does_as_well(s, rerun, groups, doubts);
        s->last_to_fail = holds ? s->last_to_fail : rerun;
    }
    sim->rerun_seconds += clock_seconds() - start;
    return holds;
}

/* With the nodes of `counts`. It may stop counting beyond `enough`, which is where a rerun that
 * does worse puts it. */
static size_t count_failures(struct sizer *s, size_t enough)
{
    struct simulation *sim = s->sim;
    list_nodes(s);
    struct trial trial = trial_begin(sim);
    struct node_list added = size_add_nodes(sim, &s->nodes);
    struct node_group_list groups = s->goal->must_survive_loss ? nodes_group(sim, s->goal->grouping)
                                                               : (struct node_group_list){0};
    size_t count = count_overfull(sim->cluster, &added), words = groups.count / 64 + 1;
    struct trial played = trial_begin(sim);
    run_in_order(sim, 0, &s->outcome);
    struct doubts doubts = {.tasks = outcome_tasks(&s->outcome),
                            .uncertain = must_array(words, uint64_t),
                            .failed = must_array(words, uint64_t)};
    s->most_tasks = doubts.tasks > s->most_tasks ? doubts.tasks : s->most_tasks;
    doubts.has_play = s->checks_reruns && s->outcome.placed.count &&
                      (groups.count || !outcome_always_succeeds(sim, &s->outcome));
    count += doubts.missed = count_misses(s);
    if (s->wishes)
        stuck_specs_add(s->wishes, sim, &s->outcome);
    if (groups.count && count <= enough)
        count += count_losses(s, &groups, enough - count, &doubts);
    run_undo(sim, played);
    if (s->checks_reruns && count <= enough && !holds_in_reruns(s, &groups, &doubts))
        count = enough + 1;
    run_undo(sim, trial);
    node_group_list_free(&groups);
    vec_free(&added);
    free(doubts.uncertain);
    free(doubts.failed);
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
        size_t count = failures * place_count(s, t) * (1U + s->goal->must_survive_loss);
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
    if (s->floor && s->goal->is_all_or_nothing)
        return (struct order){0};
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

/* Adds the fewest nodes of one type with which the order suffices, if `most` or fewer do. */
static bool grow(struct sizer *s, struct order *order, size_t type, size_t most)
{
    size_t base = order->of[type], low = 0, high = 0; /* `low` more are too few */
    most = base + most < MAX_NEW_NODES ? most : MAX_NEW_NODES - base;
    for (bool is_enough = false; !is_enough; is_enough = suffices(s, order)) {
        if (high >= most)
            return false;
        low = high;
        high = !high ? 1 : GROWTH * high < most ? GROWTH * high : most;
        order->of[type] = base + high;
    }
    while (high - low > 1 + (base + high) / MARGIN_GRAIN) {
        size_t middle = low + (high - low) / 2;
        order->of[type] = base + middle;
        *(suffices(s, order) ? &high : &low) = middle;
    }
    order->of[type] = base + high;
    return true;
}

/* A task can spoil one node at most, so one more for each, in each place, is all that could help.
 */
static size_t most_to_add(const struct sizer *s, size_t type)
{
    return (s->most_tasks + 1) * place_count(s, type);
}

/* For an order that a rerun breaks. Returns whether it has found one that none does. */
static bool add_margin(struct sizer *s, struct order *best)
{
    const struct order first = *best;
    struct order plenty = first;
    bool is_found = false;
    for (size_t t = 0; t < s->type_count; t++) {
        plenty.of[t] += most_to_add(s, t);
        plenty.of[t] = plenty.of[t] < MAX_NEW_NODES ? plenty.of[t] : MAX_NEW_NODES;
    }
    /* The types that are in it come first, since they are the likeliest to help. */
    for (size_t i = 0; i < 2 * s->type_count; i++) {
        size_t t = i % s->type_count, most = plenty.of[t] - first.of[t];
        struct order order = first;
        if ((i < s->type_count) != (first.of[t] > 0))
            continue;
        double affordable = ceil((cost(s, best) - cost(s, &first)) / s->costs[t] - 1e-9) - 1;
        most = !is_found || affordable >= (double)most ? most : (size_t)fmax(affordable, 0);
        order.of[t] += most;
        if (!most || (is_found && !suffices(s, &order)))
            continue;
        order = first;
        if (grow(s, &order, t, most)) {
            *best = order;
            is_found = true;
        }
    }
    if (!is_found && s->type_count > 1 && (is_found = suffices(s, &plenty)))
        *best = mix_around(s, plenty, 0);
    /* What was added may do the work of another type too. */
    for (size_t t = 0; is_found && t < s->type_count; t++) {
        struct order order = *best;
        order.of[t] -= order.of[t] > 0;
        if (best->of[t] && best->of[t] == first.of[t] && suffices(s, &order)) {
            cut_down(s, &order, &order.of[t]);
            *best = order;
        }
    }
    return is_found;
}

/* Balance gives way where a zone's nodes would be of no use. Reruns are slow, so with them it first
 * tries whether many can go. */
static void deal_where_needed(struct sizer *s, const struct order *order)
{
    deal(s, order);
    for (size_t t = 0; t < s->type_count; t++) {
        for (size_t p = place_count(s, t); order->of[t] > 1 && p--;) {
            size_t *count = &s->counts[t][p], step = 1 + *count / USELESS_PART;
            if (s->checks_reruns && *count) {
                *count -= step;
                if (count_failures(s, s->floor) > s->floor) {
                    *count += step;
                    continue;
                }
            }
            cut_down(s, NULL, count);
        }
    }
}

/* Adds the kinds of node that the wishes call for, unless they are types already. */
static void infer_types(struct sizer *s)
{
    struct size_goal *goal = s->goal;
    struct node_type_list more = {0};
    size_t known = goal->types.count;
    if (s->wishes) {
        node_types_infer(s->sim, s->wishes, goal->max_inferred_types, goal->may_enlarge, &more);
        stuck_specs_free(s->wishes);
    }
    EACH_IN (i, &more) {
        bool is_new = goal->types.count < MAX_NODE_TYPES;
        for (size_t t = 0; t < known; t++)
            is_new &= goal->types.at[t].like != more.at[i].like;
        if (is_new)
            must_push(&goal->types, more.at[i]);
    }
    vec_free(&more);
    s->wishes = NULL;
    prepare_types(s);
}

/* Leaves the result in `counts`, which are as they were if no number of nodes holds. A rerun may
 * leave out other tasks than our own order did, so it adds to the `wishes`, unless that is NULL. */
static bool make_it_hold(struct sizer *s, struct order best, struct stuck_specs *wishes)
{
    size_t counts[MAX_NODE_TYPES][MAX_PLACES];
    memcpy(counts, s->counts, sizeof counts);
    s->checks_reruns = true;
    s->wishes = wishes;
    if (count_failures(s, s->floor) <= s->floor)
        return true;
    infer_types(s);
    if (suffices(s, &best) || add_margin(s, &best)) {
        deal_where_needed(s, &best);
        return true;
    }
    memcpy(s->counts, counts, sizeof counts);
    return false;
}

struct sizing size_search(struct simulation *sim, struct size_goal *goal)
{
    struct sizer *s = must_array(0, struct sizer);
    struct stuck_specs all = {0}, *wishes = goal->types.count ? NULL : &all;
    *s = (struct sizer){sim, goal, .wishes = wishes, .last_to_fail = HARDEST_RERUN};
    size_t failures = count_failures(s, SIZE_MAX);
    infer_types(s);
    bool gives_up = s->loses_tasks && goal->is_all_or_nothing;
    struct order plenty = {0},
                 best = failures && !gives_up ? find_order(s, failures, &plenty) : plenty;
    improve(s, &best, &plenty);
    deal_where_needed(s, &best);
    list_nodes(s);
    struct sizing out = {.failures_left = s->floor, .default_order_nodes = s->nodes.count};
    gives_up |= s->floor && goal->is_all_or_nothing;
    out.passes_reruns = search_needs_reruns(sim) && !gives_up && sim->status == STOW_OK &&
                        make_it_hold(s, best, wishes);
    stuck_specs_free(&all);
    list_nodes(s);
    out.nodes = s->nodes;
    out.loses_tasks = s->loses_tasks;
    outcome_free(&s->outcome);
    free(s);
    return out;
}
