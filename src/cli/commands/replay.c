/* `stowplan replay` reads its flags and a trace, runs each policy, and reports the results. */
#include "base/output/progress.h"
#include "base/util/clock.h"
#include "cli/options/options.h"
#include "eval/replay/report.h"
#include "kube/batch/pack.h"

enum {
    MAX_SEEDS = 1000
};

struct session {
    struct replay_run run; /* comes first, so that show_progress() can cast it */
    const struct options *options;
    struct replay replay;
    VEC(struct fill_source) orders;
    size_t order; /* the index of the order that is running */
};

static void show_progress(const struct replay_run *run, double part)
{
    struct session *s = (struct session *)run;
    progress_show("Replaying", replay_label(&s->replay, run->result), " (%zu of %zu): %.0f%%",
                  (size_t)(run->result - s->replay.runs.at) + 1, s->replay.runs.count,
                  100 * ((double)s->order + part) / (double)(s->replay.fill ? s->orders.count : 1));
}

static stow_status list_orders(struct session *s, stow_error *err)
{
    const struct options *options = s->options;
    if (!options->fill && (options->seeds || options->orders.count))
        return error_set(err, STOW_EINVAL, "--%s needs --fill; in simulated time nothing is random",
                         options->seeds ? "seed" : "order");
    if (options->seeds && options->orders.count)
        return error_set(err, STOW_EINVAL, "give --seed or --order, and not both");
    EACH_IN (i, &options->orders)
        must_push(&s->orders, (struct fill_source){.path = options->orders.at[i]});
    const char *text = options->seeds ? options->seeds : "42", *dash = strchr(text, '-');
    char *end, *last_end;
    long first = strtol(text, &end, 10), last = strtol(dash ? dash + 1 : text, &last_end, 10);
    if (end == text || end != (dash ? dash : last_end) || *last_end || (dash && !dash[1]) ||
        first < 0 || last < first || last > INT32_MAX || last - first >= MAX_SEEDS)
        return error_set(err, STOW_EINVAL,
                         "--seed \"%s\" is not a number, or a range like 42-51 of up to %d", text,
                         MAX_SEEDS);
    for (long seed = first; !options->orders.count && seed <= last; seed++)
        must_push(&s->orders, (struct fill_source){(uint64_t)seed});
    return STOW_OK;
}

static stow_status list_policies(struct session *s, stow_error *err)
{
    const struct options *options = s->options;
    const char *defaults[] = {"kubernetes", options->fill ? "fgd" : "easy", "pack"};
    bool has_flags = options->config || options->profile;
    struct words words = has_flags || options->policies.count
                             ? options->policies
                             : (struct words){defaults, COUNT_OF(defaults)};
    struct policy policy;
    if (has_flags) {
        TRY(policy_of_flags(options->profile, options->config, &policy, err));
        must_push(&s->replay.runs, (struct replay_result){policy});
    }
    EACH_IN (i, &words) {
        TRY(policy_parse(words.at[i], &policy, err));
        must_push(&s->replay.runs, (struct replay_result){policy});
    }
    return STOW_OK;
}

static stow_status load(struct session *s, stow_error *err)
{
    const struct options *options = s->options;
    struct trace *trace = &s->replay.trace;
    size_t from_input = text_is(options->trace, "-");
    EACH_IN (i, &options->node_files)
        from_input += text_is(options->node_files.at[i], "-");
    if (!options->trace)
        return error_set(err, STOW_EINVAL,
                         "give the workload with --trace; see: stowplan replay --help");
    if (from_input > 1)
        return error_set(err, STOW_EINVAL,
                         "standard input (-) can hold only one file, the trace or the nodes");
    if (options->fill && (options->rack || options->block))
        return error_set(err, STOW_EINVAL, "--fill ignores racks, so --%s does not apply",
                         options->rack ? "rack" : "block");
    double began = clock_seconds();
    TRY(trace_load(trace, options->kernels,
                   (struct trace_request){options->trace, options->node_files.at,
                                          options->node_files.count, options->skip_bad_rows,
                                          options->fill != 0, options->rack, options->block,
                                          !options->history && !options->fill},
                   err));
    trace->kube->queue_tree.history.half_life = options_half_life(options);
    s->replay.load_seconds = clock_seconds() - began;
    s->replay.has_gpus = devices_find(trace->kube->cluster, pack_devices(trace->kube)).device;
    if (!trace->has_times && !options->fill)
        return error_set(
            err, STOW_EINVAL,
            "%s: it has no columns submit and run, so it can only fill a cluster; try --fill 130",
            trace->name);
    EACH_IN (i, &s->replay.runs) /* check them all now, before the first slow run */
        TRY(policy_install(trace, s->replay.runs.at[i].policy, options->reserve_after, err));
    return STOW_OK;
}

