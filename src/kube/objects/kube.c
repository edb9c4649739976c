#include "kube/objects/kube.h"

#include "kube/objects/batch_hooks.h"
#include "kube/objects/kinds.h"
#include "kube/objects/node_load.h"
#include "kube/objects/scheduler_config.h"

struct kube *kube_create(const struct kernels *kernels)
{
    struct kube *kube = must_array(1, struct kube);
    kube->cluster = must(cluster_create(kernels));
    struct atoms *atoms = kube->atoms = &kube->cluster->atoms;
    atoms->on_failure = out_of_memory;
    must_succeed(queue_tree_init(&kube->share, kube->cluster));
    kube->load_label = atom_text(atoms, "instance");
    kube->names.cpu = atom_text(atoms, "cpu");
    kube->names.memory = atom_text(atoms, "memory");
    kube->names.pods = atom_text(atoms, "pods");
    kube->names.hostname = atom_text(atoms, "kubernetes.io/hostname");
    kube->names.zone = atom_text(atoms, "topology.kubernetes.io/zone");
    kube->names.nonzero_cpu = atom_private(atoms, "sized cpu");
    kube->names.nonzero_memory = atom_private(atoms, "sized memory");
    kube->names.namespace = atom_private(atoms, "namespace");
    kube->names.terminating = atom_private(atoms, "terminating");
    kube->names.name = atom_private(atoms, KEY_NAME);
    kube->names.taints = atom_private(atoms, KEY_TAINTS);
    kube->names.cordon = atom_private(atoms, KEY_CORDON);
    kube->match_nothing = selector_of_nothing(atoms);
    kube->score_defaults = list_join(
        atoms, list_of_one(atoms, quantity_make(atoms, kube->names.cpu, 100)),
        list_of_one(atoms, quantity_make(atoms, kube->names.memory, (millis)(200 << 20) * 1000)));
    scheduler_config_read(&(struct reader){kube, atoms}, NULL);
    return kube;
}

void kube_free(struct kube *kube)
{
    if (!kube)
        return;
    if (kube->extension)
        kube->extension->release(kube->extension);
    queue_tree_free(&kube->share);
    node_load_free_all(kube);
    store_free(&kube->store);
    EACH_IN (i, &kube->proposals)
        free(kube->proposals.at[i]);
    vec_free(&kube->proposals);
    vec_free(&kube->other_proposals);
    EACH_IN (i, &kube->proposed_budgets)
        free(kube->proposed_budgets.at[i]);
    vec_free(&kube->proposed_budgets);
    undo_log_free(&kube->undo_log);
    vec_free(&kube->profiles);
    selector_index_free(&kube->services);
    selector_index_free(&kube->budgets);
    vec_free(&kube->namespaces);
    vec_free(&kube->unsure_terms);
    map_free(&kube->limited_drivers);
    map_free(&kube->translations);
    map_free(&kube->stocks);
    map_free(&kube->reserved_volumes);
    map_free(&kube->attachments_by_node);
    map_free(&kube->attachments_by_volume);
    map_free(&kube->quota_ledgers);
    map_free(&kube->others);
    map_free(&kube->observations);
    map_free(&kube->dry_runs);
    map_free(&kube->backends);
    map_free(&kube->short_sets);
    map_free(&kube->refusals);
    vec_free(&kube->pod_of_task);
    vec_free(&kube->pending);
    vec_free(&kube->finished_with_finalizers);
    arena_free(&kube->arena);
    notes_free(&kube->notes);
    cluster_free(kube->cluster);
    free(kube);
}

stow_status kube_fail_too_large(struct kube *kube, const struct object *object, stow_error *err)
{
    const char *place =
        object->file ? atom_format(kube->atoms, "%s:%u: ", object->file, object->line) : "";
    if (kube->cluster->resources.count == MAX_RESOURCES)
        return error_set(err, STOW_ERANGE, "%swith %s there are more than %d kinds of resource",
                         place, kube_describe(kube, object), MAX_RESOURCES);
    return error_set(err, STOW_ERANGE, "%swith %s, a sum of requests overflows 64 bits", place,
                     kube_describe(kube, object));
}

stow_status kube_check_sums(stow_status status, stow_error *err)
{
    must_hold(status != STOW_ENOMEM);
    return status == STOW_OK
               ? STOW_OK
               : error_set(err, status,
                           "the requests on one node add up to more than 64 bits hold");
}

const struct taint *kube_taint(struct kube *kube, const char *key, const char *effect)
{
    struct atoms *atoms = kube->atoms;
    return ATOM(atoms, struct taint, atom_text(atoms, key), atom_text(atoms, ""),
                atom_text(atoms, effect), false);
}

const struct label *kube_cordon_label(struct kube *kube)
{
    const struct taint *taint = kube_taint(kube, TAINT_UNSCHEDULABLE, "NoSchedule");
    return label_make(kube->atoms, kube->names.cordon, list_of_one(kube->atoms, taint));
}

const char *kube_key(struct kube *kube, const char *namespace, const char *name)
{
    if (!namespace)
        return atom_text(kube->atoms, name);
    char key[512];
    size_t prefix = strlen(namespace), length = prefix + 1 + strlen(name);
    if (length >= sizeof key)
        return atom_format(kube->atoms, "%s/%s", namespace, name);
    memcpy(key, namespace, prefix + 1);
    key[prefix] = '/';
    memcpy(key + prefix + 1, name, length - prefix);
    return atom_text_of_length(kube->atoms, key, length);
}

const void *kube_other_key(struct kube *kube, const char *resource, const char *name)
{
    const char *both[] = {resource, name};
    return atom_array(kube->atoms, both, COUNT_OF(both));
}

const char *kube_any_key(struct kube *kube, enum kind kind)
{
    return atom_private(kube->atoms, kind_unique_name(kind));
}

const char *kube_label(label_list labels, const char *key)
{
    EACH (i, labels)
        if (*labels[i]->key == *key && strcmp(labels[i]->key, key) == 0)
            return labels[i]->value;
    return NULL;
}

const char *kube_describe(struct kube *kube, const struct object *object)
{
    return atom_format(kube->atoms, "%s %s", kind_info(object->kind)->name, object->key);
}

const char *kube_how_to_add(struct kube *kube, enum kind kind)
{
    const struct kind_info *info = kind_info(kind);
    return atom_format(kube->atoms, "add the output of: kubectl get %s%s%s -o json", info->plural,
                       info->unique_name ? strchr(info->unique_name, '.') : "",
                       info->namespaced ? " -A" : "");
}

const char *kube_how_to_list(struct kube *kube, enum kind kind)
{
    const struct kind_info *info = kind_info(kind);
    return atom_format(kube->atoms, "add the output of: kubectl get --raw /%s/%s/%s",
                       strchr(info->api_version, '/') ? "apis" : "api", info->api_version,
                       info->plural);
}
