/* Turns nodes into labels and capacities, and running allocations into bound tasks, and notes what
 * the input leaves out. */
#include "nomad/scheduler/build.h"

#include "nomad/scheduler/check_job.h"
#include "nomad/scheduler/doubts.h"
#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"

#define DRIVER_PREFIX "${attr.driver."

/* Returns the node's healthy drivers. A driver that is missing from its Drivers counts if an
 * attribute enables it. */
static LIST(char) all_drivers(struct atoms *atoms, const struct nomad_node *node)
{
    size_t begin = list_begin(atoms);
    list_add_all(atoms, node->traits.drivers);
    EACH (i, node->attributes) {
        const struct label *attribute = node->attributes[i];
        const char *name = text_begins(attribute->key, DRIVER_PREFIX)
                               ? attribute->key + strlen(DRIVER_PREFIX)
                               : NULL;
        if (!name || strchr(name, '.') || !text_is_one_of(attribute->value, "1 t T true True TRUE"))
            continue;
        name = atom_format(atoms, "%.*s", (int)strlen(name) - 1, name);
        if (!list_has(node->known_drivers, name))
            list_add(atoms, name);
    }
    return list_end_sorted(atoms, begin, text_order);
}

static label_list labels_of(struct nomad *nomad, struct nomad_node *node)
{
    struct atoms *atoms = nomad->atoms;
    const char *const fields[][2] = {{"${node.datacenter}", node->traits.datacenter},
                                     {"${node.class}", node->traits.node_class},
                                     {"${node.pool}", node->traits.pool},
                                     {"${node.unique.name}", node->name},
                                     {"${node.unique.id}", node->id}};
    node->traits.drivers = all_drivers(atoms, node);
    node->traits.lacks_attributes = node->attributes_index < 0;
    node->traits.lacks_hardware = node->hardware_index < 0;
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        list_add(atoms, label_make(atoms, atom_text(atoms, fields[i][0]), fields[i][1]));
    list_add_all(atoms, node->attributes);
    struct host host = {ATOM_OF(atoms, struct node_traits, &node->traits),
                        ATOM_OF(atoms, struct hardware, &node->hardware), node->addresses,
                        list_end(atoms, begin)};
    list_add(atoms, label_make(atoms, nomad->keys.host, ATOM_OF(atoms, struct host, &host)));
    list_add(atoms, label_make(atoms, nomad->keys.traits, host.traits));
    list_add_all(atoms, host.targets);
    return list_end(atoms, begin);
}

static stow_status capacity_of(struct nomad *nomad, const struct nomad_node *node,
                               const struct amount **out)
{
    const struct hardware *hardware = &node->hardware;
    struct amount amounts[MAX_RESOURCES];
    size_t count = 0;
    amounts[count++] = (struct amount){nomad->resources.cpu, hardware->capacity.cpu};
    amounts[count++] = (struct amount){nomad->resources.memory, hardware->capacity.memory};
    amounts[count++] = (struct amount){nomad->resources.disk, hardware->capacity.disk};
    amounts[count++] = (struct amount){nomad->resources.slots,
                                       node->max_allocs ? node->max_allocs : NO_ALLOC_LIMIT};
    amounts[count++] =
        (struct amount){nomad->resources.cores, (int64_t)list_count(hardware->cores)};
    EACH (i, hardware->devices) {
        int64_t resource;
        TRY(cluster_resource(nomad->cluster, hardware->devices[i]->name, &resource));
        size_t at = 0;
        while (at < count && amounts[at].resource != resource)
            at++;
        if (at == count)
            amounts[count++] = (struct amount){resource};
        amounts[at].value += (int64_t)list_count(hardware->devices[i]->healthy);
    }
    *out = amounts_make(nomad->atoms, amounts, count);
    return STOW_OK;
}

static int by_name(const void *left, const void *right)
{
    const struct nomad_node *a = *(struct nomad_node *const *)left,
                            *b = *(struct nomad_node *const *)right;
    return a->name != b->name ? strcmp(a->name, b->name) : strcmp(a->id, b->id);
}

stow_status nomad_put_node(struct nomad *nomad, struct nomad_node *node)
{
    struct node_def def = {node->id, labels_of(nomad, node),
                           .device_pools = devices_as_pools(nomad->atoms, &node->hardware),
                           .has_unique_keys = true};
    TRY(capacity_of(nomad, node, &def.capacity));
    must_succeed(node_put(nomad->cluster, ATOM_OF(nomad->atoms, struct node_def, &def), NULL));
    return STOW_OK;
}

static stow_status add_nodes(struct nomad *nomad, stow_error *err)
{
    vec_sort(&nomad->nodes, by_name);
    EACH_IN (i, &nomad->nodes) {
        struct nomad_node *node = nomad->nodes.at[i];
        bool has_duplicate_name =
            (i && nomad->nodes.at[i - 1]->name == node->name) ||
            (i + 1 < nomad->nodes.count && nomad->nodes.at[i + 1]->name == node->name);
        node->display_name = has_duplicate_name
                                 ? atom_format(nomad->atoms, "%s/%.8s", node->name, node->id)
                                 : node->name;
        if (nomad_put_node(nomad, node) != STOW_OK)
            return error_set(err, STOW_ERANGE, "the node %s: there are too many models of device",
                             node->name);
        must_slot(&nomad->pools, node->traits.pool);
        nomad->has_alloc_limits |= node->max_allocs > 0;
        nomad->has_nodes_without_attributes |= node->traits.lacks_attributes != 0;
    }
    nomad_index_nodes(nomad);
    return STOW_OK;
}

