/* Tests the public API through its header alone. */
#include "failing_alloc.h"
#include "support.h"

#include <stdio.h>
#include <stowplan/stowplan.h>
#include <string.h>

#define AMOUNTS(...) ((stow_amount[]){__VA_ARGS__, {0}})
#define LABELS(...) ((stow_label[]){__VA_ARGS__, {0}})
#define NODE(...) (&(stow_node){.size = sizeof(stow_node), __VA_ARGS__})
#define TASK(...) (&(stow_task){.size = sizeof(stow_task), __VA_ARGS__})

enum {
    STEPS = 12
};

static stow_status build_step(stow_cluster *c, int step, stow_error *err)
{
    const stow_amount *two = AMOUNTS({"cpu", 2000}, {"memory", 100}), *one = AMOUNTS({"cpu", 1000});
    const stow_label *web = LABELS({"app", "web"});
    const stow_spread *spread = (stow_spread[]){{"zone", web, 1}, {0}};
    const stow_node *nodes[] = {
        NODE("a", two, LABELS({"zone", "1"})),
        NODE("b", two, LABELS({"zone", "2"})),
        NODE("gpu", two, .taints = LABELS({"gpu", "yes"})),
        NODE("spare", two),
    };
    const stow_task *tasks[] = {
        TASK("old", two, .node = "a"),
        TASK("gone", one, .node = "b"),
        TASK("web-0", one, web, .spread = spread, .priority = 5),
        TASK("web-1", one, web, .spread = spread, .priority = 5),
        TASK("train", two, .tolerations = LABELS({"gpu", NULL}),
             .avoid = (stow_avoid[]){{"zone", web}, {0}}),
    };
    if (step < 4)
        return stow_node_put(c, nodes[step], err);
    if (step < 9)
        return stow_task_add(c, tasks[step - 4], err);
    if (step == 9)
        return stow_task_bind(c, "gone", "gpu", err);
    return step == 10 ? stow_task_remove(c, "gone", err) : stow_node_remove(c, "spare", err);
}

/* The library has an internal function of this name. The test links only if the library does not
 * export it. */
int list_add(void);
int list_add(void)
{
    return 0;
}

static const char expected_plan[] = "web-0>b web-1>a train>gpu old:a>- ";

static void describe(stow_plan *plan, char *out, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < stow_plan_count(plan); i++) {
        const stow_decision *d = stow_plan_decision(plan, i);
        length += (size_t)snprintf(out + length, size - length, "%s%s%s>%s ", d->task,
                                   d->evicted_from ? ":" : "",
                                   d->evicted_from ? d->evicted_from : "", d->node ? d->node : "-");
    }
    assert_null(stow_plan_decision(plan, stow_plan_count(plan)));
    stow_plan_free(plan);
}

static stow_cluster *build(void)
{
    stow_cluster *cluster;
    assert_int_equal(stow_cluster_create(&cluster, NULL, NULL), STOW_OK);
    for (int step = 0; step < STEPS; step++)
        assert_int_equal(build_step(cluster, step, NULL), STOW_OK);
    return cluster;
}

static void expect_plan(stow_cluster *cluster)
{
    stow_plan *plan;
    char text[200];
    assert_int_equal(stow_plan_create(&plan, cluster, NULL, NULL), STOW_OK);
    describe(plan, text, sizeof text);
    assert_string_equal(text, expected_plan);
}

TEST(a_plan_spreads_and_preempts_and_leaves_the_cluster_alone)
{
    stow_cluster *cluster = build();
    expect_plan(cluster);
    expect_plan(cluster);
    stow_cluster_free(cluster);
}

TEST(mistakes_are_explained_and_change_nothing)
{
    stow_cluster *c = build(), *other;
    stow_error err;
    assert_int_equal(stow_task_add(c, TASK("old"), &err), STOW_EEXIST);
    assert_string_equal(err.message, "there is a task old already");
    assert_int_equal(stow_task_add(c, TASK("x", .node = "nowhere"), &err), STOW_ENOENT);
    assert_int_equal(stow_task_add(c, TASK("x", AMOUNTS({"cpu", -1})), &err), STOW_EINVAL);
    assert_string_equal(err.message, "x: cpu is negative");
    assert_int_equal(stow_task_add(c, TASK("x", AMOUNTS({"cpu", 1}, {"cpu", 2})), &err),
                     STOW_EINVAL);
    assert_int_equal(stow_task_add(c, TASK("x", AMOUNTS({"cpu", INT64_MAX}), .node = "a"), &err),
                     STOW_ERANGE);
    assert_int_equal(stow_task_add(c, &(stow_task){.name = "x"}, &err), STOW_EINVAL);
    assert_int_equal(stow_task_remove(c, "x", &err), STOW_ENOENT);
    assert_int_equal(stow_task_bind(c, "old", "nowhere", NULL), STOW_ENOENT);
    assert_int_equal(stow_node_remove(c, "a", &err), STOW_EBUSY);
    assert_int_equal(stow_node_put(c, NODE(NULL), &err), STOW_EINVAL);
    for (int i = 0; i < 1100; i++) {
        char resource[20];
        (void)snprintf(resource, sizeof resource, "unused-%d", i);
        assert_int_equal(stow_task_add(c, TASK("old", AMOUNTS({resource, 1})), NULL), STOW_EEXIST);
    }
    expect_plan(c);
    stow_cluster_free(c);
    stow_cluster_options options = {sizeof options, "abacus"};
    assert_int_equal(stow_cluster_create(&other, &options, &err), STOW_EINVAL);
    assert_null(other);
}

