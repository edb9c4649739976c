/* Lists, applies and describes the changes to a job that might let one of its allocations fit. */
#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/build.h"
#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"
#include "sched/engine/choose.h"

#include <inttypes.h>

/* The values of `index` in a change that removes a constraint. In a FIX_REQUEST, `index` is the
 * resource. */
enum {
    OF_JOB,
    OF_GROUP,
    OF_DATACENTERS,
};

enum {
    MIN_SIZE_MB = 10,
    HIGHEST_PRIORITY = 100,
    PRIORITY_GAP = 10,
};

static LIST(char) list_targets(struct simulation *sim)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, &ns->plan.added)
        if (ns->plan.added.at[i]->group == ns->focus.group &&
            ns->plan.added.at[i]->plan_status != ALLOC_DROPPED)
            list_add(sim->atoms, nomad_alloc_name(ns->nomad, ns->plan.added.at[i]));
    return list_end(sim->atoms, begin);
}

/* Returns whether the server may have added this constraint, and would add it again if it were
 * removed. */
static bool may_be_implicit(const struct nomad_constraint *c)
{
    static const char *const starts[] = {"${attr.consul.", "${attr.vault.", "${attr.plugins.",
                                         "${attr.nomad.", "${attr.os.signals}"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_begins(c->left, starts[i]))
            return true;
    return false;
}

static void list_constraints(LIST(struct nomad_constraint) constraints, int64_t holder,
                             struct fix_change_list *out)
{
    EACH (i, constraints) {
        bool is_distinct = text_begins(constraints[i]->operator_name, "distinct_");
        if (!may_be_implicit(constraints[i]))
            must_push(out, (struct fix_change){is_distinct ? FIX_SPREAD : FIX_SELECTOR,
                                               constraints[i], holder});
    }
}

static int64_t size_of(const struct nomad *nomad, const struct task_size *task, int64_t resource)
{
    return resource == nomad->resources.cpu ? task->cpu : task->memory;
}

/* Lists a change that lowers the largest task's request. There is none if some tasks do not run at
 * the same time, since the saving would be unclear. */
static void list_request(const struct nomad *nomad, struct nomad_group *group, int64_t resource,
                         struct fix_change_list *out)
{
    const struct task_size *largest = NULL;
    int64_t sum = 0, least = resource == nomad->resources.memory ? MIN_SIZE_MB : 1;
    EACH (i, group->tasks) {
        sum += size_of(nomad, group->tasks[i], resource);
        if (!largest ||
            size_of(nomad, group->tasks[i], resource) > size_of(nomad, largest, resource))
            largest = group->tasks[i];
    }
    if (largest && sum <= *nomad_size_field(nomad, &group->size, resource) &&
        size_of(nomad, largest, resource) > least)
        must_push(out, (struct fix_change){FIX_REQUEST, largest, resource, least,
                                           size_of(nomad, largest, resource), 1});
}

static void list_changes(struct simulation *sim, struct fix_change_list *out)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    const struct nomad *nomad = ns->nomad;
    struct nomad_group *group = ns->focus.group;
    const struct nomad_job *job = group->job;
    /* Any change to the job would lift the obstacle, and the refusal already says so. */
    if (ns->focus.obstacle && ns->focus.obstacle->is_final)
        return;
    list_constraints(job->constraints, OF_JOB, out);
    list_constraints(group->constraints, OF_GROUP, out);
    if (!list_has(job->datacenters, atom_text(sim->atoms, "*")))
        must_push(out, (struct fix_change){FIX_SELECTOR, NULL, OF_DATACENTERS});
    list_request(nomad, group, nomad->resources.cpu, out);
    list_request(nomad, group, nomad->resources.memory, out);
    if (group->size.disk > MIN_SIZE_MB)
        must_push(out, (struct fix_change){FIX_REQUEST, NULL, nomad->resources.disk, MIN_SIZE_MB,
                                           group->size.disk, 1});
    for (int64_t level = job->priority + 1;
         nomad->config.preempts[job->type] && level <= HIGHEST_PRIORITY; level++) {
        bool is_threshold = false;
        EACH_IN (i, &nomad->job_records)
            is_threshold |= nomad->job_records.at[i]->job &&
                            nomad->job_records.at[i]->job->priority + PRIORITY_GAP == level;
        if (is_threshold)
            must_push(out, (struct fix_change){FIX_PRIORITY, .value = level});
    }
}

