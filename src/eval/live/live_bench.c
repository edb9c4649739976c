/* Checks a configuration against the cluster, runs its cases in order, and records the results. */
#include "base/output/folder.h"
#include "eval/live/cleanup.h"
#include "eval/live/scenarios.h"

#include <time.h>

struct live_bench {
    struct test_cluster cluster;
    struct result_tree tree;
    struct bench_results *results;
    size_t nodes, rounds;
    bool cleanup_failed; /* so no further case runs */
};

/* One scheduler's results for a case. The arrays have an entry for each round. */
struct scheduler_results {
    double *seconds, *p50, *p99;
    size_t pods, rounds;
    const char *failure;
};

/* Keeps only the cases of the scenarios that --scenarios names. */
static stow_status choose_cases(struct perf_config *config, const char *scenarios, stow_error *err)
{
    bool is_chosen[PERF_SCENARIO_COUNT] = {0};
    char *rest;
    for (char *name = strtok_r(arena_format(&config->arena, "%s", scenarios), ", ", &rest); name;
         name = strtok_r(NULL, ", ", &rest)) {
        size_t i = 0;
        while (i < config->cases.count &&
               !text_is(name, perf_scenario_names[config->cases.at[i].kind]))
            i++;
        if (i == config->cases.count)
            return error_set(err, STOW_EINVAL, "--scenarios: the file has no scenario \"%s\"",
                             name);
        is_chosen[config->cases.at[i].kind] = true;
    }
    size_t kept = 0;
    EACH_IN (i, &config->cases)
        if (is_chosen[config->cases.at[i].kind])
            config->cases.at[kept++] = config->cases.at[i];
    config->cases.count = kept;
    return kept ? STOW_OK : error_set(err, STOW_EINVAL, "--scenarios names no scenario");
}

/* Returns the schedulers to run a case on, and sets `*count` to their number. */
static const char *const *schedulers_of(const struct live_bench_options *options,
                                        const struct perf_case *perf_case, size_t *count)
{
    *count =
        options->scheduler_count ? options->scheduler_count : list_count(perf_case->schedulers);
    return options->scheduler_count ? options->schedulers : perf_case->schedulers;
}

static stow_status check_schedulers(const struct live_bench_options *options,
                                    const struct perf_case *perf_case, stow_error *err)
{
    size_t count;
    const char *const *names = schedulers_of(options, perf_case, &count);
    for (size_t i = 0; i < count; i++) {
        if (!perf_name_is_valid(names[i]))
            return error_set(err, STOW_EINVAL,
                             "--scheduler-name \"%s\" must be up to 63 lowercase letters, digits, "
                             "dashes and dots",
                             names[i]);
        for (size_t j = 0; j < i; j++)
            if (text_is(names[i], names[j]))
                return error_set(err, STOW_EINVAL,
                                 "the scheduler %s is named twice; to run it again, use --repeat",
                                 names[i]);
    }
    return count ? STOW_OK
                 : error_set(err, STOW_EINVAL,
                             "%s has no schedulerNames, and there is no --scheduler-name",
                             perf_scenario_names[perf_case->kind]);
}

static bool dry_run_case(struct test_cluster *cluster, const struct perf_case *perf_case)
{
    size_t count;
    struct case_state state = {perf_case, cluster,
                               .candidate = {perf_case,
                                             *schedulers_of(cluster->options, perf_case, &count),
                                             perf_case->requests, perf_case->request_count}};
    bool ok = (perf_case->kind != NODE_FAIRNESS || node_fairness_check(&state)) &&
              objects_dry_run(cluster, &state.candidate);
    usage_table_free(&state.usage);
    arena_free(&state.arena);
    return ok;
}

/* Finds every error that can be found before anything is created. */
static stow_status check_with_server(struct live_bench *bench, stow_error *err)
{
    struct test_cluster *cluster = &bench->cluster;
    struct usage_table usage = {0};
    bool ok = usage_table_read(&usage, cluster, NULL);
    bench->nodes = usage.nodes.count + cluster->options->synthetic_nodes;
    usage_table_free(&usage);
    if (!ok)
        return error_set(err, STOW_EINVAL, "%s: %s", cluster->client.config.server,
                         cluster->error.message);
    if (!bench->nodes)
        return error_set(err, STOW_EINVAL,
                         "%s has no node that is ready, schedulable, selected and tolerated; "
                         "--synthetic-nodes creates some",
                         cluster->client.config.server);
    EACH_IN (i, &cluster->config->cases) {
        const struct perf_case *perf_case = &cluster->config->cases.at[i];
        if (!dry_run_case(cluster, perf_case))
            return error_set(err, STOW_EINVAL, "%s, case %zu: %s",
                             perf_scenario_names[perf_case->kind], perf_case->index,
                             cluster->error.message);
    }
    return STOW_OK;
}

