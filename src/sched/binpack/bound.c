/* Bounds the price by a surrogate relaxation.
 *
 * Give each item any value. The bins must then hold the sum of the values, and a bin holds at most
 * some value that depends on its type. Buying fractions of bins, the most value for the price
 * first, is therefore no dearer than any packing. Two kinds of value are tried: a rate for each
 * dimension, found by a pattern search, and a value for only one class. */
#include "sched/binpack/bound.h"

#include <math.h>

enum {
    MAX_RATE_TRIES = 400,
    MAX_SINGLE_CLASSES = 32
};

/* Covers the rounding of sums of doubles. */
static const double tolerance = 1e-9;
/* How much of an item's value comes from the best rates. The rest comes from how scarce each
 * dimension is, since the best rates ignore a dimension that is only nearly the tightest. */
static const double best_rates_share = 0.7;

struct offer {
    double unit_price, value; /* of all the bins of a type */
};

struct relaxation {
    struct packer *p;
    double *demand; /* by dimension */
    double *shares; /* by useful type and dimension: a bin's room, as a share of the demand */
    double *holds;  /* by useful type: the most value in one bin, where all items have 1 */
    struct offer *offers;
};

static int cheapest_first(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    return a->unit_price != b->unit_price ? ORDER(a->unit_price, b->unit_price)
                                          : ORDER(a->value, b->value);
}

static uint32_t wanted(const struct packer *p, size_t class)
{
    return p->classes[class].count - p->left_out[class];
}

/* Returns the least price of fractions of bins that hold all the value. */
static double price_of_cover(const struct relaxation *r)
{
    struct packer *p = r->p;
    double unlimited = INFINITY, missing = 1 - tolerance, price = 0;
    size_t count = 0;
    EACH_IN (i, &p->useful_types) {
        const struct bin_type *type = &p->types[p->useful_types.at[i]];
        if (r->holds[i] <= 0)
            continue;
        struct offer offer = {type->price / r->holds[i], r->holds[i] * type->limit};
        if (offer.value >= 1)
            unlimited = fmin(unlimited, offer.unit_price);
        else if (type->price <= 0)
            missing -= offer.value;
        else if (offer.unit_price < unlimited)
            r->offers[count++] = offer;
    }
    qsort(r->offers, count, sizeof *r->offers, cheapest_first);
    p->work -= (int64_t)(p->useful_types.count * p->dimensions + 4 * count * bits_needed(count));
    for (size_t i = 0; i < count && missing > 0 && r->offers[i].unit_price < unlimited; i++) {
        price += fmin(missing, r->offers[i].value) * r->offers[i].unit_price;
        missing -= r->offers[i].value;
    }
    return missing > 0 ? price + missing * unlimited : price;
}

/* Scales the rates to a sum of 1, and returns the bound that they give. */
static double bound_at_rates(const struct relaxation *r, double *rates)
{
    size_t dimensions = r->p->dimensions;
    double sum = 0;
    for (size_t d = 0; d < dimensions; d++)
        sum += rates[d];
    if (sum <= 0)
        return 0;
    for (size_t d = 0; d < dimensions; d++)
        rates[d] /= sum;
    EACH_IN (i, &r->p->useful_types) {
        r->holds[i] = 0;
        for (size_t d = 0; d < dimensions; d++)
            r->holds[i] += rates[d] * r->shares[i * dimensions + d];
    }
    return price_of_cover(r);
}

/* Improves `rates`, and returns their bound. */
static double find_best_rates(const struct relaxation *r, double *rates, double *tried)
{
    struct packer *p = r->p;
    size_t bytes = p->dimensions * sizeof *rates, tries = 0;
    int64_t stop_at = p->work - p->work / 8;
    double best = bound_at_rates(r, rates);
    for (double step = 1e9; step > 1e-3 && tries < MAX_RATE_TRIES;) {
        double before = best;
        for (size_t i = 0; i < 2 * p->dimensions; i++, tries++) {
            if (r->demand[i / 2] <= 0)
                continue;
            memcpy(tried, rates, bytes);
            tried[i / 2] = fmax(0, tried[i / 2] + (i % 2 ? -step : step));
            double bound = bound_at_rates(r, tried);
            if (bound > best * (1 + tolerance)) {
                best = bound;
                memcpy(rates, tried, bytes);
            }
        }
        step = step > 1 ? 0.5 : best > before ? step : step / 2;
        if (p->work < stop_at)
            break;
    }
    return best;
}

