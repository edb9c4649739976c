/* The scheduling policies that a trace can be replayed under. Each is a configuration of stowplan's
 * own scheduler. */
#ifndef EVAL_REPLAY_POLICY_H
#define EVAL_REPLAY_POLICY_H

#include "eval/replay/trace.h"
#include "sched/engine/plugin.h"

#define GENERAL_POLICY_NAMES                                                                       \
    "pack pack-learning fgd best-fit fcfs easy kubernetes volcano yunikorn nomad"
#define RACK_POLICY_NAMES "volcano-topology kueue-topology"
#define POLICY_NAMES GENERAL_POLICY_NAMES " " RACK_POLICY_NAMES

/* Whose way of choosing racks a policy has. */
enum rack_choice {
    RACKS_AS_STOWPLAN,
    RACKS_AS_VOLCANO,
    RACKS_AS_KUEUE,
};

struct policy {
    const struct policy_kind *kind;
    const char *config; /* a path, or NULL */
};

/* Parses NAME, PATH, or NAME:PATH for a profile with a configuration file. The result points into
 * `word`. */
stow_status policy_parse(const char *word, struct policy *out, stow_error *err);
/* Makes the policy that --profile and --config describe. One of them may be NULL. */
stow_status policy_of_flags(const char *profile, const char *config, struct policy *out,
                            stow_error *err);
/* Returns the policy as an atom, in the form that policy_parse() accepts. */
const char *policy_label(struct atoms *atoms, struct policy policy);
/* Returns whether the policy learns the mix of tasks as they arrive, instead of knowing it in
 * advance. */
bool policy_learns(struct policy policy);
enum rack_choice policy_rack_choice(struct policy policy);

/* Configures the trace's cluster for the policy. The cluster must have no tasks. `reserve_after` is
 * as in struct config_request. */
stow_status policy_install(struct trace *trace, struct policy policy, int64_t reserve_after,
                           stow_error *err);

/* The two score plugins of Weng and others (see fragmentation.h). Each replaces the device plugin,
 * and takes the same settings. */
extern const struct plugin fgd_plugin, best_fit_plugin;

#endif