static const void *without(struct atoms *atoms, LIST(struct nomad_constraint) list,
                           const void *item)
{
    size_t begin = list_begin(atoms);
    EACH (i, list)
        if (list[i] != item)
            list_add(atoms, list[i]);
    return list_end(atoms, begin);
}

static bool apply_change(struct simulation *sim, const struct fix_change *change)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    struct nomad_group *group = ns->focus.group;
    struct nomad_job *job = (struct nomad_job *)group->job;
    UNDO_SAVE(sim->undo_log, *job);
    for (size_t i = 0; i < job->group_count; i++) {
        UNDO_SAVE(sim->undo_log, job->groups[i]);
        job->groups[i].spec = NULL;
    }
    if (change->kind == FIX_REQUEST) {
        int64_t *size = nomad_size_field(ns->nomad, &group->size, change->index);
        *size += change->value -
                 (change->subject ? size_of(ns->nomad, change->subject, change->index) : *size);
        group->digest++; /* running allocations cannot be updated in place */
    } else if (change->kind == FIX_PRIORITY) {
        job->priority = change->value;
    } else if (change->index == OF_DATACENTERS) {
        job->datacenters = list_of_one(sim->atoms, atom_text(sim->atoms, "*"));
    } else if (change->index == OF_JOB) {
        job->constraints = without(sim->atoms, job->constraints, change->subject);
    } else {
        group->constraints = without(sim->atoms, group->constraints, change->subject);
    }
    return true;
}

static struct change_text describe_change(struct simulation *sim, const struct fix_change *change)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    struct atoms *atoms = sim->atoms;
    const struct nomad_group *group = ns->focus.group;
    const struct task_size *task = change->subject;
    const struct nomad_constraint *c = change->subject;
    struct change_text out = {.object = group->job->key};
    if (change->kind == FIX_REQUEST) {
        out.subject = sim->cluster->resources.at[change->index]->name;
        out.object = task ? atom_format(atoms, "%s.%s", group->key, task->name) : group->key;
        out.summary =
            task ? atom_format(atoms,
                               "Set %s = %" PRId64 ", not %" PRId64
                               ", in the resources of the task %s",
                               out.subject, change->value, size_of(ns->nomad, task, change->index),
                               task->name)
                 : atom_format(atoms,
                               "Set size = %" PRId64 ", not %" PRId64 ", in its ephemeral_disk",
                               change->value, group->size.disk);
    } else if (change->kind == FIX_PRIORITY) {
        out.summary = atom_format(atoms, "Set the job's priority = %" PRId64, change->value);
    } else if (change->index == OF_DATACENTERS) {
        out.subject = "datacenters";
        out.summary = "Set the job's datacenters = [\"*\"]";
    } else {
        out.object = change->index == OF_JOB ? group->job->key : group->key;
        out.subject = atom_format(atoms, "%s%s%s%s%s", c->left, *c->left ? " " : "",
                                  c->operator_name, *c->right ? " " : "", c->right);
        out.summary = atom_format(atoms, "Drop the constraint %s", out.subject);
    }
    return out;
}

/* Adds a pending task of the group that `why` examined. If the job is proposed and the group has no
 * canaries, it first removes one outdated allocation, as a rolling update would. */
