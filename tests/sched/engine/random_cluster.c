#include "random_cluster.h"

#include "base/util/text.h"
#include "support.h"

static const char *const topologies[] = {"host", "host", "zone", "rack"};

static const char *numbered(struct universe *u, const char *prefix, uint32_t below)
{
    return atom_format(&u->cluster->atoms, "%s-%u", prefix, draw(&u->seed, below));
}

static const struct label *label(struct universe *u, const char *key, const void *value)
{
    return label_make(&u->cluster->atoms, atom_text(&u->cluster->atoms, key), value);
}

static const char *topology(struct universe *u)
{
    return atom_text(&u->cluster->atoms, topologies[draw(&u->seed, COUNT_OF(topologies))]);
}

static LIST(struct taint) taints(struct universe *u)
{
    struct atoms *atoms = &u->cluster->atoms;
    size_t begin = list_begin(atoms);
    while (chance(&u->seed, 20))
        list_add(atoms, ATOM(atoms, struct taint, .key = numbered(u, "taint", 3),
                             .soft = chance(&u->seed, 50) && !u->is_bounded));
    return list_end(atoms, begin);
}

const struct node_def *universe_node(struct universe *u, uint32_t number)
{
    struct atoms *atoms = &u->cluster->atoms;
    uint64_t *seed = &u->seed;
    struct node_def def = {.name = atom_format(atoms, "node-%u", number)};
    LIST(struct taint) own_taints = taints(u);
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, atom_private(atoms, KEY_NAME), def.name));
    if (chance(seed, 98))
        list_add(atoms, label(u, "host", chance(seed, 98) ? def.name : atom_text(atoms, "shared")));
    if (chance(seed, 93))
        list_add(atoms, label(u, "zone", numbered(u, "zone", 3)));
    list_add(atoms, label(u, "rack", numbered(u, "rack", 2 + u->node_names / 8)));
    for (uint32_t i = draw(seed, 3); i; i--)
        list_add_once(atoms, begin, label(u, "disk", numbered(u, "disk", 3)));
    if (own_taints)
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_TAINTS), own_taints));
    if (chance(seed, 60)) {
        const void *standing = chance(seed, 30) ? list_of_one(atoms, numbered(u, "unit", 5)) : NULL;
        const void *pool =
            ATOM(atoms, struct attach_limit, atom_text(atoms, "pool"), standing, 1 + draw(seed, 3));
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_ATTACH_LIMITS),
                                   list_of_one(atoms, pool)));
    }
    def.labels = list_end(atoms, begin);
    while (!u->is_bounded && chance(seed, 50))
        list_add(atoms, ATOM(atoms, struct image, numbered(u, "image", 4),
                             (int64_t)draw(seed, 3000) << 20));
    def.images = list_end(atoms, begin);
    struct amount capacity[] = {{u->cpu, INT64_C(2000) << draw(seed, 3)},
                                {u->memory, u->memory_unit * (draw(seed, 40) + u->is_bounded)},
                                {u->slots, 2 + draw(seed, 12)},
                                {u->gpu, draw(seed, 3) + u->is_bounded}};
    def.capacity = amounts_make(atoms, capacity, COUNT_OF(capacity));
    return ATOM_OF(atoms, struct node_def, &def);
}

static const struct requirement *requirement(struct universe *u, const char *key, uint32_t values)
{
    struct atoms *atoms = &u->cluster->atoms;
    enum test test = chance(&u->seed, 70) ? TEST_IN : (enum test)draw(&u->seed, 4);
    if (test >= TEST_ANY)
        return require_test(atoms, atom_text(atoms, key), test, NULL, NULL);
    size_t begin = list_begin(atoms);
    do
        list_add(atoms, numbered(u, key, values));
    while (chance(&u->seed, 40));
    const void *listed = list_end(atoms, begin);
    return require_values(atoms, atom_text(atoms, key), test, listed);
}

static selector task_selector(struct universe *u)
{
    struct atoms *atoms = &u->cluster->atoms;
    selector apps = list_of_one(atoms, requirement(u, "app", UNIVERSE_APPS));
    if (chance(&u->seed, 80))
        return apps;
    return list_join(atoms, apps, list_of_one(atoms, requirement(u, "own", 20)));
}

