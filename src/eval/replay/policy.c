/* The table of policies, and how each one configures the scheduler. */
#include "eval/replay/policy.h"

#include "base/util/suggestion.h"
#include "kube/batch/batch_state.h"
#include "kube/batch/pack.h"
#include "kube/translate/index.h"
#include "sched/queue/sjf.h"

#include <unistd.h>

/* Volcano's default configuration, with the plugins and weights that make it pack GPUs into racks.
 * The default's nodeorder is left out, since it would spread the pods. */
static const char volcano_with_topology[] =
    "actions: enqueue, allocate, backfill\n"
    "tiers:\n"
    "- plugins: [{name: priority}, {name: gang}, {name: conformance}]\n"
    "- plugins:\n"
    "  - {name: drf}\n"
    "  - {name: predicates}\n"
    "  - {name: proportion}\n"
    "  - name: binpack\n"
    "    arguments: {binpack.weight: 10, binpack.resources: nvidia.com/gpu}\n"
    "  - name: network-topology-aware\n"
    "    arguments: {weight: 10, hypernode.binpack.resources: nvidia.com/gpu}\n";

/* The first row is for a policy that is only a configuration file. */
static const struct policy_kind {
    const char *name, *profile;
    const struct plugin *score;    /* replaces the profile's scores */
    enum blocking_policy blocking; /* any value but the default also turns preemption off */
    bool learns;
    enum rack_choice racks;  /* any value but the default also turns reservations off */
    const char *config_text; /* for a policy that is given no file */
} kinds[] = {
    {""},
    {"pack", "pack"},
    {"pack-learning", "pack", .learns = true},
    {"fgd", .score = &fgd_plugin},
    {"best-fit", .score = &best_fit_plugin},
    {"fcfs", .score = &best_fit_plugin, STOPS_AT_BLOCKED},
    {"easy", .score = &best_fit_plugin, BACKFILLS_AROUND_BLOCKED},
    {"kubernetes", "kubernetes"},
    {"volcano", "volcano"},
    {"yunikorn", "yunikorn"},
    {"nomad", .score = &nomad_binpack_score_plugin},
    {"volcano-topology", "volcano", .racks = RACKS_AS_VOLCANO, volcano_with_topology},
    {"kueue-topology", "kubernetes", .racks = RACKS_AS_KUEUE},
};

static stow_status check_config(struct policy policy, stow_error *err)
{
    if (policy.config && *policy.kind->name && !policy.kind->profile)
        return error_set(err, STOW_EINVAL, "the policy %s takes no configuration",
                         policy.kind->name);
    if (policy.config && (!*policy.config || text_is(policy.config, "-")))
        return error_set(err, STOW_EINVAL, "a policy's configuration must be in a file");
    return STOW_OK;
}

stow_status policy_parse(const char *word, struct policy *out, stow_error *err)
{
    struct suggestion nearest = {.typed = word};
    *out = (struct policy){kinds, word};
    for (const struct policy_kind *kind = kinds + 1; kind < kinds + COUNT_OF(kinds); kind++) {
        const char *rest = text_begins(word, kind->name) ? word + strlen(kind->name) : "?";
        if (!*rest || *rest == ':')
            *out = (struct policy){kind, *rest ? rest + 1 : NULL};
        suggestion_consider(&nearest, kind->name);
    }
    if (out->kind != kinds || access(word, F_OK) == 0)
        return check_config(*out, err);
    if (nearest.best)
        return error_set(err, STOW_EINVAL, "there is no policy or file %s; did you mean %s?", word,
                         nearest.best);
    return error_set(err, STOW_EINVAL, "there is no policy or file %s; see: stowplan replay --help",
                     word);
}

stow_status policy_of_flags(const char *profile, const char *config, struct policy *out,
                            stow_error *err)
{
    *out = (struct policy){kinds};
    if (profile)
        TRY(policy_parse(profile, out, err));
    out->config = config;
    return check_config(*out, err);
}

const char *policy_label(struct atoms *atoms, struct policy policy)
{
    const char *name = policy.kind->name;
    return atom_format(atoms, "%s%s%s", name, *name && policy.config ? ":" : "",
                       policy.config ? policy.config : "");
}

bool policy_learns(struct policy policy)
{
    return policy.kind->learns;
}

enum rack_choice policy_rack_choice(struct policy policy)
{
    return policy.kind->racks;
}

static void add_rows(struct kube *kube, const struct policy_kind *kind)
{
    const struct device_settings *devices = pack_devices(kube);
    bool is_nomad = kind->score == &nomad_binpack_score_plugin;
    const void *packed =
        ATOM(kube->atoms, struct binpack_settings, {devices->cpu, devices->memory});
    if (kind->score)
        scheduler_config_replace_scores(
            kube, (struct profile_row){kind->name, kind->score, .weight = is_nomad ? 100 : 1,
                                       .settings = is_nomad ? packed : devices});
    if (is_nomad || !kind->score)
        scheduler_config_add_plugin(
            kube, (struct profile_row){"Devices", &device_fit_plugin, .settings = devices});
}

/* With fractions, a node's GPUs are also the devices of its inventory. */
static stow_status put_node(struct kube *kube, const struct kube_node *node, stow_error *err)
{
    TRY(kube_put_node(kube, node, err));
    const struct quantity *gpus =
        kube->names.shared_device ? quantities_find(node->allocatable, kube->names.shared_device)
                                  : NULL;
    if (!gpus)
        return STOW_OK;
    struct node_def def = *kube->cluster->nodes[node_find(kube->cluster, node->object.key)].def;
    def.device_pools =
        fractional_devices(kube->atoms, (size_t)gpus->units + (gpus->thousandths > 0));
    must_succeed(node_put(kube->cluster, ATOM_OF(kube->atoms, struct node_def, &def), NULL));
    return STOW_OK;
}

stow_status policy_install(struct trace *trace, struct policy policy, int64_t reserve_after,
                           stow_error *err)
{
    struct kube *kube = trace->kube;
    struct batch_state *b = kube->batch;
    struct config_request request = {policy.config, policy.kind->profile, reserve_after};
    if (!policy.config && (request.text = policy.kind->config_text))
        request.path = policy.kind->name;
    if (policy.kind->racks != RACKS_AS_STOWPLAN && reserve_after == UNSET)
        request.reserve_after = NEVER;
    TRY(batch_state_configure(b, request, err));
    EACH_IN (i, kube->profiles)
        if (kube->profiles->at[i].unmodelled)
            return error_set(err, STOW_EINVAL, "%s: it cannot be replayed: %s", policy.config,
                             kube->profiles->at[i].unmodelled);
    if (!b->config.packs)
        add_rows(kube, policy.kind);
    if (policy.kind->blocking != SKIPS_BLOCKED) {
        b->config.policy.blocking = policy.kind->blocking;
        b->config.policy.preemption = PREEMPT_NOWHERE;
    }
    /* Otherwise every simulated minute would cost a scheduling round. */
    b->config.policy.renews_lazily = true;
    queue_tree_set_policy(&kube->queue_tree, b->config.policy);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        TRY(put_node(kube, node, err));
    index_forget_memos(kube);
    sjf_reset(&kube->queue_tree);
    return STOW_OK;
}
