/* With a profile that averages its scores, as Nomad's does, scans and rankings must choose nodes
 * that score as well as the best node of the reference implementation. The test runs seeded random
 * sequences of binds and unbinds. */
#include "base/util/text.h"
#include "eval/reference/reference.h"
#include "sched/engine/choose.h"
#include "sched/plugins/profiles.h"
#include "support.h"

enum {
    CLAUSE_LIMITS = 1,
    CLAUSE_ANTI_AFFINITY,
    CLAUSE_PENALIZED,
    CLAUSE_AFFINITIES,
    CLAUSE_SPREADS,
    KINDS = 4,
};

struct fixture {
    struct cluster *cluster;
    struct atoms *atoms;
    uint64_t seed;
    int64_t cpu, memory;
    const char *keys[3]; /* host, rack, zone */
    struct task_def kinds[KINDS];
};

static const char *value(struct fixture *f, size_t below)
{
    return atom_format(f->atoms, "%u", draw(&f->seed, below));
}

static const struct amount *sizes(struct fixture *f, int64_t cpu, int64_t memory)
{
    return amounts_make(f->atoms, (struct amount[]){{f->cpu, cpu}, {f->memory, memory}}, 2);
}

static void add_node(struct fixture *f, unsigned number, bool is_mixed)
{
    const char *name = atom_format(f->atoms, "n%u", number);
    size_t begin = list_begin(f->atoms);
    if (chance(&f->seed, 90))
        list_add(f->atoms, label_make(f->atoms, f->keys[1], value(f, 9)));
    list_add(f->atoms, label_make(f->atoms, f->keys[0], name));
    list_add(f->atoms, label_make(f->atoms, f->keys[2], value(f, 3)));
    struct node_def def = {
        name, list_end(f->atoms, begin),
        sizes(f, 4000 + is_mixed * draw(&f->seed, 9000), 8000 + is_mixed * draw(&f->seed, 9000)),
        .has_unique_keys = chance(&f->seed, 80)};
    assert_int_equal(node_put(f->cluster, ATOM_OF(f->atoms, struct node_def, &def), NULL), STOW_OK);
}

static const struct target_spread *random_spread(struct fixture *f, selector same_job,
                                                 const char *key)
{
    size_t begin = list_begin(f->atoms);
    for (unsigned i = 0, count = draw(&f->seed, 2) * draw(&f->seed, 3); i < count; i++)
        list_add(f->atoms, ATOM(f->atoms, struct domain_target, atom_format(f->atoms, "%u", i),
                                7.0 * draw(&f->seed, 4)));
    return ATOM(f->atoms, struct target_spread, same_job, key, list_end(f->atoms, begin),
                9.0 * draw(&f->seed, 3) - 9, 0.5);
}

static struct task_def make_kind(struct fixture *f, const struct profile *profile, unsigned number)
{
    struct atoms *atoms = f->atoms;
    const char *key = atom_text(atoms, "kind"), *name = atom_format(atoms, "%u", number);
    selector same_job = list_of_one(atoms, require_value(atoms, key, name));
    struct spec_draft draft = {profile,
                               sizes(f, 100 + draw(&f->seed, 2000), 100 + draw(&f->seed, 3000))};
    if (chance(&f->seed, 30))
        draft.clauses[CLAUSE_LIMITS] =
            list_of_one(atoms, ATOM(atoms, struct domain_limit, same_job,
                                    f->keys[draw(&f->seed, 2)], 1 + draw(&f->seed, 4)));
    draft.clauses[CLAUSE_ANTI_AFFINITY] =
        ATOM(atoms, struct job_anti_affinity, same_job, f->keys[0], 2 + draw(&f->seed, 60));
    if (chance(&f->seed, 30))
        draft.clauses[CLAUSE_PENALIZED] =
            matcher_of(atoms, require_value(atoms, f->keys[1], value(f, 9)));
    size_t begin = list_begin(atoms);
    for (size_t k = 1; k <= 2; k++)
        if (chance(&f->seed, 40))
            list_add(atoms, ATOM(atoms, struct preference,
                                 list_of_one(atoms, require_value(atoms, f->keys[k], value(f, 3))),
                                 chance(&f->seed, 30) ? -40 : 70));
    draft.clauses[CLAUSE_AFFINITIES] = list_end(atoms, begin);
    for (size_t k = 0; k <= 2; k++)
        if (chance(&f->seed, k ? 50 : 15))
            list_add(atoms, random_spread(f, same_job, f->keys[k]));
    draft.clauses[CLAUSE_SPREADS] = list_end(atoms, begin);
    return (struct task_def){name, spec_make(atoms, &draft),
                             list_of_one(atoms, label_make(atoms, key, name))};
}

