/* Gives the C tests cmocka and seeded random numbers. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Returns a random number less than `below`, and advances the seed. */
static inline uint32_t draw(uint64_t *seed, size_t below)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(((*seed >> 32) * below) >> 32);
}

static inline bool chance(uint64_t *seed, uint32_t percent)
{
    return draw(seed, 100) < percent;
}

/* Returns how many seeds a property test is to try: STOWPLAN_SEEDS if that is set. */
static inline uint64_t seed_count(uint64_t usual)
{
    const char *wanted = getenv("STOWPLAN_SEEDS");
    return wanted ? strtoull(wanted, NULL, 10) : usual;
}

/* For the longest tests, which run half of their seeds under the sanitizers. */
static inline uint64_t long_seed_count(uint64_t usual)
{
#ifdef __SANITIZE_ADDRESS__
    usual = (usual + 1) / 2;
#endif
    return seed_count(usual);
}

#endif
