/* Runs random sequences of all the allocator's calls, some of which run out of memory. Each cycle
 * must make the same offers as the reference implementation. An independent model (model.h) checks
 * that no offer breaks a reservation, a quota or a filter. */
#include "eval/reference/offers.h"
#include "failing_alloc.h"
#include "model.h"

#include <stdio.h>
#include <stdlib.h>

static struct history {
    stow_allocator *a;
    uint64_t seed;
    int64_t now;
    bool injects_faults, has_reference;
    unsigned frameworks; /* few or many */
    bool has_agent[AGENTS], has_framework[FRAMEWORKS];
    unsigned racks[AGENTS];
    struct model model;
    struct reference_offers offers;
} h;

static size_t offers_checked, calls_out_of_memory;

static const char *name(char letter, unsigned number)
{
    static char names[2][16];
    (void)snprintf(names[letter == 'f'], sizeof *names, "%c%u", letter, number);
    return names[letter == 'f'];
}

static stow_offer_holder holder(struct holder_ids s)
{
    return (stow_offer_holder){name('f', s.framework), role_names[s.role], name('n', s.agent)};
}

static struct allocation *allocation(struct holder_ids s)
{
    return &h.model.held[s.framework][s.role][s.agent];
}

/* Returns the allocator, sometimes after arranging for one of the next memory allocations to
 * fail. */
static stow_allocator *with_faults(void)
{
    if (h.injects_faults && chance(&h.seed, 30))
        fail_allocation_after(draw(&h.seed, chance(&h.seed, 70) ? 4 : 24));
    return h.a;
}

/* Checks that a call succeeded exactly if it `should`, unless memory ran out. Returns whether it
 * succeeded. */
static bool check_call(stow_status status, bool should)
{
    bool ran_out = allocation_failed() && status == STOW_ENOMEM;
    calls_out_of_memory += ran_out;
    if (!ran_out)
        assert_int_equal(status == STOW_OK, should);
    return status == STOW_OK;
}

/* Ends the model's filters of a framework in a role, and those on an agent. The role ROLES means
 * all roles. The framework FRAMEWORKS and the agent AGENTS match nothing. */
static void end_filters(struct holder_ids s)
{
    for (struct refused *r = h.model.filters; r < h.model.filters + h.model.filter_count; r++)
        if ((r->holder_ids.framework == s.framework &&
             (r->holder_ids.role == s.role || s.role == ROLES)) ||
            r->holder_ids.agent == s.agent)
            r->until = 0;
}

static struct amounts some_of(struct amounts all)
{
    for (enum kind k = 0; k < KINDS; k++)
        all.of[k] = k >= PORTS ? all.of[k] & draw(&h.seed, 4096) : all.of[k] * draw(&h.seed, 3) / 2;
    return all;
}

static void change_agent(unsigned n)
{
    if (chance(&h.seed, 15)) {
        check_call(stow_agent_set_active(with_faults(), name('n', n), chance(&h.seed, 70), NULL),
                   h.has_agent[n]);
        return;
    }
    if (chance(&h.seed, 15)) {
        if (!check_call(stow_agent_remove(with_faults(), name('n', n), NULL), h.has_agent[n]))
            return;
        h.has_agent[n] = false;
        h.model.totals[n] = (struct amounts){0};
        for (unsigned i = 0; i < FRAMEWORKS * ROLES; i++)
            *allocation((struct holder_ids){i / ROLES, i % ROLES, n}) = (struct allocation){0};
        end_filters((struct holder_ids){FRAMEWORKS, ROLES, n});
        return;
    }
    struct amounts total =
        some_of((struct amounts){{4000, 256000, 2000, 2000, 64000, 2000, 4095, 7}});
    for (enum kind k = GPUS; k < KINDS; k++)
        total.of[k] *= chance(&h.seed, 25);
    unsigned rack = draw(&h.seed, 3);
    stow_agent agent = {sizeof agent, name('n', n), amounts_text(total),
                        (stow_label[]){{rack ? "rack" : NULL, rack == 1 ? "1" : "2"}, {0}}};
    if (!check_call(
            (h.has_agent[n] ? stow_agent_update : stow_agent_add)(with_faults(), &agent, NULL),
            true))
        return;
    if (rack != h.racks[n])
        end_filters((struct holder_ids){FRAMEWORKS, ROLES, n});
    h.has_agent[n] = true;
    h.racks[n] = rack;
    h.model.totals[n] = total;
}

