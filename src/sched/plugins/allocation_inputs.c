#include "sched/plugins/allocation_inputs.h"

const struct sizing *allocation_inputs_prepare(struct preparation *p)
{
    const struct allocation_settings *settings = p->config->settings;
    const struct amount *size = p->config->clause == CLAUSE_NONE ? p->spec->requests : p->clause;
    struct sizing *sizing = prepare_array(
        p, 1, sizeof *sizing + list_count(settings->resources) * sizeof *sizing->resources);
    if (!sizing)
        return NULL;
    sizing->settings = settings;
    EACH (i, settings->resources) {
        const struct scored_resource *scored = settings->resources[i];
        int64_t extra = amounts_value(size, scored->used_of);
        if (!extra && scored->only_if_requested)
            continue;
        const struct resource *capacity = p->cluster->resources.at[scored->capacity_of];
        const struct resource *used = p->cluster->resources.at[scored->used_of];
        sizing->asks_for_any |= extra > 0;
        struct usage_columns usage = {capacity->capacity, used->used, extra, scored->weight};
        sizing->resources[sizing->count++] = (struct allocation_input){
            usage, &capacity->largest, &used->largest, add_axis(p, usage)};
    }
    return sizing;
}
