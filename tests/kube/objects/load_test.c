/* Tests the fast paths of loading: reading a pod after its replicas, sorting the store, and adding
 * up containers. */
#include "kube/objects/load.h"
#include "kube/translate/build.h"
#include "support.h"

/* A pod's text. Each "<a|b>" is a choice, and together they vary every field that is read. */
static const char pod_text[] =
    "{'kind': 'Pod', 'apiVersion': 'v1', 'metadata': {'name': 'p', 'namespace': '<a|b>', "
    "'uid': '<1|2>', 'resourceVersion': '<1|2>', "
    "<|'deletionTimestamp': '2026-01-01T00:00:00Z',>"
    "'creationTimestamp': '2026-01-0<1|2>T00:00:00Z', "
    "'annotations': {<|'gpu-fraction': '0.5'>}, "
    "'ownerReferences': [{'apiVersion': 'apps/v1', 'kind': '<ReplicaSet|DaemonSet>', "
    "'name': '<x|y>', 'controller': true}], "
    "'labels': <{'app': 'x'}|{'app': 'y'}|{'app': 'x', 'k': 'x'}|{'k': 'x'}|{}|null>}, "
    "'spec': {<'nodeName': 'n1',|'nodeName': 'n2',|'nodeName': '',|> <|'typo': 1,> "
    "'priority': <0|1|10>, 'hostNetwork': <false|true>, 'nodeSelector': {'<a|b>': '<c|d>'}, "
    "'tolerations': [{'key': '<a|b>'}<|, {'operator': 'Exists'}>], "
    "'containers': [{'name': '<a|b>', 'image': '<i|j>', 'ports': [{'containerPort': <80|81>}], "
    "'resources': {'requests': {'cpu': '<1|2>'}}}], "
    "'volumes': [{'name': '<v|w>', <'projected': {}|'emptyDir': {}|'hostPath': {}|"
    "'awsElasticBlockStore': {'volumeID': 'd'}>}, "
    "{'name': '<c|d>', 'persistentVolumeClaim': {'claimName': '<c|d>'}}], "
    "'affinity': {'nodeAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': "
    "{'nodeSelectorTerms': [{<|'typo': 1,> 'matchFields': [{'key': 'metadata.name', "
    "'operator': 'In', 'values': ['<n1|n2>']}]}]}}, "
    "'podAntiAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': "
    "[{'topologyKey': '<h|z>', 'labelSelector': {}, 'matchLabelKeys': ['<app|k>']}]}}}, "
    "'status': {'phase': '<Running|Pending>', 'startTime': '2026-01-0<1|2>T00:00:00Z', "
    "'containerStatuses': [{'name': 'a', 'resources': {'requests': {'cpu': '<1|3|500m>'}}}], "
    "'conditions': [{'type': 'PodScheduled', 'lastTransitionTime': '2026-01-0<1|2>T00:00:00Z'}, "
    "{'type': '<Ready|PodResizePending>', 'reason': '<Infeasible|Deferred>'}]}}";

enum {
    CHOICES = 44
};

static void add_pod(struct text *text, const uint32_t *choices, const char *name)
{
    for (const char *at = pod_text; *at; at++) {
        size_t length = 1;
        const char *from = at;
        if (*at == '<') {
            uint32_t options = 1;
            for (; *at != '>'; at++)
                options += *at == '|';
            for (uint32_t skipped = *choices++ % options; skipped; skipped--)
                from += 1 + strcspn(from + 1, "|");
            length = strcspn(++from, "|>");
        } else if (at > pod_text && text_begins(at, "p',") && at[-1] == '\'') {
            from = name;
        }
        for (size_t i = 0; i < length; i++)
            text_append(text, from[i] == '\'' ? "\"" : from + i, 1);
    }
}

/* Loads the text, and returns the pod called "p", which the caller must free. */
static struct pod *load_pod(struct kube *kube, const struct text *text)
{
    stow_error err;
    if (kube_load_text(kube, "dump", text->at, text->count, &(struct load_options){0}, &err))
        fail_msg("%s", err.message);
    struct object *pod = store_take(&kube->store, KIND_POD, atom_text(kube->atoms, "a/p"));
    return (struct pod *)(pod ? pod
                              : store_take(&kube->store, KIND_POD, atom_text(kube->atoms, "b/p")));
}

