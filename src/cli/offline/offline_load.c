/* Checks the input flags of an offline command, loads the cluster, and has the command answer. */
#include "cli/offline/offline.h"

#include "base/output/progress.h"
#include "base/util/clock.h"
#include "base/util/huge_pages.h"
#include "cli/offline/offline_answer.h"
#include "kube/frontend/frontend.h"
#include "nomad/frontend/frontend.h"
#include "whatif/frontend/load.h"

#include <sys/stat.h>

/* GCC and clang announce AddressSanitizer, which includes the leak checker, in different ways. */
#if defined(__SANITIZE_ADDRESS__)
#define CHECKS_LEAKS true
#elif defined(__has_feature)
#define CHECKS_LEAKS __has_feature(address_sanitizer)
#else
#define CHECKS_LEAKS false
#endif

/* The first is the default. */
static const struct frontend_ops *const frontends[] = {&kube_frontend_ops, &nomad_frontend_ops,
                                                       NULL};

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
    EACH_IN (i, &options->clusters)
        from_stdin += text_is(options->clusters.at[i], "-");
    EACH_IN (i, &options->proposals)
        from_stdin += text_is(options->proposals.at[i], "-");
    EACH_IN (i, &options->kind_files)
        from_stdin += text_is(options->kind_files.at[i], "-");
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

static uint64_t accepted_doubts(const struct options *options)
{
    uint64_t accepted = text_is(options->profile, "pack") ? BIT(ASSUME_STOWPLAN) : 0;
    EACH_IN (i, &options->assumed)
        accepted |= BIT(assumption_find(options->assumed.at[i]));
    return accepted;
}

/* Returns the size of the dump's files, which the loaded cluster seldom exceeds. */
static uint64_t dump_bytes(const struct options *options)
{
    uint64_t bytes = 0;
    struct stat file;
    EACH_IN (i, &options->clusters)
        if (stat(options->clusters.at[i], &file) == 0)
            bytes += (uint64_t)file.st_size;
    return bytes;
}

int offline_run(const struct options *options, int (*answer)(struct offline *, stow_error *),
                stow_error *err)
{
    double start = clock_seconds();
    if (check_paths(options, err) != STOW_OK)
        return EXIT_BAD_INPUT;
    huge_pages_reserve(dump_bytes(options));
    struct frontend_request request = {
        .clusters = options->clusters,
        .proposals = options->proposals,
        .ignored_kinds = options->ignored_kinds,
        .kind_files = options->kind_files,
        .config = options->config,
        .profile = options->profile,
        .kubernetes_version = options->kubernetes_version,
        .feature_gates = options->feature_gates,
        .namespace = options->namespace,
        .explained = options->explained,
        .shows_peak = options->shows_peak,
        .kubeconfig = options->kubeconfig,
        .context = options->context,
        .is_live = is_live(options),
        .dry_runs = options->dry_runs,
        .now = options->now,
        .reserve_after = options->reserve_after,
        .accepted = accepted_doubts(options),
        .kernels = options->kernels,
        .progress = progress_begin() ? show_progress : NULL,
    };
    struct frontend *frontend;
    stow_status status = frontend_load(&frontend, frontends, &request, err);
    progress_end();
    if (status != STOW_OK)
        return EXIT_BAD_INPUT;
    struct offline offline = {options,
                              frontend,
                              .atoms = frontend->atoms,
                              .notes = frontend->notes,
                              .terminal = terminal_open(stdout),
                              .is_wide = options->output == OUTPUT_WIDE,
                              .loaded_at = clock_seconds()};
    offline.load_seconds = offline.loaded_at - start;
    int exit_status = offline_answer(&offline, answer, err);
    /* The process is about to end, and freeing a large cluster would add a quarter to its time. */
    if (CHECKS_LEAKS)
        frontend->ops->close(frontend);
    return exit_status;
}
