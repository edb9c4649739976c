#include "eval/live/node_usage.h"

#include "kube/objects/quantity.h"

static double amount_in(const struct doc *resources, const char *resource)
{
    const char *text = resource ? doc_text(resources, resource) : NULL;
    millis amount;
    return text && quantity_parse(text, &amount) == STOW_OK
               ? (double)quantity_in_engine_units(resource, amount)
               : 0;
}

bool census_charge(struct census *census, const char *node, double amount)
{
    const struct map_slot *slot =
        map_find(&census->by_name, MAP_KEY(atom_text(&census->atoms, node)));
    if (slot)
        census->nodes.at[slot->number].requested += amount;
    return slot;
}

static bool is_same(const char *a, const char *b)
{
    return text_is(a ? a : "", b ? b : "");
}

static bool tolerates(const struct doc *tolerations, const struct doc *taint)
{
    for (const struct doc *t = tolerations ? tolerations->first : NULL; t; t = t->next) {
        const char *key = doc_text(t, "key"), *effect = doc_text(t, "effect");
        if ((is_same(key, "") || is_same(key, doc_text(taint, "key"))) &&
            (is_same(effect, "") || is_same(effect, doc_text(taint, "effect"))) &&
            (text_is(doc_text(t, "operator"), "Exists") ||
             is_same(doc_text(t, "value"), doc_text(taint, "value"))))
            return true;
    }
    return text_is(doc_text(taint, "effect"), "PreferNoSchedule");
}

static bool takes_our_pods(const struct perf_config *plan, const struct doc *node)
{
    const struct doc *spec = doc_get(node, "spec"), *cordon = doc_get(spec, "unschedulable"),
                     *labels = doc_get(doc_get(node, "metadata"), "labels"),
                     *wanted = plan->pod_node_selector;
    bool takes = false;
    EACH_DOC (condition, doc_get(node, "status"), "conditions")
        takes |= text_is(doc_text(condition, "type"), "Ready") &&
                 text_is(doc_text(condition, "status"), "True");
    EACH_DOC (taint, spec, "taints")
        takes &= tolerates(plan->tolerations, taint);
    for (const struct doc *label = wanted ? wanted->first : NULL; label; label = label->next)
        takes &= text_is(doc_text(labels, label->key), label->text);
    return takes && !(cordon && cordon->type == DOC_BOOL && doc_is_true(cordon));
}

struct counting {
    struct census *census;
    const struct venue *venue;
};

static void take_node(void *context, const struct doc *node)
{
    struct census *census = ((struct counting *)context)->census;
    const struct venue *venue = ((struct counting *)context)->venue;
    const struct doc *status = doc_get(node, "status");
    const char *name = doc_text(doc_get(node, "metadata"), "name");
    if (!name || !(venue->options->synthetic_nodes || takes_our_pods(venue->plan, node)))
        return;
    must_slot(&census->by_name, atom_text(&census->atoms, name))->number =
        (int64_t)census->nodes.count;
    must_push(&census->nodes,
              (struct census_node){amount_in(doc_get(status, "allocatable"), census->resource)});
}

static void take_pod(void *context, const struct doc *pod)
{
    struct census *census = context;
    const struct doc *spec = doc_get(pod, "spec");
    if (text_is_one_of(doc_text(doc_get(pod, "status"), "phase"), "Succeeded Failed"))
        return;
    double amount = 0;
    EACH_DOC (container, spec, "containers")
        amount += amount_in(doc_get(doc_get(container, "resources"), "requests"), census->resource);
    census_charge(census, doc_text(spec, "nodeName"), amount);
}

bool census_take(struct census *census, struct venue *venue, const char *resource)
{
    census_free(census);
    *census = (struct census){.atoms.on_failure = out_of_memory, .resource = resource};
    struct counting counting = {census, venue};
    return venue_list(venue,
                      &(struct listing){venue_path(venue, "nodes"), objects_node_selector(venue),
                                        take_node, &counting}) &&
           (!resource ||
            venue_list(venue, &(struct listing){"/api/v1/pods", NULL, take_pod, census}));
}

void census_free(struct census *census)
{
    atoms_free(&census->atoms);
    map_free(&census->by_name);
    vec_free(&census->nodes);
}
