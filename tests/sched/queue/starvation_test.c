/* A gang of whole nodes waits while every queue, its own too, has an endless supply of small jobs
 * that borrow, reclaim and preempt. Victims take time to leave, and come back. The gang is within
 * its queue's share, so it must start in a time that does not depend on that supply. Set
 * STOWPLAN_SEEDS to run more seeds. */
#include "fixture.h"

#include "base/util/text.h"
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
    /* It waits to reserve, then for the older jobs that wait, which may move its reservation,
     * and then for what runs. */
    LONGEST_WAIT = RESERVE_AFTER + 3 * (LONGEST_RUN + LONGEST_GRACE),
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
                break;
            }
        }
    }
}

/* Returns how long the large job waits, up to one second more than it may. */
static int64_t play(struct world *w)
{
    struct cluster *cluster = w->f.cluster;
    for (; cluster->now <= ARRIVES_AT + LONGEST_WAIT; cluster->now++) {
        end_small_jobs(w);
        if (cluster->now == ARRIVES_AT)
            submit_large_job(w);
        submit_small_jobs(w);
        must_succeed(round_begin(&w->f.tree));
        do {
            must_succeed(scheduling_cycle_run(&w->f.cycle));
            if (w->large && w->large->staying)
                return cluster->now - ARRIVES_AT;
            if (w->f.cycle.attempt.placed.count)
                note_cycle(w);
        } while (w->f.cycle.attempt.job);
    }
    return LONGEST_WAIT + 1;
}

TEST(a_large_job_within_its_share_starts_in_bounded_time)
{
    size_t evictions = 0;
    for (uint64_t seed = 1; seed <= seed_count(40); seed++) {
        struct world w;
        begin(&w, seed);
        if (play(&w) > LONGEST_WAIT)
            fail_msg("seed %llu: the large job starves", (unsigned long long)seed);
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
