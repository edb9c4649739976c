/* Proves that the rest of a search must fail. Each bound solves an easier problem exactly.
 *
 * What a request still needs is a demand, with an edge to each candidate that it could pick now. A
 * request that has several options left needs the fewest devices of any, and has the edges of all.
 * Most bounds are bipartite matchings. They give each edge a target that has room for only so many
 * picks: its device, its scarcest supply, or its value of an attribute that must be distinct. */
#include "sched/plugins/device_search.h"

#define NO_EDGE UINT32_MAX

enum {
    UNLIMITED = MAX_TASK_DEVICES + 1, /* no demand is taken to be greater */
    MAX_SUPPLY_KINDS = 16,
    MAX_SIZE_CLASSES = 4,
};

struct edge {
    const struct candidate *candidate;
    uint32_t demand;
    uint32_t limit;              /* how often it can be picked */
    const struct draw *scarcest; /* the draw that takes the largest part of what is free, if any */
    /* These are for one matching. */
    uint32_t target, flow, next_of_target;
};

struct demand {
    const struct search_request *request;
    uint32_t count, first_edge, end_edge;
    uint64_t constraints; /* those that all its options have */
    double size;          /* the smallest part of a supply that a pick must take */
    bool is_admin, has_shareable;
    bool is_included; /* in the current matching */
    uint32_t visited_at;
};

struct target {
    uint32_t room, first_edge, visited_at;
};

struct device_bounds {
    struct edge *edges;
    struct demand *demands;
    struct target *targets; /* the devices, or the values, and then the supplies */
    uint32_t edge_count, demand_count, target_count;
    uint32_t visit;
    uint32_t *per_value;
    /* Supplies of one kind are comparable: capacities by their name, and counters by their size. */
    uint8_t *kind_of;
    bool has_draws;
};

/* Restricts a matching to the demands that a constraint applies to. If `value` is not 0, it is also
 * restricted to the devices with that value. */
struct restriction {
    const struct search_constraint *constraint;
    uint32_t value;
    double min_size;
};

enum target_kind {
    TARGET_DEVICE,
    TARGET_SUPPLY,
    TARGET_VALUE,
};

static void find_kinds(const struct device_search *s, uint8_t *kind_of)
{
    const struct device_supply *kinds[MAX_SUPPLY_KINDS];
    uint8_t count = 0;
    for (uint32_t i = 0; i < s->supply_count; i++) {
        const struct device_supply *own = &s->supplies[i];
        uint8_t kind = 0;
        while (kind < count && (kinds[kind]->capacity_name != own->capacity_name ||
                                (!own->capacity_name && kinds[kind]->total != own->total)))
            kind++;
        if (kind == count && count < MAX_SUPPLY_KINDS)
            kinds[count++] = own;
        kind_of[i] = kind < count ? kind : MAX_SUPPLY_KINDS - 1;
    }
}

bool device_bounds_prepare(struct device_search *s)
{
    size_t candidates = 0;
    EACH_OF (const struct search_request, request, s->requests, s->request_count)
        EACH_OF (const struct search_option, option, request->options, request->option_count)
            candidates += option->candidate_count;
    struct device_bounds *b = search_array(s, 1, sizeof *b);
    if (!b)
        return false;
    b->target_count = s->device_count + 1 + s->supply_count;
    b->edges = search_array(s, candidates, sizeof *b->edges);
    b->demands = search_array(s, s->request_count, sizeof *b->demands);
    b->targets = search_array(s, b->target_count, sizeof *b->targets);
    b->per_value = search_array(s, s->device_count + 1, sizeof *b->per_value);
    b->kind_of = search_array(s, s->supply_count, sizeof *b->kind_of);
    if (s->failure.cause)
        return false;
    find_kinds(s, b->kind_of);
    s->bounds = b;
    return true;
}

/* Returns how many of a candidate's draws are made by every pick of it. */
static uint32_t certain_draws(const struct device_search *s, const struct candidate *candidate)
{
    return candidate_device(s, candidate)->is_shareable ? candidate->share_count
                                                        : candidate->draw_count;
}

/* Adds an edge, and returns the part of its scarcest supply that it takes. */
static double add_edge(struct device_search *s, const struct search_option *option,
                       const struct candidate *candidate)
{
    struct device_bounds *b = s->bounds;
    struct edge edge = {candidate, b->demand_count,
                        candidate_repeats(s, option, candidate) ? UNLIMITED : 1};
    double size = 0;
    EACH_OF (const struct draw, draw, candidate->draws, certain_draws(s, candidate)) {
        double part = draw->amount
                          ? (double)draw->amount / wide_to_double(s->supplies[draw->supply].free)
                          : 0;
        edge.scarcest = part > size ? draw : edge.scarcest;
        size = part > size ? part : size;
    }
    b->has_draws |= edge.scarcest != NULL;
    b->edges[b->edge_count++] = edge;
    return size;
}

