/* Implements grouping.h. */
#include "base/output/grouping.h"

#include "base/output/terminal.h"

void sample_add(struct name_sample *sample, const char *name)
{
    if (sample->count < COUNT_OF(sample->first))
        sample->first[sample->count] = name;
    sample->count++;
}

void sample_write(const struct name_sample *sample, size_t width, struct text *out)
{
    size_t shown = 0, used = 0;
    for (; shown < sample->count && shown < COUNT_OF(sample->first); shown++) {
        used += terminal_measure(sample->first[shown]) + 2;
        if (shown && used + (shown + 1 < sample->count ? strlen(" and 000 more") : 0) > width)
            break;
        text_add(out, "%s%s", shown ? ", " : "", sample->first[shown]);
    }
    if (shown < sample->count)
        text_add(out, " and %zu more", sample->count - shown);
}

size_t grouping_add(struct grouping *grouping, const void *key, size_t index, const char *name)
{
    size_t row =
        must_row(&grouping->by_key, key, &grouping->rows, (struct group_row){.first = index});
    sample_add(&grouping->rows.at[row].names, name);
    return row;
}

void grouping_free(struct grouping *grouping)
{
    vec_free(&grouping->rows);
    map_free(&grouping->by_key);
}
