/* A gang of whole nodes waits while every queue, its own too, has an endless supply of small jobs
 * that borrow, reclaim and preempt. Victims take time to leave, and come back. The gang is within
 * its queue's share, so it must start in a time that does not depend on that supply.
 *
 * That follows from what is checked in every second, once the gang may reserve and its queue's
 * senior jobs have ended. It has a firm reservation. It changes nodes only to wait for no more pods
 * than before, or for an older job, of which no new ones come. It starts once it has kept the same
 * nodes for as long as a pod can stay. Set STOWPLAN_SEEDS to run more seeds. */
#include "fixture.h"

#include "base/core/bits.h"
#include "base/util/text.h"
#include "sched/engine/hold.h"
#include "sched/queue/order.h"
#include "sched/queue/plan.h"
#include "support.h"

enum {
    NODE_CPUS = 8,
    MOST_QUEUES = 3,
    BACKLOG = 3, /* the small jobs that wait in each queue */
    RESERVE_AFTER = 10,
    LONGEST_RUN = 20,
    LONGEST_GRACE = 4,
    ARRIVES_AT = 30,
    MOST_ROUNDS = 100, /* in one second; it only tells a livelock from progress */
    /* A pod can be evicted just before it would have ended. */
    LONGEST_STAY = LONGEST_RUN + LONGEST_GRACE,
};

struct small_job {
    struct job *job;
    task_id task;
    int64_t ends_at; /* 0 while it waits */
};

struct world {
    struct fixture f;
    uint64_t random;
    struct queue *queues[MOST_QUEUES];
    size_t queue_count;
    int64_t nodes_each; /* that each queue deserves */
    VEC(struct small_job) small;
    struct job *large;
    size_t evictions;
    int64_t large_evicted_at; /* the last time */
};

static int64_t roll(struct world *w, int64_t below)
{
    return draw(&w->random, (uint32_t)below);
}

static void begin(struct world *w, uint64_t seed)
{
    *w = (struct world){.random = seed};
    struct queue_tree_policy policy = {.share_basis = SHARE_OF_DESERVED,
                                       .reserve_after = RESERVE_AFTER};
    policy.preemption = roll(w, 2) ? PREEMPT_IN_QUEUE : PREEMPT_NOWHERE;
    policy.reclaims = roll(w, 4);
    policy.derives_deserved = roll(w, 2);
    policy.deserved_is_limit = policy.derives_deserved && roll(w, 3);
    fixture_open(&w->f, policy);
    w->f.cycle.defers_evictions = true;
    w->queue_count = 2 + (size_t)roll(w, MOST_QUEUES - 1);
    w->nodes_each = 2 + roll(w, 2);
    for (int64_t i = 0; i < w->nodes_each * (int64_t)w->queue_count; i++)
        fixture_node(&w->f, NODE_CPUS, 0);
    for (size_t i = 0; i < w->queue_count; i++)
        w->queues[i] = fixture_queue(
            &w->f,
            (struct queue_def){.deserved = fixture_amounts(&w->f, w->nodes_each * NODE_CPUS, -1)});
}

/* The other queues' jobs come in bursts, so that they have something to reclaim. */
static void submit_small_jobs(struct world *w)
{
    for (size_t q = 0; q < w->queue_count; q++) {
        int64_t missing = !q ? BACKLOG : roll(w, 6) ? 0 : 4 * BACKLOG;
        EACH_IN (i, &w->small)
            missing -= !w->small.at[i].ends_at && w->small.at[i].job->def.queue == w->queues[q];
        while (missing-- > 0) {
            int64_t priority = q ? roll(w, 3) : roll(w, 2);
            struct job *job =
                fixture_job(&w->f, (struct job_def){w->queues[q], .priority = priority});
            task_id task = fixture_task(&w->f, job_role(job, NULL), 1 + roll(w, 3), 0, priority);
            must_push(&w->small, (struct small_job){job, task});
        }
    }
}

static void submit_large_job(struct world *w)
{
    int64_t size = 2 + roll(w, w->nodes_each - 1);
    w->large = fixture_job(
        &w->f, (struct job_def){w->queues[0], .min_members = (uint32_t)size, .priority = 1});
    while (size--)
        fixture_task(&w->f, job_role(w->large, NULL), NODE_CPUS, 0, 1);
}

