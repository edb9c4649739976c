/* Converts units, and gives each new resource a column in the engine. */
#include "kube/translate/amounts.h"

stow_status translate_amount(struct kube *kube, const char *name, millis value,
                             struct amount_list *list)
{
    if (!kube_counts_millis(kube, name))
        value = value <= INT64_MAX - 999 ? ((int64_t)value + 999) / 1000 : (value + 999) / 1000;
    if (value > INT64_MAX)
        return STOW_ERANGE;
    struct amount amount = {.value = (int64_t)value};
    TRY(cluster_resource(kube->cluster, name, &amount.resource));
    must_push(list, amount);
    return STOW_OK;
}

/* The engine has a fixed number of resource columns, and most are kept for the resources of nodes.
 * Once a quarter are in use, all further names that only pods use share one column. */
bool resource_gets_no_column(const struct cluster *cluster, const char *name)
{
    return cluster->resources.count >= MAX_RESOURCES / 4 && resource_is_tracked(name) &&
           !map_find(&cluster->resource_by_name, MAP_KEY(name));
}

const struct amount *translate_bounds(struct kube *kube, quantities bounds)
{
    struct amount_list list = {0};
    EACH (i, bounds) {
        const char *name = bounds[i]->name;
        millis value = quantity_millis(bounds[i]), most = (millis)INT64_MAX * 1000;
        most = kube_counts_millis(kube, name) ? INT64_MAX : most;
        if ((name == kube->names.pods || resource_is_tracked(name)) &&
            !resource_gets_no_column(kube->cluster, name))
            must_have_memory(translate_amount(kube, name, value < most ? value : most, &list) !=
                             STOW_ENOMEM);
    }
    const struct amount *amounts = amounts_make(kube->atoms, list.at, list.count);
    vec_free(&list);
    return amounts;
}
