/* Tests the allocator on shapes that are hard for a plain search, its explanations, its packing and
 * its holds. With an argument, it times these shapes and a large cluster instead. */
#include "base/util/text.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/plugins/random_devices.h"
#include "sched/preempt/preempt.h"
#include "support.h"

#include <stdio.h>
#include <time.h>

#define TEXT(...) atom_format(f->atoms, __VA_ARGS__)

/* A node's devices, in groups. Each has the attributes "group" and "uuid". */
struct pool_shape {
    size_t groups, size;
    int64_t counter;  /* if set, each group has a counter, and each device draws 1 or 2 from it */
    int64_t capacity; /* if set, devices are shareable, with a few units more each */
    bool has_slices;  /* each group is a GPU with 8 slices, and partitions of 1, 2, 4 and 8 */
};

/* Some equal claims, each with some equal requests. */
struct claim_shape {
    size_t claims, requests;
    int64_t count;
    const char *match, *distinct;
    int64_t amount;   /* of the capacity */
    const char *only; /* the description that the selector accepts */
};

static size_t judgements;

static enum selector_verdict judge(const struct device_selector *test, const void *description)
{
    judgements++;
    return !test->operand || test->operand == description ? SELECTOR_TRUE : SELECTOR_FALSE;
}

static const struct device *device_of(struct device_fixture *f, struct pool_shape shape,
                                      size_t group, size_t index)
{
    struct device device = {TEXT("gpu-%zu.%zu", group, index), TEXT("gpu")};
    const struct label *attributes[] = {label_make(f->atoms, TEXT("group"), TEXT("%zu", group)),
                                        label_make(f->atoms, TEXT("uuid"), device.id)};
    device.attributes = atom_array(f->atoms, attributes, 2);
    device.is_shareable = shape.capacity > 0;
    if (shape.capacity)
        device.capacities =
            list_of_one(f->atoms, ATOM(f->atoms, struct device_capacity, TEXT("memory"), NULL,
                                       shape.capacity + (int64_t)(index % 8)));
    size_t begin = list_begin(f->atoms);
    if (shape.counter)
        list_add(f->atoms, ATOM(f->atoms, struct device_amount, TEXT("%zu.0", group),
                                1 + (int64_t)(index % 2)));
    if (shape.has_slices) {
        size_t level = bits_needed(index + 1) - 1, width = 8 >> level;
        device.description = TEXT("%zu slices", width);
        for (size_t i = 0; i < width; i++)
            list_add(f->atoms,
                     ATOM(f->atoms, struct device_amount,
                          TEXT("%zu.%zu", group, (index + 1 - BIT(level)) * width + i), 1));
    }
    device.counters = list_end(f->atoms, begin);
    return ATOM_OF(f->atoms, struct device, &device);
}

static LIST(struct device_pool) pools_of(struct device_fixture *f, struct pool_shape shape)
{
    struct device_pool pool = {0};
    size_t begin = list_begin(f->atoms), counters = shape.has_slices ? 8 : shape.counter > 0;
    for (size_t i = 0; i < shape.groups * shape.size; i++)
        list_add(f->atoms, device_of(f, shape, i / shape.size, i % shape.size));
    pool.devices = list_end(f->atoms, begin);
    for (size_t i = 0; i < shape.groups * counters; i++)
        list_add(f->atoms,
                 ATOM(f->atoms, struct device_amount, TEXT("%zu.%zu", i / counters, i % counters),
                      shape.has_slices ? 1 : shape.counter));
    pool.counters = list_end(f->atoms, begin);
    return list_of_one(f->atoms, ATOM_OF(f->atoms, struct device_pool, &pool));
}

static LIST(struct device_claim) claims_of(struct device_fixture *f, struct claim_shape shape)
{
    struct atoms *atoms = f->atoms;
    size_t begin = list_begin(atoms);
    if (shape.match)
        list_add(atoms, ATOM(atoms, struct device_constraint, TEXT("%s", shape.match)));
    if (shape.distinct)
        list_add(atoms, ATOM(atoms, struct device_constraint, TEXT("%s", shape.distinct), true));
    struct device_claim claim = {.constraints = list_end(atoms, begin)};
    struct device_option option = {
        list_of_one(atoms, ATOM(atoms, struct device_selector,
                                shape.only ? TEXT("%s", shape.only) : NULL, judge)),
        .count = shape.count, .constraints = bits_first(list_count(claim.constraints))};
    if (shape.amount)
        option.capacities =
            list_of_one(atoms, ATOM(atoms, struct capacity_request, TEXT("memory"), shape.amount));
    const void *options = list_of_one(atoms, ATOM_OF(atoms, struct device_option, &option));
    for (size_t i = 0; i < shape.requests; i++)
        list_add(atoms, ATOM(atoms, struct claim_request, options));
    claim.requests = list_end(atoms, begin);
    for (size_t i = 0; i < shape.claims; i++)
        list_add(atoms, ATOM_OF(atoms, struct device_claim, &claim));
    return list_end(atoms, begin);
}

