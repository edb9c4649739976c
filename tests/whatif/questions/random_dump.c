/* Implements random_dump.h, by writing a YAML file. */
#include "random_dump.h"

#include "kube/frontend/frontend.h"
#include "support.h"
#include "whatif/frontend/load.h"
#include "whatif/questions/trial.h"

#include <stdio.h>
#include <unistd.h>

enum {
    NODE_MILLIS = 8000,
    SMALL_POOL_EVERY = 8, /* every eighth node is in the small pool */
};

struct writer {
    struct text text;
    uint64_t seed;
    uint32_t nodes, *used;
    int64_t left; /* the CPU that pods are still to request */
};

static void write_node(struct writer *w, uint32_t node)
{
    text_add(&w->text,
             "---\n{apiVersion: v1, kind: Node, metadata: {name: n%u, labels: {small: '%d', "
             "kubernetes.io/hostname: n%u, topology.kubernetes.io/zone: z%u}}, "
             "status: {allocatable: {cpu: %dm, memory: 64Gi, pods: '110'}}}\n",
             node, node % SMALL_POOL_EVERY == 0, node, node % 3, NODE_MILLIS);
}

static void write_constraint(struct writer *w, uint32_t app, uint32_t kind)
{
    if (kind == 0)
        text_add(&w->text,
                 ", topologySpreadConstraints: [{maxSkew: 2, whenUnsatisfiable: DoNotSchedule, "
                 "topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: "
                 "a%u}}}]",
                 app);
    else if (kind == 1)
        text_add(&w->text,
                 ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                 "[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: "
                 "a%u}}}]}}",
                 app);
}

static void write_workload(struct writer *w, uint32_t app)
{
    static const uint32_t sizes[] = {100, 200, 200, 300, 500, 500, 800, 2000};
    bool is_small = chance(&w->seed, 100 / SMALL_POOL_EVERY);
    const char *kind = chance(&w->seed, 6) ? "StatefulSet" : "ReplicaSet";
    const char *namespace = chance(&w->seed, 6) ? "limited" : "default";
    uint32_t cpu = sizes[draw(&w->seed, COUNT_OF(sizes))], count = 1 + draw(&w->seed, 9);
    uint32_t priority = draw(&w->seed, 3), constraint = draw(&w->seed, 8), ready = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = draw(&w->seed, w->nodes);
        while ((node % SMALL_POOL_EVERY == 0) != is_small)
            node = (node + 1) % w->nodes;
        bool is_bound = !chance(&w->seed, 3), is_ready = is_bound && !chance(&w->seed, 1);
        if (is_bound && w->used[node] + cpu > NODE_MILLIS)
            continue;
        w->used[node] += is_bound ? cpu : 0;
        w->left -= cpu;
        ready += is_ready;
        text_add(&w->text,
                 "---\n{apiVersion: v1, kind: Pod, metadata: {name: a%u-%u, namespace: %s, labels: "
                 "{app: a%u}, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: a%u, "
                 "controller: true}]}, status: {phase: %s, startTime: '2026-01-01T00:00:%02uZ', "
                 "conditions: [{type: Ready, status: '%s'}]}, spec: {priority: %u, nodeSelector: "
                 "{small: '%d'}, containers: [{name: c, resources: {requests: {cpu: %um}}}]",
                 app, i, namespace, app, kind, app, is_bound ? "Running" : "Pending",
                 draw(&w->seed, 60), is_ready ? "True" : "False", priority, is_small, cpu);
        write_constraint(w, app, constraint);
        if (is_bound)
            text_add(&w->text, ", nodeName: n%u", node);
        text_add(&w->text, "}}\n");
    }
    if (chance(&w->seed, 40))
        text_add(&w->text,
                 "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a%u, "
                 "namespace: %s}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: a%u}}}, "
                 "status: {disruptionsAllowed: %u, currentHealthy: %u, desiredHealthy: 0}}\n",
                 app, namespace, app, chance(&w->seed, 2) ? 0 : 1 + count / 4, ready);
}

void random_dump_open_with(struct random_dump *out, uint64_t seed, uint32_t nodes, uint32_t fill,
                           const char *more)
{
    static const struct frontend_ops *const frontends[] = {&kube_frontend_ops, NULL};
    struct writer w = {.seed = seed,
                       nodes,
                       must_array(nodes, uint32_t),
                       (int64_t)nodes * NODE_MILLIS * fill / 100};
    for (uint32_t node = 0; node < nodes; node++)
        write_node(&w, node);
    for (uint32_t app = 0; w.left > 0; app++)
        write_workload(&w, app);
    /* With every fourth seed, the quota is exceeded already, so it refuses replacements. */
    text_add(&w.text,
             "---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: limited}, "
             "spec: {hard: {pods: '1000'}}, status: {hard: {pods: '1000'}, used: {pods: '%d'}}}\n",
             seed % 4 == 3 ? 1001 : 1000);
    text_add(&w.text, "%s", more);
    char path[] = "/tmp/stowplan-test-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, w.text.at, w.text.count), w.text.count);
    close(fd);
    *out = (struct random_dump){
        {.now = NO_TIME, .reserve_after = UNSET, .kernels = kernels_choose(NULL)}};
    must_push(&out->request.clusters, path);
    stow_status status = frontend_load(&out->frontend, frontends, &out->request, &out->err);
    unlink(path);
    vec_free(&out->request.clusters);
    vec_free(&w.text);
    free(w.used);
    if (status != STOW_OK)
        fail_msg("%s", out->err.message);
    out->sim = out->frontend->ops->simulate(out->frontend, &out->err);
    trial_begin(out->sim);
}

void random_dump_open(struct random_dump *out, uint64_t seed, uint32_t nodes, uint32_t fill)
{
    random_dump_open_with(out, seed, nodes, fill, "");
}

void random_dump_close(struct random_dump *dump)
{
    dump->sim->ops->release(dump->sim);
    dump->frontend->ops->close(dump->frontend);
}
