/* What the commands that read a dump share: its dialect, loading it, and the end of every answer.
 */
#ifndef CLI_OFFLINE_H
#define CLI_OFFLINE_H

#include "cli/options.h"
#include "kube/quantity.h"
#include "nomad/plan.h"
#include "report/grouping.h"
#include "report/json.h"
#include "report/table.h"

enum {
    TABLE_ROWS = 30 /* in one section; `-o wide` has no limit */
};

struct offline;

/* What `top` shows. The functions are the dialect's. */
struct top_view {
    const struct cluster *cluster;
    VEC(const struct resource *) resources;
    const char *headings;                    /* of the first resources, separated by tabs */
    const struct resource *may_be_unbounded; /* where its capacity is `no_bound` */
    int64_t no_bound;
    const char *state_heading, *legend;
    size_t pending;

    const char *(*node_name)(const struct offline *offline, node_id node);
    /* An atom. `in_full` tells apart all nodes that should not share a row. */
    const char *(*state)(const struct offline *offline, node_id node, bool in_full);
    struct amount_text (*format)(const char *resource, wide amount);
    void (*write_node)(const struct offline *offline, node_id node, json_writer *json);
    void (*write_queues)(const struct offline *offline, json_writer *json); /* optional */
    void (*print_queues)(const struct offline *offline);                    /* optional */
};

/* Each question stops the clock when its work is done. */
struct dialect {
    const char *task_noun, *uncounted_heading;
    stow_status (*place)(struct offline *offline, struct plan_view *out, stow_error *err);
    stow_status (*why)(struct offline *offline, struct why_view *out, stow_error *err);
    stow_status (*top)(struct offline *offline, struct top_view *out, stow_error *err);

    /* Optional: the members that a view's own records add to the JSON. */
    void (*write_task)(const struct offline *offline, const void *source, json_writer *json);
    void (*write_failure)(const void *failure, json_writer *json);
};

extern const struct dialect kube_dialect, nomad_dialect;

struct offline {
    const struct options *options;
    const struct dialect *dialect;
    struct kube *kube;
    struct nomad *nomad;
    struct atoms *atoms; /* the dialect's, like the notes */
    const struct notes *notes;
    bool has_proposals;
    struct terminal terminal;
    bool is_wide;
    const char *namespace; /* from -n or the kubeconfig's context, or NULL */
    double loaded_at, load_seconds, place_seconds;
};

/* Loads the input, then calls `answer`, which returns the exit status. */
int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err);
/* Call when the work is done, and before printing. */
void offline_stop_clock(struct offline *offline);

const char *verdict_name(enum verdict verdict);
/* To begin a sentence. */
const char *verdict_word(enum verdict verdict);
enum tone verdict_tone(enum verdict verdict);

/* Whether a section that has printed `rows` may print another. */
bool offline_has_room(const struct offline *offline, size_t rows);
/* Says how many of a section's `rows` were left out, if any. */
void offline_say_more(const struct offline *offline, size_t rows);
void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal);

/* What cannot be told, what was assumed, and the timings. */
void offline_print_notes(const struct offline *offline);
void offline_write_notes(const struct offline *offline, json_writer *json);

#endif