static void clear_per_value(struct device_search *s)
{
    memset(s->bounds->per_value, 0, (s->device_count + 1) * sizeof *s->bounds->per_value);
    s->steps += s->device_count / 16;
}

/* Returns whether the edges from `first` on can give `count` picks that meet the constraint. */
static bool values_suffice(struct device_search *s, const struct search_constraint *constraint,
                           uint32_t first, uint32_t count)
{
    struct device_bounds *b = s->bounds;
    uint32_t distinct = 0;
    clear_per_value(s);
    EACH_OF (const struct edge, edge, b->edges + first, b->edge_count - first) {
        uint32_t *picks = &b->per_value[constraint->value_of[edge->candidate->device]];
        distinct += !*picks;
        *picks += edge->limit;
        if ((constraint->is_distinct ? distinct : *picks) >= count)
            return true;
    }
    return false;
}

/* Adds an option's edges to a demand, unless the option cannot be met even alone. */
static void add_option(struct device_search *s, struct demand *demand,
                       const struct search_option *option, struct search_position at)
{
    struct device_bounds *b = s->bounds;
    struct demand with = *demand;
    uint32_t first = b->edge_count, count = (uint32_t)wide_min(at.missing, UNLIMITED);
    uint64_t picks = 0;
    s->steps += option->candidate_count - at.from;
    EACH_OF (const struct candidate, candidate, option->candidates + at.from,
             option->candidate_count - at.from) {
        if (!candidate_can_be_picked(s, demand->request, option, candidate))
            continue;
        double size = add_edge(s, option, candidate);
        with.size = size < with.size ? size : with.size;
        with.has_shareable |= candidate_device(s, candidate)->is_shareable != 0;
        picks += b->edges[b->edge_count - 1].limit;
    }
    bool is_possible = count && picks >= count;
    EACH_BIT (i, option->constraints)
        is_possible =
            is_possible && values_suffice(s, &demand->request->constraints[i], first, count);
    if (!is_possible) {
        b->edge_count = first;
        return;
    }
    with.count = count < with.count ? count : with.count;
    with.constraints &= option->constraints;
    with.is_admin |= option->def->is_admin != 0;
    with.end_edge = b->edge_count;
    *demand = with;
}

/* Lists the demands up to the first request that may stop the search. Returns false if one of them
 * cannot be met even alone. */
static bool find_demands(struct device_search *s, struct search_position at)
{
    struct device_bounds *b = s->bounds;
    b->edge_count = b->demand_count = 0;
    b->has_draws = false;
    for (uint32_t r = at.request; r < s->end && !s->requests[r].may_stop; r++) {
        const struct search_request *request = &s->requests[r];
        struct demand demand = {request, UNLIMITED, b->edge_count, b->edge_count, UINT64_MAX, 1};
        if (r == at.request && at.missing >= 0)
            add_option(s, &demand, &request->options[request->chosen], at);
        else
            EACH_OF (const struct search_option, option, request->options, request->option_count)
                add_option(s, &demand, option, (struct search_position){r, 0, option->wanted});
        if (demand.first_edge == demand.end_edge)
            return false;
        b->demands[b->demand_count++] = demand;
    }
    return true;
}

/* Finds one more pick for a demand, moving those of other demands if need be. */
static bool augment(struct device_search *s, struct demand *demand)
{
    struct device_bounds *b = s->bounds;
    demand->visited_at = b->visit;
    struct edge *edges = b->edges + demand->first_edge;
    uint32_t count = demand->end_edge - demand->first_edge;
    s->steps += 1 + count / 8;
    EACH_OF (struct edge, edge, edges, count) {
        if (edge->target != NO_EDGE && edge->flow < edge->limit && b->targets[edge->target].room) {
            b->targets[edge->target].room--;
            edge->flow++;
            return true;
        }
    }
    EACH_OF (struct edge, edge, edges, count) {
        if (edge->target == NO_EDGE || edge->flow == edge->limit ||
            b->targets[edge->target].visited_at == b->visit)
            continue;
        b->targets[edge->target].visited_at = b->visit;
        for (uint32_t at = b->targets[edge->target].first_edge; at != NO_EDGE;
             at = b->edges[at].next_of_target) {
            struct edge *rival = &b->edges[at];
            struct demand *other = &b->demands[rival->demand];
            if (rival->flow && other->visited_at != b->visit && augment(s, other)) {
                rival->flow--;
                edge->flow++;
                return true;
            }
        }
    }
    return false;
}

