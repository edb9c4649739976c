/* throughput: how many pods each scheduler has bound by each second. */
#include "eval/live/scenarios.h"

/* Finer than a second, with at most a thousand points. */
static struct series running_sum(struct contest *contest, const struct heat *heat, size_t slots)
{
    double step = slots <= 10 ? 0.01 : slots <= 100 ? 0.1 : 1;
    double *sums =
        must(arena_array(&contest->arena, (size_t)((double)slots / step) + 2, sizeof *sums));
    size_t count = 1;
    EACH_IN (i, &heat->pods) {
        size_t point = (size_t)((heat->pods.at[i].at[STAGE_SCHEDULED] - heat->began) / step) + 1;
        sums[point]++;
        count = point < count ? count : point + 1;
    }
    for (size_t i = 1; i < count; i++)
        sums[i] += sums[i - 1];
    return (struct series){contest->entrant.scheduler, sums, count, .step = step};
}

void throughput_take(struct contest *contest, const struct heat *heat, int depth)
{
    size_t slots;
    double *counts = heat_distribution(heat, STAGE_SCHEDULED, &slots);
    struct text text = {0};
    text_add(&text, "seconds: %zu, throughputDistribution: [", slots);
    for (size_t i = 0; i < slots; i++)
        text_add(&text, "%.0f%s", counts[i], i + 1 < slots ? " " : "]");
    tree_add(contest->tree, depth, "get scheduled time distribution", text.at);
    must_push(&contest->lines, running_sum(contest, heat, slots));
    vec_free(&text);
    free(counts);
}

void throughput_draw(struct contest *contest, size_t pods)
{
    tree_add_chart(
        contest->tree, 2, "output chart",
        arena_format(&contest->arena, "throughput-case%zu-%zu.svg", contest->of->index, pods),
        &(struct chart){"Scheduling Throughput", "Seconds", "Number of Scheduled Pods",
                        contest->lines.at, contest->lines.count});
}
