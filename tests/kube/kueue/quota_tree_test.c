/* Compares the quota tree, which is updated in steps, with sums that are worked out afresh. */
#include "kube/kueue/quota_tree.h"
#include "support.h"

enum {
    MAX_TREE_NODES = 9
};

struct forest {
    size_t count;
    struct quota_node nodes[MAX_TREE_NODES];
    struct quota_account accounts[MAX_TREE_NODES];
    int64_t own_use[MAX_TREE_NODES];
};

struct sums {
    int64_t quota, kept, used;
};

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static struct sums naive_sums(const struct forest *f, size_t n)
{
    struct sums sums = {(int64_t)f->accounts[n].nominal, 0, f->own_use[n]};
    for (size_t child = 0; child < f->count; child++) {
        if (f->nodes[child].parent != &f->nodes[n])
            continue;
        struct sums below = naive_sums(f, child);
        sums.quota += below.quota - below.kept;
        sums.used += larger(0, below.used - below.kept);
    }
    if (f->accounts[n].lending_limit != NO_QUOTA_LIMIT)
        sums.kept = larger(0, sums.quota - (int64_t)f->accounts[n].lending_limit);
    return sums;
}

/* Returns whether the leaf and each cohort above it keep to their limits. */
static bool is_allowed(const struct forest *f, size_t leaf)
{
    for (const struct quota_node *at = &f->nodes[leaf]; at; at = at->parent) {
        struct sums sums = naive_sums(f, (size_t)(at - f->nodes));
        millis limit = at->parent ? at->accounts->borrowing_limit : 0;
        if (limit != NO_QUOTA_LIMIT && sums.used > sums.quota + limit)
            return false;
    }
    return true;
}

/* Adds one unit after another, for as long as the limits allow. */
static int64_t naive_available(struct forest *f, size_t leaf)
{
    int64_t added = 0;
    do {
        f->own_use[leaf]++;
        added++;
    } while (is_allowed(f, leaf));
    f->own_use[leaf] -= added;
    return added - 1;
}

static void make_forest(struct forest *f, uint64_t *seed)
{
    *f = (struct forest){1 + draw(seed, MAX_TREE_NODES)};
    for (size_t n = 0; n < f->count; n++) {
        size_t parent = draw(seed, f->count);
        f->accounts[n].nominal = draw(seed, 8);
        f->accounts[n].borrowing_limit = chance(seed, 40) ? (millis)draw(seed, 6) : NO_QUOTA_LIMIT;
        f->accounts[n].lending_limit = chance(seed, 40) ? (millis)draw(seed, 6) : NO_QUOTA_LIMIT;
        f->nodes[n] = (struct quota_node){parent < n ? &f->nodes[parent] : NULL, &f->accounts[n]};
    }
    quota_tree_settle(f->nodes, f->count, 1);
}

TEST(what_is_available_is_the_most_that_keeps_every_limit)
{
    for (uint64_t first = 0; first < seed_count(1000); first++) {
        uint64_t seed = first;
        struct forest f;
        make_forest(&f, &seed);
        for (size_t n = 0; n < f.count; n++)
            if (!f.nodes[n].height && quota_potential(&f.nodes[n], 0) != naive_available(&f, n))
                fail_msg("seed %d: the potential of node %zu differs", (int)first, n);
        for (int step = 0; step < 30; step++) {
            size_t leaf = draw(&seed, f.count);
            if (f.nodes[leaf].height)
                continue;
            int64_t available = naive_available(&f, leaf);
            if (quota_available(&f.nodes[leaf], 0) != available)
                fail_msg("seed %d, step %d: what is available differs", (int)first, step);
            int64_t change =
                draw(&seed, (size_t)(f.own_use[leaf] + available + 1)) - f.own_use[leaf];
            f.own_use[leaf] += change;
            quota_add_use(&f.nodes[leaf], 0, change);
            for (size_t n = 0; n < f.count; n++)
                if (f.accounts[n].used != naive_sums(&f, n).used ||
                    f.accounts[n].quota != naive_sums(&f, n).quota)
                    fail_msg("seed %d, step %d: the sums of node %zu differ", (int)first, step, n);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_available_is_the_most_that_keeps_every_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
