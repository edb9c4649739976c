/* Runs random sequences of calls, some of which run out of memory. Launches and slots must match
 * the reference implementation. Victims must be allowed, and must free enough. */
#include "eval/reference/aurora.h"
#include "failing_alloc.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    HOSTS = 140,
    TASKS = 300,
};

static struct history {
    stow_aurora *a;
    uint64_t seed;
    int64_t now;
    bool injects_faults, has_many_values;
    unsigned hosts;
    stow_aurora_task tasks[TASKS];
} h;

static size_t counts[3]; /* by action */

/* Returns the scheduler, sometimes after arranging for one of the next memory allocations to
 * fail. */
static stow_aurora *with_faults(void)
{
    if (h.injects_faults && chance(&h.seed, 25))
        fail_allocation_after(draw(&h.seed, 8));
    return h.a;
}

/* Checks that a call succeeded, failed with `refusal`, or ran out of memory. Returns whether it
 * succeeded. */
static bool check_call(stow_status status, stow_status refusal)
{
    bool ran_out = allocation_failed();
    assert_true(status == STOW_OK || status == refusal || (ran_out && status == STOW_ENOMEM));
    return status == STOW_OK;
}

static const char *some_host(void)
{
    static char name[16];
    (void)snprintf(name, sizeof name, "h%u", draw(&h.seed, h.hosts));
    return name;
}

static void put_host(void)
{
    static const char *const racks[] = {"r0", "r1", "r2", "r3"};
    const char *name = some_host();
    stow_label attributes[5] = {{"host", name}}, *next = attributes + 1;
    for (int i = 0; i < 1 + h.has_many_values; i++)
        if (chance(&h.seed, i ? 30 : 90))
            *next++ = (stow_label){"rack", racks[draw(&h.seed, 4)]};
    if (chance(&h.seed, 10))
        *next = (stow_label){"dedicated", "*/db"};
    stow_aurora_host host = {sizeof host, name, attributes,
                             chance(&h.seed, 25) ? draw(&h.seed, 4) : 0};
    check_call(stow_aurora_host_put(with_faults(), &host, NULL), STOW_OK);
}

static void remove_host(void)
{
    const char *name = some_host();
    node_id node = node_find(h.a->cluster, atom_text(h.a->atoms, name));
    check_call(stow_aurora_host_remove(with_faults(), name, NULL),
               node == NO_NODE ? STOW_ENOENT : STOW_EBUSY);
}

static void put_offer(void)
{
    stow_aurora_offer offer = {{INT64_C(1000) * draw(&h.seed, 5)}};
    offer.resources.ram_mb = INT64_C(512) * draw(&h.seed, 5);
    offer.revocable_cpu_milli = INT64_C(1000) * draw(&h.seed, 4);
    offer.revocable_ram_mb = 1024;
    const char *name = some_host();
    bool withdraws = chance(&h.seed, 10);
    check_call(stow_aurora_offer_put(with_faults(), name, withdraws ? NULL : &offer, NULL),
               STOW_ENOENT);
}

/* Adds a task. There are few configurations, so that groups have several tasks and task classes are
 * reused. */
static void add_task(stow_aurora_task *out)
{
    static const char *const some[] = {"r0", "r1", NULL}, *const db[] = {"*/db", NULL};
    static const stow_aurora_constraint constraints[][3] = {
        {{0}},
        {{0}},
        {{"rack", some}},
        {{"rack", some, true}},
        {{"dedicated", db}},
        {{"host", .limit = 1}},
        {{"rack", .limit = 4}, {"host", .limit = 2}}};
    uint64_t kind = h.a->options.seed * 100 + draw(&h.seed, 12);
    draw(&kind, 1);
    stow_aurora_config config = {sizeof config, chance(&kind, 70) ? "a" : "b", "dev"};
    config.name = chance(&kind, 50) ? "x" : "y";
    config.resources.cpu_milli = INT64_C(900) * (1 + draw(&kind, 5));
    config.resources.ram_mb = INT64_C(400) * draw(&kind, 4);
    config.constraints = constraints[draw(&kind, COUNT_OF(constraints))];
    config.tier = draw(&kind, 3);
    config.priority = (int32_t)draw(&kind, 3);
    if (!check_call(stow_aurora_tasks_add(with_faults(), &config, 1, h.now, out, NULL), STOW_OK))
        *out = 0;
}

static node_id node_of(const stow_aurora_event *event)
{
    return node_find(h.a->cluster, event->host);
}

