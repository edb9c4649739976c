/* The changes to a job that might let an allocation in: listing, making and wording them. */
#include "nomad/whatif/scene.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"
#include "nomad/scheduler/world.h"
#include "sched/engine/choose.h"

#include <inttypes.h>

/* The index of a REMEDY_SELECTOR. That of a REMEDY_REQUEST is the resource. */
enum {
    OF_JOB,
    OF_GROUP,
    OF_DATACENTERS,
};

enum {
    LEAST_MEMORY = 10,
    HIGHEST_PRIORITY = 100,
    PRIORITY_STEP = 10,
};

LIST(char) nomad_subjects(struct scene *scene)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    size_t begin = list_begin(scene->atoms);
    EACH_IN (i, &ns->plan.made)
        if (ns->plan.made.at[i]->group == ns->focus.group &&
            ns->plan.made.at[i]->fate != FATE_DROPPED)
            list_add(scene->atoms, nomad_alloc_name(ns->nomad, ns->plan.made.at[i]));
    return list_end(scene->atoms, begin);
}

/* The server would only add it again. */
static bool may_be_implied(const struct criterion *c)
{
    static const char *const starts[] = {"${attr.consul.", "${attr.vault.", "${attr.plugins.",
                                         "${attr.nomad.", "${attr.os.signals}"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_begins(c->left, starts[i]))
            return true;
    return false;
}

static void list_constraints(LIST(struct criterion) constraints, int64_t holder,
                             struct remedy_list *out)
{
    EACH (i, constraints) {
        bool is_distinct = text_begins(constraints[i]->operator_name, "distinct_");
        if (!may_be_implied(constraints[i]))
            must_push(out, (struct remedy){is_distinct ? REMEDY_SPREAD : REMEDY_SELECTOR,
                                           constraints[i], holder});
    }
}

static int64_t size_of(const struct nomad *nomad, const struct task_size *task, int64_t resource)
{
    return resource == nomad->resources.cpu ? task->cpu : task->memory;
}

/* Of the largest task. Where some tasks do not run together, what it saves would not be plain. */
static void list_request(const struct nomad *nomad, struct nomad_group *group, int64_t resource,
                         struct remedy_list *out)
{
    const struct task_size *largest = NULL;
    int64_t sum = 0, least = resource == nomad->resources.memory ? LEAST_MEMORY : 1;
    EACH (i, group->tasks) {
        sum += size_of(nomad, group->tasks[i], resource);
        if (!largest ||
            size_of(nomad, group->tasks[i], resource) > size_of(nomad, largest, resource))
            largest = group->tasks[i];
    }
    if (largest && sum <= *nomad_part_of(nomad, &group->size, resource) &&
        size_of(nomad, largest, resource) > least)
        must_push(out, (struct remedy){REMEDY_REQUEST, largest, resource, least,
                                       size_of(nomad, largest, resource), 1});
}

void nomad_list_remedies(struct scene *scene, struct remedy_list *out)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    const struct nomad *nomad = ns->nomad;
    struct nomad_group *group = ns->focus.group;
    const struct nomad_job *job = group->job;
    /* Any change at all would seem to help, and the refusal says so already. */
    if (ns->focus.obstacle && ns->focus.obstacle->is_final)
        return;
    list_constraints(job->constraints, OF_JOB, out);
    list_constraints(group->constraints, OF_GROUP, out);
    if (!list_has(job->datacenters, atom_text(scene->atoms, "*")))
        must_push(out, (struct remedy){REMEDY_SELECTOR, NULL, OF_DATACENTERS});
    list_request(nomad, group, nomad->resources.cpu, out);
    list_request(nomad, group, nomad->resources.memory, out);
    if (group->size.disk > LEAST_MEMORY)
        must_push(out, (struct remedy){REMEDY_REQUEST, NULL, nomad->resources.disk, LEAST_MEMORY,
                                       group->size.disk, 1});
    for (int64_t level = job->priority + 1;
         nomad->config.preempts[job->type] && level <= HIGHEST_PRIORITY; level++) {
        bool is_threshold = false;
        EACH_IN (i, &nomad->rosters)
            is_threshold |= nomad->rosters.at[i]->job &&
                            nomad->rosters.at[i]->job->priority + PRIORITY_STEP == level;
        if (is_threshold)
            must_push(out, (struct remedy){REMEDY_PRIORITY, .value = level});
    }
}

static const void *without(struct atoms *atoms, LIST(struct criterion) list, const void *item)
{
    size_t begin = list_begin(atoms);
    EACH (i, list)
        if (list[i] != item)
            list_add(atoms, list[i]);
    return list_end(atoms, begin);
}

