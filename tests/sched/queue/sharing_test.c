/* Runs seeded random queue trees, policies and workloads, and checks every scheduling cycle against
 * sums that are computed from the tasks alone. Victims come back as new pending tasks, either at
 * once or after taking time to leave. Set STOWPLAN_SEEDS to run more seeds. */
#include "eval/reference/reference.h"
#include "eval/reference/tree.h"
#include "fixture.h"
#include "sched/engine/transaction.h"
#include "sched/queue/reservation.h"
#include "sched/queue/victim_bound.h"
#include "support.h"

enum {
    EPOCHS = 6,
    WAIT_SECONDS = 60,
    MOST_QUIET_TICKS = 60,
};

struct history {
    struct fixture f;
    uint64_t seed, random;
    VEC(struct queue *) leaves;
    VEC(struct job *) jobs;
    size_t evictions;
};

/* Counts the cases that the runs have reached. The test would prove little without them. */
static struct {
    size_t gangs, by_reason[EVICT_ONLY_WAITING], whole_gangs, limited, reserved, unadmitted;
} seen;

#define EXPECT(h, condition)                                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %llu: %s", (unsigned long long)(h)->seed, #condition);                  \
    } while (0)

static int64_t roll(struct history *h, uint32_t below)
{
    return draw(&h->random, below);
}

/* Returns a random amount once in `one_in` calls, and otherwise -1 for no amount. */
static int64_t maybe(struct history *h, uint32_t one_in, uint32_t below)
{
    return roll(h, one_in) ? -1 : roll(h, below);
}

static void add_queues(struct history *h, struct queue *parent, uint32_t depth)
{
    struct fixture *f = &h->f;
    for (int64_t count = 2 + roll(h, 2); count--;) {
        struct queue_def def = {parent, .weight = 1 + (double)roll(h, 3)};
        def.limit = fixture_amounts(f, maybe(h, 3, 24), maybe(h, 4, 8));
        def.deserved = fixture_amounts(f, maybe(h, 1, 16 / depth), maybe(h, 2, 6));
        def.guarantee = fixture_amounts(f, maybe(h, 4, 6), maybe(h, 6, 3));
        def.fences_preemption = !roll(h, 12);
        def.is_unreclaimable = !roll(h, 12);
        struct queue *queue = fixture_queue(f, def);
        if (depth < 3 && !roll(h, 3))
            add_queues(h, queue, depth + 1);
        else
            must_push(&h->leaves, queue);
    }
}

static void begin(struct history *h, uint64_t seed)
{
    static const enum share_basis measures[] = {SHARE_OF_CLUSTER, SHARE_OF_DESERVED,
                                                SHARE_HIERARCHICAL};
    *h = (struct history){.seed = seed, .random = seed};
    struct queue_tree_policy policy = {.overcommit = 1.2,
                                       .reserve_after = roll(h, 2) ? WAIT_SECONDS : NEVER};
    policy.preemption = roll(h, 3)   ? PREEMPT_IN_QUEUE
                        : roll(h, 2) ? PREEMPT_NOWHERE
                                     : PREEMPT_ANYWHERE;
    policy.reclaims = policy.preemption != PREEMPT_ANYWHERE && roll(h, 5);
    policy.preempts_by_share = policy.preemption == PREEMPT_IN_QUEUE && !roll(h, 3);
    policy.share_basis = measures[roll(h, 3)];
    policy.derives_deserved = !roll(h, 3);
    policy.deserved_is_limit = policy.derives_deserved && roll(h, 2);
    policy.keeps_guarantees_free = roll(h, 2);
    policy.reclaim_respects_priority = !roll(h, 4);
    fixture_open(&h->f, policy);
    h->f.cycle.defers_evictions = roll(h, 2);
    for (int64_t count = 2 + roll(h, 4); count--;)
        fixture_node(&h->f, 4 + 2 * roll(h, 4), 2 * roll(h, 3));
    add_queues(h, NULL, 1);
}

