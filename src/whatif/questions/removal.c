/* A move: the tasks of some nodes leave, and their replacements are placed. Its reruns differ in
 * the order in which tasks leave, which is then the order of their replacements. */
#include "whatif/questions/removal.h"

#include "base/core/mix.h"
#include "whatif/questions/order_proofs.h"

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
    struct simulation *sim;
    const struct node_list *nodes;
    enum removal_mode how;
    bool wakes_all, closes; /* the latter, as opposed to only shutting */
    struct outcome *outcome;
    struct removal_result *report; /* NULL for none */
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

static struct task_note remark_on(struct simulation *sim, const struct resident *resident)
{
    return (struct task_note){sim->ops->task_name(sim, resident->task),
                              sim->ops->node_name(sim, resident->node), resident->veto};
}

static void report_tenant(struct move *m, const struct resident *resident,
                          struct task_impact impact)
{
    struct removal_result *report = m->report;
    report->displaced += impact.kind <= IMPACT_LOST;
    if (impact.kind == IMPACT_PINNED && m->how == DRAINED)
        must_push(&report->staying, remark_on(m->sim, resident));
    EACH_BIT (warning, impact.warnings) {
        struct task_note remark = remark_on(m->sim, resident);
        remark.warning = (enum removal_warning)warning;
        remark.is_loss = impact.kind == IMPACT_LOST && impact.loss_cause == warning;
        must_push(&report->warnings, remark);
    }
}

static void gather_residents(struct move *m)
{
    struct simulation *sim = m->sim;
    m->left.count = 0;
    EACH_IN (i, m->nodes)
        EACH_TASK_ON (task, sim->cluster, m->nodes->at[i])
            must_push(&m->left, (struct resident){task, m->nodes->at[i]});
    vec_sort(&m->left, in_turn);
    size_t going = 0;
    EACH_IN (i, &m->left) {
        struct task_impact impact = sim->ops->removal->impact_on(sim, m->left.at[i].task, m->how);
        if (m->report)
            report_tenant(m, &m->left.at[i], impact);
        m->left.at[i].is_bare = impact.kind == IMPACT_LOST;
        m->may_return |= (impact.warnings & BIT(WARNING_MAY_RETURN)) != 0;
        /* On a node that cannot be reached, nothing finishes ending. */
        if (m->how == DELETED || impact.kind <= IMPACT_LOST ||
            (impact.kind == IMPACT_ENDING && m->how == DRAINED))
            m->left.at[going++] = m->left.at[i];
    }
    m->left.count = going;
}

static void close_nodes(struct move *m)
{
    struct cluster *cluster = m->sim->cluster;
    EACH_IN (i, m->nodes) {
        node_id node = m->nodes->at[i];
        while (cluster->nodes[node].first_holder != NO_TASK)
            must_succeed(task_hold(cluster, cluster->nodes[node].first_holder, NO_NODE, 0));
        must_succeed(node_set_disabled(cluster, node, true));
        if (m->closes && m->how != DELETED)
            m->sim->ops->removal->mark_node(m->sim, node, m->how);
    }
}

/* Returns whether any has gone. After each `batch` that has, unless that is 0, it settles. */
static bool evict_what_may_go(struct move *m, size_t batch)
{
    struct simulation *sim = m->sim;
    size_t left = 0, gone = 0;
    EACH_IN (i, &m->left) {
        struct resident resident = m->left.at[i];
        if (task_at(sim->cluster, resident.task)->node != resident.node)
            continue; /* it has been a victim meanwhile */
        resident.veto =
            m->how == DRAINED && sim->ops->removal->permit_eviction
                ? sim->ops->removal->permit_eviction(sim, resident.task, &m->is_contended)
                : NULL;
        if (resident.veto) {
            m->left.at[left++] = resident;
            continue;
        }
        sim->ops->removal->displace(sim, resident.task, m->how);
        m->bare += resident.is_bare;
        gone++;
        if (batch && gone % batch == 0 && i + 1 < m->left.count)
            sim->ops->removal->place_replacements(sim, m->outcome);
    }
    m->left.count = left;
    return gone;
}

