/* Adds nodes for `size`, and allocations of a group for `headroom`. */
#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/alloc_metric.h"
#include "nomad/scheduler/build.h"
#include "nomad/scheduler/doubts.h"
#include "sched/engine/choose.h"

/* Returns why a node type is invalid, or NULL. A new node must copy its drivers and attributes from
 * an existing node. */
static const char *check_type(struct simulation *sim, const struct node_type *type)
{
    (void)sim;
    return type->taints ? "has taints, but Nomad has none"
           : type->like == NO_NODE
               ? "must name an existing node to copy its drivers and attributes from"
               : NULL;
}

static void set_target(struct atoms *atoms, struct nomad_node *node, const struct label *label)
{
    const char **field = text_is(label->key, "${node.datacenter}") ? &node->traits.datacenter
                         : text_is(label->key, "${node.class}")    ? &node->traits.node_class
                         : text_is(label->key, "${node.pool}")     ? &node->traits.pool
                                                                   : NULL;
    if (field)
        *field = label->value;
    if (text_begins(label->key, "${node."))
        return;
    size_t begin = list_begin(atoms);
    list_add(atoms, label);
    EACH (i, node->attributes)
        if (node->attributes[i]->key != label->key)
            list_add(atoms, node->attributes[i]);
    node->attributes = list_end(atoms, begin);
}

static node_id add_node(struct simulation *sim, const struct new_node *wanted)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    const struct nomad_node *model = nomad->nodes.at[wanted->type->like];
    struct nomad_node *node = undo_log_copy(sim->undo_log, model, sizeof *model);
    node->id = node->name = node->display_name = wanted->name;
    node->traits.state = NULL;
    EACH (i, model->attributes)
        if (strstr(model->attributes[i]->key, ".unique."))
            set_target(sim->atoms, node,
                       label_make(sim->atoms, model->attributes[i]->key, node->name));
    label_list stated = list_join(sim->atoms, wanted->type->labels, wanted->location);
    EACH (i, stated)
        set_target(sim->atoms, node, stated[i]);
    EACH_AMOUNT (i, wanted->type->resources) {
        struct amount amount = wanted->type->resources[i];
        *nomad_size_field(nomad, &node->hardware.capacity, amount.resource) = amount.value;
    }
    UNDO_SAVE(sim->undo_log, nomad->nodes.count);
    UNDO_SAVE(sim->undo_log, nomad->has_new_nodes);
    nomad->has_new_nodes = true;
    must_push(&nomad->nodes, node);
    must_succeed(nomad_put_node(nomad, node));
    return (node_id)nomad->nodes.count - 1;
}

static void list_workloads(struct simulation *sim, struct scalable_list *out)
{
    const struct nomad *nomad = nomad_sim_of(sim)->nomad;
    EACH_IN (i, &nomad->job_records) {
        const struct job_record *record = nomad->job_records.at[i];
        const struct nomad_job *job = record->job;
        for (size_t g = 0; job && !job_is_system(job) && !job->is_stopped && !job->is_dead &&
                           g < job->group_count;
             g++) {
            const struct nomad_group *group = &job->groups[g];
            struct scalable_workload row = {group->key, "group", 0, group->max_count, group};
            EACH_IN (a, &record->allocs)
                row.replicas += alloc_is_live(record->allocs.at[a]) &&
                                record->allocs.at[a]->group_name == group->name;
            must_push(out, row);
        }
    }
}

struct nomad_alloc *nomad_sim_add(struct nomad *nomad, struct nomad_group *group, int64_t index)
{
    struct nomad_alloc made = {
        nomad_job_record(nomad, group->job->key), NULL, group->name, group, index, .node = NO_NODE};
    struct nomad_alloc *alloc = undo_log_copy(&nomad->undo_log, &made, sizeof made);
    translate_planned(nomad, alloc);
    return alloc;
}

static task_id add_replica(struct simulation *sim, const struct scalable_workload *scalable,
                           int64_t serial, struct refusal *why_not)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    struct nomad_group *group = (struct nomad_group *)scalable->frontend_data;
    struct nomad_alloc *alloc = nomad_sim_add(nomad, group, scalable->replicas + serial);
    must_succeed(choose_node(nomad->cluster, alloc->task, &alloc->node));
    if (!serial)
        (alloc->node == NO_NODE ? doubts_note_failure : doubts_note_success)(nomad, group);
    if (alloc->node != NO_NODE) {
        must_succeed(task_assign(nomad->cluster, alloc->task, alloc->node));
        return alloc->task;
    }
    struct metric_builder builder = {nomad, group};
    metric_builder_add_all(&builder, alloc);
    *why_not = metric_builder_finish(&builder, 1)->refusal;
    return NO_TASK;
}

const struct new_node_ops nomad_new_node_ops = {
    .check_type = check_type,
    .add_node = add_node,
};

const struct replica_ops nomad_replica_ops = {
    .list_workloads = list_workloads,
    .add_replica = add_replica,
};
