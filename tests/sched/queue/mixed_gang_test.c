/* Checks gangs of a few kinds of members: small ones against a brute force, and large ones on
 * clusters that were cut to fit them. Set STOWPLAN_SEEDS to run more seeds. */
#include "fixture.h"

#include "base/core/mix.h"
#include "base/util/text.h"
#include "support.h"

enum {
    KINDS = 3,
    MOST_NODES = 150,
};

struct size {
    int cpus, gpus;
};

struct world {
    int node_count, min_members;
    struct size nodes[MOST_NODES];
    struct kind {
        struct size size;
        int count, min_members, placed;
    } kinds[KINDS];
};

static int pick(uint64_t *rng, int low, int high)
{
    return low + (int)draw(rng, (size_t)(high - low) + 1);
}

/* Takes `count` members' room from the node, and returns whether it had that much. */
static bool take(struct world *w, int node, struct kind *kind, int count)
{
    kind->placed += count;
    w->nodes[node].cpus -= count * kind->size.cpus;
    w->nodes[node].gpus -= count * kind->size.gpus;
    return w->nodes[node].cpus >= 0 && w->nodes[node].gpus >= 0;
}

static bool has_minimums(const struct world *w)
{
    int placed = 0;
    EACH_OF (const struct kind, kind, w->kinds, KINDS) {
        if (kind->placed < kind->min_members)
            return false;
        placed += kind->placed;
    }
    return placed >= w->min_members;
}

static bool brute_force(struct world *w, int node, int k)
{
    if (k == KINDS)
        return has_minimums(w);
    if (node == w->node_count)
        return brute_force(w, 0, k + 1);
    bool fits = brute_force(w, node + 1, k);
    if (!fits && w->kinds[k].placed < w->kinds[k].count) {
        fits = take(w, node, &w->kinds[k], 1) && brute_force(w, node, k);
        take(w, node, &w->kinds[k], -1);
    }
    return fits;
}

/* Runs one cycle and checks its plan. Returns whether the gang was placed. */
static bool schedule(struct world *w, uint64_t seed)
{
    struct fixture f;
    fixture_open(&f, (struct queue_tree_policy){.reserve_after = NEVER});
    EACH_OF (const struct size, node, w->nodes, w->node_count)
        fixture_node(&f, node->cpus, node->gpus);
    struct job *job =
        fixture_job(&f, (struct job_def){&f.tree.root, .min_members = (uint32_t)w->min_members});
    struct role *roles[KINDS];
    for (int k = 0; k < KINDS; k++) {
        roles[k] = must(job_role(job, atom_format(&f.cluster->atoms, "%d", k)));
        roles[k]->min_members = (uint32_t)w->kinds[k].min_members;
        for (int i = 0; i < w->kinds[k].count; i++)
            fixture_task(&f, roles[k], w->kinds[k].size.cpus, w->kinds[k].size.gpus, 0);
    }
    must_succeed(round_begin(&f.tree));
    must_succeed(scheduling_cycle_run(&f.cycle));
    const struct attempt *a = &f.cycle.attempt;
    bool is_placed = a->placed.count, is_valid = true;
    EACH_OF (const struct move, move, a->placed.at, a->placed.count)
        for (int k = 0; k < KINDS; k++)
            if (task_role(task_at(f.cluster, move->task)) == roles[k])
                is_valid &= take(w, (int)move->node, &w->kinds[k], 1);
    if (is_placed ? !is_valid || !has_minimums(w) : a->is_undecided)
        fail_msg("seed %d: %s", (int)seed, is_placed ? "an invalid plan" : "undecided");
    fixture_close(&f);
    return is_placed;
}

TEST(a_small_gang_is_placed_exactly_when_brute_force_finds_room)
{
    uint64_t placed = 0, seeds = seed_count(500);
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        uint64_t rng = mix(seed, 1);
        struct world w = {pick(&rng, 2, 4)};
        EACH_OF (struct size, node, w.nodes, w.node_count)
            *node = (struct size){pick(&rng, 4, 12), pick(&rng, 2, 8)};
        EACH_OF (struct kind, kind, w.kinds, KINDS) {
            *kind = (struct kind){{pick(&rng, 1, 5), pick(&rng, 0, 4)}, pick(&rng, 1, 3)};
            kind->min_members = pick(&rng, 0, kind->count);
            w.min_members += pick(&rng, 0, 2) ? kind->count : kind->min_members;
        }
        w.min_members = w.min_members < 2 ? 2 : w.min_members;
        bool fits = brute_force(&w, 0, 0);
        if (schedule(&w, seed) != fits)
            fail_msg("seed %d: brute force says %d", (int)seed, fits);
        placed += fits;
    }
    assert_in_range(placed, seeds / 10, seeds - seeds / 10);
}

TEST(a_large_gang_fills_a_cluster_that_was_cut_to_fit_it)
{
    for (uint64_t seed = 1; seed <= seed_count(500) / 50; seed++) {
        uint64_t rng = mix(seed, 2);
        struct world w = {pick(&rng, 50, MOST_NODES)};
        EACH_OF (struct kind, kind, w.kinds, KINDS)
            kind->size = (struct size){pick(&rng, 2, 7), pick(&rng, 0, 3)};
        for (int node = 0; node < w.node_count; node++) {
            int counts[KINDS] = {node == w.node_count / 2, pick(&rng, 0, 2), pick(&rng, 1, 4)};
            for (int k = 0; k < KINDS; k++) {
                take(&w, node, &w.kinds[k], -counts[k]);
                w.kinds[k].placed = 0;
                w.kinds[k].count += counts[k];
                w.min_members += counts[k];
            }
        }
        struct world overfull = w;
        overfull.kinds[KINDS - 1].count++;
        overfull.min_members++;
        if (!schedule(&w, seed) || schedule(&overfull, seed))
            fail_msg("seed %d: the wrong answer", (int)seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_gang_is_placed_exactly_when_brute_force_finds_room),
        cmocka_unit_test(a_large_gang_fills_a_cluster_that_was_cut_to_fit_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
