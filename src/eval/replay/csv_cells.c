/* Parses the numbers, times and durations in CSV cells, in the forms that spreadsheets and Slurm
 * write. */
#include "eval/replay/csv_cells.h"

#include "base/util/timestamp.h"
#include "eval/replay/trace.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define DIGITS "0123456789"

enum {
    DAY_COUNT_OF_2000 = 36526,
    DAY_COUNT_OF_2100 = 73051,
};

/* The headings of each column. The first is ours, and the others come from Alibaba's traces and
 * Slurm's sacct. */
static const char *const names[NO_COLUMN] = {
    [COLUMN_NAME] = "name sn jobid",
    [COLUMN_CPU] = "cpu cpus ncpus",
    [COLUMN_CPU_MILLI] = "cpu_milli",
    [COLUMN_MEMORY] = "memory",
    [COLUMN_MEMORY_MIB] = "memory_mib",
    [COLUMN_GPU] = "gpu gpus num_gpu",
    [COLUMN_MODEL] = "model gpu_spec",
    [COLUMN_COUNT] = "count",
    [COLUMN_RACK] = "rack",
    [COLUMN_BLOCK] = "block",
    [COLUMN_GPU_MILLI] = "gpu_milli",
    [COLUMN_SUBMIT] = "submit creation_time",
    [COLUMN_START] = "start scheduled_time",
    [COLUMN_END] = "end deletion_time",
    [COLUMN_RUN] = "run elapsed",
    [COLUMN_LIMIT] = "limit timelimit",
    [COLUMN_QUEUE] = "queue partition",
    [COLUMN_USER] = "user",
    [COLUMN_PRIORITY] = "priority",
    [COLUMN_REQUIRE] = "require",
    [COLUMN_PREFER] = "prefer",
};

enum csv_column column_named(const char *name, size_t length)
{
    char plain[32] = "";
    for (; length && strchr(" \t\"", *name); length--)
        name++;
    while (length && strchr(" \t\"", name[length - 1]))
        length--;
    for (size_t i = 0; i < length && length < sizeof plain; i++)
        plain[i] = (char)(strchr(" -", name[i]) ? '_' : tolower((unsigned char)name[i]));
    enum csv_column column = 0;
    while (column < NO_COLUMN && !(*plain && text_is_one_of(plain, names[column])))
        column++;
    return column;
}

const char *cell_view(const struct cell_reader *c, enum csv_column column)
{
    const char *text = c->positions[column] ? c->row->cells[c->positions[column] - 1] : "";
    return *text ? text : NULL;
}

const char *cell_atom(const struct cell_reader *c, enum csv_column column)
{
    return cell_view(c, column) ? atom_text(c->atoms, cell_view(c, column)) : NULL;
}

void cell_fail(struct cell_reader *c, enum csv_column column, const char *problem)
{
    const char *text = cell_view(c, column) ? cell_view(c, column) : "";
    if (!c->fault)
        c->fault = atom_format(c->atoms, "%s \"%.*s\" %s", c->headings[column],
                               (int)text_clip(text, 60), text, problem);
}

struct number_text {
    char text[64];
};

/* Returns the cell's text with a decimal comma replaced by a point. A mark before exactly three
 * digits could also group thousands, which is an error. The exception is a point in a file that is
 * not separated by semicolons. */
static struct number_text plain_number(struct cell_reader *c, enum csv_column column)
{
    struct number_text out = {""};
    const char *text = cell_view(c, column);
    if (strlen(text) < sizeof out.text)
        memcpy(out.text, text, strlen(text));
    char *first = out.text + (*out.text == '-'), *mark = first + strspn(first, DIGITS);
    bool may_group = *first != '0' && mark > first && mark - first <= 3 && *mark &&
                     strspn(mark + 1, DIGITS) == 3;
    if (may_group && (*mark == ',' || (*mark == '.' && c->row->separator == ';')))
        cell_fail(c, column,
                  "could be thousands or a fraction; write it with no separator of thousands, or "
                  "with other than three decimals");
    if (*mark == ',')
        *mark = '.';
    return out;
}

