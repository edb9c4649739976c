/* Builds a spec's clauses from a group's constraints, affinities and spreads. Task labels name each
 * task's job and group, so that the engine can count them. */
#include "nomad/scheduler/translate.h"

#include "nomad/scheduler/feasibility.h"

static selector tasks_with(struct nomad *nomad, const char *key, const char *value)
{
    return list_of_one(nomad->atoms, require_value(nomad->atoms, key, value));
}

/* Returns the topology key of an attribute, or NULL for a literal, which is the same on every
 * node. */
static const char *topology_of(const char *attribute)
{
    return operand_is_target(attribute) ? attribute : NULL;
}

/* Appends the list that was begun at `begin` to a clause. */
static void end_in_clause(struct atoms *atoms, size_t begin, const void **clause)
{
    *clause = list_join(atoms, *clause, list_end(atoms, begin));
}

/* Adds the clauses of distinct_hosts and distinct_property. The first counts every allocation that
 * still runs, and the second ignores those that are stopping. */
static void add_distinct_constraints(struct nomad *nomad, LIST(struct nomad_constraint) constraints,
                                     selector running, selector desired, const void **clauses)
{
    struct atoms *atoms = nomad->atoms;
    size_t begin = list_begin(atoms);
    EACH (i, constraints)
        if (constraints[i]->comparison == COMPARE_DISTINCT_HOSTS &&
            !text_is_one_of(constraints[i]->right, "0 f F false False FALSE"))
            list_add(atoms, ATOM(atoms, struct domain_limit, running, nomad->keys.host, 1,
                                 FILTERED_BY_DISTINCT_HOSTS));
    end_in_clause(atoms, begin, &clauses[NOMAD_DISTINCT_HOSTS]);
    EACH (i, constraints)
        if (constraints[i]->comparison == COMPARE_DISTINCT_PROPERTY)
            list_add(atoms, constraints[i]);
    LIST(struct nomad_constraint) properties = list_end(atoms, begin);
    EACH (i, properties) {
        struct nomad_constraint is_set = {properties[i]->left, atom_text(atoms, ""),
                                          .comparison = COMPARE_IS_SET};
        matcher have_it =
            constraint_matcher(nomad, ATOM_OF(atoms, struct nomad_constraint, &is_set));
        list_add(atoms, ATOM(atoms, struct node_constraint, have_it, properties[i],
                             FILTERED_BY_NO_PROPERTY));
    }
    end_in_clause(atoms, begin, &clauses[NOMAD_PROPERTIES]);
    EACH (i, properties) {
        const struct nomad_constraint *c = properties[i];
        list_add(atoms, ATOM(atoms, struct domain_limit, desired, topology_of(c->left),
                             *c->right ? strtoll(c->right, NULL, 10) : 1, FILTERED_BY_PROPERTY));
    }
    end_in_clause(atoms, begin, &clauses[NOMAD_PROPERTY_LIMITS]);
}

static const struct target_spread *translate_spread(struct nomad *nomad,
                                                    const struct nomad_group *group,
                                                    const struct spread_block *block,
                                                    double all_weights)
{
    struct atoms *atoms = nomad->atoms;
    struct target_spread spread = {tasks_with(nomad, nomad->keys.desired_group, group->key),
                                   topology_of(block->attribute), .implicit_target = -1,
                                   .weight = (double)block->weight / all_weights};
    double count = (double)group->count, listed = 0;
    size_t begin = list_begin(atoms);
    EACH (i, block->targets) {
        double tasks = (double)block->targets[i]->percent / 100 * count;
        listed += tasks;
        if (text_is(block->targets[i]->value, "*"))
            spread.implicit_target = tasks;
        list_add(atoms, ATOM(atoms, struct domain_target, block->targets[i]->value, tasks));
    }
    spread.targets = list_end(atoms, begin);
    if (listed > 0 && listed < count)
        spread.implicit_target = count - listed;
    return ATOM_OF(atoms, struct target_spread, &spread);
}

static void add_preferences(struct nomad *nomad, const struct nomad_group *group,
                            const void **clauses)
{
    struct atoms *atoms = nomad->atoms;
    size_t begin = list_begin(atoms);
    EACH (i, group->affinities)
        list_add(atoms,
                 ATOM(atoms, struct preference, constraint_selector(nomad, group->affinities[i]),
                      group->affinities[i]->weight));
    clauses[NOMAD_AFFINITIES] = list_end(atoms, begin);
    double all_weights = 0;
    EACH (i, group->spreads)
        all_weights += (double)group->spreads[i]->weight;
    EACH (i, group->spreads)
        list_add(atoms, translate_spread(nomad, group, group->spreads[i], all_weights));
    clauses[NOMAD_SPREADS] = list_end(atoms, begin);
    if (!job_is_system(group->job))
        clauses[NOMAD_JOB_ANTI_AFFINITY] =
            ATOM(atoms, struct job_anti_affinity, tasks_with(nomad, nomad->keys.group, group->key),
                 nomad->keys.host, group->count ? group->count : 1);
}

