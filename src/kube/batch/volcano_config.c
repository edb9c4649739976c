/* Reads Volcano's scheduler configuration. Its actions and plugins become a policy for the queue
 * tree, a profile, and an emulation. */
#include "kube/batch/config.h"

#include "sched/plugins/device_claims.h"

#define KNOWN_ACTIONS "enqueue allocate backfill preempt reclaim shuffle gangpreempt gangreclaim"
#define KNOWN_PLUGINS                                                                              \
    "priority gang conformance overcommit sla drf proportion capacity predicates nodeorder "       \
    "binpack pdb usage network-topology-aware deviceshare"

static const char built_in[] =
    "actions: enqueue, allocate, backfill\n"
    "tiers:\n"
    "- plugins: [{name: priority}, {name: gang}, {name: conformance}]\n"
    "- plugins: [{name: overcommit}, {name: drf}, {name: predicates}, {name: proportion},\n"
    "            {name: nodeorder}]\n";

/* The state of reading one configuration. */
struct volcano {
    struct reader *r;
    const struct doc *doc;
    struct batch_config *config;
    struct kube_profile profile;
    struct profile_table table;
    LIST(char) actions;
};

static const struct doc *plugin_named(const struct volcano *v, const char *name)
{
    EACH_ITEM (tier, v->r, v->doc, "tiers")
        EACH_ITEM (plugin, v->r, tier, "plugins")
            if (text_is(field_view(v->r, plugin, "name"), name))
                return plugin;
    return NULL;
}

/* Returns the plugin if it is configured and its switch `use` is on, or else NULL. */
static const struct doc *plugin_for(const struct volcano *v, const char *name,
                                    const char *switch_name)
{
    const struct doc *plugin = plugin_named(v, name);
    return plugin && switch_is_on(v->r, plugin, switch_name) ? plugin : NULL;
}

static const struct doc *argument(const struct volcano *v, const struct doc *plugin,
                                  const char *name)
{
    return doc_get(field_map(v->r, plugin, "arguments"), name);
}

static int64_t weight_of(const struct volcano *v, const struct doc *plugin, const char *name,
                         int64_t fallback)
{
    return (int64_t)value_real(v->r, argument(v, plugin, name), (double)fallback, 0, 1e6);
}

static bool has_action(const struct volcano *v, const char *name)
{
    return list_has(v->actions, atom_text(v->r->atoms, name));
}

static void read_actions(struct volcano *v)
{
    const struct doc *actions = field_required(v->r, v->doc, "actions");
    v->actions = config_split_commas(v->r, value_view(v->r, actions));
    EACH (i, v->actions)
        if (!text_is_one_of(v->actions[i], KNOWN_ACTIONS))
            field_fail(v->r, actions, "there is no action \"%.80s\"%s", v->actions[i],
                       field_suggest(v->r, v->actions[i], KNOWN_ACTIONS));
    if (!has_action(v, "allocate"))
        field_fail(v->r, actions, "the actions lack \"allocate\", so no pod would be placed");
}

static void cannot_model(struct volcano *v, const struct doc *at, const char *what,
                         const char *hint)
{
    if (!v->profile.unmodelled)
        v->profile.unmodelled = atom_format(
            v->r->atoms, "the configuration has %s (%s:%u), which stowplan does not model%s", what,
            v->r->file, at->line, hint);
}

/* Checks the plugins' names and reads the job order. The first plugin that tells two jobs apart
 * orders them. */
static void read_plugin_list(struct volcano *v)
{
    static const struct {
        const char *plugin;
        enum order_by criterion;
    } orders[MAX_CRITERIA] = {{"priority", BY_PRIORITY},
                              {"gang", BY_BELOW_MINIMUM},
                              {"sla", BY_DEADLINE},
                              {"drf", BY_SHARE}};
    struct reader *r = v->r;
    size_t count = 0;
    v->config->job_order[0] = BY_AGE;
    EACH_ITEM (tier, r, v->doc, "tiers") {
        EACH_ITEM (plugin, r, tier, "plugins") {
            const char *name = field_required_text(r, plugin, "name");
            if (!text_is_one_of(name, KNOWN_PLUGINS))
                cannot_model(v, plugin, atom_format(r->atoms, "the plugin %s", name),
                             field_suggest(r, name, KNOWN_PLUGINS));
            for (size_t i = 0; i < MAX_CRITERIA; i++)
                if (text_is(name, orders[i].plugin) &&
                    plugin == plugin_for(v, name, "enableJobOrder"))
                    v->config->job_order[count++] = orders[i].criterion;
        }
    }
}

