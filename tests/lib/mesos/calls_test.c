/* Checks each of the allocator's calls against its header, and its messages for bad input. */
#include "fixture.h"

#include <stdio.h>
#include <string.h>

static stow_error err;

#define FAILS(call, wanted, words)                                                                 \
    do {                                                                                           \
        assert_int_equal(call, wanted);                                                            \
        if (!strstr(err.message, words))                                                           \
            fail_msg("\"%s\" lacks \"%s\"", err.message, words);                                   \
    } while (0)

TEST(resource_text_is_read_and_written)
{
    const char *const cases[][2] = {
        {" cpus : 1 . 5 ;; mem:1e3;", "cpus:1.5;mem:1000"},
        {"cpus(*):1;cpus:2;mem:0", "cpus:3"},
        {"cpus:0.0005;mem:.25", "cpus:0.001;mem:0.25"},
        {"cpus(eng):1;cpus:2;cpus{REV}:3", "cpus:2;cpus(eng):1;cpus{REV}:3"},
        {"ports:[9-9, 1-3,4-5];ports:[2-7]", "ports:[1-7,9-9]"},
        {"ports:[0-18446744073709551615]", "ports:[0-18446744073709551615]"},
        {"bugs:{b, a};bugs:{c,a};ports:[]", "bugs:{a,b,c}"},
        {"cpus:1000000000000\r\n", "cpus:1000000000000"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        stow_allocator *a = OPEN_ALLOCATOR(.minimum = "");
        OK(stow_framework_add(a, FRAMEWORK("f", STOW_FRAMEWORK_REVOCABLE, {"eng/web"}), NULL));
        add_agent("n", cases[i][0]);
        assert_string_equal(cycle() + strlen("f@n="), cases[i][1]);
    }
}

TEST(bad_resource_text_names_the_place_and_the_cause)
{
    const char *const cases[][2] = {
        {"cpus:1;mem", "at character 8: \"mem\" needs exactly one"},
        {"cpus:1:2", "needs exactly one"},
        {":1", "has no name"},
        {"cpus:many", "is not a number"},
        {"cpus:nan", "is not a number"},
        {"cpus:inf", "is not a number"},
        {"cpus:1,5", "is not a number"},
        {"cpus:", "is not a number"},
        {"cpus:-1", "is negative"},
        {"cpus:0.0004", "less than the smallest"},
        {"cpus:1e-320", "less than the smallest"},
        {"cpus:1e13", "more than 10^12"},
        {"ports:[5-1]", "ends before it begins"},
        {"ports:[5]", "is not ranges"},
        {"ports:[1-18446744073709551616]", "below 2^64"},
        {"ports:[1-2", "unbalanced"},
        {"bugs:{", "unbalanced"},
        {"cpus(eng:1", "unbalanced"},
        {"bugs:{a,a}", "has a member twice"},
        {"cpus(a//b):1", "invalid role name"},
        {"cpus(a)(b):1", "invalid role name"},
        {"cpus:1e12;cpus:1", "brings the sum above"},
        {"ports:[80-90];ports(a):[90-91]", "the same ports under two reservations"},
        {"bugs(a):{x,y};bugs(b):{y}", "the same bugs under two reservations"},
    };
    stow_allocator *a = OPEN_ALLOCATOR(0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        FAILS(stow_agent_add(a, AGENT("n", cases[i][0]), &err), STOW_EINVAL, cases[i][1]);
    add_agent("n", "cpus:1");
}

TEST(bad_roles_and_quotas_are_refused)
{
    const char *const cases[][2] = {{"", "is empty"},        {"a/", "empty part"},
                                    {"a/../b", "as a part"}, {"a/*", "as a part"},
                                    {"-a", "begins with"},   {"a b", "white space"},
                                    {"a\x7f", "white space"}};
    stow_allocator *a = OPEN_ALLOCATOR(0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        FAILS(stow_framework_add(a, FRAMEWORK("f", 0, {"fine"}, {cases[i][0]}), &err), STOW_EINVAL,
              cases[i][1]);
        FAILS(stow_allocator_set_weight(a, cases[i][0], 2, &err), STOW_EINVAL, cases[i][1]);
    }
    FAILS(stow_framework_add(a, FRAMEWORK("f", 0, {"a"}, {"a"}), &err), STOW_EINVAL, "twice");
    FAILS(stow_allocator_set_weight(a, "a", 0, &err), STOW_EINVAL, "the weight 0");
    FAILS(stow_allocator_set_quota(a, "a/b", "cpus:1", NULL, &err), STOW_EINVAL, "top-level");
    FAILS(stow_allocator_set_quota(a, "a", "cpus:2", "cpus:1", &err), STOW_EINVAL,
          "above its limit");
    FAILS(stow_allocator_set_quota(a, "a", "ports:[1-2]", NULL, &err), STOW_EINVAL, "plain amount");
    add_framework("f", "a");
    add_agent("n", "cpus:4");
    assert_string_equal(cycle(), "f@n=cpus:4");
}

TEST(unknown_ids_and_excess_change_nothing)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    const stow_offer_holder holder = {"f", "r", "n"};
    add_framework("f", "r");
    add_agent("n", "cpus:4;mem(other):64;ports:[1-4]");
    FAILS(stow_agent_add(a, AGENT("n", "cpus:9"), &err), STOW_EEXIST, "agent n");
    FAILS(stow_agent_update(a, AGENT("m", "cpus:9"), &err), STOW_ENOENT, "no agent m");
    FAILS(stow_agent_remove(a, NULL, &err), STOW_ENOENT, "no agent");
    FAILS(stow_framework_add(a, FRAMEWORK("f", 0, {"s"}), &err), STOW_EEXIST, "framework f");
    FAILS(stow_framework_remove(a, "g", &err), STOW_ENOENT, "no framework g");
    FAILS(stow_framework_suppress(a, "f", "s", &err), STOW_ENOENT, "the role s");
    FAILS(stow_offer_answer(a, holder, NULL, 0, 0, &err), STOW_ENOENT, "has no offer");
    FAILS(stow_allocator_claim(a, holder, "mem(other):1", &err), STOW_EINVAL, "more than is free");
    assert_string_equal(cycle(), "f@n=cpus:4;ports:[1-4]");
    FAILS(stow_offer_answer(a, holder, "cpus:1;ports:[4-5]", 0, 0, &err), STOW_EINVAL,
          "more than is on offer");
    answer(0, "cpus:1;ports:[2-2]", 0);
    FAILS(stow_allocator_release(a, holder, "cpus:1.001", &err), STOW_EINVAL,
          "more than is in use");
    assert_string_equal(cycle(), "f@n=cpus:3;ports:[1-1,3-4]");
}

TEST(a_filter_lasts_its_time_and_through_the_next_cycle)
{
    const int64_t cases[][2] = {{0, 1}, {1, 2}, {1000, 2}, {2001, 3}, {-1, 5}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OPEN_ALLOCATOR(0);
        add_framework("f", "*");
        add_agent("n", "cpus:1");
        cycle();
        decline_all(cases[i][0]);
        int64_t cycles = 1;
        while (!*cycle())
            cycles++;
        assert_int_equal(cycles, cases[i][1]);
    }
    decline_all(INT64_MAX);
    fixture.now += INT64_C(365) * 86400 * 1000 - 2000;
    assert_string_equal(cycle(), "");
    assert_string_equal(cycle(), "f@n=cpus:1");
}

TEST(new_attributes_and_deactivation_end_filters)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    add_framework("f", "*");
    add_agent("n", "cpus:1");
    cycle();
    decline_all(100000);
    OK(stow_agent_update(a, AGENT("n", "cpus:1", (stow_label[]){{"rack", "1"}, {0}}), NULL));
    assert_string_equal(flush(), "f@n=cpus:1");
    decline_all(100000);
    OK(stow_framework_set_active(a, "f", false, NULL));
    assert_string_equal(cycle(), "");
    OK(stow_framework_set_active(a, "f", true, NULL));
    assert_string_equal(flush(), "f@n=cpus:1");
}

