/* Applies random changes to a live cache, and checks that it agrees with a cluster built from
 * scratch from the same objects. It also checks each requeue hint against a full retry. */
#include "support.h"

#include "kube/informer/live_cache.h"
#include "kube/objects/kinds.h"
#include "kube/objects/load.h"
#include "kube/translate/build.h"
#include "kube/translate/message.h"
#include "sched/engine/diagnosis.h"
#include "sched/preempt/preempt.h"
#include "sched/preempt/requeue_hint.h"

enum {
    NODES = 5,
    PODS = 24,
    FEW = 4, /* objects of each other kind */
    STEPS = 400,
};

struct fixture {
    uint64_t seed, random, version;
    struct live_cache cache;
    struct text objects[KIND_COUNT][PODS];
    struct {
        const struct translation *translation; /* NULL if the pod has no requeue hint */
        struct requeue_hint requeue_hint;
    } requeue_hints[PODS];
};

static uint32_t random_below(struct fixture *t, size_t below)
{
    return draw(&t->random, below);
}

static void add_pod_spec(struct fixture *t, struct text *out)
{
    text_add(
        out,
        "spec: {priority: %u, containers: [{name: a, image: a, resources: {requests: {cpu: %u}}}]",
        random_below(t, 3), random_below(t, 4));
    if (chance(&t->random, 60))
        text_add(out, ", nodeName: n%u", random_below(t, NODES));
    if (chance(&t->random, 40))
        text_add(out, ", volumes: [{name: v, persistentVolumeClaim: {claimName: o%u}}]",
                 random_below(t, FEW));
    if (chance(&t->random, 30))
        text_add(out, ", resourceClaims: [{name: d, resourceClaimName: o%u}]",
                 random_below(t, FEW));
    if (chance(&t->random, 30))
        text_add(out,
                 ", affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: "
                 "zone, "
                 "labelSelector: {matchLabels: {app: a%u}}, namespaceSelector: {%s}}]}}",
                 random_below(t, 3) ? "podAntiAffinity" : "podAffinity", random_below(t, 3),
                 random_below(t, 2) ? "" : "matchLabels: {app: a0}");
    if (chance(&t->random, 20))
        text_add(out,
                 ", topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: "
                 "DoNotSchedule, "
                 "labelSelector: {matchLabels: {app: a%u}}}]",
                 random_below(t, 3));
    text_add(out, "}, status: {phase: %s, startTime: \"2020-01-01T00:%02u:%02uZ\"}",
             random_below(t, 12) ? "Running" : "Failed", (unsigned)(t->version / 60 % 60),
             (unsigned)(t->version % 60));
}

static void add_device_body(struct fixture *t, enum kind kind, struct text *out)
{
    uint32_t a = random_below(t, 2), b = random_below(t, 3), pool = random_below(t, 3);
    if (kind == KIND_DEVICE_CLASS)
        text_add(out, "spec: {selectors: [{cel: {expression: \"%s\"}}]}", b ? "true" : "false");
    else if (kind == KIND_DEVICE_TAINT_RULE)
        text_add(out,
                 "spec: {deviceSelector: {pool: p%u, device: d%u}, taint: {key: k, effect: %s}}",
                 pool, b, a ? "NoSchedule" : "NoExecute");
    else if (kind == KIND_RESOURCE_SLICE)
        text_add(out,
                 "spec: {driver: d, pool: {name: p%u, generation: %u, resourceSliceCount: 1}, %s, "
                 "devices: [{name: d0}, {name: d%u}]}",
                 pool, (unsigned)t->version,
                 (const char *[]){"nodeName: n0", "nodeName: n1", "allNodes: true"}[b], 1 + a);
    else
        text_add(
            out,
            "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: o0, count: %u}}]}}",
            1 + a);
    if (kind == KIND_RESOURCE_CLAIM && chance(&t->random, 50))
        text_add(out,
                 ", status: {allocation: {devices: {results: [{request: r, driver: d, pool: p%u, "
                 "device: d%u}]}}, reservedFor: [{resource: pods, name: o%u, uid: u0}]}",
                 pool, b, random_below(t, PODS));
}

