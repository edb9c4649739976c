/* Builds the fixture's nodes, queues, jobs and tasks, and exits if any call fails. */
#include "fixture.h"

#include "base/util/text.h"

void fixture_open(struct fixture *f, struct queue_tree_policy policy)
{
    *f = (struct fixture){.cluster = must(cluster_create(kernels_choose(NULL)))};
    struct atoms *atoms = &f->cluster->atoms;
    struct profile_table table;
    must_succeed(kubernetes_profile(f->cluster, &table));
    must_succeed(cluster_resource(f->cluster, atom_text(atoms, "cpu"), &f->cpu));
    must_succeed(cluster_resource(f->cluster, atom_text(atoms, "gpu"), &f->gpu));
    must_succeed(queue_tree_init(&f->tree, f->cluster));
    f->profile = profile_make(atoms, &table);
    f->cycle.attempt.tree = &f->tree;
    f->cluster->now = 1;
    f->cluster->min_nomination_priority =
        policy.reclaims || policy.preemption == PREEMPT_IN_QUEUE ? 100 : INT64_MIN;
    queue_tree_set_policy(&f->tree, policy);
    must_succeed(queue_define(&f->tree, &f->tree.root,
                              (struct queue_def){.weight = 1, .order = {BY_SHARE}}));
}

void fixture_close(struct fixture *f)
{
    scheduling_cycle_free(&f->cycle);
    queue_tree_free(&f->tree);
    cluster_free(f->cluster);
}

const struct amount *fixture_amounts(struct fixture *f, int64_t cpus, int64_t gpus)
{
    struct amount both[] = {{f->cpu, cpus}, {f->gpu, gpus}};
    size_t count = (size_t)(cpus >= 0) + (gpus >= 0);
    return count ? amounts_make(&f->cluster->atoms, both + (cpus < 0), count) : NULL;
}

void fixture_node(struct fixture *f, int64_t cpus, int64_t gpus)
{
    struct atoms *atoms = &f->cluster->atoms;
    const char *name = atom_format(atoms, "n%u", f->cluster->node_count);
    must_succeed(node_put(f->cluster,
                          ATOM(atoms, struct node_def, name, NULL, fixture_amounts(f, cpus, gpus)),
                          NULL));
}

struct queue *fixture_queue(struct fixture *f, struct queue_def def)
{
    struct queue *queue = must(queue_create(&f->tree, NULL));
    def.parent = def.parent ? def.parent : &f->tree.root;
    def.weight = def.weight > 0 ? def.weight : 1;
    def.fences_priority = true;
    def.order[0] = BY_PRIORITY;
    def.order[1] = BY_SHARE;
    must_succeed(queue_define(&f->tree, queue, def));
    return queue;
}

struct job *fixture_job(struct fixture *f, struct job_def def)
{
    def.created = f->cluster->now;
    return must(job_create(&f->tree, NULL, def));
}

static task_id add(struct fixture *f, struct task_def def, node_id node)
{
    task_id id;
    must_succeed(job_track_resources(((struct role *)def.owner)->job, def.spec->requests));
    must_succeed(task_add(f->cluster, &def, &id));
    must_succeed(node == NO_NODE ? pending_add(&f->tree, id, false)
                                 : task_bind(f->cluster, id, node, NULL));
    return id;
}

task_id fixture_task(struct fixture *f, struct role *role, int64_t cpus, int64_t gpus,
                     int64_t priority)
{
    struct spec_draft draft = {f->profile, fixture_amounts(f, cpus ? cpus : -1, gpus ? gpus : -1),
                               .priority = priority, .may_preempt = true};
    return add(f,
               (struct task_def){.spec = spec_make(&f->cluster->atoms, &draft),
                                 .started = NEVER,
                                 .owner = &role->owner,
                                 .created = f->cluster->now},
               NO_NODE);
}

task_id fixture_replace(struct fixture *f, task_id victim, node_id node)
{
    const struct task *old = task_at(f->cluster, victim);
    struct task_def def = {.spec = old->group->spec,
                           .started = NEVER,
                           .terminating = node != NO_NODE,
                           .traits = old->traits,
                           .owner = old->owner,
                           .created = f->cluster->now};
    must_succeed(task_remove(f->cluster, victim));
    return add(f, def, node);
}
