/* Jobs come one after another until the cluster has its tasks. Then random ones end whenever it is
 * above its level, and more come. All of that is timed, from the making of each job's spec. */
#include "base/util/clock.h"
#include "eval/bench/scale_scenario.h"
#include "eval/reference/reference.h"
#include "sched/engine/choose.h"

enum {
    JOBS,
    TASK_CLASSES,
    REFUSED,
    PERCENT_FULL,
};

enum {
    TWIN_SAMPLES = 16,     /* of each step */
    MAX_REFUSALS = 100000, /* in a row, which end a step: nothing fits any more */
};

struct pass {
    struct scale_generator world;
    VEC(struct replica_group *) running;
    struct map specs;
    const char **fault;
    struct bench_step step;
    size_t goal, samples, refusals;
    bool churns;
    VEC(double) latencies; /* under churn */
};

/* Every other sample waits for a job's first task, whose search starts cold. */
static bool twin_is_due(const struct pass *p, bool is_first)
{
    return p->fault && p->samples < TWIN_SAMPLES && (is_first || p->samples % 2) &&
           2 * p->step.operations * TWIN_SAMPLES >= (2 * p->samples + 1) * p->goal;
}

static void ask_twin(struct pass *p, task_id task, node_id chosen)
{
    double began = clock_seconds();
    if (reference_choose(p->world.cluster, task) != chosen)
        *p->fault = "the naive twin chose otherwise";
    p->step.reference_seconds += clock_seconds() - began;
    p->samples++;
}

/* NO_TASK if it fits nowhere. */
static task_id place(struct pass *p, const struct task_def *def, bool is_first)
{
    struct cluster *cluster = p->world.cluster;
    double began = p->churns ? clock_seconds() : 0;
    task_id task;
    node_id node;
    must_succeed(task_add(cluster, def, &task));
    must_succeed(choose_node(cluster, task, &node));
    if (twin_is_due(p, is_first))
        ask_twin(p, task, node);
    must_succeed(node == NO_NODE ? task_remove(cluster, task) : task_assign(cluster, task, node));
    if (p->churns)
        must_push(&p->latencies, clock_seconds() - began);
    return node == NO_NODE ? NO_TASK : task;
}

/* At its first task that fits nowhere, it goes without the rest. */
static void start_job(struct pass *p)
{
    struct scale_job job = scale_next_job(&p->world);
    p->step.counts[JOBS]++;
    p->step.counts[TASK_CLASSES] += !must_slot(&p->specs, job.task.spec)->number++;
    for (size_t i = 0; i < job.size && p->step.operations < p->goal; i++) {
        task_id task = place(p, &job.task, !i);
        p->refusals = task == NO_TASK ? p->refusals + 1 : 0;
        if (task == NO_TASK) {
            p->step.counts[REFUSED]++;
            return;
        }
        if (!i)
            must_push(&p->running, task_at(p->world.cluster, task)->group);
        p->step.operations++;
    }
}

static void end_job(struct pass *p)
{
    struct replica_group **slot =
        &p->running.at[(size_t)(scale_draw(&p->world) * (double)p->running.count)];
    const struct replica_group *group = *slot;
    *slot = p->running.at[--p->running.count];
    for (uint32_t left = group->task_count; left; left--)
        must_succeed(task_remove(p->world.cluster, group->first_bound));
}

static double fullness(const struct pass *p)
{
    const struct resource *cpu = p->world.cluster->resources.at[p->world.cpu];
    return (double)(int64_t)cpu->total_used / (double)(int64_t)cpu->total_capacity;
}

static void run_step(struct pass *p, const char *name, double per_node, struct bench_steps *out)
{
    p->step = (struct bench_step){name};
    p->goal = (size_t)(per_node * p->world.cluster->node_count);
    p->samples = p->refusals = 0;
    double began = clock_seconds();
    while (p->step.operations < p->goal && p->refusals < MAX_REFUSALS) {
        while (p->churns && fullness(p) > p->world.scenario->fullness)
            end_job(p);
        start_job(p);
    }
    if (p->fault && !*p->fault && p->step.operations < p->goal)
        *p->fault = "it ended early, since no more jobs fit";
    if (!p->step.operations)
        return;
    p->step.seconds = (clock_seconds() - began) / (double)p->step.operations;
    p->step.reference_seconds /= p->samples ? (double)p->samples : 1;
    p->step.counts[PERCENT_FULL] = (size_t)(100 * fullness(p) + 0.5);
    if (p->latencies.count) {
        p->step.p50_seconds = bench_median(p->latencies.at, p->latencies.count);
        p->step.p99_seconds = p->latencies.at[p->latencies.count * 99 / 100];
    }
    must_push(out, p->step);
}

static stow_status run_pass(const struct bench_case *which, struct bench_run *run,
                            struct bench_steps *out, const char **fault, stow_error *err)
{
    struct pass p = {scale_generator_create(which, run->kernels), .fault = fault};
    run_step(&p, "fill", p.world.scenario->tasks_per_node, out);
    p.churns = true;
    run_step(&p, "churn", p.world.scenario->churn_per_node, out);
    if (fault && reference_find_overfilled(p.world.cluster) != NO_NODE)
        *fault = "a node is overfilled";
    cluster_free(p.world.cluster);
    vec_free(&p.running);
    vec_free(&p.latencies);
    map_free(&p.specs);
    return out->count ? STOW_OK : error_set(err, STOW_EINVAL, "no task fits any node");
}

const struct suite scale_suite = {"scale",
                                  scale_scenario,
                                  scale_scenario_read,
                                  run_pass,
                                  {"jobs", "shapes", "refused", "percent_full"}};
