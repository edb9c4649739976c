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

/* Puts a 0 bit before each of four bits, so that two such values interleave. */
static inline uint32_t spread_bits(uint32_t bits)
{
    bits = (bits | bits << 2) & 0x33;
    return (bits | bits << 1) & 0x55;
}

/* Returns a node's position on the curve, given the fractions in use of two resources. Scores
 * depend mostly on one mix of the two, and on their difference mainly where that is small. So the
 * curve takes fine steps along the mix and coarse steps along the difference, and the nodes that
 * compete for a task share few leaves. */
static inline uint64_t curve_of(float lean, float a, float b)
{
    float gap = fabsf(a - b), small_gap = gap < SMALL_GAP ? gap : SMALL_GAP;
    uint32_t mixed = (uint32_t)((a + b + lean * gap) / 2 * FRACTION_STEPS),
             apart = (uint32_t)((small_gap * 4 + (gap - small_gap) / 2) * FRACTION_STEPS);
    /* Eight bits of the mix give less than half a point of score. From there on, the scores differ
     * mainly by how the difference rounds, so its next five bits come first. */
    return (uint32_t)(a > b) << 23 | mixed >> 7 << 18 |
           (spread_bits(apart >> 9) << 1 | spread_bits(mixed >> 4 & 7)) << 12 |
           (apart >> 4 & 31) << 7 | spread_bits(mixed & 15) | spread_bits(apart >> 1 & 7) << 1;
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
