/* Implements availability.h. It sums the events of each workload and budget that the removal
 * touches, and takes the rest from the census, so its cost does not grow with the cluster. */
#include "whatif/questions/availability.h"

/* The sums of one workload's events. */
struct tally {
    const struct workload_id *workload;
    int64_t left, lost, blocked, with_node, returned, in_doubt; /* numbers of tasks */
    /* Numbers of ready tasks. `ready_guarded` are those of `ready_displaced` that `guard` counts.
     */
    int64_t ready_displaced, ready_guarded, ready_preempted, ready_with_node, ready_gained;
    int64_t starting_left, starting_gained;
    const char *guard; /* a budget that limits how many tasks a drain takes at once */
    int64_t max_parallel;
    bool is_job_failed;
    bool is_one_task; /* it has no controller, as a static pod has none */
    const char *broken_budget;
    bool budget_needs_starting; /* a budget is met only if starting tasks become ready */
};

/* How a removal changes the tasks that one budget counts. */
struct budget_change {
    int64_t ready, starting_left, starting_gained;
};

struct judge {
    struct simulation *sim;
    enum removal_mode how;
    VEC(struct tally) tallies;
    VEC(struct budget_change) budgets;
    struct map numbers; /* a workload_id or a budget's name -> its index above, plus one */
};

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static struct tally *tally_of(struct judge *j, const struct workload_id *workload)
{
    struct map_slot *slot = must_slot(&j->numbers, workload);
    if (!slot->number) {
        must_push(&j->tallies, (struct tally){workload});
        slot->number = (int64_t)j->tallies.count;
    }
    return &j->tallies.at[slot->number - 1];
}

static struct budget_change *change_of(struct judge *j, const char *budget)
{
    struct map_slot *slot = must_slot(&j->numbers, budget);
    if (!slot->number) {
        must_push(&j->budgets, (struct budget_change){0});
        slot->number = (int64_t)j->budgets.count;
    }
    return &j->budgets.at[slot->number - 1];
}

static void add_departure(struct judge *j, struct tally *t, const struct member *member)
{
    t->starting_left += member->is_starting;
    EACH (i, member->budgets) {
        struct budget_change *change = change_of(j, member->budgets[i]);
        change->ready -= member->is_ready;
        change->starting_left += member->is_starting;
    }
}

static void add_arrival(struct judge *j, struct tally *t, const struct member *member)
{
    t->ready_gained += member->is_ready;
    t->starting_gained += member->is_starting;
    EACH (i, member->budgets) {
        struct budget_change *change = change_of(j, member->budgets[i]);
        change->ready += member->is_ready;
        change->starting_gained += member->is_starting;
    }
}

static void add_displaced(struct tally *t, const struct member *member)
{
    t->left++;
    t->ready_displaced += member->is_ready;
    t->max_parallel = member->max_parallel;
    if (member->budgets && (!t->guard || t->guard == member->budgets[0])) {
        t->guard = member->budgets[0];
        t->ready_guarded += member->is_ready;
    }
}

static void add_event(struct judge *j, const struct member *member, enum member_change change)
{
    struct tally *t = tally_of(j, member->workload);
    switch (change) {
    case MEMBER_REPLACED:
    case MEMBER_LOST:
        t->lost += change == MEMBER_LOST;
        add_displaced(t, member);
        add_departure(j, t, member);
        return;
    case MEMBER_WITH_NODE:
        t->with_node++;
        t->is_one_task = member->task == member->workload->name;
        t->ready_with_node += member->is_ready;
        add_departure(j, t, member);
        return;
    case MEMBER_PREEMPTED:
        t->left++;
        t->ready_preempted += member->is_ready;
        add_departure(j, t, member);
        return;
    case MEMBER_BLOCKED:
        t->blocked++;
        return;
    case MEMBER_FAILS_THE_JOB:
        t->is_job_failed = true;
        return;
    case MEMBER_RETURNS:
    case MEMBER_MAY_RETURN:
    case MEMBER_STARTS:
        t->returned += change != MEMBER_STARTS;
        t->in_doubt += change == MEMBER_MAY_RETURN;
        add_arrival(j, t, member);
        return;
    }
}

/* A budget is broken only if the removal leaves it with fewer ready tasks. It is charged to the
 * workloads that end with fewer. */
static void check_budgets(struct judge *j, const struct member *member)
{
    struct tally *t = tally_of(j, member->workload);
    int64_t lacking = t->ready_displaced + t->ready_preempted - t->ready_gained;
    if (lacking + t->starting_gained <= 0)
        return;
    EACH (i, member->budgets) {
        struct task_count before = census_count(&j->sim->census, member->budgets[i]);
        struct budget_change change = *change_of(j, member->budgets[i]);
        int64_t spare = before.ready + change.ready - before.desired;
        if (lacking > 0 && change.ready < 0 && spare < 0)
            t->broken_budget = member->budgets[i];
        t->budget_needs_starting |=
            change.ready < change.starting_gained &&
            spare < before.starting - change.starting_left + change.starting_gained;
    }
}

