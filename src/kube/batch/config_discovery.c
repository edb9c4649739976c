/* With no configuration given, Volcano's or YuniKorn's is taken from its ConfigMap in the input.
 * It then holds only for the pods that name that scheduler. The rest are kube-scheduler's. */
#include "kube/batch/batch_state.h"

#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"

struct source {
    const char *scheduler, *key;
    const char *names[2]; /* of ConfigMaps; the first overrides the second */
};

static const struct source sources[] = {
    [SCHEDULER_VOLCANO] = {"volcano", VOLCANO_CONFIG_KEY, {"volcano-scheduler-configmap"}},
    [SCHEDULER_YUNIKORN] = {"yunikorn",
                            YUNIKORN_CONFIG_KEY,
                            {"yunikorn-configs", "yunikorn-defaults"}},
};

struct choice {
    const struct config_map *map, *rival; /* the second ranks the same, and says something else */
    const char *text;                     /* NULL for the scheduler's default */
    int rank;
};

/* 0 if it is not the scheduler's. Only YuniKorn runs without the key, by its default. */
static int rank_of(const struct source *source, const struct config_map *map)
{
    const char *name = object_name(&map->object);
    bool is_first = text_is(name, source->names[0]);
    if (!is_first && !(source->names[1] && text_is(name, source->names[1])))
        return 0;
    return kube_label(map->data, source->key) ? 2 + is_first : source->names[1] != NULL;
}

static void offer(struct choice *choice, const struct source *source, const struct config_map *map)
{
    const char *text = kube_label(map->data, source->key);
    int rank = rank_of(source, map);
    if (rank > choice->rank)
        *choice = (struct choice){map, NULL, text, rank};
    else if (rank && rank == choice->rank && text != choice->text &&
             map->object.key != choice->map->object.key)
        choice->rival = map;
}

/* One that is proposed takes the place of the dump's. */
static struct choice choose(struct kube *kube, const struct source *source)
{
    struct choice choice = {0};
    for (size_t i = kube->proposals.count; i--;)
        if (kube->proposals.at[i]->kind == KIND_CONFIG_MAP)
            offer(&choice, source, (const struct config_map *)kube->proposals.at[i]);
    EACH_OBJECT (struct config_map, map, &kube->store, KIND_CONFIG_MAP)
        offer(&choice, source, map);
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

static bool any_names(const struct object_list *objects, const char *scheduler)
{
    EACH_IN (i, objects) {
        const struct pod_spec *spec = spec_of(objects->at[i]);
        if (spec && text_is(spec->scheduler, scheduler))
            return true;
    }
    return false;
}

/* 2 if a proposal names the scheduler, 1 if only the dump does, and otherwise 0. */
static int interest_in(struct kube *kube, const char *scheduler)
{
    if (any_names(&kube->proposals, scheduler))
        return 2;
    for (enum kind kind = KIND_POD; kind < KIND_COUNT; kind++)
        if (kind_runs_pods(kind) && any_names(store_list(&kube->store, kind), scheduler))
            return 1;
    return 0;
}

/* Returns why it cannot be used, or NULL. */
static const char *adopt(struct batch_state *b, struct config_request request,
                         enum scheduler_type flavour, struct choice choice)
{
    struct kube *kube = b->kube;
    const char *name = kube_describe(kube, &choice.map->object);
    stow_error err = {0};
    if (choice.rival)
        return atom_format(kube->atoms, "%s and %s both configure its scheduler", name,
                           kube_describe(kube, &choice.rival->object));
    request.profile = sources[flavour].scheduler;
    request.scheduler_name = atom_text(kube->atoms, request.profile);
    request.text = choice.text;
    request.path = choice.text ? name : NULL;
    return batch_state_configure(b, request, &err) == STOW_OK
               ? NULL
               : atom_format(kube->atoms, "its scheduler's configuration cannot be read: %s",
                             err.message);
}

static void doubt_pods_of(struct batch_state *b, enum scheduler_type flavour, const char *why)
{
    b->config_doubts[flavour] =
        atom_format(b->kube->atoms, "%s; give the configuration with --config", why);
}

void batch_state_discover_config(struct batch_state *b, struct config_request request)
{
    struct choice choices[COUNT_OF(sources)] = {0};
    enum scheduler_type chosen = SCHEDULER_KUBERNETES;
    int most = 0;
    if (request.path || request.profile)
        return;
    for (enum scheduler_type flavour = SCHEDULER_VOLCANO; flavour <= SCHEDULER_YUNIKORN;
         flavour++) {
        choices[flavour] = choose(b->kube, &sources[flavour]);
        int interest = choices[flavour].map ? interest_in(b->kube, sources[flavour].scheduler) : 0;
        chosen = interest > most ? flavour : chosen;
        most = interest > most ? interest : most;
    }
    if (!chosen)
        return;
    const char *fault = adopt(b, request, chosen, choices[chosen]);
    if (fault)
        doubt_pods_of(b, chosen, fault);
    /* YuniKorn's queues also take the place of Volcano's, which need no configuration. */
    enum scheduler_type other =
        chosen == SCHEDULER_VOLCANO ? SCHEDULER_YUNIKORN : SCHEDULER_VOLCANO;
    if (choices[other].map || (!fault && other == SCHEDULER_VOLCANO))
        doubt_pods_of(
            b, other,
            "the cluster runs both Volcano and YuniKorn, and one answer follows only one");
}