static void put_framework(unsigned f)
{
    static const char *const minimums[] = {"", "cpus:2;mem:64", "ports:2|gpus:1", "bugs:1"};
    static const stow_offer_constraint constraints[][2] = {
        {{"rack", "1", STOW_ATTRIBUTE_EQUALS}},
        {{"rack", NULL, STOW_ATTRIBUTE_EXISTS, .negated = true}}};
    stow_subscription roles[3] = {0};
    unsigned role = draw(&h.seed, ROLES);
    for (unsigned i = 0, count = 1 + chance(&h.seed, 30); i < count; i++)
        roles[i] = (stow_subscription){role_names[(role + 2 * i) % ROLES], chance(&h.seed, 10)};
    if (chance(&h.seed, 20 / h.frameworks + 2))
        roles->minimum = minimums[draw(&h.seed, 4)];
    if (chance(&h.seed, 15))
        roles->constraints = constraints[draw(&h.seed, 2)];
    stow_framework framework = {sizeof framework, name('f', f), roles, draw(&h.seed, 4)};
    h.has_framework[f] |=
        check_call((h.has_framework[f] ? stow_framework_update
                                       : stow_framework_add)(with_faults(), &framework, NULL),
                   true);
}

static void change_framework(unsigned f)
{
    const char *id = name('f', f);
    bool ends_filters = false, exists = h.has_framework[f], is_active = chance(&h.seed, 70);
    switch (draw(&h.seed, 8)) {
    case 0:
        ends_filters = check_call(stow_framework_remove(with_faults(), id, NULL), exists);
        if (ends_filters)
            memset(h.model.held[f], 0, sizeof *h.model.held);
        h.has_framework[f] &= !ends_filters;
        break;
    case 1:
        ends_filters =
            check_call(stow_framework_set_active(with_faults(), id, is_active, NULL), exists) &&
            !is_active;
        break;
    case 2:
        check_call(stow_framework_suppress(with_faults(), id, NULL, NULL), exists);
        break;
    case 3:
    case 4:
        ends_filters = check_call(stow_framework_revive(with_faults(), id, NULL, NULL), exists);
        break;
    default:
        put_framework(f);
        ends_filters = true; /* in any role that the framework leaves */
    }
    if (ends_filters)
        end_filters((struct holder_ids){f, ROLES, AGENTS});
}

static void change_role(void)
{
    unsigned role = draw(&h.seed, ROLES);
    if (role >= QUOTA_ROLES || chance(&h.seed, 30)) {
        check_call(stow_allocator_set_weight(with_faults(), role_names[role],
                                             (1 + draw(&h.seed, 4)) / 2.0, NULL),
                   true);
        return;
    }
    int64_t least[2], most[2];
    char texts[2][80] = {"", ""};
    for (enum kind k = CPUS; k <= MEM; k++) {
        int64_t unit = k == CPUS ? 1500 : 100000;
        least[k] = unit * chance(&h.seed, 50) * draw(&h.seed, 5);
        most[k] = chance(&h.seed, 30) ? INT64_MAX : least[k] + unit * draw(&h.seed, 2);
        const char *resource = k == CPUS ? "cpus" : "mem";
        if (least[k])
            (void)sprintf(strchr(texts[0], 0), "%s:%lde-3;", resource, (long)least[k]);
        if (most[k] != INT64_MAX)
            (void)sprintf(strchr(texts[1], 0), "%s:%lde-3;", resource, (long)most[k]);
    }
    if (check_call(
            stow_allocator_set_quota(with_faults(), role_names[role], texts[0], texts[1], NULL),
            true)) {
        memcpy(h.model.guarantees[role], least, sizeof least);
        memcpy(h.model.limits[role], most, sizeof most);
    }
}

static void answer(struct holder_ids s)
{
    static const int64_t spans[] = {0, 1, 2500, 100000, 100000};
    struct amounts used =
        chance(&h.seed, 30) ? some_of(allocation(s)->offered) : (struct amounts){0};
    int64_t span = spans[draw(&h.seed, COUNT_OF(spans))];
    used.of[MEM] += chance(&h.seed, 3);
    if (!check_call(
            stow_offer_answer(with_faults(), holder(s), amounts_text(used), h.now, span, NULL),
            amounts_cover(allocation(s)->offered, used)))
        return;
    h.model.filters[h.model.filter_count++ % FILTERS] =
        (struct refused){s, amounts_minus(allocation(s)->offered, used), h.now + span};
    assert_in_range(h.model.filter_count, 0, FILTERS);
    *allocation(s) = (struct allocation){.used = amounts_plus(allocation(s)->used, used)};
}

