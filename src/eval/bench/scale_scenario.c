/* Reads a case of `bench scale`, and generates its nodes and jobs from the case's seed. */
#include "eval/bench/scale_scenario.h"

#include "base/core/mix.h"
#include "sched/plugins/profiles.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_SCALE_NODES = 4000000,
    TASK_SLOTS = 110,
    MEMORY_FULLNESS_PERCENT = 80, /* relative to how full the CPUs are */
};

static double read_fraction(struct reader *r, const struct doc *doc, const char *key)
{
    return value_real(r, doc_get(doc, key), 0, 0, 1);
}

void scale_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct scale_scenario *s = scenario_array(r, 0, sizeof *s);
    out->settings = s;
    field_allow_only(r, doc,
                     SCENARIO_CASE_KEYS " nodes machines zones dedicated tasks_per_node "
                                        "churn_per_node fullness job_tail largest_job spread "
                                        "anti_affinity seed");
    out->nodes = (unsigned)value_integer(r, field_required(r, doc, "nodes"), 1, 1, MAX_SCALE_NODES);
    s->machines = scenario_array(r, scenario_length(r, doc, "machines"), sizeof *s->machines);
    EACH_ITEM (item, r, doc, "machines") {
        field_allow_only(r, item, "cpus memory_gib");
        s->machines[s->machine_count++] = (struct scale_machine){
            value_integer(r, field_required(r, item, "cpus"), 1, 1, 4096),
            value_integer(r, field_required(r, item, "memory_gib"), 1, 1, 16384)};
    }
    if (!s->machine_count)
        field_fail(r, doc, "the case lacks \"machines\"");
    s->seed = (uint64_t)field_count(r, doc, "seed", 0);
    s->zones = (unsigned)value_integer(r, doc_get(doc, "zones"), 3, 1, 1000);
    s->largest_job = (unsigned)value_integer(r, doc_get(doc, "largest_job"), 5000, 1, 1000000);
    s->tasks_per_node = value_real(r, doc_get(doc, "tasks_per_node"), 10, 1, TASK_SLOTS);
    s->churn_per_node = value_real(r, doc_get(doc, "churn_per_node"), 2, 0, 1000);
    s->fullness = value_real(r, doc_get(doc, "fullness"), 0.9, 0.01, 0.95);
    s->job_tail = value_real(r, doc_get(doc, "job_tail"), 0.7, 0.1, 100);
    s->dedicated = read_fraction(r, doc, "dedicated");
    s->spread = read_fraction(r, doc, "spread");
    s->anti_affinity = read_fraction(r, doc, "anti_affinity");
    if (s->spread + s->anti_affinity > 1)
        field_fail(r, doc_get(doc, "spread"), "spread and anti_affinity add up to more than 1");
    if (out->nodes * (s->tasks_per_node + s->churn_per_node) > 1e8)
        field_fail(r, doc, "the case has more than 100,000,000 tasks");
}

double scale_draw(struct scale_generator *generator)
{
    return mix_as_fraction(mix(generator->scenario->seed, generator->draws++));
}

static const struct amount *amounts_of(struct scale_generator *g, int64_t cpu, int64_t memory,
                                       int64_t slots)
{
    struct amount all[] = {{g->cpu, cpu}, {g->memory, memory}, {g->slots, slots}};
    return amounts_make(&g->cluster->atoms, all, COUNT_OF(all));
}

/* Adds a node of a random size and zone. A dedicated node also gets a label and a taint. */
static void add_node(struct scale_generator *g, unsigned number)
{
    const struct scale_scenario *s = g->scenario;
    struct atoms *atoms = &g->cluster->atoms;
    struct scale_machine machine = s->machines[(size_t)(scale_draw(g) * (double)s->machine_count)];
    const char *name = atom_format(atoms, "node-%u", number);
    const char *zone = atom_format(atoms, "zone-%u", (unsigned)(scale_draw(g) * s->zones));
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, g->host_key, name));
    list_add(atoms, label_make(atoms, g->zone_key, zone));
    if (scale_draw(g) < s->dedicated) {
        const void *taints = list_of_one(atoms, ATOM(atoms, struct taint, .key = g->pool->key));
        list_add(atoms, g->pool);
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_TAINTS), taints));
    }
    label_list labels = list_end(atoms, begin);
    const struct amount *capacity =
        amounts_of(g, 1000 * machine.cpus, machine.gibibytes << 30, TASK_SLOTS);
    must_succeed(node_put(g->cluster,
                          ATOM(atoms, struct node_def, name, labels, capacity, NULL, true), NULL));
}

