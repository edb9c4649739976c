/* Implements relocation_search.h.
 *
 * The bound knows nothing of where replacements go, so a large search that backtracked from a
 * homeless one would meet it again in countless equal choices. A quick search therefore stops at
 * its first complete choice. If that fails, it caps the moves of tasks as large as the homeless
 * one, and starts again. */
#include "whatif/questions/relocation_search.h"

#include "sched/engine/choose.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/relocation_landing.h"
#include "whatif/questions/weighted_id.h"

enum {
    MAX_RESTARTS = 24,
    /* One search may take this many steps, and more for each of the bound's moves and nodes. */
    BASE_STEPS = 20000,
    STEPS_PER_MOVE = 16,
    /* The steps for choosing a given number of tasks from one node, beyond that number. */
    SUBSET_STEPS = 256,
};

/* At most `most` tasks that request at least `requests` may move. */
struct size_cap {
    const struct amount *requests;
    size_t most, used;
};

struct search {
    struct relocation_problem *problem;
    struct simulation *sim;
    struct cluster *cluster;
    uint32_t domain;
    struct departure_list departures;
    VEC(struct size_cap) caps;
    int64_t steps_left;
    bool is_quick;
    bool is_eager; /* a node is passed over only if it can take no probe */
    bool is_stopped;
    bool may_restart; /* a quick search has failed, and `learnt` is the cap to add */
    struct size_cap learnt;
    bool is_complete;   /* no choice that might work has been left out */
    size_t fewest_seen; /* among the complete choices, whether or not their replacements landed */
};

/* The probes from `first` up to `end`, which are alike. */
struct batch {
    size_t first, end;
    struct move_bound bound;
};

/* The choices for one node. */
struct visit {
    const struct batch *batch;
    size_t position, left; /* of the node in the bound, and the probes that need nodes */
    node_id node;
    VEC(struct weighted_id) tasks; /* that may move, the most useful first */
    size_t here;                   /* how many probes go to this node */
    int64_t subset_steps;
    bool reads_tasks; /* a filter may reject the node for a task that uses nothing it lacks */
};

static void place_batch(struct search *s, size_t first);
static void visit_node(struct search *s, const struct batch *batch, size_t position, size_t left);

bool probes_are_alike(const struct cluster *cluster, const struct probe *a, const struct probe *b)
{
    return task_spec(cluster, a->task) == task_spec(cluster, b->task) && a->is_free == b->is_free &&
           a->is_in_slice == b->is_in_slice;
}

static void spend(struct search *s, size_t steps)
{
    s->steps_left -= (int64_t)steps;
    s->problem->steps_left -= (int64_t)steps;
    if (s->steps_left < 0) {
        s->is_stopped = true;
        s->is_complete = false;
    }
}

/* Returns the widest domain around the node that may hold a slice, or UINT32_MAX if none may. */
static uint32_t slice_domain_of(const struct relocation_problem *p, node_id node)
{
    uint32_t found = UINT32_MAX;
    for (uint32_t at = p->tree.domain_of.at[node];
         p->tree.domains.at[at].tier <= p->group.slice_tier; at = p->tree.domains.at[at].parent)
        found = at;
    return found;
}

static const struct tree_domain *domain_for(const struct relocation_problem *p, uint32_t domain,
                                            const struct probe *probe)
{
    return &p->tree.domains.at[probe->is_free ? ROOT_DOMAIN : domain];
}

static struct batch batch_make(struct relocation_problem *p, uint32_t domain, size_t first)
{
    const struct probe *probes = p->group.probes.at;
    struct batch batch = {first, first + 1};
    while (batch.end < p->group.probes.count &&
           probes_are_alike(p->sim->cluster, &probes[first], &probes[batch.end]))
        batch.end++;
    size_t count = batch.end - first;
    bool has_slices = probes[first].is_in_slice && count % p->group.slice_size == 0;
    batch.bound =
        (struct move_bound){probes[first].task, count, has_slices ? p->group.slice_size : 1};
    const struct tree_domain *within = domain_for(p, domain, &probes[first]);
    for (uint32_t i = within->first_node; i < within->node_end; i++) {
        node_id node = p->tree.nodes.at[i];
        uint32_t slice_domain = has_slices ? slice_domain_of(p, node) : 0;
        if (slice_domain != UINT32_MAX)
            move_bound_add_node(&batch.bound, &p->movable, node, slice_domain);
    }
    move_bound_finish(&batch.bound);
    return batch;
}

