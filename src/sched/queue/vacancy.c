/* The job's list is the record of its vacancies, oldest first. Placeholders are made from it. */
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

/* What the job would have if the vacancies that are kept were filled. */
struct filled {
    struct parts parts; /* empty unless the job has subgroups */
    bool lacks_parts;   /* as it is, without them */
    const struct vacancy *kept;
    size_t count;
};

/* Sets `*out` if the job, the role or the part would still be below its minimum, and then counts
 * the vacancy in its part. A part that has no member left counts only if the job needs parts. */
static stow_status is_needed(struct filled *f, const struct vacancy *vacancy, bool *out)
{
    const struct role *role = vacancy->role;
    size_t of_role = role->staying + role->finished;
    *out = role->job->staying + role->job->finished + f->count < role->job->def.min_members;
    for (size_t i = 0; !*out && i < f->count; i++)
        of_role += f->kept[i].role == role;
    *out |= of_role < role->min_members;
    uint32_t id = WHOLE_JOB;
    if (f->parts.all.count)
        TRY(parts_find(&f->parts, vacancy->labels, &id));
    for (uint32_t at = id; at != WHOLE_JOB; at = f->parts.all.at[at].parent) {
        const struct part *part = &f->parts.all.at[at];
        *out |= part->bound < part->subgroup->min_members && (part->was_bound || f->lacks_parts);
    }
    for (; *out && id != WHOLE_JOB; id = f->parts.all.at[id].parent)
        f->parts.all.at[id].bound++;
    return STOW_OK;
}

/* Keeps the newest vacancies that are needed, since a gang may have shrunk, or another replica may
 * have bound replacements. They gather at the end of the list, and `f` points to them. */
static stow_status keep_needed(struct job *job, struct filled *f)
{
    struct vacancy *end = job->vacancies.at + job->vacancies.count;
    for (size_t i = job->vacancies.count; i--;) {
        struct vacancy vacancy = job->vacancies.at[i];
        bool is_kept = false;
        if (vacancy.until > job->tree->cluster->now)
            TRY(is_needed(f, &vacancy, &is_kept));
        if (!is_kept)
            continue;
        queue_tree_wake_by(job->tree, vacancy.until);
        *--end = vacancy;
        f->kept = end;
        f->count++;
    }
    return STOW_OK;
}

static stow_status close_ended(struct job *job)
{
    const struct job_topology *topology = job->def.topology;
    struct attempt none = {job->tree, job, .topology = topology};
    struct filled f = {0};
    stow_status status = STOW_OK;
    if (topology && topology->whole->subgroups && (status = parts_init(&f.parts, &none)) == STOW_OK)
        f.lacks_parts = part_need(&f.parts, WHOLE_JOB);
    if (status == STOW_OK && job->staying && !job->def.is_rejected)
        status = keep_needed(job, &f);
    parts_free(&f.parts);
    if (status != STOW_OK || f.count == job->vacancies.count)
        return status;
    if ((job->vacancies.count = f.count))
        memmove(job->vacancies.at, f.kept, f.count * sizeof *f.kept);
    TRY(placeholders_remove(job));
    return hold_all(job);
}

stow_status vacancies_close_ended(struct queue_tree *tree)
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

/* Closes one vacancy of the member's role and part: on its node or, with `anywhere`, on any.
 * Returns whether there was one. */
static bool fill(struct job *job, const struct move *member, bool anywhere)
{
    const struct cluster *cluster = job->tree->cluster;
    const struct task *task = task_at(cluster, member->task);
    const struct job_topology *topology = job->def.topology;
    EACH_IN (i, &job->vacancies) {
        struct vacancy *vacancy = &job->vacancies.at[i];
        if (vacancy->role == task_role(task) &&
            (anywhere || vacancy->node == cluster->nodes[member->node].def->name) &&
            (!topology ||
             members_share_part(topology->whole, vacancy->labels, task->group->labels))) {
            memmove(vacancy, vacancy + 1, (--job->vacancies.count - i) * sizeof *vacancy);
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
