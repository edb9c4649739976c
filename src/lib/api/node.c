/* The public calls on nodes. */
#include "lib/api/handle.h"

static LIST(struct taint) make_taints(struct atoms *atoms, const stow_label *list)
{
    size_t begin = list_begin(atoms);
    for (; list && list->key; list++)
        list_add(atoms, ATOM(atoms, struct taint, .key = atom_text(atoms, list->key),
                             .value = atom_text(atoms, list->value ? list->value : "")));
    return list_end(atoms, begin);
}

static stow_status put(stow_cluster *cluster, const stow_node *node, stow_error *err)
{
    if (node->size != sizeof *node || !node->name)
        return error_set(err, STOW_EINVAL,
                         "a node needs a name, and sizeof(stow_node) as its size");
    TRY(handle_check_labels(node->labels, node->name, err));
    struct atoms *atoms = handle_enter(cluster);
    struct node_def def = {0};
    TRY(handle_amounts(cluster, node->capacity, node->name, &def.capacity, err));
    def.name = atom_text(atoms, node->name);

    LIST(struct taint) taints = make_taints(atoms, node->taints);
    size_t begin = list_begin(atoms);
    handle_add_labels(atoms, node->labels);
    list_add(atoms, label_make(atoms, atom_private(atoms, KEY_NAME), def.name));
    if (taints)
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_TAINTS), taints));
    def.labels = list_end(atoms, begin);

    const struct node_def *made = ATOM_OF(atoms, struct node_def, &def);
    stow_status status = atoms_check(atoms);
    if (status == STOW_OK)
        status = node_put(cluster->engine, made, NULL);
    return handle_set_error(cluster, status, "add a node", err);
}

stow_status stow_node_put(stow_cluster *cluster, const stow_node *node, stow_error *err)
{
    size_t resources = cluster->engine->resources.count;
    stow_status status = put(cluster, node, err);
    if (status != STOW_OK)
        cluster_forget_resources(cluster->engine, resources);
    return status;
}

stow_status stow_node_remove(stow_cluster *cluster, const char *name, stow_error *err)
{
    node_id node;
    handle_enter(cluster);
    TRY(handle_find_node(cluster, name, &node, err));
    stow_status status = node_remove(cluster->engine, node);
    if (status == STOW_EBUSY)
        return error_set(err, status, "node %s still has tasks", name);
    return handle_set_error(cluster, status, "remove a node", err);
}

stow_status handle_find_node(stow_cluster *cluster, const char *name, node_id *out, stow_error *err)
{
    *out = node_find(cluster->engine, atom_text(&cluster->engine->atoms, name));
    TRY(handle_set_error(cluster, STOW_OK, "find a node", err));
    if (*out == NO_NODE)
        return error_set(err, STOW_ENOENT, "there is no node %s", name ? name : "with no name");
    return STOW_OK;
}