TEST(a_pause_drops_what_would_have_been_flushed)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    stow_allocator_set_paused(a, true);
    add_framework("f", "*");
    add_agent("n", "cpus:1");
    assert_string_equal(cycle(), "");
    stow_allocator_set_paused(a, false);
    assert_string_equal(flush(), "");
    assert_string_equal(cycle(), "f@n=cpus:1");
}

static bool begins_with(const char *pattern, const char *text, void *context)
{
    (void)context;
    return strncmp(text, pattern, strlen(pattern)) == 0;
}

TEST(constraints_and_capabilities_hide_agents)
{
    stow_allocator *a = OPEN_ALLOCATOR(.matches = begins_with);
    const stow_offer_constraint constraints[] = {
        {"zone", "eu", STOW_ATTRIBUTE_MATCHES},
        {"spot", NULL, STOW_ATTRIBUTE_EXISTS, .negated = true},
        {"zone", "us-1", STOW_ATTRIBUTE_EQUALS, .or_else = true},
        {0}};
    OK(stow_framework_add(a, FRAMEWORK("f", 0, {"*", .constraints = constraints}), NULL));
    const stow_label attributes[][3] = {{{"zone", "eu-1"}},
                                        {{"zone", "eu-2"}, {"spot"}},
                                        {{"zone", "us-1"}, {"spot"}},
                                        {{"zone", "us-2"}},
                                        {{0}}};
    for (char id[] = "0"; *id < '5'; ++*id)
        OK(stow_agent_add(a, AGENT(id, "cpus:1;cpus{REV}:2", attributes[*id - '0']), NULL));
    OK(stow_agent_add(a, AGENT("g", "cpus:1;gpus:1", attributes[0]), NULL));
    assert_string_equal(cycle(), "f@0=cpus:1 f@2=cpus:1");
    OK(stow_framework_update(a,
                             FRAMEWORK("f", STOW_FRAMEWORK_GPUS | STOW_FRAMEWORK_REVOCABLE,
                                       {"*", .constraints = constraints}),
                             NULL));
    assert_string_equal(cycle(), "f@0=cpus{REV}:2 f@2=cpus{REV}:2 f@g=cpus:1;gpus:1");
}

