#include "fixture.h"

#include "base/util/text.h"

void fixture_open(struct fixture *g, struct queue_tree_policy policy)
{
    *g = (struct fixture){.cluster = must(cluster_create(kernels_choose(NULL)))};
    struct atoms *atoms = &g->cluster->atoms;
    struct profile_table table;
    must_succeed(kubernetes_profile(g->cluster, &table));
    must_succeed(cluster_resource(g->cluster, atom_text(atoms, "cpu"), &g->cpu));
    must_succeed(cluster_resource(g->cluster, atom_text(atoms, "gpu"), &g->gpu));
    must_succeed(queue_tree_init(&g->tree, g->cluster));
    g->profile = profile_make(atoms, &table);
    g->cycle.attempt.tree = &g->tree;
    g->cluster->now = 1;
    g->cluster->nominee_priority = policy.reclaims ? 100 : INT64_MIN;
    queue_tree_set_policy(&g->tree, policy);
    must_succeed(queue_define(&g->tree, &g->tree.root,
                              (struct queue_def){.weight = 1, .order = {BY_SHARE}}));
}

void fixture_close(struct fixture *g)
{
    scheduling_cycle_free(&g->cycle);
    queue_tree_free(&g->tree);
    cluster_free(g->cluster);
}

const struct amount *fixture_amounts(struct fixture *g, int64_t cpus, int64_t gpus)
{
    struct amount both[] = {{g->cpu, cpus}, {g->gpu, gpus}};
    size_t count = (size_t)(cpus >= 0) + (gpus >= 0);
    return count ? amounts_make(&g->cluster->atoms, both + (cpus < 0), count) : NULL;
}

void fixture_node(struct fixture *g, int64_t cpus, int64_t gpus)
{
    struct atoms *atoms = &g->cluster->atoms;
    const char *name = atom_format(atoms, "n%u", g->cluster->node_count);
    must_succeed(node_put(g->cluster,
                          ATOM(atoms, struct node_def, name, NULL, fixture_amounts(g, cpus, gpus)),
                          NULL));
}

struct queue *fixture_queue(struct fixture *g, struct queue_def def)
{
    struct queue *queue = must(queue_create(&g->tree, NULL));
    def.parent = def.parent ? def.parent : &g->tree.root;
    def.weight = def.weight > 0 ? def.weight : 1;
    def.fences_priority = true;
    def.order[0] = BY_PRIORITY;
    def.order[1] = BY_SHARE;
    must_succeed(queue_define(&g->tree, queue, def));
    return queue;
}

struct job *fixture_job(struct fixture *g, struct job_def def)
{
    def.created = g->cluster->now;
    return must(job_create(&g->tree, NULL, def));
}

static task_id add(struct fixture *g, struct task_def def, node_id node)
{
    task_id id;
    must_succeed(job_track_resources(((struct role *)def.owner)->job, def.spec->requests));
    must_succeed(task_add(g->cluster, &def, &id));
    must_succeed(node == NO_NODE ? pending_add(&g->tree, id, false)
                                 : task_bind(g->cluster, id, node, NULL));
    return id;
}

task_id fixture_task(struct fixture *g, struct role *role, int64_t cpus, int64_t gpus,
                     int64_t priority)
{
    struct spec_draft draft = {g->profile, fixture_amounts(g, cpus ? cpus : -1, gpus ? gpus : -1),
                               .priority = priority, .may_preempt = true};
    return add(g,
               (struct task_def){.spec = spec_make(&g->cluster->atoms, &draft),
                                 .started = NEVER,
                                 .owner = &role->owner,
                                 .created = g->cluster->now},
               NO_NODE);
}

task_id fixture_replace(struct fixture *g, task_id victim, node_id node)
{
    const struct task *old = task_at(g->cluster, victim);
    struct task_def def = {.spec = old->group->spec,
                           .started = NEVER,
                           .leaving = node != NO_NODE,
                           .traits = old->traits,
                           .owner = old->owner,
                           .created = g->cluster->now};
    must_succeed(task_remove(g->cluster, victim));
    return add(g, def, node);
}
