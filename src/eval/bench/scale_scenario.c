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

/* A task in a pool with GPUs requests one of these numbers of them. */
static const int64_t gpu_requests[] = {1, 1, 1, 2, 4};

static double read_fraction(struct reader *r, const struct doc *doc, const char *key)
{
    return value_real(r, doc_get(doc, key), 0, 0, 1);
}

static void read_machines(struct reader *r, const struct doc *doc, const char *owner,
                          struct scale_pool *pool)
{
    pool->machines = scenario_array(r, scenario_length(r, doc, "machines"), sizeof *pool->machines);
    EACH_ITEM (item, r, doc, "machines") {
        field_allow_only(r, item, "cpus memory_gib");
        pool->machines[pool->machine_count++] = (struct scale_machine){
            value_integer(r, field_required(r, item, "cpus"), 1, 1, 4096),
            value_integer(r, field_required(r, item, "memory_gib"), 1, 1, 16384)};
    }
    if (!pool->machine_count)
        field_fail(r, doc, "the %s lacks \"machines\"", owner);
}

static void read_pools(struct reader *r, const struct doc *doc, struct scale_scenario *s)
{
    EACH_ITEM (item, r, doc, "pools") {
        if (s->pool_count == MAX_SCALE_POOLS) {
            field_fail(r, item, "the case has more than %d pools", MAX_SCALE_POOLS);
            return;
        }
        struct scale_pool *pool = &s->pools[s->pool_count++];
        field_allow_only(r, item, "share gpus machines");
        pool->share = value_real(r, field_required(r, item, "share"), 1, 1e-6, 1);
        pool->gpus = value_integer(r, doc_get(item, "gpus"), 0, 0, 64);
        read_machines(r, item, "pool", pool);
    }
    s->lists_pools = s->pool_count > 0;
    if (!s->lists_pools)
        read_machines(r, doc, "case", &s->pools[s->pool_count++]);
    else if (doc_get(doc, "machines") || doc_get(doc, "dedicated"))
        field_fail(r, doc, "a case with \"pools\" cannot also have \"machines\" or \"dedicated\"");
}

void scale_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct scale_scenario *s = scenario_array(r, 0, sizeof *s);
    out->settings = s;
    field_allow_only(r, doc,
                     SCENARIO_CASE_KEYS " nodes machines zones dedicated tasks_per_node "
                                        "churn_per_node fullness job_tail largest_job spread "
                                        "anti_affinity seed pools default_spreading");
    out->nodes = (unsigned)value_integer(r, field_required(r, doc, "nodes"), 1, 1, MAX_SCALE_NODES);
    read_pools(r, doc, s);
    s->default_spreading = field_bool(r, doc, "default_spreading");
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
                                       int64_t slots, int64_t gpus)
{
    struct amount all[] = {{g->cpu, cpu}, {g->memory, memory}, {g->slots, slots}, {g->gpu, gpus}};
    return amounts_make(&g->cluster->atoms, all, COUNT_OF(all) - !gpus);
}

/* Returns a random pool, with a probability in proportion to its weight. */
static size_t draw_pool(struct scale_generator *g, const double *weights)
{
    size_t last = g->scenario->pool_count - 1, pool = 0;
    double left = 0;
    for (size_t i = 0; i <= last; i++)
        left += weights[i];
    for (left *= last ? scale_draw(g) : 0; pool < last && left >= weights[pool]; pool++)
        left -= weights[pool];
    return pool;
}

/* Returns the label of a pool's node or job, or NULL. The pool is tainted unless it is the first
 * that the case lists. */
static const struct label *draw_label(struct scale_generator *g, size_t pool)
{
    return scale_draw(g) < g->scenario->dedicated ? g->dedicated : g->pools[pool].label;
}

/* Adds a node of a random pool, size and zone. */
static void add_node(struct scale_generator *g, unsigned number, const double *shares)
{
    const struct scale_scenario *s = g->scenario;
    struct atoms *atoms = &g->cluster->atoms;
    size_t pool = draw_pool(g, shares);
    const struct scale_pool *from = &s->pools[pool];
    struct scale_machine machine =
        from->machines[(size_t)(scale_draw(g) * (double)from->machine_count)];
    const char *name = atom_format(atoms, "node-%u", number);
    const char *zone = atom_format(atoms, "zone-%u", (unsigned)(scale_draw(g) * s->zones));
    const struct label *label = draw_label(g, pool);
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, g->host_key, name));
    list_add(atoms, label_make(atoms, g->zone_key, zone));
    if (label)
        list_add(atoms, label);
    if (label && label != g->pools[0].label) {
        const void *taints =
            list_of_one(atoms, ATOM(atoms, struct taint, .key = label->key, .value = label->value));
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_TAINTS), taints));
    }
    label_list labels = list_end(atoms, begin);
    int64_t cpu = 1000 * machine.cpus, memory = machine.gibibytes << 30;
    const struct amount *capacity = amounts_of(g, cpu, memory, TASK_SLOTS, from->gpus);
    must_succeed(node_put(
        g->cluster, ATOM(atoms, struct node_def, name, labels, capacity, .has_unique_keys = true),
        NULL));
    g->pools[pool].nodes++;
    g->pools[pool].cpu += (double)cpu;
    g->pools[pool].memory += (double)memory;
}

