/* Nomad's answers, as the views that the commands print. */
#include "cli/offline/offline.h"
#include "nomad/scheduler/alloc_metric.h"
#include "nomad/scheduler/doubts.h"
#include "nomad/whatif/simulation.h"
#include "nomad/whatif/why.h"

static stow_status why(struct offline *offline, struct why_view *out, stow_error *err)
{
    return nomad_why(offline->nomad, offline->options->arguments.at[0], offline->namespace, out,
                     &nomad_sim_of(offline->sim)->focus, err);
}

static void write_task(const struct offline *offline, const void *source, json_writer *json)
{
    const struct nomad_alloc *alloc = source;
    json_text(json, "node_id",
              alloc->node == NO_NODE ? alloc->node_id : offline->nomad->nodes.at[alloc->node]->id);
    if (alloc->id)
        json_text(json, "id", alloc->id);
    else
        json_bool(json, "canary", alloc->is_canary);
}

static void write_resources_exhausted(const struct alloc_metric *shortfall, json_writer *json)
{
    LIST(struct task_size) tasks = shortfall->exhausted ? shortfall->group->tasks : NULL;
    json_open_map(json, "ResourcesExhausted");
    EACH (i, tasks) {
        json_open_map(json, tasks[i]->name);
        json_integer(json, "CPU", shortfall->lacks_cpu * shortfall->unplaced * tasks[i]->cpu);
        json_integer(json, "MemoryMB",
                     shortfall->lacks_memory * shortfall->unplaced * tasks[i]->memory);
        json_close_map(json);
    }
    json_close_map(json);
}

/* Under the names of Nomad's AllocationMetric. */
static void write_failure(const void *failure, json_writer *json)
{
    static const char *const names[METRIC_COUNT] = {"NodesAvailable", "ClassFiltered",
                                                    "ConstraintFiltered", "ClassExhausted",
                                                    "DimensionExhausted"};
    const struct alloc_metric *shortfall = failure;
    json_text(json, "group", shortfall->group->key);
    json_open_map(json, "metrics");
    json_text(json, "NodePool", shortfall->group->job->pool);
    json_integer(json, "NodesInPool", shortfall->in_pool);
    json_integer(json, "NodesEvaluated", shortfall->evaluated);
    json_integer(json, "NodesFiltered", shortfall->filtered);
    json_integer(json, "NodesExhausted", shortfall->exhausted);
    json_integer(json, "CoalescedFailures", shortfall->unplaced - 1);
    for (size_t m = 0; m < METRIC_COUNT; m++) {
        json_open_map(json, names[m]);
        EACH (i, shortfall->metrics[m])
            json_integer(json, shortfall->metrics[m][i]->name, shortfall->metrics[m][i]->count);
        json_close_map(json);
    }
    write_resources_exhausted(shortfall, json);
    json_close_map(json);
}

static const char *node_state(const struct offline *offline, node_id node, bool in_full)
{
    const struct node_traits *kind = &offline->nomad->nodes.at[node]->traits;
    bool has_class = in_full && *kind->node_class;
    return atom_format(offline->atoms, "%s/%s%s%s%s%s", kind->pool, kind->datacenter,
                       has_class ? " " : "", has_class ? kind->node_class : "",
                       kind->state ? " " : "", kind->state ? kind->state : "");
}

static struct amount_text whole_number(const char *resource, wide amount)
{
    (void)resource;
    struct amount_text text;
    (void)snprintf(text.text, sizeof text.text, "%.0Lf", (long double)amount);
    return text;
}

static void write_node(const struct offline *offline, node_id node, json_writer *json)
{
    const struct nomad_node *own = offline->nomad->nodes.at[node];
    json_text(json, "node_id", own->id);
    json_text(json, "datacenter", own->traits.datacenter);
    json_text(json, "pool", own->traits.pool);
    json_text(json, "class", own->traits.node_class);
    json_text(json, "state", own->traits.state ? own->traits.state : "ready");
}

/* A table leaves out disk unless a node is half full, and cores unless some are reserved. */
static bool is_shown(const struct offline *offline, const struct resource *resource)
{
    const struct nomad *nomad = offline->nomad;
    if (offline->is_wide || offline->options->output == OUTPUT_JSON ||
        resource->number == nomad->resources.ports)
        return resource->number != nomad->resources.ports;
    if (resource->number != nomad->resources.disk)
        return resource->number != nomad->resources.cores || resource->total_used;
    for (node_id node = 0; node < nomad->nodes.count; node++)
        if (2 * resource->used[node] > resource->capacity[node])
            return true;
    return false;
}

static stow_status top(struct offline *offline, struct top_view *out, stow_error *err)
{
    (void)err;
    struct nomad *nomad = offline->nomad;
    struct cluster *cluster = nomad->cluster;
    struct resource *const *resources = cluster->resources.at;
    *out = (struct top_view){cluster,
                             .headings = "CPU\tMEMORY\tALLOCS",
                             .may_be_unbounded = resources[nomad->resources.slots],
                             NO_ALLOC_LIMIT,
                             "POOL/DATACENTER",
                             "Allocated/capacity in MHz and MB",
                             0,
                             whole_number,
                             write_node};
    struct nomad_plan *plan = &nomad_sim_of(offline->sim)->plan;
    if (!offline->has_proposals)
        nomad_plan_reconcile_existing(plan);
    out->pending = nomad_plan_unplaced_count(plan);
    doubts_note_usage(nomad);

    const int64_t first[] = {nomad->resources.cpu, nomad->resources.memory, nomad->resources.slots,
                             nomad->resources.disk, nomad->resources.cores};
    for (size_t i = 0; i < cluster->resources.count; i++)
        if (is_shown(offline, resources[i < COUNT_OF(first) ? first[i] : (int64_t)i]))
            must_push(&out->resources, resources[i < COUNT_OF(first) ? first[i] : (int64_t)i]);
    return STOW_OK;
}

const struct frontend nomad_frontend = {
    "allocation", "Blocked already, and not counted:", why, top, node_state, NULL, write_task,
    write_failure};
