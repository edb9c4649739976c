/* Implements random_devices.h. Pools repeat one block of devices with few changes, as real nodes
 * do, so that the allocator's symmetries are often there and often just broken. */
#include "sched/plugins/random_devices.h"

#include "base/util/text.h"
#include "sched/plugins/profiles.h"
#include "support.h"

#define TEXT(...) atom_format(f->atoms, __VA_ARGS__)
#define DRAW(below) draw(&f->seed, below)
#define CHANCE(percent) chance(&f->seed, percent)

void device_fixture_open(struct device_fixture *f, uint64_t seed, bool packs)
{
    *f = (struct device_fixture){seed, must(cluster_create(kernels_choose(NULL)))};
    f->atoms = &f->cluster->atoms;
    must_succeed(cluster_resource(f->cluster, TEXT("cpu"), &f->cpu));
    must_succeed(cluster_resource(f->cluster, TEXT("gpu"), &f->plain_gpus));
    struct profile_table table = {
        {{"fit", &resource_fit_plugin},
         {"devices", &device_claims_plugin, CLAUSE_DEVICES,
          .settings = packs
                          ? ATOM(f->atoms, struct device_claims_settings, DEVICES_FULLEST_FIRST, 1)
                          : NULL},
         {"options", &device_options_score_plugin, .weight = 2},
         {"packing", &device_packing_score_plugin, .weight = 1}},
        4,
        &kubernetes_eviction};
    f->profile = profile_make(f->atoms, &table);
}

node_id device_fixture_put_node(struct device_fixture *f, size_t number,
                                LIST(struct device_pool) pools)
{
    const char *name = TEXT("node-%zu", number);
    const struct label *labels[] = {label_make(f->atoms, atom_private(f->atoms, KEY_NAME), name),
                                    label_make(f->atoms, TEXT("rack"), TEXT("%zu", number % 2))};
    struct amount capacity[] = {{f->cpu, 8}, {f->plain_gpus, number == 3}};
    node_id node;
    must_succeed(node_put(f->cluster,
                          ATOM(f->atoms, struct node_def, name, atom_array(f->atoms, labels, 2),
                               amounts_make(f->atoms, capacity, 2), NULL, pools),
                          &node));
    return node;
}

struct task_def device_fixture_task(struct device_fixture *f, LIST(struct device_claim) claims,
                                    int64_t priority)
{
    struct spec_draft draft = {f->profile, amounts_make(f->atoms, &(struct amount){f->cpu, 1}, 1),
                               .clauses[CLAUSE_DEVICES] =
                                   ATOM(f->atoms, struct device_needs, claims),
                               .priority = priority, .may_preempt = true};
    return (struct task_def){NULL, spec_make(f->atoms, &draft), .replaceable = true};
}

const char *device_fixture_claim_name(struct device_fixture *f, size_t number)
{
    return TEXT("claim-%zu", number);
}

/* A description is a digit, and the operand has the digit of a verdict at that place. */
static enum selector_verdict judge(const struct device_selector *test, const void *description)
{
    return (enum selector_verdict)(((const char *)test->operand)[*(const char *)description - '0'] -
                                   '0');
}

static LIST(struct device_capacity) random_capacities(struct device_fixture *f, bool is_shareable)
{
    static const int64_t valid[] = {2, 3, 6};
    size_t begin = list_begin(f->atoms);
    for (size_t i = 0, count = is_shareable ? 1 + DRAW(2) : DRAW(2); i < count; i++) {
        struct capacity_policy policy = {NULL, (int64_t)DRAW(4) - 1, DRAW(3), INT64_MAX, DRAW(3)};
        policy.max = CHANCE(30) ? 4 : policy.max;
        policy.valid_values = CHANCE(30) ? atom_bytes(f->atoms, valid, sizeof valid) : NULL;
        const struct capacity_policy *kept =
            is_shareable && CHANCE(40) ? ATOM_OF(f->atoms, struct capacity_policy, &policy) : NULL;
        list_add(f->atoms, ATOM(f->atoms, struct device_capacity, TEXT("capacity-%zu", i), kept,
                                4 + DRAW(5)));
    }
    return list_end(f->atoms, begin);
}

/* The device's features come from the seed, apart from the names that have its block's number. */
static struct device random_device(struct device_fixture *f, uint32_t features, size_t block)
{
    struct device device = {.description = TEXT("%u", DRAW(3))};
    device.is_shareable = features & 1 && CHANCE(70);
    device.capacities = random_capacities(f, device.is_shareable);
    size_t begin = list_begin(f->atoms);
    if (CHANCE(95))
        list_add(f->atoms, label_make(f->atoms, TEXT("attribute-0"), TEXT("%zu", block)));
    list_add(f->atoms, label_make(f->atoms, TEXT("attribute-1"),
                                  TEXT("%zu.%u", features & 4 ? 0 : block, DRAW(3))));
    device.attributes = list_end(f->atoms, begin);
    for (size_t i = 0; features & 2 && i < 2; i++)
        if (CHANCE(65))
            list_add(f->atoms, ATOM(f->atoms, struct device_amount,
                                    TEXT("%zu.%zu", i && features & 8 ? 0 : block, i), DRAW(4)));
    device.counters = list_end(f->atoms, begin);
    if (CHANCE(4))
        device.taints = list_of_one(f->atoms, ATOM(f->atoms, struct taint, TEXT("worn")));
    device.is_tried_last = CHANCE(4);
    return device;
}