static bool is_under_cap(const struct cluster *cluster, task_id task, const struct size_cap *cap)
{
    EACH_AMOUNT (r, cap->requests)
        if (task_amount(cluster, task, cap->requests[r].resource) < cap->requests[r].value)
            return false;
    return true;
}

/* Adds `change` to the use of the task's caps. Returns whether they all allow it. */
static bool charge_caps(struct search *s, task_id task, int change)
{
    bool is_allowed = true;
    EACH_OF (struct size_cap, cap, s->caps.at, s->caps.count) {
        if (is_under_cap(s->cluster, task, cap))
            is_allowed &= (cap->used += (size_t)change) <= cap->most;
    }
    return is_allowed;
}

static struct size_cap cap_for(const struct search *s, task_id homeless)
{
    struct size_cap cap = {task_spec(s->cluster, homeless)->requests};
    EACH_OF (const struct departure, departure, s->departures.at, s->departures.count)
        cap.most += departure->has_landed && is_under_cap(s->cluster, departure->replacement, &cap);
    return cap;
}

/* Judges a choice in which every probe has a node. */
static void judge_choice(struct search *s)
{
    struct relocation_problem *p = s->problem;
    struct landing landing = {s->sim, &p->group, &s->departures};
    struct relocations found = {0};
    size_t count = s->departures.count;
    s->fewest_seen = count < s->fewest_seen ? count : s->fewest_seen;
    if (landing_find(&landing, &found)) {
        relocations_free(&p->best);
        p->best = found;
        p->fewest = count;
    } else {
        relocations_free(&found);
        s->may_restart = s->is_quick && landing.homeless != NO_TASK;
        if (s->may_restart)
            s->learnt = cap_for(s, landing.homeless);
    }
    s->is_stopped |= s->is_quick;
    spend(s, landing.placements);
}

/* Binds the visit's probes to its node, and goes on to the next node. */
static void place_probes(struct search *s, const struct visit *v)
{
    const struct probe *probes = &s->problem->group.probes.at[v->batch->end - v->left];
    struct trial trial = trial_begin(s->sim);
    size_t placed = 0;
    while (placed < v->here && assign_if_fits(s->sim, probes[placed].task, v->node))
        placed++;
    if (placed == v->here)
        visit_node(s, v->batch, v->position + 1, v->left - v->here);
    trial_undo(s->sim, trial);
}

static const struct amount *requests_of(const struct search *s, const struct visit *v)
{
    return task_spec(s->cluster, v->batch->bound.probe)->requests;
}

/* Returns how much the task uses of what the node lacks for `copies` probes, in probes. */
static double usefulness(const struct search *s, const struct visit *v, task_id task, size_t copies)
{
    const struct amount *requests = requests_of(s, v);
    double sum = 0;
    EACH_AMOUNT (r, requests)
        if (node_lack(s->cluster, v->node, requests[r], copies))
            sum += (double)task_amount(s->cluster, task, requests[r].resource) /
                   (double)requests[r].value;
    return sum;
}

/* Returns whether `count` more of the tasks from `first` on might free what the node lacks. */
static bool may_suffice(const struct search *s, const struct visit *v, size_t first, size_t count)
{
    const struct amount *requests = requests_of(s, v);
    EACH_AMOUNT (r, requests) {
        wide lack = node_lack(s->cluster, v->node, requests[r], v->here), largest = 0, sum = 0;
        for (size_t i = first; lack && i < v->tasks.count; i++) {
            wide amount = task_amount(s->cluster, v->tasks.at[i].id, requests[r].resource);
            largest = wide_max(largest, amount);
            sum += amount;
        }
        if (wide_min(sum, largest * (wide)count) < lack)
            return false;
    }
    return first + count <= v->tasks.count;
}