static selector node_selector(struct universe *u)
{
    return list_of_one(&u->cluster->atoms,
                       requirement(u, chance(&u->seed, 50) ? "zone" : "disk", 3));
}

static matcher node_matcher(struct universe *u, uint32_t percent)
{
    struct atoms *atoms = &u->cluster->atoms;
    size_t begin = list_begin(atoms);
    for (bool more = chance(&u->seed, percent); more; more = chance(&u->seed, 50))
        list_add(atoms, node_selector(u));
    return list_end(atoms, begin);
}

static LIST(struct spread_constraint) spreads(struct universe *u, uint32_t percent, bool soft)
{
    struct atoms *atoms = &u->cluster->atoms;
    size_t begin = list_begin(atoms);
    for (bool more = chance(&u->seed, percent); more; more = chance(&u->seed, 30)) {
        struct spread_constraint spread = {.counted = task_selector(u)};
        spread.self_selector = spread.counted;
        spread.topology = topology(u);
        spread.scope = list_of_one(atoms, node_matcher(u, 30));
        spread.max_skew = 1 + draw(&u->seed, 3);
        spread.min_domains = 1 + draw(&u->seed, 4);
        spread.by_node = soft && text_is(spread.topology, "host");
        list_add(atoms, ATOM_OF(atoms, struct spread_constraint, &spread));
    }
    return list_end(atoms, begin);
}

static LIST(struct affinity_term) terms(struct universe *u)
{
    struct atoms *atoms = &u->cluster->atoms;
    size_t begin = list_begin(atoms);
    while (chance(&u->seed, 30)) {
        struct affinity_term term = {.selector = task_selector(u), .weight = 1};
        term.kind = u->is_bounded          ? TERM_REQUIRED_ANTI_AFFINITY
                    : chance(&u->seed, 50) ? TERM_PREFERRED
                                           : draw(&u->seed, 2);
        term.topology = term.kind == TERM_REQUIRED_ANTI_AFFINITY && chance(&u->seed, 70)
                            ? atom_text(atoms, "host")
                            : topology(u);
        if (term.kind == TERM_PREFERRED)
            term.weight = (int64_t)draw(&u->seed, 200) - 100;
        list_add(atoms, ATOM_OF(atoms, struct affinity_term, &term));
    }
    return list_end(atoms, begin);
}

static const struct unbound_claim *need(struct universe *u)
{
    struct atoms *atoms = &u->cluster->atoms;
    struct unbound_claim need = {.name = numbered(u, "purpose", 6)};
    size_t stocks = list_begin(atoms);
    for (uint32_t zone = 0; zone < 3; zone++) {
        size_t items = list_begin(atoms);
        for (int64_t size = 1; size <= 2; size++)
            list_add(atoms, ATOM(atoms, struct free_volume,
                                 atom_format(atoms, "item-%u-%d", zone, (int)size), size));
        LIST(struct free_volume) list = list_end(atoms, items);
        const void *in_zone =
            require_value(atoms, atom_text(atoms, "zone"), atom_format(atoms, "zone-%u", zone));
        list_add(atoms, ATOM(atoms, struct free_volume_set, matcher_of(atoms, in_zone), list));
    }
    need.free_volumes = list_end(atoms, stocks);
    need.can_provision = node_matcher(u, 80);
    need.has_capacity = node_matcher(u, 30);
    need.is_shared = chance(&u->seed, 50);
    return ATOM_OF(atoms, struct unbound_claim, &need);
}