static void add_body(struct fixture *t, enum kind kind, struct text *out)
{
    uint32_t a = random_below(t, FEW), b = random_below(t, 3), c = random_below(t, NODES);
    if (kind == KIND_POD)
        add_pod_spec(t, out);
    else if (kind_has(kind, KIND_IS_FOR_DEVICES))
        add_device_body(t, kind, out);
    else if (kind == KIND_NODE)
        text_add(
            out,
            "status: {allocatable: {cpu: %u, pods: 9}, images: [%s]}, spec: {unschedulable: %s}",
            2 + 2 * a, b ? "{names: [\"a:latest\"], sizeBytes: 900000000}" : "",
            c ? "false" : "true");
    else if (kind == KIND_SERVICE)
        text_add(out, "spec: {selector: {app: a%u}}", b);
    else if (kind == KIND_DISRUPTION_BUDGET)
        text_add(out,
                 "spec: {selector: {matchLabels: {app: a%u}}}, status: {disruptionsAllowed: %u}", b,
                 a / 3);
    else if (kind == KIND_CLAIM)
        text_add(out,
                 "spec: {storageClassName: o%u, volumeName: \"%s\", resources: {requests: "
                 "{storage: 2}}}",
                 a % 2, (const char *[]){"", "", "o0", "o1", "o2"}[c]);
    else if (kind == KIND_VOLUME)
        text_add(out,
                 "spec: {storageClassName: o%u, capacity: {storage: %u}, csi: {driver: o0, "
                 "volumeHandle: h%u}, "
                 "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, "
                 "operator: NotIn, values: [z%u]}]}]}}}",
                 a % 2, 1 + b, a, c % 3);
    else if (kind == KIND_STORAGE_CLASS)
        text_add(out, "provisioner: %s, volumeBindingMode: %s",
                 b ? "o0" : "kubernetes.io/no-provisioner",
                 a ? "WaitForFirstConsumer" : "Immediate");
    else if (kind == KIND_CSI_NODE)
        text_add(out, "spec: {drivers: [{name: o0, allocatable: {count: %u}}]}", b);
    else if (kind == KIND_CSI_DRIVER)
        text_add(out, "spec: {storageCapacity: %s}", b ? "true" : "false");
    else if (kind == KIND_STORAGE_CAPACITY)
        text_add(out,
                 "storageClassName: o%u, capacity: %u, nodeTopology: {matchLabels: {zone: z%u}}",
                 a % 2, c, b);
    else if (kind == KIND_VOLUME_ATTACHMENT)
        text_add(out, "spec: {attacher: o0, nodeName: n%u, source: {persistentVolumeName: o%u}}", c,
                 a);
}

static void write_object(struct fixture *t, enum kind kind, uint32_t number, struct text *out)
{
    out->count = 0;
    text_add(out,
             "---\n{kind: %s, metadata: {name: %c%u, uid: u%u, resourceVersion: \"%u\", labels: "
             "{app: a%u, zone: z%u, kubernetes.io/hostname: n%u}, "
             "annotations: {pv.kubernetes.io/bind-completed: \"yes\"}",
             kind_info(kind)->name, kind == KIND_NODE || kind == KIND_CSI_NODE ? 'n' : 'o', number,
             random_below(t, 2), (unsigned)++t->version, random_below(t, 3), random_below(t, 3),
             number);
    if (kind_info(kind)->namespaced)
        text_add(out, ", namespace: o%u", number % 3 == 0);
    text_add(out, "}, ");
    add_body(t, kind, out);
    text_add(out, "}\n");
}

static void apply(struct fixture *t, enum kind kind, const struct text *object, bool deleted)
{
    struct arena arena = {0};
    const struct doc *doc = doc_parse(&arena, object->at, object->count);
    assert_non_null(doc);
    live_cache_apply(&t->cache, kind, doc, deleted);
    arena_free(&arena);
}

