/* A simulation is a loaded cluster that what-if questions can be asked of.
 *
 * Each question is written once, on top of the engine. A frontend supplies what only it knows,
 * through struct simulation_ops: which tasks its controllers would create, and the words for its
 * messages. A simulation changes the cluster in two ways:
 *
 *  - A run places every task that is pending or proposed. It starts from the input as loaded.
 *  - A removal takes the tasks off some nodes, and places their replacements. It follows a run.
 *
 * Both happen inside trials, which undo the engine's changes and the frontend's together. A run or
 * a removal is "in effect" until its trial is undone.
 *
 *   trial.h          trying a change, and undoing it
 *   rerun.h          trying it again in the orders that another scheduler might take
 *   order_proofs.h   proofs that the order cannot matter, which save the reruns
 *   cases.h          running independent cases, such as reruns, on every core
 *   copies.h         how many copies of a task fit, by arithmetic
 *   feasibility.h    which nodes pass a task's filters
 *   node_needs.h     whether a task could fit any node, even an empty one
 *   nodes.h          finding the nodes that a user names
 *   pools.h          naming nodes by pool, instance type and zone
 *   removal.h        draining or losing nodes
 *   outage.h         what a loss takes of the nodes that autoscalers add
 *   workloads.h      judging by workloads, for `--require` and `--only`
 *   removal_order.h  whether a removal depends on the order of the run before it
 *   removal_each.h   removing each of many groups of nodes on its own
 *   removal_proof.h  a proof that a loss of nodes succeeds in every order
 *   stranded.h       a proof that a loss of nodes fails in every order
 *   drain_plan.h     which nodes can be drained together: waves and consolidation; drainer.h and
 *                    the other drain_*.h are private to that search
 *   survival.h       whether the nodes that a consolidation leaves can survive a loss
 *   size.h           how many nodes to add; sizer.h is private to that search
 *   size_bound.h     a lower bound on that number; size_devices.h counts devices for it
 *   node_types.h     the types of node that could be added
 *   catalogue.h      a cloud's instance types; shortlist.h picks the few that are worth trying
 *   headroom.h       how many more replicas fit
 *   fixes.h          which changes would let a task fit; fix_candidate.h tests one
 *   relocation.h     the fewest moves of other tasks that make room; relocation_*.h are private
 *   start.h          when a waiting job will start
 *   weighted_id.h    sorting nodes or tasks by a number */
#ifndef WHATIF_QUESTIONS_SIMULATION_H
#define WHATIF_QUESTIONS_SIMULATION_H

#include "base/util/undo_log.h"
#include "sched/engine/domain_tree.h"
#include "whatif/answer/view.h"
#include "whatif/questions/census.h"
#include "whatif/questions/selection.h"

/* A task that gets no node, or cannot start on the node that it gets. */
struct unplaced_task {
    const char *task;
    task_id id;       /* NO_TASK if the task was never created, or cannot start */
    bool is_required; /* the question is about this task, so a yes needs it to be placed */
    bool is_excluded; /* in a run, its workload is not in the selection */
};

/* What the last run or removal placed and did not place. A zeroed struct is empty. */
struct outcome {
    VEC(task_id) placed;
    VEC(struct unplaced_task) unplaced;
    size_t competitors;  /* other pending tasks that competed for the same room */
    size_t node_limited; /* placed tasks that can start on only some of the nodes that they fit */
    size_t added_nodes;  /* that autoscalers added for it */
    size_t departures;   /* tasks that were stopped or evicted on nodes that stay in use */
};

/* Returns how many tasks the outcome covers, placed or not. */
static inline size_t outcome_tasks(const struct outcome *outcome)
{
    return outcome->placed.count + outcome->unplaced.count;
}

/* Empties the outcome, and keeps its memory for reuse. */
static inline void outcome_clear(struct outcome *outcome)
{
    outcome->placed.count = outcome->unplaced.count = 0;
    outcome->competitors = outcome->node_limited = outcome->departures = outcome->added_nodes = 0;
}

