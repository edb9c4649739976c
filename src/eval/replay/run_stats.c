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

void meter_open(struct meter *m, struct run *run, int64_t first, int64_t last)
{
    const struct trace *trace = run->trace;
    const struct resource *all[] = {run->devices.cpu, run->devices.memory, run->devices.device};
    VEC(const char *) names = {0};
    *m = (struct meter){run, first, first};
    for (size_t i = 0; i < METERED_COUNT; i++)
        m->resources[i] = all[i] && all[i]->total_capacity ? all[i] : NULL;
    run->result->step = fmax(ceil((double)(last - first) / STEPS), 1);
    EACH_IN (i, &trace->jobs)
        if (!must_slot(&m->queues, queue_name(trace, &trace->jobs.at[i]))->number++)
            must_push(&names, queue_name(trace, &trace->jobs.at[i]));
    vec_sort(&names, text_order);
    EACH_IN (i, &names) {
        struct map_slot *slot = must_slot(&m->queues, names.at[i]);
        must_push(&run->result->queues, (struct queue_result){names.at[i], (size_t)slot->number});
        slot->number = (int64_t)i;
    }
    m->queue_use = must(calloc(names.count + 1, sizeof *m->queue_use));
    vec_free(&names);
}

static double percent_used(const struct resource *resource)
{
    return resource ? 100 * (double)resource->total_used / (double)resource->total_capacity : 0;
}

void meter_sample(struct meter *m)
{
    m->level = (struct levels){
        percent_used(m->resources[METERED_CPU]), percent_used(m->resources[METERED_GPU]),
        100 * m->run->all_fragments / fmax(devices_total_milli(&m->run->devices), 1)};
}

/* Twice as long a step, so that a long tail does not make a long list. */
static void coarsen(struct replay_result *result)
{
    struct figures *busy = &result->busy;
    EACH_IN (i, busy)
        busy->at[i / 2] = (i % 2 ? busy->at[i / 2] : 0) + busy->at[i] / 2;
    busy->count = (busy->count + 1) / 2;
    result->step *= 2;
}

void meter_advance(struct meter *m, int64_t time)
{
    struct replay_result *result = m->run->result;
    double from = (double)(m->now - m->began), to = (double)(time - m->began);
    m->sum.cpu += m->level.cpu * (to - from);
    m->sum.gpu += m->level.gpu * (to - from);
    m->sum.fragmented += m->level.fragmented * (to - from);
    m->now = time;
    while (to > 2 * STEPS * result->step)
        coarsen(result);
    while (from < to) {
        size_t index = (size_t)(from / result->step);
        double until = fmin(to, (double)(index + 1) * result->step);
        while (result->busy.count <= index)
            must_push(&result->busy, 0);
        result->busy.at[index] += (m->resources[METERED_GPU] ? m->level.gpu : m->level.cpu) *
                                  (until - from) / result->step;
        from = until;
    }
}

struct queue_result *meter_queue(const struct meter *m, const struct trace_job *job)
{
    return &m->run->result->queues
                .at[map_find(&m->queues, MAP_KEY(queue_name(m->run->trace, job)))->number];
}

void meter_use(struct meter *m, const struct visit *visit, task_id task)
{
    const struct task *at = task_at(m->run->trace->kube->cluster, task);
    double *use = m->queue_use[visit->queue - m->run->result->queues.at];
    for (size_t i = 0; i < METERED_COUNT; i++)
        if (m->resources[i])
            use[i] += (double)(m->now - at->started) *
                      (double)amounts_value(at->group->spec->requests, m->resources[i]->number) /
                      (double)m->resources[i]->total_capacity;
}

void meter_leave(struct meter *m, const struct visit *visit, bool has_finished)
{
    if (!visit->has_started)
        return;
    double waited =
        (double)(visit->waited +
                 (visit->bound < visit->job->count ? m->now - visit->waiting_since : 0));
    must_push(&m->waits, waited);
    visit->queue->started++;
    visit->queue->wait_sum += waited;
    visit->queue->max_wait = fmax(visit->queue->max_wait, waited);
    m->run->result->finished += has_finished;
    if (has_finished)
        m->slowdown += fmax((double)(m->now - visit->job->submit) /
                                fmax((double)visit->job->run_seconds, SHORTEST_RUN_SECONDS),
                            1);
}

void meter_close(struct meter *m)
{
    struct replay_result *result = m->run->result;
    double span = fmax(result->span = (double)(m->now - m->began), 1);
    result->started = m->waits.count;
    result->mean_cpu = m->sum.cpu / span;
    result->mean_gpu = m->sum.gpu / span;
    result->mean_fragmented = m->sum.fragmented / span;
    result->mean_slowdown = m->slowdown / fmax((double)result->finished, 1);
    vec_sort(&m->waits, doubles_ascending);
    for (size_t p = 0; m->waits.count && p <= PERCENTILES; p++) /* by nearest rank */
        result->waits[p] = m->waits.at[p ? (p * m->waits.count - 1) / PERCENTILES : 0];
    EACH_IN (i, &result->queues) {
        struct queue_result *queue = &result->queues.at[i];
        for (size_t r = 0; r < METERED_COUNT; r++)
            queue->share = fmax(queue->share, 100 * m->queue_use[i][r] / span);
        result->mean_wait += queue->wait_sum;
        result->evictions += queue->evictions;
    }
    result->mean_wait /= fmax((double)result->started, 1);
    vec_free(&m->waits);
    map_free(&m->queues);
    free((void *)m->queue_use);
}
