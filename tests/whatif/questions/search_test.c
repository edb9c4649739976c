/* Compares the shortcuts of the searches for nodes and fixes with the obvious way: every candidate
 * simulated anew, with every pending pod. */
#include "random_dump.h"
#include "support.h"
#include "whatif/questions/rerun.h"
#include "whatif/questions/sizer.h"

enum {
    NODES = 12
};

/* Returns pending pods that ask for about as much CPU as an old node has or a new node may have.
 * Some also repel other pods, are nominated to a node, or select a zone that is missing. */
static struct text large_pods(uint64_t *seed)
{
    static const char *const selectors[] = {"", "small: '0'", "small: '1'",
                                            "topology.kubernetes.io/zone: z3"};
    static const uint32_t cpus[] = {1, 5, 8, 9, 12, 13, 40};
    struct text text = {0};
    for (uint32_t i = 0; i < 14; i++) {
        const char *wanted = selectors[draw(seed, COUNT_OF(selectors))];
        uint32_t priority = draw(seed, 4), cpu = cpus[draw(seed, COUNT_OF(cpus))];
        text_add(&text,
                 "---\n{apiVersion: v1, kind: Pod, metadata: {name: large-%u, namespace: default, "
                 "labels: {app: a%u}}, status: {%s}, spec: {priority: %u, nodeSelector: {%s}, "
                 "containers: [{name: c, resources: {requests: {cpu: %u}}}]",
                 i, i, chance(seed, 10) ? "nominatedNodeName: n1" : "", priority, wanted, cpu);
        if (chance(seed, 30))
            text_add(&text,
                     ", affinity: {podAntiAffinity: "
                     "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: "
                     "kubernetes.io/hostname, labelSelector: {matchLabels: {app: a%u}}}]}}",
                     draw(seed, 14));
        text_add(&text, "}}\n");
    }
    return text;
}

/* A cluster with large pods, and a search with a type of node for each pool. */
struct search {
    struct random_dump dump;
    struct size_goal goal;
    struct sizer sizer;
};

static void search_begin(struct search *s, uint64_t *seed, struct size_goal goal)
{
    struct text pods = large_pods(seed);
    random_dump_open_with(&s->dump, *seed, NODES, 95, pods.at);
    vec_free(&pods);
    struct simulation *sim = s->dump.sim;
    struct amount cpu;
    assert_true(sim->ops->parse_amount(sim, "cpu", "12", &cpu));
    LIST(char) new_zone = list_of_one(sim->atoms, atom_text(sim->atoms, "z3"));
    const struct amount *larger = amounts_make(sim->atoms, &cpu, 1);
    s->goal = goal;
    must_push(&s->goal.types, (struct node_type){"usual", 1, .price = -1});
    must_push(&s->goal.types, (struct node_type){"larger", 0, larger, .price = -1});
    must_push(&s->goal.types, (struct node_type){"elsewhere", 1, .zones = new_zone, .price = -1});
    s->sizer = (struct sizer){sim, &s->goal, .last_failed_rerun = HARDEST_RERUN};
    sizer_prepare_types(&s->sizer);
}

static void search_end(struct search *s)
{
    vec_free(&s->goal.types);
    vec_free(&s->sizer.nodes);
    outcome_free(&s->sizer.outcome);
    map_free(&s->sizer.known_failures);
    random_dump_close(&s->dump);
}

/* Makes a run with the sizer's nodes, and returns where each pod went as an atom. Adds to `omitted`
 * how many unplaced pods had no task. */
static const char *run_as_text(struct sizer *s, size_t rerun,
                               void (*run)(struct simulation *, size_t, struct outcome *),
                               size_t *omitted)
{
    struct simulation *sim = s->sim;
    struct trial trial = trial_begin(sim);
    struct node_list added = size_add_nodes(sim, &s->nodes);
    struct text text = {0};
    run(sim, rerun, &s->outcome);
    text_add(&text, "%zu departures", s->outcome.departures);
    EACH_OF (const task_id, task, s->outcome.placed.at, s->outcome.placed.count)
        text_add(&text, ", %s on %u", sim->ops->task_name(sim, *task),
                 task_at(sim->cluster, *task)->node);
    EACH_OF (const struct unplaced_task, task, s->outcome.unplaced.at, s->outcome.unplaced.count) {
        text_add(&text, ", %s %s", task->task, task->is_required ? "fails" : "waits");
        *omitted += task->id == NO_TASK;
    }
    run_undo(sim, trial);
    vec_free(&added);
    return text_finish(&text, sim->atoms);
}

TEST(leaving_out_unplaceable_pods_changes_no_outcome)
{
    size_t omitted = 0, never_created = 0;
    for (uint64_t first = 0; first < seed_count(20); first++) {
        uint64_t seed = first;
        struct search s;
        search_begin(&s, &seed, (struct size_goal){0});
        for (size_t rerun = 0; rerun < 20; rerun++) {
            struct node_mix mix = {0};
            for (size_t type = 0; type < s.sizer.type_count; type++)
                mix.of[type] = chance(&seed, 50) ? draw(&seed, 4) : 0;
            sizer_distribute(&s.sizer, &mix);
            sizer_list_nodes(&s.sizer);
            const char *fast = run_as_text(&s.sizer, rerun % 8, run_for_outcome, &omitted);
            assert_string_equal(fast,
                                run_as_text(&s.sizer, rerun % 8, run_in_order, &never_created));
        }
        search_end(&s);
    }
    assert_true(omitted > never_created + 500);
}

/* Counts the failures of the sizer's candidate without its memo. */
static size_t count_anew(struct sizer *s, size_t enough)
{
    struct map known = s->known_failures;
    s->known_failures = (struct map){0};
    size_t count = sizer_count_failures(s, enough);
    map_free(&s->known_failures);
    s->known_failures = known;
    return count;
}

/* Few candidates and limits are drawn, so that most come up again, with and without reruns. */
TEST(remembered_failures_equal_a_new_simulation)
{
    size_t remembered = 0, changed_by_reruns = 0;
    for (uint64_t first = 0; first < seed_count(6); first++) {
        uint64_t seed = first;
        struct search s;
        search_begin(&s, &seed,
                     (struct size_goal){.must_survive_loss = first % 3 == 2, .how = DELETED});
        struct sizer *sizer = &s.sizer;
        for (size_t step = 0; step < 40; step++) {
            memset(sizer->counts, 0, sizeof sizer->counts);
            sizer->counts[0][0] = draw(&seed, 2);
            sizer->counts[draw(&seed, 2)][1] = 2 * (size_t)draw(&seed, 2);
            sizer->checks_reruns = false;
            size_t plain = count_anew(sizer, SIZE_MAX), known = sizer->known_failures.count;
            size_t enough = (size_t[]){0, plain, plain + 1}[draw(&seed, 3)];
            sizer->checks_reruns = chance(&seed, 40);
            size_t count = sizer_count_failures(sizer, enough);
            assert_int_equal(count, count_anew(sizer, enough));
            remembered += sizer->known_failures.count == known;
            changed_by_reruns += plain <= enough && count != plain;
        }
        search_end(&s);
    }
    print_message("%zu remembered, %zu changed by reruns\n", remembered, changed_by_reruns);
    assert_true(remembered > 50 && changed_by_reruns > 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaving_out_unplaceable_pods_changes_no_outcome),
        cmocka_unit_test(remembered_failures_equal_a_new_simulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
