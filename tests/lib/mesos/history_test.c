/* Random histories of every call, some of which run out of memory. Each cycle makes the offers that
 * the naive twin makes, and a second set of books shows that it broke no promise. */
#include "eval/reference/offers.h"
#include "failing_alloc.h"
#include "model.h"

#include <stdio.h>
#include <stdlib.h>

static struct history {
    stow_allocator *a;
    uint64_t seed;
    int64_t now;
    bool is_starved, has_twin;
    unsigned frameworks; /* few or many */
    bool has_agent[AGENTS], has_framework[FRAMEWORKS];
    unsigned racks[AGENTS];
    struct books books;
    struct reference_offers offers;
} h;

static size_t offers_checked, calls_starved;

static const char *name(char letter, unsigned number)
{
    static char names[2][16];
    (void)snprintf(names[letter == 'f'], sizeof *names, "%c%u", letter, number);
    return names[letter == 'f'];
}

static stow_offer_holder holder(struct spot s)
{
    return (stow_offer_holder){name('f', s.framework), role_names[s.role], name('n', s.agent)};
}

static struct stock *stock(struct spot s)
{
    return &h.books.held[s.framework][s.role][s.agent];
}

static stow_allocator *armed(void)
{
    if (h.is_starved && chance(&h.seed, 30))
        fail_allocation_after(draw(&h.seed, chance(&h.seed, 70) ? 4 : 24));
    return h.a;
}

/* Whether the call took effect. */
static bool did(stow_status status, bool should)
{
    bool was_starved = allocation_failed() && status == STOW_ENOMEM;
    calls_starved += was_starved;
    if (!was_starved)
        assert_int_equal(status == STOW_OK, should);
    return status == STOW_OK;
}

/* ROLES, or one past the last of any other, stands for all. */
static void end_filters(struct spot s)
{
    for (struct refused *r = h.books.filters; r < h.books.filters + h.books.filter_count; r++)
        if ((r->spot.framework == s.framework && (r->spot.role == s.role || s.role == ROLES)) ||
            r->spot.agent == s.agent)
            r->until = 0;
}

static struct goods some_of(struct goods all)
{
    for (enum kind k = 0; k < KINDS; k++)
        all.of[k] = k >= PORTS ? all.of[k] & draw(&h.seed, 4096) : all.of[k] * draw(&h.seed, 3) / 2;
    return all;
}

static void change_agent(unsigned n)
{
    if (chance(&h.seed, 15)) {
        did(stow_agent_set_active(armed(), name('n', n), chance(&h.seed, 70), NULL),
            h.has_agent[n]);
        return;
    }
    if (chance(&h.seed, 15)) {
        if (!did(stow_agent_remove(armed(), name('n', n), NULL), h.has_agent[n]))
            return;
        h.has_agent[n] = false;
        h.books.totals[n] = (struct goods){0};
        for (unsigned i = 0; i < FRAMEWORKS * ROLES; i++)
            *stock((struct spot){i / ROLES, i % ROLES, n}) = (struct stock){0};
        end_filters((struct spot){FRAMEWORKS, ROLES, n});
        return;
    }
    struct goods total = some_of((struct goods){{4000, 256000, 2000, 2000, 64000, 2000, 4095, 7}});
    for (enum kind k = GPUS; k < KINDS; k++)
        total.of[k] *= chance(&h.seed, 25);
    unsigned rack = draw(&h.seed, 3);
    stow_agent agent = {sizeof agent, name('n', n), goods_text(total),
                        (stow_label[]){{rack ? "rack" : NULL, rack == 1 ? "1" : "2"}, {0}}};
    if (!did((h.has_agent[n] ? stow_agent_update : stow_agent_add)(armed(), &agent, NULL), true))
        return;
    if (rack != h.racks[n])
        end_filters((struct spot){FRAMEWORKS, ROLES, n});
    h.has_agent[n] = true;
    h.racks[n] = rack;
    h.books.totals[n] = total;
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
    h.has_framework[f] |= did((h.has_framework[f] ? stow_framework_update
                                                  : stow_framework_add)(armed(), &framework, NULL),
                              true);
}

