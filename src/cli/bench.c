/* stowplan bench */
#include "bench/suite.h"
#include "cli/options.h"
#include "report/json.h"
#include "report/table.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct suite *const suites[] = {&kubernetes_suite, &nomad_suite, &nomad_mixed_suite};
#define SUITE_NAMES "kubernetes, nomad, nomad-mixed"

struct result {
    struct bench_case of;
    double median, fastest, slowest; /* seconds */
    const char *fault;
};

struct results {
    struct result *at;
    size_t count, room;
};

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

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

static stow_status measure(const struct options *options, struct result *r, stow_error *err)
{
    size_t repeats = (size_t)options->repeats;
    struct bench_run run = {options->kernels, options->clusters.at, options->clusters.count,
                            repeats, must_array(repeats, double)};
    stow_status status = r->of.suite->measure(&r->of, &run, err);
    qsort(run.seconds, repeats, sizeof *run.seconds, ascending);
    *r = (struct result){r->of, (run.seconds[(repeats - 1) / 2] + run.seconds[repeats / 2]) / 2,
                         run.seconds[0], run.seconds[repeats - 1], run.fault};
    free(run.seconds);
    return status;
}

static void write_json(const struct options *options, const struct results *results)
{
    json_writer *json = json_begin(stdout);
    json_text(json, "vector_path", options->kernels->name);
    json_open_list(json, "cases");
    for (const struct result *r = results->at; r < results->at + results->count; r++) {
        json_open_map(json, NULL);
        json_text(json, "name", r->of.name);
        json_bool(json, "ok", !r->fault);
        json_real(json, "seconds", r->median);
        json_integer(json, "nodes", r->of.nodes);
        json_integer(json, "tasks", r->of.tasks);
        json_real(json, "seconds_per_task", r->median / r->of.tasks);
        if (r->fault)
            json_text(json, "fault", r->fault);
        json_close_map(json);
    }
    json_close_list(json);
    json_end(json);
}

static void print_table(const struct options *options, const struct results *results)
{
    struct terminal terminal = terminal_open(stdout);
    struct text_table table = table_with("CASE\tMEDIAN\tRANGE\tPER TASK\tRESULT");
    for (const struct result *r = results->at; r < results->at + results->count; r++) {
        table_cell(&table, PLAIN, "%s", r->of.name);
        table_cell(&table, PLAIN, "%.2f ms", r->median * 1e3);
        table_cell(&table, FAINT, "%.2f-%.2f", r->fastest * 1e3, r->slowest * 1e3);
        table_cell(&table, PLAIN, "%.2f us", r->median * 1e6 / r->of.tasks);
        table_cell(&table, r->fault ? BAD : GOOD, "%s", r->fault ? r->fault : "ok");
    }
    table_finish(&table, &terminal, options->output == OUTPUT_TABLE);
    terminal_say(&terminal, FAINT, 0, "%ld run%s of each, from cold, on the %s path.",
                 options->repeats, plural((size_t)options->repeats), options->kernels->name);
}

static stow_status run_cases(const struct options *options, struct results *results,
                             stow_error *err)
{
    bool shows_progress = isatty(STDERR_FILENO);
    for (struct result *r = results->at; r < results->at + results->count; r++) {
        if (shows_progress)
            (void)fprintf(stderr, "%td of %zu: %s", r - results->at + 1, results->count,
                          r->of.name);
        stow_status status = options->inputs_folder
                                 ? save_inputs(&r->of, options->inputs_folder, err)
                                 : measure(options, r, err);
        if (shows_progress)
            (void)fputs("\r\033[K", stderr);
        TRY(status);
    }
    if (!options->inputs_folder)
        (options->output == OUTPUT_JSON ? write_json : print_table)(options, results);
    return STOW_OK;
}

static stow_status choose_cases(const struct options *options, struct results *out, stow_error *err)
{
    struct bench_case which = {0};
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        which.suite = text_is(options->arguments.at[0], suites[i]->name) ? suites[i] : which.suite;
    if (!which.suite)
        return error_set(err, STOW_EINVAL, "the suite \"%s\" is not one of: " SUITE_NAMES,
                         options->arguments.at[0]);
    EACH_IN (i, &options->clusters) {
        if (!which.suite->takes_states)
            return error_set(err, STOW_EINVAL, "the suite %s takes no -c", which.suite->name);
        if (text_is(options->clusters.at[i], "-"))
            return error_set(err, STOW_EINVAL,
                             "each case reads -c again, so it cannot be standard input");
    }
    for (; which.suite->describe(&which); which.index++)
        if (!options->case_glob || fnmatch(options->case_glob, which.name, 0) == 0)
            must_push(out, (struct result){which});
    return out->count
               ? STOW_OK
               : error_set(err, STOW_EINVAL, "no case matches \"%s\"; try one like \"*spread*\"",
                           options->case_glob);
}

static int run(const struct options *options, stow_error *err)
{
    struct results results = {0};
    bool ran = choose_cases(options, &results, err) == STOW_OK && results.count &&
               run_cases(options, &results, err) == STOW_OK;
    bool any_fault = false;
    EACH_IN (i, &results)
        any_fault |= results.at[i].fault != NULL;
    vec_free(&results);
    return ran ? any_fault : EXIT_BAD_INPUT;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "How fast?",
    .argument = "SUITE",
    .flags = "cluster case repeat save-inputs output",
    .about = "Times placements on generated clusters, and checks each result against a naive\n"
             "scheduler. The suites are: " SUITE_NAMES ". Nomad's can run\n"
             "on top of a state of your own, given with -c.\n",
    .examples =
        "  stowplan bench kubernetes\n"
        "  stowplan bench nomad --case '10000 nodes 75 racks *'\n"
        "  stowplan bench nomad --case BenchmarkSchedulerExample -c state.snap\n"
        "  STOWPLAN_VECTOR=portable stowplan bench kubernetes --case '*different' -o json\n",
    .run = run,
};
