/* Lists the suites, and runs the passes of one case. */
#include "eval/bench/suite.h"

#include "eval/bench/machine.h"

#include <assert.h>

const struct suite *suite_named(const char *name)
{
    static const struct suite *const suites[] = {&kubernetes_suite, &nomad_suite, &mesos_suite,
                                                 &aurora_suite,     &scale_suite, &topology_suite};
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (text_is(name, suites[i]->name))
            return suites[i];
    return NULL;
}

/* Stores the medians of the timed passes in the first pass, which is the one that was checked, and
 * sets the result's times. */
static void summarize(struct bench_steps *passes, size_t repeats, struct bench_result *out)
{
    double *totals = must_array(repeats, double), *seconds = must_array(repeats, double),
           *p50 = must_array(repeats, double), *p99 = must_array(repeats, double);
    EACH_IN (i, passes) {
        for (size_t repeat = 0; repeat < repeats; repeat++) {
            assert(passes[repeat + 1].count == passes->count);
            const struct bench_step *step = &passes[repeat + 1].at[i];
            seconds[repeat] = step->seconds;
            p50[repeat] = step->p50_seconds;
            p99[repeat] = step->p99_seconds;
            totals[repeat] += step->seconds * (double)step->operations;
        }
        passes->at[i].seconds = bench_median(seconds, repeats);
        passes->at[i].p50_seconds = bench_median(p50, repeats);
        passes->at[i].p99_seconds = bench_median(p99, repeats);
    }
    bench_result_time(out, totals, repeats);
    free(totals);
    free(seconds);
    free(p50);
    free(p99);
}

stow_status bench_measure(const struct bench_case *bench_case, struct bench_run run,
                          struct bench_result *out, stow_error *err)
{
    const struct suite *suite = bench_case->suite;
    struct bench_steps *passes = must_array(bench_case->repeats + 1, struct bench_steps);
    stow_status status = STOW_OK;
    *out =
        (struct bench_result){bench_case->name, bench_case->parameters, .nodes = bench_case->nodes};
    memcpy(out->count_names, suite->count_names, sizeof out->count_names);
    for (size_t i = 0; status == STOW_OK && i <= bench_case->repeats; i++) {
        if (run.on_pass)
            run.on_pass(run.context, i, bench_case->repeats + 1);
        if (i == 1)
            machine_reset_peak();
        status = suite->pass(bench_case, &run, &passes[i], i ? NULL : &out->failure, err);
    }
    out->peak_bytes = machine_peak_bytes();
    if (status == STOW_OK)
        summarize(passes, bench_case->repeats, out);
    out->steps = *passes;
    for (size_t i = 1; i <= bench_case->repeats; i++)
        vec_free(&passes[i]);
    free(passes);
    if (run.suite_data)
        suite->release(run.suite_data);
    return status;
}
