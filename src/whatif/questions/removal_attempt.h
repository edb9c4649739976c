/* One attempt at a removal, in one order: the tasks of some nodes leave, and their replacements are
 * placed. Only removal.c and drain_plain.c use this. */
#ifndef WHATIF_QUESTIONS_REMOVAL_ATTEMPT_H
#define WHATIF_QUESTIONS_REMOVAL_ATTEMPT_H

#include "whatif/questions/availability.h"
#include "whatif/questions/removal.h"

/* How closely a removal is simulated. */
enum precision {
    /* The nodes are only disabled, and each task chooses among a sample of nodes. */
    QUICK,
    /* The nodes are tainted or deleted, and each task chooses among all nodes. */
    EXACT,
    SAMPLED, /* as EXACT, but each task chooses among a sample of nodes */
};

/* A task that has to leave its node. */
struct evictee {
    task_id task;
    node_id node;
    const char *refusal;
    struct task_impact impact;
    uint64_t node_order; /* tasks leave in the order of this, and then of `rank` */
    int64_t rank;
};

/* A removal in progress. */
struct removal {
    struct simulation *sim;
    const struct node_list *nodes;
    enum removal_mode how;
    bool retries_all; /* every pending task is retried; see resume() */
    bool marks_nodes; /* the nodes are tainted or deleted, not just disabled */
    struct outcome *outcome;
    struct removal_result *report; /* where to report on each task, or NULL */
    bool stops_at_eviction; /* a quick attempt that evicts will be repeated, so it may stop there */
    bool stays;             /* the removal stays in effect for the answer, so it may be described */
    size_t rerun;
    bool has_competitors;
    const struct map *only; /* the set of the names of the tasks that leave, or NULL for all */

    VEC(struct evictee) remaining; /* the tasks that have not left yet */
    size_t times_doubted;          /* the notes' count when the removal began */
    size_t rounds;
    size_t unreplaced; /* how many tasks have left that nothing replaces */
    bool is_contended, may_return;
    /* The tasks that have left. They are recorded only for a report, or if workloads decide the
     * verdict. */
    struct member_events leaving;
};

static inline void removal_free(struct removal *r)
{
    vec_free(&r->remaining);
    vec_free(&r->leaving);
}

/* These two return the members of struct removal_counts, for the removal in effect. */
size_t removal_failures(struct removal *r);
size_t removal_losses(struct removal *r);
/* Returns all that has happened to the tasks of the removal in effect. The caller frees it. */
struct member_events removal_events(struct removal *r);
/* Appends the events of a task that leaves its node with this impact. */
void removal_add_leaving(struct simulation *sim, task_id task, struct task_impact impact,
                         struct member_events *out);

struct task_note evictee_note(struct simulation *sim, const struct evictee *evictee);

/* Makes the removal, and leaves it in effect. */
void removal_perform(struct removal *r, bool takes_sample);
/* Makes the removal in a new trial, which it leaves open in `*trial`. */
void removal_perform_in_trial(struct removal *r, enum precision precision, struct trial *trial);

#endif
