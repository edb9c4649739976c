/* Writes allocations and failed placements with the keys that Nomad's API uses. */
#include "nomad/frontend/plan_json.h"

#include "nomad/frontend/frontend.h"
#include "nomad/scheduler/alloc_metric.h"

void nomad_write_alloc(const struct frontend *frontend, const void *source, json_writer *json)
{
    const struct nomad_alloc *alloc = source;
    json_text(json, "node_id",
              alloc->node == NO_NODE ? alloc->node_id
                                     : nomad_of_frontend(frontend)->nodes.at[alloc->node]->id);
    if (alloc->id)
        json_text(json, "id", alloc->id);
    else
        json_bool(json, "canary", alloc->is_canary);
}

static void write_resources_exhausted(const struct alloc_metric *metric, json_writer *json)
{
    LIST(struct task_size) tasks = metric->exhausted ? metric->group->tasks : NULL;
    json_open_map(json, "ResourcesExhausted");
    EACH (i, tasks) {
        json_open_map(json, tasks[i]->name);
        json_integer(json, "CPU", metric->lacks_cpu * metric->unplaced * tasks[i]->cpu);
        json_integer(json, "MemoryMB", metric->lacks_memory * metric->unplaced * tasks[i]->memory);
        json_close_map(json);
    }
    json_close_map(json);
}

void nomad_write_metric(const void *failure, json_writer *json)
{
    static const char *const names[METRIC_COUNT] = {"NodesAvailable", "ClassFiltered",
                                                    "ConstraintFiltered", "ClassExhausted",
                                                    "DimensionExhausted"};
    const struct alloc_metric *metric = failure;
    json_text(json, "group", metric->group->key);
    json_open_map(json, "metrics");
    json_text(json, "NodePool", metric->group->job->pool);
    json_integer(json, "NodesInPool", metric->in_pool);
    json_integer(json, "NodesEvaluated", metric->evaluated);
    json_integer(json, "NodesFiltered", metric->filtered);
    json_integer(json, "NodesExhausted", metric->exhausted);
    json_integer(json, "CoalescedFailures", metric->unplaced - 1);
    for (size_t m = 0; m < METRIC_COUNT; m++) {
        json_open_map(json, names[m]);
        EACH (i, metric->metrics[m])
            json_integer(json, metric->metrics[m][i]->name, metric->metrics[m][i]->count);
        json_close_map(json);
    }
    write_resources_exhausted(metric, json);
    json_close_map(json);
}
