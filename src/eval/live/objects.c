/* The Deployments and the synthetic nodes of a race. Such a node has a taint that keeps other pods
 * off, and then the race's pods go nowhere else. */
#include "base/output/json.h"
#include "eval/live/test_cluster.h"

struct order {
    struct venue *venue;
    const struct entrant *entrant;
    bool is_trial;
};

static void write_entries(json_writer *json, const struct doc *map)
{
    for (const struct doc *entry = map ? map->first : NULL; entry; entry = entry->next)
        if (!text_is(entry->key, "resources"))
            json_doc(json, entry->key, entry);
}

static void write_labels(json_writer *json, const char *key, const struct order *order,
                         const char *name)
{
    json_open_map(json, key);
    json_text(json, RUN_LABEL, order->venue->run);
    json_text(json, "app", name);
    json_text(json, "applicationId", perf_scenario_names[order->entrant->of->kind]);
    if (order->venue->plan->queue)
        json_text(json, "queue", order->venue->plan->queue);
    json_close_map(json);
}

static void write_container(json_writer *json, const struct perf_config *plan,
                            const struct request_config *request)
{
    json_open_list(json, "containers");
    json_open_map(json, NULL);
    write_entries(json, plan->container);
    if (!plan->container) {
        json_text(json, "name", "nginx");
        json_text(json, "image", "nginx:1.12");
    }
    json_open_map(json, "resources");
    json_doc(json, "requests", request->requests);
    json_doc(json, "limits", request->limits);
    json_close_map(json);
    json_close_map(json);
    json_close_list(json);
}

static void write_pod_spec(json_writer *json, const struct order *order,
                           const struct request_config *request)
{
    const struct perf_config *plan = order->venue->plan;
    bool is_synthetic = order->venue->options->synthetic_nodes;
    json_open_map(json, "spec");
    json_text(json, "schedulerName", order->entrant->scheduler);
    json_text(json, "priorityClassName", request->priority_class);
    json_bool(json, "hostNetwork", plan->has_host_network);
    write_container(json, plan, request);
    json_open_map(json, "nodeSelector");
    write_entries(json, plan->pod_node_selector);
    if (is_synthetic)
        json_text(json, RUN_LABEL, order->venue->run);
    json_close_map(json);
    if (is_synthetic) /* with no kubelet, they are soon tainted as unreachable too */
        json_literal(json, "tolerations", "[{\"operator\":\"Exists\"}]");
    else
        json_doc(json, "tolerations", plan->tolerations);
    if (order->venue->options->preloads)
        json_literal(json, "schedulingGates", "[{\"name\":\"" RUN_LABEL "\"}]");
    json_close_map(json);
}

static void write_pod(json_writer *json, const struct order *order,
                      const struct request_config *request, const char *name, bool is_template)
{
    json_open_map(json, "metadata");
    if (!is_template)
        json_text(json, "name", name);
    write_labels(json, "labels", order, name);
    json_doc(json, "annotations", order->venue->plan->annotations);
    json_close_map(json);
    write_pod_spec(json, order, request);
}

static void write_deployment(void *context, size_t index, struct text *path, struct text *body)
{
    const struct order *order = context;
    const struct request_config *request = order->entrant->requests;
    for (size_t rest = index; rest >= (order->is_trial ? 1 : request->repeat); request++)
        rest -= order->is_trial ? 1 : request->repeat;
    char name[80];
    (void)snprintf(name, sizeof name, "%s-%zu-%s-%u", perf_scenario_names[order->entrant->of->kind],
                   index, order->venue->run, order->venue->heats);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    text_add(path, "%s%s", venue_path(order->venue, "deployments"),
             order->is_trial ? "?dryRun=All" : "");
    json_writer *json = json_begin_line(body);
    json_open_map(json, "metadata");
    json_text(json, "name", name);
    write_labels(json, "labels", order, name);
    json_close_map(json);
    json_open_map(json, "spec");
    json_integer(json, "replicas", (int64_t)request->pods);
    json_open_map(json, "selector");
    write_labels(json, "matchLabels", order, name);
    json_close_map(json);
    json_open_map(json, "template");
    write_pod(json, order, request, name, true);
    json_close_map(json);
    json_close_map(json);
    json_end(json);
}

static void write_trial_pod(void *context, size_t index, struct text *path, struct text *body)
{
    const struct order *order = context;
    text_add(path, "%s?dryRun=All", venue_path(order->venue, "pods"));
    json_writer *json = json_begin_line(body);
    write_pod(json, order, &order->entrant->requests[index], order->venue->run, false);
    json_end(json);
}

bool objects_try(struct venue *venue, const struct entrant *entrant)
{
    struct order order = {venue, entrant, true};
    return venue_send(venue, (struct errand){"POST", "create its Deployments",
                                             entrant->request_count, write_deployment, &order}) &&
           venue_send(venue, (struct errand){"POST", "create its pods", entrant->request_count,
                                             write_trial_pod, &order});
}

bool objects_create_deployments(struct venue *venue, const struct entrant *entrant)
{
    size_t count = 0;
    for (size_t i = 0; i < entrant->request_count; i++)
        count += entrant->requests[i].repeat;
    return venue_send(venue, (struct errand){"POST", "create Deployments", count, write_deployment,
                                             &(struct order){venue, entrant}});
}

static void write_node(void *context, size_t index, struct text *path, struct text *body)
{
    static const char size[] =
        "{\"cpu\":\"32\",\"memory\":\"128Gi\",\"ephemeral-storage\":\"500Gi\",\"pods\":\"110\"}";
    struct venue *venue = context;
    const struct doc *wanted = venue->plan->pod_node_selector;
    char name[64];
    (void)snprintf(name, sizeof name, "stowplan-bench-%s-%zu", venue->run, index);
    text_add(path, "%s", venue_path(venue, "nodes"));
    json_writer *json = json_begin_line(body);
    json_open_map(json, "metadata");
    json_text(json, "name", name);
    json_open_map(json, "labels");
    write_entries(json, wanted);
    json_text(json, RUN_LABEL, venue->run);
    if (!doc_get(wanted, "kubernetes.io/hostname"))
        json_text(json, "kubernetes.io/hostname", name);
    json_text(json, "node.kubernetes.io/exclude-from-external-load-balancers", "");
    json_close_map(json);
    json_close_map(json);
    json_literal(json, "spec",
                 "{\"taints\":[{\"key\":\"" RUN_LABEL "\",\"effect\":\"NoSchedule\"}]}");
    json_open_map(json, "status");
    json_literal(json, "capacity", size);
    json_literal(json, "allocatable", size);
    json_literal(json, "conditions", "[{\"type\":\"Ready\",\"status\":\"True\"}]");
    json_close_map(json);
    json_end(json);
}

bool objects_create_nodes(struct venue *venue)
{
    return venue_send(venue, (struct errand){"POST", "create nodes",
                                             venue->options->synthetic_nodes, write_node, venue});
}

const char *objects_node_selector(struct venue *venue)
{
    return venue->options->synthetic_nodes
               ? arena_format(&venue->plan->arena, RUN_LABEL "=%s", venue->run)
               : venue->plan->node_selector;
}
