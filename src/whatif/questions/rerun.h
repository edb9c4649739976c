/* Reruns. */
#ifndef WHATIF_QUESTIONS_RERUN_H
#define WHATIF_QUESTIONS_RERUN_H

#include "whatif/questions/trial.h"

enum {
    MIN_RERUNS = 8,
    HARDEST_RERUN = 1, /* as a rule: the small tasks come first, and are spread over all the room */
};

/* A search stops at the edge of what holds, where rare orders matter most. */
enum rerun_purpose {
    RERUNS_FOR_ANSWER = 1,
    RERUNS_FOR_SEARCH = 2, /* times as many reruns, unless the cluster is large */
};

/* Whether the profile is `pack`. */
bool simulation_uses_pack(const struct simulation *sim);
/* Whether a search may return only what holds in the reruns. */
bool search_needs_reruns(const struct simulation *sim);

/* For so many tasks. There are more where they are cheap. */
size_t rerun_count(const struct simulation *sim, size_t tasks, enum rerun_purpose purpose);
/* Its `ignores_priority` says whether tasks are to arrive one by one. */
struct perturbation rerun_perturbation(const struct simulation *sim, size_t rerun);
/* The first of `count` reruns that `is_found`, or 0. */
size_t rerun_find(struct simulation *sim, size_t count,
                  bool (*is_found)(void *context, size_t rerun), void *context);

/* The same three, for a play. */
size_t run_rerun_count(const struct simulation *sim, size_t tasks, enum rerun_purpose purpose);
struct perturbation run_perturbation(const struct simulation *sim, size_t rerun);
void run_in_order(struct simulation *sim, size_t rerun, struct outcome *out);
/* For a trial that began before a play. The next play numbers its tasks as this one did, which its
 * shuffle depends on. That is safe because a play, unlike a move, begins with no task in line. */
void run_undo(struct simulation *sim, struct trial trial);
/* Whether the play that stands leaves out a task that it should have placed. */
bool run_fails(struct simulation *sim, const struct outcome *outcome);

/* Plays, and returns whether some rerun succeeds where our own order fails, or the reverse. It
 * leaves standing the rerun of the cluster's chance if that is set, and else one that succeeds. */
bool run_with_reruns(struct simulation *sim, struct outcome *out);
/* Makes the play that a question comes on top of, and returns which rerun that is. */
size_t run_before_question(struct simulation *sim, struct outcome *out);
/* Records that a plan depends on order, which leaves a yes in doubt. A no stays as it is. */
void view_mark_order_dependent(struct simulation *sim, struct plan_view *view);
/* As run_with_reruns(), for the answer of `place`. */
void run_and_describe(struct simulation *sim, struct plan_view *out);

/* A question that is asked after each rerun of the play. */
struct order_check {
    size_t rerun;
    struct outcome outcome; /* of the play; the question may use it again */
    bool seeks_success;     /* our own order has failed, and so has each rerun so far */

    /* The question's to change: */
    bool passes;
    bool always_fails; /* it fails after any play */
    bool has_seen_all; /* another failure would tell it nothing new */
};

/* Before the play. It asks after our own order and each rerun, unless there is nothing to place or
 * the proposal fails. `tasks` is how many the question places. Returns the rerun that the play is
 * to follow: 0, unless the question holds only after another. */
size_t run_order_check(struct simulation *sim, size_t tasks,
                       void (*ask)(struct order_check *, void *context), void *context);

#endif
