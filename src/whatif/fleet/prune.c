/* Drops the steps of a part that are not worth their moves. Nodes whose tasks share a new node form
 * a set that is replaced or kept as a whole. */
#include "whatif/fleet/optimizer.h"

#include "whatif/fleet/partition.h"
#include "whatif/fleet/steps.h"

/* Keeps only the moves from the nodes that are marked, and the steps that then have a move. */
static void keep_marked(struct fleet_part *part, const bool *is_removed)
{
    size_t kept_steps = 0, kept_nodes = 0;
    EACH_IN (i, &part->steps) {
        struct fleet_step step = part->steps.at[i];
        size_t kept = 0;
        EACH_IN (m, &step.moves)
            if (is_removed[step.moves.at[m].from])
                step.moves.at[kept++] = step.moves.at[m];
        step.moves.count = kept;
        if (kept)
            part->steps.at[kept_steps++] = step;
        else
            vec_free(&step.moves);
    }
    part->steps.count = kept_steps;
    EACH_IN (i, &part->removed)
        if (is_removed[part->removed.at[i]])
            part->removed.at[kept_nodes++] = part->removed.at[i];
    part->removed.count = kept_nodes;
}

void part_prune(const struct optimizer *o, struct fleet_part *part)
{
    size_t slots = o->node_slots;
    bool *is_removed = must_array(slots, bool);
    double *savings = must_array(slots, double);
    uint32_t *sets = partition_create(slots);
    EACH_OF (const node_id, node, part->removed.at, part->removed.count)
        is_removed[*node] = optimizer_may_remove(o, *node);
    keep_marked(part, is_removed);
    EACH_OF (const struct fleet_step, step, part->steps.at, part->steps.count)
        for (size_t m = 1; step->added.type && m < step->moves.count; m++)
            partition_join(sets, step->moves.at[0].from, step->moves.at[m].from);
    EACH_OF (const struct fleet_step, step, part->steps.at, part->steps.count)
        if (step->added.type)
            savings[partition_find(sets, step->moves.at[0].from)] -= step->added.type->price;
    EACH_OF (const node_id, node, part->removed.at, part->removed.count)
        savings[partition_find(sets, *node)] += o->nodes[*node].price * (1 - LEAST_SAVING);
    EACH_OF (const node_id, node, part->removed.at, part->removed.count)
        is_removed[*node] = savings[partition_find(sets, *node)] > 0;
    keep_marked(part, is_removed);
    free(is_removed);
    free(savings);
    free(sets);
}

void part_clear(struct fleet_part *part)
{
    vec_free(&part->removed);
    steps_free(&part->steps);
}