/* Sorts the residents into the rerun's order, and sets the cluster's chance. Returns how many leave
 * before a replacement is placed, or 0 for all of them. */
static size_t take_liberties(struct move *m)
{
    struct cluster *cluster = m->sim->cluster;
    struct perturbation perturbation = rerun_variation(m->sim, m->rerun);
    bool trickles = perturbation.ignores_priority, priorities_differ = false;
    /* kubectl empties one node after another. */
    bool goes_by_node = m->how == DRAINED && trickles && perturbation.order == ORDER_SHUFFLED;
    EACH_IN (i, &m->left) {
        struct resident *own = &m->left.at[i];
        const struct task *task = task_at(cluster, own->task);
        own->turn = goes_by_node ? mix(perturbation.tie_seed, own->node) : 0;
        own->rank = perturbation_rank(cluster, &perturbation, task->name, task->group->spec, i);
        priorities_differ |=
            task->group->spec->priority != task_spec(cluster, m->left.at[0].task)->priority;
    }
    vec_sort(&m->left, in_turn);
    /* Tasks that waited already, and those of nodes that are deleted at once, cannot be given their
     * turns by leaving in turn. */
    if (perturbation.order == ORDER_SHUFFLED &&
        (m->has_rivals || (m->how == DELETED && trickles && priorities_differ)))
        perturbation.shuffle_seed = m->rerun;
    perturbation.order = ORDER_AS_GIVEN;
    cluster->perturbation = perturbation;
    size_t batches = m->left.count > FEW_TASKS ? FEWEST_BATCHES : MOST_BATCHES;
    return trickles && m->how != DELETED ? (m->left.count + batches - 1) / batches : 0;
}

static size_t count_failures(const struct move *m)
{
    return m->left.count + m->outcome->unplaced.count;
}

static size_t count_lost(const struct move *m)
{
    return m->how == DRAINED ? 0 : m->bare;
}

/* As kubectl does, it asks again for as long as replacements come up and give budgets back. */
static bool carry_out(struct move *m, bool takes_sample)
{
    struct simulation *sim = m->sim;
    struct cluster *cluster = sim->cluster;
    if (m->report)
        m->report->displaced = m->report->staying.count = m->report->warnings.count = 0;
    m->is_contended = m->may_return = false;
    m->bare = 0;
    m->doubts = sim->notes->doubts;
    gather_residents(m);
    cluster->perturbation =
        (struct perturbation){takes_sample ? GLANCE_SAMPLE : 0, 0, cluster->arrivals};
    size_t batch = m->rerun ? take_liberties(m) : 0;
    sim->ops->run->resume(sim, m->wakes_all);
    close_nodes(m);
    m->rounds = evict_what_may_go(m, batch);
    for (size_t i = 0; m->closes && m->how == DELETED && i < m->nodes->count; i++)
        must_succeed(node_remove(cluster, m->nodes->at[i]));
    sim->ops->removal->place_replacements(sim, m->outcome);
    for (; evict_what_may_go(m, 0); m->rounds++)
        sim->ops->removal->place_replacements(sim, m->outcome);
    cluster->perturbation = (struct perturbation){0};
    m->has_rivals = m->outcome->competitors;
    return !count_failures(m);
}