static void change_something(struct fixture *t)
{
    static const enum kind kinds[] = {KIND_NODE,
                                      KIND_NODE,
                                      KIND_NAMESPACE,
                                      KIND_SERVICE,
                                      KIND_DISRUPTION_BUDGET,
                                      KIND_CLAIM,
                                      KIND_VOLUME,
                                      KIND_STORAGE_CLASS,
                                      KIND_CSI_NODE,
                                      KIND_CSI_DRIVER,
                                      KIND_STORAGE_CAPACITY,
                                      KIND_VOLUME_ATTACHMENT,
                                      KIND_DEVICE_CLASS,
                                      KIND_RESOURCE_SLICE,
                                      KIND_RESOURCE_CLAIM,
                                      KIND_RESOURCE_CLAIM,
                                      KIND_DEVICE_TAINT_RULE};
    enum kind kind = chance(&t->random, 40) ? KIND_POD : kinds[random_below(t, COUNT_OF(kinds))];
    uint32_t number = random_below(t, kind == KIND_POD ? PODS : kind == KIND_NODE ? NODES : FEW);
    struct text *object = &t->objects[kind][number];
    bool deleted = object->count && chance(&t->random, 25), is_missed = chance(&t->random, 5);
    if (!deleted)
        write_object(t, kind, number, object);
    if (!is_missed)
        apply(t, kind, object, deleted);
    if (deleted)
        object->count = 0;
    /* The loss of an unbound volume helps no pod, so the cache leaves it for the next attempt to
     * find. */
    if (deleted && kind == KIND_VOLUME)
        live_cache_note_change(&t->cache, kube_any_key(t->cache.kube, KIND_VOLUME));
    if (!is_missed)
        return;
    live_cache_begin_list(&t->cache, kind);
    for (size_t i = 0; i < PODS; i++)
        if (t->objects[kind][i].count)
            apply(t, kind, &t->objects[kind][i], false);
    live_cache_end_list(&t->cache, kind);
}

static struct kube *build_from_scratch(const struct fixture *t)
{
    struct kube *kube = kube_create(kernels_choose(NULL));
    stow_error err;
    EACH_WATCHED_KIND (kind) {
        kube->store.kinds[*kind].was_listed = true;
        for (const struct text *object = t->objects[*kind]; object < t->objects[*kind] + PODS;
             object++)
            if (object->count && kube_load_text(kube, "", object->at, object->count,
                                                &(struct load_options){0}, &err) != STOW_OK)
                fail_msg("%s", err.message);
    }
    assert_int_equal(kube_build(kube, &err), STOW_OK);
    /* A dump may have left out the claim of a bound pod, but a watch has not. */
    map_free(&kube->translate->devices.unknowns);
    const struct pod_list *pending = kube_pending_pods(kube);
    EACH_IN (i, pending)
        assert_int_equal(kube_add_pod(kube, pending->at[i], &err), STOW_OK);
    return kube;
}

/* Describes all that the engine says about a pending pod, by node names rather than ids. */
static void describe(struct kube *kube, const struct pod *pod, bool scores, struct text *out)
{
    struct task_class *class;
    struct scorecard card;
    text_add(out, "%s doubt %d\n", pod->object.key, (int)pod->engine.translation->doubt);
    if (!kube->cluster->node_count)
        return;
    must_succeed(task_class_of(kube->cluster, pod->engine.task, &class));
    must_succeed(scorecard_make(&card, kube->cluster, class));
    EACH_OBJECT (struct object, object, &kube->store, KIND_NODE) {
        node_id node = node_find(kube->cluster, object->key);
        LIST(char) reasons = message_reasons(kube, class, node);
        text_add(out, " %s:", object->key);
        EACH (i, reasons)
            text_add(out, " %s", reasons[i]);
        for (size_t i = 0; scores && i < card.node_count * class->score_count; i++)
            if (card.nodes[i % card.node_count] == node)
                text_add(out, " %g", card.scores[i]);
        text_add(out, "\n");
    }
    scorecard_free(&card);
}

static void describe_all(struct kube *kube, bool scores, struct text *out)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (pod->engine.task == NO_TASK)
            continue;
        if (!pod->node)
            describe(kube, pod, scores, out);
        LIST(char) budgets =
            pod->node ? task_at(kube->cluster, pod->engine.task)->group->budgets : NULL;
        int64_t sum = 0;
        EACH (i, budgets)
            sum += 100 + budget_left(kube->cluster, budgets[i]);
        text_add(out, "%s budgets %d\n", pod->object.key, (int)sum);
    }
}

/* Compares the live cache with a fresh build. Scores are up to date only in a pod that has just
 * been synced, so comparing them syncs every pending pod first. */
