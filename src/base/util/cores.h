/* Counts the cores that work can be spread over. */
#ifndef BASE_UTIL_CORES_H
#define BASE_UTIL_CORES_H

#include <stddef.h>

/* Returns how many cores the process may run on, by its affinity mask. It is at least 1. */
size_t usable_cores(void);

#endif
