/* Puts the heap on huge pages. A large cluster is millions of small objects that are read in no
 * order, so with small pages much of loading it goes to page faults and page tables. */
#ifndef BASE_UTIL_HUGE_PAGES_H
#define BASE_UTIL_HUGE_PAGES_H

#include <stdint.h>

/* Asks for huge pages for about the next `bytes` that this thread allocates. Memory that is never
 * used costs only addresses. It changes malloc() for the whole process, so the library never calls
 * it. It does nothing for a small amount, or if addresses are limited. */
void huge_pages_reserve(uint64_t bytes);

#endif
