/* Reading the input, and telling its dialect by what it holds. */
#include "cli/offline/offline.h"

#include "base/output/progress.h"
#include "base/util/clock.h"
#include "base/util/timestamp.h"
#include "cli/offline/offline_ask.h"
#include "kube/informer/dry_run.h"
#include "kube/informer/fetch.h"
#include "kube/informer/metrics_poller.h"
#include "kube/objects/load.h"
#include "kube/translate/build.h"
#include "kube/whatif/simulation.h"
#include "nomad/objects/load.h"
#include "nomad/scheduler/build.h"
#include "nomad/whatif/simulation.h"
#include "whatif/questions/trial.h"

static void show_progress(const char *file, uint64_t done, uint64_t total)
{
    if (total)
        progress_show("Reading", file, ": %.0f MB, %.0f%%", (double)done / 1e6,
                      100 * (double)done / (double)total);
    else
        progress_show("Reading", file, ": %.0f MB", (double)done / 1e6);
}

static bool is_live(const struct options *options)
{
    return options->kubeconfig || options->context ||
           (options->is_plugin && !options->clusters.count);
}

static stow_status check_paths(const struct options *options, stow_error *err)
{
    size_t from_stdin = text_is(options->config, "-");
    EACH_IN (i, &options->clusters) {
        from_stdin += text_is(options->clusters.at[i], "-");
        TRY(nomad_check_path(options->clusters.at[i], err));
    }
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
    if (options->dry_runs && !is_live(options))
        return error_set(err, STOW_EINVAL,
                         "--server-dry-run needs a live cluster: give --kubeconfig or --context");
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

static void on_refusal(void *kube, enum kind kind)
{
    ((struct kube *)kube)->store.kinds[kind].was_refused = true;
}

struct loading {
    struct offline *offline;
    struct load_options how;
    struct nomad_loader nomad;
    /* The first path or flag of each kind. */
    const char *for_kube, *for_nomad, *empty;
};

static stow_status load_paths(struct loading *l, const struct words *paths, bool proposed,
                              stow_error *err)
{
    struct kube *kube = l->offline->kube;
    l->how.proposed = l->nomad.proposed = proposed;
    EACH_IN (i, paths) {
        const char *name = text_is(paths->at[i], "-") ? "standard input" : paths->at[i];
        size_t before = kube->documents + l->how.detour->files;
        TRY(kube_load_path(kube, paths->at[i], &l->how, err));
        bool is_empty = kube->documents + l->how.detour->files == before;
        l->for_kube = !l->for_kube && kube->documents ? name : l->for_kube;
        l->for_nomad = !l->for_nomad && l->how.detour->files ? name : l->for_nomad;
        l->empty = !l->empty && is_empty ? name : l->empty;
        if (is_empty && proposed)
            return error_set(err, STOW_EINVAL, "%s: there are no objects in it", name);
    }
    return STOW_OK;
}

static struct config_request request_of(const struct options *options)
{
    struct config_request request = options_config(options);
    request.is_offline = true;
    return request;
}

static stow_status configure(struct loading *l, struct batch_state *batch_state, stow_error *err)
{
    const struct options *options = l->offline->options;
    struct nomad_config *nomad = &l->offline->nomad->config;
    struct config_request request = request_of(options);
    request.detour = l->how.detour;
    if (options->profile)
        *(text_is(options->profile, "nomad") ? &l->for_nomad : &l->for_kube) = "--profile";
    request.profile = l->for_nomad ? NULL : request.profile;
    TRY(batch_state_configure(batch_state, request, err));
    if (options->config)
        *(l->how.detour->files ? &l->for_nomad : &l->for_kube) = options->config;
    if (l->how.detour->files && !nomad->is_given)
        return error_set(err, STOW_EINVAL,
                         "%s: there is no scheduler configuration in it; Nomad's is printed by: "
                         "nomad operator scheduler get-config -json",
                         options->config);
    nomad->is_final = nomad->is_given;
    return STOW_OK;
}

static stow_status finish_nomad(struct loading *l, stow_error *err)
{
    struct offline *offline = l->offline;
    if (l->for_kube)
        return error_set(err, STOW_EINVAL, "Kubernetes (%s) and Nomad (%s) cannot be mixed",
                         l->for_kube, l->for_nomad);
    offline->frontend = &nomad_frontend;
    offline->atoms = offline->nomad->atoms;
    offline->notes = &offline->nomad->notes;
    offline->has_proposals = offline->nomad->proposals.count;
    /* The API prints an empty list alike for every kind. */
    offline->nomad->shows_allocs |= l->empty && offline->nomad->shows_nodes;
    return nomad_build(offline->nomad, err);
}

/* `client` is NULL unless the cluster is a live one. */
static stow_status load_from(struct offline *offline, struct client *client,
                             struct dry_run *dry_run, stow_error *err)
{
    const struct options *options = offline->options;
    struct kube *kube = offline->kube;
    offline->namespace = options->namespace || !client
                             ? options->namespace
                             : atom_text(kube->atoms, client->config.namespace);
    struct loading l = {offline, .for_kube = client ? "the live cluster" : NULL};
    l.how = (struct load_options){
        .namespace = offline->namespace,
        .ignored_kinds = options->ignored_kinds.at,
        .ignored_kind_count = options->ignored_kinds.count,
        .on_proposal = options->dry_runs ? dry_run_add : NULL,
        .context = dry_run,
        .progress = progress_begin() ? show_progress : NULL,
    };
    l.nomad = (struct nomad_loader){offline->nomad, false, offline->namespace, l.how.progress, err};
    const char *nomad_namespace = getenv("NOMAD_NAMESPACE");
    if (!l.nomad.namespace && nomad_namespace && *nomad_namespace && *nomad_namespace != '*')
        l.nomad.namespace = nomad_namespace;
    l.how.detour = nomad_loader_detour(&l.nomad);
    struct batch_state *batch_state = batch_state_create(kube);
    TRY(configure(&l, batch_state, err));
    /* Proposals are small and more often wrong, so they go first. */
    TRY(load_paths(&l, &options->proposals, true, err));
    TRY(load_paths(&l, &options->clusters, false, err));
    if (l.for_nomad)
        return finish_nomad(&l, err);
    if (l.empty)
        return error_set(err, STOW_EINVAL, "%s: there are no objects in it", l.empty);
    if (client)
        TRY(fetch_cluster(client, (struct fetch_callbacks){on_page, on_refusal, kube}, err));
    batch_state_discover_config(batch_state, request_of(options));
    if (client) {
        metrics_poller_read_once(client, batch_state);
        TRY(dry_run_send(dry_run, client, kube, err));
    }
    offline->has_proposals = kube->has_proposals;
    kube->explained_name = options->explained;
    kube->has_now = options->now != NO_TIME || client;
    kube->cluster->now = options->now != NO_TIME ? options->now : time_micros() / 1000000;
    return kube_build(kube, err);
}

static stow_status load(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    TRY(check_paths(options, err));
    if (!is_live(options))
        return load_from(offline, NULL, NULL, err);
    struct client client;
    struct dry_run dry_run = {0};
    stow_status status = client_open(&client, options->kubeconfig, options->context, err);
    if (status == STOW_OK)
        status = load_from(offline, &client, &dry_run, err);
    dry_run_free(&dry_run);
    client_close(&client);
    return status;
}

static uint64_t accepted_doubts(const struct options *options)
{
    uint64_t accepted = text_is(options->profile, "pack") ? BIT(ASSUME_STOWPLAN) : 0;
    EACH_IN (i, &options->assumed)
        accepted |= BIT(assumption_find(options->assumed.at[i]));
    return accepted;
}

int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err)
{
    double start = clock_seconds();
    struct kube *kube = kube_create(options->kernels);
    struct offline offline = {options,
                              &kube_frontend,
                              kube,
                              nomad_create(options->kernels),
                              NULL,
                              kube->atoms,
                              &kube->notes,
                              .terminal = terminal_open(stdout),
                              .is_wide = options->output == OUTPUT_WIDE};
    kube->notes.accepted = offline.nomad->notes.accepted = accepted_doubts(options);
    stow_status status = load(&offline, err);
    progress_end();
    offline.loaded_at = clock_seconds();
    offline.load_seconds = offline.loaded_at - start;
    int exit_status = status == STOW_OK ? offline_ask(&offline, answer, err) : EXIT_BAD_INPUT;
    kube_free(kube);
    nomad_free(offline.nomad);
    return exit_status;
}