millis cell_amount(struct cell_reader *c, enum csv_column column, bool has_units)
{
    millis value = 0;
    if (!cell_view(c, column))
        return 0;
    struct number_text number = plain_number(c, column);
    stow_status status = quantity_parse(number.text, &value);
    if (status == STOW_EINVAL || (!has_units && number.text[strspn(number.text, DIGITS ".+-eE")]))
        cell_fail(c, column,
                  has_units ? "is not an amount like 2, 0.5, 500m or 16Gi" : "is not a number");
    else if (status != STOW_OK || value > (millis)1000 << (column == COLUMN_MEMORY ? 60 : 40))
        cell_fail(c, column, "is negative, or too large");
    return c->fault ? 0 : value;
}

/* Returns the cell's number, or NAN if it is not a number. */
static double real_of(struct cell_reader *c, enum csv_column column)
{
    struct number_text number = plain_number(c, column);
    char *end;
    double value = strtod(number.text, &end);
    return end > number.text && !*end && !number.text[strspn(number.text, DIGITS ".+-eE")] ? value
                                                                                           : NAN;
}

int64_t cell_integer(struct cell_reader *c, enum csv_column column, int64_t fallback, int64_t least,
                     int64_t most)
{
    double value = cell_view(c, column) ? real_of(c, column) : (double)fallback;
    if (value >= (double)least && value <= (double)most && value == floor(value))
        return (int64_t)value;
    cell_fail(c, column,
              atom_format(c->atoms, "is not a whole number from %lld to %lld", (long long)least,
                          (long long)most));
    return fallback;
}

static int64_t as_seconds(struct cell_reader *c, enum csv_column column, double seconds,
                          const char *forms)
{
    if (isnan(seconds))
        cell_fail(c, column, forms);
    else if (seconds < 0 || seconds > (double)LAST_TRACE_SECOND)
        cell_fail(c, column, "is negative, or too large to be in seconds");
    return c->fault ? 0 : llround(column == COLUMN_LIMIT ? ceil(seconds) : seconds);
}

int64_t cell_time(struct cell_reader *c, enum csv_column column)
{
    const char *text = cell_view(c, column);
    if (!text || text_is_one_of(text, "Unknown None"))
        return -1;
    double seconds = real_of(c, column);
    bool is_day_count = seconds >= DAY_COUNT_OF_2000 && seconds < DAY_COUNT_OF_2100;
    c->times++;
    c->day_counts += is_day_count;
    c->day_fractions += is_day_count && seconds != floor(seconds);
    static const char *const endings[] = {"", "Z", ":00Z"};
    for (size_t i = 0; isnan(seconds) && i < COUNT_OF(endings); i++) {
        char whole[64];
        int64_t time;
        (void)snprintf(whole, sizeof whole, "%.50s%s", text, endings[i]);
        seconds = time_parse(whole, &time) ? (double)time : NAN;
    }
    return as_seconds(c, column, seconds, "is not seconds, or a time like 2026-01-31 12:00:00");
}

/* Returns the seconds in "[days-]hours:minutes:seconds", or NAN if the text has another form. */
static double parse_clock_duration(const char *text)
{
    double seconds = 0;
    for (const char *marks = strchr(text, '-') ? "-::" : "::";; marks++) {
        size_t digits = strspn(text, DIGITS);
        if (!digits || text[digits] != *marks)
            return NAN;
        seconds += strtod(text, NULL);
        if (!*marks)
            return seconds;
        seconds *= *marks == '-' ? 24 : 60;
        text += digits + 1;
    }
}

int64_t cell_duration(struct cell_reader *c, enum csv_column column)
{
    const char *text = cell_view(c, column);
    if (!text || (column == COLUMN_LIMIT && text_is_one_of(text, "UNLIMITED Partition_Limit")))
        return -1;
    double seconds = real_of(c, column);
    if (isnan(seconds) && !duration_parse(text, &seconds))
        seconds = parse_clock_duration(text);
    return as_seconds(c, column, seconds, "is not seconds, or a duration like 1h30m or 01:30:00");
}