/* With `all_return`, each task that gets a replacement is taken to come back, and be ready. */
static struct judge add_events(struct simulation *sim, const struct member_events *events,
                               enum removal_mode how, bool all_return)
{
    struct judge j = {sim, how};
    EACH_OF (const struct member_event, event, events->at, events->count) {
        add_event(&j, &event->member, event->change);
        struct member replacement = event->member;
        replacement.is_ready = true;
        if (all_return && event->change == MEMBER_REPLACED)
            add_event(&j, &replacement, MEMBER_RETURNS);
    }
    for (size_t i = 0; j.budgets.count && i < events->count; i++)
        if (events->at[i].member.budgets && events->at[i].member.is_ready)
            check_budgets(&j, &events->at[i].member);
    return j;
}

static void judge_free(struct judge *j)
{
    vec_free(&j->tallies);
    vec_free(&j->budgets);
    map_free(&j->numbers);
}

/* Returns the most ready tasks that can be away from the removed nodes at once. A drain waits for
 * replacements once it has used what a budget can spare. */
static int64_t most_displaced_at_once(const struct judge *j, const struct tally *t)
{
    if (j->how != DRAINED)
        return t->ready_displaced;
    struct task_count guard = census_count(&j->sim->census, t->guard);
    int64_t most = t->ready_displaced - t->ready_guarded +
                   lesser(t->ready_guarded, greater(guard.ready - guard.desired, 1));
    return t->max_parallel ? lesser(most, t->max_parallel) : most;
}

static bool must_keep_a_ready_task(const struct tally *t, const struct workload_row *row)
{
    return t->workload->style == STYLE_SERVICE && row->replicas > 1;
}

static enum workload_state state_of(const struct tally *t, const struct workload_row *row)
{
    bool lacks_tasks = t->returned < t->left;
    if (t->blocked)
        return WORKLOAD_BLOCKS;
    if (!row->ready_before)
        return WORKLOAD_WAS_DOWN;
    if (!row->ready_after || (must_keep_a_ready_task(t, row) && !row->ready_least))
        return WORKLOAD_DOWN;
    return t->broken_budget ? WORKLOAD_OVER_BUDGET
           : lacks_tasks    ? WORKLOAD_DEGRADED
           : t->in_doubt    ? WORKLOAD_UNKNOWN
                            : WORKLOAD_MOVES;
}

/* Returns how many tasks do not come back, apart from those that the user lets a drain give up. */
static int64_t count_missing(const struct judge *j, const struct tally *t)
{
    return t->left - t->returned - (j->how == DRAINED ? t->lost : 0);
}

static bool fails(const struct judge *j, const struct tally *t, enum workload_state state)
{
    const struct simulation *sim = j->sim;
    bool is_given_up = j->how == DRAINED && t->lost == t->left;
    bool lacks_tasks = count_missing(j, t) > 0;
    if (j->how == DRAINED && sim->drains_must_replace_all && lacks_tasks)
        return true;
    if (!selection_has(&sim->selection, t->workload->name))
        return false;
    return sim->requires_availability ? state >= WORKLOAD_OVER_BUDGET && !is_given_up : lacks_tasks;
}

static bool is_singled_out(const struct judge *j, const struct tally *t)
{
    return j->sim->requires_availability &&
           selection_singles_out(&j->sim->selection, t->workload->name);
}

/* A DaemonSet needs no task on a node that is gone. But one that the user asks about must still
 * have a ready task somewhere, unless the nodes are only drained, which leaves its tasks running.
 */
static bool ends_with_nodes(const struct judge *j, const struct tally *t)
{
    return t->with_node && !t->left && !t->is_one_task && j->how != DRAINED &&
           is_singled_out(j, t) &&
           census_count(&j->sim->census, t->workload).ready == t->ready_with_node;
}

static struct workload_row row_of(const struct judge *j, const struct tally *t)
{
    const struct census *census = &j->sim->census;
    struct task_count before = census_count(census, t->workload);
    struct workload_row row = {t->workload->name, t->workload->kind,
                               .replicas = greater(before.tasks - t->with_node, before.desired),
                               .ready_before = before.ready - t->ready_with_node};
    int64_t unharmed = row.ready_before - t->ready_preempted;
    bool has_stopped =
        t->is_job_failed || (t->workload->style == STYLE_GANG && t->returned < t->left);
    row.ready_after = has_stopped ? 0 : greater(unharmed - t->ready_displaced, 0) + t->ready_gained;
    row.ready_least = lesser(greater(unharmed - most_displaced_at_once(j, t), 0), row.ready_after);
    if (ends_with_nodes(j, t)) {
        row.replicas = before.tasks;
        row.ready_before = before.ready;
    }
    row.state = state_of(t, &row);
    /* The state has the benefit of the doubt about the new tasks, and the numbers do not. */
    row.ready_after = greater(row.ready_after - t->starting_gained, 0);
    row.ready_least = lesser(row.ready_least, row.ready_after);
    row.budget = t->broken_budget;
    row.budget_desired = census_count(census, row.budget).desired;
    row.affects_verdict = t->blocked || fails(j, t, row.state);
    return row;
}