static void remove_the_other(const char *framework, const stow_offer *const *offers, size_t count,
                             void *calls)
{
    ++*(int *)calls;
    assert_int_equal(count, 1);
    FAILS(stow_allocator_cycle(fixture.allocator, 0, remove_the_other, calls, &err), STOW_EBUSY,
          "inside");
    OK(stow_framework_remove(fixture.allocator, *framework == 'a' ? "b" : "a", NULL));
    OK(stow_agent_remove(fixture.allocator, offers[0]->agent, NULL));
    for (int i = 0; i < 10000; i++) {
        char role[16];
        (void)snprintf(role, sizeof role, "r%d", i);
        OK(stow_allocator_set_weight(fixture.allocator, role, 1, NULL));
    }
    assert_int_equal(stow_offer_scalar(offers[0], "cpus", false), 1000);
}

TEST(a_callback_may_change_anything)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    int calls = 0;
    add_framework("a", "*");
    add_framework("b", "*");
    add_agent("n1", "cpus:1");
    add_agent("n2", "cpus:1");
    OK(stow_allocator_cycle(a, 0, remove_the_other, &calls, NULL));
    assert_int_equal(calls, 1);
    cycle();
    assert_int_equal(fixture.count, 1);
}

TEST(what_is_held_is_not_offered_again_under_a_new_reservation)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    add_agent("n", "cpus:4;ports:[80-81]");
    add_framework("f", "web");
    claim("f", "web", "n", "cpus:3;ports:[80-80]");
    OK(stow_framework_suppress(a, "f", NULL, NULL));
    add_framework("g", "eng");
    OK(stow_agent_update(a, AGENT("n", "cpus(eng):4;ports(eng):[80-81]"), NULL));
    assert_string_equal(cycle(), "g@n=cpus(eng):1;ports(eng):[81-81]");
    OK(stow_allocator_release(a, (stow_offer_holder){"f", "web", "n"}, "cpus:2;ports:[80-80]",
                              NULL));
    assert_string_equal(cycle(), "g@n=cpus(eng):2;ports(eng):[80-80]");
    assert_string_equal(fixture.offers->whole, "cpus(eng):3;ports(eng):[80-81]");
    OK(stow_agent_update(a, AGENT("n", "cpus:5;ports:[80-82]"), NULL));
    assert_string_equal(cycle(), "g@n=cpus:1;ports:[82-82]");
}

static void renew_everything(const char *framework, const stow_offer *const *offers, size_t count,
                             void *calls)
{
    const char *other = strcmp(offers[0]->agent, "n1") ? "n1" : "n2";
    assert_int_equal(count, 1);
    if (++*(int *)calls == 1) {
        OK(stow_agent_remove(fixture.allocator, other, NULL));
        add_agent(other, "cpus:1");
    } else {
        other = strcmp(framework, "a") ? "a" : "b";
        OK(stow_framework_remove(fixture.allocator, other, NULL));
        add_framework(other, "*");
    }
}

TEST(an_offer_is_not_delivered_to_a_successor_of_the_same_name)
{
    for (int before = 0; before < 2; before++) {
        int calls = before;
        stow_allocator *a = OPEN_ALLOCATOR(0);
        add_framework("a", "*");
        add_framework("b", "*");
        add_agent("n1", "cpus:1");
        add_agent("n2", "cpus:1");
        OK(stow_allocator_cycle(a, 0, renew_everything, &calls, NULL));
        assert_int_equal(calls, before + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resource_text_is_read_and_written),
        cmocka_unit_test(bad_resource_text_names_the_place_and_the_cause),
        cmocka_unit_test(bad_roles_and_quotas_are_refused),
        cmocka_unit_test(unknown_ids_and_excess_change_nothing),
        cmocka_unit_test(a_filter_lasts_its_time_and_through_the_next_cycle),
        cmocka_unit_test(new_attributes_and_deactivation_end_filters),
        cmocka_unit_test(a_pause_drops_what_would_have_been_flushed),
        cmocka_unit_test(constraints_and_capabilities_hide_agents),
        cmocka_unit_test(a_callback_may_change_anything),
        cmocka_unit_test(what_is_held_is_not_offered_again_under_a_new_reservation),
        cmocka_unit_test(an_offer_is_not_delivered_to_a_successor_of_the_same_name),
    };
    return cmocka_run_group_tests(tests, NULL, fixture_close);
}