bool nomad_apply(struct scene *scene, const struct remedy *remedy)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    struct nomad_group *group = ns->focus.group;
    struct nomad_job *job = (struct nomad_job *)group->job;
    TRAIL(scene->trail, *job);
    for (size_t i = 0; i < job->group_count; i++) {
        TRAIL(scene->trail, job->groups[i]);
        job->groups[i].spec = NULL;
    }
    if (remedy->kind == REMEDY_REQUEST) {
        int64_t *size = nomad_part_of(ns->nomad, &group->size, remedy->index);
        *size += remedy->value -
                 (remedy->subject ? size_of(ns->nomad, remedy->subject, remedy->index) : *size);
        group->digest++; /* running allocations cannot be updated in place */
    } else if (remedy->kind == REMEDY_PRIORITY) {
        job->priority = remedy->value;
    } else if (remedy->index == OF_DATACENTERS) {
        job->datacenters = list_of_one(scene->atoms, atom_text(scene->atoms, "*"));
    } else if (remedy->index == OF_JOB) {
        job->constraints = without(scene->atoms, job->constraints, remedy->subject);
    } else {
        group->constraints = without(scene->atoms, group->constraints, remedy->subject);
    }
    return true;
}

struct wording nomad_word(struct scene *scene, const struct remedy *remedy)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    struct atoms *atoms = scene->atoms;
    const struct nomad_group *group = ns->focus.group;
    const struct task_size *task = remedy->subject;
    const struct criterion *c = remedy->subject;
    struct wording out = {.object = group->job->key};
    if (remedy->kind == REMEDY_REQUEST) {
        out.subject = scene->cluster->resources.at[remedy->index]->name;
        out.object = task ? atom_format(atoms, "%s.%s", group->key, task->name) : group->key;
        out.summary =
            task ? atom_format(atoms,
                               "Set %s = %" PRId64 ", not %" PRId64
                               ", in the resources of the task %s",
                               out.subject, remedy->value, size_of(ns->nomad, task, remedy->index),
                               task->name)
                 : atom_format(atoms,
                               "Set size = %" PRId64 ", not %" PRId64 ", in its ephemeral_disk",
                               remedy->value, group->size.disk);
    } else if (remedy->kind == REMEDY_PRIORITY) {
        out.summary = atom_format(atoms, "Set the job's priority = %" PRId64, remedy->value);
    } else if (remedy->index == OF_DATACENTERS) {
        out.subject = "datacenters";
        out.summary = "Set the job's datacenters = [\"*\"]";
    } else {
        out.object = remedy->index == OF_JOB ? group->job->key : group->key;
        out.subject = atom_format(atoms, "%s%s%s%s%s", c->left, *c->left ? " " : "",
                                  c->operator_name, *c->right ? " " : "", c->right);
        out.summary = atom_format(atoms, "Drop the constraint %s", out.subject);
    }
    return out;
}

task_id nomad_probe(struct scene *scene)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    const struct roster *roster = ns->focus.roster;
    struct nomad_group *group = ns->focus.group;
    for (size_t i = 0; !group->policies.canaries && i < roster->allocs.count; i++) {
        struct nomad_alloc *old = roster->allocs.at[i];
        if (old->group_name != group->name || old->task == NO_TASK || old->group == group ||
            (old->group && old->group->digest == group->digest) ||
            !map_find(&ns->nomad->proposed, MAP_KEY(roster->key)))
            continue;
        TRAIL(scene->trail, old->task);
        translate_remove(ns->nomad, old);
        break;
    }
    return nomad_scene_add(ns->nomad, group, ns->focus.index)->task;
}

bool nomad_is_cordoned(struct scene *scene, node_id node)
{
    return text_is(nomad_scene_of(scene)->nomad->nodes.at[node]->kind.state, "ineligible");
}

const char *nomad_uncordon(struct scene *scene, node_id id)
{
    struct nomad *nomad = nomad_scene_of(scene)->nomad;
    struct nomad_node *node = nomad->nodes.at[id];
    TRAIL(scene->trail, node->kind.state);
    node->kind.state = NULL;
    must_succeed(nomad_put_node(nomad, node));
    struct text command = {0};
    text_add(&command, "nomad node eligibility -enable ");
    text_add_word(&command, node->id);
    return text_finish(&command, scene->atoms);
}

bool nomad_can_move(struct scene *scene, task_id task)
{
    const struct nomad_alloc *alloc = nomad_scene_of(scene)->nomad->alloc_of_task.at[task];
    struct tenant tenant = nomad_tenant(scene, task, DRAINED);
    return tenant.tenure == TENURE_REPLACED && !tenant.concerns && alloc->group &&
           !alloc->group->doubt && !alloc->group->has_csi_volume && !alloc->is_migrating;
}

/* The task of one that runs has only its size. */
task_id nomad_lift(struct scene *scene, task_id task)
{
    struct nomad *nomad = nomad_scene_of(scene)->nomad;
    struct nomad_alloc *alloc = nomad->alloc_of_task.at[task];
    TRAIL(scene->trail, *alloc);
    translate_remove(nomad, alloc);
    translate_planned(nomad, alloc);
    return alloc->task;
}

void nomad_land(struct scene *scene, task_id task, node_id node)
{
    nomad_scene_of(scene)->nomad->alloc_of_task.at[task]->node = node;
    must_succeed(choose_accept(scene->cluster, task, node));
}
