/* When no configuration is given, takes Volcano's, YuniKorn's or KAI's from its ConfigMap in the
 * input. That configuration applies only to the pods that name its scheduler. All other pods are
 * scheduled as kube-scheduler would. */
#include "kube/batch/batch_state.h"

#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"

/* Where a scheduler keeps its configuration. */
struct config_map_source {
    const char *scheduler, *key;
    const char *names[2]; /* of ConfigMaps; the first overrides the second */
};

static const struct config_map_source sources[] = {
    [SCHEDULER_VOLCANO] = {"volcano", VOLCANO_CONFIG_KEY, {"volcano-scheduler-configmap"}},
    [SCHEDULER_YUNIKORN] = {"yunikorn",
                            YUNIKORN_CONFIG_KEY,
                            {"yunikorn-configs", "yunikorn-defaults"}},
    [SCHEDULER_KAI] = {KAI_SCHEDULER, KAI_CONFIG_KEY, {KAI_CONFIG_MAP}},
};

/* The best ConfigMap found so far for one scheduler. */
struct config_choice {
    const struct config_map *map, *conflict; /* `conflict` ranks the same, but has other contents */
    const char *text;                        /* NULL for the scheduler's default */
    int rank;
};

/* Ranks a ConfigMap as a source of configuration, or returns 0 if it is not one. A ConfigMap that
 * lacks the key is a source only for YuniKorn, which then uses its default configuration. */
static int rank_of(const struct config_map_source *source, const struct config_map *map)
{
    const char *name = object_name(&map->object);
    bool is_first = text_is(name, source->names[0]);
    if (!is_first && !(source->names[1] && text_is(name, source->names[1])))
        return 0;
    return kube_label(map->data, source->key) ? 2 + is_first : source->names[1] != NULL;
}

static void consider(struct config_choice *choice, const struct config_map_source *source,
                     const struct config_map *map)
{
    const char *text = kube_label(map->data, source->key);
    int rank = rank_of(source, map);
    if (rank > choice->rank)
        *choice = (struct config_choice){map, NULL, text, rank};
    else if (rank && rank == choice->rank && text != choice->text &&
             map->object.key != choice->map->object.key)
        choice->conflict = map;
}

/* Chooses the scheduler's ConfigMap. A proposed one takes the place of the dump's. */
static struct config_choice choose_config_map(struct kube *kube,
                                              const struct config_map_source *source)
{
    struct config_choice choice = {0};
    for (size_t i = kube->proposal.objects.count; i--;)
        if (kube->proposal.objects.at[i]->kind == KIND_CONFIG_MAP)
            consider(&choice, source, (const struct config_map *)kube->proposal.objects.at[i]);
    EACH_OBJECT (struct config_map, map, &kube->store, KIND_CONFIG_MAP)
        consider(&choice, source, map);
    return choice;
}

static const struct pod_spec *spec_of(const struct object *object)
{
    if (object->kind == KIND_POD)
        return ((const struct pod *)object)->spec;
    if (kind_is_workload(object->kind))
        return ((const struct workload *)object)->spec;
    const struct multi_template_job *multi_template = (const struct multi_template_job *)object;
    return kind_is_multi_template(object->kind) && multi_template->parts
               ? multi_template->parts[0]->spec
               : NULL;
}

static bool any_uses_scheduler(const struct object_list *objects, const char *scheduler)
{
    EACH_IN (i, objects) {
        const struct pod_spec *spec = spec_of(objects->at[i]);
        if (spec && text_is(spec->scheduler, scheduler))
            return true;
    }
    return false;
}

/* Returns 2 if a proposal names the scheduler, 1 if only the dump does, and otherwise 0. */
static int relevance_of(struct kube *kube, const char *scheduler)
{
    if (any_uses_scheduler(&kube->proposal.objects, scheduler))
        return 2;
    EACH_KIND (kind)
        if (kind_runs_pods(kind) && any_uses_scheduler(store_list(&kube->store, kind), scheduler))
            return 1;
    return 0;
}

/* Loads the chosen configuration. Returns why it cannot be used, or NULL. */
static const char *apply_choice(struct batch_state *b, struct config_request request,
                                enum scheduler_type scheduler_type, struct config_choice choice)
{
    struct kube *kube = b->kube;
    const char *name = choice.map ? kube_describe(kube, &choice.map->object) : NULL;
    stow_error err = {0};
    if (choice.conflict)
        return atom_format(kube->atoms, "%s and %s both configure its scheduler", name,
                           kube_describe(kube, &choice.conflict->object));
    request.profile = sources[scheduler_type].scheduler;
    request.scheduler_name = atom_text(kube->atoms, request.profile);
    request.text = choice.text;
    request.path = choice.text ? name : NULL;
    return batch_state_configure(b, request, &err) == STOW_OK
               ? NULL
               : atom_format(kube->atoms, "its scheduler's configuration cannot be read: %s",
                             err.message);
}

static void doubt_pods_of(struct batch_state *b, enum scheduler_type scheduler_type,
                          const char *why)
{
    b->config_doubts[scheduler_type] =
        atom_format(b->kube->atoms, "%s; give the configuration with --config", why);
}

void batch_state_discover_config(struct batch_state *b, struct config_request request)
{
    struct config_choice choices[COUNT_OF(sources)] = {0};
    enum scheduler_type chosen = SCHEDULER_KUBERNETES;
    int best_relevance = 0;
    if (request.path || request.profile)
        return;
    for (enum scheduler_type scheduler_type = SCHEDULER_VOLCANO;
         scheduler_type <= SCHEDULER_YUNIKORN; scheduler_type++) {
        choices[scheduler_type] = choose_config_map(b->kube, &sources[scheduler_type]);
        int relevance = choices[scheduler_type].map
                            ? relevance_of(b->kube, sources[scheduler_type].scheduler)
                            : 0;
        chosen = relevance > best_relevance ? scheduler_type : chosen;
        best_relevance = relevance > best_relevance ? relevance : best_relevance;
    }
    /* KAI needs no ConfigMap. Nor does Volcano need one to keep its gangs. */
    int of_kai =
        request.kai && b->kube->input.cards.has_kai_pods ? relevance_of(b->kube, KAI_SCHEDULER) : 0;
    if (of_kai > best_relevance && of_kai > relevance_of(b->kube, "volcano")) {
        chosen = SCHEDULER_KAI;
        choices[chosen] = choose_config_map(b->kube, &sources[chosen]);
    }
    if (!chosen)
        return;
    const char *error = apply_choice(b, request, chosen, choices[chosen]);
    if (error)
        doubt_pods_of(b, chosen, error);
    if (chosen == SCHEDULER_KAI)
        return;
    /* The other scheduler's pods are in doubt. That holds for Volcano even without a ConfigMap,
     * because YuniKorn's queues have replaced its Queues in the tree. */
    enum scheduler_type other =
        chosen == SCHEDULER_VOLCANO ? SCHEDULER_YUNIKORN : SCHEDULER_VOLCANO;
    if (choices[other].map || (!error && other == SCHEDULER_VOLCANO))
        doubt_pods_of(b, other,
                      "the cluster runs both Volcano and YuniKorn, and stowplan can predict only "
                      "one at a time");
}
