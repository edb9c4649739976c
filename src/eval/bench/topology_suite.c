/* The suite `bench topology`. It times the one scheduling cycle that decides a gang, from a cold
 * cache and including the building of the domain tree. */
#include "base/util/clock.h"
#include "eval/bench/scenario.h"
#include "eval/reference/reference.h"
#include "sched/plugins/profiles.h"
#include "sched/queue/pending.h"
#include "sched/queue/scheduling_cycle.h"

enum {
    PLACED,
    EVICTED,
};

enum {
    GPUS = 8, /* of each node */
    MAX_CASE_TIERS = 8,
    MAX_CASE_NODES = 1000000,
    TOP_PRIORITY = 10,
};

struct settings {
    uint32_t tiers[MAX_CASE_TIERS]; /* the nodes in a domain of each tier */
    uint32_t tier_count, highest_tier, percent_busy, members, subgroup_size;
};

struct pass {
    const struct settings *settings;
    struct cluster *cluster;
    struct queue_tree tree;
    const struct profile *profile;
    int64_t cpu, gpu;
};

static uint32_t read_number(struct reader *r, const struct doc *value, int64_t min, int64_t max)
{
    return (uint32_t)value_integer(r, value, min, min, max);
}

static void read_case(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct settings *s = scenario_array(r, 0, sizeof *s);
    field_allow_only(
        r, doc, SCENARIO_CASE_KEYS " nodes tiers highest_tier percent_busy members subgroup_size");
    out->settings = s;
    out->nodes = read_number(r, field_required(r, doc, "nodes"), 1, MAX_CASE_NODES);
    const struct doc *tiers = value_of_type(r, field_required(r, doc, "tiers"), DOC_LIST);
    for (const struct doc *item = tiers ? tiers->first : NULL; item; item = item->next) {
        uint32_t size = read_number(r, item, 1, MAX_CASE_NODES);
        if (s->tier_count == MAX_CASE_TIERS)
            field_fail(r, item, "a case has at most %d tiers", MAX_CASE_TIERS);
        else if (s->tier_count && size % s->tiers[s->tier_count - 1])
            field_fail(r, item, "each tier's size must be a multiple of the one before");
        else
            s->tiers[s->tier_count++] = size;
    }
    s->highest_tier = read_number(r, field_required(r, doc, "highest_tier"), 1, s->tier_count);
    s->percent_busy = read_number(r, doc_get(doc, "percent_busy"), 0, 100);
    s->members = read_number(r, field_required(r, doc, "members"), 1, MAX_CASE_NODES);
    s->subgroup_size = read_number(r, doc_get(doc, "subgroup_size"), 0, s->members);
    if (s->subgroup_size && s->members % s->subgroup_size)
        field_fail(r, doc, "members must be a multiple of subgroup_size");
}

static const struct amount *amounts_of(const struct pass *p, int64_t gpus)
{
    return amounts_make(&p->cluster->atoms,
                        (struct amount[]){{p->cpu, 12000 * gpus}, {p->gpu, gpus}}, 2);
}

static const char *level_key(struct atoms *atoms, uint32_t tier)
{
    return atom_format(atoms, "tier-%u", tier);
}

static void add_task(struct pass *p, struct job *job, int64_t gpus, int64_t priority,
                     label_list labels, node_id node)
{
    struct spec_draft draft = {p->profile, amounts_of(p, gpus), .priority = priority,
                               .may_preempt = true};
    struct task_def def = {.spec = spec_make(&p->cluster->atoms, &draft),
                           .labels = labels,
                           .owner = must(job_role(job, NULL))};
    task_id task;
    must_succeed(job_track_resources(job, def.spec->requests));
    must_succeed(task_add(p->cluster, &def, &task));
    must_succeed(node == NO_NODE ? pending_add(&p->tree, task, false)
                                 : task_bind(p->cluster, task, node, NULL));
}

/* A busy node is filled by one to eight tasks of random priorities, all below the gang's. */
static void add_nodes(struct pass *p, unsigned count)
{
    struct atoms *atoms = &p->cluster->atoms;
    struct job *others = must(job_create(&p->tree, NULL, (struct job_def){&p->tree.root}));
    uint64_t seed = 1;
    for (node_id node = 0; node < count; node++) {
        size_t begin = list_begin(atoms);
        for (uint32_t tier = 1; tier <= p->settings->tier_count; tier++)
            list_add(atoms,
                     label_make(atoms, level_key(atoms, tier),
                                atom_format(atoms, "%u", node / p->settings->tiers[tier - 1])));
        label_list labels = list_end(atoms, begin);
        must_succeed(node_put(p->cluster,
                              ATOM(atoms, struct node_def, atom_format(atoms, "n%u", node), labels,
                                   amounts_of(p, GPUS)),
                              NULL));
        int64_t size = 1 << bench_draw(&seed, 4);
        bool is_busy = bench_draw(&seed, 100) < p->settings->percent_busy;
        for (int64_t used = 0; is_busy && used < GPUS; used += size)
            add_task(p, others, size, bench_draw(&seed, TOP_PRIORITY), NULL, node);
    }
}

