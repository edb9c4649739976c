/* A gang of three fills three nodes, and loses members while a rival in another queue waits. */
#include "fixture.h"

#include "base/util/text.h"
#include "sched/queue/plan.h"
#include "sched/queue/vacancy.h"
#include "support.h"

enum {
    MEMBERS = 3,
    CPUS = 4,
    UNTIL = 100,
};

struct world {
    struct fixture f;
    struct job *gang, *rival;
    task_id members[MEMBERS];
};

static void schedule_at(struct world *w, int64_t now)
{
    struct plan plan = {&w->f.tree};
    w->f.cluster->now = now;
    must_succeed(plan_run(&plan));
    plan_free(&plan);
}

static task_id add_member(struct world *w, struct job *job)
{
    return fixture_task(&w->f, job_role(job, NULL), CPUS, 0, job->def.priority);
}

static void begin(struct world *w, uint32_t min_members, struct job_def rival)
{
    fixture_open(&w->f,
                 (struct queue_tree_policy){.preemption = PREEMPT_IN_QUEUE, .reserve_after = 5});
    w->gang = fixture_job(&w->f, (struct job_def){fixture_queue(&w->f, (struct queue_def){0}),
                                                  .min_members = min_members});
    for (size_t i = 0; i < MEMBERS; i++) {
        fixture_node(&w->f, CPUS, 0);
        w->members[i] = add_member(w, w->gang);
    }
    schedule_at(w, 1);
    rival.queue = fixture_queue(&w->f, (struct queue_def){0});
    w->rival = fixture_job(&w->f, rival);
    for (uint32_t i = 0; i < rival.min_members; i++)
        add_member(w, w->rival);
    schedule_at(w, 2);
}

static void lose(struct world *w, size_t member)
{
    must_succeed(vacancy_open(&w->f.tree, w->members[member], UNTIL));
    must_succeed(task_remove(w->f.cluster, w->members[member]));
}

TEST(the_room_waits_for_all_the_replacements_even_against_a_higher_priority)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = 1, .priority = 9});
    lose(&w, 0);
    lose(&w, 1);
    for (int64_t now = 10; now <= 30; now += 10) {
        schedule_at(&w, now);
        assert_int_equal(w.gang->staying, now < 30 ? 1 : MEMBERS);
        assert_int_equal(w.rival->staying, 0);
        if (now < 30)
            add_member(&w, w.gang);
    }
    assert_int_equal(w.gang->vacancies.count, 0);
    fixture_close(&w.f);
}

TEST(a_reservation_that_waits_for_the_gang_does_not_block_its_replacement)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = MEMBERS, .priority = 9});
    schedule_at(&w, 10);
    assert_int_equal(w.rival->placed_or_holding, MEMBERS);
    must_succeed(task_remove(w.f.cluster, w.members[0]));
    add_member(&w, w.gang);
    schedule_at(&w, 11);
    assert_int_equal(w.gang->staying, MEMBERS);
    assert_int_equal(w.rival->placed_or_holding, MEMBERS);
    fixture_close(&w.f);
}

TEST(the_room_is_given_up_when_its_time_ends)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = 1});
    lose(&w, 0);
    schedule_at(&w, UNTIL - 1);
    assert_int_equal(w.rival->staying, 0);
    assert_int_equal(w.f.tree.wake_at, UNTIL);
    schedule_at(&w, UNTIL);
    assert_int_equal(w.rival->staying, 1);
    fixture_close(&w.f);
}

TEST(a_replacement_on_another_node_frees_the_room)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = 1});
    lose(&w, 0);
    fixture_node(&w.f, 2 * CPUS - 1, 0);
    task_id replacement = add_member(&w, w.gang);
    schedule_at(&w, 3);
    assert_int_equal(task_at(w.f.cluster, replacement)->node, MEMBERS);
    assert_int_equal(w.rival->staying, 1);
    fixture_close(&w.f);
}

TEST(a_gang_that_has_gone_keeps_nothing)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = MEMBERS});
    for (size_t i = 0; i < MEMBERS; i++)
        lose(&w, i);
    schedule_at(&w, 3);
    assert_int_equal(w.rival->staying, MEMBERS);
    assert_true(job_is_empty(w.gang));
    fixture_close(&w.f);
}

TEST(a_member_beyond_the_minimum_keeps_nothing)
{
    struct world w;
    begin(&w, MEMBERS - 1, (struct job_def){.min_members = 1});
    lose(&w, 0);
    schedule_at(&w, 3);
    assert_int_equal(w.rival->staying, 1);
    fixture_close(&w.f);
}

TEST(a_gang_that_is_scaled_down_keeps_only_what_it_needs)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = 1});
    lose(&w, 0);
    lose(&w, 1);
    schedule_at(&w, 3);
    assert_int_equal(w.rival->staying, 0);
    struct job_def smaller = w.gang->def;
    smaller.min_members--;
    must_succeed(job_define(w.gang, smaller));
    schedule_at(&w, 4);
    assert_int_equal(w.rival->staying, 1);
    assert_int_equal(w.f.cluster->holders.count, 1);
    fixture_close(&w.f);
}

TEST(a_replacement_that_another_replica_has_bound_frees_the_room)
{
    struct world w;
    begin(&w, MEMBERS, (struct job_def){.min_members = 1});
    lose(&w, 0);
    fixture_node(&w.f, CPUS, 0);
    must_succeed(task_bind(w.f.cluster, add_member(&w, w.gang), MEMBERS, NULL));
    schedule_at(&w, 3);
    assert_int_equal(w.rival->staying, 1);
    fixture_close(&w.f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_room_waits_for_all_the_replacements_even_against_a_higher_priority),
        cmocka_unit_test(a_reservation_that_waits_for_the_gang_does_not_block_its_replacement),
        cmocka_unit_test(the_room_is_given_up_when_its_time_ends),
        cmocka_unit_test(a_replacement_on_another_node_frees_the_room),
        cmocka_unit_test(a_gang_that_has_gone_keeps_nothing),
        cmocka_unit_test(a_member_beyond_the_minimum_keeps_nothing),
        cmocka_unit_test(a_gang_that_is_scaled_down_keeps_only_what_it_needs),
        cmocka_unit_test(a_replacement_that_another_replica_has_bound_frees_the_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