static bool is_touched(const struct judge *j, const struct tally *t)
{
    return t->left || t->blocked || ends_with_nodes(j, t);
}

static size_t count_failures_of(struct judge j, struct map *failing)
{
    size_t count = 0;
    EACH_OF (const struct tally, t, j.tallies.at, j.tallies.count) {
        if (!(t->left || ends_with_nodes(&j, t)) || !fails(&j, t, row_of(&j, t).state))
            continue;
        count += (size_t)greater(count_missing(&j, t), 1);
        if (failing)
            must_slot(failing, t->workload);
    }
    judge_free(&j);
    return count;
}

size_t availability_count_failures(struct simulation *sim, const struct member_events *events,
                                   enum removal_mode how)
{
    return count_failures_of(add_events(sim, events, how, false), NULL);
}

size_t availability_count_sure_failures(struct simulation *sim, const struct member_events *leaving,
                                        enum removal_mode how, struct map *failing)
{
    return count_failures_of(add_events(sim, leaving, how, true), failing);
}

static void doubt_readiness(struct simulation *sim, const struct workload_row *row, const char *why)
{
    notes_doubt(sim->notes, sim->atoms, ASSUME_READY,
                atom_format(sim->atoms, "%s %s", row->kind, row->workload),
                atom_text(sim->atoms, why));
}

static void note_doubt(const struct judge *j, const struct tally *t, const struct workload_row *row)
{
    struct simulation *sim = j->sim;
    if (row->state == WORKLOAD_WAS_DOWN && is_singled_out(j, t))
        doubt_readiness(sim, row, "has no ready replica now, so its availability cannot be judged");
    if (!sim->requires_availability || row->state >= WORKLOAD_BLOCKS || !row->ready_before ||
        !selection_has(&sim->selection, row->workload))
        return;
    int64_t starting = census_count(&sim->census, t->workload).starting - t->starting_left;
    if (t->budget_needs_starting ||
        starting >= (must_keep_a_ready_task(t, row) ? row->ready_least : row->ready_after))
        doubt_readiness(sim, row,
                        "stays available only if a replica that is not ready yet becomes ready");
}

static int most_serious_first(const void *left, const void *right)
{
    const struct workload_row *a = left, *b = right;
    return a->state != b->state         ? ORDER(b->state, a->state)
           : a->workload != b->workload ? strcmp(a->workload, b->workload)
                                        : strcmp(a->kind, b->kind);
}

static void add_row(struct workload_view *out, struct workload_row row)
{
    if (row.state == WORKLOAD_MOVES)
        must_push(&out->moved, row.workload);
    else
        must_push(&out->harmed, row);
}

static bool is_more_serious(const struct workload_row *a, const struct workload_row *b)
{
    return a->affects_verdict != b->affects_verdict ? a->affects_verdict : a->state > b->state;
}

void availability_describe(struct simulation *sim, const struct member_events *events,
                           enum removal_mode how, struct workload_view *out, struct map *failed)
{
    struct judge j = add_events(sim, events, how, false);
    struct map failing = {0}, numbers = {0};
    VEC(struct workload_row) worst_roles = {0}; /* one for each workload that has roles */
    EACH_OF (const struct tally, t, j.tallies.at, j.tallies.count) {
        if (!is_touched(&j, t))
            continue;
        struct workload_row row = row_of(&j, t);
        note_doubt(&j, t, &row);
        if (t->workload->role) {
            const void *key[] = {row.workload, row.kind};
            const void *both = atom_array(sim->atoms, key, COUNT_OF(key));
            size_t number = must_row(&numbers, both, &worst_roles, row);
            if (is_more_serious(&row, &worst_roles.at[number]))
                worst_roles.at[number] = row;
        } else {
            add_row(out, row);
        }
        if (failed && row.affects_verdict)
            must_slot(&failing, t->workload);
    }
    EACH_IN (i, &worst_roles)
        add_row(out, worst_roles.at[i]);
    vec_free(&worst_roles);
    map_free(&numbers);
    for (size_t i = 0; failing.count && i < events->count; i++)
        if (map_find(&failing, MAP_KEY(events->at[i].member.workload)))
            must_slot(failed, events->at[i].member.task);
    vec_sort(&out->harmed, most_serious_first);
    map_free(&failing);
    judge_free(&j);
}