void nomad_index_nodes(struct nomad *nomad)
{
    must_have_memory(topology_get(nomad->cluster, nomad->keys.traits) &&
                     topology_get(nomad->cluster, nomad->keys.host));
}

static int by_job_and_index(const void *left, const void *right)
{
    const struct nomad_alloc *a = *(struct nomad_alloc *const *)left,
                             *b = *(struct nomad_alloc *const *)right;
    return a->job_record != b->job_record   ? strcmp(a->job_record->key, b->job_record->key)
           : a->group_name != b->group_name ? strcmp(a->group_name, b->group_name)
           : a->index != b->index           ? ORDER(a->index, b->index)
                                            : strcmp(a->id, b->id);
}

static stow_status add_allocs(struct nomad *nomad, stow_error *err)
{
    vec_sort(&nomad->allocs, by_job_and_index);
    EACH_IN (i, &nomad->allocs) {
        struct nomad_alloc *alloc = nomad->allocs.at[i];
        const struct nomad_job *job = alloc->job_record->job;
        must_push(&alloc->job_record->allocs, alloc);
        if (!alloc->group && job && job->version == alloc->job_version)
            alloc->group = job_group(job, alloc->group_name);
        alloc->node = node_find(nomad->cluster, alloc->node_id);
        alloc->job_record->has_disconnected |= alloc->is_disconnected;
        alloc->job_record->has_failed |= alloc->status == CLIENT_FAILED;
        nomad->now = alloc->modified_at > nomad->now ? alloc->modified_at : nomad->now;
        if (job && alloc->has_preempted)
            nomad->has_preempted[job->type] = true;
        nomad->allocs_without_node +=
            !nomad->shows_all_nodes && alloc->status == CLIENT_ACTIVE && alloc->node == NO_NODE;
        if (alloc->status != CLIENT_ACTIVE || alloc->node == NO_NODE)
            continue;
        nomad->allocs_without_size += !alloc->has_size;
        nomad->allocs_without_priority += !job;
        translate_running(nomad, alloc);
        if (task_bind(nomad->cluster, alloc->task, alloc->node, alloc->grants) != STOW_OK)
            return error_set(err, STOW_ERANGE, "the allocations on %s are too large to add up",
                             nomad_node_name(nomad, alloc->node));
    }
    return STOW_OK;
}

/* Returns the unfinished deployment of the job's current version, or NULL. If the input lacks
 * deployments, an unhealthy allocation of that version is the only sign of one. */
static const struct deployment *current_deployment(const struct nomad *nomad,
                                                   const struct job_record *record)
{
    const struct deployment *newest = record->deployment;
    const struct nomad_job *job = record->job;
    if (newest && job)
        return newest->status != DEPLOYMENT_ENDED && newest->job_modify_index == job->modify_index
                   ? newest
                   : NULL;
    for (size_t i = 0; job && !nomad->shows_all_deployments && i < record->allocs.count; i++) {
        const struct nomad_alloc *alloc = record->allocs.at[i];
        if (alloc->is_unhealthy &&
            (alloc->group ? alloc->group->job->modify_index == job->modify_index
                          : !job->group_count))
            return &unknown_deployment;
    }
    return NULL;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct job_record *const *)a)->key, (*(struct job_record *const *)b)->key);
}

static void assume(struct nomad *nomad, bool applies, const char *text)
{
    if (applies)
        notes_assume(&nomad->notes, atom_text(nomad->atoms, text));
}

stow_status nomad_build(struct nomad *nomad, stow_error *err)
{
    vec_sort(&nomad->job_records, by_key);
    EACH_IN (i, &nomad->job_records)
        nomad->job_records.at[i]->sort_index = i;
    TRY(add_nodes(nomad, err));
    nomad->profile = nomad_profile(nomad);
    TRY(add_allocs(nomad, err));
    EACH_IN (i, &nomad->job_records) {
        struct job_record *record = nomad->job_records.at[i];
        record->stored = record->job;
        record->deployment = current_deployment(nomad, record);
    }
    TRY(check_proposals(nomad, err));
    doubts_note_allocs(nomad);
    size_t empty = 0;
    EACH_IN (node, &nomad->nodes)
        empty += !nomad->nodes.at[node]->traits.state && !nomad->cluster->nodes[node].task_count;
    assume(nomad, empty && nomad->allocs.count && !nomad->shows_all_allocs,
           atom_format(nomad->atoms,
                       "%zu ready node%s with no allocation in the input %s really empty", empty,
                       plural(empty), empty == 1 ? "is" : "are"));
    assume(nomad, !nomad->config.is_given,
           "Nomad's defaults apply (binpack, and preemption only for system jobs); to check, add "
           "the output of: nomad "
           "operator scheduler get-config -json");
    assume(nomad, nomad->has_nodes_without_attributes,
           "no node from a list has node_max_allocs, which lists leave out");
    return STOW_OK;
}
