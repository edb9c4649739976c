/* The suite `bench scale`. In the step "fill", jobs arrive until the cluster has its number of
 * tasks. In the step "churn", more jobs arrive, and random jobs end whenever the cluster is fuller
 * than the case's `fullness`. The times include generating each job's spec. */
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
    REFERENCE_SAMPLES = 16, /* how many placements of each step are checked */
    MAX_REFUSALS = 100000,  /* a step ends when this many tasks in a row do not fit */
};

struct pass {
    struct scale_generator generator;
    VEC(struct replica_group *) running;
    struct map specs;
    const char **failure;
    struct bench_step step;
    size_t goal, samples, refusals;
    bool churns;
    VEC(double) latencies; /* of each placement during churn */
};

/* Returns whether to check this placement against the reference implementation. Every second sample
 * is the first task of a job, because that search starts with no cache. */
static bool should_check(const struct pass *p, bool is_first)
{
    return p->failure && p->samples < REFERENCE_SAMPLES && (is_first || p->samples % 2) &&
           2 * p->step.operations * REFERENCE_SAMPLES >= (2 * p->samples + 1) * p->goal;
}

static void check_with_reference(struct pass *p, task_id task, node_id chosen)
{
    double began = clock_seconds();
    if (reference_choose(p->generator.cluster, task) != chosen)
        *p->failure = "the reference implementation made another choice";
    p->step.reference_seconds += clock_seconds() - began;
    p->samples++;
}

/* Adds a task and binds it. Returns NO_TASK if it fits nowhere. */
static task_id place(struct pass *p, const struct task_def *def, bool is_first)
{
    struct cluster *cluster = p->generator.cluster;
    double began = p->churns ? clock_seconds() : 0;
    task_id task;
    node_id node;
    must_succeed(task_add(cluster, def, &task));
    must_succeed(choose_node(cluster, task, &node));
    if (should_check(p, is_first))
        check_with_reference(p, task, node);
    must_succeed(node == NO_NODE ? task_remove(cluster, task) : task_assign(cluster, task, node));
    if (p->churns)
        must_push(&p->latencies, clock_seconds() - began);
    return node == NO_NODE ? NO_TASK : task;
}

/* Places the tasks of the next job, and stops at the first task that fits nowhere. */
static void start_job(struct pass *p)
{
    struct scale_job job = scale_next_job(&p->generator);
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
            must_push(&p->running, task_at(p->generator.cluster, task)->group);
        p->step.operations++;
    }
}

static void end_job(struct pass *p)
{
    struct replica_group **slot =
        &p->running.at[(size_t)(scale_draw(&p->generator) * (double)p->running.count)];
    const struct replica_group *group = *slot;
    *slot = p->running.at[--p->running.count];
    for (uint32_t left = group->task_count; left; left--)
        must_succeed(task_remove(p->generator.cluster, group->first_bound));
}

static double fullness(const struct pass *p)
{
    const struct resource *cpu = p->generator.cluster->resources.at[p->generator.cpu];
    return (double)(int64_t)cpu->total_used / (double)(int64_t)cpu->total_capacity;
}

static void run_step(struct pass *p, const char *name, double per_node, struct bench_steps *out)
{
    p->step = (struct bench_step){name};
    p->goal = (size_t)(per_node * p->generator.cluster->node_count);
    p->samples = p->refusals = 0;
    double began = clock_seconds();
    while (p->step.operations < p->goal && p->refusals < MAX_REFUSALS) {
        while (p->churns && fullness(p) > p->generator.scenario->fullness)
            end_job(p);
        start_job(p);
    }
    if (p->failure && !*p->failure && p->step.operations < p->goal)
        *p->failure = "the step ended early, because no more jobs fit";
    if (!p->step.operations)
        return;
    p->step.seconds = (clock_seconds() - began) / (double)p->step.operations;
    p->step.reference_seconds /= p->samples ? (double)p->samples : 1;
    p->step.counts[PERCENT_FULL] = (size_t)(100 * fullness(p) + 0.5);
    must_push(out, p->step);
}

static stow_status run_pass(const struct bench_case *bench_case, struct bench_run *run,
                            struct bench_steps *out, const char **failure, stow_error *err)
{
    struct pass p = {scale_generator_create(bench_case, run->kernels), .failure = failure};
    run_step(&p, "fill", p.generator.scenario->tasks_per_node, out);
    p.churns = true;
    run_step(&p, "churn", p.generator.scenario->churn_per_node, out);
    if (failure && reference_find_overfilled(p.generator.cluster) != NO_NODE)
        *failure = "a node is overfilled";
    cluster_free(p.generator.cluster);
    /* Sorting takes memory, so it waits until the cluster is freed. */
    if (p.step.operations) {
        out->at[out->count - 1].p50_seconds = bench_median(p.latencies.at, p.latencies.count);
        out->at[out->count - 1].p99_seconds = p.latencies.at[p.latencies.count * 99 / 100];
    }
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