/* Leaves `*trial` open. */
static void attempt(struct move *m, enum manner manner, struct trial *trial)
{
    struct simulation *sim = m->sim;
    *trial = trial_begin(sim);
    bool can_close = sim->ops->removal->mark_node != NULL, is_hasty = manner == IN_HASTE;
    m->closes = can_close && manner != AT_A_GLANCE;
    if (manner == AT_A_GLANCE) {
        if (carry_out(m, true) && !m->outcome->departures)
            return;
        /* A refusal's cause may depend on a node's taints, but closing it clears the cache. */
        bool explains =
            m->report && m->outcome->unplaced.count && sim->cluster->node_count <= GLANCE_SAMPLE;
        m->closes = can_close &&
                    (m->how == DELETED || explains || sim->ops->removal->needs_marked_nodes(sim));
        is_hasty = !m->report && outcome_tasks(m->outcome) > MANY_TASKS;
        if ((is_hasty || (m->rerun && !m->outcome->departures)) && !m->closes)
            return;
        trial_undo(sim, *trial);
        *trial = trial_begin(sim);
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
    return m->left.count && !m->outcome->unplaced.count && !may_use_up_a_budget(m);
}

struct vacated removal_count_failures(struct simulation *sim, const struct node_list *nodes,
                                      enum removal_mode how, size_t rerun, struct outcome *out)
{
    struct move m = {sim, nodes, how, .outcome = out, .rerun = rerun};
    struct trial trial;
    attempt(&m, AT_A_GLANCE, &trial);
    trial_keep(sim);
    struct vacated vacated = {count_failures(&m), count_lost(&m), is_vetoed_for_good(&m),
                              m.is_contended, m.may_return};
    vec_free(&m.left);
    return vacated;
}

static void conclude(struct move *m, struct removal_result *out)
{
    struct simulation *sim = m->sim;
    struct plan_view *view = &out->view;
    sim->ops->run->describe(sim, true, view);
    out->rounds = m->rounds;
    out->unreplaced = m->bare;
    out->is_contended = m->is_contended;
    EACH_IN (i, &m->left)
        must_push(&out->blocked, remark_on(sim, &m->left.at[i]));
    EACH_IN (i, &out->warnings) {
        const struct task_note *remark = &out->warnings.at[i];
        if (remark->warning == WARNING_MAY_RETURN) {
            view->is_order_dependent = true;
            notes_doubt(
                sim->notes, sim->atoms, ASSUME_ORDER, remark->task,
                atom_text(sim->atoms, sim->ops->removal->warning_texts[WARNING_MAY_RETURN]));
        }
        const char *why = remark->warning == WARNING_NO_CONTROLLER
                              ? "no controller would recreate it"
                              : sim->ops->removal->warning_texts[remark->warning];
        if (remark->is_loss && m->how != DRAINED)
            must_push(&view->unplaced,
                      (struct unplaced_row){
                          remark->task, remark->task, {atom_text(sim->atoms, why)}, true});
    }
    bool is_no = out->blocked.count;
    EACH_IN (i, &view->unplaced)
        is_no |= view->unplaced.at[i].affects_verdict;
    EACH_IN (i, &view->evicted)
        is_no |= view->evicted.at[i].affects_verdict;
    view->verdict = verdict_decide(is_no, sim->notes->doubts != m->doubts);
    view->is_order_dependent &= !is_no;
}

static bool fails_in(void *context, size_t rerun)
{
    struct move *m = context;
    struct trial trial = trial_begin(m->sim);
    m->rerun = rerun;
    bool fails = !carry_out(m, false);
    m->rerun = 0;
    trial_undo(m->sim, trial);
    return fails;
}

/* If it does, it is left standing. */
static bool succeeds_in(void *context, size_t rerun)
{
    struct move *m = context;
    struct trial trial = trial_begin(m->sim);
    m->rerun = rerun;
    bool succeeds = carry_out(m, false);
    m->rerun = 0;
    if (succeeds)
        trial_keep(m->sim);
    else
        trial_undo(m->sim, trial);
    return succeeds;
}

/* While our own order stands. */
static size_t count_reruns(struct move *m, struct trial trial, const struct plan_view *view)
{
    struct simulation *sim = m->sim;
    size_t count = rerun_count(sim, outcome_tasks(m->outcome), RERUNS_FOR_ANSWER);
    bool is_settled;
    if (!count || count_lost(m) || sim->status != STOW_OK)
        is_settled = true;
    else if (outcome_has_start_failure(sim, trial, m->outcome))
        is_settled = outcome_fails_on_empty_nodes(sim, m->outcome);
    else if (count_failures(m))
        is_settled = is_vetoed_for_good(m) ||
                     (m->outcome->unplaced.count && outcome_always_fails(sim, m->outcome, false));
    else
        is_settled = view->verdict == VERDICT_NO || view->is_order_dependent ||
                     (!may_use_up_a_budget(m) && outcome_always_succeeds(sim, m->outcome));
    return is_settled ? 0 : count;
}

/* If some rerun succeeds, it is left standing, and takes the place of `*out` and of its notes. */
static bool find_a_rerun_that_succeeds(struct move *m, size_t reruns, struct notes_mark notes,
                                       struct removal_result *out)
{
    struct removal_result other = {.nodes = out->nodes, .how = m->how};
    m->report = &other;
    bool is_found = rerun_find(m->sim, reruns, succeeds_in, m);
    m->report = NULL;
    if (is_found) {
        notes_rewind(m->sim->notes, m->sim->atoms, notes);
        conclude(m, &other);
        view_mark_order_dependent(m->sim, &other.view);
    }
    removal_result_free(is_found ? out : &other);
    *out = is_found ? other : *out;
    return is_found;
}

static struct removal_result judge(struct move *m, enum manner manner)
{
    struct simulation *sim = m->sim;
    struct removal_result out = {.how = m->how};
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, m->nodes)
        list_add(sim->atoms, sim->ops->node_name(sim, m->nodes->at[i]));
    out.nodes = list_end(sim->atoms, begin);
    struct trial trial;
    m->report = &out;
    attempt(m, manner, &trial);
    struct notes_mark notes = notes_mark(sim->notes);
    conclude(m, &out);
    m->report = NULL;
    size_t reruns = count_reruns(m, trial, &out.view);
    bool is_standing = !reruns;
    if (reruns) {
        bool fails = count_failures(m);
        trial_undo(sim, trial);
        trial = trial_begin(sim);
        if (fails)
            is_standing = find_a_rerun_that_succeeds(m, reruns, notes, &out);
        else if (rerun_find(sim, reruns, fails_in, m))
            view_mark_order_dependent(sim, &out.view);
    }
    if (manner == AT_A_GLANCE) {
        trial_undo(sim, trial);
        return out;
    }
    if (!is_standing)
        carry_out(m, manner == IN_HASTE);
    trial_keep(sim);
    return out;
}

