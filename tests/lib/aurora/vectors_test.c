/* Checks the Aurora scheduler against known results of Aurora and against its header. */
#include "support.h"

#include <stdio.h>
#include <stowplan/aurora.h>
#include <string.h>

#define OK(call) assert_int_equal(call, STOW_OK)
#define OPEN(...) open_with((stow_aurora_options){sizeof(stow_aurora_options), __VA_ARGS__})
#define HOST(name, mode, ...) put_host(name, mode, (stow_label[]){__VA_ARGS__, {0}})
#define OFFER(host, ...) OK(stow_aurora_offer_put(a, host, &(stow_aurora_offer){__VA_ARGS__}, NULL))
#define CONFIG(role, job, ...)                                                                     \
    (&(stow_aurora_config){sizeof(stow_aurora_config), role, "dev", job, __VA_ARGS__})
#define TASK(...) add(CONFIG(__VA_ARGS__), 1)
#define CONSTRAINTS(...) ((stow_aurora_constraint[]){__VA_ARGS__, {0}})
#define AMONG(...) ((const char *[]){__VA_ARGS__, NULL})

static stow_aurora *a;
static stow_aurora_events events;

static int close_scheduler(void **state)
{
    (void)state;
    stow_aurora_free(a);
    return 0;
}

static void open_with(stow_aurora_options options)
{
    close_scheduler(NULL);
    OK(stow_aurora_create(&a, &options, NULL));
}

static void put_host(const char *name, stow_aurora_mode mode, const stow_label *attributes)
{
    OK(stow_aurora_host_put(
        a, &(stow_aurora_host){sizeof(stow_aurora_host), name, attributes, mode}, NULL));
}

/* Adds `count` tasks, and returns the first of them. */
static stow_aurora_task add(const stow_aurora_config *config, size_t count)
{
    stow_aurora_task tasks[16];
    OK(stow_aurora_tasks_add(a, config, count, 0, tasks, NULL));
    return *tasks;
}

static stow_aurora_task run_on(const char *host, stow_aurora_task task)
{
    OK(stow_aurora_task_bind(a, task, host, NULL));
    return task;
}

static const char *vetoes(stow_aurora_task task, const char *host)
{
    static const char *const types[] = {"dedicated", "maintenance", "constraint",
                                        "limit",     "resources",   "reserved"};
    static const char *const groups[] = {"none", "static", "dynamic"};
    static char text[200];
    stow_aurora_veto_list found;
    OK(stow_aurora_vetoes(a, task, host, &found, NULL));
    char *end = text + sprintf(text, "%s", groups[found.group]);
    for (size_t i = 0; i < found.count; i++)
        end += sprintf(end, ", %s %s %d", types[found.at[i].type], found.at[i].subject,
                       found.at[i].score);
    return text;
}

static const char *what_happened(void)
{
    static const char *const actions[] = {"launch", "preempt", "slot"};
    static char text[400];
    char *end = text;
    *end = '\0';
    for (size_t i = 0; i < events.count; i++)
        end +=
            sprintf(end, "%s%s %s", i ? ", " : "", actions[events.at[i].action], events.at[i].host);
    return text;
}

static const char *attempt(stow_aurora_task task, int64_t seconds)
{
    OK(stow_aurora_attempt(a, task, seconds * 1000, &events, NULL));
    return what_happened();
}

static const char *search(int64_t seconds)
{
    OK(stow_aurora_search_slots(a, seconds * 1000, &events, NULL));
    return what_happened();
}

TEST(a_shortfall_is_scored_with_the_overhead)
{
    OPEN(.overhead = {250, 128});
    put_host("h", 0, NULL);
    OFFER("h", {8000, 16384, 262144, 1023});
    assert_string_equal(vetoes(TASK("r", "j", {6000, 8192, 131072}), "h"), "none");
    assert_string_equal(vetoes(TASK("r", "j", {32000, 8192}), "h"), "static, resources CPU 1000");
    assert_string_equal(vetoes(TASK("r", "j", {10000, 16384}), "h"),
                        "static, resources CPU 140, resources RAM 5");
}

