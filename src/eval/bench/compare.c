/* Matches cases with their baselines by name, and classifies each change. */
#include "eval/bench/compare.h"

static const double min_change_ratio = 1.1;

void results_compare(struct bench_results *results, const struct bench_results *old)
{
    results->baseline = old;
    EACH_IN (i, results)
        EACH_IN (j, old)
            if (text_is(results->suite, old->suite) &&
                text_is(results->at[i].name, old->at[j].name) && old->at[j].median > 0 &&
                !results->at[i].failure && !old->at[j].failure)
                results->at[i].baseline = &old->at[j];
}

static size_t first_operations(const struct bench_result *result)
{
    return result->steps.count ? result->steps.at->operations : 0;
}

static bool did_same_work(const struct bench_result *a, const struct bench_result *b)
{
    return a->nodes == b->nodes && first_operations(a) == first_operations(b) &&
           (a->parameters && b->parameters ? text_is(a->parameters, b->parameters)
                                           : a->parameters == b->parameters);
}

const char *bench_result_change(const struct bench_result *result)
{
    const struct bench_result *before = result->baseline;
    if (!before)
        return NULL;
    if (!did_same_work(result, before))
        return "unlike";
    bool is_slower =
        result->median > before->median * min_change_ratio && result->fastest > before->slowest;
    bool is_faster =
        before->median > result->median * min_change_ratio && before->fastest > result->slowest;
    return !is_slower && !is_faster                     ? "same"
           : result->repeats < 2 || before->repeats < 2 ? "unsure"
           : is_slower                                  ? "slower"
                                                        : "faster";
}
