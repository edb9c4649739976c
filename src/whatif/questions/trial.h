/* Trying something on a scene, and trying it again as another scheduler might do it.
 *
 * Reruns are numbered from 1, and 0 is our own order. Each has its own order of tasks, samples of
 * nodes and ties. They are seeded, so one that has been undone can be made again. */
#ifndef WHATIF_QUESTIONS_TRIAL_H
#define WHATIF_QUESTIONS_TRIAL_H

#include "sched/engine/shape.h"
#include "sched/engine/transaction.h"
#include "whatif/questions/scene.h"

enum {
    FEWEST_RERUNS = 8,
    HARDEST_RERUN = 1, /* as a rule: the small tasks come first, and are spread over all the room */
};

/* A search stops at the edge of what holds, where rare orders matter most. */
enum rigour {
    TO_ANSWER = 1,
    TO_SEARCH = 2, /* times as many reruns, unless the cluster is large */
};

struct trial {
    struct transaction transaction;
    size_t mark;
    uint64_t arrivals;
};

/* They nest, and end in the reverse order. */
struct trial trial_begin(struct scene *scene);
void trial_undo(struct scene *scene, struct trial trial);
void trial_keep(struct scene *scene);

void outcome_clear(struct outcome *outcome);
void outcome_free(struct outcome *outcome);

static inline size_t outcome_tasks(const struct outcome *outcome)
{
    return outcome->placed.count + outcome->missed.count;
}

/* Whether the profile is `pack`. */
bool scene_packs(const struct scene *scene);
/* Whether a search may return only what holds in the reruns. */
bool search_needs_reruns(const struct scene *scene);

/* For so many tasks. There are more where they are cheap. */
size_t rerun_count(const struct scene *scene, size_t tasks, enum rigour rigour);
/* Its `ignores_priority` says whether tasks are to arrive one by one. */
struct chance rerun_chance(const struct scene *scene, size_t rerun);
/* The first of `count` reruns that `is_found`, or 0. */
size_t rerun_find(struct scene *scene, size_t count, bool (*is_found)(void *context, size_t rerun),
                  void *context);

/* The same three, for a play. */
size_t play_rerun_count(const struct scene *scene, size_t tasks, enum rigour rigour);
struct chance play_chance(const struct scene *scene, size_t rerun);
void play_rerun(struct scene *scene, size_t rerun, struct outcome *out);
/* For a trial that began before a play. The next play numbers its tasks as this one did, which its
 * shuffle depends on. That is safe because a play, unlike a move, begins with no task in line. */
void play_undo(struct scene *scene, struct trial trial);
/* Whether the play that stands leaves out a task that it should have placed. */
bool play_fails(struct scene *scene, const struct outcome *outcome);

/* Plays, and returns whether some rerun succeeds where our own order fails, or the reverse. It
 * leaves standing the rerun of the cluster's chance if that is set, and else one that succeeds. */
bool play_checked(struct scene *scene, struct outcome *out);
/* Makes the play that a question comes on top of, and returns which rerun that is. */
size_t play_first(struct scene *scene, struct outcome *out);
/* Records that a plan depends on order, which leaves a yes in doubt. A no stays as it is. */
void view_depends_on_order(struct scene *scene, struct plan_view *view);
/* As play_checked(), for the answer of `place`. */
void play_judged(struct scene *scene, struct plan_view *out);

/* A question that is asked after each rerun of the play. */
struct survey {
    size_t rerun;
    struct outcome outcome; /* of the play; the question may use it again */
    bool seeks;             /* our own order has failed, and so has each rerun so far */

    /* The question's to change: */
    bool holds;
    bool is_futile;    /* it fails after any play */
    bool has_seen_all; /* another failure would tell it nothing new */
};

/* Before the play. It asks after our own order and each rerun, unless there is nothing to place or
 * the proposal fails. `tasks` is how many the question places. Returns the rerun that the play is
 * to follow: 0, unless the question holds only after another. */
size_t play_survey(struct scene *scene, size_t tasks, void (*ask)(struct survey *, void *context),
                   void *context);

/* Lent as for shape_of(). */
const struct shape *scene_shape(struct scene *scene, task_id task);
/* How many nodes a shape fits, counting no further than the block in which there are `enough`. */
size_t shape_room(struct cluster *cluster, const struct shape *shape, size_t enough);
/* Of one block, the nodes that the shape's static rules allow. */
uint64_t shape_reach(struct cluster *cluster, const struct shape *shape, node_id block);

#endif