static void compare(struct fixture *t, bool scores)
{
    struct kube *fresh = build_from_scratch(t);
    struct text live = {0}, built = {0};
    live_cache_refresh_pdbs(&t->cache);
    EACH_OBJECT (struct pod, pod, &t->cache.kube->store, KIND_POD)
        if (scores && pod->live.is_ours)
            live_cache_sync_pod(&t->cache, pod);
    describe_all(t->cache.kube, scores, &live);
    describe_all(fresh, scores, &built);
    const char *a = text_view(&live), *b = text_view(&built);
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    size_t from = same > 200 ? same - 200 : 0;
    if (a[same] != b[same])
        fail_msg("seed %d, version %d; live:\n%.300s\nbuilt:\n%.300s", (int)t->seed,
                 (int)t->version, a + from, b + from);
    EACH_IN (i, &fresh->build->pending) { /* a doubt about a pod's terms may outlast that pod */
        struct kube *kube = t->cache.kube;
        const struct pod *pod = fresh->build->pending.at[i],
                         *live_pod = store_get(&kube->store, KIND_POD,
                                               atom_text(kube->atoms, pod->object.key));
        assert_true(pod_doubt(kube, live_pod, &a) >= pod_doubt(fresh, pod, &b));
    }
    vec_free(&live);
    vec_free(&built);
    kube_free(fresh);
}

static size_t number_of(const struct pod *pod)
{
    return strtoul(object_name(&pod->object) + 1, NULL, 10);
}

/* Checks that each requeue hint says "helped" exactly when a full retry finds a node. */
static void check_requeue_hints(struct fixture *t)
{
    struct kube *kube = t->cache.kube;
    struct decision decision = {0};
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (!pod->live.is_ours)
            continue;
        struct requeue_hint *requeue_hint = &t->requeue_hints[number_of(pod)].requeue_hint;
        bool helped = false,
             is_watched = t->requeue_hints[number_of(pod)].translation == pod->engine.translation;
        if (is_watched)
            must_succeed(
                requeue_hint_check(requeue_hint, kube->cluster, pod->engine.task, &helped));
        must_succeed(choose_node_or_preempt(kube->cluster, pod->engine.task, &decision));
        if (is_watched && helped != (decision.node != NO_NODE))
            fail_msg("seed %d, version %d: the requeue hint of %s says %d", (int)t->seed,
                     (int)t->version, pod->object.key, helped);
        if (!is_watched && decision.node == NO_NODE)
            must_succeed(requeue_hint_begin(requeue_hint, kube->cluster, pod->engine.task));
        t->requeue_hints[number_of(pod)].translation =
            decision.node == NO_NODE ? pod->engine.translation : NULL;
    }
    decision_free(&decision);
}

static void on_pod_changes(void *context, struct pod *old, struct pod *fresh)
{
    ((struct fixture *)context)->requeue_hints[number_of(old ? old : fresh)].translation = NULL;
    if (fresh)
        fresh->live.is_ours = !fresh->node && !fresh->finished;
}

static void on_unreadable(void *context, const struct object *object, const char *cause)
{
    (void)context;
    fail_msg("%s: %s", object->key, cause);
}

static void on_mark(void *context)
{
    for (size_t i = 0; i < PODS; i++)
        atom_mark(((struct fixture *)context)->requeue_hints[i].translation);
}

static void run_seed(uint64_t seed)
{
    struct fixture t = {seed, seed};
    struct kube *kube = kube_create(kernels_choose(NULL));
    live_cache_init(&t.cache, kube,
                    (struct live_cache_hooks){on_pod_changes, NULL, on_unreadable, on_mark, &t});
    for (size_t step = 0; step < STEPS; step++) {
        change_something(&t);
        if (chance(&t.random, 3))
            live_cache_collect(&t.cache);
        if (chance(&t.random, 30))
            continue;
        live_cache_refresh(&t.cache);
        check_requeue_hints(&t);
        if (chance(&t.random, 15))
            compare(&t, chance(&t.random, 30));
    }
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        for (size_t i = 0; i < PODS; i++)
            vec_free(&t.objects[kind][i]);
    live_cache_free(&t.cache);
    kube_free(kube);
}

TEST(the_live_cache_matches_a_fresh_build)
{
    for (uint64_t seed = 1; seed <= long_seed_count(60); seed++)
        run_seed(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_live_cache_matches_a_fresh_build)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
