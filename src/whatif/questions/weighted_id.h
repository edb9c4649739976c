/* Nodes or tasks, sorted by a number. */
#ifndef WHATIF_QUESTIONS_WEIGHTED_ID_H
#define WHATIF_QUESTIONS_WEIGHTED_ID_H

#include "base/core/vec.h"

#include <stdint.h>

struct weighted_id {
    double weight;
    uint32_t id; /* of a node or a task */
};

static inline int lightest_first(const void *left, const void *right)
{
    const struct weighted_id *a = left, *b = right;
    return a->weight != b->weight ? ORDER(a->weight, b->weight) : ORDER(a->id, b->id);
}

#endif