static void change_framework(unsigned f)
{
    const char *id = name('f', f);
    bool ends_filters = false, exists = h.has_framework[f], is_active = chance(&h.seed, 70);
    switch (draw(&h.seed, 8)) {
    case 0:
        ends_filters = did(stow_framework_remove(armed(), id, NULL), exists);
        if (ends_filters)
            memset(h.books.held[f], 0, sizeof *h.books.held);
        h.has_framework[f] &= !ends_filters;
        break;
    case 1:
        ends_filters =
            did(stow_framework_set_active(armed(), id, is_active, NULL), exists) && !is_active;
        break;
    case 2:
        did(stow_framework_suppress(armed(), id, NULL, NULL), exists);
        break;
    case 3:
    case 4:
        ends_filters = did(stow_framework_revive(armed(), id, NULL, NULL), exists);
        break;
    default:
        put_framework(f);
        ends_filters = true; /* in a role that it drops */
    }
    if (ends_filters)
        end_filters((struct spot){f, ROLES, AGENTS});
}

static void change_role(void)
{
    unsigned role = draw(&h.seed, ROLES);
    if (role >= QUOTA_ROLES || chance(&h.seed, 30)) {
        did(stow_allocator_set_weight(armed(), role_names[role], (1 + draw(&h.seed, 4)) / 2.0,
                                      NULL),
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
    if (did(stow_allocator_set_quota(armed(), role_names[role], texts[0], texts[1], NULL), true)) {
        memcpy(h.books.guarantees[role], least, sizeof least);
        memcpy(h.books.limits[role], most, sizeof most);
    }
}

static void answer(struct spot s)
{
    static const int64_t spans[] = {0, 1, 2500, 100000, 100000};
    struct goods used = chance(&h.seed, 30) ? some_of(stock(s)->offered) : (struct goods){0};
    int64_t span = spans[draw(&h.seed, COUNT_OF(spans))];
    used.of[MEM] += chance(&h.seed, 3);
    if (!did(stow_offer_answer(armed(), holder(s), goods_text(used), h.now, span, NULL),
             goods_cover(stock(s)->offered, used)))
        return;
    h.books.filters[h.books.filter_count++ % FILTERS] =
        (struct refused){s, goods_minus(stock(s)->offered, used), h.now + span};
    assert_in_range(h.books.filter_count, 0, FILTERS);
    *stock(s) = (struct stock){.used = goods_plus(stock(s)->used, used)};
}

static void give_back(unsigned percent)
{
    for (unsigned i = 0; i < h.frameworks * ROLES * AGENTS; i++) {
        struct spot s = {i / AGENTS / ROLES, i / AGENTS % ROLES, i % AGENTS};
        if (!goods_cover((struct goods){0}, stock(s)->offered) && chance(&h.seed, percent))
            answer(s);
        if (goods_cover((struct goods){0}, stock(s)->used) || !chance(&h.seed, percent / 3))
            continue;
        struct goods ended = chance(&h.seed, 60) ? stock(s)->used : some_of(stock(s)->used);
        ended.of[CPUS] += chance(&h.seed, 5);
        if (did(stow_allocator_release(armed(), holder(s), goods_text(ended), NULL),
                goods_cover(stock(s)->used, ended)))
            stock(s)->used = goods_minus(stock(s)->used, ended);
    }
}

static void claim(struct spot s)
{
    struct goods wanted = some_of(books_free(&h.books, s.agent));
    bool should =
        h.has_agent[s.agent] && h.has_framework[s.framework] && role_may_have(s.role, wanted);
    if (did(stow_allocator_claim(armed(), holder(s), goods_text(wanted), NULL), should))
        stock(s)->used = goods_plus(stock(s)->used, wanted);
}

static void take(const char *framework, const stow_offer *const *offers, size_t count,
                 void *was_starved)
{
    *(bool *)was_starved |= allocation_failed();
    reference_take_offers(framework, offers, count, &h.offers);
}

static void book_offer(const struct reference_offer *offer, int64_t room[][2])
{
    struct spot s = {(unsigned)strtol(offer->framework + 1, NULL, 10), 0,
                     (unsigned)strtol(offer->agent + 1, NULL, 10)};
    while (strcmp(role_names[s.role], offer->role) != 0)
        s.role++;
    struct goods goods =
        goods_of(&(stow_offer){.resources = (const stow_offer_resource *const *)offer->resources,
                               list_count(offer->resources)});
    assert_true(goods_cover(books_free(&h.books, s.agent), goods));
    assert_true(role_may_have(s.role, goods));
    for (enum kind k = CPUS; s.role < QUOTA_ROLES && k <= MEM; k++)
        assert_true(!goods.of[k] || (room[s.role][k] -= goods.of[k]) >= 0);
    for (struct refused *r = h.books.filters; r < h.books.filters + h.books.filter_count; r++)
        assert_false(r->until > h.now && !memcmp(&r->spot, &s, sizeof s) &&
                     goods_cover(r->goods, goods));
    stock(s)->offered = goods_plus(stock(s)->offered, goods);
    offers_checked++;
}

static void cycle(bool is_periodic)
{
    int64_t room[QUOTA_ROLES][2], shortages[2];
    for (enum kind k = CPUS; k <= MEM; k++) {
        shortages[k] = books_shortage(&h.books, k);
        for (unsigned r = 0; r < QUOTA_ROLES; r++)
            room[r][k] = h.books.limits[r][k] - books_consumed(&h.books, r, k);
    }
    h.now += is_periodic ? 1000 : draw(&h.seed, 1500);
    h.offers.count = 0;
    struct reference_offers expected = reference_cycle(h.a, h.now, is_periodic);
    bool was_starved = false;
    stow_status status = (is_periodic ? stow_allocator_cycle : stow_allocator_flush)(
        armed(), h.now, take, &was_starved, NULL);
    was_starved |= allocation_failed();
    assert_true(status == STOW_OK || (was_starved && status == STOW_ENOMEM));
    if (status == STOW_OK && h.has_twin)
        assert_true(reference_offers_equal(&expected, &h.offers));
    if (status == STOW_OK) /* whatever the order, somebody takes what is wanted */
        assert_int_equal(!expected.count, !h.offers.count);
    vec_free(&expected);
    EACH_IN (i, &h.offers)
        book_offer(&h.offers.at[i], room);
    for (enum kind k = CPUS; k <= MEM; k++)
        assert_true(books_shortage(&h.books, k) <= shortages[k]);
}

static void check_totals(void)
{
    const struct cluster *cluster = h.a->cluster;
    int64_t held = 0, total = 0, free = 0, cpus = 0; /* the default minimum names it first */
    for (unsigned n = 0; n < AGENTS; n++) {
        struct goods own = books_held(&h.books, n), all = h.books.totals[n];
        held += own.of[CPUS] + own.of[CPUS_OF_A] + own.of[REVOCABLE_CPUS];
        total += all.of[CPUS] + all.of[CPUS_OF_A] + all.of[REVOCABLE_CPUS];
        free += books_free(&h.books, n).of[CPUS];
    }
    const struct resource_usage *usage = entity_usage(&h.a->tree.root.entity, cpus);
    assert_int_equal(usage ? (int64_t)usage->sum[USAGE_ALLOCATED] : 0, held);
    assert_int_equal((int64_t)cluster->resources.at[cpus]->total_used, held);
    assert_int_equal((int64_t)cluster->resources.at[cpus]->total_capacity, total);
    assert_int_equal(h.a->available[cpus], free);
}

static void step(void)
{
    struct spot s = {draw(&h.seed, h.frameworks), draw(&h.seed, ROLES), 0};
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
        did(stow_framework_remove(h.a, name('f', f), NULL), h.has_framework[f]);
    for (unsigned n = 0; n < AGENTS; n++)
        did(stow_agent_remove(h.a, name('n', n), NULL), h.has_agent[n]);
    for (unsigned r = 0; r < ROLES; r++) {
        did(stow_allocator_set_weight(h.a, role_names[r], 1, NULL), true);
        did(stow_allocator_set_quota(h.a, role_names[r], NULL, NULL, NULL), r < QUOTA_ROLES);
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
    h.is_starved = seed % 3 == 0;
    h.frameworks = seed % 2 ? 5 : FRAMEWORKS;
    for (unsigned r = 0; r < QUOTA_ROLES; r++)
        h.books.limits[r][CPUS] = h.books.limits[r][MEM] = INT64_MAX;
    stow_allocator_options options = {sizeof options, sorters[seed % 5], seed % 7 == 0, seed};
    options.minimum = minimums[draw(&h.seed, 4)];
    options.unshared = chance(&h.seed, 20) ? (const char *[]){"gpus", NULL} : NULL;
    options.offers_gpus_to_all = chance(&h.seed, 20);
    h.has_twin = options.role_sorter != STOW_SORT_HIERARCHICAL_DRF;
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

TEST(histories_agree_with_the_twin_and_the_books)
{
    const char *wanted = getenv("STOWPLAN_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : 70;
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run(seed);
    print_message("%zu offers checked, %zu calls out of memory\n", offers_checked, calls_starved);
    assert_true(offers_checked > 100 * seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histories_agree_with_the_twin_and_the_books),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