static task_id add_task(struct device_fixture *f, LIST(struct device_claim) claims,
                        int64_t priority)
{
    struct task_def def = device_fixture_task(f, claims, priority);
    task_id task;
    must_succeed(task_add(f->cluster, &def, &task));
    return task;
}

static node_id place(struct device_fixture *f, task_id task)
{
    node_id node;
    must_succeed(choose_node(f->cluster, task, &node));
    if (node != NO_NODE)
        must_succeed(task_assign(f->cluster, task, node));
    return node;
}

static const struct hard_case {
    const char *name;
    struct pool_shape pool;
    struct claim_shape first, second;
    enum device_cause cause;
} hard_cases[] = {
    {"16 of 15", {1, 15}, {1, 1, 16}, {0}, DEVICE_TOO_FEW},
    {"16 of 15, matching", {1, 15}, {1, 1, 16, "group"}, {0}, DEVICE_TOO_FEW},
    {"16 of 15 in each group", {4, 15}, {1, 1, 16, "group"}, {0}, DEVICE_CONSTRAINT},
    {"16 of 15 values", {15, 4}, {1, 1, 16, NULL, "group"}, {0}, DEVICE_CONSTRAINT},
    {"16 requests, 15 values", {15, 4}, {1, 16, 1, NULL, "group"}, {0}, DEVICE_CONSTRAINT},
    {"16 requests, groups of 15", {4, 15}, {1, 16, 1, "group", "uuid"}, {0}, DEVICE_CONSTRAINT},
    {"16 claims of 15", {1, 15}, {16, 1, 1}, {0}, DEVICE_CONFLICT},
    {"4 times 8 of 31", {1, 31}, {1, 4, 8}, {0}, DEVICE_CONFLICT},
    {"9 triples of 8 fives", {8, 5}, {9, 1, 3, "group"}, {0}, DEVICE_CONFLICT},
    {"8 triples of 8 fives", {8, 5}, {8, 1, 3, "group"}, {0}, DEVICE_CAUSE_NONE},
    {"pairs before triples", {8, 5}, {8, 1, 2, "group"}, {8, 1, 3, "group"}, DEVICE_CAUSE_NONE},
    {"pairs and triples of fours", {8, 4}, {3, 1, 2, "group"}, {7, 1, 3, "group"}, DEVICE_CONFLICT},
    {"16 under a counter of 15", {1, 64, 15}, {1, 1, 16}, {0}, DEVICE_TOO_FEW},
    {"25 under 8 counters of 3", {8, 8, 3}, {1, 1, 25}, {0}, DEVICE_TOO_FEW},
    {"24 under 8 counters of 3", {8, 8, 3}, {1, 1, 24}, {0}, DEVICE_CAUSE_NONE},
    {"9 large shares of 8 cards", {1, 8, 0, 100}, {9, 1, 1, .amount = 60}, {0}, DEVICE_CONFLICT},
    {"small shares before them",
     {1, 8, 0, 100},
     {9, 1, 1, .amount = 5},
     {9, 1, 1, .amount = 60},
     DEVICE_CONFLICT},
    {"more than all cards have",
     {1, 8, 0, 100},
     {14, 1, 1, .amount = 25},
     {15, 1, 1, .amount = 33},
     DEVICE_CONFLICT},
    {"overlapping partitions",
     {8, 15, .has_slices = true},
     {1, 1, 9, .only = "2 slices"},
     {1, 1, 12, .only = "4 slices"},
     DEVICE_CONFLICT},
    {"partitions that just fit",
     {8, 15, .has_slices = true},
     {1, 1, 8, .only = "2 slices"},
     {1, 1, 12, .only = "4 slices"},
     DEVICE_CAUSE_NONE},
    {"any partitions before whole GPUs",
     {8, 15, .has_slices = true},
     {1, 1, 8},
     {1, 1, 7, .only = "8 slices"},
     DEVICE_CAUSE_NONE},
};

