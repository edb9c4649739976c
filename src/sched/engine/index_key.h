/* Computes the key that orders the nodes in a tree of the node index. Keys affect only speed. */
#ifndef SCHED_ENGINE_INDEX_KEY_H
#define SCHED_ENGINE_INDEX_KEY_H

#include "base/core/mix.h"
#include "sched/engine/node_index.h"

#include <math.h>

enum {
    /* The low bits of a float that keys ignore, so that node sizes within an eighth of each other
     * share a part of the curve. */
    IGNORED_SIZE_BITS = 20,
    FRACTION_STEPS = 4095,
    SIZE_SHIFT = 48, /* where the size begins in a key */
};

#define SMALL_GAP 0.03F

/* Converts a fraction to 12 bits with a 0 bit before each, so that two such values interleave. */
static inline uint64_t spread_bits(float fraction)
{
    uint64_t bits = (uint32_t)(fraction * FRACTION_STEPS);
    bits = (bits | bits << 8) & 0x00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

/* Returns a node's position on the curve, given the fractions in use of two resources. Scores
 * depend mostly on one mix of the two, and on their difference mainly where that is small. So the
 * curve takes fine steps along the mix and coarse steps along the difference, and the nodes that
 * compete for a task share few leaves. */
static inline uint64_t curve_of(float lean, float a, float b)
{
    float gap = fabsf(a - b), small_gap = gap < SMALL_GAP ? gap : SMALL_GAP;
    return (uint64_t)(a > b) << 23 | spread_bits((a + b + lean * gap) / 2) |
           spread_bits(small_gap / 4 + (gap - small_gap) / 32) >> 1;
}

/* Returns a node's key, given its values at intervals of `stride`. From the highest bits down, it
 * has a hash of the node's size, its position on the curve, and its id. */
static inline uint64_t index_key(const struct node_index *index, node_id node, const char *values,
                                 size_t stride)
{
    uint64_t size = 0;
    float fractions[2];
    for (size_t i = 0; i < 2; i++) {
        uint32_t inverse_bits;
        memcpy(&inverse_bits, values + index->size_rows[i] * stride, sizeof inverse_bits);
        memcpy(&fractions[i], values + index->usage_rows[i] * stride, sizeof *fractions);
        size = size << 12 | (inverse_bits + (1U << (IGNORED_SIZE_BITS - 1))) >> IGNORED_SIZE_BITS;
        fractions[i] = fractions[i] < 1 ? fractions[i] : 1;
    }
    return mix(1, size) >> (SIZE_SHIFT + 1) << SIZE_SHIFT |
           curve_of(index->layout.lean, fractions[0], fractions[1]) << 24 | node;
}

#endif
