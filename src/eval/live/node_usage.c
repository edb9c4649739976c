/* Fills a usage table from the API server's lists of nodes and pods. */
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

bool usage_table_add(struct usage_table *usage, const char *node, double amount)
{
    const struct map_slot *slot =
        map_find(&usage->by_name, MAP_KEY(atom_text(&usage->atoms, node)));
    if (slot)
        usage->nodes.at[slot->number].requested += amount;
    return slot;
}

/* Compares two strings, and treats NULL as empty. */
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

/* Returns whether the node is ready, schedulable, tolerated and selected by the benchmark's
 * pods. */
static bool takes_our_pods(const struct perf_config *config, const struct doc *node)
{
    const struct doc *spec = doc_get(node, "spec"), *cordon = doc_get(spec, "unschedulable"),
                     *labels = doc_get(doc_get(node, "metadata"), "labels"),
                     *wanted = config->pod_node_selector;
    bool takes = false;
    EACH_DOC (condition, doc_get(node, "status"), "conditions")
        takes |= text_is(doc_text(condition, "type"), "Ready") &&
                 text_is(doc_text(condition, "status"), "True");
    EACH_DOC (taint, spec, "taints")
        takes &= tolerates(config->tolerations, taint);
    for (const struct doc *label = wanted ? wanted->first : NULL; label; label = label->next)
        takes &= text_is(doc_text(labels, label->key), label->text);
    return takes && !(cordon && cordon->type == DOC_BOOL && doc_is_true(cordon));
}

struct node_counter {
    struct usage_table *usage;
    const struct test_cluster *cluster;
};

static void take_node(void *context, const struct doc *node)
{
    struct usage_table *usage = ((struct node_counter *)context)->usage;
    const struct test_cluster *cluster = ((struct node_counter *)context)->cluster;
    const struct doc *status = doc_get(node, "status");
    const char *name = doc_text(doc_get(node, "metadata"), "name");
    if (!name || !(cluster->options->synthetic_nodes || takes_our_pods(cluster->config, node)))
        return;
    must_slot(&usage->by_name, atom_text(&usage->atoms, name))->number =
        (int64_t)usage->nodes.count;
    must_push(&usage->nodes,
              (struct node_usage){amount_in(doc_get(status, "allocatable"), usage->resource)});
}

static void take_pod(void *context, const struct doc *pod)
{
    struct usage_table *usage = context;
    const struct doc *spec = doc_get(pod, "spec");
    if (text_is_one_of(doc_text(doc_get(pod, "status"), "phase"), "Succeeded Failed"))
        return;
    double amount = 0;
    EACH_DOC (container, spec, "containers")
        amount += amount_in(doc_get(doc_get(container, "resources"), "requests"), usage->resource);
    usage_table_add(usage, doc_text(spec, "nodeName"), amount);
}

bool usage_table_read(struct usage_table *usage, struct test_cluster *cluster, const char *resource)
{
    usage_table_free(usage);
    *usage = (struct usage_table){.atoms.on_failure = out_of_memory, .resource = resource};
    struct node_counter counter = {usage, cluster};
    return test_cluster_list(cluster, &(struct list_request){test_cluster_path(cluster, "nodes"),
                                                             objects_node_selector(cluster),
                                                             take_node, &counter}) &&
           (!resource || test_cluster_list(cluster, &(struct list_request){"/api/v1/pods", NULL,
                                                                           take_pod, usage}));
}

void usage_table_free(struct usage_table *usage)
{
    atoms_free(&usage->atoms);
    map_free(&usage->by_name);
    vec_free(&usage->nodes);
}
