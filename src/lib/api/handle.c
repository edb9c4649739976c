/* Creates and frees the public cluster, and checks and copies the inputs of its calls. */
#include "lib/api/handle.h"

#include "sched/plugins/profiles.h"

const char *stow_version(void)
{
    return STOW_VERSION;
}

stow_status stow_cluster_create(stow_cluster **out, const stow_cluster_options *opts,
                                stow_error *err)
{
    *out = NULL;
    if (opts && opts->size != sizeof *opts)
        return error_set(err, STOW_EINVAL, "the options' size is not sizeof(stow_cluster_options)");
    const struct kernels *kernels = kernels_choose(opts ? opts->vector_path : NULL);
    if (!kernels)
        return error_set(err, STOW_EINVAL, "this processor does not support the vector path \"%s\"",
                         opts ? opts->vector_path : "");
    struct profile_table table;
    stow_cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster || !(cluster->engine = cluster_create(kernels)) ||
        kubernetes_profile(cluster->engine, &table) != STOW_OK)
        goto no_memory;
    cluster->profile = profile_make(&cluster->engine->atoms, &table);
    if (atoms_check(&cluster->engine->atoms) != STOW_OK)
        goto no_memory;
    *out = cluster;
    return STOW_OK;
no_memory:
    stow_cluster_free(cluster);
    return error_set(err, STOW_ENOMEM, "no memory to create a cluster");
}

void stow_cluster_free(stow_cluster *cluster)
{
    if (!cluster)
        return;
    cluster_free(cluster->engine);
    map_free(&cluster->task_by_name);
    free(cluster);
}

struct atoms *handle_enter(stow_cluster *cluster)
{
    struct atoms *atoms = &cluster->engine->atoms;
    if (atoms_collection_is_due(atoms, cluster->atoms_after_collection)) {
        atom_mark(cluster->profile);
        cluster_collect(cluster->engine);
        cluster->atoms_after_collection = atoms->count;
    }
    return atoms;
}

stow_status handle_set_error(stow_cluster *cluster, stow_status status, const char *doing,
                             stow_error *err)
{
    if (atoms_check(&cluster->engine->atoms) != STOW_OK || status == STOW_ENOMEM)
        return error_set(err, STOW_ENOMEM, "no memory to %s", doing);
    if (status != STOW_OK)
        return error_set(err, status, "cannot %s: an amount or a count is too large", doing);
    return STOW_OK;
}

stow_status handle_amounts(stow_cluster *cluster, const stow_amount *list, const char *owner,
                           const struct amount **out, stow_error *err)
{
    struct atoms *atoms = &cluster->engine->atoms;
    struct amount amounts[MAX_RESOURCES];
    size_t count = 0;
    for (; list && list->resource; list++) {
        struct amount amount = {.value = list->value};
        if (amount.value < 0)
            return error_set(err, STOW_EINVAL, "%s: %s is negative", owner, list->resource);
        stow_status status =
            cluster_resource(cluster->engine, atom_text(atoms, list->resource), &amount.resource);
        if (status != STOW_OK)
            return handle_set_error(cluster, status, "add a resource", err);
        for (size_t i = 0; i < count; i++)
            if (amounts[i].resource == amount.resource)
                return error_set(err, STOW_EINVAL, "%s: %s is listed twice", owner, list->resource);
        amounts[count++] = amount;
    }
    *out = amounts_make(atoms, amounts, count);
    return STOW_OK;
}

stow_status handle_check_selector(const stow_label *list, const char *owner, stow_error *err)
{
    for (; list && list->key; list++)
        if (!list->value)
            return error_set(err, STOW_EINVAL, "%s: the label %s has no value", owner, list->key);
    return STOW_OK;
}

stow_status handle_check_labels(const stow_label *list, const char *owner, stow_error *err)
{
    for (const stow_label *label = list; label && label->key; label++) {
        if (strcmp(label->key, STOW_KEY_NODE) == 0)
            return error_set(err, STOW_EINVAL, "%s: the label %s is reserved", owner, label->key);
        for (const stow_label *earlier = list; earlier < label; earlier++)
            if (strcmp(earlier->key, label->key) == 0)
                return error_set(err, STOW_EINVAL, "%s: the label %s is listed twice", owner,
                                 label->key);
    }
    return handle_check_selector(list, owner, err);
}

void handle_add_labels(struct atoms *atoms, const stow_label *list)
{
    for (; list && list->key; list++) {
        const char *key = atom_text(atoms, list->key);
        list_add(atoms, label_make(atoms, key, atom_text(atoms, list->value)));
    }
}
