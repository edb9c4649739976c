/* Under a profile that averages, the pass and the rankings must choose as well as the naive twin,
 * through seeded histories of binds and unbinds. */
#include "base/util/text.h"
#include "eval/reference/reference.h"
#include "sched/engine/choose.h"
#include "sched/plugins/profiles.h"
#include "support.h"

enum {
    CLAUSE_CAPS = 1,
    CLAUSE_CROWDING,
    CLAUSE_SHUNNED,
    CLAUSE_LIKINGS,
    CLAUSE_DISPERSALS,
    KINDS = 4,
};

struct world {
    struct cluster *cluster;
    struct atoms *atoms;
    uint64_t seed;
    int64_t cpu, memory;
    const char *keys[3]; /* host, rack, zone */
    struct task_def kinds[KINDS];
};

static const char *value(struct world *w, size_t below)
{
    return atom_format(w->atoms, "%u", draw(&w->seed, below));
}

static const struct amount *sizes(struct world *w, int64_t cpu, int64_t memory)
{
    return amounts_make(w->atoms, (struct amount[]){{w->cpu, cpu}, {w->memory, memory}}, 2);
}

static void add_node(struct world *w, unsigned number, bool is_mixed)
{
    const char *name = atom_format(w->atoms, "n%u", number);
    size_t begin = list_begin(w->atoms);
    if (chance(&w->seed, 90))
        list_add(w->atoms, label_make(w->atoms, w->keys[1], value(w, 9)));
    list_add(w->atoms, label_make(w->atoms, w->keys[0], name));
    list_add(w->atoms, label_make(w->atoms, w->keys[2], value(w, 3)));
    struct node_def def = {
        name, list_end(w->atoms, begin),
        sizes(w, 4000 + is_mixed * draw(&w->seed, 9000), 8000 + is_mixed * draw(&w->seed, 9000)),
        .has_unique_keys = chance(&w->seed, 80)};
    assert_int_equal(node_put(w->cluster, ATOM_OF(w->atoms, struct node_def, &def), NULL), STOW_OK);
}

static const struct target_spread *dispersal(struct world *w, selector kin, const char *key)
{
    size_t begin = list_begin(w->atoms);
    for (unsigned i = 0, count = draw(&w->seed, 2) * draw(&w->seed, 3); i < count; i++)
        list_add(w->atoms, ATOM(w->atoms, struct domain_target, atom_format(w->atoms, "%u", i),
                                7.0 * draw(&w->seed, 4)));
    return ATOM(w->atoms, struct target_spread, kin, key, list_end(w->atoms, begin),
                9.0 * draw(&w->seed, 3) - 9, 0.5);
}

static struct task_def make_kind(struct world *w, const struct profile *profile, unsigned number)
{
    struct atoms *atoms = w->atoms;
    const char *key = atom_text(atoms, "kind"), *name = atom_format(atoms, "%u", number);
    selector kin = list_of_one(atoms, require_value(atoms, key, name));
    struct spec_draft draft = {profile,
                               sizes(w, 100 + draw(&w->seed, 2000), 100 + draw(&w->seed, 3000))};
    if (chance(&w->seed, 30))
        draft.clauses[CLAUSE_CAPS] =
            list_of_one(atoms, ATOM(atoms, struct domain_limit, kin, w->keys[draw(&w->seed, 2)],
                                    1 + draw(&w->seed, 4)));
    draft.clauses[CLAUSE_CROWDING] =
        ATOM(atoms, struct job_anti_affinity, kin, w->keys[0], 2 + draw(&w->seed, 60));
    if (chance(&w->seed, 30))
        draft.clauses[CLAUSE_SHUNNED] =
            matcher_of(atoms, require_value(atoms, w->keys[1], value(w, 9)));
    size_t begin = list_begin(atoms);
    for (size_t k = 1; k <= 2; k++)
        if (chance(&w->seed, 40))
            list_add(atoms, ATOM(atoms, struct preference,
                                 list_of_one(atoms, require_value(atoms, w->keys[k], value(w, 3))),
                                 chance(&w->seed, 30) ? -40 : 70));
    draft.clauses[CLAUSE_LIKINGS] = list_end(atoms, begin);
    for (size_t k = 0; k <= 2; k++)
        if (chance(&w->seed, k ? 50 : 15))
            list_add(atoms, dispersal(w, kin, w->keys[k]));
    draft.clauses[CLAUSE_DISPERSALS] = list_end(atoms, begin);
    return (struct task_def){name, spec_make(atoms, &draft),
                             list_of_one(atoms, label_make(atoms, key, name))};
}

