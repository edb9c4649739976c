/* The parsed command line, and the description of a command. The flags are one table (flags.h), and
 * each command names those that it takes. */
#ifndef CLI_OPTIONS_OPTIONS_H
#define CLI_OPTIONS_OPTIONS_H

#include "base/util/text.h"
#include "kube/batch/config.h"
#include "sched/engine/kernels.h"
#include "whatif/frontend/frontend.h"

enum {
    EXIT_BAD_INPUT = 2
};

/* The formats of --output. OUTPUT_NAMES has their names, in the same order. */
#define OUTPUT_NAMES "table wide json html markdown junit"
enum output {
    OUTPUT_TABLE,
    OUTPUT_WIDE,
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_MARKDOWN,
    OUTPUT_JUNIT,
};

struct options {
    const char *command_name;
    struct words arguments, clusters, proposals, ignored_kinds, kind_files, scheduler_names;
    const char *kubeconfig, *context, *namespace, *config, *profile, *case_glob, *inputs_folder;
    const char *listen, *lease_name, *lease_namespace, *compared, *out_folder, *scenarios;
    const char *selector, *by, *each, *survive, *require, *node_types;
    const char *trace, *rack, *block, *seeds, *kubernetes_version, *feature_gates;
    /* Set by `why`, not by a flag: the task that it is asked about, or "" for all. */
    const char *explained;
    bool shows_peak; /* `top` sets it; see struct frontend_request */
    struct words assumed, only, like, node_files, policies, orders;
    const struct kernels *kernels;
    double lease_seconds, renew_seconds, retry_seconds, gang_seconds;
    int64_t now;                         /* or NO_TIME */
    int64_t reserve_after;               /* as in struct config_request */
    int64_t half_life;                   /* see options_half_life() */
    long repeats, synthetic_nodes, fill; /* 0 if not given */
    long max_nodes, max_moves, at_least; /* negative if not given */
    enum output output;
    bool leader_elect, shadow, verbose, stats, help, preload, cleanup;
    bool no_autoscaler, force, dry_runs, waves, consolidate, deleted, history, skip_bad_rows;
    bool is_plugin; /* the program was started as kubectl-stowplan */
};

struct command {
    const char *name, *summary;
    /* Its arguments, as in a usage line: "A", "[A]" or "[A...]". NULL if it takes none. */
    const char *argument;
    const char *flags; /* their names, separated by spaces */
    const char *about, *examples;
    /* Returns the exit status. For EXIT_BAD_INPUT it has filled in `err` and printed nothing. */
    int (*run)(const struct options *options, stow_error *err);
    const char *statuses; /* What its exit statuses mean. NULL if they are those of a verdict. */
};

extern const struct command place_command, why_command, top_command, drain_command, lose_command,
    size_command, headroom_command, optimize_command, snapshot_command, run_command, replay_command,
    bench_command;

#define OFFLINE_FLAGS                                                                              \
    "cluster kubeconfig context filename namespace config profile reserve-after ignore-kind "      \
    "kubernetes-version feature-gates kinds assume server-dry-run output now stats"

stow_status options_parse(struct options *out, const struct command *command, char **words,
                          stow_error *err);
/* Returns the instruction set that STOWPLAN_VECTOR forces, or NULL. */
const char *options_vector_path(void);
struct config_request options_config(const struct options *options);
/* Returns the half-life of fair share over time in seconds, or 0 if that is off. */
int64_t options_half_life(const struct options *options);
void options_free(struct options *options);

#endif
