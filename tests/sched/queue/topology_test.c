/* Checks the search for domains on small random clusters, against a brute force that shares no code
 * with it. Nodes have a block and a rack, whose names repeat across blocks. Members have a group
 * and a part, which is nested in the group. Set STOWPLAN_SEEDS to run more seeds. */
#include "fixture.h"

#include "base/core/mix.h"
#include "base/util/text.h"
#include "sched/queue/plan.h"
#include "support.h"

enum {
    MOST_NODES = 7,
    MOST_MEMBERS = 6,
    MOST_OTHERS = 12,
    NOWHERE = -1,
    RACK = 1,
    BLOCK = 2,
    ANYWHERE = 3,
};

struct rule {
    int tier, min_members, min_parts; /* tier 0 is no rule at all */
};

struct world {
    int node_count, member_count, other_count;
    struct {
        int block, rack, gpus; /* block 0 has no labels */
    } nodes[MOST_NODES];
    struct member {
        int gpus, group, part; /* 0 is in none */
        int node;
        bool was_running;
        task_id task;
    } members[MOST_MEMBERS];
    struct other {
        int gpus, node;
        task_id task;
    } others[MOST_OTHERS];
    struct rule job, group, part;
    bool is_listed, evicts;
    struct fixture f;
};

static int tier_between(const struct world *w, int a, int b)
{
    return !w->nodes[a].block || w->nodes[a].block != w->nodes[b].block ? ANYWHERE
           : w->nodes[a].rack != w->nodes[b].rack                       ? BLOCK
                                                                        : RACK;
}

/* What is known of the members of the job (0, 0), of a group (group, 0) or of a part. */
struct tally {
    int bound, new, tier;
};

static bool is_in(const struct member *m, int group, int part)
{
    return m->node != NOWHERE && (!group || m->group == group) && (!part || m->part == part);
}

static struct tally tally_of(const struct world *w, int group, int part)
{
    struct tally t = {0};
    EACH_OF (const struct member, a, w->members, w->member_count) {
        t.bound += is_in(a, group, part);
        t.new += is_in(a, group, part) && !a->was_running;
        EACH_OF (const struct member, b, w->members, w->member_count)
            if (is_in(a, group, part) && is_in(b, group, part) &&
                tier_between(w, a->node, b->node) > t.tier)
                t.tier = tier_between(w, a->node, b->node);
    }
    return t;
}

/* Returns whether the job, group or part is complete. Clears `*is_valid` if it has a new member and
 * is incomplete or too wide. */
static bool is_complete(const struct world *w, int group, int part, bool *is_valid)
{
    const struct rule *rule = part ? &w->part : group ? &w->group : &w->job;
    const struct rule *inner = part ? NULL : group ? &w->part : &w->group;
    struct tally t = tally_of(w, group, part);
    int complete = 0;
    for (int i = 1; inner && inner->tier && i <= 2; i++)
        complete += is_complete(w, group ? group : i, group ? i : 0, is_valid);
    bool has_all = t.bound >= rule->min_members && (!inner || complete >= inner->min_parts);
    *is_valid &= !t.new || (has_all && t.tier <= rule->tier);
    return has_all;
}

static bool has_room(const struct world *w, bool counts_others)
{
    int used[MOST_NODES] = {0};
    EACH_OF (const struct member, m, w->members, w->member_count)
        if (m->node != NOWHERE)
            used[m->node] += m->gpus;
    EACH_OF (const struct other, o, w->others, counts_others ? w->other_count : 0)
        if (o->node != NOWHERE)
            used[o->node] += o->gpus;
    for (int n = 0; n < w->node_count; n++)
        if (used[n] > w->nodes[n].gpus)
            return false;
    return true;
}

static bool is_valid(const struct world *w)
{
    bool valid = true;
    is_complete(w, 0, 0, &valid);
    return valid;
}

