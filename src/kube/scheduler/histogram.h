/* A Prometheus histogram in which each bucket's upper bound is twice the one before. */
#ifndef KUBE_SCHEDULER_HISTOGRAM_H
#define KUBE_SCHEDULER_HISTOGRAM_H

#include <math.h>
#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 24
};

/* Set `first_bound`, and zero the rest. Unlike Prometheus's, these buckets are not cumulative. */
struct histogram {
    double first_bound, sum;
    uint64_t count, buckets[HISTOGRAM_BUCKETS];
};

static inline double histogram_bound(const struct histogram *histogram, int bucket)
{
    return ldexp(histogram->first_bound, bucket);
}

static inline void histogram_add(struct histogram *histogram, double value)
{
    int bucket = 0;
    for (double bound = histogram->first_bound; bucket < HISTOGRAM_BUCKETS && value > bound;
         bucket++)
        bound *= 2;
    if (bucket < HISTOGRAM_BUCKETS)
        histogram->buckets[bucket]++;
    histogram->count++;
    histogram->sum += value;
}

#endif
