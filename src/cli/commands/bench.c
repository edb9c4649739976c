/* `stowplan bench` runs a suite or a scenario file, shows saved results, or runs a live
 * benchmark. */
#include "base/output/folder.h"
#include "cli/options/options.h"
#include "eval/bench/compare.h"
#include "eval/bench/page.h"
#include "eval/bench/scenario.h"
#include "eval/bench/tables.h"
#include "eval/live/live_bench.h"

#include <fnmatch.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 20
};

/* The input, which is one of three things: a scenario, saved results, or a perf-tools
 * configuration. */
struct bench_input {
    struct scenario scenario;
    struct bench_results results;
    struct perf_config perf_config;
    struct reader reader;
    bool was_read, is_live, is_results;
};

static stow_status read_object(void *context, const char *file, const struct doc *object,
                               const struct doc *list)
{
    (void)list;
    struct bench_input *in = context;
    struct reader *r = &in->reader;
    r->file = file;
    in->is_results = results_is_format_of(object);
    in->is_live = perf_config_is_in(object);
    if (in->was_read)
        field_fail(r, object, "the file has more than one document");
    else if (in->is_results)
        results_read(r, object, &in->results);
    else if (in->is_live)
        perf_config_read(r, object, &in->perf_config);
    else
        scenario_read(r, object, &in->scenario);
    in->was_read = true;
    return r->failed ? STOW_EINVAL : STOW_OK;
}

static stow_status load(struct bench_input *in, const char *name, const struct suite *suite,
                        stow_error *err)
{
    in->scenario.scratch = must(cluster_create(kernels_choose(NULL)));
    in->scenario.scratch->atoms.on_failure = out_of_memory;
    in->reader = (struct reader){.atoms = &in->scenario.scratch->atoms, .err = err};
    struct doc_sink sink = {read_object, .context = in, .err = err};
    TRY(suite ? doc_read_text(name, suite->scenario, strlen(suite->scenario), &sink)
              : doc_read_path(name, &sink));
    return in->scenario.cases.count || in->results.count || in->perf_config.cases.count
               ? STOW_OK
               : error_set(err, STOW_EINVAL, "%s has no cases", name);
}

static void input_free(struct bench_input *in)
{
    perf_config_free(&in->perf_config);
    results_free(&in->results);
    scenario_free(&in->scenario);
}

static stow_status check_flags(const struct options *o, const struct bench_input *in,
                               stow_error *err)
{
    const struct suite *suite = in->scenario.cases.count ? in->scenario.cases.at->suite : NULL;
    const struct {
        bool is_misplaced;
        const char *flag;
    } flags[] = {
        {o->clusters.count && !(suite && suite->accepts_cluster_paths), "-c"},
        {o->inputs_folder && !(suite && (suite->write || suite_named(o->arguments.at[0]))),
         "--save-inputs"},
        {o->case_glob && !suite, "--case"},
        {o->repeats && in->is_results, "--repeat"},
        {o->kubeconfig && !in->is_live, "--kubeconfig"},
        {o->context && !in->is_live, "--context"},
        {o->scheduler_names.count && !in->is_live, "--scheduler-name"},
        {o->scenarios && !in->is_live, "--scenarios"},
        {o->preload && !in->is_live, "--preload"},
        {o->synthetic_nodes && !in->is_live, "--synthetic-nodes"},
        {o->cleanup && !in->is_live, "--cleanup"},
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].is_misplaced)
            return error_set(err, STOW_EINVAL, "%s%s takes no %s", suite ? "the suite " : "",
                             suite         ? suite->name
                             : in->is_live ? "a perf-tools configuration"
                                           : "a file of results",
                             flags[i].flag);
    EACH_IN (i, &o->clusters)
        if (text_is(o->clusters.at[i], "-"))
            return error_set(err, STOW_EINVAL,
                             "each case reads -c again, so it cannot be standard input");
    return STOW_OK;
}

static stow_status choose_cases(const struct options *options, struct scenario *scenario,
                                stow_error *err)
{
    const char *first = scenario->cases.at->name;
    size_t kept = 0;
    EACH_IN (i, &scenario->cases) {
        struct bench_case which = scenario->cases.at[i];
        which.repeats = options->repeats ? (size_t)options->repeats : which.repeats;
        if (options->case_glob ? fnmatch(options->case_glob, which.name, 0) == 0 : which.is_routine)
            scenario->cases.at[kept++] = which;
    }
    scenario->cases.count = kept;
    if (!kept && !options->case_glob)
        return error_set(
            err, STOW_EINVAL,
            "no case is listed under \"routine\"; choose one with --case, such as \"%s\"", first);
    return kept ? STOW_OK
                : error_set(err, STOW_EINVAL, "no case matches \"%s\"; the first is \"%s\"",
                            options->case_glob, first);
}