static void read_sharing(struct volcano *v)
{
    struct batch_config *config = v->config;
    struct queue_tree_policy *policy = &config->policy;
    const struct doc *proportion = plugin_named(v, "proportion"),
                     *capacity = plugin_named(v, "capacity"), *drf = plugin_named(v, "drf");
    bool by_paths = field_bool(v->r, drf, "enableHierarchy");
    if (proportion && (capacity || by_paths))
        field_fail(v->r, proportion, "proportion cannot be used with %s; keep one of them",
                   capacity ? "capacity" : "the hierarchy of drf");
    const struct doc *share_plugin = proportion ? proportion
                                     : capacity ? capacity
                                     : by_paths ? drf
                                                : NULL;
    config->hierarchy = field_bool(v->r, capacity, "enableHierarchy") ? QUEUES_BY_PARENT
                        : by_paths                                    ? QUEUES_BY_PATH
                                                                      : FLAT_QUEUES;
    config->has_limits = policy->keeps_guarantees_free = share_plugin != NULL;
    config->queue_order[0] = BY_AGE;
    if (share_plugin && switch_is_on(v->r, share_plugin, "enableQueueOrder")) {
        config->queue_order[0] = BY_PRIORITY;
        config->queue_order[1] = BY_SHARE;
    }
    policy->share_basis =
        config->hierarchy == QUEUES_BY_PATH ? SHARE_HIERARCHICAL : SHARE_OF_DESERVED;
    policy->derives_deserved = share_plugin && !capacity;
    policy->deserved_is_limit = plugin_for(v, "proportion", "enabledAllocatable");
    policy->reclaims = (has_action(v, "reclaim") || has_action(v, "gangreclaim")) && share_plugin &&
                       switch_is_on(v->r, share_plugin, "enableReclaimable");
}

static void read_policy(struct volcano *v)
{
    struct batch_config *config = v->config;
    struct queue_tree_policy *policy = &config->policy;
    bool preempts = has_action(v, "preempt") || has_action(v, "gangpreempt");
    const struct doc *overcommit = plugin_for(v, "overcommit", "enableJobEnqueued");
    read_sharing(v);
    policy->preemption = preempts && plugin_for(v, "priority", "enablePreemptable")
                             ? PREEMPT_IN_QUEUE
                             : PREEMPT_NOWHERE;
    policy->preempts_by_share = preempts && plugin_for(v, "drf", "enablePreemptable");
    policy->budgets_are_hard = plugin_named(v, "pdb");
    policy->admits_all = !has_action(v, "enqueue");
    policy->overcommit =
        overcommit ? value_real(v->r, argument(v, overcommit, "overcommit-factor"), 1.2, 1, 1e3)
                   : 0;
    policy->reserve_after = DEFAULT_RESERVE_SECONDS;
    config->has_gangs = plugin_named(v, "gang");
    config->protects_critical = plugin_named(v, "conformance");
    config->has_sla = plugin_named(v, "sla");
    config->sla_seconds =
        value_seconds(v->r, argument(v, plugin_named(v, "sla"), "sla-waiting-time"), 0);
}

/* Returns the plugin's vote on the victims of reclaim or of preempt, or 0 if it has none. */
static uint8_t voter_of(const struct volcano *v, const struct doc *plugin, bool reclaims)
{
    static const struct {
        const char *plugins;
        uint8_t in_preempt, in_reclaim;
    } voters[] = {{"priority", VOTER_PRIORITY, 0},
                  {"gang", VOTER_GANG, VOTER_GANG},
                  {"conformance pdb", VOTER_PROTECTION, VOTER_PROTECTION},
                  {"drf", VOTER_JOB_SHARE, VOTER_QUEUE_ORDER},
                  {"proportion capacity", 0, VOTER_QUEUE_SHARE}};
    const char *name = field_view(v->r, plugin, "name");
    if (!switch_is_on(v->r, plugin, reclaims ? "enableReclaimable" : "enablePreemptable") ||
        (reclaims && text_is(name, "drf") && !field_bool(v->r, plugin, "enableHierarchy")))
        return 0;
    for (size_t i = 0; i < COUNT_OF(voters); i++)
        if (text_is_one_of(name, voters[i].plugins))
            return reclaims ? voters[i].in_reclaim : voters[i].in_preempt;
    return 0;
}