static void give_back(unsigned percent)
{
    for (unsigned i = 0; i < h.frameworks * ROLES * AGENTS; i++) {
        struct holder_ids s = {i / AGENTS / ROLES, i / AGENTS % ROLES, i % AGENTS};
        if (!amounts_cover((struct amounts){0}, allocation(s)->offered) && chance(&h.seed, percent))
            answer(s);
        if (amounts_cover((struct amounts){0}, allocation(s)->used) ||
            !chance(&h.seed, percent / 3))
            continue;
        struct amounts ended =
            chance(&h.seed, 60) ? allocation(s)->used : some_of(allocation(s)->used);
        ended.of[CPUS] += chance(&h.seed, 5);
        if (check_call(stow_allocator_release(with_faults(), holder(s), amounts_text(ended), NULL),
                       amounts_cover(allocation(s)->used, ended)))
            allocation(s)->used = amounts_minus(allocation(s)->used, ended);
    }
}

static void claim(struct holder_ids s)
{
    struct amounts wanted = some_of(model_free(&h.model, s.agent));
    bool should =
        h.has_agent[s.agent] && h.has_framework[s.framework] && role_may_have(s.role, wanted);
    if (check_call(stow_allocator_claim(with_faults(), holder(s), amounts_text(wanted), NULL),
                   should))
        allocation(s)->used = amounts_plus(allocation(s)->used, wanted);
}

static void take(const char *framework, const stow_offer *const *offers, size_t count,
                 void *ran_out)
{
    *(bool *)ran_out |= allocation_failed();
    reference_take_offers(framework, offers, count, &h.offers);
}

static void record_offer(const struct reference_offer *offer, int64_t room[][2])
{
    struct holder_ids s = {(unsigned)strtol(offer->framework + 1, NULL, 10), 0,
                           (unsigned)strtol(offer->agent + 1, NULL, 10)};
    while (strcmp(role_names[s.role], offer->role) != 0)
        s.role++;
    struct amounts amounts = amounts_of_offer(
        &(stow_offer){.resources = (const stow_offer_resource *const *)offer->resources,
                      list_count(offer->resources)});
    assert_true(amounts_cover(model_free(&h.model, s.agent), amounts));
    assert_true(role_may_have(s.role, amounts));
    for (enum kind k = CPUS; s.role < QUOTA_ROLES && k <= MEM; k++)
        assert_true(!amounts.of[k] || (room[s.role][k] -= amounts.of[k]) >= 0);
    for (struct refused *r = h.model.filters; r < h.model.filters + h.model.filter_count; r++)
        assert_false(r->until > h.now && !memcmp(&r->holder_ids, &s, sizeof s) &&
                     amounts_cover(r->amounts, amounts));
    allocation(s)->offered = amounts_plus(allocation(s)->offered, amounts);
    offers_checked++;
}

static void cycle(bool is_periodic)
{
    int64_t room[QUOTA_ROLES][2], shortages[2];
    for (enum kind k = CPUS; k <= MEM; k++) {
        shortages[k] = model_shortage(&h.model, k);
        for (unsigned r = 0; r < QUOTA_ROLES; r++)
            room[r][k] = h.model.limits[r][k] - model_consumed(&h.model, r, k);
    }
    h.now += is_periodic ? 1000 : draw(&h.seed, 1500);
    h.offers.count = 0;
    struct reference_offers expected = reference_cycle(h.a, h.now, is_periodic);
    bool ran_out = false;
    stow_status status = (is_periodic ? stow_allocator_cycle : stow_allocator_flush)(
        with_faults(), h.now, take, &ran_out, NULL);
    ran_out |= allocation_failed();
    assert_true(status == STOW_OK || (ran_out && status == STOW_ENOMEM));
    if (status == STOW_OK && h.has_reference)
        assert_true(reference_offers_equal(&expected, &h.offers));
    if (status == STOW_OK) /* with any sorter, there are offers if the reference makes any */
        assert_int_equal(!expected.count, !h.offers.count);
    vec_free(&expected);
    EACH_IN (i, &h.offers)
        record_offer(&h.offers.at[i], room);
    for (enum kind k = CPUS; k <= MEM; k++)
        assert_true(model_shortage(&h.model, k) <= shortages[k]);
}