static void end_small_jobs(struct world *w)
{
    for (size_t i = w->small.count; i--;) {
        struct small_job *s = &w->small.at[i];
        if (!s->ends_at || s->ends_at > w->f.cluster->now)
            continue;
        if (task_at(w->f.cluster, s->task)->terminating) {
            *s = (struct small_job){s->job, fixture_replace(&w->f, s->task, NO_NODE)};
            continue;
        }
        must_succeed(task_remove(w->f.cluster, s->task));
        job_free(s->job);
        *s = w->small.at[--w->small.count];
    }
}

static void note_cycle(struct world *w)
{
    const struct attempt *a = &w->f.cycle.attempt;
    int64_t now = w->f.cluster->now;
    EACH_IN (i, &w->small) {
        struct small_job *s = &w->small.at[i];
        if (!s->ends_at && task_at(w->f.cluster, s->task)->node != NO_NODE) {
            task_set_started(w->f.cluster, s->task, now);
            s->ends_at = now + 1 + roll(w, LONGEST_RUN);
        }
        EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count) {
            if (victim->task == s->task && victim->reason != EVICT_ALREADY_TERMINATING) {
                s->task = fixture_replace(&w->f, s->task, victim->node);
                s->ends_at = now + 1 + roll(w, LONGEST_GRACE);
                w->evictions++;
                w->large_evicted_at = a->job == w->large ? now : w->large_evicted_at;
                break;
            }
        }
    }
}

/* What the large job's firm reservation waits for. */
struct wait {
    uint64_t nodes;
    size_t tasks;
    int64_t since;        /* when it chose these nodes */
    int64_t nominated_at; /* when it evicted, or 0 */
};

static struct wait wait_of(const struct world *w)
{
    const struct cluster *cluster = w->f.cluster;
    struct wait wait = {.since = cluster->now};
    EACH_MEMBER (id, w->large)
        if (task_hold_is_firm(cluster, task_at(cluster, id)))
            wait.nodes |= BIT(task_at(cluster, id)->held_node);
    EACH_OF (const struct small_job, s, w->small.at, w->small.count)
        wait.tasks += s->ends_at && wait.nodes & BIT(task_at(cluster, s->task)->node);
    return wait;
}

static bool is_nominated(const struct world *w)
{
    EACH_MEMBER (id, w->large)
        if (task_is_nominated(w->f.cluster, task_at(w->f.cluster, id)))
            return true;
    return false;
}

static bool has_senior(const struct world *w)
{
    EACH_OF (const struct small_job, s, w->small.at, w->small.count)
        if (s->job->def.queue == w->queues[0] && job_is_senior(s->job, w->large))
            return true;
    return false;
}

/* Returns the nodes that the large job must leave to others: those that an older entitled job has
 * reserved and, with `or_nominated`, those where a job waits for its victims. */
static uint64_t nodes_of_others(const struct world *w, bool or_nominated)
{
    const struct cluster *cluster = w->f.cluster;
    uint64_t nodes = 0;
    EACH_OF (const struct small_job, s, w->small.at, w->small.count) {
        const struct task *task = task_at(cluster, s->task);
        if ((task_hold_is_firm(cluster, task) && s->job->def.created < ARRIVES_AT) ||
            (or_nominated && task_is_nominated(cluster, task)))
            nodes |= BIT(task->held_node);
    }
    return nodes;
}

/* Checks the promise at the end of a second, and returns how it was broken, or NULL. */
static const char *check_progress(const struct world *w, struct wait *last)
{
    int64_t now = w->f.cluster->now;
    /* Such a limit falls whenever another queue's demand rises. */
    bool limit_moves = w->f.tree.policy.deserved_is_limit;
    if (!w->large || now < ARRIVES_AT + RESERVE_AFTER || has_senior(w))
        return NULL;
    if (is_nominated(w) || (last->nominated_at && !limit_moves)) {
        *last = (struct wait){.nominated_at = last->nominated_at ? last->nominated_at : now};
        if (limit_moves && w->large_evicted_at == now)
            last->nominated_at = now;
        return now >= last->nominated_at + LONGEST_GRACE ? "it has evicted in vain" : NULL;
    }
    struct wait wait = wait_of(w), before = *last;
    bool was_displaced = before.nodes & nodes_of_others(w, false);
    wait.since = wait.nodes == before.nodes ? before.since : now;
    *last = wait;
    if (!wait.nodes) {
        uint32_t taken = (uint32_t)__builtin_popcountll(nodes_of_others(w, true));
        return taken + w->large->def.min_members <= w->f.cluster->node_count
                   ? "it has no firm reservation"
                   : NULL;
    }
    if (before.nodes && wait.tasks > before.tasks && !was_displaced)
        return "it waits for more pods than before";
    /* Its queue's juniors can start until its nodes are empty, and then be over a fallen limit. */
    return now >= wait.since + LONGEST_STAY + (limit_moves ? LONGEST_STAY : 0)
               ? "it has outwaited every pod"
               : NULL;
}

