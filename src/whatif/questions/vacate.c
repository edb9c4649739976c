/* A move: the tasks of some nodes leave, and their replacements are placed. Its reruns differ in
 * the order in which tasks leave, which is then the order of their replacements. */
#include "whatif/questions/vacate.h"

#include "base/core/mix.h"
#include "whatif/questions/certainty.h"

enum {
    GLANCE_SAMPLE = 100, /* the fewest nodes that kube-scheduler compares */
    /* Tasks that trickle out leave in so many batches, with their replacements placed between. */
    MOST_BATCHES = 16,
    FEWEST_BATCHES = 4, /* for more than the next number of tasks */
    FEW_TASKS = 256,
};

enum manner {
    AT_A_GLANCE,
    IN_FULL,
    IN_HASTE, /* as in full, but on a sample */
};

struct resident {
    task_id task;
    node_id node;
    const char *veto;
    bool is_bare;
    uint64_t turn; /* of its node, and then its own */
    int64_t rank;
};

struct move {
    struct scene *scene;
    const struct node_list *nodes;
    enum leaving how;
    bool wakes_all, closes; /* the latter, as opposed to only shutting */
    struct outcome *outcome;
    struct vacating *report; /* NULL for none */
    size_t rerun;
    bool has_rivals;

    VEC(struct resident) left; /* those that have yet to go */
    size_t doubts;             /* the notes' count of them when it began */
    size_t rounds;
    size_t bare; /* that have gone, and that nothing replaces */
    bool is_contended, may_return;
};

static int in_turn(const void *left, const void *right)
{
    const struct resident *a = left, *b = right;
    return a->turn != b->turn   ? ORDER(a->turn, b->turn)
           : a->rank != b->rank ? ORDER(a->rank, b->rank)
                                : ORDER(a->task, b->task);
}

static struct remark remark_on(struct scene *scene, const struct resident *resident)
{
    return (struct remark){scene->ops->task_name(scene, resident->task),
                           scene->ops->node_name(scene, resident->node), resident->veto};
}

static void report_tenant(struct move *m, const struct resident *resident, struct tenant tenant)
{
    struct vacating *report = m->report;
    report->displaced += tenant.tenure <= TENURE_BARE;
    if (tenant.tenure == TENURE_PINNED && m->how == DRAINED)
        must_push(&report->staying, remark_on(m->scene, resident));
    EACH_BIT (concern, tenant.concerns) {
        struct remark remark = remark_on(m->scene, resident);
        remark.concern = (enum concern)concern;
        remark.is_loss = tenant.tenure == TENURE_BARE && tenant.cause == concern;
        must_push(&report->called_out, remark);
    }
}

static void gather_residents(struct move *m)
{
    struct scene *scene = m->scene;
    m->left.count = 0;
    EACH_IN (i, m->nodes)
        EACH_TASK_ON (task, scene->cluster, m->nodes->at[i])
            must_push(&m->left, (struct resident){task, m->nodes->at[i]});
    vec_sort(&m->left, in_turn);
    size_t going = 0;
    EACH_IN (i, &m->left) {
        struct tenant tenant = scene->ops->tenant(scene, m->left.at[i].task, m->how);
        if (m->report)
            report_tenant(m, &m->left.at[i], tenant);
        m->left.at[i].is_bare = tenant.tenure == TENURE_BARE;
        m->may_return |= (tenant.concerns & BIT(CONCERN_RETURNS)) != 0;
        /* On a node that cannot be reached, nothing finishes ending. */
        if (m->how == DELETED || tenant.tenure <= TENURE_BARE ||
            (tenant.tenure == TENURE_ENDING && m->how == DRAINED))
            m->left.at[going++] = m->left.at[i];
    }
    m->left.count = going;
}

static void close_nodes(struct move *m)
{
    struct cluster *cluster = m->scene->cluster;
    EACH_IN (i, m->nodes) {
        node_id node = m->nodes->at[i];
        while (cluster->nodes[node].first_holder != NO_TASK)
            must_succeed(task_hold(cluster, cluster->nodes[node].first_holder, NO_NODE, 0));
        must_succeed(node_shut(cluster, node, true));
        if (m->closes && m->how != DELETED)
            m->scene->ops->close(m->scene, node, m->how);
    }
}

