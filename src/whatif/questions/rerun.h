/* A rerun repeats a run or a removal as another scheduler might do it, with another order of tasks,
 * other samples of nodes and other tie-breaks. An answer that changes in some rerun depends on
 * order, so it is in doubt.
 *
 * Reruns are numbered from 1. Number 0 is the default order, which is stowplan's own. Reruns are
 * seeded, so a rerun that has been undone can be repeated exactly. */
#ifndef WHATIF_QUESTIONS_RERUN_H
#define WHATIF_QUESTIONS_RERUN_H

#include "whatif/questions/trial.h"

enum {
    MIN_RERUNS = 8,
    /* Rerun 1 usually fails first: the small tasks come first, and spread over all the free
     * room. */
    HARDEST_RERUN = 1,
};

/* What reruns are for. The value multiplies their number, unless the cluster is large. A search
 * gets more, because it stops at a plan that only just works, where rare orders matter most. */
enum rerun_purpose {
    RERUNS_FOR_ANSWER = 1,
    RERUNS_FOR_SEARCH = 2,
};

/* Returns whether the scheduling profile is `pack`. */
bool simulation_uses_pack(const struct simulation *sim);
/* Returns whether a search must return a plan that works in every rerun. */
bool search_needs_reruns(const struct simulation *sim);

/* Returns how many reruns to make when each places `tasks` tasks. Small cases get more. */
size_t rerun_count(const struct simulation *sim, size_t tasks, enum rerun_purpose purpose);
/* Returns the perturbation that makes a rerun differ from the default order. Its `ignores_priority`
 * says whether the tasks are to arrive one by one. */
struct perturbation rerun_perturbation(const struct simulation *sim, size_t rerun);
/* Calls `is_found` for the reruns 1 to `count`. Returns the first for which it is true, or 0. */
size_t rerun_find(struct simulation *sim, size_t count,
                  bool (*is_found)(void *context, size_t rerun), void *context);
/* Does the same on every core. `is_found` must undo its trials, and what it writes to `context` may
 * be lost. */
size_t rerun_find_parallel(struct simulation *sim, size_t count,
                           bool (*is_found)(void *context, size_t rerun), void *context);

/* These two are rerun_count() and rerun_perturbation() for a run, as opposed to a removal. */
size_t run_rerun_count(const struct simulation *sim, size_t tasks, enum rerun_purpose purpose);
struct perturbation run_perturbation(const struct simulation *sim, size_t rerun);
/* Makes a run in the order of a rerun, or in the default order if `rerun` is 0. */
void run_in_order(struct simulation *sim, size_t rerun, struct outcome *out);
/* Does the same for a caller that will neither describe the run nor resume it, and that needs only
 * the names of the unplaced tasks. */
void run_for_outcome(struct simulation *sim, size_t rerun, struct outcome *out);
/* Undoes a trial that began before a run, and also resets the count of arrivals. The next run then
 * numbers its tasks as this one did, which its shuffle depends on. That is safe because a run,
 * unlike a removal, begins with empty pending queues. */
void run_undo(struct simulation *sim, struct trial trial);
/* Returns whether the run that is in effect left out a task that it should have placed. */
bool run_fails(struct simulation *sim, const struct outcome *outcome);

/* Makes a run and its reruns. Returns whether some rerun succeeds where the default order fails, or
 * the reverse. If the cluster's perturbation selects a rerun, that rerun is left in effect.
 * Otherwise the default order is, unless it fails and some rerun succeeds. */
bool run_with_reruns(struct simulation *sim, struct outcome *out);
/* Makes the run that a question such as a drain builds on. Returns the number of the rerun that is
 * in effect. */
size_t run_before_question(struct simulation *sim, struct outcome *out);
/* Records that a plan depends on order, which puts a yes in doubt. A no stays a no. */
void view_mark_order_dependent(struct simulation *sim, struct plan_view *view);
/* Calls run_with_reruns() and describes the result. This is the answer of `place`. */
void run_and_describe(struct simulation *sim, struct plan_view *out);

/* The state of run_order_check(), which asks a question after each rerun of the run. */
struct order_check {
    size_t rerun;
    struct outcome outcome; /* the run's outcome; the question may overwrite it */
    bool seeks_success;     /* the default order has failed, and so has every rerun so far */

    /* The question sets these: */
    bool passes;
    bool always_fails;           /* the question would fail after any run */
    bool needs_no_more_failures; /* further failures would not change the answer */
};

/* Calls `ask` after a run in the default order and after each rerun, and undoes each. It skips a
 * run in which the proposal fails, and asks nothing if the run places nothing. Call it before the
 * run of the answer. `tasks` is how many tasks the question itself places. Returns the rerun that
 * the answer should use: 0, unless the question passes only after another. */
size_t run_order_check(struct simulation *sim, size_t tasks,
                       void (*ask)(struct order_check *, void *context), void *context);

#endif