static struct tiers read_tiers(const struct volcano *v, bool reclaims)
{
    struct tiers tiers = {.are_enabled = !has_action(v, reclaims ? "gangreclaim" : "gangpreempt")};
    size_t count = 0;
    EACH_ITEM (tier, v->r, v->doc, "tiers") {
        uint8_t voters = 0;
        EACH_ITEM (plugin, v->r, tier, "plugins")
            voters |= voter_of(v, plugin, reclaims);
        if (voters && count < MAX_TIERS)
            tiers.voters[count++] = voters;
    }
    return tiers;
}

/* Reads which jobs count as starving, since only those may evict. As in JobStarving(), the first
 * tier with an opinion decides. */
static void read_starving(const struct volcano *v, struct emulation *emulation)
{
    emulation->evicts_for = EVICTS_FOR_NONE;
    EACH_ITEM (tier, v->r, v->doc, "tiers") {
        EACH_ITEM (plugin, v->r, tier, "plugins") {
            if (plugin == plugin_for(v, "gang", "enableJobStarving"))
                emulation->evicts_for = EVICTS_FOR_MINIMUM;
            else if (plugin == plugin_for(v, "priority", "enableJobStarving") &&
                     emulation->evicts_for == EVICTS_FOR_NONE)
                emulation->evicts_for = EVICTS_FOR_ANY_TASK;
        }
        if (emulation->evicts_for != EVICTS_FOR_NONE)
            return;
    }
}

/* Returns whether `allocate` comes before some action that evicts, and before all of them. */
static bool allocates_first(const struct volcano *v)
{
    bool has_allocated = false;
    EACH (i, v->actions) {
        if (text_is_one_of(v->actions[i], "preempt reclaim gangpreempt gangreclaim"))
            return has_allocated;
        has_allocated |= text_is(v->actions[i], "allocate");
    }
    return false;
}

static void read_emulation(struct volcano *v)
{
    struct batch_config *config = v->config;
    config->emulation = (struct emulation){
        read_tiers(v, false),
        read_tiers(v, true),
        .evicts_whole_gangs = has_action(v, "gangpreempt") || has_action(v, "gangreclaim"),
        .allocates_first = allocates_first(v),
        .tries_members_once = true,
        .counts_inqueue_minimums = true,
        .divides_total = true,
        .checks_domain_totals = true,
        .topology_stops_preemption = !has_action(v, "gangpreempt"),
        .admits_up_to_total =
            plugin_for(v, "proportion", "enableJobEnqueued") ||
            (plugin_for(v, "capacity", "enableJobEnqueued") && config->hierarchy == FLAT_QUEUES),
    };
    read_starving(v, &config->emulation);
    config->backfills = has_action(v, "backfill");
    config->stops_on_hierarchy_error = config->hierarchy == QUEUES_BY_PARENT;
}

static void read_predicates(struct volcano *v)
{
    static const char *const switches[][2] = {
        {"predicate.NodeAffinityEnable", "NodeAffinity"},
        {"predicate.NodePortsEnable", "NodePorts"},
        {"predicate.TaintTolerationEnable", "TaintToleration"},
        {"predicate.PodAffinityEnable", "InterPodAffinity"},
        {"predicate.NodeVolumeLimitsEnable", "NodeVolumeLimits"},
        {"predicate.VolumeZoneEnable", "VolumeZone"},
        {"predicate.PodTopologySpreadEnable", "PodTopologySpread"},
    };
    const struct doc *plugin = plugin_named(v, "predicates");
    v->profile.claims = plugin ? CLAIMS_BY_VOLCANO_DEFAULT : CLAIMS_OFF_IN_VOLCANO;
    EACH_ENTRY (entry, v->r, plugin, "arguments") {
        bool is_on = !text_is(value_scalar(v->r, entry), "false");
        if (text_is(entry->key, "predicate.DynamicResourceAllocationEnable"))
            v->profile.claims = is_on ? CLAIMS_BY_VOLCANO : CLAIMS_OFF_IN_VOLCANO;
        if (is_on && text_is(entry->key, "predicate.ProportionalEnable"))
            cannot_model(v, entry, entry->key, "");
        for (size_t i = 0; !is_on && i < COUNT_OF(switches); i++)
            EACH_OF (struct profile_row, row, v->table.rows, v->table.count)
                row->disabled |= !row->weight && text_is(entry->key, switches[i][0]) &&
                                 text_is(row->name, switches[i][1]);
    }
}