static task_id set_up(struct device_fixture *f, const struct hard_case *c, size_t nodes)
{
    device_fixture_open(f, 0, false);
    LIST(struct device_pool) pools = pools_of(f, c->pool);
    for (size_t i = 0; i < nodes; i++)
        device_fixture_put_node(f, i, pools);
    return add_task(f, list_join(f->atoms, claims_of(f, c->first), claims_of(f, c->second)), 0);
}

static struct device_failure failure_of(struct device_fixture *f, task_id task)
{
    struct task_class *class;
    must_succeed(task_class_of(f->cluster, task, &class));
    return device_failure_on(f->cluster, &class->filters[class->filter_count - 1], 0);
}

TEST(hard_shapes_are_decided_and_explained)
{
    EACH_OF (const struct hard_case, c, hard_cases, COUNT_OF(hard_cases)) {
        struct device_fixture f;
        task_id task = set_up(&f, c, 1);
        enum device_cause cause = failure_of(&f, task).cause;
        if (cause != c->cause || (place(&f, task) == NO_NODE) != (cause != DEVICE_CAUSE_NONE))
            fail_msg("%s: the cause is %d", c->name, (int)cause);
        cluster_free(f.cluster);
    }
}

TEST(a_failure_names_its_request_and_counts)
{
    struct device_fixture f;
    task_id task = set_up(&f, &(struct hard_case){"", {1, 8}, {1, 1, 1}, {1, 1, 6}}, 1);
    assert_int_equal(place(&f, add_task(&f, claims_of(&f, (struct claim_shape){1, 1, 2}), 0)), 0);
    struct device_failure failure = failure_of(&f, task);
    assert_true(failure.cause == DEVICE_CONFLICT && failure.claim == 1);
    assert_int_equal(place(&f, add_task(&f, claims_of(&f, (struct claim_shape){1, 1, 1}), 0)), 0);
    failure = failure_of(&f, task);
    assert_true(failure.cause == DEVICE_TOO_FEW && failure.claim == 1 && failure.wanted == 6 &&
                failure.selected == 8 && failure.tolerated == 8 && failure.available == 5);
    cluster_free(f.cluster);
}

TEST(a_search_that_gives_up_is_undecided)
{
    struct device_fixture f;
    struct hard_case too_many = {"", {1, MAX_TASK_DEVICES + 1}, {1, 1, MAX_TASK_DEVICES + 1}};
    task_id task = set_up(&f, &too_many, 1);
    struct task_class *class;
    must_succeed(task_class_of(f.cluster, task, &class));
    EACH_OF (const struct filter, filter, class->filters, class->filter_count)
        assert_int_equal(filter_rejects_node(f.cluster, filter, 0),
                         filter->reason == REASON_DEVICES_UNDECIDED);
    assert_int_equal(failure_of(&f, task).cause, DEVICE_SEARCH_LIMIT);
    cluster_free(f.cluster);
}

TEST(a_selector_is_judged_once_for_each_description)
{
    struct device_fixture f;
    judgements = 0;
    set_up(&f, &(struct hard_case){"", {2, 15, .has_slices = true}}, 20);
    for (int64_t i = 0; i < 30; i++)
        assert_true(place(&f, add_task(&f, claims_of(&f, (struct claim_shape){1, 1, 1 + i % 3}),
                                       i)) != NO_NODE);
    assert_int_equal(judgements, 4);
    cluster_free(f.cluster);
}

/* Places claims of these sizes on two nodes, and returns how many get a node. */
static size_t count_placed(bool packs, struct pool_shape pool, const struct claim_shape *claims)
{
    struct device_fixture f;
    size_t placed = 0;
    device_fixture_open(&f, 0, packs);
    for (size_t i = 0; i < 2; i++)
        device_fixture_put_node(&f, i, pools_of(&f, pool));
    task_id first = add_task(&f, claims_of(&f, claims[0]), 0);
    place(&f, first);
    for (size_t i = 1; claims[i].claims; i++) {
        placed += place(&f, add_task(&f, claims_of(&f, claims[i]), 0)) != NO_NODE;
        if (i == 1) /* leaves a gap before the second task's devices */
            must_succeed(task_remove(f.cluster, first));
    }
    cluster_free(f.cluster);
    return placed;
}

