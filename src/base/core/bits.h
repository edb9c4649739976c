/* Sets of small integers are stored as arrays of 64-bit words. */
#ifndef BASE_CORE_BITS_H
#define BASE_CORE_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BIT(i) (UINT64_C(1) << ((i) % 64))

/* Visits the set bits of one word, lowest first. */
#define EACH_BIT(i, word)                                                                          \
    for (uint64_t i##_rest = (word), i;                                                            \
         i##_rest && ((i) = (uint64_t)__builtin_ctzll(i##_rest), true); i##_rest &= i##_rest - 1)

static inline bool bits_has(const uint64_t *bits, size_t i)
{
    return bits[i / 64] & BIT(i);
}

static inline void bits_add(uint64_t *bits, size_t i)
{
    bits[i / 64] |= BIT(i);
}

static inline void bits_remove(uint64_t *bits, size_t i)
{
    bits[i / 64] &= ~BIT(i);
}

/* Returns a word with its lowest `count` bits set, for a count of 0 to 64. */
static inline uint64_t bits_first(size_t count)
{
    return count < 64 ? BIT(count) - 1 : UINT64_MAX;
}

static inline uint32_t bits_count(uint64_t word)
{
    return (uint32_t)__builtin_popcountll(word);
}

/* Returns how many bits it takes to write `value`. */
static inline unsigned bits_needed(uint64_t value)
{
    return value ? 64U - (unsigned)__builtin_clzll(value) : 0;
}

#endif
