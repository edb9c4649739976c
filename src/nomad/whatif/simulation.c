/* Opens a Nomad simulation, and formats and parses its names and amounts. */
#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/translate.h"

#include <inttypes.h>

static const char *node_name(struct simulation *sim, node_id node)
{
    return nomad_node_name(nomad_sim_of(sim)->nomad, node);
}

static const char *task_name(struct simulation *sim, task_id task)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    return nomad_alloc_name(nomad, nomad->alloc_of_task.at[task]);
}

static const char *label_key(struct simulation *sim, const char *typed)
{
    bool has_prefix =
        text_begins(typed, "meta.") || text_begins(typed, "attr.") || text_begins(typed, "node.");
    return atom_format(sim->atoms,
                       text_begins(typed, "${")                         ? "%s"
                       : has_prefix                                     ? "${%s}"
                       : text_is_one_of(typed, "datacenter class pool") ? "${node.%s}"
                                                                        : "${meta.%s}",
                       typed);
}

static const char *amount_text(struct simulation *sim, struct amount amount)
{
    const struct nomad *nomad = nomad_sim_of(sim)->nomad;
    return atom_format(sim->atoms, "%" PRId64 "%s", amount.value,
                       amount.resource == nomad->resources.cpu ? " MHz"
                       : amount.resource == nomad->resources.memory ||
                               amount.resource == nomad->resources.disk
                           ? " MB"
                           : "");
}

static bool parse_amount(struct simulation *sim, const char *name, const char *text,
                         struct amount *out)
{
    char *end;
    out->value = strtoll(text, &end, 10);
    return text_is_one_of(name, "cpu memory disk") && end != text && !*end && out->value >= 0 &&
           out->value <= MAX_NOMAD_AMOUNT &&
           cluster_resource(sim->cluster, name, &out->resource) == STOW_OK;
}

static void release(struct simulation *sim)
{
    nomad_plan_free(&nomad_sim_of(sim)->plan);
    census_discard(&sim->census);
    map_free(&sim->selection.names);
    vec_free(&nomad_sim_of(sim)->of_unknown_jobs);
    vec_free(&nomad_sim_of(sim)->unfinished);
    free(sim);
}

static const struct simulation_ops ops = {
    .release = release,
    .node_name = node_name,
    .task_name = task_name,
    .label_key = label_key,
    .amount_text = amount_text,
    .parse_amount = parse_amount,
    .run = &nomad_run_ops,
    .removal = &nomad_removal_ops,
    .workloads = &nomad_workload_ops,
    .new_nodes = &nomad_new_node_ops,
    .replicas = &nomad_replica_ops,
    .fixes = &nomad_fix_ops,
};

/* A node's class stands in for its instance type if no cloud's fingerprint gives one. */
static LIST(char) instance_type_keys(struct atoms *atoms)
{
    static const char *const keys[] = {"${attr.platform.aws.instance-type}",
                                       "${attr.platform.gce.machine-type}",
                                       "${attr.platform.azure.vm-size}", "${node.class}"};
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        list_add(atoms, atom_text(atoms, keys[i]));
    return list_end(atoms, begin);
}

struct simulation *nomad_sim_open(struct nomad *nomad)
{
    /* Nomad's limit iterator compares log2 of the number of nodes, and at least 2. */
    uint32_t compared = nomad->nodes.count > 4 ? bits_needed(nomad->nodes.count - 1) : 2;
    struct nomad_sim *ns = must_new(struct nomad_sim);
    *ns = (struct nomad_sim){{&ops, nomad->cluster, nomad->atoms, &nomad->undo_log, &nomad->notes,
                              atom_text(nomad->atoms, "${node.datacenter}"), NULL, compared,
                              nomad->proposals.count > 0,
                              list_of_one(nomad->atoms, atom_text(nomad->atoms, "${node.pool}")),
                              instance_type_keys(nomad->atoms)},
                             nomad,
                             {nomad}};
    return &ns->sim;
}