static void submit(struct history *h)
{
    struct fixture *f = &h->f;
    int64_t size = 1 + roll(h, 5), priority = roll(h, 3);
    struct job_def def = {h->leaves.at[roll(h, (uint32_t)h->leaves.count)], .priority = priority};
    def.min_members = (uint32_t)(1 + roll(h, (uint32_t)size));
    def.minimum = fixture_amounts(f, maybe(h, 6, 10), -1);
    struct job *job = fixture_job(f, def);
    must_push(&h->jobs, job);
    if (def.min_members > 1 && !roll(h, 3)) {
        struct role *leader = job_role(job, atom_text(&f->cluster->atoms, "leader"));
        leader->min_members = 1;
        fixture_task(f, leader, 1 + roll(h, 5), 0, priority);
        size--;
    }
    for (int64_t cpus = 1 + roll(h, 4), gpus = roll(h, 3) ? 0 : 1 + roll(h, 2); size--;)
        fixture_task(f, job_role(job, NULL), cpus, gpus, priority);
}

static wide use_of(struct history *h, const struct queue *queue, int64_t resource, bool staying)
{
    return reference_usage(&h->f.tree, &queue->entity, resource, staying);
}

static void check_sums(struct history *h, const struct queue *queue)
{
    EACH_IN (i, &queue->entity.usages) {
        const struct resource_usage *usage = &queue->entity.usages.at[i];
        EXPECT(h, usage->sum[USAGE_ALLOCATED] == use_of(h, queue, usage->resource, false));
        EXPECT(h, usage_staying(usage) == use_of(h, queue, usage->resource, true));
    }
    EACH_AMOUNT (i, queue->def.limit)
        EXPECT(h,
               use_of(h, queue, queue->def.limit[i].resource, false) <= queue->def.limit[i].value);
    EACH_CHILD (child, queue)
        if (!child->is_job)
            check_sums(h, (const struct queue *)child);
}

static void check_state(struct history *h)
{
    const struct cluster *cluster = h->f.cluster;
    EXPECT(h, reference_find_overfilled(cluster) == NO_NODE);
    check_sums(h, &h->f.tree.root);
    EACH_IN (i, &h->jobs) {
        const struct job *job = h->jobs.at[i];
        uint32_t running = 0, leaders = 0;
        EACH_MEMBER (id, job) {
            const struct task *task = task_at(cluster, id);
            bool runs = task->node != NO_NODE && !task->terminating;
            running += runs;
            leaders += runs && task_role(task)->min_members;
        }
        EXPECT(h, !running || (running >= job->def.min_members &&
                               leaders >= job->roles.at[0]->min_members));
    }
}

/* Checks that at each level, no sibling with something to try should clearly have gone first. */
static void check_choice(struct history *h, const struct job *next)
{
    const struct queue_tree *tree = &h->f.tree;
    EXPECT(h, reference_has_work(tree, &tree->root.entity) == (next != NULL));
    for (const struct sched_entity *own = next ? &next->entity : NULL; own && own->parent;
         own = &own->parent->entity) {
        EXPECT(h, reference_has_work(tree, own));
        EACH_CHILD (other, own->parent) {
            if (other == own || !reference_has_work(tree, other))
                continue;
            int64_t lead =
                own->is_job ? next->def.priority - ((const struct job *)other)->def.priority : 0;
            EXPECT(h, lead > 0 || (!lead && reference_share(tree, own) <=
                                                reference_share(tree, other) + 1e-5));
        }
    }
}

static bool is_above(const struct queue *queue, const struct job *job)
{
    const struct queue *above = job->entity.parent;
    while (above && above != queue)
        above = above->entity.parent;
    return above;
}

static void check_reason(struct history *h, const struct attempt *a, const struct move *victim)
{
    const struct spec *spec = task_spec(h->f.cluster, victim->task);
    const struct job *job = queue_tree_job_of(&h->f.tree, victim->task);
    EXPECT(h, job != a->job);
    EXPECT(h, victim->reason != EVICT_BY_PRIORITY || job->def.priority < a->job->def.priority);
    EXPECT(h, victim->reason != EVICT_BY_SHARE || job->entity.parent == a->job->entity.parent);
    for (const struct queue *queue = job->entity.parent; !is_above(queue, a->job);
         queue = queue->entity.parent) {
        EXPECT(h, victim->reason != EVICT_TO_RECLAIM || !queue->def.is_unreclaimable);
        EACH_AMOUNT (i, spec->requests)
            EXPECT(h, use_of(h, queue, spec->requests[i].resource, true) >=
                          amounts_value(queue->def.guarantee, spec->requests[i].resource));
    }
    for (const struct queue *queue = a->job->entity.parent; !is_above(queue, job);
         queue = queue->entity.parent)
        EXPECT(h, victim->reason != EVICT_TO_RECLAIM || !queue->def.fences_preemption);
}

