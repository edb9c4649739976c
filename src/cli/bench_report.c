#include "cli/bench_report.h"

#include "report/json.h"
#include "report/table.h"

#include <ctype.h>

enum {
    MAX_CYCLE_ROWS = 50, /* more are folded, unless the output is wide */
    FOLDED_ROWS = 10,
};

static void write_step(json_writer *json, const struct suite *suite, const struct bench_step *step)
{
    json_open_map(json, NULL);
    json_text(json, "name", step->name);
    json_integer(json, "operations", (int64_t)step->operations);
    json_real(json, "seconds", step->seconds);
    if (step->twin_seconds)
        json_real(json, "twin_seconds", step->twin_seconds);
    if (step->published_seconds)
        json_real(json, "published_seconds", step->published_seconds);
    for (size_t i = 0; i < STEP_COUNTS && suite->count_names[i]; i++)
        json_integer(json, suite->count_names[i], (int64_t)step->counts[i]);
    json_close_map(json);
}

static void write_json(const struct options *options, const struct bench_results *results)
{
    json_writer *json = json_begin(stdout);
    json_text(json, "vector_path", options->kernels->name);
    json_open_list(json, "cases");
    for (const struct bench_result *r = results->at; r < results->at + results->count; r++) {
        json_open_map(json, NULL);
        json_text(json, "name", r->of.name);
        json_bool(json, "ok", !r->fault);
        json_real(json, "seconds", r->median);
        json_integer(json, "nodes", r->of.nodes);
        if (r->fault)
            json_text(json, "fault", r->fault);
        if (r->steps.count) {
            json_open_list(json, "steps");
            EACH_IN (i, &r->steps)
                write_step(json, r->of.suite, &r->steps.at[i]);
            json_close_list(json);
        } else {
            json_integer(json, "tasks", r->of.tasks);
            json_real(json, "seconds_per_task", r->median / r->of.tasks);
        }
        json_close_map(json);
    }
    json_close_list(json);
    json_end(json);
}

static void print_cases(const struct bench_results *results, const struct terminal *terminal,
                        bool fit)
{
    struct text_table table = table_with("CASE\tMEDIAN\tRANGE\tPER TASK\tRESULT");
    for (const struct bench_result *r = results->at; r < results->at + results->count; r++) {
        table_cell(&table, PLAIN, "%s", r->of.name);
        table_cell(&table, PLAIN, "%.2f ms", r->median * 1e3);
        table_cell(&table, FAINT, "%.2f-%.2f", r->fastest * 1e3, r->slowest * 1e3);
        table_cell(&table, PLAIN, "%.2f us", r->median * 1e6 / r->of.tasks);
        table_cell(&table, r->fault ? BAD : GOOD, "%s", r->fault ? r->fault : "ok");
    }
    table_finish(&table, terminal, fit);
}

/* With how many times ours it is, unless `ours` is 0. */
static void add_time(struct text_table *table, enum tone tone, double seconds, double ours)
{
    const char *unit = seconds >= 1 ? "s" : seconds >= 1e-3 ? "ms" : "us";
    double value = seconds >= 1 ? seconds : seconds >= 1e-3 ? seconds * 1e3 : seconds * 1e6;
    int decimals = value >= 100 ? 0 : value >= 10 ? 1 : 2;
    if (!seconds)
        table_cell(table, tone, "-");
    else if (!ours)
        table_cell(table, tone, "%.*f %s", decimals, value, unit);
    else
        table_cell(table, tone, "%.*f %s (%.*fx)", decimals, value, unit, seconds < 10 * ours,
                   seconds / ours);
}

/* Several steps show their mean time and summed counts; the twin is set against its own step. */
static void add_row(struct text_table *table, const struct suite *suite,
                    const struct bench_step *steps, size_t count)
{
    struct bench_step sum = *steps;
    const struct bench_step *sampled = steps;
    for (const struct bench_step *step = steps + 1; step < steps + count; step++) {
        sum.seconds += step->seconds;
        for (size_t i = 0; i < STEP_COUNTS; i++)
            sum.counts[i] += step->counts[i];
        sampled = step->twin_seconds ? step : sampled;
    }
    sum.seconds /= (double)count;
    add_time(table, PLAIN, sum.seconds, 0);
    for (size_t i = 0; i < STEP_COUNTS && suite->count_names[i]; i++)
        table_cell(table, PLAIN, "%zu", sum.counts[i]);
    add_time(table, FAINT, sampled->twin_seconds, sampled->seconds);
    add_time(table, FAINT, sum.published_seconds, sum.seconds);
}

static struct text_table table_of_steps(const struct suite *suite)
{
    struct text headings = {0};
    text_add(&headings, "STEP\tTIME");
    for (size_t i = 0; i < STEP_COUNTS && suite->count_names[i]; i++)
        text_add(&headings, "\t%s", suite->count_names[i]);
    EACH_IN (i, &headings)
        headings.at[i] = (char)toupper(headings.at[i]);
    text_add(&headings, "\tTWIN\tPUBLISHED");
    struct text_table table = table_with(headings.at);
    vec_free(&headings);
    return table;
}

static void print_steps(const struct bench_result *r, const struct terminal *terminal, bool fit)
{
    const struct bench_step *step = r->steps.at, *end = step + r->steps.count;
    struct text_table table = table_of_steps(r->of.suite);
    for (; step < end && !text_is(step->name, "cycle"); step++) {
        if (step->operations > 1)
            table_cell(&table, PLAIN, "%s, each of %zu", step->name, step->operations);
        else
            table_cell(&table, PLAIN, "%s", step->name);
        add_row(&table, r->of.suite, step, 1);
    }
    size_t cycles = (size_t)(end - step),
           span = fit && cycles > MAX_CYCLE_ROWS ? (cycles - 1) / FOLDED_ROWS + 1 : 1;
    for (size_t first = 0, count; first < cycles; first += count) {
        for (count = 1; count < span && first + count < cycles &&
                        !step[first + count].counts[0] == !step[first].counts[0];)
            count++;
        if (count > 1)
            table_cell(&table, PLAIN, "cycles %zu-%zu", first + 1, first + count);
        else
            table_cell(&table, PLAIN, "cycle %zu", first + 1);
        add_row(&table, r->of.suite, step + first, count);
    }
    terminal_say(terminal, r->fault ? BAD : BOLD, 0, "%s%s%s: %s", r->of.name,
                 r->of.parameters ? ", " : "", r->of.parameters ? r->of.parameters : "",
                 r->fault ? r->fault : "ok");
    table_finish(&table, terminal, fit);
    terminal_blank_line(terminal);
}

void bench_report(const struct options *options, const struct bench_results *results)
{
    if (options->output == OUTPUT_JSON) {
        write_json(options, results);
        return;
    }
    struct terminal terminal = terminal_open(stdout);
    bool has_steps = results->at->steps.count, fit = options->output == OUTPUT_TABLE;
    if (!has_steps)
        print_cases(results, &terminal, fit);
    for (size_t i = 0; has_steps && i < results->count; i++)
        print_steps(&results->at[i], &terminal, fit);
    terminal_say(&terminal, FAINT, 0, "%ld run%s of each, from cold, on the %s path.%s",
                 options->repeats, plural((size_t)options->repeats), options->kernels->name,
                 has_steps
                     ? " The twin is our naive one, on a sample, in this run. Published times are "
                       "from other machines, and include storage and actor overhead."
                     : "");
}
