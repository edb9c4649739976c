/* Draws the charts of a replay, and assembles the HTML page of its tables and charts. */
#include "base/output/chart.h"
#include "base/output/folder.h"
#include "base/output/html.h"
#include "base/output/markup.h"
#include "eval/replay/report.h"

#include <math.h>

enum {
    PAGE_COLUMNS = 160
};

struct chart_def {
    const char *file, *title, *x_label, *y_label;
    /* Appends the values of one run, and returns the distance between them on the x axis. */
    double (*plot)(const struct replay *replay, const struct replay_result *run,
                   struct number_list *out);
};

static double plot_sums(const struct replay_result *run, const struct number_list *sums,
                        struct number_list *out)
{
    EACH_IN (i, sums)
        must_push(out, fmax(replay_mean(run, sums, (long)i), 0));
    return 1;
}

static double plot_allocated(const struct replay *replay, const struct replay_result *run,
                             struct number_list *out)
{
    (void)replay;
    return plot_sums(run, &run->allocated, out);
}

static double plot_fragmented(const struct replay *replay, const struct replay_result *run,
                              struct number_list *out)
{
    (void)replay;
    return plot_sums(run, &run->fragmented, out);
}

static double plot_refused(const struct replay *replay, const struct replay_result *run,
                           struct number_list *out)
{
    for (long percent = 0; percent <= 100 && percent <= replay->fill; percent++)
        must_push(out, fmax((double)percent - replay_mean(run, &run->allocated, percent), 0));
    return 1;
}

static double plot_busy(const struct replay *replay, const struct replay_result *run,
                        struct number_list *out)
{
    (void)replay;
    for (size_t i = 0; !i || i < run->busy.count; i++)
        must_push(out, run->busy.count ? run->busy.at[i] : 0);
    return run->step / 3600;
}

static double plot_waits(const struct replay *replay, const struct replay_result *run,
                         struct number_list *out)
{
    (void)replay;
    for (size_t p = 0; p < PERCENTILES; p++)
        must_push(out, run->waits[p] / 60);
    return 1;
}

#define ASKED_FOR "GPUs asked for, % of the cluster"

static const struct chart_def fill_charts[] = {
    {"refused.svg", "Asked for, and not placed", ASKED_FOR, "% of the GPUs", plot_refused},
    {"allocated.svg", "Allocated", ASKED_FOR, "% of the GPUs", plot_allocated},
    {"fragmented.svg", "Free, but of no use to a typical task", ASKED_FOR, "% of the GPUs",
     plot_fragmented},
    {0},
};

static const struct chart_def timeline_charts[] = {
    {"waits.svg", "Waits", "Percentile of the jobs", "Minutes", plot_waits},
    {"allocated.svg", "Allocated", "Hours", NULL, plot_busy},
    {0},
};

static void draw(const struct replay *replay, const struct chart_def *def, struct text *svg)
{
    size_t count = replay->runs.count;
    struct number_list *values = must_array(count, struct number_list);
    struct series *series = must_array(count, struct series);
    for (size_t i = 0; i < count; i++) {
        double step = def->plot(replay, &replay->runs.at[i], &values[i]);
        series[i] = (struct series){replay_label(replay, &replay->runs.at[i]), values[i].at,
                                    values[i].count, .step = step};
    }
    const char *y_label = def->y_label       ? def->y_label
                          : replay->has_gpus ? "% of the GPUs"
                                             : "% of the CPU";
    chart_lines(svg, &(struct chart){def->title, def->x_label, y_label, series, count});
    for (size_t i = 0; i < count; i++)
        vec_free(&values[i]);
    free(values);
    free(series);
}

static void write_json(const void *replay, FILE *file)
{
    replay_write_json(replay, file);
}

stow_status replay_make_page(const struct replay *replay, const char *folder, struct text *page,
                             stow_error *err)
{
    stow_status status =
        folder ? folder_save_written(folder, "results.json", write_json, replay, err) : STOW_OK;
    markup_begin_report(page, "stowplan replay");
    struct document tables = {0};
    replay_print(replay, &(struct terminal){NULL, PAGE_COLUMNS, .markup = &tables}, true);
    html_add_document(page, &tables, SECTION_MAIN);
    document_free(&tables);
    for (const struct chart_def *d = replay->fill ? fill_charts : timeline_charts;
         d->file && status == STOW_OK; d++) {
        struct text svg = {0};
        draw(replay, d, &svg);
        text_append(page, svg.at, svg.count);
        status = folder ? folder_save(folder, d->file, &svg, err) : STOW_OK;
        vec_free(&svg);
    }
    text_add(page, "</html>\n");
    return folder && status == STOW_OK ? folder_save(folder, "report.html", page, err) : status;
}
