/* The gangs are first placed one after another. If that shuts one out, a search
 * gives a domain to each part of each gang. It takes the parts that need the lowest tier first,
 * since where a part lies inside its domain cannot matter to one that allows a wider domain. */
#include "sched/queue/completion.h"

#include "base/core/error.h"
#include "sched/queue/emulation.h"
#include "sched/queue/member.h"
#include "sched/queue/order.h"
#include "sched/queue/parts.h"
#include "sched/queue/pending.h"
#include "sched/queue/vacancy.h"

struct gang {
    struct attempt attempt; /* once the gang has been tried alone, it has only the needed members */
    struct parts parts;
    struct move_list planned; /* by the last search that succeeded */
    bool is_included;         /* in the next search */
    bool is_mixed;
};

/* The own members of one part. */
struct item {
    struct gang *gang;
    uint32_t part;
    int64_t tier; /* the highest that they may share */
    bool goes_first;
};

struct completion {
    struct queue_tree *tree;
    VEC(struct job *) jobs; /* the cycle's own job, and then the others by seniority */
    struct gang *gangs;     /* those of the jobs that fit alone */
    size_t gang_count;
    VEC(struct item) items;
    uint64_t *domain_nodes;
    uint32_t steps_left;
    bool is_solved;
};

static bool takes_part(struct job *job)
{
    return job_is_partly_running(job) && !job_emulation(job) && !job->def.has_placeholders &&
           !job->def.is_rejected && pending_first(job);
}

static stow_status add_jobs_under(struct completion *c, const struct queue *queue)
{
    EACH_IN (i, &queue->ready) {
        struct sched_entity *child =
            CONTAINER_OF(queue->ready.at[i], struct sched_entity, in_ready);
        struct job *job = (struct job *)child;
        if (!child->is_urgent)
            continue;
        if (!child->is_job)
            TRY(add_jobs_under(c, (const struct queue *)child));
        else if (job != c->jobs.at[0] && takes_part(job) && !vec_push(&c->jobs, job))
            return STOW_ENOMEM;
    }
    return STOW_OK;
}

static int compare_jobs(const void *left, const void *right)
{
    const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;
    return job_is_senior(b, a) - job_is_senior(a, b);
}

/* Places a gang as its own cycle would if it could not evict. */
static stow_status place_gang(struct attempt *a, struct job *job)
{
    TRY(vacancies_suspend(job));
    TRY(attempt_prepare(a, job, NO_TASK));
    return a->obstacle.kind ? STOW_OK : attempt_run(a, ATTEMPT_WITHOUT_EVICTING);
}

/* Places the jobs in turn. Writes how many found room, or 0 if the first did not. */
static stow_status count_placed_in_turn(const struct completion *c, size_t *count)
{
    struct attempt a = {c->tree};
    struct transaction all = transaction_begin(c->tree->cluster);
    stow_status status = STOW_OK;
    *count = 0;
    for (size_t i = 0; status == STOW_OK && i < c->jobs.count && (!i || *count); i++) {
        status = place_gang(&a, c->jobs.at[i]);
        *count += !a.obstacle.kind;
    }
    transaction_rollback(c->tree->cluster, all);
    attempt_free(&a);
    return status;
}

/* Adds a gang for the job if it fits alone. The members that it needs for that are the ones that
 * the search will place. */
static stow_status add_gang(struct completion *c, struct job *job)
{
    struct cluster *cluster = c->tree->cluster;
    struct gang *gang = &c->gangs[c->gang_count];
    struct attempt *a = &gang->attempt;
    a->tree = c->tree;
    struct transaction alone = transaction_begin(cluster);
    stow_status status = place_gang(a, job);
    transaction_rollback(cluster, alone);
    if (status != STOW_OK || a->obstacle.kind)
        return status;
    c->gang_count++;
    a->members.count = 0;
    EACH_IN (i, &a->placed)
        vec_put(&a->members, pending_task_of(cluster, a->placed.at[i].task));
    a->placed.count = 0;
    a->mode = ATTEMPT_WITHOUT_EVICTING;
    a->topology = a->topology ? a->topology : job_topology_anywhere(&cluster->atoms);
    gang->is_mixed = members_are_mixed(a);
    TRY(atoms_check(&cluster->atoms));
    return vec_reserve(&gang->planned, a->members.count) ? parts_init(&gang->parts, a)
                                                         : STOW_ENOMEM;
}

/* A gang counts even if it needs another's vacancy, since that one may be able to go elsewhere. */
static stow_status add_gangs(struct completion *c)
{
    struct transaction all = transaction_begin(c->tree->cluster);
    stow_status status = STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < c->jobs.count; i++)
        status = vacancies_suspend(c->jobs.at[i]);
    for (size_t i = 0; status == STOW_OK && i < c->jobs.count && (!i || c->gang_count); i++)
        status = add_gang(c, c->jobs.at[i]);
    transaction_rollback(c->tree->cluster, all);
    return status;
}

