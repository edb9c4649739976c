#include "base/output/folder.h"
#include "eval/live/scenarios.h"

#include <time.h>

struct race {
    struct venue venue;
    struct tree tree;
    struct bench_results *results;
    size_t nodes, rounds;
    bool is_over; /* something could not be removed */
};

/* One scheduler's figures, by round. */
struct tally {
    double *seconds, *p50, *p99;
    size_t pods, rounds;
    const char *fault;
};

static stow_status choose_cases(struct perf_config *plan, const char *scenarios, stow_error *err)
{
    bool is_chosen[PERF_SCENARIO_COUNT] = {0};
    char *rest;
    for (char *name = strtok_r(arena_format(&plan->arena, "%s", scenarios), ", ", &rest); name;
         name = strtok_r(NULL, ", ", &rest)) {
        size_t i = 0;
        while (i < plan->cases.count && !text_is(name, perf_scenario_names[plan->cases.at[i].kind]))
            i++;
        if (i == plan->cases.count)
            return error_set(err, STOW_EINVAL, "--scenarios: the file has no scenario \"%s\"",
                             name);
        is_chosen[plan->cases.at[i].kind] = true;
    }
    size_t kept = 0;
    EACH_IN (i, &plan->cases)
        if (is_chosen[plan->cases.at[i].kind])
            plan->cases.at[kept++] = plan->cases.at[i];
    plan->cases.count = kept;
    return kept ? STOW_OK : error_set(err, STOW_EINVAL, "--scenarios names none");
}

/* Writes how many there are. */
static const char *const *schedulers_of(const struct live_bench_options *options,
                                        const struct perf_case *of, size_t *count)
{
    *count = options->scheduler_count ? options->scheduler_count : list_count(of->schedulers);
    return options->scheduler_count ? options->schedulers : of->schedulers;
}