static struct fixture make_fixture(uint64_t seed, const struct kernels *kernels)
{
    struct fixture f = {cluster_create(kernels), .seed = seed};
    struct atoms *atoms = f.atoms = &f.cluster->atoms;
    assert_int_equal(cluster_resource(f.cluster, atom_text(atoms, "cpu"), &f.cpu), STOW_OK);
    assert_int_equal(cluster_resource(f.cluster, atom_text(atoms, "memory"), &f.memory), STOW_OK);
    for (unsigned k = 0; k < COUNT_OF(f.keys); k++)
        f.keys[k] = atom_format(atoms, "key-%u", k);
    for (unsigned node = 0, count = 1 + draw(&f.seed, 200); node < count; node++)
        add_node(&f, node, seed % 2);
    struct profile_table table = {
        {{"limit", &domain_limit_plugin, CLAUSE_LIMITS},
         {"fit", &resource_fit_plugin},
         {"binpack", &nomad_binpack_score_plugin, .weight = 1,
          .settings = ATOM(atoms, struct binpack_settings, {f.cpu, f.memory}, chance(&f.seed, 30))},
         {"anti-affinity", &nomad_job_anti_affinity_score_plugin, CLAUSE_ANTI_AFFINITY,
          .weight = 1},
         {"penalty", &nomad_penalty_score_plugin, CLAUSE_PENALIZED, .weight = 1},
         {"affinity", &nomad_affinity_score_plugin, CLAUSE_AFFINITIES, .weight = 1},
         {"spread", &nomad_spread_score_plugin, CLAUSE_SPREADS, .weight = 1}},
        7,
        .averages_scores = true};
    for (unsigned kind = 0; kind < KINDS; kind++)
        f.kinds[kind] = make_kind(&f, profile_make(atoms, &table), kind);
    return f;
}

TEST(no_node_has_a_higher_mean_than_the_one_chosen)
{
    size_t placed = 0, ranked = 0;
    for (uint64_t seed = 1, path = 0; seed <= 60;
         seed++, path = kernels_available(path + 1) ? path + 1 : 0) {
        struct fixture f = make_fixture(seed, kernels_available(path));
        for (unsigned step = 0, kind = 0; step < 150; step++) {
            task_id task, other = draw(&f.seed, step + 1);
            node_id node;
            kind = chance(&f.seed, 15) ? draw(&f.seed, KINDS) : kind;
            assert_int_equal(task_add(f.cluster, &f.kinds[kind], &task), STOW_OK);
            if (chance(&f.seed, 10))
                assert_int_equal(choose_expect_many(f.cluster, task), STOW_OK);
            assert_int_equal(choose_node(f.cluster, task, &node), STOW_OK);
            assert_true(reference_score_gap(f.cluster, task, node) < 1e-12);
            ranked += task_at(f.cluster, task)->group->class->ranking != NULL;
            placed += node != NO_NODE && task_assign(f.cluster, task, node) == STOW_OK;
            if (chance(&f.seed, 20) && task_at(f.cluster, other)->node != NO_NODE)
                assert_int_equal(task_unbind(f.cluster, other), STOW_OK);
        }
        assert_int_equal(reference_find_overfilled(f.cluster), NO_NODE);
        cluster_free(f.cluster);
    }
    assert_true(placed > 5000 && ranked > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_node_has_a_higher_mean_than_the_one_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
