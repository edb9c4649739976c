/* Reads the arguments of the resource, spreading and affinity plugins, with upstream's defaults. */
#include "kube/config/plugin_args.h"

#include "kube/objects/read.h"

static const struct doc *args_of(struct reader *r, const struct doc *profile, const char *plugin)
{
    EACH_ITEM (item, r, profile, "pluginConfig")
        if (text_is(field_view(r, item, "name"), plugin))
            return field_map(r, item, "args");
    return NULL;
}

/* Adds a scored resource to the list of atoms that is being built. With `nonzero`, a container that
 * requests no CPU or memory counts as requesting the default amount. */
static void add_scored_resource(struct reader *r, const char *name, int64_t weight, bool nonzero)
{
    const struct kube *kube = kube_of(r);
    const char *used = name;
    if (nonzero && (name == kube->names.cpu || name == kube->names.memory))
        used = name == kube->names.cpu ? kube->names.nonzero_cpu : kube->names.nonzero_memory;
    struct scored_resource scored = {
        .weight = weight ? weight : 1,
        .only_if_requested = !text_is_one_of(name, "cpu memory ephemeral-storage"),
    };
    must_succeed(cluster_resource(kube->cluster, name, &scored.capacity_of));
    must_succeed(cluster_resource(kube->cluster, used, &scored.used_of));
    if (name != kube->names.pods) /* upstream never scores the number of pods */
        list_add(r->atoms, ATOM_OF(r->atoms, struct scored_resource, &scored));
}

static LIST(struct scored_resource) read_scored_resources(struct reader *r,
                                                          const struct doc *parent, bool nonzero)
{
    size_t begin = list_begin(r->atoms), count = 0;
    EACH_ITEM (item, r, parent, "resources") {
        if (++count > MAX_SCORED_RESOURCES) {
            field_fail(r, item, "more than %d resources are scored", MAX_SCORED_RESOURCES);
            break;
        }
        add_scored_resource(r, field_required_text(r, item, "name"),
                            value_integer(r, doc_get(item, "weight"), 1, 0, 100), nonzero);
    }
    if (!count) {
        add_scored_resource(r, kube_of(r)->names.cpu, 1, nonzero);
        add_scored_resource(r, kube_of(r)->names.memory, 1, nonzero);
    }
    return list_end(r->atoms, begin);
}

static LIST(struct curve_point) read_curve(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    int64_t last = -1;
    EACH_ITEM (item, r, parent, "shape") {
        int64_t percent = value_integer(r, doc_get(item, "utilization"), 0, 0, 100);
        if (percent <= last)
            field_fail(r, item, "the shape's utilization must increase from point to point");
        last = percent;
        list_add(r->atoms, ATOM(r->atoms, struct curve_point, percent,
                                10 * value_integer(r, doc_get(item, "score"), 0, 0, 10)));
    }
    return list_end(r->atoms, begin);
}

static void read_fit(struct reader *r, const struct doc *args, struct kube_profile *profile,
                     struct profile_table *table)
{
    const struct doc *strategy = field_map(r, args, "scoringStrategy");
    field_expect_only(r, args,
                      "apiVersion kind ignoredResources ignoredResourceGroups scoringStrategy");
    field_expect_only(r, strategy, "type resources requestedToCapacityRatio");
    struct allocation_settings settings = {
        .resources = read_scored_resources(r, strategy, true),
        .strategy =
            field_choice(r, strategy, "type",
                         "LeastAllocated MostAllocated RequestedToCapacityRatio", LEAST_ALLOCATED),
    };
    if (settings.strategy == REQUESTED_TO_CAPACITY_RATIO &&
        !(settings.curve = read_curve(r, field_map(r, strategy, "requestedToCapacityRatio"))))
        field_fail(r, strategy, "RequestedToCapacityRatio needs requestedToCapacityRatio.shape");
    struct profile_row *row = profile_row_of(table, &allocation_score_plugin);
    row->settings = ATOM_OF(r->atoms, struct allocation_settings, &settings);
    row->clause = CLAUSE_SCORED_REQUESTS;
    profile->ignored_resources = field_texts(r, args, "ignoredResources");
    profile->ignored_groups = field_texts(r, args, "ignoredResourceGroups");
}

static const struct pod_spread *built_in_spread(struct reader *r, const char *key, int64_t max_skew)
{
    return ATOM(r->atoms, struct pod_spread, .topology = key, .max_skew = max_skew,
                .min_domains = 1, .honors_affinity = true);
}

static void read_default_spreads(struct reader *r, const struct doc *args,
                                 struct kube_profile *profile)
{
    field_expect_only(r, args, "apiVersion kind defaultConstraints defaultingType");
    profile->default_spreads = read_spreads(r, args, "defaultConstraints");
    profile->spreads_are_built_in = field_choice(r, args, "defaultingType", "List System", 1);
    if (!profile->spreads_are_built_in)
        return;
    if (profile->default_spreads)
        field_fail(r, args, "defaultConstraints needs \"defaultingType: List\"");
    size_t begin = list_begin(r->atoms);
    list_add(r->atoms, built_in_spread(r, kube_of(r)->names.hostname, 3));
    list_add(r->atoms, built_in_spread(r, kube_of(r)->names.zone, 5));
    profile->default_spreads = list_end(r->atoms, begin);
}

void plugin_args_read(struct reader *r, const struct doc *doc, struct kube_profile *profile,
                      struct profile_table *table)
{
    read_fit(r, args_of(r, doc, "NodeResourcesFit"), profile, table);
    read_default_spreads(r, args_of(r, doc, "PodTopologySpread"), profile);

    const struct doc *args = args_of(r, doc, "NodeResourcesBalancedAllocation");
    profile_row_of(table, &balanced_allocation_score_plugin)->settings = ATOM(
        r->atoms, struct allocation_settings, .resources = read_scored_resources(r, args, false));

    profile_row_of(table, &volume_binding_score_plugin)->settings =
        read_curve(r, args_of(r, doc, "VolumeBinding"));

    args = args_of(r, doc, "InterPodAffinity");
    profile_row_of(table, &pod_affinity_score_plugin)->settings =
        ATOM(r->atoms, struct affinity_settings,
             value_integer(r, doc_get(args, "hardPodAffinityWeight"), 1, 0, 100),
             field_bool(r, args, "ignorePreferredTermsOfExistingPods"));

    args = args_of(r, doc, "NodeAffinity");
    const struct doc *added = field_map(r, args, "addedAffinity");
    field_expect_only(r, args, "apiVersion kind addedAffinity");
    field_expect_only(r, added, REQUIRED_AFFINITY " " PREFERRED_AFFINITY);
    profile->added_affinity = read_node_selector(r, added, REQUIRED_AFFINITY);
    profile->added_preferences = read_preferences(r, added);
}