/* Checks that the victim was needed: putting it back, with its gang if that was evicted, must
 * overfill a node or exceed a limit. */
static void check_needed(struct history *h, const struct attempt *a, const struct move *victim)
{
    struct cluster *cluster = h->f.cluster;
    struct queue_tree *tree = &h->f.tree;
    const struct job *job = queue_tree_job_of(tree, victim->task);
    bool with_gang = !job->staying && job_is_gang(job), is_needed = false;
    struct transaction trial = transaction_begin(cluster);
    EACH_IN (i, &a->evicted) {
        const struct move *back = &a->evicted.at[i];
        if (back != victim && !(with_gang && queue_tree_job_of(tree, back->task) == job &&
                                back->reason != EVICT_ALREADY_TERMINATING))
            continue;
        must_succeed(task_bind(cluster, back->task, back->node, NULL));
        is_needed |= cluster->nodes[back->node].hold_count > 0;
    }
    is_needed |= reference_find_overfilled(cluster) != NO_NODE;
    struct obstacle obstacle;
    EACH_IN (i, &a->placed)
        is_needed |= limits_block_task(tree, a->placed.at[i].task, COUNT_AS_PLACED, &obstacle);
    transaction_rollback(cluster, trial);
    EXPECT(h, is_needed);
}

/* Checks an attempt's victims. Deferred evictions are checked in the state after the victims
 * leave. */
static void check_evictions(struct history *h, const struct attempt *a)
{
    struct cluster *cluster = h->f.cluster;
    struct transaction future = transaction_begin(cluster);
    for (size_t i = 0; h->f.cycle.defers_evictions && i < a->evicted.count; i++)
        must_succeed(task_unbind(cluster, a->evicted.at[i].task));
    for (size_t i = 0; h->f.cycle.defers_evictions && i < a->placed.count; i++) {
        EXPECT(h, task_at(cluster, a->placed.at[i].task)->held_node == a->placed.at[i].node);
        must_succeed(task_hold(cluster, a->placed.at[i].task, NO_NODE, 0));
        must_succeed(task_bind(cluster, a->placed.at[i].task, a->placed.at[i].node, NULL));
    }
    check_state(h);
    EACH_IN (i, &a->evicted) {
        const struct move *victim = &a->evicted.at[i];
        seen.by_reason[victim->reason]++;
        seen.whole_gangs += victim->goes_with_gang;
        if (victim->reason != EVICT_ALREADY_TERMINATING)
            check_reason(h, a, victim);
        check_needed(h, a, victim);
    }
    transaction_rollback(cluster, future);
}

/* The search must find the same node and victims with bounds as when it tries every node. */
static void check_bounds(struct history *h, struct job *next)
{
    struct queue_tree *tree = &h->f.tree;
    struct preemptor p = {0};
    struct decision found[2] = {0};
    for (int has_bounds = 0; next && pending_first(next) && has_bounds < 2; has_bounds++) {
        task_id task = pending_first(next)->task;
        bool may_succeed;
        must_succeed(preemptor_begin(&p, tree, task, false, ++tree->serial, &may_succeed));
        if (has_bounds)
            victim_bound_attach(&p);
        must_succeed(preempt_find_with(tree->cluster, task, &p.strategy, &found[has_bounds]));
    }
    EXPECT(h, found[0].node == found[1].node && found[0].victims.count == found[1].victims.count);
    decision_free(&found[0]);
    decision_free(&found[1]);
    preemptor_free(&p);
}

