/* Generates random nodes, specs and tasks. Names come from small sets, so that selectors often
 * match. */
#include "random_cluster.h"

#include "base/util/text.h"
#include "support.h"

static const char *const topologies[] = {"host", "host", "zone", "rack"};

static const char *numbered(struct random_cluster *rc, const char *prefix, uint32_t below)
{
    return atom_format(&rc->cluster->atoms, "%s-%u", prefix, draw(&rc->seed, below));
}

static const struct label *label(struct random_cluster *rc, const char *key, const void *value)
{
    return label_make(&rc->cluster->atoms, atom_text(&rc->cluster->atoms, key), value);
}

static const char *topology(struct random_cluster *rc)
{
    return atom_text(&rc->cluster->atoms, topologies[draw(&rc->seed, COUNT_OF(topologies))]);
}

static LIST(struct taint) taints(struct random_cluster *rc)
{
    struct atoms *atoms = &rc->cluster->atoms;
    size_t begin = list_begin(atoms);
    while (chance(&rc->seed, 20))
        list_add(atoms, ATOM(atoms, struct taint, .key = numbered(rc, "taint", 3),
                             .soft = chance(&rc->seed, 50)));
    return list_end(atoms, begin);
}

const struct node_def *random_node(struct random_cluster *rc, uint32_t number)
{
    struct atoms *atoms = &rc->cluster->atoms;
    uint64_t *seed = &rc->seed;
    struct node_def def = {.name = atom_format(atoms, "node-%u", number)};
    LIST(struct taint) own_taints = taints(rc);
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, atom_private(atoms, KEY_NAME), def.name));
    if (chance(seed, 98))
        list_add(atoms, label(rc, "host",
                              chance(seed, 98) || !rc->shares_hosts ? def.name
                                                                    : atom_text(atoms, "shared")));
    if (chance(seed, 93))
        list_add(atoms, label(rc, "zone", numbered(rc, "zone", 3)));
    list_add(atoms, label(rc, "rack", numbered(rc, "rack", 2 + rc->node_names / 8)));
    for (uint32_t i = draw(seed, 3); i; i--)
        list_add_once(atoms, begin, label(rc, "disk", numbered(rc, "disk", 3)));
    if (own_taints)
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_TAINTS), own_taints));
    if (chance(seed, 60)) {
        const void *attached =
            chance(seed, 30) ? list_of_one(atoms, numbered(rc, "volume", 5)) : NULL;
        const void *limit = ATOM(atoms, struct attach_limit, atom_text(atoms, "driver"), attached,
                                 1 + draw(seed, 3));
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_ATTACH_LIMITS),
                                   list_of_one(atoms, limit)));
    }
    def.labels = list_end(atoms, begin);
    while (chance(seed, 50))
        list_add(atoms, ATOM(atoms, struct image, numbered(rc, "image", 4),
                             (int64_t)draw(seed, 3000) << 20));
    def.images = list_end(atoms, begin);
    struct amount capacity[] = {{rc->cpu, INT64_C(2000) << draw(seed, 3)},
                                {rc->memory, rc->memory_unit * draw(seed, 40)},
                                {rc->slots, 2 + draw(seed, 12)},
                                {rc->gpu, draw(seed, 3)}};
    def.capacity = amounts_make(atoms, capacity, COUNT_OF(capacity));
    return ATOM_OF(atoms, struct node_def, &def);
}

/* Returns `labels` with the values of `key` replaced by those in `from`. */
static label_list with_key_from(struct atoms *atoms, label_list labels, label_list from,
                                const char *key)
{
    size_t begin = list_begin(atoms);
    EACH (i, labels)
        if (labels[i]->key != key)
            list_add(atoms, labels[i]);
    EACH (i, from)
        if (from[i]->key == key)
            list_add(atoms, from[i]);
    return list_end(atoms, begin);
}