/* Returns the lowest tier at which some more members can be placed, or ANYWHERE + 1. */
static int brute_force(struct world *w, int member, bool counts_others)
{
    if (!has_room(w, counts_others))
        return ANYWHERE + 1;
    if (member == w->member_count)
        return tally_of(w, 0, 0).new &&is_valid(w) ? tally_of(w, 0, 0).tier : ANYWHERE + 1;
    int lowest = brute_force(w, member + 1, counts_others);
    if (w->members[member].was_running)
        return lowest;
    for (int n = 0; n < w->node_count; n++) {
        w->members[member].node = n;
        int tier = brute_force(w, member + 1, counts_others);
        lowest = tier < lowest ? tier : lowest;
    }
    w->members[member].node = NOWHERE;
    return lowest;
}

static int pick(uint64_t *rng, int low, int high)
{
    return low + (int)draw(rng, (size_t)(high - low) + 1);
}

static void make_members(struct world *w, uint64_t *rng)
{
    int size = pick(rng, 0, 2), running = pick(rng, 0, 3) ? 0 : pick(rng, 1, 2);
    for (int i = 0; i < w->member_count; i++) {
        int group = w->group.tier ? pick(rng, !pick(rng, 0, 3) ? 0 : 1, 2) : 0;
        w->members[i] = (struct member){size ? size : pick(rng, 1, 3), group,
                                        group && w->part.tier ? pick(rng, 0, 2) : 0, NOWHERE};
    }
    for (int i = 0; i < running && i < w->member_count - 1; i++) {
        w->members[i].node = pick(rng, 0, w->node_count - 1);
        if (!(w->members[i].was_running = has_room(w, true)))
            w->members[i].node = NOWHERE;
    }
}

static void make_world(struct world *w, uint64_t *rng)
{
    *w = (struct world){pick(rng, 2, MOST_NODES), .is_listed = pick(rng, 0, 1),
                        .evicts = !pick(rng, 0, 3)};
    for (int n = 0; n < w->node_count; n++) {
        w->nodes[n].block = pick(rng, 0, 7) ? pick(rng, 1, 2) : 0;
        w->nodes[n].rack = pick(rng, 1, 2);
        w->nodes[n].gpus = pick(rng, 1, 4);
    }
    for (int i = pick(rng, 0, w->evicts ? MOST_OTHERS : 4); i--;) {
        w->others[w->other_count++] = (struct other){1, pick(rng, 0, w->node_count - 1)};
        w->other_count -= !has_room(w, true);
    }
    w->member_count = pick(rng, 2, MOST_MEMBERS);
    w->job = (struct rule){pick(rng, RACK, ANYWHERE),
                           pick(rng, 0, 2) ? w->member_count : pick(rng, 1, w->member_count)};
    if (pick(rng, 0, 1))
        w->group = (struct rule){pick(rng, RACK, ANYWHERE), pick(rng, 1, 2), pick(rng, 0, 2)};
    if (w->group.tier && !pick(rng, 0, 2))
        w->part = (struct rule){pick(rng, RACK, BLOCK), pick(rng, 1, 2), pick(rng, 0, 1)};
    make_members(w, rng);
}

static void add_label(struct atoms *atoms, const char *key, int value)
{
    if (value)
        list_add(atoms, label_make(atoms, atom_text(atoms, key), atom_format(atoms, "%d", value)));
}

static LIST(char) one_key(struct atoms *atoms, const char *key)
{
    return list_of_one(atoms, atom_text(atoms, key));
}

static const struct domain_layout *layout_of(const struct world *w, struct atoms *atoms)
{
    if (!w->is_listed)
        return ATOM(atoms, struct domain_layout,
                    list_join(atoms, one_key(atoms, "block"), one_key(atoms, "rack")));
    size_t begin = list_begin(atoms);
    for (int block = 1; block <= 2; block++) {
        const char *name = atom_format(atoms, "%d", block);
        for (int rack = 1; rack <= 2; rack++) {
            const char *path = atom_format(atoms, "%d", 10 * block + rack);
            matcher nodes = matcher_of(atoms, require_value(atoms, atom_text(atoms, "path"), path));
            list_add(atoms, ATOM(atoms, struct domain_def, path, name, nodes, RACK));
        }
        list_add(atoms, ATOM(atoms, struct domain_def, name, .tier = BLOCK));
    }
    LIST(struct domain_def) domains = list_end(atoms, begin);
    return ATOM(atoms, struct domain_layout, .domains = domains);
}