/* A pool with GPUs gets the tasks that its GPUs can hold, and the other pools share the rest. */
static void share_tasks(struct scale_generator *g)
{
    const struct scale_scenario *s = g->scenario;
    double tasks = s->tasks_per_node * g->cluster->node_count, nodes = 0, mean_gpus = 0;
    for (size_t i = 0; i < COUNT_OF(gpu_requests); i++)
        mean_gpus += (double)gpu_requests[i];
    mean_gpus /= (int)COUNT_OF(gpu_requests);
    for (size_t i = 0; i < s->pool_count; i++) {
        double per_node = (double)s->pools[i].gpus * s->fullness / mean_gpus;
        tasks -= g->pools[i].tasks = g->pools[i].nodes * fmin(per_node, s->tasks_per_node);
        nodes += s->pools[i].gpus ? 0 : g->pools[i].nodes;
    }
    for (size_t i = 0; i < s->pool_count; i++)
        if (!s->pools[i].gpus && g->pools[i].nodes > 0)
            g->pools[i].tasks = tasks * (g->pools[i].nodes / nodes);
}

/* Has NodeResourcesFit score the GPUs too, for the tasks that request some. */
static void score_gpus(struct scale_generator *g, struct profile_table *table)
{
    struct atoms *atoms = &g->cluster->atoms;
    must_succeed(cluster_resource(g->cluster, atom_text(atoms, "gpu"), &g->gpu));
    struct profile_row *row = profile_row_of(table, &allocation_score_plugin);
    struct allocation_settings settings = *(const struct allocation_settings *)row->settings;
    settings.resources =
        list_join(atoms, settings.resources,
                  list_of_one(atoms, ATOM(atoms, struct scored_resource, g->gpu, g->gpu, 1, true)));
    row->settings = ATOM_OF(atoms, struct allocation_settings, &settings);
}

