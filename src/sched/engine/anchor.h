/* Chooses a selector's anchor: the TEST_IN requirement through whose labels an index is used. */
#ifndef SCHED_ENGINE_ANCHOR_H
#define SCHED_ENGINE_ANCHOR_H

#include "base/core/map.h"
#include "sched/engine/label.h"

struct anchor {
    const struct requirement *requirement; /* NULL if the selector has no TEST_IN requirement */
    size_t cost;
};

/* Returns the first TEST_IN requirement whose labels cost the least in all. `cost_of` gets what
 * `by_label` has for a label, which may be NULL. */
static inline struct anchor anchor_choose(selector from, const struct map *by_label,
                                          size_t (*cost_of)(const void *entry))
{
    struct anchor best = {NULL, SIZE_MAX};
    EACH (i, from) {
        if (from[i]->test != TEST_IN)
            continue;
        size_t cost = 0;
        EACH (j, from[i]->labels)
            cost += cost_of(map_get(by_label, from[i]->labels[j]));
        if (cost < best.cost)
            best = (struct anchor){from[i], cost};
    }
    return best;
}

#endif
