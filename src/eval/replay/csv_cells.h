/* The columns of a CSV trace, and functions that parse the cells of one row.
 *
 * The first error is recorded in `fault`. Later calls still return harmless values, so a reader can
 * parse a whole row and check `fault` once. */
#ifndef EVAL_REPLAY_CSV_CELLS_H
#define EVAL_REPLAY_CSV_CELLS_H

#include "base/parse/csv_rows.h"
#include "kube/objects/quantity.h"

enum csv_column {
    COLUMN_NAME,
    COLUMN_CPU,
    COLUMN_CPU_MILLI,
    COLUMN_MEMORY,
    COLUMN_MEMORY_MIB,
    COLUMN_GPU,
    COLUMN_MODEL,
    COLUMN_COUNT,
    COLUMN_RACK, /* this column and the next are only for nodes */
    COLUMN_BLOCK,
    COLUMN_GPU_MILLI, /* this column and the later ones are only for jobs */
    COLUMN_SUBMIT,
    COLUMN_START,
    COLUMN_END,
    COLUMN_RUN,
    COLUMN_LIMIT,
    COLUMN_QUEUE,
    COLUMN_USER,
    COLUMN_PRIORITY,
    COLUMN_REQUIRE,
    COLUMN_PREFER,
    NO_COLUMN
};

/* Returns the column with this heading, or NO_COLUMN. Case, quotes and surrounding spaces are
 * ignored, and inner spaces and dashes match underscores. */
enum csv_column column_named(const char *name, size_t length);

struct cell_reader {
    struct atoms *atoms;
    size_t positions[NO_COLUMN];     /* index in a row, plus one; 0 if the column is absent */
    const char *headings[NO_COLUMN]; /* as the file spells them */
    const struct row *row;
    const char *fault;
    size_t times, day_counts, day_fractions; /* counts for cells_count_days() */
};

/* Returns the cell's text, or NULL if it is empty. The row owns the text. */
const char *cell_view(const struct cell_reader *c, enum csv_column column);
/* Returns the cell's text as an atom, or NULL if it is empty. */
const char *cell_atom(const struct cell_reader *c, enum csv_column column);
/* Records an error about a cell, unless an earlier error is recorded. */
void cell_fail(struct cell_reader *c, enum csv_column column, const char *problem);

/* Returns a quantity in thousandths of its unit. `has_units` allows Kubernetes's suffixes, such as
 * Gi. */
millis cell_amount(struct cell_reader *c, enum csv_column column, bool has_units);
int64_t cell_integer(struct cell_reader *c, enum csv_column column, int64_t fallback, int64_t least,
                     int64_t most);
/* Returns whether the times read so far look like a spreadsheet's numeric dates, which are days
 * since 1900. */
static inline bool cells_count_days(const struct cell_reader *c)
{
    return c->day_fractions && c->day_counts == c->times;
}

/* These two return seconds, rounded to the nearest, except that a limit is rounded up. They return
 * -1 if the cell is empty or has one of Slurm's words for no value. A time with no zone is in
 * UTC. */
int64_t cell_time(struct cell_reader *c, enum csv_column column);
int64_t cell_duration(struct cell_reader *c, enum csv_column column);

#endif