TEST(packing_keeps_nodes_groups_and_cards_whole)
{
    static const struct {
        struct pool_shape pool;
        struct claim_shape claims[7];
        size_t count;
    } cases[] = {
        {{1, 8}, {{1, 1, 8}, {1, 1, 1}, {1, 1, 1}, {1, 1, 8}}, 3},
        {{2, 4}, {{1, 1, 4}, {1, 1, 1}, {1, 1, 1}, {1, 1, 4, "group"}, {2, 1, 4, "group"}}, 4},
        {{1, 2, 0, 100},
         {{1, 1, 1, .amount = 100},
          {1, 1, 1, .amount = 30},
          {1, 1, 1, .amount = 30},
          {1, 1, 1, .amount = 100},
          {1, 1, 2, .amount = 100}},
         4},
        {{2, 15, .has_slices = true},
         {{1, 1, 1, .only = "8 slices"},
          {1, 1, 1, .only = "1 slices"},
          {1, 1, 1, .only = "1 slices"},
          {1, 1, 1, .only = "8 slices"},
          {1, 1, 2, .only = "8 slices"}},
         4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(count_placed(true, cases[i].pool, cases[i].claims), cases[i].count);
        assert_true(count_placed(false, cases[i].pool, cases[i].claims) < cases[i].count);
    }
}

TEST(a_hold_keeps_the_devices_that_victims_free)
{
    struct device_fixture f;
    device_fixture_open(&f, 0, true);
    device_fixture_put_node(&f, 0, pools_of(&f, (struct pool_shape){1, 5}));
    LIST(struct device_claim) one = claims_of(&f, (struct claim_shape){1, 1, 1});
    task_id victim = add_task(&f, claims_of(&f, (struct claim_shape){1, 1, 2}), 0);
    assert_int_equal(place(&f, victim), 0);
    LIST(struct grant) grants = task_grants(f.cluster, victim);
    must_succeed(task_remove(f.cluster, victim));
    struct task_def leaving = device_fixture_task(&f, one, 0);
    leaving.terminating = true;
    must_succeed(task_add(f.cluster, &leaving, &victim));
    must_succeed(task_bind(f.cluster, victim, 0, grants));
    task_id holder = add_task(&f, claims_of(&f, (struct claim_shape){1, 1, 4}), 1);
    must_succeed(task_hold(f.cluster, holder, 0, NEVER));
    assert_int_equal(place(&f, add_task(&f, one, 0)), 0);
    assert_int_equal(place(&f, add_task(&f, one, 0)), NO_NODE);
    must_succeed(task_remove(f.cluster, victim));
    assert_int_equal(place(&f, holder), 0);
    cluster_free(f.cluster);
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void time_hard_cases(void)
{
    const size_t nodes = 100;
    EACH_OF (const struct hard_case, c, hard_cases, COUNT_OF(hard_cases)) {
        struct device_fixture f;
        task_id task = set_up(&f, c, nodes);
        double began = cpu_seconds();
        place(&f, task);
        printf("%8.1f us a node: %s\n", 1e6 * (cpu_seconds() - began) / (double)nodes, c->name);
        cluster_free(f.cluster);
    }
}

static void time_cluster(size_t nodes, bool packs, bool has_names)
{
    struct device_fixture f;
    device_fixture_open(&f, 0, packs);
    for (size_t i = 0; i < nodes; i++)
        device_fixture_put_node(&f, i, pools_of(&f, (struct pool_shape){2, 4}));
    struct device_claim claim = *claims_of(&f, (struct claim_shape){1, 1, 1})[0];
    for (size_t i = 0; i < 2 * nodes; i++) {
        claim.name = has_names ? device_fixture_claim_name(&f, i) : NULL;
        add_task(&f, list_of_one(f.atoms, ATOM_OF(f.atoms, struct device_claim, &claim)), 0);
    }
    double began = cpu_seconds();
    for (task_id task = 0; task < 2 * nodes; task++)
        place(&f, task);
    printf("%8.1f us a decision: %zu nodes%s%s\n",
           1e6 * (cpu_seconds() - began) / (double)(2 * nodes), nodes, packs ? ", packed" : "",
           has_names ? ", named claims" : "");
    cluster_free(f.cluster);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        time_hard_cases();
        for (unsigned i = 0; i < 8; i++)
            time_cluster(i & 1 ? 5000 : 500, i & 2, i & 4);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_shapes_are_decided_and_explained),
        cmocka_unit_test(a_failure_names_its_request_and_counts),
        cmocka_unit_test(a_search_that_gives_up_is_undecided),
        cmocka_unit_test(a_selector_is_judged_once_for_each_description),
        cmocka_unit_test(packing_keeps_nodes_groups_and_cards_whole),
        cmocka_unit_test(a_hold_keeps_the_devices_that_victims_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