static task_id add_probe(struct simulation *sim)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    const struct job_record *record = ns->focus.job_record;
    struct nomad_group *group = ns->focus.group;
    for (size_t i = 0; !group->policies.canaries && i < record->allocs.count; i++) {
        struct nomad_alloc *old = record->allocs.at[i];
        if (old->group_name != group->name || old->task == NO_TASK || old->group == group ||
            (old->group && old->group->digest == group->digest) ||
            !map_find(&ns->nomad->proposed, MAP_KEY(record->key)))
            continue;
        UNDO_SAVE(sim->undo_log, old->task);
        translate_remove(ns->nomad, old);
        break;
    }
    return nomad_sim_add(ns->nomad, group, ns->focus.index)->task;
}

static bool is_cordoned(struct simulation *sim, node_id node)
{
    return text_is(nomad_sim_of(sim)->nomad->nodes.at[node]->traits.state, "ineligible");
}

static const char *eligibility_command(struct nomad *nomad, const char *flag,
                                       const struct node_list *nodes)
{
    struct text command = {0};
    EACH_IN (i, nodes) {
        text_separate(&command, " && ");
        text_add(&command, "nomad node eligibility %s ", flag);
        text_add_word(&command, nomad->nodes.at[nodes->at[i]]->id);
    }
    return text_finish(&command, nomad->atoms);
}

static const char *uncordon(struct simulation *sim, node_id id)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    struct nomad_node *node = nomad->nodes.at[id];
    UNDO_SAVE(sim->undo_log, node->traits.state);
    node->traits.state = NULL;
    must_succeed(nomad_put_node(nomad, node));
    return eligibility_command(nomad, "-enable", &(struct node_list){&id, 1});
}

static bool can_move(struct simulation *sim, task_id task)
{
    const struct nomad_alloc *alloc = nomad_sim_of(sim)->nomad->alloc_of_task.at[task];
    struct task_impact impact = nomad_impact_on(sim, task, DRAINED);
    return impact.kind == IMPACT_REPLACED && !impact.warnings && alloc->id && alloc->group &&
           !alloc->group->doubt && !alloc->group->has_csi_volume && !alloc->is_migrating;
}

/* Replaces a running allocation's task, which has only a size, with a pending task that has the
 * group's full spec. */
static task_id start_move(struct simulation *sim, task_id task)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    struct nomad_alloc *alloc = nomad->alloc_of_task.at[task];
    UNDO_SAVE(sim->undo_log, *alloc);
    translate_remove(nomad, alloc);
    translate_planned(nomad, alloc);
    return alloc->task;
}

static void finish_move(struct simulation *sim, task_id task, node_id node)
{
    nomad_sim_of(sim)->nomad->alloc_of_task.at[task]->node = node;
    must_succeed(task_assign(sim->cluster, task, node));
}

static struct move_commands move_commands(struct simulation *sim,
                                          const struct relocation_list *moves,
                                          const struct node_list *cordoned)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    struct text stop = {0};
    EACH_IN (i, moves) {
        const struct nomad_alloc *alloc = nomad->alloc_of_task.at[moves->at[i].task];
        text_separate(&stop, " && ");
        const char *job = alloc->job_record->key;
        text_add(&stop, "nomad alloc stop -namespace ");
        text_add_word(&stop, atom_format(sim->atoms, "%.*s", (int)strcspn(job, "/"), job));
        text_add(&stop, " ");
        text_add_word(&stop, alloc->id);
    }
    return (struct move_commands){eligibility_command(nomad, "-disable", cordoned),
                                  text_finish(&stop, sim->atoms),
                                  eligibility_command(nomad, "-enable", cordoned)};
}

const struct fix_ops nomad_fix_ops = {
    .list_targets = list_targets,
    .list_changes = list_changes,
    .apply_change = apply_change,
    .describe_change = describe_change,
    .add_probe = add_probe,
    .is_cordoned = is_cordoned,
    .uncordon = uncordon,
    .can_move = can_move,
    .start_move = start_move,
    .finish_move = finish_move,
    .move_commands = move_commands,
};