/* Older versions have the three switches in the plugin predicates. */
static void read_device_share(struct volcano *v)
{
    static const char *const switches[] = {"VGPUEnable", "GPUSharingEnable", "GPUNumberEnable"};
    const struct doc *plugin = plugin_for(v, "deviceshare", "enablePredicate"),
                     *older = plugin_named(v, "predicates");
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const struct doc *value =
            argument(v, plugin, atom_format(v->r->atoms, "deviceshare.%s", switches[i]));
        value = value ? value
                      : argument(v, older, atom_format(v->r->atoms, "predicate.%s", switches[i]));
        if (text_is(value_scalar(v->r, value), "true"))
            v->profile.card_switches |= (uint8_t)(SWITCH_VGPU << i);
    }
    const char *policy = value_view(v->r, argument(v, plugin, "deviceshare.SchedulePolicy"));
    v->profile.card_order = text_is(policy, "binpack")  ? DEVICES_FULLEST_FIRST
                            : text_is(policy, "spread") ? DEVICES_EMPTIEST_FIRST
                                                        : DEVICES_AS_LISTED;
    v->profile.card_weight = weight_of(v, plugin, "deviceshare.ScheduleWeight", 0);
    EACH_ENTRY (entry, v->r, plugin, "arguments")
        if (text_begins(entry->key, "deviceshare.Ascend") &&
            text_is(value_scalar(v->r, entry), "true"))
            v->profile.card_switches |= SWITCH_ASCEND;
        else if (text_begins(entry->key, "deviceshare.GPUExclusive"))
            v->profile.card_switches |= SWITCH_EXCLUSIVE_RULES;
}

static void read_node_order(struct volcano *v)
{
    static const struct {
        const char *argument;
        const struct plugin *plugin;
    } scores[] = {
        {"leastrequested.weight", &allocation_score_plugin},
        {"balancedresource.weight", &balanced_allocation_score_plugin},
        {"nodeaffinity.weight", &node_affinity_score_plugin},
        {"podaffinity.weight", &pod_affinity_score_plugin},
        {"tainttoleration.weight", &taint_score_plugin},
        {"imagelocality.weight", &image_locality_score_plugin},
        {"podtopologyspread.weight", &topology_spread_score_plugin},
    };
    const struct doc *plugin = plugin_for(v, "nodeorder", "enableNodeOrder");
    struct profile_row most_allocated = *profile_row_of(&v->table, &allocation_score_plugin);
    for (size_t i = 0; i < COUNT_OF(scores); i++) {
        struct profile_row *row = profile_row_of(&v->table, scores[i].plugin);
        row->weight = weight_of(v, plugin, scores[i].argument, row->weight);
        row->disabled = !plugin || !row->weight;
    }
    struct allocation_settings settings =
        *(const struct allocation_settings *)most_allocated.settings;
    settings.strategy = MOST_ALLOCATED;
    most_allocated.name = "MostAllocated";
    most_allocated.settings = ATOM_OF(v->r->atoms, struct allocation_settings, &settings);
    most_allocated.weight = weight_of(v, plugin, "mostrequested.weight", 0);
    if (most_allocated.weight)
        v->table.rows[v->table.count++] = most_allocated;
}

static void add_binpack_resource(struct volcano *v, const struct doc *plugin, const char *name,
                                 const char *key)
{
    double weight = value_real(v->r, argument(v, plugin, key), 1, -1e6, 1e6);
    list_add(v->r->atoms, ATOM(v->r->atoms, struct weighted_resource,
                               config_resource(v->r, plugin, name), weight < 0 ? 1 : weight));
}

