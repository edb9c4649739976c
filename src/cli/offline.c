#include "cli/offline.h"

#include "kube/load.h"
#include "live/fetch.h"
#include "live/gauge.h"
#include "util/clock.h"
#include "util/timestamp.h"

#include <unistd.h>

static struct {
    double next_at;
    bool is_shown;
} progress;

static void show_progress(const char *file, uint64_t done, uint64_t total)
{
    if (clock_seconds() < progress.next_at)
        return;
    progress.next_at = clock_seconds() + 0.1;
    progress.is_shown = true;
    struct terminal terminal = terminal_open(stderr);
    (void)fputs("\rReading ", stderr);
    terminal_put(&terminal, PLAIN, file, terminal.width - 30);
    (void)fprintf(stderr, ": %.0f MB", (double)done / 1e6);
    if (total)
        (void)fprintf(stderr, ", %.0f%%", 100 * (double)done / (double)total);
    (void)fputs("\033[K", stderr);
}

static bool is_live(const struct options *options)
{
    return options->kubeconfig || options->context;
}

static stow_status check_paths(const struct options *options, stow_error *err)
{
    size_t from_stdin = text_is(options->config, "-");
    EACH_IN (i, &options->clusters)
        from_stdin += text_is(options->clusters.at[i], "-");
    EACH_IN (i, &options->proposals)
        from_stdin += text_is(options->proposals.at[i], "-");
    if (!options->clusters.count && !is_live(options))
        return error_set(err, STOW_EINVAL,
                         "give the cluster with -c, or a live one with --kubeconfig or --context; "
                         "stowplan --help says how to save one");
    if (options->clusters.count && is_live(options))
        return error_set(
            err, STOW_EINVAL,
            "give one cluster: a saved one with -c, or a live one with --kubeconfig or --context");
    if (from_stdin > 1)
        return error_set(err, STOW_EINVAL, "standard input (-) can be read only once");
    return STOW_OK;
}

static stow_status on_page(void *kube, enum kind kind, const char *name, const char *text,
                           size_t length, stow_error *err)
{
    (void)kind;
    return kube_load_text(kube, name, text, length, &(struct load_options){.is_from_server = true},
                          err);
}

/* `client` is NULL unless the cluster is a live one. */
static stow_status load_from(struct offline *offline, struct client *client, stow_error *err)
{
    const struct options *options = offline->options;
    struct kube *kube = offline->kube;
    offline->namespace = options->namespace || !client
                             ? options->namespace
                             : atom_text(kube->atoms, client->config.namespace);
    struct batcher *batcher = batcher_create(kube);
    TRY(batcher_configure(batcher, options_config(options), err));
    struct load_options how = {
        .proposed = true,
        .namespace = offline->namespace,
        .ignored_kinds = options->ignored_kinds.at,
        .ignored_kind_count = options->ignored_kinds.count,
        .progress =
            isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb") ? show_progress : NULL,
    };
    /* Proposals are small and more often wrong, so they go first. */
    EACH_IN (i, &options->proposals)
        TRY(kube_load_path(kube, options->proposals.at[i], &how, err));
    how.proposed = false;
    EACH_IN (i, &options->clusters)
        TRY(kube_load_path(kube, options->clusters.at[i], &how, err));
    if (client) {
        TRY(fetch_cluster(client, (struct fetch){on_page, kube}, err));
        gauge_read_once(client, batcher);
    }
    kube->has_now = options->now != NO_TIME || client;
    kube->cluster->now = options->now != NO_TIME ? options->now : time_micros() / 1000000;
    return world_build(kube, err);
}

static stow_status load(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    TRY(check_paths(options, err));
    if (!is_live(options))
        return load_from(offline, NULL, err);
    struct client client;
    stow_status status = client_open(&client, options->kubeconfig, options->context, err);
    if (status == STOW_OK)
        status = load_from(offline, &client, err);
    client_close(&client);
    return status;
}

int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err)
{
    double start = clock_seconds();
    struct offline offline = {options, kube_create(options->kernels), terminal_open(stdout),
                              options->output == OUTPUT_WIDE};
    progress.next_at = start + 0.5;
    stow_status status = load(&offline, err);
    if (progress.is_shown)
        (void)fputs("\r\033[K", stderr);
    offline.loaded_at = clock_seconds();
    offline.load_seconds = offline.loaded_at - start;
    int exit_status = status == STOW_OK ? answer(&offline, err) : EXIT_BAD_INPUT;
    kube_free(offline.kube);
    return exit_status;
}

