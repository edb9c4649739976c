/* Creates and frees a struct kube with the state of every layer, and marks the atoms that it uses.
 */
#include "kube/objects/cards.h"
#include "kube/objects/kinds.h"
#include "kube/objects/node_load.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/build.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/hooks.h"
#include "sched/queue/sjf.h"

struct kube *kube_create(const struct kernels *kernels)
{
    struct kube *kube = must_array(1, struct kube);
    kube->loads = must_array(1, struct node_loads);
    kube->profiles = must_array(1, struct profile_list);
    kube->admission = must_array(1, struct admission_state);
    kube->index = must_array(1, struct kube_index);
    kube->translate = must_array(1, struct translate_state);
    kube->build = must_array(1, struct build_state);
    kube->cluster = must(cluster_create(kernels));
    struct atoms *atoms = kube->atoms = &kube->cluster->atoms;
    atoms->on_failure = out_of_memory;
    must_succeed(queue_tree_init(&kube->queue_tree, kube->cluster));
    kube->loads->node_label = atom_text(atoms, "instance");
    kube->names.cpu = atom_text(atoms, "cpu");
    kube->names.memory = atom_text(atoms, "memory");
    kube->names.pods = atom_text(atoms, "pods");
    kube->names.hostname = atom_text(atoms, "kubernetes.io/hostname");
    kube->names.zone = atom_text(atoms, "topology.kubernetes.io/zone");
    kube->names.nonzero_cpu = atom_private(atoms, "nonzero cpu");
    kube->names.nonzero_memory = atom_private(atoms, "nonzero memory");
    kube->names.namespace = atom_private(atoms, "namespace");
    kube->names.terminating = atom_private(atoms, "terminating");
    kube->names.name = atom_private(atoms, KEY_NAME);
    kube->names.taints = atom_private(atoms, KEY_TAINTS);
    kube->names.cordon = atom_private(atoms, KEY_CORDON);
    kube->names.cards = atom_private(atoms, KEY_CARDS);
    kube->match_nothing = selector_of_nothing(atoms);
    kube->translate->score_defaults = list_join(
        atoms, list_of_one(atoms, quantity_make(atoms, kube->names.cpu, 100)),
        list_of_one(atoms, quantity_make(atoms, kube->names.memory, (millis)(200 << 20) * 1000)));
    version_settle(&kube->version);
    scheduler_config_read(&(struct reader){kube, atoms}, NULL);
    return kube;
}

static void free_objects(struct object_list *objects)
{
    EACH_IN (i, objects)
        free(objects->at[i]);
    vec_free(objects);
}

static void free_layers(struct kube *kube)
{
    node_load_free_all(kube);
    free(kube->loads);
    vec_free(kube->profiles);
    free(kube->profiles);
    admission_state_free(kube->admission);
    index_forget_memos(kube);
    index_free(kube->index);
    vec_free(&kube->translate->unsure_terms);
    device_state_free(kube);
    free(kube->translate);
    vec_free(&kube->build->pod_of_task);
    vec_free(&kube->build->pending);
    vec_free(&kube->build->finished_with_finalizers);
    free(kube->build);
    map_free(&kube->controllers.short_replica_sets);
}

void kube_free(struct kube *kube)
{
    if (!kube)
        return;
    if (kube->batch)
        kube->batch_hooks->release(kube->batch);
    queue_tree_free(&kube->queue_tree);
    store_free(&kube->store);
    map_free(&kube->input.other_objects);
    map_free(&kube->input.owner_scales);
    map_free(&kube->input.owner_deadlines);
    hooks_free(kube);
    free_objects(&kube->proposal.objects);
    free_objects(&kube->proposal.budgets);
    vec_free(&kube->proposal.other_objects);
    undo_log_free(&kube->undo_log);
    free_layers(kube);
    arena_free(&kube->arena);
    notes_free(&kube->notes);
    cluster_free(kube->cluster);
    free(kube);
}

static void mark_pod_state(const struct pod *pod)
{
    mark_pod_engine_state(&pod->engine);
    mark_pod_live_state(&pod->live);
}

static void mark_objects(const struct store *store, enum kind kind)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&store->kinds[kind].by_key, &cursor));) {
        const struct object *object = slot->pointer;
        mark_object(object);
        kind_info(kind)->mark(object);
        if (kind == KIND_POD)
            mark_pod_state((const struct pod *)object);
    }
}

void kube_mark_atoms(struct kube *kube)
{
    if (kube->batch)
        kube->batch_hooks->collect(kube->batch);
    queue_mark_atoms(&kube->queue_tree.root);
    sjf_mark_atoms(&kube->queue_tree);
    atom_mark_keys(&kube->loads->by_node);
    atom_mark(kube->loads->node_label);
    EACH_KIND (kind)
        mark_objects(&kube->store, kind);
    EACH_IN (i, kube->profiles)
        mark_kube_profile(&kube->profiles->at[i]);
    atom_mark_all(&kube->names, sizeof kube->names / sizeof(void *));
    atom_mark_all(kube->translate->unsure_terms.at, kube->translate->unsure_terms.count);
    atom_mark(kube->match_nothing);
    device_state_collect(kube);
    atom_mark(kube->translate->score_defaults);
    atom_mark_keys(&kube->index->limited_drivers);
}
