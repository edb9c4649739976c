/* Reads jobs or nodes from CSV, such as a user's own table or Alibaba's traces. Columns are found
 * by their headings. */
#include "eval/replay/csv_cells.h"
#include "eval/replay/trace.h"
#include "sched/plugins/devices.h"

#include <strings.h>

struct table_reader {
    struct trace *trace;
    const char *file;
    bool is_node_file;
    size_t width; /* the number of columns up to the last heading; 0 until the headings are read */
    struct cell_reader cells;
    stow_error *err;
};

static enum csv_column column_for(const struct table_reader *r, const char *name, size_t length)
{
    enum csv_column column = column_named(name, length);
    bool is_for_nodes = column == COLUMN_RACK || column == COLUMN_BLOCK;
    return (r->is_node_file ? column >= COLUMN_GPU_MILLI : is_for_nodes) ? NO_COLUMN : column;
}

static bool is_heading(void *reader, const char *cell, size_t length)
{
    return column_for(reader, cell, length) != NO_COLUMN;
}

static bool has(const struct table_reader *r, enum csv_column column)
{
    return r->cells.positions[column];
}

static const char *check_columns(const struct table_reader *r)
{
    if ((has(r, COLUMN_CPU) && has(r, COLUMN_CPU_MILLI)) ||
        (has(r, COLUMN_MEMORY) && has(r, COLUMN_MEMORY_MIB)))
        return "two columns give the CPU, or the memory";
    if (!has(r, COLUMN_CPU) && !has(r, COLUMN_CPU_MILLI) && !has(r, COLUMN_GPU))
        return "there is no column cpu, cpu_milli or gpu";
    if (has(r, COLUMN_GPU_MILLI) && !has(r, COLUMN_GPU))
        return "gpu_milli needs a column num_gpu; or give fractions under gpu";
    if (has(r, COLUMN_SUBMIT) != (has(r, COLUMN_RUN) || has(r, COLUMN_END)))
        return has(r, COLUMN_SUBMIT) ? "submit needs a column run or end"
                                     : "there is no column submit";
    return NULL;
}

static stow_status take_heading(struct table_reader *r, const struct row *row)
{
    struct cell_reader *c = &r->cells;
    struct text unread = {0};
    const char *fault = NULL;
    for (size_t i = 0; i < row->count; i++) {
        const char *name = row->cells[i];
        enum csv_column column = column_for(r, name, strlen(name));
        r->width = *name ? i + 1 : r->width;
        if (column == NO_COLUMN && *name && !text_is_one_of(name, "qos pod_phase")) {
            text_separate(&unread, ", ");
            text_add(&unread, "%.*s", (int)text_clip(name, 40), name);
        } else if (column != NO_COLUMN) {
            fault = has(r, column) ? atom_format(c->atoms, "the columns %s and %s are the same",
                                                 c->headings[column], name)
                                   : fault;
            c->positions[column] = i + 1;
            c->headings[column] = atom_text(c->atoms, name);
        }
    }
    const char *others = text_finish(&unread, c->atoms);
    if (*others)
        ASSUME(r->trace->kube, "%s: these columns are not read: %.200s", r->file, others);
    r->trace->has_times |= has(r, COLUMN_SUBMIT);
    r->trace->racks.are_asked_for |= has(r, COLUMN_REQUIRE) || has(r, COLUMN_PREFER);
    fault = fault ? fault : check_columns(r);
    return fault ? error_set(r->err, STOW_EINVAL, "%s:%zu: %s%s%.100s", r->file, row->line, fault,
                             *others ? "; these columns are not known: " : "", others)
                 : STOW_OK;
}

static LIST(char) read_models(const struct cell_reader *c)
{
    size_t begin = list_begin(c->atoms);
    for (const char *at = cell_view(c, COLUMN_MODEL); at && *(at += strspn(at, "| "));) {
        size_t length = strcspn(at, "|"), kept = length;
        while (at[kept - 1] == ' ')
            kept--;
        list_add_once(c->atoms, begin, atom_format(c->atoms, "%.*s", (int)kept, at));
        at += length;
    }
    return list_end_sorted(c->atoms, begin, text_order);
}

static struct trace_amounts read_amounts(struct table_reader *r)
{
    struct cell_reader *c = &r->cells;
    struct trace_amounts out = {.models = read_models(c)};
    out.cpu = cell_amount(c, COLUMN_CPU, true);
    out.cpu += (cell_amount(c, COLUMN_CPU_MILLI, false) + 999) / 1000;
    out.memory = cell_amount(c, COLUMN_MEMORY, true);
    out.memory += cell_amount(c, COLUMN_MEMORY_MIB, false) << 20;
    out.gpu = cell_amount(c, COLUMN_GPU, true);
    int64_t share = cell_integer(c, COLUMN_GPU_MILLI, DEVICE_MILLI, 0, DEVICE_MILLI);
    if (out.gpu % DEVICE_MILLI && (r->is_node_file || out.gpu > DEVICE_MILLI))
        cell_fail(c, COLUMN_GPU,
                  r->is_node_file ? "is not a whole number"
                                  : "is neither a fraction of one GPU nor a whole number");
    if (out.gpu == DEVICE_MILLI && !share)
        cell_fail(c, COLUMN_GPU_MILLI, "is zero, but the job asks for a GPU");
    out.gpu = out.gpu == DEVICE_MILLI ? share : out.gpu;
    if (!out.cpu && !out.memory && !out.gpu && !c->fault)
        c->fault = "it has no CPU, memory or GPU";
    return out;
}