static void read_binpack(struct volcano *v)
{
    struct atoms *atoms = v->r->atoms;
    const struct doc *plugin = plugin_for(v, "binpack", "enableNodeOrder");
    int64_t weight = weight_of(v, plugin, "binpack.weight", 1);
    if (!plugin || !weight)
        return;
    LIST(char) others =
        config_split_commas(v->r, value_view(v->r, argument(v, plugin, "binpack.resources")));
    size_t begin = list_begin(atoms);
    add_binpack_resource(v, plugin, kube_of(v->r)->names.cpu, "binpack.cpu");
    add_binpack_resource(v, plugin, kube_of(v->r)->names.memory, "binpack.memory");
    EACH (i, others)
        if (!text_is_one_of(others[i], "cpu memory"))
            add_binpack_resource(v, plugin, others[i],
                                 atom_format(atoms, "binpack.resources.%s", others[i]));
    LIST(struct weighted_resource) resources = list_end(atoms, begin);
    v->table.rows[v->table.count++] = (struct profile_row){
        "binpack", &utilization_score_plugin, .weight = weight,
        .settings = ATOM(atoms, struct utilization_settings, resources, .with_task = true)};
}

static void read_network_plugin(struct volcano *v)
{
    struct atoms *atoms = v->r->atoms;
    const struct doc *plugin = plugin_for(v, "network-topology-aware", "enabledHyperNodeGradient");
    const char *others = value_view(v->r, argument(v, plugin, "hypernode.binpack.resources"));
    LIST(char) names =
        config_split_commas(v->r, atom_format(atoms, "cpu,memory,%s", others ? others : ""));
    VEC(struct amount) weights = {0};
    for (size_t i = 0; plugin && i < list_count(names); i++) {
        const char *key =
            atom_format(atoms, "hypernode.binpack.%s%s", i < 2 ? "" : "resources.", names[i]);
        double weight = value_real(v->r, argument(v, plugin, key), 1, -1e6, 1e6);
        must_push(&weights, (struct amount){config_resource(v->r, plugin, names[i]),
                                            weight < 0 ? 1 : (int64_t)weight});
    }
    v->config->has_network_plugin = plugin;
    v->config->hyper_node_weights = plugin ? amounts_make(atoms, weights.at, weights.count) : NULL;
    vec_free(&weights);
    if (!plugin || !plugin_for(v, "network-topology-aware", "enableNodeOrder"))
        return;
    double weight = value_real(v->r, argument(v, plugin, "weight"), 1, -1e6, 1e6);
    double fading =
        value_real(v->r, argument(v, plugin, "hypernode.binpack.normal-pod.fading"), -1, -1e6, 1e6);
    const char *packs =
        value_scalar(v->r, argument(v, plugin, "hypernode.binpack.normal-pod.enable"));
    v->config->hyper_node_scoring = ATOM(
        atoms, struct domain_scoring, .weights = v->config->hyper_node_weights,
        .weight = weight < 0 ? 1 : (int64_t)weight, .packs_other_tasks = !text_is(packs, "false"),
        .fading_millionths = (int64_t)((fading < 0 ? 0.8 : fading) * 1e6 + 0.5));
}

void volcano_config_read(struct reader *r, const struct doc *doc, struct batch_config *out)
{
    struct arena arena = {0};
    struct volcano v = {r, doc ? doc : doc_parse(&arena, built_in, strlen(built_in)), out};
    v.profile = scheduler_config_default_profile(kube_of(r), &v.table);
    read_actions(&v);
    read_plugin_list(&v);
    read_policy(&v);
    read_emulation(&v);
    read_predicates(&v);
    read_device_share(&v);
    read_node_order(&v);
    read_binpack(&v);
    read_network_plugin(&v);
    if (plugin_named(&v, "usage")) {
        usage_config_read(r, plugin_named(&v, "usage"), &v.table, out);
        out->metrics = metrics_config_read(r, field_map(r, doc, "metrics"), &v.profile);
    }
    batch_config_install(kube_of(r), v.profile, &v.table, &out->policy);
    arena_free(&arena);
}
