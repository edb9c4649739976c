/* Implements huge_pages.h by growing glibc's heap ahead of time, since only memory that is mapped
 * can be advised. */
#include "base/util/huge_pages.h"

#include "base/core/vec.h"

#include <limits.h>
#include <malloc.h>
#include <sys/resource.h>

enum {
    LEAST_BYTES = 8 << 20,
    MOST_BYTES = 512 << 20,
    /* These two are glibc's own: its default, and the most that it raises the threshold to. */
    MOST_MAPPINGS = 65536,
    MAPPING_THRESHOLD = 32 << 20,
};

void huge_pages_reserve(uint64_t bytes)
{
    struct rlimit addresses;
    if (bytes < LEAST_BYTES || getrlimit(RLIMIT_AS, &addresses) != 0 ||
        addresses.rlim_cur != RLIM_INFINITY)
        return;
#ifdef M_MMAP_MAX
    size_t size = bytes < MOST_BYTES ? (size_t)bytes : MOST_BYTES;
    mallopt(M_MMAP_MAX, 0);             /* so that the block is part of the heap */
    mallopt(M_TRIM_THRESHOLD, INT_MAX); /* so that it stays mapped once it is freed */
    void *block = malloc(size);
    array_advise(block, size);
    free(block);
    mallopt(M_MMAP_MAX, MOST_MAPPINGS);
    mallopt(M_MMAP_THRESHOLD, MAPPING_THRESHOLD);
#endif
}
