/* Builds the tables of results. A column appears only if some row has a figure for it. */
#include "eval/bench/tables.h"

#include "base/output/duration.h"
#include "eval/bench/compare.h"

#include <ctype.h>

#define RATE_HEADINGS "\tA SECOND\tP50\tP99"

enum {
    MAX_CYCLE_ROWS = 50,
    FOLDED_ROWS = 10,
};

/* The optional columns that a table needs. */
struct columns {
    bool per_task, peak, peer, latency, reference, published;
};

static struct columns columns_of(const struct bench_result *results, size_t count)
{
    struct columns has = {0};
    EACH_OF (const struct bench_result, r, results, count) {
        has.per_task |= bench_result_is_single_line(r);
        has.peak |= r->peak_bytes > 0;
        has.peer |= r->peer != NULL;
        EACH_IN (i, &r->steps) {
            has.latency |= r->steps.at[i].p99_seconds > 0;
            has.reference |= r->steps.at[i].reference_seconds > 0;
            has.published |= r->steps.at[i].published_seconds > 0;
        }
    }
    return has;
}

/* Adds a cell with a time. Unless `ours` is 0, the cell also shows the ratio of that time to
 * `ours`. */
static void add_time(struct text_table *table, enum tone tone, double seconds, double ours)
{
    if (seconds == 0)
        table_cell(table, tone, "-");
    else if (ours == 0)
        table_cell(table, tone, "%s", duration_format(seconds).text);
    else
        table_cell(table, tone, "%s (%.*fx)", duration_format(seconds).text, seconds < 10 * ours,
                   seconds / ours);
}

static void add_rate_and_latency(struct text_table *table, const struct bench_step *step)
{
    table_cell(table, PLAIN, "%.0f", step->seconds > 0 ? 1 / step->seconds : 0);
    add_time(table, PLAIN, step->p50_seconds, 0);
    add_time(table, PLAIN, step->p99_seconds, 0);
}

static void add_change(struct text_table *table, const struct bench_result *r)
{
    const char *change = bench_result_change(r);
    add_time(table, FAINT, change ? r->baseline->median : 0, 0);
    if (!change || text_is(change, "unlike"))
        table_cell(table, FAINT, "%s", change ? change : "-");
    else
        table_cell(table,
                   text_is(change, "slower")   ? BAD
                   : text_is(change, "faster") ? GOOD
                                               : FAINT,
                   "%s (%+.0f%%)", change, 100 * (r->median / r->baseline->median - 1));
}

struct text_table table_of_cases(const struct bench_results *results)
{
    struct columns has = columns_of(results->at, results->count);
    struct text headings = {0};
    text_add(&headings, "CASE\tMEDIAN\tRANGE%s%s%s%s\tRESULT",
             !has.per_task ? ""
             : has.latency ? RATE_HEADINGS
                           : "\tPER TASK",
             has.peak ? "\tPEAK" : "", has.peer ? "\tPEER" : "",
             results->baseline ? "\tBEFORE\tCHANGE" : "");
    struct text_table table = table_with(headings.at);
    vec_free(&headings);
    EACH_OF (const struct bench_result, r, results->at, results->count) {
        table_cell(&table, PLAIN, "%s", r->name);
        add_time(&table, PLAIN, r->median, 0);
        if (r->repeats > 1 && r->median > 0)
            table_cell(&table, FAINT, "-%.0f%% +%.0f%%", 100 - 100 * r->fastest / r->median,
                       100 * r->slowest / r->median - 100);
        else
            table_cell(&table, FAINT, "%s", r->repeats ? "one run" : "-");
        const struct bench_step *only =
            bench_result_is_single_line(r) ? r->steps.at : &(struct bench_step){0};
        if (has.per_task && has.latency)
            add_rate_and_latency(&table, only);
        else if (has.per_task)
            add_time(&table, PLAIN, only->seconds, 0);
        if (has.peak)
            table_cell(&table, PLAIN, "%.0f MB", (double)r->peak_bytes / 1e6);
        if (has.peer)
            add_time(&table, PLAIN, r->peer_seconds, r->median);
        if (results->baseline)
            add_change(&table, r);
        table_cell(&table, r->failure ? BAD : GOOD, "%s", r->failure ? r->failure : "ok");
    }
    return table;
}

