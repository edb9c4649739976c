/* Seeded pseudo-random numbers that depend only on their arguments. */
#ifndef BASE_CORE_MIX_H
#define BASE_CORE_MIX_H

#include <stdint.h>

/* Returns the SplitMix64 hash of `value`. For one seed, different values give different results,
 * and likewise for one value. */
static inline uint64_t mix(uint64_t seed, uint64_t value)
{
    uint64_t x = seed + (value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

/* Turns a result of mix() into a number from 0 up to, but not including, 1. */
static inline double mix_as_fraction(uint64_t mixed)
{
    return (double)(int64_t)(mixed >> 11) * 0x1p-53;
}

#endif