static void take_nodes(struct table_reader *r)
{
    struct cell_reader *c = &r->cells;
    struct trace_amounts amounts = read_amounts(r);
    int64_t count = cell_integer(c, COLUMN_COUNT, 1, 0, MAX_TRACE_NODES);
    const char *name = cell_atom(c, COLUMN_NAME);
    name = name ? name : atom_format(c->atoms, "node%zu", r->trace->nodes.count);
    if (strcasecmp(name, "total") == 0 || strcasecmp(name, "grand total") == 0 ||
        strcasecmp(name, "sum") == 0)
        cell_fail(c, COLUMN_NAME,
                  "looks like a sum of the other rows; remove it, or rename the node");
    if (list_count(amounts.models) > 1)
        cell_fail(c, COLUMN_MODEL, "is more than one model");
    amounts.rack = cell_atom(c, COLUMN_RACK);
    amounts.block = cell_atom(c, COLUMN_BLOCK);
    if (!c->fault)
        c->fault = trace_add_nodes(r->trace, name, (size_t)count, amounts);
}

/* Reads when a job arrives and how long it runs. A job with neither a run time nor an end runs
 * forever. A job with an end but no start was cancelled. */
static void read_times(struct cell_reader *c, struct trace_job *job)
{
    int64_t submit = cell_time(c, COLUMN_SUBMIT), run = cell_duration(c, COLUMN_RUN);
    int64_t start = run < 0 ? cell_time(c, COLUMN_START) : -1,
            end = run < 0 ? cell_time(c, COLUMN_END) : -1;
    job->never_ran = c->positions[COLUMN_START] && start < 0 && end >= 0;
    start = start < 0 ? submit : start;
    if (submit < 0)
        cell_fail(c, COLUMN_SUBMIT, "is empty");
    if (end >= 0 && end < start)
        cell_fail(c, COLUMN_END, "is before the job's start");
    job->submit = submit + 1;
    job->run_seconds = run >= 0 ? run : end >= 0 ? end - start : NEVER;
}

static enum rack_level read_level(struct cell_reader *c, enum csv_column column)
{
    const char *name = cell_view(c, column);
    if (name && strcasecmp(name, RACK_LABEL) != 0 && strcasecmp(name, BLOCK_LABEL) != 0)
        cell_fail(c, column, "is neither rack nor block");
    return !name ? NO_LEVEL : strcasecmp(name, RACK_LABEL) == 0 ? LEVEL_RACK : LEVEL_BLOCK;
}

static void take_job(struct table_reader *r)
{
    struct cell_reader *c = &r->cells;
    struct trace_job job = {cell_atom(c, COLUMN_NAME), cell_atom(c, COLUMN_USER),
                            cell_atom(c, COLUMN_QUEUE), .submit = 1, .run_seconds = NEVER};
    struct trace_amounts amounts = read_amounts(r);
    if (has(r, COLUMN_SUBMIT))
        read_times(c, &job);
    job.count = (uint32_t)cell_integer(c, COLUMN_COUNT, 1, 1, MAX_JOB_TASKS);
    int64_t limit = cell_duration(c, COLUMN_LIMIT);
    int64_t priority = cell_integer(c, COLUMN_PRIORITY, 0, INT32_MIN, INT32_MAX);
    job.required = read_level(c, COLUMN_REQUIRE);
    job.preferred = read_level(c, COLUMN_PREFER);
    if (c->fault)
        return;
    job.name = job.name ? job.name : atom_format(c->atoms, "line %zu", c->row->line);
    job.spec = trace_spec(r->trace, amounts, limit > 0 ? limit : 0, priority);
    c->fault = trace_add_job(r->trace, job);
}

static stow_status take_row(void *reader, const struct row *row)
{
    struct table_reader *r = reader;
    if (!r->width)
        return take_heading(r, row);
    size_t count = row->count;
    while (count > r->width && !*row->cells[count - 1])
        count--;
    r->cells.row = row;
    r->cells.fault = NULL;
    if (count != r->width)
        r->cells.fault = atom_format(r->cells.atoms, "it has %zu cell%s, and the heading has %zu",
                                     count, plural(count), r->width);
    else
        (r->is_node_file ? take_nodes : take_job)(r);
    return trace_check_row(r->trace, r->file, row->line, r->cells.fault, r->err);
}

stow_status read_table(struct trace *trace, const char *file, const char *text, bool is_node_file,
                       stow_error *err)
{
    struct table_reader r = {trace, file, is_node_file, .cells = {trace->kube->atoms}, .err = err};
    stow_status status =
        csv_read_rows(file, text, &(struct csv_sink){is_heading, take_row, &r, err});
    if (status == STOW_OK && cells_count_days(&r.cells))
        return error_set(err, STOW_EINVAL,
                         "%s: its times look like a spreadsheet's days since 1900; save them like "
                         "2026-01-31 12:00:00, or as whole seconds",
                         file);
    if (status != STOW_ENOENT)
        return status;
    return error_set(err, STOW_EINVAL,
                     "%s: it holds neither Kubernetes objects%s nor CSV with a heading like \"%s\"",
                     file, is_node_file ? "" : ", Standard Workload Format",
                     is_node_file ? "name,cpu,memory,gpu" : "name,submit,run,cpu");
}
