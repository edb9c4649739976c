/* The protocol of Weng and others: each job in turn is placed, or dropped for good, and none ever
 * leaves. Notes are taken after each, and averaged by the percentage that has arrived. */
#include "eval/replay/fill_order.h"
#include "sched/engine/transaction.h"

#include <math.h>

/* Ties go to the lowest id. */
static void rank_nodes(const struct trace *trace, const struct indexes *ranks)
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

/* Percentages; or, for a whole percentage, their sums. */
struct note {
    double count, arrived, allocated, fragmented, large_placed;
};

static void add_note(struct note *sum, struct note note, double weight)
{
    sum->count += weight;
    sum->allocated += weight * note.allocated;
    sum->fragmented += weight * note.fragmented;
    sum->large_placed += weight * note.large_placed;
}

/* A percentage that one large job leaps over lies on the line between the two notes. */
static void take_note(struct note *sums, size_t percent, struct note before, struct note now)
{
    for (size_t at = (size_t)round(before.arrived) + 1;
         at <= percent && (double)at < round(now.arrived); at++) {
        double part = ((double)at - before.arrived) / (now.arrived - before.arrived);
        add_note(&sums[at], before, 1 - part);
        add_note(&sums[at], now, part);
    }
    if (round(now.arrived) <= (double)percent)
        add_note(&sums[(size_t)round(now.arrived)], now, 1);
}

static void add_to(struct figures *figures, size_t index, double value)
{
    while (figures->count <= index)
        must_push(figures, 0);
    figures->at[index] += value;
}

/* Past the last arrival, things stay as they are. */
static void add_seed(struct replay_result *result, const struct note *sums, size_t percent,
                     struct note last)
{
    for (size_t i = 0; i <= percent; i++) {
        struct note sum = sums[i].count > 0 ? sums[i] : last;
        add_to(&result->allocated, i, sum.allocated / sum.count);
        add_to(&result->fragmented, i, sum.fragmented / sum.count);
        add_to(&result->large_placed, i, sum.large_placed / sum.count);
        if (i == (percent < 100 ? percent : 100))
            must_push(&result->at_full, sum.allocated / sum.count);
    }
    result->seeds++;
}

static bool offer(struct run *run, size_t job)
{
    const struct cluster *cluster = run->trace->kube->cluster;
    task_id *tasks = run_add_tasks(run, job);
    run_learn(run);
    bool is_placed = run_place(run, job, tasks);
    for (uint32_t i = 0; is_placed && i < run->trace->jobs.at[job].count; i++)
        run_note_node(run, task_at(cluster, tasks[i])->node);
    free(tasks);
    return is_placed;
}

static void offer_all(struct run *run, const struct indexes *arrivals, size_t percent)
{
    struct note *sums = must_array(percent, struct note);
    double scale = 100 / devices_total_milli(&run->devices), arrived = 0, allocated = 0, large = 0,
           large_placed = 0;
    struct note last = sums[0] = (struct note){1, 0, 0, run->all_fragments * scale, 100};
    for (size_t i = 0; i < arrivals->count && round(last.arrived) <= (double)percent; i++) {
        double milli = run_milli_of(run, arrivals->at[i]);
        bool is_placed = offer(run, arrivals->at[i]);
        arrived += milli;
        allocated += is_placed ? milli : 0;
        large += milli > DEVICE_MILLI;
        large_placed += milli > DEVICE_MILLI && is_placed;
        struct note now = {1, arrived * scale, allocated * scale, run->all_fragments * scale,
                           large > 0 ? 100 * large_placed / large : 100};
        take_note(sums, percent, last, now);
        last = now;
        if (run->progress)
            run->progress(run, (double)i / (double)arrivals->count);
    }
    add_seed(run->result, sums, percent, last);
    free(sums);
}

stow_status replay_fill(struct run *run, long percent, struct fill_source source)
{
    struct cluster *cluster = run->trace->kube->cluster;
    struct order order;
    struct transaction all = transaction_begin(cluster);
    stow_status status = order_begin(run, source, &order);
    if (status == STOW_OK) {
        rank_nodes(run->trace, &order.ranks);
        status = run_begin(run);
    }
    if (status == STOW_OK && !run->devices.device)
        status = error_set(run->err, STOW_EINVAL, "no node has a GPU, which is what --fill fills");
    if (status == STOW_OK && !source.path)
        status = order_draw_arrivals(run, percent, &order);
    if (status == STOW_OK)
        offer_all(run, &order.arrivals, (size_t)percent);
    transaction_rollback(cluster, all);
    run_end(run);
    vec_free(&order.ranks);
    vec_free(&order.arrivals);
    return status;
}
