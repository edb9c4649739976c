/* Computes the perturbed order of tasks. Random values depend on no address and on no earlier run,
 * so the same input always gives the same reruns. */
#include "sched/engine/perturbation.h"

#include "base/core/bits.h"
#include "base/core/mix.h"
#include "sched/engine/cluster.h"

#include <string.h>

enum {
    RANK_BITS = 48,
    SIZE_BITS = 40, /* a task that requests all of one resource has a size of 2^SIZE_BITS */
};

uint64_t perturbation_task_key(const struct cluster *cluster, task_id task)
{
    uint64_t arrival = task_at(cluster, task)->arrival;
    return arrival >= cluster->perturbation.first_arrival
               ? arrival - cluster->perturbation.first_arrival
               : ~(uint64_t)task;
}

/* Returns the sum of the spec's requests as fractions of the cluster, scaled to below
 * 2^RANK_BITS. */
static int64_t size_of(const struct cluster *cluster, const struct spec *spec)
{
    const double most = (double)(BIT(RANK_BITS - SIZE_BITS) - 1);
    double sum = 0;
    EACH_AMOUNT (i, spec->requests) {
        wide total = cluster->resources.at[spec->requests[i].resource]->total_capacity;
        sum += total > 0 ? (double)spec->requests[i].value / (double)total : 0;
    }
    return (int64_t)((sum < most ? sum : most) * (double)BIT(SIZE_BITS));
}

/* Returns a hash that is equal for the replicas of one workload. Replicas have equal requests, and
 * their names differ only after the last dash. */
static uint64_t workload_hash(uint64_t seed, const char *name, const struct spec *spec)
{
    const char *dash = name ? strrchr(name, '-') : NULL;
    for (; name && *name && name != dash; name++)
        seed = mix(seed, (unsigned char)*name);
    EACH_AMOUNT (i, spec->requests)
        seed = mix(seed, (uint64_t)spec->requests[i].value);
    return seed;
}

int64_t perturbation_rank(const struct cluster *cluster, const struct perturbation *perturbation,
                          const char *name, const struct spec *spec, uint64_t number)
{
    switch (perturbation->order) {
    case ORDER_SMALLEST_FIRST:
        return 1 + size_of(cluster, spec);
    case ORDER_LARGEST_FIRST:
        return (int64_t)BIT(RANK_BITS) - size_of(cluster, spec);
    case ORDER_BY_WORKLOAD:
        return 1 + (int64_t)(workload_hash(perturbation->tie_seed, name, spec) >> (64 - RANK_BITS));
    case ORDER_SHUFFLED:
        return 1 + (int64_t)(mix(~perturbation->tie_seed, number) >> (64 - RANK_BITS));
    default:
        return 1;
    }
}

int64_t perturbation_precedence(const struct cluster *cluster, const struct task_def *def)
{
    const struct perturbation *perturbation = &cluster->perturbation;
    if (def->traits & TRAIT_PLACEHOLDER || (perturbation->keeps_existing_order && def->created))
        return def->precedence;
    int64_t rank = perturbation_rank(cluster, perturbation, def->name, def->spec,
                                     cluster->arrivals - perturbation->first_arrival);
    return perturbation->puts_new_last && !def->created
               ? INT64_MAX - (int64_t)BIT(RANK_BITS + 1) + rank
               : rank;
}
