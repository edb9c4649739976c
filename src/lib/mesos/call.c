/* The steps that the public calls share: collecting unused atoms on entry, looking up an agent or a
 * framework by its id, and cleaning up after a failure. */
#include "lib/mesos/state.h"

static void mark_agent(const struct offer_agent *agent)
{
    atom_mark(agent->total);
    atom_mark(agent->free);
    EACH_IN (i, &agent->allocations) {
        atom_mark(agent->allocations.at[i].offered);
        atom_mark(agent->allocations.at[i].used);
    }
    EACH_IN (i, &agent->filter_groups)
        atom_mark(agent->filter_groups.at[i]->refused);
}

static void collect(stow_allocator *a)
{
    atom_mark(a->minimum);
    queue_mark_atoms(&a->tree.root);
    EACH_IN (i, &a->agents)
        mark_agent(&a->agents.at[i]);
    EACH_IN (i, &a->slots) {
        if (a->slots.at[i].client) {
            atom_mark(a->slots.at[i].client->minimum);
            atom_mark(a->slots.at[i].client->constraints);
        }
    }
    const struct offer_framework *framework;
    for (size_t cursor = 0; (framework = map_next_pointer(&a->frameworks, &cursor));)
        atom_mark(framework->id);
    const struct offer_role *role;
    for (size_t cursor = 0; (role = map_next_pointer(&a->roles, &cursor));) {
        atom_mark(role->name);
        atom_mark(role->guarantee);
        atom_mark(role->limit);
    }
    cluster_collect(a->cluster);
    a->atoms_after_collection = a->atoms->count;
}

stow_allocator *allocator_enter(stow_allocator *a)
{
    if (atoms_collection_is_due(a->atoms, a->atoms_after_collection) && !a->is_delivering)
        collect(a);
    a->resources_at_entry = a->cluster->resources.count;
    return a;
}

stow_status allocator_leave(stow_allocator *a, stow_status status, stow_error *err)
{
    bool ran_out = atoms_check(a->atoms) != STOW_OK;
    if (status == STOW_OK)
        return STOW_OK;
    cluster_forget_resources(a->cluster, a->resources_at_entry);
    return ran_out || status == STOW_ENOMEM
               ? error_set(err, STOW_ENOMEM, "the allocator is out of memory")
               : status;
}

stow_status agent_find(stow_allocator *a, const char *id, node_id *out, stow_error *err)
{
    *out = node_find(a->cluster, atom_text(a->atoms, id));
    return *out == NO_NODE
               ? error_set(err, STOW_ENOENT, "there is no agent %.200s", id ? id : "with no id")
               : STOW_OK;
}

stow_status framework_find(stow_allocator *a, const char *id, struct offer_framework **out,
                           stow_error *err)
{
    *out = map_get(&a->frameworks, atom_text(a->atoms, id));
    if (*out)
        return STOW_OK;
    error_set(err, STOW_ENOENT, "there is no framework %.200s", id ? id : "with no id");
    return STOW_ENOENT;
}
