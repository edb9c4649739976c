/* Reads the Standard Workload Format (SWF). Each line is a job of 18 numbers, where -1 means
 * unknown.
 *
 * By default, all the processors form one pool, which becomes one node. If the user gives nodes,
 * each job becomes a gang with a task for each processor. */
#include "base/parse/csv_rows.h"
#include "eval/replay/trace.h"

#include <math.h>

enum field {
    JOB = 0,
    SUBMIT = 1,
    RUN = 3,
    ALLOCATED = 4,
    REQUESTED = 7,
    LIMIT = 8,
    USER = 11,
    QUEUE = 14,
    FIELD_COUNT = 18
};

struct swf_reader {
    struct trace *trace;
    bool is_pool;
    double processors;
    size_t cancelled;
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static bool ends_line(const char *text)
{
    return !*text || *text == '\r' || *text == '\n';
}

/* Reads the numbers of a line, and returns their count. It leaves `*text` at the first thing that
 * it could not read. */
static size_t read_numbers(const char **text, double out[FIELD_COUNT])
{
    size_t count = 0;
    for (char *end; count < FIELD_COUNT && !ends_line(*text = skip_blanks(*text));
         count++, *text = end) {
        size_t length = strspn(*text, "0123456789+-.eE");
        out[count] = length ? strtod(*text, &end) : NAN;
        if (!length || end != *text + length || !(ends_line(end) || skip_blanks(end) > end) ||
            !isfinite(out[count]))
            break;
    }
    return count;
}

bool swf_is_format_of(const char *text)
{
    double numbers[FIELD_COUNT];
    bool has_pool = false;
    for (; *text && (ends_line(skip_blanks(text)) || *skip_blanks(text) == ';');
         text = csv_next_line(text))
        has_pool |=
            text_begins(skip_blanks(skip_blanks(text) + (*skip_blanks(text) == ';')), "MaxProcs:");
    return has_pool || read_numbers(&text, numbers) > ALLOCATED;
}

static const char *name_of(struct atoms *atoms, double number)
{
    return number < 0 ? NULL : atom_format(atoms, "%.0f", number);
}

/* Adds the job on one line. Returns an error message, or NULL. */
static const char *take_job(struct swf_reader *r, const char *text)
{
    struct atoms *atoms = r->trace->kube->atoms;
    double fields[FIELD_COUNT];
    size_t count = read_numbers(&text, fields), rest = strcspn(text = skip_blanks(text), " \t\r\n");
    if (rest && count < FIELD_COUNT)
        return atom_format(atoms, "field %zu, \"%.*s\", is not a number", count + 1,
                           (int)text_clip(text, rest < 40 ? rest : 40), text);
    if (rest || count < FIELD_COUNT)
        return atom_format(atoms, "it has %s than %d fields", rest ? "more" : "fewer", FIELD_COUNT);
    double processors = ceil(fields[REQUESTED] > 0 ? fields[REQUESTED] : fields[ALLOCATED]);
    if (fields[SUBMIT] < 0 ||
        fmax(fields[SUBMIT], fmax(fields[RUN], fields[LIMIT])) > (double)LAST_TRACE_SECOND)
        return "a time is negative, or too large to be in seconds";
    if (processors > (r->is_pool ? INT32_MAX : MAX_JOB_TASKS))
        return "it asks for too many processors";
    if (fields[RUN] < 0 || processors <= 0) {
        r->cancelled++;
        return NULL;
    }
    struct trace_amounts each = {(millis)(r->is_pool ? (int64_t)processors : 1) * 1000};
    return trace_add_job(
        r->trace,
        (struct trace_job){
            atom_format(atoms, "%.0f", fields[JOB]), name_of(atoms, fields[USER]),
            name_of(atoms, fields[QUEUE]),
            trace_spec(r->trace, each, fields[LIMIT] > 0 ? (int64_t)ceil(fields[LIMIT]) : 0, 0),
            .submit = llround(fields[SUBMIT]) + 1, llround(fields[RUN]),
            r->is_pool ? 1 : (uint32_t)processors});
}

static void take_comment(struct swf_reader *r, const char *text)
{
    bool is_procs = text_begins(text, "MaxProcs:");
    if (is_procs || (text_begins(text, "MaxNodes:") && r->processors < 1))
        r->processors = strtod(strchr(text, ':') + 1, NULL);
}

stow_status read_swf(struct trace *trace, const char *file, const char *text, stow_error *err)
{
    struct kube *kube = trace->kube;
    struct swf_reader r = {trace, !trace->nodes.count};
    trace->has_times = true;
    for (size_t line = 1; *text; line++, text = csv_next_line(text)) {
        const char *first = skip_blanks(text);
        if (*first == ';')
            take_comment(&r, skip_blanks(first + 1));
        else if (!ends_line(first))
            TRY(trace_check_row(trace, file, line, take_job(&r, first), err));
    }
    if (r.cancelled)
        ASSUME(kube, "jobs whose run time or processors are not known are left out: %zu",
               r.cancelled);
    if (r.is_pool && !(r.processors >= 1 && r.processors <= INT32_MAX))
        return error_set(
            err, STOW_EINVAL,
            "%s: no line like \"; MaxProcs: 128\" gives its processors; add one, or give --nodes",
            file);
    if (r.is_pool)
        trace_add_nodes(trace, atom_text(kube->atoms, "pool"), 1,
                        (struct trace_amounts){(millis)(int64_t)r.processors * 1000});
    return STOW_OK;
}
