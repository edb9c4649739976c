/* The job's list is the record of its vacancies, and the placeholders are made from it. */
#include "sched/queue/vacancy.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/queue/parts.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"

static stow_status hold(const struct vacancy *vacancy)
{
    struct cluster *cluster = vacancy->role->job->tree->cluster;
    node_id node = node_find(cluster, vacancy->node);
    struct task_def def = {vacancy->name,
                           vacancy->spec,
                           vacancy->labels,
                           .started = NEVER,
                           .traits = TRAIT_PLACEHOLDER,
                           .owner = &vacancy->role->owner};
    task_id placeholder;
    if (node == NO_NODE)
        return STOW_OK;
    TRY(task_add(cluster, &def, &placeholder));
    return task_hold(cluster, placeholder, node, NEVER);
}

static stow_status hold_all(struct job *job)
{
    EACH_IN (i, &job->vacancies)
        TRY(hold(&job->vacancies.at[i]));
    if (!job->vacancies.count)
        heap_remove(&job->in_vacant);
    return STOW_OK;
}

/* A higher priority passes the hold only where it alone would have been enough to evict the
 * member. */
static const struct spec *placeholder_spec(const struct queue_tree *tree, const struct spec *member)
{
    struct spec spec = *member;
    if (tree->policy.preemption != PREEMPT_ANYWHERE && spec.priority < HIGHEST_USER_PRIORITY)
        spec.priority = HIGHEST_USER_PRIORITY;
    return ATOM_OF(&tree->cluster->atoms, struct spec, &spec);
}

stow_status vacancy_open(struct queue_tree *tree, task_id lost, int64_t until)
{
    struct cluster *cluster = tree->cluster;
    const struct task *task = task_at(cluster, lost);
    struct role *role = task_role(task);
    if (!role)
        return STOW_OK;
    struct job *job = role->job;
    const struct job_topology *topology = job->def.topology;
    if (job->def.has_placeholders || job->def.is_rejected || job->staying < 2 ||
        !(victim_takes_whole_gang(task) || (topology && topology->whole->subgroups)))
        return STOW_OK;
    struct vacancy vacancy = {task->name,
                              cluster->nodes[task->node].def->name,
                              task->group->labels,
                              placeholder_spec(tree, task->group->spec),
                              role,
                              until};
    TRY(atoms_check(&cluster->atoms));
    if (!(job->in_vacant.heap || heap_add(&tree->vacant, &job->in_vacant, 0, 0)) ||
        !vec_push(&job->vacancies, vacancy))
        return STOW_ENOMEM;
    queue_tree_wake_by(tree, until);
    return hold(&vacancy);
}

void vacancy_set_end(struct queue_tree *tree, task_id lost, int64_t until)
{
    struct job *job = queue_tree_job_of(tree, lost);
    EACH_IN (i, &job->vacancies) {
        if (job->vacancies.at[i].name == task_at(tree->cluster, lost)->name) {
            job->vacancies.at[i].until = until;
            queue_tree_wake_by(tree, until);
        }
    }
}

static stow_status close_ended(struct job *job)
{
    size_t kept = 0;
    EACH_OF (const struct vacancy, vacancy, job->vacancies.at, job->vacancies.count) {
        if (job->staying && !job->def.is_rejected && vacancy->until > job->tree->cluster->now) {
            queue_tree_wake_by(job->tree, vacancy->until);
            job->vacancies.at[kept++] = *vacancy;
        }
    }
    if (kept == job->vacancies.count)
        return STOW_OK;
    job->vacancies.count = kept;
    TRY(placeholders_remove(job));
    return hold_all(job);
}

stow_status vacancies_begin_round(struct queue_tree *tree)
{
    /* All the entries rank the same, so a removal only moves the last one. */
    for (size_t i = tree->vacant.count; i--;)
        TRY(close_ended(CONTAINER_OF(tree->vacant.at[i], struct job, in_vacant)));
    return STOW_OK;
}

stow_status vacancies_suspend(struct job *job)
{
    return job->vacancies.count ? placeholders_remove(job) : STOW_OK;
}

/* Closes one vacancy of the member's role: on its node or, with `anywhere`, in its part. Returns
 * whether there was one. */
static bool fill(struct job *job, const struct move *member, bool anywhere)
{
    const struct cluster *cluster = job->tree->cluster;
    const struct task *task = task_at(cluster, member->task);
    const struct job_topology *topology = job->def.topology;
    EACH_IN (i, &job->vacancies) {
        struct vacancy *vacancy = &job->vacancies.at[i];
        if (vacancy->role == task_role(task) &&
            (anywhere ? !topology || members_share_part(topology->whole, vacancy->labels,
                                                        task->group->labels)
                      : vacancy->node == cluster->nodes[member->node].def->name)) {
            *vacancy = job->vacancies.at[--job->vacancies.count];
            return true;
        }
    }
    return false;
}

stow_status vacancies_restore(const struct attempt *a)
{
    struct job *job = a->job;
    if (!job->vacancies.count)
        return STOW_OK;
    VEC(const struct move *) elsewhere = {0};
    if (!vec_reserve(&elsewhere, a->placed.count))
        return STOW_ENOMEM;
    /* A member that is only nominated is placed again in each round, so it fills no vacancy on
     * another node yet. */
    EACH_OF (const struct move, member, a->placed.at, a->placed.count)
        if (!fill(job, member, false) && task_at(a->tree->cluster, member->task)->node != NO_NODE)
            vec_put(&elsewhere, member);
    EACH_IN (i, &elsewhere)
        fill(job, elsewhere.at[i], true);
    vec_free(&elsewhere);
    return hold_all(job);
}
