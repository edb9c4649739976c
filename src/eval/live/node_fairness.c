/* The scenario node_fairness, which shows how evenly the nodes fill, second by second. */
#include "eval/live/scenarios.h"

#include <math.h>

enum {
    BUCKETS = 10
};

bool node_fairness_prepare(struct case_state *state, const char **step)
{
    const struct perf_case *perf_case = state->perf_case;
    struct usage_table *usage = &state->usage;
    *step = "init nodes";
    if (!usage_table_read(usage, state->cluster, perf_case->resource))
        return false;
    size_t pods = (size_t)perf_case->pods_per_node * usage->nodes.count;
    if (!pods || pods > MAX_CASE_PODS)
        return test_cluster_fail(state->cluster,
                                 "%zu usable nodes make %zu pods; a case needs from 1 to 200,000",
                                 usage->nodes.count, pods);
    double all = 0, free = 0;
    EACH_IN (i, &usage->nodes) {
        all += usage->nodes.at[i].allocatable;
        free += usage->nodes.at[i].allocatable - usage->nodes.at[i].requested;
    }
    state->request = floor(free * (double)perf_case->percentage / (100 * (double)pods));
    *step = all > 0 ? *step : "Unknown resource name";
    if (state->request < 1)
        return test_cluster_fail(state->cluster,
                                 all > 0 ? "too little %s is free to share among the pods"
                                         : "no node has any %s",
                                 perf_case->resource);
    const char *amount = arena_format(&state->arena, "%.0f%s", state->request,
                                      text_is(perf_case->resource, "cpu") ? "m" : "");
    struct doc entry = {perf_case->resource, .text = amount, (uint32_t)strlen(perf_case->resource),
                        (uint32_t)strlen(amount), .type = DOC_TEXT};
    const struct doc *resources =
        doc_copy(&state->arena, &(struct doc){.first = &entry, .length = 1, .type = DOC_MAP});
    struct request_config *request = must(arena_array(&state->arena, 1, sizeof *request));
    /* The API server requires a limit for any resource that cannot be overcommitted. */
    *request = (struct request_config){
        pods, 1, NULL, resources,
        text_is_one_of(perf_case->resource, "cpu memory ephemeral-storage") ? NULL : resources};
    state->candidate.requests = request;
    state->candidate.request_count = 1;
    return true;
}

bool node_fairness_check(struct case_state *state)
{
    static const struct request_config any = {1, 1};
    const char *step, *resource = state->perf_case->resource;
    if (!state->cluster->options->synthetic_nodes)
        return node_fairness_prepare(state, &step);
    state->candidate.requests = &any;
    state->candidate.request_count = 1;
    return text_is_one_of(resource, "cpu memory ephemeral-storage") ||
           test_cluster_fail(state->cluster, "no synthetic node has any %s", resource);
}

/* Returns the tenth of its allocatable amount that the node's requests have reached. */
static size_t bucket_of(const struct node_usage *node)
{
    return node->requested < node->allocatable
               ? (size_t)(BUCKETS * node->requested / node->allocatable)
               : BUCKETS - 1;
}

/* Returns the number of nodes in each bucket after each second, as one row for each bucket. Adds to
 * `*uncounted` the pods that were bound to nodes outside the usage table. */
static double *count_buckets(struct case_state *state, const struct live_run *run, size_t slots,
                             size_t *uncounted)
{
    struct usage_table *usage = &state->usage;
    double *counts = must(arena_array(&state->arena, BUCKETS * slots, sizeof *counts));
    for (size_t slot = 0; slot < slots; slot++) {
        EACH_IN (i, &run->pods)
            if (live_run_second(run, &run->pods.at[i], STAGE_SCHEDULED) == slot)
                *uncounted += !usage_table_add(usage, run->pods.at[i].node, state->request);
        EACH_IN (i, &usage->nodes)
            if (usage->nodes.at[i].allocatable > 0)
                counts[bucket_of(&usage->nodes.at[i]) * slots + slot]++;
    }
    return counts;
}

void node_fairness_report(struct case_state *state, const struct live_run *run, int depth)
{
    const struct perf_case *perf_case = state->perf_case;
    const char *scheduler = state->candidate.scheduler;
    size_t slots, uncounted = 0;
    free(live_run_count_by_second(run, STAGE_SCHEDULED, &slots));
    const double *counts = count_buckets(state, run, slots, &uncounted);
    if (uncounted)
        result_tree_add(
            state->tree, depth, "count pods on other nodes",
            arena_format(&state->arena,
                         "%zu of %zu pods are on nodes that do not count; podspec.nodeselector "
                         "confines them",
                         uncounted, run->pods.count));
    struct series lines[BUCKETS];
    struct text_table table = {slots + 1};
    table_cell(&table, PLAIN, "buckets");
    for (size_t slot = 0; slot < slots; slot++)
        table_cell(&table, PLAIN, "%zu", slot);
    for (size_t i = 0; i < BUCKETS; i++) {
        lines[i] = (struct series){arena_format(&state->arena, "bucket-%zu", i), counts + i * slots,
                                   slots};
        table_cell(&table, PLAIN, "%s", lines[i].name);
        for (size_t slot = 0; slot < slots; slot++)
            table_cell(&table, PLAIN, "%.0f", lines[i].values[slot]);
    }
    size_t before = state->tables->count;
    box_table(state->tables,
              arena_format(&state->arena,
                           "node_fairness, case %zu, %s: nodes by tenths of their %s",
                           perf_case->index, scheduler, perf_case->resource),
              table);
    result_tree_print(state->tree, state->tables->at + before);
    result_tree_add_text(state->tree, depth, "output node distribution timeline table",
                         arena_format(&state->arena, "node_fairness-case%zu-node-distribution.txt",
                                      perf_case->index),
                         state->tables);
    result_tree_add_chart(
        state->tree, depth, "output node distribution timeline chart",
        arena_format(&state->arena, "node_fairness-case%zu-%s-%d-%d.svg", perf_case->index,
                     scheduler, (int)perf_case->pods_per_node, (int)perf_case->percentage),
        &(struct chart){"Node Fairness", "Seconds", "Number of Nodes", lines, BUCKETS});
}
