/* Reads profiles and their sets of plugins. A plugin is enabled at an extension point if that point
 * enables it, or if `multiPoint` leaves it enabled and the point does not disable it. */
#include "kube/config/scheduler_config.h"

#include "kube/config/plugin_args.h"

/* These default plugins are modelled outside the table of filters and scores. */
static const char other_known_plugins[] =
    "SchedulingGates PrioritySort DefaultPreemption DefaultBinder "
    /* These act only on PodGroups and on resizes. */
    "GangScheduling TopologyPlacementGenerator PodGroupPodsCount DeferredPodScheduling";

static const char extension_points[] =
    "multiPoint preEnqueue queueSort preFilter filter postFilter preScore score reserve permit "
    "preBind bind postBind placementGenerate placementScore podGroupPostFilter";

static const struct doc *find_plugin_entry(struct reader *r, const struct doc *plugins,
                                           const char *point, const char *list, const char *plugin)
{
    EACH_ITEM (item, r, field_map(r, plugins, point), list)
        if (text_is(field_view(r, item, "name"), plugin))
            return item;
    return NULL;
}

/* Returns whether the plugin is enabled at `point`. Sets `*weight`, if that is not NULL, only when
 * the configuration enables the plugin by name. */
static bool is_enabled(struct reader *r, const struct doc *plugins, const char *point,
                       const char *plugin, int64_t *weight)
{
    const char *const levels[] = {point, "multiPoint"};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        const struct doc *entry = find_plugin_entry(r, plugins, levels[i], "enabled", plugin);
        if (entry && weight && !(*weight = field_count(r, entry, "weight", 0)))
            *weight = 1;
        if (entry || find_plugin_entry(r, plugins, levels[i], "disabled", plugin) ||
            find_plugin_entry(r, plugins, levels[i], "disabled", "*"))
            return entry != NULL;
    }
    return true;
}

static const char *find_unknown_plugin(struct reader *r, const struct doc *plugins,
                                       const struct profile_table *table)
{
    for (const struct doc *point = plugins ? plugins->first : NULL; point; point = point->next) {
        field_expect_only(r, value_of_type(r, point, DOC_MAP), "enabled disabled");
        EACH_ITEM (item, r, point, "enabled") {
            const char *name = field_required_text(r, item, "name");
            bool known = text_is_one_of(name, other_known_plugins);
            for (size_t i = 0; i < table->count; i++)
                known |= text_is(name, table->rows[i].name);
            if (!known)
                return atom_format(r->atoms,
                                   "its profile enables the plugin %s, which stowplan "
                                   "does not model",
                                   name);
        }
    }
    return NULL;
}

static void add_profile(struct reader *r, const struct doc *doc)
{
    struct kube *kube = kube_of(r);
    const struct doc *plugins = field_map(r, doc, "plugins");
    field_expect_only(r, doc, "schedulerName percentageOfNodesToScore plugins pluginConfig");
    field_expect_only(r, plugins, extension_points);
    struct profile_table table;
    must_succeed(kubernetes_profile(kube->cluster, &table));
    EACH_OF (struct profile_row, row, table.rows, table.count)
        if (row->clause != CLAUSE_PRECONDITIONS)
            row->disabled = row->weight ? !is_enabled(r, plugins, "score", row->name, &row->weight)
                                        : !is_enabled(r, plugins, "filter", row->name, NULL);
    if (!is_enabled(r, plugins, "postFilter", "DefaultPreemption", NULL))
        table.eviction = NULL;

    const char *name = field_text(r, doc, "schedulerName");
    struct kube_profile profile = {
        .name = name ? name : atom_text(r->atoms, "default-scheduler"),
        .follows_version = true,
        .has_scheduling_gates = is_enabled(r, plugins, "preEnqueue", "SchedulingGates", NULL),
        .has_dynamic_resources = is_enabled(r, plugins, "postFilter", "DynamicResources", NULL),
        .unmodelled = find_unknown_plugin(r, plugins, &table),
    };
    plugin_args_read(r, doc, &profile, &table);
    profile.engine = profile_make(r->atoms, &table);
    EACH_IN (i, kube->profiles)
        if (kube->profiles->at[i].name == profile.name)
            field_fail(r, doc, "two profiles are named \"%.80s\"", profile.name);
    must_push(kube->profiles, profile);
}

/* Notes which pods an extender makes uncertain. An extender that lists resources is asked only
 * about the pods that request one of them. */
