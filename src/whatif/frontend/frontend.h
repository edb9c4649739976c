/* A frontend adapts one orchestrator, Kubernetes or Nomad, to the what-if questions. It reads that
 * orchestrator's files, builds the engine's cluster from them, and supplies the words for answers.
 * The commands see a cluster only through this interface.
 *
 * The calls come in this order:
 *
 *   recognizes -> open -> load (for each input) -> build -> simulate, and the rest -> close
 *
 * frontend_load() in load.h makes the first four calls. kube/frontend and nomad/frontend are the
 * two implementations. To add another, implement struct frontend_ops and struct simulation_ops, and
 * list it in cli/offline/offline_load.c. */
#ifndef WHATIF_FRONTEND_FRONTEND_H
#define WHATIF_FRONTEND_FRONTEND_H

#include "base/output/json.h"
#include "base/parse/input.h"
#include "sched/engine/device_model.h"
#include "sched/queue/tree.h"
#include "whatif/answer/manifests.h"
#include "whatif/questions/simulation.h"

#define NO_TIME INT64_MIN

struct words {
    const char **at;
    size_t count, capacity;
};

/* What the user asks to have loaded. It must outlive the frontend. Each text may be NULL. */
struct frontend_request {
    struct words clusters, proposals; /* the paths after -c and -f */
    struct words ignored_kinds, kind_files;
    const char *config, *profile; /* the values of --config and --profile */
    const char *namespace;        /* for objects that name none */
    const char *explained;        /* the name that `why` is asked about, or "" for all */
    const char *kubeconfig, *context, *kubernetes_version, *feature_gates;
    bool is_live;          /* the cluster is read from its server */
    bool shows_peak;       /* a job in stages is left at its largest stage, and not at its last */
    bool dry_runs;         /* the server is asked what its admission would make of the proposal */
    int64_t now;           /* in seconds since 1970, or NO_TIME to infer it */
    int64_t reserve_after; /* seconds, NEVER, or UNSET for the profile's own setting */
    uint64_t accepted;     /* a bit for each enum assumption that the user accepts */
    const struct kernels *kernels;
    void (*progress)(const char *file, uint64_t done, uint64_t total); /* optional */
};

/* A proposed kind of object that may run tasks, and a guess at a row for it. Both are atoms. */
struct unknown_kind {
    const char *name, *row;
};

/* One loaded cluster. Each implementation embeds this in a struct of its own. */
struct frontend {
    const struct frontend_ops *ops;
    const struct frontend_request *request;
    struct atoms *atoms;
    struct notes *notes;
    const char *namespace; /* from the request or the kubeconfig's context, or NULL */
    bool has_proposals;
    VEC(struct unknown_kind) unknown_kinds;
    const struct cluster *cluster; /* set by build() */
    struct manifests manifests;    /* their tasks are added by simulate() */
};

struct quota_amount {
    const char *text;
    double share; /* of the limit; negative if the limit is 0 */
};

/* One resource of one quota, whose use the answer has changed. */
struct quota_change {
    const char *quota, *resource, *limit;
    struct quota_amount before, after;
};

struct quota_changes {
    struct quota_change *at;
    size_t count, capacity;
};

/* One quota of a queue that admits whole jobs, as Kueue's do. Amounts are in the engine's units. */
struct quota_row {
    const char *queue, *cohort, *flavor, *resource;
    int64_t used, nominal, available; /* the last is what it could still use, with borrowing */
    size_t waiting_jobs;              /* of the whole queue */
};

/* The columns and the legend of `top`. */
struct top_view {
    const struct cluster *cluster;
    VEC(const struct resource *) resources;
    const char *headings; /* of the first resources, separated by tabs */
    /* Optional: a resource of which a node has no limit if its capacity is `no_limit`. */
    const struct resource *may_be_unlimited;
    int64_t no_limit;
    const char *state_heading, *legend;
    size_t pending;
    const struct quota_row *quotas;
    size_t quota_count;
};

/* What `top` counts a device as. The texts are atoms, and `model` may be empty. */
struct device_name {
    const char *driver, *model;
    bool is_unhealthy;
};