TEST(dedication_comes_before_maintenance)
{
    OPEN(0);
    HOST("db", STOW_AURORA_MODE_DRAINING, {"dedicated", "db/x"});
    put_host("plain", 0, NULL);
    const stow_aurora_constraint *constraints = CONSTRAINTS({"dedicated", AMONG("db/x")});
    stow_aurora_task task = TASK("db", "j", {0}, constraints);
    assert_string_equal(vetoes(TASK("db", "j", {0}), "db"), "static, dedicated dedicated 1000000");
    assert_string_equal(vetoes(task, "db"), "static, maintenance draining 100000");
    HOST("db", STOW_AURORA_MODE_SCHEDULED, {"dedicated", "db/x"});
    assert_string_equal(vetoes(task, "db"), "none");
    assert_string_equal(vetoes(task, "plain"), "static, constraint dedicated 10000");
    stow_error err;
    assert_int_equal(
        stow_aurora_tasks_add(a, CONFIG("web", "j", {0}, constraints), 1, 0, NULL, &err),
        STOW_EINVAL);
    assert_non_null(strstr(err.message, "of the role web"));
}

TEST(values_intersect)
{
    OPEN(0);
    HOST("h", 0, {"zone", "a"}, {"zone", "b"});
    assert_string_equal(vetoes(TASK("r", "j", {0}, CONSTRAINTS({"zone", AMONG("b", "c")})), "h"),
                        "none");
    assert_string_equal(vetoes(TASK("r", "j", {0}, CONSTRAINTS({"zone", AMONG("b"), true})), "h"),
                        "static, constraint zone 10000");
    assert_string_equal(vetoes(TASK("r", "j", {0}, CONSTRAINTS({"disk", AMONG("ssd")})), "h"),
                        "static, constraint disk 10000");
    assert_string_equal(vetoes(TASK("r", "j", {0}, CONSTRAINTS({"disk", AMONG("ssd"), true})), "h"),
                        "none");
}

TEST(a_limit_counts_the_jobs_tasks)
{
    OPEN(0);
    HOST("h1", 0, {"rack", "r1"});
    HOST("h2", 0, {"rack", "r1"});
    HOST("h3", 0, {"rack", "r2"});
    put_host("h4", 0, NULL);
    const stow_aurora_constraint *one = CONSTRAINTS({"rack", .limit = 1});
    run_on("h1", TASK("r", "j", {0}, one));
    stow_aurora_task task = TASK("r", "j", {0}, one);
    assert_string_equal(vetoes(task, "h2"), "dynamic, limit rack 10000");
    assert_string_equal(vetoes(task, "h3"), "none");
    assert_string_equal(vetoes(TASK("r", "other", {0}, one), "h2"), "none");
    assert_string_equal(vetoes(task, "h4"), "static, constraint rack 10000");
    assert_string_equal(vetoes(TASK("r", "j", {0}, CONSTRAINTS({"rack", .limit = 0})), "h3"),
                        "dynamic, limit rack 10000");
}

TEST(only_the_first_objection_is_reported)
{
    OPEN(0);
    HOST("h", 0, {"rack", "r1"});
    stow_aurora_task task =
        TASK("r", "j", {1000}, CONSTRAINTS({"rack", .limit = 0}, {"disk", AMONG("ssd")}));
    assert_string_equal(vetoes(task, "h"), "static, constraint disk 10000");
}

TEST(a_launch_uses_up_an_offer)
{
    OPEN(0);
    for (char name[] = "h1"; name[1] <= '3'; name[1]++) {
        put_host(name, 0, NULL);
        OFFER(name, {8000});
    }
    add(CONFIG("r", "j", {1000}), 12);
    OK(stow_aurora_schedule(a, 1, 1, &events, NULL));
    assert_string_equal(what_happened(), "launch h1, launch h2, launch h3");
    for (char name[] = "g1"; name[1] <= '7'; name[1]++) {
        put_host(name, 0, NULL);
        OFFER(name, {8000});
    }
    OK(stow_aurora_schedule(a, 2, 10, &events, NULL));
    assert_int_equal(events.count, 5);
}