static void add_rare_clauses(struct universe *u, struct spec_draft *draft)
{
    struct atoms *atoms = &u->cluster->atoms;
    if (chance(&u->seed, 15)) {
        const struct label *port = label(u, "port", numbered(u, "port", 2));
        selector rivals = list_of_one(atoms, require_value(atoms, port->key, port->value));
        const char *where = chance(&u->seed, 90) ? atom_private(atoms, KEY_NAME) : NULL;
        draft->extra_labels = list_of_one(atoms, port);
        draft->clauses[CLAUSE_PORTS] =
            list_of_one(atoms, ATOM(atoms, struct task_conflict, rivals, where, REASON_PORT));
    }
    if (chance(&u->seed, 25)) {
        const void *units = list_of_one(atoms, numbered(u, "unit", 5));
        draft->charges = amounts_make(atoms, &(struct amount){u->volume_uses, 1}, 1);
        draft->clauses[CLAUSE_ATTACHMENTS] = list_of_one(
            atoms, ATOM(atoms, struct attachment, atom_text(atoms, "pool"), units, u->volume_uses));
    }
    if (chance(&u->seed, 12))
        draft->clauses[CLAUSE_UNBOUND_CLAIMS] = list_of_one(atoms, need(u));
}

const struct spec *universe_spec(struct universe *u, const struct profile *profile)
{
    struct atoms *atoms = &u->cluster->atoms;
    uint64_t *seed = &u->seed;
    struct amount requests[] = {{u->slots, 1},
                                {u->cpu, INT64_C(150) * draw(seed, 12)},
                                {u->memory, u->memory_unit * draw(seed, 6) + draw(seed, 2)},
                                {u->gpu, chance(seed, 10)}};
    struct spec_draft draft = {.profile = profile, .priority = draw(seed, 4)};
    draft.may_preempt = chance(seed, 90);
    draft.requests = amounts_make(atoms, requests, COUNT_OF(requests));
    draft.terms = terms(u);
    draft.clauses[CLAUSE_NODE_MATCH] = list_of_one(
        atoms, ATOM(atoms, struct node_constraint, node_matcher(u, 25), NULL, REASON_NODE_MATCH));
    draft.clauses[CLAUSE_TOLERATIONS] =
        list_of_one(atoms, ATOM(atoms, struct toleration, numbered(u, "taint", 4)));
    draft.clauses[CLAUSE_HARD_SPREAD] = spreads(u, 25, false);
    LIST(struct spread_constraint) soft = spreads(u, u->is_bounded ? 10 : 45, true);
    if (soft)
        draft.clauses[CLAUSE_SOFT_SPREAD] =
            ATOM(atoms, struct soft_spread, soft, node_matcher(u, 20));
    if (!u->is_bounded && chance(seed, 30)) {
        selector preferred = node_selector(u);
        draft.clauses[CLAUSE_PREFERENCES] =
            list_of_one(atoms, ATOM(atoms, struct preference, preferred, 1 + draw(seed, 100)));
    }
    draft.clauses[CLAUSE_IMAGES] = list_of_one(atoms, numbered(u, "image", 6));
    add_rare_clauses(u, &draft);
    return spec_make(atoms, &draft);
}

const char *universe_budget(struct universe *u)
{
    return numbered(u, "budget", 3);
}

struct task_def universe_task(struct universe *u, uint32_t spec)
{
    struct atoms *atoms = &u->cluster->atoms;
    struct task_def def = {.name = atom_text(atoms, "task"), .spec = u->specs[spec]};
    def.started = draw(&u->seed, 5);
    def.leaving = chance(&u->seed, 10);
    def.replaceable = chance(&u->seed, 70);
    size_t begin = list_begin(atoms);
    list_add(atoms, label(u, "app", atom_format(atoms, "app-%u", spec % UNIVERSE_APPS)));
    if (chance(&u->seed, 10))
        list_add_once(atoms, begin, label(u, "app", numbered(u, "app", UNIVERSE_APPS)));
    if (chance(&u->seed, 40))
        list_add(atoms, label(u, "own", numbered(u, "own", 1000)));
    def.labels = list_end(atoms, begin);
    if (chance(&u->seed, 30))
        def.budgets = list_of_one(atoms, universe_budget(u));
    return def;
}