void offline_stop_clock(struct offline *offline)
{
    offline->place_seconds = clock_seconds() - offline->loaded_at;
}

const char *verdict_name(enum verdict verdict)
{
    return verdict == VERDICT_YES ? "yes" : verdict == VERDICT_NO ? "no" : "unknown";
}

enum tone verdict_tone(enum verdict verdict)
{
    return verdict == VERDICT_YES ? GOOD : verdict == VERDICT_NO ? BAD : UNSURE;
}

bool offline_has_room(const struct offline *offline, size_t rows)
{
    return offline->is_wide || rows < TABLE_ROWS;
}

void offline_say_more(const struct offline *offline, size_t rows)
{
    if (!offline->is_wide && rows > TABLE_ROWS)
        terminal_say(&offline->terminal, FAINT, 0, "... and %zu more; -o wide lists all",
                     rows - TABLE_ROWS);
}

void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal)
{
    /* Upstream's closing remarks on devices and preemption are for `wide` and JSON. */
    const char *message = refusal.message, *tail = strstr(message, ". no new claims to deallocate");
    if (!tail)
        tail = strstr(message, ". preemption: ");
    int length = tail && !offline->is_wide ? (int)(tail - message) + 1 : (int)strlen(message);
    terminal_say(&offline->terminal, PLAIN, indent, "%.*s", length, message);
    EACH (i, refusal.hints)
        terminal_say(&offline->terminal, UNSURE, indent, "%s", refusal.hints[i]);
}

static void print_unknown(const struct offline *offline)
{
    const struct kube *kube = offline->kube;
    struct grouping groups = {0};
    EACH_IN (i, &kube->notes.unknown)
        grouping_add(&groups,
                     offline->is_wide ? &kube->notes.unknown.at[i]
                                      : (const void *)kube->notes.unknown.at[i].reason,
                     i, kube->notes.unknown.at[i].object);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, BOLD, 0, "Cannot tell:");
    for (size_t i = 0; i < groups.rows.count && offline_has_room(offline, i); i++) {
        struct text names = {0};
        sample_write(&groups.rows.at[i].names, offline->terminal.width - 2, &names);
        terminal_say(&offline->terminal, UNSURE, 2, "%s", names.at);
        terminal_say(&offline->terminal, PLAIN, 4, "%s",
                     kube->notes.unknown.at[groups.rows.at[i].first].reason);
        vec_free(&names);
    }
    offline_say_more(offline, groups.rows.count);
    grouping_free(&groups);
}

void offline_print_notes(const struct offline *offline)
{
    const struct kube *kube = offline->kube;
    if (kube->notes.unknown.count)
        print_unknown(offline);
    if (kube->notes.assumed.count || offline->options->stats)
        terminal_blank_line(&offline->terminal);
    for (size_t i = 0; i < kube->notes.assumed.count && offline_has_room(offline, i); i++)
        terminal_say(&offline->terminal, FAINT, 0, "Assumed: %s", kube->notes.assumed.at[i]);
    offline_say_more(offline, kube->notes.assumed.count);
    if (offline->options->stats)
        terminal_say(&offline->terminal, FAINT, 0, "Loaded in %.3f s; answered in %.6f s (%s).",
                     offline->load_seconds, offline->place_seconds,
                     offline->options->kernels->name);
}

void offline_write_notes(const struct offline *offline, json_writer *json)
{
    const struct kube *kube = offline->kube;
    json_open_list(json, "unknown");
    EACH_IN (i, &kube->notes.unknown) {
        json_open_map(json, NULL);
        json_text(json, "object", kube->notes.unknown.at[i].object);
        json_text(json, "reason", kube->notes.unknown.at[i].reason);
        json_close_map(json);
    }
    json_close_list(json);
    json_texts(json, "assumed", kube->notes.assumed.at, kube->notes.assumed.count);
    if (!offline->options->stats)
        return;
    json_open_map(json, "stats");
    json_real(json, "load_seconds", offline->load_seconds);
    json_real(json, "place_seconds", offline->place_seconds);
    json_close_map(json);
}
