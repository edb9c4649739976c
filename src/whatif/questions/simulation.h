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

struct sim_ops {
    void (*release)(struct simulation *sim);
    const char *(*node_name)(struct simulation *sim, node_id node);
    const char *(*task_name)(struct simulation *sim, task_id task);
    /* The key of a node label, from what a user would type. */
    const char *(*label_key)(struct simulation *sim, const char *typed);
    /* Exact, and with its unit. */
    const char *(*amount_text)(struct simulation *sim, struct amount amount);
    bool (*parse_amount)(struct simulation *sim, const char *name, const char *text,
                         struct amount *out);

    void (*place_all)(struct simulation *sim, struct outcome *out);
    /* The last play or move, with its doubts noted. Refusals are put `in_words` only if asked. */
    void (*describe)(struct simulation *sim, bool in_words, struct plan_view *out);

    /* Call after a play, before its moves. It lets nodes be shut. */
    void (*prepare)(struct simulation *sim, enum removal_mode how);
    /* Optional: marks a node as its own controllers would. Without it nodes are only ever shut. */
    void (*mark_node)(struct simulation *sim, node_id node, enum removal_mode how);
    /* Whether the last move's tasks can tell a node that is closed from one that is only shut. */
    bool (*needs_marked_nodes)(struct simulation *sim);
    struct task_impact (*impact_on)(struct simulation *sim, task_id task, enum removal_mode how);
    /* Tasks that are stuck try again too: all of them, or those that a departure could let in. */
    void (*resume)(struct simulation *sim, bool wakes_all);
    /* Optional: spends the budget for an eviction, or says why not. Sets `*is_contended` if another
     * node has spent of it in this move. */
    const char *(*permit_eviction)(struct simulation *sim, task_id task, bool *is_contended);
    void (*displace)(struct simulation *sim, task_id task, enum removal_mode how);
    void (*place_replacements)(struct simulation *sim, struct outcome *out);
    const char *warning_texts[WARNING_COUNT];

    /* Returns why the type cannot be, or NULL. */
    const char *(*check_type)(struct simulation *sim, const struct node_type *type);
    /* Before a play. What runs on every node is there by the end of that play. */
    node_id (*add_node)(struct simulation *sim, const struct new_node *node);

    void (*list_workloads)(struct simulation *sim, struct scalable_list *out);
    /* After resume(): places one more without evicting, or else returns NO_TASK and says why.
     * The first notes the doubts. */
    task_id (*add_replica)(struct simulation *sim, const struct scalable_workload *scalable,
                           int64_t serial, struct refusal *why_not);

    /* These are about the task that the dialect was last asked `why` of, and its like. */
    /* After a play: their names. */
    LIST(char) (*list_targets)(struct simulation *sim);
    /* The rest come before a play. */
    void (*list_changes)(struct simulation *sim, struct fix_change_list *out);
    /* False if it changes nothing, or the result would be refused. */
    bool (*apply_change)(struct simulation *sim, const struct fix_change *change);
    struct change_text (*describe_change)(struct simulation *sim, const struct fix_change *change);
    /* Adds one as a pending task, and removes what would make way for it. */
    task_id (*add_probe)(struct simulation *sim);
    bool (*is_cordoned)(struct simulation *sim, node_id node);
    /* Returns the command that does it. */
    const char *(*uncordon)(struct simulation *sim, node_id node);
    bool (*can_move)(struct simulation *sim, task_id task);
    /* Takes a task off its node. Returns the pending task that stands for it, until it lands. */
    task_id (*start_move)(struct simulation *sim, task_id task);
    void (*finish_move)(struct simulation *sim, task_id task, node_id node);
};

struct simulation {
    const struct sim_ops *ops;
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
