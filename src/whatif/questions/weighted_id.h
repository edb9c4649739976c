/* A node or a task with a number to sort it by. */
#ifndef WHATIF_QUESTIONS_WEIGHTED_ID_H
#define WHATIF_QUESTIONS_WEIGHTED_ID_H

#include "base/core/vec.h"

#include <stdint.h>

struct weighted_id {
    double weight;
    uint32_t id; /* a node_id or a task_id */
};

static inline int lightest_first(const void *left, const void *right)
{
    const struct weighted_id *a = left, *b = right;
    return a->weight != b->weight ? ORDER(a->weight, b->weight) : ORDER(a->id, b->id);
}

#endif