static inline void outcome_free(struct outcome *outcome)
{
    vec_free(&outcome->placed);
    vec_free(&outcome->unplaced);
}

/* How nodes are taken away. */
enum removal_mode {
    /* The node is cordoned, and its tasks are evicted as their disruption budgets allow. */
    DRAINED,
    /* The node stops responding, but stays in the cluster. */
    UNREACHABLE,
    /* The node is deleted at once, with its tasks. */
    DELETED,
};

/* What happens to a task when its node is removed. Code relies on the order: the tasks up to
 * IMPACT_LOST are those that a drain evicts. */
enum impact_kind {
    IMPACT_REPLACED,
    IMPACT_LOST,   /* nothing would replace the task */
    IMPACT_PINNED, /* the task belongs to its node, as a DaemonSet's pod does */
    /* The task is already stopping or has finished, or the drain waits for it to finish. */
    IMPACT_ENDING,
};

/* Something that the user should know about a task on a removed node. The texts are in struct
 * removal_ops. */
enum removal_warning {
    WARNING_NO_CONTROLLER,
    WARNING_LOCAL_DATA,
    WARNING_NEEDS_FORCE,
    WARNING_STAYS_ON_DEAD_NODE, /* it is not replaced until someone intervenes */
    WARNING_MAY_RETURN,         /* its replacement may be sent to the same node */
    WARNING_UNFINISHED,
    WARNING_HOST_DATA,
    WARNING_FAILS_JOB,
    WARNING_COUNT
};

struct task_impact {
    enum impact_kind kind;
    unsigned warnings;               /* a bit set of enum removal_warning */
    enum removal_warning loss_cause; /* with IMPACT_LOST, the warning that says why */
};

/* The disruption budget that a task's eviction would be charged to. */
struct task_budget {
    uint32_t number;  /* counts the budgets from 1; 0 if there is none */
    uint32_t allowed; /* how many more evictions the budget allows */
};

/* A type of node that could be added. */
struct node_type {
    const char *name;
    node_id like;                   /* the node to copy all other details from, or NO_NODE */
    const struct amount *resources; /* capacities that override those of `like` */
    label_list labels;
    LIST(char) taints; /* as they are written on the frontend's command line */
    /* The type states its taints, so those of `like` are not copied. */
    bool has_taints;
    LIST(char) zones; /* where it can be added; NULL for every zone */
    double price;     /* negative if the type has no price */
    /* The frontend's record of the devices that the type states, which may be NULL for none. With
     * `has_devices`, they replace those of `like`. */
    const void *devices;
    bool has_devices;
    const struct instance_type *instance; /* what it was made from (catalogue.h), or NULL */
    /* Optional: `like` as the input has it, for a type that is added after a removal has changed or
     * deleted that node. */
    const struct node_def *like_def;
    LIST(char) omitted_keys; /* the labels of `like` that are not copied */
};

/* A node to add. */
struct new_node {
    const struct node_type *type;
    const char *name;
    label_list location; /* the labels of its zone or other failure domain */
};

/* A node that an autoscaler has added; see whatif/groups. */
struct added_node {
    const char *name;
    const struct scaling_group *group;
    const struct group_type *type;
    label_list location;
    const char *doubt; /* what the user has accepted for it to be added, or NULL */
};

struct added_nodes {
    struct added_node *at;
    size_t count, capacity;
};

/* What the losses of a question have in common; see outage.h. A zeroed struct means that only the
 * nodes that are named are lost. */
struct outage {
    const char *key; /* each loss is of the nodes that have one value of this label */
    bool is_by_pool;
    selector matching; /* the loss is of the nodes that match this */
    /* One node of the loss that is in effect, or NULL. */
    const struct node_def *sample;
    enum removal_mode how;
};