static bool constraint_applies(const struct search_constraint *constraint,
                               const struct demand *demand)
{
    EACH_BIT (i, demand->constraints)
        if (&demand->request->constraints[i] == constraint)
            return true;
    return false;
}

static void aim_edge(struct device_search *s, uint32_t index, enum target_kind kind,
                     const struct search_constraint *constraint)
{
    struct device_bounds *b = s->bounds;
    struct edge *edge = &b->edges[index];
    uint32_t room = 1;
    if (kind == TARGET_VALUE) {
        edge->target = constraint->value_of[edge->candidate->device];
    } else if (kind == TARGET_SUPPLY && edge->scarcest) {
        int64_t fitting =
            (int64_t)s->supplies[edge->scarcest->supply].free / edge->scarcest->amount;
        edge->target = s->device_count + 1 + edge->scarcest->supply;
        room = (uint32_t)wide_min(fitting, UNLIMITED);
    } else {
        edge->target = edge->candidate->device;
        room = candidate_device(s, edge->candidate)->is_shareable ? UNLIMITED : 1;
    }
    struct target *target = &b->targets[edge->target];
    target->room = room > target->room ? room : target->room;
    edge->next_of_target = target->first_edge;
    target->first_edge = index;
}

/* Administrators' picks exclude others only within a claim. */
static bool can_be_matched(struct device_search *s, enum target_kind kind, struct restriction only)
{
    struct device_bounds *b = s->bounds;
    bool is_one_claim = only.constraint || b->demands[0].request->claim ==
                                               b->demands[b->demand_count - 1].request->claim;
    uint32_t total = 0;
    s->steps += b->edge_count + b->target_count / 8;
    EACH_OF (struct target, target, b->targets, b->target_count)
        *target = (struct target){0, NO_EDGE};
    EACH_OF (struct demand, demand, b->demands, b->demand_count) {
        demand->is_included = (is_one_claim || !demand->is_admin) &&
                              demand->size >= only.min_size &&
                              (!only.constraint || constraint_applies(only.constraint, demand));
        for (uint32_t i = demand->first_edge; demand->is_included && i < demand->end_edge; i++) {
            struct edge *edge = &b->edges[i];
            edge->flow = 0;
            edge->target = NO_EDGE;
            if (!only.value || only.constraint->value_of[edge->candidate->device] == only.value)
                aim_edge(s, i, kind, only.constraint);
        }
    }
    EACH_OF (struct demand, demand, b->demands, b->demand_count) {
        for (uint32_t i = 0; demand->is_included && i < demand->count && total < UNLIMITED; i++) {
            total++;
            b->visit++;
            if (!augment(s, demand))
                return false;
        }
    }
    return true;
}

/* Small picks give a supply much room, so the larger picks are also matched without them. */
static bool devices_suffice(struct device_search *s, struct restriction only)
{
    const struct device_bounds *b = s->bounds;
    if (!can_be_matched(s, TARGET_DEVICE, only))
        return false;
    for (int classes = 0; b->has_draws && classes < MAX_SIZE_CLASSES; classes++) {
        if (!can_be_matched(s, TARGET_SUPPLY, only))
            return false;
        double smallest = 2, next = 2;
        EACH_OF (const struct demand, demand, b->demands, b->demand_count)
            if (demand->is_included && demand->size < smallest)
                smallest = demand->size;
        EACH_OF (const struct demand, demand, b->demands, b->demand_count)
            if (demand->is_included && demand->size > smallest && demand->size < next)
                next = demand->size;
        if (next > 1)
            break;
        only.min_size = next;
    }
    return true;
}

/* For each kind of supply, compares the least that the demands draw with all that they can reach.
 */
static bool sums_suffice(struct device_search *s)
{
    struct device_bounds *b = s->bounds;
    struct target *of_supply = b->targets + s->device_count + 1;
    wide left[MAX_SUPPLY_KINDS] = {0};
    b->visit++;
    s->steps += b->edge_count;
    EACH_OF (const struct demand, demand, b->demands, b->demand_count) {
        wide least[MAX_SUPPLY_KINDS] = {0};
        for (uint32_t i = demand->first_edge; i < demand->end_edge; i++) {
            const struct candidate *candidate = b->edges[i].candidate;
            wide own[MAX_SUPPLY_KINDS] = {0};
            EACH_OF (const struct draw, draw, candidate->draws, certain_draws(s, candidate)) {
                own[b->kind_of[draw->supply]] += draw->amount;
                if (of_supply[draw->supply].visited_at != b->visit)
                    left[b->kind_of[draw->supply]] += s->supplies[draw->supply].free;
                of_supply[draw->supply].visited_at = b->visit;
            }
            for (size_t kind = 0; kind < MAX_SUPPLY_KINDS; kind++)
                least[kind] =
                    i == demand->first_edge ? own[kind] : wide_min(least[kind], own[kind]);
        }
        for (size_t kind = 0; kind < MAX_SUPPLY_KINDS; kind++)
            left[kind] -= least[kind] * demand->count;
    }
    for (size_t kind = 0; kind < MAX_SUPPLY_KINDS; kind++)
        if (left[kind] < 0)
            return false;
    return true;
}