const struct node_def *random_node_update(struct random_cluster *rc, const struct node_def *old)
{
    struct atoms *atoms = &rc->cluster->atoms;
    const struct node_def *other = random_node(rc, (uint32_t)strtoul(old->name + 5, NULL, 10));
    const char *keys[] = {atom_private(atoms, KEY_TAINTS), atom_private(atoms, KEY_ATTACH_LIMITS),
                          atom_text(atoms, "zone"),        atom_text(atoms, "disk"),
                          atom_text(atoms, "host"),        atom_text(atoms, "rack")};
    struct node_def def = *old;
    uint32_t part = draw(&rc->seed, COUNT_OF(keys) + 3);
    if (part < COUNT_OF(keys))
        def.labels = with_key_from(atoms, old->labels, other->labels, keys[part]);
    else if (part == COUNT_OF(keys))
        def.capacity = other->capacity;
    else
        def.images = other->images;
    return ATOM_OF(atoms, struct node_def, &def);
}

static const struct requirement *requirement(struct random_cluster *rc, const char *key,
                                             uint32_t values)
{
    struct atoms *atoms = &rc->cluster->atoms;
    enum test test = chance(&rc->seed, 70) ? TEST_IN : (enum test)draw(&rc->seed, 4);
    if (test >= TEST_ANY)
        return require_test(atoms, atom_text(atoms, key), test, NULL, NULL);
    size_t begin = list_begin(atoms);
    do
        list_add(atoms, numbered(rc, key, values));
    while (chance(&rc->seed, 40));
    const void *listed = list_end(atoms, begin);
    return require_values(atoms, atom_text(atoms, key), test, listed);
}

static selector task_selector(struct random_cluster *rc)
{
    struct atoms *atoms = &rc->cluster->atoms;
    selector apps = list_of_one(atoms, requirement(rc, "app", RANDOM_APPS));
    if (chance(&rc->seed, 80))
        return apps;
    return list_join(atoms, apps, list_of_one(atoms, requirement(rc, "own", 20)));
}

static selector node_selector(struct random_cluster *rc)
{
    return list_of_one(&rc->cluster->atoms,
                       requirement(rc, chance(&rc->seed, 50) ? "zone" : "disk", 3));
}

static matcher node_matcher(struct random_cluster *rc, uint32_t percent)
{
    struct atoms *atoms = &rc->cluster->atoms;
    size_t begin = list_begin(atoms);
    for (bool more = chance(&rc->seed, percent); more; more = chance(&rc->seed, 50))
        list_add(atoms, node_selector(rc));
    return list_end(atoms, begin);
}

static LIST(struct spread_constraint) spreads(struct random_cluster *rc, uint32_t percent,
                                              bool soft)
{
    struct atoms *atoms = &rc->cluster->atoms;
    size_t begin = list_begin(atoms);
    for (bool more = chance(&rc->seed, percent); more; more = chance(&rc->seed, 30)) {
        struct spread_constraint spread = {.counted = task_selector(rc)};
        spread.self_selector = spread.counted;
        spread.topology = topology(rc);
        spread.scope = list_of_one(atoms, node_matcher(rc, 30));
        spread.max_skew = 1 + draw(&rc->seed, 3);
        spread.min_domains = 1 + draw(&rc->seed, 4);
        spread.by_node = soft && text_is(spread.topology, "host");
        list_add(atoms, ATOM_OF(atoms, struct spread_constraint, &spread));
    }
    return list_end(atoms, begin);
}

static LIST(struct affinity_term) terms(struct random_cluster *rc)
{
    struct atoms *atoms = &rc->cluster->atoms;
    size_t begin = list_begin(atoms);
    while (chance(&rc->seed, 30)) {
        struct affinity_term term = {.selector = task_selector(rc), .weight = 1};
        term.kind = chance(&rc->seed, 50) ? TERM_PREFERRED : draw(&rc->seed, 2);
        term.topology = term.kind == TERM_REQUIRED_ANTI_AFFINITY && chance(&rc->seed, 70)
                            ? atom_text(atoms, "host")
                            : topology(rc);
        if (term.kind == TERM_PREFERRED)
            term.weight = (int64_t)draw(&rc->seed, 200) - 100;
        if (term.weight > 90)
            term.kind = TERM_FOLLOWS;
        list_add(atoms, ATOM_OF(atoms, struct affinity_term, &term));
    }
    return list_end(atoms, begin);
}

