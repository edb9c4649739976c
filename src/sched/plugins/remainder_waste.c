/* Prices the remainders of devices by solving a cutting-stock problem.
 *
 * Finding the fewest devices that hold a mix of fractions is a linear program (Gilmore and Gomory,
 * 1961). Its dual gives each fraction a price, in devices. A remainder is worth the highest total
 * price of fractions that fit in it. For example, a common fraction that fits beside no other costs
 * a whole device, while a small fraction that is in oversupply costs at most its own size.
 *
 * We solve the program with a little entropy regularization, which needs no solver and favours
 * remainders that can be filled in many ways. Each fraction has a weight exp(price / softness).
 * ways[x] is the sum, over every sequence of fractions that fits in x, of the product of their
 * weights. Each step scales the weights, until the fractions are used as often as they are
 * requested. */
#include "sched/plugins/remainder_waste.h"

#include <math.h>

enum {
    STEPS = 300
};

static const double softness = 0.008, damping = 0.9;

struct linear_program {
    size_t capacity, count; /* sizes are in units of their greatest common divisor */
    struct fraction_kind {
        size_t size;
        double requested, weight, used;
    } kinds[DEVICE_MILLI]; /* in ascending order of size */
    double ways[DEVICE_MILLI + 1];
};

static size_t common_divisor(size_t a, size_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static void count_ways(struct linear_program *p)
{
    for (size_t left = 0; left <= p->capacity; left++) {
        double ways = 1;
        for (const struct fraction_kind *k = p->kinds; k < p->kinds + p->count && k->size <= left;
             k++)
            ways += k->weight * p->ways[left - k->size];
        p->ways[left] = ways;
    }
}

static void adjust_weights(struct linear_program *p)
{
    double reach[DEVICE_MILLI + 1] = {0}; /* the weight of all ways to leave each remainder */
    reach[p->capacity] = exp(-1 / softness);
    for (size_t left = p->capacity; left; left--) {
        for (struct fraction_kind *k = p->kinds; k < p->kinds + p->count && k->size <= left; k++) {
            reach[left - k->size] += reach[left] * k->weight;
            k->used += reach[left] * k->weight * p->ways[left - k->size];
        }
    }
    EACH_OF (struct fraction_kind, k, p->kinds, p->count) {
        k->weight *= pow(k->requested / k->used, damping * (double)k->size / (double)p->capacity);
        k->used = 0;
    }
}

void remainder_waste_compute(const double requested[DEVICE_MILLI], double waste[DEVICE_MILLI])
{
    size_t unit = DEVICE_MILLI, count = 0;
    for (size_t milli = 1; milli < DEVICE_MILLI; milli++) {
        count += requested[milli] > 0;
        unit = requested[milli] > 0 ? common_divisor(unit, milli) : unit;
    }
    struct linear_program p = {DEVICE_MILLI / unit};
    for (size_t milli = unit; milli < DEVICE_MILLI; milli += unit)
        if (requested[milli] > 0)
            p.kinds[p.count++] = (struct fraction_kind){
                milli / unit, requested[milli],
                exp((double)milli / DEVICE_MILLI / softness) / (double)count};
    count_ways(&p);
    for (int step = 0; step < STEPS; step++) {
        adjust_weights(&p);
        count_ways(&p);
    }
    for (size_t milli = 0; milli < DEVICE_MILLI; milli++) {
        double worth = count ? log(p.ways[milli / unit]) / log(p.ways[p.capacity]) : 0;
        waste[milli] = (double)milli - DEVICE_MILLI * worth;
    }
}
