/* Estimates run times. For each submitter it keeps a moving average of log(run time / time
 * limit). */
#include "sched/queue/sjf.h"

#include <math.h>

enum {
    SHORTEST_RUN_SECONDS = 10,
    LONGEST_SCALE_SECONDS = 7 * 24 * 3600, /* otherwise one huge time limit would turn aging off */
};

/* docs/pack.md explains how these were chosen. The first two are multiples of the longest time
 * limit. */
static const double aged_after = 0.8, due_after = 1.4, weight_of_last_run = 0.5;

static double log_ratio_in(const struct map_slot *slot)
{
    double log_ratio = 0;
    if (slot)
        memcpy(&log_ratio, &slot->number, sizeof log_ratio);
    return log_ratio;
}

void sjf_note_arrival(struct queue_tree *tree, task_id task)
{
    const struct time_limit *time_limit = task_at(tree->cluster, task)->group->time_limit;
    if (time_limit && time_limit->seconds > tree->longest_time_limit)
        tree->longest_time_limit = time_limit->seconds < LONGEST_SCALE_SECONDS
                                       ? time_limit->seconds
                                       : LONGEST_SCALE_SECONDS;
}

stow_status sjf_note_end(struct queue_tree *tree, task_id task)
{
    const struct task *ended = task_at(tree->cluster, task);
    const struct time_limit *time_limit = ended->group->time_limit;
    if (!tree->policy.shortest_job_first || !time_limit || !time_limit->submitter ||
        ended->started > tree->cluster->now)
        return STOW_OK;
    struct map_slot *slot = map_slot(&tree->run_time_ratios, MAP_KEY(time_limit->submitter));
    if (!slot)
        return STOW_ENOMEM;
    double run = fmax((double)(tree->cluster->now - ended->started), SHORTEST_RUN_SECONDS);
    double log_ratio = log_ratio_in(slot);
    log_ratio += weight_of_last_run * (log(fmin(run / (double)time_limit->seconds, 1)) - log_ratio);
    memcpy(&slot->number, &log_ratio, sizeof log_ratio);
    return STOW_OK;
}

void sjf_reset(struct queue_tree *tree)
{
    tree->longest_time_limit = 0;
    map_free(&tree->run_time_ratios);
}

void sjf_mark_atoms(const struct queue_tree *tree)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&tree->run_time_ratios, &cursor));)
        atom_mark(map_key_pointer(slot));
}

static bool is_aged(const struct queue_tree *tree, const struct task *task)
{
    return task_created(tree->cluster, task) &&
           (double)(tree->cluster->now - task_created(tree->cluster, task)) >
               aged_after * (double)tree->longest_time_limit;
}

int64_t sjf_precedence(const struct queue_tree *tree, task_id task)
{
    const struct task *waiting = task_at(tree->cluster, task);
    const struct time_limit *time_limit = waiting->group->time_limit;
    if (is_aged(tree, waiting))
        return INT64_MIN / 2 + task_created(tree->cluster, waiting);
    if (!time_limit)
        return NEVER;
    double log_ratio =
        log_ratio_in(map_find(&tree->run_time_ratios, MAP_KEY(time_limit->submitter)));
    return (int64_t)(1000 * (double)time_limit->seconds * exp(log_ratio));
}

int64_t sjf_due_at(const struct queue_tree *tree, task_id task)
{
    const struct task *waiting = task_at(tree->cluster, task);
    return tree->policy.shortest_job_first && is_aged(tree, waiting)
               ? task_created(tree->cluster, waiting) +
                     (int64_t)(due_after * (double)tree->longest_time_limit)
               : tree->cluster->now;
}
