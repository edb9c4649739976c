/* The policies that a trace can be replayed under. Each is a configuration of the one scheduler. */
#ifndef EVAL_REPLAY_POLICY_H
#define EVAL_REPLAY_POLICY_H

#include "eval/replay/trace.h"
#include "sched/engine/plugin.h"

#define POLICY_NAMES "pack pack-learning fgd best-fit fcfs easy kubernetes volcano yunikorn nomad"

struct policy {
    const struct policy_kind *kind;
    const char *config; /* a path, or NULL */
};

/* NAME, PATH, or NAME:PATH for a profile. The path is lent from `word`. */
stow_status policy_parse(const char *word, struct policy *out, stow_error *err);
/* As --profile and --config would have it. One of them may be NULL. */
stow_status policy_of_flags(const char *profile, const char *config, struct policy *out,
                            stow_error *err);
/* An atom, which policy_parse() would take. */
const char *policy_label(struct atoms *atoms, struct policy policy);
/* Whether it must learn the mix of tasks as they come. */
bool policy_learns(struct policy policy);

/* No task may be in the engine. `reserve_after` is as in struct config_request. */
stow_status policy_install(struct trace *trace, struct policy policy, int64_t reserve_after,
                           stow_error *err);

/* The two scores of Weng and others. Each stands in place of device_fit_plugin, with its settings.
 */
extern const struct plugin fgd_plugin, best_fit_plugin;

#endif