/* Adds a row for `count` steps, with their mean time and summed counts. The reference time is
 * compared with the one step in which it was measured. */
static void add_row(struct text_table *table, const struct bench_result *r, struct columns has,
                    const struct bench_step *steps, size_t count)
{
    struct bench_step sum = *steps;
    const struct bench_step *sampled = steps;
    for (const struct bench_step *step = steps + 1; step < steps + count; step++) {
        sum.seconds += step->seconds;
        for (size_t i = 0; i < STEP_COUNTS; i++)
            sum.counts[i] += step->counts[i];
        sampled = step->reference_seconds > 0 ? step : sampled;
    }
    sum.seconds /= (double)count;
    add_time(table, PLAIN, sum.seconds, 0);
    if (has.latency)
        add_rate_and_latency(table, &sum);
    for (size_t i = 0; i < STEP_COUNTS && r->count_names[i]; i++)
        table_cell(table, PLAIN, "%zu", sum.counts[i]);
    if (has.reference)
        add_time(table, FAINT, sampled->reference_seconds, sampled->seconds);
    if (has.published)
        add_time(table, FAINT, sum.published_seconds, sum.seconds);
}

static struct text_table begin_steps(const struct bench_result *r, struct columns has)
{
    struct text headings = {0};
    text_add(&headings, "STEP\tTIME%s", has.latency ? RATE_HEADINGS : "");
    for (size_t i = 0; i < STEP_COUNTS && r->count_names[i]; i++) {
        text_add(&headings, "\t");
        for (const char *at = r->count_names[i]; *at; at++)
            text_add(&headings, "%c",
                     *at == '_' || *at == '\t' ? ' ' : toupper((unsigned char)*at));
    }
    text_add(&headings, "%s%s", has.reference ? "\tREFERENCE" : "",
             has.published ? "\tPUBLISHED" : "");
    struct text_table table = table_with(headings.at);
    vec_free(&headings);
    return table;
}

struct text_table table_of_steps(const struct bench_result *result, bool merges_cycles)
{
    struct columns has = columns_of(result, 1);
    struct text_table table = begin_steps(result, has);
    size_t others = 0;
    for (; others < result->steps.count && !text_is(result->steps.at[others].name, "cycle");
         others++) {
        const struct bench_step *step = &result->steps.at[others];
        if (step->operations > 1)
            table_cell(&table, PLAIN, "%s, each of %zu", step->name, step->operations);
        else
            table_cell(&table, PLAIN, "%s", step->name);
        add_row(&table, result, has, step, 1);
    }
    size_t cycles = result->steps.count - others,
           span = merges_cycles && cycles > MAX_CYCLE_ROWS ? (cycles - 1) / FOLDED_ROWS + 1 : 1;
    for (size_t first = 0, count; first < cycles; first += count) {
        const struct bench_step *step = result->steps.at + others + first;
        for (count = 1;
             count < span && first + count < cycles && !step[count].counts[0] == !step->counts[0];)
            count++;
        if (count > 1)
            table_cell(&table, PLAIN, "cycles %zu-%zu", first + 1, first + count);
        else
            table_cell(&table, PLAIN, "cycle %zu", first + 1);
        add_row(&table, result, has, step, count);
    }
    return table;
}

void describe_case(struct text *out, const struct bench_result *result)
{
    text_add(out, "%s%s%s", result->name, result->parameters ? ", " : "",
             result->parameters ? result->parameters : "");
}

static void describe_machine(struct text *out, const struct machine *m)
{
    text_add(out, "%s with %d cores, by stowplan %s (%s, %s).", m->processor, (int)m->cores,
             m->version, m->compiler, m->vector_path);
}

void describe_method(struct text *out, const struct bench_results *results)
{
    struct columns has = columns_of(results->at, results->count);
    text_add(out, "Measured on ");
    describe_machine(out, &results->machine);
    if (results->baseline) {
        text_add(out, " Before: on ");
        describe_machine(out, &results->baseline->machine);
    }
    if (has.reference)
        text_add(out,
                 " The reference is our simple implementation, timed on a sample in the same run.");
    if (has.published)
        text_add(
            out,
            " Published times are from other machines, and include storage and actor overhead.");
}