/* Returns whether, for some value, the devices with that value meet the constraint's demands. */
static bool some_value_suffices(struct device_search *s, const struct search_constraint *constraint,
                                const struct demand *first)
{
    struct device_bounds *b = s->bounds;
    clear_per_value(s);
    for (uint32_t i = first->first_edge; i < first->end_edge; i++) {
        uint32_t value = constraint->value_of[b->edges[i].candidate->device];
        uint32_t before = b->per_value[value];
        b->per_value[value] += b->edges[i].limit;
        if (before < first->count && b->per_value[value] >= first->count &&
            devices_suffice(s, (struct restriction){constraint, value}))
            return true;
    }
    return false;
}

/* Returns the first constraint that puts all of a demand's picks in one group of equal values, if
 * each pick uses up a device. */
static const struct search_constraint *grouping_of(const struct demand *demand)
{
    EACH_BIT (i, demand->is_admin || demand->has_shareable ? 0 : demand->constraints)
        if (!demand->request->constraints[i].is_distinct)
            return &demand->request->constraints[i];
    return NULL;
}

/* Returns the devices that a demand's grouping needs, or 0 if an earlier demand has that grouping.
 */
static uint32_t size_of_grouping(const struct device_bounds *b, const struct demand *own)
{
    const struct search_constraint *grouping = grouping_of(own);
    uint32_t size = 0;
    EACH_OF (const struct demand, demand, b->demands, b->demand_count) {
        if (!grouping || demand->request->claim != own->request->claim ||
            grouping_of(demand) != grouping)
            continue;
        if (demand < own)
            return 0;
        size += demand->count;
    }
    return size;
}

/* A group of n devices can serve only n / size constraints that each need `size` or more. */
static bool groups_suffice(struct device_search *s, const uint32_t *value_of, uint32_t size)
{
    struct device_bounds *b = s->bounds;
    uint32_t needed = 0, served = 0;
    clear_per_value(s);
    b->visit++;
    s->steps += b->edge_count;
    EACH_OF (const struct demand, demand, b->demands, b->demand_count) {
        if (!grouping_of(demand) || grouping_of(demand)->value_of != value_of)
            continue;
        needed += size_of_grouping(b, demand) >= size;
        for (uint32_t i = demand->first_edge; i < demand->end_edge; i++) {
            uint32_t device = b->edges[i].candidate->device;
            uint32_t *spare = &b->per_value[value_of[device]];
            if (b->targets[device].visited_at != b->visit && ++*spare == size) {
                *spare = 0;
                served++;
            }
            b->targets[device].visited_at = b->visit;
        }
    }
    return served >= needed;
}

static bool constraints_can_hold(struct device_search *s)
{
    const struct device_bounds *b = s->bounds;
    uint64_t checked = 0;
    uint32_t last_size = 0;
    EACH_OF (const struct demand, demand, b->demands, b->demand_count) {
        if (demand > b->demands && demand[-1].request->claim != demand->request->claim)
            checked = 0;
        EACH_BIT (i, demand->constraints & ~checked) {
            const struct search_constraint *c = &demand->request->constraints[i];
            if (c->is_distinct ? !can_be_matched(s, TARGET_VALUE, (struct restriction){c})
                               : !c->picks && !some_value_suffices(s, c, demand))
                return false;
        }
        checked |= demand->constraints;
        uint32_t size = size_of_grouping(b, demand);
        if (size > 1 && size != last_size &&
            !groups_suffice(s, grouping_of(demand)->value_of, last_size = size))
            return false;
    }
    return true;
}

bool device_bounds_allow(struct device_search *s, struct search_position at)
{
    const struct device_bounds *b = s->bounds;
    if (!find_demands(s, at))
        return false;
    return !b->demand_count || (devices_suffice(s, (struct restriction){0}) &&
                                (!b->has_draws || sums_suffice(s)) && constraints_can_hold(s));
}