static const struct part *part_of(const struct item *item)
{
    return &item->gang->parts.all.at[item->part];
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    const struct part *x = part_of(a), *y = part_of(b);
    return a->goes_first != b->goes_first   ? ORDER(b->goes_first, a->goes_first)
           : a->tier != b->tier             ? ORDER(a->tier, b->tier)
           : !x->was_bound != !y->was_bound ? ORDER(y->was_bound, x->was_bound)
           : x->pending != y->pending       ? ORDER(y->pending, x->pending)
           : a->gang != b->gang             ? ORDER(a->gang, b->gang)
                                            : ORDER(a->part, b->part);
}

/* Returns whether the two items could swap domains. */
static bool are_alike(const struct item *a, const struct item *b)
{
    const struct part *x = part_of(a), *y = part_of(b);
    return a->gang == b->gang && !a->gang->is_mixed && x->parent == y->parent &&
           x->subgroup == y->subgroup && !x->subgroup->subgroups && !x->was_bound &&
           !y->was_bound && x->pending == y->pending;
}

/* The gangs may have more layouts than the tree caches, so each use asks for its domains again. */
static stow_status load_domains(struct gang *gang)
{
    gang->parts.domains = queue_tree_domains(gang->attempt.tree, gang->attempt.topology->layout);
    return gang->parts.domains ? STOW_OK : STOW_ENOMEM;
}

static stow_status place_item(struct completion *c, const struct item *item, uint32_t domain,
                              bool *placed)
{
    struct attempt *a = &item->gang->attempt;
    struct parts *parts = &item->gang->parts;
    const struct tree_domain *at = &parts->domains->domains.at[domain];
    const uint64_t *among =
        parts_node_set(parts, (struct node_range){at->first_node, at->node_end}, c->domain_nodes);
    a->parts = parts;
    a->part = item->part;
    *placed = true;
    EACH_OWN_MEMBER (member, parts, item->part) {
        TRY(member_place(a, a->members.at[member].task, among, placed));
        if (!*placed)
            break;
        TRY(parts_note_placed(parts, member));
    }
    return STOW_OK;
}

static void record_solution(struct completion *c)
{
    c->is_solved = true;
    EACH_OF (struct gang, gang, c->gangs, c->gang_count) {
        gang->planned.count = 0;
        EACH_IN (i, &gang->attempt.placed)
            vec_put(&gang->planned, gang->attempt.placed.at[i]);
    }
}

/* Tries an item in each of its widest allowed domains from `domain` on, and then the later items.
 * It changes nothing. */
static stow_status decide(struct completion *c, size_t index, uint32_t domain)
{
    if (index == c->items.count) {
        record_solution(c);
        return STOW_OK;
    }
    const struct item *item = &c->items.at[index];
    struct parts *parts = &item->gang->parts;
    bool is_like_next = index + 1 < c->items.count && are_alike(item, item + 1);
    TRY(load_domains(item->gang));
    while (!c->is_solved && c->steps_left && domain < parts->domains->domains.count) {
        if (parts->domains->domains.at[domain].tier > item->tier) {
            domain++;
            continue;
        }
        if (parts_allow_domain(parts, item->part, domain)) {
            bool placed;
            c->steps_left--;
            struct parts_mark mark = parts_begin(parts);
            stow_status status = place_item(c, item, domain, &placed);
            if (status == STOW_OK && placed)
                status = decide(c, index + 1, is_like_next ? domain : ROOT_DOMAIN);
            parts_roll_back(parts, mark);
            TRY(status);
            TRY(load_domains(item->gang));
        }
        domain = parts->domains->domains.at[domain].end;
    }
    return STOW_OK;
}

static stow_status add_items(struct completion *c, struct gang *gang, bool goes_first)
{
    const struct attempt *a = &gang->attempt;
    TRY(vacancies_suspend(a->job));
    EACH_IN (id, &gang->parts.all) {
        uint32_t member = gang->parts.all.at[id].first_member;
        if (member == NONE_LISTED)
            continue;
        const struct task *task = task_at(c->tree->cluster, a->members.at[member].task);
        int64_t tier = member_last_tier(a->topology->whole, task->group->labels);
        if (!vec_push(&c->items, (struct item){gang, (uint32_t)id, tier, goes_first}))
            return STOW_ENOMEM;
    }
    return STOW_OK;
}

/* Looks for a plan for the included gangs, and sets `is_solved`. `first` may be NULL, or a gang
 * that goes before all others. */
