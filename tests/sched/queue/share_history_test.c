/* Two queues share ten CPUs under fair share over time. */
#include "fixture.h"

#include "base/util/text.h"
#include "sched/queue/plan.h"
#include "sched/queue/share_history.h"
#include "support.h"

#include <math.h>

enum {
    CPUS = 10,
    HALF_LIFE = 100,
};

struct world {
    struct fixture f;
    struct queue *queues[2];
};

static void begin(struct world *w, bool derives, struct queue_def first)
{
    fixture_open(&w->f, (struct queue_tree_policy){.preemption = PREEMPT_NOWHERE,
                                                   .share_basis = SHARE_OF_DESERVED,
                                                   .derives_deserved = derives,
                                                   .reserve_after = NEVER});
    w->f.tree.history.half_life = HALF_LIFE;
    fixture_node(&w->f, CPUS, 0);
    for (size_t i = 0; i < 2; i++) {
        w->queues[i] = fixture_queue(&w->f, i ? (struct queue_def){0} : first);
        w->queues[i]->entity.name = atom_format(&w->f.cluster->atoms, "q%zu", i);
    }
}

static struct job *submit(struct world *w, size_t queue, int count, int64_t cpus)
{
    struct job *job = fixture_job(&w->f, (struct job_def){w->queues[queue]});
    while (count--)
        fixture_task(&w->f, job_role(job, NULL), cpus, 0, 0);
    return job;
}

static void schedule(struct world *w)
{
    struct plan plan = {&w->f.tree};
    must_succeed(plan_run(&plan));
    plan_free(&plan);
}

static void end_running_tasks(struct world *w)
{
    while (w->f.cluster->nodes[0].first_task != NO_TASK)
        must_succeed(task_remove(w->f.cluster, w->f.cluster->nodes[0].first_task));
}

static void set_recent_use(struct world *w, size_t queue, double cpus)
{
    must_succeed(
        share_history_add(&w->f.tree, w->queues[queue]->entity.name,
                          (struct recent_use){w->f.cluster->resources.at[w->f.cpu]->name, cpus}));
}

TEST(recent_use_is_the_weighted_sum_of_the_past_for_steps_of_any_length)
{
    struct world w;
    uint64_t random = 1;
    double by_second = 0;
    begin(&w, false, (struct queue_def){0});
    for (int step = 0; step < 50; step++) {
        int cpus = (int)draw(&random, CPUS), seconds = (int)draw(&random, (size_t)3 * HALF_LIFE);
        end_running_tasks(&w);
        submit(&w, 0, cpus, 1);
        schedule(&w);
        must_succeed(share_history_advance(&w.f.tree, seconds));
        while (seconds--)
            by_second = cpus + (by_second - cpus) * pow(0.5, 1.0 / HALF_LIFE);
        assert_true(fabs(share_history_use(&w.f.tree, w.queues[0], w.f.cpu) - by_second) < 1e-4);
    }
    end_running_tasks(&w);
    must_succeed(share_history_advance(&w.f.tree, 40 * HALF_LIFE));
    assert_int_equal(w.f.tree.history.by_queue.count, 0);
    fixture_close(&w.f);
}

TEST(a_queue_that_has_used_more_gets_less_but_keeps_what_it_is_owed)
{
    static const struct {
        const char *name;
        int64_t derives;
        double weight, recent[2];
        int64_t guarantee, deserved; /* of the first queue; -1 for none */
        uint32_t gets;
    } cases[] = {
        {"no history", true, 1, {0, 0}, -1, -1, 5},
        {"equal history", true, 1, {5, 5}, -1, -1, 5},
        {"had it all", true, 1, {10, 0}, -1, -1, 0},
        {"had more", true, 1, {7, 3}, -1, -1, 3},
        {"had just its weight", true, 4, {8, 2}, -1, -1, 8},
        {"guaranteed", true, 1, {10, 0}, 4, -1, 4},
        {"only the order", false, 1, {7, 3}, -1, -1, 3},
        {"deserves some, and shares the rest", false, 1, {2, 0}, -1, 2, 6},
        {"deserves some, and had the rest", false, 1, {10, 0}, -1, 2, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world w;
        begin(&w, cases[i].derives, (struct queue_def){.weight = cases[i].weight});
        struct queue_def def = w.queues[0]->def;
        def.guarantee = fixture_amounts(&w.f, cases[i].guarantee, -1);
        def.deserved = fixture_amounts(&w.f, cases[i].deserved, -1);
        must_succeed(queue_define(&w.f.tree, w.queues[0], def));
        set_recent_use(&w, 0, cases[i].recent[0]);
        set_recent_use(&w, 1, cases[i].recent[1]);
        const struct job *first = submit(&w, 0, CPUS, 1);
        submit(&w, 1, CPUS, 1);
        schedule(&w);
        wide deserved = entity_usage(&w.queues[0]->entity, w.f.cpu)->deserved;
        if (first->staying != cases[i].gets || (cases[i].derives && deserved != cases[i].gets))
            fail_msg("%s: it gets %u, and deserves %d", cases[i].name, first->staying,
                     (int)deserved);
        assert_int_equal(w.f.cluster->nodes[0].task_count, CPUS);
        fixture_close(&w.f);
    }
}

TEST(jobs_that_need_the_whole_cluster_take_turns_by_weight)
{
    for (int64_t half_life = 0; half_life <= HALF_LIFE; half_life += HALF_LIFE) {
        struct world w;
        int turns = 0;
        begin(&w, true, (struct queue_def){.weight = 3});
        w.f.tree.history.half_life = half_life;
        const struct job *first = submit(&w, 0, 200, CPUS);
        submit(&w, 1, 200, CPUS);
        for (int turn = 0; turn < 100; turn++) {
            schedule(&w);
            turns += (int)first->staying;
            must_succeed(share_history_advance(&w.f.tree, 5));
            end_running_tasks(&w);
        }
        assert_in_range(turns, half_life ? 73 : 100, half_life ? 77 : 100);
        fixture_close(&w.f);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recent_use_is_the_weighted_sum_of_the_past_for_steps_of_any_length),
        cmocka_unit_test(a_queue_that_has_used_more_gets_less_but_keeps_what_it_is_owed),
        cmocka_unit_test(jobs_that_need_the_whole_cluster_take_turns_by_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