static struct world make_world(uint64_t seed, const struct kernels *kernels)
{
    struct world w = {cluster_create(kernels), .seed = seed};
    struct atoms *atoms = w.atoms = &w.cluster->atoms;
    assert_int_equal(cluster_resource(w.cluster, atom_text(atoms, "cpu"), &w.cpu), STOW_OK);
    assert_int_equal(cluster_resource(w.cluster, atom_text(atoms, "memory"), &w.memory), STOW_OK);
    for (unsigned k = 0; k < COUNT_OF(w.keys); k++)
        w.keys[k] = atom_format(atoms, "key-%u", k);
    for (unsigned node = 0, count = 1 + draw(&w.seed, 200); node < count; node++)
        add_node(&w, node, seed % 2);
    struct profile_table table = {
        {{"cap", &domain_limit_plugin, CLAUSE_CAPS},
         {"fit", &resource_fit_plugin},
         {"packing", &nomad_binpack_score_plugin, .weight = 1,
          .settings = ATOM(atoms, struct binpack_settings, {w.cpu, w.memory}, chance(&w.seed, 30))},
         {"crowding", &nomad_job_anti_affinity_score_plugin, CLAUSE_CROWDING, .weight = 1},
         {"penalty", &nomad_penalty_score_plugin, CLAUSE_SHUNNED, .weight = 1},
         {"liking", &nomad_affinity_score_plugin, CLAUSE_LIKINGS, .weight = 1},
         {"dispersal", &nomad_spread_score_plugin, CLAUSE_DISPERSALS, .weight = 1}},
        7,
        .averages_scores = true};
    for (unsigned kind = 0; kind < KINDS; kind++)
        w.kinds[kind] = make_kind(&w, profile_make(atoms, &table), kind);
    return w;
}

TEST(no_node_has_a_higher_mean_than_the_one_chosen)
{
    size_t placed = 0, ranked = 0;
    for (uint64_t seed = 1, path = 0; seed <= 60;
         seed++, path = kernels_available(path + 1) ? path + 1 : 0) {
        struct world w = make_world(seed, kernels_available(path));
        for (unsigned step = 0, kind = 0; step < 150; step++) {
            task_id task, other = draw(&w.seed, step + 1);
            node_id node;
            kind = chance(&w.seed, 15) ? draw(&w.seed, KINDS) : kind;
            assert_int_equal(task_add(w.cluster, &w.kinds[kind], &task), STOW_OK);
            if (chance(&w.seed, 10))
                assert_int_equal(choose_expect_many(w.cluster, task), STOW_OK);
            assert_int_equal(choose_node(w.cluster, task, &node), STOW_OK);
            assert_true(reference_score_gap(w.cluster, task, node) < 1e-12);
            ranked += task_at(w.cluster, task)->group->class->ranking != NULL;
            placed += node != NO_NODE && task_assign(w.cluster, task, node) == STOW_OK;
            if (chance(&w.seed, 20) && task_at(w.cluster, other)->node != NO_NODE)
                assert_int_equal(task_unbind(w.cluster, other), STOW_OK);
        }
        assert_int_equal(reference_find_overfilled(w.cluster), NO_NODE);
        cluster_free(w.cluster);
    }
    assert_true(placed > 5000 && ranked > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_node_has_a_higher_mean_than_the_one_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