/* The queues that `top` and the HTML page show. */
struct queues_view {
    struct queue_tree *tree;
    const struct map *user_limits; /* the values are the queues that limit users and groups */
    const struct map *refusals;    /* a queue's name -> why it takes no jobs */
    const char *task_count;        /* the name of the resource that counts tasks */
};

/* Where the input leaves a few possibilities open, such as what a webhook does, each is a variant
 * of the cluster, and a question is asked once of each. */
struct variant_ops {
    /* Returns whether there may be more than one. Call it once, after the first simulate(). */
    bool (*begin)(struct frontend *frontend);
    /* Returns how many the question has met so far. The number never falls. */
    size_t (*count)(const struct frontend *frontend);
    /* Switches to a variant, while no simulation is open. */
    void (*choose)(struct frontend *frontend, size_t number);
    /* Returns whether the chosen variant should be shown in place of an earlier one that leaves the
     * same room. */
    bool (*wins_ties)(const struct frontend *frontend);
    /* Notes a doubt if the answers differ. There is one atom for each variant. */
    void (*note_doubts)(struct frontend *frontend, const void *const *answers);
};

struct frontend_ops {
    const char *name;     /* of the orchestrator, for messages */
    const char *profiles; /* the values of --profile that select it, separated by spaces */
    const char *task_noun;
    const char *uncounted_heading; /* above the pending tasks that do not affect the verdict */

    /* Loading. */

    /* Returns whether a file that begins this way is the orchestrator's. The default frontend has
     * none, and gets the files that no other recognizes. */
    bool (*recognizes)(const struct doc_preview *preview);
    const char *suffixes; /* optional: of its files that are not JSON or YAML */
    /* Optional: refuses a path that users of this orchestrator are likely to give by mistake. */
    stow_status (*check_path)(const char *path, stow_error *err);
    /* Makes an empty cluster, and reads `config` unless that is NULL. It sets `*out` even if it
     * fails, and the caller must close that. */
    stow_status (*open)(struct frontend **out, const struct frontend_request *request,
                        struct doc_input *config, stow_error *err);
    stow_status (*load)(struct frontend *frontend, struct doc_input *input, bool is_proposal,
                        stow_error *err);
    /* Puts the objects into the engine. `empty_list` names an input that held only "[]", or is
     * NULL. */
    stow_status (*build)(struct frontend *frontend, const char *empty_list, stow_error *err);
    void (*close)(struct frontend *frontend);

    /* Questions. */

    /* Opens a simulation of the cluster, which the caller releases. It reports errors in `err`. */
    struct simulation *(*simulate)(struct frontend *frontend, stow_error *err);
    const struct variant_ops *variants; /* optional */
    /* Explains the named task, and makes it the task that fixes are searched for. Call it in a
     * trial. */
    stow_status (*why)(struct frontend *frontend, struct simulation *sim, const char *task,
                       struct why_view *out, stow_error *err);
    /* Chooses the columns of `top`; with `shows_all`, even those of little interest. If there is a
     * proposal, the caller has placed it. */
    stow_status (*top)(struct frontend *frontend, struct simulation *sim, bool shows_all,
                       struct top_view *out);
    struct queues_view (*queues)(struct frontend *frontend); /* optional */
    /* Optional: lists what has changed since the cluster was loaded. */
    void (*list_quota_changes)(struct frontend *frontend, struct quota_changes *out);

    /* Words. Each text is an atom. */

    /* Returns a rounded amount for a table. */
    const char *(*amount_text)(const struct frontend *frontend, const char *resource, wide amount);
    /* Describes a node's taints or the like. With `in_full`, nodes that differ get different texts.
     */
    const char *(*node_state)(const struct frontend *frontend, node_id node, bool in_full);
    /* Both are NULL if the orchestrator's devices are shown as resources. The second returns how
     * many bytes or other whole units one of a capacity's own units is, or 0 to leave it out. */
    struct device_name (*name_device)(const struct frontend *frontend, const struct device *device);
    long double (*capacity_unit)(const struct device *device, const char *capacity);
    /* These add the orchestrator's own keys to a JSON object. The last two are optional, and get
     * the `source` of a task's row and a `failure` of a view. */
    void (*write_node)(const struct frontend *frontend, node_id node, json_writer *json);
    void (*write_task)(const struct frontend *frontend, const void *source, json_writer *json);
    void (*write_failure)(const void *failure, json_writer *json);
};

#endif
