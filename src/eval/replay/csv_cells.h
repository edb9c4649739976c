/* The columns of our tables, and reading the cells of one row.
 *
 * The first fault is recorded. Calls after it still return something harmless, so a reader runs
 * straight through and checks `fault` once. */
#ifndef EVAL_REPLAY_CSV_CELLS_H
#define EVAL_REPLAY_CSV_CELLS_H

#include "base/parse/csv_rows.h"
#include "kube/objects/quantity.h"

enum column {
    COLUMN_NAME,
    COLUMN_CPU,
    COLUMN_CPU_MILLI,
    COLUMN_MEMORY,
    COLUMN_MEMORY_MIB,
    COLUMN_GPU,
    COLUMN_MODEL,
    COLUMN_COUNT,
    COLUMN_GPU_MILLI, /* the first that only jobs have */
    COLUMN_SUBMIT,
    COLUMN_START,
    COLUMN_END,
    COLUMN_RUN,
    COLUMN_LIMIT,
    COLUMN_QUEUE,
    COLUMN_USER,
    COLUMN_PRIORITY,
    NO_COLUMN
};

/* Case, quotes and the spaces around a name count for nothing, and inner ones are underscores. */
enum column column_named(const char *name, size_t length);

struct cells {
    struct atoms *atoms;
    size_t places[NO_COLUMN];        /* in a row, plus one; 0 if the table lacks the column */
    const char *headings[NO_COLUMN]; /* as they were written */
    const struct row *row;
    const char *fault;
    size_t times, day_counts, day_fractions; /* read so far; see cells_count_days() */
};

/* NULL if it is empty. Lent, like the row. */
const char *cell_view(const struct cells *c, enum column column);
/* An atom, or NULL. */
const char *cell_atom(const struct cells *c, enum column column);
void cell_fail(struct cells *c, enum column column, const char *problem);

/* In thousandths of its unit. It may have a suffix of Kubernetes's only if it `has_units`. */
millis cell_amount(struct cells *c, enum column column, bool has_units);
int64_t cell_integer(struct cells *c, enum column column, int64_t fallback, int64_t least,
                     int64_t most);
/* Whether the times so far look like a spreadsheet's dates as numbers: days since 1900. */
static inline bool cells_count_days(const struct cells *c)
{
    return c->day_fractions && c->day_counts == c->times;
}

/* Both are to the nearest second, but a limit is rounded up. They are -1 if the cell is empty, or
 * has one of Slurm's words for that. */
int64_t cell_time(struct cells *c, enum column column);
int64_t cell_duration(struct cells *c, enum column column);

#endif
