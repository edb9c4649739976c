/* Writes the results of a replay as JSON. */
#include "base/output/json.h"

#include "base/util/timestamp.h"
#include "eval/replay/report.h"

#include <math.h>

static void write_rounded(json_writer *json, const char *key, double value)
{
    json_real(json, key, round(value * 1e4) / 1e4 + 0.0);
}

static void write_by_percent(json_writer *json, const char *key, const struct replay *replay,
                             const struct replay_result *run, const struct number_list *sums)
{
    json_open_map(json, key);
    for (long percent = 0; (percent = replay_next_percent(replay, percent));)
        write_rounded(json, atom_format(replay->trace.kube->atoms, "%ld", percent),
                      replay_mean(run, sums, percent));
    json_close_map(json);
}

static void write_fill(json_writer *json, const struct replay *replay,
                       const struct replay_result *run)
{
    write_by_percent(json, "gpu_allocated_percent", replay, run, &run->allocated);
    write_by_percent(json, "gpu_fragmented_percent", replay, run, &run->fragmented);
    write_by_percent(json, "multi_gpu_placed_percent", replay, run, &run->multi_gpu_placed);
    json_open_list(json, "gpu_allocated_percent_by_seed");
    EACH_IN (i, &run->at_full)
        write_rounded(json, NULL, run->at_full.at[i]);
    json_close_list(json);
}

static void write_queue(json_writer *json, const struct queue_result *queue)
{
    json_open_map(json, NULL);
    json_text(json, "queue", queue->name);
    json_integer(json, "jobs", (int64_t)queue->jobs);
    json_integer(json, "started", (int64_t)queue->started);
    if (queue->started) {
        write_rounded(json, "mean_wait_seconds", queue->wait_sum / (double)queue->started);
        write_rounded(json, "max_wait_seconds", queue->max_wait);
    }
    json_integer(json, "evictions", (int64_t)queue->evictions);
    write_rounded(json, "share_percent", queue->share);
    json_close_map(json);
}

static void write_starts(json_writer *json, const struct replay *replay,
                         const struct replay_result *run)
{
    json_open_list(json, "starts");
    EACH_OF (const struct start_result, start, run->starts.at, run->starts.count) {
        json_open_map(json, NULL);
        json_text(json, "task", start->name);
        json_text(json, "start",
                  atom_format(replay->trace.kube->atoms, "%.19sZ",
                              time_format(start->time * 1000000).text));
        json_close_map(json);
    }
    json_close_list(json);
}

static void write_waits(json_writer *json, const struct replay *replay,
                        const struct replay_result *run)
{
    json_integer(json, "started", (int64_t)run->started);
    json_integer(json, "finished", (int64_t)run->finished);
    json_integer(json, "too_large", (int64_t)run->too_large);
    if (run->started) {
        write_rounded(json, "mean_wait_seconds", run->mean_wait);
        write_rounded(json, "p99_wait_seconds", run->waits[99]);
        write_rounded(json, "max_wait_seconds", run->waits[PERCENTILES]);
    }
    if (run->finished)
        write_rounded(json, "mean_bounded_slowdown", run->mean_slowdown);
    json_integer(json, "evictions", (int64_t)run->evictions);
    write_rounded(json, "span_seconds", run->span);
    if (run->span > 0)
        write_rounded(json, "mean_cpu_allocated_percent", run->mean_cpu);
    if (run->span > 0 && replay->has_gpus) {
        write_rounded(json, "mean_gpu_allocated_percent", run->mean_gpu);
        write_rounded(json, "mean_gpu_fragmented_percent", run->mean_fragmented);
    }
    if (run->arrival_span > 0 && replay->has_gpus)
        write_rounded(json, "mean_gpu_allocated_percent_during_arrivals",
                      run->mean_gpu_during_arrivals);
    if (run->gangs && replay->trace.racks.levels)
        write_rounded(json, "gangs_in_one_rack_percent", replay_percent_in_one_rack(run));
    json_open_list(json, "queues");
    EACH_IN (i, &run->queues)
        write_queue(json, &run->queues.at[i]);
    json_close_list(json);
    if (replay->trace.present)
        write_starts(json, replay, run);
}

void replay_write_json(const struct replay *replay, FILE *file)
{
    const struct trace *trace = &replay->trace;
    json_writer *json = json_begin(file);
    json_integer(json, "job_count", (int64_t)trace->jobs.count);
    json_integer(json, "node_count", (int64_t)trace->nodes.count);
    json_integer(json, "skipped_rows", (int64_t)trace->skipped_rows);
    json_open_list(json, "runs");
    EACH_IN (i, &replay->runs) {
        json_open_map(json, NULL);
        json_text(json, "policy", replay_label(replay, &replay->runs.at[i]));
        (replay->fill ? write_fill : write_waits)(json, replay, &replay->runs.at[i]);
        if (replay->has_stats)
            json_real(json, "replay_seconds", replay->runs.at[i].seconds);
        json_close_map(json);
    }
    json_close_list(json);
    json_texts(json, "assumed", trace->kube->notes.assumed.at, trace->kube->notes.assumed.count);
    if (replay->has_stats) {
        json_open_map(json, "stats");
        json_real(json, "load_seconds", replay->load_seconds);
        json_close_map(json);
    }
    json_end(json);
}
