#include "cli/options.h"

#include "util/nearest.h"
#include "util/timestamp.h"

#include <math.h>
#include <stdio.h>

/* How a flag's value is read, and so the type of its member of struct options. */
enum reading {
    AS_TEXT,
    AS_TEXTS,
    AS_SWITCH, /* takes no value but "=true" or "=false" */
    AS_COUNT,
    AS_MANY,
    AS_ANY_NUMBER,
    AS_SECONDS,
    AS_WAIT,
    AS_TIME,
    AS_OUTPUT,
    AS_PROFILE,
};

#define INTO(member, reading) offsetof(struct options, member), reading

/* clang-format off */
static const struct flag {
    char letter;
    const char *name, *value;
    unsigned offset;
    enum reading reading;
    const char *help;
    const char *id; /* where its name is another flag's too */
} flags[] = {
    {0, "trace", "PATH", INTO(trace, AS_TEXT), "the jobs: a file, which may be gzipped, or -"},
    {0, "nodes", "PATH", INTO(node_files, AS_TEXTS), "CSV, or Kubernetes's Nodes and Queues; repeatable", "nodes:path"},
    {0, "policy", "NAME", INTO(policies, AS_TEXTS), "repeatable (default: kubernetes, easy or fgd, pack)"},
    {0, "fill", "PERCENT", INTO(fill, AS_COUNT), "offer jobs until they ask for this much of the GPUs"},
    {0, "seed", "A[-B]", INTO(seeds, AS_TEXT), "with --fill: the shuffles to average (default: 42)"},
    {0, "order", "FILE", INTO(orders, AS_TEXTS), "with --fill: a given order, for a seed; repeatable"},
    {0, "skip-bad-rows", NULL, INTO(skip_bad_rows, AS_SWITCH), "count the rows that cannot be read, and go on"},
    {'c', "cluster", "PATH", INTO(clusters, AS_TEXTS),
     "the cluster as it is: a file, a folder or -; repeatable"},
    {0, "kubeconfig", "PATH", INTO(kubeconfig, AS_TEXT), "a live cluster, by this kubeconfig"},
    {0, "context", "NAME", INTO(context, AS_TEXT), "a live cluster, by this context"},
    {'f', "filename", "PATH", INTO(proposals, AS_TEXTS),
     "what you propose, in the same forms as -c; repeatable"},
    {'n', "namespace", "NAME", INTO(namespace, AS_TEXT),
     "for objects that name none (default: default)"},
    {0, "config", "PATH", INTO(config, AS_TEXT), 
     "of kube-scheduler, Volcano, YuniKorn or Nomad"},
    {0, "profile", "NAME", INTO(profile, AS_PROFILE), 
     "kubernetes, nomad, volcano, yunikorn or pack"},
    {0, "reserve-after", "DURATION", INTO(reserve_after, AS_WAIT),
     "when a job reserves room: 60s, but off for kubernetes"},
    {0, "gang-timeout", "DURATION", INTO(gang_seconds, AS_SECONDS),
     "how long a gang may be half bound (default: 60s)"},
    {0, "ignore-kind", "KIND", INTO(ignored_kinds, AS_TEXTS),
     "a kind in -f that runs no pods; repeatable"},
    {0, "scheduler-name", "NAME", INTO(scheduler_names, AS_TEXTS),
     "to run as (default: stowplan), or to race; repeatable"},
    {0, "shadow", NULL, INTO(shadow, AS_SWITCH), "write nothing, and judge another scheduler"},
    {0, "listen", "ADDRESS", INTO(listen, AS_TEXT),
     "for probes and metrics (default: 127.0.0.1:10269)"},
    {0, "verbose", NULL, INTO(verbose, AS_SWITCH), "log each pod, and every repeated warning"},
    {0, "leader-elect", NULL, INTO(leader_elect, AS_SWITCH),
     "take turns by a Lease; =false for a single replica"},
    {0, "leader-elect-lease-duration", "DURATION", INTO(lease_seconds, AS_SECONDS),
     "how long standbys wait for a renewal (default: 15s)"},
    {0, "leader-elect-renew-deadline", "DURATION", INTO(renew_seconds, AS_SECONDS),
     "how long the leader binds without one (default: 10s)"},
    {0, "leader-elect-retry-period", "DURATION", INTO(retry_seconds, AS_SECONDS),
     "how often each tries (default: 2s)"},
    {0, "leader-elect-resource-name", "NAME", INTO(lease_name, AS_TEXT),
     "of the Lease (default: the first scheduler name)"},
    {0, "leader-elect-resource-namespace", "NAME", INTO(lease_namespace, AS_TEXT),
     "of the Lease (default: kube-system)"},
    {0, "case", "GLOB", INTO(case_glob, AS_TEXT), "run only the cases whose names match"},
    {0, "repeat", "COUNT", INTO(repeats, AS_COUNT),
     "timed runs of each case (default: 5; 1 live)"},
    {0, "compare", "FILE", INTO(compared, AS_TEXT), "show what has changed since these results"},
    {0, "out", "DIR", INTO(out_folder, AS_TEXT), "write results.json, charts and report.html there"},
    {0, "scenarios", "NAMES", INTO(scenarios, AS_TEXT),
     "live: some of throughput,e2e_perf,node_fairness"},
    {0, "preload", NULL, INTO(preload, AS_SWITCH), "live: create all the pods before the race starts"},
    {0, "nodes", "COUNT", INTO(nodes, AS_MANY), "live: create synthetic nodes, and use only those"},
    {0, "cleanup", NULL, INTO(cleanup, AS_SWITCH), "live: only remove what killed races have left"},
    {0, "save-inputs", "DIR", INTO(inputs_folder, AS_TEXT),
     "write the cases' inputs there, and run nothing"},
    {'l', "selector", "SELECTOR", INTO(selector, AS_TEXT), "the nodes with these labels, as for kubectl"},
    {0, "waves", NULL, INTO(waves, AS_SWITCH), "plan batches, each of which comes back empty"},
    {0, "consolidate", NULL, INTO(consolidate, AS_SWITCH), "find nodes that can all go for good"},
    {0, "each", "node|LABEL", INTO(each, AS_TEXT), "each node in turn, or each value of a label"},
    {0, "like", "NODE", INTO(like, AS_TEXTS), "add nodes like this one; repeatable"},
    {0, "node-types", "FILE", INTO(node_types, AS_TEXT), "add nodes of these types, at the least price"},
    {0, "survive", "node|LABEL", INTO(survive, AS_TEXT), "also pass: stowplan lose --each node|LABEL"},
    {0, "deleted", NULL, INTO(deleted, AS_SWITCH), "lost nodes are deleted, and not just unreachable"},
    {0, "max-nodes", "COUNT", INTO(max_nodes, AS_ANY_NUMBER), "say no if it takes more than this"},
    {0, "at-least", "COUNT", INTO(at_least, AS_ANY_NUMBER), "say no unless this many more fit"},
    {'o', "output", "FORMAT", INTO(output, AS_OUTPUT), "table (default), wide, json or html"},
    {0, "now", "TIME", INTO(now, AS_TIME), "the present (default: the newest time in the input)"},
    {0, "stats", NULL, INTO(stats, AS_SWITCH), "add timings"},
    {'h', "help", NULL, INTO(help, AS_SWITCH), "show this help"},
};
/* clang-format on */