/* A workload that could have more replicas. */
struct scalable_workload {
    const char *name, *kind;
    int64_t replicas;     /* how many replicas have a node */
    int64_t max_replicas; /* its autoscaler's maximum; negative if it has no autoscaler */
    const void *frontend_data;
    /* The name and kind of the object that an operator makes it for, or NULL. */
    const char *owner, *owner_kind;
};

struct scalable_list {
    struct scalable_workload *at;
    size_t count, capacity;
};

/* The kinds of change that a fix can make, from the least disruptive to the most. */
enum fix_kind {
    FIX_UNCORDON,
    FIX_TOLERATION,
    FIX_SELECTOR,
    FIX_SPREAD,
    FIX_AFFINITY,
    FIX_LIMIT,
    FIX_IDLE_CLAIM, /* deletes a claim that holds devices for no task */
    FIX_CLAIM,      /* lets a claim accept more devices */
    FIX_DEVICES,    /* asks for fewer devices, or for less of each */
    FIX_REQUEST,
    FIX_REPLICAS,
    FIX_MOVE,
    FIX_PRIORITY,
    FIX_NODES,
    FIX_KIND_COUNT
};

/* One change that a fix makes to a task, to its queue or to the nodes. */
struct fix_change {
    enum fix_kind kind;
    const void *subject; /* `subject` and `index` tell the frontend what to change */
    int64_t index;
    /* If `step` is not 0, the change sets a number. `value` then starts at the strongest setting,
     * and the search moves it toward `current` in multiples of `step` for as long as the fix
     * works. */
    int64_t value, current, step;
};

struct fix_change_list {
    struct fix_change *at;
    size_t count, capacity;
};

/* A change as it is shown to the user. Each text but the summary may be NULL. */
struct change_text {
    const char *summary;
    const char *subject; /* the resource, key, constraint or class that changes */
    const char *object;  /* the object to patch */
    const char *patch;   /* a JSON patch */
    const char *command; /* a shell command that makes the change */
    /* An object of which a copy must be created first, and the JSON patch that makes the copy. */
    const char *copy_of, *copy_patch;
};

struct node_list {
    node_id *at;
    size_t count, capacity;
};

/* A pending copy of a task that a fix must make room for. */
struct probe {
    task_id task;
    bool is_free;     /* it may go outside its group's domain */
    bool is_in_slice; /* see struct probe_group */
};

struct probe_list {
    struct probe *at;
    size_t count, capacity;
};

/* Probes that need room together, in one domain of at most `tier`. */
struct probe_group {
    struct probe_list probes;
    const struct domain_layout *layout; /* may be NULL if `tier` is ROOT_TIER */
    int64_t tier;
    struct node_list member_nodes; /* of the members that run, which the domain must contain */
    /* Some probes may form slices of this size, each in one domain of at most `slice_tier`. */
    size_t slice_size;
    int64_t slice_tier;
};

struct relocation {
    task_id task;
    node_id from, to;
};

struct relocation_list {
    struct relocation *at;
    size_t count, capacity;
};

/* The shell commands that carry out some moves. */
struct move_commands {
    const char *cordon, *evict, *uncordon;
};

struct simulation;
struct reader;
struct doc;

/* Placing tasks, which every question needs. */
struct run_ops {
    /* Makes a run: places every task that is pending or proposed. */
    void (*place_all)(struct simulation *sim, struct outcome *out);
    /* Optional. Does the same, but the run can be neither described nor resumed. An unplaced task
     * that fits no empty node may have NO_TASK as its id. */
    void (*place_for_outcome)(struct simulation *sim, struct outcome *out);
    /* Describes the last run or removal, and notes its doubts. Unless `in_words` is set, the
     * frontend may save time by leaving out the messages of the unplaced tasks. */
    void (*describe)(struct simulation *sim, bool in_words, struct plan_view *out);
    /* Resumes scheduling after a run, for a removal or for more replicas. The frontend may retry
     * the tasks that the run left unplaced. Unless `retries_all` is set, it may skip those that no
     * other task's departure could help. */
    void (*resume)(struct simulation *sim, bool retries_all);
};