static const char *name_of(struct live_bench *bench, const struct perf_case *perf_case,
                           const char *scheduler)
{
    return arena_format(&bench->results->arena, "%s/%zu %s", perf_scenario_names[perf_case->kind],
                        perf_case->index, scheduler);
}

/* Adds the cluster's last error to the tree as a failed step, and returns it as a message. */
static const char *fail(struct live_bench *bench, int depth, const char *step)
{
    result_tree_fail(&bench->tree, depth, step, bench->cluster.error.message);
    return arena_format(&bench->results->arena, "%s: %s", step, bench->cluster.error.message);
}

static void fail_with_nodes(struct live_bench *bench, const char *step)
{
    must_push(bench->results, (struct bench_result){"nodes", .failure = fail(bench, 0, step)});
}

/* Adds a scheduler's result, computed from the rounds that it finished. */
static void record(struct live_bench *bench, const char *name, struct scheduler_results *totals)
{
    const struct live_bench_options *options = bench->cluster.options;
    struct bench_result result = {
        name,
        arena_format(&bench->results->arena, "%s, on %s nodes",
                     options->preloads ? "preloaded" : "as created",
                     options->synthetic_nodes ? "synthetic" : "the cluster's"),
        totals->failure, (unsigned)bench->nodes};
    if (totals->rounds) {
        bench_result_time(&result, totals->seconds, totals->rounds);
        must_push(&result.steps,
                  (struct bench_step){"bind", totals->pods, result.median / (double)totals->pods,
                                      .p50_seconds = bench_median(totals->p50, totals->rounds),
                                      bench_median(totals->p99, totals->rounds)});
    }
    must_push(bench->results, result);
}

static void report_run(struct case_state *state, const struct live_run *run,
                       struct run_timing timing, int depth)
{
    static void (*const reporters[PERF_SCENARIO_COUNT])(
        struct case_state *, const struct live_run *, int) = {throughput_report, e2e_perf_report,
                                                              node_fairness_report};
    reporters[state->perf_case->kind](state, run, depth);
    result_tree_add(
        state->tree, depth, "get rate and latency",
        arena_format(&state->arena,
                     "%zu pods in %.0f ms, %.1f a second; to bind: p50 %.1f ms, p90 %.1f ms, "
                     "p99 %.1f ms, longest %.1f ms",
                     run->pods.count, timing.seconds * 1e3,
                     (double)run->pods.count / timing.seconds, timing.p50 * 1e3, timing.p90 * 1e3,
                     timing.p99 * 1e3, timing.longest * 1e3));
}

/* Runs the current scheduler once, and deletes its pods. Only the last round, or a round that
 * fails, appears in the tree and the files. */
static bool run_once(struct live_bench *bench, struct case_state *state,
                     struct scheduler_results *totals, size_t round)
{
    struct test_cluster *cluster = &bench->cluster;
    const struct perf_case *perf_case = state->perf_case;
    const char *name = name_of(bench, perf_case, state->candidate.scheduler), *step = "test app";
    struct live_run run = {0};
    log_progress("%s%s", name,
                 bench->rounds > 1 ? arena_format(&state->arena, ", round %zu", round + 1) : "");
    bool ok = perf_case->kind != NODE_FAIRNESS || node_fairness_prepare(state, &step);
    step = ok ? "test app" : step;
    ok = ok && live_run_execute(&run, cluster, &state->candidate);
    bool is_shown = !ok || round + 1 == bench->rounds,
         has_own_entry = perf_case->kind != E2E_PERF || state->has_several_schedulers;
    if (is_shown && has_own_entry)
        result_tree_add(&bench->tree, 2,
                        arena_format(&state->arena, "test for %s", state->candidate.scheduler),
                        perf_case->kind == THROUGHPUT ? perf_case->description : NULL);
    if (ok) {
        struct run_timing timing = live_run_timing(&run);
        totals->seconds[round] = timing.seconds;
        totals->p50[round] = timing.p50;
        totals->p99[round] = timing.p99;
        totals->pods = run.pods.count;
        totals->rounds++;
        if (is_shown)
            report_run(state, &run, timing, 2 + has_own_entry);
    } else {
        totals->failure = fail(bench, 2 + has_own_entry, step);
    }
    if (test_cluster_is_interrupted())
        log_progress(
            "Removing the benchmark's objects. Press Ctrl-C again to leave them for --cleanup.");
    bench->cleanup_failed = !cleanup_pods(cluster, cluster->bench_id, run.has_kubelets);
    live_run_free(&run);
    if (bench->cleanup_failed)
        totals->failure = fail(bench, 2 + (is_shown && has_own_entry), "cleanup app");
    return !totals->failure;
}

