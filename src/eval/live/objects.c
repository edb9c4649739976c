/* Writes and creates the Deployments and synthetic nodes of a live benchmark. A synthetic node has
 * a taint that keeps other pods off it, and a label that confines the benchmark's pods to it. */
#include "eval/live/objects.h"
#include "base/output/json.h"

struct object_writer {
    struct test_cluster *cluster;
    const struct bench_candidate *candidate;
    bool is_dry_run;
};

static void write_entries(json_writer *json, const struct doc *map)
{
    for (const struct doc *entry = map ? map->first : NULL; entry; entry = entry->next)
        if (!text_is(entry->key, "resources"))
            json_doc(json, entry->key, entry);
}

static void write_labels(json_writer *json, const char *key, const struct object_writer *writer,
                         const char *name)
{
    json_open_map(json, key);
    json_text(json, BENCH_LABEL, writer->cluster->bench_id);
    json_text(json, "app", name);
    json_text(json, "applicationId", perf_scenario_names[writer->candidate->perf_case->kind]);
    if (writer->cluster->config->queue)
        json_text(json, "queue", writer->cluster->config->queue);
    json_close_map(json);
}

static void write_container(json_writer *json, const struct perf_config *config,
                            const struct request_config *request)
{
    json_open_list(json, "containers");
    json_open_map(json, NULL);
    write_entries(json, config->container);
    if (!config->container) {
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

static void write_pod_spec(json_writer *json, const struct object_writer *writer,
                           const struct request_config *request)
{
    const struct perf_config *config = writer->cluster->config;
    bool is_synthetic = writer->cluster->options->synthetic_nodes;
    json_open_map(json, "spec");
    json_text(json, "schedulerName", writer->candidate->scheduler);
    json_text(json, "priorityClassName", request->priority_class);
    json_bool(json, "hostNetwork", config->has_host_network);
    write_container(json, config, request);
    json_open_map(json, "nodeSelector");
    write_entries(json, config->pod_node_selector);
    if (is_synthetic)
        json_text(json, BENCH_LABEL, writer->cluster->bench_id);
    json_close_map(json);
    if (is_synthetic) /* nodes with no kubelet are soon tainted as unreachable too */
        json_literal(json, "tolerations", "[{\"operator\":\"Exists\"}]");
    else
        json_doc(json, "tolerations", config->tolerations);
    if (writer->cluster->options->preloads)
        json_literal(json, "schedulingGates", "[{\"name\":\"" BENCH_LABEL "\"}]");
    json_close_map(json);
}

static void write_pod(json_writer *json, const struct object_writer *writer,
                      const struct request_config *request, const char *name, bool is_template)
{
    json_open_map(json, "metadata");
    if (!is_template)
        json_text(json, "name", name);
    write_labels(json, "labels", writer, name);
    json_doc(json, "annotations", writer->cluster->config->annotations);
    json_close_map(json);
    write_pod_spec(json, writer, request);
}

static void write_deployment(void *context, size_t index, struct text *path, struct text *body)
{
    const struct object_writer *writer = context;
    const struct request_config *request = writer->candidate->requests;
    for (size_t rest = index; rest >= (writer->is_dry_run ? 1 : request->repeat); request++)
        rest -= writer->is_dry_run ? 1 : request->repeat;
    char name[80];
    (void)snprintf(name, sizeof name, "%s-%zu-%s-%u",
                   perf_scenario_names[writer->candidate->perf_case->kind], index,
                   writer->cluster->bench_id, writer->cluster->run_count);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    text_add(path, "%s%s", test_cluster_path(writer->cluster, "deployments"),
             writer->is_dry_run ? "?dryRun=All" : "");
    json_writer *json = json_begin_line(body);
    json_open_map(json, "metadata");
    json_text(json, "name", name);
    write_labels(json, "labels", writer, name);
    json_close_map(json);
    json_open_map(json, "spec");
    json_integer(json, "replicas", (int64_t)request->pods);
    json_open_map(json, "selector");
    write_labels(json, "matchLabels", writer, name);
    json_close_map(json);
    json_open_map(json, "template");
    write_pod(json, writer, request, name, true);
    json_close_map(json);
    json_close_map(json);
    json_end(json);
}

static void write_dry_run_pod(void *context, size_t index, struct text *path, struct text *body)
{
    const struct object_writer *writer = context;
    text_add(path, "%s?dryRun=All", test_cluster_path(writer->cluster, "pods"));
    json_writer *json = json_begin_line(body);
    write_pod(json, writer, &writer->candidate->requests[index], writer->cluster->bench_id, false);
    json_end(json);
}

bool objects_dry_run(struct test_cluster *cluster, const struct bench_candidate *candidate)
{
    struct object_writer writer = {cluster, candidate, true};
    return test_cluster_send(cluster, (struct request_batch){"POST", "create its Deployments",
                                                             candidate->request_count,
                                                             write_deployment, &writer}) &&
           test_cluster_send(cluster, (struct request_batch){"POST", "create its pods",
                                                             candidate->request_count,
                                                             write_dry_run_pod, &writer});
}

bool objects_create_deployments(struct test_cluster *cluster,
                                const struct bench_candidate *candidate)
{
    size_t count = 0;
    for (size_t i = 0; i < candidate->request_count; i++)
        count += candidate->requests[i].repeat;
    return test_cluster_send(
        cluster, (struct request_batch){"POST", "create Deployments", count, write_deployment,
                                        &(struct object_writer){cluster, candidate}});
}

static void write_node(void *context, size_t index, struct text *path, struct text *body)
{
    static const char size[] =
        "{\"cpu\":\"32\",\"memory\":\"128Gi\",\"ephemeral-storage\":\"500Gi\",\"pods\":\"110\"}";
    struct test_cluster *cluster = context;
    const struct doc *wanted = cluster->config->pod_node_selector;
    char name[64];
    (void)snprintf(name, sizeof name, "stowplan-bench-%s-%zu", cluster->bench_id, index);
    text_add(path, "%s", test_cluster_path(cluster, "nodes"));
    json_writer *json = json_begin_line(body);
    json_open_map(json, "metadata");
    json_text(json, "name", name);
    json_open_map(json, "labels");
    write_entries(json, wanted);
    json_text(json, BENCH_LABEL, cluster->bench_id);
    if (!doc_get(wanted, "kubernetes.io/hostname"))
        json_text(json, "kubernetes.io/hostname", name);
    json_text(json, "node.kubernetes.io/exclude-from-external-load-balancers", "");
    json_close_map(json);
    json_close_map(json);
    json_literal(json, "spec",
                 "{\"taints\":[{\"key\":\"" BENCH_LABEL "\",\"effect\":\"NoSchedule\"}]}");
    json_open_map(json, "status");
    json_literal(json, "capacity", size);
    json_literal(json, "allocatable", size);
    json_literal(json, "conditions", "[{\"type\":\"Ready\",\"status\":\"True\"}]");
    json_close_map(json);
    json_end(json);
}

bool objects_create_nodes(struct test_cluster *cluster)
{
    return test_cluster_send(cluster, (struct request_batch){"POST", "create nodes",
                                                             cluster->options->synthetic_nodes,
                                                             write_node, cluster});
}

const char *objects_node_selector(struct test_cluster *cluster)
{
    return cluster->options->synthetic_nodes
               ? arena_format(&cluster->config->arena, BENCH_LABEL "=%s", cluster->bench_id)
               : cluster->config->node_selector;
}