static stow_status run_policy(struct session *s, struct replay_result *result, stow_error *err)
{
    double began = clock_seconds();
    s->run.result = result;
    s->order = 0;
    TRY(policy_install(s->run.trace, result->policy, s->options->reserve_after, err));
    if (!s->replay.fill)
        TRY(replay_timeline(&s->run));
    for (; s->replay.fill && s->order < s->orders.count; s->order++)
        TRY(replay_fill(&s->run, s->replay.fill, s->orders.at[s->order]));
    result->seconds = clock_seconds() - began;
    return STOW_OK;
}

static stow_status report(const struct session *s, stow_error *err)
{
    enum output output = s->options->output;
    struct text page = {0};
    stow_status status = output == OUTPUT_HTML || s->options->out_folder
                             ? replay_make_page(&s->replay, s->options->out_folder, &page, err)
                             : STOW_OK;
    struct terminal terminal = terminal_open(stdout);
    if (status == STOW_OK && output == OUTPUT_HTML)
        (void)fputs(page.at, stdout);
    else if (status == STOW_OK && output == OUTPUT_JSON)
        replay_write_json(&s->replay, stdout);
    else if (status == STOW_OK)
        replay_print(&s->replay, &terminal, output == OUTPUT_WIDE);
    vec_free(&page);
    return status;
}

static stow_status replay_all(struct session *s, stow_error *err)
{
    TRY(list_orders(s, err));
    TRY(list_policies(s, err));
    TRY(load(s, err));
    stow_status status = STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < s->replay.runs.count; i++)
        status = run_policy(s, &s->replay.runs.at[i], err);
    progress_end();
    return status == STOW_OK ? report(s, err) : status;
}

static int run(const struct options *options, stow_error *err)
{
    struct session s = {.options = options,
                        .replay = {.fill = options->fill, .has_stats = options->stats}};
    s.run = (struct replay_run){&s.replay.trace,
                                .progress = progress_begin() ? show_progress : NULL, .err = err};
    stow_status status = replay_all(&s, err);
    EACH_IN (i, &s.replay.runs)
        replay_result_free(&s.replay.runs.at[i]);
    vec_free(&s.replay.runs);
    vec_free(&s.orders);
    trace_free(&s.replay.trace);
    return status == STOW_OK ? 0 : EXIT_BAD_INPUT;
}

const struct command replay_command = {
    .name = "replay",
    .summary = "What would each policy have done with this trace?",
    .flags = "trace nodes rack block policy config/kube profile reserve-after fill seed order "
             "history fair-share-half-life skip-bad-rows "
             "out output/replay stats",
    .about =
        "Runs a trace through the scheduler in simulated time, once for each policy. With --fill "
        "it\n"
        "ignores times, and measures how full each policy can pack the GPUs.\n\n"
        "A trace is CSV with a heading like name,submit,run,limit,cpu,memory,gpu,count,queue;\n"
        "Alibaba's GPU trace; Standard Workload Format; or a Kubernetes dump or watch.\n"
        "Policies: " GENERAL_POLICY_NAMES ",\n" RACK_POLICY_NAMES
        " (those schedulers' ways of choosing a rack),\n"
        "a configuration file, or pack:FILE for pack with that file's queues. The default is\n"
        "kubernetes, easy and pack. With --fill, fgd takes the place of easy.\n",
    .examples =
        "  stowplan replay --trace jobs.csv --nodes nodes.csv --policy easy --policy pack\n"
        "  stowplan replay --trace jobs.csv --nodes nodes.csv --fill 130 --seed 42-51\n"
        "  stowplan replay --trace cluster.json --config volcano.yaml -o html > replay.html\n",
    .run = run,
    .statuses = "0 for success, 2 for a failure",
};