TEST(who_may_evict_whom)
{
    const stow_aurora_tier preferred = STOW_AURORA_TIER_PREFERRED,
                           preemptible = STOW_AURORA_TIER_PREEMPTIBLE;
    const struct {
        struct party {
            stow_aurora_tier tier;
            const char *role;
            int32_t priority;
        } pending, running;
        bool evicts;
    } cases[] = {
        {{preferred, "a", 0}, {preemptible, "b", 100}, true},
        {{preemptible, "a", 100}, {preferred, "a", 0}, false},
        {{preemptible, "a", 2}, {preemptible, "a", 1}, true},
        {{preemptible, "a", 2}, {preemptible, "a", 2}, false},
        {{preemptible, "a", 2}, {preemptible, "b", 1}, false},
        {{preferred, "a", 2}, {preferred, "a", 1}, true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct party old = cases[i].running, new = cases[i].pending;
        OPEN(0);
        put_host("h", 0, NULL);
        run_on("h", TASK(old.role, "old", {1000}, NULL, old.tier, old.priority));
        TASK(new.role, "new", {1000}, NULL, new.tier, new.priority);
        assert_string_equal(search(180), cases[i].evicts ? "slot h" : "");
    }
}

/* Returns which of the tasks X, Y and Z are preempted for a task that needs these resources. */
static const char *victims_for(stow_aurora_resources need, int64_t offered_cpu)
{
    static char text[4];
    OPEN(0);
    put_host("h", 0, NULL);
    if (offered_cpu)
        OFFER("h", {offered_cpu});
    stow_aurora_task y = run_on("h", TASK("r", "y", {2000, 8192})),
                     z = run_on("h", TASK("r", "z", {1000, 512}));
    run_on("h", TASK("r", "x", {4000, 1024}));
    stow_aurora_task task = TASK("r", "new", need, NULL, STOW_AURORA_TIER_PREFERRED);
    search(180);
    attempt(task, 180);
    memset(text, 0, sizeof text);
    for (size_t i = 0; i < events.count; i++)
        text[i] = "XYZ"[(events.at[i].task == y) + 2 * (events.at[i].task == z)];
    return text;
}

TEST(victims_go_largest_first)
{
    assert_string_equal(victims_for((stow_aurora_resources){3000, 512}, 0), "X");
    assert_string_equal(victims_for((stow_aurora_resources){1000, 4096}, 0), "XY");
    assert_string_equal(victims_for((stow_aurora_resources){8000, 512}, 0), "");
    assert_string_equal(victims_for((stow_aurora_resources){8000, 512}, 1000), "XYZ");
}

TEST(a_revocable_victim_frees_no_cpu)
{
    OPEN(0);
    put_host("h", 0, NULL);
    run_on("h", TASK("r", "old", {4000, 4096}, NULL, STOW_AURORA_TIER_REVOCABLE));
    stow_aurora_task task = TASK("r", "new", {1000, 4096}, NULL, STOW_AURORA_TIER_PREFERRED);
    assert_string_equal(search(180), "");
    OFFER("h", {1000});
    assert_string_equal(search(240), "slot h");
    assert_string_equal(attempt(task, 240), "preempt h");
}

TEST(groups_take_turns_of_five)
{
    stow_aurora_task b[2];
    char turns[10] = "";
    OPEN(0);
    for (char name[] = "h0"; name[1] <= '9'; name[1]++) {
        put_host(name, 0, NULL);
        run_on(name, TASK("r", "old", {1000}));
    }
    add(CONFIG("r", "a", {1000}, NULL, STOW_AURORA_TIER_PREFERRED), 7);
    OK(stow_aurora_tasks_add(a, CONFIG("r", "b", {1000}, NULL, STOW_AURORA_TIER_PREFERRED), 2, 0, b,
                             NULL));
    search(180);
    assert_int_equal(events.count, 9);
    for (size_t i = 0; i < 9; i++)
        turns[i] = "AB"[events.at[i].task == b[0] || events.at[i].task == b[1]];
    assert_string_equal(turns, "AAAAABBAA");
}

/* Returns a pending task whose group has a slot on the host h, found at 180 seconds. */
static stow_aurora_task find_slot(void)
{
    OPEN(0);
    put_host("h", 0, NULL);
    run_on("h", TASK("r", "old", {1000}));
    stow_aurora_task task = TASK("r", "new", {1000}, NULL, STOW_AURORA_TIER_PREFERRED);
    assert_string_equal(search(179), "");
    assert_string_equal(search(180), "slot h");
    return task;
}

TEST(slots_and_reservations_last_their_time)
{
    assert_string_equal(attempt(find_slot(), 479), "preempt h");
    assert_string_equal(attempt(find_slot(), 480), "");
    for (int lands = 0; lands < 2; lands++) {
        stow_aurora_task task = find_slot();
        assert_string_equal(attempt(task, 200), "preempt h");
        OK(stow_aurora_task_remove(a, events.at[0].task, NULL));
        OFFER("h", {1000});
        stow_aurora_task other = TASK("r", "other", {1000});
        assert_string_equal(attempt(other, 379), "");
        assert_string_equal(vetoes(other, NULL), "dynamic, reserved h 0");
        if (lands) {
            assert_string_equal(attempt(task, 379), "launch h");
            OFFER("h", {1000});
        }
        assert_string_equal(attempt(other, 380 - lands), "launch h");
    }
}

TEST(no_group_takes_over_a_reservation)
{
    for (int finds_slot_first = 0; finds_slot_first < 2; finds_slot_first++) {
        OPEN(0);
        put_host("h", 0, NULL);
        run_on("h", TASK("r", "large", {4000}));
        run_on("h", TASK("r", "small", {1000}));
        stow_aurora_task low = finds_slot_first ? TASK("r", "low", {1000}, .priority = 1) : 0;
        OK(stow_aurora_search_slots(a, 180000, &events, NULL));
        assert_int_equal(events.count, finds_slot_first);
        stow_aurora_task high = TASK("r", "high", {4000}, .tier = STOW_AURORA_TIER_PREFERRED);
        OK(stow_aurora_search_slots(a, 180000, &events, NULL));
        OK(stow_aurora_attempt(a, high, 180000, &events, NULL));
        assert_int_equal(events.at->action, STOW_AURORA_PREEMPT);
        low = low ? low : TASK("r", "low", {1000}, .priority = 1);
        OK(stow_aurora_search_slots(a, 240000, &events, NULL));
        assert_int_equal(events.count, 0);
        assert_string_equal(attempt(low, 240), "");
        OFFER("h", {4000});
        assert_string_equal(attempt(low, 241), "");
        assert_string_equal(attempt(high, 241), "launch h");
    }
}

TEST(failures_back_off_up_to_a_minute)
{
    OPEN(0);
    assert_int_equal(stow_aurora_next_due(a), INT64_MAX);
    TASK("r", "j", {1000});
    int64_t now = stow_aurora_next_due(a), wait = 1000;
    assert_int_equal(now, 1);
    for (int i = 0; i < 40; i++, now += wait) {
        OK(stow_aurora_schedule(a, now, 9, &events, NULL));
        assert_in_range(stow_aurora_next_due(a) - now, wait, wait > 30000 ? 60000 : 2 * wait);
        wait = stow_aurora_next_due(a) - now;
    }
    assert_int_equal(wait, 60000);
}

TEST(the_nearest_fit_has_the_lowest_score)
{
    OPEN(0);
    put_host("drained", STOW_AURORA_MODE_DRAINED, NULL);
    put_host("small", 0, NULL);
    put_host("near", 0, NULL);
    OFFER("drained", {9000});
    OFFER("small", {1000});
    OFFER("near", {2400});
    assert_string_equal(vetoes(TASK("r", "j", {4000}), NULL), "static, resources CPU 100");
}

TEST(bad_calls_are_refused)
{
    stow_error err;
    OPEN(0);
    put_host("h", 0, NULL);
    stow_aurora_task task = run_on("h", TASK("r", "j", {1000}));
    assert_int_equal(stow_aurora_host_remove(a, "h", &err), STOW_EBUSY);
    assert_int_equal(stow_aurora_offer_put(a, "g", NULL, &err), STOW_ENOENT);
    assert_string_equal(err.message, "there is no host g");
    assert_int_equal(stow_aurora_offer_put(a, "h", &(stow_aurora_offer){{-1}}, &err), STOW_EINVAL);
    assert_int_equal(stow_aurora_task_bind(a, task, "h", &err), STOW_EINVAL);
    assert_int_equal(stow_aurora_schedule(a, -1, 1, &events, &err), STOW_EINVAL);
    const stow_aurora_constraint *bad[] = {CONSTRAINTS({"rack", AMONG("r"), .limit = 1}),
                                           CONSTRAINTS({"rack", (const char *[]){NULL}}),
                                           CONSTRAINTS({"rack", .negated = true})};
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(stow_aurora_tasks_add(a, CONFIG("r", "j", {1}, bad[i]), 1, 0, NULL, &err),
                         STOW_EINVAL);
    OK(stow_aurora_task_remove(a, task, NULL));
    TASK("r", "j", {1000});
    assert_int_equal(stow_aurora_task_remove(a, task, &err), STOW_ENOENT);
    OK(stow_aurora_host_remove(a, "h", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shortfall_is_scored_with_the_overhead),
        cmocka_unit_test(dedication_comes_before_maintenance),
        cmocka_unit_test(values_intersect),
        cmocka_unit_test(a_limit_counts_the_jobs_tasks),
        cmocka_unit_test(only_the_first_objection_is_reported),
        cmocka_unit_test(a_launch_uses_up_an_offer),
        cmocka_unit_test(who_may_evict_whom),
        cmocka_unit_test(victims_go_largest_first),
        cmocka_unit_test(a_revocable_victim_frees_no_cpu),
        cmocka_unit_test(groups_take_turns_of_five),
        cmocka_unit_test(slots_and_reservations_last_their_time),
        cmocka_unit_test(no_group_takes_over_a_reservation),
        cmocka_unit_test(failures_back_off_up_to_a_minute),
        cmocka_unit_test(the_nearest_fit_has_the_lowest_score),
        cmocka_unit_test(bad_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, close_scheduler);
}
