/* Each bin starts with the heaviest item of the pool. Several types that take that item are filled
 * on trial, and the one with the most weight for its price is opened, as often as the pool allows.
 *
 * Only a sample of the types and the classes is looked at for each bin, so the work grows with the
 * number of bins, and hardly with the size of the catalogue. */
#include "sched/binpack/greedy.h"

enum {
    MAX_TYPES = 64,
    MAX_CLASSES = 512,
    SCANNED_PER_CANDIDATE = 16
};

/* How much a large item is preferred to a small one that suits the free room as well. */
static const double size_bonus = 0.3;

struct candidate {
    uint32_t class, count; /* how many more it could take */
    uint32_t taken;        /* its place in the filling, plus one */
    double weight;
    const double *size;
};

struct filling {
    uint32_t type;
    double weight;
    size_t count;
    struct item_count items[MAX_CLASSES];
};

struct greedy {
    struct packer *p;
    struct greedy_options options;
    double *sizes;  /* by class and dimension */
    double *yields; /* by type: the value for the price that its recent fillings had */
    int64_t *free;
    double *per_free; /* the reciprocals of `free` */
    struct item_count *set_aside;
    struct candidate candidates[MAX_CLASSES];
    struct filling fillings[2];
};

/* Bins that cost nothing come first, and are compared by how full they get. */
static double cost_of(const struct packer *p, uint32_t type)
{
    return p->types[type].price > 0 ? p->types[type].price : 1e-30 * p->room_values[type];
}

struct greedy *greedy_create(struct packer *p)
{
    struct greedy *g = packer_array(p, 1, sizeof *g);
    if (!g)
        return NULL;
    g->p = p;
    g->sizes = packer_array(p, p->class_count * p->dimensions, sizeof *g->sizes);
    g->yields = packer_array(p, p->type_count, sizeof *g->yields);
    g->free = packer_array(p, p->dimensions, sizeof *g->free);
    g->per_free = packer_array(p, p->dimensions, sizeof *g->per_free);
    g->set_aside = packer_array(p, p->class_count, sizeof *g->set_aside);
    if (p->has_failed)
        return NULL;
    for (size_t c = 0; c < p->class_count; c++)
        for (size_t d = 0; d < p->dimensions; d++)
            g->sizes[c * p->dimensions + d] = (double)p->classes[c].size[d];
    EACH_OF (const uint32_t, type, p->useful_types.at, p->useful_types.count)
        g->yields[*type] = p->room_values[*type] / cost_of(p, *type);
    return g;
}

static double with_noise(struct greedy *g, double value)
{
    return g->options.noise > 0 ? value * (1 + g->options.noise * packer_draw_fraction(g->p))
                                : value;
}

static struct candidate candidate_of(struct greedy *g, uint32_t class)
{
    struct packer *p = g->p;
    return (struct candidate){class, copies_beside(p, class, NULL, 0, p->pooled[class]), 0,
                              with_noise(g, p->weights[class]), &g->sizes[class * p->dimensions]};
}

/* Lists `first`, and then a sample of the other pooled classes that the type allows. */
static size_t list_candidates(struct greedy *g, uint32_t type, uint32_t first)
{
    struct packer *p = g->p;
    size_t count = 1, most = g->options.classes, at = packer_draw(p, p->pool_count), seen = 0;
    g->candidates[0] = candidate_of(g, first);
    for (; seen < p->pool_count && count < most && seen < most * SCANNED_PER_CANDIDATE; seen++) {
        uint32_t class = p->pool[at = at + 1 < p->pool_count ? at + 1 : 0];
        if (class != first && type_allows(&p->types[type], class))
            g->candidates[count++] = candidate_of(g, class);
    }
    p->work -= (int64_t)(seen + 3 * count);
    return count;
}

/* Returns the candidate that would give the most weight if the free room were filled with its like,
 * and drops those that no longer fit. */
static struct candidate *best_candidate(struct greedy *g, size_t *count)
{
    size_t dimensions = g->p->dimensions;
    struct candidate *best = NULL;
    double best_weight = 0, best_share = 1;
    for (size_t d = 0; d < dimensions; d++)
        g->per_free[d] = g->free[d] ? 1 / (double)g->free[d] : 2;
    g->p->work -= (int64_t)((*count + 8) * (dimensions + 1) / 2);
    for (size_t i = 0; i < *count;) {
        struct candidate *c = &g->candidates[i];
        double share = 1e-12;
        for (size_t d = 0; d < dimensions; d++)
            share = c->size[d] * g->per_free[d] > share ? c->size[d] * g->per_free[d] : share;
        if (share > 1 + 1e-9 || !c->count) {
            *c = g->candidates[--*count];
            continue;
        }
        double weight = c->weight * (1 + size_bonus * share);
        if (weight * best_share > best_weight * share) {
            best = c;
            best_weight = weight;
            best_share = share;
        }
        i++;
    }
    return best;
}

