/* node_fairness: how evenly the nodes fill, second by second. */
#include "kube/quantity.h"
#include "race/scenarios.h"

#include <math.h>

enum {
    BUCKETS = 10
};

static double amount_in(const struct doc *resources, const char *resource)
{
    const char *text = resource ? doc_text(resources, resource) : NULL;
    millis amount;
    return text && quantity_parse(text, &amount) == STOW_OK
               ? (double)quantity_in_engine_units(resource, amount)
               : 0;
}

/* Some nodes do not count. */
static void add_request(struct census *census, const char *node, double amount)
{
    const struct map_slot *slot =
        map_find(&census->by_name, MAP_KEY(atom_text(&census->atoms, node)));
    if (slot)
        census->nodes.at[slot->number].requested += amount;
}

struct counting {
    struct census *census;
    bool takes_unready;
};

static void take_node(void *context, const struct doc *node)
{
    struct census *census = ((struct counting *)context)->census;
    const struct doc *status = doc_get(node, "status"),
                     *cordon = doc_get(doc_get(node, "spec"), "unschedulable");
    const char *name = doc_text(doc_get(node, "metadata"), "name");
    bool is_ready = ((struct counting *)context)->takes_unready;
    EACH_DOC (condition, status, "conditions")
        is_ready |= text_is(doc_text(condition, "type"), "Ready") &&
                    text_is(doc_text(condition, "status"), "True");
    if (!name || !is_ready || (cordon && cordon->type == DOC_BOOL && doc_is_true(cordon)))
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
    if (text_among(doc_text(doc_get(pod, "status"), "phase"), "Succeeded Failed"))
        return;
    double amount = 0;
    EACH_DOC (container, spec, "containers")
        amount += amount_in(doc_get(doc_get(container, "resources"), "requests"), census->resource);
    add_request(census, doc_text(spec, "nodeName"), amount);
}

bool census_take(struct census *census, struct venue *venue, const char *resource)
{
    census_free(census);
    *census = (struct census){.atoms.on_failure = out_of_memory, .resource = resource};
    struct counting counting = {census, venue->options->synthetic_nodes};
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

bool fairness_prepare(struct contest *contest, const char **step)
{
    const struct race_case *of = contest->of;
    struct census *census = &contest->census;
    *step = "init nodes";
    if (!census_take(census, contest->venue, of->resource))
        return false;
    size_t pods = (size_t)of->pods_per_node * census->nodes.count;
    if (!pods || pods > MAX_RACE_PODS)
        return venue_fail(
            contest->venue,
            "%zu nodes are ready and schedulable, which makes %zu pods; it needs from 1 to 200,000",
            census->nodes.count, pods);
    double all = 0, free = 0;
    EACH_IN (i, &census->nodes) {
        all += census->nodes.at[i].allocatable;
        free += census->nodes.at[i].allocatable - census->nodes.at[i].requested;
    }
    contest->request = floor(free * (double)of->percentage / (100 * (double)pods));
    *step = all ? *step : "Unknown resource name";
    if (contest->request < 1)
        return venue_fail(contest->venue,
                          all ? "too little %s is free to share among the pods"
                              : "no node has any %s",
                          of->resource);
    const char *amount = arena_format(&contest->arena, "%.0f%s", contest->request,
                                      text_is(of->resource, "cpu") ? "m" : "");
    struct doc entry = {of->resource, .text = amount, (uint32_t)strlen(of->resource),
                        (uint32_t)strlen(amount), .type = DOC_TEXT};
    const struct doc *resources =
        doc_copy(&contest->arena, &(struct doc){.first = &entry, .length = 1, .type = DOC_MAP});
    struct race_request *request = must(arena_array(&contest->arena, 1, sizeof *request));
    /* The server wants a limit for any resource that cannot be overcommitted. */
    *request = (struct race_request){
        pods, 1, NULL, resources,
        text_among(of->resource, "cpu memory ephemeral-storage") ? NULL : resources};
    contest->entrant.requests = request;
    contest->entrant.request_count = 1;
    return true;
}

static size_t bucket_of(const struct census_node *node)
{
    return node->requested < node->allocatable
               ? (size_t)(BUCKETS * node->requested / node->allocatable)
               : BUCKETS - 1;
}

/* The nodes in each bucket after each second, a bucket at a time. */
static double *count_buckets(struct contest *contest, const struct heat *heat, size_t slots)
{
    struct census *census = &contest->census;
    double *counts = must(arena_array(&contest->arena, BUCKETS * slots, sizeof *counts));
    for (size_t slot = 0; slot < slots; slot++) {
        EACH_IN (i, &heat->pods)
            if (heat_slot(heat, &heat->pods.at[i], STAGE_SCHEDULED) == slot)
                add_request(census, heat->pods.at[i].node, contest->request);
        EACH_IN (i, &census->nodes)
            if (census->nodes.at[i].allocatable)
                counts[bucket_of(&census->nodes.at[i]) * slots + slot]++;
    }
    return counts;
}

void fairness_take(struct contest *contest, const struct heat *heat, int depth)
{
    const struct race_case *of = contest->of;
    const char *scheduler = contest->entrant.scheduler;
    size_t slots;
    free(heat_distribution(heat, STAGE_SCHEDULED, &slots));
    const double *counts = count_buckets(contest, heat, slots);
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