static const struct spec *make_spec(struct nomad *nomad, struct nomad_size size, int64_t priority,
                                    const void **clauses)
{
    struct atoms *atoms = nomad->atoms;
    struct amount requests[] = {{nomad->resources.cpu, size.cpu},
                                {nomad->resources.memory, size.memory},
                                {nomad->resources.disk, size.disk}};
    struct spec spec = {nomad->profile, amounts_make(atoms, requests, COUNT_OF(requests)),
                        amounts_make(atoms, &(struct amount){nomad->resources.slots, 1}, 1),
                        .priority = priority};
    if (clauses) {
        clauses[NOMAD_ALLOC_LIMIT] = spec.charges;
        spec.clauses = atom_array(atoms, clauses, NOMAD_CLAUSE_COUNT);
    }
    return ATOM_OF(atoms, struct spec, &spec);
}

const struct spec *translate_group(struct nomad *nomad, struct nomad_group *group, int64_t index,
                                   LIST(char) penalty_nodes)
{
    bool is_common = !penalty_nodes && !group->volumes_per_alloc;
    if (is_common && group->spec)
        return group->spec;
    struct atoms *atoms = nomad->atoms;
    const struct nomad_job *job = group->job;
    const void *clauses[NOMAD_CLAUSE_COUNT] = {
        [NOMAD_FEASIBILITY] = feasibility_conditions(nomad, group, index),
        [NOMAD_PORTS] = group->ports,
        [NOMAD_DEVICES] = group->devices,
    };
    add_distinct_constraints(nomad, job->constraints, tasks_with(nomad, nomad->keys.job, job->key),
                             tasks_with(nomad, nomad->keys.desired_job, job->key), clauses);
    add_distinct_constraints(nomad, group->constraints,
                             tasks_with(nomad, nomad->keys.group, group->key),
                             tasks_with(nomad, nomad->keys.desired_group, group->key), clauses);
    add_preferences(nomad, group, clauses);
    if (group->cores)
        clauses[NOMAD_CORES] = ATOM(atoms, struct extra_request, cores_speed, group->cores);
    if (penalty_nodes)
        clauses[NOMAD_PENALTY_NODES] =
            matcher_of(atoms, require_values(atoms, atom_text(atoms, "${node.unique.id}"), TEST_IN,
                                             penalty_nodes));
    const struct spec *spec = make_spec(nomad, group->size, job->priority, clauses);
    return is_common ? group->spec = spec : spec;
}

static label_list labels_of(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    struct nomad_group *group = alloc->group;
    if (group && group->labels && !alloc->is_stopping)
        return group->labels;
    struct atoms *atoms = nomad->atoms;
    const char *job = alloc->job_record->key,
               *key = group ? group->key : atom_format(atoms, "%s.%s", job, alloc->group_name);
    const struct label *labels[] = {label_make(atoms, nomad->keys.job, job),
                                    label_make(atoms, nomad->keys.group, key),
                                    label_make(atoms, nomad->keys.desired_job, job),
                                    label_make(atoms, nomad->keys.desired_group, key)};
    size_t count = alloc->is_stopping ? 2 : COUNT_OF(labels);
    label_list list = atom_array(atoms, labels, count);
    return group && !alloc->is_stopping ? group->labels = list : list;
}

static void add_task(struct nomad *nomad, struct nomad_alloc *alloc, const struct spec *spec)
{
    struct task_def def = {alloc->id, spec, labels_of(nomad, alloc),
                           .terminating = alloc->is_stopping};
    must_succeed(task_add(nomad->cluster, &def, &alloc->task));
    while (nomad->alloc_of_task.count <= alloc->task)
        must_push(&nomad->alloc_of_task, NULL);
    nomad->alloc_of_task.at[alloc->task] = alloc;
}

void translate_planned(struct nomad *nomad, struct nomad_alloc *alloc)
{
    add_task(nomad, alloc,
             translate_group(nomad, alloc->group, alloc->index, alloc->penalty_nodes));
}

void translate_running(struct nomad *nomad, struct nomad_alloc *alloc)
{
    const struct nomad_job *job = alloc->group ? alloc->group->job : alloc->job_record->job;
    struct nomad_size size = alloc->has_size || !alloc->group ? alloc->size : alloc->group->size;
    add_task(nomad, alloc, make_spec(nomad, size, job ? job->priority : INT32_MAX, NULL));
}

void translate_remove(struct nomad *nomad, struct nomad_alloc *alloc)
{
    if (alloc->task != NO_TASK)
        must_succeed(task_remove(nomad->cluster, alloc->task));
    alloc->task = NO_TASK;
}

const struct task_class *translate_task_class(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    struct task_class *class;
    must_succeed(task_class_of(nomad->cluster, alloc->task, &class));
    return class;
}