static const struct unbound_claim *claim(struct random_cluster *rc)
{
    struct atoms *atoms = &rc->cluster->atoms;
    struct unbound_claim claim = {.name = numbered(rc, "claim", 6)};
    size_t sets = list_begin(atoms);
    for (uint32_t zone = chance(&rc->seed, 50) ? 0 : 3; zone < 3; zone++) {
        size_t volumes = list_begin(atoms);
        for (int64_t size = 1; size <= 2; size++)
            list_add(atoms, ATOM(atoms, struct free_volume,
                                 atom_format(atoms, "pv-%u-%d", zone, (int)size), size));
        LIST(struct free_volume) list = list_end(atoms, volumes);
        const void *in_zone =
            require_value(atoms, atom_text(atoms, "zone"), atom_format(atoms, "zone-%u", zone));
        list_add(atoms, ATOM(atoms, struct free_volume_set, matcher_of(atoms, in_zone), list));
    }
    claim.free_volumes = list_end(atoms, sets);
    claim.can_provision = node_matcher(rc, 80);
    claim.has_capacity = node_matcher(rc, 30);
    claim.is_shared = chance(&rc->seed, 50);
    return ATOM_OF(atoms, struct unbound_claim, &claim);
}

static void add_rare_clauses(struct random_cluster *rc, struct spec_draft *draft)
{
    struct atoms *atoms = &rc->cluster->atoms;
    if (chance(&rc->seed, 15)) {
        const struct label *port = label(rc, "port", numbered(rc, "port", 2));
        selector conflicting = list_of_one(atoms, require_value(atoms, port->key, port->value));
        const char *where = chance(&rc->seed, 90) ? atom_private(atoms, KEY_NAME) : NULL;
        draft->extra_labels = list_of_one(atoms, port);
        draft->clauses[CLAUSE_PORTS] =
            list_of_one(atoms, ATOM(atoms, struct task_conflict, conflicting, where, REASON_PORT));
    }
    if (chance(&rc->seed, 25)) {
        const void *volumes = list_of_one(atoms, numbered(rc, "volume", 5));
        draft->charges = amounts_make(atoms, &(struct amount){rc->volume_uses, 1}, 1);
        draft->clauses[CLAUSE_ATTACHMENTS] =
            list_of_one(atoms, ATOM(atoms, struct attachment, atom_text(atoms, "driver"), volumes,
                                    rc->volume_uses));
    }
    if (chance(&rc->seed, 12))
        draft->clauses[CLAUSE_UNBOUND_CLAIMS] = list_of_one(atoms, claim(rc));
}

const struct spec *random_spec(struct random_cluster *rc, const struct profile *profile)
{
    struct atoms *atoms = &rc->cluster->atoms;
    uint64_t *seed = &rc->seed;
    struct amount requests[] = {{rc->slots, 1},
                                {rc->cpu, INT64_C(150) * draw(seed, 12)},
                                {rc->memory, rc->memory_unit * draw(seed, 6) + draw(seed, 2)},
                                {rc->gpu, chance(seed, 10)}};
    struct spec_draft draft = {.profile = profile, .priority = draw(seed, 4)};
    draft.may_preempt = chance(seed, 90);
    draft.requests = amounts_make(atoms, requests, COUNT_OF(requests));
    draft.terms = terms(rc);
    draft.clauses[CLAUSE_NODE_MATCH] = list_of_one(
        atoms, ATOM(atoms, struct node_constraint, node_matcher(rc, 25), NULL, REASON_NODE_MATCH));
    draft.clauses[CLAUSE_TOLERATIONS] =
        list_of_one(atoms, ATOM(atoms, struct toleration, numbered(rc, "taint", 4)));
    draft.clauses[CLAUSE_BALANCE_CHANGE] = *seed >> 20 & 1 ? atom_text(atoms, "") : NULL;
    draft.clauses[CLAUSE_HARD_SPREAD] = spreads(rc, 25, false);
    LIST(struct spread_constraint) soft = spreads(rc, 45, true);
    if (soft)
        draft.clauses[CLAUSE_SOFT_SPREAD] =
            ATOM(atoms, struct soft_spread, soft, node_matcher(rc, 20));
    if (chance(seed, 30)) {
        selector preferred = node_selector(rc);
        draft.clauses[CLAUSE_PREFERENCES] =
            list_of_one(atoms, ATOM(atoms, struct preference, preferred, 1 + draw(seed, 100)));
    }
    size_t images = list_begin(atoms);
    do
        list_add(atoms, numbered(rc, "image", 6));
    while (chance(seed, 30));
    draft.clauses[CLAUSE_IMAGES] = list_end(atoms, images);
    add_rare_clauses(rc, &draft);
    return spec_make(atoms, &draft);
}

