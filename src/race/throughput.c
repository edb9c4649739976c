/* throughput: how many pods each scheduler has bound by each second. */
#include "race/scenarios.h"

void throughput_take(struct contest *contest, const struct heat *heat, int depth)
{
    size_t slots;
    double *counts = heat_distribution(heat, STAGE_SCHEDULED, &slots),
           *sums = must(arena_array(&contest->arena, slots, sizeof *sums));
    struct text text = {0};
    text_add(&text, "seconds: %zu, throughputDistribution: [", slots);
    for (size_t i = 0; i < slots; i++) {
        text_add(&text, "%.0f%s", counts[i], i + 1 < slots ? " " : "]");
        sums[i] = counts[i] + (i ? sums[i - 1] : 0);
    }
    tree_add(contest->tree, depth, "get scheduled time distribution", text.at);
    must_push(&contest->lines, (struct series){contest->entrant.scheduler, sums, slots});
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
