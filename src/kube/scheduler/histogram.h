/* Counts of values in buckets whose bounds double, as Prometheus takes them. */
#ifndef KUBE_SCHEDULER_HISTOGRAM_H
#define KUBE_SCHEDULER_HISTOGRAM_H

#include <math.h>
#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 24
};

/* Set `first_bound`, the first bucket's bound, and zero the rest. */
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
