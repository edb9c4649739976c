/* Implements steps.h. */
#include "whatif/fleet/steps.h"

#include "whatif/questions/drainer.h"

struct node_list steps_removed_nodes(const struct fleet_steps *steps)
{
    struct node_list nodes = {0};
    EACH_IN (i, steps)
        node_list_add_all(&nodes, &steps->at[i].emptied);
    node_list_sort_by_id(&nodes);
    return nodes;
}

struct node_list steps_cordoned_nodes(const struct fleet_steps *steps)
{
    struct node_list nodes = steps_removed_nodes(steps);
    EACH_IN (i, steps)
        if (steps->at[i].uncordoned != NO_NODE)
            must_push(&nodes, steps->at[i].uncordoned);
    return nodes;
}

struct node_list step_sources(const struct fleet_step *step)
{
    struct node_list nodes = {0};
    node_list_add_all(&nodes, &step->emptied);
    EACH_IN (i, &step->moves)
        must_push(&nodes, step->moves.at[i].from);
    node_list_sort_by_id(&nodes);
    size_t kept = 0;
    EACH_IN (i, &nodes)
        if (!kept || nodes.at[kept - 1] != nodes.at[i])
            nodes.at[kept++] = nodes.at[i];
    nodes.count = kept;
    return nodes;
}

size_t steps_count_moves(const struct fleet_steps *steps)
{
    size_t count = 0;
    EACH_IN (i, steps)
        count += steps->at[i].moves.count;
    return count;
}

double steps_added_price(const struct fleet_steps *steps)
{
    double price = 0;
    EACH_IN (i, steps)
        price += steps->at[i].added.type ? steps->at[i].added.type->price : 0;
    return price;
}

void steps_append(struct fleet_steps *steps, const struct fleet_step *step)
{
    struct fleet_step copy = {step->added, step->uncordoned};
    EACH_IN (i, &step->moves)
        must_push(&copy.moves, step->moves.at[i]);
    must_push(steps, copy);
}

void steps_free(struct fleet_steps *steps)
{
    EACH_IN (i, steps) {
        vec_free(&steps->at[i].moves);
        vec_free(&steps->at[i].emptied);
    }
    vec_free(steps);
}
