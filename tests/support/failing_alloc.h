/* Makes one allocation fail. The linker routes the library's calls here. */
#ifndef TESTS_FAILING_ALLOC_H
#define TESTS_FAILING_ALLOC_H

#include <stdbool.h>
#include <stddef.h>

/* The allocation after `successes` more will fail. */
void fail_allocation_after(size_t successes);
/* Stops that, and returns whether it happened. */
bool allocation_failed(void);
/* Blocks allocated and not yet freed. */
long allocations_live(void);

#endif