TEST(labels_that_could_mean_two_things_are_refused)
{
    stow_cluster *c = build();
    stow_error err;
    const stow_label *bare = LABELS({"app", NULL}), *twice = LABELS({"zone", "1"}, {"zone", "2"});
    const stow_task *tasks[] = {TASK("x", .labels = bare),
                                TASK("x", .labels = twice),
                                TASK("x", .node_selector = bare),
                                TASK("x", .avoid = (stow_avoid[]){{"zone", bare}, {0}}),
                                TASK("x", .spread = (stow_spread[]){{"zone", bare, 1}, {0}}),
                                NULL};
    for (const stow_task **task = tasks; *task; task++)
        assert_int_equal(stow_task_add(c, *task, &err), STOW_EINVAL);
    assert_string_equal(err.message, "x: the label app has no value");
    assert_int_equal(stow_node_put(c, NODE("x", .labels = bare), &err), STOW_EINVAL);
    assert_int_equal(stow_node_put(c, NODE("x", .labels = LABELS({STOW_KEY_NODE, "a"})), &err),
                     STOW_EINVAL);
    assert_int_equal(stow_node_put(c, NODE("x", .labels = twice), &err), STOW_EINVAL);
    assert_string_equal(err.message, "x: the label zone is listed twice");
    expect_plan(c);
    stow_cluster_free(c);
}

TEST(a_plan_can_keep_running_tasks_and_tell_nodes_by_name)
{
    stow_cluster *c = build();
    const stow_label *db = LABELS({"app", "db"});
    const stow_avoid *apart = (stow_avoid[]){{STOW_KEY_NODE, db}, {0}};
    const stow_label *on_a = LABELS({STOW_KEY_NODE, "a"});
    assert_int_equal(stow_task_add(c, TASK("db-0", NULL, db, on_a, .avoid = apart), NULL), STOW_OK);
    assert_int_equal(stow_task_add(c, TASK("db-1", NULL, db, on_a), NULL), STOW_OK);
    stow_plan *plan;
    char text[200];
    stow_plan_options options = {.never_evicts = true};
    assert_int_equal(stow_plan_create(&plan, c, &options, NULL), STOW_EINVAL);
    options.size = sizeof options;
    assert_int_equal(stow_plan_create(&plan, c, &options, NULL), STOW_OK);
    describe(plan, text, sizeof text);
    assert_string_equal(text, "web-0>b web-1>- train>gpu db-0>a db-1>- ");
    stow_cluster_free(c);
}

TEST(the_version_is_one_number_too)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%d.%d.%d", STOW_VERSION_NUMBER / 10000,
                   STOW_VERSION_NUMBER / 100 % 100, STOW_VERSION_NUMBER % 100);
    assert_string_equal(stow_version(), text);
}

/* A call that fails must change nothing, so repeating the call must lead to the same plan. */
TEST(each_allocation_can_fail)
{
    long live = allocations_live();
    size_t successes = 0;
    for (bool failed = true; failed; successes++) {
        stow_cluster *cluster;
        stow_plan *plan;
        stow_error err = {0};
        char text[200];
        fail_allocation_after(successes);
        if (stow_cluster_create(&cluster, NULL, &err) != STOW_OK)
            assert_int_equal(stow_cluster_create(&cluster, NULL, NULL), STOW_OK);
        for (int step = 0; step < STEPS; step++)
            if (build_step(cluster, step, &err) != STOW_OK)
                assert_int_equal(build_step(cluster, step, NULL), STOW_OK);
        if (stow_plan_create(&plan, cluster, NULL, &err) != STOW_OK)
            assert_int_equal(stow_plan_create(&plan, cluster, NULL, NULL), STOW_OK);
        failed = allocation_failed();
        assert_true(err.status == STOW_OK || (failed && err.status == STOW_ENOMEM));
        describe(plan, text, sizeof text);
        assert_string_equal(text, expected_plan);
        stow_cluster_free(cluster);
        assert_int_equal(allocations_live(), live);
    }
    print_message("%zu allocations failed in turn\n", successes - 1);
    assert_true(successes > 100);
}

TEST(ever_new_names_and_selectors_do_not_pile_up)
{
    stow_cluster *cluster = build();
    long peaks[2] = {0};
    for (int i = 0; i < 20000; i++) {
        char name[20];
        stow_plan *plan;
        (void)snprintf(name, sizeof name, "task-%d", i);
        const stow_label *own = LABELS({"own", name});
        assert_int_equal(
            stow_task_add(cluster,
                          TASK(name, NULL, own, .avoid = (stow_avoid[]){{"zone", own}, {0}}), NULL),
            STOW_OK);
        assert_int_equal(stow_plan_create(&plan, cluster, NULL, NULL), STOW_OK);
        stow_plan_free(plan);
        assert_int_equal(stow_task_remove(cluster, name, NULL), STOW_OK);
        long *peak = &peaks[i >= 2000];
        *peak = allocations_live() > *peak ? allocations_live() : *peak;
    }
    assert_true(peaks[1] < peaks[0] + peaks[0] / 10);
    expect_plan(cluster);
    stow_cluster_free(cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_spreads_and_preempts_and_leaves_the_cluster_alone),
        cmocka_unit_test(mistakes_are_explained_and_change_nothing),
        cmocka_unit_test(labels_that_could_mean_two_things_are_refused),
        cmocka_unit_test(a_plan_can_keep_running_tasks_and_tell_nodes_by_name),
        cmocka_unit_test(the_version_is_one_number_too),
        cmocka_unit_test(each_allocation_can_fail),
        cmocka_unit_test(ever_new_names_and_selectors_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