static stow_status search(struct completion *c, const struct gang *first)
{
    struct transaction all = transaction_begin(c->tree->cluster);
    stow_status status = STOW_OK;
    c->items.count = 0;
    c->is_solved = false;
    EACH_OF (struct gang, gang, c->gangs, c->gang_count)
        if (status == STOW_OK && gang->is_included)
            status = add_items(c, gang, gang == first);
    vec_sort(&c->items, compare_items);
    if (status == STOW_OK)
        status = decide(c, 0, ROOT_DOMAIN);
    transaction_rollback(c->tree->cluster, all);
    return status;
}

/* Plans for all the gangs or, failing that, for each one that fits beside its seniors. */
static stow_status plan(struct completion *c)
{
    EACH_OF (struct gang, gang, c->gangs, c->gang_count)
        gang->is_included = true;
    c->steps_left = COMPLETION_STEPS / 2;
    TRY(search(c, NULL));
    if (c->is_solved)
        return STOW_OK;
    c->steps_left += COMPLETION_STEPS / 2;
    EACH_OF (struct gang, gang, c->gangs + 1, c->gang_count - 1)
        gang->is_included = false;
    EACH_OF (struct gang, gang, c->gangs + 1, c->gang_count - 1) {
        gang->is_included = true;
        TRY(search(c, NULL));
        if (!c->is_solved) /* its size or its own rules may leave it the fewest nodes */
            TRY(search(c, gang));
        gang->is_included = c->is_solved;
    }
    return STOW_OK;
}

/* Runs the attempt while the other gangs' members are bound as planned, and takes it all back. */
static stow_status try_beside_plan(const struct completion *c, struct attempt *a)
{
    struct cluster *cluster = c->tree->cluster;
    struct transaction all = transaction_begin(cluster);
    stow_status status = STOW_OK;
    EACH_OF (const struct gang, gang, c->gangs + 1, c->gang_count - 1) {
        if (status == STOW_OK && gang->planned.count)
            status = vacancies_suspend(gang->attempt.job);
        EACH_OF (const struct move, member, gang->planned.at, gang->planned.count)
            if (status == STOW_OK)
                status = task_bind(cluster, member->task, member->node, member->grants);
    }
    if (status == STOW_OK)
        status = attempt_run(a, ATTEMPT_WITHOUT_EVICTING);
    transaction_rollback(cluster, all);
    return status;
}

/* Sets `*placed` if it has placed the attempt. It leaves that to the caller if the attempt does not
 * fit, or harms no other gang. */
static stow_status place_beside_others(struct completion *c, struct attempt *a, bool *placed)
{
    struct cluster *cluster = c->tree->cluster;
    size_t in_turn;
    TRY(count_placed_in_turn(c, &in_turn));
    if (in_turn == c->jobs.count || (!in_turn && !c->tree->vacant.count))
        return STOW_OK;
    c->gangs = calloc(c->jobs.count, sizeof *c->gangs);
    c->domain_nodes = calloc(cluster->block_count + 1, sizeof *c->domain_nodes);
    if (!c->gangs || !c->domain_nodes)
        return STOW_ENOMEM;
    TRY(add_gangs(c));
    if (c->gang_count <= in_turn)
        return STOW_OK;
    TRY(plan(c));
    TRY(try_beside_plan(c, a));
    *placed = !a->obstacle.kind;
    EACH_OF (const struct move, member, a->placed.at, a->placed.count) {
        TRY(task_hold(cluster, member->task, NO_NODE, 0));
        TRY(task_bind(cluster, member->task, member->node, member->grants));
    }
    return STOW_OK;
}

static void completion_free(struct completion *c)
{
    for (size_t i = 0; c->gangs && i < c->jobs.count; i++) {
        attempt_free(&c->gangs[i].attempt);
        parts_free(&c->gangs[i].parts);
        vec_free(&c->gangs[i].planned);
    }
    free(c->gangs);
    free(c->domain_nodes);
    vec_free(&c->items);
    vec_free(&c->jobs);
}

stow_status completion_run(struct attempt *a, enum attempt_mode mode)
{
    if (!takes_part(a->job))
        return attempt_run(a, mode);
    struct completion c = {a->tree};
    bool placed = false;
    stow_status status =
        vec_push(&c.jobs, a->job) ? add_jobs_under(&c, &a->tree->root) : STOW_ENOMEM;
    if (status == STOW_OK && c.jobs.count > 1) {
        qsort(c.jobs.at + 1, c.jobs.count - 1, sizeof(struct job *), compare_jobs);
        c.jobs.count = (size_t)wide_min(c.jobs.count, MAX_COMPLETED_TOGETHER);
        status = place_beside_others(&c, a, &placed);
    }
    completion_free(&c);
    return status != STOW_OK || placed ? status : attempt_run(a, mode);
}
