/* A cluster that what-if questions are asked of, in any dialect.
 *
 * The questions are written once, over the engine. A dialect supplies what only it knows: what its
 * controllers would create, and the words. It acts in two ways:
 *
 *  - A play places all that is pending or proposed. It starts from the input as it was loaded.
 *  - A move takes tasks off nodes and places their replacements. It comes on top of a play.
 *
 * Both are made inside trials, which undo the engine's changes and the dialect's together.
 *
 *   trial.h      trials and reruns         size.h      how many more nodes
 *   order_proofs.h  when reruns are needless  headroom.h  how many more replicas
 *   removal.h     drain and lose            fixes.h     what would let a task in
 *   drain_plan.h    waves and consolidation */
#ifndef WHATIF_QUESTIONS_SIMULATION_H
#define WHATIF_QUESTIONS_SIMULATION_H

#include "base/util/undo_log.h"
#include "sched/engine/cluster.h"
#include "whatif/answer/view.h"

struct unplaced_task {
    const char *task;
    task_id id;       /* NO_TASK if it is not in the engine */
    bool is_required; /* the question is about it, and it is no bystander */
};

/* Of the last play or move, in numbers. All zeros is empty. */
struct outcome {
    VEC(task_id) placed;
    VEC(struct unplaced_task) unplaced;
    size_t competitors;  /* other tasks that waited too */
    size_t node_limited; /* placed tasks that can start on only some of the nodes that they fit */
    size_t departures;   /* tasks that were stopped or evicted from open nodes */
};

enum removal_mode {
    DRAINED,
    UNREACHABLE,
    DELETED,
};

/* What becomes of a task when its node goes. */
enum impact_kind {
    IMPACT_REPLACED,
    IMPACT_LOST,   /* nothing would replace it */
    IMPACT_PINNED, /* it belongs to the node */
    IMPACT_ENDING,
};

enum removal_warning {
    WARNING_NO_CONTROLLER,
    WARNING_LOCAL_DATA,
    WARNING_NEEDS_FORCE,
    WARNING_STAYS_ON_DEAD_NODE, /* its replacement waits for a person */
    WARNING_MAY_RETURN,         /* its replacement may be sent to the same node */
    WARNING_UNFINISHED,
    WARNING_HOST_DATA,
    WARNING_FAILS_JOB,
    WARNING_COUNT
};

struct task_impact {
    enum impact_kind kind;
    unsigned warnings;               /* a set */
    enum removal_warning loss_cause; /* of those, why its tenure is bare */
};

/* A kind of node to add. */
struct node_type {
    const char *name;
    node_id like;                   /* what it does not state is as on this node; or NO_NODE */
    const struct amount *resources; /* in place of the model's */
    label_list labels;
    LIST(char) taints; /* as the dialect's command line writes them */
    bool has_taints;
    LIST(char) zones; /* NULL for all */
    double price;     /* negative if it has none */
};

struct new_node {
    const struct node_type *type;
    const char *name;
    label_list location; /* its zone, or the like */
};

/* Something with replicas. */
struct scalable_workload {
    const char *name, *kind;
    int64_t replicas;          /* that have a node */
    int64_t max_replicas;      /* by its autoscaler; negative if it has none */
    const void *frontend_data; /* the dialect's */
};

struct scalable_list {
    struct scalable_workload *at;
    size_t count, capacity;
};

/* From the least disruptive. */
enum fix_kind {
    FIX_UNCORDON,
    FIX_TOLERATION,
    FIX_SELECTOR,
    FIX_SPREAD,
    FIX_AFFINITY,
    FIX_LIMIT,
    FIX_REQUEST,
    FIX_MOVE,
    FIX_PRIORITY,
    FIX_NODES,
    FIX_KIND_COUNT
};

/* One change to a task or its queue. */
struct fix_change {
    enum fix_kind kind;
    const void *subject; /* the dialect's, like the next */
    int64_t index;
    /* With a `step`, it begins as strong as it can be and is eased toward what it is `current`. */
    int64_t value, current, step;
};

struct fix_change_list {
    struct fix_change *at;
    size_t count, capacity;
};

/* Each text but the summary may be NULL. */
struct change_text {
    const char *summary;
    const char *subject; /* the resource, key, constraint or class */
    const char *object, *patch /* JSON */, *command;
};

struct simulation;

/* Placing tasks, which every question needs. */
struct run_ops {
    /* Makes a run: places every task that is pending or proposed. */
    void (*place_all)(struct simulation *sim, struct outcome *out);
    /* Describes the last run or removal, and notes its doubts. The unplaced tasks get messages only
     * if `in_words` is set. */
    void (*describe)(struct simulation *sim, bool in_words, struct plan_view *out);
    /* Resumes scheduling after a run, for a removal or for more replicas. The tasks that the run
     * left unplaced are retried: all of them, or only those that a task's departure could help. */
    void (*resume)(struct simulation *sim, bool retries_all);
};

