/* Opens and frees the simulation of a Kubernetes cluster, and gathers its tables of operations. */
#include "kube/whatif/simulation.h"

#include "kube/whatif/pool_labels.h"
#include "whatif/groups/scaling_group.h"

static const char *node_name(struct simulation *sim, node_id node)
{
    return kube_node_name(kube_sim_of(sim)->kube, node);
}

static const char *task_name(struct simulation *sim, task_id task)
{
    return task_at(sim->cluster, task)->name;
}

static const char *label_key(struct simulation *sim, const char *typed)
{
    return atom_text(sim->atoms, typed);
}

static const char *amount_text(struct simulation *sim, struct amount amount)
{
    const char *name = sim->cluster->resources.at[amount.resource]->name;
    return atom_text(sim->atoms, quantity_format(name, amount_in_millis(name, amount.value)).text);
}

static bool parse_amount(struct simulation *sim, const char *name, const char *text,
                         struct amount *out)
{
    struct amount_list list = {0};
    millis value;
    bool is_valid = (resource_is_tracked(name) || text_is(name, "pods")) &&
                    quantity_parse(text, &value) == STOW_OK &&
                    translate_amount(kube_sim_of(sim)->kube, name, value, &list) == STOW_OK;
    *out = is_valid ? list.at[0] : (struct amount){0};
    vec_free(&list);
    return is_valid;
}

static void release(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    kube_run_free(&ks->run);
    pdb_set_free(&ks->pdbs);
    attempt_free(&ks->attempt);
    new_devices_free(&ks->new_devices);
    pdb_set_free(&ks->counted_pdbs);
    census_discard(&sim->census);
    map_free(&sim->selection.names);
    map_free(&ks->owners);
    vec_free(&ks->retried);
    vec_free(&ks->awaiting_finalizers);
    vec_free(&ks->stuck);
    vec_free(&ks->replacements);
    vec_free(&ks->plain_pods);
    vec_free(&ks->daemons);
    map_free(&ks->pinned_pods);
    scaling_groups_free(sim->groups);
    vec_free(&sim->added);
    vec_free(&ks->targets);
    vec_free(&ks->companions);
    free(ks);
}

static const struct simulation_ops ops = {
    .release = release,
    .node_name = node_name,
    .task_name = task_name,
    .label_key = label_key,
    .amount_text = amount_text,
    .parse_amount = parse_amount,
    .run = &kube_run_ops,
    .removal = &kube_removal_ops,
    .workloads = &kube_workload_ops,
    .new_nodes = &kube_new_node_ops,
    .replicas = &kube_replica_ops,
    .fixes = &kube_fix_ops,
    .start = &kube_start_ops,
    .fleet = &kube_fleet_ops,
};

struct simulation *kube_sim_open(struct kube *kube, stow_error *err)
{
    enum {
        MIN_FEASIBLE_NODES_TO_FIND = 100 /* as in kube-scheduler */
    };
    struct kube_sim *ks = must_new(struct kube_sim);
    ks->sim = (struct simulation){&ops,
                                  kube->cluster,
                                  kube->atoms,
                                  &kube->undo_log,
                                  &kube->notes,
                                  kube->names.zone,
                                  atom_text(kube->atoms, "node-role.kubernetes.io/control-plane"),
                                  MIN_FEASIBLE_NODES_TO_FIND,
                                  kube->proposal.is_given,
                                  kube_pool_keys(kube->atoms),
                                  kube_instance_type_keys(kube->atoms),
                                  atom_text(kube->atoms, "kubernetes.io/arch"),
                                  .err = err};
    ks->kube = kube;
    ks->attempt.tree = &kube->queue_tree;
    kube_sim_check(ks, kube_run_prepare(&ks->run, kube, err));
    ks->run.state.sim = &ks->sim;
    ks->run.state.selection = &ks->sim.selection;
    return &ks->sim;
}
