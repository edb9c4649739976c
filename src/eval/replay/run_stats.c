/* Integrates utilization over simulated time, and summarizes the waits. */
#include "eval/replay/run_stats.h"

#include <math.h>

enum {
    STEPS = 200,
    SHORTEST_RUN_SECONDS = 10, /* the bound in "bounded slowdown" */
};

static const char *queue_name(const struct trace *trace, const struct trace_job *job)
{
    return job->queue ? job->queue : atom_text(trace->kube->atoms, "default");
}

void run_stats_open(struct run_stats *stats, struct replay_run *run, int64_t first, int64_t last)
{
    const struct trace *trace = run->trace;
    const struct resource *all[] = {run->devices.cpu, run->devices.memory, run->devices.device};
    VEC(const char *) names = {0};
    *stats = (struct run_stats){run, first, first};
    for (size_t i = 0; i < MEASURED_COUNT; i++)
        stats->resources[i] = all[i] && all[i]->total_capacity ? all[i] : NULL;
    run->result->arrival_span = (double)(last - first);
    run->result->step = fmax(ceil((double)(last - first) / STEPS), 1);
    EACH_IN (i, &trace->jobs)
        if (!must_slot(&stats->queues, queue_name(trace, &trace->jobs.at[i]))->number++)
            must_push(&names, queue_name(trace, &trace->jobs.at[i]));
    vec_sort(&names, text_order);
    EACH_IN (i, &names) {
        struct map_slot *slot = must_slot(&stats->queues, names.at[i]);
        must_push(&run->result->queues, (struct queue_result){names.at[i], (size_t)slot->number});
        slot->number = (int64_t)i;
    }
    stats->queue_use = must(calloc(names.count + 1, sizeof *stats->queue_use));
    vec_free(&names);
}

static double percent_used(const struct resource *resource)
{
    return resource ? 100 * (double)resource->total_used / (double)resource->total_capacity : 0;
}

void run_stats_sample(struct run_stats *stats)
{
    stats->level = (struct levels){
        percent_used(stats->resources[MEASURED_CPU]), percent_used(stats->resources[MEASURED_GPU]),
        100 * stats->run->total_fragmentation / fmax(devices_total_milli(&stats->run->devices), 1)};
}

/* Doubles the step of the utilization series, so that a long tail does not make the series long. */
static void coarsen(struct replay_result *result)
{
    struct number_list *busy = &result->busy;
    EACH_IN (i, busy)
        busy->at[i / 2] = (i % 2 ? busy->at[i / 2] : 0) + busy->at[i] / 2;
    busy->count = (busy->count + 1) / 2;
    result->step *= 2;
}

void run_stats_advance(struct run_stats *stats, int64_t time)
{
    struct replay_result *result = stats->run->result;
    double from = (double)(stats->now - stats->began), to = (double)(time - stats->began);
    stats->sum.cpu += stats->level.cpu * (to - from);
    stats->sum.gpu += stats->level.gpu * (to - from);
    stats->sum.fragmented += stats->level.fragmented * (to - from);
    if (from < result->arrival_span)
        result->mean_gpu_during_arrivals +=
            stats->level.gpu * (fmin(to, result->arrival_span) - from) / result->arrival_span;
    stats->now = time;
    while (to > 2 * STEPS * result->step)
        coarsen(result);
    while (from < to) {
        size_t index = (size_t)(from / result->step);
        double until = fmin(to, (double)(index + 1) * result->step);
        while (result->busy.count <= index)
            must_push(&result->busy, 0);
        result->busy.at[index] +=
            (stats->resources[MEASURED_GPU] ? stats->level.gpu : stats->level.cpu) *
            (until - from) / result->step;
        from = until;
    }
}

struct queue_result *run_stats_queue(const struct run_stats *stats, const struct trace_job *job)
{
    return &stats->run->result->queues
                .at[map_find(&stats->queues, MAP_KEY(queue_name(stats->run->trace, job)))->number];
}

void run_stats_add_usage(struct run_stats *stats, const struct active_job *active, task_id task)
{
    const struct task *at = task_at(stats->run->trace->kube->cluster, task);
    double *use = stats->queue_use[active->queue - stats->run->result->queues.at];
    for (size_t i = 0; i < MEASURED_COUNT; i++)
        if (stats->resources[i])
            use[i] +=
                (double)(stats->now - (at->started > stats->began ? at->started : stats->began)) *
                (double)amounts_value(at->group->spec->requests, stats->resources[i]->number) /
                (double)stats->resources[i]->total_capacity;
}

void run_stats_add_job(struct run_stats *stats, const struct active_job *active, bool has_finished)
{
    if (!active->has_started)
        return;
    double waited =
        (double)(active->waited +
                 (active->bound < active->job->count ? stats->now - active->waiting_since : 0));
    must_push(&stats->waits, waited);
    active->queue->started++;
    active->queue->wait_sum += waited;
    active->queue->max_wait = fmax(active->queue->max_wait, waited);
    stats->run->result->gangs += active->job->count > 1;
    stats->run->result->gangs_in_one_rack += active->job->count > 1 && active->is_in_one_rack;
    stats->run->result->finished += has_finished;
    if (has_finished)
        stats->slowdown += fmax((double)(stats->now - active->job->submit) /
                                    fmax((double)active->job->run_seconds, SHORTEST_RUN_SECONDS),
                                1);
}

void run_stats_close(struct run_stats *stats)
{
    struct replay_result *result = stats->run->result;
    double span = fmax(result->span = (double)(stats->now - stats->began), 1);
    result->started = stats->waits.count;
    result->mean_cpu = stats->sum.cpu / span;
    result->mean_gpu = stats->sum.gpu / span;
    result->mean_fragmented = stats->sum.fragmented / span;
    result->mean_slowdown = stats->slowdown / fmax((double)result->finished, 1);
    vec_sort(&stats->waits, doubles_ascending);
    for (size_t p = 0; stats->waits.count && p <= PERCENTILES; p++) /* by nearest rank */
        result->waits[p] = stats->waits.at[p ? (p * stats->waits.count - 1) / PERCENTILES : 0];
    EACH_IN (i, &result->queues) {
        struct queue_result *queue = &result->queues.at[i];
        for (size_t r = 0; r < MEASURED_COUNT; r++)
            queue->share = fmax(queue->share, 100 * stats->queue_use[i][r] / span);
        result->mean_wait += queue->wait_sum;
        result->evictions += queue->evictions;
    }
    result->mean_wait /= fmax((double)result->started, 1);
    vec_free(&stats->waits);
    map_free(&stats->queues);
    free((void *)stats->queue_use);
}