static const struct profile *random_profile(struct universe *u)
{
    struct atoms *atoms = &u->cluster->atoms;
    struct profile_table table;
    assert_int_equal(kubernetes_profile(u->cluster, &table), STOW_OK);
    if (chance(&u->seed, 50))
        return profile_make(atoms, &table);
    const int64_t resources[] = {u->cpu, u->memory, u->gpu};
    size_t begin = list_begin(atoms);
    for (size_t i = draw(&u->seed, 2); i < COUNT_OF(resources); i++)
        list_add(atoms,
                 ATOM(atoms, struct scored_resource, resources[i], resources[i],
                      1 + draw(&u->seed, 5), resources[i] == u->gpu && chance(&u->seed, 50)));
    struct allocation_settings settings = {list_end(atoms, begin), .strategy = draw(&u->seed, 3)};
    for (int64_t percent = 10; percent < 100; percent += 40)
        list_add(atoms, ATOM(atoms, struct curve_point, percent, INT64_C(10) * draw(&u->seed, 11)));
    settings.curve = list_end(atoms, begin);
    const void *made = ATOM_OF(atoms, struct allocation_settings, &settings);
    profile_row_of(&table, &allocation_score_plugin)->settings = made;
    if (!u->is_bounded || list_count(settings.resources) == 2)
        profile_row_of(&table, &balanced_allocation_score_plugin)->settings = made;
    return profile_make(atoms, &table);
}

struct universe universe_create(uint64_t seed, const struct kernels *kernels, uint32_t node_names)
{
    struct universe u = {must(cluster_create(kernels)), seed * 7919 + 1, node_names};
    u.memory_unit = chance(&u.seed, 85) ? 1000003 : INT64_C(1) << 50;
    const char *const names[] = {"cpu", "memory", "gpu", "pods", "uses"};
    int64_t *const numbers[] = {&u.cpu, &u.memory, &u.gpu, &u.slots, &u.volume_uses};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        must_succeed(
            cluster_resource(u.cluster, atom_text(&u.cluster->atoms, names[i]), numbers[i]));
    const struct profile *profile = random_profile(&u);
    for (size_t i = 0; i < UNIVERSE_SPECS; i++)
        u.specs[i] = universe_spec(&u, profile);
    return u;
}

void universe_bound(struct universe *u)
{
    u->is_bounded = true;
    u->cluster->cache.search_thresholds =
        (struct search_thresholds){.max_cost_in_scans = UINT32_MAX};
    const struct profile *profile = random_profile(u);
    for (size_t i = 0; i < UNIVERSE_SPECS; i++)
        u->specs[i] = universe_spec(u, profile);
}

void universe_collect(struct universe *u)
{
    for (size_t i = 0; i < UNIVERSE_SPECS; i++)
        atom_mark(u->specs[i]);
    cluster_collect(u->cluster);
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    a = (a ^ b) * UINT64_C(0x9E3779B97F4A7C15);
    return a ^ (a >> 29);
}

static void check_columns(const struct cluster *cluster, node_id node)
{
    const struct node_def *def = cluster->nodes[node].def;
    EACH_IN (r, &cluster->resources) {
        int64_t used = 0;
        EACH_TASK_ON (id, cluster, node)
            used += amounts_value(task_spec(cluster, id)->requests, (int64_t)r) +
                    amounts_value(task_spec(cluster, id)->charges, (int64_t)r);
        assert_int_equal(cluster->resources.at[r]->used[node], used);
        assert_int_equal(cluster->resources.at[r]->capacity[node],
                         def ? amounts_value(def->capacity, (int64_t)r) : 0);
    }
}

uint64_t state_digest(const struct cluster *cluster)
{
    uint64_t sum = cluster->node_count + 1000 * cluster->holders.count;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        check_columns(cluster, node);
        if (cluster->nodes[node].def)
            sum +=
                mix(mix(node, MAP_KEY(cluster->nodes[node].def)), cluster->nodes[node].task_count);
    }
    for (task_id id = 0; id < cluster->tasks.count; id++) {
        const struct task *task = task_at(cluster, id);
        if (task->group && !task->removed)
            sum += mix(mix(mix(mix(id, task->arrival), task->node), task->held_node),
                       MAP_KEY(task->grants));
    }
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->budgets, &cursor));)
        sum += mix(slot->key, (uint64_t)slot->number);
    return sum;
}
