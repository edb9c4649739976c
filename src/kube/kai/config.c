/* KAI's actions and plugins become a policy for the queue tree, a profile, and an emulation. As in
 * KAI, a file without `actions` or without `tiers` has the default ones. */
#include "kube/kai/config.h"

#include "kube/kai/evictions.h"
#include "kube/kai/fair_share.h"
#include "kube/kai/node_score.h"
#include "kube/kai/queue_order.h"
#include "kube/objects/cards.h"

#define ACTIONS "allocate consolidation reclaim preempt stalegangeviction"
#define NEEDED_PLUGINS "predicates proportion priority topology"
#define OWN_PLUGINS                                                                                \
    "elastic kubeflow ray nodeavailability gpusharingorder gpupack gpuspread resourcetype "        \
    "subgrouporder taskorder nominatednode dynamicresources nodeplacement minruntime snapshot "    \
    "podaffinity reflectjoborder"

enum {
    NEEDED_PLUGIN_COUNT = 4,
    POD_AFFINITY_WEIGHT = 100000,
};

static const struct doc *plugin_named(struct reader *r, const struct doc *doc, const char *names)
{
    EACH_ITEM (tier, r, doc, "tiers")
        EACH_ITEM (plugin, r, tier, "plugins")
            if (text_is_one_of(field_view(r, plugin, "name"), names))
                return plugin;
    return NULL;
}

static bool has_action(struct reader *r, const struct doc *doc, const char *name)
{
    const char *actions = field_view(r, doc, "actions");
    return !actions || list_has(config_split_commas(r, actions), atom_text(r->atoms, name));
}

bool kai_owns_config(struct reader *r, const struct doc *doc)
{
    return plugin_named(r, doc, OWN_PLUGINS) ||
           (doc_get(doc, "actions") &&
            (has_action(r, doc, "consolidation") || has_action(r, doc, "stalegangeviction")));
}

static void check_actions(struct reader *r, const struct doc *doc)
{
    const struct doc *at = doc_get(doc, "actions");
    LIST(char) actions = config_split_commas(r, value_view(r, at));
    EACH (i, actions)
        if (!text_is_one_of(actions[i], ACTIONS))
            field_fail(r, at, "KAI has no action \"%.80s\"%s", actions[i],
                       field_suggest(r, actions[i], ACTIONS));
    if (!has_action(r, doc, "allocate"))
        field_fail(r, at, "the actions lack \"allocate\", so no pod would be placed");
}

/* Returns what the configuration has that could keep a pod from running, or NULL. */
static const char *find_unmodelled(struct reader *r, const struct doc *doc)
{
    size_t needed = 0;
    EACH_ITEM (tier, r, doc, "tiers") {
        EACH_ITEM (plugin, r, tier, "plugins") {
            const char *name = field_required_text(r, plugin, "name");
            if (!text_is_one_of(name, NEEDED_PLUGINS " " OWN_PLUGINS))
                return atom_format(r->atoms, "the plugin %s", name);
            needed += text_is_one_of(name, NEEDED_PLUGINS);
        }
    }
    if (field_first(r, doc, "tiers", DOC_LIST) && needed < NEEDED_PLUGIN_COUNT)
        return "no predicates, proportion, priority or topology plugin";
    return field_first(r, doc, "queueDepthPerAction", DOC_MAP) ? "a queueDepthPerAction" : NULL;
}

/* Returns whether a setting that is not modelled changes who may be evicted, or when. */
static bool has_other_eviction_settings(struct reader *r, const struct doc *doc)
{
    EACH_ENTRY (entry, r, plugin_named(r, doc, "minruntime"), "arguments")
        if (text_ends(entry->key, "MinRuntime") && value_seconds(r, entry, 0) > 0)
            return true;
    const struct doc *arguments = field_map(r, plugin_named(r, doc, "proportion"), "arguments");
    return field_map(r, doc, "usageDBConfig") ||
           value_real(r, doc_get(arguments, "relcaimerSaturationMultiplier"), 1, -1e9, 1e9) > 1;
}

/* KAI has no filter for spread constraints. It lacks some for volumes too, but a pod that broke
 * those would not start. */
static void make_profile(struct reader *r, const struct doc *doc, struct profile_table *table)
{
    const struct doc *placement = field_map(r, plugin_named(r, doc, "nodeplacement"), "arguments");
    bool scores_affinity = !doc_get(doc, "tiers") || plugin_named(r, doc, "podaffinity");
    EACH_OF (struct profile_row, row, table->rows, table->count) {
        if (row->plugin == &pod_affinity_score_plugin && scores_affinity)
            row->weight = POD_AFFINITY_WEIGHT;
        else if (row->plugin != &device_fullness_score_plugin)
            row->disabled |= row->weight || row->plugin == &topology_spread_plugin;
    }
    table->rows[table->count++] = (struct profile_row){
        "nodeplacement", &kai_node_score_plugin, .weight = 1,
        .settings = ATOM(r->atoms, struct kai_placement,
                         config_resource(r, doc, atom_text(r->atoms, NVIDIA_GPU)),
                         config_resource(r, doc, kube_of(r)->names.cpu),
                         field_choice(r, placement, "gpu", "binpack spread", 0),
                         field_choice(r, placement, "cpu", "binpack spread", 0))};
}

void kai_config_read(struct reader *r, const struct doc *doc, struct batch_config *out)
{
    struct profile_table table;
    struct kube_profile profile = scheduler_config_default_profile(kube_of(r), &table);
    check_actions(r, doc);
    const char *unmodelled = find_unmodelled(r, doc);
    if (unmodelled)
        profile.unmodelled =
            atom_format(r->atoms, "KAI's configuration (%s) has %s, which stowplan does not model",
                        r->file, unmodelled);
    make_profile(r, doc, &table);
    out->policy = (struct queue_tree_policy){
        .preemption = has_action(r, doc, "preempt") ? PREEMPT_IN_QUEUE : PREEMPT_NOWHERE,
        .share_basis = SHARE_OF_DESERVED,
        .reclaims = has_action(r, doc, "reclaim"),
        .derives_deserved = true,
        .admits_all = true,
        .reserve_after = NEVER,
    };
    out->job_order[1] = BY_BELOW_MINIMUM;
    out->emulation = (struct emulation){.evicts_whole_gangs = true,
                                        .tries_members_once = true,
                                        .allocates_first = true,
                                        .divide = kai_divide,
                                        .write_queue_key = kai_write_queue_key,
                                        .eviction_rules = &kai_eviction_rules};
    out->kai = (struct kai_switches){.is_default = !doc,
                                     .consolidates = has_action(r, doc, "consolidation"),
                                     .evicts_otherwise = has_other_eviction_settings(r, doc)};
    batch_config_install(kube_of(r), profile, &table, &out->policy);
}