static stow_status save_inputs(const struct options *options, struct scenario *scenario,
                               stow_error *err)
{
    const struct suite *suite = scenario->cases.at->suite;
    const char *folder = options->inputs_folder;
    struct text cluster = {0}, proposal = {0};
    stow_status status = STOW_OK;
    text_add(&cluster, "%s", suite->scenario);
    if (suite_named(options->arguments.at[0]))
        status = folder_save(folder, arena_format(&scenario->arena, "%s.yaml", suite->name),
                             &cluster, err);
    for (size_t i = 0; status == STOW_OK && suite->write && i < scenario->cases.count; i++) {
        const struct bench_case *which = &scenario->cases.at[i];
        cluster.count = proposal.count = 0;
        suite->write(which, &cluster, &proposal);
        status = folder_save(folder, arena_format(&scenario->arena, "%s.json", which->name),
                             &cluster, err);
        if (status == STOW_OK && proposal.count)
            status = folder_save(folder, arena_format(&scenario->arena, "%s.job.json", which->name),
                                 &proposal, err);
    }
    vec_free(&cluster);
    vec_free(&proposal);
    return status;
}

static void show_progress(void *context, size_t done, size_t count)
{
    const struct bench_input *in = context;
    size_t index = in->results.count - 1, cases = in->scenario.cases.count;
    int filled = (int)(BAR_WIDTH * (index * count + done) / (cases * count));
    (void)fprintf(stderr, "\r\033[K[%.*s%*s] %zu of %zu: ", filled, "####################",
                  BAR_WIDTH - filled, "", index + 1, cases);
    terminal_put(&(struct terminal){stderr}, PLAIN, in->scenario.cases.at[index].name, 40);
}

static stow_status measure(const struct options *options, struct bench_input *in, stow_error *err)
{
    struct bench_run run = {options->kernels, options->clusters.at, options->clusters.count,
                            isatty(STDERR_FILENO) ? show_progress : NULL, in};
    in->results.suite = in->scenario.cases.at->suite->name;
    EACH_IN (i, &in->scenario.cases) {
        const struct bench_case *which = &in->scenario.cases.at[i];
        stow_error case_error;
        must_push(&in->results, (struct bench_result){0});
        stow_status status = bench_measure(which, run, &in->results.at[i],
                                           run.cluster_path_count ? err : &case_error);
        if (run.on_pass)
            (void)fputs("\r\033[K", stderr);
        if (status != STOW_OK)
            return run.cluster_path_count
                       ? status
                       : error_set(err, status, "%s: %s: %s", options->arguments.at[0], which->name,
                                   case_error.message);
    }
    return STOW_OK;
}

static void print(const struct options *options, const struct bench_results *results)
{
    struct terminal terminal = terminal_open(stdout);
    struct text text = {0};
    bool fit = options->output == OUTPUT_TABLE;
    EACH_IN (i, results) {
        if (!bench_result_has_steps(&results->at[i]))
            continue;
        text.count = 0;
        describe_case(&text, &results->at[i]);
        terminal_say(&terminal, BOLD, 0, "%s", text_view(&text));
        struct text_table steps = table_of_steps(&results->at[i], fit);
        table_finish(&steps, &terminal, false);
        terminal_blank_line(&terminal);
    }
    struct text_table cases = table_of_cases(results);
    table_finish(&cases, &terminal, false);
    text.count = 0;
    describe_method(&text, results);
    terminal_say(&terminal, FAINT, 0, "%s", text.at);
    vec_free(&text);
}

static stow_status check_folder(const char *folder, struct bench_input *in, stow_error *err)
{
    if (text_is(in->results.suite, "live") &&
        access(arena_format(&in->results.arena, "%s/report.html", folder), F_OK) == 0)
        return error_set(err, STOW_EINVAL,
                         "%s has a report already, and saved results cannot redraw a live "
                         "benchmark's charts; choose "
                         "another folder",
                         folder);
    return folder_create(folder, err);
}

/* Saves the results. A failure to save becomes a result itself, so that what was measured is still
 * printed. */