struct scale_generator scale_generator_create(const struct bench_case *bench_case,
                                              const struct kernels *kernels)
{
    const struct scale_scenario *s = bench_case->settings;
    struct scale_generator g = {s, must(cluster_create(kernels))};
    struct atoms *atoms = &g.cluster->atoms;
    atoms->on_failure = out_of_memory;
    struct profile_table table;
    must_succeed(kubernetes_profile(g.cluster, &table));
    must_succeed(cluster_resource(g.cluster, atom_text(atoms, "cpu"), &g.cpu));
    must_succeed(cluster_resource(g.cluster, atom_text(atoms, "memory"), &g.memory));
    must_succeed(cluster_resource(g.cluster, atom_text(atoms, "pods"), &g.slots));
    g.zone_key = atom_text(atoms, "zone");
    g.host_key = atom_private(atoms, KEY_NAME);
    g.job_key = atom_text(atoms, "job");
    const char *pool_key = atom_text(atoms, "pool");
    g.dedicated = label_make(atoms, pool_key, atom_text(atoms, "dedicated"));
    double shares[MAX_SCALE_POOLS] = {0};
    for (size_t i = 0; s->lists_pools && i < s->pool_count; i++) {
        shares[i] = s->pools[i].share;
        g.pools[i].label = label_make(atoms, pool_key, atom_format(atoms, "pool-%zu", i));
        if (s->pools[i].gpus && !g.gpu)
            score_gpus(&g, &table);
    }
    g.profile = profile_make(atoms, &table);
    for (unsigned i = 0; i < bench_case->nodes; i++)
        add_node(&g, i, shares);
    share_tasks(&g);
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

/* Returns kube-scheduler's default constraints, for a job whose tasks match `own` and whose nodes
 * match `nodes`. */
static const struct soft_spread *default_spreading(struct scale_generator *g, selector own,
                                                   selector nodes)
{
    struct atoms *atoms = &g->cluster->atoms;
    struct spread_constraint by_zone = {
        .counted = own,
        .self_selector = own,
        .topology = g->zone_key,
        .scope = nodes ? list_of_one(atoms, list_of_one(atoms, nodes)) : NULL,
        .max_skew = 5,
        .min_domains = 1,
    };
    struct spread_constraint by_host = by_zone;
    by_host.topology = g->host_key;
    by_host.max_skew = 3;
    by_host.by_node = true;
    const struct spread_constraint *both[] = {ATOM_OF(atoms, struct spread_constraint, &by_host),
                                              ATOM_OF(atoms, struct spread_constraint, &by_zone)};
    return ATOM(atoms, struct soft_spread, atom_array(atoms, both, COUNT_OF(both)));
}

static void add_constraints(struct scale_generator *g, const char *job, size_t pool,
                            struct spec_draft *draft)
{
    const struct scale_scenario *s = g->scenario;
    struct atoms *atoms = &g->cluster->atoms;
    const struct label *label = draw_label(g, pool);
    selector nodes = NULL;
    if (label) {
        nodes = list_of_one(atoms, require_value(atoms, label->key, label->value));
        draft->clauses[CLAUSE_NODE_MATCH] =
            list_of_one(atoms, ATOM(atoms, struct node_constraint, list_of_one(atoms, nodes), NULL,
                                    REASON_NODE_MATCH));
    }
    if (label && label != g->pools[0].label)
        draft->clauses[CLAUSE_TOLERATIONS] = list_of_one(
            atoms, ATOM(atoms, struct toleration, .key = label->key, .value = label->value));
    double kind = scale_draw(g);
    if (kind >= s->spread + s->anti_affinity && !s->default_spreading)
        return;
    selector own = list_of_one(atoms, require_value(atoms, g->job_key, job));
    if (kind < s->spread) {
        const matcher *scope =
            list_of_one(atoms, list_of_one(atoms, selector_with_key(atoms, nodes, g->zone_key)));
        draft->clauses[CLAUSE_HARD_SPREAD] = list_of_one(
            atoms, ATOM(atoms, struct spread_constraint, .counted = own, .self_selector = own,
                        .topology = g->zone_key, .scope = scope, .max_skew = 1, .min_domains = 1));
        return;
    }
    if (kind < s->spread + s->anti_affinity)
        draft->terms = list_of_one(atoms, ATOM(atoms, struct affinity_term, own, g->host_key,
                                               TERM_REQUIRED_ANTI_AFFINITY, 1));
    if (s->default_spreading)
        draft->clauses[CLAUSE_SOFT_SPREAD] = default_spreading(g, own, nodes);
}

/* In a pool with GPUs, a task's CPU and memory are in proportion to its GPUs. */
static const struct amount *draw_requests(struct scale_generator *g, size_t pool)
{
    const struct generated_pool *totals = &g->pools[pool];
    int64_t on_node = g->scenario->pools[pool].gpus, gpus = 0;
    double fullness = g->scenario->fullness, tasks = totals->tasks, factor, memory_ratio = 8;
    if (on_node) {
        gpus = gpu_requests[(size_t)(scale_draw(g) * (int)COUNT_OF(gpu_requests))];
        gpus = gpus < on_node ? gpus : on_node;
        tasks = totals->nodes * (double)on_node;
        factor = (double)gpus * draw_factor(g, 1.25);
        memory_ratio = 2;
    } else {
        factor = draw_factor(g, 32);
    }
    double cpu = totals->cpu * fullness / tasks * factor,
           memory = totals->memory * fullness / tasks * MEMORY_FULLNESS_PERCENT / 100 * factor *
                    draw_factor(g, memory_ratio);
    return amounts_of(g, round_to_step(cpu, 10), round_to_step(memory, 16 << 20), 1, gpus);
}

struct scale_job scale_next_job(struct scale_generator *generator)
{
    const struct scale_scenario *s = generator->scenario;
    struct atoms *atoms = &generator->cluster->atoms;
    const char *name = atom_format(atoms, "job-%" PRIu64, generator->jobs++);
    double size = fmin(pow(1 - scale_draw(generator), -1 / s->job_tail), s->largest_job);
    double tasks[MAX_SCALE_POOLS] = {0};
    for (size_t i = 0; i < s->pool_count; i++)
        tasks[i] = generator->pools[i].tasks;
    size_t pool = draw_pool(generator, tasks);
    struct spec_draft draft = {generator->profile, draw_requests(generator, pool)};
    add_constraints(generator, name, pool, &draft);
    struct scale_job job = {{name, spec_make(atoms, &draft),
                             list_of_one(atoms, label_make(atoms, generator->job_key, name))},
                            (size_t)size};
    return job;
}