/* Taking nodes away, for `drain`, `lose` and `size --survive`. */
struct removal_ops {
    /* Allows nodes to be disabled. Call it after a run, and before the removals that follow it.
     * It discards the census. */
    void (*prepare)(struct simulation *sim, enum removal_mode how);
    /* Taints or cordons a node, as the orchestrator would. If this is NULL, nodes are only ever
     * disabled, which is faster. */
    void (*mark_node)(struct simulation *sim, node_id node, enum removal_mode how);
    /* Returns whether the tasks of the last removal would be scheduled differently if the nodes
     * were marked, and not just disabled. It is required only with `mark_node`. */
    bool (*needs_marked_nodes)(struct simulation *sim);
    /* Returns what the removal of a task's node would do to the task. */
    struct task_impact (*impact_on)(struct simulation *sim, task_id task, enum removal_mode how);
    /* Optional. Returns whether a task that is replaced is sure to get a replacement that schedules
     * as it does, on its own, and can start on any node that it gets. */
    bool (*is_replaced_alike)(struct simulation *sim, task_id task);
    /* Charges an eviction to its disruption budget and returns NULL, or returns why the eviction is
     * refused. Sets `*is_contended` if another node of this removal has used the budget up. If this
     * is NULL, every eviction is allowed. */
    const char *(*permit_eviction)(struct simulation *sim, task_id task, bool *is_contended);
    /* Returns the budget that a drain would charge for the task. This only guides searches. It is
     * NULL if `permit_eviction` is. */
    struct task_budget (*budget_of)(struct simulation *sim, task_id task);
    /* Takes a task off its node, and creates its replacement if it would get one. */
    void (*displace)(struct simulation *sim, task_id task, enum removal_mode how);
    /* Optional. Does what `displace` does in a drain, but the task serves as its own replacement,
     * which is much faster. Returns false, and does nothing, if the replacement would differ. The
     * removal cannot be described afterwards. */
    bool (*renew)(struct simulation *sim, task_id task);
    /* Schedules the waiting replacements. The outcome covers the whole removal so far. With
     * `may_stop`, the frontend may stop at the first preemption, provided that needs_marked_nodes()
     * still returns what it would at the end. */
    void (*place_replacements)(struct simulation *sim, bool may_stop, struct outcome *out);
    /* Optional. Returns whether each task is scheduled on its own, by priority. No queue or gang
     * then keeps any state, and scheduling stops a task only for one of a higher priority. */
    bool (*schedules_by_priority)(struct simulation *sim);
    /* Makes the replacements wait again after their placement was undone, along with every task
     * that the run left unplaced. It is needed only while `schedules_by_priority` is true. */
    void (*requeue)(struct simulation *sim);
    /* Optional. Returns how the node or one of its tasks has opted out of being removed to save
     * money, as a sentence that begins in lower case, or NULL. */
    const char *(*opt_out_of)(struct simulation *sim, node_id node);
    /* The text of each warning, which is printed after the task's name. */
    const char *warning_texts[WARNING_COUNT];
};

