/* Folding many like things into a few rows, so that 5,000 nodes are not 5,000 lines. */
#ifndef BASE_OUTPUT_GROUPING_H
#define BASE_OUTPUT_GROUPING_H

#include "base/core/map.h"
#include "base/util/text.h"

/* The first few of some names, as "a, b and 7 more". All zeros is an empty one. */
struct name_sample {
    const char *first[3];
    size_t count;
};

void sample_add(struct name_sample *sample, const char *name);
void sample_write(const struct name_sample *sample, size_t room, struct text *out);

/* Rows in the order of their first members. All zeros is an empty grouping. */
struct grouping {
    VEC(struct group_row) rows;
    struct map by_key;
};

struct group_row {
    size_t first; /* the index that its first member was added with */
    struct name_sample names;
};

/* Returns the number of the key's row. */
size_t grouping_add(struct grouping *grouping, const void *key, size_t index, const char *name);
void grouping_free(struct grouping *grouping);

#endif
