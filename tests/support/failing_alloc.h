/* Lets a test make one allocation fail, and counts allocations to find leaks. */
#ifndef TESTS_FAILING_ALLOC_H
#define TESTS_FAILING_ALLOC_H

#include <stdbool.h>
#include <stddef.h>

/* Lets the next `successes` allocations succeed, and makes the following one fail. */
void fail_allocation_after(size_t successes);
/* Cancels any pending failure, and returns whether an allocation was made to fail. */
bool allocation_failed(void);
/* Returns the number of blocks that are allocated and not yet freed. */
long allocations_live(void);

#endif
