/* Creates and frees a Nomad cluster, and names its allocations. */
#include "nomad/objects/nomad.h"

#include <inttypes.h>

static int64_t add_resource(struct nomad *nomad, const char *name)
{
    int64_t number;
    must_succeed(cluster_resource(nomad->cluster, atom_text(nomad->atoms, name), &number));
    return number;
}

struct nomad *nomad_create(const struct kernels *kernels)
{
    struct nomad *nomad = must(calloc(1, sizeof *nomad));
    nomad->cluster = must(cluster_create(kernels));
    struct atoms *atoms = nomad->atoms = &nomad->cluster->atoms;
    atoms->on_failure = out_of_memory;
    nomad->config.preempts[JOB_SYSTEM] = true;
    nomad->resources.cpu = add_resource(nomad, "cpu");
    nomad->resources.memory = add_resource(nomad, "memory");
    nomad->resources.disk = add_resource(nomad, "disk");
    nomad->resources.slots = add_resource(nomad, "allocs");
    nomad->resources.cores = add_resource(nomad, "cores");
    nomad->resources.ports = add_resource(nomad, "ports");
    nomad->keys.host = atom_private(atoms, "host");
    nomad->keys.traits = atom_private(atoms, "traits");
    nomad->keys.job = atom_private(atoms, "job");
    nomad->keys.group = atom_private(atoms, "group");
    nomad->keys.desired_job = atom_private(atoms, "desired job");
    nomad->keys.desired_group = atom_private(atoms, "desired group");
    return nomad;
}

void nomad_free(struct nomad *nomad)
{
    if (!nomad)
        return;
    EACH_IN (i, &nomad->job_records) {
        vec_free(&nomad->job_records.at[i]->allocs);
        vec_free(&nomad->job_records.at[i]->to_place);
    }
    vec_free(&nomad->nodes);
    vec_free(&nomad->allocs);
    vec_free(&nomad->job_records);
    vec_free(&nomad->proposals);
    vec_free(&nomad->alloc_of_task);
    map_free(&nomad->node_by_id);
    map_free(&nomad->alloc_by_id);
    map_free(&nomad->job_record_by_key);
    map_free(&nomad->proposed);
    map_free(&nomad->job_versions);
    map_free(&nomad->pools);
    map_free(&nomad->namespaces);
    notes_free(&nomad->notes);
    undo_log_free(&nomad->undo_log);
    arena_free(&nomad->arena);
    cluster_free(nomad->cluster);
    free(nomad);
}

struct job_record *nomad_job_record(struct nomad *nomad, const char *key)
{
    struct map_slot *slot = must_slot(&nomad->job_record_by_key, key);
    if (!slot->pointer) {
        struct job_record *record = slot->pointer = NOMAD_NEW(nomad, struct job_record);
        record->key = key;
        must_push(&nomad->job_records, record);
    }
    return slot->pointer;
}

const char *nomad_alloc_name(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = alloc->group ? alloc->group->job : alloc->job_record->job;
    const char *node = job && job_is_system(job) ? nomad_node_name(nomad, alloc->node) : NULL;
    return atom_format(nomad->atoms, "%s.%s[%" PRId64 "]%s%s", alloc->job_record->key,
                       alloc->group_name, alloc->index, node ? "@" : "", node ? node : "");
}

void assigned_item_grant(struct atoms *atoms, struct assigned_item item,
                         const struct amount *charges, size_t charge_count)
{
    const struct assigned_item *kept = ATOM_OF(atoms, struct assigned_item, &item);
    struct grant grant = {
        .item = kept, .charges = charge_count ? amounts_make(atoms, charges, charge_count) : NULL};
    if (item.type == ITEM_DEVICE)
        grant.devices = ATOM(atoms, struct device_allocation,
                             list_of_one(atoms, ATOM(atoms, struct allocated_device, kept)),
                             .is_tied_to_node = true);
    list_add(atoms, ATOM_OF(atoms, struct grant, &grant));
}