static void check_totals(void)
{
    const struct cluster *cluster = h.a->cluster;
    /* the minimum names cpus first, so it is resource 0 */
    int64_t held = 0, total = 0, free = 0, cpus = 0;
    for (unsigned n = 0; n < AGENTS; n++) {
        struct amounts own = model_held(&h.model, n), all = h.model.totals[n];
        held += own.of[CPUS] + own.of[CPUS_OF_A] + own.of[REVOCABLE_CPUS];
        total += all.of[CPUS] + all.of[CPUS_OF_A] + all.of[REVOCABLE_CPUS];
        free += model_free(&h.model, n).of[CPUS];
    }
    const struct resource_usage *usage = entity_usage(&h.a->tree.root.entity, cpus);
    assert_int_equal(usage ? (int64_t)usage->sum[USAGE_ALLOCATED] : 0, held);
    assert_int_equal((int64_t)cluster->resources.at[cpus]->total_used, held);
    assert_int_equal((int64_t)cluster->resources.at[cpus]->total_capacity, total);
    assert_int_equal(h.a->available[cpus], free);
}

static void step(void)
{
    struct holder_ids s = {draw(&h.seed, h.frameworks), draw(&h.seed, ROLES), 0};
    s.agent = draw(&h.seed, AGENTS);
    unsigned roll = draw(&h.seed, 100);
    if (roll < 12)
        change_agent(s.agent);
    else if (roll < 27)
        change_framework(s.framework);
    else if (roll < 33)
        change_role();
    else if (roll < 36)
        claim(s);
    else if (roll < 38)
        stow_allocator_set_paused(h.a, chance(&h.seed, 15));
    else if (roll < 65)
        give_back(roll < 45 ? 20 : 95);
    else
        cycle(roll < 92);
}

static void clear_away(void)
{
    for (unsigned f = 0; f < FRAMEWORKS; f++)
        check_call(stow_framework_remove(h.a, name('f', f), NULL), h.has_framework[f]);
    for (unsigned n = 0; n < AGENTS; n++)
        check_call(stow_agent_remove(h.a, name('n', n), NULL), h.has_agent[n]);
    for (unsigned r = 0; r < ROLES; r++) {
        check_call(stow_allocator_set_weight(h.a, role_names[r], 1, NULL), true);
        check_call(stow_allocator_set_quota(h.a, role_names[r], NULL, NULL, NULL), r < QUOTA_ROLES);
    }
    assert_int_equal(h.a->roles.count + h.a->expiries.count + h.a->quotas, 0);
}

static void run(uint64_t seed)
{
    static const stow_sorter sorters[] = {STOW_SORT_DRF, STOW_SORT_RANDOM, STOW_SORT_DRF,
                                          STOW_SORT_HIERARCHICAL_DRF, STOW_SORT_DRF};
    static const char *const minimums[] = {NULL, NULL, "cpus:1;mem:32|ports:3", "cpus:0|mem:0"};
    long live = allocations_live();
    memset(&h, 0, sizeof h);
    h.seed = seed;
    h.injects_faults = seed % 3 == 0;
    h.frameworks = seed % 2 ? 5 : FRAMEWORKS;
    for (unsigned r = 0; r < QUOTA_ROLES; r++)
        h.model.limits[r][CPUS] = h.model.limits[r][MEM] = INT64_MAX;
    stow_allocator_options options = {sizeof options, sorters[seed % 5], seed % 7 == 0, seed};
    options.minimum = minimums[draw(&h.seed, 4)];
    options.unshared = chance(&h.seed, 20) ? (const char *[]){"gpus", NULL} : NULL;
    options.offers_gpus_to_all = chance(&h.seed, 20);
    h.has_reference = options.role_sorter != STOW_SORT_HIERARCHICAL_DRF;
    assert_int_equal(stow_allocator_create(&h.a, &options, NULL), STOW_OK);
    for (unsigned i = 0; i < AGENTS + h.frameworks; i++)
        i < AGENTS ? change_agent(i) : put_framework(i - AGENTS);
    for (int i = 0; i < 300; i++) {
        step();
        if (i % 10 == 0)
            check_totals();
    }
    clear_away();
    stow_allocator_free(h.a);
    vec_free(&h.offers);
    assert_int_equal(allocations_live(), live);
}

TEST(histories_agree_with_the_reference_and_the_model)
{
    uint64_t seeds = long_seed_count(70);
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run(seed);
    print_message("%zu offers checked, %zu calls out of memory\n", offers_checked,
                  calls_out_of_memory);
    assert_true(offers_checked > 100 * seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histories_agree_with_the_reference_and_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