/* Plays until the large job starts. Returns how the promise was broken, or NULL. */
static const char *play(struct world *w)
{
    struct cluster *cluster = w->f.cluster;
    struct wait wait = {0};
    for (const char *fault = NULL;; cluster->now++) {
        end_small_jobs(w);
        if (cluster->now == ARRIVES_AT)
            submit_large_job(w);
        submit_small_jobs(w);
        for (int rounds = 0, again = true; again;) {
            if (++rounds > MOST_ROUNDS)
                return "the rounds do not settle";
            again = false;
            must_succeed(round_begin(&w->f.tree));
            do {
                must_succeed(scheduling_cycle_run(&w->f.cycle));
                if (w->large && w->large->staying)
                    return NULL;
                if (w->f.cycle.attempt.placed.count)
                    note_cycle(w);
                again |= w->f.cycle.changed;
            } while (w->f.cycle.attempt.job);
        }
        if ((fault = check_progress(w, &wait)))
            return fault;
    }
}

TEST(a_large_job_within_its_share_starts_in_bounded_time)
{
    size_t evictions = 0;
    for (uint64_t seed = 1; seed <= seed_count(30); seed++) {
        struct world w;
        begin(&w, seed);
        const char *fault = play(&w);
        if (fault)
            fail_msg("seed %d, at %d: %s", (int)seed, (int)w.f.cluster->now, fault);
        evictions += w.evictions;
        fixture_close(&w.f);
        vec_free(&w.small);
    }
    assert_true(evictions > 100);
}

/* Another queue has borrowed most of three nodes, for good. The large job's queue always runs two
 * small tasks, which keeps it too close to its share to reclaim. */
TEST(small_jobs_leave_their_queue_room_to_reclaim_for_a_large_one)
{
    struct fixture f;
    fixture_open(&f, (struct queue_tree_policy){.preemption = PREEMPT_NOWHERE,
                                                .reclaims = true,
                                                .reserve_after = RESERVE_AFTER});
    struct queue_def def = {.deserved = fixture_amounts(&f, NODE_CPUS, -1)};
    struct queue *own = fixture_queue(&f, def);
    struct job *borrower = fixture_job(&f, (struct job_def){fixture_queue(&f, def)}),
               *large = fixture_job(&f, (struct job_def){own}),
               *small = fixture_job(&f, (struct job_def){own});
    for (node_id node = 0; node < 3; node++) {
        fixture_node(&f, NODE_CPUS, 0);
        must_succeed(task_bind(f.cluster,
                               fixture_task(&f, job_role(borrower, NULL), NODE_CPUS - 2, 0, 0),
                               node, NULL));
    }
    task_id tasks[2];
    for (node_id i = 0; i < COUNT_OF(tasks); i++)
        must_succeed(task_bind(
            f.cluster, tasks[i] = fixture_task(&f, job_role(small, NULL), 1, 0, 0), i, NULL));
    fixture_task(&f, job_role(large, NULL), NODE_CPUS, 0, 0);
    for (; !large->staying; f.cluster->now++) {
        struct plan plan = {&f.tree};
        assert_true(f.cluster->now <= RESERVE_AFTER + 4);
        tasks[f.cluster->now % 2] = fixture_replace(&f, tasks[f.cluster->now % 2], NO_NODE);
        must_succeed(plan_run(&plan));
        plan_free(&plan);
    }
    assert_true(f.cluster->now > RESERVE_AFTER);
    fixture_close(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_job_within_its_share_starts_in_bounded_time),
        cmocka_unit_test(small_jobs_leave_their_queue_room_to_reclaim_for_a_large_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
