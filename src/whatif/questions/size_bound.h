/* A lower bound on the number and the price of the nodes to add, which no placement of the same
 * tasks could beat. It comes from sums of resources and devices, and ignores most filters. */
#ifndef WHATIF_QUESTIONS_SIZE_BOUND_H
#define WHATIF_QUESTIONS_SIZE_BOUND_H

#include "whatif/questions/size.h"
#include "whatif/questions/size_devices.h"

struct size_bound {
    struct simulation *sim;
    const struct size_goal *goal;
    /* Sums have a column for each resource, and then those of `devices`. */
    size_t resource_count, column_count;
    struct device_columns devices;
    /* The capacity of a new node less its own tasks, indexed by type and then by column. */
    int64_t *free_capacity;
    /* The bound so far. */
    size_t nodes;
    double price;
};

/* Starts a bound at zero. Call it before a run. The caller frees `free_capacity`. */
struct size_bound size_bound_begin(struct simulation *sim, const struct size_goal *goal);
/* These two raise the bound to what the run needs, and to what surviving the loss of any group
 * needs. Call them while a run with the `added` nodes is in effect. */
void size_bound_raise_for_run(struct size_bound *bound, const struct outcome *outcome,
                              const struct node_list *added);
void size_bound_raise_for_losses(struct size_bound *bound, const struct node_list *added);

#endif
