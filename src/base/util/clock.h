/* Measures elapsed time, for statistics and progress. No answer depends on it. */
#ifndef BASE_UTIL_CLOCK_H
#define BASE_UTIL_CLOCK_H

#include <time.h>

static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