static void check_victims(const struct aurora_config *own, stow_aurora_events events)
{
    node_id node = node_of(events.at);
    for (size_t d = 0; d < DIMENSION_COUNT; d++) {
        int64_t room = d < DIMENSION_REVOCABLE_CPU ? h.a->hosts.at[node].offer[d] : 0;
        for (size_t i = 0; i < events.count; i++) {
            task_id victim = aurora_task_from_handle(h.a, events.at[i].task);
            const struct aurora_config *other = h.a->tasks.at[victim].group->config;
            assert_int_equal(task_at(h.a->cluster, victim)->node, node);
            assert_ptr_equal(
                h.a->tasks.at[aurora_task_from_handle(h.a, events.at[i].preemptor)].group->config,
                own);
            assert_true(other->tier != STOW_AURORA_TIER_PREFERRED ||
                        own->tier == STOW_AURORA_TIER_PREFERRED);
            assert_true((own->tier == STOW_AURORA_TIER_PREFERRED &&
                         other->tier != STOW_AURORA_TIER_PREFERRED) ||
                        (own->role == other->role && own->priority > other->priority));
            room += d < DIMENSION_REVOCABLE_CPU ? other->needs[d] : 0;
        }
        assert_true(room >= own->needs[d]);
    }
}

static void attempt(stow_aurora_task task)
{
    stow_aurora_events events;
    check_call(stow_aurora_schedule(h.a, h.now, 0, &events, NULL), STOW_OK); /* ends reservations */
    task_id id = aurora_task_from_handle(h.a, task);
    const struct aurora_config *config = h.a->tasks.at[id].group->config;
    node_id expected = reference_first_fit(h.a, id);
    if (!check_call(stow_aurora_attempt(with_faults(), task, h.now, &events, NULL), STOW_OK))
        return;
    bool launches = events.count && events.at[0].action == STOW_AURORA_LAUNCH;
    assert_int_equal(launches ? node_of(events.at) : NO_NODE, expected);
    if (events.count && !launches)
        check_victims(config, events);
    if (events.count)
        counts[events.at[0].action]++;
}

static bool is_pending(stow_aurora_task task)
{
    return task && task_at(h.a->cluster, aurora_task_from_handle(h.a, task))->node == NO_NODE;
}

static void search(void)
{
    uint64_t taken[HOSTS / 64 + 1] = {0};
    size_t victims;
    stow_aurora_events events;
    if (!check_call(stow_aurora_search_slots(with_faults(), h.now, &events, NULL), STOW_OK))
        return;
    for (const stow_aurora_event *e = events.at; e && e < events.at + events.count; e++) {
        task_id id = aurora_task_from_handle(h.a, e->task);
        assert_int_equal(node_of(e), reference_first_slot(h.a, id, taken, &victims));
        const struct aurora_slot *slot = h.a->tasks.at[id].group->slots.at;
        while (slot->host != node_of(e))
            slot++;
        assert_int_equal(slot->victims.count, victims);
        bits_add(taken, node_of(e));
        counts[STOW_AURORA_SLOT_FOUND]++;
    }
    EACH_IN (i, &h.a->due) {
        const struct aurora_group *group = CONTAINER_OF(h.a->due.at[i], struct aurora_group, due);
        if (!group->slots.count &&
            h.a->tasks.at[group->first_pending].pending_since + 180000 <= h.now)
            assert_int_equal(reference_first_slot(h.a, group->first_pending, taken, &victims),
                             NO_NODE);
    }
}

static void step(void)
{
    stow_aurora_task *task = &h.tasks[draw(&h.seed, h.hosts < 64 ? 40 : TASKS)];
    unsigned roll = draw(&h.seed, 100);
    h.now += draw(&h.seed, 4000);
    if (roll < 2)
        put_host();
    else if (roll < 3)
        remove_host();
    else if (roll < 25)
        put_offer();
    else if (roll < 27)
        search();
    else if (!*task)
        add_task(task);
    else if (roll < 35)
        *task =
            check_call(stow_aurora_task_remove(with_faults(), *task, NULL), STOW_OK) ? 0 : *task;
    else if (is_pending(*task) && roll < 40)
        check_call(stow_aurora_task_bind(with_faults(), *task, some_host(), NULL), STOW_ENOENT);
    else if (is_pending(*task))
        attempt(*task);
}

static void run(uint64_t seed)
{
    long live = allocations_live();
    h = (struct history){NULL, seed, 0, seed % 3 == 0, seed % 4 == 0, seed % 2 ? 12 : HOSTS};
    stow_aurora_options options = {
        sizeof options, (stow_aurora_order)(seed % 5), {100, 64}, seed % 7 == 0, seed, 1};
    assert_int_equal(stow_aurora_create(&h.a, &options, NULL), STOW_OK);
    for (unsigned i = 0; i < 2 * h.hosts; i++)
        put_host();
    for (int i = 0; i < 3000; i++)
        step();
    stow_aurora_free(h.a);
    assert_int_equal(allocations_live(), live);
}

TEST(histories_agree_with_the_reference)
{
    uint64_t seeds = seed_count(60);
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run(seed);
    print_message("%zu launches, %zu claims, %zu slots\n", counts[0], counts[1], counts[2]);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_true(counts[i] > 5 * seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histories_agree_with_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