static void save(struct bench_results *results, const struct live_bench_report *report)
{
    stow_error err;
    if (results_save(results, text_view(&report->markup), report->folder, &err) != STOW_OK)
        must_push(results, (struct bench_result){"files", .failure = arena_format(
                                                              &results->arena, "%s", err.message)});
}

static stow_status produce(const struct options *o, struct bench_input *in,
                           const struct bench_results *old, stow_error *err)
{
    struct live_bench_report report = {o->out_folder};
    stow_status status =
        o->out_folder && !in->is_live ? check_folder(o->out_folder, in, err) : STOW_OK;
    if (!in->is_results)
        in->results.machine = machine_describe(&in->results.arena, o->kernels->name);
    if (status == STOW_OK && in->is_live)
        status = live_bench_run(&in->perf_config,
                                &(struct live_bench_options){
                                    o->kubeconfig, o->context, o->scenarios, o->scheduler_names.at,
                                    o->scheduler_names.count, (size_t)o->synthetic_nodes,
                                    (size_t)o->repeats, o->preload},
                                &in->results, &report, err);
    else if (status == STOW_OK && !in->is_results)
        status = measure(o, in, err);
    if (status == STOW_OK) {
        if (old)
            results_compare(&in->results, old);
        if (report.folder) /* before printing, since a closed pipe ends the process */
            save(&in->results, &report);
        if (o->output == OUTPUT_JSON) {
            results_write(&in->results, stdout);
        } else {
            (void)fputs(text_view(&report.text), stdout);
            print(o, &in->results);
        }
    }
    vec_free(&report.text);
    vec_free(&report.markup);
    return status;
}

static stow_status run_input(const struct options *options, struct bench_input *in,
                             struct bench_input *old, stow_error *err)
{
    const char *name = options->arguments.at[0];
    if (!suite_named(name) && !text_is(name, "-") && access(name, F_OK) != 0)
        return error_set(err, STOW_EINVAL,
                         "\"%s\" is neither a file nor one of the suites: " SUITE_NAMES, name);
    TRY(load(in, name, suite_named(name), err));
    TRY(check_flags(options, in, err));
    if (options->cleanup)
        return live_bench_clean_up(
            &in->perf_config, &(struct live_bench_options){options->kubeconfig, options->context},
            err);
    if (options->compared)
        TRY(load(old, options->compared, NULL, err));
    if (options->compared && !old->is_results)
        return error_set(err, STOW_EINVAL,
                         "--compare %s holds no results; -o json and --out write them",
                         options->compared);
    if (in->scenario.cases.count)
        TRY(choose_cases(options, &in->scenario, err));
    return options->inputs_folder
               ? save_inputs(options, &in->scenario, err)
               : produce(options, in, options->compared ? &old->results : NULL, err);
}

static int run(const struct options *options, stow_error *err)
{
    struct bench_input in = {0}, old = {0};
    bool ran = run_input(options, &in, &old, err) == STOW_OK, any_failure = false;
    EACH_IN (i, &in.results)
        any_failure |= in.results.at[i].failure != NULL;
    input_free(&in);
    input_free(&old);
    return ran ? any_failure : EXIT_BAD_INPUT;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "How fast is it, and how does it compare with other schedulers?",
    .argument = "SUITE|FILE",
    .flags = "cluster/bench case repeat compare out save-inputs output/bench kubeconfig context "
             "scenarios "
             "scheduler-name/bench preload synthetic-nodes cleanup",
    .about =
        "Times scheduling, and checks each result. These suites run in this process:\n"
        "  " SUITE_NAMES "\n"
        "FILE is an edited copy of a suite, a saved results.json to show again, or a conf.yaml of\n"
        "YuniKorn's perf-tools. That one compares schedulers on a live cluster, by creating "
        "pods.\n",
    .statuses = "0 for success, 1 if a check or a live benchmark fails, 2 for bad input or usage",
    .examples = "  stowplan bench kubernetes --out before\n"
                "  stowplan bench kubernetes --compare before/results.json\n"
                "  stowplan bench nomad --case BenchmarkSchedulerExample -c state.snap\n"
                "  stowplan bench aurora --save-inputs . && stowplan bench aurora.yaml\n"
                "  stowplan bench conf.yaml --context test --preload --out results \\\n"
                "    --scheduler-name stowplan --scheduler-name default-scheduler\n",
    .run = run,
};
