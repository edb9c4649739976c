/* Computes the sums of preference weights from cached node sets. */
#include "sched/plugins/preference_weights.h"

#include "sched/engine/nodeset.h"
#include "sched/plugins/clauses.h"

static bool fill(struct cluster *cluster, const void *subject, int32_t *values)
{
    LIST(struct preference) preferences = subject;
    EACH (i, preferences) {
        matcher wanted = list_of_one(&cluster->atoms, preferences[i]->nodes);
        const uint64_t *nodes = wanted ? nodeset_of(cluster, wanted) : NULL;
        if (!nodes)
            return false;
        for (size_t block = 0; block < cluster->block_count; block++)
            EACH_BIT (lane, nodes[block])
                values[block * BLOCK_NODES + lane] += (int32_t)preferences[i]->weight;
    }
    return true;
}

static int32_t value_of(const void *subject, label_list labels)
{
    LIST(struct preference) preferences = subject;
    int32_t sum = 0;
    EACH (i, preferences)
        if (selector_matches(preferences[i]->nodes, labels))
            sum += (int32_t)preferences[i]->weight;
    return sum;
}

const struct node_values *preference_weights(struct preparation *p)
{
    static const struct values_source source = {fill, value_of};
    return prepare_values(p, p->clause, &source);
}
