/* The fewest devices that hold a mix of shares is a linear program (Gilmore and Gomory, 1961). Its
 * dual gives each share a price, in devices, and a remainder is worth the most that the shares
 * which fit in it can fetch. A common share that pairs with nothing fetches a whole device, and a
 * filler of which there are too many fetches its size at most.
 *
 * We solve it with a little entropy, which needs no solver and favours remainders that can be
 * filled in many ways. With a weight z = exp(price / softness) for each share, ways[x] sums the
 * product of the weights over every sequence of shares that fits in x. Each step scales the weights
 * until the shares are used as often as they are asked for. */
#include "sched/plugins/remainder_waste.h"

#include <math.h>

enum {
    STEPS = 300
};

static const double softness = 0.008, damping = 0.9;

struct program {
    size_t capacity, count; /* sizes are in units of their greatest common divisor */
    struct share_kind {
        size_t size;
        double asked, weight, used;
    } kinds[DEVICE_MILLI]; /* ascending */
    double ways[DEVICE_MILLI + 1];
};

static size_t common_divisor(size_t a, size_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static void count_ways(struct program *p)
{
    for (size_t room = 0; room <= p->capacity; room++) {
        double ways = 1;
        for (const struct share_kind *k = p->kinds; k < p->kinds + p->count && k->size <= room; k++)
            ways += k->weight * p->ways[room - k->size];
        p->ways[room] = ways;
    }
}

static void adjust_weights(struct program *p)
{
    double reach[DEVICE_MILLI + 1] = {0}; /* the weight of all that leads to each remainder */
    reach[p->capacity] = exp(-1 / softness);
    for (size_t room = p->capacity; room; room--) {
        for (struct share_kind *k = p->kinds; k < p->kinds + p->count && k->size <= room; k++) {
            reach[room - k->size] += reach[room] * k->weight;
            k->used += reach[room] * k->weight * p->ways[room - k->size];
        }
    }
    EACH_OF (struct share_kind, k, p->kinds, p->count) {
        k->weight *= pow(k->asked / k->used, damping * (double)k->size / (double)p->capacity);
        k->used = 0;
    }
}

void remainder_waste_compute(const double asked[DEVICE_MILLI], double waste[DEVICE_MILLI])
{
    size_t unit = DEVICE_MILLI, count = 0;
    for (size_t milli = 1; milli < DEVICE_MILLI; milli++) {
        count += asked[milli] > 0;
        unit = asked[milli] > 0 ? common_divisor(unit, milli) : unit;
    }
    struct program p = {DEVICE_MILLI / unit};
    for (size_t milli = unit; milli < DEVICE_MILLI; milli += unit)
        if (asked[milli] > 0)
            p.kinds[p.count++] =
                (struct share_kind){milli / unit, asked[milli],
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
