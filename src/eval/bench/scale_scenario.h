/* The settings of a case of `bench scale`, and the generator of its nodes and jobs. The generator
 * works directly on the engine, with no Kubernetes objects. */
#ifndef EVAL_BENCH_SCALE_SCENARIO_H
#define EVAL_BENCH_SCALE_SCENARIO_H

#include "eval/bench/scenario.h"

enum {
    MAX_SCALE_POOLS = 32
};

struct scale_machine {
    int64_t cpus, gibibytes;
};

struct scale_pool {
    double share; /* of the nodes, relative to the other pools */
    int64_t gpus; /* on each node */
    struct scale_machine *machines;
    size_t machine_count;
};

struct scale_scenario {
    /* A case that lists no pools has one, which has no label. */
    struct scale_pool pools[MAX_SCALE_POOLS];
    size_t pool_count;
    bool lists_pools, default_spreading;
    uint64_t seed;
    unsigned zones, largest_job;
    /* `fullness` is the fraction of the CPU to keep in use. Job sizes follow a Pareto distribution
     * whose shape is `job_tail`, so a lower value gives more large jobs. */
    double tasks_per_node, churn_per_node, fullness, job_tail;
    double dedicated, spread, anti_affinity; /* fractions of the nodes or of the jobs */
};

void scale_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);

struct scale_generator {
    const struct scale_scenario *scenario;
    struct cluster *cluster;
    const struct profile *profile;
    int64_t cpu, memory, slots, gpu; /* resource numbers */
    const char *zone_key, *host_key, *job_key;
    const struct label *dedicated;
    struct generated_pool {
        const struct label *label;
        double nodes, cpu, memory; /* the totals of its nodes */
        double tasks;              /* how many tasks fill it */
    } pools[MAX_SCALE_POOLS];
    /* How many random numbers and jobs have been generated. */
    uint64_t draws, jobs;
};

struct scale_job {
    struct task_def task;
    size_t size;
};

/* Creates a cluster with the case's nodes. The caller frees the cluster. */
struct scale_generator scale_generator_create(const struct bench_case *bench_case,
                                              const struct kernels *kernels);
struct scale_job scale_next_job(struct scale_generator *generator);
/* Returns the next random number in [0, 1). */
double scale_draw(struct scale_generator *generator);

#endif
