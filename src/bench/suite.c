#include "bench/suite.h"

#include <assert.h>

const struct suite *suite_named(const char *name)
{
    static const struct suite *const suites[] = {&kubernetes_suite, &nomad_suite,
                                                 &nomad_mixed_suite, &mesos_suite, &aurora_suite};
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (text_is(name, suites[i]->name))
            return suites[i];
    return NULL;
}

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

stow_status bench_measure_passes(const struct bench_case *which, bench_pass *pass,
                                 struct bench_run *run, stow_error *err)
{
    TRY(pass(which, &run->steps, &run->fault, err));
    double *seconds = must_array(run->steps.count * run->repeats, double);
    stow_status status = STOW_OK;
    for (size_t repeat = 0; status == STOW_OK && repeat < run->repeats; repeat++) {
        struct bench_steps steps = {0};
        status = pass(which, &steps, NULL, err);
        assert(status != STOW_OK || steps.count == run->steps.count);
        EACH_IN (i, &steps) {
            seconds[i * run->repeats + repeat] = steps.at[i].seconds;
            run->seconds[repeat] += steps.at[i].seconds * (double)steps.at[i].operations;
        }
        vec_free(&steps);
    }
    EACH_IN (i, &run->steps)
        run->steps.at[i].seconds = bench_median(seconds + i * run->repeats, run->repeats);
    free(seconds);
    return status;
}