static const struct subgroup *subgroup_of(struct atoms *atoms, struct rule rule, const char *key,
                                          const struct subgroup *inner)
{
    return !rule.tier ? NULL
                      : ATOM(atoms, struct subgroup, .keys = one_key(atoms, key),
                             .subgroups = inner ? list_of_one(atoms, inner) : NULL,
                             .min_members = rule.min_members, .min_parts = rule.min_parts,
                             .last_tier = rule.tier == ANYWHERE ? ROOT_TIER : rule.tier);
}

static task_id add_task(struct world *w, struct job *job, struct member m, int64_t priority)
{
    struct fixture *f = &w->f;
    struct atoms *atoms = &f->cluster->atoms;
    struct spec_draft draft = {f->profile, fixture_amounts(f, -1, m.gpus), .priority = priority,
                               .may_preempt = w->evicts};
    size_t begin = list_begin(atoms);
    add_label(atoms, "group", m.group);
    add_label(atoms, "part", m.part);
    label_list labels = list_end(atoms, begin);
    struct task_def def = {
        .spec = spec_make(atoms, &draft), .labels = labels, .owner = must(job_role(job, NULL))};
    must_succeed(job_track_resources(job, def.spec->requests));
    must_succeed(task_add(f->cluster, &def, &m.task));
    must_succeed(m.node == NOWHERE ? pending_add(&f->tree, m.task, false)
                                   : task_bind(f->cluster, m.task, (node_id)m.node, NULL));
    return m.task;
}

static void load_world(struct world *w, uint64_t *rng)
{
    struct fixture *f = &w->f;
    fixture_open(f, (struct queue_tree_policy){.reserve_after = NEVER});
    struct atoms *atoms = &f->cluster->atoms;
    for (int n = 0; n < w->node_count; n++) {
        size_t begin = list_begin(atoms);
        add_label(atoms, "block", w->nodes[n].block);
        add_label(atoms, "rack", w->nodes[n].rack);
        add_label(atoms, "path", 10 * w->nodes[n].block + w->nodes[n].rack);
        label_list labels = list_end(atoms, begin);
        must_succeed(node_put(f->cluster,
                              ATOM(atoms, struct node_def, atom_format(atoms, "n%d", n), labels,
                                   fixture_amounts(f, -1, w->nodes[n].gpus)),
                              NULL));
    }
    const struct subgroup *groups =
        subgroup_of(atoms, w->group, "group", subgroup_of(atoms, w->part, "part", NULL));
    const struct job_topology *topology = ATOM(
        atoms, struct job_topology, layout_of(w, atoms), subgroup_of(atoms, w->job, "", groups),
        fixture_amounts(f, -1, 1), pick(rng, CHOOSE_LEAST_ROOM, CHOOSE_MOST_USED),
        pick(rng, FILL_FEWEST_DOMAINS, FILL_BY_NODE_SCORE));
    struct job *others = fixture_job(f, (struct job_def){&f->tree.root});
    struct job *job =
        fixture_job(f, (struct job_def){&f->tree.root, .min_members = (uint32_t)w->job.min_members,
                                        .topology = topology});
    EACH_OF (struct other, o, w->others, w->other_count)
        o->task = add_task(w, others, (struct member){o->gpus, .node = o->node}, 0);
    EACH_OF (struct member, m, w->members, w->member_count)
        m->task = add_task(w, job, *m, 1);
}