/* Taking nodes away, for `drain`, `lose` and `size --survive`. */
struct removal_ops {
    /* Allows nodes to be disabled. Call it after a run, and before the removals that follow it. */
    void (*prepare)(struct simulation *sim, enum removal_mode how);
    /* Taints or cordons a node, as the orchestrator would. If this is NULL, nodes are only ever
     * disabled, which is faster because it keeps the engine's cache. */
    void (*mark_node)(struct simulation *sim, node_id node, enum removal_mode how);
    /* Returns whether the tasks of the last removal would be scheduled differently if the nodes
     * were marked, and not just disabled. It is required only with `mark_node`. */
    bool (*needs_marked_nodes)(struct simulation *sim);
    /* Returns what the removal of a task's node would do to the task. */
    struct task_impact (*impact_on)(struct simulation *sim, task_id task, enum removal_mode how);
    /* Charges an eviction to its disruption budget and returns NULL, or returns why the eviction is
     * refused. Sets `*is_contended` if another node of this removal has used the budget up. If this
     * is NULL, every eviction is allowed. */
    const char *(*permit_eviction)(struct simulation *sim, task_id task, bool *is_contended);
    /* Takes a task off its node, and creates its replacement if it would get one. */
    void (*displace)(struct simulation *sim, task_id task, enum removal_mode how);
    /* Schedules the waiting replacements. The outcome covers the whole removal so far. */
    void (*place_replacements)(struct simulation *sim, struct outcome *out);
    /* The text of each warning, which is printed after the task's name. */
    const char *warning_texts[WARNING_COUNT];
};

/* Adding nodes, for `size` and for fixes. */
struct new_node_ops {
    /* Returns what is wrong with a node type, as text to follow the type's name, or NULL. */
    const char *(*check_type)(struct simulation *sim, const struct node_type *type);
    /* Adds a node before a run. The tasks that every node runs, such as DaemonSet pods, are on the
     * node by the end of that run. */
    node_id (*add_node)(struct simulation *sim, const struct new_node *node);
};

/* Adding replicas, for `headroom`. */
struct replica_ops {
    /* Lists the workloads that could have more replicas. */
    void (*list_workloads)(struct simulation *sim, struct scalable_list *out);
    /* Places one more replica without evicting, after resume(). If it cannot, it returns NO_TASK
     * and sets `*why_not`. `serial` counts the new replicas from 0, and only the first notes
     * doubts. */
    task_id (*add_replica)(struct simulation *sim, const struct scalable_workload *scalable,
                           int64_t serial, struct refusal *why_not);
};

/* Changing the input, for the fixes that `why` suggests. The targets of a fix are the task that
 * `why` last explained, and the other waiting tasks that are made from the same template. Call
 * `list_targets` after a run, and the others before one. */
struct fix_ops {
    /* Returns the names of the targets. */
    LIST(char) (*list_targets)(struct simulation *sim);
    /* Lists the changes to try, the best of each kind first. */
    void (*list_changes)(struct simulation *sim, struct fix_change_list *out);
    /* Applies a change. Returns false if it has no effect, or if the result would be refused. */
    bool (*apply_change)(struct simulation *sim, const struct fix_change *change);
    /* Returns the summary and the patch of a change that has not been applied yet. */
    struct change_text (*describe_change)(struct simulation *sim, const struct fix_change *change);
    /* Adds a probe, which is a pending copy of one target, and removes the tasks that would stop
     * before the target is created. */
    task_id (*add_probe)(struct simulation *sim);
    bool (*is_cordoned)(struct simulation *sim, node_id node);
    /* Uncordons a node, and returns the shell command that would do so. */
    const char *(*uncordon)(struct simulation *sim, node_id node);
    /* Returns whether a running task could be moved to another node without harm. */
    bool (*can_move)(struct simulation *sim, task_id task);
    /* Takes a task off its node. Returns the pending task to pass to `finish_move`. */
    task_id (*start_move)(struct simulation *sim, task_id task);
    /* Binds the task that `start_move` returned to its new node. */
    void (*finish_move)(struct simulation *sim, task_id task, node_id node);
};

/* All that a frontend implements: names and amounts, and one table for each kind of question. */
struct simulation_ops {
    /* Frees the simulation, but not its cluster. */
    void (*release)(struct simulation *sim);
    /* These two return the names that users see. */
    const char *(*node_name)(struct simulation *sim, node_id node);
    const char *(*task_name)(struct simulation *sim, task_id task);
    /* Returns the key of the node label that a user means by `typed`. */
    const char *(*label_key)(struct simulation *sim, const char *typed);
    /* Formats an amount exactly, with its unit. */
    const char *(*amount_text)(struct simulation *sim, struct amount amount);
    /* Parses `text` as an amount of the resource `name`. Returns false if either is invalid. */
    bool (*parse_amount)(struct simulation *sim, const char *name, const char *text,
                         struct amount *out);

    const struct run_ops *run;
    const struct removal_ops *removal;
    const struct new_node_ops *new_nodes;
    const struct replica_ops *replicas;
    const struct fix_ops *fixes;
};

struct simulation {
    const struct simulation_ops *ops;
    struct cluster *cluster;
    struct atoms *atoms;
    struct undo_log *undo_log;
    struct notes *notes;
    const char *zone_key;
    const char
        *control_plane_key; /* optional: a label of the nodes that a cluster cannot do without */
    uint32_t scheduler_sample_size; /* how many nodes the dialect's own scheduler compares */
    bool has_proposals;

    stow_status status; /* of the first play that failed */
    stow_error *err;
    double rerun_seconds;
    bool skips_reruns; /* the plan needs none, or a search has made them already */
    bool is_forced;    /* a drain may evict a task that nothing would replace */
};

struct node_list {
    node_id *at;
    size_t count, capacity;
};

#define EACH_NODE(node, cluster)                                                                   \
    for (node_id node = 0; (node) < cluster_slot_count(cluster); (node)++)                         \
        if ((cluster)->nodes[node].def)

#endif