/* Returns whether any has gone. After each `batch` that has, unless that is 0, it settles. */
static bool evict_what_may_go(struct move *m, size_t batch)
{
    struct scene *scene = m->scene;
    size_t left = 0, gone = 0;
    EACH_IN (i, &m->left) {
        struct resident resident = m->left.at[i];
        if (task_at(scene->cluster, resident.task)->node != resident.node)
            continue; /* it has been a victim meanwhile */
        resident.veto = m->how == DRAINED && scene->ops->permit
                            ? scene->ops->permit(scene, resident.task, &m->is_contended)
                            : NULL;
        if (resident.veto) {
            m->left.at[left++] = resident;
            continue;
        }
        scene->ops->displace(scene, resident.task, m->how);
        m->bare += resident.is_bare;
        gone++;
        if (batch && gone % batch == 0 && i + 1 < m->left.count)
            scene->ops->settle(scene, m->outcome);
    }
    m->left.count = left;
    return gone;
}

/* Sorts the residents into the rerun's order, and sets the cluster's chance. Returns how many leave
 * before a replacement is placed, or 0 for all of them. */
static size_t take_liberties(struct move *m)
{
    struct cluster *cluster = m->scene->cluster;
    struct chance chance = rerun_chance(m->scene, m->rerun);
    bool trickles = chance.ignores_priority, priorities_differ = false;
    /* kubectl empties one node after another. */
    bool goes_by_node = m->how == DRAINED && trickles && chance.order == ORDER_SHUFFLED;
    EACH_IN (i, &m->left) {
        struct resident *own = &m->left.at[i];
        const struct task *task = task_at(cluster, own->task);
        own->turn = goes_by_node ? mix(chance.ties, own->node) : 0;
        own->rank = chance_rank(cluster, &chance, task->name, task->group->spec, i);
        priorities_differ |=
            task->group->spec->priority != task_spec(cluster, m->left.at[0].task)->priority;
    }
    vec_sort(&m->left, in_turn);
    /* Tasks that waited already, and those of nodes that are deleted at once, cannot be given their
     * turns by leaving in turn. */
    if (chance.order == ORDER_SHUFFLED &&
        (m->has_rivals || (m->how == DELETED && trickles && priorities_differ)))
        chance.seed = m->rerun;
    chance.order = ORDER_AS_GIVEN;
    cluster->chance = chance;
    size_t batches = m->left.count > FEW_TASKS ? FEWEST_BATCHES : MOST_BATCHES;
    return trickles && m->how != DELETED ? (m->left.count + batches - 1) / batches : 0;
}

static size_t count_failures(const struct move *m)
{
    return m->left.count + m->outcome->missed.count;
}

static size_t count_lost(const struct move *m)
{
    return m->how == DRAINED ? 0 : m->bare;
}

/* As kubectl does, it asks again for as long as replacements come up and give budgets back. */
static bool carry_out(struct move *m, bool takes_sample)
{
    struct scene *scene = m->scene;
    struct cluster *cluster = scene->cluster;
    if (m->report)
        m->report->displaced = m->report->staying.count = m->report->called_out.count = 0;
    m->is_contended = m->may_return = false;
    m->bare = 0;
    m->doubts = scene->notes->doubts;
    gather_residents(m);
    cluster->chance = (struct chance){takes_sample ? GLANCE_SAMPLE : 0, 0, cluster->arrivals};
    size_t batch = m->rerun ? take_liberties(m) : 0;
    scene->ops->begin_move(scene, m->wakes_all);
    close_nodes(m);
    m->rounds = evict_what_may_go(m, batch);
    for (size_t i = 0; m->closes && m->how == DELETED && i < m->nodes->count; i++)
        must_succeed(node_remove(cluster, m->nodes->at[i]));
    scene->ops->settle(scene, m->outcome);
    for (; evict_what_may_go(m, 0); m->rounds++)
        scene->ops->settle(scene, m->outcome);
    cluster->chance = (struct chance){0};
    m->has_rivals = m->outcome->rivals;
    return !count_failures(m);
}