/* Returns the bound that one class gives. It sees the class's cap, and the types that allow it. */
static double bound_of_class(const struct relaxation *r, uint32_t class)
{
    const struct packer *p = r->p;
    uint32_t count = wanted(p, class), most = copies_beside(p, class, NULL, 0, count);
    EACH_IN (i, &p->useful_types) {
        const struct bin_type *type = &p->types[p->useful_types.at[i]];
        r->holds[i] =
            type_allows(type, class)
                ? copies_in_room(p, p->classes[class].size, type->room, most) / (double)count
                : 0;
    }
    return price_of_cover(r);
}

static double bound_of_largest_classes(const struct relaxation *r)
{
    const struct packer *p = r->p;
    double best = 0;
    for (uint32_t c = 0, tried = 0; c < p->class_count && tried < MAX_SINGLE_CLASSES; c++) {
        if (wanted(p, c) &&
            (p->classes[c].most_per_bin || p->values[c] * wanted(p, c) * MAX_SINGLE_CLASSES >= 1)) {
            best = fmax(best, bound_of_class(r, c));
            tried++;
        }
    }
    return best;
}

/* If all bins that cost anything cost the same, a packing costs a multiple of that. */
static double round_up_to_bins(const struct packer *p, double bound)
{
    double price = 0;
    EACH_IN (i, &p->useful_types) {
        double own = p->types[p->useful_types.at[i]].price;
        if (own > 0 && price > 0 && own != price)
            return bound;
        price = fmax(price, own);
    }
    return price > 0 ? ceil(bound / price) * price : bound;
}

/* Fills in the demand and the shares, and sets a rate for each dimension by its scarcity. */
static void measure(const struct relaxation *r, double *scarcity)
{
    const struct packer *p = r->p;
    double sum = 0;
    for (size_t d = 0; d < p->dimensions; d++) {
        double supply = 0;
        for (size_t c = 0; c < p->class_count; c++)
            r->demand[d] += (double)p->classes[c].size[d] * wanted(p, c);
        for (size_t i = 0; r->demand[d] > 0 && i < p->useful_types.count; i++)
            supply += r->shares[i * p->dimensions + d] =
                fmin(1, (double)p->types[p->useful_types.at[i]].room[d] / r->demand[d]);
        sum += scarcity[d] = supply > 0 ? 1 / (supply * supply) : 0;
    }
    for (size_t d = 0; sum > 0 && d < p->dimensions; d++)
        scarcity[d] /= sum;
}

static void set_values(const struct relaxation *r, const double *rates)
{
    struct packer *p = r->p;
    for (size_t c = 0; c < p->class_count; c++) {
        p->values[c] = 1e-12; /* even an item of no size is worth placing */
        for (size_t d = 0; d < p->dimensions; d++)
            if (r->demand[d] > 0)
                p->values[c] += rates[d] * (double)p->classes[c].size[d] / r->demand[d];
    }
    EACH_IN (i, &p->useful_types) {
        double *value = &p->room_values[p->useful_types.at[i]];
        *value = 1e-12;
        for (size_t d = 0; d < p->dimensions; d++)
            *value += rates[d] * r->shares[i * p->dimensions + d];
    }
}

double bound_and_value_items(struct packer *p)
{
    size_t dimensions = p->dimensions, types = p->useful_types.count;
    struct relaxation r = {p, packer_array(p, dimensions, sizeof(double)),
                           packer_array(p, types * dimensions, sizeof(double)),
                           packer_array(p, types, sizeof(double)),
                           packer_array(p, types, sizeof(struct offer))};
    double *scarcity = packer_array(p, 3 * dimensions, sizeof(double));
    if (p->has_failed)
        return 0;
    double *rates = scarcity + dimensions;
    measure(&r, scarcity);
    memcpy(rates, scarcity, dimensions * sizeof *rates);
    double bound = find_best_rates(&r, rates, rates + dimensions);
    double share = types > 1 && isfinite(bound) ? best_rates_share : 0;
    for (size_t d = 0; d < dimensions; d++)
        rates[d] = share * rates[d] + (1 - share) * scarcity[d];
    set_values(&r, rates);
    return round_up_to_bins(p, fmax(bound, bound_of_largest_classes(&r)));
}