static const struct options defaults = {.now = NO_TIME,
                                        .reserve_after = UNSET,
                                        .gang_seconds = 60,
                                        .max_nodes = -1,
                                        .at_least = -1,
                                        .leader_elect = true,
                                        .lease_namespace = "kube-system",
                                        .lease_seconds = 15,
                                        .renew_seconds = 10,
                                        .retry_seconds = 2};

/* The next flag that the command takes, after `flag`, which may be NULL. */
static const struct flag *next_flag(const struct command *command, const struct flag *flag)
{
    for (flag = flag ? flag + 1 : flags; flag < flags + COUNT_OF(flags); flag++)
        if (flag->letter == 'h' || text_among(flag->id ? flag->id : flag->name, command->flags))
            return flag;
    return NULL;
}

void options_print_flags(const struct command *command)
{
    enum {
        COLUMN = 25
    };
    for (const struct flag *flag = NULL; (flag = next_flag(command, flag));) {
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width +=
            printf("--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
        printf("%s%*s%s\n", width < COLUMN ? "" : "\n", width < COLUMN ? COLUMN - width : COLUMN,
               "", flag->help);
    }
}

static bool read_output(const char *value, enum output *out)
{
    static const char *const formats[] = {"table", "wide", "json", "html"};
    for (*out = 0; *out < COUNT_OF(formats); (*out)++)
        if (text_is(value, formats[*out]))
            return true;
    return false;
}

static bool read_count(const char *value, long least, long most, long *out)
{
    char *end;
    *out = strtol(value, &end, 10);
    return !*end && *out >= least && *out <= most;
}

static bool read_wait(const char *value, int64_t *out)
{
    double seconds;
    bool is_duration = duration_parse(value, &seconds);
    *out = is_duration ? (int64_t)ceil(seconds) : NEVER;
    return is_duration || text_is(value, "off");
}

/* Returns what the value should have been, or NULL. */
static const char *read_value(enum reading reading, const char *value, void *into)
{
    switch (reading) {
    case AS_TEXTS:
        must_push((struct words *)into, value);
        return NULL;
    case AS_SWITCH:
        *(bool *)into = text_is(value, "true");
        return text_among(value, "true false") ? NULL : "true or false";
    case AS_COUNT:
        return read_count(value, 1, 1000, into) ? NULL : "a number from 1 to 1000";
    case AS_MANY:
        return read_count(value, 1, 100000, into) ? NULL : "a number from 1 to 100000";
    case AS_ANY_NUMBER:
        return read_count(value, 0, 100000, into) ? NULL : "a number from 0 to 100000";
    case AS_SECONDS:
        return duration_parse(value, into) && *(double *)into >= 0.01 && *(double *)into <= 3600
                   ? NULL
                   : "a duration like 15s, from 10ms to 1h";
    case AS_WAIT:
        return read_wait(value, into) ? NULL : "a duration like 60s, or off";
    case AS_TIME:
        return time_parse(value, into) ? NULL : "a time like 2026-01-31T12:00:00Z";
    case AS_OUTPUT:
        return read_output(value, into) ? NULL : "one of: table, wide, json, html";
    default:
        *(const char **)into = value;
        return reading == AS_TEXT || text_among(value, FLAVOUR_NAMES " nomad pack")
                   ? NULL
                   : "one of: kubernetes, nomad, volcano, yunikorn, pack";
    }
}

static stow_status fail_as_unknown(const struct command *command, const char *word, stow_error *err)
{
    char typed[64];
    int length = (int)strcspn(word, "="), dashes = (int)strspn(word, "-");
    (void)snprintf(typed, sizeof typed, "%.*s", length - dashes, word + dashes);
    struct nearest nearest = {.typed = typed};
    for (const struct flag *flag = NULL; (flag = next_flag(command, flag));)
        nearest_offer(&nearest, flag->name);
    if (nearest.best)
        return error_set(err, STOW_EINVAL, "%s has no flag %.*s; did you mean --%s?", command->name,
                         length, word, nearest.best);
    return error_set(err, STOW_EINVAL, "%s has no flag %.*s; see: stowplan %s --help",
                     command->name, length, word, command->name);
}

/* What follows the flag's name in `word`, or NULL if it is another flag. Unlike getopt_long, this
 * takes no abbreviations: a new flag would break the scripts that used one. */
static const char *after_name(const struct flag *flag, const char *word)
{
    if (word[1] != '-')
        return word[1] == flag->letter ? word + 2 : NULL;
    const char *rest = text_begins(word + 2, flag->name) ? word + 2 + strlen(flag->name) : NULL;
    return rest && (!*rest || *rest == '=') ? rest : NULL;
}

static stow_status take_flag(struct options *out, const struct command *command, char ***words,
                             stow_error *err)
{
    const char *word = **words, *rest = NULL;
    const struct flag *flag = NULL;
    while (!rest && (flag = next_flag(command, flag)))
        rest = after_name(flag, word);
    if (!rest)
        return fail_as_unknown(command, word, err);
    const char *value = *rest ? rest + (*rest == '=') : flag->value ? *++*words : "true";
    if (flag->value && (!value || !*value))
        return error_set(err, STOW_EINVAL, "--%s needs a %s", flag->name, flag->value);
    const char *wanted = read_value(flag->reading, value, (char *)out + flag->offset);
    return wanted ? error_set(err, STOW_EINVAL, "--%s \"%s\" is not %s", flag->name, value, wanted)
                  : STOW_OK;
}

static stow_status choose_kernels(struct options *out, stow_error *err)
{
    const char *forced = getenv("STOWPLAN_VECTOR");
    out->kernels = kernels_choose(forced && *forced ? forced : NULL);
    if (out->kernels)
        return STOW_OK;
    struct text paths = {0};
    for (size_t i = 0; kernels_available(i); i++)
        text_add(&paths, "%s%s", i ? ", " : "", kernels_available(i)->name);
    error_set(err, STOW_EINVAL, "STOWPLAN_VECTOR is \"%s\"; this processor can run: %s", forced,
              paths.at);
    vec_free(&paths);
    return STOW_EINVAL;
}

stow_status options_parse(struct options *out, const struct command *command, char **words,
                          stow_error *err)
{
    *out = defaults;
    for (bool flags_ended = false; *words; words++) {
        if (flags_ended || **words != '-' || !(*words)[1])
            must_push(&out->arguments, *words);
        else if (text_is(*words, "--"))
            flags_ended = true;
        else
            TRY(take_flag(out, command, &words, err));
    }
    size_t wanted = command->argument != NULL;
    if (out->output == OUTPUT_HTML && command == &bench_command)
        return error_set(err, STOW_EINVAL, "%s writes its page with --out, and not with -o html",
                         command->name);
    if (!out->help && out->arguments.count > wanted &&
        !text_ends(wanted ? command->argument : "", "...]"))
        return error_set(
            err, STOW_EINVAL, "%s does not expect \"%s\"%s", command->name,
            out->arguments.at[wanted],
            text_among(out->arguments.at[wanted], "true false") ? "; join it to its flag with ="
            : text_among("cluster", command->flags) ? "; each file needs its own -c or -f"
                                                    : "");
    if (!out->help && out->arguments.count < wanted && *command->argument != '[')
        return error_set(err, STOW_EINVAL, "%s needs a %s; see: stowplan %s --help", command->name,
                         command->argument, command->name);
    return choose_kernels(out, err);
}

struct config_request options_config(const struct options *options)
{
    return (struct config_request){options->config, options->profile, options->reserve_after};
}

void options_free(struct options *options)
{
    vec_free(&options->arguments);
    vec_free(&options->clusters);
    vec_free(&options->proposals);
    vec_free(&options->ignored_kinds);
    vec_free(&options->scheduler_names);
    vec_free(&options->like);
    vec_free(&options->node_files);
    vec_free(&options->policies);
    vec_free(&options->orders);
}