/* Leaves `*trial` open. */
static void attempt(struct move *m, enum manner manner, struct trial *trial)
{
    struct scene *scene = m->scene;
    *trial = trial_begin(scene);
    bool can_close = scene->ops->close != NULL, is_hasty = manner == IN_HASTE;
    m->closes = can_close && manner != AT_A_GLANCE;
    if (manner == AT_A_GLANCE) {
        if (carry_out(m, true) && !m->outcome->departures)
            return;
        /* A refusal's cause may depend on a node's taints, but closing it clears the cache. */
        bool explains =
            m->report && m->outcome->missed.count && scene->cluster->node_count <= GLANCE_SAMPLE;
        m->closes =
            can_close && (m->how == DELETED || explains || scene->ops->minds_closing(scene));
        is_hasty = !m->report && outcome_tasks(m->outcome) > MANY_TASKS;
        if ((is_hasty || (m->rerun && !m->outcome->departures)) && !m->closes)
            return;
        trial_undo(scene, *trial);
        *trial = trial_begin(scene);
    }
    m->wakes_all = true;
    carry_out(m, is_hasty);
}

/* A task that is not replaced never gives its budget back, so it matters when that one leaves. */
static bool may_use_up_a_budget(const struct move *m)
{
    return m->how == DRAINED && m->bare && (m->rounds > 1 || m->left.count);
}

/* Whether a veto stands whatever is placed: nothing that has left could give a budget back. */
static bool is_vetoed_for_good(const struct move *m)
{
    return m->left.count && !m->outcome->missed.count && !may_use_up_a_budget(m);
}

struct vacated vacate_quietly(struct scene *scene, const struct node_list *nodes, enum leaving how,
                              size_t rerun, struct outcome *out)
{
    struct move m = {scene, nodes, how, .outcome = out, .rerun = rerun};
    struct trial trial;
    attempt(&m, AT_A_GLANCE, &trial);
    trial_keep(scene);
    struct vacated vacated = {count_failures(&m), count_lost(&m), is_vetoed_for_good(&m),
                              m.is_contended, m.may_return};
    vec_free(&m.left);
    return vacated;
}

static void conclude(struct move *m, struct vacating *out)
{
    struct scene *scene = m->scene;
    struct plan_view *view = &out->view;
    scene->ops->describe(scene, true, view);
    out->rounds = m->rounds;
    out->bare = m->bare;
    out->is_contended = m->is_contended;
    EACH_IN (i, &m->left)
        must_push(&out->vetoed, remark_on(scene, &m->left.at[i]));
    EACH_IN (i, &out->called_out) {
        const struct remark *remark = &out->called_out.at[i];
        if (remark->concern == CONCERN_RETURNS) {
            view->is_order_dependent = true;
            notes_doubt(scene->notes, scene->atoms, ASSUME_ORDER, remark->task,
                        atom_text(scene->atoms, scene->ops->concerns[CONCERN_RETURNS]));
        }
        const char *why = remark->concern == CONCERN_BARE ? "no controller would recreate it"
                                                          : scene->ops->concerns[remark->concern];
        if (remark->is_loss && m->how != DRAINED)
            must_push(&view->unplaced,
                      (struct unplaced_row){
                          remark->task, remark->task, {atom_text(scene->atoms, why)}, true});
    }
    bool is_no = out->vetoed.count;
    EACH_IN (i, &view->unplaced)
        is_no |= view->unplaced.at[i].counts;
    EACH_IN (i, &view->evicted)
        is_no |= view->evicted.at[i].counts;
    view->verdict = verdict_decide(is_no, scene->notes->doubts != m->doubts);
    view->is_order_dependent &= !is_no;
}

static bool fails_in(void *context, size_t rerun)
{
    struct move *m = context;
    struct trial trial = trial_begin(m->scene);
    m->rerun = rerun;
    bool fails = !carry_out(m, false);
    m->rerun = 0;
    trial_undo(m->scene, trial);
    return fails;
}

/* If it does, it is left standing. */
static bool succeeds_in(void *context, size_t rerun)
{
    struct move *m = context;
    struct trial trial = trial_begin(m->scene);
    m->rerun = rerun;
    bool succeeds = carry_out(m, false);
    m->rerun = 0;
    if (succeeds)
        trial_keep(m->scene);
    else
        trial_undo(m->scene, trial);
    return succeeds;
}