/* Copies the engine's placements into the world. Returns how many other tasks were evicted. */
static int read_back(struct world *w)
{
    int evicted = 0;
    EACH_OF (struct member, m, w->members, w->member_count)
        m->node = (int)task_at(w->f.cluster, m->task)->node;
    EACH_OF (struct other, o, w->others, w->other_count)
        evicted += (o->node = (int)task_at(w->f.cluster, o->task)->node) == NOWHERE;
    return evicted;
}

/* Returns the fewest victims that let all the members in, or INT32_MAX. Each victim frees one GPU.
 */
static int fewest_victims(struct world *w, int member)
{
    if (!has_room(w, false))
        return INT32_MAX;
    if (member < w->member_count && w->members[member].was_running)
        return fewest_victims(w, member + 1);
    int fewest = member < w->member_count || !is_valid(w) ? INT32_MAX : 0;
    for (int n = 0; n < w->node_count && member < w->member_count; n++) {
        w->members[member].node = n;
        int victims = fewest_victims(w, member + 1);
        fewest = victims < fewest ? victims : fewest;
        w->members[member].node = NOWHERE;
    }
    for (int n = 0; n < w->node_count && member == w->member_count && fewest < INT32_MAX; n++) {
        int excess = -w->nodes[n].gpus;
        EACH_OF (const struct member, m, w->members, w->member_count)
            excess += m->node == n ? m->gpus : 0;
        EACH_OF (const struct other, o, w->others, w->other_count)
            excess += o->node == n;
        fewest += excess > 0 ? excess : 0;
    }
    return fewest;
}

static void check_world(uint64_t seed, int outcomes[3])
{
    uint64_t rng = mix(seed, 1);
    struct world w;
    make_world(&w, &rng);
    bool is_uniform = true, needs_all = w.job.min_members == w.member_count;
    EACH_OF (const struct member, m, w.members, w.member_count)
        is_uniform &= m->gpus == w.members[0].gpus;
    int lowest = brute_force(&w, 0, true);
    int fewest =
        w.evicts && is_uniform && needs_all && !w.group.tier ? fewest_victims(&w, 0) : NOWHERE;
    load_world(&w, &rng);
    must_succeed(round_begin(&w.f.tree));
    do
        must_succeed(scheduling_cycle_run(&w.f.cycle));
    while (w.f.cycle.attempt.job && !w.f.cycle.attempt.placed.count);
    int evicted = read_back(&w);
    struct tally first = tally_of(&w, 0, 0);
    outcomes[evicted ? 2 : first.new > 0]++;
    /* Members beyond the minimum go one by one, and the first may evict although another fits. */
    bool had_minimum = first.bound - first.new >= w.job.min_members;
    if (lowest <= ANYWHERE && (!first.new || (evicted && !had_minimum)))
        fail_msg("seed %d: not placed", (int)seed);
    if (lowest <= ANYWHERE && needs_all && first.tier != lowest)
        fail_msg("seed %d: tier %d, not %d", (int)seed, first.tier, lowest);
    if (fewest != NOWHERE && fewest != (first.new ? evicted : INT32_MAX))
        fail_msg("seed %d: %d victims, not %d", (int)seed, evicted, fewest);

    struct plan plan = {&w.f.tree};
    must_succeed(plan_run(&plan));
    plan_free(&plan);
    read_back(&w);
    if (!has_room(&w, true) || !is_valid(&w))
        fail_msg("seed %d: an invalid plan", (int)seed);
    fixture_close(&w.f);
}

TEST(a_gang_gets_the_lowest_tier_and_the_fewest_victims)
{
    int outcomes[3] = {0}; /* refused, placed, and placed by evicting */
    for (uint64_t seed = 1; seed <= seed_count(800); seed++)
        check_world(seed, outcomes);
    check_world(11418, outcomes); /* a member in no subgroup takes the room of the only subgroup */
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        assert_true((uint64_t)outcomes[i] >= seed_count(800) / 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gang_gets_the_lowest_tier_and_the_fewest_victims)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