static bool are_interchangeable(struct simulation *sim, task_id a, task_id b)
{
    const struct removal_ops *removal = sim->ops->removal;
    return task_at(sim->cluster, a)->group == task_at(sim->cluster, b)->group &&
           (!removal->budget_of ||
            removal->budget_of(sim, a).number == removal->budget_of(sim, b).number);
}

/* Tries each way of taking `count` more of the tasks from `first` on off the node. */
static void choose_tasks(struct search *s, struct visit *v, size_t first, size_t count)
{
    const struct fix_ops *ops = s->sim->ops->fixes;
    if (!count && may_suffice(s, v, first, 0))
        place_probes(s, v);
    task_id last = NO_TASK;
    for (size_t i = first; count && !s->is_stopped && may_suffice(s, v, i, count); i++) {
        task_id task = v->tasks.at[i].id;
        if (s->departures.count + count >= s->problem->fewest)
            return;
        if ((!v->reads_tasks && usefulness(s, v, task, v->here) <= 0) ||
            (last != NO_TASK && are_interchangeable(s->sim, last, task)))
            continue;
        if (v->subset_steps-- <= 0) {
            s->is_complete = false;
            return;
        }
        spend(s, 1);
        /* Earlier moves may have used up the task's disruption budget. */
        if (charge_caps(s, task, 1) && ops->can_move(s->sim, task)) {
            struct trial trial = trial_begin(s->sim);
            must_push(&s->departures,
                      (struct departure){task, ops->start_move(s->sim, task), v->node});
            choose_tasks(s, v, i + 1, count - 1);
            s->departures.count--;
            trial_undo(s->sim, trial);
            last = task;
        }
        charge_caps(s, task, -1);
    }
}

static void list_tasks(struct search *s, struct visit *v, size_t most)
{
    v->reads_tasks = simulation_task_class(s->sim, v->batch->bound.probe)->reads_tasks;
    EACH_TASK_ON (task, s->cluster, v->node) {
        double use = usefulness(s, v, task, most);
        if ((use <= 0 && !v->reads_tasks) || !task_is_movable(&s->problem->movable, task))
            continue;
        if (charge_caps(s, task, 1) && s->sim->ops->fixes->can_move(s->sim, task))
            must_push(&v->tasks, (struct weighted_id){-use, task});
        charge_caps(s, task, -1);
    }
    vec_sort(&v->tasks, lightest_first);
}

/* Tries the choices for a node in the order of the fewest moves that each could lead to. */
static void visit_node(struct search *s, const struct batch *batch, size_t position, size_t left)
{
    const struct move_bound *bound = &batch->bound;
    size_t total = move_bound_from(bound, position, left), made = s->departures.count;
    if (made + total >= s->problem->fewest)
        return;
    if (!left) {
        place_batch(s, batch->end);
        return;
    }
    const struct bound_node *entry = &bound->nodes.at[position];
    const uint32_t *costs = &bound->costs.at[entry->first_cost];
    size_t most = entry->most < left ? entry->most : left;
    struct visit v = {batch, position, left, entry->node};
    spend(s, 1);
    list_tasks(s, &v, most);
    while (!s->is_stopped && made + total < s->problem->fewest) {
        size_t next = IMPOSSIBLE_MOVES;
        for (v.here = most + 1; v.here-- > s->is_eager && !s->is_stopped;) {
            size_t later = move_bound_from(bound, position + 1, left - v.here);
            size_t low = later + costs[v.here], high = later + (v.here ? v.tasks.count : 0);
            size_t again = total < low ? low : total + 1;
            next = again <= high && again < next ? again : next;
            v.subset_steps = SUBSET_STEPS + (int64_t)v.tasks.count;
            if (low <= total && total <= high)
                choose_tasks(s, &v, 0, total - later);
        }
        total = next;
    }
    vec_free(&v.tasks);
    if (s->is_eager && !s->is_stopped)
        visit_node(s, batch, position + 1, left);
}

/* Binds the probes from `first` on where they fit without moves, if they all do. Each prefers the
 * nodes of the earlier probes, which are cordoned anyway. */