/* While our own order stands. */
static size_t count_reruns(struct move *m, struct trial trial, const struct plan_view *view)
{
    struct scene *scene = m->scene;
    size_t count = rerun_count(scene, outcome_tasks(m->outcome), TO_ANSWER);
    bool is_settled;
    if (!count || count_lost(m) || scene->status != STOW_OK)
        is_settled = true;
    else if (outcome_hinders(scene, trial, m->outcome))
        is_settled = outcome_has_misfit(scene, m->outcome);
    else if (count_failures(m))
        is_settled = is_vetoed_for_good(m) ||
                     (m->outcome->missed.count && outcome_is_hopeless(scene, m->outcome, false));
    else
        is_settled = view->verdict == VERDICT_NO || view->is_order_dependent ||
                     (!may_use_up_a_budget(m) && outcome_is_certain(scene, m->outcome));
    return is_settled ? 0 : count;
}

/* If some rerun succeeds, it is left standing, and takes the place of `*out` and of its notes. */
static bool find_a_rerun_that_succeeds(struct move *m, size_t reruns, struct notes_mark notes,
                                       struct vacating *out)
{
    struct vacating other = {.nodes = out->nodes, .how = m->how};
    m->report = &other;
    bool is_found = rerun_find(m->scene, reruns, succeeds_in, m);
    m->report = NULL;
    if (is_found) {
        notes_rewind(m->scene->notes, m->scene->atoms, notes);
        conclude(m, &other);
        view_depends_on_order(m->scene, &other.view);
    }
    vacating_free(is_found ? out : &other);
    *out = is_found ? other : *out;
    return is_found;
}

static struct vacating judge(struct move *m, enum manner manner)
{
    struct scene *scene = m->scene;
    struct vacating out = {.how = m->how};
    size_t begin = list_begin(scene->atoms);
    EACH_IN (i, m->nodes)
        list_add(scene->atoms, scene->ops->node_name(scene, m->nodes->at[i]));
    out.nodes = list_end(scene->atoms, begin);
    struct trial trial;
    m->report = &out;
    attempt(m, manner, &trial);
    struct notes_mark notes = notes_mark(scene->notes);
    conclude(m, &out);
    m->report = NULL;
    size_t reruns = count_reruns(m, trial, &out.view);
    bool is_standing = !reruns;
    if (reruns) {
        bool fails = count_failures(m);
        trial_undo(scene, trial);
        trial = trial_begin(scene);
        if (fails)
            is_standing = find_a_rerun_that_succeeds(m, reruns, notes, &out);
        else if (rerun_find(scene, reruns, fails_in, m))
            view_depends_on_order(scene, &out.view);
    }
    if (manner == AT_A_GLANCE) {
        trial_undo(scene, trial);
        return out;
    }
    if (!is_standing)
        carry_out(m, manner == IN_HASTE);
    trial_keep(scene);
    return out;
}

static struct vacating judge_one(struct move m, enum manner manner)
{
    struct outcome outcome = {0};
    m.outcome = &outcome;
    struct vacating out = judge(&m, manner);
    vec_free(&m.left);
    outcome_free(&outcome);
    return out;
}

struct vacating vacate(struct scene *scene, const struct node_list *nodes, enum leaving how)
{
    return judge_one((struct move){scene, nodes, how}, IN_FULL);
}

struct vacating vacate_batch(struct scene *scene, const struct node_list *nodes)
{
    bool is_large = nodes_count_tasks(scene->cluster, nodes) > MANY_TASKS;
    return judge_one((struct move){scene, nodes, DRAINED}, is_large ? IN_HASTE : IN_FULL);
}

struct vacating_list vacate_each(struct scene *scene, const struct region_list *regions,
                                 enum leaving how)
{
    struct vacating_list list = {0};
    EACH_IN (i, regions) {
        must_push(&list, judge_one((struct move){scene, &regions->at[i].nodes, how}, AT_A_GLANCE));
        list.at[i].name = regions->at[i].name;
    }
    return list;
}

void vacating_free(struct vacating *vacating)
{
    plan_view_free(&vacating->view);
    vec_free(&vacating->staying);
    vec_free(&vacating->called_out);
    vec_free(&vacating->vetoed);
}

void vacating_list_free(struct vacating_list *list)
{
    EACH_IN (i, list)
        vacating_free(&list->at[i]);
    vec_free(list);
}