TEST(a_pod_after_its_replicas_is_read_as_it_is_alone)
{
    struct kube *kube = kube_create(kernels_choose(NULL));
    for (uint64_t round = 1; round <= 4000; round++) {
        uint64_t seed = round;
        uint32_t choices[CHOICES];
        for (size_t i = 0; i < CHOICES; i++)
            choices[i] = chance(&seed, 70) ? 0 : draw(&seed, 12);
        struct text together = {0}, alone = {0};
        for (int replica = 0; replica < 2; replica++) {
            add_pod(&together, choices, "q");
            for (uint32_t changes = draw(&seed, 3); changes; changes--)
                choices[draw(&seed, CHOICES)] = draw(&seed, 12);
        }
        add_pod(&together, choices, "p");
        add_pod(&alone, choices, "p");
        struct pod *fast = load_pod(kube, &together), *slow = load_pod(kube, &alone);
        if (fast->spec != slow->spec || fast->labels != slow->labels)
            fail_msg("seed %llu", (unsigned long long)round);
        free(fast);
        free(slow);
        vec_free(&together);
        vec_free(&alone);
    }
    kube_free(kube);
}

TEST(objects_are_listed_by_key_whatever_their_order)
{
    struct atoms atoms = {0};
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        struct store store = {0};
        for (int step = 0; step < 60; step++) {
            const char *key =
                atom_format(&atoms, "%.*s%s%u", (int)draw(&seed, 20), "namespace/a-long-name",
                            chance(&seed, 10) ? "\xc3\xa9" : "", draw(&seed, 30));
            struct object *object = must_new(struct object);
            *object = (struct object){.key = key, .kind = KIND_SERVICE_ACCOUNT};
            store_put(&store, object);
            if (chance(&seed, 1))
                store_remove(&store, KIND_SERVICE_ACCOUNT, key);
            if (step < 59 && !chance(&seed, 2))
                continue;
            const struct object_list *list = store_list(&store, KIND_SERVICE_ACCOUNT);
            assert_int_equal(list->count, store.kinds[KIND_SERVICE_ACCOUNT].by_key.count);
            for (size_t i = 1; i < list->count; i++)
                assert_true(strcmp(list->at[i - 1]->key, list->at[i]->key) < 0);
        }
        store_free(&store);
    }
    atoms_free(&atoms);
}

/* Adds the containers up one by one, as Kubernetes does. */
static quantities total_in_order(struct atoms *atoms, LIST(struct container) containers)
{
    quantities running = NULL, peak = NULL;
    EACH (i, containers) {
        quantities with_it = quantities_merge(atoms, running, containers[i]->requests, ADD_UP);
        if (containers[i]->role == INIT_CONTAINER)
            peak = quantities_merge(atoms, peak, with_it, KEEP_GREATER);
        else
            running = with_it;
    }
    return quantities_merge(atoms, peak, running, KEEP_GREATER);
}

TEST(containers_add_up_by_halves_as_they_do_in_order)
{
    struct atoms atoms = {0};
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        for (uint32_t count = draw(&seed, 10); count; count--) {
            size_t begin = list_begin(&atoms);
            for (int name = 0; name < 3; name++)
                if (chance(&seed, 50))
                    list_add(&atoms, quantity_make(&atoms, atom_format(&atoms, "r%d", name),
                                                   draw(&seed, 50)));
            struct container container = {.requests = list_end(&atoms, begin)};
            container.role = draw(&seed, 3);
            list_add(&atoms, container_make(&atoms, &container));
        }
        LIST(struct container) containers = list_end(&atoms, 0);
        assert_ptr_equal(containers_total(&atoms, containers, false, NULL),
                         total_in_order(&atoms, containers));
    }
    atoms_free(&atoms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_after_its_replicas_is_read_as_it_is_alone),
        cmocka_unit_test(containers_add_up_by_halves_as_they_do_in_order),
        cmocka_unit_test(objects_are_listed_by_key_whatever_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
