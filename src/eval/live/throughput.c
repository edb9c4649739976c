/* The scenario throughput, which shows how many pods each scheduler has bound by each second. */
#include "eval/live/scenarios.h"

/* Returns the number of bound pods over time. A short run gets steps of less than a second, up to a
 * thousand points. */
static struct series running_sum(struct case_state *state, const struct live_run *run, size_t slots)
{
    double step = slots <= 10 ? 0.01 : slots <= 100 ? 0.1 : 1;
    double *sums =
        must(arena_array(&state->arena, (size_t)((double)slots / step) + 2, sizeof *sums));
    size_t count = 1;
    EACH_IN (i, &run->pods) {
        size_t point = (size_t)((run->pods.at[i].at[STAGE_SCHEDULED] - run->began) / step) + 1;
        sums[point]++;
        count = point < count ? count : point + 1;
    }
    for (size_t i = 1; i < count; i++)
        sums[i] += sums[i - 1];
    return (struct series){state->candidate.scheduler, sums, count, .step = step};
}

void throughput_report(struct case_state *state, const struct live_run *run, int depth)
{
    size_t slots;
    double *counts = live_run_count_by_second(run, STAGE_SCHEDULED, &slots);
    struct text text = {0};
    text_add(&text, "seconds: %zu, throughputDistribution: [", slots);
    for (size_t i = 0; i < slots; i++)
        text_add(&text, "%.0f%s", counts[i], i + 1 < slots ? " " : "]");
    result_tree_add(state->tree, depth, "get scheduled time distribution", text.at);
    must_push(&state->lines, running_sum(state, run, slots));
    vec_free(&text);
    free(counts);
}

void throughput_draw(struct case_state *state, size_t pods)
{
    result_tree_add_chart(
        state->tree, 2, "output chart",
        arena_format(&state->arena, "throughput-case%zu-%zu.svg", state->perf_case->index, pods),
        &(struct chart){"Scheduling Throughput", "Seconds", "Number of Scheduled Pods",
                        state->lines.at, state->lines.count});
}
