/* Tasks as the members of workloads, which is how `--require` and `--only` see them. A workload is
 * the outermost controller of some pods, a pod with no controller, or one group of a Nomad job.
 *
 *   selection.h     the workloads that `--only` names
 *   census.h        how many ready tasks each workload and disruption budget has
 *   availability.h  what a removal does to each workload */
#ifndef WHATIF_QUESTIONS_WORKLOADS_H
#define WHATIF_QUESTIONS_WORKLOADS_H

#include "sched/engine/cluster.h"

/* What a workload needs in order to be up. */
enum workload_style {
    STYLE_SERVICE, /* a ready task at all times, unless it has a single replica */
    STYLE_BATCH,   /* a running task in the end */
    STYLE_GANG,    /* all its tasks in the end */
};

/* A workload, as an atom. */
struct workload_id {
    const char *name, *kind;
    const char *role; /* tells apart the parts that are judged separately; NULL if there is one */
    int64_t style;    /* an enum workload_style */
};
ATOM_LAYOUT(struct workload_id, LINKS(name, kind, role), NUMBERS(style));

/* One task of a workload. */
struct member {
    const struct workload_id *workload; /* NULL if the task is ending, or is only a placeholder */
    LIST(char) budgets;                 /* the names of the disruption budgets that count it */
    const char *task;
    int32_t replicas;     /* how many tasks its controller asks for; 0 if that is not known */
    int32_t max_parallel; /* how many of them a drain moves at once; 0 for any number */
    bool is_ready;        /* it is ready, or is taken to become ready */
    bool is_starting;     /* it is taken to become ready, but the input leaves that open */
};

/* What can happen to a task during a removal. */
enum member_change {
    MEMBER_REPLACED,  /* it leaves a removed node, and gets a replacement */
    MEMBER_LOST,      /* it leaves a removed node, and gets none */
    MEMBER_WITH_NODE, /* it belongs to a node that fails, so it is no longer needed */
    MEMBER_BLOCKED,   /* its eviction is refused */
    MEMBER_PREEMPTED,
    MEMBER_RETURNS,       /* it runs again, or its replacement does */
    MEMBER_MAY_RETURN,    /* a doubt leaves that open */
    MEMBER_STARTS,        /* it was pending, and the removal lets it start */
    MEMBER_FAILS_THE_JOB, /* its loss makes its controller give up */
};

struct member_event {
    struct member member;
    enum member_change change;
};

struct member_events {
    struct member_event *at;
    size_t count, capacity;
};

/* A disruption budget, and how many ready tasks it asks for. */
struct budget_goal {
    const char *name;
    int64_t desired;
};

struct budget_goals {
    struct budget_goal *at;
    size_t count, capacity;
};

/* A name that `--only` can select. */
struct workload_name {
    const char *name;
    const char *parent; /* another name that selects it, such as its Nomad job's, or NULL */
    bool is_proposed;
};

struct workload_names {
    struct workload_name *at;
    size_t count, capacity;
};

struct simulation;

/* What a frontend tells about its workloads. */
struct workload_ops {
    /* Lists the workloads of the cluster and of the proposal. Names may repeat. */
    void (*list_names)(struct simulation *sim, struct workload_names *out);
    /* Optional. Lists the disruption budgets, after a run. From then on, `member_of` names them. */
    void (*list_budgets)(struct simulation *sim, struct budget_goals *out);
    /* Describes a task as it is now. A task that has no node is not ready. */
    struct member (*member_of)(struct simulation *sim, task_id task);
    /* Appends what has happened since the tasks of the removal in effect left their nodes. */
    void (*list_events)(struct simulation *sim, struct member_events *out);
    /* Leaves the proposal out of all runs until the open trial is undone. Call it before a run. */
    void (*withdraw_proposal)(struct simulation *sim);
};

#endif
