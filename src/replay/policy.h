/* The policies that a trace can be replayed under. Each is a configuration of the one scheduler. */
#ifndef REPLAY_POLICY_H
#define REPLAY_POLICY_H

#include "replay/trace.h"

#define POLICY_NAMES "pack pack-learning fgd best-fit fcfs easy kubernetes volcano yunikorn nomad"

struct policy {
    const char *name;   /* one of POLICY_NAMES, or NULL for that of the configuration */
    const char *config; /* a path, or NULL */
};

/* Whether it must learn the mix of tasks as they come. */
static inline bool policy_learns(struct policy policy)
{
    return text_is(policy.name, "pack-learning");
}

/* No task may be in the engine. `reserve_after` is as in struct config_request. */
stow_status policy_install(struct trace *trace, struct policy policy, int64_t reserve_after,
                           stow_error *err);

#endif
