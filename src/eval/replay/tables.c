/* Prints the results of a replay as tables. */
#include "base/output/duration.h"
#include "base/output/table.h"
#include "eval/replay/report.h"

enum {
    QUEUES_SHOWN = 12 /* without -o wide */
};

const char *replay_label(const struct replay *replay, const struct replay_result *run)
{
    return policy_label(replay->trace.kube->atoms, run->policy);
}

long replay_next_percent(const struct replay *replay, long percent)
{
    long next = percent < 90 ? 90 : percent < 100 ? 100 : percent < 130 ? 130 : replay->fill;
    return percent == replay->fill ? 0 : next < replay->fill ? next : replay->fill;
}

static void print_fill(const struct replay *replay, const struct terminal *terminal, bool is_wide)
{
    long full = replay->fill < 100 ? replay->fill : 100;
    size_t seeds = replay->runs.at->seeds;
    struct text headings = {0};
    text_add(&headings, "POLICY");
    for (long percent = 0; (percent = replay_next_percent(replay, percent));)
        text_add(&headings, "\tAT %ld%%", percent);
    text_add(&headings, "\tFRAGMENTED\tMULTI-GPU PLACED%s", replay->has_stats ? "\tTOOK" : "");
    struct text_table table = table_with(headings.at);
    EACH_IN (i, &replay->runs) {
        const struct replay_result *run = &replay->runs.at[i];
        table_cell(&table, PLAIN, "%s", replay_label(replay, run));
        for (long percent = 0; (percent = replay_next_percent(replay, percent));)
            table_cell(&table, PLAIN, "%.2f%%", replay_mean(run, &run->allocated, percent));
        table_cell(&table, PLAIN, "%.2f%%", replay_mean(run, &run->fragmented, full));
        table_cell(&table, PLAIN, "%.1f%%", replay_mean(run, &run->multi_gpu_placed, full));
        if (replay->has_stats)
            table_cell(&table, PLAIN, "%s", duration_format(run->seconds).text);
    }
    table_finish(&table, terminal, !is_wide);
    terminal_blank_line(terminal);
    terminal_say(terminal, FAINT, 0,
                 "AT N%% is the share of GPUs allocated once jobs have asked for N%% of them, as a "
                 "mean of %zu order%s. The other columns are at %ld%%.",
                 seeds, plural(seeds), full);
    vec_free(&headings);
}

static void add_time(struct text_table *table, double seconds, bool is_known)
{
    long whole = (long)(seconds + 0.5), minutes = (whole + 30) / 60, hours = (whole + 1800) / 3600;
    if (!is_known)
        table_cell(table, FAINT, "-");
    else if (whole < 60)
        table_cell(table, PLAIN, "%lds", whole);
    else if (whole < 3600)
        table_cell(table, PLAIN, "%ldm%02lds", whole / 60, whole % 60);
    else if (hours < 48)
        table_cell(table, PLAIN, "%ldh%02ldm", minutes / 60, minutes % 60);
    else
        table_cell(table, PLAIN, "%ldd%02ldh", hours / 24, hours % 24);
}

static void add_mean(struct text_table *table, const struct replay_result *run, double percent)
{
    if (run->span > 0)
        table_cell(table, PLAIN, "%.1f%%", percent);
    else
        table_cell(table, FAINT, "-");
}

static void print_waits(const struct replay *replay, const struct terminal *terminal, bool is_wide)
{
    struct text_table table = table_with(atom_format(
        replay->trace.kube->atoms,
        "POLICY\tSTARTED\tMEAN WAIT\tP99\tLONGEST\tSLOWDOWN\tEVICTED\tCPU%s%s%s",
        replay->has_gpus ? "\tGPU\tFRAGMENTED" : "",
        replay->trace.racks.levels ? "\tIN ONE RACK" : "", replay->has_stats ? "\tTOOK" : ""));
    EACH_IN (i, &replay->runs) {
        const struct replay_result *run = &replay->runs.at[i];
        table_cell(&table, PLAIN, "%s", replay_label(replay, run));
        table_cell(&table, run->started < replay->trace.jobs.count ? BAD : PLAIN, "%zu",
                   run->started);
        add_time(&table, run->mean_wait, run->started);
        add_time(&table, run->waits[99], run->started);
        add_time(&table, run->waits[PERCENTILES], run->started);
        if (run->finished)
            table_cell(&table, PLAIN, "%.2f", run->mean_slowdown);
        else
            table_cell(&table, FAINT, "-");
        table_cell(&table, PLAIN, "%zu", run->evictions);
        add_mean(&table, run, run->mean_cpu);
        if (replay->has_gpus) {
            add_mean(&table, run, run->mean_gpu);
            add_mean(&table, run, run->mean_fragmented);
        }
        if (replay->trace.racks.levels && run->gangs)
            table_cell(&table, PLAIN, "%.1f%%", replay_percent_in_one_rack(run));
        else if (replay->trace.racks.levels)
            table_cell(&table, FAINT, "-");
        if (replay->has_stats)
            table_cell(&table, PLAIN, "%s", duration_format(run->seconds).text);
    }
    table_finish(&table, terminal, !is_wide);
}

static void print_queues(const struct replay *replay, const struct terminal *terminal, bool is_wide)
{
    size_t count = replay->runs.at->queues.count,
           shown = is_wide || count < QUEUES_SHOWN ? count : QUEUES_SHOWN;
    struct text_table table =
        table_with("QUEUE\tPOLICY\tSTARTED\tMEAN WAIT\tLONGEST\tEVICTED\tSHARE");
    for (size_t q = 0; q < shown; q++) {
        EACH_IN (i, &replay->runs) {
            const struct queue_result *queue = &replay->runs.at[i].queues.at[q];
            table_cell(&table, PLAIN, "%s", i ? "" : queue->name);
            table_cell(&table, PLAIN, "%s", replay_label(replay, &replay->runs.at[i]));
            table_cell(&table, queue->started < queue->jobs ? BAD : PLAIN, "%zu/%zu",
                       queue->started, queue->jobs);
            add_time(&table, queue->started ? queue->wait_sum / (double)queue->started : 0,
                     queue->started);
            add_time(&table, queue->max_wait, queue->started);
            table_cell(&table, PLAIN, "%zu", queue->evictions);
            add_mean(&table, &replay->runs.at[i], queue->share);
        }
    }
    terminal_blank_line(terminal);
    table_finish(&table, terminal, !is_wide);
    if (shown < count)
        terminal_say(terminal, FAINT, 0, "... and %zu more; -o wide shows all", count - shown);
}

void replay_print(const struct replay *replay, const struct terminal *terminal, bool is_wide)
{
    const struct trace *trace = &replay->trace;
    const struct notes *notes = &trace->kube->notes;
    terminal_say(terminal, BOLD, 0, "%zu job%s on %zu node%s, from %s", trace->jobs.count,
                 plural(trace->jobs.count), trace->nodes.count, plural(trace->nodes.count),
                 trace->name);
    terminal_blank_line(terminal);
    (replay->fill ? print_fill : print_waits)(replay, terminal, is_wide);
    if (replay->runs.at->queues.count > 1)
        print_queues(replay, terminal, is_wide);
    if (trace->skipped_rows || notes->assumed.count)
        terminal_blank_line(terminal);
    if (trace->skipped_rows)
        terminal_say(terminal, UNSURE, 0, "Skipped %zu bad row%s.", trace->skipped_rows,
                     plural(trace->skipped_rows));
    EACH_IN (i, &notes->assumed)
        terminal_say(terminal, FAINT, 0, "Note: %s.", notes->assumed.at[i]);
}
