#include "eval/bench/suite.h"

#include "eval/bench/machine.h"

#include <assert.h>

const struct suite *suite_named(const char *name)
{
    static const struct suite *const suites[] = {&kubernetes_suite, &nomad_suite, &mesos_suite,
                                                 &aurora_suite, &scale_suite};
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (text_is(name, suites[i]->name))
            return suites[i];
    return NULL;
}

/* The first of `passes` is the one with the twin, and gets the medians of the others. */
static void summarize(struct bench_steps *passes, size_t repeats, struct bench_result *out)
{
    double *totals = must_array(repeats, double), *seconds = must_array(repeats, double),
           *usual = must_array(repeats, double), *slow = must_array(repeats, double);
    EACH_IN (i, passes) {
        for (size_t repeat = 0; repeat < repeats; repeat++) {
            assert(passes[repeat + 1].count == passes->count);
            const struct bench_step *step = &passes[repeat + 1].at[i];
            seconds[repeat] = step->seconds;
            usual[repeat] = step->p50_seconds;
            slow[repeat] = step->p99_seconds;
            totals[repeat] += step->seconds * (double)step->operations;
        }
        passes->at[i].seconds = bench_median(seconds, repeats);
        passes->at[i].p50_seconds = bench_median(usual, repeats);
        passes->at[i].p99_seconds = bench_median(slow, repeats);
    }
    bench_result_time(out, totals, repeats);
    free(totals);
    free(seconds);
    free(usual);
    free(slow);
}

stow_status bench_measure(const struct bench_case *which, struct bench_run run,
                          struct bench_result *out, stow_error *err)
{
    const struct suite *suite = which->suite;
    struct bench_steps *passes = must_array(which->repeats + 1, struct bench_steps);
    stow_status status = STOW_OK;
    *out = (struct bench_result){which->name, which->parameters, .nodes = which->nodes};
    memcpy(out->count_names, suite->count_names, sizeof out->count_names);
    for (size_t i = 0; status == STOW_OK && i <= which->repeats; i++) {
        if (run.on_pass)
            run.on_pass(run.context, i, which->repeats + 1);
        if (i == 1)
            machine_reset_peak();
        status = suite->pass(which, &run, &passes[i], i ? NULL : &out->failure, err);
    }
    out->peak_bytes = machine_peak_bytes();
    if (status == STOW_OK)
        summarize(passes, which->repeats, out);
    out->steps = *passes;
    for (size_t i = 1; i <= which->repeats; i++)
        vec_free(&passes[i]);
    free(passes);
    if (run.kept)
        suite->release(run.kept);
    return status;
}