static struct removal_result judge_one(struct move m, enum manner manner)
{
    struct outcome outcome = {0};
    m.outcome = &outcome;
    struct removal_result out = judge(&m, manner);
    vec_free(&m.left);
    outcome_free(&outcome);
    return out;
}

struct removal_result removal_simulate(struct simulation *sim, const struct node_list *nodes,
                                       enum removal_mode how)
{
    return judge_one((struct move){sim, nodes, how}, IN_FULL);
}

struct removal_result removal_simulate_batch(struct simulation *sim, const struct node_list *nodes)
{
    bool is_large = nodes_count_tasks(sim->cluster, nodes) > MANY_TASKS;
    return judge_one((struct move){sim, nodes, DRAINED}, is_large ? IN_HASTE : IN_FULL);
}

struct removal_result_list removal_simulate_each(struct simulation *sim,
                                                 const struct node_group_list *groups,
                                                 enum removal_mode how)
{
    struct removal_result_list list = {0};
    EACH_IN (i, groups) {
        must_push(&list, judge_one((struct move){sim, &groups->at[i].nodes, how}, AT_A_GLANCE));
        list.at[i].name = groups->at[i].name;
    }
    return list;
}

void removal_result_free(struct removal_result *vacating)
{
    plan_view_free(&vacating->view);
    vec_free(&vacating->staying);
    vec_free(&vacating->warnings);
    vec_free(&vacating->blocked);
}

void removal_result_list_free(struct removal_result_list *list)
{
    EACH_IN (i, list)
        removal_result_free(&list->at[i]);
    vec_free(list);
}
