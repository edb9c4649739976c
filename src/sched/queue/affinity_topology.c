/* Implements affinity_topology.h. */
#include "sched/queue/affinity_topology.h"

#include "base/core/error.h"

/* Writes a term by which the task would be the first of its kind, or leaves `*out` as it is. */
static stow_status find_gathering_term(struct cluster *cluster, task_id task,
                                       const struct affinity_term **out)
{
    struct task_class *class;
    struct copy_limit unused = {0};
    if (!task_spec(cluster, task)->terms || !cluster->node_count)
        return STOW_OK;
    TRY(task_class_of(cluster, task, &class));
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (f->gathers_by && !f->limit_copies(f, cluster, &unused))
            *out = f->gathers_by;
    return STOW_OK;
}

stow_status affinity_topology_of(struct attempt *a, const struct job_topology **out)
{
    struct cluster *cluster = a->tree->cluster;
    struct atoms *atoms = &cluster->atoms;
    const struct affinity_term *term = NULL;
    *out = NULL;
    for (size_t i = 0; a->is_gang && !term && i < a->members.count; i++)
        TRY(find_gathering_term(cluster, a->members.at[i].task, &term));
    if (!term || !term->topology)
        return STOW_OK;
    /* The others can make up only so much of the minimum. */
    int64_t need = (int64_t)a->job->def.min_members - a->job->staying - a->job->finished;
    EACH_IN (i, &a->members)
        need -= !selector_matches(term->selector,
                                  task_at(cluster, a->members.at[i].task)->group->labels);
    const struct subgroup *gathered =
        ATOM(atoms, struct subgroup, .selector = term->selector, .min_members = need > 1 ? need : 1,
             .min_parts = 1, .last_tier = 1);
    *out = ATOM(atoms, struct job_topology,
                ATOM(atoms, struct domain_layout, list_of_one(atoms, term->topology)),
                ATOM(atoms, struct subgroup, .subgroups = list_of_one(atoms, gathered)));
    return atoms_check(atoms);
}