static stow_status check_schedulers(const struct live_bench_options *options,
                                    const struct perf_case *of, stow_error *err)
{
    size_t count;
    const char *const *names = schedulers_of(options, of, &count);
    for (size_t i = 0; i < count; i++) {
        if (!perf_name_is_valid(names[i]))
            return error_set(
                err, STOW_EINVAL,
                "--scheduler-name \"%s\" is not up to 63 small letters, digits, dashes and dots",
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
                             perf_scenario_names[of->kind]);
}

static bool try_case(struct venue *venue, const struct perf_case *of)
{
    size_t count;
    struct contest contest = {of, venue,
                              .entrant = {of, *schedulers_of(venue->options, of, &count),
                                          of->requests, of->request_count}};
    bool ok = (of->kind != NODE_FAIRNESS || fairness_foresee(&contest)) &&
              objects_try(venue, &contest.entrant);
    census_free(&contest.census);
    arena_free(&contest.arena);
    return ok;
}

/* All that can be known to be wrong before anything is created. */
static stow_status check_with_server(struct race *race, stow_error *err)
{
    struct venue *venue = &race->venue;
    struct census census = {0};
    bool ok = census_take(&census, venue, NULL);
    race->nodes = census.nodes.count + venue->options->synthetic_nodes;
    census_free(&census);
    if (!ok)
        return error_set(err, STOW_EINVAL, "%s: %s", venue->client.config.server,
                         venue->trouble.message);
    if (!race->nodes)
        return error_set(err, STOW_EINVAL,
                         "%s has no node that is ready, schedulable, selected and tolerated; "
                         "--synthetic-nodes creates some",
                         venue->client.config.server);
    EACH_IN (i, &venue->plan->cases) {
        const struct perf_case *of = &venue->plan->cases.at[i];
        if (!try_case(venue, of))
            return error_set(err, STOW_EINVAL, "%s, case %zu: %s", perf_scenario_names[of->kind],
                             of->index, venue->trouble.message);
    }
    return STOW_OK;
}

static const char *name_of(struct race *race, const struct perf_case *of, const char *scheduler)
{
    return arena_format(&race->results->arena, "%s/%zu %s", perf_scenario_names[of->kind],
                        of->index, scheduler);
}

/* Returns the fault. */
static const char *fail(struct race *race, int depth, const char *step)
{
    tree_fail(&race->tree, depth, step, race->venue.trouble.message);
    return arena_format(&race->results->arena, "%s: %s", step, race->venue.trouble.message);
}

static void fail_with_nodes(struct race *race, const char *step)
{
    must_push(race->results, (struct bench_result){"nodes", .failure = fail(race, 0, step)});
}

/* Of the rounds that it finished. */
static void record(struct race *race, const char *name, struct tally *tally)
{
    const struct live_bench_options *options = race->venue.options;
    struct bench_result result = {
        name,
        arena_format(&race->results->arena, "%s, on %s nodes",
                     options->preloads ? "preloaded" : "as created",
                     options->synthetic_nodes ? "synthetic" : "the cluster's"),
        tally->fault, (unsigned)race->nodes};
    if (tally->rounds) {
        bench_result_time(&result, tally->seconds, tally->rounds);
        must_push(&result.steps,
                  (struct bench_step){"bind", tally->pods, result.median / (double)tally->pods,
                                      .p50_seconds = bench_median(tally->p50, tally->rounds),
                                      bench_median(tally->p99, tally->rounds)});
    }
    must_push(race->results, result);
}

static void report_heat(struct contest *contest, const struct heat *heat, struct pace pace,
                        int depth)
{
    static void (*const takers[PERF_SCENARIO_COUNT])(struct contest *, const struct heat *, int) = {
        throughput_take, stages_take, fairness_take};
    takers[contest->of->kind](contest, heat, depth);
    tree_add(contest->tree, depth, "get rate and latency",
             arena_format(&contest->arena,
                          "%zu pods in %.0f ms, %.1f a second; to bind: p50 %.1f ms, p90 %.1f ms, "
                          "p99 %.1f ms, longest %.1f ms",
                          heat->pods.count, pace.seconds * 1e3,
                          (double)heat->pods.count / pace.seconds, pace.p50 * 1e3, pace.p90 * 1e3,
                          pace.p99 * 1e3, pace.longest * 1e3));
}

/* The tree and the files get the last round, or the one that fails. */
static bool run_heat(struct race *race, struct contest *contest, struct tally *tally, size_t round)
{
    struct venue *venue = &race->venue;
    const struct perf_case *of = contest->of;
    const char *name = name_of(race, of, contest->entrant.scheduler), *step = "test app";
    struct heat heat = {0};
    venue_say("%s%s", name,
              race->rounds > 1 ? arena_format(&contest->arena, ", round %zu", round + 1) : "");
    bool ok = of->kind != NODE_FAIRNESS || fairness_prepare(contest, &step);
    step = ok ? "test app" : step;
    ok = ok && heat_run(&heat, venue, &contest->entrant);
    bool is_shown = !ok || round + 1 == race->rounds,
         has_branch = of->kind != E2E_PERF || contest->is_shared;
    if (is_shown && has_branch)
        tree_add(&race->tree, 2,
                 arena_format(&contest->arena, "test for %s", contest->entrant.scheduler),
                 of->kind == THROUGHPUT ? of->description : NULL);
    if (ok) {
        struct pace pace = heat_pace(&heat);
        tally->seconds[round] = pace.seconds;
        tally->p50[round] = pace.p50;
        tally->p99[round] = pace.p99;
        tally->pods = heat.pods.count;
        tally->rounds++;
        if (is_shown)
            report_heat(contest, &heat, pace, 2 + has_branch);
    } else {
        tally->fault = fail(race, 2 + has_branch, step);
    }
    if (venue_is_interrupted())
        venue_say("Removing what the race created. Another Ctrl-C leaves it for --cleanup.");
    race->is_over = !sweep_pods(venue, venue->run, heat.has_kubelets);
    heat_free(&heat);
    if (race->is_over)
        tally->fault = fail(race, 2 + (is_shown && has_branch), "cleanup app");
    return !tally->fault;
}

static bool run_case(struct race *race, const struct perf_case *of)
{
    struct contest contest = {of, &race->venue, &race->tree,
                              .entrant = {of, NULL, of->requests, of->request_count}};
    size_t count;
    const char *const *schedulers = schedulers_of(race->venue.options, of, &count);
    struct tally *tallies = must(arena_array(&contest.arena, count, sizeof *tallies));
    for (size_t i = 0; i < count; i++) {
        double *figures = must(arena_array(&contest.arena, 3 * race->rounds, sizeof *figures));
        tallies[i] = (struct tally){figures, figures + race->rounds, figures + 2 * race->rounds};
    }
    contest.is_shared = count > 1;
    tree_add(&race->tree, 1, arena_format(&contest.arena, "Case-%zu", of->index), of->description);
    bool ok = true;
    for (size_t turn = 0; ok && turn < count * race->rounds; turn++) {
        contest.entrant.scheduler = schedulers[turn % count];
        ok = run_heat(race, &contest, &tallies[turn % count], turn / count);
    }
    for (size_t i = 0; i < count && (tallies[i].rounds || tallies[i].fault); i++)
        record(race, name_of(race, of, schedulers[i]), &tallies[i]);
    if (contest.lines.count)
        throughput_draw(&contest, tallies->pods);
    census_free(&contest.census);
    vec_free(&contest.lines);
    vec_free(&contest.tables[0]);
    vec_free(&contest.tables[1]);
    arena_free(&contest.arena);
    return ok;
}

/* The first failure ends a scenario. */
static void run_cases(struct race *race)
{
    const struct perf_config *plan = race->venue.plan;
    bool ok = true;
    for (size_t i = 0; i < plan->cases.count && !race->is_over && (ok || !venue_is_interrupted());
         i++) {
        const struct perf_case *of = &plan->cases.at[i];
        if (!of->index)
            tree_add(&race->tree, 0, perf_scenario_names[of->kind], NULL);
        ok = (ok || !of->index) && run_case(race, of);
    }
}

static void run_all(struct race *race)
{
    struct venue *venue = &race->venue;
    size_t synthetic = venue->options->synthetic_nodes;
    venue_say("Loading %s, in the namespace %s, on %zu %snodes%s. All that this creates has the "
              "label " RUN_LABEL "=%s.",
              venue->client.config.server, venue->plan->namespace, race->nodes,
              synthetic ? "synthetic " : "",
              venue->plan->node_selector && !synthetic ? " and any others that its pods fit" : "",
              venue->run);
    if (objects_create_nodes(venue))
        run_cases(race);
    else
        fail_with_nodes(race, "init nodes");
    if (synthetic && !sweep_nodes(venue, venue->run))
        fail_with_nodes(race, "cleanup nodes");
    if (race->tree.trouble.message[0])
        must_push(race->results, (struct bench_result){
                                     "files", .failure = arena_format(&race->results->arena, "%s",
                                                                      race->tree.trouble.message)});
}

static const char *usual_folder(struct perf_config *plan, const char *scenarios)
{
    char stamp[32];
    time_t now = time(NULL);
    (void)strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&now, &(struct tm){0}));
    return arena_format(&plan->arena, "%s/YK-PERF-%s-%s", plan->output_root,
                        scenarios ? scenarios : "", stamp);
}

