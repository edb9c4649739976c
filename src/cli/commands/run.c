/* `stowplan run` checks its flags and starts the live scheduler (kube/scheduler). */
#include "base/output/log.h"
#include "cli/options/options.h"
#include "kube/scheduler/daemon.h"
#include "kube/translate/build.h"

#include <ctype.h>

/* Checks a name that will go into API paths, Events and metrics. */
static stow_status check_name(const char *flag, const char *name, stow_error *err)
{
    size_t length = strlen(name);
    if (length > 63 || strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") < length ||
        !isalnum((unsigned char)name[0]) || !isalnum((unsigned char)name[length - 1]))
        return error_set(err, STOW_EINVAL,
                         "--%s \"%s\" is not a Kubernetes name: up to 63 lower-case letters, "
                         "digits, and inner - or .",
                         flag, name);
    return STOW_OK;
}

static stow_status choose_names(struct kube *kube, const struct options *options, LIST(char) *out,
                                stow_error *err)
{
    EACH_IN (i, &options->scheduler_names)
        TRY(check_name("scheduler-name", options->scheduler_names.at[i], err));
    size_t begin = list_begin(kube->atoms);
    EACH_IN (i, &options->scheduler_names)
        list_add_once(kube->atoms, begin, atom_text(kube->atoms, options->scheduler_names.at[i]));
    if (!options->scheduler_names.count)
        list_add(kube->atoms,
                 atom_text(kube->atoms, options->shadow ? "default-scheduler" : "stowplan"));
    *out = list_end(kube->atoms, begin);
    return STOW_OK;
}

static stow_status check_election(const struct lease_settings *election, stow_error *err)
{
    TRY(check_name("leader-elect-resource-name", election->name, err));
    TRY(check_name("leader-elect-resource-namespace", election->namespace, err));
    if (election->duration <= election->renew_deadline)
        return error_set(err, STOW_EINVAL,
                         "--leader-elect-lease-duration (%gs) must be longer than "
                         "--leader-elect-renew-deadline (%gs)",
                         election->duration, election->renew_deadline);
    if (election->renew_deadline <= 1.2 * election->retry_period)
        return error_set(err, STOW_EINVAL,
                         "--leader-elect-renew-deadline (%gs) must be over 1.2 times "
                         "--leader-elect-retry-period (%gs)",
                         election->renew_deadline, election->retry_period);
    return STOW_OK;
}

static stow_status serve(struct kube *kube, const struct options *options, stow_error *err)
{
    struct daemon_settings settings = {.listen = options->listen, .is_shadow = options->shadow};
    TRY(choose_names(kube, options, &settings.scheduler_names, err));
    TRY(version_set_by_user(&kube->version, options->kubernetes_version, options->feature_gates,
                            err));
    settings.gang_timeout_seconds = options->gang_seconds;
    settings.namespace = options->lease_namespace;
    kube->queue_tree.history.half_life = options_half_life(options);
    settings.config = options_config(options);
    settings.config.must_serve = options->shadow ? NULL : settings.scheduler_names;
    batch_state_create(kube)->scheduler_names = settings.scheduler_names;
    TRY(batch_state_configure(kube->batch, settings.config, err));
    struct lease_settings election = {
        options->lease_namespace,
        options->lease_name ? options->lease_name : settings.scheduler_names[0],
        options->lease_seconds, options->renew_seconds, options->retry_seconds};
    TRY(check_election(&election, err));
    settings.lease = options->leader_elect ? &election : NULL;
    log_set_level(options->verbose ? LEVEL_DEBUG : LEVEL_INFO);
    struct client client;
    stow_status status = client_open(&client, options->kubeconfig, options->context, err);
    if (status == STOW_OK)
        status = daemon_run(kube, &client, settings, err);
    client_close(&client);
    return status;
}

static int run(const struct options *options, stow_error *err)
{
    struct kube *kube = kube_create(options->kernels);
    stow_status status = serve(kube, options, err);
    kube_free(kube);
    return status == STOW_OK ? 0 : EXIT_BAD_INPUT;
}

const struct command run_command = {
    .name = "run",
    .summary = "Schedule the pods of a live cluster",
    .flags = "kubeconfig context config/kube profile/kube reserve-after gang-timeout "
             "fair-share-half-life kubernetes-version feature-gates scheduler-name shadow "
             "listen verbose leader-elect "
             "leader-elect-lease-duration leader-elect-renew-deadline leader-elect-retry-period "
             "leader-elect-resource-name leader-elect-resource-namespace",
    .about =
        "Binds the pods whose schedulerName matches --scheduler-name, until SIGTERM or SIGINT. It\n"
        "finds the cluster as kubectl does, or in a pod by its service account, and logs JSON\n"
        "lines to standard error. With --shadow it writes nothing, and reports where it disagrees\n"
        "with another scheduler, which is default-scheduler unless --scheduler-name is given.\n",
    .examples = "  stowplan run --shadow\n"
                "  stowplan run --kubeconfig admin.conf --scheduler-name stowplan\n",
    .run = run,
    .statuses = "0 for success, 2 for a failure",
};
