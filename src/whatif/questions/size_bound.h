/* What no way of placing the same tasks could do with less: sums of amounts, which ignore most
 * rules.
 */
#ifndef WHATIF_QUESTIONS_SIZE_BOUND_H
#define WHATIF_QUESTIONS_SIZE_BOUND_H

#include "whatif/questions/size.h"

struct size_bound {
    struct simulation *sim;
    const struct size_goal *goal;
    size_t resource_count;
    int64_t *free_capacity; /* of a new node, by type and then resource, less its own tasks */
    size_t nodes;
    double price;
};

/* Before a play. Release `room`. */
struct size_bound size_bound_begin(struct simulation *sim, const struct size_goal *goal);
/* Each raises it, while the outcome of a play with the `added` nodes stands. */
void size_bound_raise_for_run(struct size_bound *bound, const struct outcome *outcome,
                              const struct node_list *added);
void size_bound_raise_for_losses(struct size_bound *bound, const struct node_list *added);

#endif
