/* Small helpers that every Kubernetes layer uses: keys, descriptions, and hints for messages. */
#include "kube/objects/kube.h"

#include "kube/objects/kinds.h"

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
    must_have_memory(status != STOW_ENOMEM);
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

const char *kube_describe_custom(struct kube *kube, const char *type, const char *key)
{
    return atom_format(kube->atoms, "%s %s", kind_of_type(kube->atoms, type), key);
}

const char *kube_describe(struct kube *kube, const struct object *object)
{
    if (object->proposed && object->owner_type && object->kind != KIND_POD)
        return kube_describe_custom(kube, object->owner_type, object->owner);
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
    struct text hint = {0};
    text_add(&hint, "add the output of: kubectl get --raw ");
    kind_add_list_path(&hint, kind);
    return text_finish(&hint, kube->atoms);
}