static bool run_cycle(struct history *h, bool *changed)
{
    struct fixture *f = &h->f;
    const struct attempt *a = &f->cycle.attempt;
    check_choice(h, round_next_job(&f->tree));
    if (h->seed % 4 == 0)
        check_bounds(h, round_next_job(&f->tree));
    must_succeed(scheduling_cycle_run(&f->cycle));
    *changed |= f->cycle.changed;
    seen.gangs += a->placed.count > 1;
    seen.limited += a->obstacle.kind == OBSTACLE_LIMIT;
    seen.unadmitted += a->obstacle.kind == OBSTACLE_ADMISSION;
    if (a->evicted.count)
        check_evictions(h, a);
    EACH_IN (i, &a->evicted) {
        if (a->evicted.at[i].reason == EVICT_ALREADY_TERMINATING)
            continue;
        h->evictions++;
        fixture_replace(f, a->evicted.at[i].task,
                        f->cycle.defers_evictions ? a->evicted.at[i].node : NO_NODE);
    }
    check_state(h);
    return a->job;
}

/* Runs one round, and then lets some of the terminating tasks leave. Returns whether anything
 * changed. */
static bool tick(struct history *h)
{
    struct cluster *cluster = h->f.cluster;
    bool changed = false;
    must_succeed(round_begin(&h->f.tree));
    for (size_t cycles = 0; run_cycle(h, &changed); cycles++)
        EXPECT(h, cycles < 2000);
    for (task_id id = 0; id < cluster->tasks.count; id++) {
        seen.reserved +=
            task_at(cluster, id)->group && task_is_reserving(cluster, task_at(cluster, id));
        changed |= task_at(cluster, id)->terminating;
        if (task_at(cluster, id)->terminating && roll(h, 3))
            fixture_replace(&h->f, id, NO_NODE);
    }
    return changed;
}

static void finish_a_job(struct history *h)
{
    size_t index = (size_t)roll(h, (uint32_t)h->jobs.count);
    struct job *job = h->jobs.at[index];
    EACH_IN (i, &job->roles)
        while (job->roles.at[i]->owner.first_task != NO_TASK)
            must_succeed(task_remove(h->f.cluster, job->roles.at[i]->owner.first_task));
    job_free(job);
    h->jobs.at[index] = h->jobs.at[--h->jobs.count];
}

static void run_history(struct history *h)
{
    for (size_t epoch = 0; epoch < EPOCHS; epoch++) {
        for (int64_t count = 1 + roll(h, 5); count--;)
            submit(h);
        if (!roll(h, 2))
            finish_a_job(h);
        if (!roll(h, 8))
            fixture_node(&h->f, 8, 2);
        h->f.cluster->now += roll(h, WAIT_SECONDS);
        for (size_t ticks = 0; tick(h); ticks++)
            EXPECT(h, ticks < MOST_QUIET_TICKS);
    }
    /* The passing of time makes and renews reservations. The evictions that follow must end too. */
    for (size_t waits = 0, quiet_waits = 0; quiet_waits < 3; waits++) {
        size_t before = h->evictions;
        h->f.cluster->now += WAIT_SECONDS;
        for (size_t ticks = 0; tick(h); ticks++)
            EXPECT(h, ticks < MOST_QUIET_TICKS);
        quiet_waits = before == h->evictions ? quiet_waits + 1 : 0;
        EXPECT(h, waits < 20);
    }
}

TEST(every_cycle_keeps_the_invariants_and_evictions_end)
{
    const char *first = getenv("STOWPLAN_SEED");
    uint64_t from = first ? strtoull(first, NULL, 10) : 1;
    for (uint64_t seed = from; seed < from + long_seed_count(600); seed++) {
        struct history h;
        begin(&h, seed);
        run_history(&h);
        fixture_close(&h.f);
        vec_free(&h.leaves);
        vec_free(&h.jobs);
    }
    for (enum evict_reason reason = EVICT_ALREADY_TERMINATING; reason < EVICT_ONLY_WAITING;
         reason++)
        assert_true(seen.by_reason[reason] > 20);
    assert_true(seen.gangs > 200 && seen.whole_gangs > 20 && seen.limited > 200);
    assert_true(seen.reserved > 200 && seen.unadmitted > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cycle_keeps_the_invariants_and_evictions_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
