/* Seeded pseudo-random numbers that depend on nothing but their arguments. */
#ifndef BASE_CORE_MIX_H
#define BASE_CORE_MIX_H

#include <stdint.h>

/* One to one in either argument. */
static inline uint64_t mix(uint64_t seed, uint64_t value)
{
    uint64_t x = seed + (value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

/* From 0 to just below 1. */
static inline double mix_as_fraction(uint64_t mixed)
{
    return (double)(int64_t)(mixed >> 11) * 0x1p-53;
}

#endif
