/* Installs the profile "pack" over a loaded configuration, and keeps its forecast fresh. */
#include "kube/batch/pack.h"

#include "kube/translate/card_pools.h"
#include "sched/engine/forecast.h"
#include "sched/plugins/device_claims.h"

enum {
    MIN_TASKS_BETWEEN_FORECASTS = 8
};

const struct device_settings *pack_devices(struct kube *kube)
{
    static const char *const known[] = {GPU_RESOURCE,         "amd.com/gpu",
                                        "gpu.intel.com/i915", "google.com/tpu",
                                        "habana.ai/gaudi",    "aws.amazon.com/neuron"};
    struct device_settings settings = {.has_fractions = kube->names.shared_device != NULL};
    size_t begin = list_begin(kube->atoms);
    for (size_t i = 0; i < (settings.has_fractions ? 1 : COUNT_OF(known)); i++)
        list_add(kube->atoms, atom_text(kube->atoms, known[i]));
    settings.names = list_end(kube->atoms, begin);
    settings.claimed = atom_private(kube->atoms, RESOURCE_CARD_MILLI);
    must_succeed(cluster_resource(kube->cluster, kube->names.cpu, &settings.cpu));
    must_succeed(cluster_resource(kube->cluster, kube->names.memory, &settings.memory));
    return ATOM_OF(kube->atoms, struct device_settings, &settings);
}

static void add_last(enum order_by order[MAX_CRITERIA], enum order_by criterion)
{
    size_t last = 0;
    while (last + 1 < MAX_CRITERIA && order[last] != BY_AGE)
        last++;
    order[last] = order[last] == BY_AGE ? criterion : order[last];
}

void pack_install(struct kube *kube, struct batch_config *config)
{
    scheduler_config_replace_scores(kube,
                                    (struct profile_row){"Pack", &pack_score_plugin, .weight = 1,
                                                         .settings = pack_devices(kube)});
    scheduler_config_add_plugin(kube,
                                (struct profile_row){"Scarcity", &scarcity_score_plugin,
                                                     .weight = 1, .settings = pack_devices(kube)});
    scheduler_config_add_plugin(
        kube, (struct profile_row){"PackDevices", &device_packing_score_plugin, CLAUSE_DEVICES,
                                   .weight = 1,
                                   .settings = ATOM(kube->atoms, struct device_claims_settings,
                                                    DEVICES_FULLEST_FIRST, .may_preempt = true)});
    config->packs = config->policy.shortest_job_first = true;
    config->policy.blocking = BACKFILLS_AROUND_BLOCKED;
    add_last(config->job_order, BY_PRECEDENCE);
    if (config->scheduler == SCHEDULER_KUBERNETES)
        add_last(config->queue_order, BY_PRECEDENCE);
}

/* A forecast walks every task and clears the cache. So the next one waits until the new tasks
 * number a quarter of those that this one counted. */
void pack_update_forecast(struct cluster *cluster, uint64_t *due_at)
{
    if (cluster->arrivals < *due_at)
        return;
    must_succeed(forecast_from_tasks(cluster));
    uint64_t tasks = 0;
    EACH (i, cluster->forecast)
        tasks += (uint64_t)cluster->forecast[i]->count;
    *due_at = cluster->arrivals +
              (tasks / 4 > MIN_TASKS_BETWEEN_FORECASTS ? tasks / 4 : MIN_TASKS_BETWEEN_FORECASTS);
}