stow_status live_bench_run(struct perf_config *plan, const struct live_bench_options *options,
                           struct bench_results *results, struct live_bench_report *report,
                           stow_error *err)
{
    if (options->scenarios)
        TRY(choose_cases(plan, options->scenarios, err));
    EACH_IN (i, &plan->cases)
        TRY(check_schedulers(options, &plan->cases.at[i], err));
    struct race race = {
        {plan, options}, {report}, results, .rounds = options->repeats ? options->repeats : 1};
    results->suite = "live";
    report->folder = report->folder ? report->folder : usual_folder(plan, options->scenarios);
    stow_status status = venue_open(&race.venue, err);
    if (status == STOW_OK)
        status = check_with_server(&race, err);
    if (status == STOW_OK)
        status = folder_create(report->folder, err);
    if (status == STOW_OK)
        run_all(&race);
    tree_finish(&race.tree);
    venue_close(&race.venue);
    return status;
}

stow_status live_bench_clean_up(struct perf_config *plan, const struct live_bench_options *options,
                                stow_error *err)
{
    struct venue venue = {plan, options};
    stow_status status = venue_open(&venue, err);
    if (status == STOW_OK) {
        venue_say("Removing all that has the label " RUN_LABEL
                  " from %s: in the namespace %s, and nodes.",
                  venue.client.config.server, plan->namespace);
        if (!sweep_pods(&venue, NULL, false) || !sweep_nodes(&venue, NULL))
            status = error_set(err, STOW_EINVAL, "%s", venue.trouble.message);
    }
    venue_close(&venue);
    return status;
}