const char *random_budget(struct random_cluster *rc)
{
    return numbered(rc, "budget", 3);
}

struct task_def random_task(struct random_cluster *rc, uint32_t spec)
{
    struct atoms *atoms = &rc->cluster->atoms;
    struct task_def def = {.name = atom_text(atoms, "task"), .spec = rc->specs[spec]};
    def.started = draw(&rc->seed, 5);
    def.terminating = chance(&rc->seed, 10);
    def.replaceable = chance(&rc->seed, 70);
    size_t begin = list_begin(atoms);
    list_add(atoms, label(rc, "app", atom_format(atoms, "app-%u", spec % RANDOM_APPS)));
    if (chance(&rc->seed, 10))
        list_add_once(atoms, begin, label(rc, "app", numbered(rc, "app", RANDOM_APPS)));
    if (chance(&rc->seed, 40))
        list_add(atoms, label(rc, "own", numbered(rc, "own", 1000)));
    def.labels = list_end(atoms, begin);
    if (chance(&rc->seed, 30))
        def.budgets = list_of_one(atoms, random_budget(rc));
    return def;
}

static const struct profile *random_profile(struct random_cluster *rc)
{
    struct atoms *atoms = &rc->cluster->atoms;
    struct profile_table table;
    assert_int_equal(kubernetes_profile(rc->cluster, &table), STOW_OK);
    if (chance(&rc->seed, 50))
        return profile_make(atoms, &table);
    const int64_t resources[] = {rc->cpu, rc->memory, rc->gpu};
    size_t begin = list_begin(atoms);
    for (size_t i = draw(&rc->seed, 2); i < COUNT_OF(resources); i++)
        list_add(atoms,
                 ATOM(atoms, struct scored_resource, resources[i], resources[i],
                      1 + draw(&rc->seed, 5), resources[i] == rc->gpu && chance(&rc->seed, 50)));
    struct allocation_settings settings = {list_end(atoms, begin), .strategy = draw(&rc->seed, 3)};
    for (int64_t percent = 10; percent < 100; percent += 40)
        list_add(atoms,
                 ATOM(atoms, struct curve_point, percent, INT64_C(10) * draw(&rc->seed, 11)));
    settings.curve = list_end(atoms, begin);
    const void *made = ATOM_OF(atoms, struct allocation_settings, &settings);
    profile_row_of(&table, &allocation_score_plugin)->settings = made;
    profile_row_of(&table, &balanced_allocation_score_plugin)->settings = made;
    return profile_make(atoms, &table);
}

struct random_cluster random_cluster_create(uint64_t seed, const struct kernels *kernels,
                                            uint32_t node_names)
{
    struct random_cluster rc = {must(cluster_create(kernels)), seed * 7919 + 1, node_names};
    rc.shares_hosts = seed % 7 < 3;
    rc.memory_unit = chance(&rc.seed, 85) ? 1000003 : INT64_C(1) << 50;
    const char *const names[] = {"cpu", "memory", "gpu", "pods", "uses"};
    int64_t *const numbers[] = {&rc.cpu, &rc.memory, &rc.gpu, &rc.slots, &rc.volume_uses};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        must_succeed(
            cluster_resource(rc.cluster, atom_text(&rc.cluster->atoms, names[i]), numbers[i]));
    const struct profile *profile = random_profile(&rc);
    for (size_t i = 0; i < RANDOM_SPECS; i++)
        rc.specs[i] = random_spec(&rc, profile);
    return rc;
}

void random_cluster_force_search(struct random_cluster *rc)
{
    rc->cluster->cache.search_thresholds =
        (struct search_thresholds){.max_cost_in_scans = UINT32_MAX};
}

void random_cluster_collect(struct random_cluster *rc)
{
    for (size_t i = 0; i < RANDOM_SPECS; i++)
        atom_mark(rc->specs[i]);
    cluster_collect(rc->cluster);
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
    uint64_t sum = cluster->node_count;
    EACH_IN (i, &cluster->holders)
        sum += mix(i, cluster->holders.at[i]);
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
                       MAP_KEY(task_grants(cluster, id)));
    }
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->budgets, &cursor));)
        sum += mix(slot->key, (uint64_t)slot->number);
    return sum;
}
