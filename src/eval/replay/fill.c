/* A fill, which is the experiment of Weng and others (see fragmentation.h). Each job in turn is
 * placed or dropped, and no job ever leaves. A sample is taken after each job, and the samples are
 * averaged by the percentage of the GPUs that has been asked for. */
#include "eval/replay/fill_order.h"
#include "sched/engine/transaction.h"

#include <math.h>

/* Adds the nodes again in the order of their ranks, since ties go to the lowest node id. */
static void rank_nodes(const struct trace *trace, const struct index_list *ranks)
{
    struct cluster *cluster = trace->kube->cluster;
    const struct node_def **defs = must_array(ranks->count, const struct node_def *);
    EACH_IN (i, ranks) {
        node_id node = node_find(cluster, trace->nodes.at[i]);
        defs[ranks->at[i]] = cluster->nodes[node].def;
        must_succeed(node_remove(cluster, node));
    }
    EACH_IN (i, ranks)
        must_succeed(node_put(cluster, defs[i], NULL));
    free((void *)defs);
}

/* One sample of percentages, or the weighted sum of `count` samples. */
struct sample {
    double count, arrived, allocated, fragmented, multi_gpu_placed;
};

static void add_sample(struct sample *sum, struct sample sample, double weight)
{
    sum->count += weight;
    sum->allocated += weight * sample.allocated;
    sum->fragmented += weight * sample.fragmented;
    sum->multi_gpu_placed += weight * sample.multi_gpu_placed;
}

/* Adds a sample to the sums of its percentage. Percentages that one large job skips are
 * interpolated between the two samples. */
static void record_sample(struct sample *sums, size_t percent, struct sample before,
                          struct sample now)
{
    for (size_t at = (size_t)round(before.arrived) + 1;
         at <= percent && (double)at < round(now.arrived); at++) {
        double part = ((double)at - before.arrived) / (now.arrived - before.arrived);
        add_sample(&sums[at], before, 1 - part);
        add_sample(&sums[at], now, part);
    }
    if (round(now.arrived) <= (double)percent)
        add_sample(&sums[(size_t)round(now.arrived)], now, 1);
}

static void add_to(struct number_list *figures, size_t index, double value)
{
    while (figures->count <= index)
        must_push(figures, 0);
    figures->at[index] += value;
}

/* Adds one seed's means to the result. A percentage beyond the last arrival gets the last
 * sample. */
static void add_seed(struct replay_result *result, const struct sample *sums, size_t percent,
                     struct sample last)
{
    for (size_t i = 0; i <= percent; i++) {
        struct sample sum = sums[i].count > 0 ? sums[i] : last;
        add_to(&result->allocated, i, sum.allocated / sum.count);
        add_to(&result->fragmented, i, sum.fragmented / sum.count);
        add_to(&result->multi_gpu_placed, i, sum.multi_gpu_placed / sum.count);
        if (i == (percent < 100 ? percent : 100))
            must_push(&result->at_full, sum.allocated / sum.count);
    }
    result->seeds++;
}

static bool try_job(struct replay_run *run, size_t job)
{
    const struct cluster *cluster = run->trace->kube->cluster;
    task_id *tasks = replay_add_tasks(run, job);
    replay_update_forecast(run);
    bool is_placed = replay_place_tasks(run, job, tasks, NULL);
    for (uint32_t i = 0; is_placed && i < run->trace->jobs.at[job].count; i++)
        replay_update_fragmentation(run, task_at(cluster, tasks[i])->node);
    free(tasks);
    return is_placed;
}

static void try_all_jobs(struct replay_run *run, const struct index_list *arrivals, size_t percent)
{
    struct sample *sums = must_array(percent, struct sample);
    double scale = 100 / devices_total_milli(&run->devices), arrived = 0, allocated = 0,
           multi_gpu = 0, multi_gpu_placed = 0;
    struct sample last = sums[0] = (struct sample){1, 0, 0, run->total_fragmentation * scale, 100};
    for (size_t i = 0; i < arrivals->count && round(last.arrived) <= (double)percent; i++) {
        double milli = replay_job_gpu_milli(run, arrivals->at[i]);
        bool is_placed = try_job(run, arrivals->at[i]);
        arrived += milli;
        allocated += is_placed ? milli : 0;
        multi_gpu += milli > DEVICE_MILLI;
        multi_gpu_placed += milli > DEVICE_MILLI && is_placed;
        struct sample now = {1, arrived * scale, allocated * scale,
                             run->total_fragmentation * scale,
                             multi_gpu > 0 ? 100 * multi_gpu_placed / multi_gpu : 100};
        record_sample(sums, percent, last, now);
        last = now;
        if (run->progress)
            run->progress(run, (double)i / (double)arrivals->count);
    }
    add_seed(run->result, sums, percent, last);
    free(sums);
}

stow_status replay_fill(struct replay_run *run, long percent, struct fill_source source)
{
    struct cluster *cluster = run->trace->kube->cluster;
    struct fill_order order;
    struct transaction all = transaction_begin(cluster);
    stow_status status = fill_order_begin(run, source, &order);
    if (status == STOW_OK) {
        rank_nodes(run->trace, &order.ranks);
        status = replay_run_begin(run);
    }
    if (status == STOW_OK && !run->devices.device)
        status =
            error_set(run->err, STOW_EINVAL, "no node has a GPU, and --fill measures only GPUs");
    if (status == STOW_OK && !source.path)
        status = fill_order_draw_arrivals(run, percent, &order);
    if (status == STOW_OK)
        try_all_jobs(run, &order.arrivals, (size_t)percent);
    transaction_rollback(cluster, all);
    replay_run_end(run);
    vec_free(&order.ranks);
    vec_free(&order.arrivals);
    return status;
}
