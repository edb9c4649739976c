#include "replay/policy.h"

#include "batch/batcher.h"
#include "batch/pack.h"
#include "kube/index.h"
#include "replay/fragments.h"
#include "share/brevity.h"

static void add_rows(struct kube *kube, const char *name)
{
    const struct device_settings *devices = pack_devices(kube);
    const struct rule *score = text_is(name, "fgd")                     ? &fgd_rule
                               : text_among(name, "best-fit fcfs easy") ? &best_fit_rule
                                                                        : NULL;
    if (text_is(name, "nomad"))
        pack_add_row(kube,
                     (struct profile_row){name, &packing_term_rule, .weight = 100,
                                          .settings = ATOM(kube->atoms, 0, struct packing_settings,
                                                           {devices->cpu, devices->memory})});
    pack_add_row(kube, (struct profile_row){score ? name : "Devices", score ? score : &device_rule,
                                            .weight = score != NULL, .settings = devices});
}

stow_status policy_install(struct trace *trace, struct policy policy, int64_t reserve_after,
                           stow_error *err)
{
    struct kube *kube = trace->kube;
    struct batcher *b = batcher_of(kube);
    const char *profile = text_begins(policy.name, "pack")         ? "pack"
                          : text_among(policy.name, FLAVOUR_NAMES) ? policy.name
                                                                   : NULL;
    TRY(batcher_configure(b, (struct config_request){policy.config, profile, reserve_after}, err));
    EACH_IN (i, &kube->profiles)
        if (kube->profiles.at[i].unmodelled)
            return error_set(err, STOW_EINVAL, "%s: it cannot be replayed: %s", policy.config,
                             kube->profiles.at[i].unmodelled);
    if (!b->config.packs)
        add_rows(kube, policy.name);
    if (text_among(policy.name, "fcfs easy")) {
        b->config.policy.blocking =
            text_is(policy.name, "easy") ? BOOKS_FIRST_BLOCKED : STOPS_AT_BLOCKED;
        b->config.policy.preemption = PREEMPT_NOWHERE;
        share_set_policy(&kube->share, b->config.policy);
    }
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        TRY(world_put_node(kube, node, err));
    index_forget_memos(kube);
    brevity_forget(&kube->share);
    return STOW_OK;
}