static void fill(struct greedy *g, uint32_t type, uint32_t first, struct filling *out)
{
    struct packer *p = g->p;
    size_t count = list_candidates(g, type, first);
    out->type = type;
    out->weight = 0;
    out->count = 0;
    memcpy(g->free, p->types[type].room, p->dimensions * sizeof *g->free);
    for (struct candidate *c = g->candidates; c; c = best_candidate(g, &count)) {
        /* Taking only some of those that fit leaves room for classes that balance them. */
        uint32_t fit = copies_in_room(p, p->classes[c->class].size, g->free,
                                      c->count < UINT32_MAX / 3 ? 3 * c->count : c->count);
        uint32_t copies =
            copies_beside(p, c->class, out->items, out->count, fit > 3 ? fit / 3 : fit > 0);
        c->count = copies ? c->count - copies : 0;
        if (!copies)
            continue;
        if (!c->taken) {
            out->items[out->count++] = (struct item_count){c->class};
            c->taken = (uint32_t)out->count;
        }
        out->items[c->taken - 1].count += copies;
        out->weight += p->weights[c->class] * copies;
        room_take(p, g->free, c->class, copies);
        p->work -= 16;
    }
}

static uint32_t heaviest_class(struct packer *p)
{
    size_t count = p->pool_count < MAX_CLASSES ? p->pool_count : MAX_CLASSES;
    const uint32_t *sample = p->pool + packer_draw(p, p->pool_count - count + 1);
    uint32_t best = sample[0];
    for (size_t i = 1; i < count; i++)
        best = p->weights[sample[i]] > p->weights[best] ? sample[i] : best;
    p->work -= (int64_t)count;
    return best;
}

static bool can_open(const struct greedy *g, uint32_t type)
{
    return g->p->bins_left[type] && g->p->price + g->p->types[type].price <= g->options.max_price;
}

/* Lists types that could take the class: those with the best yields, and as many by chance. */
static size_t list_types(struct greedy *g, uint32_t class, uint32_t types[MAX_TYPES])
{
    struct packer *p = g->p;
    size_t count = 0, most = (g->options.types + 1) / 2, all = p->useful_types.count;
    EACH_OF (const uint32_t, type, p->useful_types.at, all) {
        if ((count == most && g->yields[*type] <= g->yields[types[count - 1]]) ||
            !can_open(g, *type) || !type_takes(p, *type, class))
            continue;
        size_t i = count < most ? count++ : count - 1;
        for (; i && g->yields[types[i - 1]] < g->yields[*type]; i--)
            types[i] = types[i - 1];
        types[i] = *type;
    }
    for (size_t tries = 0; count >= most && count < g->options.types && tries < 4 * most; tries++) {
        uint32_t type = p->useful_types.at[packer_draw(p, all)];
        bool is_new = can_open(g, type) && type_takes(p, type, class);
        for (size_t i = 0; is_new && i < count; i++)
            is_new = types[i] != type;
        if (is_new)
            types[count++] = type;
    }
    p->work -= (int64_t)(all + 16 * count);
    return count;
}

/* Returns the best filling that has an item of the class, or NULL if no bin can take one. */
static const struct filling *best_filling(struct greedy *g, uint32_t class)
{
    struct packer *p = g->p;
    uint32_t types[MAX_TYPES];
    struct filling *best = NULL;
    double best_yield = 0;
    for (size_t i = 0, count = list_types(g, class, types); i < count; i++) {
        struct filling *tried = &g->fillings[best == g->fillings];
        fill(g, types[i], class, tried);
        double cost = cost_of(p, types[i]), yield = with_noise(g, tried->weight / cost), value = 0;
        EACH_OF (const struct item_count, item, tried->items, tried->count)
            value += p->values[item->class] * item->count;
        g->yields[types[i]] += (value / cost - g->yields[types[i]]) / 4;
        if (!best || yield > best_yield) {
            best = tried;
            best_yield = yield;
        }
    }
    return best;
}

/* Opens half as many bins with this filling as the pool has the items for, but at least one. */
static void open_bins(struct greedy *g, const struct filling *filling)
{
    struct packer *p = g->p;
    uint32_t times = UINT32_MAX;
    EACH_OF (const struct item_count, item, filling->items, filling->count)
        if (p->pooled[item->class] / item->count < times)
            times = p->pooled[item->class] / item->count;
    for (times -= times / 2; times && can_open(g, filling->type); times--) {
        uint32_t slot = bin_open(p, filling->type);
        EACH_OF (const struct item_count, item, filling->items, filling->count)
            bin_add(p, slot, item->class, item->count);
    }
}

void greedy_pack(struct greedy *g, struct greedy_options options)
{
    struct packer *p = g->p;
    size_t set_aside = 0;
    g->options = options;
    g->options.types = options.types < MAX_TYPES ? options.types : MAX_TYPES;
    g->options.classes = options.classes < MAX_CLASSES ? options.classes : MAX_CLASSES;
    while (p->pool_count && !p->has_failed) {
        uint32_t class = heaviest_class(p);
        const struct filling *filling = best_filling(g, class);
        if (filling) {
            open_bins(g, filling);
        } else {
            g->set_aside[set_aside++] = (struct item_count){class, p->pooled[class]};
            pool_add(p, class, -(int64_t)p->pooled[class]);
        }
    }
    EACH_OF (const struct item_count, item, g->set_aside, set_aside)
        pool_add(p, item->class, item->count);
}
