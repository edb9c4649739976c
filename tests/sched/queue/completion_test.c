/* Gangs fill random racks and blocks, and then lose random members, as they seem to when a leader
 * dies between its binds. They fitted together before, so all of them must be completed. Set
 * STOWPLAN_SEEDS to run more seeds. */
#include "fixture.h"

#include "base/core/mix.h"
#include "base/util/text.h"
#include "sched/queue/plan.h"
#include "sched/queue/vacancy.h"
#include "support.h"

enum {
    BLOCKS = 2,
    RACKS = 3, /* in each block */
    MOST_IN_RACK = 5,
    MOST_NODES = BLOCKS * RACKS * MOST_IN_RACK,
    MOST_GANGS = 12,
    RACK = 1,
    BLOCK = 2,
    ANYWHERE = 3,
};

struct gang {
    struct job *job;
    int tier, part_tier; /* a part's tier is 0 if the gang has no parts */
};

struct member {
    struct gang *gang;
    int part;
    task_id task;
};

struct world {
    struct fixture f;
    uint64_t random;
    int rack_of[MOST_NODES], free_in[BLOCKS * RACKS];
    struct gang gangs[MOST_GANGS];
    struct member members[2 * MOST_NODES];
    size_t gang_count, member_count;
};

static int pick(struct world *w, int low, int high)
{
    return low + (int)draw(&w->random, (size_t)(high - low) + 1);
}

static const struct label *label_of(struct atoms *atoms, const char *key, int value)
{
    return label_make(atoms, atom_text(atoms, key), atom_format(atoms, "%d", value));
}

static LIST(char) one_key(struct atoms *atoms, const char *key)
{
    return list_of_one(atoms, atom_text(atoms, key));
}

static int tier_between(int rack, int other)
{
    return rack == other ? RACK : rack / RACKS == other / RACKS ? BLOCK : ANYWHERE;
}

static void add_rack(struct world *w, int rack, int size)
{
    struct cluster *cluster = w->f.cluster;
    struct atoms *atoms = &cluster->atoms;
    label_list labels = list_join(atoms, list_of_one(atoms, label_of(atoms, "block", rack / RACKS)),
                                  list_of_one(atoms, label_of(atoms, "rack", rack)));
    for (w->free_in[rack] = size; size--;) {
        w->rack_of[cluster->node_count] = rack;
        const char *name = atom_format(atoms, "n%u", cluster->node_count);
        must_succeed(node_put(
            cluster, ATOM(atoms, struct node_def, name, labels, fixture_amounts(&w->f, -1, 1)),
            NULL));
    }
}

static struct gang *add_gang(struct world *w, int tier, int part_tier, int part_size, int priority)
{
    struct atoms *atoms = &w->f.cluster->atoms;
    const struct subgroup *part = ATOM(atoms, struct subgroup, .keys = one_key(atoms, "part"),
                                       .min_members = part_size, .last_tier = part_tier);
    const struct job_topology *topology =
        ATOM(atoms, struct job_topology,
             ATOM(atoms, struct domain_layout,
                  list_join(atoms, one_key(atoms, "block"), one_key(atoms, "rack"))),
             ATOM(atoms, struct subgroup, .subgroups = part_tier ? list_of_one(atoms, part) : NULL,
                  .last_tier = tier == ANYWHERE ? ROOT_TIER : tier));
    struct job_def def = {fixture_queue(&w->f, (struct queue_def){0}), .priority = priority,
                          .topology = tier == ANYWHERE && !part_tier ? NULL : topology};
    w->gangs[w->gang_count] = (struct gang){fixture_job(&w->f, def), tier, part_tier};
    return &w->gangs[w->gang_count++];
}

/* Adds a member on a free node of the rack, and raises the gang's minimum. */
static struct member *add_member(struct world *w, struct gang *gang, int part, int rack)
{
    struct fixture *f = &w->f;
    struct atoms *atoms = &f->cluster->atoms;
    struct spec_draft draft = {f->profile, fixture_amounts(f, -1, 1),
                               .priority = gang->job->def.priority};
    struct task_def def = {.spec = spec_make(atoms, &draft),
                           .labels = list_of_one(atoms, label_of(atoms, "part", part)),
                           .owner = must(job_role(gang->job, NULL))};
    struct member *m = &w->members[w->member_count++];
    struct job_def larger = gang->job->def;
    node_id node = (node_id)--w->free_in[rack];
    for (node_id n = 0; w->rack_of[n] != rack; n++)
        node++;
    larger.min_members++;
    *m = (struct member){gang, part};
    must_succeed(job_define(gang->job, larger));
    must_succeed(job_track_resources(gang->job, def.spec->requests));
    must_succeed(task_add(f->cluster, &def, &m->task));
    must_succeed(task_bind(f->cluster, m->task, node, NULL));
    return m;
}

static void unbind(struct world *w, const struct member *m)
{
    must_succeed(task_unbind(w->f.cluster, m->task));
    must_succeed(pending_add(&w->f.tree, m->task, false));
}

/* Returns a rack within `tier` of another that has this many free nodes, or -1. */
static int find_rack(struct world *w, int near, int tier, int size)
{
    for (int i = 0, first = pick(w, 0, BLOCKS * RACKS - 1); i < BLOCKS * RACKS; i++) {
        int rack = (first + i) % (BLOCKS * RACKS);
        if (w->free_in[rack] >= size && tier_between(rack, near) <= tier)
            return rack;
    }
    return -1;
}

