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
 *   certainty.h  when reruns are needless  headroom.h  how many more replicas
 *   vacate.h     drain and lose            fixes.h     what would let a task in
 *   batches.h    waves and consolidation */
#ifndef WHATIF_QUESTIONS_SCENE_H
#define WHATIF_QUESTIONS_SCENE_H

#include "base/util/trail.h"
#include "sched/engine/cluster.h"
#include "whatif/answer/view.h"

struct miss {
    const char *task;
    task_id id;    /* NO_TASK if it is not in the engine */
    bool is_asked; /* the question is about it, and it is no bystander */
};

/* Of the last play or move, in numbers. All zeros is empty. */
struct outcome {
    VEC(task_id) placed;
    VEC(struct miss) missed;
    size_t rivals;     /* other tasks that waited too */
    size_t confined;   /* placed tasks that can start on only some of the nodes that they fit */
    size_t departures; /* tasks that were stopped or evicted from open nodes */
};

enum leaving {
    DRAINED,
    UNREACHABLE,
    DELETED,
};

/* What becomes of a task when its node goes. */
enum tenure {
    TENURE_REPLACED,
    TENURE_BARE,   /* nothing would replace it */
    TENURE_PINNED, /* it belongs to the node */
    TENURE_ENDING,
};

enum concern {
    CONCERN_BARE,
    CONCERN_LOCAL_DATA,
    CONCERN_NEEDS_FORCE,
    CONCERN_OUTSTAYS, /* its replacement waits for a person */
    CONCERN_RETURNS,  /* its replacement may be sent to the same node */
    CONCERN_UNFINISHED,
    CONCERN_HOST_DATA,
    CONCERN_FAILS_JOB,
    CONCERN_COUNT
};

struct tenant {
    enum tenure tenure;
    unsigned concerns;  /* a set */
    enum concern cause; /* of those, why its tenure is bare */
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
    label_list place; /* its zone, or the like */
};

/* Something with replicas. */
struct scalable {
    const char *name, *kind;
    int64_t replicas;     /* that have a node */
    int64_t max_replicas; /* by its autoscaler; negative if it has none */
    const void *own;      /* the dialect's */
};

struct scalable_list {
    struct scalable *at;
    size_t count, room;
};

/* From the least disruptive. */
enum remedy_kind {
    REMEDY_UNCORDON,
    REMEDY_TOLERATION,
    REMEDY_SELECTOR,
    REMEDY_SPREAD,
    REMEDY_AFFINITY,
    REMEDY_LIMIT,
    REMEDY_REQUEST,
    REMEDY_MOVE,
    REMEDY_PRIORITY,
    REMEDY_NODES,
    REMEDY_KIND_COUNT
};

/* One change to a task or its queue. */
struct remedy {
    enum remedy_kind kind;
    const void *subject; /* the dialect's, like the next */
    int64_t index;
    /* With a `step`, it begins as strong as it can be and is eased toward what it is `now`. */
    int64_t value, now, step;
};

struct remedy_list {
    struct remedy *at;
    size_t count, room;
};

/* Each text but the summary may be NULL. */
struct wording {
    const char *summary;
    const char *subject; /* the resource, key, constraint or class */
    const char *object, *patch /* JSON */, *command;
};

struct scene;

struct scene_ops {
    void (*release)(struct scene *scene);
    const char *(*node_name)(struct scene *scene, node_id node);
    const char *(*task_name)(struct scene *scene, task_id task);
    /* The key of a node label, from what a user would type. */
    const char *(*label_key)(struct scene *scene, const char *typed);
    /* Exact, and with its unit. */
    const char *(*amount_text)(struct scene *scene, struct amount amount);
    bool (*parse_amount)(struct scene *scene, const char *name, const char *text,
                         struct amount *out);

    void (*play)(struct scene *scene, struct outcome *out);
    /* The last play or move, with its doubts noted. Refusals are put `in_words` only if asked. */
    void (*describe)(struct scene *scene, bool in_words, struct plan_view *out);

    /* Call after a play, before its moves. It lets nodes be shut. */
    void (*expect)(struct scene *scene, enum leaving how);
    /* Optional: marks a node as its own controllers would. Without it nodes are only ever shut. */
    void (*close)(struct scene *scene, node_id node, enum leaving how);
    /* Whether the last move's tasks can tell a node that is closed from one that is only shut. */
    bool (*minds_closing)(struct scene *scene);
    struct tenant (*tenant)(struct scene *scene, task_id task, enum leaving how);
    /* Tasks that are stuck try again too: all of them, or those that a departure could let in. */
    void (*begin_move)(struct scene *scene, bool wakes_all);
    /* Optional: spends the budget for an eviction, or says why not. Sets `*is_contended` if another
     * node has spent of it in this move. */
    const char *(*permit)(struct scene *scene, task_id task, bool *is_contended);
    void (*displace)(struct scene *scene, task_id task, enum leaving how);
    void (*settle)(struct scene *scene, struct outcome *out);
    const char *concerns[CONCERN_COUNT];

    /* Returns why the type cannot be, or NULL. */
    const char *(*check_type)(struct scene *scene, const struct node_type *type);
    /* Before a play. What runs on every node is there by the end of that play. */
    node_id (*add_node)(struct scene *scene, const struct new_node *node);

    void (*list_scalables)(struct scene *scene, struct scalable_list *out);
    /* After begin_move(): places one more without evicting, or else returns NO_TASK and says why.
     * The first notes the doubts. */
    task_id (*add_replica)(struct scene *scene, const struct scalable *scalable, int64_t serial,
                           struct refusal *why_not);

    /* These are about the task that the dialect was last asked `why` of, and its like. */
    /* After a play: their names. */
    LIST(char) (*subjects)(struct scene *scene);
    /* The rest come before a play. */
    void (*list_remedies)(struct scene *scene, struct remedy_list *out);
    /* False if it changes nothing, or the result would be refused. */
    bool (*apply)(struct scene *scene, const struct remedy *remedy);
    struct wording (*word)(struct scene *scene, const struct remedy *remedy);
    /* Adds one as a pending task, and removes what would make way for it. */
    task_id (*probe)(struct scene *scene);
    bool (*is_cordoned)(struct scene *scene, node_id node);
    /* Returns the command that does it. */
    const char *(*uncordon)(struct scene *scene, node_id node);
    bool (*can_move)(struct scene *scene, task_id task);
    /* Takes a task off its node. Returns the pending task that stands for it, until it lands. */
    task_id (*lift)(struct scene *scene, task_id task);
    void (*land)(struct scene *scene, task_id task, node_id node);
};

struct scene {
    const struct scene_ops *ops;
    struct cluster *cluster;
    struct atoms *atoms;
    struct trail *trail;
    struct notes *notes;
    const char *zone_key;
    const char *keeper_key; /* optional: a label of the nodes that a cluster cannot do without */
    uint32_t peer_sample;   /* how many nodes the dialect's own scheduler compares */
    bool has_proposals;

    stow_status status; /* of the first play that failed */
    stow_error *err;
    double rerun_seconds;
    bool skips_reruns; /* the plan needs none, or a search has made them already */
    bool forces;       /* a drain may evict a task that nothing would replace */
};

struct node_list {
    node_id *at;
    size_t count, room;
};

#define EACH_NODE(node, cluster)                                                                   \
    for (node_id node = 0; (node) < cluster_span(cluster); (node)++)                               \
        if ((cluster)->nodes[node].def)

#endif
