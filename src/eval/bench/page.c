/* Draws the charts of benchmark results, and assembles the HTML report. */
#include "eval/bench/page.h"

#include "base/output/chart.h"
#include "base/output/folder.h"
#include "base/output/markup.h"
#include "eval/bench/tables.h"

enum {
    MAX_PEERS = 4,
    LEAST_CYCLES_TO_DRAW = 5,
};

static void add_table(struct text *page, struct text_table table)
{
    text_add(page, "<table>\n");
    EACH_IN (i, &table.cells) {
        text_add(page, "%s", i % table.column_count ? "" : "<tr>");
        markup_element(page,
                       i < table.column_count          ? "th"
                       : table.cells.at[i].tone == BAD ? "td class='bad'"
                                                       : "td",
                       table.cells.at[i].text);
    }
    text_add(page, "</table>\n");
    table_free(&table);
}

static double *column(struct arena *arena, size_t count)
{
    return must(arena_array(arena, count + 1, sizeof(double)));
}

/* Draws each case's time beside those of its peer and its baseline. If every case places tasks, the
 * chart shows the time for one task. */
static void draw_cases(struct text *svg, const struct bench_results *results)
{
    struct arena arena = {0};
    size_t count = results->count, shown = 1;
    bool by_task = true;
    EACH_IN (i, results)
        by_task &=
            bench_result_is_single_line(&results->at[i]) && results->at[i].steps.at->operations;
    const char **rows = must(arena_array(&arena, count + 1, sizeof *rows));
    double *lows = column(&arena, count), *highs = column(&arena, count),
           *before = column(&arena, count), *values[MAX_PEERS + 1] = {column(&arena, count)};
    struct series series[MAX_PEERS + 2] = {
        {text_is(results->suite, "live") ? "This run" : "stowplan", values[0], count, lows, highs}};
    EACH_IN (i, results) {
        const struct bench_result *r = &results->at[i];
        double tasks = by_task ? (double)r->steps.at->operations : 1;
        rows[i] = r->name;
        values[0][i] = r->median / tasks;
        lows[i] = r->fastest / tasks;
        highs[i] = r->slowest / tasks;
        before[i] = r->baseline ? r->baseline->median / tasks : 0;
        size_t peer = 1;
        while (peer < shown && !text_is(r->peer, series[peer].name))
            peer++;
        if (!r->peer || peer > MAX_PEERS)
            continue;
        if (peer == shown)
            series[shown++] = (struct series){r->peer, values[peer] = column(&arena, count), count};
        values[peer][i] = r->peer_seconds / tasks;
    }
    if (results->baseline)
        series[shown++] = (struct series){"Before", before, count};
    chart_dots(svg, &(struct chart){by_task ? "Time to place a task" : "Time of each case",
                                    "Median and range, on a logarithmic scale", NULL, series, shown,
                                    .rows = rows});
    arena_free(&arena);
}

static void draw_cycles(struct text *svg, const struct bench_result *result)
{
    VEC(double) times = {0};
    EACH_IN (i, &result->steps)
        if (text_is(result->steps.at[i].name, "cycle"))
            must_push(&times, result->steps.at[i].seconds * 1e3);
    if (times.count >= LEAST_CYCLES_TO_DRAW)
        chart_lines(svg,
                    &(struct chart){result->name, "Cycle", "Milliseconds",
                                    &(struct series){"stowplan", times.at, times.count}, 1, 1});
    vec_free(&times);
}

static stow_status add_case(struct text *page, const struct bench_results *results, size_t index,
                            const char *folder, stow_error *err)
{
    const struct bench_result *result = &results->at[index];
    struct text title = {0}, svg = {0};
    char name[40];
    describe_case(&title, result);
    markup_element(page, "h2", text_view(&title));
    add_table(page, table_of_steps(result, true));
    draw_cycles(&svg, result);
    text_add(page, "%s", text_view(&svg));
    (void)snprintf(name, sizeof name, "cycles-case%zu.svg", index);
    stow_status status = svg.count ? folder_save(folder, name, &svg, err) : STOW_OK;
    vec_free(&title);
    vec_free(&svg);
    return status;
}

static void write_json(const void *results, FILE *file)
{
    results_write(results, file);
}

stow_status results_save(const struct bench_results *results, const char *more, const char *folder,
                         stow_error *err)
{
    TRY(folder_save_written(folder, "results.json", write_json, results, err));
    struct text page = {0}, title = {0}, method = {0}, svg = {0};
    text_add(&title, "stowplan bench %s", results->suite);
    describe_method(&method, results);
    draw_cases(&svg, results);
    markup_begin_report(&page, title.at);
    markup_element(&page, "p", method.at);
    text_add(&page, "%s", svg.at);
    add_table(&page, table_of_cases(results));
    stow_status status = folder_save(folder, "cases.svg", &svg, err);
    for (size_t i = 0; status == STOW_OK && i < results->count; i++)
        if (bench_result_has_steps(&results->at[i]))
            status = add_case(&page, results, i, folder, err);
    text_add(&page, "%s</html>\n", more);
    if (status == STOW_OK)
        status = folder_save(folder, "report.html", &page, err);
    vec_free(&page);
    vec_free(&title);
    vec_free(&method);
    vec_free(&svg);
    return status;
}