static void add_gang(struct pass *p)
{
    const struct settings *s = p->settings;
    struct atoms *atoms = &p->cluster->atoms;
    const char *key = atom_text(atoms, "part");
    size_t begin = list_begin(atoms);
    for (uint32_t tier = s->tier_count; tier; tier--)
        list_add(atoms, level_key(atoms, tier));
    LIST(char) levels = list_end(atoms, begin);
    struct subgroup whole = {.last_tier = s->highest_tier};
    if (s->subgroup_size)
        whole.subgroups =
            list_of_one(atoms, ATOM(atoms, struct subgroup, .keys = list_of_one(atoms, key),
                                    .min_members = s->subgroup_size,
                                    .min_parts = s->members / s->subgroup_size, .last_tier = 1));
    struct job_def def = {&p->tree.root, .min_members = s->members,
                          .topology = ATOM(atoms, struct job_topology,
                                           ATOM(atoms, struct domain_layout, levels),
                                           ATOM_OF(atoms, struct subgroup, &whole))};
    struct job *gang = must(job_create(&p->tree, NULL, def));
    for (uint32_t i = 0; i < s->members; i++) {
        const char *part = atom_format(atoms, "%u", s->subgroup_size ? i / s->subgroup_size : 0);
        add_task(p, gang, GPUS, TOP_PRIORITY, list_of_one(atoms, label_make(atoms, key, part)),
                 NO_NODE);
    }
}

/* The members have consecutive ids, and a node's id gives its domains. */
static const char *check(const struct pass *p, const struct attempt *a)
{
    const struct settings *s = p->settings;
    task_id first = (task_id)p->cluster->tasks.count - s->members;
    uint32_t widest = s->tiers[s->highest_tier - 1];
    if (a->placed.count && a->placed.count != s->members)
        return "only a part of the gang was placed";
    EACH_IN (i, &a->placed) {
        node_id node = task_at(p->cluster, first + (task_id)i)->node;
        task_id peer = first + (task_id)(s->subgroup_size ? i - i % s->subgroup_size : i);
        if (node / widest != task_at(p->cluster, first)->node / widest ||
            node / s->tiers[0] != task_at(p->cluster, peer)->node / s->tiers[0])
            return "a member is outside its domain";
    }
    return reference_find_overfilled(p->cluster) != NO_NODE ? "a node is overfilled" : NULL;
}

static stow_status run_pass(const struct bench_case *bench_case, struct bench_run *run,
                            struct bench_steps *out, const char **failure, stow_error *err)
{
    (void)err;
    struct pass p = {bench_case->settings, must(cluster_create(run->kernels))};
    struct atoms *atoms = &p.cluster->atoms;
    struct profile_table table;
    must_succeed(kubernetes_profile(p.cluster, &table));
    p.profile = profile_make(atoms, &table);
    must_succeed(cluster_resource(p.cluster, atom_text(atoms, "cpu"), &p.cpu));
    must_succeed(cluster_resource(p.cluster, atom_text(atoms, "gpu"), &p.gpu));
    must_succeed(queue_tree_init(&p.tree, p.cluster));
    add_nodes(&p, bench_case->nodes);
    add_gang(&p);
    struct scheduling_cycle cycle = {{&p.tree}};
    double began = clock_seconds();
    must_succeed(round_begin(&p.tree));
    must_succeed(scheduling_cycle_run(&cycle));
    must_push(
        out,
        (struct bench_step){
            "decide", 1, clock_seconds() - began,
            .counts = {
                [PLACED] = cycle.attempt.placed.count, [EVICTED] = cycle.attempt.evicted.count}});
    if (failure)
        *failure = check(&p, &cycle.attempt);
    scheduling_cycle_free(&cycle);
    queue_tree_free(&p.tree);
    cluster_free(p.cluster);
    return STOW_OK;
}

const struct suite topology_suite = {
    "topology", topology_scenario, read_case, run_pass, {"placed", "evicted"}};
