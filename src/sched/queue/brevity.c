/* A submitter's habit is a moving mean of the logarithm of run time over allowance. */
#include "sched/queue/brevity.h"

#include <math.h>

enum {
    SHORTEST_RUN_SECONDS = 10,
    LONGEST_SCALE_SECONDS = 7 * 24 * 3600, /* or one huge allowance would turn ageing off */
};

/* docs/pack.md says how these were chosen. The first two are multiples of the longest allowance. */
static const double aged_after = 0.8, due_after = 1.4, weight_of_last_run = 0.5;

static double habit_in(const struct map_slot *slot)
{
    double habit = 0;
    if (slot)
        memcpy(&habit, &slot->number, sizeof habit);
    return habit;
}

void brevity_note_arrival(struct share *share, task_id task)
{
    const struct allowance *allowance = task_at(share->cluster, task)->group->allowance;
    if (allowance && allowance->seconds > share->longest_allowance)
        share->longest_allowance =
            allowance->seconds < LONGEST_SCALE_SECONDS ? allowance->seconds : LONGEST_SCALE_SECONDS;
}

stow_status brevity_note_end(struct share *share, task_id task)
{
    const struct task *ended = task_at(share->cluster, task);
    const struct allowance *allowance = ended->group->allowance;
    if (!share->policy.favours_short || !allowance || !allowance->submitter ||
        ended->started > share->cluster->now)
        return STOW_OK;
    struct map_slot *slot = map_slot(&share->habits, MAP_KEY(allowance->submitter));
    if (!slot)
        return STOW_ENOMEM;
    double run = fmax((double)(share->cluster->now - ended->started), SHORTEST_RUN_SECONDS);
    double habit = habit_in(slot);
    habit += weight_of_last_run * (log(fmin(run / (double)allowance->seconds, 1)) - habit);
    memcpy(&slot->number, &habit, sizeof habit);
    return STOW_OK;
}

void brevity_forget(struct share *share)
{
    share->longest_allowance = 0;
    map_free(&share->habits);
}

void brevity_mark(const struct share *share)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&share->habits, &cursor));)
        atom_mark(map_key_pointer(slot));
}

static bool is_aged(const struct share *share, const struct task *task)
{
    return task->created && (double)(share->cluster->now - task->created) >
                                aged_after * (double)share->longest_allowance;
}

int64_t brevity_precedence(const struct share *share, task_id task)
{
    const struct task *waiting = task_at(share->cluster, task);
    const struct allowance *allowance = waiting->group->allowance;
    if (is_aged(share, waiting))
        return INT64_MIN / 2 + waiting->created;
    if (!allowance)
        return NEVER;
    double habit = habit_in(map_find(&share->habits, MAP_KEY(allowance->submitter)));
    return (int64_t)(1000 * (double)allowance->seconds * exp(habit));
}

int64_t brevity_due_at(const struct share *share, task_id task)
{
    const struct task *waiting = task_at(share->cluster, task);
    return share->policy.favours_short && is_aged(share, waiting)
               ? waiting->created + (int64_t)(due_after * (double)share->longest_allowance)
               : share->cluster->now;
}
