/* Implements shortlist.h. The worth of a task is the least that its room costs on any type. A type
 * is good for some tasks if the price of the nodes that they would fill is close to their worth. */
#include "whatif/questions/shortlist.h"

#include "base/core/bits.h"

#include <math.h>

enum {
    /* This many of the types are picked for all the tasks together. */
    GENERAL_TYPES = 4
};

#define NO_TYPE SIZE_MAX

struct picker {
    struct shortlist *list;
    size_t *picked, count, most;
    double *sums; /* scratch space, for each resource */
};

void shortlist_init(struct shortlist *list, size_t type_count, size_t resource_count)
{
    *list = (struct shortlist){type_count, resource_count,
                               must_array(type_count * resource_count, int64_t),
                               must_array(type_count, double), must_array(type_count, bool)};
}

size_t shortlist_add_demand(struct shortlist *list, const struct amount *requests)
{
    must_push(&list->demands,
              (struct demand){requests, .types = must_array(list->type_count / 64, uint64_t)});
    return list->demands.count - 1;
}

static int64_t room_of(const struct shortlist *list, size_t type, int64_t resource)
{
    return (size_t)resource < list->resource_count
               ? list->room[type * list->resource_count + (size_t)resource]
               : 0;
}

static double copies_of(const struct shortlist *list, const struct demand *demand, size_t type)
{
    int64_t least = bits_has(demand->types, type) ? INT32_MAX : 0;
    EACH_AMOUNT (r, demand->requests) {
        struct amount request = demand->requests[r];
        int64_t room = room_of(list, type, request.resource);
        if (least && request.value && room / request.value < least)
            least = room > 0 ? room / request.value : 0;
    }
    return (double)least;
}

/* Keeps in a demand's set only the types that have room for it, and the unusual ones only if there
 * is no other. */
static void appraise(const struct shortlist *list, struct demand *demand)
{
    bool has_usual = false;
    for (size_t t = 0; t < list->type_count && !has_usual; t++)
        has_usual = !list->is_unusual[t] && copies_of(list, demand, t) > 0;
    double least = INFINITY;
    for (size_t t = 0; t < list->type_count; t++) {
        double copies = has_usual && list->is_unusual[t] ? 0 : copies_of(list, demand, t);
        if (copies > 0)
            least = fmin(least, list->costs[t] / copies);
        else
            bits_remove(demand->types, t);
    }
    demand->worth = isinf(least) ? 0 : least;
    demand->is_covered = false;
}

static int worthiest_first(const void *left, const void *right)
{
    const struct demand *a = left, *b = right;
    return ORDER(b->worth * b->count, a->worth * a->count);
}

/* Returns the worth of the demands that a type can take, for each unit of the price of its nodes.
 * A type that takes only a part of them is marked down by that part. */
static double merit(const struct picker *p, size_t type, const struct demand *demands, size_t count)
{
    const struct shortlist *list = p->list;
    double worth = 0, nodes = 1;
    memset(p->sums, 0, list->resource_count * sizeof *p->sums);
    EACH_OF (const struct demand, demand, demands, count) {
        if (demand->is_covered || !bits_has(demand->types, type))
            continue;
        worth += demand->worth * demand->count;
        nodes = fmax(nodes, demand->count / copies_of(list, demand, type));
        EACH_AMOUNT (r, demand->requests)
            if (demand->requests[r].value)
                p->sums[demand->requests[r].resource] +=
                    (double)demand->requests[r].value * demand->count;
    }
    for (size_t r = 0; r < list->resource_count; r++)
        if (p->sums[r] > 0)
            nodes = fmax(nodes, p->sums[r] / (double)room_of(list, type, (int64_t)r));
    return worth * sqrt(worth) / (ceil(nodes - 1e-9) * list->costs[type]);
}

static bool is_picked(const struct picker *p, size_t type)
{
    for (size_t i = 0; i < p->count; i++)
        if (p->picked[i] == type)
            return true;
    return false;
}

static void pick(struct picker *p, size_t type)
{
    if (type != NO_TYPE && p->count < p->most && !is_picked(p, type))
        p->picked[p->count++] = type;
}

/* Returns the type of the highest merit that takes the first of the demands. */
static size_t best_for(const struct picker *p, const struct demand *demands, size_t count,
                       bool must_be_new)
{
    size_t best = NO_TYPE;
    double highest = -1;
    for (size_t t = 0; t < p->list->type_count; t++) {
        if (!bits_has(demands->types, t) || (must_be_new && is_picked(p, t)))
            continue;
        double value = merit(p, t, demands, count);
        best = value > highest ? t : best;
        highest = fmax(highest, value);
    }
    return best;
}

size_t shortlist_pick(struct shortlist *list, size_t wanted, size_t most, size_t *out)
{
    struct picker p = {list, .most = most, .sums = must_array(list->resource_count, double)};
    struct demand *demands = list->demands.at;
    size_t count = list->demands.count;
    p.picked = out;
    for (size_t d = 0; d < count; d++)
        appraise(list, &demands[d]);
    vec_sort(&list->demands, worthiest_first);
    for (size_t d = 0; d < count && p.count < most; d++) {
        size_t type = demands[d].is_covered ? NO_TYPE : best_for(&p, &demands[d], count - d, false);
        pick(&p, type);
        for (size_t other = d; type != NO_TYPE && other < count; other++)
            demands[other].is_covered |= bits_has(demands[other].types, type);
    }
    for (size_t d = 0; d < count; d++)
        demands[d].is_covered = false;
    for (size_t i = 1; count && i < GENERAL_TYPES && p.count < wanted; i++)
        pick(&p, best_for(&p, demands, count, true));
    /* Each demand gets the best type for all its tasks, and the best for one of them. That serves
     * for what is left over, and for tasks that may not share a node. */
    for (size_t d = 0; d < count && p.count < wanted; d++) {
        struct demand one = demands[d];
        one.count = 1;
        pick(&p, best_for(&p, &demands[d], 1, false));
        pick(&p, best_for(&p, &one, 1, false));
    }
    free(p.sums);
    return p.count;
}

void shortlist_free(struct shortlist *list)
{
    EACH_IN (d, &list->demands)
        free(list->demands.at[d].types);
    vec_free(&list->demands);
    free(list->room);
    free(list->costs);
    free(list->is_unusual);
}