/* Adding nodes, for `size` and for fixes. */
struct new_node_ops {
    /* Returns what is wrong with a node type, as text to follow the type's name, or NULL. */
    const char *(*check_type)(struct simulation *sim, const struct node_type *type);
    /* Optional: reads the key "devices" of a node type. */
    const void *(*read_devices)(struct reader *r, const struct doc *type);
    /* Optional: returns the type of the nodes of an instance type, which must outlive it. Unless
     * `like` is NO_NODE, they copy that node in all but its hardware. */
    struct node_type (*type_of_instance)(struct simulation *sim,
                                         const struct instance_type *instance, node_id like);
    /* Optional: fills in the simulation's `groups`. The frontend must then be able to add a node of
     * their types at any time. */
    void (*read_groups)(struct simulation *sim);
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
    /* Optional: returns how many calls of add_replica() would succeed in any order, up to `most`,
     * or COUNT_UNKNOWN (copies.h). It adds the first replica, so call it in a trial. */
    int64_t (*count_replicas)(struct simulation *sim, const struct scalable_workload *scalable,
                              int64_t most);
    /* Optional: returns whether a replica might be given some node on which it cannot start. */
    bool (*may_fail_to_start)(struct simulation *sim, task_id replica);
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
    /* Optional. Does the same for every target and the rest of their gang. `out` starts with no
     * probes, and with ROOT_TIER. */
    void (*add_probe_group)(struct simulation *sim, struct probe_group *out);
    bool (*is_cordoned)(struct simulation *sim, node_id node);
    /* Uncordons a node, and returns the shell command that would do so. */
    const char *(*uncordon)(struct simulation *sim, node_id node);
    /* Returns whether a running task could be moved to another node without harm. */
    bool (*can_move)(struct simulation *sim, task_id task);
    /* Takes a task off its node. Returns the pending task to pass to `finish_move`. */
    task_id (*start_move)(struct simulation *sim, task_id task);
    /* Binds the task that `start_move` returned to its new node. */
    void (*finish_move)(struct simulation *sim, task_id task, node_id node);
    struct move_commands (*move_commands)(struct simulation *sim,
                                          const struct relocation_list *moves,
                                          const struct node_list *cordoned);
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
    const struct workload_ops *workloads;
    const struct new_node_ops *new_nodes;
    const struct replica_ops *replicas;
    const struct fix_ops *fixes;
    const struct start_ops *start; /* optional; see timed_jobs.h */
    const struct fleet_ops *fleet; /* optional; see whatif/fleet/fleet.h */
};

struct simulation {
    const struct simulation_ops *ops;
    struct cluster *cluster;
    struct atoms *atoms;
    struct undo_log *undo_log;
    struct notes *notes;
    /* The key of the node label that names a zone. */
    const char *zone_key;
    /* The key of the label that marks control-plane nodes, or NULL. */
    const char *control_plane_key;
    uint32_t scheduler_sample_size; /* how many nodes the orchestrator's own scheduler compares */
    bool has_proposals;
    /* The keys of the labels that may name a node's pool and instance type, the best first. */
    LIST(char) pool_keys;
    LIST(char) instance_type_keys;
    const char *architecture_key; /* of the label that names a node's processor, or NULL */

    stow_status status; /* the status of the first run that failed */
    stow_error *err;
    /* The time spent on reruns so far. */
    double rerun_seconds;
    bool skips_reruns;  /* the plan needs no reruns, or a search has already made them */
    bool skips_batches; /* even with `pack`, a run places one task at a time, which is quicker */
    bool is_forced;     /* a drain may evict a task that nothing would replace */

    /* What a yes needs. The frontend's release() frees the selection and the census. */
    struct selection selection;
    bool requires_availability; /* a removal must keep workloads serving, not replace every task */
    /* A drain must also replace every task, whatever the two members above say. */
    bool drains_must_replace_all;
    struct census census;

    /* The autoscalers. The frontend's release() frees `groups` and `added`. */
    struct scaling_groups *groups; /* NULL until they are read */
    bool adds_nodes;               /* runs and removals count on them */
    struct added_nodes added;      /* the nodes that are in effect */
    struct outage outage;
};

/* Returns the node that a type copies, or NULL. */
static inline const struct node_def *node_type_model(const struct simulation *sim,
                                                     const struct node_type *type)
{
    return type->like_def || type->like == NO_NODE ? type->like_def
                                                   : sim->cluster->nodes[type->like].def;
}

/* Loops over the ids of the nodes that exist. */
#define EACH_NODE(node, cluster)                                                                   \
    for (node_id node = 0; (node) < cluster_slot_count(cluster); (node)++)                         \
        if ((cluster)->nodes[node].def)

#endif
