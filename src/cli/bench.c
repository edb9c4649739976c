/* stowplan bench */
#include "bench/scenario.h"
#include "cli/bench_report.h"
#include "report/terminal.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

static stow_status save(const char *folder, const char *name, const char *suffix,
                        const struct text *content, stow_error *err)
{
    struct text path = {0};
    text_add(&path, "%s/%s%s", folder, name, suffix);
    for (char *space = path.at + strlen(folder); (space = strchr(space, ' '));)
        *space = '-';
    FILE *file = mkdir(folder, 0777) == 0 || errno == EEXIST ? fopen(path.at, "w") : NULL;
    bool saved = file && fwrite(content->at, 1, content->count, file) == content->count;
    saved = file && fclose(file) == 0 && saved;
    if (!saved)
        error_set(err, STOW_EINVAL, "%s: %s", path.at, strerror(errno));
    vec_free(&path);
    return saved ? STOW_OK : STOW_EINVAL;
}

static stow_status save_inputs(const struct bench_case *which, const char *folder, stow_error *err)
{
    struct text cluster = {0}, proposal = {0};
    which->suite->write(which, &cluster, &proposal);
    stow_status status = save(folder, which->name, ".json", &cluster, err);
    if (status == STOW_OK && proposal.count)
        status = save(folder, which->name, ".job.json", &proposal, err);
    vec_free(&cluster);
    vec_free(&proposal);
    return status;
}

static stow_status save_scenario(const struct suite *suite, const char *folder, stow_error *err)
{
    struct text text = {0};
    text_add(&text, "%s", suite->scenario);
    stow_status status = save(folder, suite->name, ".yaml", &text, err);
    vec_free(&text);
    return status;
}

static stow_status measure(const struct options *options, struct bench_result *r, stow_error *err)
{
    size_t repeats = (size_t)options->repeats;
    struct bench_run run = {options->kernels, options->clusters.at, options->clusters.count,
                            repeats, must_array(repeats, double)};
    stow_error said;
    stow_status status = r->of.suite->measure(&r->of, &run, r->of.settings ? &said : err);
    if (status != STOW_OK && r->of.settings)
        error_set(err, status, "%s: %s: %s", options->arguments.at[0], r->of.name, said.message);
    double median = bench_median(run.seconds, repeats);
    *r = (struct bench_result){r->of,     median,   run.seconds[0], run.seconds[repeats - 1],
                               run.fault, run.steps};
    free(run.seconds);
    return status;
}

static stow_status run_cases(const struct options *options, struct bench_results *results,
                             stow_error *err)
{
    bool shows_progress = isatty(STDERR_FILENO);
    if (options->inputs_folder && results->at->of.settings)
        return save_scenario(results->at->of.suite, options->inputs_folder, err);
    for (struct bench_result *r = results->at; r < results->at + results->count; r++) {
        if (shows_progress) {
            (void)fprintf(stderr, "%td of %zu: ", r - results->at + 1, results->count);
            terminal_put(&(struct terminal){stderr}, PLAIN, r->of.name, 60);
        }
        stow_status status = options->inputs_folder
                                 ? save_inputs(&r->of, options->inputs_folder, err)
                                 : measure(options, r, err);
        if (shows_progress)
            (void)fputs("\r\033[K", stderr);
        TRY(status);
    }
    if (!options->inputs_folder)
        bench_report(options, results);
    return STOW_OK;
}

static stow_status choose_cases(const struct options *options, struct scenario *scenario,
                                struct bench_results *out, stow_error *err)
{
    TRY(scenario_load(scenario, options->arguments.at[0], err));
    const struct bench_case *first = scenario->cases.at;
    if (options->inputs_folder && !suite_named(options->arguments.at[0]))
        return error_set(err, STOW_EINVAL, "--save-inputs takes a suite, and not a file");
    EACH_IN (i, &options->clusters) {
        if (!first->suite->takes_states)
            return error_set(err, STOW_EINVAL, "the suite %s takes no -c", first->suite->name);
        if (text_is(options->clusters.at[i], "-"))
            return error_set(err, STOW_EINVAL,
                             "each case reads -c again, so it cannot be standard input");
    }
    for (const struct bench_case *which = first; which < first + scenario->cases.count; which++)
        if (options->case_glob ? fnmatch(options->case_glob, which->name, 0) == 0
                               : !which->is_large)
            must_push(out, (struct bench_result){*which});
    return out->count ? STOW_OK
                      : error_set(err, STOW_EINVAL, "no case matches \"%s\"; the first is \"%s\"",
                                  options->case_glob ? options->case_glob : "routine", first->name);
}

static int run(const struct options *options, stow_error *err)
{
    struct scenario scenario = {0};
    struct bench_results results = {0};
    bool ran = choose_cases(options, &scenario, &results, err) == STOW_OK && results.count &&
               run_cases(options, &results, err) == STOW_OK;
    bool any_fault = false;
    EACH_IN (i, &results) {
        any_fault |= results.at[i].fault != NULL;
        vec_free(&results.at[i].steps);
    }
    vec_free(&results);
    scenario_free(&scenario);
    return ran ? any_fault : EXIT_BAD_INPUT;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "How fast?",
    .argument = "SUITE|FILE",
    .flags = "cluster case repeat save-inputs output",
    .about = "Times scheduling on generated clusters, and checks each result against a naive\n"
             "scheduler. The suites are: " SUITE_NAMES ".\n"
             "Nomad's can run on top of a state of your own, given with -c. The last two are\n"
             "scenario files, which --save-inputs writes out for you to edit and run.\n",
    .examples =
        "  stowplan bench kubernetes\n"
        "  stowplan bench nomad --case '10000 nodes 75 racks *'\n"
        "  stowplan bench nomad --case BenchmarkSchedulerExample -c state.snap\n"
        "  stowplan bench mesos --case DeclineOffers/22 --repeat 1\n"
        "  stowplan bench aurora --save-inputs . && stowplan bench aurora.yaml\n"
        "  STOWPLAN_VECTOR=portable stowplan bench kubernetes --case '*different' -o json\n",
    .run = run,
};
