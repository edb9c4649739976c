/* Groups similar things into a few rows, so that 5,000 nodes do not print as 5,000 lines. */
#ifndef BASE_OUTPUT_GROUPING_H
#define BASE_OUTPUT_GROUPING_H

#include "base/core/map.h"
#include "base/util/text.h"

/* A sample keeps the first few of some names, to print as "a, b and 7 more". A zeroed one is
 * empty. */
struct name_sample {
    const char *first[3];
    size_t count;
};

void sample_add(struct name_sample *sample, const char *name);
void sample_write(const struct name_sample *sample, size_t width, struct text *out);

/* A grouping has one row for each key, in the order in which the keys first came. A zeroed one is
 * empty. */
struct grouping {
    VEC(struct group_row) rows;
    struct map by_key;
};

struct group_row {
    size_t first; /* the index that its first member was added with */
    struct name_sample names;
};

/* Adds a member to the key's row, and returns the number of that row. */
size_t grouping_add(struct grouping *grouping, const void *key, size_t index, const char *name);
void grouping_free(struct grouping *grouping);

#endif
