/* The public calls that create, free and pause an allocator. */
#include "lib/mesos/state.h"

#include <string.h>

static stow_status set_up(stow_allocator *a, stow_error *err)
{
    stow_allocator_options *options = &a->options;
    if (options->role_sorter > STOW_SORT_HIERARCHICAL_DRF ||
        options->framework_sorter > STOW_SORT_RANDOM || options->interval_ms < 0)
        return error_set(err, STOW_EINVAL, "a sorter or the interval is out of range");
    options->interval_ms = options->interval_ms ? options->interval_ms : 1000;
    TRY(queue_tree_init(&a->tree, a->cluster));
    queue_tree_set_policy(
        &a->tree,
        (struct queue_tree_policy){.share_basis = options->role_sorter == STOW_SORT_HIERARCHICAL_DRF
                                                      ? SHARE_HIERARCHICAL
                                                      : SHARE_OF_CLUSTER,
                                   .only_orders = true,
                                   .reserve_after = NEVER});
    a->tree.on_reorder = client_update_rank;
    a->tree.context = a;
    TRY(queue_define(&a->tree, &a->tree.root,
                     (struct queue_def){.weight = 1, .order = {BY_SHARE, BY_ALLOCATION_COUNT}}));
    TRY(minimum_parse(a->cluster, options->minimum, &a->minimum, err));
    for (const char *const *name = options->unshared; name && *name; name++) {
        int64_t resource;
        stow_status status = cluster_resource(a->cluster, atom_text(a->atoms, *name), &resource);
        if (status != STOW_OK)
            return error_set(err, status, "there are more than 1,024 names of resources");
        bits_add(a->unshared, (size_t)resource);
    }
    return STOW_OK;
}

stow_status stow_allocator_create(stow_allocator **out, const stow_allocator_options *opts,
                                  stow_error *err)
{
    *out = NULL;
    if (opts && opts->size != sizeof *opts)
        return error_set(err, STOW_EINVAL,
                         "the options' size is not sizeof(stow_allocator_options)");
    stow_allocator *a = calloc(1, sizeof *a);
    if (!a || !(a->cluster = cluster_create(kernels_choose(NULL)))) {
        free(a);
        return error_set(err, STOW_ENOMEM, "no memory to create an allocator");
    }
    a->atoms = &a->cluster->atoms;
    a->options = opts ? *opts : a->options;
    a->resources_at_entry = MAX_RESOURCES;
    stow_status status = allocator_leave(a, set_up(a, err), err);
    if (status == STOW_OK)
        *out = a;
    else
        stow_allocator_free(a);
    return status;
}

void stow_allocator_free(stow_allocator *a)
{
    if (!a)
        return;
    EACH_IN (i, &a->agents)
        agent_free_memory(a, &a->agents.at[i]);
    EACH_IN (i, &a->slots) {
        if (a->slots.at[i].client)
            vec_free(&a->slots.at[i].client->agents);
        free(a->slots.at[i].client);
    }
    struct offer_framework *framework;
    for (size_t cursor = 0; (framework = map_next_pointer(&a->frameworks, &cursor));) {
        vec_free(&framework->clients);
        free(framework);
    }
    struct offer_role *role;
    for (size_t cursor = 0; (role = map_next_pointer(&a->roles, &cursor));)
        role_free_memory(role);
    for (size_t i = 0; i < CLIENT_CLASS_COUNT; i++)
        vec_free(&a->classes[i]);
    cycle_free(a->scratch);
    if (a->tree.cluster)
        queue_tree_free(&a->tree);
    cluster_free(a->cluster);
    vec_free(&a->agents);
    vec_free(&a->slots);
    vec_free(&a->ranks);
    vec_free(&a->vacant_slots);
    vec_free(&a->expiries);
    vec_free(&a->awake);
    vec_free(&a->triggered);
    map_free(&a->roles);
    map_free(&a->frameworks);
    map_free(&a->guaranteed);
    free(a);
}

void stow_allocator_set_paused(stow_allocator *a, bool paused)
{
    a->is_paused = paused;
}