static void apply_extender(struct reader *r, const struct doc *extender,
                           struct kube_profile *profile)
{
    if (!field_first(r, extender, "managedResources", DOC_LIST))
        profile->unmodelled =
            atom_text(r->atoms, "the configuration has an extender, which stowplan cannot ask");
    EACH_ITEM (item, r, extender, "managedResources") {
        LIST(char) one = list_of_one(r->atoms, field_required_text(r, item, "name"));
        profile->extender_resources = list_join(r->atoms, profile->extender_resources, one);
        if (field_bool(r, item, "ignoredByScheduler"))
            profile->ignored_resources = list_join(r->atoms, profile->ignored_resources, one);
    }
}

void scheduler_config_read(struct reader *r, const struct doc *doc)
{
    struct kube *kube = kube_of(r);
    r->is_strict = true;
    field_expect_only(r, doc,
                      "apiVersion kind parallelism leaderElection clientConnection enableProfiling "
                      "enableContentionProfiling percentageOfNodesToScore podInitialBackoffSeconds "
                      "podMaxBackoffSeconds profiles extenders delayCacheUntilActive");
    kube->profiles->count = 0;
    EACH_ITEM (profile, r, doc, "profiles")
        add_profile(r, profile);
    if (!kube->profiles->count)
        add_profile(r, NULL);
    EACH_IN (i, kube->profiles) {
        struct kube_profile *profile = &kube->profiles->at[i];
        EACH_ITEM (extender, r, doc, "extenders")
            apply_extender(r, extender, profile);
        if (r->unknown_field)
            profile->unmodelled = atom_format(r->atoms, "the configuration %s", r->unknown_field);
    }
}

struct kube_profile scheduler_config_default_profile(struct kube *kube, struct profile_table *table)
{
    struct kube_profile profile = {atom_text(kube->atoms, "default-scheduler"),
                                   .has_scheduling_gates = true};
    must_succeed(kubernetes_profile(kube->cluster, table));
    plugin_args_read(&(struct reader){kube, kube->atoms}, NULL, &profile, table);
    return profile;
}

static bool is_replaceable_score(const struct plugin *plugin)
{
    return plugin == &allocation_score_plugin || plugin == &device_fullness_score_plugin ||
           plugin == &balanced_allocation_score_plugin || plugin == &utilization_score_plugin ||
           plugin == &image_locality_score_plugin || plugin == &load_score_plugin ||
           plugin == &volume_binding_score_plugin;
}

static void add_row(struct kube *kube, struct kube_profile *profile, struct profile_row row,
                    bool replaces)
{
    struct profile_table table = {.eviction = profile->engine->eviction};
    EACH (i, profile->engine->plugins) {
        const struct plugin_config *use = profile->engine->plugins[i];
        if (!replaces || !is_replaceable_score(use->plugin))
            table.rows[table.count++] =
                (struct profile_row){use->name,        use->plugin, (int)use->clause,
                                     (int)use->reason, use->weight, use->settings};
    }
    table.rows[table.count++] = row;
    profile->engine = profile_make(kube->atoms, &table);
    if (replaces && profile->spreads_are_built_in)
        profile->default_spreads = NULL;
}

void scheduler_config_add_plugin(struct kube *kube, struct profile_row row)
{
    EACH_IN (i, kube->profiles)
        add_row(kube, &kube->profiles->at[i], row, false);
}

void scheduler_config_replace_scores(struct kube *kube, struct profile_row score)
{
    EACH_IN (i, kube->profiles)
        add_row(kube, &kube->profiles->at[i], score, true);
}

const struct kube_profile *scheduler_config_profile(const struct kube *kube, const char *scheduler)
{
    const struct kube_profile *fallback = &kube->profiles->at[0];
    if (kube->profiles->count == 1)
        return fallback;
    EACH_IN (i, kube->profiles) {
        if (kube->profiles->at[i].name == scheduler)
            return &kube->profiles->at[i];
        if (text_is(kube->profiles->at[i].name, "default-scheduler"))
            fallback = &kube->profiles->at[i];
    }
    return fallback;
}

bool kube_profile_has_filter(const struct kube_profile *profile, const char *plugin)
{
    EACH (i, profile->engine->plugins)
        if (!profile->engine->plugins[i]->weight &&
            text_is(profile->engine->plugins[i]->name, plugin))
            return true;
    return false;
}