static const struct device_pool *random_pool(struct device_fixture *f, const char *name,
                                             bool is_shared)
{
    struct device_pool pool = {name, .state = f->has_errors && CHANCE(8) ? 1 + DRAW(2) : 0};
    size_t blocks = 1 + DRAW(is_shared ? 2 : 4), size = 1 + DRAW(3), begin = list_begin(f->atoms);
    uint32_t features = DRAW(16);
    uint64_t model = DRAW(1 << 30);
    if (is_shared && CHANCE(50))
        pool.reach = matcher_of(f->atoms, require_value(f->atoms, TEXT("rack"), TEXT("0")));
    for (size_t i = 0; i < blocks * size; i++) {
        struct device_fixture copy = *f;
        copy.seed = CHANCE(8) ? f->seed : (model + i % size) * UINT64_C(0x9E3779B97F4A7C15);
        struct device device = random_device(&copy, features, i / size);
        device.id = TEXT("%s/%zu", name, i);
        device.reach = pool.reach;
        device.binds_to_node = is_shared && CHANCE(20);
        list_add(f->atoms, ATOM_OF(f->atoms, struct device, &device));
    }
    pool.devices = list_end(f->atoms, begin);
    for (size_t i = 0, total = 2 + DRAW(4); i < 2 * blocks; i++)
        list_add(f->atoms, ATOM(f->atoms, struct device_amount, TEXT("%zu.%zu", i / 2, i % 2),
                                (int64_t)total + CHANCE(10)));
    pool.counters = list_end(f->atoms, begin);
    return ATOM_OF(f->atoms, struct device_pool, &pool);
}

LIST(struct device_pool) random_pools(struct device_fixture *f, bool are_shared)
{
    size_t begin = list_begin(f->atoms);
    for (size_t i = 0, count = CHANCE(10) ? 0 : 1 + (size_t)CHANCE(15); i < count; i++)
        list_add(f->atoms,
                 random_pool(f, TEXT("%s-%zu", are_shared ? "shared" : "own", i), are_shared));
    return list_end(f->atoms, begin);
}

static const struct device_option *random_option(struct device_fixture *f, size_t constraints)
{
    struct device_option option = {
        .count = CHANCE(6) ? ALL_DEVICES
                           : 1 + (int64_t)DRAW(f->spare_devices < 2 ? f->spare_devices + 1 : 3)};
    f->spare_devices -= option.count > 0 ? (size_t)option.count - 1 : 0;
    size_t begin = list_begin(f->atoms);
    while (CHANCE(30)) {
        char verdicts[4] = {0};
        for (size_t i = 0; i < 3; i++)
            verdicts[i] = (char)('0' + (f->has_errors && CHANCE(10) ? 2 + DRAW(2) : CHANCE(75)));
        list_add(f->atoms, ATOM(f->atoms, struct device_selector, TEXT("%s", verdicts), judge));
    }
    option.selectors = list_end(f->atoms, begin);
    for (size_t i = 0, count = CHANCE(40) ? 1 + (size_t)CHANCE(30) : 0; i < count; i++) {
        struct capacity_request request = {TEXT("capacity-%zu", i), DRAW(5)};
        request.out_of = CHANCE(20) ? 5 : 0;
        request.needs_some_free = CHANCE(30);
        list_add(f->atoms, ATOM_OF(f->atoms, struct capacity_request, &request));
    }
    option.capacities = list_end(f->atoms, begin);
    if (CHANCE(30))
        option.tolerations = list_of_one(f->atoms, ATOM(f->atoms, struct toleration, TEXT("worn")));
    option.is_admin = CHANCE(6);
    option.may_repeat = CHANCE(40);
    option.needs_unused = CHANCE(6);
    option.constraints = bits_first(constraints) & (CHANCE(70) ? UINT64_MAX : DRAW(4));
    if (option.count == ALL_DEVICES && !f->has_errors)
        option.constraints = 0;
    return ATOM_OF(f->atoms, struct device_option, &option);
}

static const struct device_claim *random_claim(struct device_fixture *f, size_t number)
{
    struct device_claim claim = {.max_devices = f->has_errors && CHANCE(20) ? 4 : 0};
    size_t constraints = CHANCE(50) ? 1 + (size_t)CHANCE(30) : 0, begin = list_begin(f->atoms);
    for (size_t i = 0; i < constraints; i++) {
        const char *attribute = TEXT("attribute-%u", DRAW(2));
        list_add(f->atoms, ATOM(f->atoms, struct device_constraint, attribute, CHANCE(35)));
    }
    claim.constraints = list_end(f->atoms, begin);
    for (size_t r = 0, requests = 1 + (size_t)CHANCE(45); r < requests; r++) {
        size_t options = list_begin(f->atoms);
        do
            list_add(f->atoms, random_option(f, constraints));
        while (list_begin(f->atoms) - options < 3 && CHANCE(20));
        struct claim_request request = {list_end(f->atoms, options)};
        request.unless_node_has = CHANCE(5) ? TEXT("gpu") : NULL;
        request.top_score = list_count(request.options) > 1 && CHANCE(50) ? 8 : 0;
        list_add(f->atoms, ATOM_OF(f->atoms, struct claim_request, &request));
    }
    claim.requests = list_end(f->atoms, begin);
    claim.name = f->has_names && CHANCE(30) ? device_fixture_claim_name(f, number) : NULL;
    claim.max_tasks = CHANCE(30) ? 2 : 0;
    return ATOM_OF(f->atoms, struct device_claim, &claim);
}

LIST(struct device_claim) random_claims(struct device_fixture *f)
{
    size_t begin = list_begin(f->atoms), count = CHANCE(55) ? 1 : 2 + (size_t)CHANCE(30);
    f->spare_devices = count < 3 ? 5 - count : 0;
    for (size_t i = 0, first = DRAW(CLAIM_NAMES); i < count; i++)
        list_add(f->atoms, random_claim(f, (first + i) % CLAIM_NAMES));
    return list_end(f->atoms, begin);
}
