/* Looks up the resources of an allocation score. */
#include "sched/plugins/allocation_inputs.h"

const struct allocation_inputs *allocation_inputs_prepare(struct preparation *p)
{
    const struct allocation_settings *settings = p->config->settings;
    const struct amount *size = p->config->clause == CLAUSE_NONE ? p->spec->requests : p->clause;
    size_t most = list_count(settings->resources);
    struct allocation_inputs *inputs = prepare_array(
        p, 1, sizeof *inputs + most * (sizeof *inputs->largest + sizeof *inputs->usages));
    if (!inputs)
        return NULL;
    inputs->usages = (struct usage_columns *)(void *)(inputs->largest + most);
    inputs->settings = settings;
    EACH (i, settings->resources) {
        const struct scored_resource *scored = settings->resources[i];
        int64_t request = amounts_value(size, scored->used_of);
        if (!request && scored->only_if_requested)
            continue;
        const struct resource *capacity = p->cluster->resources.at[scored->capacity_of];
        const struct resource *used = p->cluster->resources.at[scored->used_of];
        inputs->requests_any |= request > 0;
        inputs->usages[inputs->count] =
            (struct usage_columns){capacity->capacity, used->used, request, scored->weight};
        inputs->largest[inputs->count++] =
            (struct largest_amounts){&capacity->largest, &used->largest};
    }
    return inputs;
}
