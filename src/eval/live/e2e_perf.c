/* The scenario e2e_perf, which shows how long pods take from each stage of starting to the next. */
#include "eval/live/scenarios.h"

#include <math.h>

static struct text_table table_of_times(const struct live_run *run)
{
    struct text_table table = table_with("From\tTo\tCount\tTotalTime\tAvgTime\tPercentage");
    double totals[STAGE_COUNT] = {0}, counts[STAGE_COUNT] = {0}, all = 0;
    EACH_IN (i, &run->pods) {
        const double *at = run->pods.at[i].at;
        for (enum pod_stage to = STAGE_SCHEDULED; to < STAGE_COUNT; to++) {
            bool saw_both = at[to - 1] > 0 && at[to] > 0;
            double step = saw_both ? fmax(at[to] - at[to - 1], 0) : 0;
            counts[to] += saw_both;
            totals[to] += step;
            all += step;
        }
    }
    for (enum pod_stage to = STAGE_SCHEDULED; to < STAGE_COUNT; to++) {
        table_cell(&table, PLAIN, "%s", stage_names[to - 1]);
        table_cell(&table, PLAIN, "%s", stage_names[to]);
        table_cell(&table, PLAIN, "%.0f", counts[to]);
        for (int i = 0; counts[to] == 0 && i < 3; i++)
            table_cell(&table, PLAIN, "not seen");
        if (counts[to] == 0)
            continue;
        table_cell(&table, PLAIN, "%.0fms", totals[to] * 1e3);
        table_cell(&table, PLAIN, "%.1fms", totals[to] * 1e3 / counts[to]);
        table_cell(&table, PLAIN, "%.2f", all > 0 ? 100 * totals[to] / all : 0);
    }
    return table;
}

/* Tabulates how many pods reach each stage in a second. The mean covers the seconds from the first
 * pod that reaches the stage to the last. */
static struct text_table table_of_rates(const struct live_run *run)
{
    struct text_table table = table_with("To\tMaxQPS\tAvgQPS\tSamples");
    for (enum pod_stage stage = 0; stage < STAGE_COUNT; stage++) {
        size_t slots;
        double *counts = live_run_count_by_second(run, stage, &slots), most = 0, sum = 0,
               seconds = 0;
        for (size_t i = 0; i < slots; i++) {
            most = fmax(most, counts[i]);
            sum += counts[i];
            seconds += sum > 0;
        }
        table_cell(&table, PLAIN, "%s", stage_names[stage]);
        table_cell(&table, PLAIN, "%.0f", most);
        table_cell(&table, PLAIN, "%.2f", sum > 0 ? sum / seconds : 0);
        table_cell(&table, PLAIN, "%.0f", sum);
        free(counts);
    }
    return table;
}

static int latest_first(const void *a, const void *b)
{
    const struct watched_pod *x = a, *y = b;
    return x->at[STAGE_READY] != y->at[STAGE_READY]
               ? ORDER(y->at[STAGE_READY], x->at[STAGE_READY])
               : ORDER(y->at[STAGE_SCHEDULED], x->at[STAGE_SCHEDULED]);
}

static void log_pods(const struct live_run *run, size_t last_to_show)
{
    struct map by_node = {0};
    VEC(struct watched_pod) pods = {0};
    EACH_IN (i, &run->pods) {
        must_slot(&by_node, run->pods.at[i].node)->number++;
        must_push(&pods, run->pods.at[i]);
    }
    vec_sort(&pods, latest_first);
    for (size_t i = 0; i < last_to_show && i < pods.count; i++) {
        enum pod_stage stage = pods.at[i].at[STAGE_READY] > 0 ? STAGE_READY : STAGE_SCHEDULED;
        log_progress("  Among the last: %s on %s, %s after %.0f ms", pods.at[i].name,
                     pods.at[i].node, stage_names[stage],
                     1e3 * (pods.at[i].at[stage] - run->began));
    }
    double least = INFINITY, most = 0;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&by_node, &cursor));) {
        least = fmin(least, (double)slot->number);
        most = fmax(most, (double)slot->number);
    }
    log_progress("  Pods on each of %zu nodes: least %.0f, most %.0f, mean %.2f", by_node.count,
                 least, most, (double)pods.count / (double)by_node.count);
    map_free(&by_node);
    vec_free(&pods);
}

void e2e_perf_report(struct case_state *state, const struct live_run *run, int depth)
{
    static const char *const names[] = {"time statistics", "QPS statistics"}, *const files[] = {
                                                                                  "timecost",
                                                                                  "qps"};
    struct text unseen = {0};
    log_pods(run, state->perf_case->last_to_show);
    for (size_t i = 0; i < 2; i++) {
        struct text *all = &state->tables[i];
        size_t before = all->count;
        box_table(all,
                  arena_format(&state->arena, "e2e_perf, case %zu, %s: %s", state->perf_case->index,
                               state->candidate.scheduler, names[i]),
                  (i ? table_of_rates : table_of_times)(run));
        result_tree_print(state->tree, all->at + before);
        result_tree_add_text(state->tree, depth, names[i],
                             arena_format(&state->arena, "e2e_perf-case%zu-%s-stat.txt",
                                          state->perf_case->index, files[i]),
                             all);
    }
    for (enum pod_stage stage = 0; stage < STAGE_COUNT; stage++)
        if (!run->reached[stage])
            text_add(&unseen, "%s%s", unseen.count ? ", " : "", stage_names[stage]);
    if (unseen.count)
        result_tree_add(state->tree, depth, "stages that no kubelet reported", unseen.at);
    vec_free(&unseen);
}
