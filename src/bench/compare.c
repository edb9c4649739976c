#include "bench/compare.h"

static const double least_change = 1.1;

void results_compare(struct bench_results *results, const struct bench_results *old)
{
    results->before = old;
    EACH_IN (i, results)
        EACH_IN (j, old)
            if (text_is(results->at[i].name, old->at[j].name) && old->at[j].median > 0)
                results->at[i].before = &old->at[j];
}

const char *bench_result_change(const struct bench_result *result)
{
    const struct bench_result *before = result->before;
    if (!before)
        return NULL;
    bool is_slower =
        result->median > before->median * least_change && result->fastest > before->slowest;
    bool is_faster =
        before->median > result->median * least_change && before->fastest > result->slowest;
    return !is_slower && !is_faster                     ? "same"
           : result->repeats < 2 || before->repeats < 2 ? "unsure"
           : is_slower                                  ? "slower"
                                                        : "faster";
}
