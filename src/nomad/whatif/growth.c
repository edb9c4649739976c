/* More nodes, and more allocations. */
#include "nomad/whatif/scene.h"

#include "nomad/scheduler/doubts.h"
#include "nomad/scheduler/explain.h"
#include "nomad/scheduler/world.h"
#include "sched/engine/choose.h"

/* Its drivers and attributes have to come from somewhere. */
const char *nomad_check_type(struct scene *scene, const struct node_type *type)
{
    (void)scene;
    return type->taints            ? "has taints, which Nomad does not"
           : type->like == NO_NODE ? "needs a node to be like, for its drivers and attributes"
                                   : NULL;
}

static void set_target(struct atoms *atoms, struct nomad_node *node, const struct label *label)
{
    const char **field = text_is(label->key, "${node.datacenter}") ? &node->kind.datacenter
                         : text_is(label->key, "${node.class}")    ? &node->kind.node_class
                         : text_is(label->key, "${node.pool}")     ? &node->kind.pool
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

node_id nomad_add_node(struct scene *scene, const struct new_node *wanted)
{
    struct nomad *nomad = nomad_scene_of(scene)->nomad;
    const struct nomad_node *model = nomad->nodes.at[wanted->type->like];
    struct nomad_node *node = trail_copy(scene->trail, model, sizeof *model);
    node->id = node->name = node->shown = wanted->name;
    node->kind.state = NULL;
    EACH (i, model->attributes)
        if (strstr(model->attributes[i]->key, ".unique."))
            set_target(scene->atoms, node,
                       label_make(scene->atoms, model->attributes[i]->key, node->name));
    label_list stated = list_join(scene->atoms, wanted->type->labels, wanted->place);
    EACH (i, stated)
        set_target(scene->atoms, node, stated[i]);
    EACH_VALUE (i, wanted->type->resources) {
        struct amount amount = wanted->type->resources[i];
        *nomad_part_of(nomad, &node->hardware.capacity, amount.resource) = amount.value;
    }
    TRAIL(scene->trail, nomad->nodes.count);
    TRAIL(scene->trail, nomad->has_new_nodes);
    nomad->has_new_nodes = true;
    must_push(&nomad->nodes, node);
    must_succeed(nomad_put_node(nomad, node));
    return (node_id)nomad->nodes.count - 1;
}

void nomad_list_scalables(struct scene *scene, struct scalable_list *out)
{
    const struct nomad *nomad = nomad_scene_of(scene)->nomad;
    EACH_IN (i, &nomad->rosters) {
        const struct roster *roster = nomad->rosters.at[i];
        const struct nomad_job *job = roster->job;
        for (size_t g = 0; job && !job_is_per_node(job) && !job->is_stopped && !job->is_dead &&
                           g < job->group_count;
             g++) {
            const struct nomad_group *group = &job->groups[g];
            struct scalable row = {group->key, "group", 0, group->max_count, group};
            EACH_IN (a, &roster->allocs)
                row.replicas += alloc_is_live(roster->allocs.at[a]) &&
                                roster->allocs.at[a]->group_name == group->name;
            must_push(out, row);
        }
    }
}

struct nomad_alloc *nomad_scene_add(struct nomad *nomad, struct nomad_group *group, int64_t index)
{
    struct nomad_alloc made = {
        nomad_roster(nomad, group->job->key), NULL, group->name, group, index, .node = NO_NODE};
    struct nomad_alloc *alloc = trail_copy(&nomad->trail, &made, sizeof made);
    translate_planned(nomad, alloc);
    return alloc;
}

task_id nomad_add_replica(struct scene *scene, const struct scalable *scalable, int64_t serial,
                          struct refusal *why_not)
{
    struct nomad *nomad = nomad_scene_of(scene)->nomad;
    struct nomad_group *group = (struct nomad_group *)scalable->own;
    struct nomad_alloc *alloc = nomad_scene_add(nomad, group, scalable->replicas + serial);
    must_succeed(choose_node(nomad->cluster, alloc->task, &alloc->node));
    if (!serial)
        (alloc->node == NO_NODE ? doubts_note_failure : doubts_note_success)(nomad, group);
    if (alloc->node != NO_NODE) {
        must_succeed(choose_accept(nomad->cluster, alloc->task, alloc->node));
        return alloc->task;
    }
    struct census census = {nomad, group};
    census_add_all(&census, alloc);
    *why_not = census_finish(&census, 1)->refusal;
    return NO_TASK;
}
