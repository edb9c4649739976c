/* stowplan bench */
#include "bench/measure.h"
#include "cli/options.h"
#include "report/json.h"
#include "report/table.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

struct result {
    const struct scenario *scenario;
    struct measurement measured;
};

struct results {
    struct result *at;
    size_t count, room;
};

static stow_status save_input(const struct scenario *scenario, const char *folder, stow_error *err)
{
    struct text path = {0}, dump = {0};
    text_add(&path, "%s/%s.json", folder, scenario->name);
    for (char *space = path.at + strlen(folder); (space = strchr(space, ' '));)
        *space = '-';
    scenario_write(scenario, &dump);
    FILE *file = mkdir(folder, 0777) == 0 || errno == EEXIST ? fopen(path.at, "w") : NULL;
    bool saved = file && fwrite(dump.at, 1, dump.count, file) == dump.count;
    saved = file && fclose(file) == 0 && saved;
    if (!saved)
        error_set(err, STOW_EINVAL, "%s: %s", path.at, strerror(errno));
    vec_free(&path);
    vec_free(&dump);
    return saved ? STOW_OK : STOW_EINVAL;
}

static void write_json(const struct options *options, const struct results *results)
{
    json_writer *json = json_begin(stdout);
    json_text(json, "vector_path", options->kernels->name);
    json_open_list(json, "cases");
    for (const struct result *r = results->at; r < results->at + results->count; r++) {
        json_open_map(json, NULL);
        json_text(json, "name", r->scenario->name);
        json_bool(json, "ok", !r->measured.fault);
        json_real(json, "seconds", r->measured.median_seconds);
        json_integer(json, "nodes", r->scenario->nodes);
        json_integer(json, "tasks", r->scenario->pods);
        json_real(json, "seconds_per_task", r->measured.median_seconds / r->scenario->pods);
        if (r->measured.fault)
            json_text(json, "fault", r->measured.fault);
        json_close_map(json);
    }
    json_close_list(json);
    json_end(json);
}

static void print_table(const struct options *options, const struct results *results)
{
    struct terminal terminal = terminal_open(stdout);
    struct text_table table = table_with("CASE\tMEDIAN\tRANGE\tPER POD\tRESULT");
    for (const struct result *r = results->at; r < results->at + results->count; r++) {
        const struct measurement *m = &r->measured;
        table_cell(&table, PLAIN, "%s", r->scenario->name);
        table_cell(&table, PLAIN, "%.2f ms", m->median_seconds * 1e3);
        table_cell(&table, FAINT, "%.2f-%.2f", m->fastest_seconds * 1e3, m->slowest_seconds * 1e3);
        table_cell(&table, PLAIN, "%.2f us", m->median_seconds * 1e6 / r->scenario->pods);
        table_cell(&table, m->fault ? BAD : GOOD, "%s", m->fault ? m->fault : "ok");
    }
    table_finish(&table, &terminal, options->output == OUTPUT_TABLE);
    terminal_say(&terminal, FAINT, 0, "%ld run%s of each, from cold, on the %s path.",
                 options->repeats, plural((size_t)options->repeats), options->kernels->name);
}

static int run_cases(const struct options *options, struct results *results, stow_error *err)
{
    bool all_ok = true, shows_progress = isatty(STDERR_FILENO);
    for (struct result *r = results->at; r < results->at + results->count; r++) {
        if (options->inputs_folder) {
            if (save_input(r->scenario, options->inputs_folder, err) != STOW_OK)
                return EXIT_BAD_INPUT;
            continue;
        }
        if (shows_progress)
            (void)fprintf(stderr, "%td of %zu: %s", r - results->at + 1, results->count,
                          r->scenario->name);
        r->measured = measure(r->scenario, options->kernels, (size_t)options->repeats);
        all_ok &= !r->measured.fault;
        if (shows_progress)
            (void)fputs("\r\033[K", stderr);
    }
    if (!options->inputs_folder)
        (options->output == OUTPUT_JSON ? write_json : print_table)(options, results);
    return !all_ok;
}

static int run(const struct options *options, stow_error *err)
{
    if (!text_is(options->arguments.at[0], "kubernetes")) {
        error_set(err, STOW_EINVAL, "the suite \"%s\" is not one of: kubernetes",
                  options->arguments.at[0]);
        return EXIT_BAD_INPUT;
    }
    struct results results = {0};
    const struct scenario *scenario;
    for (size_t i = 0; (scenario = scenario_at(i)); i++)
        if (!options->case_glob || fnmatch(options->case_glob, scenario->name, 0) == 0)
            must_push(&results, (struct result){.scenario = scenario});
    if (!results.count) {
        error_set(err, STOW_EINVAL, "no case matches \"%s\"; try one like \"*spread*\"",
                  options->case_glob);
        return EXIT_BAD_INPUT;
    }
    int status = run_cases(options, &results, err);
    vec_free(&results);
    return status;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "How fast?",
    .argument = "SUITE",
    .flags = "case repeat save-inputs output",
    .about = "Times `place` on generated clusters of mixed, partly filled nodes, and checks each\n"
             "result against a naive scheduler. The one suite is: kubernetes.\n",
    .examples =
        "  stowplan bench kubernetes\n"
        "  STOWPLAN_VECTOR=portable stowplan bench kubernetes --case '*different' -o json\n",
    .run = run,
};
