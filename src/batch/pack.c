#include "batch/pack.h"

#include "engine/forecast.h"

const struct device_settings *pack_devices(struct kube *kube)
{
    static const char *const known[] = {GPU_RESOURCE,         "amd.com/gpu",
                                        "gpu.intel.com/i915", "google.com/tpu",
                                        "habana.ai/gaudi",    "aws.amazon.com/neuron"};
    struct device_settings settings = {.shares = kube->device_shares};
    size_t begin = list_begin(kube->atoms);
    for (size_t i = 0; i < (kube->device_shares ? 1 : COUNT_OF(known)); i++)
        list_add(kube->atoms, atom_text(kube->atoms, known[i]));
    settings.names = list_end(kube->atoms, begin);
    must_succeed(cluster_resource(kube->cluster, kube->names.cpu, &settings.cpu));
    must_succeed(cluster_resource(kube->cluster, kube->names.memory, &settings.memory));
    return atom_record(kube->atoms, &settings, sizeof settings, 2);
}

static bool scores_resources(const struct rule *rule)
{
    return rule == &allocation_score_rule || rule == &balance_score_rule ||
           rule == &fullness_score_rule || rule == &locality_score_rule || rule == &load_score_rule;
}

void pack_add_row(struct kube *kube, struct profile_row row)
{
    EACH_IN (p, &kube->profiles) {
        struct kube_profile *profile = &kube->profiles.at[p];
        struct profile_table table = {.eviction = profile->engine->eviction};
        EACH (i, profile->engine->rules) {
            const struct rule_use *use = profile->engine->rules[i];
            table.rows[table.count++] =
                (struct profile_row){use->name,
                                     use->rule,
                                     (int)use->clause,
                                     (int)use->reason,
                                     use->weight,
                                     use->settings,
                                     row.weight && scores_resources(use->rule)};
        }
        table.rows[table.count++] = row;
        profile->engine = profile_make(kube->atoms, &table);
        if (row.weight && profile->spreads_are_built_in)
            profile->default_spreads = NULL;
    }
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
    pack_add_row(kube, (struct profile_row){"Pack", &pack_score_rule, .weight = 1,
                                            .settings = pack_devices(kube)});
    pack_add_row(kube, (struct profile_row){"Scarcity", &scarcity_score_rule, .weight = 1,
                                            .settings = pack_devices(kube)});
    config->packs = config->policy.favours_short = true;
    config->policy.blocking = BOOKS_FIRST_BLOCKED;
    add_last(config->job_order, BY_PRECEDENCE);
    if (config->flavour == FLAVOUR_KUBERNETES)
        add_last(config->queue_order, BY_PRECEDENCE);
}

/* A survey walks every task and clears the cache, so the next waits for a quarter as many again. */
void pack_keep_forecast(struct cluster *cluster, uint64_t *due_at)
{
    if (cluster->arrivals < *due_at)
        return;
    must_succeed(forecast_survey(cluster));
    uint64_t tasks = 0;
    EACH (i, cluster->forecast)
        tasks += (uint64_t)cluster->forecast[i]->count;
    *due_at = cluster->arrivals + tasks / 4 + 1;
}
