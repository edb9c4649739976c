/* The settings of one case of `bench mesos`, as read from a scenario file. */
#ifndef EVAL_BENCH_MESOS_SCENARIO_H
#define EVAL_BENCH_MESOS_SCENARIO_H

#include "eval/bench/scenario.h"
#include <stowplan/offers.h>

/* A number of identical agents. */
struct agent_profile {
    const char *name, *resources;
    const char *used; /* the resources in use on each agent; the frameworks own them in rotation */
    size_t instances;
};

/* The amount of one resource that a task needs. */
struct task_need {
    const char *name; /* NULL ends a list */
    int64_t thousandths;
};

/* A number of identical frameworks. */
struct framework_profile {
    const char *name;
    LIST(char) roles; /* patterns for mesos_role() */
    const char *guarantees, *limits;
    double weight;
    const struct task_need *task;
    size_t instances, instances_per_role, max_tasks, max_tasks_per_offer;
};

/* What the frameworks do with each offer. */
enum mesos_answer {
    ANSWER_LAUNCH,
    ANSWER_DECLINE,
    ANSWER_KEEP,
};

struct mesos_scenario {
    stow_allocator_options options;
    struct agent_profile *agents;         /* ends with a NULL name */
    struct framework_profile *frameworks; /* ends with a NULL name */
    size_t framework_count, cycles, suppress_percent;
    enum mesos_answer answer;
    int64_t refuse_ms;
    bool frameworks_first, suppress_when_done, revive;
    struct {
        /* These are Mesos's published times in seconds, or 0 if there are none. */
        double add_agents, add_frameworks, cycle, empty_cycle;
    } published;
};

void mesos_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);
/* Returns the pattern with `number` in place of its "{i}". */
const char *mesos_role(struct arena *arena, const char *pattern, size_t number);

#endif