static bool place_the_rest(struct search *s, size_t first)
{
    const struct relocation_problem *p = s->problem;
    size_t blocks = s->cluster->block_count;
    uint64_t *taken = must(calloc(3 * blocks + 1, sizeof *taken)), *within = taken + blocks,
             *both = within + blocks;
    const struct tree_domain *domain = &p->tree.domains.at[s->domain];
    for (uint32_t i = domain->first_node; i < domain->node_end; i++)
        bits_add(within, p->tree.nodes.at[i]);
    node_id node = 0;
    for (size_t i = 0; node != NO_NODE && i < p->group.probes.count; i++) {
        const struct probe *probe = &p->group.probes.at[i];
        const uint64_t *allowed = probe->is_free ? s->cluster->present : within;
        node = task_at(s->cluster, probe->task)->node;
        if (i >= first && !probe->is_in_slice) {
            for (size_t block = 0; block < blocks; block++)
                both[block] = allowed[block] & taken[block];
            must_succeed(choose_node_among(s->cluster, probe->task, both, &node));
            if (node == NO_NODE)
                must_succeed(choose_node_among(s->cluster, probe->task, allowed, &node));
            if (node != NO_NODE)
                must_succeed(task_assign(s->cluster, probe->task, node));
        }
        if (node != NO_NODE)
            bits_add(taken, node);
    }
    free(taken);
    spend(s, p->group.probes.count - first);
    return node != NO_NODE;
}

static void place_batch(struct search *s, size_t first)
{
    if (first == s->problem->group.probes.count) {
        judge_choice(s);
        return;
    }
    if (first) {
        struct trial trial = trial_begin(s->sim);
        s->is_complete = false; /* a larger move for one kind may make room for the next too */
        if (place_the_rest(s, first))
            judge_choice(s);
        trial_undo(s->sim, trial);
        if (s->is_stopped || s->departures.count >= s->problem->fewest)
            return;
    }
    struct batch batch = batch_make(s->problem, s->domain, first);
    size_t least = move_bound_from(&batch.bound, 0, batch.bound.probes);
    if (!first && least < IMPOSSIBLE_MOVES)
        s->steps_left += (int64_t)(STEPS_PER_MOVE * (least + batch.bound.nodes.count));
    /* A task on one node may be what keeps the probes off another. */
    s->is_complete &= !batch.bound.is_partial &&
                      !simulation_task_class(s->sim, batch.bound.probe)->has_relative_filter;
    spend(s, batch.bound.nodes.count);
    visit_node(s, &batch, 0, batch.bound.probes);
    move_bound_free(&batch.bound);
}

static struct search search_make(struct relocation_problem *problem, uint32_t domain)
{
    return (struct search){problem,
                           problem->sim,
                           problem->sim->cluster,
                           domain,
                           .steps_left = BASE_STEPS,
                           .is_complete = true,
                           .fewest_seen = problem->fewest};
}

size_t relocation_search_bound(struct relocation_problem *problem, uint32_t domain)
{
    struct batch batch = batch_make(problem, domain, 0);
    size_t least =
        batch.bound.is_partial ? 0 : move_bound_from(&batch.bound, 0, batch.bound.probes);
    move_bound_free(&batch.bound);
    return least;
}

void relocation_search_any(struct relocation_problem *problem, uint32_t domain)
{
    struct search s = search_make(problem, domain);
    size_t before = problem->fewest;
    s.is_quick = true;
    for (int restarts = 0; restarts <= MAX_RESTARTS && problem->steps_left > 0; restarts++) {
        s.is_stopped = s.may_restart = false;
        s.steps_left = BASE_STEPS;
        place_batch(&s, 0);
        /* A search that runs out of steps has trusted the bound where a budget makes it too low. */
        if (problem->fewest < before || (!s.may_restart && (s.is_eager || !s.is_stopped)))
            break;
        if (s.may_restart)
            must_push(&s.caps, s.learnt);
        s.is_eager = true;
    }
    vec_free(&s.caps);
    vec_free(&s.departures);
}

size_t relocation_search_fewest(struct relocation_problem *problem, uint32_t domain)
{
    struct search s = search_make(problem, domain);
    place_batch(&s, 0);
    vec_free(&s.departures);
    return s.is_complete ? s.fewest_seen : 0;
}