static bool run_case(struct live_bench *bench, const struct perf_case *perf_case)
{
    struct case_state state = {
        perf_case, &bench->cluster, &bench->tree,
        .candidate = {perf_case, NULL, perf_case->requests, perf_case->request_count}};
    size_t count;
    const char *const *schedulers = schedulers_of(bench->cluster.options, perf_case, &count);
    struct scheduler_results *by_scheduler =
        must(arena_array(&state.arena, count, sizeof *by_scheduler));
    for (size_t i = 0; i < count; i++) {
        double *figures = must(arena_array(&state.arena, 3 * bench->rounds, sizeof *figures));
        by_scheduler[i] = (struct scheduler_results){figures, figures + bench->rounds,
                                                     figures + 2 * bench->rounds};
    }
    state.has_several_schedulers = count > 1;
    result_tree_add(&bench->tree, 1, arena_format(&state.arena, "Case-%zu", perf_case->index),
                    perf_case->description);
    bool ok = true;
    for (size_t index = 0; ok && index < count * bench->rounds; index++) {
        state.candidate.scheduler = schedulers[index % count];
        ok = run_once(bench, &state, &by_scheduler[index % count], index / count);
    }
    for (size_t i = 0; i < count && (by_scheduler[i].rounds || by_scheduler[i].failure); i++)
        record(bench, name_of(bench, perf_case, schedulers[i]), &by_scheduler[i]);
    if (state.lines.count)
        throughput_draw(&state, by_scheduler->pods);
    usage_table_free(&state.usage);
    vec_free(&state.lines);
    vec_free(&state.tables[0]);
    vec_free(&state.tables[1]);
    arena_free(&state.arena);
    return ok;
}

/* Runs every case. After a failure, the remaining cases of that scenario are skipped. */
static void run_cases(struct live_bench *bench)
{
    const struct perf_config *config = bench->cluster.config;
    bool ok = true;
    for (size_t i = 0; i < config->cases.count && !bench->cleanup_failed &&
                       (ok || !test_cluster_is_interrupted());
         i++) {
        const struct perf_case *perf_case = &config->cases.at[i];
        if (!perf_case->index)
            result_tree_add(&bench->tree, 0, perf_scenario_names[perf_case->kind], NULL);
        ok = (ok || !perf_case->index) && run_case(bench, perf_case);
    }
}

static void run_all(struct live_bench *bench)
{
    struct test_cluster *cluster = &bench->cluster;
    size_t synthetic = cluster->options->synthetic_nodes;
    log_progress("Benchmarking %s, in the namespace %s, on %zu %snodes%s. Every new object has the "
                 "label " BENCH_LABEL "=%s.",
                 cluster->client.config.server, cluster->config->namespace, bench->nodes,
                 synthetic ? "synthetic " : "",
                 cluster->config->node_selector && !synthetic ? " and any others that its pods fit"
                                                              : "",
                 cluster->bench_id);
    if (objects_create_nodes(cluster))
        run_cases(bench);
    else
        fail_with_nodes(bench, "init nodes");
    if (synthetic && !cleanup_nodes(cluster, cluster->bench_id))
        fail_with_nodes(bench, "cleanup nodes");
    if (bench->tree.error.message[0])
        must_push(bench->results, (struct bench_result){
                                      "files", .failure = arena_format(&bench->results->arena, "%s",
                                                                       bench->tree.error.message)});
}

static const char *default_folder(struct perf_config *config, const char *scenarios)
{
    char stamp[32];
    time_t now = time(NULL);
    (void)strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&now, &(struct tm){0}));
    return arena_format(&config->arena, "%s/YK-PERF-%s-%s", config->output_root,
                        scenarios ? scenarios : "", stamp);
}

stow_status live_bench_run(struct perf_config *config, const struct live_bench_options *options,
                           struct bench_results *results, struct live_bench_report *report,
                           stow_error *err)
{
    if (options->scenarios)
        TRY(choose_cases(config, options->scenarios, err));
    EACH_IN (i, &config->cases)
        TRY(check_schedulers(options, &config->cases.at[i], err));
    struct live_bench bench = {
        {config, options}, {report}, results, .rounds = options->repeats ? options->repeats : 1};
    results->suite = "live";
    report->folder = report->folder ? report->folder : default_folder(config, options->scenarios);
    stow_status status = test_cluster_open(&bench.cluster, err);
    if (status == STOW_OK)
        status = check_with_server(&bench, err);
    if (status == STOW_OK)
        status = folder_create(report->folder, err);
    if (status == STOW_OK)
        run_all(&bench);
    result_tree_finish(&bench.tree);
    test_cluster_close(&bench.cluster);
    return status;
}

stow_status live_bench_clean_up(struct perf_config *config,
                                const struct live_bench_options *options, stow_error *err)
{
    struct test_cluster cluster = {config, options};
    stow_status status = test_cluster_open(&cluster, err);
    if (status == STOW_OK) {
        log_progress("Removing every object with the label " BENCH_LABEL
                     " from %s: in the namespace %s, and nodes.",
                     cluster.client.config.server, config->namespace);
        if (!cleanup_pods(&cluster, NULL, false) || !cleanup_nodes(&cluster, NULL))
            status = error_set(err, STOW_EINVAL, "%s", cluster.error.message);
    }
    test_cluster_close(&cluster);
    return status;
}