static void add_random_gang(struct world *w)
{
    int tier = pick(w, RACK, ANYWHERE), part_tier = tier > RACK && pick(w, 0, 2) ? RACK : 0;
    int size = part_tier ? pick(w, 2, 3) : 1, rack = find_rack(w, 0, ANYWHERE, size);
    if (rack < 0)
        return;
    struct gang *gang = add_gang(w, tier, part_tier, size, pick(w, 0, 1));
    for (int part = pick(w, 2, 4); part-- && rack >= 0; rack = find_rack(w, rack, tier, size))
        for (int i = 0; i < size; i++)
            add_member(w, gang, part, rack);
}

static int rack_of(const struct world *w, const struct member *m)
{
    node_id node = task_at(w->f.cluster, m->task)->node;
    return node == NO_NODE ? -1 : w->rack_of[node];
}

static void schedule(struct world *w)
{
    struct plan plan = {&w->f.tree};
    must_succeed(plan_run(&plan));
    plan_free(&plan);
}

static bool are_all_complete_and_valid(const struct world *w)
{
    bool is_valid = !w->f.cluster->holders.count;
    EACH_OF (const struct member, a, w->members, w->member_count) {
        is_valid &= rack_of(w, a) >= 0;
        EACH_OF (const struct member, b, a + 1, (size_t)(w->members + w->member_count - a - 1)) {
            int tier = a->gang != b->gang                         ? ANYWHERE
                       : a->gang->part_tier && a->part == b->part ? a->gang->part_tier
                                                                  : a->gang->tier;
            is_valid &=
                tier_between(rack_of(w, a), rack_of(w, b)) <= tier &&
                task_at(w->f.cluster, a->task)->node != task_at(w->f.cluster, b->task)->node;
        }
    }
    return is_valid;
}

static void begin(struct world *w, uint64_t seed)
{
    *w = (struct world){.random = mix(seed, 1)};
    fixture_open(&w->f,
                 (struct queue_tree_policy){.preemption = PREEMPT_NOWHERE, .reserve_after = NEVER});
}

TEST(gangs_that_fitted_together_are_all_completed)
{
    for (uint64_t seed = 1; seed <= seed_count(200); seed++) {
        struct world w;
        begin(&w, seed);
        for (int rack = 0; rack < BLOCKS * RACKS; rack++)
            add_rack(&w, rack, pick(&w, 1, MOST_IN_RACK));
        for (int i = pick(&w, 2, MOST_GANGS); i--;)
            add_random_gang(&w);
        EACH_OF (const struct member, m, w.members, w.member_count) {
            if (m->gang->job->staying == 1 || !pick(&w, 0, 2))
                continue;
            if (!pick(&w, 0, 4))
                must_succeed(vacancy_open(&w.f.tree, m->task, 100));
            unbind(&w, m);
        }
        schedule(&w);
        if (!are_all_complete_and_valid(&w))
            fail_msg("seed %d: a member waits, or is misplaced", (int)seed);
        fixture_close(&w.f);
    }
}

/* Each gang's lost part would take the tightest rack, which the other's begun part needs. */
TEST(no_order_of_whole_gangs_need_work)
{
    struct world w;
    begin(&w, 1);
    for (int rack = 0; rack < RACKS; rack++)
        add_rack(&w, rack, rack < 2 ? 4 : MOST_IN_RACK + 3);
    for (int own = 0; own < 2; own++) {
        struct gang *gang = add_gang(&w, BLOCK, RACK, 3, 0);
        for (int i = 0; i < 6; i++) {
            struct member *m = add_member(&w, gang, i / 3, i < 3 ? own : 2);
            if (i)
                unbind(&w, m);
        }
    }
    schedule(&w);
    assert_true(are_all_complete_and_valid(&w));
    fixture_close(&w.f);
}

TEST(a_gang_leaves_room_for_one_of_two_that_need_the_same_node)
{
    struct world w;
    begin(&w, 1);
    add_rack(&w, 0, 6);
    add_rack(&w, 1, 2);
    struct gang *first = add_gang(&w, BLOCK, 0, 1, 0), *second = add_gang(&w, RACK, 0, 1, 0),
                *third = add_gang(&w, RACK, 0, 1, 0);
    add_member(&w, first, 0, 0);
    add_member(&w, second, 0, 0);
    add_member(&w, third, 0, 0);
    for (int i = 0; i < 2; i++)
        add_member(&w, i ? third : second, 0, 0);
    EACH_OF (struct gang, gang, w.gangs, w.gang_count) {
        unbind(&w, add_member(&w, gang, 0, 1));
        w.free_in[1]++;
    }
    schedule(&w);
    assert_int_equal(first->job->staying, 2);
    assert_int_equal(third->job->staying + second->job->staying, 5);
    fixture_close(&w.f);
}

/* The gang's minimum is one part, and it has run two. */
TEST(a_part_keeps_room_only_while_some_of_it_runs)
{
    struct world w;
    begin(&w, 1);
    add_rack(&w, 0, 4);
    struct gang *gang = add_gang(&w, BLOCK, RACK, 2, 0);
    for (int i = 0; i < 4; i++)
        add_member(&w, gang, i / 2, 0);
    struct job_def smaller = gang->job->def;
    smaller.min_members = 2;
    must_succeed(job_define(gang->job, smaller));
    for (size_t i = 0; i < 2; i++) {
        must_succeed(vacancy_open(&w.f.tree, w.members[i].task, 100));
        must_succeed(task_remove(w.f.cluster, w.members[i].task));
        schedule(&w);
        assert_int_equal(w.f.cluster->holders.count, !i);
    }
    fixture_close(&w.f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gangs_that_fitted_together_are_all_completed),
        cmocka_unit_test(no_order_of_whole_gangs_need_work),
        cmocka_unit_test(a_gang_leaves_room_for_one_of_two_that_need_the_same_node),
        cmocka_unit_test(a_part_keeps_room_only_while_some_of_it_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