static double mean_task(const struct scale_generator *g, int64_t resource)
{
    return (double)g->cluster->resources.at[resource]->total_capacity * g->scenario->fullness /
           (g->cluster->node_count * g->scenario->tasks_per_node);
}

struct scale_generator scale_generator_create(const struct bench_case *bench_case,
                                              const struct kernels *kernels)
{
    struct scale_generator g = {bench_case->settings, must(cluster_create(kernels))};
    struct atoms *atoms = &g.cluster->atoms;
    atoms->on_failure = out_of_memory;
    struct profile_table table;
    must_succeed(kubernetes_profile(g.cluster, &table));
    must_succeed(cluster_resource(g.cluster, atom_text(atoms, "cpu"), &g.cpu));
    must_succeed(cluster_resource(g.cluster, atom_text(atoms, "memory"), &g.memory));
    must_succeed(cluster_resource(g.cluster, atom_text(atoms, "pods"), &g.slots));
    g.profile = profile_make(atoms, &table);
    g.zone_key = atom_text(atoms, "zone");
    g.host_key = atom_private(atoms, KEY_NAME);
    g.job_key = atom_text(atoms, "job");
    g.pool = label_make(atoms, atom_text(atoms, "pool"), atom_text(atoms, "dedicated"));
    for (unsigned i = 0; i < bench_case->nodes; i++)
        add_node(&g, i);
    g.cpu_scale = mean_task(&g, g.cpu);
    g.memory_scale = mean_task(&g, g.memory) * MEMORY_FULLNESS_PERCENT / 100;
    return g;
}

/* Returns a log-uniform random factor with a mean of 1, whose largest value is `ratio` times its
 * smallest. */
static double draw_factor(struct scale_generator *g, double ratio)
{
    return pow(ratio, scale_draw(g)) * log(ratio) / (ratio - 1);
}

static int64_t round_to_step(double amount, int64_t step)
{
    return step * (int64_t)fmax(1, round(amount / (double)step));
}

static void add_constraints(struct scale_generator *g, const char *job, struct spec_draft *draft)
{
    const struct scale_scenario *s = g->scenario;
    struct atoms *atoms = &g->cluster->atoms;
    selector nodes = NULL;
    if (scale_draw(g) < s->dedicated) {
        nodes = list_of_one(atoms, require_value(atoms, g->pool->key, g->pool->value));
        draft->clauses[CLAUSE_NODE_MATCH] =
            list_of_one(atoms, ATOM(atoms, struct node_constraint, list_of_one(atoms, nodes), NULL,
                                    REASON_NODE_MATCH));
        draft->clauses[CLAUSE_TOLERATIONS] =
            list_of_one(atoms, ATOM(atoms, struct toleration, .key = g->pool->key));
    }
    double kind = scale_draw(g);
    if (kind >= s->spread + s->anti_affinity)
        return;
    selector own = list_of_one(atoms, require_value(atoms, g->job_key, job));
    const matcher *scope =
        list_of_one(atoms, list_of_one(atoms, selector_with_key(atoms, nodes, g->zone_key)));
    if (kind < s->spread)
        draft->clauses[CLAUSE_HARD_SPREAD] = list_of_one(
            atoms, ATOM(atoms, struct spread_constraint, .counted = own, .self_selector = own,
                        .topology = g->zone_key, .scope = scope, .max_skew = 1, .min_domains = 1));
    else
        draft->terms = list_of_one(atoms, ATOM(atoms, struct affinity_term, own, g->host_key,
                                               TERM_REQUIRED_ANTI_AFFINITY, 1));
}

struct scale_job scale_next_job(struct scale_generator *generator)
{
    const struct scale_scenario *s = generator->scenario;
    struct atoms *atoms = &generator->cluster->atoms;
    const char *name = atom_format(atoms, "job-%" PRIu64, generator->jobs++);
    double size = fmin(pow(1 - scale_draw(generator), -1 / s->job_tail), s->largest_job);
    double factor = draw_factor(generator, 32);
    int64_t cpu = round_to_step(generator->cpu_scale * factor, 10);
    int64_t memory =
        round_to_step(generator->memory_scale * factor * draw_factor(generator, 8), 16 << 20);
    struct spec_draft draft = {generator->profile, amounts_of(generator, cpu, memory, 1)};
    add_constraints(generator, name, &draft);
    struct scale_job job = {{name, spec_make(atoms, &draft),
                             list_of_one(atoms, label_make(atoms, generator->job_key, name))},
                            (size_t)size};
    return job;
}
