/* node_fairness: how evenly the nodes fill, second by second. */
#include "eval/live/scenarios.h"

#include <math.h>

enum {
    BUCKETS = 10
};

bool fairness_prepare(struct contest *contest, const char **step)
{
    const struct perf_case *of = contest->of;
    struct census *census = &contest->census;
    *step = "init nodes";
    if (!census_take(census, contest->venue, of->resource))
        return false;
    size_t pods = (size_t)of->pods_per_node * census->nodes.count;
    if (!pods || pods > MAX_CASE_PODS)
        return venue_fail(contest->venue,
                          "%zu nodes count, which makes %zu pods; it needs from 1 to 200,000",
                          census->nodes.count, pods);
    double all = 0, free = 0;
    EACH_IN (i, &census->nodes) {
        all += census->nodes.at[i].allocatable;
        free += census->nodes.at[i].allocatable - census->nodes.at[i].requested;
    }
    contest->request = floor(free * (double)of->percentage / (100 * (double)pods));
    *step = all > 0 ? *step : "Unknown resource name";
    if (contest->request < 1)
        return venue_fail(contest->venue,
                          all > 0 ? "too little %s is free to share among the pods"
                                  : "no node has any %s",
                          of->resource);
    const char *amount = arena_format(&contest->arena, "%.0f%s", contest->request,
                                      text_is(of->resource, "cpu") ? "m" : "");
    struct doc entry = {of->resource, .text = amount, (uint32_t)strlen(of->resource),
                        (uint32_t)strlen(amount), .type = DOC_TEXT};
    const struct doc *resources =
        doc_copy(&contest->arena, &(struct doc){.first = &entry, .length = 1, .type = DOC_MAP});
    struct request_config *request = must(arena_array(&contest->arena, 1, sizeof *request));
    /* The server wants a limit for any resource that cannot be overcommitted. */
    *request = (struct request_config){
        pods, 1, NULL, resources,
        text_is_one_of(of->resource, "cpu memory ephemeral-storage") ? NULL : resources};
    contest->entrant.requests = request;
    contest->entrant.request_count = 1;
    return true;
}

bool fairness_foresee(struct contest *contest)
{
    static const struct request_config any = {1, 1};
    const char *step, *resource = contest->of->resource;
    if (!contest->venue->options->synthetic_nodes)
        return fairness_prepare(contest, &step);
    contest->entrant.requests = &any;
    contest->entrant.request_count = 1;
    return text_is_one_of(resource, "cpu memory ephemeral-storage") ||
           venue_fail(contest->venue, "no synthetic node has any %s", resource);
}

static size_t bucket_of(const struct census_node *node)
{
    return node->requested < node->allocatable
               ? (size_t)(BUCKETS * node->requested / node->allocatable)
               : BUCKETS - 1;
}

/* The nodes in each bucket after each second, a bucket at a time. */
static double *count_buckets(struct contest *contest, const struct heat *heat, size_t slots,
                             size_t *strays)
{
    struct census *census = &contest->census;
    double *counts = must(arena_array(&contest->arena, BUCKETS * slots, sizeof *counts));
    for (size_t slot = 0; slot < slots; slot++) {
        EACH_IN (i, &heat->pods)
            if (heat_slot(heat, &heat->pods.at[i], STAGE_SCHEDULED) == slot)
                *strays += !census_charge(census, heat->pods.at[i].node, contest->request);
        EACH_IN (i, &census->nodes)
            if (census->nodes.at[i].allocatable > 0)
                counts[bucket_of(&census->nodes.at[i]) * slots + slot]++;
    }
    return counts;
}

void fairness_take(struct contest *contest, const struct heat *heat, int depth)
{
    const struct perf_case *of = contest->of;
    const char *scheduler = contest->entrant.scheduler;
    size_t slots, strays = 0;
    free(heat_distribution(heat, STAGE_SCHEDULED, &slots));
    const double *counts = count_buckets(contest, heat, slots, &strays);
    if (strays)
        tree_add(
            contest->tree, depth, "count pods on other nodes",
            arena_format(&contest->arena,
                         "%zu of %zu pods are on nodes that do not count; podspec.nodeselector "
                         "confines them",
                         strays, heat->pods.count));
    struct series lines[BUCKETS];
    struct text_table table = {slots + 1};
    table_cell(&table, PLAIN, "buckets");
    for (size_t slot = 0; slot < slots; slot++)
        table_cell(&table, PLAIN, "%zu", slot);
    for (size_t i = 0; i < BUCKETS; i++) {
        lines[i] = (struct series){arena_format(&contest->arena, "bucket-%zu", i),
                                   counts + i * slots, slots};
        table_cell(&table, PLAIN, "%s", lines[i].name);
        for (size_t slot = 0; slot < slots; slot++)
            table_cell(&table, PLAIN, "%.0f", lines[i].values[slot]);
    }
    size_t before = contest->tables->count;
    box_table(contest->tables,
              arena_format(&contest->arena,
                           "node_fairness, case %zu, %s: nodes by tenths of their %s", of->index,
                           scheduler, of->resource),
              table);
    tree_show(contest->tree, contest->tables->at + before);
    tree_add_text(
        contest->tree, depth, "output node distribution timeline table",
        arena_format(&contest->arena, "node_fairness-case%zu-node-distribution.txt", of->index),
        contest->tables);
    tree_add_chart(contest->tree, depth, "output node distribution timeline chart",
                   arena_format(&contest->arena, "node_fairness-case%zu-%s-%d-%d.svg", of->index,
                                scheduler, (int)of->pods_per_node, (int)of->percentage),
                   &(struct chart){"Node Fairness", "Seconds", "Number of Nodes", lines, BUCKETS});
}
